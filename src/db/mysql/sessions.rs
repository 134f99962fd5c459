//! What other sessions are doing, as far as the user's grants show it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Mysql;
use super::errors::NEEDS_PRIVILEGE;
use crate::db::{Dialect, Query, Session, Snapshots, Sql};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};

/// INNODB_TRX is a cache, which is renewed only when nobody has read it for a tenth of a second.
const CACHE_LIFE: Duration = Duration::from_millis(110);
/// Most transactions end sooner, and waiting for them costs less than copying a day.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(2);

fn texts_if_allowed(session: &mut Session, sql: Sql) -> Vec<String> {
    session.texts(&Query { sql, types: vec![LongText] }).unwrap_or_default()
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

    /// Statements are left out, since they may hold anybody's secrets.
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
        let (user, join, order) = match self.is_mariadb() {
            true => (
                "' (', USER, '@', HOST, ')', ",
                "JOIN information_schema.PROCESSLIST ON ID = trx_mysql_thread_id",
                "DB = DATABASE() DESC, ",
            ),
            false => ("", "", ""),
        };
        let suspects = format!(
            "SELECT CONCAT('connection ', trx_mysql_thread_id, {user}' has had a transaction open for ', \
             TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM')), ' s') \
             FROM information_schema.INNODB_TRX {join} ORDER BY {order}trx_started LIMIT 5"
        );
        texts_if_allowed(session, suspects)
    }

    pub(super) fn open_snapshots(self, session: &mut Session, table: &str) -> Result<Snapshots> {
        let (start, mut lasting) = (Instant::now(), None::<HashSet<String>>);
        while start.elapsed() < SNAPSHOT_PATIENCE {
            match self.snapshot_holders(session, table) {
                Err(error) if error.code == Some(NEEDS_PRIVILEGE) => return Ok(Snapshots::Hidden("PROCESS")),
                Err(error) => return Err(error),
                Ok(None) => {}
                Ok(Some(open)) => {
                    lasting.get_or_insert_with(|| open.clone()).retain(|one| open.contains(one))
                }
            }
            if lasting.as_ref().is_some_and(HashSet::is_empty) {
                return Ok(Snapshots::Absent);
            }
            // Uneven, so that two runs do not keep the cache stale for each other.
            session.database.settings.interrupt.sleep(CACHE_LIFE.mul_f64(1.0 + 2.0 * fastrand::f64()))?;
        }
        Ok(Snapshots::Possible)
    }

    /// A lone query has opened its tables before it takes its snapshot, so only transactions count. None if the
    /// answer is stale, which it is unless it shows this very query.
    fn snapshot_holders(self, session: &mut Session, table: &str) -> Result<Option<HashSet<String>>> {
        let start = self.common().any_row(table, &[]);
        let sql = format!(
            "SELECT trx_mysql_thread_id = CONNECTION_ID() AND LOCATE('{:016x}', trx_query) > 0, \
             CASE WHEN trx_isolation_level IN ('REPEATABLE READ', 'SERIALIZABLE') AND trx_autocommit_non_locking = 0 \
             AND trx_mysql_thread_id > 0 THEN CONCAT(trx_mysql_thread_id, ' ', trx_started) END \
             FROM information_schema.INNODB_TRX",
            fastrand::u64(..)
        );
        let transactions = session.transaction(|session| {
            session.integer(&start)?;
            session.collect(&Query { sql, types: vec![Bigint, LongText] }, |row| {
                Some((row[0].as_int() == Some(1), row[1].as_text().map(str::to_owned)))
            })
        })?;
        let is_fresh = transactions.iter().any(|(is_own, _)| *is_own);
        Ok(is_fresh.then(|| transactions.into_iter().filter_map(|(_, holder)| holder).collect()))
    }
}
