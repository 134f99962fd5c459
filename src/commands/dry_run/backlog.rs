//! The stored members that a roster of one day has not read. It reads them by name, as a load does.

use crate::engine::inspect::versions::{Keys, VersionReader, Which};
use crate::engine::stage::sorted_spill::{MemberSorter, SortedMembers};
use crate::error::Result;
use crate::model::{OPEN, Value, unpack};
use crate::scd::UndoLog;
use crate::spill::{Reader, Spool};

pub struct Backlog<'a> {
    pub versions: VersionReader<'a>,
    /// What the loads of the roster's day and later have done.
    pub earlier: UndoLog,
    /// The natural keys that have been asked for.
    asked: Keys,
    /// How many of the rows that have been read are current in the table.
    current: u64,
    /// The members that the day's input has left, once all have passed it.
    pub passed: Option<Reader>,
}

/// All members in the order of their keys, while they pass the input.
pub struct Passing {
    pub stored: SortedMembers,
    /// The natural keys of those that have passed, and that the day's facts find.
    pub found: Spool,
    /// How many members there were among those that have passed.
    pub members: u64,
}

impl<'a> Backlog<'a> {
    pub fn new(versions: VersionReader<'a>, earlier: UndoLog) -> Self {
        Self { versions, earlier, asked: Keys::new(), current: 0, passed: None }
    }

    /// Leaves the keys that have not been asked for yet, and counts them as asked.
    pub fn retain_new(&mut self, keys: &mut Keys) {
        keys.retain(|key| self.asked.insert(key.clone()));
    }

    /// Returns the packed rows of these members, and of those whose computed keys they would take.
    /// Only a member that was touched since can have had a version on the roster's day that is closed now.
    pub fn read(&mut self, mut keys: Keys, are_touched: bool) -> Result<Spool> {
        let versions = self.versions;
        let session = &mut versions.executor.target.database.session()?;
        keys.append(&mut versions.rivals(session, &keys)?);
        self.retain_new(&mut keys);
        let mut rows = Spool::default();
        let ending_from = if are_touched { self.earlier.day } else { OPEN };
        versions.each(session, Which::Natural(&keys), ending_from, &[], |row| {
            self.current += u64::from(versions.plan.shape.valid_to(row) == OPEN);
            rows.push_row(row.iter().copied())
        })?;
        Ok(rows)
    }

    pub fn sort(&self) -> Result<Passing> {
        let versions = self.versions;
        let session = &mut versions.executor.target.database.session()?;
        let mut sorter = MemberSorter::default();
        let key_columns = versions.plan.dimension.source.key.len();
        versions.each(session, Which::All, self.earlier.day, &[], |row| sorter.push(row, key_columns))?;
        Ok(Passing { stored: sorter.finish()?, found: Spool::default(), members: 0 })
    }

    /// Counts the current members that have not been read.
    pub fn count(&self) -> Result<u64> {
        let VersionReader { executor, plan, .. } = self.versions;
        let count = executor.target.database.session()?.integer(&plan.count_members())?.unwrap_or(0);
        Ok(count.unsigned_abs().saturating_sub(self.current + u64::from(plan.dimension.needs_unknown)))
    }
}

pub fn values(packed: &[u8]) -> Vec<Value<'_>> {
    unpack(packed).collect()
}
