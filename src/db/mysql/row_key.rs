//! The primary key that a table without one gets where the server demands it: an invisible column that numbers the rows.
//!
//! Nothing outside this back end sees that column. No statement names it, so each copy of a row gets a new number. Every
//! stage counts from 1, so the key of a partitioned table also holds the date, which no two partitions share.

use super::Mysql;
use super::variables::Variables;
use crate::db::{Connection, Dialect, Query, Sql, TableState};
use crate::error::Result;
use crate::model::ColumnType::LongText;
use crate::model::{Column, Strategy};

pub const ROW_ID: &str = "flatload_row_id";

/// How a server treats a table without a primary key.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyDemand {
    /// It neither creates nor alters one.
    refuses_ddl: bool,
    /// It gives a new one a key of its own, or refuses it if it has partitions.
    generates: bool,
    /// It runs no statement that changes rows and uses one.
    pub refuses_rows: bool,
    /// It is a node of a cluster, which replicates one badly if at all.
    is_cluster: bool,
}

impl KeyDemand {
    pub fn of(variables: &Variables, connection: &mut dyn Connection) -> Result<Self> {
        let has_group = variables.is_set("group_replication_group_name");
        Ok(Self {
            refuses_ddl: variables.is_set("sql_require_primary_key")
                || variables.is_set("innodb_force_primary_key"),
            generates: variables.is_set("sql_generate_invisible_primary_key"),
            refuses_rows: ["ENFORCING", "MASTER"].contains(&variables.get("pxc_strict_mode"))
                || has_group && is_in_group(connection)?,
            is_cluster: has_group || variables.is_set("wsrep_on"),
        })
    }

    /// Whether a new table gets a row key.
    pub fn is_made(self) -> bool {
        self.refuses_ddl || self.generates || self.refuses_rows || self.is_cluster
    }

    /// Whether a load would fail for want of a key. A stage for an exchange must lack it too.
    pub fn rules_out(self, state: &TableState, strategy: &Strategy) -> bool {
        if has_key(state) {
            return false;
        }
        // Except on MySQL's DDL, a unique index without NULLs counts as a key.
        let is_never_null = |name| state.column(name).is_some_and(|column| !column.nullable);
        let has_stand_in =
            state.indexes.iter().any(|index| index.unique && index.columns().all(is_never_null));
        let has_partitions = state.partitioning.is_some();
        let is_exchanged = has_partitions && !strategy.is_in_place();
        is_exchanged && (self.refuses_ddl || self.generates || self.refuses_rows)
            || !has_stand_in && (self.refuses_rows || self.refuses_ddl && has_partitions && strategy.ddl)
    }

    /// Whether the server would refuse to alter the table.
    pub fn forbids_altering(self, state: &TableState) -> bool {
        self.refuses_ddl && !has_key(state)
    }
}

pub fn has_key(state: &TableState) -> bool {
    !state.primary_key.is_empty() || !state.row_key.is_empty()
}

/// Whether Group Replication is running. This function needs no grant, and fails on any other server.
fn is_in_group(connection: &mut dyn Connection) -> Result<bool> {
    let query = Query::new("SELECT group_replication_get_write_concurrency()", vec![LongText]);
    match connection.query(&query, &mut |_| Ok(())) {
        Err(error) if error.code.is_some() && !error.transient => Ok(false),
        asked => asked.map(|()| true),
    }
}

/// The columns of a row key. The number comes first, since the server wants an index that starts with it.
pub fn columns(date: Option<&Column>) -> Vec<String> {
    std::iter::once(ROW_ID.to_owned()).chain(date.map(|date| date.name.clone())).collect()
}

/// Takes the row key out of the state's columns and its primary key, if the table has one.
pub fn hide(state: &mut TableState) {
    let is_first = |name: Option<&String>| name.is_some_and(|name| name == ROW_ID);
    if !is_first(state.primary_key.first()) {
        return;
    }
    if !is_first(state.columns.first().map(|column| &column.name)) {
        state.exchange_obstacles.push(format!("has a column before `{ROW_ID}`, unlike its stages"));
    }
    state.columns.retain(|column| column.name != ROW_ID);
    state.row_key = std::mem::take(&mut state.primary_key);
}

impl Mysql {
    fn row_id(self) -> Sql {
        let invisible = if self.hides_columns { " INVISIBLE" } else { "" };
        format!("{} BIGINT NOT NULL AUTO_INCREMENT{invisible}", self.name(ROW_ID))
    }

    /// Each replica numbers the rows by itself, and may find them in another order. So the table must be replaced by a
    /// copy before anything deletes from it.
    pub(super) fn alter_to_row_key(self, table: &str, key: &[String]) -> Vec<Sql> {
        let column = format!("ADD COLUMN {} FIRST", self.row_id());
        self.alter(table, vec![column, format!("ADD PRIMARY KEY ({})", self.common().names(key))])
    }

    /// Puts a row key among the lines of a CREATE TABLE. Its column goes first, where added columns leave it.
    pub(super) fn add_row_key(self, lines: &mut Vec<Sql>, key: &[String]) {
        lines.insert(0, self.row_id());
        lines.push(format!("PRIMARY KEY ({})", self.common().names(key)));
    }
}
