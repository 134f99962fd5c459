//! The width of a table's interval partitions, which the dictionary keeps as it was written.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;

use crate::db::{DateKey, Interval, KeyForm};

const SECONDS_IN_DAY: u64 = 86_400;
const MOST_STEPS: u32 = 120_000;

/// Reads an interval, or gives None unless each step holds whole days. `base` is the last bound before the intervals.
pub fn interval_of(expression: &str, key: &DateKey, base: NaiveDate) -> Option<Interval> {
    let expression = expression.to_uppercase();
    let Ok(count) = expression.trim_matches(['(', ')', ' ', '\'']).parse::<u32>() else {
        return of_time(&expression);
    };
    match (key.form, count) {
        (KeyForm::DayNumber, 1) => Some(Interval::Days(1)),
        (KeyForm::Year, 1..=10_000) => Some(Interval::Months(count * 12)),
        (KeyForm::YearMonth, 1) => Some(Interval::Months(1)),
        (KeyForm::DayNumber, 100) if base.day() == 1 => Some(Interval::Months(1)),
        (KeyForm::DayNumber, 10_000) if base.day() == 1 => Some(Interval::Months(12)),
        _ => None,
    }
}

/// Reads an interval of time. Each way to write one has some numbers, of which the first is in the named unit and the
/// others in the next smaller ones.
fn of_time(expression: &str) -> Option<Interval> {
    static SPELLINGS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"^[( ]*NUMTO..INTERVAL *\( *'?(?<numbers>\d+)'? *, *'(?<unit>\w+)'[ )]*$",
            r"^[( ]*INTERVAL *'\+?(?<numbers>[-\d :.]+)' *(?<unit>[A-Z]+)[ A-Z\d()]*$",
            r"^[( ]*TO_(?<unit>DS|YM)INTERVAL *\( *'\+?(?<numbers>[-\d :.]+)'[ )]*$",
        ]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let found = SPELLINGS.iter().find_map(|spelling| spelling.captures(expression))?;
    let numbers =
        found["numbers"].trim().split(['-', ' ', ':', '.']).map(|number| number.parse::<u32>().ok());
    let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
    let total = |units: &[u64]| {
        let has_fraction = numbers.iter().skip(units.len()).any(|number| *number != 0);
        let terms = numbers.iter().zip(units).map(|(number, unit)| u64::from(*number) * unit);
        (!has_fraction).then(|| terms.sum::<u64>())
    };
    let steps = |count: u64| u32::try_from(count).ok().filter(|count| (1..=MOST_STEPS).contains(count));
    let seconds = match &found["unit"] {
        "YEAR" | "YM" => return steps(total(&[12, 1])?).map(Interval::Months),
        "MONTH" => return steps(total(&[1])?).map(Interval::Months),
        "DAY" | "DS" => total(&[SECONDS_IN_DAY, 3600, 60, 1])?,
        "HOUR" => total(&[3600, 60, 1])?,
        "MINUTE" => total(&[60, 1])?,
        "SECOND" => total(&[1])?,
        _ => return None,
    };
    if !seconds.is_multiple_of(SECONDS_IN_DAY) {
        return None;
    }
    steps(seconds / SECONDS_IN_DAY).map(Interval::Days)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(text: &str, form: KeyForm) -> Option<Interval> {
        interval_of(text, &DateKey::of("d", form), NaiveDate::from_ymd_opt(2024, 3, 1).unwrap())
    }

    #[test]
    fn every_spelling_of_whole_days_is_read() {
        for (text, expected) in [
            ("NUMTODSINTERVAL(7,'day')", Interval::Days(7)),
            ("NUMTODSINTERVAL(24, 'HOUR')", Interval::Days(1)),
            ("NUMTOYMINTERVAL(2, 'YEAR')", Interval::Months(24)),
            ("INTERVAL '1' DAY", Interval::Days(1)),
            ("INTERVAL'3'MONTH(2)", Interval::Months(3)),
            ("INTERVAL'+01 00:00:00.000000'DAY(2) TO SECOND(6)", Interval::Days(1)),
            ("interval '1-6' year to month", Interval::Months(18)),
            ("TO_DSINTERVAL('7 00:00:00')", Interval::Days(7)),
            ("TO_YMINTERVAL('00-01')", Interval::Months(1)),
        ] {
            assert_eq!(interval(text, KeyForm::Date), Some(expected), "{text}");
        }
        assert_eq!(interval("100", KeyForm::DayNumber), Some(Interval::Months(1)));
    }

    #[test]
    fn an_interval_that_cuts_a_day_does_not_count() {
        for text in [
            "NUMTODSINTERVAL(6, 'HOUR')",
            "NUMTODSINTERVAL(1.5, 'DAY')",
            "INTERVAL '1 12' DAY TO HOUR",
            "INTERVAL '0' DAY",
            "INTERVAL '1' DAY / 2",
        ] {
            assert_eq!(interval(text, KeyForm::Date), None, "{text}");
        }
        assert_eq!(interval("7", KeyForm::DayNumber), None);
    }
}
