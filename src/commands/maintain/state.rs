//! What the parts of `maintain` ask of a table's state, and what they say when it is not as expected.

use crate::db::{Partition, Session, Table, TableState};
use crate::error::{Error, Result};
use crate::model::Period;

pub fn has_daily_partitions(table: &Table) -> bool {
    table.layout.as_ref().is_some_and(|layout| layout.period == Period::Day)
}

/// The partitions of a dimension's closed versions, if they are to be wide and the server can regroup them.
pub fn wide_partitions<'a>(table: &Table, state: &'a TableState) -> Option<&'a [Partition]> {
    state
        .wide_partitions(table)
        .filter(|_| state.partitioning.as_ref().is_some_and(|ranges| ranges.can_split))
}

pub fn read_state(session: &mut Session, table: &Table) -> Result<TableState> {
    session.describe_declared(table, None)?.ok_or_else(|| absent(&table.name))
}

pub fn absent(table: &str) -> Error {
    Error::invalid(format!("the table {table} does not exist")).with_remedy("run `flatload init`")
}

/// An earlier action that was withheld has not made the partitions, or another program has altered the table.
pub fn partitions_changed(table: &str) -> Error {
    Error::busy(format!("{table} lacks partitions that the plan has counted on"))
        .with_remedy("run the same command again")
}
