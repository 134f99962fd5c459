//! What a day's rows do to the current members.

use chrono::NaiveDate;

use super::rules::Effect;
use super::{Image, Members, Overwrite, Version};
use crate::model::{FIRST_DAY, OPEN, Treatment, Value, prefix};
use crate::scd::Entry;
use crate::scd::counts::Class;

impl Members {
    /// Keeps a snapshot from closing the member.
    pub fn shield(&mut self, natural_key: &[u8]) {
        if let Some((version, _)) = self.find(natural_key) {
            self.versions[version as usize].seen = true;
        }
    }

    /// Applies one input row, packed with its `natural_key` first.
    pub fn apply(&mut self, day: NaiveDate, natural_key: &[u8], packed: &[u8]) -> Class {
        let found = self.find(natural_key);
        if let Some((version, row)) = found {
            self.versions[version as usize].seen = true;
            if self.rules.is_same(self.packed(row), packed) {
                return Class::Unchanged;
            }
        }
        let Effect { row, is_in_place, spread } =
            self.rules.effect(day, found.map(|(_, row)| self.packed(row)), packed);
        let row = self.add_packed(row.as_deref().unwrap_or(packed));
        self.spreading.extend(spread.map(|why| (natural_key.to_vec(), why)));
        match found {
            Some((version, _)) if is_in_place => self.overwrite(version, row),
            _ => {
                found.into_iter().for_each(|(version, _)| self.close(version, day));
                self.add_version(day, natural_key, row);
            }
        }
        if found.is_some() { Class::Changed } else { Class::New }
    }

    /// Applies a delete mark. None if there was no such member before the day.
    pub fn delete(&mut self, day: NaiveDate, natural_key: &[u8]) -> Option<Class> {
        let (version, row) = self.find(natural_key)?;
        let Version { key, wanted, .. } = self.versions[version as usize];
        if self.rules.is_versioned {
            wanted.filter(|image| image.valid_from < day)?;
            self.close(version, day);
            self.lingering.insert(key, row);
        } else if self.rules.is_marked(self.packed(row), Treatment::Deleted) {
            return Some(Class::Unchanged);
        } else {
            let row = self.add_packed(&self.rules.with(self.packed(row), Treatment::Deleted, Value::Int(1)));
            self.overwrite(version, row);
        }
        Some(Class::Deleted)
    }

    fn close(&mut self, version: u32, day: NaiveDate) {
        self.versions[version as usize].wanted.iter_mut().for_each(|image| image.valid_to = day);
    }

    pub(super) fn set_row(&mut self, version: u32, row: u32) {
        self.versions[version as usize].wanted.iter_mut().for_each(|image| image.row = row);
    }

    /// Like `set_row`, and keeps the values that it replaces.
    pub(super) fn overwrite(&mut self, version: u32, row: u32) {
        if let Some(before) = self.versions[version as usize].wanted {
            self.at_dawn.entry(version).or_insert(before.row);
        }
        self.set_row(version, row);
    }

    /// Makes `row` the member's current version, and returns its position.
    pub(super) fn add_version(&mut self, day: NaiveDate, natural_key: &[u8], row: u32) -> u32 {
        let version = self.undone.remove(natural_key).unwrap_or_else(|| {
            let key = self.new_key(natural_key);
            self.versions.push(Version { key, stored: None, wanted: None, seen: true });
            (self.versions.len() - 1) as u32
        });
        let (entry, valid_from) =
            (&mut self.versions[version as usize], if self.rules.is_versioned { day } else { FIRST_DAY });
        (entry.wanted, entry.seen) = (Some(Image { row, valid_from, valid_to: OPEN }), true);
        self.current.insert(natural_key, Entry { surrogate_key: entry.key, version });
        version
    }

    /// Ends a day's input. Returns how many absent members were closed.
    pub fn end_day(&mut self, day: NaiveDate, close_absent: bool) -> u64 {
        let mut closed = Vec::new();
        for version in &mut self.versions {
            let closes = !std::mem::take(&mut version.seen) && close_absent;
            if let Some(image) = version.wanted.as_mut().filter(|image| closes && image.valid_to == OPEN)
                && !self.rules.is_marked(self.rows.packed(image.row as usize), Treatment::Inferred)
            {
                image.valid_to = day;
                closed.push(image.row);
            }
        }
        self.remove(&closed);
        for (version, before) in std::mem::take(&mut self.at_dawn) {
            let Version { key, wanted, .. } = self.versions[version as usize];
            self.overwrites.extend(wanted.map(|after| Overwrite { day, key, before, after: after.row }));
        }
        closed.len() as u64
    }

    fn remove(&mut self, rows: &[u32]) {
        for &row in rows {
            self.current.remove(prefix(self.rows.packed(row as usize), self.rules.key_columns));
        }
    }

    /// Call it once the day's facts have their keys.
    pub fn leave_day(&mut self) {
        let deleted: Vec<_> = std::mem::take(&mut self.lingering).into_values().collect();
        self.remove(&deleted);
        self.inferred = 0;
        // A member that comes back on a later day of the batch would compute the key that its row still has.
        if self.rules.key_formula.is_none() {
            self.undone.clear();
        }
    }
}
