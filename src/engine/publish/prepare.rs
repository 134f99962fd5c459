//! Chooses how the checked stages of a slice will take the place of its days, and makes them ready for that.

use crate::db::{Breach, Session, SwapFingerprints};
use crate::engine::inspect::loaded_days::{count_present_rows, days_to_regroup};
use crate::engine::partitions;
use crate::engine::partitions::guard;
use crate::engine::plan::{Found, Method, Planner, Staging, choose_method};
use crate::engine::runtime::{Executor, parallel};
use crate::engine::stage::check::{CheckedSlice, CheckedStage};
use crate::engine::stage::finish_stage;
use crate::error::Result;
use crate::journal::{Namespace, SwapKind, SwapRecord};
use crate::model::Days;
use crate::step::{Step, StepName};

/// A table's new rows, checked and waiting for the commit.
pub struct PendingSwap {
    pub record: SwapRecord,
    /// The days whose rows it replaces.
    pub days: Days,
    /// The step for the batch's transaction. It publishes the rows, or fills the stage of an exchange that follows.
    pub in_transaction: Option<Step>,
    /// A patch has these steps instead, each with the number of rows that it must change.
    pub patching: Vec<(Step, u64)>,
    /// The queries for rows that the table would refuse. The batch's transaction must find no such row.
    pub breaches: Vec<Breach>,
}

/// Prepares different facts at the same time. A fact's slice has a piece for each partition that it touches, and the
/// pieces go in turn, since each may add a partition to the same tables.
pub fn all(executor: &Executor, planner: Planner, facts: &[Vec<CheckedSlice>]) -> Result<Vec<PendingSwap>> {
    let by_fact = parallel::each(facts, |pieces| {
        let mut swaps = Vec::new();
        for slice in pieces {
            swaps.extend(Preparation { executor, slice }.all_tables(planner.for_piece(slice.piece))?);
        }
        Ok(swaps)
    })?;
    Ok(by_fact.into_iter().flatten().collect())
}

#[derive(Clone, Copy)]
struct Preparation<'a> {
    executor: &'a Executor<'a>,
    slice: &'a CheckedSlice,
}

impl Preparation<'_> {
    /// Chooses one method for the fact and its aggregates, and prepares each of their stages for it.
    fn all_tables(self, planner: Planner) -> Result<Vec<PendingSwap>> {
        let Self { executor, slice } = self;
        if slice.stages.is_empty() {
            return Ok(Vec::new());
        }
        let plan = planner.fact(&planner.warehouse.facts[slice.fact]);
        let stages = plan
            .stagings()
            .zip(&slice.stages)
            .filter_map(|(staging, stage)| Some((staging, stage.as_ref()?)));
        if stages.clone().any(|(_, stage)| stage.patch.is_some()) {
            return parallel::each(stages, |(staging, stage)| match stage.patch {
                Some(rows) => Ok(self.patch(staging, rows)),
                None => self.prepare(staging, &self.inspect_partition(staging, stage)?, Method::Replace),
            });
        }
        let tables = parallel::each(stages, |(staging, stage)| {
            Ok((staging, self.inspect_partition(staging, stage)?))
        })?;

        let mut method = choose_method(&tables, &slice.days);
        let minds_replicas = method == Method::Exchange
            && guard::minds_replicas(executor, &mut executor.target.database.session()?)?;
        if minds_replicas && !tables.iter().all(|(staging, found)| staging.suits_replicas(found)) {
            method = Method::Replace;
        }
        parallel::each(&tables, |(staging, found)| {
            if minds_replicas && method == Method::Exchange && !staging.is_in_place() {
                self.prepare_for_replicas(staging)
            } else {
                self.prepare(staging, found, method)
            }
        })
    }

    fn patch(self, staging: &Staging, rows: [u64; 2]) -> PendingSwap {
        let patch = staging.patch();
        let record =
            SwapRecord::new(staging.planner.batch, &staging.table.name, SwapKind::Patch, &patch.table.name);
        PendingSwap {
            record: SwapRecord { period: staging.period, holds_former_rows: true, ..record },
            days: self.slice.days.clone(),
            in_transaction: None,
            patching: patch.publish().into_iter().zip(rows).filter(|(_, rows)| *rows > 0).collect(),
            breaches: Vec::new(),
        }
    }

    /// Makes the stage's partition, and counts what it holds.
    fn inspect_partition(self, staging: &Staging, stage: &CheckedStage) -> Result<Found> {
        if staging.is_view() {
            return Ok(Found::default());
        }
        let Self { executor, slice } = self;
        let table = staging.table.name.as_str();
        let days = &slice.days;
        let session = &mut executor.target.database.session()?;
        let shared = partitions::add(executor, session, staging.planner, &staging.table, days.iter())?;
        let present = match &stage.present {
            Some(present) => present,
            None => &count_present_rows(executor, session, staging, days)?,
        };
        let mut found = Found {
            staged: stage.rows(),
            replaced: days.iter().filter_map(|day| present.get(&day)).map(|day| day.rows).sum(),
            is_indexed: stage.is_indexed,
            is_restored: slice.is_restored,
            shared,
            ..Found::default()
        };
        if shared.is_none()
            && let Some(query) = staging.kept_rows(days, found.staged)
        {
            let kept = executor
                .timed_on(session, (table, StepName::Inspect), |session, _| session.integer(&query))?;
            found.kept = kept.unwrap_or(0).unsigned_abs();
        }
        if staging.can_take_partition(days) {
            found.needs_dml = !Breach::can_check(executor, session, table, &staging.breaches(days, &found))?;
        }
        if staging.is_refreshed_whole() {
            found.other_days = days_to_regroup(executor.target, session, table, days)?;
        }
        Ok(found)
    }

    /// The rows go to a second stage in the batch's transaction, so a replica's snapshot has them only with their
    /// members.
    fn prepare_for_replicas(self, staging: &Staging) -> Result<PendingSwap> {
        let session = &mut self.executor.target.database.session()?;
        let stage = Namespace::filled_at_commit(&staging.stage.name);
        let [create, fill] = staging.restage_at_commit(&stage);
        self.executor.execute(session, &create)?;
        let record = SwapRecord {
            period: staging.period,
            // The second stage will have the same rows as the first, and so the same fingerprint.
            marks: self.fingerprints(session, staging)?,
            ..SwapRecord::new(staging.planner.batch, &staging.table.name, SwapKind::Exchange, &stage)
        };
        Ok(PendingSwap {
            record,
            days: self.slice.days.clone(),
            in_transaction: Some(fill),
            patching: Vec::new(),
            breaches: Vec::new(),
        })
    }

    /// Finishes the stage for the `method`, and describes the swap that will publish it.
    fn prepare(self, staging: &Staging, found: &Found, method: Method) -> Result<PendingSwap> {
        let Self { executor, slice } = self;
        let session = &mut executor.target.database.session()?;
        let publication = staging.publish(&slice.days, found, method);
        executor.execute_all(session, &publication.finish_stage)?;
        if publication.lacks_indexes {
            finish_stage(executor, session, staging, found.staged + found.kept)?;
        }

        let kind = match publication.method {
            Method::Exchange => SwapKind::Exchange,
            Method::Refresh => SwapKind::Refresh,
            Method::Replace => SwapKind::Replace,
        };
        let stage = publication.former_rows.as_ref().unwrap_or(&staging.stage.name);
        let record = SwapRecord {
            period: found.shared.unwrap_or(staging.period),
            holds_former_rows: publication.former_rows.is_some(),
            marks: if kind == SwapKind::Exchange { self.fingerprints(session, staging)? } else { None },
            ..SwapRecord::new(staging.planner.batch, &staging.table.name, kind, stage)
        };
        let in_transaction = (kind == SwapKind::Replace).then_some(publication.publish);
        Ok(PendingSwap {
            record,
            days: slice.days.clone(),
            in_transaction,
            patching: Vec::new(),
            breaches: publication.breaches,
        })
    }

    /// Finds how the stage differs from its partition. After a crash, that shows whether the exchange has happened.
    fn fingerprints(self, session: &mut Session, staging: &Staging) -> Result<Option<SwapFingerprints>> {
        self.executor.timed_on(session, (&staging.table.name, StepName::Inspect), |session, _| {
            session.publisher().find_fingerprints(session, staging.swap())
        })
    }
}
