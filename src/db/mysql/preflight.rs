//! Grants, server settings and table designs that would make a load fail, or an exchange corrupt a table.

use super::Mysql;
use crate::db::{Connection, Dialect, Index, Query, Session, Table, TableState};
use crate::error::Result;
use crate::model::ColumnType::LongText;
use crate::model::Value;

const DENIED: [u32; 3] = [1044, 1142, 1143];
const READ_ONLY: [u32; 3] = [1290, 1792, 1836];

/// The server checks grants before it finds that the table is absent, or that it would have a column twice. Asking
/// it so covers roles and wildcards, and changes nothing.
const PROBES: [(&str, &str); 7] = [
    ("SELECT", "SELECT 1 FROM flatload_absent"),
    ("INSERT", "INSERT INTO flatload_absent VALUES ()"),
    ("UPDATE", "UPDATE flatload_absent SET a = 1"),
    ("DELETE", "DELETE FROM flatload_absent"),
    ("CREATE", "CREATE TABLE flatload_absent (a INT, a INT)"),
    ("DROP", "DROP TABLE flatload_absent"),
    ("ALTER", "ALTER TABLE flatload_absent FORCE"),
];
/// How many of them, from the first, are no DDL.
const DML_PROBES: usize = 4;

/// The number of the error that a probe ends in.
fn refusal(outcome: Result<u64>) -> Result<u32> {
    outcome.map_or_else(|error| error.code.filter(|_| !error.transient).ok_or(error), |_| Ok(0))
}

pub fn may_lock_tables(connection: &mut dyn Connection) -> Result<bool> {
    Ok(!DENIED.contains(&refusal(connection.execute("LOCK TABLES flatload_absent WRITE"))?))
}

pub fn grants(session: &mut Session) -> Result<Vec<String>> {
    let (mut missing, mut is_read_only) = (Vec::new(), false);
    let needed = if session.database.settings.strategy.ddl { PROBES.len() } else { DML_PROBES };
    for (grant, probe) in PROBES.into_iter().take(needed) {
        let code = refusal(session.execute_anyway(probe))?;
        missing.extend(DENIED.contains(&code).then_some(grant));
        is_read_only |= READ_ONLY.contains(&code);
    }
    let grant = (!missing.is_empty())
        .then(|| format!("the user lacks a grant on the database; GRANT {} on it", missing.join(", ")));
    let read_only =
        is_read_only.then(|| "the server is read-only; load on the primary, or turn `read_only` off".into());
    Ok(grant.into_iter().chain(read_only).collect())
}

/// Each row as texts, with NULL as the empty one.
fn cells(session: &mut Session, query: &Query) -> Result<Vec<Vec<String>>> {
    let text = |value: &Value| value.as_text().unwrap_or_default().to_owned();
    session.collect(query, |row| Some(row.iter().map(text).collect()))
}

impl Mysql {
    pub(super) fn settings(self, session: &mut Session, tables: &[Table]) -> Result<Vec<String>> {
        const NEED_KEYS: [&str; 3] =
            ["sql_generate_invisible_primary_key", "sql_require_primary_key", "innodb_force_primary_key"];
        let sql = format!(
            "SHOW SESSION VARIABLES WHERE Variable_name IN ('log_bin', 'sql_log_bin', 'binlog_format', '{}')",
            NEED_KEYS.join("', '")
        );
        let variables = cells(session, &Query { sql, types: vec![LongText; 2] })?;
        let is = |name: &str, value: &str| variables.iter().any(|variable| *variable == [name, value]);
        let mut findings = Vec::new();
        if is("log_bin", "ON") && is("sql_log_bin", "ON") && is("binlog_format", "STATEMENT") {
            findings.push(
                "`binlog_format` is STATEMENT, which cannot log a load; set it to ROW or MIXED".to_owned(),
            );
        }
        for setting in NEED_KEYS.into_iter().filter(|setting| is(setting, "ON")) {
            findings.extend(tables.iter().filter(|table| table.primary_key.is_empty()).map(|table| {
                format!("{} has no primary key, so its stage cannot match it while `{setting}` is on; turn that off", table.name)
            }));
        }
        Ok(findings)
    }

    /// Finds what a stage would not match, and hashes all that could hide more of the kind.
    pub(super) fn inspect_design(
        self,
        session: &mut Session,
        table: &str,
        indexes: &[Index],
        state: &mut TableState,
    ) -> Result<()> {
        let mut read = |columns: &str, view, rest| {
            cells(
                session,
                &self.about(table, columns, view, rest, &vec![LongText; columns.split(',').count()]),
            )
        };
        let columns = read("COLUMN_NAME, COLLATION_NAME, EXTRA", "COLUMNS", "ORDER BY ORDINAL_POSITION")?;
        let options = read("ENGINE, TABLE_COLLATION, CREATE_OPTIONS", "TABLES", "")?;
        let kinds = "AND CONSTRAINT_TYPE IN ('FOREIGN KEY', 'CHECK') ORDER BY 1";
        let constraints = read("CONSTRAINT_NAME, CONSTRAINT_TYPE", "TABLE_CONSTRAINTS", kinds)?;
        let (collation, obstacles) = (self.collation(), &mut state.exchange_obstacles);
        for column in &columns {
            let (name, extra) = (&column[0], column[2].to_lowercase());
            if !column[1].is_empty() && column[1] != collation {
                obstacles.push(format!(
                    "has the column `{name}` in {}; give it the collation {collation}",
                    column[1]
                ));
            }
            let special = ["stored generated", "virtual generated", "auto_increment"];
            if let Some(kind) = special.into_iter().find(|kind| extra.contains(kind)) {
                obstacles.push(format!(
                    "has the {kind} column `{name}`, which an exchange would not fill; make it a plain column"
                ));
            }
        }
        for option in options.iter().filter(|option| option[0] != "InnoDB" || option[1] != collation) {
            obstacles.push(format!(
                "is {} in {}; alter it to ENGINE=InnoDB COLLATE={collation}",
                option[0], option[1]
            ));
        }
        obstacles.extend(constraints.iter().map(|constraint| {
            let kind = constraint[1].to_lowercase();
            format!(
                "has the {kind} constraint {}, which an exchange refuses or bypasses; drop it",
                constraint[0]
            )
        }));
        // A stage copies the other indexes, directions included.
        for index in indexes {
            if index.name == "PRIMARY"
                && index.parts.iter().any(|part| part.descending || part.prefix.is_some())
            {
                obstacles.push(
                    "has a descending or shortened primary key, which an exchange would corrupt; make it ascending and whole"
                        .into(),
                );
            } else if index.columns().any(str::is_empty) {
                obstacles.push(format!(
                    "has the index {} on an expression, which a stage lacks; drop it",
                    index.name
                ));
            }
        }
        // Only this shows a column that was dropped instantly.
        let sql =
            format!("SHOW {}COLUMNS FROM {}", if self.mariadb { "" } else { "EXTENDED " }, self.table(table));
        let hidden = cells(session, &Query { sql, types: vec![LongText; 3] })?;
        let definition = format!("{columns:?} {options:?} {indexes:?} {hidden:?}");
        state.design = Some(blake3::hash(definition.as_bytes()).to_string());
        Ok(())
    }
}
