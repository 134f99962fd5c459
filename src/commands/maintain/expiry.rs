//! Takes whole partitions out of the tables that have a `retention`.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::Chores;
use crate::db::{Filter, Partition, PendingExchange, Role, Swap, Table, TableState, tables};
use crate::engine::inspect::key_holders::KeyHolder;
use crate::engine::inspect::undeclared::Undeclared;
use crate::error::{Error, Result};
use crate::journal::{Watermark, Watermarks};
use crate::model::{DateRange, FIRST_DAY, Fact, OPEN, Retention, Value};
use crate::step::{Step, StepName};

/// For one statement, on a server that takes several.
const DROPPED_AT_ONCE: usize = 500;

/// By table, the first day that it keeps.
pub type KeptFrom = HashMap<String, NaiveDate>;

impl Chores<'_, '_> {
    pub fn expire(&mut self) -> Result<KeptFrom> {
        let (target, mut kept_from) = (self.executor.target, KeptFrom::new());
        let (watermarks, mut all) = (target.journal.watermarks(self.main)?, tables::all(target.warehouse));
        // Which versions can go depends on the facts that stay.
        all.sort_by_key(|table| table.role == Role::Dimension);
        for table in all {
            let mut first = watermarks.first_kept(&table.name);
            if let Some(retention) = target.warehouse.retention_of(&table.name) {
                let wanted = retention.keep.first_kept(self.present());
                let cutoff = match target.warehouse.fact_of(&table.name) {
                    Some(fact) => self.cutoff_in(fact, &table.name, wanted),
                    None => self.first_needed(&table.name, retention, wanted, &kept_from)?,
                };
                first = self.expire_table(&table, retention, cutoff, &watermarks)?;
            }
            kept_from.insert(table.name, first);
        }
        Ok(kept_from)
    }

    /// Days that changes can still reach stay, and so does each period that a rollup may be computed from again.
    fn cutoff_in(&self, fact: &Fact, table: &str, wanted: NaiveDate) -> NaiveDate {
        let open = wanted.min(self.present() - chrono::Days::new(fact.late_days.unwrap_or(0).into()));
        let built_on_it = fact.rollups.iter().filter(|rollup| fact.source_of(rollup) == table);
        built_on_it.map(|rollup| rollup.period.around(open).start).fold(open, NaiveDate::min)
    }

    /// Versions that end before this day are past their retention, and nothing that is kept points at them.
    fn first_needed(
        &mut self,
        dimension: &str,
        retention: Retention,
        wanted: NaiveDate,
        kept_from: &KeptFrom,
    ) -> Result<NaiveDate> {
        let target = self.executor.target;
        let undeclared = Undeclared::read(target, self.main)?;
        if let Some(fact) = undeclared.unknown_facts().next() {
            self.executor.warn(format!(
                "{dimension}: its retention is not applied until `flatload init` has been run with the warehouse file \
                 that declares {fact}, which may point at its versions"
            ));
            return Ok(FIRST_DAY);
        }
        let mut cutoff = wanted;
        for holder in KeyHolder::declared(target.warehouse, dimension)
            .into_iter()
            .chain(undeclared.key_holders(dimension))
        {
            let first = if !retention.archive && self.is_archived(&holder.table)? {
                FIRST_DAY
            } else {
                self.first_with_rows(
                    &holder,
                    kept_from.get(&holder.table).copied().unwrap_or(FIRST_DAY),
                    cutoff,
                )?
            };
            if first < cutoff {
                let holder = target.warehouse.declared_name(&holder.table);
                self.executor.note(format!(
                    "{dimension}: versions past its retention stay while {holder} or its archive may point at them"
                ));
                cutoff = first;
            }
        }
        Ok(cutoff)
    }

    /// Another warehouse file may archive the table, or this one may have done so before.
    fn is_archived(&mut self, table: &str) -> Result<bool> {
        let target = self.executor.target;
        if target.warehouse.retention_of(table).is_some_and(|retention| retention.archive) {
            return Ok(true);
        }
        let prefix =
            format!("{}{}", target.warehouse.declared_name(table), Retention::ARCHIVE).to_lowercase();
        Ok(target
            .database
            .backend
            .tables(self.main)?
            .iter()
            .any(|name| name.to_lowercase().starts_with(&prefix)))
    }

    /// The first day from `start` on that has rows, or `end` if none before it has. The table itself is asked, since it
    /// may hold rows that the journal does not know.
    fn first_with_rows(&mut self, holder: &KeyHolder, start: NaiveDate, end: NaiveDate) -> Result<NaiveDate> {
        let mut unsure = DateRange { start, end };
        while unsure.start < unsure.end {
            let middle = unsure.start + (unsure.end - unsure.start) / 2;
            let days = DateRange::inclusive(unsure.start, middle).into();
            match self
                .main
                .integer(&self.main.dialect().any_row(&holder.table, &[Filter::On(&holder.date, &days)]))?
            {
                Some(_) => unsure.end = middle,
                None => unsure.start = DateRange::day(middle).end,
            }
        }
        Ok(unsure.end)
    }

    fn has_undated_rows(&mut self, table: &Table) -> Result<bool> {
        let date = &table.layout.as_ref().expect("it has a date").column;
        let first = Value::Date(FIRST_DAY).stored_as(date.kind);
        for undated in [Filter::Is(&date.name, Value::Null), Filter::Below(&date.name, first)] {
            if self.main.integer(&self.main.dialect().any_row(&table.name, &[undated]))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the first day that the table keeps.
    fn expire_table(
        &mut self,
        table: &Table,
        retention: Retention,
        cutoff: NaiveDate,
        watermarks: &Watermarks,
    ) -> Result<NaiveDate> {
        let (target, name, before) =
            (self.executor.target, table.name.as_str(), watermarks.first_kept(&table.name));
        let (state, dialect) = (self.state(table)?, self.main.dialect());
        if state.partitions.is_empty() {
            self.executor.warn(format!(
                "{name} has no partitions for ranges of days, so its retention is not applied"
            ));
            return Ok(before);
        }
        let obstacle = state.exchange_obstacles.first().filter(|_| retention.archive);
        if let Some(obstacle) = obstacle {
            self.executor.warn(format!("{name} is not archived, as it {obstacle}"));
            return Ok(before);
        }
        if !retention.archive && !state.has_own_layout() && self.has_undated_rows(table)? {
            self.executor.warn(format!(
                "{name} has rows without a real day in its first partition, so its retention is not applied"
            ));
            return Ok(before);
        }
        // An inclusive end is a day short of the day on which its version was closed.
        let cutoff = table.versions.as_ref().map_or(cutoff, |versions| versions.day_in_end(cutoff));
        let mut old = target.database.backend.all_partitions(self.main, name, &state)?;
        // Those that a broken run had yet to drop go too.
        old.retain(|partition| {
            partition.end.is_some_and(|end| FIRST_DAY < end && end <= cutoff.max(before) && end < OPEN)
        });
        let Some(until) = old.last().and_then(|last| last.end) else { return Ok(before) };
        let (days, declared) = (DateRange::before(until.max(before)), target.warehouse.declared_name(name));
        let mut sql = target.journal.setting(dialect, Watermark::Expired(name), &days.into());
        // A dimension's loads still say which input it has had.
        sql.extend(
            (table.role != Role::Dimension)
                .then(|| target.journal.expiring(dialect, name, days))
                .into_iter()
                .flatten(),
        );
        self.record(
            name,
            StepName::Expire,
            format!("the days before {} are past the retention, and can no longer change", days.end),
            sql,
        )?;
        if retention.archive {
            match old.iter().try_for_each(|partition| self.archive(table, declared, &state, partition)) {
                // The partitions stay, as after a crash, and the other tables need not wait for them.
                Err(refusal) if dialect.publisher().is_refusal(&refusal) => {
                    self.executor.warn(format!("{name} is not archived: {refusal}"));
                    return Ok(days.end);
                }
                archived => archived?,
            }
        }
        for some in old.chunks(DROPPED_AT_ONCE) {
            let why = format!("{} of them hold only days before {until}", some.len());
            self.perform(Step::new(
                name,
                StepName::DropPartitions,
                why,
                dialect.drop_partitions(name, &state, some),
            ))?;
        }
        Ok(days.end)
    }

    /// An archive table is empty until its exchange, and the partition after it. So the rows show how far this has come.
    fn archive(
        &mut self,
        table: &Table,
        declared: &str,
        state: &TableState,
        partition: &Partition,
    ) -> Result<()> {
        let (dialect, last) = (self.main.dialect(), partition.end.unwrap_or(OPEN) - chrono::Days::new(1));
        let publisher = dialect.publisher();
        let archive = format!("{declared}{}{}", Retention::ARCHIVE, last.format("%Y%m%d"));
        let swap = Swap { table: &table.name, state, period: DateRange::day(last), stage: &archive };
        if self.main.integer(&dialect.any_row_in(swap))?.is_none() {
            return if self.is_dry {
                Ok(())
            } else {
                publisher.clean_up_exchange(self.executor, self.main, swap, false)
            };
        }
        let state = self.main.state_for(swap)?;
        let swap = Swap { state: &state, ..swap };
        let mut sql = Vec::new();
        if self.main.describe(&archive)?.is_some() {
            if self.main.integer(&dialect.any_row(&archive, &[]))?.is_some() {
                return Err(Error::invalid(format!(
                    "{archive} has rows already, so {declared} cannot be archived there; rename it"
                )));
            }
            sql.push(dialect.drop_table(&archive));
        }
        sql.extend(publisher.stage_ddl(&state.twin(table), swap));
        let indexes = publisher.index_ddl(swap);
        let why = format!("{archive} takes the rows up to {last}");
        let create = Step::new(&table.name, StepName::CreateArchive, why, [sql, indexes].concat());
        if !self.is_dry {
            self.create_archive(&create, &state.twin(table).stage(&archive))?;
        }
        self.actions.push(create);
        let why = format!("the partition becomes {archive}, and no row is copied");
        let mut step = Step { why, ..publisher.first_exchange(swap) };
        if !self.is_dry {
            let fingerprints = publisher.find_fingerprints(self.main, swap)?;
            let pending = PendingExchange { swap, fingerprints: fingerprints.as_ref() };
            if let Some(refusal) = publisher.exchange(self.executor, self.main, &[pending])?.pop() {
                step = self.move_out(swap, refusal.error)?;
            }
        }
        self.actions.push(step);
        Ok(())
    }

    /// An archive that lacks an index, or has only the columns of its `twin`, can still take the rows.
    fn create_archive(&mut self, create: &Step, twin: &Table) -> Result<()> {
        let Some(refusal) = self.executor.attempt(self.main, create)? else { return Ok(()) };
        if self.main.describe(&twin.name)?.is_none() {
            let sql = self.main.dialect().create_table(&Table { primary_key: Vec::new(), ..twin.clone() });
            self.executor.execute(self.main, &Step { sql, ..create.clone() })?;
        }
        self.executor.warn(format!("{} is not in all ways like its partition: {refusal}", twin.name));
        Ok(())
    }

    /// Does the work of a refused exchange in one transaction, where the server has a way. Returns what it did.
    fn move_out(&mut self, swap: Swap, refusal: Error) -> Result<Step> {
        let executor = self.executor;
        let Some(step) = self.main.publisher().copy_out(swap) else { return Err(refusal) };
        self.main.transaction(|main| executor.execute(main, &step))?;
        executor.warn(format!("rows were copied to {}, not exchanged: {refusal}", swap.stage));
        Ok(step)
    }
}
