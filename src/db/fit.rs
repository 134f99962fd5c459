//! How a table's keys and columns differ from those that the warehouse file gives it.

use std::collections::BTreeSet;
use std::fmt;

use super::{Fill, FoundColumn, Index, Role, Table, TableState, same_name};
use crate::model::{Column, ColumnType, MAX_PRECISION, Value};

/// What keeps a table from being loaded as it stands.
pub struct Flaw {
    pub table: String,
    /// The rest of a sentence that starts with the table's name.
    pub problem: String,
    /// Whether the problem names `migrate` as its remedy.
    pub is_for_migrate: bool,
}

impl Flaw {
    pub fn new(table: &str, problem: impl Into<String>) -> Self {
        Self { table: table.to_owned(), problem: problem.into(), is_for_migrate: false }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.table, self.problem)
    }
}

/// Says how the table's unique key differs from the declared one, if it does. Under another `key`, stored members would
/// be merged or taken for new ones. A table need not enforce its key, since the loader does.
pub fn keys(table: &Table, state: &TableState) -> Option<String> {
    let is_declared = |name: &str| table.column_names().any(|column| same_name(column, name));
    let unique = state.indexes.iter().filter(|index| index.unique).map(|index| index.columns().collect());
    let mut enforced: Vec<Vec<_>> =
        unique.chain([state.primary_key.iter().map(String::as_str).collect()]).collect();
    // Days and versions tell rows apart under any key.
    let validity = table.versions.iter().flat_map(|versions| versions.columns());
    let mut beside: Vec<_> = validity
        .chain(table.layout.iter().map(|layout| &layout.column))
        .map(|column| column.name.as_str())
        .collect();
    let mut declared: Vec<_> = table.primary_key.iter().map(String::as_str).collect();
    if table.role == Role::Dimension {
        enforced.retain(|key| !key.iter().any(|name| same_name(name, declared[0])));
        declared = table.indexes.iter().filter(|index| index.unique).flat_map(Index::columns).collect();
    } else if declared.is_empty() {
        // An aggregate's groups may be too wide or too empty for a key of flatload's.
        if table.role != Role::Fact {
            enforced.clear();
        }
        beside.clear();
    }
    enforced.retain(|key| !key.is_empty() && key.iter().all(|name| is_declared(name)));
    let essence = |key: &[&str]| -> BTreeSet<_> {
        key.iter()
            .filter(|name| !beside.iter().any(|ignored| same_name(ignored, name)))
            .map(|name| name.to_uppercase())
            .collect()
    };
    // Versions may be numbered within their member.
    let has_own_versions = table.versions.is_some() && state.adopt(table.clone()).is_adopted;
    let serves = |key: &Vec<&str>| {
        if has_own_versions {
            essence(key).is_superset(&essence(&declared))
        } else {
            essence(key) == essence(&declared)
        }
    };
    if enforced.iter().any(serves) {
        return None;
    }
    let found = enforced.last()?.join(", ").to_lowercase();
    let declared = declared.join(", ");
    Some(match table.role {
        Role::Dimension => {
            format!("has no unique index on ({declared}), so `key` is not the one that it was made with")
        }
        _ => format!("has the key ({found}), but the warehouse file gives ({declared})"),
    })
}

/// Whether the table's column holds what the warehouse file declares. Where flatload chooses the type, as for keys and
/// measures, the table may have chosen another that is as exact.
pub fn fits(table: &Table, column: &Column, found: &FoundColumn) -> bool {
    let is_aggregate = table.role.is_aggregate();
    let is_key = table.references.iter().any(|to| to.column == column.name)
        || table.role == Role::Dimension && table.primary_key[0] == column.name;
    let is_validity =
        table.versions.iter().any(|versions| versions.from == *column || versions.to == *column);
    match column.kind {
        ColumnType::Double if is_aggregate && found.room != Default::default() => false,
        kind if found.takes(kind) => true,
        ColumnType::Bigint => (is_key || is_aggregate) && found.is_whole_number(),
        ColumnType::Decimal { precision: MAX_PRECISION, scale: needed } if is_aggregate => {
            needed == 0 && found.is_whole_number()
                || found
                    .kinds
                    .iter()
                    .any(|kind| matches!(kind, ColumnType::Decimal { scale, .. } if *scale >= needed))
        }
        ColumnType::Date => is_validity && found.takes(ColumnType::Timestamp),
        _ => false,
    }
}

pub fn columns(table: &Table, state: &TableState) -> Vec<Flaw> {
    let for_migrate = |problem: String, remedy: &str| match table.role {
        Role::Input => Flaw::new(&table.name, problem),
        _ => Flaw {
            is_for_migrate: true,
            ..Flaw::new(&table.name, format!("{problem}; `flatload migrate` {remedy}"))
        },
    };
    let compare = |column @ Column { name, kind, .. }: &Column| match state.column(name) {
        None if state.undeclared(table).next().is_some() => {
            Some(for_migrate(format!("has no column `{name}`"), "adds it, or renames another"))
        }
        None => Some(for_migrate(format!("has no column `{name}`"), "adds it")),
        // The server derives a view's types from its query.
        Some(_) if state.is_view => None,
        Some(found) if found.is_generated() => Some(Flaw::new(
            &table.name,
            format!("computes the column `{name}` by itself; leave it out of the warehouse file"),
        )),
        Some(found) if !fits(table, column, found) => Some(for_migrate(
            format!("has a column `{name}` that is not a {kind}, but {}", found.stored),
            "shows how to change it",
        )),
        Some(_) => None,
    };
    // A column that an aggregate no longer declares would leave its new rows grouped unlike the old ones.
    let is_needed = |found: &&FoundColumn| match table.role {
        Role::Fact | Role::Dimension => found.needs_value(),
        Role::Input => true,
        _ => found.fill == Fill::Nothing,
    };
    let lacking = state.undeclared(table).filter(is_needed).map(|found| {
        let problem =
            format!("has a column `{}` that the warehouse file lacks, and that has no default", found.name);
        for_migrate(problem, "can drop it")
    });
    table.columns.iter().filter_map(compare).chain(lacking).collect()
}

/// Whether the server can compare the column with the value. It refuses letters that the column's character set lacks, and
/// moments outside its range.
pub fn can_compare(column: &FoundColumn, value: Value) -> bool {
    match value {
        Value::Text(text) => {
            let is_unicode = column.collation.as_ref().is_none_or(|name| name.starts_with("utf8mb4"));
            text.is_ascii() || is_unicode && !column.is_national
        }
        Value::Timestamp(_) => column.room.fit(value).is_some(),
        _ => true,
    }
}
