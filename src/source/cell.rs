//! Reads one piece of text as a value of a column's type.

use chrono::NaiveDate;

use super::currency::Currency;
use super::dates::parse_temporal;
use super::numbers::{parse_bool, parse_number};
use crate::error::Complaint;
use crate::model::{ColumnType, DateStyle, Pass, Value, Zone};

/// How values are written.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub decimal: Option<char>,
    /// Where `decimal` is not set, this says what makes a decimal comma likely in the value's file.
    pub comma_sign: Option<&'static str>,
    pub dates: &'a DateStyle,
    /// Whether the format's own numbers and dates stand among the texts, in their plain form.
    pub is_typed: bool,
    /// Whether the value names a row or a member, so that it is no amount.
    pub is_key: bool,
    /// The day on which the value must fall, if that is known.
    pub own_day: Option<NaiveDate>,
    pub zone: Zone,
}

/// What a text shows besides its value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shown {
    pub convention: Option<Convention>,
    /// A zero without a sign shows no currency, since it is the same in any.
    pub currency: Option<Currency>,
    pub pass: Pass,
}

/// What a value shows of how its column is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    DecimalMark(char),
    DayFirst(bool),
}

impl Spelling<'_> {
    /// The spelling of the warehouse file and of formulas.
    pub fn plain(zone: Zone) -> Self {
        Self {
            decimal: Some('.'),
            comma_sign: None,
            dates: DateStyle::USUAL,
            is_typed: false,
            is_key: false,
            own_day: None,
            zone,
        }
    }

    /// `text` is not empty, and is trimmed unless the type is one of text.
    #[inline(always)]
    pub fn read<'t>(&self, text: &'t str, kind: ColumnType) -> Result<(Value<'t>, Shown), Complaint> {
        match kind {
            ColumnType::Varchar(limit)
                if text.len() > limit as usize && text.chars().count() > limit as usize =>
            {
                Err(too_long(text, kind, limit))
            }
            ColumnType::Varchar(_) | ColumnType::LongText => Ok((Value::Text(text), Shown::default())),
            ColumnType::Bool => Ok((parse_bool(text)?, Shown::default())),
            ColumnType::Date | ColumnType::Timestamp | ColumnType::DayNumber => {
                parse_temporal(text, kind, self)
            }
            ColumnType::Int | ColumnType::Bigint | ColumnType::Decimal { .. } | ColumnType::Double => {
                let number = parse_number(text, kind, self)?;
                let convention = number.mark.map(Convention::DecimalMark);
                Ok((number.value, Shown { convention, currency: number.currency, ..Shown::default() }))
            }
        }
    }
}

#[cold]
fn too_long(text: &str, kind: ColumnType, limit: u32) -> Complaint {
    let complaint = Complaint::new(format!("is too long for {kind}: {} characters", text.chars().count()));
    if text.trim().chars().count() <= limit as usize {
        complaint.with_remedy("to remove its outer spaces, set `trim = true`")
    } else {
        complaint
    }
}

/// The parsers with the whole reason that a rejected row would get, which is what tests of properties compare.
#[cfg(any(test, fuzzing))]
pub mod with_reasons {
    use super::{ColumnType, Shown, Spelling, Value};
    use crate::source::numbers::Number;

    pub fn parse_number(text: &str, kind: ColumnType, spelling: &Spelling) -> Result<Number, String> {
        super::parse_number(text, kind, spelling).map_err(|problem| problem.to_string())
    }

    pub fn parse_temporal(
        text: &str,
        kind: ColumnType,
        spelling: &Spelling,
    ) -> Result<(Value<'static>, Shown), String> {
        super::parse_temporal(text, kind, spelling).map_err(|problem| problem.to_string())
    }
}
