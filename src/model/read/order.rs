//! Reads `after` and `after_load`, and finds the tables that each query reads.

use crate::error::Result;
use crate::model::document::{Node, advice};
use crate::model::keys::table::SequenceKeys;
use crate::model::{Graph, Read, Supply, Warehouse};

/// Adds the edges between the warehouse's tables. `declared` has the node of each table or staging input, with its keys.
pub fn read(warehouse: &mut Warehouse, declared: &[(&Node, SequenceKeys)]) -> Result<()> {
    let mut reads: Vec<_> =
        warehouse.sources().flat_map(|(table, source)| warehouse.find_reads(table, source)).collect();
    for (node, keys) in declared {
        for name in keys.after.list() {
            let Some(input) = warehouse.table_named(name) else {
                let names: Vec<_> =
                    warehouse.table_names().map(|table| warehouse.declared_name(table)).collect();
                return Err(name.error(format!("there is no table `{}`", name.value), advice(name, names)));
            };
            for reader in waiting_for(warehouse, node.key()) {
                if reader == input {
                    return Err(name.error(
                        format!("{} cannot come after itself", name.value),
                        "to read its earlier days, name it in the query itself",
                    ));
                }
                reads.push(Read { reader: reader.into(), input: input.into(), is_of_own_day: false });
            }
        }
        let statements: Vec<_> = keys.after_load.list().iter().map(|sql| sql.value.clone()).collect();
        match warehouse.table_named(node.key()).map(str::to_owned) {
            Some(table) if !statements.is_empty() => drop(warehouse.after_load.insert(table, statements)),
            Some(_) => {}
            None => keys
                .after_load
                .forbid("is not for a staging input, which is never published", "remove the key")?,
        }
    }
    for read in reads {
        match warehouse
            .reads
            .iter_mut()
            .find(|known| known.reader == read.reader && known.input == read.input)
        {
            Some(known) => known.is_of_own_day &= read.is_of_own_day,
            None => warehouse.reads.push(read),
        }
    }
    refuse_own_days(warehouse, declared)?;
    refuse_circle(warehouse, declared)
}

/// The dimensions and facts that wait when the table or the staging input with this name does.
fn waiting_for<'a>(warehouse: &'a Warehouse, name: &str) -> Vec<&'a str> {
    if let Some(table) = warehouse.table_named(name) {
        return vec![warehouse.loaded_as(table)];
    }
    let lands_it = |supply: &Supply| matches!(supply, Supply::Query(query) if query.staged.iter().any(|staged| staged.name == name));
    let readers =
        warehouse.sources().filter(|(_, source)| source.inputs.iter().any(|input| lands_it(&input.supply)));
    readers.map(|(table, _)| table).collect()
}

fn node_of<'a>(warehouse: &Warehouse, declared: &[(&'a Node, SequenceKeys)], table: &str) -> &'a Node {
    let name = warehouse.declared_name(table);
    declared.iter().find(|(node, _)| node.key() == name).expect("the table is declared").0
}

fn refuse_own_days(warehouse: &Warehouse, declared: &[(&Node, SequenceKeys)]) -> Result<()> {
    for (table, source) in warehouse.sources() {
        if let Some(remedy) = warehouse.remedy_for_own_day(table, source) {
            let cause =
                format!("the query of {table} reads that table, and a rerun could count the day's old rows");
            return Err(node_of(warehouse, declared, table).key_error(cause, remedy));
        }
    }
    Ok(())
}

fn refuse_circle(warehouse: &Warehouse, declared: &[(&Node, SequenceKeys)]) -> Result<()> {
    let Some(circle) = Graph::of(warehouse).circle() else { return Ok(()) };
    let names: Vec<_> = circle.iter().map(|table| warehouse.declared_name(table)).collect();
    Err(node_of(warehouse, declared, circle[0]).key_error(
        format!("these tables are built on each other in a circle: {}", names.join(" needs ")),
        "a table may read only its own earlier days; to read the rows as they were before the run, give the query a `url`",
    ))
}
