//! Makes days final, or opens them again.

use serde::Serialize;

use crate::commands::status::table_status;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::runtime::{Observer, Report, Target};
use crate::error::Result;
use crate::journal::Watermark;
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
    /// All days that are final now.
    pub closed: Days,
}

pub fn close(
    target: Target,
    days: DateRange,
    closing: Closing,
    observer: Observer,
) -> (Report, Result<Closed>) {
    locked_run::command(target, observer, Access::Journal, |locked| {
        let (executor, main, journal) = (locked.executor, &mut locked.main, target.journal);
        let watermarks = journal.watermarks(main)?;
        let mut closed = watermarks.closed.without(days);
        if closing == Closing::Close {
            watermarks.require_no_replay()?;
            closed = Days::union(closed.spans().iter().copied().chain([days]));
            for (table, _) in target.warehouse.sources().filter(|(table, _)| target.warehouse.is_daily(table))
            {
                let status = table_status(target, main, table, None)?;
                let kept = days.overlap(DateRange::since(watermarks.first_kept(table)));
                let lacking = kept.map(|days| status.complete.within(days).gaps_in(days)).unwrap_or_default();
                if !lacking.is_empty() {
                    executor.warn(format!("{table} is closed, though it is not complete on {lacking}"));
                }
            }
        }
        executor.timed_on(main, ("", StepName::Commit), |main, _| {
            main.transaction(|main| journal.set(main, Watermark::Closed, &closed))
        })?;
        Ok(Closed { days, closed })
    })
}
