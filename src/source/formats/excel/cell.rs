//! A cell's value as text. Its format only tells dates from numbers.

use calamine::{Data, ExcelDateTime};
use chrono::NaiveTime;

use crate::source::formats::typed::Values;

/// The serial number of 10000-01-01.
const END_OF_DAYS: f64 = 2_958_466.0;

pub enum Cell {
    Text(String),
    Number(String),
    Flaw(String),
}

impl Cell {
    /// Returns `None` for an empty cell.
    pub fn of(value: Data, has_formula: bool) -> Option<Self> {
        Some(match value {
            Data::Empty if has_formula => Self::Flaw(
                "is a formula without a saved value; open the workbook in Excel and save it".into(),
            ),
            Data::Empty => return None,
            Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => Self::Text(text),
            Data::Bool(flag) => Self::Text(flag.to_string()),
            Data::Int(number) => Self::number(number as f64),
            Data::Float(number) => Self::number(number),
            Data::DateTime(serial) => Self::temporal(serial).map_or_else(
                || Self::Flaw(format!("is formatted as a date, but {} is none", serial.as_f64())),
                Self::Text,
            ),
            Data::Error(error) => Self::Flaw(format!("is the error {error}")),
        })
    }

    /// Excel keeps 15 digits. Those past them are noise in a fraction, and lost in a whole number.
    fn number(number: f64) -> Self {
        match format!("{number:.14e}").parse::<f64>() {
            Ok(shown) if shown.abs() < 1e15 => Self::Number((shown + 0.0).to_string()),
            _ => Self::Flaw(format!(
                "is {number:e}, past the 15 digits that Excel keeps; have the column formatted as text and filled in again"
            )),
        }
    }

    fn temporal(serial: ExcelDateTime) -> Option<String> {
        let days = Some(serial.as_f64()).filter(|days| days.abs() < END_OF_DAYS)?;
        if serial.is_duration() || (0.0..1.0).contains(&days) {
            let milliseconds = serial.as_duration()?.num_milliseconds().abs();
            let sign = if days < 0.0 { "-" } else { "" };
            let seconds = milliseconds / 1000;
            let clock = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            return Some(if milliseconds % 1000 == 0 {
                clock
            } else {
                format!("{clock}.{:03}", milliseconds % 1000)
            });
        }
        // Excel believes in 29 February 1900, which never was.
        let is_leap_day_of_1900 = matches!(serial.to_ymd_hms_milli(), (1900, 2, 29, ..));
        if days <= 0.0 || is_leap_day_of_1900 {
            return None;
        }
        let moment = serial.as_datetime()?;
        Some(if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() })
    }

    /// A flaw has the empty text.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Number(text) => text,
            Self::Flaw(_) => "",
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }

    pub fn push(&self, values: &mut Values) {
        match self {
            Self::Text(text) => values.text(text),
            Self::Number(plain) => values.number(plain),
            Self::Flaw(reason) => values.flaw(reason),
        }
    }
}
