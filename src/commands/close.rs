//! Makes days final, or opens them again.

use serde::Serialize;

use crate::commands::status::table_status;
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::error::Result;
use crate::journal::{Watermark, Watermarks};
use crate::model::{DateRange, Days};
use crate::step::StepName;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    Close,
    Reopen,
}

#[derive(Serialize)]
pub struct Closed {
    pub days: DateRange,
    /// All days that are final now, those of earlier commands included.
    pub closed: Days,
}

pub fn close(
    target: Target,
    days: DateRange,
    closing: Closing,
    observer: Observer,
) -> (Report, Result<Closed>) {
    locked_run::command(target, observer, Access::Journal, |locked| {
        let executor = locked.executor;
        let main = &mut locked.main;
        let watermarks = target.journal.watermarks(main)?;
        let mut closed = watermarks.closed.without(days);
        if closing == Closing::Close {
            watermarks.require_no_replay()?;
            closed = Days::union(closed.spans().iter().copied().chain([days]));
            warn_of_incomplete_days(executor, main, days, &watermarks)?;
        }
        executor.timed_on(main, ("", StepName::Commit), |main, _| {
            main.transaction(|main| target.journal.set(main, Watermark::Closed, &closed))
        })?;
        Ok(Closed { days, closed })
    })
}

/// Only tables that are expected every day are looked at, and only on the days that retention has left them.
fn warn_of_incomplete_days(
    executor: &Executor,
    main: &mut Session,
    days: DateRange,
    watermarks: &Watermarks,
) -> Result<()> {
    let target = executor.target;
    for (table, _) in target.warehouse.sources().filter(|(table, _)| target.warehouse.is_daily(table)) {
        let Some(kept) = days.overlap(DateRange::since(watermarks.first_kept(table))) else { continue };
        let lacking = table_status(target, main, table, None)?.complete.within(kept).gaps_in(kept);
        if !lacking.is_empty() {
            executor.warn(format!("{table} is closed, though it is not complete on {lacking}"));
        }
    }
    Ok(())
}
