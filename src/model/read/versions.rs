//! A dimension's `versions`.

use chrono::{NaiveDate, NaiveTime};

use super::fields::{column_type, plain_value};
use super::names::Names;
use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::table::{CURRENT_FLAG, VERSION_ENDS, VERSION_TYPES, VERSIONS};
use crate::model::{Column, ColumnType, CurrentFlag, Value, Versions};

/// Well after any business day that is likely to be loaded, and within MySQL's TIMESTAMP.
const EARLIEST_OPEN: NaiveDate = NaiveDate::from_ymd_opt(2037, 1, 1).expect("a real date");

/// Adds its columns to `names`.
pub fn read(dimension: &Section, names: &mut Names) -> Result<Versions> {
    let mut versions = Versions::default();
    let Some(node) = dimension.get("versions") else {
        versions.columns().for_each(|column| names.reserve(&column.name));
        return Ok(versions);
    };
    let section = node.table(&VERSIONS)?;
    let kind = section.read("type", |node| node.choice(&VERSION_TYPES))?.unwrap_or(ColumnType::Date);
    for (key, column) in [("from", &mut versions.from), ("to", &mut versions.to)] {
        *column = Column::new(&section.read(key, Node::text)?.unwrap_or(column.name.clone()), kind);
    }
    versions.is_inclusive = section.read("end", |node| node.choice(&VERSION_ENDS))?.unwrap_or(false);
    if let Some(open) = section.read("open", |node| open(node, kind))? {
        (versions.open, versions.open_time) = open;
    }
    versions.to.nullable = versions.open.is_none();
    versions.flag = section.read("current", flag)?;
    for column in versions.columns() {
        names.add(&column.name, |problem, help| node.error(problem, help))?;
    }
    Ok(versions)
}

fn open(node: &Node, kind: ColumnType) -> Result<(Option<NaiveDate>, NaiveTime)> {
    let text = node.scalar()?;
    let moment = match Value::from_plain(&text, ColumnType::Timestamp) {
        _ if text.eq_ignore_ascii_case("null") => return Ok((None, NaiveTime::MIN)),
        Some(Value::Timestamp(moment)) if kind == ColumnType::Timestamp => Some(moment),
        _ => Value::from_plain(&text, ColumnType::DayNumber).and_then(Value::as_day).map(Into::into),
    };
    let moment = moment.filter(|moment| moment.date() >= EARLIEST_OPEN).ok_or_else(|| {
        node.error(
            format!("`{text}` cannot mark a current version"),
            format!("write \"null\", or a day from {EARLIEST_OPEN} on; a time needs type = \"timestamp\""),
        )
    })?;
    Ok((Some(moment.date()), moment.time()))
}

fn flag(node: &Node) -> Result<CurrentFlag> {
    let section = node.table(&CURRENT_FLAG)?;
    let kind = section.read("type", column_type)?.unwrap_or(ColumnType::Bool);
    let value = |key, usual: &str| match section.read(key, |node| plain_value(node, kind))?.as_deref() {
        None if kind.is_text() => section.need(key, "\"Y\"").map(|_| String::new()),
        Some("true") if !kind.is_text() => Ok("1".to_owned()),
        Some("false") if !kind.is_text() => Ok("0".to_owned()),
        given => Ok(given.unwrap_or(usual).to_owned()),
    };
    let (yes, no) = (value("yes", "1")?, value("no", "0")?);
    if yes == no {
        return Err(node.error("`yes` and `no` are the same", "give the values that the column holds"));
    }
    let name = section.need("column", "\"is_current\"")?.text()?;
    Ok(CurrentFlag { column: Column::nullable(&name, kind), yes, no })
}
