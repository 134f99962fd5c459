//! Gives columns their new names: in the rows that `rollback` keeps, in the journal, and last in their table.

use std::collections::BTreeSet;

use super::Migrator;
use super::permits::Rename;
use crate::db::ColumnChange;
use crate::error::Result;
use crate::step::{Step, StepName};

impl Migrator<'_, '_> {
    /// An aggregate's rename is found only while its fact still has the old name. So aggregates go first, and after a
    /// crash the same command still finds every rename that is left.
    pub fn rename_columns(&mut self, kept: &BTreeSet<(String, String)>) -> Result<()> {
        for (table, rename @ Rename { old, new }) in self.renamed.clone().iter().rev() {
            for (_, own) in kept.iter().filter(|(owner, _)| owner == table) {
                self.rename(own, rename, format!("`rollback` restores rows of {table} from it"))?;
            }
            if !self.is_preview() {
                let journal = self.executor.target.journal;
                self.main.transaction(|main| journal.rename_column(main, table, old, new))?;
            }
            self.rename(table, rename, format!("`{old}` becomes `{new}`, and keeps its values"))?;
        }
        Ok(())
    }

    fn rename(&mut self, table: &str, Rename { old, new }: &Rename, why: String) -> Result<()> {
        let state = self.main.describe(table)?.unwrap_or_default();
        let Some(found) = state.column(old) else { return Ok(()) };
        let change = ColumnChange::Rename { old: found.name.clone(), new: new.clone() };
        let sql = self.main.database.backend.alter_columns(self.main, table, &[change])?;
        self.perform(Step::new(table, StepName::RenameColumn, why, sql))
    }
}
