//! What `migrate` asks of a server. Whatever must stay as it is comes from SHOW CREATE TABLE, or by CREATE TABLE LIKE.

use chrono::DateTime;

use super::definition::{Definition, unnamed_check};
use super::product::Product;
use super::tables::type_name;
use super::{Mysql, row_key};
use crate::db::design::LACKS_KEY;
use crate::db::{
    Altering, Blueprint, ColumnChange, Dialect, FoundColumn, Moving, Query, Renaming, Session, Sql, Table,
    TableLock, TableState, same_name,
};
use crate::error::Result;
use crate::model::Column;
use crate::model::ColumnType::{Bigint, LongText};

impl Mysql {
    fn clause_for(self, change: &ColumnChange, state: &TableState, definition: &Definition) -> Result<Sql> {
        Ok(match change {
            ColumnChange::Add(name, kind) if kind.is_text() => {
                let name = self.name(name);
                let kind = type_name(*kind);
                format!("ADD COLUMN {name} {kind} CHARACTER SET utf8mb4 COLLATE {}", self.collation())
            }
            ColumnChange::Add(name, kind) => {
                format!("ADD COLUMN {} {}", self.name(name), type_name(*kind))
            }
            ColumnChange::Modify { name, kind, allows_null } => {
                let stored = state.column(name).map_or("", |found| &found.stored);
                let name = self.name(name);
                let rest = definition.after(&format!("{name} {stored}"))?;
                let rest =
                    if *allows_null { rest.replacen(" NOT NULL", " NULL", 1) } else { rest.to_owned() };
                format!("MODIFY COLUMN {name} {}{rest}", kind.map_or(stored.to_owned(), type_name))
            }
            ColumnChange::Drop(name) => format!("DROP COLUMN {}", self.name(name)),
            // MariaDB has RENAME COLUMN only from 10.5 on.
            ColumnChange::Rename { old, new } => {
                let old = self.name(old);
                format!("CHANGE COLUMN {old} {} {}", self.name(new), definition.after(&format!("{old} "))?)
            }
        })
    }

    /// MySQL would add or drop a column instantly, and then refuse every exchange. A rebuild takes its last lock only
    /// when it is done, so it may wait longer for that than a statement that is cheap to repeat.
    pub(super) fn column_statements(
        &self,
        session: &mut Session,
        table: &str,
        changes: &[ColumnChange],
    ) -> Result<Vec<Sql>> {
        let state = session.describe(table)?.unwrap_or_default();
        let definition = Definition::read(*self, session, table)?;
        let clauses = changes.iter().map(|change| self.clause_for(change, &state, &definition));
        let mut clauses = clauses.collect::<Result<Vec<_>>>()?;
        let is_instant =
            changes.iter().any(|change| matches!(change, ColumnChange::Add(..) | ColumnChange::Drop(_)));
        if is_instant && self.product == Product::Mysql {
            clauses.push("FORCE".into());
        }
        let wait = |seconds: u64| format!("SET SESSION lock_wait_timeout = {}", seconds.clamp(1, 1_000_000));
        let alter = format!("ALTER TABLE {} {}", self.table(table), clauses.join(", "));
        Ok(vec![wait(session.database.settings.lock_wait.as_secs()), alter, wait(1)])
    }

    fn copy_gains_key(self, state: &TableState) -> bool {
        self.key_demand.is_made() && !row_key::has_key(state)
    }

    /// Creates the copy of a table without a key, which LIKE would be refused for.
    fn create_with_key(self, definition: &Definition, Blueprint { copy, date, .. }: Blueprint) -> Sql {
        let is_date = |line: &str| line.to_lowercase().starts_with(&self.name(&date.name).to_lowercase());
        let line = |line: &str| match unnamed_check(line) {
            Some(check) => check,
            // The rows have been found to have a date each.
            None if is_date(line) && !line.contains(" NOT NULL") => {
                line.replacen(" DEFAULT NULL", "", 1).replacen(" NULL", " NOT NULL", 1)
            }
            None => line.to_owned(),
        };
        let mut lines = definition.lines().map(line).collect();
        self.add_row_key(&mut lines, &row_key::columns(Some(date)));
        definition.statement(&self.table(copy), &lines)
    }

    /// The server warns of any day before 1970 that a TIMESTAMP is compared with.
    fn copy_partitioning(self, Blueprint { state, date, partitions, .. }: Blueprint) -> Sql {
        let instants = state.column(&date.name).filter(|found| found.room.moments.is_some());
        let mut partitions = partitions.to_vec();
        if instants.is_some() {
            partitions[0].end = partitions[0].end.max(Some(DateTime::UNIX_EPOCH.date_naive()));
        }
        self.partition_by(date, instants, &partitions)
    }
}

impl Altering for Mysql {
    fn change_obstacles(
        &self,
        _session: &mut Session,
        table: &Table,
        state: &TableState,
        changes: &[ColumnChange],
    ) -> Result<Vec<String>> {
        let is_refused = !changes.is_empty() && self.key_demand.forbids_altering(state);
        Ok(Vec::from_iter(is_refused.then(|| {
            let name = &table.name;
            format!(
                "{LACKS_KEY}; first run `migrate --repartition {name}` with its columns declared as they are"
            )
        })))
    }

    fn length_of(&self, column: &str) -> Sql {
        format!("CHAR_LENGTH({})", self.name(column))
    }

    fn copy_obstacles(&self, session: &mut Session, table: &str, state: &TableState) -> Result<Vec<String>> {
        if !self.can().has_innodb {
            return Ok(vec!["is on a server where `migrate` cannot keep writers out of the swap".into()]);
        }
        let name = self.literal(table.into());
        let of_table = format!("TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {name}");
        let checks = [
            (
                format!(
                    "TABLE_TYPE FROM information_schema.TABLES WHERE {of_table} AND TABLE_TYPE <> 'BASE TABLE'"
                ),
                "is no plain table, but of the type {}",
            ),
            (
                format!(
                    "CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS WHERE {of_table} AND CONSTRAINT_TYPE = 'FOREIGN KEY'"
                ),
                "has the foreign key {}, which a partitioned table cannot have; drop that first",
            ),
            (
                format!(
                    "DISTINCT TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE \
                     WHERE REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = {name}"
                ),
                "is the target of a foreign key of {}, which a partitioned table cannot be; drop that key first",
            ),
            (
                format!(
                    "DISTINCT INDEX_NAME FROM information_schema.STATISTICS WHERE {of_table} AND INDEX_TYPE IN ('FULLTEXT', 'SPATIAL')"
                ),
                "has the index {}, of a kind that a partitioned table cannot have; drop that first",
            ),
            (
                format!(
                    "TRIGGER_NAME FROM information_schema.TRIGGERS \
                     WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND EVENT_OBJECT_TABLE = {name}"
                ),
                "has the trigger {}, which would stay with the old table; drop it, and create it again afterwards",
            ),
        ];
        let mut obstacles = Vec::new();
        if self.may_not_lock {
            obstacles.push("cannot be locked for the swap; GRANT LOCK TABLES".into());
        }
        if let Some(counter) =
            state.counter().filter(|_| self.key_demand.is_made() && state.primary_key.is_empty())
        {
            obstacles.push(format!(
                "needs a primary key, and numbers its rows already; make `{}` that key",
                counter.name
            ));
        }
        if self.hides_triggers {
            obstacles.push(
                "may have triggers, which would stay with the old table; GRANT TRIGGER shows them".into(),
            );
        }
        for (query, obstacle) in checks {
            let found = session.texts(&Query::new(format!("SELECT {query}"), vec![LongText]))?;
            obstacles.extend(found.iter().map(|name| obstacle.replace("{}", name)));
        }
        Ok(obstacles)
    }

    fn key_before_copy(&self, table: &str, state: &mut TableState, date: &Column) -> Vec<Sql> {
        if !self.key_demand.refuses_rows || row_key::has_key(state) {
            return Vec::new();
        }
        state.row_key = row_key::columns(Some(date));
        self.alter_to_row_key(table, &state.row_key)
    }

    fn create_copy(&self, session: &mut Session, blueprint: Blueprint) -> Result<Vec<Sql>> {
        let Blueprint { table, state, copy, date, .. } = blueprint;
        let definition = Definition::read(*self, session, &table.name)?;
        let column = self.name(&date.name);
        let mut clauses = Vec::new();
        let row_key_lacks_date =
            !state.row_key.is_empty() && !state.row_key.iter().any(|name| same_name(name, &date.name));
        if blueprint.key_lacks_date() || row_key_lacks_date {
            clauses.extend([
                "DROP PRIMARY KEY".into(),
                format!("ADD {}", definition.key_with("PRIMARY KEY", &column)?),
            ]);
        }
        for index in state.indexes.iter().filter(|index| blueprint.index_lacks_date(index)) {
            let name = self.name(&index.name);
            let key = definition.key_with(&format!("UNIQUE KEY {name}"), &column)?;
            clauses.extend([format!("DROP KEY {name}"), format!("ADD {key}")]);
        }
        // LIKE starts the counter anew, and the numbers of deleted rows would be given out again.
        clauses.extend(
            state
                .counter()
                .and(definition.option("AUTO_INCREMENT"))
                .map(|next| format!("AUTO_INCREMENT={next}")),
        );
        // MySQL partitions no table that is in a shared tablespace.
        if self.shares_tablespace && self.product == Product::Mysql {
            clauses.push("TABLESPACE=innodb_file_per_table".into());
        }
        let copy = self.table(copy);
        let create = if self.copy_gains_key(state) {
            self.create_with_key(&definition, blueprint)
        } else {
            format!("CREATE TABLE {copy} LIKE {}", self.table(&table.name))
        };
        let partitioning = self.copy_partitioning(blueprint);
        Ok(vec![create, format!("ALTER TABLE {copy} {}\n{partitioning}", clauses.join(", "))])
    }

    /// One CRC32 is linear, so two rows that trade a value could keep their sum. The CRC32 of those checksums' digits
    /// is not linear.
    fn census(&self, table: &str, date: &Column, summed: &[&FoundColumn]) -> Query {
        let cell = |column: &&FoundColumn| {
            let value = column.exact_value(&self.name(&column.name));
            format!("IFNULL(CRC32({value}), '-')")
        };
        let cells: Vec<_> = summed.iter().map(cell).collect();
        let checksum = if cells.is_empty() {
            "0".into()
        } else {
            format!("SUM(CRC32(CONCAT_WS(',', {})))", cells.join(", "))
        };
        // The day is read as text, so that a date such as 0000-00-00 raises no warning.
        let day = format!("LEFT({}, 10)", self.name(&date.name));
        let sql = format!("SELECT {day}, COUNT(*), {checksum} FROM {} GROUP BY {day}", self.table(table));
        Query::new(sql, vec![LongText, Bigint, LongText])
    }

    fn verbatim(&self) -> Option<TableLock> {
        Some(self.verbatim_settings())
    }

    /// No lock that lets readers in can be turned into a rename's without a gap for writers.
    fn fence(&self, names: &Renaming) -> TableLock {
        self.lock_tables(&[&names.table, &names.copy])
            .expect("`copy_obstacles` refuses an account that may not lock")
    }

    /// MariaDB has no RENAME TABLE under a lock.
    fn swap_names(
        &self,
        _session: &mut Session,
        Renaming { table, copy, old }: &Renaming,
    ) -> Result<Vec<Sql>> {
        if self.is_mariadb() {
            return Ok(vec![self.rename(table, old), self.rename(copy, table)]);
        }
        let [table, copy, old] = [table, copy, old].map(|name| self.table(name));
        Ok(vec![format!("RENAME TABLE {table} TO {old}, {copy} TO {table}")])
    }
}
