//! The Oracle dialect: names, values, and the statements that move rows.

use std::time::Duration;

use chrono::NaiveDate;

use super::Oracle;
use crate::db::{
    Capabilities, Change, Dialect, Index, Partition, Publisher, Query, RowSql, Sql, Swap, Table, TableState,
    Views,
};
use crate::model::{Column, ColumnType, DateRange, Value};

/// NUMBER rounds a sum past 38 digits, so a wider value than this is summed in two parts.
const DIGITS_SUMMED_AT_ONCE: u8 = 19;

/// Spells a name as the dictionary holds it. A plain one is in upper case, so that people need not quote it.
pub fn stored(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_$#".contains(letter));
    if is_plain { name.to_uppercase() } else { name.to_owned() }
}

/// Quotes a name that is in the dictionary's spelling already.
pub fn quoted(stored: &str) -> Sql {
    format!("\"{}\"", stored.replace('"', "\"\""))
}

pub fn text(text: &str) -> Sql {
    format!("'{}'", text.replace('\'', "''").replace('\0', "' || CHR(0) || '"))
}

/// An anonymous PL/SQL block.
pub fn block(calls: impl IntoIterator<Item = Sql>) -> Sql {
    format!("BEGIN\n{}END;", calls.into_iter().map(|call| format!("  {call};\n")).collect::<Sql>())
}

pub fn global_upkeep(state: &TableState) -> &'static str {
    if state.indexes.iter().any(|index| index.global) { " UPDATE GLOBAL INDEXES" } else { "" }
}

impl Oracle {
    pub(super) fn common(&self) -> &dyn Dialect {
        self
    }

    /// Quotes a name that is in the dictionary's spelling already, and puts the owner in front of it.
    pub(super) fn in_schema(&self, stored: &str) -> Sql {
        self.owner.iter().map(|owner| quoted(owner) + ".").collect::<Sql>() + &quoted(stored)
    }

    /// Conventional inserts are always logged and never compressed.
    pub(super) fn lands_rows(&self) -> bool {
        self.physical.compressed || self.physical.nologging
    }
}

impl Dialect for Oracle {
    /// Two literals are compared as if spaces at their ends did not count.
    fn exact_text(&self, text: Sql) -> Sql {
        if text.ends_with(" '") { format!("CAST({text} AS VARCHAR2(4000))") } else { text }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            lands_rows: self.lands_rows(),
            // A running query goes on reading the segment that was swapped out, and fails if that is dropped.
            stage_grace: self.physical.stage_grace,
            ddl_hides_rows: false,
            merges_partitions: false,
            partition_limit: 1_048_575,
            clusters_by_primary_key: false,
            ignores_last_spaces: false,
            compares_long_text: false,
            prefers_rows_in_server: true,
            shares_inserts: false,
            empties_input_tables: true,
        }
    }

    fn publisher(&self) -> &dyn Publisher {
        self
    }

    fn row_sql(&self) -> &dyn RowSql {
        self
    }

    fn name(&self, name: &str) -> Sql {
        quoted(&stored(name))
    }

    fn stored_name(&self, name: &str) -> String {
        stored(name)
    }

    fn table(&self, name: &str) -> Sql {
        self.in_schema(&stored(name))
    }

    fn stored_index_name(&self, table: &str, index: &str) -> String {
        stored(&format!("{table}_{index}"))
    }

    fn literal(&self, value: Value) -> Sql {
        match value {
            Value::Text(value) => text(value),
            Value::Date(day) => format!("TO_DATE('{day}', 'YYYY-MM-DD')"),
            Value::Timestamp(moment) => format!("TIMESTAMP '{moment}'"),
            Value::Double(number) => format!("{number:e}d"),
            Value::Null | Value::Int(_) | Value::Decimal { .. } => value.to_string(),
        }
    }

    fn first_rows(&self, count: u64) -> Sql {
        format!("FETCH FIRST {count} ROWS ONLY")
    }

    /// A DATE can hold a time of day, whatever the warehouse file declares.
    fn day_of(&self, column: &Column) -> Sql {
        let name = self.name(&column.name);
        if matches!(column.kind, ColumnType::Date | ColumnType::Timestamp) {
            format!("TRUNC({name})")
        } else {
            name
        }
    }

    fn days_after(&self, day: &str, count: &str) -> Sql {
        format!("{day} + {count}")
    }

    fn exact_sum(&self, column: &Column) -> Sql {
        let name = self.name(&column.name);
        match column.kind {
            ColumnType::Decimal { precision, scale } if precision > DIGITS_SUMMED_AT_ONCE => {
                let high = format!("TRUNC({name}, {})", i16::from(scale) - i16::from(DIGITS_SUMMED_AT_ONCE));
                format!("TO_CHAR(SUM({high}), 'TM9') || ' ' || TO_CHAR(SUM({name} - {high}), 'TM9')")
            }
            _ => format!("SUM({name})"),
        }
    }

    fn next_in_sequence(&self, sequence: &str) -> Option<Query> {
        Some(Query::new(
            format!("SELECT {}.NEXTVAL FROM dual", self.table(sequence)),
            vec![ColumnType::Bigint],
        ))
    }

    /// ALTER SEQUENCE would commit, and needs a further grant.
    fn advance_sequence(&self, sequence: &str, drawn: i64, last: i64) -> Query {
        let sql =
            format!("SELECT {}.NEXTVAL FROM dual CONNECT BY LEVEL <= {}", self.table(sequence), last - drawn);
        Query::new(sql, vec![ColumnType::Bigint])
    }

    fn obstacles(&self, table: &Table, state: Option<&TableState>) -> Vec<String> {
        self.design_obstacles(table, state)
    }

    /// SET TRANSACTION must be the first statement of its transaction, which ALTER SESSION does not start.
    fn user_session(&self, _lock_wait: Duration, is_read_only: bool) -> Vec<Sql> {
        let mut statements = vec![super::LANGUAGE.into()];
        if let Some(owner) = &self.owner {
            statements.push(format!("ALTER SESSION SET CURRENT_SCHEMA = {}", quoted(owner)));
        }
        if is_read_only {
            statements.push("SET TRANSACTION READ ONLY".into());
        }
        statements
    }

    fn set_zone(&self, zone: &str) -> Sql {
        format!("ALTER SESSION SET TIME_ZONE = {}", text(zone))
    }

    fn script(&self, statements: &[Sql]) -> String {
        let ended = statements
            .iter()
            .map(|sql| if sql.ends_with("END;") { format!("\n{sql}\n/\n") } else { format!("\n{sql};\n") });
        // Without these the client would prompt at each `&`, and go on after an error.
        let head = "SET DEFINE OFF\nWHENEVER SQLERROR EXIT FAILURE ROLLBACK\n";
        format!("{head}{}\nCOMMIT;\n", ended.collect::<String>())
    }

    fn create_table(&self, table: &Table) -> Vec<Sql> {
        self.table_statements(table)
    }

    fn create_index(&self, table: &Table, index: &Index) -> Vec<Sql> {
        vec![self.table_index(table, index)]
    }

    fn drop_table(&self, name: &str) -> Sql {
        format!("DROP TABLE {} PURGE", self.table(name))
    }

    fn rename(&self, table: &str, to: &str) -> Sql {
        format!("ALTER TABLE {} RENAME TO {}", self.table(table), self.name(to))
    }

    fn add_partitions(
        &self,
        table: &Table,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<Sql> {
        self.partition_statements(table, state, needed, ahead)
    }

    fn merge_partitions(
        &self,
        table: &str,
        state: &TableState,
        parts: &[Partition],
        into: &[Partition],
    ) -> Vec<Sql> {
        self.regrouping_statements(table, state, parts, into)
    }

    fn drop_partitions(&self, table: &str, state: &TableState, partitions: &[Partition]) -> Vec<Sql> {
        let table = self.table(table);
        let upkeep = global_upkeep(state);
        let drop = |partition: &Partition| {
            format!("ALTER TABLE {table} DROP PARTITION {}{upkeep}", quoted(&partition.name))
        };
        partitions.iter().map(drop).collect()
    }

    fn partition(&self, table: &str, state: &TableState, period: DateRange) -> Sql {
        format!("{} {}", self.table(table), self.partition_for(state, period))
    }

    fn insert_into_stage(&self) -> Sql {
        match (self.lands_rows(), self.physical.parallel) {
            (false, 1) => "INSERT INTO".into(),
            (false, degree) => format!("INSERT /*+ PARALLEL({degree}) */ INTO"),
            (true, 1) => "INSERT /*+ APPEND */ INTO".into(),
            (true, degree) => format!("INSERT /*+ APPEND ENABLE_PARALLEL_DML PARALLEL({degree}) */ INTO"),
        }
    }

    fn bulk_load(&self, table: &Table) -> Sql {
        let binds: Vec<_> = (1..=table.columns.len()).map(|position| format!(":{position}")).collect();
        let columns = self.common().names(table.column_names());
        format!("INSERT INTO {} ({columns}) VALUES ({})", self.table(&table.name), binds.join(", "))
    }

    fn analyze_published(&self, swap: Swap) -> Vec<Sql> {
        self.merged_statistics(swap.table, swap.state).map(|call| block([call])).into_iter().collect()
    }

    fn analyze_dimension(&self, dimension: &Table, state: &TableState, partitions: &[String]) -> Vec<Sql> {
        self.dimension_statistics(dimension, state, partitions).into_iter().collect()
    }

    fn analyze_table(&self, table: &str) -> Vec<Sql> {
        vec![self.all_statistics(table)]
    }

    fn rebuild_indexes(&self, table: &str, state: &TableState, indexes: &[&Index]) -> Vec<Sql> {
        indexes.iter().flat_map(|index| self.rebuild_index(table, state, index)).collect()
    }

    /// A wait for a row has no time limit, but the wait for this lock has one. Queries are not held up.
    fn exclude_writers(&self, table: &str) -> Vec<Sql> {
        vec![format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE WAIT 1", self.table(table))]
    }

    /// A hash join would read every closed version, so the hints ask for one probe a row.
    fn change_dimension(&self, change: Change, dimension: &Table, stage: &str) -> Sql {
        const PROBE: &str = "/*+ LEADING(s) USE_NL(d) INDEX(d) */";
        let common = self.common();
        let (from, to) = (self.table(stage), self.table(&dimension.name));
        let same = common.same_version(change, dimension);
        let chosen = common.is_change(change);
        let is_changed =
            format!("ROWID IN (SELECT {PROBE} d.ROWID FROM {from} s JOIN {to} d ON {same} WHERE {chosen})");
        match change {
            Change::Insert => self.bulk_load(dimension),
            // MERGE may not set a column that it joins on, as these two changes do.
            Change::Reopen if !dimension.is_adopted => {
                let set = common.changed_columns(change, dimension);
                let set: Vec<_> = set.iter().map(|(name, value)| format!("{name} = {value}")).collect();
                format!("UPDATE {to} SET {}\nWHERE {is_changed}", set.join(", "))
            }
            Change::Close => {
                let key = self.name(&dimension.primary_key[0]);
                let set = common.changed_columns(change, dimension).into_iter().map(|(name, value)| {
                    format!("d.{name} = (SELECT {value} FROM {from} s WHERE {chosen} AND s.{key} = d.{key})")
                });
                let current =
                    common.is_current("d", dimension).map_or(Sql::new(), |current| current + " AND ");
                format!(
                    "UPDATE {to} d SET {}\nWHERE {current}d.{key} IN (SELECT {key} FROM {from} WHERE {chosen})",
                    set.collect::<Vec<_>>().join(", ")
                )
            }
            Change::Rewrite | Change::Overwrite | Change::Reopen => format!(
                "MERGE {PROBE} INTO {to} d USING (SELECT * FROM {from} WHERE {chosen}) s ON ({same})\n\
                 WHEN MATCHED THEN UPDATE SET {}",
                common.assignments(change, dimension)
            ),
            Change::Delete | Change::Retract => format!("DELETE FROM {to} WHERE {is_changed}"),
        }
    }

    fn views(&self) -> Option<&dyn Views> {
        self.physical.materialized_views.then_some(self)
    }
}
