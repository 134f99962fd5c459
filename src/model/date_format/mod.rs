//! A `date_format`: strftime's directives, read as their writers mean them.
//!
//! chrono's own reading of a format differs from Python's and MySQL's in ways that give a wrong value without an error.
//! It takes `.500000` under `%f` for half a millisecond, drops what `%Z` finds, and reads `130` under `%H%M` as 13:00.
//! So chrono is only given one piece of the text at a time.

mod directives;
mod habits;
mod reading;
#[cfg(test)]
mod tests;
mod zones;

use chrono::format::{Fixed, Item, Numeric, Pad};
use chrono::{NaiveDate, NaiveDateTime};

pub use self::reading::Written;

/// A year of two digits falls in the century that starts with this year, unless `century_starts` names another.
pub const CENTURY_STARTS: u32 = 1970;

#[derive(Clone, Debug)]
pub struct DateFormat {
    pub text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Literal(String),
    /// This matches any run of spaces, or none.
    Space,
    Number(Numeric),
    /// This matches the name of a month or a weekday, or AM or PM.
    Name(Fixed),
    /// This matches the decimals of a second with their point. The text may leave both out.
    PointAndFraction,
    /// This matches so many decimals of a second, or any number of them for `None`.
    Fraction(Option<usize>),
    /// This matches an offset, or the name of a zone.
    Zone,
}

/// How the dates of a column or a source are written.
#[derive(Clone, Debug, Default)]
pub struct DateStyle {
    /// Without any format, the usual spellings are read.
    pub formats: Vec<DateFormat>,
    pub century_starts: Option<u32>,
}

/// What is wrong with a format, and what to write instead.
#[derive(Debug)]
pub struct Mistake {
    pub problem: String,
    pub help: String,
}

impl DateStyle {
    pub const USUAL: &Self = &Self { formats: Vec::new(), century_starts: None };

    /// Takes from `other` each setting that this style lacks.
    pub fn or(&self, other: &Self) -> Self {
        let formats = if self.formats.is_empty() { &other.formats } else { &self.formats };
        Self { formats: formats.clone(), century_starts: self.century_starts.or(other.century_starts) }
    }

    pub fn is_set(&self) -> bool {
        !self.formats.is_empty() || self.century_starts.is_some()
    }

    /// Makes a style from a format that is written in the program, and so is known to be valid.
    pub fn of(format: &str) -> Self {
        Self { formats: vec![DateFormat::known(format)], century_starts: None }
    }
}

impl DateFormat {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let checked = |text: &str| {
            let pieces = directives::pieces(text)?;
            directives::check(&pieces).map(|()| Self { text: text.to_owned(), pieces })
        };
        checked(text).map_err(|problem| {
            let meant = habits::translate(text);
            // To MySQL, `%M` is the name of the month, so the guess of its number may be wrong.
            let took_minute_for_month = text.contains("%M") && !text.contains("%m") && meant.contains("%m");
            let help = if checked(&meant).is_err() {
                "for 25/03/2024 23:30:00, write \"%d/%m/%Y %H:%M:%S\"".into()
            } else if took_minute_for_month {
                format!("write {meant:?}, or %B for a month's name")
            } else {
                format!("write {meant:?}")
            };
            Mistake { problem: format!("the format `{text}` {problem}"), help }
        })
    }

    /// Parses a format that is written in the program, and so is known to be valid. It may give only a time of day.
    pub fn known(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            pieces: directives::pieces(text).expect("the program's formats are sound"),
        }
    }

    /// Looks for a text to which the two formats give different meanings.
    pub fn text_read_otherwise_by(&self, other: &Self) -> Option<String> {
        // In these days, each number could be a day, a month or a year of two digits.
        let probes = [(2011, 2, 3), (2012, 11, 10), (2001, 12, 4)]
            .map(|(year, month, day)| NaiveDate::from_ymd_opt(year, month, day)?.and_hms_opt(4, 5, 6));
        let texts = probes.into_iter().flatten().flat_map(|probe| [self.write(probe), other.write(probe)]);
        texts.into_iter().find(|text| {
            let [one, another] = [self, other].map(|format| format.read(text, CENTURY_STARTS));
            one.zip(another).is_some_and(|(one, another)| one != another)
        })
    }

    fn write(&self, moment: NaiveDateTime) -> String {
        let item = |item: Item| moment.and_utc().format_with_items([item].iter()).to_string();
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Literal(text) => text.clone(),
            Piece::Space => " ".into(),
            Piece::Number(number) => item(Item::Numeric(number.clone(), Pad::Zero)),
            Piece::Name(name) => item(Item::Fixed(name.clone())),
            Piece::PointAndFraction => String::new(),
            Piece::Fraction(digits) => "0".repeat(digits.unwrap_or(1)),
            Piece::Zone => "Z".into(),
        });
        pieces.collect()
    }
}
