//! What differs between servers, rendered to SQL without any I/O.

use std::time::Duration;

use chrono::NaiveDate;

use super::row_sql::RowSql;
use super::{Capabilities, Index, Partition, Publisher, Readers, Swap, Table, TableState};
use crate::model::{Column, ColumnType, DateRange, Rows, Value};

pub type Sql = String;

#[derive(Clone, Debug)]
pub struct Query {
    pub sql: Sql,
    /// The types to read the result's columns as.
    pub types: Vec<ColumnType>,
    /// The texts for the markers `:1`, `:2` and so on. Only a back end's own queries have any.
    pub binds: Vec<String>,
}

impl Query {
    pub fn new(sql: impl Into<Sql>, types: Vec<ColumnType>) -> Self {
        Self { sql: sql.into(), types, binds: Vec::new() }
    }
}

/// The statements that take and release a lock on whole tables which outlasts DDL. Session settings that must be taken
/// back afterwards have the same form.
pub struct TableLock {
    pub take: Vec<Sql>,
    pub release: Vec<Sql>,
}

/// What a row of a dimension's stage asks to be done to the dimension. The kinds of change are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Delete,
    /// Gives a version of an adopted dimension other values and an end.
    Rewrite,
    /// Ends a current version at the row's `valid_to`.
    Close,
    Overwrite,
    /// Makes a version current again. Its member's other versions are closed by then. For an adopted dimension, the
    /// stage's row has the version's new values. For any other, it has only the surrogate key and the stored dates.
    Reopen,
    Insert,
    /// Deletes the row once no fact points at it.
    Retract,
}

impl Change {
    /// The order in which a delta's rows are applied.
    pub const IN_ORDER: [Self; 7] = [
        Self::Delete,
        Self::Rewrite,
        Self::Close,
        Self::Overwrite,
        Self::Reopen,
        Self::Insert,
        Self::Retract,
    ];
    pub const COLUMN: &str = "flatload_change";
    /// The code of a row that asks for nothing, and only shows what an overwrite replaced.
    pub const BEFORE: &str = "B";

    pub fn code(self) -> &'static str {
        match self {
            Self::Delete => "D",
            Self::Rewrite => "W",
            Self::Close => "C",
            Self::Reopen => "O",
            Self::Overwrite => "U",
            Self::Insert => "I",
            Self::Retract => "R",
        }
    }
}

/// Renders SQL for one kind of server. A method's default suits a server that needs nothing special there.
pub trait Dialect: Send + Sync {
    fn capabilities(&self) -> Capabilities;
    fn publisher(&self) -> &dyn Publisher;
    fn row_sql(&self) -> &dyn RowSql;

    /// Quotes the name of a column or an index.
    fn name(&self, name: &str) -> Sql;
    /// Quotes the name of a table, with its schema where that is needed.
    fn table(&self, name: &str) -> Sql;
    /// What the catalogue calls an index that flatload makes.
    fn stored_index_name(&self, _table: &str, index: &str) -> String {
        index.to_owned()
    }
    fn literal(&self, value: Value) -> Sql;
    /// What the catalogue will call a column or a partition that is given this name.
    fn stored_name(&self, name: &str) -> String {
        name.to_owned()
    }
    /// The clause that ends a query after `count` rows.
    fn first_rows(&self, count: u64) -> Sql;
    /// The day that a date or timestamp column holds, without any time.
    fn day_of(&self, column: &Column) -> Sql;
    fn days_after(&self, day: &str, count: &str) -> Sql;
    /// Makes an integer into an operand that cannot overflow.
    fn widened(&self, number: Sql) -> Sql {
        number
    }
    /// Makes a text into an operand that compares exactly, whatever the collation of the other one.
    fn exact_text(&self, text: Sql) -> Sql {
        text
    }
    /// Makes a text of any character set into an operand that compares as a column does. A column without a `collation`
    /// compares exactly.
    fn collated(&self, text: Sql, _collation: Option<&str>) -> Sql {
        text
    }
    /// Sums a column to the last digit. The result is one number, or several terms with spaces between them.
    fn exact_sum(&self, column: &Column) -> Sql {
        format!("SUM({})", self.name(&column.name))
    }
    /// Takes a sequence's next number. None where the server has no sequences.
    fn next_in_sequence(&self, sequence: &str) -> Option<Query>;
    /// Takes every number after the one that was `drawn`, up to `last`.
    fn advance_sequence(&self, sequence: &str, drawn: i64, last: i64) -> Query;
    /// Why this server cannot hold the table, or cannot load it as it stands.
    fn obstacles(&self, _table: &Table, _state: Option<&TableState>) -> Vec<String> {
        Vec::new()
    }

    /// Readies a session for a user's query. The statements run in a transaction that has done nothing yet.
    fn user_session(&self, lock_wait: Duration, is_read_only: bool) -> Vec<Sql>;
    /// Sets the session's time zone to a name or an offset. The statement fails if the server does not know the zone.
    fn set_zone(&self, zone: &str) -> Sql;

    /// Writes the statements as a file for the server's own client.
    fn script(&self, statements: &[Sql]) -> String;

    fn create_table(&self, table: &Table) -> Vec<Sql>;
    fn create_index(&self, table: &Table, index: &Index) -> Vec<Sql>;
    fn drop_table(&self, name: &str) -> Sql;
    fn rename(&self, table: &str, to: &str) -> Sql;

    /// Makes a partition end at each `needed` bound, and at those `ahead` where that saves later DDL.
    fn add_partitions(
        &self,
        table: &Table,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<Sql>;
    /// Lets the table take rows of days after its last partition.
    fn add_catch_all(&self, _table: &str, _state: &TableState) -> Vec<Sql> {
        Vec::new()
    }
    /// Makes adjacent partitions into fewer, of which the last has the same bound.
    fn merge_partitions(
        &self,
        _table: &str,
        _state: &TableState,
        _parts: &[Partition],
        _into: &[Partition],
    ) -> Vec<Sql> {
        Vec::new()
    }
    /// Drops the partitions together with their rows.
    fn drop_partitions(&self, table: &str, state: &TableState, partitions: &[Partition]) -> Vec<Sql>;
    /// Names the period's partition as it would stand after FROM.
    fn partition(&self, table: &str, state: &TableState, period: DateRange) -> Sql;

    /// The words that start an INSERT ... SELECT into a stage. Such an insert must be committed before the stage is
    /// used.
    fn insert_into_stage(&self) -> Sql {
        "INSERT INTO".into()
    }
    /// The statement that `Connection::load` sends rows with.
    fn bulk_load(&self, table: &Table) -> Sql;
    /// Finds open snapshots and replicas. It is present exactly where `Capabilities::ddl_hides_rows` holds.
    fn readers(&self) -> Option<&dyn Readers> {
        None
    }
    /// Brings statistics up to date once a partition has its new rows, at a cost that history does not raise.
    fn analyze_published(&self, swap: Swap) -> Vec<Sql>;
    /// Brings statistics up to date for a dimension whose rows have changed in these partitions.
    fn analyze_dimension(&self, _dimension: &Table, _state: &TableState, _partitions: &[String]) -> Vec<Sql> {
        Vec::new()
    }

    /// Gathers the statistics of a whole table and its indexes.
    fn analyze_table(&self, table: &str) -> Vec<Sql>;
    /// Builds these indexes of the table again, from all its rows.
    fn rebuild_indexes(&self, table: &str, state: &TableState, indexes: &[&Index]) -> Vec<Sql>;

    /// The statements that go before a transaction's changes to a table, so that no change waits for a lock longer than
    /// it may.
    fn exclude_writers(&self, _table: &str) -> Vec<Sql> {
        Vec::new()
    }
    /// Applies the stage's rows of one kind, matched by the dimension's primary key. New rows need no stage, so
    /// `Change::Insert` gives the bulk load.
    fn change_dimension(&self, change: Change, dimension: &Table, stage: &str) -> Sql;
    /// Closes the current versions that have these surrogate keys, without a stage. None where lists of literals cost more
    /// than a stage does, because the server keeps each statement's plan.
    fn close_by_key(&self, _dimension: &Table, _day: NaiveDate, _keys: &Rows) -> Option<Sql> {
        None
    }

    /// It is present if the strategy asks for aggregates as materialized views, and the server has them.
    fn views(&self) -> Option<&dyn Views> {
        None
    }
}

/// Aggregates that the server refreshes from the facts' changed partitions.
pub trait Views {
    /// Why a view over a fact with this date column could never stay flat.
    fn obstacle(&self, date: &Column) -> Option<String>;
    /// A statement that fails, with the server's reason, if a view of this query would not stay flat.
    fn check(&self, query: &str) -> Sql;
    fn create(&self, view: &Table, query: &str) -> Vec<Sql>;
    fn drop(&self, view: &str) -> Sql;
    /// Refreshes the view. The statement is safe to repeat.
    fn refresh(&self, view: &str) -> Sql;
    /// Whether readers see the old rows until a refresh has ended.
    fn is_atomic(&self) -> bool;
}
