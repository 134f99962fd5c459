//! The scratch tables' rows as a reader finds them, and how they compare with the known answers.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::days::{LAST_SPACE, expected};
use crate::db::probe::expect;
use crate::db::{Database, Role, Select};
use crate::error::{Error, Result};
use crate::model::{PARKED, VALID_FROM};
use crate::tools::scratch::Scratch;

const MAX_ROWS_SHOWN: usize = 3;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// The surrogate keys that the row holds.
    pub keys: Vec<String>,
    /// The row in the form of the known answers.
    pub text: String,
    /// The row with keys in place of members, whose names change as a version is taken back.
    stored: String,
}

pub struct Contents {
    /// Each table's sorted rows, by its short name.
    pub tables: IndexMap<String, Vec<Row>>,
    /// The versions that a rerun is taking back. They are valid on no day, and so left out of `tables`.
    parked: usize,
}

impl Contents {
    /// Fails if a fact points at a dimension row that is not there.
    pub fn read(scratch: &Scratch, database: &Database) -> Result<Self> {
        let mut session = database.session()?;
        let mut tables = IndexMap::new();
        let mut members = HashMap::new();
        let mut parked = 0;
        for (short, table) in scratch.tables() {
            let columns: Vec<_> = table.column_names().collect();
            let position = |name: &str| columns.iter().position(|column| *column == name);
            let query = database.dialect().select(&table, Select { columns: &columns, ..Select::default() });
            let mut rows = Vec::new();
            for mut cells in session
                .collect(&query, |row| Some(row.iter().map(ToString::to_string).collect::<Vec<_>>()))?
            {
                let mut keys = Vec::new();
                let stored = cells.join("|");
                for reference in &table.references {
                    let cell = &mut cells[position(&reference.column).expect("a lookup is a column")];
                    let dangling = || {
                        Error::found(format!(
                            "{short} points at key {cell} of {}, which is not there",
                            reference.dimension
                        ))
                    };
                    let member = members
                        .get(&(reference.dimension.clone(), cell.clone()))
                        .cloned()
                        .ok_or_else(dangling)?;
                    keys.push(std::mem::replace(cell, member));
                }
                if table.role == Role::Dimension {
                    let since = position(VALID_FROM).map(|at| cells[at].clone());
                    let member = since.iter().fold(cells[1].clone(), |key, day| format!("{key}@{day}"));
                    members.insert((table.name.clone(), cells[0].clone()), member);
                    if since == Some(PARKED.to_string()) {
                        parked += 1;
                        continue;
                    }
                    keys.push(cells.remove(0));
                }
                rows.push(Row { text: cells.join("|").replace(LAST_SPACE, " "), keys, stored });
            }
            rows.sort();
            tables.insert(short, rows);
        }
        Ok(Self { tables, parked })
    }

    pub fn texts(&self, table: &str) -> Vec<String> {
        self.tables[table].iter().map(|row| row.text.clone()).collect()
    }

    /// Whether the table has the same rows under the same keys in both.
    pub fn agrees(&self, other: &Self, table: &str) -> bool {
        let [these, others] = [self, other].map(|side| side.tables[table].iter().map(|row| &row.stored));
        these.collect::<BTreeSet<_>>() == others.collect()
            && self.tables[table].len() == other.tables[table].len()
    }

    /// The table must hold the known answers for this many days.
    pub fn check(&self, table: &str, days: usize) -> Result<()> {
        same_rows(table, self.texts(table), expected(table, days))
    }

    pub fn check_all(&self, days: usize) -> Result<()> {
        expect("versions left half taken back", self.parked, 0)?;
        self.tables.keys().try_for_each(|table| self.check(table, days))
    }
}

pub fn same_rows(table: &str, mut surplus: Vec<String>, mut missing: Vec<String>) -> Result<()> {
    missing
        .retain(|row| surplus.iter().position(|found| found == row).map(|at| surplus.remove(at)).is_none());
    if surplus.is_empty() && missing.is_empty() {
        return Ok(());
    }
    let [surplus, missing] = [&surplus, &missing].map(|rows| &rows[..rows.len().min(MAX_ROWS_SHOWN)]);
    Err(Error::found(format!("{table} lacks {missing:?}, and has {surplus:?}")))
}
