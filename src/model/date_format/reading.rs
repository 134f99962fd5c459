//! Reads the time and the zone that a text shows, by one format.

use std::sync::LazyLock;

use chrono::format::{Item, Numeric, Pad, Parsed, parse, parse_and_remainder};
use chrono::{DateTime, NaiveDateTime, NaiveTime};

use super::zones::{self, Mark};
use super::{DateFormat, Piece};

/// A time of day in one of these formats may follow a format that has only a date.
static TIMES: LazyLock<[DateFormat; 8]> = LazyLock::new(|| {
    [
        "%I:%M:%S%.f %p",
        "%I:%M %p",
        "%H:%M:%S,%f",
        "%H:%M:%S%.f",
        "%H:%M",
        "%I.%M.%S%.f %p",
        "%H.%M.%S%.f",
        "%H%M%S%.f",
    ]
    .map(DateFormat::known)
});

static HALF: LazyLock<DateFormat> = LazyLock::new(|| DateFormat::known(" %p"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Written<'t> {
    pub clock: NaiveDateTime,
    /// If this is false, the text gave only a day, and `clock` is its midnight.
    pub has_time: bool,
    pub(super) zone: Option<Mark<'t>>,
}

/// What has been read so far, and the text that is left.
#[derive(Clone)]
struct Reading<'t> {
    rest: &'t str,
    parsed: Parsed,
    /// The hour is kept apart from `parsed` until it is known whether AM or PM follows.
    hour: Option<u32>,
    zone: Option<Mark<'t>>,
}

impl DateFormat {
    /// A time and a zone may follow a format that has none.
    pub fn read<'t>(&self, text: &'t str, century_starts: u32) -> Option<Written<'t>> {
        let mut reading = Reading { rest: text, parsed: Parsed::new(), hour: None, zone: None }.take(self)?;
        if reading.hour.is_none()
            && let Some(rest) = reading.rest.strip_prefix(['T', ' '])
        {
            reading = TIMES.iter().find_map(|time| Reading { rest, ..reading.clone() }.take(time))?;
        }
        if reading.hour.is_some() && !reading.rest.is_empty() {
            reading = reading
                .clone()
                .take(&HALF)
                .filter(|after| !after.rest.starts_with(char::is_alphabetic))
                .unwrap_or(reading);
            // The zone may be an offset, a name, or both.
            for _ in 0..2 {
                if !reading.rest.is_empty() {
                    reading.take_zone()?;
                }
            }
        }
        if reading.rest.is_empty() { reading.finish(century_starts) } else { None }
    }
}

impl<'t> Reading<'t> {
    fn take(mut self, format: &DateFormat) -> Option<Self> {
        let is_digits = |piece: Option<&Piece>| match piece {
            Some(Piece::Literal(text)) => text.starts_with('0'),
            other => matches!(other, Some(Piece::Number(_) | Piece::Fraction(_))),
        };
        for (at, piece) in format.pieces.iter().enumerate() {
            let next = format.pieces.get(at + 1);
            match piece {
                Piece::Literal(text) => self.take_literal(text)?,
                Piece::Space => self.rest = self.rest.trim_start(),
                Piece::Number(Numeric::Timestamp) => self.take_unix_time(next)?,
                Piece::Number(number) => {
                    let follows_digits = is_digits(at.checked_sub(1).map(|before| &format.pieces[before]));
                    self.take_number(number, follows_digits, is_digits(next))?;
                }
                Piece::Name(name) => {
                    self.rest =
                        parse_and_remainder(&mut self.parsed, self.rest, [Item::Fixed(name.clone())].iter())
                            .ok()?;
                }
                Piece::PointAndFraction => {
                    if let Some(rest) = self.rest.strip_prefix('.') {
                        self.rest = rest;
                        self.take_fraction(None)?;
                    }
                }
                Piece::Fraction(count) => self.take_fraction(*count)?,
                Piece::Zone => self.take_zone()?,
            }
        }
        Some(self)
    }

    /// ISO 8601 has a `T` before the time, and RFC 3339 allows a space there.
    fn take_literal(&mut self, text: &str) -> Option<()> {
        let found = if text == "T" && self.rest.starts_with(' ') { " " } else { text };
        self.rest = self.rest.strip_prefix(found)?;
        Some(())
    }

    fn count_digits(&self) -> usize {
        self.rest.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn cut(&mut self, length: usize) -> Option<&'t str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    /// A number that touches another must have its full width, since nothing else shows where it ends. So must a year.
    fn take_number(&mut self, number: &Numeric, follows_digits: bool, precedes_digits: bool) -> Option<()> {
        use Numeric::*;
        let (width, is_year) = match number {
            Year | IsoYear => (4, true),
            YearDiv100 | YearMod100 | IsoYearMod100 => (2, true),
            Ordinal => (3, false),
            Quarter | NumDaysFromSun | WeekdayFromMon => (1, false),
            _ => (2, false),
        };
        let is_padded = self.rest.starts_with(' ');
        self.rest = self.rest.trim_start_matches(' ');
        let count =
            if precedes_digits { width - usize::from(is_padded && !is_year) } else { self.count_digits() };
        let needs_width = is_year || follows_digits && !is_padded;
        if count == 0 || count > width.min(self.count_digits()) || needs_width && count < width {
            return None;
        }
        let digits = self.cut(count)?;
        if *number == Day {
            let suffix = ["st", "nd", "rd", "th"].iter().find_map(|suffix| self.rest.strip_prefix(suffix));
            self.rest = suffix.filter(|rest| rest.starts_with([' ', ','])).unwrap_or(self.rest);
        }
        match number {
            Hour => self.hour = digits.parse().ok(),
            Hour12 => self.hour = Some(digits.parse().ok().filter(|hour| *hour <= 12)?),
            _ => parse(&mut self.parsed, digits, [Item::Numeric(number.clone(), Pad::None)].iter()).ok()?,
        }
        Some(())
    }

    /// With `%3f` after it, the last three digits are milliseconds.
    fn take_unix_time(&mut self, next: Option<&Piece>) -> Option<()> {
        let decimals = if let Some(Piece::Fraction(count)) = next { (*count)? } else { 0 };
        let seconds = self.cut(self.count_digits().checked_sub(decimals)?)?.parse().ok()?;
        self.parsed.set_timestamp(seconds).ok()
    }

    fn take_fraction(&mut self, count: Option<usize>) -> Option<()> {
        let count = count.unwrap_or(self.count_digits());
        if count == 0 || count > self.count_digits() {
            return None;
        }
        let digits = self.cut(count)?;
        let (kept, finer) = digits.split_at(count.min(9));
        let nanoseconds = kept.parse::<i64>().ok()? * 10_i64.pow(9 - kept.len() as u32);
        // Setting the last bit records that there were digits beyond the nanoseconds, so the value does not look exact.
        self.parsed.set_nanosecond(nanoseconds | i64::from(finer.bytes().any(|digit| digit != b'0'))).ok()
    }

    /// Where a text has both an offset and a name, as in `+0100 CET`, the offset counts.
    fn take_zone(&mut self) -> Option<()> {
        let (mark, rest) = zones::take(self.rest.trim_start())?;
        self.rest = rest;
        match (self.zone, mark) {
            (None, _) | (Some(Mark::Name(_)), Mark::Offset(_)) => self.zone = Some(mark),
            (Some(Mark::Offset(_)), Mark::Name(_)) => {}
            (Some(first), second) => return (first == second).then_some(()),
        }
        Some(())
    }

    fn finish(mut self, century_starts: u32) -> Option<Written<'t>> {
        let nanoseconds = self.parsed.nanosecond().unwrap_or(0);
        if let Some(seconds) = self.parsed.timestamp() {
            let clock = DateTime::from_timestamp(seconds, nanoseconds)?.naive_utc();
            return Some(Written { clock, has_time: true, zone: Some(Mark::UTC) });
        }
        let parsed = &mut self.parsed;
        let century = |year: i32| {
            i64::from(century_starts / 100) + i64::from(year.cast_unsigned() < century_starts % 100)
        };
        if let (None, Some(year)) = (parsed.year_div_100(), parsed.year_mod_100()) {
            parsed.set_year_div_100(century(year)).ok()?;
        }
        if let Some(year) = parsed.isoyear_mod_100() {
            parsed.set_isoyear_div_100(century(year)).ok()?;
        }
        // A month stands for its first day.
        if parsed.month().is_some()
            && parsed.day().is_none()
            && parsed.ordinal().is_none()
            && parsed.weekday().is_none()
        {
            parsed.set_day(1).ok()?;
        }
        let time = match (self.hour, parsed.hour_div_12()) {
            (None, _) => NaiveTime::MIN,
            (Some(hour), half) => {
                let is_of_twelve = half.is_some() && (1..=12).contains(&hour);
                if is_of_twelve {
                    parsed.set_hour12(hour.into()).ok()?;
                } else {
                    parsed.set_hour(hour.into()).ok()?;
                }
                parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
                parsed.to_naive_time().ok()?
            }
        };
        Some(Written {
            clock: parsed.to_naive_date().ok()?.and_time(time),
            has_time: self.hour.is_some(),
            zone: self.zone,
        })
    }
}
