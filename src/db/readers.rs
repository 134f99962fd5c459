//! What a server can tell of those who read it, where DDL may hide rows from their snapshots.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use chrono::NaiveDate;

use super::{Partition, Query, Session, Sql, StepRunner, Swap, TableLock, TableState};
use crate::error::{Result, Symptom};
use crate::model::Column;
use crate::step::Step;

/// The snapshots that were open at some moment, and what has been learnt of them since.
pub struct Snapshots {
    pub(super) open_at: Instant,
    /// The transactions that may still hold one, once the server has listed them.
    pub(super) holders: Option<HashSet<String>>,
    /// The key of the row that was deleted after they began.
    pub(super) canary: Option<i64>,
}

impl Snapshots {
    pub fn open_now() -> Self {
        Self { open_at: Instant::now(), holders: None, canary: None }
    }

    /// The snapshots that were open a tenth of a second ago. A list of transactions that was just read for another table
    /// can show that they have ended, but a snapshot that began after that list may be missed.
    pub fn open_lately() -> Self {
        let now = Instant::now();
        Self { open_at: now.checked_sub(TransactionList::LIFE).unwrap_or(now), ..Self::open_now() }
    }
}

/// The server's list of open transactions. All threads share one, since each read delays the next.
#[derive(Default)]
pub(super) struct TransactionList {
    /// When the latest fresh list was asked for, and those of its transactions that may hold a snapshot.
    pub latest: Option<(Instant, HashSet<String>)>,
    pub next_read: NextRead,
}

impl TransactionList {
    /// The server renews the list only when nobody has read it for a tenth of a second.
    pub const LIFE: Duration = Duration::from_millis(105);

    pub fn is_due(&self) -> bool {
        match self.next_read {
            NextRead::Now => true,
            NextRead::After(moment) => Instant::now() >= moment,
            NextRead::Never => false,
        }
    }

    /// Whether the latest list shows that all of the `snapshots` have ended.
    pub fn shows_end_of(&self, snapshots: &mut Snapshots) -> bool {
        let Some((asked_at, open)) = &self.latest else { return false };
        // An earlier list would lack the snapshots that began after it.
        if *asked_at < snapshots.open_at {
            return false;
        }
        let holders = snapshots.holders.get_or_insert_with(|| open.clone());
        holders.retain(|holder| open.contains(holder));
        holders.is_empty()
    }
}

#[derive(Clone, Copy, Default)]
pub(super) enum NextRead {
    #[default]
    Now,
    After(Instant),
    /// The account may not read the list.
    Never,
}

/// What the snapshot guard has learnt during the present command. The `Database` keeps it, since all threads share it.
#[derive(Default)]
pub struct KnownReaders {
    /// What the server has said of its replicas, once it has been asked.
    pub replicas: Option<Replicas>,
    pub lasting: Option<LastingSnapshots>,
    /// How long each batch has waited for snapshots before its exchange.
    pub waits: Vec<Duration>,
}

/// Snapshots that have outlasted a wait, such as that of a dump.
pub struct LastingSnapshots {
    pub snapshots: Snapshots,
    /// The stages that existed by then, which a dump may have listed.
    pub stages: Vec<String>,
}

/// Whether other servers repeat this one's DDL under snapshots of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replicas {
    Absent,
    Attached,
    /// The binary log is on, and the account cannot see who reads it.
    Unknown,
}

pub trait Readers {
    /// Looks once whether all of the `snapshots` have ended. The session must be in no transaction. `canary` is a table
    /// with the one column `canary_id`.
    fn have_ended(&self, session: &mut Session, canary: &str, snapshots: &mut Snapshots) -> Result<bool>;
    /// Waits until no transaction uses the swaps' tables, as an exchange of them would. Each table may come only once.
    fn await_table_users(&self, runner: &dyn StepRunner, main: &mut Session, swaps: &[Swap]) -> Result<()>;
    /// The steps of `await_table_users`.
    fn waiting_steps(&self, swaps: &[Swap]) -> Vec<Step>;

    fn replicas(&self, session: &mut Session) -> Result<Replicas>;
    /// It is present if an older snapshot would miss the rows of a split or merged partition without getting an error.
    fn moving(&self) -> Option<&dyn Moving>;
}

/// Some partitions of a table, and which of their rows are meant.
#[derive(Clone, Copy)]
pub struct PartitionRows<'a> {
    pub table: &'a str,
    pub state: &'a TableState,
    pub partitions: &'a [Partition],
    pub date: &'a Column,
    /// The first day of the rows that are meant. If there is none, the rows that have no real day are meant too.
    pub start: Option<NaiveDate>,
    pub end: Option<NaiveDate>,
}

/// The statements that give rows other partitions by way of stages, while a placeholder has the table's name.
pub trait Moving {
    /// Gives a 1 if there is any such row.
    fn any_row(&self, rows: PartitionRows) -> Query;
    fn copy(&self, rows: PartitionRows, stage: &str) -> Sql;
    /// The session settings under which `copy` takes every stored value as it is.
    fn verbatim_settings(&self) -> TableLock;

    /// A checksum of all rows of a table, or of some `partitions` of it. The checksums of several tables add up to that
    /// of all their rows.
    fn checksum(&self, table: &str, state: &TableState, partitions: &[Partition]) -> Query;
    /// When the partitions were last written to, and the present time, both in whole seconds.
    fn last_write(&self, table: &str, partitions: &[Partition]) -> Query;
    /// Makes a table that fails every query.
    fn create_placeholder(&self, name: &str) -> Vec<Sql>;
    /// Locks the tables against readers and writers. None if the account may not lock tables.
    fn lock_tables(&self, tables: &[&str]) -> Option<TableLock>;
    /// In one step, `table` becomes `aside`, and `successor` becomes `table`.
    fn replace_table(&self, table: &str, aside: &str, successor: &str) -> Sql;
    fn truncate(&self, table: &str, partitions: &[Partition]) -> Sql;
    fn exchange_with(&self, table: &str, partition: &Partition, stage: &str) -> Sql;
}

impl Session<'_> {
    /// Runs a statement that handles no rows, and ignores its warnings. The server warns whenever it opens a
    /// placeholder.
    pub fn execute_despite_warnings(&mut self, sql: &str) -> Result<()> {
        match self.execute(sql) {
            Err(error) if error.shows(Symptom::Warning) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Does some work under a lock, if one is given. Unlike `hold`, this keeps the session, which may have the writer
    /// lock.
    pub fn holding<T>(
        &mut self,
        hold: Option<TableLock>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(TableLock { take, release }) = hold else { return work(self) };
        let result =
            take.iter().try_for_each(|sql| self.execute_despite_warnings(sql)).and_then(|()| work(self));
        let released = release.iter().try_for_each(|sql| self.execute(sql).map(drop));
        result.and_then(|value| released.map(|()| value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(asked_at: Instant, open: &[&str]) -> TransactionList {
        let open = open.iter().map(|holder| holder.to_string()).collect();
        TransactionList { latest: Some((asked_at, open)), ..TransactionList::default() }
    }

    #[test]
    fn a_list_from_before_the_snapshots_says_nothing_of_them() {
        let mut snapshots = Snapshots::open_now();
        let moment = snapshots.open_at;
        assert!(!list(moment - Duration::from_millis(1), &[]).shows_end_of(&mut snapshots));
        assert!(!list(moment, &["a dump"]).shows_end_of(&mut snapshots));
    }

    #[test]
    fn snapshots_have_ended_once_no_transaction_of_the_first_list_is_left() {
        let mut snapshots = Snapshots::open_now();
        let moment = snapshots.open_at;
        assert!(!list(moment, &["first", "second"]).shows_end_of(&mut snapshots));
        assert!(!list(moment, &["second", "later"]).shows_end_of(&mut snapshots));
        assert!(list(moment, &["later"]).shows_end_of(&mut snapshots));
    }
}
