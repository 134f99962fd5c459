//! How much input a command is about to read.

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::plan::{Inputs, SourceSchedule};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{DateRange, Size, Supply};
use crate::source;

/// So many loads reach back over more than a day of hourly files.
const RECENT_LOADS: u64 = 50;

/// The size of a table's scheduled input for a day, where that can be sampled. Files of changes that have been applied do
/// not count.
pub fn estimate(schedule: &SourceSchedule, day: NaiveDate) -> Option<Size> {
    let files = matches!(schedule.inputs, Inputs::Changes(_)).then(|| schedule.files_on(day).collect());
    source::estimate(schedule.source, day, files)
}

/// The most rows that a table's recent days have had. It is asked only for a query, which cannot be sampled, and for changes,
/// which may be merged with whole days.
pub fn usual_rows(target: Target, session: &mut Session, schedule: &SourceSchedule) -> Result<Option<u64>> {
    let has_query = schedule.source.inputs.iter().any(|input| matches!(input.supply, Supply::Query(_)));
    if !has_query && !matches!(schedule.inputs, Inputs::Changes(_)) {
        return Ok(None);
    }
    let loads = target.journal.published(session, schedule.table, DateRange::ALL, Some(RECENT_LOADS))?;
    Ok(loads.iter().map(|load| load.held.max(load.counts.read)).max())
}
