//! Finds which of a table's columns `migrate` gives another name, so that their values stay with them.

use super::permits::{Permits, Rename};
use crate::db::conversion::holds_values_of;
use crate::db::{FoundColumn, Table, TableState, same_name};
use crate::model::{Column, Field, Origin, Warehouse, are_alike};

/// `earlier` has the renames of the tables before this one, each after its table's name.
pub fn renames(
    warehouse: &Warehouse,
    table: &Table,
    state: &TableState,
    permits: &Permits,
    earlier: &[(String, Rename)],
) -> Vec<Rename> {
    let mut candidates: Vec<_> = permits.renames_in(&table.name).cloned().collect();
    for (source, rename) in earlier {
        if groups_by_columns_of(warehouse, &table.name, source) {
            candidates.push(rename.clone());
        }
    }
    for column in &table.columns {
        let fitting =
            former_columns(warehouse, table, state, column).filter(|found| holds_values_of(column, found));
        if let [only] = fitting.collect::<Vec<_>>()[..] {
            candidates.push(Rename { old: only.name.clone(), new: column.name.clone() });
        }
    }
    // A column that keeps another's previous value follows that column.
    let of_previous = |Rename { old, new }: &Rename| Rename {
        old: format!("previous_{old}"),
        new: format!("previous_{new}"),
    };
    candidates.extend(candidates.iter().map(of_previous).collect::<Vec<_>>());
    let mut renames: Vec<Rename> = Vec::new();
    for Rename { old, new } in candidates {
        let found = state
            .undeclared(table)
            .find(|found| same_name(&found.name, &old) && !permits.drops(&table.name, &old));
        let lacking = table.column_names().find(|name| same_name(name, &new) && state.column(name).is_none());
        if let Some((found, new)) = found.zip(lacking)
            && renames.iter().all(|other| other.old != found.name && other.new != new)
        {
            renames.push(Rename { old: found.name.clone(), new: new.to_owned() });
        }
    }
    renames
}

/// The undeclared columns that have one of the names in the column's `from`, and so may be this column under an old name.
pub fn former_columns<'s>(
    warehouse: &Warehouse,
    table: &'s Table,
    state: &'s TableState,
    column: &Column,
) -> impl Iterator<Item = &'s FoundColumn> {
    let names = field_of(warehouse, &table.name, &column.name).map_or(&[][..], |field| &field.from);
    state.undeclared(table).filter(move |found| names.iter().any(|name| are_alike(name, &found.name)))
}

/// The input field of a column that holds just what its input column has. None for a computed or mapped column.
fn field_of<'w>(warehouse: &'w Warehouse, table: &str, column: &str) -> Option<&'w Field> {
    let position_in = |columns: &[Column]| columns.iter().position(|declared| declared.name == column);
    let field = if let Some(dimension) = warehouse.dimensions.iter().find(|dimension| dimension.name == table)
    {
        let position = position_in(&dimension.columns)?;
        if !dimension.treatments[position].is_declared() {
            return None;
        }
        &dimension.source.fields[position]
    } else {
        let fact = warehouse.facts.iter().find(|fact| fact.name == table)?;
        let Origin::Field(field) = fact.origins[position_in(&fact.columns)?] else { return None };
        &fact.source.fields[field]
    };
    if field.derived.is_none() { Some(field) } else { None }
}

/// An aggregate's groups have the names that they have in its fact, or in a dimension behind a lookup.
fn groups_by_columns_of(warehouse: &Warehouse, table: &str, source: &str) -> bool {
    let Some(fact) = warehouse.fact_of(table) else { return false };
    fact.summaries().filter(|aggregate| aggregate.name == table).any(|aggregate| {
        fact.name == source
            || aggregate
                .attributes
                .iter()
                .any(|attribute| warehouse.dimensions[attribute.dimension].name == source)
    })
}
