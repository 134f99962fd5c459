//! Gives each aggregate the periods that its source has and it lacks. After a crash, the journal's loads say how far that
//! has come.

use super::action::Action;
use super::planner::Planner;
use crate::db::design::is_view;
use crate::db::{Partition, Session, Swap, Table, TableState, tables};
use crate::engine::partitions;
use crate::engine::partitions::forecast::{Forecast, PlannedTable};
use crate::engine::plan::{Catalog, RollupPlan};
use crate::engine::publish::rollups;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::{Batch, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact, Period};
use crate::step::{Step, StepName};

pub struct Backfill<'w> {
    fact: &'w Fact,
    aggregate: &'w Aggregate,
    pub steps: Vec<Step>,
}

/// The periods that an aggregate lacks.
struct Gap {
    days: Days,
    /// The same days, in the pieces that one transaction computes. There is at least one.
    units: Vec<DateRange>,
}

impl Gap {
    /// None if the aggregate has `computed` each period that it could have.
    fn between(rollup: &RollupPlan, computable: &Days, computed: &Days) -> Option<Self> {
        let period = rollup.aggregate.period;
        let days: Days =
            computable.iter().filter(|day| !computed.contains(period.around(*day).start)).collect();
        let units: Vec<_> = days.spans().iter().flat_map(|span| rollup.units(*span)).collect();
        if units.is_empty() { None } else { Some(Self { days, units }) }
    }

    fn step(&self, target: Target, rollup: &RollupPlan) -> Step {
        let source = target.warehouse.declared_name(rollup.fact.source_of(rollup.aggregate));
        let first = self.units[0];
        let why = format!("it lacks {}, which {source} has; the SQL is that for {first}", self.days);
        Step::new(&rollup.table.name, StepName::Backfill, why, rollup.refresh(first).sql)
    }
}

/// The days of all periods that can be computed from the aggregate's source.
fn computable_days(
    target: Target,
    session: &mut Session,
    fact: &Fact,
    aggregate: &Aggregate,
    watermarks: &Watermarks,
) -> Result<Days> {
    let first = watermarks.first_kept(&aggregate.name).max(watermarks.first_whole(&aggregate.name));
    let loads = rollups::source_loads(target, session, (fact, aggregate), DateRange::ALL, watermarks)?;
    let periods = loads.iter().map(|load| aggregate.period.around(load.day));
    Ok(Days::union(periods.filter(|period| period.start >= first)))
}

impl Backfill<'_> {
    /// It asks the journal again, which by now has the periods of the aggregates that this one is built on. Each unit is a
    /// batch, so that a nightly run never has more than one of them to finish. Returns the steps to report.
    pub fn run(&self, executor: &Executor, main: &mut Session, batch: &mut Batch) -> Result<Vec<Step>> {
        let target = executor.target;
        let rollup = RollupPlan::new(main.dialect(), target.warehouse, self.fact, self.aggregate);
        let name = &rollup.table.name;
        let watermarks = target.journal.watermarks(main)?;
        let computable = computable_days(target, main, self.fact, self.aggregate, &watermarks)?;
        let computed = rollups::current_days(target, main, name, DateRange::ALL)?;
        let Some(gap) = Gap::between(&rollup, &computable, &computed) else { return Ok(Vec::new()) };

        let state = main.describe_declared(&rollup.table, None)?.unwrap_or_default();
        let catalog = Catalog::from([(name.clone(), state)]);
        let starts = gap.units.iter().map(|unit| unit.start);
        partitions::add(executor, main, target.planner(&catalog, *batch), &rollup.table, starts)?;
        for &days in &gap.units {
            executor.interrupt().check()?;
            *batch = Batch { number: batch.number + 1, days, ..*batch };
            let intent = rollups::intent(*batch, self.aggregate);
            target.journal.record_swaps(main, &mut [intent])?;
            rollups::refresh(executor, main, DateRange::ALL.end)?;
        }
        Ok(vec![gap.step(target, &rollup)])
    }
}

impl<'a> Planner<'a, '_, '_> {
    pub fn aggregate_named(&self, table: &str) -> Option<(&'a Fact, &'a Aggregate)> {
        let fact = self.executor.target.warehouse.fact_of(table)?;
        Some((fact, fact.summaries().find(|aggregate| aggregate.name == table)?))
    }

    /// For a table that is about to get or lose a column. If it is an aggregate, all its periods must be computed again,
    /// except those whose source has expired.
    pub fn plan_invalidation(&mut self, table: &str) -> Result<()> {
        let Some((fact, aggregate)) = self.aggregate_named(table) else { return Ok(()) };
        let target = self.executor.target;
        let watermarks = target.journal.watermarks(self.session)?;
        let days = computable_days(target, self.session, fact, aggregate, &watermarks)?;
        self.invalidate(table, days);
        Ok(())
    }

    pub fn invalidate(&mut self, aggregate: &str, days: Days) {
        self.invalidated.push(aggregate.to_owned());
        self.plan.actions.push(Action::InvalidateAggregate { table: aggregate.to_owned(), days });
    }

    pub fn plan_backfills(&mut self) -> Result<()> {
        let target = self.executor.target;
        let dialect = self.session.dialect();
        let mut watermarks = target.journal.watermarks(self.session)?;
        for fact in &target.warehouse.facts {
            for aggregate in fact.summaries() {
                if self.created.contains(&aggregate.name) {
                    // With its table it gets a first period, if retention has taken days from its source.
                    watermarks.add(fact, aggregate);
                }
                let rollup = RollupPlan::new(dialect, target.warehouse, fact, aggregate);
                if is_view(dialect, &rollup.table) {
                    continue;
                }
                let computed = if self.invalidated.contains(&aggregate.name) {
                    Days::default()
                } else {
                    rollups::current_days(target, self.session, &aggregate.name, DateRange::ALL)?
                };
                let computable = computable_days(target, self.session, fact, aggregate, &watermarks)?;
                if let Some(gap) = Gap::between(&rollup, &computable, &computed) {
                    let steps = self.backfill_steps(&rollup, &gap)?;
                    self.plan.actions.push(Action::Backfill(Backfill { fact, aggregate, steps }));
                }
            }
        }
        Ok(())
    }

    /// Names what `Backfill::run` sends: the partitions for all units, and what `rollups::refresh` sends for each.
    fn backfill_steps(&mut self, rollup: &RollupPlan, gap: &Gap) -> Result<Vec<Step>> {
        let target = self.executor.target;
        let table = &rollup.table;
        let catalog_of = |state: &TableState| Catalog::from([(table.name.clone(), state.clone())]);
        let mut planned = self.planned_table(table)?;
        let starts = gap.units.iter().map(|unit| unit.start);
        let [needed, ahead] = target.planner(&catalog_of(&planned.planned), Batch::ANY).bounds(table, starts);
        let why = "the periods that it lacks need partitions";
        let Forecast { mut steps, withheld } =
            planned.add_partitions(target, self.session, [&needed, &ahead], why)?;

        let first = gap.units[0];
        let state = &planned.planned;
        // The rows of a longer period all have its first day.
        let days = if rollup.aggregate.period == Period::Day { first } else { DateRange::day(first.start) };
        let period = state.period_around(rollup.aggregate.partition, first.start);
        let mut repeated = Vec::new();
        // Where the server makes a partition at its first use, each unit asks for its own again.
        if withheld.is_none() {
            repeated.push(target.planner(&catalog_of(state), Batch::ANY).add_partitions(table, days.days()));
        }
        repeated.push(gap.step(target, rollup));
        repeated.push(target.upkeep().statistics(Swap {
            table: &table.name,
            state,
            period,
            stage: &table.name,
        }));
        repeated.retain(|step| !step.sql.is_empty());
        if gap.units.len() > 1 {
            let item = format!("of {} periods", gap.units.len());
            repeated = repeated.into_iter().map(|step| step.for_each(&item)).collect();
        }
        steps.extend(repeated);
        Ok(steps)
    }

    fn planned_table(&mut self, table: &Table) -> Result<PlannedTable> {
        let target = self.executor.target;
        let present = self.session.describe(&table.name)?;
        let mut planned = match self.changed.get(&table.name).or(present.as_ref()) {
            Some(state) => state.clone(),
            None if target.strategy.partitioned => {
                target.database.altering()?.state_when_new(table, &Partition::initial(table))
            }
            None => TableState::new(&tables::partitioned_if(false, table)),
        };
        planned.forget_partitions_unless_by(table.layout.as_ref().map(|layout| &layout.column));
        let present = self.session.describe_declared(table, None)?;
        Ok(PlannedTable { table: table.clone(), present, planned })
    }
}
