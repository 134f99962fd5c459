//! A partition's bound, read from the text that the dictionary has in HIGH_VALUE.

use std::sync::LazyLock;

use chrono::NaiveDate;
use regex::Regex;

use crate::db::{DateKey, KeyForm};
use crate::model::Value;

const MAXVALUE: &str = "MAXVALUE";

/// Reads a partition's end from a HIGH_VALUE that is a date. None unless it is a midnight or MAXVALUE.
pub fn bound(high_value: &str) -> Option<Option<NaiveDate>> {
    match high_value {
        MAXVALUE => Some(None),
        _ => Value::iso_date(high_value.split('\'').nth(1)?.trim().strip_suffix(" 00:00:00")?).map(Some),
    }
}

pub fn end_of(key: &DateKey, high_value: &str) -> Option<Option<NaiveDate>> {
    if key.form == KeyForm::Date || high_value == MAXVALUE {
        bound(high_value)
    } else {
        key.end_of_range(high_value.trim().parse().ok()?).map(Some)
    }
}

pub fn keys_of(key: &DateKey, high_value: &str) -> Option<Option<Vec<i64>>> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"TO_DATE\([^)]*\)|TIMESTAMP'[^']*'|[^, ]+").expect("it is valid"));
    if high_value.trim().eq_ignore_ascii_case("DEFAULT") {
        return Some(None);
    }
    let values = VALUE.find_iter(high_value).map(|value| value.as_str()).filter(|value| *value != "NULL");
    let keys = values.map(|value| match key.form {
        KeyForm::Date => Some(key.number(bound(value)??)),
        _ => value.parse().ok(),
    });
    keys.collect::<Option<_>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATE: &str = "TO_DATE(' 2024-03-02 00:00:00', 'SYYYY-MM-DD HH24:MI:SS', 'NLS_CALENDAR=GREGORIAN')";

    #[test]
    fn bounds_are_read_in_each_form_that_the_dictionary_has() {
        let (dates, numbers) = (DateKey::of("d", KeyForm::Date), DateKey::of("d", KeyForm::DayNumber));
        let day = NaiveDate::from_ymd_opt(2024, 3, 2);
        let end = |bound| end_of(&dates, bound);
        assert_eq!(
            [DATE, "TIMESTAMP' 2024-03-02 00:00:00'", "MAXVALUE"].map(end),
            [Some(day), Some(day), Some(None)]
        );
        assert_eq!(["20240302", "TIMESTAMP' 2024-03-02 06:00:00'"].map(end), [None, None]);
        assert_eq!(end_of(&numbers, "20240302"), Some(day));
        assert_eq!(
            keys_of(&DateKey::of("d", KeyForm::Year), "2005, 2015, NULL"),
            Some(Some(vec![2005, 2015]))
        );
        assert_eq!(
            keys_of(&dates, &[DATE, DATE].join(", ")),
            Some(Some(vec![dates.number(day.unwrap()); 2]))
        );
        assert_eq!(keys_of(&dates, "DEFAULT"), Some(None));
    }
}
