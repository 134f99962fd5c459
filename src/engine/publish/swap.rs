//! Does the swaps that a batch has committed as intended: it exchanges or copies the stages in, and then retracts the
//! dimension rows that nothing points at any more. It needs only the journal and the stages, so the next command can
//! finish what a dead one began.

use chrono::NaiveDate;

use super::recovery::{Intent, Loss, Progress};
use super::{recovery, rollups};
use crate::db::{Change, PendingExchange, Session, Snapshots, Swap, tables};
use crate::engine::partitions::guard;
use crate::engine::plan::Catalog;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Namespace, SwapKind, SwapRecord};
use crate::model::{DateRange, SnapshotGuard};
use crate::step::Step;

/// Does the swaps that a batch has just committed as intended. Rollups of periods that end after `rollups_due` are left
/// for a later batch.
pub fn publish(
    executor: &Executor,
    main: &mut Session,
    catalog: &Catalog,
    records: &[SwapRecord],
    rollups_due: NaiveDate,
) -> Result<()> {
    Swapping::new(executor, catalog, records, false).all(main, rollups_due)
}

/// Does the swaps that a dead run has left as intended. Any of its exchanges may have happened already. What can never be
/// published is given up, and added to the `losses`.
pub fn recover(
    executor: &Executor,
    main: &mut Session,
    catalog: &Catalog,
    records: &[SwapRecord],
    losses: &mut Vec<Loss>,
) -> Result<()> {
    let mut swapping = Swapping::new(executor, catalog, records, true);
    let result = swapping.all(main, DateRange::ALL.end);
    losses.append(&mut swapping.losses);
    result
}

fn gone(SwapRecord { run, table, .. }: &SwapRecord) -> Error {
    let cause = format!("run {run} has yet to publish {table}");
    let remedy = "put it back in the warehouse file";
    Error::invalid(cause).with_remedy(remedy)
}

/// The swaps whose rows are still in their stages.
fn staged<'a>(intents: &[Intent<'a>]) -> Vec<Swap<'a>> {
    intents.iter().filter(|intent| intent.progress == Progress::Staged).map(|intent| intent.swap).collect()
}

struct Swapping<'a> {
    executor: &'a Executor<'a>,
    catalog: &'a Catalog,
    records: &'a [SwapRecord],
    /// Whether the records are those of a dead run.
    in_doubt: bool,
    /// The steps that gather statistics and rebuild indexes, once all rows are in place.
    statistics: Vec<Step>,
    /// Whether the stages are copied in, and not exchanged.
    is_guarded: bool,
    losses: Vec<Loss>,
}

impl<'a> Swapping<'a> {
    fn new(
        executor: &'a Executor<'a>,
        catalog: &'a Catalog,
        records: &'a [SwapRecord],
        in_doubt: bool,
    ) -> Self {
        Self {
            executor,
            catalog,
            records,
            in_doubt,
            statistics: Vec::new(),
            is_guarded: false,
            losses: Vec::new(),
        }
    }

    fn all(&mut self, main: &mut Session, rollups_due: NaiveDate) -> Result<()> {
        let executor = self.executor;
        let mut intents = self.find_intents(main)?;
        self.is_guarded = self.needs_guard(main, &staged(&intents))?;

        // Each piece of a fact changes together with its aggregates. The dimensions come last, and together.
        let piece_of = |intent: &Intent| {
            executor
                .target
                .warehouse
                .fact_of(&intent.record.table)
                .map(|fact| (&fact.name, intent.record.days))
        };
        let mut has_rollups = self.records.iter().any(|record| record.kind == SwapKind::Rollup);
        for group in intents.chunk_by_mut(|a, b| piece_of(a) == piece_of(b)) {
            // A rollup may hold the keys that are about to be retracted, so it cannot wait.
            if has_rollups && group[0].record.kind == SwapKind::Dimension {
                rollups::refresh(executor, main, DateRange::ALL.end)?;
                has_rollups = false;
            }
            self.publish(main, group)?;
        }

        executor.execute_all(main, &self.statistics)?;
        if has_rollups {
            rollups::refresh(executor, main, rollups_due)?;
        }
        Ok(())
    }

    /// Finds the swaps that are not done and how far each has come. It also lists the statistics that are to follow.
    fn find_intents(&mut self, main: &mut Session) -> Result<Vec<Intent<'a>>> {
        let target = self.executor.target;
        let mut intents = Vec::new();
        for record in self.records {
            let SwapRecord { table, period, stage, kind, .. } = record;
            let state = self.catalog.get(table).ok_or_else(|| gone(record))?;
            let swap = Swap { table, state, period: *period, stage };
            // The statistics after a patch are left to the server's upkeep, as gathering them reads the whole partition.
            if matches!(kind, SwapKind::Rollup | SwapKind::Patch) {
                continue;
            }
            let is_first_piece = self.statistics.iter().all(|step| step.table != *table);
            if is_first_piece
                && let Some(fact) = target.warehouse.facts.iter().find(|fact| fact.name == *table)
            {
                self.statistics.push(target.upkeep().indexes(&tables::fact(target.warehouse, fact), state));
            }
            if *kind != SwapKind::Dimension {
                self.statistics.push(target.upkeep().statistics(swap));
            }
            if record.done_at.is_none() {
                let progress = match kind {
                    SwapKind::Exchange if self.in_doubt => {
                        recovery::examine(self.executor, main, record, swap)?
                    }
                    SwapKind::Exchange => Progress::Staged,
                    _ => Progress::InPlace,
                };
                intents.push(Intent { record, swap, progress });
            }
        }
        Ok(intents)
    }

    /// Whether the snapshot guard needs the stages copied in, and not exchanged. If they may be exchanged, it first
    /// indexes those that were filled at the commit.
    fn needs_guard(&self, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
        let executor = self.executor;
        if !self.may_exchange(main, swaps)? {
            return Ok(true);
        }
        // These stages got their rows in the commit, which no DDL can be part of, so they may still lack their indexes.
        for swap in swaps.iter().filter(|swap| Namespace::was_filled_at_commit(swap.stage)) {
            let indexes = main.describe(swap.stage)?.map_or(0, |stage| stage.indexes.len());
            if indexes < swap.state.indexes.len() {
                executor.execute_all(main, &main.publisher().stage_steps(*swap))?;
            }
        }
        if swaps.is_empty()
            && self.records.iter().any(|record| record.batch == 1)
            && guard::minds_replicas(executor, main)?
        {
            // Nothing waits for a dump here, but the stages that it has listed must be spared.
            guard::outlast(executor, main, Snapshots::open_now(), guard::PATIENCE)?;
        }
        guard::is_needed(executor, main, swaps)
    }

    /// Whether an exchange would be right once no snapshot is open on this server.
    fn may_exchange(&self, main: &mut Session, swaps: &[Swap]) -> Result<bool> {
        if swaps.is_empty() || !main.dialect().capabilities().ddl_hides_rows {
            return Ok(true);
        }
        // The tables or the account may have changed since the run that staged them.
        let may_have_triggers =
            |swap: &Swap| swap.state.hides_triggers || !swap.state.exchange_obstacles.is_empty();
        if self.executor.target.strategy.snapshot_guard == SnapshotGuard::Always
            || swaps.iter().any(may_have_triggers)
        {
            return Ok(false);
        }
        let suit_replicas = swaps.iter().all(|swap| Namespace::was_filled_at_commit(swap.stage));
        Ok(suit_replicas || !guard::minds_replicas(self.executor, main)?)
    }

    /// Publishes a fact with its aggregates, or the dimensions. What a dead run has left, and this command cannot publish
    /// either, is given up.
    fn publish(&mut self, main: &mut Session, group: &mut [Intent]) -> Result<()> {
        let executor = self.executor;
        self.give_up_lost(main, group)?;
        let failure = match self.place(main, group) {
            Err(error)
                if self.in_doubt && recovery::is_hopeless(executor, &error) && !staged(group).is_empty() =>
            {
                error
            }
            outcome => return outcome,
        };
        for intent in group.iter_mut().filter(|intent| intent.progress == Progress::Staged) {
            intent.progress = match recovery::examine(executor, main, intent.record, intent.swap)? {
                Progress::Staged => Progress::Lost(failure.to_string()),
                progress => progress,
            };
        }
        self.give_up_lost(main, group)?;
        self.place(main, group)
    }

    fn give_up_lost(&mut self, main: &mut Session, group: &mut [Intent]) -> Result<()> {
        self.losses.extend(recovery::give_up_lost(self.executor, main, group, self.records)?);
        // The partitions of a swap that is given up may be gone, so its table gets no statistics.
        for Intent { record, .. } in group.iter().filter(|intent| intent.progress == Progress::GivenUp) {
            self.statistics.retain(|step| step.table != record.table);
        }
        Ok(())
    }

    /// Exchanges or copies the stages. Where the server refuses the one, it tries the other.
    fn place(&mut self, main: &mut Session, group: &mut [Intent]) -> Result<()> {
        let executor = self.executor;
        let swaps = staged(group);
        if self.is_guarded && !swaps.is_empty() {
            let failure = match self.complete(main, group, &swaps) {
                Err(error) if error.code.is_some() && !error.transient && error.kind != ErrorKind::Busy => {
                    error
                }
                outcome => return outcome,
            };
            executor.interrupt().check()?;
            if !self.may_exchange(main, &swaps)? {
                return Err(failure);
            }
            executor
                .note(format!("the rows could not be copied in, so they wait for an exchange: {failure}"));
            guard::await_end(
                executor,
                main,
                Snapshots::open_now(),
                "would miss rows that could not be copied in",
            )?;
        }
        let marked: Vec<_> = group
            .iter()
            .filter(|intent| intent.progress == Progress::Staged)
            .map(|intent| PendingExchange { swap: intent.swap, fingerprints: intent.record.marks.as_ref() })
            .collect();
        let refused = main.publisher().publish(executor, main, &marked)?;
        let mut copied: Vec<_> = swaps.into_iter().filter(|swap| refused.contains(&swap.stage)).collect();
        if group.iter().any(|intent| intent.record.kind == SwapKind::Refresh) {
            self.copy_ahead(main, group, &std::mem::take(&mut copied))?;
        }
        self.complete(main, group, &copied)
    }

    /// A view is refreshed from committed rows, so its fact's copy cannot wait for the transaction that completes them.
    fn copy_ahead(&mut self, main: &mut Session, group: &mut [Intent], copied: &[Swap]) -> Result<()> {
        let executor = self.executor;
        for intent in group {
            if !copied.iter().any(|swap| swap.stage == intent.swap.stage) {
                continue;
            }
            let copy = CopyIn::prepare(executor, main, intent.record, intent.swap)?;
            main.transaction(|main| copy.publish(executor, main))?;
            intent.progress = Progress::InPlace;
            self.replace_statistics(copy);
        }
        Ok(())
    }

    /// Rows that are copied in bring no statistics with them, as those of an exchanged stage do.
    fn replace_statistics(&mut self, copy: CopyIn) {
        self.statistics.retain(|step| step.sql != copy.statistics_if_exchanged.sql);
        self.statistics.push(copy.statistics);
    }

    /// Copies some stages in, retracts dimension rows and marks the group as done, all in one transaction.
    fn complete(&mut self, main: &mut Session, group: &[Intent], copied: &[Swap]) -> Result<()> {
        let executor = self.executor;
        let Target { journal, warehouse, .. } = executor.target;
        let dialect = main.dialect();
        let group: Vec<_> = group.iter().filter(|intent| intent.progress != Progress::GivenUp).collect();
        let mut copies = Vec::new();
        let mut retractions = Vec::new();
        for Intent { record, swap, .. } in &group {
            let SwapRecord { table, stage, kind, .. } = record;
            if copied.iter().any(|copied| copied.stage == stage) {
                copies.push(CopyIn::prepare(executor, main, record, *swap)?);
            } else if *kind == SwapKind::Refresh {
                executor
                    .execute(main, &Step::refresh(dialect.views().ok_or_else(|| gone(record))?, table))?;
            } else if let Some(dimension) =
                warehouse.dimensions.iter().find(|dimension| dimension.name == *table)
            {
                let dimension = self.catalog[table].adopt(tables::dimension(dimension));
                retractions.push(Step::exclude_writers(dialect, table));
                if self.in_doubt && !main.has_table(stage)? {
                    retractions.push(recovery::retraction_without_stage(executor, record, &dimension));
                } else {
                    retractions.push(Step::change(dialect, Change::Retract, &dimension, stage));
                }
            }
        }
        main.transaction(|main| {
            copies.iter().try_for_each(|copy| copy.publish(executor, main))?;
            executor.execute_all(main, &retractions)?;
            group.iter().try_for_each(|intent| journal.mark_done(main, intent.record))?;
            // An aggregate that is also to be computed again is not complete yet.
            let is_in_group = |table: &str| group.iter().any(|intent| intent.record.table == table);
            let mut rollups = self
                .records
                .iter()
                .filter(|record| record.kind == SwapKind::Rollup && is_in_group(&record.table));
            rollups.try_for_each(|record| journal.mark_lagging(main, record))
        })?;
        copies.into_iter().for_each(|copy| self.replace_statistics(copy));
        Ok(())
    }
}

/// Does the work of an exchange by DML: it copies a stage's rows into the table.
struct CopyIn<'a> {
    record: &'a SwapRecord,
    /// The table that keeps the replaced rows for `rollback`, if there are any.
    former: Option<String>,
    publish: Step,
    statistics: Step,
    statistics_if_exchanged: Step,
}

impl<'a> CopyIn<'a> {
    /// Does the DDL, which no transaction can hold.
    fn prepare(executor: &Executor, main: &mut Session, record: &'a SwapRecord, swap: Swap) -> Result<Self> {
        let former = record.holds_former_rows.then(|| Namespace::former_rows(swap.stage));
        let copying = main
            .publisher()
            .copy_in(swap, former.as_deref())
            .expect("a server with a guard or a refusal has it");
        // If a dead run has made this table, it is still empty, since it is filled in the transaction.
        if let Some(former) = &former
            && !main.has_table(former)?
        {
            executor.execute(main, &copying.prepare)?;
        }
        let statistics_if_exchanged = executor.target.upkeep().statistics(swap);
        let statistics = Step { sql: copying.analyze, ..statistics_if_exchanged.clone() };
        Ok(Self { record, former, publish: copying.publish, statistics, statistics_if_exchanged })
    }

    /// Call it in the transaction that marks the swap as done.
    fn publish(&self, executor: &Executor, main: &mut Session) -> Result<()> {
        executor.execute(main, &self.publish)?;
        executor.target.journal.mark_copied(main, self.record, self.former.as_deref())
    }
}
