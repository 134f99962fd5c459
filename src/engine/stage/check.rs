//! Completes the stages of a fact and its aggregates. It touches no published table, so the batches of a range can do
//! it at the same time.

use chrono::NaiveDate;

use super::delta::send;
use super::fitting;
use super::groups::Groups;
use crate::db::{Session, TotalsByDay, query_totals};
use crate::engine::partitions::guard;
use crate::engine::plan::{AggregatePlan, FactPlan, Staging};
use crate::engine::runtime::parallel::{BulkWriter, Task};
use crate::engine::runtime::{Executor, parallel};
use crate::error::{Error, Result};
use crate::journal::{Batch, Load};
use crate::model::{Days, Value};

/// A fact whose stage has all its rows.
#[derive(Default)]
pub struct Filled {
    /// Present where it is not for the batch's own days.
    pub piece: Option<Batch>,
    /// The days that have input, and so are replaced.
    pub days: Days,
    /// The table's rows on those days, if they have been counted.
    pub present: Option<TotalsByDay>,
    pub sent: TotalsByDay,
    /// For each aggregate that the loader has added up.
    pub groups: Vec<Option<Groups>>,
    pub has_stage: bool,
}

/// The stages of a fact and its aggregates, checked. The fact comes first.
pub struct Completed {
    pub piece: Option<Batch>,
    pub days: Days,
    /// Empty if there is nothing to publish.
    pub stages: Vec<Stage>,
    /// The loaded days that are left without rows.
    pub cleared: Vec<NaiveDate>,
}

#[derive(Default)]
pub struct Stage {
    pub totals: TotalsByDay,
    /// The rows that it replaces, if they have been counted.
    pub present: Option<TotalsByDay>,
    pub is_indexed: bool,
    /// Whether its rows are ones that the table has had before.
    pub is_restored: bool,
}

impl Stage {
    pub fn add_up(executor: &Executor, session: &mut Session, staging: &Staging) -> Result<Self> {
        let step = staging.check_totals();
        executor.timed_on(session, (&step.table, step.name), |session, rows| {
            let stage = Self { totals: query_totals(session, &staging.staged_totals())?, ..Self::default() };
            *rows = Some(stage.rows());
            Ok(stage)
        })
    }

    pub fn rows(&self) -> u64 {
        self.totals.values().map(|day| day.rows).sum()
    }

    fn index(&mut self, executor: &Executor, staging: &Staging, days: &Days) -> Result<()> {
        let session = &mut executor.target.database.session()?;
        // Where replicas are read, this stage's rows are copied in any case.
        self.is_indexed = staging.fills_partition(days) && !guard::minds_replicas(executor, session)?;
        if self.is_indexed {
            session.publisher().finish_stage(executor, session, staging.swap())
        } else {
            Ok(())
        }
    }
}

impl Filled {
    pub fn send(&mut self, writer: &mut BulkWriter, row: &[Value]) -> Result<()> {
        self.groups.iter_mut().flatten().for_each(|groups| groups.add(row));
        writer.push(row.iter().copied())
    }

    pub fn end_day(&mut self, day: NaiveDate) -> Result<()> {
        self.groups.iter_mut().flatten().try_for_each(|groups| groups.end_day(day))
    }

    pub fn complete(self, executor: &Executor, plan: &FactPlan) -> Result<Completed> {
        let Self { piece, days, present, sent, groups, has_stage } = self;
        let had_rows = present.iter().flat_map(|present| present.keys().copied());
        let cleared = had_rows.filter(|day| !sent.contains_key(day)).collect();
        let (session, mut stages) = (|| executor.target.database.session(), Vec::new());
        if has_stage {
            executor.execute(&mut session()?, &plan.copy_landed())?;
            // These only read the fact's stage. Building its indexes must wait for them.
            let mut tasks: Vec<Task<Stage>> =
                vec![Box::new(|| Stage::add_up(executor, &mut session()?, &plan.staging))];
            for (aggregate, groups) in plan.aggregates.iter().zip(groups) {
                tasks.push(Box::new(move || fill_aggregate(executor, &mut session()?, aggregate, groups)));
            }
            stages = parallel::all(tasks)?;
            reconcile(&plan.fact.name, &sent, &stages[0].totals)?;
            stages[0].present = present;
            let indexing = stages.iter_mut().zip(plan.stagings());
            parallel::all(
                indexing
                    .map(|(stage, staging)| Box::new(|| stage.index(executor, staging, &days)) as Task)
                    .collect(),
            )?;
        }
        for (position, aggregate) in (1..).zip(&plan.aggregates) {
            record_aggregate(executor, plan, &aggregate.staging, &days, stages.get(position));
        }
        Ok(Completed { piece, days, stages, cleared })
    }
}

fn fill_aggregate(
    executor: &Executor,
    session: &mut Session,
    plan: &AggregatePlan,
    groups: Option<Groups>,
) -> Result<Stage> {
    let AggregatePlan { staging, in_server, .. } = plan;
    fitting::create_stage(executor, session, staging)?;
    match groups.and_then(|groups| groups.rows) {
        Some(groups) => executor.timed_on(session, (&in_server.table, in_server.name), |session, rows| {
            *rows = Some(groups.len());
            send(executor, session, &staging.stage, None, &mut groups.into_reader()?)
        })?,
        None => executor.execute(session, in_server).map(drop)?,
    }
    Stage::add_up(executor, session, staging)
}

/// Also proves that every staged row belongs in the partition, which the exchange does not check.
fn reconcile(table: &str, sent: &TotalsByDay, staged: &TotalsByDay) -> Result<()> {
    let Some(day) = sent.keys().chain(staged.keys()).find(|day| sent.get(day) != staged.get(day)) else {
        return Ok(());
    };
    let [sent, staged] = [sent, staged].map(|totals| {
        let totals = totals.get(day).cloned().unwrap_or_default();
        let sums: Vec<_> = totals.sums.iter().map(|sum| sum.to_plain_string()).collect();
        format!("{} rows with the sums [{}]", totals.rows, sums.join(", "))
    });
    Err(Error::failed(format!("{table}: {sent} were sent for {day}, but the stage holds {staged}")))
}

fn record_aggregate(
    executor: &Executor,
    plan: &FactPlan,
    staging: &Staging,
    days: &Days,
    stage: Option<&Stage>,
) {
    for day in days.iter() {
        let totals = stage.and_then(|stage| stage.totals.get(&day)).cloned().unwrap_or_default();
        let mut loads = executor.loads.lock();
        let is_complete =
            loads.iter().any(|fact| fact.table == plan.fact.name && fact.day == day && fact.is_complete);
        loads
            .push(Load { is_complete, ..Load::of_totals(&staging.table.name, day, &staging.summed, totals) });
    }
}
