//! The statements that move rows between partitions without REORGANIZE, which writes them anew.

use super::Mysql;
use super::locks::HOLDER_IDLE;
use super::settings::IDLE_SECONDS;
use crate::db::{Dialect, Moving, Partition, PartitionRows, Query, Sql, TableLock, TableState};
use crate::model::ColumnType::{Bigint, LongText};

impl Mysql {
    /// A table, or some of its partitions, as it stands after FROM.
    fn some_partitions(self, table: &str, partitions: &[Partition]) -> Sql {
        if partitions.is_empty() {
            return self.table(table);
        }
        let names = self.common().names(partitions.iter().map(|partition| &partition.name));
        format!("{} PARTITION ({names})", self.table(table))
    }

    fn rows_of(self, PartitionRows { table, partitions, date, start, end, .. }: PartitionRows) -> Sql {
        let column = self.name(&date.name);
        let midnight = |day| self.common().start_of(date, day);
        let condition = match (start.map(midnight), end.map(midnight)) {
            (None, None) => "TRUE".to_owned(),
            (None, Some(end)) => format!("{column} < {end} OR {column} IS NULL"),
            (Some(start), None) => format!("{column} >= {start}"),
            (Some(start), Some(end)) => format!("{column} >= {start} AND {column} < {end}"),
        };
        format!("{} WHERE {condition}", self.some_partitions(table, partitions))
    }

    /// One CRC32 is linear, so two rows that trade a value could keep its sum. The CRC32 of that one's digits is not
    /// linear.
    pub(super) fn sum_of_rows(self, state: &TableState) -> Sql {
        let cells = state.stored_columns().map(|column| {
            let value = column.exact_value(&self.name(&column.name));
            format!("QUOTE(CAST({value} AS BINARY))")
        });
        format!("COALESCE(SUM(CRC32(CRC32(CONCAT({})))), 0)", cells.collect::<Vec<_>>().join(", "))
    }
}

impl Moving for Mysql {
    fn any_row(&self, rows: PartitionRows) -> Query {
        Query::new(format!("SELECT 1 FROM {} LIMIT 1", self.rows_of(rows)), vec![Bigint])
    }

    fn copy(&self, rows: PartitionRows, stage: &str) -> Sql {
        let columns = self.common().names(rows.state.stored_columns().map(|column| &column.name));
        format!("INSERT INTO {} ({columns}) SELECT {columns} FROM {}", self.table(stage), self.rows_of(rows))
    }

    /// An old table may hold days such as February 30. A warning still fails the statement.
    fn verbatim_settings(&self) -> TableLock {
        let mode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";
        TableLock {
            take: vec![format!("SET @flatload_mode = @@sql_mode, SESSION sql_mode = '{mode}'")],
            release: vec!["SET SESSION sql_mode = @flatload_mode".into()],
        }
    }

    fn checksum(&self, table: &str, state: &TableState, partitions: &[Partition]) -> Query {
        let rows = self.some_partitions(table, partitions);
        Query::new(format!("SELECT COUNT(*) + {} FROM {rows}", self.sum_of_rows(state)), vec![LongText])
    }

    fn last_write(&self, table: &str, partitions: &[Partition]) -> Query {
        let names: Vec<_> =
            partitions.iter().map(|partition| self.literal(partition.name.as_str().into())).collect();
        self.about(
            table,
            "COALESCE(UNIX_TIMESTAMP(MAX(UPDATE_TIME)), 0), UNIX_TIMESTAMP()",
            "PARTITIONS",
            &format!("AND PARTITION_NAME IN ({})", names.join(", ")),
            &[Bigint, Bigint],
        )
    }

    /// An empty table would answer COUNT(*) with 0, and the name of an absent one cannot be kept locked.
    fn create_placeholder(&self, name: &str) -> Vec<Sql> {
        let table = self.table(name);
        vec![
            format!(
                "CREATE TABLE {table} (run_flatload_maintain INT PRIMARY KEY) ENGINE=InnoDB TABLESPACE=innodb_file_per_table"
            ),
            format!("ALTER TABLE {table} DISCARD TABLESPACE"),
        ]
    }

    /// The short idle limit frees readers even if the loader's machine vanishes without closing the connection.
    fn lock_tables(&self, tables: &[&str]) -> Option<TableLock> {
        if self.may_not_lock || !self.can().has_innodb {
            return None;
        }
        let idle = |seconds| format!("SET SESSION wait_timeout = {seconds}");
        let locks: Vec<_> = tables.iter().map(|table| format!("{} WRITE", self.table(table))).collect();
        Some(TableLock {
            take: vec![idle(HOLDER_IDLE.as_secs()), format!("LOCK TABLES {}", locks.join(", "))],
            release: vec!["UNLOCK TABLES".into(), idle(IDLE_SECONDS.into())],
        })
    }

    fn replace_table(&self, table: &str, aside: &str, successor: &str) -> Sql {
        let [table, aside, successor] = [table, aside, successor].map(|name| self.table(name));
        format!("RENAME TABLE {table} TO {aside}, {successor} TO {table}")
    }

    fn truncate(&self, table: &str, partitions: &[Partition]) -> Sql {
        let names = self.common().names(partitions.iter().map(|partition| &partition.name));
        format!("ALTER TABLE {} TRUNCATE PARTITION {names}", self.table(table))
    }

    /// The stage's days have been checked already.
    fn exchange_with(&self, table: &str, partition: &Partition, stage: &str) -> Sql {
        format!(
            "ALTER TABLE {} EXCHANGE PARTITION {} WITH TABLE {}{}",
            self.table(table),
            self.name(&partition.name),
            self.table(stage),
            if self.always_validates { "" } else { " WITHOUT VALIDATION" }
        )
    }
}
