//! The tables as the catalogue has them, under the names that a warehouse file gives them, and samples of their rows.

use std::path::Path;

use chrono::{NaiveDateTime, NaiveTime};

use super::LeftOut;
use super::toml::{key, quoted};
use crate::db::{Database, Filter, ForeignKey, FoundColumn, Role, Select, Table, TableState, same_name};
use crate::error::{Error, Result};
use crate::model::{
    Column, ColumnType, DateRange, OWN_PREFIX, Retention, Rows, Selection, Value, Warehouse, advice,
};
use crate::naming::{DIMENSION, FACT, is_marked, snake};

/// No sample reads more rows of a table. It is also the longest list of values that Oracle takes.
pub const SAMPLE: u64 = 1000;
const LEFTOVERS: [&str; 9] = ["stg", "stage", "staging", "tmp", "temp", "bak", "backup", "old", "copy"];

pub struct Schema<'a> {
    pub tables: Vec<Found<'a>>,
    pub foreign_keys: Vec<ForeignKey>,
    pub sequences: Vec<String>,
}

pub struct Found<'a> {
    pub database: &'a Database,
    pub name: String,
    pub state: TableState,
    /// The columns that a warehouse file cannot name. They have no `kinds` here.
    pub unnamed: Vec<String>,
}

impl<'a> Schema<'a> {
    pub fn read(database: &'a Database, named: &[String]) -> Result<(Self, Vec<LeftOut>)> {
        let backend = &database.backend;
        let introspection = database.introspection()?;
        let session = &mut database.session()?;
        let mut all = backend.tables(session)?;
        all.retain(|name| !name.to_lowercase().starts_with(OWN_PREFIX));
        if let Some(absent) = named.iter().find(|name| !all.iter().any(|table| same_name(table, name))) {
            let advice = advice(absent, all.iter().map(String::as_str));
            return Err(Error::invalid(format!("there is no table `{absent}`")).with_remedy(advice));
        }
        let written = |name: &str| introspection.written_name(name).filter(|name| is_allowed(name));
        let mut tables = Vec::<Found>::new();
        let mut left_out = Vec::new();
        for stored in
            all.iter().filter(|table| named.is_empty() || named.iter().any(|name| same_name(table, name)))
        {
            database.settings.interrupt.check()?;
            let mut leave =
                |name: &str, why: &str| left_out.push(LeftOut { name: name.into(), why: why.into() });
            let Some(name) = written(stored) else {
                leave(stored, "a warehouse file cannot spell its name");
                continue;
            };
            if named.is_empty() && is_leftover(&name) {
                leave(&name, "it is named like a copy or a work table; to import it, name the tables");
            } else if tables.iter().any(|other| same_name(&other.name, &name)) {
                leave(&name, "its name differs from another's only by case");
            } else if let Some(mut state) = session.describe(&name)? {
                let mut unnamed = Vec::new();
                for column in &mut state.columns {
                    match written(&column.name) {
                        Some(name) => column.name = name,
                        None => {
                            column.kinds.clear();
                            column.is_any_number = false;
                            unnamed.push(column.name.clone());
                        }
                    }
                }
                tables.push(Found { database, name, state, unnamed });
            }
        }
        let sequences = introspection.sequences(session)?.iter().filter_map(|name| written(name)).collect();
        Ok((Self { tables, foreign_keys: introspection.foreign_keys(session)?, sequences }, left_out))
    }
}

/// Whether a table is named like a copy or a work table. `dim_stage` only lists stages, while `dim_shop_stage` is one.
fn is_leftover(name: &str) -> bool {
    let is_subject =
        snake(name).split('_').count() == 2 && (is_marked(name, &DIMENSION) || is_marked(name, &FACT));
    is_marked(name, &LEFTOVERS) && !is_subject || name.contains(Retention::ARCHIVE)
}

/// Whether a warehouse file may use the name. The reader of warehouse files has the rules, so it is asked.
fn is_allowed(name: &str) -> bool {
    let date = quoted(name);
    let name = key(name);
    let file =
        format!("fact.f = {{ source = {{ path = 'f' }}, date = {date}, columns = {{ {name} = 'date' }} }}");
    Warehouse::parse(Path::new(""), &file, &Selection::default()).is_ok()
}

impl Found<'_> {
    /// The columns that a warehouse file can declare.
    pub fn usable(&self) -> impl Iterator<Item = &FoundColumn> + Clone {
        self.state.columns.iter().filter(|column| !column.kinds.is_empty() && !column.is_generated())
    }

    /// The primary key, and then each unique index, where they are of columns that a `key` may have.
    pub fn unique_keys(&self) -> Vec<Vec<&FoundColumn>> {
        let unique = self.state.indexes.iter().filter(|index| index.unique);
        let keys = unique.map(|index| index.columns().map(|name| self.state.column(name)).collect());
        let primary: Option<Vec<_>> =
            self.state.primary_key.iter().map(|name| self.state.column(name)).collect();
        let may_be_key = |key: &Vec<&FoundColumn>| {
            !key.is_empty() && key.iter().all(|column| column.kinds != [ColumnType::LongText])
        };
        std::iter::once(primary).chain(keys).flatten().filter(may_be_key).collect()
    }

    /// The first rows that the server finds.
    pub fn sample(&self, columns: &[Column], filters: &[Filter]) -> Result<Rows> {
        self.select(columns, Select { filters, limit: Some(SAMPLE), ..Select::default() })
    }

    /// The highest value of a temporal column, of the rows that pass the filters.
    pub fn latest(&self, column: &Column, filters: &[Filter]) -> Result<Option<NaiveDateTime>> {
        let select = Select { columns: &[], filters, newest_first: &[&column.name], limit: Some(1) };
        let rows = self.select(std::slice::from_ref(column), select)?;
        Ok(rows.iter().flatten().find_map(moment))
    }

    pub fn select(&self, columns: &[Column], select: Select) -> Result<Rows> {
        let table = Table::new(&self.name, Role::Input, columns.to_vec());
        let mut rows = Rows::default();
        let names: Vec<_> = table.column_names().collect();
        let query = self.database.dialect().select(&table, Select { columns: &names, ..select });
        self.database.settings.interrupt.check()?;
        self.database.session()?.query(&query, |row| {
            rows.push(row.iter().copied());
            Ok(())
        })?;
        Ok(rows)
    }

    /// A sample of a column as text, without its NULLs.
    pub fn texts(&self, column: &FoundColumn, filters: &[Filter]) -> Result<Vec<String>> {
        let rows = self.sample(&[Column::nullable(&column.name, ColumnType::LongText)], filters)?;
        Ok(rows.iter().flatten().filter_map(|value| value.as_text().map(str::to_owned)).collect())
    }

    /// Whether most sampled values are days written as YYYYMMDD; the others may stand for "unknown". Returns `None`
    /// without any values.
    pub fn holds_day_numbers(&self, column: &FoundColumn) -> Result<Option<bool>> {
        let day = |text: &str| Value::from_plain(text, ColumnType::DayNumber)?.as_day();
        let is_day = |text: &&String| day(text).is_some_and(|day| DateRange::ALL.contains(day));
        let texts = self.texts(column, &[])?;
        Ok((!texts.is_empty()).then(|| texts.iter().filter(is_day).count() * 2 > texts.len()))
    }

    /// The column with its likeliest type, unless sampled values need another: a date with a time of day, a number past
    /// a bigint, or a flag that is neither 0 nor 1.
    pub fn typed(&self, column: &FoundColumn) -> Result<Column> {
        let of = |kind| Column { name: column.name.clone(), kind, nullable: column.nullable };
        let has_time = |value| moment(value).is_some_and(|moment| moment.time() != NaiveTime::MIN);
        let is_huge = |text: &String| text.parse::<i64>().is_err();
        Ok(match column.kinds[..] {
            [ColumnType::Date, timed @ ColumnType::Timestamp, ..]
                if self.sample(&[of(timed)], &[])?.iter().flatten().any(has_time) =>
            {
                of(timed)
            }
            [ColumnType::Bigint, ..]
                if let Some(wider) =
                    column.kinds.iter().find(|kind| matches!(kind, ColumnType::Decimal { .. }))
                    && self.texts(column, &[])?.iter().any(is_huge) =>
            {
                of(*wider)
            }
            [ColumnType::Bool, wider, ..]
                if self.texts(column, &[])?.iter().any(|text| text != "0" && text != "1") =>
            {
                of(wider)
            }
            _ => of(column.kinds[0]),
        })
    }
}

pub fn is_temporal(column: &FoundColumn) -> bool {
    column.takes(ColumnType::Date) || column.takes(ColumnType::Timestamp)
}

/// A date counts as its midnight.
pub fn moment(value: Value) -> Option<NaiveDateTime> {
    match value {
        Value::Timestamp(moment) => Some(moment),
        other => other.as_day().map(Into::into),
    }
}
