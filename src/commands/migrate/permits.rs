//! The flags of `migrate`.

use crate::db::{Table, same_name, tables};
use crate::model::Warehouse;

/// What only a flag allows.
#[derive(Clone, Debug, Default)]
pub struct Permits {
    pub narrow: bool,
    /// Each as a table and one of its undeclared columns.
    pub drop_columns: Vec<(String, String)>,
    /// Each rename with the name of its table.
    pub rename_columns: Vec<(String, Rename)>,
    /// Tables that are copied even if their partitions would do.
    pub repartition: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rename {
    pub old: String,
    pub new: String,
}

/// The flags that name nothing which they could apply to.
pub fn misdirected(warehouse: &Warehouse, permits: &Permits) -> Vec<String> {
    let (all, mut mistakes) = (tables::all(warehouse), Vec::new());
    let find = |name: &str| all.iter().find(|table| table.name == name);
    let declares = |table: &Table, column: &str| table.column_names().any(|name| same_name(name, column));
    for (table, column) in &permits.drop_columns {
        match find(table).map(|table| declares(table, column)) {
            None => mistakes.push(format!("--drop-column: the warehouse file has no table `{table}`")),
            Some(true) => {
                mistakes.push(format!("--drop-column: take `{column}` out of the warehouse file first"))
            }
            Some(false) => {}
        }
    }
    for (table, Rename { old, new }) in &permits.rename_columns {
        match find(table).map(|table| declares(table, new) && !declares(table, old)) {
            None => mistakes.push(format!("--rename-column: the warehouse file has no table `{table}`")),
            Some(false) => mistakes.push(format!(
                "--rename-column: put `{new}` in place of `{old}` in the warehouse file first"
            )),
            Some(true) => {}
        }
    }
    let undated =
        permits.repartition.iter().filter(|name| find(name).is_none_or(|table| table.layout.is_none()));
    mistakes.extend(undated.map(|name| {
        format!("--repartition: `{name}` is no table of the warehouse file with a date to partition by")
    }));
    mistakes
}
