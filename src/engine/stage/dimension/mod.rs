//! One dimension through one batch: read its members, apply each day's input, and find the delta.
//!
//! The plan's `Reading` says which members the loader holds: all, or those that the input names. Members that are too many
//! for either are sorted on disk, and meet the sorted input a few at a time.

mod applying;
mod chosen;
mod in_server;
mod keys;
mod naming;
mod reading;

use std::collections::BTreeMap;

use chrono::NaiveDate;

pub use self::applying::{closes_absent, reject_uncomputable};
use self::chosen::{Chosen, Named};
use super::delta::DimensionDelta;
use super::sorted_spill::SortedMembers;
use crate::db::Change;
use crate::engine::inspect::versions::VersionReader;
use crate::engine::partitions;
use crate::engine::plan::{DimensionInput, DimensionPlan, Reading};
use crate::engine::runtime::{Executor, Target};
use crate::engine::validate::keys_in_use::Retraction;
use crate::error::{Error, Result};
use crate::journal::{Batch, Load};
use crate::model::{DateRange, Size};
use crate::scd::{KeyIndex, Members, UndoLog};
use crate::spill::Spool;

pub struct DimensionLoad<'a> {
    executor: &'a Executor<'a>,
    batch: Batch,
    pub plan: &'a DimensionPlan<'a>,
    pub input: &'a DimensionInput,
    pub members: Members,
    /// It is present while the `members` are only those that have been asked for.
    named: Option<Named>,
    /// Whether the `members` come from the batch before, so that the table need not be read.
    is_carried_over: bool,
    /// The keys of the days for which the current members do not give them.
    past_keys: BTreeMap<NaiveDate, KeyIndex>,
    /// Whether the day in hand has only those `past_keys` that have been asked for by name.
    pub reads_keys_by_name: bool,
    /// In a rerun, this is the inverse of the day's earlier loads.
    undo_log: Option<UndoLog>,
    /// The sorted rows that have not been among the `members` yet.
    sorted_members: Option<SortedMembers>,
    delta: DimensionDelta,
    /// The rows to send to `DimensionPlan::new_keys`.
    new_keys: Spool,
    retraction: Retraction,
    /// The size of the current members, as the day in hand leaves them.
    pub size: Size,
    /// How many members the day in hand has closed because its input lacks them.
    closed: u64,
    /// Whether the day in hand closes such members.
    closes_absent: bool,
    /// Whether a version has been closed, which will need a partition.
    has_changed: bool,
    pub loads: Vec<Load>,
}

impl<'a> DimensionLoad<'a> {
    /// Starts a dimension's batch. It takes the members that are `held` from the batch before, if it needs them.
    pub fn new(
        executor: &'a Executor<'a>,
        plan: &'a DimensionPlan,
        input: &'a DimensionInput,
        held: &mut Option<Members>,
        size: Size,
    ) -> Self {
        if input.reading != Reading::All {
            *held = None;
        }
        let mut carried = if input.needs_members(plan.is_joined) { held.take() } else { None };
        if let Some(members) = &mut carried {
            members.settle();
        }
        Self {
            executor,
            batch: plan.planner.batch,
            plan,
            input,
            is_carried_over: carried.is_some(),
            members: carried.unwrap_or_else(|| Members::new(&plan.shape, 0)),
            named: Named::for_batch(plan, input),
            past_keys: BTreeMap::new(),
            reads_keys_by_name: false,
            undo_log: None,
            sorted_members: None,
            delta: DimensionDelta::default(),
            new_keys: Spool::default(),
            retraction: Retraction::default(),
            size,
            closed: 0,
            closes_absent: false,
            has_changed: false,
            loads: Vec::new(),
        }
    }

    /// Checks the table and reads its members. Call it before any input is applied or any key is looked up.
    pub fn begin(&mut self) -> Result<()> {
        if self.is_carried_over {
            return Ok(());
        }
        self.require_unknown_member()?;
        // Where the rows stay in the server, they show which members are needed.
        let is_landed = self.plan.planner.placements.in_server(&self.plan.table.name).is_some();
        if self.input.needs_members(self.plan.is_joined) && !is_landed {
            let session = &mut self.executor.target.database.session()?;
            self.prepare(session)?;
            if let Reading::Named { .. } = self.input.reading {
                return self.read_touched(session);
            }
            self.read_members(session, Chosen::All)?;
        }
        Ok(())
    }

    /// Fails if a lookup may fall back to a member that is not there.
    fn require_unknown_member(&self) -> Result<()> {
        let Some(query) = self.plan.unknown_member() else { return Ok(()) };
        if self.executor.target.database.session()?.integer(&query)?.is_some() {
            return Ok(());
        }
        let missing =
            Error::invalid("the unknown member is missing").with_remedy("run `flatload init` to add it");
        Err(missing.during(&self.plan.table.name))
    }

    fn versions(&self) -> VersionReader<'a> {
        VersionReader { executor: self.executor, plan: self.plan, members: self.size.rows }
    }

    /// Makes the partition for a batch of one day, before its facts are sent. Once MariaDB is busy purging after those,
    /// splitting a partition keeps readers out for a second.
    pub fn add_partition_early(&mut self) -> Result<()> {
        self.delta.has_partitions = self.has_changed;
        if !self.has_changed {
            return Ok(());
        }
        let session = &mut self.executor.target.database.session()?;
        partitions::add(self.executor, session, self.plan.planner, &self.plan.table, [self.batch.days.start])
            .map(drop)
    }

    fn find_retraction(&mut self, day: NaiveDate) {
        if day != self.batch.days.start || self.undo_log.is_none() && !self.input.keeps_facts {
            return;
        }
        let differences = self.members.differences(self.plan.table.is_adopted);
        let retracted = differences.filter(|row| row.change == Some(Change::Retract));
        self.retraction.keys.extend(retracted.map(|row| row.key));
        if self.input.keeps_facts {
            self.retraction.closed.extend(self.members.ended_on(day));
        }
    }

    /// Returns the keys that a rerun of the day takes away from its facts, if any. Call it once the day has all its members.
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

    /// Reports the inferred members and moves on to the next day. Call it once the day's facts are staged.
    pub fn leave_day(&mut self, day: NaiveDate) {
        if let count @ 1.. = self.members.inferred {
            self.executor
                .note(format!("{}: members that were inferred for {day}: {count}", self.plan.table.name));
        }
        self.members.leave_day();
    }

    /// Returns the batch's delta. Members that the next batch can go on with are left in `held`.
    pub fn finish(mut self, held: &mut Option<Members>) -> Result<DimensionDelta> {
        self.delta.add(self.plan, &self.members)?;
        self.delta.keeps_stage = self.undo_log.is_some() || !self.plan.dimension.is_plain();
        self.delta.is_small = self.named.is_some() && self.input.reading != Reading::Sorted;
        // After past days comes the horizon's, which may be a rerun, and must then read the table anew.
        if !self.input.is_past && self.input.reading == Reading::All {
            *held = Some(self.members);
        }
        Ok(self.delta)
    }
}
