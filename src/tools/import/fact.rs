//! A table as a fact: its date, its key, its lookups and its indexes.

use super::found::{Found, is_temporal};
use super::lookups::Link;
use super::toml::{Lines, Value, comment, line, list, quoted};
use super::write::{FACT, Section, inline, path};
use super::{columns, period};
use crate::db::{Fill, FoundColumn, Index, same_name};
use crate::error::Result;
use crate::model::{Column, ColumnType};
use crate::naming::{MEMBER_DATES, says};

const DAY_WORDS: [&str; 5] = ["date", "day", "dt", "yyyymmdd", "ymd"];
const LOAD_WORDS: [&str; 5] = ["load", "loaded", "etl", "insert", "inserted"];

/// The column that gives a row its business day.
#[derive(Clone)]
pub struct Date {
    pub column: Column,
    pub is_partition_key: bool,
    /// Whether it is named as if it told when the row was written.
    pub is_doubtful: bool,
    why: String,
}

impl Date {
    pub fn find(table: &Found) -> Result<Option<Self>> {
        let keys = table.unique_keys();
        let mut dates = Vec::new();
        for column in table.usable() {
            let is_partition_key =
                table.state.date_key().is_some_and(|key| same_name(&key.column, &column.name));
            let is_named = says(&column.name, &DAY_WORDS);
            let typed = if is_temporal(column) {
                table.typed(column)?
            } else if column.takes(ColumnType::DayNumber)
                && (is_partition_key || is_named)
                && table
                    .holds_day_numbers(column)?
                    .unwrap_or(is_named && (is_partition_key || says(&column.name, &["key", "id"])))
            {
                Column::new(&column.name, ColumnType::DayNumber)
            } else {
                continue;
            };
            let is_in_key = keys.iter().flatten().any(|part| part.name == column.name);
            let is_doubtful = !is_partition_key
                && !is_in_key
                && (column.fill.varies()
                    || says(&column.name, &MEMBER_DATES)
                    || says(&column.name, &LOAD_WORDS));
            let why = match (is_partition_key, is_in_key) {
                (true, _) => "the table is partitioned by it",
                (_, true) => "it is part of a unique key",
                _ => "it is the likeliest date",
            };
            let rank = (!is_partition_key, !is_in_key, is_doubtful, column.nullable);
            dates.push((rank, Self { column: typed, is_partition_key, is_doubtful, why: why.into() }));
        }
        dates.sort_by_key(|(rank, _)| *rank);
        let mut dates = dates.into_iter().map(|(_, date)| date);
        let Some(mut date) = dates.next() else { return Ok(None) };
        let others: Vec<_> = dates.map(|other| format!("`{}`", other.column.name)).collect();
        if !others.is_empty() && !date.is_partition_key {
            date.why +=
                &format!("; CHECK it against {}, as a load replaces all rows of its day", others.join(", "));
        }
        Ok(Some(date))
    }
}

pub struct Fact<'a> {
    pub table: &'a Found<'a>,
    pub date: Column,
    /// The declared columns, as a warehouse file would read them.
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    pub lookups: Vec<Link<'a>>,
    pub section: Section,
}

impl<'a> Fact<'a> {
    pub fn read(table: &'a Found, date: &Date, links: &[Link<'a>], why: &str) -> Result<Self> {
        let is_date = |column: &FoundColumn| column.name == date.column.name;
        let left_out =
            |column: &FoundColumn| if is_date(column) { None } else { columns::why_left_out(table, column) };
        let key = key(table, &date.column, |column| left_out(column).is_none());
        let mut declared = Vec::new();
        let mut lookups = Vec::new();
        let mut lines = Lines::default();
        let mut taken: Vec<_> = table.state.columns.iter().map(|column| column.name.clone()).collect();
        for column in &table.state.columns {
            if let Some(why) = left_out(column) {
                lines += &columns::left_out(column, &why);
                continue;
            }
            if let Some(&link) = links.iter().find(|link| link.column.name == column.name && !is_date(column))
            {
                if let Some(why) = link.evidence(table)? {
                    lines += &link.line(why, &mut taken)?;
                    declared.push(Column::new(&column.name, ColumnType::Bigint));
                    lookups.push(link);
                    continue;
                }
                let dimension = &link.dimension.table.name;
                lines += &comment(&format!("No lookup, as most sampled values are no keys of {dimension}:"));
            }
            let typed = if is_date(column) { date.column.clone() } else { table.typed(column)? };
            lines += &columns::declare(column, &typed, is_date(column) || key.contains(&column.name), None);
            declared.push(typed);
        }
        let mut keys = line("source", &inline([path()]), "");
        keys += &line("date", &quoted(&date.column.name), &date.why);
        keys += &period::partition(&table.state, &date.column.name);
        keys += &if key.is_empty() {
            comment(
                "No `key`, as no unique index is made of the input's columns: a row that comes twice loads twice.",
            )
        } else {
            line("key", &list(&key), "from a unique key; a row with NULL there is rejected")
        };
        keys.extend(indexes(table, &declared).map(|indexes| line("indexes", &indexes, "")));
        let section = Section { kind: FACT, name: table.name.clone(), why: why.into(), keys, columns: lines };
        Ok(Self { table, date: date.column.clone(), columns: declared, key, lookups, section })
    }
}

/// Finds the fact's key. It need only be unique within a day, so the date and what is computed from that are left out.
fn key(table: &Found, date: &Column, is_declared: impl Fn(&FoundColumn) -> bool) -> Vec<String> {
    let is_of_day = |column: &FoundColumn| match &column.fill {
        Fill::Generated(_) => table.state.date_key().is_some() && column.fill.reads(&date.name),
        _ => column.name == date.name && date.kind != ColumnType::Timestamp,
    };
    let mut keys = table.unique_keys();
    keys.retain(|key| key.iter().all(|column| is_of_day(column) || is_declared(column)));
    let Some(key) = keys.iter().min_by_key(|key| key.iter().any(|column| column.is_generated())) else {
        return Vec::new();
    };
    let within_day: Vec<_> =
        key.iter().filter(|column| !is_of_day(column)).map(|column| column.name.clone()).collect();
    if within_day.is_empty() { vec![date.name.clone()] } else { within_day }
}

/// The indexes that a warehouse file can say all of. A load keeps up the others too.
fn indexes(table: &Found, declared: &[Column]) -> Option<Value> {
    let columns = |index: &Index| -> Option<Vec<&String>> {
        let plain = index.parts.iter().map(|part| {
            let is_plain = !part.descending && part.prefix.is_none() && part.expression.is_none();
            declared.iter().map(|column| &column.name).find(|name| is_plain && same_name(name, &part.column))
        });
        plain.collect()
    };
    let mut seen = Vec::new();
    let mut entries = Vec::new();
    for index in table.state.indexes.iter().filter(|index| !index.unique && !index.lacks_twin) {
        let Some(columns) = columns(index).filter(|columns| !seen.contains(columns)) else { continue };
        let names = list(&columns);
        entries.push(if index.bitmap {
            inline([("columns", names), ("bitmap", true.into())])
        } else {
            names
        });
        seen.push(columns);
    }
    (!entries.is_empty()).then(|| Value::from_iter(entries))
}
