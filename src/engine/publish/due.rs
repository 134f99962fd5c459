//! Records the work that a batch has done, and the work that it makes due: the days of the tables that read its own, the days
//! of those that were left out, and the statements after a load.

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::inspect::loaded_days::loaded_days;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::plan::{BatchPlan, Purpose, RowSource};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::journal::{Batch, Due, Load, SwapKind, SwapRecord, Task, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact, Graph, Warehouse};

/// What a batch is about to commit.
pub struct Outcome<'a> {
    pub loads: &'a [Load],
    pub swaps: &'a [SwapRecord],
    /// Dimensions whose versions have other attributes from that day on.
    pub restated: &'a [(&'a str, NaiveDate)],
    pub watermarks: &'a Watermarks,
}

/// A day that a batch has loaded or written.
struct Written<'a> {
    /// A dimension or a fact. An aggregate counts as its fact.
    table: &'a str,
    day: NaiveDate,
    /// Whether the rows may be other than before.
    is_changed: bool,
}

struct Ledger<'a> {
    executor: &'a Executor<'a>,
    batch: Batch,
    /// What was due before the batch, and still is.
    open: Vec<Due>,
    added: Vec<Due>,
}

/// Call it in the transaction that commits the batch, once its loads are recorded.
pub fn record(
    executor: &Executor,
    main: &mut Session,
    plan: &BatchPlan,
    batch: Batch,
    outcome: Outcome,
) -> Result<()> {
    let Outcome { loads, swaps, restated, watermarks } = outcome;
    let journal = executor.target.journal;
    let mut ledger = Ledger { executor, batch, open: Vec::new(), added: Vec::new() };
    if let Purpose::Undo(undone) = plan.purpose {
        // The derived tables were loaded later than their inputs, so they have been taken back already.
        journal.undo_due(main, undone)?;
        ledger.owe_statements_for_restored(main, swaps)?;
        return journal.add_due(main, &ledger.added);
    }
    ledger.open = journal.due(main, DateRange::ALL)?;
    let is_emptied = |load: &&Load| {
        plan.may_empty
            .iter()
            .any(|&fact| executor.target.warehouse.facts[fact].table_names().any(|name| name == load.table))
    };
    let (emptied, loaded): (Vec<_>, Vec<_>) = loads.iter().partition(is_emptied);
    if let Purpose::Load = plan.purpose {
        ledger.settle(main, &loaded)?;
    }
    for load in emptied {
        ledger.owe(executor.target.warehouse.loaded_as(&load.table), load.day, Task::Follow);
    }
    ledger.owe_readers(main, &written(executor.target.warehouse, plan, loads, swaps))?;
    for &dimension in restated {
        ledger.owe_restated(main, dimension, watermarks)?;
    }
    ledger.owe_left_out(main, plan, &loaded)?;
    if !plan.purpose.is_rewind() {
        ledger.added.extend(statements_after(executor.target.warehouse, batch, loaded));
    }
    journal.add_due(main, &ledger.added)
}

/// Records that a table could not follow its inputs on the batch's day. A day that it has never had becomes due.
pub fn record_failure(
    target: Target,
    main: &mut Session,
    batch: Batch,
    table: &str,
    error: &Error,
) -> Result<()> {
    let journal = target.journal;
    let mut open = journal.due(main, batch.days)?;
    open.retain(|due| due.table == table && due.task == Task::Follow);
    if open.is_empty() && loaded_days(target, main, table, batch.days)?.is_empty() {
        open.push(Due::new(batch, table, batch.days.start, Task::Follow));
        journal.add_due(main, &open)?;
    }
    open.iter().try_for_each(|due| journal.record_failure(main, due, error))
}

/// The `after_load` that is due for these loads.
pub fn statements_after<'l>(
    warehouse: &Warehouse,
    batch: Batch,
    loads: impl IntoIterator<Item = &'l Load>,
) -> Vec<Due> {
    let loads =
        loads.into_iter().filter(|load| load.is_replaced && warehouse.after_load.contains_key(&load.table));
    loads.map(|load| Due::new(batch, &load.table, load.day, Task::AfterLoad)).collect()
}

fn written<'a>(
    warehouse: &'a Warehouse,
    plan: &'a BatchPlan,
    loads: &'a [Load],
    swaps: &'a [SwapRecord],
) -> Vec<Written<'a>> {
    let mut written = Vec::new();
    let mut changed = |table: &'a str, days: &Days| {
        written.extend(days.iter().map(|day| Written { table, day, is_changed: true }));
    };
    if plan.purpose.is_rewind() {
        // The days that a replay empties are loaded again in any case. Earlier ones only lose some corrections.
        for slice in plan.slices.iter().filter(|slice| matches!(slice.rows, RowSource::Merge(_))) {
            changed(&warehouse.facts[slice.fact].name, &slice.days);
        }
        return written;
    }
    for (aggregate, days) in &plan.recompute {
        changed(warehouse.loaded_as(aggregate), days);
    }
    for swap in swaps.iter().filter(|swap| swap.kind == SwapKind::Dimension) {
        changed(&swap.table, &swap.days.into());
    }
    for Load { table, day, is_replaced, .. } in
        loads.iter().filter(|load| warehouse.source_of(&load.table).is_some())
    {
        written.push(Written {
            table,
            day: *day,
            is_changed: *is_replaced && warehouse.dimension_of(table).is_none(),
        });
    }
    written
}

impl Ledger<'_> {
    /// A day whose last try has failed gets another row, so that it is tried again.
    fn owe(&mut self, table: &str, day: NaiveDate, task: Task) {
        let covers = |due: &Due| {
            due.table == table
                && due.day == day
                && due.failure.is_none()
                && (due.task == task || task == Task::NotChosen && due.task.is_load())
        };
        if !self.open.iter().chain(&self.added).any(covers) {
            self.added.push(Due::new(self.batch, table, day, task));
        }
    }

    /// A dimension takes its days in order, so a load also ends what was due on earlier ones.
    fn settle(&mut self, main: &mut Session, loads: &[&Load]) -> Result<()> {
        let target = self.executor.target;
        let settles = |load: &Load, due: &Due| {
            let is_passed = due.day < load.day && target.warehouse.dimension_of(&due.table).is_some();
            let has_own_input = load.changes_day.is_none_or(|day| day == load.day);
            load.table == due.table
                && due.task.is_load()
                && (is_passed || due.day == load.day && has_own_input)
        };
        let settled: Vec<_> =
            self.open.extract_if(.., |due| loads.iter().any(|load| settles(load, due))).collect();
        for Due { table, day, .. } in settled.iter().filter(|due| due.task == Task::Excepted) {
            if target.warehouse.is_daily(table)
                && !loads.iter().any(|load| load.table == *table && load.day == *day)
            {
                self.executor.warn(format!("{table} goes on without {day}, which now only a replay can add"));
            }
        }
        target.journal.settle_due(main, &settled, self.batch)
    }

    fn owe_readers(&mut self, main: &mut Session, written: &[Written]) -> Result<()> {
        let target = self.executor.target;
        let undeclared = Undeclared::read(target, main)?;
        for (table, _) in target.warehouse.sources() {
            let days: Vec<_> = written.iter().filter(|written| written.table == table).collect();
            if days.is_empty() {
                continue;
            }
            for read in
                target.warehouse.reads.iter().filter(|read| target.warehouse.loaded_as(&read.input) == table)
            {
                // A query that only joins a dimension to rows from elsewhere cannot tell that those have come.
                let brings_day = target.warehouse.dimension_of(table).is_none()
                    || target.warehouse.is_wholly_derived(&read.reader);
                self.owe_reader(main, (&read.reader, read.is_of_own_day), &days, brings_day)?;
            }
            for reader in undeclared.readers_of(table) {
                self.owe_reader(main, reader, &days, false)?;
            }
        }
        Ok(())
    }

    /// `written` are days of one input. With `brings_day`, the reader is owed those even where it has never had them.
    fn owe_reader(
        &mut self,
        main: &mut Session,
        (reader, is_of_own_day): (&str, bool),
        written: &[&Written],
        brings_day: bool,
    ) -> Result<()> {
        let target = self.executor.target;
        let is_own_input = written[0].table == reader;
        let first = written.iter().map(|written| written.day).min().unwrap_or(DateRange::ALL.end);
        let last = written.iter().map(|written| written.day).max().unwrap_or(first);
        let reach = if is_of_own_day { DateRange::inclusive(first, last) } else { DateRange::since(first) };
        let loaded = loaded_days(target, main, reader, reach)?;
        let mut days = Vec::new();
        for &&Written { day, is_changed, .. } in written.iter().filter(|_| !is_own_input) {
            let is_owed = if loaded.contains(day) {
                is_changed
            } else {
                brings_day && self.has_begun(main, reader, day)?
            };
            if is_owed {
                days.push(day);
            }
        }
        if !is_of_own_day
            && let Some(changed) =
                written.iter().filter(|written| written.is_changed).map(|written| written.day).min()
        {
            let is_new = |day: NaiveDate| is_own_input && written.iter().any(|written| written.day == day);
            days.extend(loaded.iter().filter(|day| *day > changed && !is_new(*day)));
        }
        self.owe_days(reader, days);
        Ok(())
    }

    /// Facts see other attributes under the same keys from `first` on, as when a placeholder is filled. That changes those days
    /// for the readers of the dimension, and of the aggregates that group by it.
    fn owe_restated(
        &mut self,
        main: &mut Session,
        (dimension, first): (&str, NaiveDate),
        watermarks: &Watermarks,
    ) -> Result<()> {
        let target = self.executor.target;
        let warehouse = target.warehouse;
        let groups_by_it = |aggregate: &&Aggregate| {
            aggregate
                .attributes
                .iter()
                .any(|attribute| warehouse.dimensions[attribute.dimension].name == dimension)
        };
        let regrouped = warehouse.facts.iter().flat_map(Fact::summaries).filter(groups_by_it);
        let inputs = Graph::of(warehouse)
            .with_their_aggregates(regrouped.map(|aggregate| aggregate.name.as_str()).collect());
        let reads = warehouse
            .reads
            .iter()
            .filter(|read| read.input == dimension || inputs.contains(read.input.as_str()));
        let undeclared = Undeclared::read(target, main)?;
        let readers = reads
            .map(|read| read.reader.as_str())
            .chain(undeclared.readers_of(dimension).into_iter().map(|(reader, _)| reader));
        for reader in readers.filter(|reader| *reader != dimension) {
            let writable =
                warehouse.fact_of(reader).map_or(first, |fact| watermarks.first_writable(warehouse, fact));
            let days = loaded_days(target, main, reader, DateRange::since(first.max(writable)))?;
            self.owe_days(reader, days.iter().collect());
        }
        Ok(())
    }

    fn owe_days(&mut self, reader: &str, mut days: Vec<NaiveDate>) {
        // A dimension that shows the present has no past to mend.
        if !self.executor.target.warehouse.is_daily(reader) {
            days = Vec::from_iter(days.into_iter().max());
        }
        days.into_iter().for_each(|day| self.owe(reader, day, Task::Follow));
    }

    /// A table that was added later is not owed the days before its first.
    fn has_begun(&self, main: &mut Session, table: &str, day: NaiveDate) -> Result<bool> {
        let journal = self.executor.target.journal;
        Ok(!journal.published(main, table, DateRange::before(day), Some(1))?.is_empty()
            || journal.newest(main, table)?.is_none())
    }

    fn owe_left_out(&mut self, main: &mut Session, plan: &BatchPlan, loads: &[&Load]) -> Result<()> {
        let target = self.executor.target;
        for (table, day, task) in
            plan.owed.iter().filter(|(_, day, _)| loads.iter().any(|load| load.day == *day))
        {
            let is_dimension = target.warehouse.dimension_of(table).is_some();
            let days = if is_dimension { DateRange::since(*day) } else { DateRange::day(*day) };
            let has_day = !target.journal.published(main, table, days, Some(1))?.is_empty();
            if !has_day && (target.warehouse.is_daily(table) || *task == Task::Excepted) {
                self.owe(table, *day, *task);
            }
        }
        Ok(())
    }

    /// A rollback publishes a day's earlier rows again, unless the day had none.
    fn owe_statements_for_restored(&mut self, main: &mut Session, swaps: &[SwapRecord]) -> Result<()> {
        let target = self.executor.target;
        for swap in swaps.iter().filter(|swap| {
            swap.kind != SwapKind::Rollup && target.warehouse.after_load.contains_key(&swap.table)
        }) {
            for day in loaded_days(target, main, &swap.table, swap.days)?.iter() {
                self.owe(&swap.table, day, Task::AfterLoad);
            }
        }
        Ok(())
    }
}
