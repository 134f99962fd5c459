//! What the values of one column have shown, and the type that follows. The loader's own parsers judge each value.

mod dates;
mod numbers;

use std::collections::BTreeSet;

use chrono::NaiveDate;

pub use self::dates::Dates;
use self::numbers::Numbers;
use super::setting::Setting;
use crate::model::{ColumnType, FIRST_DAY, Value, Zone};
use crate::naming::{has_word, is_identifier};
use crate::source::parsers::{Currency, NULLS, Spelling};

/// The settings of `decimal`.
pub const MARKS: [Option<char>; 3] = [None, Some('.'), Some(',')];
const LENGTHS: [u32; 10] = [10, 20, 40, 60, 100, 190, 500, 1000, 4000, 16_000];

pub struct Evidence {
    values: u64,
    /// The number of values in the file that is being read.
    pub values_in_file: u64,
    pub has_empty: bool,
    /// The spellings of NULL that the column has had.
    pub nulls: BTreeSet<&'static str>,
    pub longest: u32,
    /// Whether the column has had false, and whether it has had true. This is `None` once it has had anything else.
    truths: Option<[bool; 2]>,
    has_word: bool,
    is_all_digits: bool,
    has_currency: bool,
    /// Whether its format has it as text, where it could have had it as a number.
    is_stored_as_text: bool,
    /// What the numbers have shown under each of `MARKS`. An entry is `None` once a value did not fit.
    pub numbers: [Option<Numbers>; 3],
    dates: Vec<Dates>,
}

pub struct Guess {
    pub kind: ColumnType,
    pub dates: Option<Dates>,
    /// The column's keys besides its type.
    pub settings: Vec<Setting>,
    pub comment: Option<&'static str>,
}

/// Whether the text is a code that a number would not keep, such as a postcode, a phone number or `12E3`.
fn is_code(text: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..])
        || text.strip_prefix('+').is_some_and(|rest| rest.len() > 6 && !rest.contains(['.', ',']))
        || text.split_once(['e', 'E']).is_some_and(|(before, after)| is_digits(before) && is_digits(after))
}

impl Evidence {
    pub fn new(is_stored_as_text: bool) -> Self {
        Self {
            values: 0,
            values_in_file: 0,
            has_empty: false,
            nulls: BTreeSet::new(),
            longest: 0,
            truths: Some([false; 2]),
            has_word: false,
            is_all_digits: true,
            has_currency: false,
            is_stored_as_text,
            numbers: [(!is_stored_as_text).then(Numbers::default); 3],
            dates: Dates::candidates(),
        }
    }

    pub fn see(&mut self, cell: &str, files_day: Option<NaiveDate>) {
        self.longest = self.longest.max(cell.chars().count() as u32);
        let text = cell.trim();
        if text.is_empty() {
            self.has_empty = true;
        } else if let Some(null) = NULLS.into_iter().find(|null| *null == text) {
            self.nulls.insert(null);
        } else {
            self.see_value(text, files_day);
        }
    }

    fn see_value(&mut self, text: &str, files_day: Option<NaiveDate>) {
        self.values += 1;
        self.values_in_file += 1;
        self.has_word |= text.len() > 2;
        self.is_all_digits &= text.bytes().all(|byte| byte.is_ascii_digit());
        self.has_currency |= self.values == 1
            && Currency::split_off(text).is_some_and(|(_, rest)| numbers::size(&rest, None).is_some());
        self.truths = self.truths.and_then(|mut truths| {
            let truth = Spelling::plain(Zone::default()).read(text, ColumnType::Bool).ok()?.0;
            truths[usize::from(truth == Value::Int(1))] = true;
            Some(truths)
        });
        for (numbers, mark) in self.numbers.iter_mut().zip(MARKS) {
            *numbers = match *numbers {
                Some(numbers) if !is_code(text) => numbers.with(text, mark),
                _ => None,
            };
        }
        // Without `decimal`, a column must keep to one mark.
        if !self.numbers[1..].contains(&self.numbers[0]) {
            self.numbers[0] = None;
        }
        self.dates.retain_mut(|dates| dates.see(text, files_day));
    }

    pub fn is_empty(&self) -> bool {
        self.values == 0
    }

    /// Starts the sums again, since each file has its own total.
    pub fn end_file(&mut self) {
        self.values_in_file = 0;
        self.numbers.iter_mut().flatten().for_each(|numbers| numbers.sum = 0.0);
    }

    pub fn has_dates(&self) -> bool {
        !self.is_empty() && !self.dates.is_empty()
    }

    pub fn has_days_of_files(&self) -> bool {
        self.dates.iter().any(|dates| dates.is_files_day())
    }

    /// Whether the column has had only numbers or only dates, and this text is neither.
    pub fn is_at_odds_with(&self, text: &str) -> bool {
        let is_typed = self.has_dates() || !self.is_empty() && self.numbers.iter().any(Option::is_some);
        is_typed
            && self.dates.iter().all(|dates| !dates.clone().see(text, None))
            && MARKS.into_iter().all(|mark| numbers::size(text, mark).is_none())
    }

    /// Whether the text is the sum of the file's values, of which there are several.
    pub fn adds_up_to(&self, text: &str) -> bool {
        let is_sum = |(numbers, mark): (&Option<Numbers>, _)| {
            numbers
                .zip(numbers::size(text, mark))
                .is_some_and(|(numbers, size)| size != 0.0 && (numbers.sum / size - 1.0).abs() < 1e-9)
        };
        self.values_in_file > 1 && self.numbers.iter().zip(MARKS).any(is_sum)
    }

    /// The lowest and the highest of the column's numbers.
    pub fn range(&self) -> Option<(f64, f64)> {
        self.numbers[0]?.range
    }

    /// `marks` are the positions in `MARKS` that the type must do for.
    pub fn guess(&self, name: &str, marks: &[usize]) -> Guess {
        let plain = |kind, comment| Guess { kind, dates: None, settings: Vec::new(), comment };
        if self.is_empty() {
            let settings = Vec::from_iter((self.longest > 0).then(|| Setting::toml("trim", true, "")));
            return Guess {
                settings,
                ..plain(ColumnType::Varchar(100), Some("has no values in the sample: choose its type"))
            };
        }
        let is_flag = has_word(name, &["is", "has", "flag", "active", "enabled", "deleted"]);
        if self
            .truths
            .is_some_and(|truths| is_flag || !self.is_all_digits && (self.has_word || truths == [true; 2]))
        {
            return plain(
                ColumnType::Bool,
                self.is_all_digits.then_some("has only 0 and 1; or is it a number?"),
            );
        }
        if let Some(guess) = self.as_dates(name) {
            return guess;
        }
        let numbers = marks.iter().filter_map(|mark| self.numbers[*mark]).reduce(Numbers::or);
        if let Some((kind, comment)) = numbers.and_then(|numbers| numbers.guess(name)) {
            return plain(kind, comment);
        }
        let length = LENGTHS.into_iter().find(|length| *length >= self.longest + self.longest / 2);
        let comment = match () {
            _ if self.is_stored_as_text => None,
            _ if self.has_currency => Some("amounts, kept as text since not all have the same currency sign"),
            _ if self.is_all_digits => Some("digits, kept as text for their leading zeros or their length"),
            _ if self.numbers.iter().any(Option::is_some) => {
                Some("numbers that fit no type, or not this `decimal`")
            }
            _ => None,
        };
        plain(length.map_or(ColumnType::LongText, ColumnType::Varchar), comment)
    }

    fn as_dates(&self, name: &str) -> Option<Guess> {
        let dates = *self.dates.iter().find(|dates| dates.is_files_day()).or(self.dates.first())?;
        let is_likely = dates.first >= FIRST_DAY
            && (dates.is_files_day() || !is_identifier(name) || name.contains("date"));
        let comment = match () {
            _ if self.is_all_digits => Some("read as YYYYMMDD; or is it a number?"),
            _ if dates.has_short_years() => {
                Some("two-digit years are read as 1970 to 2069, or from `century_starts` on")
            }
            _ => dates.has_offset.then_some("has offsets: set the `timezone` of your days under [warehouse]"),
        };
        let kind = if dates.has_time { ColumnType::Timestamp } else { ColumnType::Date };
        let settings = dates.settings(&self.dates);
        (is_likely || !self.is_all_digits).then_some(Guess { kind, dates: Some(dates), settings, comment })
    }
}
