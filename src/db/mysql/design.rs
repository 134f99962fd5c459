//! What a stage must copy from a table beyond its columns, and what keeps the table from being exchanged or loaded.

use super::columns::is_plain;
use super::definition::{Definition, unnamed_check};
use super::row_key::ROW_ID;
use super::{Mysql, Product};
use crate::db::state::cells;
use crate::db::{Dialect, Index, Query, Session, TableDdl, TableState};
use crate::error::Result;
use crate::model::ColumnType::LongText;
use crate::model::OWN_PREFIX;

/// The table options that an exchange compares, or that a stage's rows depend on.
const OPTIONS: [&str; 9] = [
    "ENGINE=",
    "CHARSET=",
    "COLLATE=",
    "ROW_FORMAT=",
    "KEY_BLOCK_SIZE=",
    "COMPRESSION=",
    "ENCRYPTION=",
    "`PAGE_COMPRESS",
    "`ENCRYPT",
];

/// A table's row of `information_schema.TABLES`.
pub(super) struct TableOptions {
    engine: String,
    collation: String,
    /// The options that its definition states.
    stated: String,
    kind: String,
}

impl TableOptions {
    pub(super) fn is_partitioned(&self) -> bool {
        self.stated.split_whitespace().any(|option| option == "partitioned")
    }
}

impl Mysql {
    pub(super) fn table_options(self, session: &mut Session, table: &str) -> Result<Option<TableOptions>> {
        let wanted = "ENGINE, TABLE_COLLATION, CREATE_OPTIONS, TABLE_TYPE";
        let row =
            session.collect(&self.about(table, wanted, "TABLES", "", &[LongText; 4]), cells::<4>)?.pop();
        Ok(row.map(|[engine, collation, stated, kind]| TableOptions { engine, collation, stated, kind }))
    }

    /// Finds the table's obstacles, and its definition if flatload's own DDL would differ. It also hashes all that
    /// could hide a further obstacle. `indexes` include the primary key.
    pub(super) fn inspect_design(
        self,
        session: &mut Session,
        table: &str,
        options: &TableOptions,
        indexes: &[Index],
        state: &mut TableState,
    ) -> Result<()> {
        let TableOptions { engine, collation, stated, kind } = options;
        let only_checks = "AND CONSTRAINT_TYPE = 'CHECK' ORDER BY 1";
        let checks = session.texts(&self.about(
            table,
            "CONSTRAINT_NAME",
            "TABLE_CONSTRAINTS",
            only_checks,
            &[LongText],
        ))?;
        if kind == "VIEW" {
            state.load_obstacles.push("is a view; name the table behind it".into());
            return Ok(());
        }
        if engine != "InnoDB" && self.can().has_innodb {
            state
                .load_obstacles
                .push(format!("is in {engine}, which cannot undo half a load; alter it to ENGINE=InnoDB"));
        }
        if !self.can().exchanges_ranges {
            state.exchange_obstacles.push("is on a server that flatload does not know".into());
        }
        if self.shares_tablespace && self.product == Product::Mysql && options.is_partitioned() {
            state
                .exchange_obstacles
                .push("is on a MySQL that exchanges nothing while `innodb_file_per_table` is off".into());
        }
        if kind == "SYSTEM VERSIONED" {
            state.exchange_obstacles.push("is system-versioned, which an exchange would bypass".into());
        }
        let sql = format!(
            "SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE() \
             AND EVENT_OBJECT_TABLE = {} AND EVENT_MANIPULATION <> 'UPDATE' ORDER BY 1",
            self.literal(table.into())
        );
        let triggers = session.texts(&Query::new(sql, vec![LongText]))?;
        state.exchange_obstacles.extend(
            triggers.iter().map(|name| format!("has the trigger {name}, which an exchange would bypass")),
        );

        // Nobody puts triggers on the scratch tables of a self-test or a benchmark.
        state.hides_triggers = self.hides_triggers && !table.starts_with(OWN_PREFIX);

        // Only SHOW EXTENDED COLUMNS shows a column that was dropped instantly.
        let sql = format!(
            "SHOW {}COLUMNS FROM {}",
            if self.product == Product::Mysql { "EXTENDED " } else { "" },
            self.table(table)
        );
        let hidden = session.collect(&Query::new(sql, vec![LongText; 6]), cells::<6>)?;
        let is_plain_index = |index: &Index| {
            let is_shaped = index.parts.iter().any(|part| part.descending || part.prefix.is_some());
            index.options.is_empty()
                && !index.columns().any(str::is_empty)
                && !(index.name == "PRIMARY" && is_shaped)
        };
        let is_own_option = |option: &str| {
            ["row_format=dynamic", "partitioned", "stats_"]
                .iter()
                .any(|prefix| option.to_lowercase().starts_with(prefix))
        };
        let is_own = state.columns.iter().all(|column| is_plain(column, self.collation()))
            && hidden.iter().all(|column| column[5].is_empty() || column[0] == ROW_ID)
            && indexes.iter().all(is_plain_index)
            && checks.is_empty()
            && collation == self.collation()
            && stated.split_whitespace().all(is_own_option);
        if !is_own {
            self.read_ddl(session, table, state)?;
        }
        // The journal stores the hash of `definition`, so the same table must give the same text in every release.
        let options = [engine, collation, stated, kind];
        let definition = format!("{:?} {options:?} {indexes:?} {hidden:?} {:?}", state.columns, state.ddl);
        state.design = Some(blake3::hash(definition.as_bytes()).to_string());
        Ok(())
    }

    /// SHOW CREATE TABLE lists every partition, so it is asked only where the rest of the catalogue does not say all.
    fn read_ddl(self, session: &mut Session, table: &str, state: &mut TableState) -> Result<()> {
        let definition = Definition::read(self, session, table)?;
        let mut ddl =
            TableDdl { counter: state.counter().map(|column| column.name.clone()), ..TableDdl::default() };
        for line in definition.lines() {
            let after = |word: &str, name: &str| line.contains(&format!("{word}{} ", self.name(name)));
            let column = state.columns.get(ddl.columns.len());
            if let Some(column) = column.filter(|column| line.starts_with(&self.name(&column.name))) {
                ddl.columns.push((column.name.clone(), line.into()));
            } else if line.starts_with("PRIMARY KEY ") && state.row_key.is_empty() {
                ddl.primary_key = Some(line.into());
            } else if line.starts_with("CONSTRAINT ") {
                ddl.checks.extend(unnamed_check(line));
            } else if let Some(index) = state.indexes.iter_mut().find(|index| after("KEY ", &index.name)) {
                index.definition = Some(line.into());
            }
        }
        if ddl.columns.len() < state.columns.len() {
            return Err(Definition::unreadable(table));
        }
        state.next_number =
            state.counter().and(definition.option("AUTO_INCREMENT")).and_then(|next| next.parse().ok());
        let kept = definition.options().filter(|word| OPTIONS.iter().any(|option| word.starts_with(option)));
        ddl.options = kept.collect::<Vec<_>>().join(" ");
        state.ddl = Some(ddl);
        Ok(())
    }
}
