//! What `migrate` asks of a server.

use super::{
    Dialect, FoundColumn, Index, Partition, Query, Session, Sql, Table, TableLock, TableState, same_name,
};
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, OPEN};

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnChange {
    /// A new column always allows NULL, since the rows that are there have no value for it.
    Add(String, ColumnType),
    /// Changes a column's type or lets it hold NULL. All else about the column stays.
    Modify {
        name: String,
        kind: Option<ColumnType>,
        allows_null: bool,
    },
    Drop(String),
    /// The column's indexes follow it to its new name.
    Rename {
        old: String,
        new: String,
    },
}

/// A table, the copy that is to take its name, and the name that it gets in turn.
#[derive(Clone, Debug)]
pub struct Renaming {
    pub table: String,
    pub copy: String,
    pub old: String,
}

/// A table as it stands, and the partitions that its copy is to have.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub table: &'a Table,
    pub state: &'a TableState,
    pub copy: &'a str,
    pub date: &'a Column,
    pub partitions: &'a [Partition],
}

impl Blueprint<'_> {
    /// A unique key of a partitioned table must hold the partition column.
    pub fn key_lacks_date(&self) -> bool {
        let key = &self.state.primary_key;
        !key.is_empty() && !key.iter().any(|name| same_name(name, &self.date.name))
    }

    pub fn index_lacks_date(&self, index: &Index) -> bool {
        index.is_unique_without(&self.date.name)
    }
}

pub trait Altering {
    /// Why the server would refuse some of these changes. Each reads on from the table's name.
    fn change_obstacles(
        &self,
        _session: &mut Session,
        _table: &Table,
        _state: &TableState,
        _changes: &[ColumnChange],
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// The length of a text column in characters.
    fn length_of(&self, column: &str) -> Sql;

    /// What a partitioned copy could not have, or would leave behind. Each reads on from the table's name.
    fn copy_obstacles(&self, session: &mut Session, table: &str, state: &TableState) -> Result<Vec<String>>;
    /// Gives the table a row key where it stands, if the server would not let its rows be copied without one. The `state`
    /// then has that key too.
    fn key_before_copy(&self, _table: &str, _state: &mut TableState, _date: &Column) -> Vec<Sql> {
        Vec::new()
    }
    /// An empty table with the columns and the indexes of the one that it is to replace.
    fn create_copy(&self, session: &mut Session, blueprint: Blueprint) -> Result<Vec<Sql>>;
    /// Gives a row for each day, with the day as text, its number of rows, and a checksum of their `summed` columns
    /// that does not depend on the order of rows.
    fn census(&self, table: &str, date: &Column, summed: &[&FoundColumn]) -> Query;
    /// The session settings under which an INSERT takes every stored value as it is.
    fn verbatim(&self) -> Option<TableLock> {
        None
    }
    /// Waits for the table's writers, and keeps new ones out until its name has gone. What outlasts the session is
    /// lifted by `after_swap`.
    fn fence(&self, names: &Renaming) -> TableLock;
    /// The statements that give the copy the table's name. They run behind the fence. If they break off, the table
    /// either has its name still, or lacks only `rename`.
    fn swap_names(&self, session: &mut Session, names: &Renaming) -> Result<Vec<Sql>>;
    /// What is left to do once a table has the name, whether that is the copy or the one that had it before.
    fn after_swap(&self, _session: &mut Session, _names: &Renaming) -> Result<Vec<Sql>> {
        Ok(Vec::new())
    }
    /// What `after_swap` will give once the copy has the name. It is for a plan, so the copy need not exist yet.
    fn after_planned_swap(
        &self,
        _session: &mut Session,
        _blueprint: Blueprint,
        _names: &Renaming,
    ) -> Result<Vec<Sql>> {
        Ok(Vec::new())
    }
    /// The state of a table or a copy that has just been created, and for which these partitions were wanted.
    fn state_when_new(&self, table: &Table, partitions: &[Partition]) -> TableState {
        TableState { partitions: partitions.to_vec(), ..TableState::new(table) }
    }
}

impl dyn Dialect + '_ {
    /// Days that end at `OPEN` have no end, and so take the current versions too.
    fn between(&self, date: &Column, days: DateRange) -> Sql {
        let name = self.name(&date.name);
        let from = format!("{name} >= {}", self.start_of(date, days.start));
        if days.end < OPEN { format!("{from} AND {name} < {}", self.start_of(date, days.end)) } else { from }
    }

    /// Gives the copy the table's rows of these days in place of its own. The statements belong in one transaction.
    pub fn copy_days(
        &self,
        Blueprint { table, state, copy, date, .. }: Blueprint,
        days: DateRange,
    ) -> Vec<Sql> {
        let columns = self.names(state.stored_columns().map(|column| &column.name));
        let from = self.table(&table.name);
        let to = self.table(copy);
        let chosen = self.between(date, days);
        vec![
            format!("DELETE FROM {to} WHERE {chosen}"),
            format!("INSERT INTO {to} ({columns}) SELECT {columns} FROM {from} WHERE {chosen}"),
        ]
    }

    /// Counts the rows that a text or an exact number of this type could not hold. `length` is the expression for the
    /// column's length.
    pub fn count_misfits(&self, table: &str, column: &Column, length: &str) -> Query {
        let name = self.name(&column.name);
        let outside = |lowest: i128, end: i128, scale: u8| {
            format!("{name} < {lowest} OR {name} >= {end} OR {name} <> ROUND({name}, {scale})")
        };
        let misfit = match column.kind {
            ColumnType::Varchar(most) => format!("{length} > {most}"),
            ColumnType::Decimal { precision, scale } => {
                let end = 10_i128.pow((precision - scale).into());
                format!("ABS({name}) >= {end} OR {name} <> ROUND({name}, {scale})")
            }
            ColumnType::Bool => outside(0, 2, 0),
            ColumnType::Int => outside(-(1 << 31), 1 << 31, 0),
            _ => outside(-(1 << 63), 1 << 63, 0),
        };
        let sql = format!("SELECT COUNT(*) FROM {} WHERE {misfit}", self.table(table));
        Query::new(sql, vec![ColumnType::Bigint])
    }
}
