//! What must be written for a dimension to hold its wanted rows.

use chrono::NaiveDate;

use super::{Image, Members, Version};
use crate::db::Change;
use crate::model::{PARKED, Treatment};

/// One row for the stage.
pub struct Difference<'a> {
    /// What to do with the row. It is `None` for a before image, which only shows the row that another one replaces.
    pub change: Option<Change>,
    pub key: i64,
    /// The row's values. They are left out where they do not matter, or are all NULL.
    pub packed: &'a [u8],
    pub valid_from: NaiveDate,
    pub valid_to: NaiveDate,
    /// Whether the row replaces a stored one that starts on the same day.
    pub keeps_start: bool,
}

impl Difference<'_> {
    fn blank(self) -> Self {
        Self { packed: &[], ..self }
    }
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

    /// Returns what must be written for the table to hold the wanted rows. The rows of an adopted table may have columns
    /// that the loader does not know, so they are never deleted and inserted again.
    pub fn differences(&self, is_adopted: bool) -> impl Iterator<Item = Difference<'_>> {
        self.versions.iter().flat_map(move |version| self.differences_of(version, is_adopted)).flatten()
    }

    fn differences_of(&self, version: &Version, is_adopted: bool) -> [Option<Difference<'_>>; 3] {
        let row = |change: Change, image: Image| Difference {
            change: Some(change),
            key: version.key,
            packed: self.packed(image.row),
            valid_from: image.valid_from,
            valid_to: image.valid_to,
            keeps_start: false,
        };
        let before = |old| Difference { change: None, ..row(Change::Overwrite, old) };
        let after = |change, old: Image, new: Image| Difference {
            keeps_start: old.valid_from == new.valid_from,
            ..row(change, new)
        };
        // Nothing undoes a rewind, so it needs no record of the values that it deletes.
        let delete =
            |old| if self.is_rewind { row(Change::Delete, old).blank() } else { row(Change::Delete, old) };
        // A version gets another `valid_to` through two rows of the stage: its old form and its new form.
        let replace = |old, new: Image| match (is_adopted, new.is_open()) {
            (false, _) => (delete(old), after(Change::Insert, old, new)),
            (true, true) => (before(old), after(Change::Reopen, old, new)),
            (true, false) => (before(old), after(Change::Rewrite, old, new)),
        };
        match (version.stored, version.wanted) {
            (None, None) => [None, None, None],
            (None, Some(new)) => [Some(row(Change::Insert, new)), None, None],
            (Some(old), None) if self.rules.is_versioned && self.is_rewind => [Some(delete(old)), None, None],
            (Some(old), None) if self.rules.is_versioned => {
                // The version is parked until no fact points at it. A member may have several, and each needs a `valid_to` of
                // its own, so a closed one is parked on its last day.
                let day = if old.is_open() { PARKED } else { old.valid_to };
                let parked = Image { valid_from: day, valid_to: day, ..old };
                let (old_form, new_form) = replace(old, parked);
                [Some(old_form), Some(new_form), Some(row(Change::Retract, parked))]
            }
            // A later day of the batch brings the member back, and needs its natural key to be free.
            (Some(old), None) if self.find(self.natural_key(old.row)).is_some() => [
                Some(before(old)),
                Some(after(Change::Overwrite, old, old).blank()),
                Some(row(Change::Retract, old).blank()),
            ],
            (Some(old), None) => [Some(row(Change::Retract, old)), None, None],
            (Some(old), Some(new)) => {
                let same_values = old.valid_from == new.valid_from
                    && (old.row == new.row || self.packed(old.row) == self.packed(new.row));
                match (same_values, old.valid_to == new.valid_to) {
                    (true, true) => [None, None, None],
                    (false, true) => [Some(before(old)), Some(after(Change::Overwrite, old, new)), None],
                    (true, false) if old.is_open() => [Some(row(Change::Close, new).blank()), None, None],
                    (true, false) if new.is_open() && self.is_rewind && !is_adopted => {
                        [Some(row(Change::Reopen, old).blank()), None, None]
                    }
                    (_, false) => {
                        let (old_form, new_form) = replace(old, new);
                        [Some(old_form), Some(new_form), None]
                    }
                }
            }
        }
    }
}
