//! How MySQL and MariaDB publish a slice: lock the fact and its aggregates, and exchange each.

use super::errors::UNLIKE;
use super::tables::serves_counter;
use super::{Mysql, locks};
use crate::db::publisher::{Attempt, steps};
use crate::db::{
    Change, CopyIn, Dialect, Fill, Moving, NewStage, Partition, Patched, PendingExchange, Publisher, Query,
    Refusal, Session, Sql, StepRunner, Swap, SwapFingerprints, Table, TableLock, TableState,
};
use crate::error::{Error, Result, Symptom};
use crate::model::ColumnType::LongText;
use crate::step::{Step, StepName};

// The journal stores these words.
const HAS_ROWS: &str = "has rows";
const ROW_COUNT: &str = "row count";
const ROW_DIGEST: &str = "row digest";

impl Publisher for Mysql {
    /// MariaDB makes no join of a subquery in a DELETE, and would read the whole day. The day's bounds prune the partitions.
    fn delete_patched(&self, patched: Patched) -> Sql {
        let common = self.common();
        let Patched { table, like, date, days, patch } = patched;
        let column = format!("d.{}", self.name(&date.name));
        let bounds = days.extent().into_iter().flat_map(|days| [(">=", days.start), ("<", days.end)]);
        let bounds =
            bounds.map(|(operator, day)| format!(" AND {column} {operator} {}", common.start_of(date, day)));
        format!(
            "DELETE d FROM {} s STRAIGHT_JOIN {} d FORCE INDEX (PRIMARY) ON {}\nWHERE {}{}",
            self.table(patch),
            self.table(table),
            common.same_key(like),
            common.is_change(Change::Delete),
            bounds.collect::<Sql>()
        )
    }

    /// CREATE TABLE LIKE would copy every partition first, and so grow with history.
    fn stage_ddl(&self, twin: &Table, swap: Swap) -> Vec<Sql> {
        let indexes = swap.state.indexes.iter().filter(|index| serves_counter(swap.state, index));
        let stage = Table { indexes: indexes.cloned().collect(), ..twin.stage(swap.stage) };
        vec![self.table_statement(&stage, &swap.state.row_key)]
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

    fn settings_for_stage(&self, rows: u64) -> Option<TableLock> {
        self.sort_buffer_for(rows)
    }

    fn exchange_steps(&self, swaps: &[Swap]) -> Vec<Step> {
        let locks = self.group_locks(swaps).filter(|locks| self.can_hold(locks)).unwrap_or_default();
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
        if let Some(mut holders) = self.lock_group(runner, main, &swaps)? {
            // If the writer lock is still held now, any later run must wait for these sessions before it reads a fingerprint.
            main.ping()?;
            for (position, pending) in group.iter().enumerate() {
                refusals.extend(locks::on_holder(
                    &mut holders,
                    position,
                    locks::HOLDER_IDLE / 4,
                    |holder| self.exchange_one(runner, holder, *pending),
                )?);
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

    /// Locks the tables, each in a session of its own. None if they need no locks, or cannot have them.
    fn lock_group<'a>(
        self,
        runner: &dyn StepRunner,
        main: &mut Session<'a>,
        swaps: &[Swap],
    ) -> Result<Option<Vec<Session<'a>>>> {
        let Some(locks) = self.group_locks(swaps) else { return Ok(None) };
        if self.can_hold(&locks) {
            // The first refusal may pass, so the command is tried again before it settles for less.
            let is_second_try = main.database.pool.was_refused();
            match locks::take(runner, main, swaps[0].table, &locks) {
                Err(error) if is_second_try && error.shows(Symptom::TooManyConnections) => {}
                taken => return taken.map(Some),
            }
        }
        runner.warn(format!(
            "{} and its aggregates are published one after another, since it takes {} connections to lock them together",
            swaps[0].table,
            locks.len() + 1
        ));
        Ok(None)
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
