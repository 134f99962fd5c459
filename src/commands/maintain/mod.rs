//! The upkeep that a nightly run leaves out, because its cost grows with history.
//!
//! `plan` reads the warehouse and lists the [`Action`]s. The dry run prints their steps, and `maintain` runs them. A
//! plan starts from what it finds, so the same command finishes one that broke off.

mod action;
mod archive;
pub mod due;
mod expiry;
mod merging;
mod outcome;
mod plan;
mod state;
mod widths;

use chrono::NaiveDate;
use serde::Serialize;

use self::action::Action;
pub use self::merging::first_unmerged_day;
use self::outcome::Outcome;
pub use self::widths::most_recent;
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::runtime::{Executor, Observer, Report, Target, read_only};
use crate::error::Result;
use crate::journal::{Command, Watermark};
use crate::model::DateRange;
use crate::step::Step;

#[derive(Default, Serialize)]
pub struct Maintained {
    /// A dry run lists every step, in order. The real command lists the main step of each piece of work that it has done.
    pub actions: Vec<Step>,
}

/// Plans the upkeep under the writer lock, and does it. A month is merged by its age on `today`.
pub fn maintain(target: Target, today: NaiveDate, observer: Observer) -> (Report, Result<Maintained>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let Some(latest) = recent_days(target, &mut locked.main)?.latest() else {
            return Ok(Maintained::default());
        };
        locked.start_run(Command::Maintain, DateRange::day(latest), None)?;
        let batch = locked.next_batch(DateRange::day(latest));
        let executor = locked.executor;
        let main = &mut locked.main;
        let done =
            plan::plan(executor, main, today, latest).and_then(|plan| run(executor, main, &plan, latest));
        let recorded = target.journal.record_steps(main, batch, &executor.take_steps());
        done.and_then(|done| recorded.map(|()| done))
    })
}

/// Lists what `maintain` would do. It takes no lock, and changes nothing.
pub fn preview_maintenance(
    target: Target,
    today: NaiveDate,
    observer: Observer,
) -> (Report, Result<Maintained>) {
    read_only(target, observer, |executor, session| {
        target.journal.require(session)?;
        let Some(latest) = recent_days(target, session)?.latest() else {
            return Ok(Maintained::default());
        };
        let plan = plan::plan(executor, session, today, latest)?;
        for refusal in plan.iter().filter_map(Action::foreseen_refusal) {
            executor.warn(refusal.to_string());
        }
        Ok(Maintained { actions: plan.iter().flat_map(Action::steps).collect() })
    })
}

/// Runs a plan. Partitions that have to be left as they are do not hold up the other actions, but fail the command.
fn run(executor: &Executor, main: &mut Session, plan: &[Action], latest: NaiveDate) -> Result<Maintained> {
    let mut done = Vec::new();
    let mut first_withheld = None;
    for action in plan {
        match action.run(executor, main) {
            Ok(Outcome::Done(steps)) => done.extend(steps),
            Ok(Outcome::Withheld(reason)) => first_withheld = first_withheld.or(Some(reason)),
            Err(error) => return Err(error.with_details(first_withheld)),
        }
    }
    if let Some(reason) = first_withheld {
        return Err(reason.with_detail("the rest of the upkeep is done"));
    }
    let until = DateRange::before(DateRange::day(latest).end).into();
    main.transaction(|main| executor.target.journal.set(main, Watermark::Maintained, &until))?;
    Ok(Maintained { actions: done })
}
