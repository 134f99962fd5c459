//! What other sessions are doing, as far as the user's grants show it.

use super::Mysql;
use crate::db::{Dialect, Query, Session, Sql};
use crate::model::ColumnType::LongText;

fn texts_if_allowed(session: &mut Session, sql: Sql) -> Vec<String> {
    session.texts(&Query::new(sql, vec![LongText])).unwrap_or_default()
}

impl Mysql {
    /// Lock names are server-wide and hold 64 characters, hence the hash.
    pub(super) fn lock_name(self, control: &str) -> Sql {
        format!("SHA2(CONCAT(DATABASE(), '.', {}), 256)", self.literal(control.into()))
    }

    pub(super) fn lock_users(self, session: &mut Session, control: &str) -> Vec<String> {
        let holder = format!("IS_USED_LOCK({})", self.lock_name(control));
        texts_if_allowed(
            session,
            format!("SELECT CONCAT('connection ', {holder}) FROM dual WHERE {holder} > 0"),
        )
    }

    /// Describes the sessions that may be holding the tables. Their statements are left out, since those may hold
    /// anybody's secrets.
    pub(super) fn table_users(self, session: &mut Session, tables: &[&str]) -> Vec<String> {
        let names: Vec<_> = tables.iter().map(|table| self.literal((*table).into())).collect();
        let holders = format!(
            "SELECT DISTINCT CONCAT('connection ', PROCESSLIST_ID, ' (', PROCESSLIST_USER, '@', PROCESSLIST_HOST, ', ', \
             PROCESSLIST_COMMAND, ' for ', PROCESSLIST_TIME, ' s) holds ', OBJECT_NAME) \
             FROM performance_schema.metadata_locks JOIN performance_schema.threads ON THREAD_ID = OWNER_THREAD_ID \
             WHERE OBJECT_TYPE = 'TABLE' AND OBJECT_SCHEMA = DATABASE() AND OBJECT_NAME IN ({}) \
             AND LOCK_STATUS = 'GRANTED' AND (PROCESSLIST_TIME > 0 OR PROCESSLIST_COMMAND = 'Sleep') LIMIT 5",
            names.join(", ")
        );
        let found = texts_if_allowed(session, holders);
        if !found.is_empty() {
            return found;
        }
        // MySQL warns of any use of PROCESSLIST.
        let (user, join, order) = if self.is_mariadb() {
            (
                "' (', USER, '@', HOST, ')', ",
                "JOIN information_schema.PROCESSLIST ON ID = trx_mysql_thread_id",
                "DB = DATABASE() DESC, ",
            )
        } else {
            ("", "", "")
        };
        let suspects = format!(
            "SELECT CONCAT('connection ', trx_mysql_thread_id, {user}' has had a transaction open for ', \
             TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM')), ' s') \
             FROM information_schema.INNODB_TRX {join} ORDER BY {order}trx_started LIMIT 5"
        );
        texts_if_allowed(session, suspects)
    }
}
