//! What must be there beforehand when a run may send no DDL: lasting work tables, and partitions.

use chrono::NaiveDate;

use super::adding;
use super::regrouping::{Purpose, Withheld};
use crate::db::{Role, Session, Table, TableState, tables};
use crate::engine::plan::{Catalog, Planner};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Batch;
use crate::model::{DateRange, Days};
use crate::step::{Step, StepName};

pub const WORK_TABLE: StepName = StepName::CreateWorkTable;
pub const CATCH_ALL: StepName = StepName::AddCatchAllPartition;

/// The steps without which no day could be loaded. The work tables that are `present` need none.
pub fn needs(planner: Planner, present: &[String]) -> Vec<Step> {
    let Planner { dialect, warehouse, catalog, .. } = planner;
    let mut steps = Vec::new();
    for table in planner.work_tables() {
        if !present.contains(&table.name) {
            let why = "a run may not create stages";
            steps.push(Step::new(&table.name, WORK_TABLE, why, dialect.create_table(&table)));
        }
    }
    for name in warehouse.table_names() {
        let why = "a day must load even when it has no partition";
        steps.push(Step::new(name, CATCH_ALL, why, dialect.add_catch_all(name, &catalog[name])));
    }
    steps.retain(|step| !step.sql.is_empty());
    steps
}

pub fn present_work_tables(target: Target, session: &mut Session) -> Result<Vec<String>> {
    target.database.backend.tables_starting(session, &target.journal.namespace.work_tables())
}

/// Each loaded day, together with the given `days`. If none are given, the days that come next take their place.
pub fn days_to_partition(target: Target, session: &mut Session, days: Option<DateRange>) -> Result<Days> {
    let loaded = target.journal.days_with_any_load(session, target.warehouse, DateRange::ALL)?;
    let yesterday = target.warehouse.timezone.today() - chrono::Days::new(1);
    let latest = loaded.extent().map_or(yesterday, DateRange::last);
    let further = days.unwrap_or(ahead(target, latest));
    Ok(Days::union(loaded.spans().iter().copied().chain([further])))
}

/// The days from the `latest` loaded one to the last that the strategy makes a partition for in advance.
pub fn ahead(target: Target, latest: NaiveDate) -> DateRange {
    DateRange::inclusive(latest, latest + chrono::Days::new(target.strategy.partitions_ahead.into()))
}

/// The partition bounds that a table lacks, with the step that makes them.
pub struct Lack<'a> {
    pub table: Table,
    state: &'a TableState,
    pub ends: Vec<NaiveDate>,
    pub step: Step,
}

impl Lack<'_> {
    /// Makes the partitions. `main` must be the session that holds the writer lock.
    pub fn make(&self, executor: &Executor, main: &mut Session) -> Result<Withheld> {
        adding::make(executor, main, &self.table, self.state, [&self.ends, &[]], Purpose::Upkeep)
    }
}

/// What each table lacks for each of the `days` to have a partition. Days that have expired need none.
pub fn lacks<'a>(
    target: Target,
    session: &mut Session,
    catalog: &'a Catalog,
    days: &Days,
) -> Result<Vec<Lack<'a>>> {
    let watermarks = target.journal.watermarks(session)?;
    let mut lacks = Vec::new();
    for table in tables::all(target.warehouse) {
        let state = &catalog[&table.name];
        if state.date_key().is_none() || state.interval.is_some() {
            continue;
        }
        let kept_days = days.within(DateRange::since(watermarks.first_kept(&table.name)));
        let ends = state.ends_for(&table, kept_days.iter());
        let mut step = Step::add_partitions(session.dialect(), &table, state, &ends, &[]);
        step.why = "a run then need not".into();
        if !step.sql.is_empty() {
            lacks.push(Lack { table, state, ends, step });
        }
    }
    Ok(lacks)
}

/// Readies a warehouse that `init` has not readied for this strategy. The run tries the DDL once, in case its account may
/// send it after all.
pub fn prepare(executor: &Executor, main: &mut Session, catalog: &Catalog, batch: Batch) -> Result<()> {
    let target = executor.target;
    let init = format!("flatload init --strategy {}", target.strategy.name);
    let steps = needs(target.planner(catalog, batch), &present_work_tables(target, main)?);
    if !steps.is_empty() {
        match executor.execute_all(main, &steps) {
            Err(error) if error.code.is_some() && error.kind == ErrorKind::Failed && !error.transient => {
                return Err(Error::invalid("the warehouse is not ready for runs without DDL")
                    .with_remedy(format!("have its owner run `{init}`"))
                    .with_detail(error));
            }
            outcome => outcome?,
        }
        executor.note(format!("sent DDL this once, since `{init}` had not been run"));
    }
    let mut facts = tables::all(target.warehouse).into_iter().filter(|table| table.role == Role::Fact);
    if facts.any(|fact| lacks_partition(&fact, &catalog[&fact.name], batch.days.start)) {
        executor
            .warn(format!("a day has no partition of its own, so loads will slow down; `{init}` makes them"));
    }
    Ok(())
}

/// Whether the table has range partitions that the server does not add by itself, and none ends with the day's period.
fn lacks_partition(table: &Table, state: &TableState, day: NaiveDate) -> bool {
    let end = table.layout.as_ref().map(|layout| state.period_around(layout.period, day).end);
    state.interval.is_none()
        && !state.partitions.is_empty()
        && state.partitions.iter().all(|partition| partition.end != end)
}
