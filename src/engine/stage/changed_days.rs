//! The days that a file of changes changes, each either staged whole or patched.

use chrono::NaiveDate;

use super::merged_day::{self, MergedDay};
use super::patched_day::PatchedDay;
use super::slice_stage::SliceStage;
use crate::db::Totals;
use crate::engine::plan::Planner;
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::Days;

pub enum ChangedDay {
    Whole(MergedDay),
    Patched(Box<PatchedDay>),
}

impl ChangedDay {
    fn day(&self) -> NaiveDate {
        match self {
            Self::Whole(merged) => merged.day,
            Self::Patched(patched) => patched.day(),
        }
    }

    /// Takes the packed row that a key has, if any, and the one that it is to have.
    pub fn take(&mut self, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
        match self {
            Self::Whole(merged) => {
                merged.present += u64::from(old.is_some());
                new.map_or(Ok(()), |row| merged.push(row))
            }
            Self::Patched(patched) => patched.change(old, new),
        }
    }

    pub fn totals(&self) -> Totals {
        match self {
            Self::Whole(merged) => merged.totals(),
            Self::Patched(patched) => patched.totals(),
        }
    }
}

/// Stages each patch, and the whole days of each partition together. The `days` must be in order.
pub fn stage(
    executor: &Executor,
    planner: Planner,
    position: usize,
    days: Vec<ChangedDay>,
) -> Result<Vec<SliceStage>> {
    let all: Days = days.iter().map(ChangedDay::day).collect();
    let patched: Days =
        days.iter().filter(|day| matches!(day, ChangedDay::Patched(_))).map(ChangedDay::day).collect();
    let mut days = days.into_iter().peekable();
    let mut stages = Vec::new();
    for piece in planner.pieces_around(&planner.warehouse.facts[position], &all, &patched) {
        let mut whole = Vec::new();
        while let Some(day) = days.next_if(|day| piece.days.contains(day.day())) {
            match day {
                ChangedDay::Whole(merged) => whole.push(merged),
                ChangedDay::Patched(patch) => stages.push(patch.stage(executor, planner, position, piece)?),
            }
        }
        if !whole.is_empty() {
            stages.push(merged_day::stage(executor, planner, (position, piece), whole)?);
        }
    }
    Ok(stages)
}
