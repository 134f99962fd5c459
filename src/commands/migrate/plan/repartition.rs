//! Decides which tables are copied into new partitions.

use super::planner::Planner;
use crate::commands::migrate::action::Action;
use crate::commands::migrate::repartition::Repartition;
use crate::commands::migrate::table_copy::TableCopy;
use crate::commands::migrate::{altered, drift, swap};
use crate::db::design::LACKS_KEY;
use crate::db::{Table, TableState, tables};
use crate::engine::partitions::forecast;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::step::{Step, StepName};

impl Planner<'_, '_, '_> {
    pub fn plan_repartitioning(&mut self) -> Result<()> {
        let Target { warehouse, strategy, journal, .. } = self.executor.target;
        let begun = journal.migrations(self.session)?;
        for table in tables::all(warehouse).into_iter().filter(|table| table.layout.is_some()) {
            let Some(state) = self.planned_state(&table.name)?.filter(|state| !state.is_view) else {
                continue;
            };
            let reason = if strategy.partitioned
                && let Some(reason) = drift::layout(&table, &state)
            {
                reason
            } else if strategy.partitioned && state.lacks_key {
                format!("it {LACKS_KEY}")
            } else if strategy.partitioned && begun.iter().any(|migration| migration.table == table.name) {
                "its copy is under way".into()
            } else if self.permits.repartition.contains(&table.name) {
                "--repartition names it".into()
            } else {
                continue;
            };
            self.plan_copy(table, &state, reason)?;
        }
        Ok(())
    }

    fn plan_copy(&mut self, table: Table, state: &TableState, reason: String) -> Result<()> {
        let target = self.executor.target;
        let date = &table.layout.as_ref().expect("only tables with a date are copied").column;
        let mut state = state.clone();
        let sql = target.database.altering()?.key_before_copy(&table.name, &mut state, date);
        let why = "this server copies no rows from a table without a key";
        let add_key = (!sql.is_empty()).then(|| Step::new(&table.name, StepName::AlterColumns, why, sql));
        let state = &state;
        // The plan needs only the counts, and some of the columns may be yet to be added.
        let copy = match TableCopy::survey(self.executor, self.session, &table, state, &[])? {
            Ok(copy) => copy,
            Err(refusals) => {
                self.plan.refusals.extend(refusals);
                return Ok(());
            }
        };
        let dialect = self.session.dialect();
        let layout = match &copy.resumed {
            Some(resumed) => resumed.clone(),
            None => target.database.altering()?.state_when_new(&table, &copy.partitions),
        };
        let copy_state =
            altered::repartitioned(state.clone(), &dialect.stored_name(&copy.blueprint().date.name), layout);
        let mut steps = Vec::from_iter(add_key.clone());
        if copy.resumed.is_none() {
            steps.push(copy.create_step(self.session, &reason)?);
        }
        steps.push(copy.partitions_step(dialect, &copy_state));
        steps.extend(copy.planned_copy_steps(dialect));
        steps.push(copy.statistics_step(dialect));
        steps.push(swap::step(self.session, copy.blueprint(), &copy.names)?);
        steps.retain(|step| !step.sql.is_empty());

        let ends = copy.partitioner.ends(&copy.census.rows());
        self.changed.insert(table.name.clone(), forecast::with_partitions(&copy_state, &ends, &[]));
        self.plan.actions.push(Action::Repartition(Box::new(Repartition { table, reason, add_key, steps })));
        Ok(())
    }
}
