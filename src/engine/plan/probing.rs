//! Whether a query can ask a table for rows by their key, and be sure to get them all.

use crate::db::{TableState, same_name};
use crate::model::{Column, ColumnType, Dimension};

/// Whether an index finds a dimension's rows by their natural key.
pub fn can_probe(dimension: &Dimension, state: &TableState) -> bool {
    let key: Vec<_> = dimension.key_columns().map(|column| column.name.as_str()).collect();
    has_index_on(state, true, &key, Some(&dimension.versions.to.name))
        && dimension.key_columns().all(|column| equals_its_literal(column, state))
}

/// Whether an index starts with all columns of the `key`, among which it may have one that is `fixed` to a single value.
pub(super) fn has_index_on(
    state: &TableState,
    indexes_primary_key: bool,
    key: &[&str],
    fixed: Option<&str>,
) -> bool {
    let is_key = |name: &&str| key.iter().any(|part| same_name(part, name));
    let leads = |name: &&str| is_key(name) || fixed.is_some_and(|fixed| same_name(fixed, name));
    let plain = state.indexes.iter().filter(|index| index.parts.iter().all(|part| part.expression.is_none()));
    let primary_key = indexes_primary_key.then(|| state.primary_key.iter().map(String::as_str).collect());
    let mut indexes = plain.map(|index| index.columns().collect::<Vec<_>>()).chain(primary_key);
    indexes.any(|names| names.into_iter().take_while(leads).filter(is_key).count() == key.len())
}

/// Whether each value that the loader reads from the column is found by its literal.
fn equals_its_literal(column: &Column, state: &TableState) -> bool {
    state.column(&column.name).is_some_and(|found| match column.kind {
        ColumnType::Double | ColumnType::LongText => false,
        // The loader does not see a time of day there.
        ColumnType::Date => !found.takes(ColumnType::Timestamp),
        _ => true,
    })
}
