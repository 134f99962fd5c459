//! Plans the periods that aggregates have to compute, for the first time or again.

use super::planner::Planner;
use crate::commands::migrate::action::Action;
use crate::commands::migrate::backfill::{Backfill, Gap, computable_days};
use crate::db::design::is_view;
use crate::db::{Partition, Swap, Table, TableState, tables};
use crate::engine::partitions::forecast::{Forecast, PlannedTable};
use crate::engine::plan::{Catalog, RollupPlan};
use crate::engine::publish::rollups;
use crate::error::Result;
use crate::journal::Batch;
use crate::model::{Aggregate, DateRange, Days, Fact, Period};
use crate::step::Step;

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
