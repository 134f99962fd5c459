//! New, wider, narrower and dropped columns, in the tables and in the rows that `rollback` keeps.

use std::collections::BTreeSet;

use super::drift::ColumnDrift;
use super::permits::Rename;
use super::rename_rules::renames;
use super::{Migrator, drift};
use crate::db::design::check_design;
use crate::db::{ColumnChange, Filter, Table, tables};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{Column, Dimension, Treatment, UNKNOWN_KEY, Value};
use crate::step::{Step, StepName};

impl Migrator<'_, '_> {
    /// If one change is refused, none is made.
    pub fn alter_columns(&mut self) -> Result<()> {
        let (Target { warehouse, strategy, .. }, mut drifts) = (self.executor.target, Vec::new());
        for table in tables::all(warehouse) {
            let Some(state) = self.main.describe(&table.name)?.filter(|state| !state.is_view) else {
                continue;
            };
            let renames = renames(warehouse, (&table, &state), self.permits, &self.renamed);
            let ColumnDrift { changes, narrowed, refusals, warnings } =
                drift::columns(warehouse, (&table, &state), self.permits, &renames);
            warnings.iter().for_each(|warning| self.executor.warn(format!("{} {warning}", table.name)));
            let planned: Vec<_> = changes.iter().map(|(change, _)| change.clone()).collect();
            let obstacles =
                self.main.database.altering()?.change_obstacles(self.main, &table, &state, &planned)?;
            self.refuse(&table.name, obstacles);
            match changes.is_empty() && refusals.is_empty() && renames.is_empty() {
                // No change of `migrate`'s cures what is wrong then, so the operator hears of it before any table is copied.
                true => {
                    let flaws = check_design(self.main.dialect(), strategy, &table, &state);
                    self.done.refusals.extend(flaws.iter().map(ToString::to_string))
                }
                false => self.refuse(&table.name, [refusals, state.load_obstacles].concat()),
            }
            narrowed.iter().try_for_each(|column| self.check_fit(&table.name, column))?;
            self.renamed.extend(renames.iter().map(|rename| (table.name.clone(), rename.clone())));
            drifts.push((table, changes, renames));
        }
        if !self.done.refusals.is_empty() {
            return Ok(());
        }
        let kept = self.kept_tables()?;
        for (table, changes, renames) in drifts {
            if changes.iter().any(|(change, _)| !matches!(change, ColumnChange::Modify { .. })) {
                self.renew(&table.name, false)?;
            }
            let (changes, reasons): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
            self.alter(&table.name, &changes, reasons.join("; "))?;
            for (_, own) in kept.iter().filter(|(owner, _)| *owner == table.name) {
                self.complete_kept(&table, own, &renames)?;
            }
        }
        self.rename_columns(&kept)?;
        warehouse.dimensions.iter().try_for_each(|dimension| self.mark_as_kept(dimension))
    }

    /// For the members from before a dimension took delete marks, which its current view would hide.
    fn mark_as_kept(&mut self, dimension: &Dimension) -> Result<()> {
        let Some(Column { name: mark, .. }) = dimension.column_for(Treatment::Deleted) else { return Ok(()) };
        let Some(state) = self.main.describe(&dimension.name)? else { return Ok(()) };
        let (name, dialect) = (&dimension.name, self.main.dialect());
        let unmarked =
            [Filter::Is(mark, Value::Null), Filter::IsNot(&dimension.surrogate_key, UNKNOWN_KEY.into())];
        if state.column(mark).is_some() && self.main.integer(&dialect.any_row(name, &unmarked))?.is_none() {
            return Ok(());
        }
        let sql = vec![dialect.update(name, &[(mark, 0.into())], &unmarked)];
        self.perform(Step::new(
            name,
            StepName::MarkMembers,
            "none of those that are there has been deleted",
            sql,
        ))
    }

    /// The servers refuse a number that is too large, but round one with too many decimals.
    fn check_fit(&mut self, table: &str, column: &Column) -> Result<()> {
        let Column { name, kind, .. } = column;
        let length = self.main.database.altering()?.length_of(name);
        let query = self.main.dialect().count_misfits(table, column, &length);
        let count = self
            .executor
            .timed_on(self.main, (table, StepName::CheckValues), |main, _| main.integer(&query))?;
        let count = count.filter(|count| *count > 0);
        self.refuse(
            table,
            count.map(|count| format!("has rows whose `{name}` does not fit {kind}: {count}")),
        );
        Ok(())
    }

    fn alter(&mut self, table: &str, changes: &[ColumnChange], why: String) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let sql = self.main.database.backend.alter_columns(self.main, table, changes)?;
        self.perform(Step::new(table, StepName::AlterColumns, why, sql))
    }

    /// Each table with rows that an undoable batch replaced, after the one that they were in.
    fn kept_tables(&mut self) -> Result<BTreeSet<(String, String)>> {
        let (journal, mut kept) = (self.executor.target.journal, BTreeSet::new());
        for batch in journal.undoable(self.main)? {
            for swap in journal.swaps_of(self.main, batch.run, batch.number)? {
                let (own, _) = journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
                kept.extend(swap.holds_former_rows.then_some((swap.table, own)));
            }
        }
        Ok(kept)
    }

    fn complete_kept(&mut self, table: &Table, kept: &str, renames: &[Rename]) -> Result<()> {
        let Some(state) = self.main.describe(kept)? else { return Ok(()) };
        let will_have =
            |name: &str| renames.iter().any(|own| own.new == name && state.column(&own.old).is_some());
        let missing = table
            .columns
            .iter()
            .filter(|column| state.column(&column.name).is_none() && !will_have(&column.name));
        let changes: Vec<_> =
            missing.map(|column| ColumnChange::Add(column.name.clone(), column.kind)).collect();
        self.alter(kept, &changes, format!("`rollback` restores rows of {} from it", table.name))
    }
}
