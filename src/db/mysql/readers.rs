//! Finds open snapshots and replicas, with whatever grants the account has.
//!
//! InnoDB cannot purge a deleted row while an older snapshot is open, and a lock on the row shows whether it is still
//! there. That canary needs no grant. INNODB_TRX answers sooner, and is asked first where the account may read it.

use std::collections::HashSet;
use std::time::Instant;

use super::errors::{LOCK_WAIT_TIMEOUT, NEEDS_PRIVILEGE};
use super::variables::Variables;
use super::{Mysql, Product, locks};
use crate::db::readers::{NextRead, TransactionList};
use crate::db::{Dialect, Filter, Moving, Query, Readers, Replicas, Session, Snapshots, StepRunner, Swap};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};
use crate::step::{Step, StepName};

pub const CANARY_KEY: &str = "canary_id";
/// How MariaDB and MySQL answer NOWAIT.
const ROW_IS_LOCKED: [u32; 2] = [LOCK_WAIT_TIMEOUT, 3572];
const BAD_SYNTAX: u32 = 1064;

/// How a server passes its changes on to others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replication {
    #[default]
    Off,
    BinaryLog,
    /// It is one node of Galera, Group Replication or Aurora.
    Cluster,
}

impl Replication {
    pub fn of(variables: &Variables) -> Self {
        let clusters = ["wsrep_on", "group_replication_group_name", "aurora_version"];
        if clusters.iter().any(|name| variables.is_set(name)) {
            Self::Cluster
        } else if variables.is_set("log_bin") {
            Self::BinaryLog
        } else {
            Self::Off
        }
    }
}

impl Readers for Mysql {
    fn have_ended(&self, session: &mut Session, canary: &str, snapshots: &mut Snapshots) -> Result<bool> {
        if self.are_unlisted(session, canary, snapshots)? {
            return Ok(true);
        }
        let key = match snapshots.canary {
            Some(key) => key,
            None => *snapshots.canary.insert(self.bury_canary(session, canary)?),
        };
        self.is_purged(session, canary, key)
    }

    fn await_table_users(&self, runner: &dyn StepRunner, main: &mut Session, swaps: &[Swap]) -> Result<()> {
        // One table at a time will do, since only the transactions that were open before matter.
        for (swap, lock) in swaps.iter().zip(self.locks(swaps).unwrap_or_default()) {
            drop(locks::take(runner, main, swap.table, &[lock])?);
        }
        Ok(())
    }

    fn waiting_steps(&self, swaps: &[Swap]) -> Vec<Step> {
        let why = "the lock is given only once the table's readers have ended";
        let locks = swaps.iter().zip(self.locks(swaps).unwrap_or_default());
        locks
            .map(|(swap, lock)| {
                Step::new(swap.table, StepName::Lock, why, [lock.take, lock.release].concat())
            })
            .collect()
    }

    fn replicas(&self, session: &mut Session) -> Result<Replicas> {
        let count = match self.replication {
            Replication::Off => return Ok(Replicas::Absent),
            Replication::Cluster => return Ok(Replicas::Attached),
            Replication::BinaryLog => self.count_replicas(session)?,
        };
        Ok(match count {
            None => Replicas::Unknown,
            Some(0) => Replicas::Absent,
            Some(_) => Replicas::Attached,
        })
    }

    /// MariaDB needs no move, since it answers such a snapshot with error 1412.
    fn moving(&self) -> Option<&dyn Moving> {
        if self.product == Product::Mysql { Some(self) } else { None }
    }
}

impl Mysql {
    /// Whether INNODB_TRX shows that none of the transactions which it first listed is left.
    fn are_unlisted(self, session: &mut Session, table: &str, snapshots: &mut Snapshots) -> Result<bool> {
        let database = session.database;
        let mut list = database.transaction_list.lock();
        if list.is_due() {
            self.read_transactions(session, table, &mut list)?;
        }
        Ok(list.shows_end_of(snapshots))
    }

    fn read_transactions(self, session: &mut Session, table: &str, list: &mut TransactionList) -> Result<()> {
        let asked_at = Instant::now();
        list.next_read = match self.snapshot_holders(session, table) {
            Ok(Some(open)) => {
                list.latest = Some((asked_at, open));
                NextRead::After(Instant::now() + TransactionList::LIFE)
            }
            // The pause is uneven, so that two runs do not keep the list stale for each other.
            Ok(None) => {
                NextRead::After(Instant::now() + TransactionList::LIFE.mul_f64(1.0 + 2.0 * fastrand::f64()))
            }
            Err(error) if error.code == Some(NEEDS_PRIVILEGE) => NextRead::Never,
            Err(error) => return Err(error),
        };
        Ok(())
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
            session.collect(&Query::new(sql, vec![Bigint, LongText]), |row| {
                Some((row[0].as_int() == Some(1), row[1].as_text().map(str::to_owned)))
            })
        })?;
        let is_fresh = transactions.iter().any(|(is_this_query, _)| *is_this_query);
        Ok(is_fresh.then(|| transactions.into_iter().filter_map(|(_, holder)| holder).collect()))
    }

    /// One transaction adds and deletes the row, so that no crash leaves it behind. Returns its key.
    pub(super) fn bury_canary(self, session: &mut Session, table: &str) -> Result<i64> {
        let key = fastrand::i64(1..);
        session.transaction(|session| {
            session.execute(&self.common().insert(table, &[(CANARY_KEY, key.into())]))?;
            session.execute(&self.common().delete(table, &[Filter::Is(CANARY_KEY, key.into())]))
        })?;
        Ok(key)
    }

    /// Two sessions can lock the gap that a row has left, but only one can lock a row that is marked as deleted.
    pub(super) fn is_purged(self, session: &mut Session, table: &str, key: i64) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM {} WHERE {} = {key} FOR UPDATE NOWAIT",
            self.table(table),
            self.name(CANARY_KEY)
        );
        let lock = Query::new(sql, vec![Bigint]);
        // READ COMMITTED would pass over the deleted row without locking it.
        let isolation = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
        let mut first = session.database.session()?;
        first.execute(isolation)?;
        let locked = first.transaction(|first| {
            first.query_anyway(&lock, &mut |_| Ok(()))?;
            session.execute(isolation)?;
            session.transaction(|second| second.query_anyway(&lock, &mut |_| Ok(())))
        });
        match locked {
            Err(error) if error.code.is_some_and(|code| ROW_IS_LOCKED.contains(&code)) => Ok(false),
            locked => locked.map(|()| true),
        }
    }

    /// Counts the replicas, or gives None if the account has neither of the grants that would show them.
    fn count_replicas(self, session: &mut Session) -> Result<Option<usize>> {
        let show = if self.is_mariadb() { "SHOW SLAVE HOSTS" } else { "SHOW REPLICAS" };
        if let Some(replicas) = if_allowed(session, show, 1)? {
            return Ok(Some(replicas.len()));
        }
        // Without the PROCESS grant this query is refused, whereas the list of sessions would only leave the others
        // out.
        if if_allowed(session, "SELECT 1 FROM information_schema.INNODB_METRICS LIMIT 1", 1)?.is_none() {
            return Ok(None);
        }
        let commands = if_allowed(session, "SHOW PROCESSLIST", 5)?;
        Ok(commands
            .map(|commands| commands.iter().filter(|command| command.starts_with("Binlog Dump")).count()))
    }
}

/// Reads the first `columns` of each row, and gives the last of them. None if the account lacks a global grant for the
/// query, or if the server is too old to know it.
fn if_allowed(session: &mut Session, sql: &str, columns: usize) -> Result<Option<Vec<String>>> {
    let query = Query::new(sql, vec![LongText; columns]);
    match session.collect(&query, |row| Some(row[columns - 1].to_string())) {
        Err(error) if [Some(NEEDS_PRIVILEGE), Some(BAD_SYNTAX)].contains(&error.code) => Ok(None),
        rows => rows.map(Some),
    }
}
