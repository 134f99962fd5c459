//! Reads a dimension's `calendar`.

use crate::error::Result;
use crate::model::document::{FromToml, Node, Table};
use crate::model::keys::table::{CalendarKeys, DimensionKeys, YearNaming};
use crate::model::{Calendar, DateRange, Variables};

/// A dimension with a calendar has these keys unless it says otherwise. The columns are all that a calendar gives.
const DEFAULTS: &str = r#"
scd = 1
key = "calendar_date"
surrogate_key = "date_sk"

[columns]
calendar_date = "date"
calendar_year = "int"
calendar_quarter = "int"
calendar_month = "int"
month_name = "varchar(9)"
day_of_month = "int"
day_of_year = "int"
day_of_week = "int"
day_name = "varchar(9)"
is_weekend = "bool"
week_start = "date"
iso_year = "int"
iso_week = "int"
fiscal_year = "int"
fiscal_quarter = "int"
fiscal_month = "int"
"#;

/// Fills in the keys that a dimension with a calendar may leave out.
pub fn with_defaults(given: &DimensionKeys) -> Result<DimensionKeys> {
    let defaults =
        DimensionKeys::from_toml(&Node::parse("a calendar's defaults", DEFAULTS)?, &Variables::new())?;
    let mut keys = given.clone();
    keys.scd = given.scd.or(&defaults.scd).clone();
    keys.key = given.key.or(&defaults.key).clone();
    keys.surrogate_key = given.surrogate_key.or(&defaults.surrogate_key).clone();
    keys.columns = given.columns.or(&defaults.columns).clone();
    Ok(keys)
}

/// Returns the formula that gives a date column's day as the number YYYYMMDD.
pub fn key_formula(column: &str) -> String {
    let day = format!("\"{}\"", column.replace('"', "\"\""));
    format!("year({day}) * 10000 + month({day}) * 100 + day({day})")
}

pub fn read(keys: &CalendarKeys) -> Result<Calendar> {
    if keys.from.0 > keys.to.0 {
        return Err(keys.node().key_error("the calendar ends before it starts", "swap `from` and `to`"));
    }
    Ok(Calendar {
        days: DateRange::inclusive(keys.from.0, keys.to.0),
        first_month: keys.fiscal_year_starts.value().map_or(1, |month| month.0),
        is_named_by_start: keys.fiscal_year_named_by.value() == Some(YearNaming::Start),
    })
}
