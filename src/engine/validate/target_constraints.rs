//! Rejects the rows that an existing table would refuse, change or merge, although they fit the warehouse file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::NaiveDate;
use parking_lot::Mutex;

use super::collation::Collation;
use crate::db::fit::can_compare;
use crate::db::{Database, End, Filter, FoundColumn, Select, Table};
use crate::engine::inspect::versions::{ALWAYS_PROBED, Keys, key_lists};
use crate::engine::plan::{DimensionPlan, Planner, can_probe};
use crate::error::Result;
use crate::model::{
    Column, ColumnLimits, ColumnType, OPEN, Operation, Origin, Rows, Source, Value, pack, unpack,
};
use crate::source::{Extract, Row};
use crate::spill::Spool;

/// The constraints of each table, by its name. A table whose columns are as declared has no entry.
#[derive(Default)]
pub struct TargetConstraints(HashMap<String, Arc<TableConstraints>>);

pub struct TableConstraints {
    columns: Vec<Limit>,
    /// The key's fields, if a collation may take two different keys for one.
    key: Vec<usize>,
    /// For a dimension with such a key, where its members' natural keys are, and those that have been read.
    members: Option<(StoredKeys, Mutex<Members>)>,
}

struct StoredKeys {
    table: Table,
    columns: Vec<String>,
    can_probe: bool,
}

impl StoredKeys {
    fn of(plan: &DimensionPlan) -> Self {
        Self {
            table: plan.table.clone(),
            columns: plan.dimension.key_columns().map(|column| column.name.clone()).collect(),
            can_probe: can_probe(plan.dimension, &plan.planner.catalog[&plan.table.name]),
        }
    }

    /// Spools the keys of the current members, or of those that the table takes for one of the `listed` keys.
    fn read(&self, database: &Database, listed: Option<&Rows>, keys: &mut Spool) -> Result<()> {
        let columns: Vec<_> = self.columns.iter().map(String::as_str).collect();
        let among = listed.map(|listed| Filter::Among(&columns, listed));
        let filters: Vec<_> = self.table.ending(End::On(OPEN)).into_iter().chain(among).collect();
        let select = Select { columns: &columns, filters: &filters, ..Select::default() };
        database
            .session()?
            .query(&database.dialect().select(&self.table, select), |key| keys.push_row(key.iter().copied()))
    }
}

/// A column that the table has narrower or stricter than the warehouse file, or with a collation.
struct Limit {
    field: usize,
    found: FoundColumn,
    collation: Option<Mutex<Collation>>,
}

type Digest = [u8; 16];

/// The natural keys that a dimension has or is about to get: each as it is, and as the table compares it.
#[derive(Default)]
struct Members {
    exact: HashSet<Digest>,
    folded: HashSet<Digest>,
    /// Whether all of the table's have been read, and not only those that input has come near.
    are_all: bool,
}

/// The exact keys of some input that the table would take for another.
#[derive(Default)]
pub struct Clashes(HashSet<Digest>);

impl TargetConstraints {
    pub fn new(planner: Planner) -> Self {
        let mut all = HashMap::new();
        let mut add =
            |table: &str, source: &Source, columns: Vec<(usize, &Column)>, members: Option<StoredKeys>| {
                if let Some(constraints) = TableConstraints::new(planner, table, source, columns, members) {
                    all.insert(table.to_owned(), Arc::new(constraints));
                }
            };
        for plan in &planner.dimensions() {
            let dimension = plan.dimension;
            let columns = dimension.columns.iter().enumerate();
            let declared = columns.filter(|(position, _)| dimension.treatments[*position].is_declared());
            add(&dimension.name, &dimension.source, declared.collect(), Some(StoredKeys::of(plan)));
        }
        for fact in &planner.warehouse.facts {
            let plain = fact.origins.iter().zip(&fact.columns).filter_map(|(origin, column)| match origin {
                Origin::Field(field) => Some((*field, column)),
                Origin::Lookup(_) => None,
            });
            add(&fact.name, &fact.source, plain.collect(), None);
        }
        Self(all)
    }

    pub fn of(&self, table: &str) -> Option<Arc<TableConstraints>> {
        self.0.get(table).cloned()
    }
}

fn digest<'v>(values: impl Iterator<Item = Value<'v>>) -> Digest {
    let mut packed = Vec::new();
    values.for_each(|value| pack(value, &mut packed));
    *blake3::hash(&packed).as_bytes().first_chunk().expect("a hash is longer")
}

impl TableConstraints {
    /// Compares the `declared` columns, each with its field, with the table's. Returns `None` if the table is no
    /// stricter.
    fn new(
        planner: Planner,
        table: &str,
        source: &Source,
        declared: Vec<(usize, &Column)>,
        members: Option<StoredKeys>,
    ) -> Option<Self> {
        let mut columns = Vec::new();
        for (field, column) in declared {
            let Some(found) = planner.catalog[table].column(&column.name) else { continue };
            let is_narrow = found.room != ColumnLimits::default() && column.kind != ColumnType::Date;
            let refuses_null = !found.nullable && !source.fields[field].required;
            let collation = found.collation.as_deref().map(Collation::new).map(Mutex::new);
            if is_narrow || refuses_null || collation.is_some() {
                columns.push(Limit { field, found: found.clone(), collation });
            }
        }
        if columns.is_empty() {
            return None;
        }
        let mut constraints = Self { columns, key: Vec::new(), members: None };
        if source.key.iter().any(|field| constraints.collation_of(*field).is_some()) {
            constraints.key = source.key.clone();
            constraints.members = members.map(|stored| (stored, Mutex::default()));
        }
        Some(constraints)
    }

    /// Rejects a row that the table would refuse, change or merge. It gives each other value the form in which the table
    /// will hold it.
    pub fn judge(
        &self,
        database: &Database,
        clashes: &Clashes,
        date: Option<usize>,
        row: &mut Row,
    ) -> Result<()> {
        if !clashes.0.is_empty() && clashes.0.contains(&self.exact(date, row)) {
            let names: Vec<_> = self.collations().map(|collation| collation.lock().name.clone()).collect();
            let names = names.join(", ");
            row.reject(
                &self.key,
                format!("differs from another key only in what the table's collation ({names}) ignores"),
            );
        }
        for Limit { field, found, collation } in &self.columns {
            let value = row.values[*field];
            let FoundColumn { name, stored, .. } = found;
            let unstorable = match (value.as_text(), collation) {
                (Some(text), Some(collation)) if !text.is_ascii() => {
                    collation.lock().first_unstorable(database, text)?
                }
                _ => None,
            };
            let reason = match (found.room.fit(value), unstorable) {
                (_, Some(letter)) => {
                    format!("has the letter {letter:?}, which the table's column `{name}` cannot hold")
                }
                (None, _) => {
                    format!("would not come back unchanged from the table's column `{name}`, a {stored}")
                }
                (Some(Value::Null), _)
                    if !found.nullable && row.operation != Operation::Delete && row.has(&[*field]) =>
                {
                    format!("is empty, and the table's column `{name}` is NOT NULL")
                }
                (Some(value), _) => {
                    row.values[*field] = value;
                    continue;
                }
            };
            row.reject(&[*field], reason);
        }
        Ok(())
    }

    fn collations(&self) -> impl Iterator<Item = &Mutex<Collation>> {
        self.key.iter().filter_map(|field| self.collation_of(*field))
    }

    fn collation_of(&self, field: usize) -> Option<&Mutex<Collation>> {
        self.columns.iter().find(|limit| limit.field == field)?.collation.as_ref()
    }

    /// The key's values, and a fact's day.
    fn key_of<'v>(&self, date: Option<usize>, row: &Row<'v>) -> Vec<Value<'v>> {
        let day = date.map(|field| row.values[field].as_day().into());
        self.key.iter().map(|&field| row.values[field]).chain(day).collect()
    }

    fn exact(&self, date: Option<usize>, row: &Row) -> Digest {
        digest(self.key_of(date, row).into_iter())
    }

    fn folded(&self, database: &Database, key: &[Value]) -> Result<Digest> {
        let folds = self.key.iter().zip(key).map(|(field, value)| {
            let collated = value.as_text().zip(self.collation_of(*field));
            collated.map(|(text, collation)| collation.lock().fold(database, text)).transpose()
        });
        let folds = folds.collect::<Result<Vec<_>>>()?;
        Ok(digest(key.iter().enumerate().map(|(at, value)| match folds.get(at) {
            Some(Some(fold)) => Value::Text(fold),
            _ => *value,
        })))
    }

    /// Looks ahead at the rows of some days for keys that the table would take for one. A member that is there already
    /// keeps its key, and all other keys that clash are rejected.
    pub fn find_clashes(
        &self,
        database: &Database,
        date: Option<usize>,
        extract: &mut Extract,
        days: &[NaiveDate],
    ) -> Result<Clashes> {
        let mut clashes = Clashes::default();
        // For each key as the table compares it, the first exact key that was seen.
        let mut firsts = HashMap::new();
        if self.key.is_empty() {
            return Ok(clashes);
        }
        let mut guard = self.members.as_ref().map(|(stored, members)| (stored, members.lock()));
        let members = match &mut guard {
            Some((stored, members)) => {
                self.read_members(database, stored, members, extract, days)?;
                &mut **members
            }
            None => &mut Members::default(),
        };
        extract.preview(days, |_, row| {
            let key = self.key_of(date, &row);
            let exact = self.exact(date, &row);
            if row.is_filtered || key.iter().any(|value| value.is_null()) || members.exact.contains(&exact) {
                return Ok(());
            }
            let folded = self.folded(database, &key)?;
            let first = *firsts.entry(folded).or_insert(exact);
            if first != exact || members.folded.contains(&folded) {
                clashes.0.extend([first, exact]);
            }
            database.settings.interrupt.check()
        })?;
        if self.members.is_some() {
            for (folded, exact) in firsts {
                if !clashes.0.contains(&exact) {
                    members.folded.insert(folded);
                    members.exact.insert(exact);
                }
            }
        }
        Ok(clashes)
    }

    /// Reads the members that the input's keys may clash with. The table finds those of a few keys by its own collation.
    fn read_members(
        &self,
        database: &Database,
        stored: &StoredKeys,
        members: &mut Members,
        extract: &mut Extract,
        days: &[NaiveDate],
    ) -> Result<()> {
        if members.are_all {
            return Ok(());
        }
        let mut named = Keys::new();
        members.are_all = !stored.can_probe || extract.rows() > ALWAYS_PROBED as u64;
        if !members.are_all {
            extract.preview(days, |_, row| {
                let mut limits = self.columns.iter().filter(|limit| self.key.contains(&limit.field));
                members.are_all |= !limits.all(|limit| can_compare(&limit.found, row.values[limit.field]));
                named.insert(Value::packed(self.key_of(None, &row)));
                Ok(())
            })?;
        }
        // Folding may ask the server, which cannot be done in the midst of a query.
        let mut keys = Spool::default();
        if members.are_all {
            stored.read(database, None, &mut keys)?;
        } else {
            key_lists(&named).try_for_each(|list| stored.read(database, Some(&list), &mut keys))?;
        }
        self.add_members(database, keys, members)
    }

    /// Takes these packed natural keys for the dimension's, in place of those that its table has now.
    pub fn assume_members(&self, database: &Database, keys: Spool) -> Result<()> {
        let Some((_, members)) = &self.members else { return Ok(()) };
        let members = &mut *members.lock();
        *members = Members { are_all: true, ..Members::default() };
        self.add_members(database, keys, members)
    }

    fn add_members(&self, database: &Database, keys: Spool, members: &mut Members) -> Result<()> {
        let mut keys = keys.into_reader()?;
        while let Some(key) = keys.next()? {
            database.settings.interrupt.check()?;
            members.exact.insert(digest(unpack(key)));
            members.folded.insert(self.folded(database, &unpack(key).collect::<Vec<_>>())?);
        }
        Ok(())
    }
}

impl Clashes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
