//! A dimension's members in memory: what the table holds, what it should hold, and the difference.
//!
//! A rerun is the same work as a first load. The day's earlier load is undone here, the new input
//! is applied, and only what then differs from the table is written.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use super::key_index::{Entry, KeyIndex};
use crate::db::Change;
use crate::model::{FIRST_DAY, OPEN, PARKED, Rows, Size, Value, prefix, unpack};

/// A row of the table, but for its surrogate key and `valid_from`.
#[derive(Clone, Copy)]
struct Image {
    /// A position in `Members::rows`.
    row: u32,
    valid_to: NaiveDate,
}

impl Image {
    fn is_open(&self) -> bool {
        self.valid_to == OPEN
    }
}

struct Version {
    key: i64,
    valid_from: NaiveDate,
    stored: Option<Image>,
    wanted: Option<Image>,
    /// Whether today's input names the member.
    seen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    New,
    Changed,
    Unchanged,
}

/// One row for the stage.
pub struct Difference<'a> {
    /// None for the row that an overwrite replaces.
    pub change: Option<Change>,
    pub key: i64,
    /// Empty where the values do not matter, or are all NULL.
    pub packed: &'a [u8],
    pub valid_from: NaiveDate,
    pub valid_to: NaiveDate,
}

/// A type 1 member's values before and after a day.
pub struct Overwrite {
    pub day: NaiveDate,
    pub key: i64,
    before: u32,
    after: u32,
}

pub struct Members {
    versioned: bool,
    key_columns: usize,
    /// Each starts with the natural key.
    rows: Rows,
    versions: Vec<Version>,
    current: KeyIndex,
    /// What the day's earlier load added. A member that the rerun adds again keeps that surrogate key.
    undone: HashMap<Vec<u8>, u32>,
    /// The row that each type 1 member had before it was first overwritten today.
    at_dawn: BTreeMap<u32, u32>,
    pub overwrites: Vec<Overwrite>,
    pub next_key: i64,
    /// How many are about to be read from the table.
    pub expected: usize,
}

impl Members {
    pub fn new(versioned: bool, key_columns: usize, next_key: i64) -> Self {
        let (rows, versions, current, undone, at_dawn, overwrites) = Default::default();
        Self {
            versioned,
            key_columns,
            rows,
            versions,
            current,
            undone,
            at_dawn,
            overwrites,
            next_key,
            expected: 0,
        }
    }

    fn add_row<'v>(&mut self, values: impl IntoIterator<Item = Value<'v>>) -> u32 {
        self.rows.push(values);
        (self.rows.len() - 1) as u32
    }

    fn packed(&self, row: u32) -> &[u8] {
        self.rows.packed(row as usize)
    }

    fn natural_key(&self, row: u32) -> &[u8] {
        prefix(self.packed(row), self.key_columns)
    }

    fn make_current(&mut self, row: u32, entry: Entry) {
        let natural_key = prefix(self.rows.packed(row as usize), self.key_columns);
        if self.expected > 0 {
            self.current.reserve(natural_key, std::mem::take(&mut self.expected));
        }
        self.current.insert(natural_key, entry);
    }

    /// All versions that are held, current or not.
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

    /// The current version of a member, and its row.
    fn find(&self, natural_key: &[u8]) -> Option<(u32, u32)> {
        let version = self.current.get(natural_key)?.version;
        Some((version, self.versions[version as usize].wanted?.row))
    }

    pub fn current(&self) -> &KeyIndex {
        &self.current
    }

    /// Adds a row as the table has it, if at all, and as it should be, if at all.
    pub fn add_difference(
        &mut self,
        key: i64,
        stored: Option<&[Value]>,
        wanted: Option<&[Value]>,
        declared: usize,
    ) {
        let mut valid_from = FIRST_DAY;
        let [stored, wanted] = [stored, wanted].map(|row| {
            let (values, dates) = row?.split_at(declared);
            valid_from = dates.first().and_then(|from| from.as_day()).unwrap_or(FIRST_DAY);
            let valid_to = dates.last().and_then(|to| to.as_day()).unwrap_or(OPEN);
            Some(Image { row: self.add_row(values.iter().copied()), valid_to })
        });
        if let Some(image) = wanted.filter(Image::is_open) {
            let entry = Entry { surrogate_key: key, version: self.versions.len() as u32 };
            self.make_current(image.row, entry);
        }
        self.versions.push(Version { key, valid_from, stored, wanted, seen: false });
    }

    /// Adds a row of the table. `before` says what it was before the day.
    pub fn add_stored(
        &mut self,
        key: i64,
        values: &[Value],
        validity: Option<(NaiveDate, NaiveDate)>,
        before: Before,
    ) {
        let (valid_from, valid_to) = validity.unwrap_or((FIRST_DAY, OPEN));
        let (version, row) = (self.versions.len() as u32, self.add_row(values.iter().copied()));
        let wanted = match before {
            Before::Absent => None,
            Before::Current => Some(row),
            Before::Other(values) => {
                self.at_dawn.insert(version, row);
                Some(self.add_row(values))
            }
        };
        match wanted {
            Some(_) => self.make_current(row, Entry { surrogate_key: key, version }),
            None => drop(self.undone.insert(self.natural_key(row).to_vec(), version)),
        }
        let wanted = wanted.map(|row| Image { row, valid_to: OPEN });
        self.versions.push(Version {
            key,
            valid_from,
            stored: Some(Image { row, valid_to }),
            wanted,
            seen: false,
        });
    }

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
            if self.packed(row) == packed {
                return Class::Unchanged;
            }
        }
        let wanted = Some(Image { row: self.rows.len() as u32, valid_to: OPEN });
        self.rows.push_packed(packed);
        let version = match found {
            Some((version, _)) if !self.versioned => version,
            _ => {
                if let Some((version, row)) = found {
                    self.versions[version as usize].wanted = Some(Image { row, valid_to: day });
                }
                let version = self.undone.remove(natural_key).unwrap_or_else(|| self.new_version(day));
                let surrogate_key = self.versions[version as usize].key;
                self.current.insert(natural_key, Entry { surrogate_key, version });
                version
            }
        };
        let entry = &mut self.versions[version as usize];
        if let Some(before) = entry.wanted.or(entry.stored).filter(|_| !self.versioned) {
            self.at_dawn.entry(version).or_insert(before.row);
        }
        (entry.wanted, entry.seen) = (wanted, true);
        if found.is_some() { Class::Changed } else { Class::New }
    }

    fn new_version(&mut self, day: NaiveDate) -> u32 {
        self.versions.push(Version {
            key: self.next_key,
            valid_from: day,
            stored: None,
            wanted: None,
            seen: true,
        });
        self.next_key += 1;
        (self.versions.len() - 1) as u32
    }

    /// Ends a day's input. Returns how many absent members were closed.
    pub fn end_day(&mut self, day: NaiveDate, close_absent: bool) -> u64 {
        let mut closed = Vec::new();
        for version in &mut self.versions {
            let closes = !std::mem::take(&mut version.seen) && close_absent;
            if let Some(image) = version.wanted.as_mut().filter(|image| closes && image.valid_to == OPEN) {
                image.valid_to = day;
                closed.push(image.row);
            }
        }
        for &row in &closed {
            self.current.remove(prefix(self.rows.packed(row as usize), self.key_columns));
        }
        for (version, before) in std::mem::take(&mut self.at_dawn) {
            let Version { key, wanted, .. } = self.versions[version as usize];
            self.overwrites.extend(wanted.map(|after| Overwrite { day, key, before, after: after.row }));
        }
        self.undone = HashMap::new();
        closed.len() as u64
    }

    /// Takes the wanted rows for the stored ones, as they will be once the batch commits, and forgets all others.
    pub fn settle(&mut self) {
        let (mut is_kept, mut positions, mut count) = (vec![false; self.rows.len()], Vec::new(), 0);
        self.versions.retain_mut(|version| {
            version.stored = version.wanted.filter(Image::is_open);
            positions.push(count);
            count += u32::from(version.stored.is_some());
            version.stored.inspect(|image| is_kept[image.row as usize] = true).is_some()
        });
        self.current.move_versions(&positions);
        let positions = self.rows.retain(&is_kept);
        for version in &mut self.versions {
            version.stored.iter_mut().for_each(|image| image.row = positions[image.row as usize]);
            version.wanted = version.stored;
        }
        self.overwrites.clear();
    }

    /// The natural key of each member whose current key is not the table's, and that key unless it has none.
    pub fn new_keys(&self) -> impl Iterator<Item = (&[u8], Option<i64>)> {
        self.versions.iter().filter_map(|version| {
            match [version.stored, version.wanted].map(|image| image.filter(Image::is_open)) {
                [None, Some(new)] => Some((self.natural_key(new.row), Some(version.key))),
                [Some(old), None] => {
                    Some((self.natural_key(old.row), None)).filter(|(key, _)| self.find(key).is_none())
                }
                _ => None,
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

    /// What must be written for the table to hold the wanted rows.
    pub fn differences(&self) -> impl Iterator<Item = Difference<'_>> {
        self.versions.iter().flat_map(|version| self.differences_of(version)).flatten()
    }

    fn differences_of(&self, version: &Version) -> [Option<Difference<'_>>; 3] {
        let Version { key, valid_from, .. } = *version;
        let row = |change: Change, image: Image| Difference {
            change: Some(change),
            key,
            packed: self.packed(image.row),
            valid_from,
            valid_to: image.valid_to,
        };
        let before = |image| Some(Difference { change: None, ..row(Change::Overwrite, image) });
        match (version.stored, version.wanted) {
            (None, None) => [None, None, None],
            (None, Some(new)) => [Some(row(Change::Insert, new)), None, None],
            (Some(old), None) if self.versioned => {
                // One member may have several, and each needs a `valid_to` of its own.
                let day = if old.valid_to == OPEN { PARKED } else { old.valid_to };
                let parked = |change| Some(Difference { valid_from: day, valid_to: day, ..row(change, old) });
                [Some(row(Change::Delete, old)), parked(Change::Insert), parked(Change::Retract)]
            }
            // A later day of the batch brings the member back, and needs its natural key to be free.
            (Some(old), None) if self.find(self.natural_key(old.row)).is_some() => {
                let blank = |change| Some(Difference { packed: &[], ..row(change, old) });
                [before(old), blank(Change::Overwrite), blank(Change::Retract)]
            }
            (Some(old), None) => [Some(row(Change::Retract, old)), None, None],
            (Some(old), Some(new)) => {
                let same_values = old.row == new.row || self.packed(old.row) == self.packed(new.row);
                match (same_values, old.valid_to == new.valid_to) {
                    (true, true) => [None, None, None],
                    (false, true) => [before(old), Some(row(Change::Overwrite, new)), None],
                    (true, false) if old.valid_to == OPEN => {
                        [Some(Difference { packed: &[], ..row(Change::Close, new) }), None, None]
                    }
                    (_, false) => [Some(row(Change::Delete, old)), Some(row(Change::Insert, new)), None],
                }
            }
        }
    }
}

/// What a row of the table was before the day that is being loaded.
pub enum Before<'a> {
    Absent,
    Current,
    /// Current, with these values.
    Other(Vec<Value<'a>>),
}
