//! Which of a table's columns `migrate` gives another name, so that their values stay with them.

use super::permits::{Permits, Rename};
use crate::db::conversion::holds_values_of;
use crate::db::{FoundColumn, Table, TableState, same_name};
use crate::model::{Column, Field, Origin, Treatment, Warehouse, are_alike};

/// `followed` has the renames of the tables before this one, each after its table's name.
pub fn renames(
    warehouse: &Warehouse,
    table: &Table,
    state: &TableState,
    permits: &Permits,
    followed: &[(String, Rename)],
) -> Vec<Rename> {
    let is_dropped = |name: &str| {
        permits.drop_columns.iter().any(|(own, column)| *own == table.name && same_name(column, name))
    };
    let asked = permits.rename_columns.iter().filter(|(own, _)| *own == table.name);
    let inherited =
        followed.iter().filter(|(source, _)| groups_by_columns_of(warehouse, &table.name, source));
    let mut wishes: Vec<_> = asked.chain(inherited).map(|(_, rename)| rename.clone()).collect();
    for column in &table.columns {
        let fitting =
            namesakes(warehouse, table, state, column).filter(|found| holds_values_of(column, found));
        if let [only] = fitting.collect::<Vec<_>>()[..] {
            wishes.push(Rename { old: only.name.clone(), new: column.name.clone() });
        }
    }
    let of_previous = |Rename { old, new }: &Rename| Rename {
        old: format!("previous_{old}"),
        new: format!("previous_{new}"),
    };
    wishes.extend(wishes.iter().map(of_previous).collect::<Vec<_>>());
    let mut renames: Vec<Rename> = Vec::new();
    for Rename { old, new } in wishes {
        let found = state.undeclared(table).find(|found| same_name(&found.name, &old) && !is_dropped(&old));
        let lacking = table.column_names().find(|name| same_name(name, &new) && state.column(name).is_none());
        if let Some((found, new)) = found.zip(lacking)
            && renames.iter().all(|other| other.old != found.name && other.new != new)
        {
            renames.push(Rename { old: found.name.clone(), new: new.to_owned() });
        }
    }
    renames
}

/// The undeclared columns that have one of the names in the column's `from`.
pub fn namesakes<'s>(
    warehouse: &Warehouse,
    table: &'s Table,
    state: &'s TableState,
    column: &Column,
) -> impl Iterator<Item = &'s FoundColumn> {
    let names = field_of(warehouse, &table.name, &column.name).map_or(&[][..], |field| &field.from);
    state.undeclared(table).filter(move |found| names.iter().any(|name| are_alike(name, &found.name)))
}

/// For a column that holds just what its input column has.
fn field_of<'w>(warehouse: &'w Warehouse, table: &str, column: &str) -> Option<&'w Field> {
    let field = if let Some(dimension) = warehouse.dimensions.iter().find(|own| own.name == table) {
        let position = dimension.columns.iter().position(|own| own.name == column)?;
        Treatment::is_declared(dimension.treatments[position]).then(|| &dimension.source.fields[position])?
    } else {
        let fact = warehouse.facts.iter().find(|own| own.name == table)?;
        let Origin::Field(field) = fact.origins[fact.columns.iter().position(|own| own.name == column)?]
        else {
            return None;
        };
        &fact.source.fields[field]
    };
    field.derived.is_none().then_some(field)
}

/// An aggregate's groups have the names that they have in its fact, or in a dimension behind a lookup.
fn groups_by_columns_of(warehouse: &Warehouse, table: &str, source: &str) -> bool {
    let Some(fact) = warehouse.fact_of(table) else { return false };
    fact.summaries().filter(|aggregate| aggregate.name == table).any(|aggregate| {
        fact.name == source
            || aggregate.attributes.iter().any(|own| warehouse.dimensions[own.dimension].name == source)
    })
}
