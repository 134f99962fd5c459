//! Finds change capture, which follows a table row by row and so would miss an exchange.

use super::Oracle;
use super::errors::NO_SUCH_TABLE;
use crate::db::Session;
use crate::error::Result;
use crate::model::ColumnType::Bigint;

/// GoldenGate and XStream show in either of the last two, depending on how they were set up.
const SIGNS: [(&str, &str); 3] = [
    (
        "SELECT COUNT(*) FROM all_mview_logs WHERE log_owner = {owner} AND master = {table}",
        "has a materialized view log",
    ),
    (
        "SELECT COUNT(*) FROM all_log_groups WHERE owner = {owner} AND table_name = {table}",
        "has a supplemental log group for change capture",
    ),
    (
        "SELECT COUNT(*) FROM all_capture_prepared_tables WHERE table_owner = {owner} AND table_name = {table}",
        "is prepared for change capture",
    ),
];

impl Oracle {
    /// Why change capture rules out an exchange, if it does. The text reads on from the table's name.
    pub(super) fn capture_obstacle(&self, session: &mut Session, table: &str) -> Result<Option<String>> {
        if session.database.settings.strategy.bypasses_change_capture {
            return Ok(None);
        }
        for (sql, sign) in SIGNS {
            let count = match session.integer(&self.about(table, sql, &[Bigint])) {
                // A server without the feature may lack its view.
                Err(error) if error.code == Some(NO_SUCH_TABLE) => continue,
                count => count?,
            };
            if count > Some(0) {
                return Ok(Some(format!(
                    "{sign}, which an exchange would bypass; `readers.bypass_change_capture = true` allows that"
                )));
            }
        }
        Ok(None)
    }
}
