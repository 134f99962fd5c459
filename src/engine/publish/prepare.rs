//! Makes the filled stages of a fact and its aggregates ready to take the place of some days.

use super::rollups;
use crate::db::{Breach, Session, TotalsByDay, query_totals};
use crate::engine::partitions;
use crate::engine::partitions::guard;
use crate::engine::plan::{Found, Method, Planner, Staging};
use crate::engine::runtime::parallel::Task;
use crate::engine::runtime::{Executor, parallel};
use crate::engine::stage::check::{Completed, Stage};
use crate::engine::stage::fitting;
use crate::error::Result;
use crate::journal::{Batch, Namespace, SwapKind, SwapRecord};
use crate::model::{DateRange, Days, Fact};
use crate::step::{Step, StepName};

/// A table's new rows, checked and waiting.
pub struct Ready {
    pub swap: SwapRecord,
    /// Those that change.
    pub days: Days,
    /// The step for the batch's transaction. It publishes them, or fills the stage of an exchange that follows.
    pub replace: Option<Step>,
    /// What that transaction must find none of.
    pub breaches: Vec<Breach>,
}

#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    pub executor: &'a Executor<'a>,
    pub batch: Batch,
    pub days: &'a Days,
}

pub fn present_rows(
    executor: &Executor,
    session: &mut Session,
    staging: &Staging,
    days: &Days,
) -> Result<TotalsByDay> {
    let step = (staging.table.name.as_str(), StepName::Inspect);
    executor.timed_on(session, step, |session, _| query_totals(session, &staging.present_rows(days)))
}

/// One piece after another, since each may add a partition to the same tables.
pub fn ready_in_turn(
    executor: &Executor,
    planner: Planner,
    fact: &Fact,
    pieces: &[Completed],
) -> Result<Vec<Ready>> {
    let mut ready = Vec::new();
    for Completed { piece, days, stages, .. } in pieces {
        let batch = piece.unwrap_or(planner.batch);
        let plan = planner.fact(fact, batch);
        ready.extend(
            Replacement { executor, batch, days }.ready(&plan.stagings().zip(stages).collect::<Vec<_>>())?,
        );
    }
    Ok(ready)
}

impl Replacement<'_> {
    /// Stages what `fill` copies for each of the tables, which is none for an empty day.
    pub fn restage(
        self,
        main: &mut Session,
        stagings: &[&Staging],
        fill: impl Fn(&Staging) -> Vec<Step>,
    ) -> Result<Vec<Ready>> {
        let mut stages = Vec::new();
        for &staging in stagings {
            let mut stage = Stage::default();
            if !staging.is_view() {
                fitting::create_stage(self.executor, main, staging)?;
                self.executor.execute_all(main, &fill(staging))?;
                stage = Stage { is_restored: true, ..Stage::add_up(self.executor, main, staging)? };
            }
            stages.push(stage);
        }
        self.ready(&stagings.iter().copied().zip(&stages).collect::<Vec<_>>())
    }

    /// The fact comes first, and its counts choose the method for all.
    pub fn ready(self, stages: &[(&Staging, &Stage)]) -> Result<Vec<Ready>> {
        let surveys = stages
            .iter()
            .map(|(staging, stage)| Box::new(move || self.survey(staging, stage)) as Task<Found>);
        let found = parallel::all(surveys.collect())?;
        let Some((fact, _)) = stages.first() else { return Ok(Vec::new()) };
        // Where a month is merged in only some of the tables, a stage fits no one partition, or shares one.
        let is_alike = |((staging, _), found): (&(&Staging, &Stage), &Found)| {
            let has_partition = staging.period == fact.period
                && staging.can_take_partition(self.days)
                && found.shared.is_none();
            staging.is_in_place() || has_partition && !found.needs_dml
        };
        let are_alike = stages.iter().zip(&found).all(is_alike);
        let mut method = if are_alike { fact.method(self.days, &found[0]) } else { Method::Replace };
        let minds_replicas = method == Method::Exchange
            && guard::minds_replicas(self.executor, &mut self.executor.target.database.session()?)?;
        // A replica's snapshot would miss the rows that an exchange takes away. A unique index could refuse the new ones
        // only after the commit.
        let is_first_load = stages.iter().zip(&found).all(|((staging, _), found)| {
            found.replaced + found.kept == 0 && staging.state().indexes.iter().all(|index| !index.unique)
        });
        if minds_replicas && !is_first_load {
            method = Method::Replace;
        }
        let tasks = stages.iter().zip(&found).map(|((staging, _), found)| {
            let is_restaged = minds_replicas && method == Method::Exchange && !staging.is_in_place();
            Box::new(move || {
                if is_restaged {
                    self.ready_for_replicas(staging)
                } else {
                    self.ready_one(staging, found, method)
                }
            }) as Task<Ready>
        });
        parallel::all(tasks.collect())
    }

    /// Makes the stage's partition, and counts that one's rows.
    fn survey(self, staging: &Staging, stage: &Stage) -> Result<Found> {
        let (Self { executor, days, .. }, table) = (self, &staging.table.name);
        if staging.is_view() {
            return Ok(Found::default());
        }
        let session = &mut executor.target.database.session()?;
        let shared = partitions::add(executor, session, staging.planner, &staging.table, days.iter())?;
        let present =
            stage.present.clone().map_or_else(|| present_rows(executor, session, staging, days), Ok)?;
        let replaced = days.iter().filter_map(|day| present.get(&day)).map(|day| day.rows).sum();
        let mut found = Found {
            staged: stage.rows(),
            replaced,
            is_indexed: stage.is_indexed,
            is_restored: stage.is_restored,
            shared,
            ..Found::default()
        };
        if shared.is_none()
            && let Some(kept) = staging.kept_rows(days, found.staged)
        {
            let kept = executor
                .timed_on(session, (table, StepName::Inspect), |session, _| session.integer(&kept))?;
            found.kept = kept.unwrap_or(0).unsigned_abs();
        }
        if staging.can_take_partition(days) {
            found.needs_dml = !Breach::can_check(executor, session, table, &staging.breaches(days, &found))?;
        }
        if staging.is_refreshed_whole() {
            // Days that the aggregate has from before its fact could not be computed again.
            let fact = executor.target.warehouse.fact_of(table).map_or(table, |fact| &fact.name);
            let (of_fact, mut loads) = (
                rollups::loaded_days(executor.target, session, fact, DateRange::ALL)?,
                executor.target.journal.current_loads(session, table, DateRange::ALL)?,
            );
            loads.retain(|load| of_fact.contains(load.day));
            found.other_days =
                loads.iter().rev().map(|load| load.day).filter(|day| !days.contains(*day)).collect();
        }
        Ok(found)
    }

    fn ready_for_replicas(self, staging: &Staging) -> Result<Ready> {
        let Self { executor, batch, days } = self;
        let table = staging.table.name.as_str();
        let session = &mut executor.target.database.session()?;
        let stage = Namespace::filled_at_commit(&staging.stage.name);
        let [create, fill] = staging.restage_at_commit(&stage);
        executor.execute(session, &create)?;
        // The second stage will have the same rows, and so the same marks.
        let marks = executor.timed_on(session, (table, StepName::Inspect), |session, _| {
            session.publisher().find_fingerprints(session, staging.swap())
        })?;
        let swap = SwapRecord {
            period: staging.period,
            marks,
            ..SwapRecord::new(batch, table, SwapKind::Exchange, &stage)
        };
        Ok(Ready { swap, days: days.clone(), replace: Some(fill), breaches: Vec::new() })
    }

    fn ready_one(self, staging: &Staging, found: &Found, method: Method) -> Result<Ready> {
        let Self { executor, batch, days } = self;
        let (table, mut session) = (staging.table.name.as_str(), executor.target.database.session()?);
        let publication = staging.publish(days, found, method);
        executor.execute_all(&mut session, &publication.finish_stage)?;
        if publication.lacks_indexes {
            session.publisher().finish_stage(executor, &mut session, staging.swap())?;
        }
        let stage = publication.former_rows.as_ref().unwrap_or(&staging.stage.name);
        let swap = |kind| SwapRecord {
            period: found.shared.unwrap_or(staging.period),
            holds_former_rows: publication.former_rows.is_some(),
            ..SwapRecord::new(batch, table, kind, stage)
        };
        let (swap, replace) = match publication.method {
            Method::Exchange => {
                let marks = executor.timed_on(&mut session, (table, StepName::Inspect), |session, _| {
                    session.publisher().find_fingerprints(session, staging.swap())
                })?;
                (SwapRecord { marks, ..swap(SwapKind::Exchange) }, None)
            }
            Method::Refresh => (swap(SwapKind::Refresh), None),
            Method::Replace => (swap(SwapKind::Replace), Some(publication.publish)),
        };
        Ok(Ready { swap, days: days.clone(), replace, breaches: publication.breaches })
    }
}
