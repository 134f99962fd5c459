//! Reads all that the journal has on past runs, for the capacity report.

use std::collections::BTreeMap;

use crate::db::Session;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{LoadRecord, RecordedStep, RunSummary, Watermarks};
use crate::model::DateRange;

pub struct Recorded<'a> {
    /// The oldest run comes first.
    pub runs: Vec<RecordedRun<'a>>,
    pub watermarks: Watermarks,
}

pub struct RecordedRun<'a> {
    pub summary: RunSummary,
    /// Each load comes with its table's name. They are in the order in which they were made.
    pub loads: Vec<(&'a str, LoadRecord)>,
    pub steps: Vec<RecordedStep>,
}

/// It takes no lock. A run that starts meanwhile is left out.
pub fn recorded<'a>(
    Target { journal, warehouse, .. }: Target<'a>,
    session: &mut Session,
) -> Result<Recorded<'a>> {
    journal.require(session)?;
    let entry =
        |summary: RunSummary| (summary.run_id, RecordedRun { summary, loads: Vec::new(), steps: Vec::new() });
    let mut runs: BTreeMap<_, _> = journal.runs_from(session, 0)?.into_iter().map(entry).collect();
    for table in warehouse.table_names() {
        for load in journal.attempts(session, table, DateRange::ALL)?.into_iter().rev() {
            runs.entry(load.run).and_modify(|run| run.loads.push((table, load)));
        }
    }
    for step in journal.steps(session)? {
        runs.entry(step.run).and_modify(|run| run.steps.push(step));
    }
    Ok(Recorded { runs: runs.into_values().collect(), watermarks: journal.watermarks(session)? })
}
