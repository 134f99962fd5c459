//! What must be there beforehand when a run may send no DDL: lasting work tables, and partitions.

use chrono::NaiveDate;

use super::{Purpose, Withheld};
use crate::commands::verify::loaded_days;
use crate::db::{Role, Session, Table, TableState, tables};
use crate::engine::partitions;
use crate::engine::plan::{Catalog, Planner};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Batch;
use crate::model::{DateRange, Days};
use crate::step::{Step, StepName};

pub const WORK_TABLE: StepName = StepName::CreateWorkTable;
pub const CATCH_ALL: StepName = StepName::AddCatchAllPartition;

/// The steps without which no day could be loaded, but for the work tables that are `present`.
pub fn needs(planner: Planner, present: &[String]) -> Vec<Step> {
    let Planner { dialect, warehouse, catalog, .. } = planner;
    let missing = planner.work_tables().into_iter().filter(|table| !present.contains(&table.name));
    let tables = missing.map(|table| {
        Step::new(&table.name, WORK_TABLE, "a run may not create stages", dialect.create_table(&table))
    });
    let catch_alls = warehouse.table_names().map(|name| {
        Step::new(
            name,
            CATCH_ALL,
            "a day must load even when it has no partition",
            dialect.add_catch_all(name, &catalog[name]),
        )
    });
    tables.chain(catch_alls).filter(|step| !step.sql.is_empty()).collect()
}

pub fn present_work_tables(target: Target, session: &mut Session) -> Result<Vec<String>> {
    target.database.backend.tables_starting(session, &target.journal.namespace.work_tables())
}

/// Each loaded day, and `days` or else those that come next.
pub fn days_to_partition(target: Target, session: &mut Session, days: Option<DateRange>) -> Result<Days> {
    let loaded = loaded_days(target, session, DateRange::ALL)?;
    let latest =
        loaded.extent().map_or(target.warehouse.timezone.today() - chrono::Days::new(1), DateRange::last);
    Ok(Days::union(loaded.spans().iter().copied().chain([days.unwrap_or(ahead(target, latest))])))
}

pub fn ahead(target: Target, latest: NaiveDate) -> DateRange {
    DateRange::inclusive(latest, latest + chrono::Days::new(target.strategy.partitions_ahead.into()))
}

/// The bounds that a table lacks.
pub struct Lack<'a> {
    pub table: Table,
    state: &'a TableState,
    pub ends: Vec<NaiveDate>,
    pub step: Step,
}

impl Lack<'_> {
    /// Call it on the session that holds the writer lock.
    pub fn make(&self, executor: &Executor, main: &mut Session) -> Result<Withheld> {
        partitions::make(executor, main, &self.table, self.state, [&self.ends, &[]], Purpose::Upkeep)
    }
}

/// What it takes to give each of the `days` a partition, but for those that have expired.
pub fn lacks<'a>(
    target: Target,
    session: &mut Session,
    catalog: &'a Catalog,
    days: &Days,
) -> Result<Vec<Lack<'a>>> {
    let (warehouse, watermarks) = (target.warehouse, target.journal.watermarks(session)?);
    let mut lacks = Vec::new();
    for table in tables::all(warehouse) {
        let state = &catalog[&table.name];
        if state.date_key().is_some() && state.interval.is_none() {
            let ends = state
                .ends_for(&table, days.within(DateRange::since(watermarks.first_kept(&table.name))).iter());
            let step = Step::add_partitions(session.dialect(), &table, state, &ends, &[]);
            if !step.sql.is_empty() {
                lacks.push(Lack {
                    table,
                    state,
                    ends,
                    step: Step { why: "a run then need not".into(), ..step },
                });
            }
        }
    }
    Ok(lacks)
}

/// For a run on a warehouse that `init` has not readied for this strategy. It tries that once, in case it may.
pub fn prepare(executor: &Executor, main: &mut Session, catalog: &Catalog, batch: Batch) -> Result<()> {
    let (target, planner) = (executor.target, executor.target.planner(catalog, batch));
    let (steps, init) = (
        needs(planner, &present_work_tables(target, main)?),
        format!("flatload init --strategy {}", target.strategy.name),
    );
    if !steps.is_empty() {
        executor.execute_all(main, &steps).map_err(|error| {
            match error.code.filter(|_| error.kind == ErrorKind::Failed && !error.transient) {
                Some(_) => Error::invalid(format!(
                    "the warehouse is not ready for runs without DDL; have its owner run `{init}`\n  {error}"
                )),
                None => error,
            }
        })?;
        executor.note(format!("sent DDL this once, since `{init}` had not been run"));
    }
    let lacks_partition =
        tables::all(target.warehouse).iter().filter(|table| table.role == Role::Fact).any(|table| {
            let (state, layout) = (&catalog[&table.name], table.layout.as_ref());
            let end = layout.map(|layout| state.period_around(layout.period, batch.days.start).end);
            state.interval.is_none()
                && !state.partitions.is_empty()
                && state.partitions.iter().all(|partition| partition.end != end)
        });
    if lacks_partition {
        executor
            .warn(format!("a day has no partition of its own, so loads will slow down; `{init}` makes them"));
    }
    Ok(())
}
