//! Business days, spans of them, and the periods that partitions cover.

use std::fmt;

use chrono::{Datelike, Months, NaiveDate, Weekday};
use serde::{Serialize, Serializer};

const fn date(year: i32, month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(year, month, day).expect("a real date")
}

/// Starts a week, a month, a quarter and a year, so it bounds the floor partition of any table.
pub const FIRST_DAY: NaiveDate = date(1900, 1, 1);
/// The `valid_to` of a current version.
pub const OPEN: NaiveDate = date(9999, 12, 31);
/// Both ends of a retracted version while facts may still point at it: valid on no day, and
/// clear of every real `valid_to`, which is part of the dimension's unique key.
pub const PARKED: NaiveDate = date(9999, 12, 30);

pub fn parse_business_day(text: &str) -> Result<NaiveDate, String> {
    match NaiveDate::parse_from_str(text, "%Y-%m-%d") {
        Ok(day) if DateRange::ALL.contains(day) => Ok(day),
        _ => Err(format!(
            "expected a day from {FIRST_DAY} to {}, written as YYYY-MM-DD",
            DateRange::ALL.last()
        )),
    }
}

/// Consecutive days, `[start, end)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateRange {
    pub start: NaiveDate,
    pub end: NaiveDate,
}

impl DateRange {
    /// Every day that can be loaded: well within the million daily intervals that Oracle allows.
    pub const ALL: Self = Self { start: FIRST_DAY, end: date(3000, 1, 1) };

    pub fn inclusive(first: NaiveDate, last: NaiveDate) -> Self {
        Self { start: first, end: last + chrono::Days::new(1) }
    }

    pub fn day(day: NaiveDate) -> Self {
        Self::inclusive(day, day)
    }

    pub fn last(self) -> NaiveDate {
        self.end - chrono::Days::new(1)
    }

    pub fn contains(self, day: NaiveDate) -> bool {
        self.start <= day && day < self.end
    }

    /// The days that both have, if any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Self { start, end })
    }

    pub fn since(start: NaiveDate) -> Self {
        Self { start, ..Self::ALL }
    }

    pub fn before(end: NaiveDate) -> Self {
        Self { end, ..Self::ALL }
    }

    pub fn days(self) -> impl Iterator<Item = NaiveDate> {
        self.start.iter_days().take_while(move |day| *day < self.end)
    }

    /// Cuts the span wherever one of the periods ends; into single days if there is none.
    pub fn cut(self, periods: &[Period]) -> impl Iterator<Item = DateRange> {
        let piece = move |start: NaiveDate| {
            let end = periods.iter().map(|period| period.around(start).end).min();
            let end = end.unwrap_or(DateRange::day(start).end).min(self.end);
            (start < self.end).then_some(DateRange { start, end })
        };
        std::iter::successors(piece(self.start), move |previous| piece(previous.end))
    }
}

impl Serialize for DateRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("from", self.start), ("to", self.last())])
    }
}

impl fmt::Display for DateRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.start == self.last() {
            write!(f, "{}", self.start)
        } else {
            write!(f, "{} to {}", self.start, self.last())
        }
    }
}

/// A set of days, added in order and held as spans.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Days(Vec<DateRange>);

impl Days {
    pub fn push(&mut self, day: NaiveDate) {
        match self.0.last_mut() {
            Some(span) if span.end == day => span.end = DateRange::day(day).end,
            _ => self.0.push(DateRange::day(day)),
        }
    }

    pub fn contains(&self, day: NaiveDate) -> bool {
        self.0.iter().any(|span| span.contains(day))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn within(&self, span: DateRange) -> Days {
        Days(self.0.iter().filter_map(|own| own.overlap(span)).collect())
    }

    /// From spans in any order, which may overlap.
    pub fn union(spans: impl IntoIterator<Item = DateRange>) -> Days {
        let mut spans: Vec<_> = spans.into_iter().collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Days(spans)
    }

    pub fn without(&self, span: DateRange) -> Days {
        let sides = [DateRange::before(span.start), DateRange::since(span.end)];
        Days(sides.into_iter().flat_map(|side| self.within(side).0).collect())
    }

    pub fn spans(&self) -> &[DateRange] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = NaiveDate> {
        self.0.iter().flat_map(|span| span.days())
    }

    /// From the first day to the last; none for the empty set.
    pub fn extent(&self) -> Option<DateRange> {
        Some(DateRange { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    /// The days of `span` that are not in the set, which must lie within it.
    pub fn gaps_in(&self, span: DateRange) -> Days {
        let starts = std::iter::once(span.start).chain(self.0.iter().map(|held| held.end));
        let ends = self.0.iter().map(|held| held.start).chain([span.end]);
        Days(
            starts
                .zip(ends)
                .filter(|(start, end)| start < end)
                .map(|(start, end)| DateRange { start, end })
                .collect(),
        )
    }
}

/// Only the newest few spans.
impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (earlier, newest) = self.0.split_at(self.0.len().saturating_sub(3));
        let hidden = (!earlier.is_empty()).then(|| format!("{} earlier", earlier.len()));
        f.write_str(
            &hidden.into_iter().chain(newest.iter().map(DateRange::to_string)).collect::<Vec<_>>().join(", "),
        )
    }
}

impl From<DateRange> for Days {
    fn from(span: DateRange) -> Self {
        Self(vec![span])
    }
}

impl FromIterator<NaiveDate> for Days {
    fn from_iter<I: IntoIterator<Item = NaiveDate>>(days: I) -> Self {
        let mut set = Self::default();
        days.into_iter().for_each(|day| set.push(day));
        set
    }
}

/// From the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Period {
    pub const NAMES: [(&str, Period); 5] = [
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Month),
        ("quarter", Self::Quarter),
        ("year", Self::Year),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Whether each of these lies within one of the `wider`.
    pub fn nests_in(self, wider: Self) -> bool {
        self == wider || self < wider && self != Self::Week
    }

    /// The period that holds `day`.
    pub fn around(self, day: NaiveDate) -> DateRange {
        let months = |count: u32| {
            let start = date(day.year(), day.month0() / count * count + 1, 1);
            DateRange { start, end: start + Months::new(count) }
        };
        match self {
            Self::Day => DateRange::day(day),
            Self::Week => {
                let week = day.week(Weekday::Mon);
                DateRange::inclusive(week.first_day(), week.last_day())
            }
            Self::Month => months(1),
            Self::Quarter => months(3),
            Self::Year => months(12),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(spans: impl IntoIterator<Item = DateRange>) -> Vec<String> {
        spans.into_iter().map(|span| span.to_string()).collect()
    }

    #[test]
    fn periods_hold_their_day() {
        assert_eq!(
            shown(Period::NAMES.map(|(_, period)| period.around(date(2024, 2, 29)))),
            [
                "2024-02-29",
                "2024-02-26 to 2024-03-03",
                "2024-02-01 to 2024-02-29",
                "2024-01-01 to 2024-03-31",
                "2024-01-01 to 2024-12-31"
            ]
        );
    }

    #[test]
    fn the_first_day_starts_every_period() {
        assert!(Period::NAMES.iter().all(|(_, period)| period.around(FIRST_DAY).start == FIRST_DAY));
    }

    #[test]
    fn a_range_is_cut_at_every_boundary() {
        let range = DateRange::inclusive(date(2024, 2, 24), date(2024, 3, 4));
        assert_eq!(
            shown(range.cut(&[Period::Month, Period::Week])),
            [
                "2024-02-24 to 2024-02-25",
                "2024-02-26 to 2024-02-29",
                "2024-03-01 to 2024-03-03",
                "2024-03-04"
            ]
        );
        assert_eq!(range.cut(&[]).count(), 10);
    }

    #[test]
    fn sets_join_and_part() {
        let span = |first, last| DateRange::inclusive(date(2024, 2, first), date(2024, 2, last));
        let days = Days::union([span(9, 9), span(1, 4), span(2, 3), span(5, 6)]);
        assert_eq!(days.spans(), [span(1, 6), span(9, 9)]);
        assert_eq!(days.without(span(3, 4)).spans(), [span(1, 2), span(5, 6), span(9, 9)]);
    }

    #[test]
    fn gaps_are_the_other_days() {
        let days: Days = [1, 2, 5].map(|day| date(2024, 2, day)).into_iter().collect();
        let gaps = days.gaps_in(Period::Month.around(date(2024, 2, 1)));
        assert_eq!(shown(gaps.0), ["2024-02-03 to 2024-02-04", "2024-02-06 to 2024-02-29"]);
    }
}
