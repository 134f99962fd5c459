//! Sorts records by day, key and line in bounded memory, and tells which of them share a key.

use chrono::{Datelike, NaiveDate};

use super::Line;
use crate::error::{Error, Result};
use crate::model::{Moment, Pass, Value, pack};
use crate::spill;

const DAY_BYTES: usize = 4;
/// The rank of a record whose `order_by` cannot be read. It might be the newest, so it comes first.
const UNRANKED: [u8; 1] = [0];

/// Bytes that sort the highest value first. Records whose ranks start with different bytes cannot be compared, so one
/// whose key `is_of_second_pass` never supersedes one of the first, which is another instant.
pub fn rank(value: Value, pass: Pass, is_of_second_pass: bool, out: &mut Vec<u8>) {
    if value.is_null() || pass == Pass::Unknown {
        return out.extend(UNRANKED);
    }
    out.push(0xFE - u8::from(is_of_second_pass));
    match value {
        Value::Text(text) => out.extend(text.bytes().chain([0])),
        Value::Timestamp(local) => {
            let (turn, is_after_turn, local) = Moment { local, pass }.place();
            pack(Value::Timestamp(turn), out);
            out.push(is_after_turn.into());
            if !is_after_turn {
                pack(Value::Timestamp(local), out);
            }
        }
        other => pack(other, out),
    }
    out.iter_mut().for_each(|byte| *byte = !*byte);
}

#[derive(Default)]
pub struct Sorter {
    records: spill::Sorter,
    sort_key: Vec<u8>,
}

impl Sorter {
    /// An empty `key` is shared with no other record. Without `order_by` the `rank` is empty.
    pub fn push(&mut self, day: NaiveDate, key: &[u8], rank: &[u8], line: Line, text: &str) -> Result<()> {
        self.sort_key.clear();
        self.sort_key.extend(day.num_days_from_ce().to_be_bytes());
        self.sort_key.extend(key);
        self.sort_key.extend(rank);
        self.sort_key.extend(line.packed().to_be_bytes());
        self.sort_key.extend((rank.len() as u16).to_be_bytes());
        self.records.push(&self.sort_key, text.as_bytes())
    }

    pub fn finish(self) -> Result<Sorted> {
        let mut sorted = Sorted {
            records: self.records.finish()?,
            current: Entry::default(),
            upcoming: Entry::default(),
            leader: None,
        };
        sorted.advance()?;
        Ok(sorted)
    }
}

#[derive(Default)]
struct Entry {
    /// This is empty past the last record.
    day_and_key: Vec<u8>,
    rank: Vec<u8>,
    line: Line,
    text: String,
}

pub struct Sorted {
    records: spill::Sorted,
    current: Entry,
    upcoming: Entry,
    /// The line and the rank of the first record with the upcoming one's key, if that is another.
    leader: Option<(Line, Vec<u8>)>,
}

pub struct SortedRecord<'a> {
    pub line: Line,
    pub text: &'a str,
    /// Another line with the same key, and as good a claim to it.
    pub twin: Option<Line>,
    /// Whether another line with the same key outranks it.
    pub is_superseded: bool,
    /// Whether the next line has the same key. None of those that follow outranks it.
    pub has_more: bool,
}

impl Sorted {
    /// The next record of `day`. Days must be read in order, and each to its end.
    pub fn next(&mut self, day: NaiveDate) -> Result<Option<SortedRecord<'_>>> {
        if !self.upcoming.day_and_key.starts_with(&day.num_days_from_ce().to_be_bytes()) {
            return Ok(None);
        }
        self.advance()?;
        let Self { current, upcoming, leader, .. } = self;
        let shared = current.day_and_key.len() > DAY_BYTES && current.day_and_key == upcoming.day_and_key;
        let rival = leader.as_ref().map(|(line, rank)| (*line, rank));
        let rival = rival.or(shared.then_some((upcoming.line, &upcoming.rank)));
        let is_in_doubt = |rank: &[u8]| rank == current.rank || rank.first() != current.rank.first();
        let twin = rival.filter(|(_, rank)| is_in_doubt(rank)).map(|(line, _)| line);
        let is_superseded = leader.is_some() && twin.is_none();
        *leader = shared.then(|| leader.take().unwrap_or_else(|| (current.line, current.rank.clone())));
        Ok(Some(SortedRecord {
            line: current.line,
            text: &current.text,
            twin,
            is_superseded,
            has_more: shared,
        }))
    }

    /// Passes on the record that `next` gave last.
    pub fn copy_to(&self, day: NaiveDate, sorter: &mut Sorter) -> Result<()> {
        let Entry { day_and_key, rank, line, text } = &self.current;
        sorter.push(day, &day_and_key[DAY_BYTES..], rank, *line, text)
    }

    fn advance(&mut self) -> Result<()> {
        std::mem::swap(&mut self.current, &mut self.upcoming);
        self.upcoming.day_and_key.clear();
        self.upcoming.text.clear();
        if let Some((sort_key, text)) = self.records.next()? {
            let damaged = || Error::failed("a temporary file was damaged while the input was sorted");
            let (rest, length) = sort_key.split_last_chunk().ok_or_else(damaged)?;
            let (rest, line) = rest.split_last_chunk().ok_or_else(damaged)?;
            let key_length =
                rest.len().checked_sub(u16::from_be_bytes(*length).into()).ok_or_else(damaged)?;
            self.upcoming.day_and_key.extend(&rest[..key_length]);
            rest[key_length..].clone_into(&mut self.upcoming.rank);
            self.upcoming.line = Line::from_packed(u64::from_be_bytes(*line));
            self.upcoming.text.push_str(str::from_utf8(text).map_err(|_| damaged())?);
        }
        Ok(())
    }
}
