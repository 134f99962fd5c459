//! A dimension's members in memory: what the table holds, what it should hold, and the difference.
//!
//! A rerun is the same work as a first load. The day's earlier load is undone here, the new input
//! is applied, and only what then differs from the table is written.

mod computed_keys;
mod day;
mod differences;
mod history;
mod rules;

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

pub use self::computed_keys::{KeyOwners, computed_key};
use self::rules::{Rules, Spread};
use super::inverse::{Before, Inverse};
use super::key_index::{Entry, KeyIndex};
use super::shape::RowShape;
use crate::error::Result;
use crate::model::{FIRST_DAY, OPEN, Rows, Size, Value, prefix, unpack};

/// A row of the table, but for its surrogate key.
#[derive(Clone, Copy)]
struct Image {
    /// A position in `Members::rows`.
    row: u32,
    valid_from: NaiveDate,
    valid_to: NaiveDate,
}

impl Image {
    fn is_open(&self) -> bool {
        self.valid_to == OPEN
    }
}

struct Version {
    key: i64,
    stored: Option<Image>,
    wanted: Option<Image>,
    /// Whether today's input names the member.
    seen: bool,
}

/// A row's values before and after a day.
pub struct Overwrite {
    pub day: NaiveDate,
    pub key: i64,
    before: u32,
    after: u32,
}

pub struct Members {
    rules: Rules,
    /// The packed values of all images. Each row starts with the natural key.
    rows: Rows,
    versions: Vec<Version>,
    current: KeyIndex,
    /// By natural key, the versions that the day's earlier load added.
    /// A member that the rerun adds again keeps that surrogate key.
    undone: HashMap<Vec<u8>, u32>,
    /// The row that each version had before it was first overwritten today.
    before_images: BTreeMap<u32, u32>,
    /// By natural key, the members whose closed versions have yet to follow today's input.
    spreading: HashMap<Vec<u8>, Spread>,
    /// The rows of the versions that a delete mark has closed today, by surrogate key. Today's facts still find them.
    deleted_today: HashMap<i64, u32>,
    /// How many placeholders have been added.
    pub inferred: u64,
    pub overwrites: Vec<Overwrite>,
    pub next_key: i64,
    /// It is set once keys have been computed that are not checked yet, and holds the first failure.
    unchecked_keys: Option<Result<(), String>>,
    /// How many members are about to be read from the table.
    pub expected: usize,
    /// Whether a replay is taking the table back. It has removed the facts of its days first, so a version is deleted at
    /// once. Otherwise the version is parked, because the old facts may point at it until they are replaced.
    pub is_rewind: bool,
}

impl Members {
    pub fn new(shape: &RowShape, next_key: i64) -> Self {
        Self {
            rules: Rules::of(shape),
            rows: Rows::default(),
            versions: Vec::new(),
            current: KeyIndex::default(),
            undone: HashMap::new(),
            before_images: BTreeMap::new(),
            spreading: HashMap::new(),
            deleted_today: HashMap::new(),
            inferred: 0,
            overwrites: Vec::new(),
            next_key,
            unchecked_keys: None,
            expected: 0,
            is_rewind: false,
        }
    }

    fn add_packed(&mut self, row: &[u8]) -> u32 {
        self.rows.push_packed(row);
        (self.rows.len() - 1) as u32
    }

    fn add_row<'v>(&mut self, values: impl IntoIterator<Item = Value<'v>>) -> u32 {
        self.rows.push(values);
        (self.rows.len() - 1) as u32
    }

    fn packed(&self, row: u32) -> &[u8] {
        self.rows.packed(row as usize)
    }

    fn natural_key(&self, row: u32) -> &[u8] {
        prefix(self.packed(row), self.rules.key_columns)
    }

    fn make_current(&mut self, row: u32, entry: Entry) {
        let natural_key = prefix(self.rows.packed(row as usize), self.rules.key_columns);
        if self.expected > 0 {
            self.current.reserve(natural_key, std::mem::take(&mut self.expected));
        }
        self.current.insert(natural_key, entry);
    }

    /// Counts all versions that are held, current or not.
    pub fn len(&self) -> usize {
        self.versions.len()
    }

    pub fn current_size(&self) -> Size {
        let current = self.versions.iter().filter_map(|version| version.wanted.filter(Image::is_open));
        current.fold(Size::default(), |size, image| Size {
            rows: size.rows + 1,
            bytes: size.bytes + self.packed(image.row).len() as u64,
        })
    }

    /// Returns the positions of a member's current version and of its row.
    fn find(&self, natural_key: &[u8]) -> Option<(u32, u32)> {
        let version = self.current.get(natural_key)?.version;
        Some((version, self.versions[version as usize].wanted?.row))
    }

    pub fn is_stored_as_current(&self, natural_key: &[u8]) -> bool {
        let version = self.current.get(natural_key).map(|entry| &self.versions[entry.version as usize]);
        version.and_then(|version| version.stored).is_some_and(|image| image.is_open())
    }

    pub fn current(&self) -> &KeyIndex {
        &self.current
    }

    /// Adds a row of the table, to become what the `inverse` says that it was. A row that stays as it is is not held.
    pub fn add_undone(&mut self, shape: &RowShape, inverse: &Inverse, row: &[Value]) -> Result<()> {
        let stored = &row[1..];
        let wanted = inverse.restore(shape, row)?;
        if wanted.as_deref() != Some(stored) {
            self.add_difference(shape.surrogate_key(row), Some(stored), wanted.as_deref());
        }
        Ok(())
    }

    /// Adds the rows that the `inverse` brings back. `is_stored` says whether the table still has a surrogate key.
    pub fn add_removed(&mut self, inverse: &Inverse, is_stored: impl Fn(i64) -> bool) {
        // Only a rerun removes rows, and a rerun keeps its stage.
        let Inverse::Staged(kept) = inverse else { return };
        for (key, row) in kept.before_images().filter(|(key, _)| !is_stored(*key)) {
            self.add_difference(key, None, Some(&row));
        }
    }

    /// Adds a row as the table has it, if at all, and as it should be, if at all.
    fn add_difference(&mut self, key: i64, stored: Option<&[Value]>, wanted: Option<&[Value]>) {
        let [stored, wanted] = [stored, wanted].map(|row| {
            let (values, dates) = row?.split_at(self.rules.width());
            let valid_from = dates.first().and_then(|from| from.as_day()).unwrap_or(FIRST_DAY);
            let valid_to = dates.last().and_then(|to| to.as_day()).unwrap_or(OPEN);
            Some(Image { row: self.add_row(values.iter().copied()), valid_from, valid_to })
        });
        if let Some(image) = wanted.filter(Image::is_open) {
            let entry = Entry { surrogate_key: key, version: self.versions.len() as u32 };
            self.make_current(image.row, entry);
        }
        self.versions.push(Version { key, stored, wanted, seen: false });
    }

    /// Adds a row with the columns of `DimensionPlan::member_table`, and what it was before the day. The dates may be
    /// left out of a current one.
    pub fn add_stored(&mut self, row: &[Value], before: Before) {
        let key = row[0].as_int().unwrap_or_default();
        let (values, dates) = row[1..].split_at(self.rules.width());
        let date = |at: usize, otherwise| dates.get(at).and_then(|date| date.as_day()).unwrap_or(otherwise);
        let stored = Image {
            row: self.add_row(values.iter().copied()),
            valid_from: date(0, FIRST_DAY),
            valid_to: date(1, OPEN),
        };
        let version = self.versions.len() as u32;
        let mut wanted = None;
        if let Before::Present { values, is_open } = before {
            // A version stays closed where a placeholder that is kept has followed it.
            let is_open = is_open && (stored.is_open() || self.find(self.natural_key(stored.row)).is_none());
            let row = match values {
                Some(values) => {
                    self.before_images.insert(version, stored.row);
                    self.add_row(values)
                }
                None => stored.row,
            };
            wanted = Some(Image { row, valid_to: if is_open { OPEN } else { stored.valid_to }, ..stored });
            if is_open {
                self.make_current(row, Entry { surrogate_key: key, version });
            }
        } else {
            self.undone.insert(self.natural_key(stored.row).to_vec(), version);
        }
        self.versions.push(Version { key, stored: Some(stored), wanted, seen: false });
    }

    /// The keys of the versions that end on the day, and that its facts do not find.
    pub fn ended_on(&self, day: NaiveDate) -> impl Iterator<Item = i64> {
        let ended = self
            .versions
            .iter()
            .filter(move |version| version.wanted.is_some_and(|image| image.valid_to == day));
        ended.map(|version| version.key).filter(|key| !self.deleted_today.contains_key(key))
    }

    /// Takes the wanted rows for the stored ones, as they will be once the batch commits, and forgets all others.
    pub fn settle(&mut self) {
        let mut is_kept = vec![false; self.rows.len()];
        let mut positions = Vec::new();
        let mut count = 0;
        self.versions.retain_mut(|version| {
            positions.push(count);
            version.stored = version.wanted.filter(Image::is_open);
            let Some(image) = version.stored else { return false };
            is_kept[image.row as usize] = true;
            count += 1;
            true
        });
        self.current.move_versions(&positions);
        let positions = self.rows.retain(&is_kept);
        for version in &mut self.versions {
            if let Some(image) = &mut version.stored {
                image.row = positions[image.row as usize];
            }
            version.wanted = version.stored;
        }
        self.overwrites.clear();
        self.undone.clear();
    }

    /// Returns the members whose current surrogate key is not the table's: each natural key, with the new key if it has one.
    pub fn new_keys(&self) -> impl Iterator<Item = (&[u8], Option<i64>)> {
        self.versions.iter().filter_map(|version| {
            match [version.stored, version.wanted].map(|image| image.filter(Image::is_open)) {
                [None, Some(new)] => Some((self.natural_key(new.row), Some(version.key))),
                [Some(old), None] => {
                    let natural_key = self.natural_key(old.row);
                    if self.find(natural_key).is_none() { Some((natural_key, None)) } else { None }
                }
                [None, None] => self
                    .deleted_today
                    .get(&version.key)
                    .map(|row| (self.natural_key(*row), Some(version.key))),
                [Some(_), Some(_)] => None,
            }
        })
    }

    /// The position and the former value of each column that an overwrite changed.
    pub fn former_values(&self, overwrite: &Overwrite) -> impl Iterator<Item = (usize, Value<'_>)> {
        let pairs = unpack(self.packed(overwrite.before)).zip(unpack(self.packed(overwrite.after)));
        pairs
            .enumerate()
            .filter(|(_, (before, after))| before != after)
            .map(|(position, (before, _))| (position, before))
    }
}
