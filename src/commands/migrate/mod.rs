//! Brings the tables in line with the warehouse file.
//!
//! `plan` reads the tables and lists the [`Action`]s. `preview` prints their steps, and `apply` runs them. A plan
//! starts from what it finds, so the same command finishes one that broke off.

mod action;
mod additions;
mod altered;
mod backfill;
mod census;
mod drift;
mod outcome;
mod partitioner;
mod permits;
mod plan;
mod rename_rules;
mod repartition;
mod swap;
mod table_copy;

use serde::Serialize;

use self::outcome::Outcome;
pub use self::permits::{Permits, Rename};
use self::plan::Plan;
use crate::commands::cleanup;
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::runtime::{Executor, Observer, Report, Target, read_only};
use crate::error::Result;
use crate::journal::{Batch, Command};
use crate::model::DateRange;
use crate::step::Step;

#[derive(Default, Serialize)]
pub struct Migrated {
    /// A preview lists every step, in order. `apply` lists the main steps of each piece of work that it has done.
    pub actions: Vec<Step>,
    /// What the warehouse file asks for and `migrate` will not do, each with its remedy.
    pub refusals: Vec<String>,
}

/// Plans the migration under the writer lock, and does it.
pub fn apply(target: Target, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let latest = recent_days(target, &mut locked.main)?.latest();
        let day = DateRange::day(latest.unwrap_or_else(|| target.warehouse.timezone.today()));
        locked.start_run(Command::Migrate, day, None)?;
        let batch = locked.next_batch(day);
        let executor = locked.executor;
        let main = &mut locked.main;
        let done = plan::plan(executor, main, permits).and_then(|plan| run(executor, main, plan, batch));
        let recorded = target.journal.record_steps(main, batch, &executor.take_steps());
        done.and_then(|done| recorded.map(|()| done))
    })
}

/// Lists what `apply` would do. It takes no lock, and changes nothing.
pub fn preview(target: Target, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    read_only(target, observer, |executor, session| {
        target.journal.require(session)?;
        let unsettled = swap::unsettled_steps(target, session)?;
        if !unsettled.is_empty() {
            // A table may have no name until its swap is settled, so the rest cannot be planned yet.
            return Ok(Migrated { actions: unsettled, refusals: Vec::new() });
        }
        let Plan { actions, refusals } = plan::plan(executor, session, permits)?;
        let mut steps: Vec<_> = actions.iter().flat_map(|action| action.steps()).cloned().collect();
        if !steps.is_empty() {
            // `locked_run::command` ends every command with this.
            steps.extend(cleanup::drop_stages_step(target, session)?);
        }
        Ok(Migrated { actions: steps, refusals })
    })
}

/// Runs a plan. The batches of its backfills are numbered on from `batch`.
fn run(executor: &Executor, main: &mut Session, plan: Plan, mut batch: Batch) -> Result<Migrated> {
    let mut done = Migrated { actions: Vec::new(), refusals: plan.refusals };
    for action in &plan.actions {
        match action.run(executor, main, &mut batch)? {
            Outcome::Done(steps) => done.actions.extend(steps),
            Outcome::Refused(refusals) => done.refusals.extend(refusals),
        }
    }
    Ok(done)
}
