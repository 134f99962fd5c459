//! Partition keys that follow from a day: the forms that they take, and the number that each gives it.

use std::sync::LazyLock;

use chrono::{Datelike, Days, NaiveDate};
use regex::Regex;

use super::{Fill, TableState};
use crate::model::{ColumnType, FIRST_DAY, OPEN, Period};

/// TO_DAYS counts from the year 0.
const DAYS_BEFORE_YEAR_ONE: i64 = 365;
const SECONDS_IN_DAY: i64 = 86_400;

#[derive(Clone, Debug, PartialEq)]
pub struct DateKey {
    pub column: String,
    pub form: KeyForm,
    /// If it is present, the key is the remainder after dividing by this number.
    pub modulus: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyForm {
    /// The date or timestamp itself.
    Date,
    /// The day as the number YYYYMMDD.
    DayNumber,
    ToDays,
    ToSeconds,
    /// The bounds are instants, which a dialect reads and writes in the warehouse's time zone.
    UnixTime,
    /// The month as the number YYYYMM.
    YearMonth,
    Year,
    Quarter,
    Month,
    DayOfMonth,
    DayOfYear,
    /// The day of the week, counted from 0 on Monday.
    Weekday,
    /// The day of the week, counted from 1 on Sunday.
    DayOfWeek,
}

/// The known expressions on a date column. Each is written as `compact` gives it, with `@` for the column.
const ON_DATES: [(&str, KeyForm); 24] = [
    ("@", KeyForm::Date),
    ("cast@asdate", KeyForm::Date),
    ("trunc@", KeyForm::Date),
    ("to_days@", KeyForm::ToDays),
    ("to_seconds@", KeyForm::ToSeconds),
    ("unix_timestamp@", KeyForm::UnixTime),
    ("floorunix_timestamp@", KeyForm::UnixTime),
    ("year@*10000+month@*100+dayofmonth@", KeyForm::DayNumber),
    ("to_numberto_char@,'yyyymmdd'", KeyForm::DayNumber),
    ("year@*100+month@", KeyForm::YearMonth),
    ("100*year@+month@", KeyForm::YearMonth),
    ("extractyear_monthfrom@", KeyForm::YearMonth),
    ("to_numberto_char@,'yyyymm'", KeyForm::YearMonth),
    ("year@", KeyForm::Year),
    ("extractyearfrom@", KeyForm::Year),
    ("to_numberto_char@,'yyyy'", KeyForm::Year),
    ("quarter@", KeyForm::Quarter),
    ("month@", KeyForm::Month),
    ("extractmonthfrom@", KeyForm::Month),
    ("dayofmonth@", KeyForm::DayOfMonth),
    ("extractdayfrom@", KeyForm::DayOfMonth),
    ("dayofyear@", KeyForm::DayOfYear),
    ("weekday@", KeyForm::Weekday),
    ("dayofweek@", KeyForm::DayOfWeek),
];
/// The known expressions on a column of YYYYMMDD numbers, written in the same way.
const ON_DAY_NUMBERS: [(&str, KeyForm); 7] = [
    ("@", KeyForm::DayNumber),
    ("@div100", KeyForm::YearMonth),
    ("floor@/100", KeyForm::YearMonth),
    ("trunc@/100", KeyForm::YearMonth),
    ("@div10000", KeyForm::Year),
    ("floor@/10000", KeyForm::Year),
    ("trunc@/10000", KeyForm::Year),
];

impl DateKey {
    pub fn of(column: &str, form: KeyForm) -> Self {
        Self { column: column.to_owned(), form, modulus: None }
    }

    /// Reads a partition expression as a catalogue shows it. A computed column stands for its own expression. Any
    /// column of whole numbers is taken for YYYYMMDD; its bounds, and the warehouse file, tell whether it is.
    pub fn parse(expression: &str, state: &TableState) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"`(?:[^`]|``)+`|"(?:[^"]|"")+"|'[^']*'|[\w$#]+\(?"#).expect("it is valid")
        });
        static REMAINDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:mod(.+),|([^+*]+)(?:%|mod))(\d+)$").expect("it is valid"));
        let mut named = Vec::new();
        let shape = NAME.replace_all(expression, |found: &regex::Captures| {
            let column = state.column(&unquoted(&found[0]));
            named.extend(column);
            if column.is_some() { "@".to_owned() } else { found[0].to_owned() }
        });
        named.dedup_by_key(|column| &column.name);
        let [column] = named.as_slice() else { return None };
        let shape = compact(&shape);
        if let Fill::Generated(expression) = &column.fill
            && shape == "@"
        {
            return Self::parse(expression, state);
        }
        let (shape, modulus) = match REMAINDER.captures(&shape) {
            Some(parts) => {
                (parts.get(1).or(parts.get(2))?.as_str(), Some(parts[3].parse().ok().filter(|by| *by > 0)?))
            }
            None => (shape.as_str(), None),
        };
        let forms = if column.takes(ColumnType::DayNumber) {
            ON_DAY_NUMBERS.as_slice()
        } else if column.kinds.iter().any(|kind| kind.is_temporal()) {
            ON_DATES.as_slice()
        } else {
            return None;
        };
        let (_, form) = forms.iter().find(|(known, _)| *known == shape)?;
        Some(Self { column: column.name.clone(), form: *form, modulus })
    }

    /// The longest period whose days all have one key.
    pub fn unit(&self) -> Period {
        match self.form {
            KeyForm::YearMonth | KeyForm::Month => Period::Month,
            KeyForm::Quarter => Period::Quarter,
            KeyForm::Year => Period::Year,
            _ => Period::Day,
        }
    }

    /// Whether a later day never has a lower key.
    pub fn rises(&self) -> bool {
        use KeyForm::{Date, DayNumber, ToDays, ToSeconds, UnixTime, Year, YearMonth};
        self.modulus.is_none()
            && matches!(self.form, Date | DayNumber | ToDays | ToSeconds | UnixTime | YearMonth | Year)
    }

    /// The key of the day's midnight. The forms that are no numbers count days, as TO_DAYS does.
    pub fn number(&self, day: NaiveDate) -> i64 {
        let (year, month) = (i64::from(day.year()), i64::from(day.month()));
        let to_days = i64::from(day.num_days_from_ce()) + DAYS_BEFORE_YEAR_ONE;
        let number = match self.form {
            KeyForm::Date | KeyForm::UnixTime | KeyForm::ToDays => to_days,
            KeyForm::ToSeconds => to_days * SECONDS_IN_DAY,
            KeyForm::DayNumber => year * 10_000 + month * 100 + i64::from(day.day()),
            KeyForm::YearMonth => year * 100 + month,
            KeyForm::Year => year,
            KeyForm::Quarter => (month + 2) / 3,
            KeyForm::Month => month,
            KeyForm::DayOfMonth => day.day().into(),
            KeyForm::DayOfYear => day.ordinal().into(),
            KeyForm::Weekday => day.weekday().num_days_from_monday().into(),
            KeyForm::DayOfWeek => day.weekday().number_from_sunday().into(),
        };
        self.modulus.map_or(number, |modulus| number % modulus)
    }

    /// The first day that a range below `bound` does not hold, such as 1 April for 20240332. None if that cuts a day in two.
    pub fn end_of_range(&self, bound: i64) -> Option<NaiveDate> {
        if self.form == KeyForm::ToSeconds && bound % SECONDS_IN_DAY != 0 {
            return None;
        }
        let (mut low, mut high) = (FIRST_DAY, OPEN);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.number(middle) < bound { low = middle + Days::new(1) } else { high = middle }
        }
        Some(low)
    }
}

/// Takes the quotes off a name. They may be of either kind, being those of the session that last altered the table.
fn unquoted(name: &str) -> String {
    let within =
        |quote: &str| Some(name.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
    within("`").or_else(|| within("\"")).unwrap_or_else(|| name.to_owned())
}

/// Drops spaces and brackets. Servers differ in those that they add, and none of the known forms needs any.
fn compact(shape: &str) -> String {
    shape.to_lowercase().chars().filter(|letter| !letter.is_whitespace() && !"()".contains(*letter)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::FoundColumn;

    fn parsed(expression: &str) -> Option<(String, KeyForm, Option<i64>)> {
        let column = |name: &str, kind, fill| FoundColumn {
            name: name.into(),
            kinds: vec![kind],
            fill,
            ..FoundColumn::default()
        };
        let columns = vec![
            column("d", ColumnType::Date, Fill::Nothing),
            column("year", ColumnType::Date, Fill::Nothing),
            column("k", ColumnType::DayNumber, Fill::Nothing),
            column("name", ColumnType::Varchar(9), Fill::Nothing),
            column("y", ColumnType::Int, Fill::Generated("EXTRACT(YEAR FROM \"D\")".into())),
        ];
        let state = TableState {
            columns: columns
                .into_iter()
                .filter(|column| column.name != "year" || expression.contains("`year`"))
                .collect(),
            ..TableState::default()
        };
        DateKey::parse(expression, &state).map(|key| (key.column, key.form, key.modulus))
    }

    #[test]
    fn expressions_are_read_as_each_server_shows_them() {
        for (expression, column, form, modulus) in [
            ("`d`", "d", KeyForm::Date, None),
            ("\"d\"", "d", KeyForm::Date, None),
            ("to_days(`d`)", "d", KeyForm::ToDays, None),
            ("TO_DAYS(d)", "d", KeyForm::ToDays, None),
            ("year(`year`)", "year", KeyForm::Year, None),
            ("((year(`d`) * 100) + month(`d`))", "d", KeyForm::YearMonth, None),
            ("(year(`d`) % 10)", "d", KeyForm::Year, Some(10)),
            ("year(`d`) MOD 10", "d", KeyForm::Year, Some(10)),
            ("MOD(EXTRACT(YEAR FROM \"D\"),10)", "d", KeyForm::Year, Some(10)),
            ("`k`", "k", KeyForm::DayNumber, None),
            ("(`k` DIV 10000)", "k", KeyForm::Year, None),
            ("\"Y\"", "d", KeyForm::Year, None),
        ] {
            assert_eq!(parsed(expression), Some((column.into(), form, modulus)), "{expression}");
        }
        for other in
            ["`name`", "`d`,`k`", "yearweek(`d`)", "(year(`d`) + `k`)", "(year(`d`) * 100 + month(`d`) % 3)"]
        {
            assert_eq!(parsed(other), None, "{other}");
        }
    }

    #[test]
    fn a_bound_need_not_be_the_number_of_a_day() {
        let end = |form, bound| DateKey::of("d", form).end_of_range(bound).map(|day| day.to_string());
        for (form, bound, day) in [
            (KeyForm::DayNumber, 20_240_401, "2024-04-01"),
            (KeyForm::DayNumber, 20_240_332, "2024-04-01"),
            (KeyForm::DayNumber, 20_250_000, "2025-01-01"),
            (KeyForm::DayNumber, 0, "1900-01-01"),
            (KeyForm::DayNumber, 99_999_999, "9999-12-31"),
            (KeyForm::YearMonth, 202_413, "2025-01-01"),
            (KeyForm::Year, 2024, "2024-01-01"),
            (KeyForm::ToDays, 733_321, "2007-10-07"),
            (KeyForm::ToSeconds, 63_426_672_000, "2009-11-29"),
        ] {
            assert_eq!(end(form, bound).as_deref(), Some(day), "{bound}");
        }
        assert_eq!(end(KeyForm::ToSeconds, 63_426_721_412), None);
    }
}
