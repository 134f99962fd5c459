//! New tables, indexes and views: all that `init` makes, once the existing tables allow it.

use super::action::Action;
use super::planner::{Planner, present_name};
use crate::commands::init;
use crate::db::{Session, tables};
use crate::engine::inspect::catalog;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::model::DateRange;
use crate::step::Step;

impl Planner<'_, '_, '_> {
    pub fn plan_additions(&mut self) -> Result<()> {
        let target = self.executor.target;
        let (mut existing, mut flaws) = catalog::inspect(target, self.session, None)?;
        // A table that the plan changes is checked when it has been changed, by `create_missing`.
        flaws.retain(|flaw| !self.changed.contains_key(&flaw.table));
        catalog::require_no(&flaws)?;
        for table in tables::all(target.warehouse) {
            if let Some(changed) = self.changed.get(&table.name) {
                let mut state = changed.clone();
                state.forget_partitions_unless_by(table.layout.as_ref().map(|layout| &layout.column));
                existing.insert(table.name, state);
            } else if !existing.contains_key(&table.name) {
                // The journal may still have the loads of an aggregate whose table was dropped.
                if self.aggregate_named(&table.name).is_some() {
                    self.invalidate(&table.name, DateRange::ALL.into());
                }
                self.created.push(table.name);
            }
        }
        let key_name = |table: &str, column: &str| present_name(&self.renamed, table, column);
        let steps = init::missing_steps(target, self.session, existing, &key_name)?;
        self.plan.actions.push(Action::CreateMissing(without_days_view(target, steps)));
        Ok(())
    }
}

/// Asks `init` again what is missing, since the names of work tables follow from all that the server says of the altered
/// tables. Returns the steps that it has run.
pub fn create_missing(executor: &Executor, main: &mut Session) -> Result<Vec<Step>> {
    let target @ Target { warehouse, strategy, journal, .. } = executor.target;
    let steps = init::init_steps(main.dialect(), warehouse, strategy, journal, Some(target))?;
    let steps = without_days_view(target, steps);
    for step in &steps {
        executor.interrupt().check()?;
        executor.timed_on(main, (&step.table, step.name), |main, _| init::execute(target, main, step))?;
    }
    Ok(steps)
}

/// If the journal's view of complete days is missing, `init` has said why, and loads do without it.
fn without_days_view(target: Target, mut steps: Vec<Step>) -> Vec<Step> {
    steps.retain(|step| step.table != target.journal.tables.days);
    steps
}
