//! The result of a user's query, whose columns only the server knows.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};

use crate::error::Result;

/// Takes a result a value at a time.
pub trait Receiver {
    /// It is called once, before the rows.
    fn columns(&mut self, names: Vec<String>) -> Result<()>;
    /// It is called for each column of a row, in order.
    fn value(&mut self, position: usize, value: Fetched);
    fn end_row(&mut self) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fetched<'a> {
    Null,
    /// Digits with a decimal point, and with neither groups nor an exponent.
    Number(&'a str),
    Text(&'a str),
    Day(NaiveDate),
    /// A date and time without a zone.
    Moment(NaiveDateTime),
    /// An instant as clocks in the session's zone show it.
    SessionMoment(NaiveDateTime),
    Instant(DateTime<FixedOffset>),
    /// Why the value has no faithful text. It completes a sentence that starts with the column.
    Flaw(&'static str),
}

impl<'a> Fetched<'a> {
    pub fn bytes(bytes: &'a [u8]) -> Self {
        const FLAW: &str =
            "is binary and no UTF-8 text; have the query convert it, for instance to hex digits";
        str::from_utf8(bytes).map_or(Self::Flaw(FLAW), Self::Text)
    }

    /// Makes a value from a year, month and day, and an hour, minute, second and nanosecond.
    pub fn on_calendar(
        (year, month, day): (i32, u8, u8),
        (hour, minute, second, nanosecond): (u8, u8, u8, u32),
        kind: impl FnOnce(NaiveDateTime) -> Self,
    ) -> Self {
        const FLAW: &str = "is a zero date, or another that no calendar has; have the query give NULL for it";
        if year <= 0 {
            return Self::Flaw(FLAW);
        }
        let day = NaiveDate::from_ymd_opt(year, month.into(), day.into());
        let moment =
            day.and_then(|day| day.and_hms_nano_opt(hour.into(), minute.into(), second.into(), nanosecond));
        moment.map_or(Self::Flaw(FLAW), kind)
    }
}
