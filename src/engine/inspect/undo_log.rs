//! Reads the inverse of what earlier loads did to a dimension.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::plan::{DimensionPlan, KeptRows};
use crate::error::Result;
use crate::journal::Journal;
use crate::model::DateRange;
use crate::scd::{KeptDelta, UndoLog};

/// What the loads of `day` and of all later days have done, according to the journal.
pub fn since(
    journal: &Journal,
    session: &mut Session,
    plan: &DimensionPlan,
    day: NaiveDate,
) -> Result<UndoLog> {
    let table = &plan.table.name;
    let loads = journal.published(session, table, DateRange::since(day), None)?;
    let mut log = UndoLog::new(day, loads.iter().filter_map(|load| load.keys.clone()).collect());
    // Only in a plain dimension does every row that flatload adds have one of the keys that the journal lists.
    log.keeps_foreign_rows = plan.table.is_adopted && plan.dimension.is_plain();
    // Keys count up from day to day, but placeholders get theirs outside any load. A load that has applied no input does not
    // say where they stood.
    let before = journal.published(session, table, DateRange::before(day), Some(1))?.pop();
    let counts_up =
        plan.dimension.key_formula.is_none() && (!plan.table.is_adopted || log.keeps_foreign_rows);
    let before = before.filter(|load| counts_up && load.counts.members.is_some());
    log.lowest_added = before.and_then(|load| load.keys).and_then(|keys| {
        loads.iter().try_fold(keys.end, |lowest, load| Some(lowest.min(load.keys.as_ref()?.start)))
    });
    // The days are read one at a time, so that no more than one value of a column is ever held.
    let days: BTreeSet<_> = loads.iter().map(|load| load.day).collect();
    for day in days {
        let newest_first = journal.former_values(session, table, DateRange::day(day), None)?;
        for former in newest_first.into_iter().rev() {
            log.add_overwrite(former.surrogate_key, former.column, former.value);
        }
    }
    Ok(log)
}

/// What one batch has done, according to the stage that it kept.
pub fn of_batch(session: &mut Session, plan: &DimensionPlan, kept: &KeptRows) -> Result<KeptDelta> {
    let mut delta = KeptDelta::default();
    session.query(&plan.staged(&kept.holder, &kept.filters), |row| {
        delta.add(&plan.shape, row[0].as_text().unwrap_or_default(), &row[1..]);
        Ok(())
    })?;
    Ok(delta)
}
