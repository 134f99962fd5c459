//! How MySQL and MariaDB publish a slice: lock the fact and its aggregates, and exchange each.

use super::Mysql;
use super::errors::UNLIKE;
use super::tables::serves_counter;
use crate::db::publisher::{Attempt, steps};
use crate::db::{
    CopyIn, Dialect, Fill, Moving, NewStage, Partition, PendingExchange, Publisher, Query, Refusal, Session,
    Sql, StepRunner, Swap, SwapFingerprints, Table, TableLock, TableState, Work,
};
use crate::error::{Error, Result};
use crate::model::ColumnType::LongText;
use crate::step::{Step, StepName};

// The journal stores these words.
const HAS_ROWS: &str = "has rows";
const ROW_COUNT: &str = "row count";
const ROW_DIGEST: &str = "row digest";

impl Publisher for Mysql {
    /// CREATE TABLE LIKE would copy every partition first, and so grow with history.
    fn stage_ddl(&self, twin: &Table, swap: Swap) -> Vec<Sql> {
        let indexes = swap.state.indexes.iter().filter(|index| serves_counter(swap.state, index));
        self.create_table(&Table { indexes: indexes.cloned().collect(), ..twin.stage(swap.stage) })
    }

    fn creation_steps(&self, stage: NewStage) -> Vec<Step> {
        vec![steps::create_stage(self, stage, self.stage_ddl(stage.twin, stage.swap))]
    }

    fn stage_steps(&self, swap: Swap) -> Vec<Step> {
        let indexes = swap.state.indexes.iter().filter(|index| !serves_counter(swap.state, index));
        let statistics = if self.can().swaps_statistics {
            self.analyze_table(swap.stage)
        } else {
            vec![format!(
                "CALL DBMS_STATS.DELETE_TABLE_STATS(DATABASE(), {})",
                self.literal(swap.stage.into())
            )]
        };
        steps::with_sql([
            steps::index(swap, self.add_indexes(swap.stage, indexes)),
            steps::statistics(swap, statistics),
        ])
    }

    fn exchange_steps(&self, swaps: &[Swap]) -> Vec<Step> {
        let locks = self.group_locks(swaps).unwrap_or_default();
        let mut steps = Vec::new();
        for (swap, lock) in swaps.iter().zip(&locks) {
            let why = "readers see the fact and its aggregates change at one moment";
            steps.push(Step::new(swap.table, StepName::Lock, why, lock.take.clone()));
        }
        steps.extend(swaps.iter().map(|swap| self.exchange_step(*swap)));
        for (swap, lock) in swaps.iter().zip(locks) {
            steps.push(Step::new(
                swap.table,
                StepName::Unlock,
                "all of them have their new rows",
                lock.release,
            ));
        }
        steps
    }

    fn exchange<'s>(
        &self,
        runner: &dyn StepRunner,
        main: &mut Session,
        group: &[PendingExchange<'s>],
    ) -> Result<Vec<Refusal<'s>>> {
        let swaps: Vec<_> = group.iter().map(|pending| pending.swap).collect();
        let mut refusals = Vec::new();
        if let Some(locks) = self.group_locks(&swaps) {
            let mut holders = take_locks(runner, main, swaps[0].table, &locks)?;
            // If the writer lock is still held now, any later run must wait for these sessions before it reads a fingerprint.
            main.ping()?;
            for (holder, pending) in holders.iter_mut().zip(group) {
                refusals.extend(self.exchange_one(runner, holder, *pending)?);
            }
        } else {
            for pending in group {
                refusals.extend(self.exchange_one(runner, main, *pending)?);
            }
        }
        Ok(refusals)
    }

    /// Rebuilding the stage would be no guard: a scan that starts in another partition then skips this one in silence.
    fn copy_in(&self, swap: Swap, former: Option<&str>) -> Option<CopyIn> {
        // Other engines give an older snapshot an error, so they need no guard.
        if !self.can().has_innodb {
            return None;
        }
        let stage = self.table(swap.stage);
        let partition = self.partition(swap.table, swap.state, swap.period);
        let columns = self.common().names(swap.state.stored_columns().map(|column| &column.name));
        let copy =
            |from: &str, to: &str| format!("INSERT INTO {to} ({columns}) SELECT {columns} FROM {from}");
        let mut prepare = Vec::new();
        let mut publish = Vec::new();
        if let Some(former) = former {
            let former = self.table(former);
            prepare.push(format!("CREATE TABLE {former} LIKE {stage}"));
            publish.push(copy(&partition, &former));
        }
        publish.push(format!("DELETE FROM {partition}"));
        publish.push(copy(&stage, &partition));
        let why = "the rows are copied in by DML, under which open snapshots go on seeing the old ones";
        let step = |sql| Step::new(swap.table, StepName::SnapshotGuard, why, sql);
        Some(CopyIn {
            prepare: step(prepare),
            publish: step(publish),
            analyze: vec![self.analyze_partition(swap)],
        })
    }

    fn is_refusal(&self, error: &Error) -> bool {
        self.can().has_innodb && error.code.is_some_and(|code| UNLIKE.contains(&code))
    }

    /// Tablespace ids would do, but reading them takes the global PROCESS privilege.
    fn fingerprint_kinds(&self) -> &'static [&'static str] {
        &[HAS_ROWS, ROW_COUNT, ROW_DIGEST]
    }

    fn fingerprints(&self, session: &mut Session, swap: Swap, kind: &str) -> Result<SwapFingerprints> {
        let fingerprint = |table: String| match kind {
            HAS_ROWS => format!("EXISTS (SELECT 1 FROM {table})"),
            ROW_COUNT => format!("(SELECT COUNT(*) FROM {table})"),
            _ => format!("(SELECT CONCAT(COUNT(*), ':', {}) FROM {table})", self.sum_of_rows(swap.state)),
        };
        let sides = [self.table(swap.stage), self.partition(swap.table, swap.state, swap.period)];
        let query = Query::new(format!("SELECT {}", sides.map(fingerprint).join(", ")), vec![LongText; 2]);
        let rows =
            session.collect(&query, |row| Some([0, 1].map(|side| row[side].as_text().map(str::to_owned))))?;
        let [stage, partition] = rows.into_iter().next().unwrap_or_default();
        Ok(SwapFingerprints { kind: kind.to_owned(), stage, partition })
    }
}

impl Mysql {
    fn exchange_step(self, swap: Swap) -> Step {
        let partition = Partition { name: swap.state.partition_for(swap.period), end: Some(swap.period.end) };
        steps::exchange(swap, self.exchange_with(swap.table, &partition, swap.stage))
    }

    fn exchange_one<'s>(
        self,
        runner: &dyn StepRunner,
        session: &mut Session,
        pending: PendingExchange<'s>,
    ) -> Result<Option<Refusal<'s>>> {
        let swap = pending.swap;
        Ok(match pending.attempt(runner, session, &self.exchange_step(swap))? {
            Attempt::Exchanged | Attempt::ExchangedDespiteError => None,
            Attempt::Refused(error) => {
                Some(Refusal { swap, error, defect: self.exchange_defect(swap.state) })
            }
        })
    }

    /// The locks under which several tables change at one moment. A single exchange needs none.
    fn group_locks(self, swaps: &[Swap]) -> Option<Vec<TableLock>> {
        if swaps.len() > 1 { self.locks(swaps) } else { None }
    }

    /// A lock for each table with its stage. None if the account may not lock tables.
    ///
    /// Each lock needs a session of its own, because with a third table locked MariaDB's exchange waits for itself.
    pub(super) fn locks(self, swaps: &[Swap]) -> Option<Vec<TableLock>> {
        swaps.iter().map(|swap| self.lock_tables(&[swap.table, swap.stage])).collect()
    }

    fn exchange_defect(self, state: &TableState) -> Option<String> {
        if !self.is_mariadb() {
            return None;
        }
        let has_connective =
            |sql: &str| sql.split([' ', '(', ')']).any(|word| ["and", "or"].contains(&&*word.to_lowercase()));
        let mut columns = state.columns.iter();
        let column =
            columns.find(|column| matches!(&column.fill, Fill::Generated(sql) if has_connective(sql)))?;
        Some(format!(
            "MariaDB cannot exchange a table with AND or OR in a generated column, as `{}` has (MDEV-38757); write its \
             expression without them",
            column.name
        ))
    }
}

/// Waits until no transaction uses the tables. The sessions that it returns keep readers out until they are dropped.
/// The wait is timed as a step of `table`.
pub(super) fn take_locks<'a>(
    runner: &dyn StepRunner,
    main: &mut Session<'a>,
    table: &str,
    locks: &[TableLock],
) -> Result<Vec<Session<'a>>> {
    let database = main.database;
    let take = |lock: &TableLock| -> Result<(Session<'a>, Work)> {
        let mut session = database.session()?;
        let before = session.work()?.unwrap_or_default();
        let mut holder = session.hold(lock)?;
        let work = holder.work()?.unwrap_or_default() - before;
        Ok((holder, work))
    };
    // The locks are asked for at the same time, so that a reader of several tables waits only once.
    let take_all = || -> Result<Vec<_>> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = locks.iter().map(|lock| scope.spawn(|| take(lock))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|taken| taken.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    };
    let mut holders = Vec::new();
    runner.timed(main, table, StepName::Lock, &mut |main, work_of_holders| {
        for (holder, work) in main.patiently(|_| take_all())? {
            *work_of_holders += work;
            holders.push(holder);
        }
        Ok(())
    })?;
    Ok(holders)
}
