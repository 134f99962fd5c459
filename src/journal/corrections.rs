//! What files of changes did to rows of earlier days. With this record a later correction wins over an earlier day's
//! new file, and a replay takes corrections back.
//!
//! An entry is written before its batch commits, and counts only while its load is published.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde_json::{Map, Value as Json};

use super::Journal;
use super::columns::{BIGINT, DATE, INT, LONG_TEXT, NAME};
use super::load::{LoadId, LoadRecord, of_days};
use super::record::{FetchedRow, Record, journal_table, record};
use crate::db::{Select, Session, same_name};
use crate::error::{Error, Result};
use crate::model::{Column, DateRange, Fact, Rows, Value, pack, unpack};

journal_table! {
    /// One change that a file made to a row. The key and the rows are JSON objects without their NULLs.
    pub struct CorrectionRow<'a> in "corrections" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        line_number: u64 = BIGINT.key(),
        row_key: Option<&'a str> = LONG_TEXT,
        /// The row as it was before any correction.
        first_row: Option<&'a str> = LONG_TEXT,
        /// The row as this correction leaves it.
        new_row: Option<&'a str> = LONG_TEXT,
    }
}

record! {
    /// The columns of a [`CorrectionRow`] that an [`Entry`] is made from.
    struct StoredEntry<'a> {
        run_id: i64,
        batch_number: i64,
        row_key: &'a str,
        first_row: Option<&'a str>,
        new_row: Option<&'a str>,
    }
}

/// A fact's packed row, or `None` where there is no row with the key.
type Image = Option<Vec<u8>>;

/// One correction, with its key and its rows packed.
struct Entry {
    run: i64,
    batch: i64,
    key: Vec<u8>,
    first: Image,
    new: Image,
}

impl Entry {
    /// Returns `None` if any of the JSON does not fit the fact.
    fn from_stored(stored: StoredEntry, fact: &Fact) -> Option<Self> {
        let image = |json: Option<&str>| match json {
            Some(json) => from_json(&fact.columns, json).map(Some),
            None => Some(None),
        };
        Some(Self {
            run: stored.run_id,
            batch: stored.batch_number,
            key: from_json(key_columns(fact), stored.row_key)?,
            first: image(stored.first_row)?,
            new: image(stored.new_row)?,
        })
    }
}

/// The history of the row with one key.
#[derive(Default)]
pub struct Correction {
    /// The row as it was before any correction.
    pub first: Image,
    /// The row after each correction, by the day of the file and then by the run and the batch that applied it.
    steps: BTreeMap<(NaiveDate, i64, i64), Image>,
}

/// The corrected rows of one day, by their packed keys.
pub type Corrections = BTreeMap<Vec<u8>, Correction>;

impl Correction {
    /// The row as the files before `day` leave it.
    pub fn before(&self, day: NaiveDate) -> Option<&[u8]> {
        self.steps.range(..(day, 0, 0)).next_back().map_or(&self.first, |(_, row)| row).as_deref()
    }

    pub fn has_any_since(&self, day: NaiveDate) -> bool {
        self.steps.range((day, 0, 0)..).next().is_some()
    }

    /// Adds a row of the corrections table to `entries`. The packed `rows` are the key, the row before any correction
    /// and the row after this one.
    pub fn add_to(entries: &mut Rows, fact: &Fact, load: LoadId, line: u64, rows: [Option<&[u8]>; 3]) {
        let [key, first, new] = rows;
        let key = key.map(|key| to_json(key_columns(fact), key));
        let first = first.map(|row| to_json(&fact.columns, row));
        let new = new.map(|row| to_json(&fact.columns, row));
        let row = CorrectionRow {
            table_name: &fact.name,
            business_day: load.day,
            run_id: load.run,
            batch_number: load.batch,
            line_number: line,
            row_key: key.as_deref(),
            first_row: first.as_deref(),
            new_row: new.as_deref(),
        };
        entries.push(row.values());
    }
}

fn key_columns(fact: &Fact) -> impl Iterator<Item = &Column> {
    fact.key.iter().map(|&position| &fact.columns[position])
}

/// Values are stored by the names of their columns, so that they can still be read after a column is added.
fn to_json<'c>(columns: impl IntoIterator<Item = &'c Column>, packed: &[u8]) -> String {
    let present = columns.into_iter().zip(unpack(packed)).filter(|(_, value)| !value.is_null());
    Json::from_iter(present.map(|(column, value)| (column.name.as_str(), value.to_string()))).to_string()
}

/// Packs the values that `to_json` has written.
fn from_json<'c>(columns: impl IntoIterator<Item = &'c Column>, json: &str) -> Option<Vec<u8>> {
    let values: Map<String, Json> = serde_json::from_str(json).ok()?;
    let mut packed = Vec::new();
    for Column { name, kind, .. } in columns {
        let value = match values.get(name) {
            Some(text) => Value::from_plain(text.as_str()?, *kind)?,
            None => Value::Null,
        };
        pack(value, &mut packed);
    }
    Some(packed)
}

fn with_column_renamed(json: &str, old: &str, new: &str) -> Result<String> {
    let values: Map<String, Json> = serde_json::from_str(json).map_err(damaged)?;
    let renamed = values
        .into_iter()
        .map(|(name, value)| (if same_name(&name, old) { new.to_owned() } else { name }, value));
    Ok(Json::from_iter(renamed).to_string())
}

fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("the journal has a damaged correction: {problem}"))
}

impl Journal {
    /// The corrections that are in effect on one day, given that day's published `loads` with the newest first. A load
    /// that replaced the whole day ends the effect of the corrections before it.
    pub fn corrections(
        &self,
        session: &mut Session,
        fact: &Fact,
        loads: &[LoadRecord],
    ) -> Result<Corrections> {
        let mut corrections = Corrections::new();
        let correcting: Vec<_> = loads.iter().map_while(|load| Some((load, load.changes_day?))).collect();
        let Some((newest, _)) = correcting.first() else { return Ok(corrections) };
        let select = Select {
            columns: StoredEntry::COLUMNS,
            filters: &of_days(&fact.name, DateRange::day(newest.day)),
            ..Select::default()
        };
        let entries = self.select(session, &self.tables.corrections, select, |row| {
            Entry::from_stored(StoredEntry::read(row)?, fact)
        })?;
        for Entry { run, batch, key, first, new } in entries {
            let load = correcting.iter().find(|(load, _)| load.run == run && load.batch == batch);
            if let Some(&(_, changes_day)) = load {
                let correction = corrections.entry(key).or_default();
                correction.first = first;
                correction.steps.insert((changes_day, run, batch), new);
            }
        }
        Ok(corrections)
    }

    /// Gives a column its new name in the JSON of one day's corrections.
    pub(super) fn rename_in_corrections(
        &self,
        session: &mut Session,
        table: &str,
        day: NaiveDate,
        old: &str,
        new: &str,
    ) -> Result<()> {
        let corrections = &self.tables.corrections;
        let dialect = session.dialect();
        let columns = CorrectionRow::COLUMNS;
        let filters = &of_days(table, DateRange::day(day));
        let rename = |json: Option<&str>| json.map(|json| with_column_renamed(json, old, new)).transpose();
        let mut renamed = Rows::default();
        let query = dialect.select(corrections, Select { columns, filters, ..Select::default() });
        session.query(&query, |values| {
            let row = CorrectionRow::read(FetchedRow { columns, values })
                .ok_or_else(|| damaged(format_args!("{values:?}")))?;
            let row_key = rename(row.row_key)?;
            let first_row = rename(row.first_row)?;
            let new_row = rename(row.new_row)?;
            let row = CorrectionRow {
                row_key: row_key.as_deref(),
                first_row: first_row.as_deref(),
                new_row: new_row.as_deref(),
                ..row
            };
            renamed.push(row.values());
            Ok(())
        })?;
        if renamed.is_empty() {
            return Ok(());
        }
        session.execute(&dialect.delete(&corrections.name, filters))?;
        session.load_all(corrections, renamed.iter()).map(drop)
    }
}
