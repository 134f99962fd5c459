//! The inverse of a delta tells what each row of a dimension was before the delta was applied. A rerun, a rollback and a
//! replay all undo by applying one.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use chrono::NaiveDate;

use super::shape::RowShape;
use crate::db::Change;
use crate::error::{Error, Result};
use crate::model::{OPEN, Treatment, Value, unpack};

/// An inverse is kept in one of two ways. The journal's log costs a nightly load almost nothing, but can only go back to
/// the start of a day. So a batch that it could not take back exactly, such as a rerun, keeps its stage as well.
pub enum Inverse<'a> {
    Logged(&'a UndoLog),
    Staged(&'a KeptDelta),
}

impl Inverse<'_> {
    /// Returns what a row of the table was before, without its surrogate key, or `None` if it was not there.
    pub fn restore<'v>(&'v self, shape: &RowShape, row: &[Value<'v>]) -> Result<Option<Vec<Value<'v>>>> {
        match self {
            Self::Logged(log) => log.restore(shape, row),
            Self::Staged(kept) => Ok(kept.restore(shape, row)),
        }
    }
}

/// What a row of the table was before the day that is being loaded.
pub enum Before<'a> {
    Absent,
    Present {
        /// The earlier values, or `None` if they are the same as the stored ones.
        values: Option<Vec<Value<'a>>>,
        is_open: bool,
    },
}

/// What the loads of one day, and of all days after it, have done to a dimension. The rows' own dates and keys show most
/// of that, and the journal has the values that were overwritten.
pub struct UndoLog {
    pub day: NaiveDate,
    /// The surrogate keys that those loads gave out.
    given_keys: Vec<Range<i64>>,
    first_key: i64,
    /// No row that has been added since the day began has a lower surrogate key. It is `None` where keys do not tell that.
    pub lowest_added: Option<i64>,
    /// By surrogate key and column, the value before the first overwrite, in plain form. None stands for NULL.
    before_images: HashMap<i64, Vec<(String, Option<String>)>>,
    /// Whether rows that another program has added since are left in place.
    pub keeps_foreign_rows: bool,
    /// Whether the placeholders that were made for the day are left in place, as facts that stay may point at them.
    pub keeps_placeholders: bool,
}

impl UndoLog {
    pub fn new(day: NaiveDate, given_keys: Vec<Range<i64>>) -> Self {
        Self {
            day,
            first_key: given_keys.iter().map(|keys| keys.start).min().unwrap_or(i64::MAX),
            lowest_added: None,
            given_keys,
            before_images: HashMap::new(),
            keeps_foreign_rows: false,
            keeps_placeholders: false,
        }
    }

    /// Overwrites must be added in the order in which they happened, since only the first of a column counts.
    pub fn add_overwrite(&mut self, surrogate_key: i64, column: String, before: Option<String>) {
        let columns = self.before_images.entry(surrogate_key).or_default();
        if columns.iter().all(|(known, _)| *known != column) {
            columns.push((column, before));
        }
    }

    /// The surrogate keys of the rows that have been overwritten.
    pub fn overwritten_keys(&self) -> impl Iterator<Item = i64> {
        self.before_images.keys().copied()
    }

    /// What a row of the table was before the day.
    pub fn before<'v>(&'v self, shape: &RowShape, row: &[Value<'v>]) -> Result<Before<'v>> {
        let is_placeholder = shape.value_for(Treatment::Inferred, row) == Some(Value::Int(1));
        if self.has_added(shape, row) && !(self.keeps_placeholders && is_placeholder) {
            return Ok(Before::Absent);
        }
        let arrival = shape.value_for(Treatment::Arrived, row).and_then(Value::as_day);
        let mut values = self.values_before_overwrites(shape, row)?;
        if arrival >= Some(self.day) {
            values = Some(as_placeholder(shape, values.as_deref().unwrap_or(shape.values(row))));
        }
        Ok(Before::Present { values, is_open: shape.valid_to(row) >= self.day })
    }

    fn has_added(&self, shape: &RowShape, row: &[Value]) -> bool {
        let key = shape.surrogate_key(row);
        if self.keeps_foreign_rows && !self.given_keys.iter().any(|keys| keys.contains(&key)) {
            return false;
        }
        match shape.first_day(row) {
            Some(first_day) => first_day >= self.day,
            None => key >= self.first_key,
        }
    }

    /// Returns `None` for a row that has not been overwritten.
    fn values_before_overwrites<'v>(
        &'v self,
        shape: &RowShape,
        row: &[Value<'v>],
    ) -> Result<Option<Vec<Value<'v>>>> {
        let Some(images) = self.before_images.get(&shape.surrogate_key(row)) else { return Ok(None) };
        let mut values = shape.values(row).to_vec();
        for (value, column) in values.iter_mut().zip(shape.columns()) {
            let Some((_, image)) = images.iter().find(|(name, _)| *name == column.name) else { continue };
            let unreadable =
                || Error::invalid(format!("a former value of `{}` is no {}", column.name, column.kind));
            *value = match image {
                Some(text) => Value::from_plain(text, column.kind).ok_or_else(unreadable)?,
                None => Value::Null,
            };
        }
        Ok(Some(values))
    }

    fn restore<'v>(&'v self, shape: &RowShape, row: &[Value<'v>]) -> Result<Option<Vec<Value<'v>>>> {
        let Before::Present { values, is_open } = self.before(shape, row)? else { return Ok(None) };
        let mut restored = row[1..].to_vec();
        if let Some(values) = values {
            restored[..values.len()].copy_from_slice(&values);
        }
        if is_open {
            reopen(shape, &mut restored);
        }
        Ok(Some(restored))
    }
}

/// Returns the values that a member had while it was only inferred. A placeholder may have had a delete mark, so that
/// column keeps what `values` has.
fn as_placeholder<'v>(shape: &RowShape, values: &[Value<'v>]) -> Vec<Value<'v>> {
    let treatments = shape.order.iter().map(|&column| shape.dimension.treatments[column]);
    let restore = |(value, treatment): (&Value<'v>, Treatment)| match treatment {
        Treatment::Deleted => *value,
        _ => treatment.in_placeholder().unwrap_or(*value),
    };
    values.iter().zip(treatments).map(restore).collect()
}

/// Makes a version current again. `values` is its row without the surrogate key.
fn reopen(shape: &RowShape, values: &mut [Value]) {
    if let Some(valid_to) = values.get_mut(shape.order.len() + 1) {
        *valid_to = OPEN.into();
    }
}

/// What one batch did to a dimension, read back from the stage that it kept.
#[derive(Default)]
pub struct KeptDelta {
    /// By surrogate key, the packed rows that the batch replaced or removed.
    before_images: HashMap<i64, Vec<u8>>,
    inserted: HashSet<i64>,
    closed: HashSet<i64>,
    earliest_end: Option<NaiveDate>,
}

impl KeptDelta {
    /// Adds a row of the stage. `code` is its kind of change.
    pub fn add(&mut self, shape: &RowShape, code: &str, row: &[Value]) {
        let key = shape.surrogate_key(row);
        let image = || Value::packed(row[1..].iter().copied());
        if code == Change::BEFORE || code == Change::Delete.code() {
            self.before_images.insert(key, image());
        } else if code == Change::Retract.code() {
            // Where the stage has one of the two kinds above as well, this row is only the parked or the blanked one.
            self.before_images.entry(key).or_insert_with(image);
        } else if code == Change::Close.code() {
            self.closed.insert(key);
        } else if code == Change::Insert.code() {
            self.inserted.insert(key);
        }
        self.earliest_end = Some(self.earliest_end().min(shape.valid_to(row)));
    }

    /// The surrogate keys of all rows that the batch touched.
    pub fn keys(&self) -> impl Iterator<Item = i64> {
        self.before_images.keys().chain(&self.inserted).chain(&self.closed).copied()
    }

    /// No version that the batch touched ends before this day.
    pub fn earliest_end(&self) -> NaiveDate {
        self.earliest_end.unwrap_or(OPEN)
    }

    /// The rows that the batch replaced or removed, each after its surrogate key.
    pub fn before_images(&self) -> impl Iterator<Item = (i64, Vec<Value<'_>>)> {
        self.before_images.iter().map(|(key, image)| (*key, unpack(image).collect()))
    }

    fn restore<'v>(&'v self, shape: &RowShape, row: &[Value<'v>]) -> Option<Vec<Value<'v>>> {
        let key = shape.surrogate_key(row);
        if let Some(image) = self.before_images.get(&key) {
            return Some(unpack(image).collect());
        }
        if self.inserted.contains(&key) {
            return None;
        }
        let mut restored = row[1..].to_vec();
        if self.closed.contains(&key) {
            reopen(shape, &mut restored);
        }
        Some(restored)
    }
}
