//! Gives each aggregate the periods that its source has and it lacks. After a crash, the journal's loads say how far that
//! has come.

use crate::db::Session;
use crate::engine::partitions;
use crate::engine::plan::{Catalog, RollupPlan};
use crate::engine::publish::rollups;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::{Batch, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact};
use crate::step::{Step, StepName};

pub struct Backfill<'w> {
    pub fact: &'w Fact,
    pub aggregate: &'w Aggregate,
    pub steps: Vec<Step>,
}

/// The periods that an aggregate lacks.
pub struct Gap {
    days: Days,
    /// The same days, in the pieces that one transaction computes. There is at least one.
    pub units: Vec<DateRange>,
}

impl Gap {
    /// None if the aggregate has `computed` each period that it could have.
    pub fn between(rollup: &RollupPlan, computable: &Days, computed: &Days) -> Option<Self> {
        let period = rollup.aggregate.period;
        let days: Days =
            computable.iter().filter(|day| !computed.contains(period.around(*day).start)).collect();
        let units: Vec<_> = days.spans().iter().flat_map(|span| rollup.units(*span)).collect();
        if units.is_empty() { None } else { Some(Self { days, units }) }
    }

    pub fn step(&self, target: Target, rollup: &RollupPlan) -> Step {
        let source = target.warehouse.declared_name(rollup.fact.source_of(rollup.aggregate));
        let first = self.units[0];
        let why = format!("it lacks {}, which {source} has; the SQL is that for {first}", self.days);
        Step::new(&rollup.table.name, StepName::Backfill, why, rollup.refresh(first).sql)
    }
}

/// The days of all periods that can be computed from the aggregate's source.
pub fn computable_days(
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
