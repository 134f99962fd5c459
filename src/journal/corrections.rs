//! What files of changes did to rows of earlier days. With it a later correction wins over an earlier day's new file,
//! and a replay takes corrections back.
//!
//! An entry is written before its batch commits, and counts only while its load is published.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde_json::{Map, Value as Json};

use super::{Journal, LoadId, LoadRecord, of_days};
use crate::db::{Select, Session};
use crate::error::Result;
use crate::model::{Column, DateRange, Fact, Rows, Value, pack, unpack};

/// A fact's packed row; none where there is no row with the key.
type Image = Option<Vec<u8>>;

/// One key's row through time.
#[derive(Default)]
pub struct Correction {
    /// Before any entry.
    pub first: Image,
    /// By the day of the file, and then in the order applied.
    steps: BTreeMap<(NaiveDate, i64, i64), Image>,
}

/// By packed key.
pub type Corrections = BTreeMap<Vec<u8>, Correction>;

impl Correction {
    /// As the files before `day` leave it.
    pub fn before(&self, day: NaiveDate) -> Option<&[u8]> {
        self.steps.range(..(day, 0, 0)).next_back().map_or(&self.first, |(_, row)| row).as_deref()
    }

    pub fn has_any_since(&self, day: NaiveDate) -> bool {
        self.steps.range((day, 0, 0)..).next().is_some()
    }

    /// Adds an entry, with the columns of its table. The rows are the key, the first and the new one.
    pub fn add_to(entries: &mut Rows, fact: &Fact, load: LoadId, line: u64, rows: [Option<&[u8]>; 3]) {
        let [key, first, new] = rows;
        let key = key.map(|key| written(key_columns(fact), key));
        let [first, new] = [first, new].map(|row| row.map(|row| written(&fact.columns, row)));
        let texts = [&key, &first, &new].map(|text| text.as_deref().into());
        entries.push(load.key(&fact.name).into_iter().chain([Value::count(line)]).chain(texts));
    }
}

fn key_columns(fact: &Fact) -> impl Iterator<Item = &Column> {
    fact.key.iter().map(|&position| &fact.columns[position])
}

/// By name, so that it outlasts a new column.
fn written<'c>(columns: impl IntoIterator<Item = &'c Column>, packed: &[u8]) -> String {
    let present = columns.into_iter().zip(unpack(packed)).filter(|(_, value)| !value.is_null());
    Json::from_iter(present.map(|(column, value)| (column.name.as_str(), value.to_string()))).to_string()
}

fn read<'c>(columns: impl IntoIterator<Item = &'c Column>, text: &str) -> Option<Vec<u8>> {
    let (values, mut packed): (Map<_, _>, _) = (serde_json::from_str(text).ok()?, Vec::new());
    for Column { name, kind, .. } in columns {
        let value =
            values.get(name).map_or(Some(Value::Null), |text| Value::from_plain(text.as_str()?, *kind));
        pack(value?, &mut packed);
    }
    Some(packed)
}

impl Journal {
    /// Those of a day with these published `loads`, the newest first. A load that replaced the day ends their effect.
    pub fn corrections(
        &self,
        session: &mut Session,
        fact: &Fact,
        loads: &[LoadRecord],
    ) -> Result<Corrections> {
        let (loads, mut all): (Vec<_>, _) =
            (loads.iter().map_while(|load| Some((load, load.changes_day?))).collect(), Corrections::new());
        let Some((newest, _)) = loads.first() else { return Ok(all) };
        let select = Select {
            columns: &["run_id", "batch_number", "row_key", "first_row", "new_row"],
            filters: &of_days(&fact.name, DateRange::day(newest.day)),
            ..Select::default()
        };
        let entries =
            session.collect(&session.dialect().select(&self.tables.corrections, select), |row| {
                let image = |at: usize| {
                    row[at].as_text().map_or(Some(None), |text| read(&fact.columns, text).map(Some))
                };
                let key = read(key_columns(fact), row[2].as_text()?)?;
                Some((row[0].as_int()?, row[1].as_int()?, key, image(3)?, image(4)?))
            })?;
        for (run, batch, key, first, new) in entries {
            if let Some((_, day)) = loads.iter().find(|(load, _)| (load.run, load.batch) == (run, batch)) {
                let correction = all.entry(key).or_default();
                correction.first = first;
                correction.steps.insert((*day, run, batch), new);
            }
        }
        Ok(all)
    }
}
