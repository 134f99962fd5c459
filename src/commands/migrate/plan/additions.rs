//! Plans new tables, indexes and views.

use super::planner::{Planner, present_name};
use crate::commands::init;
use crate::commands::migrate::action::Action;
use crate::commands::migrate::additions::without_days_view;
use crate::db::tables;
use crate::engine::inspect::catalog;
use crate::error::Result;
use crate::model::DateRange;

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
