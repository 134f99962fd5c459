//! The values that an expression works with, and their kinds.

use std::borrow::Cow;
use std::fmt;

use bigdecimal::BigDecimal;
use chrono::NaiveTime;

use crate::model::{ColumnType, Moment};

/// The type of an expression. It is coarser than a column's, since numbers are exact and text has any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Truth,
    Number,
    Text,
    Time,
    /// A bare NULL has this kind, which goes with any other.
    Null,
}

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Datum<'a> {
    Null,
    Truth(bool),
    Number(BigDecimal),
    Text(Cow<'a, str>),
    Time(Moment),
}

impl From<ColumnType> for Kind {
    fn from(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Bool => Self::Truth,
            ColumnType::Varchar(_) | ColumnType::LongText => Self::Text,
            ColumnType::Date | ColumnType::Timestamp | ColumnType::DayNumber => Self::Time,
            ColumnType::Int | ColumnType::Bigint | ColumnType::Decimal { .. } | ColumnType::Double => {
                Self::Number
            }
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truth => "a condition",
            Self::Number => "a number",
            Self::Text => "text",
            Self::Time => "a date",
            Self::Null => "NULL",
        })
    }
}

impl Datum<'_> {
    pub(in crate::model) fn truth(&self) -> Option<bool> {
        if let Self::Truth(truth) = self { Some(*truth) } else { None }
    }
}

/// Writes the value as clean input would spell it, so NULL is empty.
impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Truth(truth) => u8::from(*truth).fmt(f),
            Self::Number(number) => number.write_plain_string(f),
            Self::Text(text) => f.write_str(text),
            Self::Time(Moment { local, .. }) if local.time() == NaiveTime::MIN => local.date().fmt(f),
            Self::Time(moment) => moment.local.fmt(f),
        }
    }
}
