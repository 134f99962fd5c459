//! Plans new, wider, narrower, renamed and dropped columns, in the tables and in the rows that `rollback` keeps.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{Planner, present_name};
use crate::commands::migrate::action::Action;
use crate::commands::migrate::drift::ColumnDrift;
use crate::commands::migrate::permits::Rename;
use crate::commands::migrate::rename_rules::renames;
use crate::commands::migrate::{altered, drift};
use crate::db::design::check_design;
use crate::db::{ColumnChange, Filter, Table, TableState, tables};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{Column, Dimension, Treatment, UNKNOWN_KEY, Value};
use crate::step::{Step, StepName};

/// By the name of a declared table, the tables that hold the rows which an undoable batch has replaced in it.
type KeptTables = BTreeMap<String, BTreeSet<String>>;

/// What must change in the columns of one table.
struct TableChanges {
    table: Table,
    /// Each with its reason. They come before the renames, and so have the old names.
    changes: Vec<(ColumnChange, String)>,
    renames: Vec<Rename>,
}

impl Planner<'_, '_, '_> {
    /// If one change is refused, none is planned.
    pub fn plan_columns(&mut self) -> Result<()> {
        let warehouse = self.executor.target.warehouse;
        let mut all = Vec::new();
        for table in tables::all(warehouse) {
            if let Some(state) = self.session.describe(&table.name)?.filter(|state| !state.is_view) {
                all.push(self.compare(table, &state)?);
            }
        }
        if !self.plan.refusals.is_empty() {
            return Ok(());
        }
        let kept = self.kept_tables()?;
        for TableChanges { table, changes, renames } in all {
            if changes.iter().any(|(change, _)| !matches!(change, ColumnChange::Modify { .. })) {
                self.plan_invalidation(&table.name)?;
            }
            let (changes, reasons): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
            self.plan_alteration(&table.name, StepName::AlterColumns, changes, reasons.join("; "))?;
            for kept_table in kept.get(&table.name).into_iter().flatten() {
                self.plan_kept_columns(&table, kept_table, &renames)?;
            }
        }
        self.plan_renames(&kept)?;
        warehouse.dimensions.iter().try_for_each(|dimension| self.plan_delete_marks(dimension))
    }

    /// Compares a table with the warehouse file, and notes the refusals and the renames.
    fn compare(&mut self, table: Table, state: &TableState) -> Result<TableChanges> {
        let Target { database, warehouse, strategy, .. } = self.executor.target;
        let renames = renames(warehouse, &table, state, self.permits, &self.renamed);
        let ColumnDrift { changes, narrowed, refusals, warnings } =
            drift::columns(warehouse, &table, state, self.permits, &renames);
        for warning in warnings {
            self.executor.warn(format!("{} {warning}", table.name));
        }
        let wanted: Vec<_> = changes.iter().map(|(change, _)| change.clone()).collect();
        let obstacles = database.altering()?.change_obstacles(self.session, &table, state, &wanted)?;
        self.refuse(&table.name, obstacles);
        if changes.is_empty() && refusals.is_empty() && renames.is_empty() {
            // No change of columns will cure a flaw of this table, so the operator hears of it before any table is copied.
            let flaws = check_design(self.session.dialect(), strategy, &table, state);
            self.plan.refusals.extend(flaws.iter().map(ToString::to_string));
        } else {
            self.refuse(&table.name, [refusals, state.load_obstacles.clone()].concat());
        }
        narrowed.iter().try_for_each(|column| self.check_values_fit(&table.name, column))?;
        self.renamed.extend(renames.iter().map(|rename| (table.name.clone(), rename.clone())));
        Ok(TableChanges { table, changes, renames })
    }

    /// The servers refuse a number that is too large, but round one with too many decimals. So the rows are counted first.
    fn check_values_fit(&mut self, table: &str, column: &Column) -> Result<()> {
        let Column { name, kind, .. } = column;
        let length = self.session.database.altering()?.length_of(name);
        let query = self.session.dialect().count_misfits(table, column, &length);
        let misfits =
            self.executor.timed_on(self.session, (table, StepName::CheckValues), |session, _| {
                session.integer(&query)
            })?;
        if let Some(count @ 1..) = misfits {
            self.refuse(table, [format!("has rows whose `{name}` does not fit {kind}: {count}")]);
        }
        Ok(())
    }

    fn plan_alteration(
        &mut self,
        table: &str,
        name: StepName,
        changes: Vec<ColumnChange>,
        why: String,
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let dialect = self.session.dialect();
        let sql = self.session.database.backend.alter_columns(self.session, table, &changes)?;
        let as_stored = changes.iter().cloned().map(|change| match change {
            ColumnChange::Add(name, kind) => ColumnChange::Add(dialect.stored_name(&name), kind),
            ColumnChange::Rename { old, new } => ColumnChange::Rename { old, new: dialect.stored_name(&new) },
            other => other,
        });
        let before = self.planned_state(table)?.unwrap_or_default();
        self.changed
            .insert(table.to_owned(), altered::with_column_changes(before, &Vec::from_iter(as_stored)));
        self.plan.actions.push(Action::AlterColumns { changes, step: Step::new(table, name, why, sql) });
        Ok(())
    }

    fn kept_tables(&mut self) -> Result<KeptTables> {
        let journal = self.executor.target.journal;
        let mut kept = KeptTables::new();
        for batch in journal.undoable(self.session)? {
            for swap in journal.swaps_of(self.session, batch.run, batch.number)? {
                if swap.holds_former_rows {
                    let (kept_table, _) = journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
                    kept.entry(swap.table).or_default().insert(kept_table);
                }
            }
        }
        Ok(kept)
    }

    /// Gives the `kept` table each declared column that it lacks, and will not get by a rename.
    fn plan_kept_columns(&mut self, table: &Table, kept: &str, renames: &[Rename]) -> Result<()> {
        let Some(state) = self.planned_state(kept)? else { return Ok(()) };
        let will_have = |name: &str| {
            state.column(name).is_some()
                || renames.iter().any(|rename| rename.new == name && state.column(&rename.old).is_some())
        };
        let missing = table.columns.iter().filter(|column| !will_have(&column.name));
        let changes = missing.map(|column| ColumnChange::Add(column.name.clone(), column.kind)).collect();
        let why = format!("`rollback` restores rows of {} from it", table.name);
        self.plan_alteration(kept, StepName::AlterColumns, changes, why)
    }

    /// A column gets its new name in the kept rows, then in the journal, and last in its table. An aggregate's rename is
    /// found only while its fact still has the old name, so aggregates go first. After a crash, the same command then still
    /// finds every rename that is left.
    fn plan_renames(&mut self, kept: &KeptTables) -> Result<()> {
        for (table, rename) in self.renamed.clone().into_iter().rev() {
            for kept_table in kept.get(&table).into_iter().flatten() {
                self.plan_rename(
                    kept_table,
                    &rename,
                    format!("`rollback` restores rows of {table} from it"),
                )?;
            }
            self.plan.actions.push(Action::RenameInJournal { table: table.clone(), rename: rename.clone() });
            let why = format!("`{}` becomes `{}`, and keeps its values", rename.old, rename.new);
            self.plan_rename(&table, &rename, why)?;
        }
        Ok(())
    }

    fn plan_rename(&mut self, table: &str, rename: &Rename, mut why: String) -> Result<()> {
        let present = self.session.describe(table)?.unwrap_or_default();
        let Some(found) = present.column(&rename.old) else { return Ok(()) };
        let planned = self.changed.get(table).and_then(|state| state.column(&rename.old));
        if planned.is_some_and(|planned| planned.stored != found.stored || planned.nullable != found.nullable)
        {
            why += "; where the SQL repeats its definition, that will be the altered one";
        }
        let change = ColumnChange::Rename { old: found.name.clone(), new: rename.new.clone() };
        self.plan_alteration(table, StepName::RenameColumn, vec![change], why)
    }

    /// The members from before a dimension took delete marks have NULL there, and its current view would hide them.
    fn plan_delete_marks(&mut self, dimension: &Dimension) -> Result<()> {
        let Some(Column { name: mark, .. }) = dimension.column_for(Treatment::Deleted) else { return Ok(()) };
        let name = &dimension.name;
        let Some(present) = self.session.describe(name)? else { return Ok(()) };
        let dialect = self.session.dialect();
        let present_key = present_name(&self.renamed, name, &dimension.surrogate_key);
        let present_mark = present_name(&self.renamed, name, mark);
        let mut unmarked = vec![Filter::IsNot(&present_key, UNKNOWN_KEY.into())];
        // If the plan adds the column, no member has a mark.
        if present.column(&present_mark).is_some() {
            unmarked.insert(0, Filter::Is(&present_mark, Value::Null));
        }
        if self.session.integer(&dialect.any_row(name, &unmarked))?.is_none() {
            return Ok(());
        }
        let unmarked =
            [Filter::Is(mark, Value::Null), Filter::IsNot(&dimension.surrogate_key, UNKNOWN_KEY.into())];
        let sql = vec![dialect.update(name, &[(mark, 0.into())], &unmarked)];
        let why = "none of those that are there has been deleted";
        self.plan.actions.push(Action::MarkMembers(Step::new(name, StepName::MarkMembers, why, sql)));
        Ok(())
    }
}
