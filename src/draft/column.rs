//! What the values of one column have shown, and the type that follows. The loader's own parsers judge each value.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveTime};

use crate::model::{ColumnType, Value, Zone};
use crate::plan::naming::{has_word, is_identifier};
use crate::source::parsers::{Convention, Format, Spelling, compile};

/// The settings of `decimal`.
pub const MARKS: [Option<char>; 3] = [None, Some('.'), Some(',')];
const NULLS: [&str; 11] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "(null)", "\\N", "None", "NaN", "-"];
/// A stated order comes first, since other days will not show theirs.
const DATE_FORMATS: [&str; 8] =
    ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y"];
static COMPILED: LazyLock<[Format; 8]> = LazyLock::new(|| DATE_FORMATS.map(compile));
const LENGTHS: [u32; 10] = [10, 20, 40, 60, 100, 190, 500, 1000, 4000, 16_000];

pub struct Evidence {
    values: u64,
    pub has_empty: bool,
    /// Those spellings of NULL that it has.
    pub nulls: BTreeSet<&'static str>,
    pub longest: u32,
    /// Whether it has had false, and true. None once it has had anything else.
    truths: Option<[bool; 2]>,
    has_word: bool,
    is_all_digits: bool,
    /// By `MARKS`. None once a value did not fit.
    pub numbers: [Option<Numbers>; 3],
    dates: Vec<Dates>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Numbers {
    whole: usize,
    scale: usize,
    has_exponent: bool,
}

#[derive(Clone, Copy)]
pub struct Dates {
    /// In `DATE_FORMATS`.
    format: Option<usize>,
    pub first: NaiveDate,
    pub last: NaiveDate,
    has_time: bool,
    has_offset: bool,
    /// Whether each is the day in its file's name.
    pub is_files_day: bool,
    shown: Option<Convention>,
}

pub struct Guess {
    pub kind: ColumnType,
    pub dates: Option<Dates>,
    pub comment: Option<&'static str>,
}

impl Dates {
    pub fn format(self) -> Option<&'static str> {
        self.format.map(|at| DATE_FORMATS[at])
    }

    fn see(&mut self, text: &str, files_day: Option<NaiveDate>) -> bool {
        let spelling =
            Spelling { date_format: self.format.map(|at| &COMPILED[at]), ..Spelling::plain(Zone::default()) };
        let Ok((Value::Timestamp(moment), shown)) = spelling.read(text, ColumnType::Timestamp) else {
            return false;
        };
        (self.first, self.last) = (self.first.min(moment.date()), self.last.max(moment.date()));
        self.has_time |= moment.time() != NaiveTime::MIN || text.contains(':');
        self.has_offset |= text.split_once(':').is_some_and(|(_, rest)| rest.contains(['Z', 'T', '+', '-']));
        self.is_files_day &= files_day == Some(moment.date());
        self.shown = self.shown.or(shown);
        // 1.2.3 is more likely a version.
        (shown.is_none() || shown == self.shown) && (text.len() >= 8 || text.contains('/'))
    }
}

impl Numbers {
    fn with(self, text: &str, decimal: Option<char>) -> Option<Self> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Some(Self { whole: self.whole.max(text.len()), ..self });
        }
        let (_, shown) =
            Spelling { decimal, ..Spelling::plain(Zone::default()) }.read(text, ColumnType::Double).ok()?;
        let mark = if let Some(Convention::DecimalMark(mark)) = shown { mark } else { '.' };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let [whole, scale] = [whole, fraction].map(|part| part.bytes().filter(u8::is_ascii_digit).count());
        let has_exponent = self.has_exponent || text.contains(['e', 'E']);
        Some(Self { whole: self.whole.max(whole), scale: self.scale.max(scale), has_exponent })
    }

    fn guess(self, name: &str) -> Option<(ColumnType, Option<&'static str>)> {
        let Self { whole, scale, has_exponent } = self;
        Some(match scale {
            _ if has_exponent => (ColumnType::Double, Some("has exponents, so it is not exact")),
            0 if whole > 18 => return None,
            0 if whole > 6 || is_identifier(name) => (ColumnType::Bigint, None),
            0 => (ColumnType::Int, None),
            _ if scale > 30 || whole + scale > 38 => return None,
            _ => {
                let scale = scale.max(2).min(38 - whole);
                let precision = ((whole + 3).max(10) + scale).min(38);
                let comment = Some("a value with more decimals will be rejected");
                (ColumnType::Decimal { precision: precision as u8, scale: scale as u8 }, comment)
            }
        })
    }
}

/// Such as a postcode, a phone number or `12E3`, which a number would not keep.
fn is_code(text: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..])
        || text.strip_prefix('+').is_some_and(|rest| rest.len() > 6 && !rest.contains(['.', ',']))
        || text.split_once(['e', 'E']).is_some_and(|(before, after)| is_digits(before) && is_digits(after))
}

impl Evidence {
    pub fn new() -> Self {
        let (first, last, shown) = (NaiveDate::MAX, NaiveDate::MIN, None);
        let dates = |format| Dates {
            format,
            first,
            last,
            has_time: false,
            has_offset: false,
            is_files_day: true,
            shown,
        };
        Self {
            values: 0,
            has_empty: false,
            nulls: BTreeSet::new(),
            longest: 0,
            truths: Some([false; 2]),
            has_word: false,
            is_all_digits: true,
            numbers: [Some(Numbers::default()); 3],
            dates: (0..DATE_FORMATS.len()).map(Some).chain([None]).map(dates).collect(),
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
        self.has_word |= text.len() > 2;
        self.is_all_digits &= text.bytes().all(|byte| byte.is_ascii_digit());
        self.truths = self.truths.and_then(|mut truths| {
            let truth = Spelling::plain(Zone::default()).read(text, ColumnType::Bool).ok()?.0;
            truths[usize::from(truth == Value::Int(1))] = true;
            Some(truths)
        });
        for (numbers, mark) in self.numbers.iter_mut().zip(MARKS) {
            *numbers = numbers.filter(|_| !is_code(text)).and_then(|numbers| numbers.with(text, mark));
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

    /// `mark` is a position in `MARKS`.
    pub fn guess(&self, name: &str, mark: usize) -> Guess {
        let plain = |kind, comment| Guess { kind, dates: None, comment };
        if self.is_empty() {
            return plain(ColumnType::Varchar(100), Some("has no values in the sample: choose its type"));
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
        if let Some((kind, comment)) = self.numbers[mark].and_then(|numbers| numbers.guess(name)) {
            return plain(kind, comment);
        }
        let length =
            LENGTHS.into_iter().find(|length| *length >= self.longest + self.longest / 2).unwrap_or(16_000);
        let comment = match () {
            _ if self.longest > length => Some("has values that are too long for any column"),
            _ if self.is_all_digits => Some("digits, kept as text for their leading zeros or their length"),
            _ if self.numbers.iter().any(Option::is_some) => {
                Some("numbers that fit no type, or not this `decimal`")
            }
            _ => None,
        };
        plain(ColumnType::Varchar(length), comment)
    }

    fn as_dates(&self, name: &str) -> Option<Guess> {
        let dates = *self.dates.iter().find(|dates| dates.is_files_day).or(self.dates.first())?;
        let is_likely = dates.first >= crate::model::FIRST_DAY
            && (dates.is_files_day || !is_identifier(name) || name.contains("date"));
        let rivals = self
            .dates
            .iter()
            .filter(|other| other.format.is_some() && other.is_files_day == dates.is_files_day);
        let comment = match dates.format() {
            _ if self.is_all_digits => Some("read as YYYYMMDD; or is it a number?"),
            Some(_) if rivals.count() > 1 => {
                Some("AMBIGUOUS: the sample does not show whether day or month comes first")
            }
            Some(format) if format.ends_with('y') => Some("two-digit years are read as 1970 to 2069"),
            _ => dates.has_offset.then_some("has offsets: set the `timezone` of your days under [warehouse]"),
        };
        let kind = if dates.has_time { ColumnType::Timestamp } else { ColumnType::Date };
        (is_likely || !self.is_all_digits).then_some(Guess { kind, dates: Some(dates), comment })
    }
}
