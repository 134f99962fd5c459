//! Brings the tables in line with the warehouse file. Each part starts from what it finds, so the same command finishes
//! a broken one.

mod additions;
mod backfill;
mod census;
mod columns;
mod renames;
mod repartition;
mod swap;

use serde::Serialize;

pub use crate::plan::permits::{Permits, Rename};
pub(super) use swap::settle_swaps;

use super::catalog::{self, RecentDays};
use super::context::Context;
use super::journal::Command;
use super::writer::{self, Access};
use super::{Observer, Report, Site};
use crate::db::{Session, TableState};
use crate::error::{Error, Result};
use crate::model::Span;
use crate::plan::{Batch, Step, permits};

#[derive(Default, Serialize)]
pub struct Migrated {
    /// In the order in which they are done.
    pub actions: Vec<Step>,
    /// What the warehouse file asks for and `migrate` will not do, each with its remedy.
    pub refusals: Vec<String>,
}

pub fn apply(site: Site, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    writer::command(site, observer, Access::Write, |writer| {
        let latest = RecentDays::read(site, &mut writer.main)?.latest();
        let day = Span::day(latest.unwrap_or_else(|| site.warehouse.timezone.today()));
        writer.start_run(Command::Migrate, day, None)?;
        let (context, batch) = (writer.context, writer.next_batch(day));
        let done = Migrator::new(context, &mut writer.main, permits, Some(batch)).all();
        let recorded = site.journal.record_steps(&mut writer.main, batch, &context.take_steps());
        done.and_then(|done| recorded.map(|()| done))
    })
}

/// What `apply` would do. It takes no lock, and changes nothing.
pub fn preview(site: Site, permits: &Permits, observer: Observer) -> (Report, Result<Migrated>) {
    let context = Context::new(site, observer);
    let planned = site.database.session().and_then(|mut session| {
        site.journal.require(&mut session)?;
        match swap::preview_settling(site, &mut session)? {
            actions if actions.is_empty() => Migrator::new(&context, &mut session, permits, None).all(),
            // A table may have no name until then, so the rest cannot be told yet.
            actions => Ok(Migrated { actions, ..Migrated::default() }),
        }
    });
    (context.report.into_inner(), planned)
}

struct Migrator<'a, 's> {
    context: &'a Context<'a>,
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
        context: &'a Context<'a>,
        main: &'a mut Session<'s>,
        permits: &'a Permits,
        batch: Option<Batch>,
    ) -> Self {
        Self {
            context,
            main,
            permits,
            batch,
            renewed: Vec::new(),
            renamed: Vec::new(),
            done: Migrated::default(),
        }
    }

    fn all(mut self) -> Result<Migrated> {
        let Site { warehouse, strategy, .. } = self.context.site;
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
            self.context.execute(self.main, &step)?;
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
