//! The pieces of work that a plan of `maintain` consists of.

use chrono::NaiveDate;

use super::expiry::Expiry;
use super::merging::Merge;
use super::outcome::Outcome;
use super::state::read_state;
use crate::db::{Session, Table};
use crate::engine::partitions;
use crate::engine::partitions::forecast::Forecast;
use crate::engine::partitions::{Purpose, guard};
use crate::engine::runtime::Executor;
use crate::error::{Error, Result};
use crate::step::Step;

pub enum Action {
    AddPartitions(Box<NewPartitions>),
    Expire(Box<Expiry>),
    Merge(Box<Merge>),
    /// Stands for merges that are refused for this reason.
    RefuseMerges(Error),
    /// Removes rows from the journal, in one transaction.
    Trim(Step),
    DropStages(Step),
    GatherStatistics(Step),
}

pub struct NewPartitions {
    pub table: Table,
    /// The bounds at which partitions must end.
    pub ends: Vec<NaiveDate>,
    /// The statements that do it where no rows have to be moved.
    pub summary: Step,
    pub forecast: Forecast,
}

impl Action {
    /// All that the action may send, in order.
    pub fn steps(&self) -> Vec<Step> {
        match self {
            Self::AddPartitions(new) => new.forecast.steps.clone(),
            Self::Expire(expiry) => expiry.steps(),
            Self::Merge(merge) => merge.forecast.steps.clone(),
            Self::RefuseMerges(_) => Vec::new(),
            Self::Trim(step) | Self::DropStages(step) | Self::GatherStatistics(step) => vec![step.clone()],
        }
    }

    /// Why the action will leave partitions as they are, where the plan knows that already.
    pub fn foreseen_refusal(&self) -> Option<&Error> {
        match self {
            Self::AddPartitions(new) => new.forecast.withheld.as_ref(),
            Self::Merge(merge) => merge.forecast.withheld.as_ref(),
            Self::RefuseMerges(refusal) => Some(refusal),
            Self::Expire(_) | Self::Trim(_) | Self::DropStages(_) | Self::GatherStatistics(_) => None,
        }
    }

    pub fn run(&self, executor: &Executor, main: &mut Session) -> Result<Outcome> {
        match self {
            Self::AddPartitions(new) => {
                let state = read_state(main, &new.table)?;
                let withheld =
                    partitions::make(executor, main, &new.table, &state, [&new.ends, &[]], Purpose::Upkeep)?;
                Ok(Outcome::of(&new.summary, withheld))
            }
            Self::Expire(expiry) => expiry.run(executor, main),
            Self::Merge(merge) => Ok(Outcome::of(&merge.summary, merge.run(executor, main)?)),
            Self::RefuseMerges(refusal) => Ok(Outcome::Withheld(refusal.clone())),
            Self::Trim(step) => {
                main.transaction(|main| executor.execute(main, step))?;
                Ok(Outcome::of(step, None))
            }
            Self::DropStages(step) => {
                let mut step = step.clone();
                guard::spare_stages(executor, main, &mut step.sql)?;
                executor.execute(main, &step)?;
                Ok(Outcome::of(&step, None))
            }
            Self::GatherStatistics(step) => {
                executor.execute(main, step)?;
                Ok(Outcome::of(step, None))
            }
        }
    }
}
