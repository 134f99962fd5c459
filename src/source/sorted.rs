//! Sorts records by day, key and line in bounded memory, and tells which of them share a key.

use chrono::{Datelike, NaiveDate};

use crate::error::{Error, Result};
use crate::spill;

const DAY_BYTES: usize = 4;
const LINE_BYTES: usize = 8;

#[derive(Default)]
pub struct Sorter {
    records: spill::Sorter,
    sort_key: Vec<u8>,
}

impl Sorter {
    /// An empty `key` is shared with no other record.
    pub fn push(&mut self, day: NaiveDate, key: &[u8], line: u64, text: &str) -> Result<()> {
        self.sort_key.clear();
        self.sort_key.extend(day.num_days_from_ce().to_be_bytes());
        self.sort_key.extend(key);
        self.sort_key.extend(line.to_be_bytes());
        self.records.push(&self.sort_key, text.as_bytes())
    }

    pub fn finish(self) -> Result<Sorted> {
        let records = self.records.finish()?;
        let mut sorted =
            Sorted { records, current: Entry::default(), upcoming: Entry::default(), first_line: None };
        sorted.advance()?;
        Ok(sorted)
    }
}

#[derive(Default)]
struct Entry {
    /// Empty past the last record.
    day_and_key: Vec<u8>,
    line: u64,
    text: String,
}

pub struct Sorted {
    records: spill::Sorted,
    current: Entry,
    upcoming: Entry,
    /// The first line with the upcoming record's key, if that is not its own.
    first_line: Option<u64>,
}

pub struct SortedRecord<'a> {
    pub line: u64,
    pub text: &'a str,
    /// Another line with the same key.
    pub twin: Option<u64>,
}

impl Sorted {
    /// The next record of `day`. Days must be read in order, and each to its end.
    pub fn next(&mut self, day: NaiveDate) -> Result<Option<SortedRecord<'_>>> {
        if !self.upcoming.day_and_key.starts_with(&day.num_days_from_ce().to_be_bytes()) {
            return Ok(None);
        }
        self.advance()?;
        let Self { current, upcoming, first_line, .. } = self;
        let shared = current.day_and_key.len() > DAY_BYTES && current.day_and_key == upcoming.day_and_key;
        let twin = first_line.or(shared.then_some(upcoming.line));
        *first_line = shared.then(|| first_line.unwrap_or(current.line));
        Ok(Some(SortedRecord { line: current.line, text: &current.text, twin }))
    }

    fn advance(&mut self) -> Result<()> {
        std::mem::swap(&mut self.current, &mut self.upcoming);
        self.upcoming.day_and_key.clear();
        self.upcoming.text.clear();
        if let Some((sort_key, text)) = self.records.next()? {
            let damaged = || Error::failed("a temporary file was damaged while the input was sorted");
            let (day_and_key, line) = sort_key.split_last_chunk::<LINE_BYTES>().ok_or_else(damaged)?;
            self.upcoming.day_and_key.extend(day_and_key);
            self.upcoming.line = u64::from_be_bytes(*line);
            self.upcoming.text.push_str(str::from_utf8(text).map_err(|_| damaged())?);
        }
        Ok(())
    }
}
