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
        if let Some(why) = spread {
            self.spreading.insert(natural_key.to_vec(), why);
        }
        match found {
            Some((version, _)) if is_in_place => self.overwrite(version, row),
            _ => {
                if let Some((version, _)) = found {
                    self.close(version, day);
                }
                self.add_version(day, natural_key, row);
            }
        }
        if found.is_some() { Class::Changed } else { Class::New }
    }

    /// Applies a delete mark. Returns `None` if there was no such member before the day.
    pub fn delete(&mut self, day: NaiveDate, natural_key: &[u8]) -> Option<Class> {
        let (version, row) = self.find(natural_key)?;
        let Version { key, wanted, .. } = self.versions[version as usize];
        if self.rules.is_versioned {
            if wanted?.valid_from >= day {
                return None;
            }
            self.close(version, day);
            self.deleted_today.insert(key, row);
        } else if self.rules.is_marked(self.packed(row), Treatment::Deleted) {
            return Some(Class::Unchanged);
        } else {
            let row = self.add_packed(&self.rules.with(self.packed(row), Treatment::Deleted, Value::Int(1)));
            self.overwrite(version, row);
        }
        Some(Class::Deleted)
    }

    fn close(&mut self, version: u32, day: NaiveDate) {
        if let Some(image) = &mut self.versions[version as usize].wanted {
            image.valid_to = day;
        }
    }

    pub(super) fn set_row(&mut self, version: u32, row: u32) {
        if let Some(image) = &mut self.versions[version as usize].wanted {
            image.row = row;
        }
    }

    /// Gives a version another row, and keeps the one that it replaces as the day's before image.
    pub(super) fn overwrite(&mut self, version: u32, row: u32) {
        if let Some(before) = self.versions[version as usize].wanted {
            self.before_images.entry(version).or_insert(before.row);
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
        let valid_from = if self.rules.is_versioned { day } else { FIRST_DAY };
        let entry = &mut self.versions[version as usize];
        entry.wanted = Some(Image { row, valid_from, valid_to: OPEN });
        entry.seen = true;
        self.current.insert(natural_key, Entry { surrogate_key: entry.key, version });
        version
    }

    /// Ends a day's input. Returns how many absent members were closed.
    pub fn end_day(&mut self, day: NaiveDate, close_absent: bool) -> u64 {
        let mut closed = Vec::new();
        for version in &mut self.versions {
            let is_absent = !std::mem::take(&mut version.seen);
            if is_absent
                && close_absent
                && let Some(image) = &mut version.wanted
                && image.is_open()
                && !self.rules.is_marked(self.rows.packed(image.row as usize), Treatment::Inferred)
            {
                image.valid_to = day;
                closed.push(image.row);
            }
        }
        self.remove(&closed);
        for (version, before) in std::mem::take(&mut self.before_images) {
            let Version { key, wanted, .. } = self.versions[version as usize];
            if let Some(after) = wanted {
                self.overwrites.push(Overwrite { day, key, before, after: after.row });
            }
        }
        closed.len() as u64
    }

    fn remove(&mut self, rows: &[u32]) {
        for &row in rows {
            self.current.remove(prefix(self.rows.packed(row as usize), self.rules.key_columns));
        }
    }

    /// Lets the day's delete marks take effect on lookups. Call it once the day's facts have their keys.
    pub fn leave_day(&mut self) {
        let deleted: Vec<_> = std::mem::take(&mut self.deleted_today).into_values().collect();
        self.remove(&deleted);
        self.inferred = 0;
        // A member that comes back on a later day of the batch would compute the key that its row still has.
        if self.rules.key_formula.is_none() {
            self.undone.clear();
        }
    }
}
