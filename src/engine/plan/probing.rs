//! Whether a query can ask a table for rows by their key, and be sure to get them all.

use crate::db::{TableState, same_name};
use crate::model::{Column, ColumnType, Dimension};

/// Whether an index finds a dimension's rows by their natural key.
pub fn can_probe(dimension: &Dimension, state: &TableState) -> bool {
    let is_key = |name: &str| dimension.key_columns().any(|column| same_name(&column.name, name));
    let leads = |name: &&str| is_key(name) || same_name(name, &dimension.versions.to.name);
    let starts_with_key = |names: Vec<&str>| {
        names.into_iter().take_while(leads).filter(|name| is_key(name)).count() == dimension.source.key.len()
    };
    let plain = state.indexes.iter().filter(|index| index.parts.iter().all(|part| part.expression.is_none()));
    let primary_key = state.primary_key.iter().map(String::as_str).collect();
    plain.map(|index| index.columns().collect()).chain([primary_key]).any(starts_with_key)
        && dimension.key_columns().all(|column| equals_its_literal(column, state))
}

/// Whether each value that the loader reads from the column is found by its literal.
pub fn equals_its_literal(column: &Column, state: &TableState) -> bool {
    state.column(&column.name).is_some_and(|found| match column.kind {
        ColumnType::Double | ColumnType::LongText => false,
        // The loader does not see a time of day there.
        ColumnType::Date => !found.takes(ColumnType::Timestamp),
        _ => true,
    })
}
