//! Which keys a fact of changes has on each day of a replay, so that an update or a delete of another one is found.

use std::collections::{BTreeMap, HashSet};

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::plan::Staging;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{DateRange, Fact, Operation, Value};
use crate::source::Row;

pub struct RowKeys<'a> {
    fact: &'a Fact,
    staging: Staging<'a>,
    /// The replay's first day. The days before it keep the rows that earlier files gave them.
    pub first_day: NaiveDate,
    /// The hashes of each day's keys. Two keys with one hash could only let a wrong row pass, which its load then
    /// refuses.
    days: BTreeMap<NaiveDate, HashSet<u64>>,
}

fn hash(packed_key: &[u8]) -> u64 {
    u64::from_le_bytes(*blake3::hash(packed_key).as_bytes().first_chunk().expect("a hash is longer"))
}

impl<'a> RowKeys<'a> {
    pub fn new(fact: &'a Fact, staging: Staging<'a>, first_day: NaiveDate) -> Self {
        Self { fact, staging, first_day, days: BTreeMap::new() }
    }

    /// Makes ready for a file of `today` with rows of these days, and forgets the days that no file can reach any more.
    pub fn open(&mut self, target: Target, days: &[NaiveDate], today: NaiveDate) -> Result<()> {
        let reach = today - chrono::Days::new(self.fact.late_days.unwrap_or(0).into());
        self.days = self.days.split_off(&reach);
        for &day in days.iter().filter(|day| **day < self.first_day) {
            if !self.days.contains_key(&day) {
                let keys = self.read(target, &mut target.database.session()?, day)?;
                self.days.insert(day, keys);
            }
        }
        Ok(())
    }

    fn read(&self, target: Target, session: &mut Session, day: NaiveDate) -> Result<HashSet<u64>> {
        let mut keys = HashSet::new();
        session.query(&self.staging.rows_on(&self.staging.table, day), |row| {
            keys.insert(hash(&Value::packed(self.fact.key.iter().map(|&position| row[position]))));
            Ok(())
        })?;
        let loads = target.journal.published(session, &self.fact.name, DateRange::day(day), None)?;
        for (key, correction) in target.journal.corrections(session, self.fact, &loads)? {
            if correction.before(self.first_day).is_some() {
                keys.insert(hash(&key));
            } else {
                keys.remove(&hash(&key));
            }
        }
        Ok(keys)
    }

    /// Does what a sound row asks for, or rejects it.
    pub fn apply(&mut self, row: &mut Row, packed_key: &[u8], day: NaiveDate) {
        let keys = self.days.entry(day).or_default();
        let key = hash(packed_key);
        if row.is_skipped_update {
            if keys.contains(&key) {
                row.reject_as_stale();
            }
        } else if row.needs_key && !keys.contains(&key) {
            row.reject(&self.fact.source.key, Row::unknown_key(day));
        } else if row.operation == Operation::Delete {
            keys.remove(&key);
        } else {
            keys.insert(key);
        }
    }
}
