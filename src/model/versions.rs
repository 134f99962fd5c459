//! How a type 2 table writes down when each version is valid.

use chrono::{Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::{Column, ColumnType, OPEN, PARKED, VALID_FROM, VALID_TO, Value};

const SECOND: TimeDelta = TimeDelta::seconds(1);

/// The loader always works with days in `[from, to)`, and with `OPEN` as the end of a current version. A day belongs
/// to the version that is valid at its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Versions {
    pub from: Column,
    pub to: Column,
    /// Whether `to` holds the last day, or its last second, and not the day after it.
    pub is_inclusive: bool,
    /// A current version has this day in `to`. `None` stands for NULL.
    pub open: Option<NaiveDate>,
    /// Where `to` is a timestamp, a current version has this time on the day `open`.
    pub open_time: NaiveTime,
    pub flag: Option<CurrentFlag>,
    /// The columns can hold no day after this one.
    pub last_day: NaiveDate,
}

/// A column that marks the current versions.
#[derive(Clone, Debug, PartialEq)]
pub struct CurrentFlag {
    pub column: Column,
    /// A current version has `yes` in the column, and a closed one `no`. `Value::from_plain` reads both.
    pub yes: String,
    pub no: String,
}

impl Default for Versions {
    fn default() -> Self {
        let [from, to] = [VALID_FROM, VALID_TO].map(|name| Column::new(name, ColumnType::Date));
        Self {
            from,
            to,
            is_inclusive: false,
            open: Some(OPEN),
            open_time: NaiveTime::MIN,
            flag: None,
            last_day: OPEN,
        }
    }
}

impl Versions {
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        [&self.from, &self.to].into_iter().chain(self.flag.as_ref().map(|flag| &flag.column))
    }

    /// Tells whether the table holds the very days that the loader works with.
    pub fn holds_days_as_they_are(&self) -> bool {
        self.to.kind == ColumnType::Date
            && !self.to.nullable
            && !self.is_inclusive
            && self.open == Some(OPEN)
            && self.flag.is_none()
    }

    /// Returns the day that stands for `PARKED` in the table. It must be below the table's mark for a current version.
    fn parked(&self) -> NaiveDate {
        self.open.unwrap_or(self.last_day) - Days::new(1)
    }

    fn stored_day(&self, day: NaiveDate) -> NaiveDate {
        day.min(self.parked())
    }

    fn loader_day(&self, day: NaiveDate) -> NaiveDate {
        if day == self.parked() { PARKED } else { day }
    }

    pub fn stored_start(&self, day: NaiveDate) -> Value<'static> {
        Value::Date(self.stored_day(day)).stored_as(self.from.kind)
    }

    pub fn stored_end(&self, end: NaiveDate) -> Value<'static> {
        let is_timed = self.to.kind == ColumnType::Timestamp;
        if end == OPEN {
            return match self.open {
                Some(open) if is_timed => Value::Timestamp(open.and_time(self.open_time)),
                open => Value::from(open).stored_as(self.to.kind),
            };
        }
        if self.is_inclusive && is_timed {
            return Value::Timestamp(NaiveDateTime::from(self.stored_day(end)) - SECOND);
        }
        Value::Date(self.day_in_end(end)).stored_as(self.to.kind)
    }

    /// Returns the day that `to` shows in a version that was closed on `end`.
    pub fn day_in_end(&self, end: NaiveDate) -> NaiveDate {
        self.stored_day(end) - Days::new(self.is_inclusive.into())
    }

    /// Returns the values of `columns` for a version that is valid from `start` until before `end`.
    pub fn stored(&self, start: NaiveDate, end: NaiveDate) -> impl Iterator<Item = Value<'_>> {
        let flag = self.flag.as_ref().map(|CurrentFlag { column, yes, no }| {
            Value::from_plain(if end == OPEN { yes } else { no }, column.kind).unwrap_or(Value::Null)
        });
        [self.stored_start(start), self.stored_end(end)].into_iter().chain(flag)
    }

    /// Converts what `from` and `to` hold to the loader's start and end. A version without a start has always been
    /// there.
    pub fn days(&self, from: Value, to: Value) -> [NaiveDate; 2] {
        let start = from.as_day().map_or(super::FIRST_DAY, |day| self.loader_day(day));
        let Some(last_day) = to.as_day().filter(|day| *day < self.open.unwrap_or(OPEN).min(OPEN)) else {
            return [start, OPEN];
        };
        let end = match to {
            Value::Timestamp(last) if self.is_inclusive && self.to.kind == ColumnType::Timestamp => {
                (last + SECOND).date()
            }
            _ => last_day + Days::new(self.is_inclusive.into()),
        };
        [start, self.loader_day(end)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_convention_stores_an_end_in_its_own_way_and_reads_it_back() {
        let day = |text: &str| text.parse::<NaiveDate>().unwrap();
        let start = day("2024-02-01");
        let closed = day("2024-03-01");
        for (kind, is_inclusive, open, stored) in [
            (ColumnType::Date, false, Some(OPEN), ["2024-03-01", "9999-12-31", "9999-12-30"]),
            (ColumnType::Date, true, None, ["2024-02-29", "NULL", "9999-12-29"]),
            (ColumnType::Date, true, Some(day("2099-12-31")), ["2024-02-29", "2099-12-31", "2099-12-29"]),
            (ColumnType::Timestamp, true, None, ["2024-02-29 23:59:59", "NULL", "9999-12-29 23:59:59"]),
            (ColumnType::DayNumber, true, Some(OPEN), ["20240229", "99991231", "99991229"]),
        ] {
            let [from, to] = ["from", "to"].map(|name| Column::new(name, kind));
            let versions = Versions { from, to, is_inclusive, open, ..Versions::default() };
            for (end, stored) in [closed, OPEN, PARKED].into_iter().zip(stored) {
                assert_eq!(versions.stored_end(end).to_string(), stored);
                let read = Value::from_plain(stored, kind).unwrap_or(Value::Null);
                assert_eq!(versions.days(start.into(), read), [start, end], "{stored}");
            }
        }
    }
}
