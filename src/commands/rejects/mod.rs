//! The rejected rows that are kept: reading them, exporting them, and loading them after all.

mod choice;
mod export;
mod retry;

use chrono::NaiveDate;
pub use export::export;
pub use retry::{Retried, retry};
use serde::Serialize;

use crate::db::Session;
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
pub use crate::journal::Rejected;
use crate::journal::{LoadRecord, LoadState};
use crate::model::{DateRange, advice};
use crate::source::Delivery;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub table: Option<&'a str>,
    pub days: DateRange,
}

/// One load's rejects.
#[derive(Serialize)]
pub struct RejectedDay {
    pub table: String,
    pub day: NaiveDate,
    pub run_id: i64,
    /// Whether the day's other rows were loaded.
    pub loaded: bool,
    #[serde(flatten)]
    pub input: Delivery,
    pub rejected: u64,
    /// Fewer than `rejected` where storage was cut.
    pub kept: usize,
    #[serde(skip)]
    pub rows: Vec<Rejected>,
}

impl Scope<'_> {
    fn tables<'a>(self, target: Target<'a>) -> Result<Vec<&'a str>> {
        let all = target.warehouse.sources().map(|(table, _)| table);
        match self.table {
            Some(name) if !all.clone().any(|table| table == name) => Err(Error::invalid(format!(
                "no table with a source is named `{name}`; {}",
                advice(name, all)
            ))),
            name => Ok(all.filter(|table| name.is_none_or(|name| name == *table)).collect()),
        }
    }
}

/// Visits, a day at a time, the rejects of the load in force, and those of a later try that was not loaded.
pub fn each_day(
    target: Target,
    scope: Scope,
    mut visit: impl FnMut(RejectedDay) -> Result<()>,
) -> Result<()> {
    let session = &mut target.database.session()?;
    target.journal.require(session)?;
    for table in scope.tables(target)? {
        let mut attempts = target.journal.attempts(session, table, scope.days)?;
        attempts.retain(|load| !load.state.is_gone());
        for day in attempts.chunk_by(|a, b| a.day == b.day).rev() {
            let (since, loaded) = day.split_at(day.iter().take_while(|load| !is_loaded(load)).count());
            let has_rejects = |load: &&LoadRecord| load.counts.rejected > 0;
            // Files of changes add up, so none puts an earlier one out of force.
            let patches =
                loaded.iter().filter(|load| is_loaded(load)).take_while(|load| load.changes_day.is_some());
            let current_loads: Vec<_> =
                loaded.iter().filter(|load| is_loaded(load)).take(patches.count() + 1).collect();
            for load in
                current_loads.into_iter().rev().filter(has_rejects).chain(since.iter().find(has_rejects))
            {
                visit(read(target, session, table, load)?)?;
            }
        }
    }
    Ok(())
}

fn is_loaded(load: &LoadRecord) -> bool {
    matches!(load.state, LoadState::Published | LoadState::Publishing)
}

fn read(target: Target, session: &mut Session, table: &str, load: &LoadRecord) -> Result<RejectedDay> {
    let input = target.journal.inputs(session, table, DateRange::day(load.day))?.remove(&load.id());
    let rows = target.journal.rejected(session, table, load.id())?;
    Ok(RejectedDay {
        table: table.to_owned(),
        day: load.day,
        run_id: load.run,
        loaded: is_loaded(load),
        input: input.unwrap_or_default(),
        rejected: load.counts.rejected,
        kept: rows.len(),
        rows,
    })
}
