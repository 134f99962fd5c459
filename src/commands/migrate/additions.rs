//! New tables, indexes and views: all that `init` makes, once the existing tables allow it.

use super::Migrator;
use crate::commands::init;
use crate::db::design::index_steps;
use crate::db::tables;
use crate::engine::plan::View;
use crate::engine::runtime::Target;
use crate::error::{ErrorKind, Result};
use crate::step::Step;

impl Migrator<'_, '_> {
    pub fn add_missing(&mut self) -> Result<()> {
        let target @ Target { warehouse, strategy, journal, .. } = self.executor.target;
        let mut absent = Vec::new();
        for table in [tables::all(warehouse), tables::inputs(warehouse)].concat() {
            if self.main.describe(&table.name)?.is_none() {
                self.renew(&table.name, true)?;
                absent.push(table.name);
            }
        }
        let mut steps =
            match init::init_steps(self.main.dialect(), warehouse, strategy, journal, Some(target)) {
                Err(error)
                    if error.kind == ErrorKind::Invalid
                        && self.is_preview()
                        && !self.done.actions.is_empty() =>
                {
                    self.foresee(&absent)?
                }
                steps => steps?,
            };
        // `init` has said why that view is missing, and loads do without it.
        steps.retain(|step| step.table != journal.tables.days);
        for step in steps {
            if !self.is_preview() {
                self.executor.interrupt().check()?;
                self.executor.timed_on(self.main, (&step.table, step.name), |main, _| {
                    init::execute(target, main, &step)
                })?;
            }
            self.done.actions.push(step);
        }
        Ok(())
    }

    /// For a preview, whose tables have not had the changes that `init` waits for.
    fn foresee(&mut self, absent: &[String]) -> Result<Vec<Step>> {
        let (Target { warehouse, strategy, journal, .. }, dialect) =
            (self.executor.target, self.main.dialect());
        let mut steps = init::init_steps(dialect, warehouse, strategy, journal, None)?;
        steps.retain(|step| absent.contains(&step.table));
        for View { design, create, .. } in View::all(dialect, warehouse) {
            if !journal.has_design(self.main, &create.table, &design)? {
                steps.push(create);
            }
        }
        for table in tables::all(warehouse) {
            let Some(mut state) = self.main.describe(&table.name)? else { continue };
            for (_, rename) in self.renamed.iter().filter(|(own, _)| *own == table.name) {
                let parts = state.indexes.iter_mut().flat_map(|index| &mut index.parts);
                parts
                    .filter(|part| part.column == rename.old)
                    .for_each(|part| part.column.clone_from(&rename.new));
            }
            let table = tables::partitioned_if(strategy.partitioned || state.partitioning.is_some(), &table);
            steps.extend(index_steps(dialect, &table, &state));
        }
        Ok(steps)
    }
}
