//! Days and periods as an operator names them. Some depend on today's date in the warehouse's zone.

use std::str::FromStr;

use chrono::{Days, NaiveDate, Weekday};

use super::{DateRange, Period, parse_business_day};

#[derive(Clone, Copy, Debug)]
pub enum NamedDay {
    Exact(NaiveDate),
    DaysAgo(u64),
}

impl NamedDay {
    pub fn on(self, today: NaiveDate) -> NaiveDate {
        match self {
            Self::Exact(day) => day,
            Self::DaysAgo(count) => today - Days::new(count),
        }
    }
}

impl FromStr for NamedDay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "today" => Ok(Self::DaysAgo(0)),
            "yesterday" => Ok(Self::DaysAgo(1)),
            _ => parse_business_day(text).map(Self::Exact).map_err(|help| help + ", or yesterday or today"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum NamedPeriod {
    Exact(DateRange),
    /// This stands for the latest such period that has ended.
    Last(Period),
}

impl NamedPeriod {
    pub fn on(self, today: NaiveDate) -> DateRange {
        match self {
            Self::Exact(span) => span,
            Self::Last(period) => period.around(period.around(today).start - Days::new(1)),
        }
    }
}

impl FromStr for NamedPeriod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_lowercase();
        let last = Period::NAMES.into_iter().find(|(name, _)| text.strip_prefix("last-") == Some(name));
        last.map(|(_, period)| Self::Last(period)).or_else(|| exact(&text).map(Self::Exact)).ok_or(
            "expected a period such as 2024-03, 2024-W10, 2024-Q1 or 2024, or last-week, last-month, last-quarter or \
             last-year",
        )
    }
}

/// Reads a period such as `2024`, `2024-03`, `2024-w10` or `2024-q1`, in lower case.
fn exact(text: &str) -> Option<DateRange> {
    let number = |digits: &str| if digits.starts_with('+') { None } else { digits.parse::<u32>().ok() };
    let (year, part) = text.split_once('-').map_or((text, None), |(year, part)| (year, Some(part)));
    let year = number(year)?.try_into().ok()?;
    let month = |month| NaiveDate::from_ymd_opt(year, month, 1);
    let (period, start) = match part {
        None => (Period::Year, month(1)),
        Some(part) => match part.split_at_checked(1)? {
            ("w", week) => (Period::Week, NaiveDate::from_isoywd_opt(year, number(week)?, Weekday::Mon)),
            ("q", quarter) => (Period::Quarter, month(number(quarter)?.checked_mul(3)?)),
            _ => (Period::Month, month(number(part)?)),
        },
    };
    period.around(start.filter(|day| DateRange::ALL.contains(*day))?).overlap(DateRange::ALL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_found_from_their_names() {
        let today = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
        let span = |text: &str| text.parse::<NamedPeriod>().ok().map(|period| period.on(today).to_string());
        for (text, expected) in [
            ("2024-02", "2024-02-01 to 2024-02-29"),
            ("2020-W53", "2020-12-28 to 2021-01-03"),
            ("2024-q2", "2024-04-01 to 2024-06-30"),
            ("2023", "2023-01-01 to 2023-12-31"),
            ("last-week", "2023-12-25 to 2023-12-31"),
            ("last-quarter", "2023-10-01 to 2023-12-31"),
        ] {
            assert_eq!(span(text).as_deref(), Some(expected));
        }
        for text in ["", "24-03", "2024-", "2024-13", "2024-Q0", "2024-W53", "2024-03-01", "2024-é", "last"]
        {
            assert_eq!(span(text), None, "{text}");
        }
    }
}
