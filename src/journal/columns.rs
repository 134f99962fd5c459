//! The kinds of column that the journal's tables have, and the Rust types that stand for their values.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime, SubsecRound, Utc};

use crate::model::{ColumnType, Value};

/// At four bytes a character this is Oracle's longest VARCHAR2.
const NOTE_LENGTH: u32 = 1000;
/// Times are stored to the millisecond.
const SECONDS_SCALE: u8 = 3;

pub const INT: ColumnDesign = ColumnDesign::of(ColumnType::Int);
pub const BIGINT: ColumnDesign = ColumnDesign::of(ColumnType::Bigint);
pub const BOOL: ColumnDesign = ColumnDesign::of(ColumnType::Bool);
pub const DATE: ColumnDesign = ColumnDesign::of(ColumnType::Date);
pub const TIMESTAMP: ColumnDesign = ColumnDesign::of(ColumnType::Timestamp);
pub const SECONDS: ColumnDesign =
    ColumnDesign::of(ColumnType::Decimal { precision: 12, scale: SECONDS_SCALE });
/// The name of a table, a column or a partition.
pub const NAME: ColumnDesign = ColumnDesign::of(ColumnType::Varchar(64));
pub const HASH: ColumnDesign = ColumnDesign::of(ColumnType::Varchar(64));
/// One of a few fixed words, such as a state.
pub const WORD: ColumnDesign = ColumnDesign::of(ColumnType::Varchar(30));
/// A sum or a digest, which may have more digits than a server's numbers do.
pub const LONG_NUMBER: ColumnDesign = ColumnDesign::of(ColumnType::Varchar(80));
/// Free text. Its field is a [`Note`], which cuts the text to fit.
pub const NOTE: ColumnDesign = ColumnDesign::of(ColumnType::Varchar(NOTE_LENGTH));
pub const LONG_TEXT: ColumnDesign = ColumnDesign::of(ColumnType::LongText);

/// How a column of the journal is created. Every column outside the primary key allows NULL.
#[derive(Clone, Copy)]
pub struct ColumnDesign {
    pub kind: ColumnType,
    pub is_key: bool,
    /// The format that added the column to a table which an earlier format had already.
    pub added_in: Option<i64>,
}

impl ColumnDesign {
    const fn of(kind: ColumnType) -> Self {
        Self { kind, is_key: false, added_in: None }
    }

    /// Makes the column a part of the primary key.
    pub const fn key(self) -> Self {
        Self { is_key: true, ..self }
    }

    /// Marks a column that journals before this format lack. Declare it last in its table, which is where an upgrade
    /// adds it, and make its field an `Option`.
    pub const fn added_in(self, format: i64) -> Self {
        Self { added_in: Some(format), ..self }
    }
}

/// A type that a field of a record can have.
pub trait Field<'a>: Sized {
    fn into_value(self) -> Value<'a>;

    /// Returns `None` for a value that this type cannot hold.
    fn from_value(value: Value<'a>) -> Option<Self>;
}

/// Free text, which is cut to fit its column. The empty text is stored as NULL.
#[derive(Clone, Copy)]
pub struct Note<'a>(pub &'a str);

impl<'a> Field<'a> for Note<'a> {
    fn into_value(self) -> Value<'a> {
        let Self(text) = self;
        let end = text.char_indices().nth(NOTE_LENGTH as usize).map_or(text.len(), |(end, _)| end);
        text[..end].into()
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        Some(Self(value.as_text().unwrap_or_default()))
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    /// The empty text is stored as NULL on every server, because Oracle stores it so.
    fn into_value(self) -> Value<'a> {
        match self.map(T::into_value) {
            None | Some(Value::Text("")) => Value::Null,
            Some(value) => value,
        }
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<'a> Field<'a> for Value<'a> {
    fn into_value(self) -> Value<'a> {
        self
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        Some(value)
    }
}

impl<'a> Field<'a> for &'a str {
    fn into_value(self) -> Value<'a> {
        Value::Text(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_text()
    }
}

impl<'a> Field<'a> for i64 {
    fn into_value(self) -> Value<'a> {
        Value::Int(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_int()
    }
}

impl<'a> Field<'a> for u64 {
    fn into_value(self) -> Value<'a> {
        Value::count(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_int()?.try_into().ok()
    }
}

impl<'a> Field<'a> for usize {
    fn into_value(self) -> Value<'a> {
        Value::count(self as u64)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_int()?.try_into().ok()
    }
}

impl<'a> Field<'a> for bool {
    fn into_value(self) -> Value<'a> {
        Value::Int(self.into())
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        Some(value.as_int()? != 0)
    }
}

impl<'a> Field<'a> for NaiveDate {
    fn into_value(self) -> Value<'a> {
        Value::Date(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_day()
    }
}

impl<'a> Field<'a> for NaiveDateTime {
    fn into_value(self) -> Value<'a> {
        Value::Timestamp(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        if let Value::Timestamp(moment) = value { Some(moment) } else { None }
    }
}

impl<'a> Field<'a> for Duration {
    fn into_value(self) -> Value<'a> {
        Value::Decimal { units: self.as_millis().try_into().unwrap_or_default(), scale: SECONDS_SCALE }
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        let Value::Decimal { units, scale: SECONDS_SCALE } = value else { return None };
        Some(Self::from_millis(units.try_into().ok()?))
    }
}

/// A duration as a number of seconds, to the millisecond.
pub fn in_seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

/// The present moment as the journal stores it: in UTC, to the microsecond.
pub fn now() -> NaiveDateTime {
    Utc::now().naive_utc().trunc_subsecs(6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_cut_by_characters_and_an_empty_one_is_null() {
        let long = "é".repeat(1001);
        assert_eq!(Note(&long).into_value(), Value::Text(&"é".repeat(1000)));
        assert_eq!([Note("").into_value(), Some("").into_value()], [Value::Null; 2]);
    }

    #[test]
    fn a_duration_is_stored_to_the_millisecond() {
        let stored = Duration::from_micros(1_234_567).into_value();
        assert_eq!(stored.to_string(), "1.234");
        assert_eq!(Duration::from_value(stored).map(in_seconds), Some(1.234));
    }
}
