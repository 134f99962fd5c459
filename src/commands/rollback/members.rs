//! What a dimension held before a batch.
//!
//! A plain dimension's first load only adds rows from its first key on, closes versions on its days, and overwrites
//! values that the journal keeps. Any other batch keeps its stage, which shows each row that it changed.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;

use crate::db::{Change, Query, Session};
use crate::engine::inspect::undo_log::{by_key, restored};
use crate::engine::inspect::versions::{Versions, Which, surrogate_keys};
use crate::engine::plan::DimensionPlan;
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::journal::SwapRecord;
use crate::model::{OPEN, Value, unpack};
use crate::scd::Members;

/// What a stage says, by surrogate key.
struct Record {
    /// Packed, without that key.
    former_rows: HashMap<i64, Vec<u8>>,
    inserted: HashSet<i64>,
    closed: HashSet<i64>,
    earliest_end: NaiveDate,
}

impl Record {
    fn read(session: &mut Session, plan: &DimensionPlan, staged: &Query) -> Result<Self> {
        let (former_rows, inserted, closed) = Default::default();
        let mut record = Self { former_rows, inserted, closed, earliest_end: OPEN };
        session.query(staged, |row| {
            let (code, key) = (row[0].as_text().unwrap_or_default(), row[1].as_int().unwrap_or_default());
            let values = || Value::packed(row[2..].iter().copied());
            if [Change::BEFORE, Change::Delete.code()].contains(&code) {
                record.former_rows.insert(key, values());
            } else if code == Change::Retract.code() {
                // Where there is one of the above too, this row is only the parked or the blanked one.
                record.former_rows.entry(key).or_insert_with(values);
            } else if code == Change::Close.code() {
                record.closed.insert(key);
            } else if code == Change::Insert.code() {
                record.inserted.insert(key);
            }
            let end = row.get(3 + plan.order.len()).and_then(|end| end.as_day());
            record.earliest_end = record.earliest_end.min(end.unwrap_or(OPEN));
            Ok(())
        })?;
        Ok(record)
    }
}

fn reopened<'v>(stored: &[Value<'v>]) -> Vec<Value<'v>> {
    [&stored[..stored.len() - 1], &[OPEN.into()]].concat()
}

/// The rows that `swap` changed, each as it is and as it was.
pub fn before(
    executor: &Executor,
    session: &mut Session,
    plan: &DimensionPlan,
    swap: &SwapRecord,
) -> Result<Members> {
    let versions = Versions { executor, plan };
    if swap.holds_former_rows {
        by_stage(versions, session, swap)
    } else {
        by_journal(versions, session, swap)
    }
}

fn by_stage(versions: Versions, session: &mut Session, swap: &SwapRecord) -> Result<Members> {
    let (Versions { executor, plan }, width) = (versions, versions.plan.order.len());
    let (kept, own) = executor.target.journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
    let Record { mut former_rows, inserted, closed, earliest_end } =
        Record::read(session, plan, &plan.staged(&kept, &own))?;
    let keys = surrogate_keys(former_rows.keys().chain(&inserted).chain(&closed).copied());
    let mut members = Members::new(plan, 0);
    versions.each(session, Which::Surrogate(&keys), earliest_end, &[], |row| {
        let (key, stored) = (row[0].as_int().unwrap_or_default(), &row[1..]);
        let former = former_rows.remove(&key);
        let wanted = former
            .as_deref()
            .map(|row| unpack(row).collect())
            .or(closed.contains(&key).then(|| reopened(stored)));
        members.add_difference(key, Some(stored), wanted.as_deref(), width);
        Ok(())
    })?;
    for (key, row) in former_rows {
        members.add_difference(key, None, Some(&unpack(&row).collect::<Vec<_>>()), width);
    }
    Ok(members)
}

fn by_journal(versions: Versions, session: &mut Session, swap: &SwapRecord) -> Result<Members> {
    let (plan, journal) = (versions.plan, versions.executor.target.journal);
    let mut loads = journal.current_loads(session, &swap.table, swap.days)?;
    loads.retain(|load| load.run == swap.run);
    let first_key = loads.iter().filter_map(|load| Some(load.keys.as_ref()?.start)).min().unwrap_or(i64::MAX);
    // The batch may begin on a day without input for this dimension, whose closed versions are another run's.
    let first_day = loads.last().map_or(swap.days.start, |load| load.day);
    let former = by_key(journal.former_values(session, &swap.table, swap.days, Some(swap.run))?);
    let mut members = Members::new(plan, first_key);
    versions.each(session, Which::All, first_day, &[], |row| {
        let (key, stored) = (row[0].as_int().unwrap_or_default(), &row[1..]);
        let mut add =
            |wanted: Option<&[Value]>| members.add_difference(key, Some(stored), wanted, plan.order.len());
        if key >= first_key {
            // Another program may have added members since.
            if !plan.table.is_adopted
                || loads.iter().flat_map(|load| &load.keys).any(|keys| keys.contains(&key))
            {
                add(None);
            }
        } else if plan.dimension.is_versioned() && stored.last() != Some(&OPEN.into()) {
            add(Some(&reopened(stored)));
        } else if let Some(former) = former.get(&key) {
            add(Some(&restored(plan, stored, former)?));
        }
        Ok(())
    })?;
    Ok(members)
}
