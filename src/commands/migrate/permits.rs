//! The flags of `migrate`.

use crate::db::{Table, same_name, tables};
use crate::model::Warehouse;

/// The changes that `migrate` makes only when a flag allows them.
#[derive(Clone, Debug, Default)]
pub struct Permits {
    pub narrow: bool,
    /// Each is a table and one of its undeclared columns.
    pub drop_columns: Vec<(String, String)>,
    /// Each rename comes after the name of its table.
    pub rename_columns: Vec<(String, Rename)>,
    /// These tables are copied even if their partitions would do.
    pub repartition: Vec<String>,
}

impl Permits {
    /// Whether `--drop-column` names this column.
    pub fn drops(&self, table: &str, column: &str) -> bool {
        self.drop_columns.iter().any(|(named_table, named)| named_table == table && same_name(named, column))
    }

    /// The renames that `--rename-column` asks for in this table.
    pub fn renames_in<'a>(&'a self, table: &'a str) -> impl Iterator<Item = &'a Rename> {
        self.rename_columns
            .iter()
            .filter(move |(named_table, _)| named_table == table)
            .map(|(_, rename)| rename)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rename {
    pub old: String,
    pub new: String,
}

/// Gives a message for each flag that names nothing which it could apply to.
pub fn misdirected(warehouse: &Warehouse, permits: &Permits) -> Vec<String> {
    let all = tables::all(warehouse);
    let find = |name: &str| all.iter().find(|table| table.name == name);
    let declares = |table: &Table, column: &str| table.column_names().any(|name| same_name(name, column));
    let mut mistakes = Vec::new();
    for (name, column) in &permits.drop_columns {
        match find(name) {
            None => mistakes.push(format!("--drop-column: the warehouse file has no table `{name}`")),
            Some(table) if declares(table, column) => {
                mistakes.push(format!("--drop-column: take `{column}` out of the warehouse file first"))
            }
            Some(_) => {}
        }
    }
    for (name, Rename { old, new }) in &permits.rename_columns {
        match find(name) {
            None => mistakes.push(format!("--rename-column: the warehouse file has no table `{name}`")),
            Some(table) if !declares(table, new) || declares(table, old) => mistakes.push(format!(
                "--rename-column: put `{new}` in place of `{old}` in the warehouse file first"
            )),
            Some(_) => {}
        }
    }
    let undated =
        permits.repartition.iter().filter(|name| find(name).is_none_or(|table| table.layout.is_none()));
    mistakes.extend(undated.map(|name| {
        format!("--repartition: `{name}` is no table of the warehouse file with a date to partition by")
    }));
    mistakes
}
