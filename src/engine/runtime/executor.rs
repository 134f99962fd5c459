//! What every part of a run shares, and the one place where steps are executed and timed.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use chrono::NaiveDate;
use parking_lot::Mutex;

use super::events::{Event, Observer, Report};
use super::target::Target;
use crate::db::{Session, Work};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt::Interrupt;
use crate::journal::{Counts, Load, StepTime};
use crate::model::Days;
use crate::peak_memory::peak_memory;
use crate::step::{Step, StepName};

const PROGRESS_ROWS: u64 = 16_384;

pub struct Executor<'a> {
    pub target: Target<'a>,
    pub observer: Observer<'a>,
    pub report: Mutex<Report>,
    /// A fork's notes wait until its batch's turn, which may never come.
    is_fork: bool,
    pub limits: Arc<TargetConstraints>,
    pub losses: Mutex<Vec<Loss>>,
    /// The steps and the loads of the batch in hand.
    pub steps: Mutex<Vec<StepTime>>,
    pub loads: Mutex<Vec<Load>>,
    /// How many runs stay undoable once a batch commits.
    pub undo_depth: AtomicU32,
}

/// Days of a table that this command has given up.
pub struct Loss {
    pub table: String,
    pub days: Days,
    pub run: i64,
    pub message: String,
}

/// What a step did.
#[derive(Default)]
pub struct Effort {
    pub rows: Option<u64>,
    pub lock_wait: Duration,
    pub work: Work,
}

impl Effort {
    /// Adds what `work` makes the session wait and do.
    pub fn watch<'s, T>(
        &mut self,
        session: &mut Session<'s>,
        work: impl FnOnce(&mut Session<'s>, &mut Option<u64>) -> Result<T>,
    ) -> Result<T> {
        let (waited, done) = (session.lock_wait, session.work()?);
        let result = work(session, &mut self.rows);
        self.lock_wait += session.lock_wait - waited;
        if result.is_ok()
            && let Some((now, before)) = session.work()?.zip(done)
        {
            self.work += now - before;
        }
        result
    }
}

impl<'a> Executor<'a> {
    /// Starts a command.
    pub fn new(target: Target<'a>, observer: Observer<'a>) -> Self {
        target.database.forget_readers();
        Self::blank(target, observer)
    }

    fn blank(target: Target<'a>, observer: Observer<'a>) -> Self {
        let report = Mutex::new(Report::of(target.warehouse));
        Self {
            target,
            observer,
            report,
            is_fork: false,
            limits: Arc::default(),
            losses: Mutex::default(),
            steps: Mutex::default(),
            loads: Mutex::default(),
            undo_depth: target.warehouse.rollback_depth.into(),
        }
    }

    /// For a batch that is staged while an earlier one is in hand. It has notes, steps and loads of its own.
    pub fn fork(&self) -> Self {
        Self { is_fork: true, limits: self.limits.clone(), ..Self::blank(self.target, self.observer) }
    }

    /// Takes over a fork's steps and notes so far.
    pub fn adopt_steps(&self, fork: &Self) {
        let mut report = fork.report.lock();
        for note in std::mem::take(&mut report.notes) {
            if report.warnings.contains(&note) { self.warn(note) } else { self.note(note) }
        }
        drop(report);
        fork.steps.lock().drain(..).for_each(|step| step.add_to(&mut self.steps.lock()));
    }

    /// Also takes over the loads of a fork whose work has ended.
    pub fn adopt(&self, fork: &Self) {
        self.adopt_steps(fork);
        self.loads.lock().append(&mut fork.loads.lock());
    }

    pub fn interrupt(&self) -> &'a Interrupt {
        &self.target.database.settings.interrupt
    }

    /// Forgets the rows of a try that failed. Its steps and notes stay.
    pub fn start_over(&self) {
        self.take_steps();
        self.loads.lock().clear();
        let (Report { tables, checks, .. }, mut report) =
            (Report::of(self.target.warehouse), self.report.lock());
        (report.tables, report.checks) = (tables, checks);
    }

    /// The steps since the last call, which are now in the report.
    pub fn take_steps(&self) -> Vec<StepTime> {
        let steps = std::mem::take(&mut *self.steps.lock());
        steps.iter().for_each(|step| step.clone().add_to(&mut self.report.lock().steps));
        steps
    }

    /// Changes a load that the batch has already.
    pub fn amend_load(&self, table: &str, day: NaiveDate, change: impl FnOnce(&mut Load)) {
        self.loads.lock().iter_mut().rfind(|load| load.table == table && load.day == day).map(change);
    }

    pub fn count(&self, table: &str, counts: Counts) {
        let table = self.target.warehouse.declared_name(table);
        *self.report.lock().tables.entry(table.to_owned()).or_default() += counts;
    }

    pub fn count_load(&self, load: &Load) {
        self.count(&load.table, load.counts);
        let mut report = self.report.lock();
        let own = report.checks.iter_mut().filter(|check| check.table == load.table);
        own.zip(&load.failed_checks).for_each(|(check, rows)| check.failed += rows);
    }

    /// Tells the operator something, once.
    pub fn note(&self, note: String) {
        if self.report.lock().notes.insert(note.clone()) && !self.is_fork {
            (self.observer)(Event::Note(&note));
        }
    }

    /// Tells the operator something that needs attention, once. It is among the report's notes too.
    pub fn warn(&self, warning: String) {
        let mut report = self.report.lock();
        report.warnings.insert(warning.clone());
        let is_new = report.notes.insert(warning.clone());
        drop(report);
        if is_new && !self.is_fork {
            (self.observer)(Event::Warning(&warning));
        }
    }

    /// Call it for each row of a step. Now and then it shows how far that is, and heeds an interrupt.
    pub fn progress(&self, (table, step): (&str, StepName), done: u64, total: u64) -> Result<()> {
        if done.is_multiple_of(PROGRESS_ROWS) {
            self.interrupt().check()?;
            (self.observer)(Event::Progress { table, step, done, total });
        }
        Ok(())
    }

    /// Times `work` as a step, whether it succeeds or not, and puts the step's name on its failure.
    pub fn timed<T>(
        &self,
        table: &str,
        name: StepName,
        work: impl FnOnce(&mut Effort) -> Result<T>,
    ) -> Result<T> {
        #[cfg(feature = "failpoints")]
        super::failpoint::reach("before", table, name.as_str(), self.interrupt())?;
        (self.observer)(Event::StepStarted { table, step: name });
        let (start, mut effort) = (Instant::now(), Effort::default());
        let result = work(&mut effort);
        let (Effort { rows, lock_wait, work }, took) = (effort, start.elapsed());
        let work = self.target.database.settings.metered.then_some(work);
        let peak_memory = work.and_then(|_| peak_memory());
        let time = StepTime { table: table.to_owned(), name, rows, took, lock_wait, work, peak_memory };
        (self.observer)(Event::StepFinished(&time));
        time.add_to(&mut self.steps.lock());
        #[cfg(feature = "failpoints")]
        super::failpoint::reach("after", table, name.as_str(), self.interrupt())?;
        result.map_err(|error| match error.kind {
            _ if table.is_empty() => error,
            ErrorKind::Refused => error.during(table),
            _ => error.during(format_args!("{table}, step \"{name}\"")),
        })
    }

    /// Like `timed`, for work on one session.
    pub fn timed_on<'s, T>(
        &self,
        session: &mut Session<'s>,
        (table, name): (&str, StepName),
        work: impl FnOnce(&mut Session<'s>, &mut Option<u64>) -> Result<T>,
    ) -> Result<T> {
        self.timed(table, name, |effort| effort.watch(session, work))
    }

    pub fn execute_all(&self, session: &mut Session, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.execute(session, step).map(drop))
    }

    /// Runs a step that another way can make up for, and gives the server's refusal of it.
    pub fn attempt(&self, session: &mut Session, step: &Step) -> Result<Option<Error>> {
        match self.execute(session, step) {
            Err(error) if session.publisher().is_refusal(&error) => Ok(Some(error)),
            outcome => outcome.map(|_| None),
        }
    }

    /// Runs a step's statements. Returns the rows that the last one changed.
    pub fn execute(&self, session: &mut Session, step: &Step) -> Result<u64> {
        if step.sql.is_empty() {
            return Ok(0);
        }
        self.timed_on(session, (&step.table, step.name), |session, rows| {
            let mut changed = 0;
            for sql in &step.sql {
                self.interrupt().check()?;
                changed = session.execute(sql)?;
            }
            *rows = (changed > 0).then_some(changed);
            Ok(changed)
        })
    }
}

/// Runs a command that takes no lock and changes nothing, such as a dry run.
pub fn read_only<'a, T>(
    target: Target<'a>,
    observer: Observer<'a>,
    work: impl FnOnce(&Executor, &mut Session) -> Result<T>,
) -> (Report, Result<T>) {
    let executor = Executor::new(target, observer);
    let result = target.database.session().and_then(|mut session| work(&executor, &mut session));
    (executor.report.into_inner(), result)
}
