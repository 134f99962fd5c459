//! One typed value, and its plain text form.

use std::fmt;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use super::ColumnType;

/// A bool is the `Int` 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Int(i64),
    /// The value is `units` divided by ten to the power of `scale`, which is always the column's scale.
    Decimal {
        units: i128,
        scale: u8,
    },
    Double(f64),
    Text(&'a str),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
}

impl<'a> Value<'a> {
    /// Reads the form that `Display` writes, which is also how the servers print values.
    pub fn from_plain(text: &'a str, kind: ColumnType) -> Option<Self> {
        Some(match kind {
            ColumnType::Int | ColumnType::Bigint | ColumnType::Bool => Self::Int(text.parse().ok()?),
            ColumnType::Decimal { .. } => {
                let digits = text.strip_prefix('-');
                let unsigned = digits.unwrap_or(text);
                let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
                exact_number(digits.is_some(), whole, fraction, kind).ok()?
            }
            ColumnType::Double => Self::Double(text.parse().ok()?),
            ColumnType::Varchar(_) | ColumnType::LongText => Self::Text(text),
            ColumnType::Date => Self::Date(Self::iso_date(text)?),
            ColumnType::DayNumber => {
                Self::iso_date(text).map(Self::Date).or_else(|| text.parse().ok().map(Self::of_day_number))?
            }
            ColumnType::Timestamp => {
                let (day, time) = text.split_once(' ')?;
                Self::Timestamp(Self::iso_date(day)?.and_time(time.parse::<NaiveTime>().ok()?))
            }
        })
    }

    /// Reads exactly `YYYY-MM-DD`. This is several times quicker than a format string, which counts at a million rows.
    pub fn iso_date(text: &str) -> Option<NaiveDate> {
        let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
        let number = |digits: &[u8]| {
            digits.iter().try_fold(0, |sum, digit| Some(sum * 10 + char::from(*digit).to_digit(10)?))
        };
        NaiveDate::from_ymd_opt(
            number(&[y1, y2, y3, y4])?.try_into().ok()?,
            number(&[m1, m2])?,
            number(&[d1, d2])?,
        )
    }

    /// A number that is no YYYYMMDD, such as the -1 for an unknown day, stays a number.
    pub fn of_day_number(number: i64) -> Self {
        let day = u32::try_from(number).ok().filter(|number| *number < 100_000_000).and_then(|number| {
            NaiveDate::from_ymd_opt((number / 10_000).cast_signed(), number / 100 % 100, number % 100)
        });
        day.map_or(Self::Int(number), Self::Date)
    }

    /// Converts the value to the form in which a column of this type holds it.
    pub fn stored_as(self, kind: ColumnType) -> Self {
        match (self, kind) {
            (Self::Date(day), ColumnType::DayNumber) => {
                Self::Int(i64::from(day.year()) * 10_000 + i64::from(day.month() * 100 + day.day()))
            }
            (Self::Date(day), ColumnType::Timestamp) => Self::Timestamp(day.into()),
            _ => self,
        }
    }

    pub fn count(count: u64) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_int(self) -> Option<i64> {
        if let Self::Int(number) = self { Some(number) } else { None }
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_day(self) -> Option<NaiveDate> {
        match self {
            Self::Date(day) => Some(day),
            Self::Timestamp(moment) => Some(moment.date()),
            _ => None,
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    /// Empty text is NULL, as it is on Oracle.
    fn from(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text) }
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<NaiveDate> for Value<'_> {
    fn from(day: NaiveDate) -> Self {
        Self::Date(day)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("NULL"),
            Self::Int(number) => f.write_str(itoa::Buffer::new().format(number)),
            Self::Decimal { units, scale } => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(units.unsigned_abs());
                let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
                f.write_str(if units < 0 { "-" } else { "" })?;
                f.write_str(if whole.is_empty() { "0" } else { whole })?;
                f.write_str(if scale > 0 { "." } else { "" })?;
                (fraction.len()..scale.into()).try_for_each(|_| f.write_str("0"))?;
                f.write_str(fraction)
            }
            // `Debug` gives the shortest text that reads back as the same bits, with an exponent where it is long.
            Self::Double(number) => write!(f, "{number:?}"),
            Self::Text(text) => f.write_str(text),
            Self::Date(day) => day.fmt(f),
            Self::Timestamp(moment) => moment.fmt(f),
        }
    }
}

/// Why digits are no value of an exact type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    NotDigits,
    TooLarge,
    TooManyDecimals,
}

/// Makes a value of `kind` from the digits before and after the point, if they fit without rounding.
pub fn exact_number(
    negative: bool,
    whole: &str,
    fraction: &str,
    kind: ColumnType,
) -> Result<Value<'static>, Misfit> {
    let (precision, scale) = match kind {
        ColumnType::Decimal { precision, scale } => (precision, scale),
        _ => (19, 0),
    };
    let digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return Err(Misfit::NotDigits);
    }
    let whole = whole.trim_start_matches('0');
    let fraction = fraction.trim_end_matches('0');
    if whole.len() > usize::from(precision - scale) {
        return Err(Misfit::TooLarge);
    }
    let padding = usize::from(scale).checked_sub(fraction.len()).ok_or(Misfit::TooManyDecimals)?;
    let digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat_n(b'0', padding));
    let magnitude = digits.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    let units = if negative { -magnitude } else { magnitude };
    match kind {
        ColumnType::Decimal { .. } => Ok(Value::Decimal { units, scale }),
        ColumnType::Int => i32::try_from(units).map(|fits| Value::Int(fits.into())).or(Err(Misfit::TooLarge)),
        _ => i64::try_from(units).map(Value::Int).or(Err(Misfit::TooLarge)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_reads_back_as_written() {
        for (kind, text) in [
            ("decimal(12,2)", "-0.05"),
            ("decimal(12,2)", "1200.00"),
            ("decimal(38,0)", "-99999999999999999999999999999999999999"),
            ("decimal(30,30)", "0.000000000000000000000000000001"),
            ("bigint", "-9223372036854775808"),
            ("double", "1.7976931348623157e308"),
            ("double", "0.1"),
            ("date", "0001-01-01"),
            ("timestamp", "2024-02-29 23:59:59.999999"),
        ] {
            assert_eq!(Value::from_plain(text, kind.parse().unwrap()).unwrap().to_string(), text);
        }
    }
}
