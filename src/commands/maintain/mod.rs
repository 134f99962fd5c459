//! The upkeep that a nightly run leaves out, because its cost grows with history. Each chore starts from what it finds,
//! so the same command finishes a broken one.

mod expiry;
mod merging;
mod trimming;

use chrono::NaiveDate;
use serde::Serialize;

use crate::db::{Session, Sql, Statistics, Table, TableState, tables};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::catalog;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::partitions::{Withheld, guard, without_ddl};
use crate::engine::publish::drop_stages;
use crate::engine::runtime::{Executor, Observer, Report, Target, read_only};
use crate::error::{Error, Result};
use crate::journal::{Command, Watermark};
use crate::model::{DateRange, Fact, Period};
use crate::step::{Step, StepName};

pub const DUE: &str = "`flatload maintain` is due: over two months have been loaded since the last";
const DUE_AFTER: chrono::Days = chrono::Days::new(62);

#[derive(Default, Serialize)]
pub struct Maintained {
    /// In the order in which they are done.
    pub actions: Vec<Step>,
}

/// Whether there are partitions to merge or rows to expire by now, as far as the journal can tell at a flat cost.
pub fn is_due(target: Target, session: &mut Session, latest: Option<NaiveDate>) -> Result<bool> {
    let Target { warehouse, journal, strategy, .. } = target;
    let is_daily = |table: &Table| table.layout.as_ref().is_some_and(|layout| layout.period == Period::Day);
    let merges = session.dialect().capabilities().merges_partitions
        && strategy.partitioned
        && tables::all(warehouse).iter().any(is_daily);
    let expires = warehouse.table_names().any(|table| warehouse.retention_of(table).is_some());
    let table = warehouse.facts.iter().flat_map(Fact::table_names).chain(warehouse.table_names()).next();
    let Some((latest, table)) = latest.zip(table).filter(|_| merges || expires) else { return Ok(false) };
    let unmaintained =
        DateRange { start: journal.watermarks(session)?.maintained_until, end: latest - DUE_AFTER };
    Ok(unmaintained.start < unmaintained.end
        && !journal.published(session, table, unmaintained, Some(1))?.is_empty())
}

/// A month is merged by its age on `today`.
pub fn maintain(target: Target, today: NaiveDate, observer: Observer) -> (Report, Result<Maintained>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let Some(latest) = recent_days(target, &mut locked.main)?.latest() else {
            return Ok(Maintained::default());
        };
        locked.start_run(Command::Maintain, DateRange::day(latest), None)?;
        let (executor, batch) = (locked.executor, locked.next_batch(DateRange::day(latest)));
        let done = Chores {
            executor,
            main: &mut locked.main,
            today,
            latest,
            is_dry: false,
            actions: Vec::new(),
            withheld: None,
        }
        .all();
        let recorded = target.journal.record_steps(&mut locked.main, batch, &executor.take_steps());
        done.and_then(|done| recorded.map(|()| done))
    })
}

/// What `maintain` would do. It takes no lock, and changes nothing.
pub fn preview_maintenance(
    target: Target,
    today: NaiveDate,
    observer: Observer,
) -> (Report, Result<Maintained>) {
    read_only(target, observer, |executor, session| {
        target.journal.require(session)?;
        let Some(latest) = recent_days(target, session)?.latest() else {
            return Ok(Maintained::default());
        };
        Chores { executor, main: session, today, latest, is_dry: true, actions: Vec::new(), withheld: None }
            .all()
    })
}

struct Chores<'a, 's> {
    executor: &'a Executor<'a>,
    main: &'a mut Session<'s>,
    today: NaiveDate,
    /// The latest loaded day.
    latest: NaiveDate,
    is_dry: bool,
    actions: Vec<Step>,
    /// Why the first partitions that were left as they are had to be.
    withheld: Withheld,
}

impl Chores<'_, '_> {
    fn all(mut self) -> Result<Maintained> {
        let (target, latest) = (self.executor.target, self.latest);
        let catalog = catalog::read_existing(target, self.main, None)?;
        target
            .warehouse
            .table_names()
            .try_for_each(|table| if catalog.contains_key(table) { Ok(()) } else { Err(absent(table)) })?;
        let days = match target.strategy.ddl {
            true => {
                DateRange { start: DateRange::day(latest).end, ..without_ddl::ahead(target, latest) }.into()
            }
            false => without_ddl::days_to_partition(target, self.main, None)?,
        };
        for lack in without_ddl::lacks(target, self.main, &catalog, &days)? {
            let withheld = if self.is_dry { None } else { lack.make(self.executor, self.main)? };
            self.account_for(lack.step, withheld);
        }
        let kept_from = self.expire()?;
        self.merge(&kept_from)?;
        self.trim()?;
        let mut sql = drop_stages::statements(target, self.main, None, true)?;
        guard::spare_stages(self.executor, self.main, &mut sql)?;
        self.perform(Step::new(
            "",
            StepName::DropStages,
            "no reader and no rollback needs their rows any more",
            sql,
        ))?;
        for table in target.warehouse.table_names() {
            if self.main.describe(table)?.is_some_and(|state| state.statistics == Statistics::Locked) {
                self.executor.note(format!("{table}: its statistics are locked, so none are gathered on it"));
                continue;
            }
            let why = "those of the whole table and its indexes cannot be kept at a flat cost";
            self.perform(Step::new(
                table,
                StepName::Statistics,
                why,
                self.main.dialect().analyze_table(table),
            ))?;
        }
        if let Some(mut error) = self.withheld {
            error = error.with_detail("the rest of the upkeep is done");
            return Err(error);
        }
        if !self.is_dry {
            let until = DateRange::before(DateRange::day(latest).end).into();
            self.main.transaction(|main| target.journal.set(main, Watermark::Maintained, &until))?;
        }
        Ok(Maintained { actions: self.actions })
    }

    fn perform(&mut self, step: Step) -> Result<()> {
        if !self.is_dry {
            self.executor.execute(self.main, &step)?;
        }
        self.actions.extend((!step.sql.is_empty()).then_some(step));
        Ok(())
    }

    /// For partitions that may have been left as they are. The other chores need not wait for them.
    fn account_for(&mut self, step: Step, withheld: Withheld) {
        match withheld {
            Some(reason) => drop(self.withheld.get_or_insert(reason.during(&step.table))),
            None if step.sql.is_empty() => {}
            None => self.actions.push(step),
        }
    }

    /// For statements of the journal, which take effect together.
    fn record(&mut self, table: &str, name: StepName, why: String, sql: Vec<Sql>) -> Result<()> {
        let step = Step::new(table, name, why, sql);
        if !self.is_dry && !step.sql.is_empty() {
            self.main.transaction(|main| self.executor.execute(main, &step))?;
        }
        self.actions.extend((!step.sql.is_empty()).then_some(step));
        Ok(())
    }

    fn state(&mut self, table: &Table) -> Result<TableState> {
        self.main.describe_declared(table, None)?.ok_or_else(|| absent(&table.name))
    }

    /// Ages count back from here, so that neither a pause in loading nor a day in the far future expires all.
    fn present(&self) -> NaiveDate {
        self.latest.min(self.today)
    }
}

fn absent(table: &str) -> Error {
    Error::invalid(format!("the table {table} does not exist; run `flatload init`"))
}
