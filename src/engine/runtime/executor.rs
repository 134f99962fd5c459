//! The one place where steps are executed and timed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::events::{Event, Events, Observer};
use super::parallel;
use super::report::Report;
use super::target::Target;
use crate::db::{Session, Work};
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt::Interrupt;
use crate::journal::StepTime;
use crate::peak_memory::peak_memory;
use crate::step::{Step, StepName};

const PROGRESS_ROWS: u64 = 16_384;

/// A command has one executor, which all its threads share.
pub struct Executor<'a> {
    pub target: Target<'a>,
    pub events: &'a Events<'a>,
    /// The steps since they were last taken.
    steps: Mutex<Vec<StepTime>>,
}

/// What a step did.
#[derive(Default)]
pub struct Effort {
    pub rows: Option<u64>,
    pub lock_wait: Duration,
    pub work: Work,
}

impl Effort {
    /// Adds what another connection has done at the same time.
    pub fn add(&mut self, other: &Self) {
        self.rows = self.rows.into_iter().chain(other.rows).reduce(|one, other| one + other);
        self.lock_wait = self.lock_wait.max(other.lock_wait);
        self.work += other.work;
    }

    /// Adds what `work` makes the session wait and do.
    pub fn watch<'s, T>(
        &mut self,
        session: &mut Session<'s>,
        work: impl FnOnce(&mut Session<'s>, &mut Option<u64>) -> Result<T>,
    ) -> Result<T> {
        let waited = session.lock_wait;
        let done = session.work()?;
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
    pub fn new(target: Target<'a>, events: &'a Events<'a>) -> Self {
        Self { target, events, steps: Mutex::default() }
    }

    pub fn interrupt(&self) -> &'a Interrupt {
        &self.target.database.settings.interrupt
    }

    /// Tells the operator something, once.
    pub fn note(&self, note: String) {
        self.events.note(&note);
    }

    /// Tells the operator something that needs attention, once.
    pub fn warn(&self, warning: String) {
        self.events.warn(&warning);
    }

    /// The steps since the last call, which are now in the report.
    pub fn take_steps(&self) -> Vec<StepTime> {
        let steps = std::mem::take(&mut *self.steps.lock());
        self.events.add_steps(&steps);
        steps
    }

    /// Call it for each row of a step. Now and then it shows how far that is, and heeds an interrupt.
    pub fn progress(&self, (table, step): (&str, StepName), done: u64, total: u64) -> Result<()> {
        if done.is_multiple_of(PROGRESS_ROWS) {
            self.interrupt().check()?;
            self.events.emit(Event::Progress { table, step, done, total });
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
        self.events.emit(Event::StepStarted { table, step: name });
        let start = Instant::now();
        let mut effort = Effort::default();
        let result = work(&mut effort);
        let took = start.elapsed();
        let Effort { rows, lock_wait, work } = effort;
        let work = self.target.database.settings.metered.then_some(work);
        let peak_memory = work.and_then(|_| peak_memory());
        let time = StepTime { table: table.to_owned(), name, rows, took, lock_wait, work, peak_memory };
        self.events.emit(Event::StepFinished(&time));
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
pub fn read_only<T>(
    target: Target,
    observer: Observer,
    work: impl FnOnce(&Executor, &mut Session) -> Result<T>,
) -> (Report, Result<T>) {
    target.database.forget_readers();
    let events = Events::new(target.warehouse, observer);
    let executor = Executor::new(target, &events);
    let result = parallel::within(&target.database.pool, || work(&executor, &mut target.database.session()?));
    (events.into_report(), result)
}
