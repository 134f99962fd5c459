//! How much input a command is about to read.

use chrono::NaiveDate;

use crate::engine::plan::{Inputs, SourceSchedule};
use crate::model::Size;
use crate::source;

/// The size of a table's scheduled input for a day, where that can be sampled. Files of changes that have been applied do
/// not count.
pub fn estimate(schedule: &SourceSchedule, day: NaiveDate) -> Option<Size> {
    let files = matches!(schedule.inputs, Inputs::Changes(_)).then(|| schedule.files_on(day).collect());
    source::estimate(schedule.source, day, files)
}
