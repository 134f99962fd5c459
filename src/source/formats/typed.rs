//! What the formats with types of their own share: the choice of columns, and values as text.

use std::fmt::{Display, LowerExp, Write};

use chrono::{DateTime, Datelike, NaiveDate};

use crate::error::{Complaint, Symptom};
use crate::model::Wanted;
use crate::source::header::Header;
use crate::source::sink::{Ask, Joined};

/// The most bytes in a row, as for text.
pub const MAX_ROW: usize = 4 << 20;

/// The header of records that have only the wanted columns, and where each of those is among `names`.
pub fn choose(names: Vec<String>, wanted: &[Wanted]) -> Result<(Header, Vec<usize>), Complaint> {
    let all = Header::of_names(names, wanted)?;
    let (chosen, others): (Vec<_>, Vec<_>) = (0..all.names.len())
        .filter(|&at| !all.names[at].is_empty())
        .partition(|at| wanted.is_empty() || all.is_read(*at));
    let named = |places: &[usize]| places.iter().map(|&at| all.names[at].clone()).collect();
    Ok((Header { unread: named(&others), ..Header::of_names(named(&chosen), wanted)? }, chosen))
}

/// A record that is being put together from typed values.
pub struct Values {
    record: Joined,
    decimal: Option<char>,
    scratch: String,
    is_blank: bool,
}

impl Values {
    pub fn new(ask: Ask) -> Self {
        Self { record: Joined::default(), decimal: ask.input.decimal, scratch: String::new(), is_blank: true }
    }

    pub fn clear(&mut self) {
        self.record.clear();
        self.is_blank = true;
    }

    pub fn is_blank(&self) -> bool {
        self.is_blank
    }

    /// The record so far. Fails if that is past the limit for a row.
    pub fn record(&self, line: u64) -> Result<&str, Complaint> {
        Some(self.record.as_str()).filter(|record| record.len() <= MAX_ROW).ok_or_else(|| too_long(line))
    }

    pub fn null(&mut self) {
        self.record.push("");
    }

    pub fn text(&mut self, text: &str) {
        self.is_blank = self.is_blank && text.trim().is_empty();
        // The row is refused anyway, and many cells may share one huge text.
        if self.record.as_str().len() <= MAX_ROW {
            self.record.push(text);
        }
    }

    pub fn flaw(&mut self, reason: impl Display) {
        self.is_blank = false;
        self.record.push_flaw(reason);
    }

    pub fn shown(&mut self, value: impl Display) {
        self.is_blank = false;
        self.record.push(rewrite(&mut self.scratch, value));
    }

    /// Adds a number. `plain` has a point and no groups.
    pub fn number(&mut self, plain: impl Display) {
        self.is_blank = false;
        self.record.push_number(rewrite(&mut self.scratch, plain), self.decimal);
    }

    pub fn whole(&mut self, number: impl itoa::Integer) {
        self.is_blank = false;
        self.record.push_number(itoa::Buffer::new().format(number), None);
    }

    /// Adds the number that is `units` times ten to the power of minus `scale`.
    pub fn scaled(&mut self, units: i128, scale: usize) {
        let mut buffer = itoa::Buffer::new();
        let digits = match u64::try_from(units.unsigned_abs()) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(units.unsigned_abs()),
        };
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        self.scratch.clear();
        self.scratch.push_str(if units < 0 { "-" } else { "" });
        self.scratch.push_str(if whole.is_empty() { "0" } else { whole });
        self.scratch.push_str(if scale > 0 { "." } else { "" });
        self.scratch.extend(std::iter::repeat_n('0', scale - fraction.len()));
        self.scratch.push_str(fraction);
        self.is_blank = false;
        self.record.push_number(&self.scratch, self.decimal);
    }

    /// Adds the shortest text that reads back as the number. Where its `bits` no longer tell whole numbers apart, that
    /// text has an exponent, which the exact types reject.
    pub fn float(&mut self, number: impl Into<f64> + Display + LowerExp + Copy, bits: u32) {
        match number.into().abs() {
            size if !size.is_finite() => self.flaw(format_args!("is {number}, which is no number to store")),
            size if size >= (1_u64 << bits) as f64 => self.number(format_args!("{number:e}")),
            _ => self.number(number),
        }
    }

    /// `days` count from 1970.
    pub fn day(&mut self, days: i32) {
        match NaiveDate::from_epoch_days(days).filter(has_four_digits) {
            Some(day) => self.shown(day),
            None => self.flaw(OUT_OF_RANGE),
        }
    }

    /// `seconds` count from 1970, in UTC for an instant and else on the wall clock.
    pub fn moment(&mut self, seconds: i64, nanoseconds: u32, is_instant: bool) {
        let moment = DateTime::from_timestamp(seconds, nanoseconds).map(|moment| moment.naive_utc());
        match moment.filter(has_four_digits) {
            Some(moment) => self.shown(format_args!("{moment}{}", if is_instant { "Z" } else { "" })),
            None => self.flaw(OUT_OF_RANGE),
        }
    }
}

pub const OUT_OF_RANGE: &str = "is a date outside the years 1 to 9999";

pub fn too_long(line: u64) -> Complaint {
    Complaint::new(format!(
        "line {line} is longer than the limit of {} MiB for a row or a field",
        MAX_ROW >> 20
    ))
    .showing(Symptom::LineTooLong)
}

fn has_four_digits(day: &impl Datelike) -> bool {
    (1..10_000).contains(&day.year())
}

fn rewrite(text: &mut String, value: impl Display) -> &str {
    text.clear();
    _ = write!(text, "{value}");
    text
}
