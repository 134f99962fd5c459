//! Applies an inverse to the rows that a dimension has now, which gives the delta that takes it back.

use std::collections::HashSet;

use chrono::NaiveDate;

use super::delta::DimensionDelta;
use crate::engine::inspect::undo_log;
use crate::engine::inspect::versions::{VersionReader, Which, surrogate_keys};
use crate::engine::plan::{DimensionPlan, KeptRows, Purpose};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::Value;
use crate::scd::{Inverse, Members};
use crate::step::StepName;

/// At most this many rows that differ are held at a time. The rest of the delta waits on disk.
const WINDOW: usize = 4096;

/// Takes back all loads since `day`.
pub fn since(
    executor: &Executor,
    plan: &DimensionPlan,
    day: NaiveDate,
    purpose: Purpose,
) -> Result<DimensionDelta> {
    let session = &mut executor.target.database.session()?;
    executor.timed_on(session, (&plan.table.name, StepName::ReadMembers), |session, _| {
        let mut log = undo_log::since(executor.target.journal, session, plan, day)?;
        // A replay builds all of the history since its day anew, so a version that another program added has no place in it.
        if purpose.is_rewind() {
            (log.keeps_foreign_rows, log.lowest_added) = (false, None);
        }
        let inverse = Inverse::Logged(&log);
        let members = executor.target.journal.members(session, &plan.table.name)?.unwrap_or_default().rows;

        let versions = VersionReader { executor, plan, members };
        let empty_window = || {
            let mut members = Members::new(&plan.shape, 0);
            members.is_rewind = purpose.is_rewind();
            members
        };
        let mut members = empty_window();
        let mut delta = DimensionDelta::default();
        let undo = |row: &[Value]| {
            members.add_undone(&plan.shape, &inverse, row)?;
            if members.len() >= WINDOW {
                delta.add(plan, &std::mem::replace(&mut members, empty_window()))?;
            }
            Ok(())
        };
        versions.each_touched(session, &log, undo)?;
        delta.add(plan, &members)?;
        Ok(delta)
    })
}

/// Takes back the one batch whose stage was `kept`.
pub fn of_batch(executor: &Executor, plan: &DimensionPlan, kept: &KeptRows) -> Result<DimensionDelta> {
    let session = &mut executor.target.database.session()?;
    executor.timed_on(session, (&plan.table.name, StepName::ReadMembers), |session, _| {
        let kept = undo_log::of_batch(session, plan, kept)?;
        let keys = surrogate_keys(kept.keys());
        let earliest_end = kept.earliest_end();
        let inverse = Inverse::Staged(&kept);

        let mut members = Members::new(&plan.shape, 0);
        let mut found = HashSet::new();
        VersionReader::new(executor, plan).each(
            session,
            Which::Surrogate(&keys),
            earliest_end,
            &[],
            |row| {
                found.insert(plan.shape.surrogate_key(row));
                members.add_undone(&plan.shape, &inverse, row)
            },
        )?;
        members.add_removed(&inverse, |key| found.contains(&key));
        let mut delta = DimensionDelta::default();
        delta.add(plan, &members)?;
        Ok(delta)
    })
}
