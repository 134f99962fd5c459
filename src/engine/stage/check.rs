//! Checks a filled stage, stages the fact's aggregates, and indexes them all. It touches no published table.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::slice_stage::{Contents, SliceStage, StagedPatch, create_stage, finish_stage, reconcile};
use crate::db::{Session, TotalsByDay, query_totals};
use crate::engine::partitions::guard;
use crate::engine::plan::{AggregatePlan, FactPlan, Piece, Planner, Staging};
use crate::engine::runtime::parallel::Task;
use crate::engine::runtime::{Executor, parallel, send_spooled};
use crate::error::Result;
use crate::journal::Load;
use crate::model::Days;
use crate::spill::Spool;
use crate::step::{Step, StepName};

/// The stages of a fact and its aggregates, checked.
pub struct CheckedSlice {
    /// The fact's position in the warehouse.
    pub fact: usize,
    pub piece: Piece,
    pub days: Days,
    /// The stages are in the order of `FactPlan::stagings`, with `None` for a table that is left alone. There are none if
    /// there is nothing to publish.
    pub stages: Vec<Option<CheckedStage>>,
    /// The loaded days that are left without rows.
    pub cleared: Vec<NaiveDate>,
    /// Whether its rows are ones that the tables have had before.
    pub is_restored: bool,
}

#[derive(Default)]
pub struct CheckedStage {
    pub totals: TotalsByDay,
    /// The rows that it replaces, if they have been counted.
    pub present: Option<TotalsByDay>,
    pub is_indexed: bool,
    /// For a patch, how many rows go and how many come.
    pub patch: Option<[u64; 2]>,
}

impl CheckedStage {
    fn of_patch(day: NaiveDate, StagedPatch { totals, rows }: StagedPatch) -> Self {
        let totals = TotalsByDay::from_iter((totals.rows > 0).then_some((day, totals)));
        Self { totals, patch: Some(rows), ..Self::default() }
    }

    pub fn rows(&self) -> u64 {
        self.totals.values().map(|day| day.rows).sum()
    }
}

/// How an aggregate's stage gets its rows.
enum AggregateRows {
    /// The loader has added them up as the facts passed.
    Grouped(Spool),
    /// The server selects them from the fact's stage.
    Selected,
    Copied(Vec<Step>),
}

/// Checks the stages of different facts at the same time, and the pieces of one fact in turn.
pub fn all(executor: &Executor, planner: Planner, stages: Vec<SliceStage>) -> Result<Vec<Vec<CheckedSlice>>> {
    let mut by_fact: BTreeMap<usize, Vec<SliceStage>> = BTreeMap::new();
    for stage in stages {
        by_fact.entry(stage.fact).or_default().push(stage);
    }
    parallel::each(by_fact.into_values(), |pieces| {
        pieces.into_iter().map(|stage| check(executor, planner, stage)).collect()
    })
}

fn check(executor: &Executor, planner: Planner, stage: SliceStage) -> Result<CheckedSlice> {
    let SliceStage { fact, piece, days, present, is_created, contents } = stage;
    let plan = &planner.for_piece(piece).fact(&planner.warehouse.facts[fact]);
    // `aggregate_rows` holds `None` for an aggregate that the slice leaves as it is.
    let (expected, aggregate_rows): (_, Vec<Option<AggregateRows>>) = match contents {
        Contents::New { totals, groups } => {
            let rows = groups.into_iter().map(|groups| groups.and_then(|groups| groups.rows));
            let rows = rows.map(|rows| rows.map_or(AggregateRows::Selected, AggregateRows::Grouped));
            (Some(totals), rows.map(Some).collect())
        }
        Contents::Restored { aggregates } => {
            (None, aggregates.into_iter().map(|copies| copies.map(AggregateRows::Copied)).collect())
        }
        Contents::Patched { fact: patch, aggregates } => {
            let cleared = days.iter().filter(|_| patch.totals.rows == 0).collect();
            let stages = check_patches(executor, plan, patch, aggregates)?;
            return Ok(CheckedSlice { fact, piece, days, stages, cleared, is_restored: false });
        }
    };
    let had_rows = present.iter().flat_map(|present| present.keys().copied());
    let cleared =
        had_rows.filter(|day| expected.as_ref().is_some_and(|totals| !totals.contains_key(day))).collect();
    let mut checked =
        CheckedSlice { fact, piece, days, stages: Vec::new(), cleared, is_restored: expected.is_none() };
    if !is_created {
        return Ok(checked);
    }

    let database = executor.target.database;
    if !checked.is_restored {
        executor.execute(&mut database.session()?, &plan.copy_landed())?;
    }
    // These tasks only read the fact's stage. Building its indexes must wait for them.
    let check_fact = || {
        let totals = add_up(executor, &mut database.session()?, &plan.staging)?;
        if let Some(expected) = &expected {
            reconcile(&plan.fact.name, expected, &totals)?;
        }
        Ok(Some(CheckedStage { totals, present, ..CheckedStage::default() }))
    };
    let mut tasks: Vec<Task<_>> = vec![Box::new(check_fact)];
    for (aggregate, rows) in plan.aggregates.iter().zip(aggregate_rows) {
        tasks.push(Box::new(move || rows.map(|rows| stage_aggregate(executor, aggregate, rows)).transpose()));
    }
    checked.stages = parallel::all(tasks)?;

    let stages = checked.stages.iter_mut().zip(plan.stagings());
    let stages = stages.filter_map(|(stage, staging)| Some((stage.as_mut()?, staging)));
    parallel::each(stages, |(stage, staging)| {
        let session = &mut database.session()?;
        // Where replicas are read, this stage's rows are copied in any case.
        stage.is_indexed =
            staging.fills_partition(&checked.days) && !guard::minds_replicas(executor, session)?;
        if stage.is_indexed {
            finish_stage(executor, session, staging, stage.rows())?;
        }
        Ok(())
    })?;
    Ok(checked)
}

/// The patches are checked already, which leaves the aggregates that have none.
fn check_patches(
    executor: &Executor,
    plan: &FactPlan,
    fact: StagedPatch,
    aggregates: Vec<Option<StagedPatch>>,
) -> Result<Vec<Option<CheckedStage>>> {
    let day = plan.staging.planner.batch.days.start;
    let aggregates =
        parallel::each(plan.aggregates.iter().zip(aggregates), |(aggregate, patch)| match patch {
            Some(patch) => Ok(CheckedStage::of_patch(day, patch)),
            None => stage_aggregate(
                executor,
                aggregate,
                AggregateRows::Copied(vec![plan.staging.patch().regroup(aggregate)]),
            ),
        })?;
    Ok(std::iter::once(CheckedStage::of_patch(day, fact)).chain(aggregates).map(Some).collect())
}

fn stage_aggregate(executor: &Executor, plan: &AggregatePlan, rows: AggregateRows) -> Result<CheckedStage> {
    let AggregatePlan { staging, in_server, .. } = plan;
    // The server refreshes a view from the facts, so it has no rows of its own to restore.
    if matches!(rows, AggregateRows::Copied(_)) && staging.is_view() {
        return Ok(CheckedStage::default());
    }
    let session = &mut executor.target.database.session()?;
    create_stage(executor, session, staging)?;
    match rows {
        AggregateRows::Grouped(groups) => {
            executor.timed_on(session, (&in_server.table, in_server.name), |session, count| {
                *count = Some(groups.len());
                send_spooled(session, &staging.stage, None, &mut groups.into_reader()?)
            })?;
        }
        AggregateRows::Selected => executor.execute(session, in_server).map(drop)?,
        AggregateRows::Copied(copies) => executor.execute_all(session, &copies)?,
    }
    Ok(CheckedStage { totals: add_up(executor, session, staging)?, ..CheckedStage::default() })
}

fn add_up(executor: &Executor, session: &mut Session, staging: &Staging) -> Result<TotalsByDay> {
    executor.timed_on(session, (&staging.table.name, StepName::CheckTotals), |session, rows| {
        let totals = query_totals(session, &staging.staged_totals())?;
        *rows = Some(totals.values().map(|day| day.rows).sum());
        Ok(totals)
    })
}

impl CheckedSlice {
    /// Adds a load for each day of each aggregate. One is complete if its fact's load among the `loads` is.
    pub fn add_aggregate_loads(&self, planner: Planner, loads: &mut Vec<Load>) {
        if self.is_restored {
            return;
        }
        let plan = planner.for_piece(self.piece).fact(&planner.warehouse.facts[self.fact]);
        for (position, staging) in plan.stagings().enumerate().skip(1) {
            let stage = self.stages.get(position).and_then(Option::as_ref);
            for day in self.days.iter() {
                let totals = stage.and_then(|stage| stage.totals.get(&day)).cloned().unwrap_or_default();
                let is_complete = loads
                    .iter()
                    .any(|load| load.table == plan.fact.name && load.day == day && load.is_complete);
                loads.push(Load {
                    is_complete,
                    ..Load::of_totals(&staging.table.name, day, &staging.summed, totals)
                });
            }
        }
    }
}
