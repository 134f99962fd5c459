//! Brings the tables in line with the warehouse file. Each part starts from what it finds, so the same command finishes
//! a broken one.

mod additions;
mod backfill;
mod census;
mod columns;
pub mod drift;
pub mod partitioner;
pub mod permits;
pub mod rename_rules;
mod renames;
mod repartition;
mod swap;

use serde::Serialize;

pub use self::permits::{Permits, Rename};
use crate::db::{Session, TableState};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::catalog;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::runtime::{Events, Executor, Observer, Report, Target};
use crate::error::{Error, Result};
use crate::journal::{Batch, Command};
use crate::model::DateRange;
use crate::step::Step;

#[derive(Default, Serialize)]
pub struct Migrated {
    /// In the order in which they are done.
    pub actions: Vec<Step>,
    /// What the warehouse file asks for and `migrate` will not do, each with its remedy.
    pub refusals: Vec<String>,
}

pub fn apply(target: Target, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let latest = recent_days(target, &mut locked.main)?.latest();
        let day = DateRange::day(latest.unwrap_or_else(|| target.warehouse.timezone.today()));
        locked.start_run(Command::Migrate, day, None)?;
        let (executor, batch) = (locked.executor, locked.next_batch(day));
        let done = Migrator::new(executor, &mut locked.main, permits, Some(batch)).all();
        let recorded = target.journal.record_steps(&mut locked.main, batch, &executor.take_steps());
        done.and_then(|done| recorded.map(|()| done))
    })
}

/// What `apply` would do. It takes no lock, and changes nothing.
pub fn preview(target: Target, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    let events = Events::new(target.warehouse, observer);
    let executor = Executor::new(target, &events);
    let planned = target.database.session().and_then(|mut session| {
        target.journal.require(&mut session)?;
        match swap::preview_settling(target, &mut session)? {
            actions if actions.is_empty() => Migrator::new(&executor, &mut session, permits, None).all(),
            // A table may have no name until then, so the rest cannot be told yet.
            actions => Ok(Migrated { actions, ..Migrated::default() }),
        }
    });
    (events.into_report(), planned)
}

struct Migrator<'a, 's> {
    executor: &'a Executor<'a>,
    main: &'a mut Session<'s>,
    permits: &'a Permits,
    /// The run's batch in hand. None in a preview.
    batch: Option<Batch>,
    /// The aggregates whose periods are all computed anew.
    renewed: Vec<String>,
    /// Each rename with the name of its table.
    renamed: Vec<(String, Rename)>,
    done: Migrated,
}

impl<'a, 's> Migrator<'a, 's> {
    fn new(
        executor: &'a Executor<'a>,
        main: &'a mut Session<'s>,
        permits: &'a Permits,
        batch: Option<Batch>,
    ) -> Self {
        Self {
            executor,
            main,
            permits,
            batch,
            renewed: Vec::new(),
            renamed: Vec::new(),
            done: Migrated::default(),
        }
    }

    fn all(mut self) -> Result<Migrated> {
        let Target { warehouse, strategy, .. } = self.executor.target;
        catalog::require_fit(self.main.dialect(), warehouse, strategy)?;
        let mistakes = permits::misdirected(warehouse, self.permits);
        if !mistakes.is_empty() {
            return Err(Error::invalid(mistakes.join("\n  ")));
        }
        self.alter_columns()?;
        if self.done.refusals.is_empty() {
            self.repartition()?;
            self.add_missing()?;
            self.backfill()?;
        }
        Ok(self.done)
    }

    fn is_preview(&self) -> bool {
        self.batch.is_none()
    }

    fn perform(&mut self, step: Step) -> Result<()> {
        if !self.is_preview() {
            self.executor.execute(self.main, &step)?;
        }
        self.done.actions.extend((!step.sql.is_empty()).then_some(step));
        Ok(())
    }

    fn refuse(&mut self, table: &str, refusals: impl IntoIterator<Item = String>) {
        self.done.refusals.extend(refusals.into_iter().map(|refusal| format!("{table} {refusal}")));
    }
}

fn state_of(session: &mut Session, table: &str) -> Result<TableState> {
    session.describe(table)?.ok_or_else(|| Error::failed(format!("the table {table} has gone")))
}
