//! What a column has shown under one format of dates.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate, NaiveTime};

use crate::model::{CENTURY_STARTS, ColumnType, DateStyle, Value, Zone};
use crate::source::parsers::{Convention, Spelling};
use crate::tools::draft::setting::Setting;

/// The formats that state an order come first, since other days will not show theirs.
const FORMATS: [&str; 12] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y",
    "%y/%m/%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d",
];
static STYLES: LazyLock<[DateStyle; 12]> = LazyLock::new(|| FORMATS.map(DateStyle::of));
/// A file may be named after a day this far from its rows'.
const MAX_LAG: i64 = 7;
/// A year of two digits that lies further ahead may well be of the last century.
const YEARS_AHEAD: i32 = 10;

#[derive(Clone, Copy)]
pub struct Dates {
    /// The format's position in `FORMATS`, or `None` for the usual spellings.
    format: Option<usize>,
    pub first: NaiveDate,
    pub last: NaiveDate,
    pub has_time: bool,
    pub has_offset: bool,
    /// By how many days the day in the file's name follows each value, if that is always the same.
    pub lag: Option<i64>,
    shown: Option<Convention>,
}

impl Dates {
    /// There is one candidate for each format, and one for the usual spellings.
    pub fn candidates() -> Vec<Self> {
        let first = NaiveDate::MAX;
        let last = NaiveDate::MIN;
        let of =
            |format| Self { format, first, last, has_time: false, has_offset: false, lag: None, shown: None };
        (0..FORMATS.len()).map(Some).chain([None]).map(of).collect()
    }

    pub fn is_files_day(self) -> bool {
        self.lag == Some(0)
    }

    /// Takes note of a value. Returns false if the text is no date in this format.
    pub fn see(&mut self, text: &str, files_day: Option<NaiveDate>) -> bool {
        let dates = self.format.map_or(DateStyle::USUAL, |at| &STYLES[at]);
        let spelling = Spelling { dates, ..Spelling::plain(Zone::default()) };
        let Ok((Value::Timestamp(moment), shown)) = spelling.read(text, ColumnType::Timestamp) else {
            return false;
        };
        let lag = files_day.map(|day| (day - moment.date()).num_days()).filter(|lag| lag.abs() <= MAX_LAG);
        let is_first = self.first > self.last;
        self.lag = if is_first || self.lag == lag { lag } else { None };
        self.first = self.first.min(moment.date());
        self.last = self.last.max(moment.date());
        self.has_time |= moment.time() != NaiveTime::MIN || text.contains(':');
        self.has_offset |= text.split_once(':').is_some_and(|(_, rest)| rest.contains(['Z', 'T', '+', '-']));
        self.shown = self.shown.or(shown.convention);
        // A short text such as 1.2.3 is more likely a version.
        (shown.convention.is_none() || shown.convention == self.shown)
            && (text.len() >= 8 || text.contains('/'))
    }

    /// The keys to give the column in the warehouse file. `candidates` are the formats that all its values fit.
    pub fn settings(self, candidates: &[Self]) -> Vec<Setting> {
        let Some(format) = self.format.map(|at| FORMATS[at]) else { return Vec::new() };
        let rivals = candidates.iter().filter(|other| other.is_files_day() == self.is_files_day());
        let formats = rivals.filter_map(|other| Some(FORMATS[other.format?].to_owned())).collect();
        let mut settings =
            vec![Setting::one_of("date_format", formats, "in which order are the day and the month?")];
        let horizon = Zone::default().today().year() + YEARS_AHEAD;
        if format.contains("%y") && self.last.year() > horizon {
            let starts = vec![(horizon - 99).to_string(), CENTURY_STARTS.to_string()];
            settings.push(Setting::one_of(
                "century_starts",
                starts,
                "which is the first year that two digits stand for?",
            ));
        }
        settings
    }

    pub fn has_short_years(self) -> bool {
        self.format.is_some_and(|at| FORMATS[at].contains("%y"))
    }
}
