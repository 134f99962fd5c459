//! One dimension through one batch: read its members, apply each day's input, and find the changes.
//!
//! The loader holds all current members, unless the server joins them. They are then sorted on disk, and meet the
//! sorted input a few at a time.

mod applying;
mod keys;
mod reading;

use std::collections::{BTreeMap, HashSet};

use chrono::NaiveDate;

pub use self::applying::closes_absent;
use super::delta::Changes;
use super::sorted_spill::Waiting;
use crate::db::Change;
use crate::engine::inspect::undo_log::EarlierLoads;
use crate::engine::inspect::versions::Versions;
use crate::engine::partitions;
use crate::engine::plan::DimensionPlan;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::journal::Batch;
use crate::model::{DateRange, Size};
use crate::scd::{KeyIndex, Members};
use crate::spill::Spool;

pub struct DimensionLoad<'a> {
    executor: &'a Executor<'a>,
    batch: Batch,
    pub plan: &'a DimensionPlan<'a>,
    pub members: Members,
    /// Whether `members` are the table's.
    is_read: bool,
    /// Whether the current members are not those of the day in hand.
    pub is_past: bool,
    /// For the days on which the current members do not give the keys.
    keys: BTreeMap<NaiveDate, KeyIndex>,
    earlier: Option<EarlierLoads>,
    /// A joined dimension's rows that have not been among the `members` yet.
    waiting: Option<Waiting>,
    changes: Changes,
    /// With the columns of `DimensionPlan::new_keys`.
    new_keys: Spool,
    /// Whether a fact that looks it up keeps rows of the batch's first day.
    pub keeps_facts: bool,
    retraction: Retraction,
    /// Of the current members, as the day in hand leaves them, and how many it has closed.
    pub size: Size,
    closed: u64,
    /// Whether the day in hand closes the members that its input lacks.
    closes_absent: bool,
    has_changed: bool,
}

/// The rows that new input for a loaded day takes away.
#[derive(Default)]
pub struct Retraction {
    pub keys: HashSet<i64>,
    /// The versions that stay, but are no longer valid on the day.
    pub closed: HashSet<i64>,
    /// The run that first loaded the day. Earlier days that have been loaded since may point at its rows.
    pub first_run: i64,
}

impl<'a> DimensionLoad<'a> {
    /// Unless `members` come from the batch before, call `read` before any input is applied or any key looked up.
    pub fn new(
        executor: &'a Executor<'a>,
        batch: Batch,
        plan: &'a DimensionPlan,
        members: Option<Members>,
        size: Size,
    ) -> Self {
        Self {
            executor,
            batch,
            plan,
            is_read: members.is_some(),
            members: members.unwrap_or_else(|| Members::new(plan, 0)),
            is_past: false,
            keys: BTreeMap::new(),
            earlier: None,
            waiting: None,
            changes: Changes::default(),
            new_keys: Spool::default(),
            keeps_facts: false,
            retraction: Retraction::default(),
            size,
            closed: 0,
            closes_absent: false,
            has_changed: false,
        }
    }

    /// Fails if a lookup may fall back to a member that is not there.
    pub fn require_unknown(&self) -> Result<()> {
        let Some(query) = self.plan.unknown_member() else { return Ok(()) };
        let missing = || Error::invalid("the unknown member is missing; run `flatload init` to add it");
        self.executor
            .target
            .database
            .session()?
            .integer(&query)?
            .map(drop)
            .ok_or_else(|| missing().during(&self.plan.table.name))
    }

    fn versions(&self) -> Versions<'a> {
        Versions { executor: self.executor, plan: self.plan }
    }

    /// Makes the partition for a batch of one day, before its facts are sent. Once MariaDB is busy purging after those,
    /// splitting a partition keeps readers out for a second.
    pub fn add_partition_early(&mut self) -> Result<()> {
        self.changes.has_partitions = self.has_changed;
        if !self.has_changed {
            return Ok(());
        }
        let session = &mut self.executor.target.database.session()?;
        partitions::add(self.executor, session, self.plan.planner, &self.plan.table, [self.batch.days.start])
            .map(drop)
    }

    fn find_retraction(&mut self, day: NaiveDate) {
        if day != self.batch.days.start || self.earlier.is_none() && !self.keeps_facts {
            return;
        }
        let retracted = self.members.differences().filter(|row| row.change == Some(Change::Retract));
        self.retraction.keys.extend(retracted.map(|row| row.key));
        self.retraction.closed.extend(self.members.ended_on(day).filter(|_| self.keeps_facts));
    }

    /// Call it once the day has all its members.
    pub fn retraction(&mut self, day: NaiveDate) -> Result<Option<Retraction>> {
        self.find_retraction(day);
        let retraction = std::mem::take(&mut self.retraction);
        if retraction.keys.is_empty() {
            return Ok((!retraction.closed.is_empty()).then_some(retraction));
        }
        let Target { database, journal, .. } = self.executor.target;
        let first = journal
            .published(&mut database.session()?, &self.plan.table.name, DateRange::day(day), None)?
            .pop();
        Ok(Some(Retraction { first_run: first.map_or(self.batch.run, |load| load.run), ..retraction }))
    }

    /// Call it once the day's facts are staged.
    pub fn leave_day(&mut self, day: NaiveDate) {
        if let count @ 1.. = self.members.inferred {
            self.executor
                .note(format!("{}: members that were inferred for {day}: {count}", self.plan.table.name));
        }
        self.members.leave_day();
    }

    /// The batch's changes, and the members if the loader holds them all.
    pub fn finish(mut self) -> Result<(Changes, Option<Members>)> {
        self.changes.add(self.plan, &self.members)?;
        self.changes.is_recorded = self.earlier.is_some() || !self.plan.dimension.is_plain();
        // The first day that is not past may be a rerun, which must read the table anew.
        Ok((self.changes, (self.is_read && !self.is_past && !self.plan.is_joined).then_some(self.members)))
    }
}
