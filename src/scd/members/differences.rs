//! What must be written for a dimension to hold its wanted rows.

use chrono::NaiveDate;

use super::{Image, Members, Version};
use crate::db::Change;
use crate::model::{OPEN, PARKED, Treatment};

/// One row for the stage.
pub struct Difference<'a> {
    /// What to do with the row. It is `None` for the before image of an overwrite.
    pub change: Option<Change>,
    pub key: i64,
    /// The row's values. They are left out where they do not matter, or are all NULL.
    pub packed: &'a [u8],
    pub valid_from: NaiveDate,
    pub valid_to: NaiveDate,
}

impl Members {
    /// Returns the first day of a stored version whose type 2 attributes change under the same key.
    pub fn restated_from(&self) -> Option<NaiveDate> {
        let pairs = self.versions.iter().filter_map(|version| version.stored.zip(version.wanted));
        let restated = pairs.filter(|(old, new)| {
            old.row != new.row
                && self.rules.differ(Treatment::Versioned, self.packed(old.row), self.packed(new.row))
        });
        restated.map(|(old, _)| old.valid_from).min()
    }

    /// Returns what must be written for the table to hold the wanted rows.
    pub fn differences(&self) -> impl Iterator<Item = Difference<'_>> {
        self.versions.iter().flat_map(|version| self.differences_of(version)).flatten()
    }

    fn differences_of(&self, version: &Version) -> [Option<Difference<'_>>; 3] {
        let key = version.key;
        let row = |change: Change, image: Image| Difference {
            change: Some(change),
            key,
            packed: self.packed(image.row),
            valid_from: image.valid_from,
            valid_to: image.valid_to,
        };
        let before = |image| Some(Difference { change: None, ..row(Change::Overwrite, image) });
        match (version.stored, version.wanted) {
            (None, None) => [None, None, None],
            (None, Some(new)) => [Some(row(Change::Insert, new)), None, None],
            (Some(old), None) if self.rules.is_versioned && !self.parks_versions => {
                [Some(Difference { packed: &[], ..row(Change::Delete, old) }), None, None]
            }
            (Some(old), None) if self.rules.is_versioned => {
                // The version is parked until no fact points at it. A member may have several, and each needs a `valid_to` of
                // its own, so a closed one is parked on its last day.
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
                let same_values = old.valid_from == new.valid_from
                    && (old.row == new.row || self.packed(old.row) == self.packed(new.row));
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
