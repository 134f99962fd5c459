//! A digest of the rows that the measured days left, whatever their order and their surrogate keys.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use super::workload::Workload;
use crate::db::{Database, Filter, Role, Select};
use crate::error::Result;
use crate::model::{DateRange, Value, pack};
use crate::tools::scratch::Scratch;

#[derive(Debug, PartialEq, Eq)]
pub struct Digest {
    pub table: String,
    pub rows: u64,
    sum: u64,
}

pub fn of_tables(scratch: &Scratch, database: &Database) -> Result<Vec<Digest>> {
    let mut session = database.session()?;
    let mut digests = Vec::new();
    let mut packed = Vec::new();
    let measured = DateRange { start: Workload::FIRST_DAY, ..DateRange::ALL }.into();
    // For each lookup column, by the name of the surrogate key that it has too: the hash of each key's row.
    let mut members: HashMap<String, HashMap<i64, i64>> = HashMap::new();
    for (short, table) in scratch.tables() {
        let columns: Vec<_> = table.column_names().collect();
        let is_dimension = table.role == Role::Dimension;
        let filter = match &table.layout {
            Some(layout) if !is_dimension => Filter::On(&layout.column, &measured),
            _ => Filter::AtLeast(columns[0], Value::Int(0)),
        };
        let lookups: Vec<_> = columns.iter().map(|name| members.get(*name)).collect();
        let mut digest = Digest { table: short, rows: 0, sum: 0 };
        let mut hashes = HashMap::new();
        let select = Select { columns: &columns, filters: &[filter], ..Select::default() };
        session.query(&database.dialect().select(&table, select), |row| {
            packed.clear();
            for (value, lookup) in row.iter().zip(&lookups).skip(is_dimension.into()) {
                let member = |members: &HashMap<_, _>| {
                    value.as_int().and_then(|key| members.get(&key).copied()).into()
                };
                pack(lookup.map_or(*value, member), &mut packed);
            }
            let mut hasher = DefaultHasher::new();
            hasher.write(&packed);
            digest.rows += 1;
            digest.sum = digest.sum.wrapping_add(hasher.finish());
            if is_dimension && let Some(key) = row[0].as_int() {
                hashes.insert(key, hasher.finish().cast_signed());
            }
            database.settings.interrupt.check()
        })?;
        members.extend(is_dimension.then(|| (columns[0].to_owned(), hashes)));
        digests.push(digest);
    }
    Ok(digests)
}
