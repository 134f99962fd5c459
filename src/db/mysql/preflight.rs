//! Grants, server settings and table designs that would make a load fail, or an exchange corrupt a table.

use super::Mysql;
use crate::db::health::Curable;
use crate::db::state::cells;
use crate::db::{Connection, Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

const DENIED: [u32; 3] = [1044, 1142, 1143];
const NO_SUCH_TABLE: u32 = 1146;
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
/// This many of the probes, counted from the first, are no DDL.
const DML_PROBES: usize = 4;

/// The number of the error that a probe ends in, or 0 if it succeeds.
fn refusal(outcome: Result<u64>) -> Result<u32> {
    match outcome {
        Ok(_) => Ok(0),
        Err(error) if error.transient => Err(error),
        Err(error) => error.code.ok_or(error),
    }
}

/// A cluster may refuse the statement for other reasons than a grant.
pub fn may_lock_tables(connection: &mut dyn Connection) -> Result<bool> {
    Ok(refusal(connection.execute("LOCK TABLES flatload_absent WRITE"))? == NO_SUCH_TABLE)
}

/// Whether the account has the TRIGGER grant on the database, as the server itself decides it.
pub fn may_see_triggers(session: &mut Session) -> Result<bool> {
    let probe = "CREATE TRIGGER flatload_absent BEFORE INSERT ON flatload_absent FOR EACH ROW DO 0";
    Ok(!DENIED.contains(&refusal(session.execute_anyway(probe))?))
}

pub fn grants(session: &mut Session) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    let mut is_read_only = false;
    let needed = if session.database.settings.strategy.ddl { PROBES.len() } else { DML_PROBES };
    for (grant, probe) in PROBES.into_iter().take(needed) {
        let code = refusal(session.execute_anyway(probe))?;
        if DENIED.contains(&code) {
            missing.push(grant);
        }
        is_read_only |= READ_ONLY.contains(&code);
    }
    let mut findings = Vec::new();
    if !missing.is_empty() {
        findings.push(format!("the user lacks a grant on the database; GRANT {} on it", missing.join(", ")));
    }
    if is_read_only {
        findings.push("the server is read-only; load on the primary, or turn `read_only` off".into());
    }
    Ok(findings)
}

impl Mysql {
    /// Finds the server's settings that a run refuses, each with the statement that corrects it.
    pub(super) fn settings(self, session: &mut Session) -> Result<Vec<Curable<String>>> {
        let sql = "SHOW SESSION VARIABLES WHERE Variable_name IN ('log_bin', 'sql_log_bin', 'binlog_format')";
        let variables = session.collect(&Query::new(sql, vec![LongText; 2]), cells::<2>)?;
        let is = |name: &str, value: &str| variables.iter().any(|variable| *variable == [name, value]);
        let set = |name: &str, value: &str| vec![format!("SET GLOBAL {name} = {value}")];
        let mut findings = Vec::new();
        if is("log_bin", "ON") && is("sql_log_bin", "ON") && is("binlog_format", "STATEMENT") {
            let problem = "`binlog_format` is STATEMENT, which cannot log a load; set it to ROW or MIXED";
            findings.push((problem.to_owned(), set("binlog_format", "ROW")));
        }
        Ok(findings)
    }
}
