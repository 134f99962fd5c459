//! Copies a table into one with the declared partitions. The rows show how far that has come: a period is copied if its
//! count or its checksum differs.

use chrono::NaiveDate;

use super::census::Census;
use super::partitioner::{Partitioner, RowsByDay};
use super::{Migrator, drift, partitioner, state_of, swap};
use crate::db::{Blueprint, FoundColumn, Layout, Renaming, Table, TableState, tables};
use crate::engine::partitions::guard;
use crate::engine::runtime::Target;
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, FIRST_DAY, OPEN, Period};
use crate::step::{Step, StepName};

const COPY: StepName = StepName::CopyRows;

impl Migrator<'_, '_> {
    pub fn repartition(&mut self) -> Result<()> {
        let Target { warehouse, strategy, journal, .. } = self.executor.target;
        let begun = journal.migrations(self.main)?;
        for table in tables::all(warehouse) {
            let Some(layout) = &table.layout else { continue };
            let Some(state) = self.main.describe(&table.name)?.filter(|state| !state.is_view) else {
                continue;
            };
            let copied_from = begun.iter().find(|own| own.table == table.name).map(|own| own.design.as_str());
            let reason =
                drift::layout(&table, &state).or(copied_from.map(|_| "its copy is under way".into()));
            let asked =
                self.permits.repartition.contains(&table.name).then(|| "--repartition names it".into());
            if let Some(reason) = reason.filter(|_| strategy.partitioned).or(asked) {
                let is_begun = copied_from == Some(&partitioner::design(&table, &state));
                self.rebuild(&table, layout, &state, &reason, is_begun)?;
            }
        }
        Ok(())
    }

    fn rebuild(
        &mut self,
        table: &Table,
        layout: &Layout,
        state: &TableState,
        reason: &str,
        is_begun: bool,
    ) -> Result<()> {
        let (executor, target, name) = (self.executor, self.executor.target, table.name.as_str());
        let obstacles = target.database.altering()?.copy_obstacles(self.main, name, state)?;
        if !obstacles.is_empty() {
            self.refuse(
                name,
                obstacles.iter().map(|obstacle| format!("is not repartitioned: it {obstacle}")),
            );
            return Ok(());
        }
        match guard::require_no_replicas(target, self.main, "a copy took the table's place") {
            Err(refusal) if refusal.kind == ErrorKind::Refused => {
                self.refuse(name, [format!("is not repartitioned: {refusal}")]);
                return Ok(());
            }
            outcome => outcome?,
        }
        let (date, summed): (_, Vec<_>) =
            (&layout.column, state.stored_columns().filter(|_| !self.is_preview()).collect());
        let original = Census::take(executor, self.main, name, date, &summed)?;
        let rows = original.rows();
        let partitioner = Partitioner { table, layout, merged_before: self.merged_before(table, &rows) };
        let misplaced = rows.iter().filter(|(day, _)| !partitioner.takes(**day)).map(|(_, count)| count);
        if let count @ 1.. = original.undated + misplaced.sum::<u64>() {
            let refusal = format!(
                "is not repartitioned: it has rows whose `{}` is no day from {}: {count}",
                date.name,
                DateRange::ALL
            );
            self.refuse(name, [refusal]);
            return Ok(());
        }
        let (names, partitions) = (self.free_names(name)?, partitioner.partitions(&rows));
        let blueprint = Blueprint { table, state, copy: &names.copy, date, partitions: &partitions };
        let is_resumed = is_begun && self.main.describe(&names.copy)?.is_some();
        if !is_resumed {
            self.create_copy(blueprint, layout.period, reason)?;
        }
        let pieces = partitioner.pieces(state, &rows);
        if let Some(&first) = pieces.first() {
            let why = format!(
                "{} rows go to {} in {} transactions, but for those that it has already; the SQL is that of the first",
                rows.values().sum::<u64>(),
                names.copy,
                pieces.len()
            );
            self.done.actions.push(Step::new(
                name,
                COPY,
                why,
                self.main.dialect().copy_days(blueprint, first),
            ));
        }
        self.done.actions.push(swap::outline(self.main, &names)?);
        if self.is_preview() {
            return Ok(());
        }
        self.fill_copy(blueprint, partitioner, &original, &summed)?;
        let copied = Census::take(executor, self.main, &names.copy, date, &summed)?;
        swap::require_same(name, &original, &copied)?;
        let why = "the first queries need them";
        executor.execute(
            self.main,
            &Step::new(name, StepName::Statistics, why, self.main.dialect().analyze_table(&names.copy)),
        )?;
        swap::swap(executor, self.main, blueprint, &names, &copied)?;
        executor
            .note(format!("{name} as it was is kept as {}; drop that when you no longer need it", names.old));
        Ok(())
    }

    /// By the rule of `maintain`.
    fn merged_before(&self, table: &Table, rows: &RowsByDay) -> NaiveDate {
        let warehouse = self.executor.target.warehouse;
        let open = table.versions.as_ref().and_then(|versions| versions.open).unwrap_or(OPEN);
        let latest = rows
            .range(..open.min(DateRange::ALL.end))
            .next_back()
            .filter(|_| self.main.dialect().capabilities().merges_partitions);
        let late = warehouse.fact_of(&table.name).and_then(|fact| fact.late_days).unwrap_or(0);
        let ago = |day: NaiveDate, days: u32| day - chrono::Days::new(days.into());
        latest.map_or(FIRST_DAY, |(latest, _)| {
            Period::Month
                .around(ago(warehouse.timezone.today(), warehouse.merge_after_days).min(ago(*latest, late)))
                .start
        })
    }

    /// An earlier migration may have left an old table too.
    fn free_names(&mut self, table: &str) -> Result<Renaming> {
        let [copy, first] = partitioner::names(&self.executor.target.journal.namespace, table);
        let (mut old, mut number) = (first.clone(), 1);
        while self.main.describe(&old)?.is_some() {
            number += 1;
            old = format!("{first}_{number}");
        }
        Ok(Renaming { table: table.to_owned(), copy, old })
    }

    fn create_copy(&mut self, blueprint: Blueprint, period: Period, reason: &str) -> Result<()> {
        let (target, Blueprint { table, state, copy, date, .. }) = (self.executor.target, blueprint);
        let mut sql = Vec::from_iter(self.main.describe(copy)?.map(|_| self.main.dialect().drop_table(copy)));
        sql.extend(target.database.altering()?.create_copy(self.main, blueprint)?);
        let mut why = format!("{reason}; {copy} gets one for each {} of `{}`", period.name(), date.name);
        let indexes = state.indexes.iter().filter(|index| blueprint.index_lacks_date(index));
        let keys = blueprint.key_lacks_date().then_some("the primary key").into_iter();
        let keys: Vec<_> = keys.chain(indexes.map(|index| index.name.as_str())).collect();
        if !keys.is_empty() {
            why += &format!(
                ". That column is added to {}, whose other columns may then repeat on another day",
                keys.join(" and ")
            );
        }
        let step = Step::new(&table.name, StepName::CreateCopy, why, sql);
        if self.is_preview() {
            return self.perform(step);
        }
        target.journal.forget_copy(self.main, &table.name)?;
        self.perform(step)?;
        target.journal.record_copy(self.main, &table.name, copy, &partitioner::design(table, state))
    }

    fn fill_copy(
        &mut self,
        blueprint: Blueprint,
        partitioner: Partitioner,
        original: &Census,
        summed: &[&FoundColumn],
    ) -> Result<()> {
        let (executor, dialect) = (self.executor, self.main.dialect());
        let Blueprint { table, state, copy, date, .. } = blueprint;
        // Loads may have brought new days since the copy was made.
        let own = state_of(self.main, copy)?;
        if own.interval.is_none() {
            let twin = Table { name: copy.to_owned(), ..table.clone() };
            let sql = dialect.add_partitions(&twin, &own, &partitioner.ends(&original.rows()), &[]);
            executor.execute(
                self.main,
                &Step::new(&table.name, StepName::AddPartitions, "the copy lacks them", sql),
            )?;
        }
        let copied = Census::take(executor, self.main, copy, date, summed)?;
        let (mut rows, differing) = (copied.rows(), copied.differing_days(original));
        rows.extend(original.rows());
        let mut pieces = partitioner.pieces(state, &rows);
        pieces.retain(|piece| {
            differing.range(piece.start..).next().is_some_and(|day| *day < piece.end || piece.end == OPEN)
        });
        self.main.holding(executor.target.database.altering()?.verbatim(), |main| {
            pieces.iter().try_for_each(|piece| {
                let step = Step::new(&table.name, COPY, "", dialect.copy_days(blueprint, *piece));
                main.transaction(|main| executor.execute(main, &step).map(drop))
            })
        })
    }
}
