//! A dimension's `calendar`.

use crate::error::Result;
use crate::model::document::Node;
use crate::model::keys::table::{CALENDAR, MONTHS, YEAR_NAMINGS};
use crate::model::{Calendar, DateRange, parse_business_day};

/// What such a dimension has unless it says otherwise. The columns are all that a calendar gives.
pub const DEFAULTS: &str = r#"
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

/// YYYYMMDD.
pub fn key_formula(column: &str) -> String {
    let day = format!("\"{}\"", column.replace('"', "\"\""));
    format!("year({day}) * 10000 + month({day}) * 100 + day({day})")
}

pub fn read(node: &Node) -> Result<Calendar> {
    let section = node.table(&CALENDAR)?;
    let day = |key, example| {
        let node = section.need(key, example)?;
        parse_business_day(&node.scalar()?).map_err(|help| node.error("this is no business day", help))
    };
    let (from, to) = (day("from", "2020-01-01")?, day("to", "2035-12-31")?);
    if from > to {
        return Err(node.key_error("the calendar ends before it starts", "swap `from` and `to`"));
    }
    let by_start = section.read("fiscal_year_named_by", |node| node.choice(&YEAR_NAMINGS))?;
    Ok(Calendar {
        days: DateRange::inclusive(from, to),
        first_month: section.read("fiscal_year_starts", |node| node.number(MONTHS))?.unwrap_or(1),
        is_named_by_start: by_start.unwrap_or(false),
    })
}
