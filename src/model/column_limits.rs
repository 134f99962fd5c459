//! What a column of an existing table holds, where that is less than its declared type does.

use std::ops::RangeInclusive;

use chrono::{NaiveDateTime, Timelike};

use super::{DateRange, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnLimits {
    pub is_unsigned: bool,
    /// Of a number's whole part.
    pub range: Option<RangeInclusive<i128>>,
    /// Of a floating-point number, or of a timestamp's seconds.
    pub decimals: Option<u8>,
    pub is_single_precision: bool,
    pub moments: Option<RangeInclusive<NaiveDateTime>>,
    pub bytes: Option<u64>,
    /// Whether the server pads text with spaces, or takes them off, so that a space at the end is lost.
    pub is_padded: bool,
    /// The only texts that it takes.
    pub choices: Option<Vec<String>>,
}

impl ColumnLimits {
    /// The business days that it can hold.
    pub fn days(&self) -> DateRange {
        self.moments
            .as_ref()
            .map_or(DateRange::ALL, |own| DateRange::inclusive(own.start().date(), own.end().date()))
    }

    /// The value as the column gives it back. None if the column would refuse or change it.
    pub fn fit<'v>(&self, value: Value<'v>) -> Option<Value<'v>> {
        let holds = |whole: i128, is_negative: bool| {
            !(is_negative && self.is_unsigned)
                && self.range.as_ref().is_none_or(|range| range.contains(&whole))
        };
        let fits = match value {
            Value::Null | Value::Date(_) => true,
            Value::Int(number) => holds(number.into(), number < 0),
            Value::Decimal { units, scale } => holds(units / 10_i128.pow(scale.into()), units < 0),
            Value::Double(number) => {
                return self
                    .double(number)
                    .filter(|_| holds(number as i128, number < 0.0))
                    .map(Value::Double);
            }
            Value::Timestamp(moment) => {
                self.moments.as_ref().is_none_or(|moments| moments.contains(&moment))
                    && self.decimals.is_none_or(|decimals| {
                        moment.nanosecond().is_multiple_of(10_u32.pow(9_u32.saturating_sub(decimals.into())))
                    })
            }
            Value::Text(text) => {
                self.bytes.is_none_or(|bytes| text.len() as u64 <= bytes)
                    && !(self.is_padded && text.ends_with(' '))
                    && self.choices.as_ref().is_none_or(|choices| choices.iter().any(|choice| choice == text))
            }
        };
        fits.then_some(value)
    }

    /// Single precision holds 0.1 as well as double precision does: its shortest text is the same.
    fn double(&self, number: f64) -> Option<f64> {
        let is_written_as = |text: String| text.parse() == Ok(number);
        if self.decimals.is_some_and(|decimals| !is_written_as(format!("{number:.*}", decimals.into()))) {
            return None;
        }
        let single = number as f32;
        match self.is_single_precision {
            true => {
                (f64::from(single) == number || is_written_as(single.to_string())).then_some(single.into())
            }
            false => Some(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_precision_takes_only_the_digits_that_it_gives_back() {
        let room = ColumnLimits { is_single_precision: true, ..ColumnLimits::default() };
        let fits = |number| room.fit(Value::Double(number));
        assert_eq!(fits(0.1), Some(Value::Double(0.1_f32.into())));
        assert_eq!(fits(16_777_216.0), Some(Value::Double(16_777_216.0)));
        assert_eq!([16_777_217.0, 0.123_456_789, 1e39, 1e-50].map(fits), [None; 4]);
    }
}
