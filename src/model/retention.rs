//! How long rows are kept.

use std::fmt;

use chrono::{Days, Months, NaiveDate};

use super::{DateRange, FIRST_DAY, Period};

const MAX_COUNT: u32 = 100_000;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub keep: Age,
    /// Whether expired partitions become tables of their own, and are not dropped.
    pub archive: bool,
}

impl Retention {
    /// In the name of an archive table, this stands between the table's name and the partition's last day.
    pub const ARCHIVE: &str = "_archive_";
}

#[derive(Clone, Copy, Debug)]
pub struct Age {
    count: u32,
    unit: Period,
}

impl Age {
    /// Reads a text such as "13 months".
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let (count, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
        let unit = unit.trim_start();
        let (_, unit) =
            Period::NAMES.into_iter().find(|(name, _)| unit.strip_suffix('s').unwrap_or(unit) == *name)?;
        Some(Self { count: count.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count))?, unit })
    }

    /// Returns the age as days and as months, of which one is zero.
    fn days_and_months(self) -> (Days, Months) {
        let (days, months) = match self.unit {
            Period::Day => (1, 0),
            Period::Week => (7, 0),
            Period::Month => (0, 1),
            Period::Quarter => (0, 3),
            Period::Year => (0, 12),
        };
        (Days::new(days * u64::from(self.count)), Months::new(months * self.count))
    }

    /// Returns the first of the days that are kept, when `latest` is the last.
    pub fn first_kept(self, latest: NaiveDate) -> NaiveDate {
        let (days, months) = self.days_and_months();
        let first =
            DateRange::day(latest).end.checked_sub_days(days).and_then(|day| day.checked_sub_months(months));
        first.map_or(FIRST_DAY, |first| first.max(FIRST_DAY))
    }

    /// Returns the day that is this much after `day`.
    pub fn last_after(self, day: NaiveDate) -> NaiveDate {
        let (days, months) = self.days_and_months();
        day + days + months
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.count, self.unit.name(), if self.count == 1 { "" } else { "s" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_counts_back_from_the_end_of_the_latest_day() {
        let latest = NaiveDate::from_ymd_opt(2024, 3, 31).unwrap();
        let first = |text| Some(Age::parse(text)?.first_kept(latest).to_string());
        assert_eq!(
            ["1 day", "2 Weeks", "1month", "2 years", "99999 years"].map(|text| first(text).unwrap()),
            ["2024-03-31", "2024-03-18", "2024-03-01", "2022-04-01", "1900-01-01"]
        );
        assert_eq!(["30", "0 days", "-1 day", "days", "3 moons"].map(first), [const { None }; 5]);
    }
}
