//! The MySQL dialect.

use std::time::Duration;

use chrono::NaiveDate;

use super::{Mysql, Product};
use crate::db::{
    Capabilities, Change, Dialect, Filter, Index, Partition, Publisher, Query, Readers, Role, RowSql, Sql,
    Swap, Table, TableState,
};
use crate::model::{Column, ColumnType, DateRange, OPEN, Rows, Value};

/// The end of a `bulk_load` statement that is an INSERT. The driver puts the rows in its place.
pub const ROWS: &str = "(...), (...)";

impl Mysql {
    pub(super) fn analyze_partition(&self, swap: Swap) -> Sql {
        let partition = self.partition_name(swap.state, swap.period);
        format!("ALTER TABLE {} ANALYZE PARTITION {partition}", self.table(swap.table))
    }

    pub(super) fn common(&self) -> &dyn Dialect {
        self
    }

    fn partition_name(self, state: &TableState, period: DateRange) -> Sql {
        self.name(&state.partition_for(period))
    }
}

impl Dialect for Mysql {
    fn capabilities(&self) -> Capabilities {
        let capabilities = Capabilities {
            lands_rows: false,
            // An exchange waits until no query reads the table.
            stage_grace: Duration::ZERO,
            ddl_hides_rows: self.can().has_innodb,
            merges_partitions: self.product == Product::Mysql,
            partition_limit: 8192,
            clusters_by_primary_key: true,
            ignores_last_spaces: !self.can().has_exact_collation,
            compares_long_text: true,
            prefers_rows_in_server: false,
            shares_inserts: true,
            empties_input_tables: false,
        };
        #[cfg(feature = "failpoints")]
        let capabilities = crate::db::faults::capabilities::overridden(capabilities);
        capabilities
    }

    fn publisher(&self) -> &dyn Publisher {
        self
    }

    fn row_sql(&self) -> &dyn RowSql {
        self
    }

    fn name(&self, name: &str) -> Sql {
        format!("`{}`", name.replace('`', "``"))
    }

    fn table(&self, name: &str) -> Sql {
        self.name(name)
    }

    fn literal(&self, value: Value) -> Sql {
        match value {
            Value::Text(text) => {
                format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0"))
            }
            Value::Date(_) | Value::Timestamp(_) => format!("'{value}'"),
            Value::Double(number) => format!("{number:e}"),
            Value::Null | Value::Int(_) | Value::Decimal { .. } => value.to_string(),
        }
    }

    fn first_rows(&self, count: u64) -> Sql {
        format!("LIMIT {count}")
    }

    fn day_of(&self, column: &Column) -> Sql {
        let name = self.name(&column.name);
        if column.kind == ColumnType::Timestamp { format!("DATE({name})") } else { name }
    }

    fn days_after(&self, day: &str, count: &str) -> Sql {
        format!("{day} + INTERVAL {count} DAY")
    }

    fn next_in_sequence(&self, sequence: &str) -> Option<Query> {
        let sql = format!("SELECT NEXTVAL({})", self.table(sequence));
        self.is_mariadb().then(|| Query::new(sql, vec![ColumnType::Bigint]))
    }

    fn advance_sequence(&self, sequence: &str, _drawn: i64, last: i64) -> Query {
        Query::new(format!("SELECT SETVAL({}, {last})", self.table(sequence)), vec![ColumnType::Bigint])
    }

    fn obstacles(&self, table: &Table, state: Option<&TableState>) -> Vec<String> {
        let found = table.column_names().filter_map(|name| state?.column(name));
        let instants = found.filter(|column| self.lacks_zone && column.room.moments.is_some());
        let obstacle = |name| {
            format!(
                "has the TIMESTAMP column `{name}`, and the server does not know {}; load its time zone tables",
                self.zone
            )
        };
        instants.map(|column| obstacle(&column.name)).collect()
    }

    fn widened(&self, number: Sql) -> Sql {
        format!("CAST({number} AS DECIMAL(19,0))")
    }

    fn collated(&self, text: Sql, collation: Option<&str>) -> Sql {
        let collation = collation.unwrap_or(self.collation());
        let character_set = collation.split('_').next().unwrap_or(collation);
        format!("CONVERT({text} USING {}) COLLATE {}", self.name(character_set), self.name(collation))
    }

    fn exact_text(&self, text: Sql) -> Sql {
        if self.can().has_exact_collation {
            format!("{text} COLLATE {}", self.collation())
        } else {
            format!("CAST({text} AS BINARY)")
        }
    }

    /// A source keeps its server's `sql_mode` and time limit. READ COMMITTED sets off no snapshot guard.
    fn user_session(&self, lock_wait: Duration, is_read_only: bool) -> Vec<Sql> {
        let variables = format!(
            "SET SESSION sql_select_limit = {}, group_concat_max_len = {}, div_precision_increment = 30, \
             sql_notes = 0, lock_wait_timeout = {}, net_write_timeout = 3600",
            i64::MAX,
            1 << 20,
            lock_wait.as_secs().clamp(1, 1_000_000)
        );
        let mut statements = vec!["SET NAMES utf8mb4".into(), variables];
        if is_read_only {
            statements.push("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into());
            // TiDB refuses READ ONLY. It has no stored functions either, so no query can write there.
            statements.push(format!("START TRANSACTION{}", if self.is_tidb { "" } else { " READ ONLY" }));
        }
        statements
    }

    fn set_zone(&self, zone: &str) -> Sql {
        format!("SET SESSION time_zone = {}", self.literal(zone.into()))
    }

    fn script(&self, statements: &[Sql]) -> String {
        statements.iter().map(|sql| format!("{sql};\n")).collect::<Vec<_>>().join("\n")
    }

    fn create_table(&self, table: &Table) -> Vec<Sql> {
        vec![self.table_statement(table, &self.new_row_key(table))]
    }

    fn create_index(&self, table: &Table, index: &Index) -> Vec<Sql> {
        self.add_indexes(&table.name, [index])
    }

    fn drop_table(&self, name: &str) -> Sql {
        format!("DROP TABLE {}", self.table(name))
    }

    fn rename(&self, table: &str, to: &str) -> Sql {
        format!("ALTER TABLE {} RENAME TO {}", self.table(table), self.table(to))
    }

    fn add_partitions(
        &self,
        table: &Table,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<Sql> {
        let clauses = self.partition_clauses(state, needed, ahead);
        clauses.into_iter().flat_map(|clause| self.alter(&table.name, vec![clause])).collect()
    }

    fn add_catch_all(&self, table: &str, state: &TableState) -> Vec<Sql> {
        let is_bounded = state.partitions.last().is_some_and(|last| !last.is_catch_all());
        match &state.partitioning {
            Some(partitioning) if is_bounded && partitioning.can_split => {
                let catch_all = self.partition_list(partitioning, [&Partition::catch_all()]);
                self.alter(table, vec![format!("ADD PARTITION {catch_all}")])
            }
            _ => Vec::new(),
        }
    }

    fn merge_partitions(
        &self,
        table: &str,
        state: &TableState,
        parts: &[Partition],
        into: &[Partition],
    ) -> Vec<Sql> {
        let parts = self.common().names(parts.iter().map(|part| &part.name));
        let Some(partitioning) = &state.partitioning else { return Vec::new() };
        self.alter(
            table,
            vec![format!("REORGANIZE PARTITION {parts} INTO {}", self.partition_list(partitioning, into))],
        )
    }

    fn drop_partitions(&self, table: &str, _state: &TableState, partitions: &[Partition]) -> Vec<Sql> {
        let names = self.common().names(partitions.iter().map(|partition| &partition.name));
        self.alter(table, vec![format!("DROP PARTITION {names}")])
    }

    fn partition(&self, table: &str, state: &TableState, period: DateRange) -> Sql {
        format!("{} PARTITION ({})", self.table(table), self.partition_name(state, period))
    }

    fn bulk_load(&self, table: &Table) -> Sql {
        let name = self.table(&table.name);
        let columns = self.common().names(table.column_names());
        // A LOAD DATA that may lose rows in silence will do only for a stage, whose rows are counted and added up
        // afterwards.
        if self.local_infile_off || !self.can().has_careful_bulk_load && table.role != Role::Stage {
            return format!("INSERT INTO {name} ({columns}) VALUES {ROWS}");
        }
        format!("LOAD DATA LOCAL INFILE 'flatload rows' INTO TABLE {name} CHARACTER SET utf8mb4 ({columns})")
    }

    fn analyze_table(&self, table: &str) -> Vec<Sql> {
        vec![format!("ANALYZE TABLE {}", self.table(table))]
    }

    /// This takes two statements, because in one the server would see that nothing changes, and build nothing.
    fn rebuild_indexes(&self, table: &str, _state: &TableState, indexes: &[&Index]) -> Vec<Sql> {
        let drops = indexes.iter().map(|index| format!("DROP KEY {}", self.name(&index.name))).collect();
        [self.alter(table, drops), self.add_indexes(table, indexes.iter().copied())].concat()
    }

    fn readers(&self) -> Option<&dyn Readers> {
        if self.can().has_innodb { Some(self) } else { None }
    }

    /// MySQL's statistics travel with the rows; MariaDB's do not.
    fn analyze_published(&self, swap: Swap) -> Vec<Sql> {
        if !self.can().swaps_statistics {
            let [table, partition] =
                [swap.table, &swap.state.partition_for(swap.period)].map(|name| self.literal(name.into()));
            return vec![format!(
                "CALL DBMS_STATS.GATHER_TABLE_STATS(DATABASE(), {table}, partname => {partition}, granularity => 'PARTITION')"
            )];
        }
        if self.is_mariadb() { vec![self.analyze_partition(swap)] } else { Vec::new() }
    }

    fn close_by_key(&self, dimension: &Table, day: NaiveDate, keys: &Rows) -> Option<Sql> {
        let end = &dimension.versions.as_ref()?.to.name;
        let chosen = [Filter::Is(end, OPEN.into()), Filter::Among(&[&dimension.primary_key[0]], keys)];
        Some(format!(
            "UPDATE {} FORCE INDEX (PRIMARY) SET {} = {}{}",
            self.table(&dimension.name),
            self.name(end),
            self.literal(day.into()),
            self.common().clause(&chosen)
        ))
    }

    /// The stage has no statistics, so the join order is fixed.
    fn change_dimension(&self, change: Change, dimension: &Table, stage: &str) -> Sql {
        let common = self.common();
        let (from, to) = (self.table(stage), self.table(&dimension.name));
        let joined = format!(
            "{from} s STRAIGHT_JOIN {to} d{} ON {}",
            if dimension.is_adopted { "" } else { " FORCE INDEX (PRIMARY)" },
            common.same_version(change, dimension)
        );
        let chosen = common.is_change(change);
        match change {
            Change::Insert => self.bulk_load(dimension),
            Change::Rewrite | Change::Close | Change::Overwrite | Change::Reopen => {
                format!("UPDATE {joined}\nSET {} WHERE {chosen}", common.assignments(change, dimension))
            }
            Change::Delete | Change::Retract => format!("DELETE d FROM {joined} WHERE {chosen}"),
        }
    }
}
