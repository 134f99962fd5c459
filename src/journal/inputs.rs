//! The files and queries behind each load.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::load::LoadId;
use super::{Journal, note, of_days};
use crate::db::{Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Rows, Value};
use crate::source::{Delivery, Part, Staged};

/// An entry of the JSON list in `staged_files`.
#[derive(Serialize, Deserialize)]
struct StagedFile {
    staging_input: String,
    source_number: usize,
    source_identity: Option<String>,
    file_name: String,
    file_bytes: u64,
    fingerprint: Option<String>,
    row_count: Option<u64>,
}

impl Journal {
    /// What a table's loads read, by load.
    pub fn inputs(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
    ) -> Result<HashMap<LoadId, Delivery>> {
        let columns = self.stored_columns(&self.tables.inputs);
        let select = Select { columns: &columns, filters: &of_days(table, days), ..Select::default() };
        let mut parts = session.collect(&session.dialect().select(&self.tables.inputs, select), |row| {
            let part = Part {
                input: row[5].as_int()?.try_into().ok()?,
                identity: row[11].as_text().map(str::to_owned),
                name: row[6].as_text()?.to_owned(),
                bytes: row[7].as_int()?.try_into().ok()?,
                fingerprint: row[8].as_text().map(str::to_owned),
                header: serde_json::from_str(row[9].as_text()?).ok()?,
                rows: row.get(12).and_then(|rows| rows.as_int()).map(i64::unsigned_abs),
                has_line_end: row.get(13).and_then(|flag| flag.as_int()).map(|flag| flag == 1),
                staged: row
                    .get(14)
                    .and_then(|files| files.as_text())
                    .map_or(Some(Staged::new()), read_staged)?,
            };
            Some((
                row[4].as_int()?,
                LoadId { day: row[1].as_day()?, run: row[2].as_int()?, batch: row[3].as_int()? },
                part,
                row[10].as_text().map(str::to_owned),
            ))
        })?;
        parts.sort_by_key(|(number, ..)| *number);
        let mut inputs = HashMap::<_, Delivery>::new();
        for (_, load, part, maps) in parts {
            inputs.entry(load).or_insert(Delivery { parts: Vec::new(), maps }).parts.push(part);
        }
        Ok(inputs)
    }
}

/// Adds the rows of `flatload_inputs` for the load with this key.
pub(super) fn add_parts(rows: &mut Rows, key: [Value; 4], input: &Delivery) {
    for (number, part) in (0..).zip(&input.parts) {
        let header = serde_json::Value::from(part.header.as_slice()).to_string();
        let staged = (!part.staged.is_empty()).then(|| write_staged(&part.staged));
        let about = [
            Value::Int(number),
            Value::count(part.input as u64),
            note(&part.name),
            Value::count(part.bytes),
            part.fingerprint.as_deref().into(),
            Value::Text(&header),
            input.maps.as_deref().into(),
            part.identity.as_deref().into(),
            part.rows.map(Value::count).into(),
            part.has_line_end.map(i64::from).into(),
            staged.as_deref().into(),
        ];
        rows.push(key.into_iter().chain(about));
    }
}

fn write_staged(staged: &Staged) -> String {
    let mut files = Vec::new();
    for (name, delivery) in staged {
        files.extend(delivery.parts.iter().map(|part| StagedFile {
            staging_input: name.clone(),
            source_number: part.input,
            source_identity: part.identity.clone(),
            file_name: part.name.clone(),
            file_bytes: part.bytes,
            fingerprint: part.fingerprint.clone(),
            row_count: part.rows,
        }));
    }
    serde_json::json!(files).to_string()
}

fn read_staged(json: &str) -> Option<Staged> {
    let mut staged = Staged::new();
    for file in serde_json::from_str::<Vec<StagedFile>>(json).ok()? {
        staged.entry(file.staging_input).or_default().parts.push(Part {
            input: file.source_number,
            identity: file.source_identity,
            name: file.file_name,
            bytes: file.file_bytes,
            fingerprint: file.fingerprint,
            rows: file.row_count,
            ..Part::default()
        });
    }
    Some(staged)
}
