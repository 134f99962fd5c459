//! Gives each aggregate the periods that its source has and it lacks. The journal's loads say how far that has come.

use super::Migrator;
use crate::db::design::is_view;
use crate::engine::partitions;
use crate::engine::plan::{Catalog, RollupPlan};
use crate::engine::publish::rollups;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{Batch, LoadState};
use crate::model::{Aggregate, DateRange, Days, Fact};
use crate::step::{Step, StepName};

impl Migrator<'_, '_> {
    /// For a table that is about to get or lose a column, or to be created. If it is an aggregate, its loads go out of force, so
    /// that its periods count as missing however this command ends. A table that stays keeps those whose source has expired.
    pub fn renew(&mut self, table: &str, is_absent: bool) -> Result<()> {
        let Target { warehouse, journal, .. } = self.executor.target;
        let Some(fact) = warehouse.fact_of(table) else { return Ok(()) };
        let Some(aggregate) = fact.summaries().find(|own| own.name == table) else { return Ok(()) };
        self.renewed.push(table.to_owned());
        if self.is_preview() {
            return Ok(());
        }
        let periods = if is_absent { DateRange::ALL.into() } else { self.periods(fact, aggregate)? };
        self.main.transaction(|main| {
            let states = [LoadState::Published, LoadState::Undone];
            periods.spans().iter().try_for_each(|days| journal.mark_loads(main, (table, *days), &[], states))
        })
    }

    /// The days of all periods that can be computed.
    fn periods(&mut self, fact: &Fact, aggregate: &Aggregate) -> Result<Days> {
        let target = self.executor.target;
        let watermarks = target.journal.watermarks(self.main)?;
        let first = watermarks.first_kept(&aggregate.name).max(watermarks.first_whole(&aggregate.name));
        let loads = rollups::source_loads(target, self.main, (fact, aggregate), DateRange::ALL, &watermarks)?;
        let periods = loads.iter().map(|load| aggregate.period.around(load.day));
        Ok(Days::union(periods.filter(|period| period.start >= first)))
    }

    pub fn backfill(&mut self) -> Result<()> {
        let (target, dialect) = (self.executor.target, self.main.dialect());
        for fact in &target.warehouse.facts {
            for aggregate in fact.summaries() {
                let plan = RollupPlan::new(dialect, target.warehouse, fact, aggregate);
                let has = match self.renewed.contains(&aggregate.name) {
                    true => Days::default(),
                    false => rollups::current_days(target, self.main, &aggregate.name, DateRange::ALL)?,
                };
                let periods = self.periods(fact, aggregate)?;
                let lacking: Days =
                    periods.iter().filter(|day| !has.contains(aggregate.period.around(*day).start)).collect();
                let units: Vec<_> = lacking.spans().iter().flat_map(|days| plan.units(*days)).collect();
                let Some(&first) = units.first().filter(|_| !is_view(dialect, &plan.table)) else { continue };
                self.fill(&plan, &units)?;
                let source = target.warehouse.declared_name(fact.source_of(aggregate));
                let why = format!("it lacks {lacking}, which {source} has; the SQL is that for {first}");
                self.done.actions.push(Step::new(
                    &aggregate.name,
                    StepName::Backfill,
                    why,
                    plan.refresh(first).sql,
                ));
            }
        }
        Ok(())
    }

    /// Each unit is a batch, so that a nightly run never has more than one of them to finish.
    fn fill(&mut self, plan: &RollupPlan, units: &[DateRange]) -> Result<()> {
        let (executor, target, name) = (self.executor, self.executor.target, &plan.table.name);
        let Some(batch) = &mut self.batch else { return Ok(()) };
        let catalog = Catalog::from([(
            name.clone(),
            self.main.describe_declared(&plan.table, None)?.unwrap_or_default(),
        )]);
        let days = units.iter().map(|unit| unit.start);
        partitions::add(executor, self.main, target.planner(&catalog, *batch), &plan.table, days)?;
        for &days in units {
            executor.interrupt().check()?;
            *batch = Batch { number: batch.number + 1, days, ..*batch };
            let intent = rollups::intent(*batch, plan.aggregate);
            target.journal.record_swaps(self.main, &mut [intent])?;
            rollups::refresh(executor, self.main, DateRange::ALL.end)?;
        }
        Ok(())
    }
}
