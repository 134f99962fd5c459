//! What a dimension held before a batch.
//!
//! A first load only adds rows from its first key on, closes versions on its days, and overwrites values that the
//! journal keeps. A rerun also changes what the day's earlier load wrote, and its stage shows those rows as they were.

use std::collections::{HashMap, HashSet};

use crate::db::{Change, Query, Session};
use crate::error::Result;
use crate::model::{OPEN, Value, pack, unpack};
use crate::plan::DimensionPlan;
use crate::run::context::Context;
use crate::run::dimension::{by_key, no_members, restored};
use crate::run::journal::SwapRecord;
use crate::run::members::Members;

/// What a rerun's stage says, by surrogate key.
#[derive(Default)]
struct Rerun {
    /// Packed, without that key.
    former_rows: HashMap<i64, Vec<u8>>,
    closed: HashSet<i64>,
}

impl Rerun {
    fn read(session: &mut Session, staged: &Query) -> Result<Self> {
        let mut rerun = Self::default();
        session.query(staged, |row| {
            let (code, key) = (row[0].as_text().unwrap_or_default(), row[1].as_int().unwrap_or_default());
            let packed = || {
                let mut packed = Vec::new();
                row[2..].iter().for_each(|value| pack(*value, &mut packed));
                packed
            };
            if [Change::BEFORE, Change::Delete.code()].contains(&code) {
                rerun.former_rows.insert(key, packed());
            } else if code == Change::Retract.code() {
                // Where there is one of the above too, this row is only the parked or the blanked one.
                rerun.former_rows.entry(key).or_insert_with(packed);
            } else if code == Change::Close.code() {
                rerun.closed.insert(key);
            }
            Ok(())
        })?;
        Ok(rerun)
    }
}

/// The rows that `swap` changed, each as it is and as it was.
pub fn before(
    context: &Context,
    session: &mut Session,
    plan: &DimensionPlan,
    swap: &SwapRecord,
) -> Result<Members> {
    let (journal, dimension, declared) = (context.site.journal, plan.dimension, plan.order.len());
    let mut loads = journal.in_force(session, &swap.table, swap.days)?;
    loads.retain(|load| load.run == swap.run);
    let first_key = loads.iter().filter_map(|load| Some(load.keys.as_ref()?.start)).min().unwrap_or(i64::MAX);
    // The batch may begin on a day without input for this dimension, whose closed versions are another run's.
    let first_day = loads.last().map_or(swap.days.start, |load| load.day);
    let (is_rerun, (kept, own)) =
        (swap.holds_former_rows, journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch));
    let (mut rerun, former) = match is_rerun {
        true => (Rerun::read(session, &plan.staged(&kept, &own))?, Default::default()),
        false => (
            Rerun::default(),
            by_key(journal.former_values(session, &swap.table, swap.days, Some(swap.run))?),
        ),
    };
    let mut members = no_members(plan, first_key);
    session.query(&plan.members_since(first_day), |row| {
        let (key, stored) = (row[0].as_int().unwrap_or_default(), &row[1..]);
        let was_closed = match is_rerun {
            true => rerun.closed.contains(&key),
            false => dimension.is_versioned() && stored.last() != Some(&OPEN.into()),
        };
        let mut add = |wanted: Option<&[Value]>| members.add_difference(key, Some(stored), wanted, declared);
        if let Some(packed) = rerun.former_rows.remove(&key) {
            add(Some(&unpack(&packed).collect::<Vec<_>>()));
        } else if key >= first_key {
            add(None);
        } else if was_closed {
            add(Some(&[&stored[..=declared], &[OPEN.into()]].concat()));
        } else if let Some(former) = former.get(&key) {
            add(Some(&restored(plan, stored, former)?));
        }
        context.interrupt().check()
    })?;
    for (key, packed) in rerun.former_rows {
        members.add_difference(key, None, Some(&unpack(&packed).collect::<Vec<_>>()), declared);
    }
    Ok(members)
}
