//! Reads a dimension's `versions`.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use super::fields::require_fit;
use super::names::Names;
use crate::error::Result;
use crate::model::document::{Key, Scalar, Spanned, Table};
use crate::model::keys::table::{CurrentFlagKeys, VersionEnd, VersionsKeys};
use crate::model::{Column, ColumnType, CurrentFlag, VALID_FROM, VALID_TO, Value, Versions};

/// This day is well after any business day that is likely to be loaded, and within MySQL's TIMESTAMP.
const EARLIEST_OPEN: NaiveDate = NaiveDate::from_ymd_opt(2037, 1, 1).expect("a real date");

/// Reads the conventions, and adds the names of the versions' columns to `names`.
pub fn read(given: &Key<VersionsKeys>, names: &mut Names) -> Result<Versions> {
    let mut versions = Versions::default();
    let Some(keys) = given.get() else {
        versions.columns().for_each(|column| names.reserve(&column.name));
        return Ok(versions);
    };
    let kind = keys.r#type.value().map_or(ColumnType::Date, |kind| kind.0);
    versions.from = Column::new(keys.from.value().as_deref().unwrap_or(VALID_FROM), kind);
    versions.to = Column::new(keys.to.value().as_deref().unwrap_or(VALID_TO), kind);
    versions.is_inclusive = keys.end.value() == Some(VersionEnd::Inclusive);
    if let Some(open) = keys.open.get() {
        let moment = open_end(open, kind)?;
        versions.open = moment.map(|moment| moment.date());
        versions.open_time = moment.map_or(NaiveTime::MIN, |moment| moment.time());
    }
    versions.to.nullable = versions.open.is_none();
    versions.flag = keys.current.get().map(|flag| current_flag(flag)).transpose()?;
    for column in versions.columns() {
        names.add(&column.name, |problem, help| keys.error(problem, help))?;
    }
    Ok(versions)
}

/// Reads the end of a current version. `None` stands for NULL.
fn open_end(open: &Spanned<Scalar>, kind: ColumnType) -> Result<Option<NaiveDateTime>> {
    let text = &open.0;
    if text.eq_ignore_ascii_case("null") {
        return Ok(None);
    }
    let moment = match Value::from_plain(text, ColumnType::Timestamp) {
        Some(Value::Timestamp(moment)) if kind == ColumnType::Timestamp => Some(moment),
        _ => Value::from_plain(text, ColumnType::DayNumber).and_then(Value::as_day).map(Into::into),
    };
    match moment {
        Some(moment) if moment.date() >= EARLIEST_OPEN => Ok(Some(moment)),
        _ => Err(open.error(
            format!("`{text}` cannot mark a current version"),
            format!("write \"null\", or a day from {EARLIEST_OPEN} on; a time needs type = \"timestamp\""),
        )),
    }
}

fn current_flag(keys: &CurrentFlagKeys) -> Result<CurrentFlag> {
    let kind = keys.r#type.value().unwrap_or(ColumnType::Bool);
    let stored_value = |key: &Key<Scalar>, default: &str| {
        if !key.is_given() && !kind.is_text() {
            return Ok(default.to_owned());
        }
        let given = key.need(keys.node(), "\"Y\"")?;
        require_fit(&given.node, &given.0, kind).map(|()| match given.0.as_str() {
            "true" if !kind.is_text() => "1".to_owned(),
            "false" if !kind.is_text() => "0".to_owned(),
            text => text.to_owned(),
        })
    };
    let yes = stored_value(&keys.yes, "1")?;
    let no = stored_value(&keys.no, "0")?;
    if yes == no {
        return Err(keys
            .node()
            .error("`yes` and `no` are the same", "give the values that the column holds"));
    }
    Ok(CurrentFlag { column: Column::nullable(&keys.column, kind), yes, no })
}
