//! What every command that needs the writer lock does around its own work: preflight, lock, finish what a dead
//! run left, clean up, and try again after a transient failure.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{registration, upgrade};
use crate::db::{RunTag, Session, WriterLock};
use crate::engine::inspect::{catalog, preflight};
use crate::engine::partitions;
use crate::engine::publish::recovery::Loss;
use crate::engine::publish::{drop_stages, name_swap, recovery, statistics, swap};
use crate::engine::runtime::{Events, Executor, Observer, Report, Target, parallel};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Command, SwapRecord};
use crate::model::DateRange;
use crate::step::StepName;

const INTERRUPT_POLL: Duration = Duration::from_millis(50);
/// The pause before each further try. Together they outlast a quick restart of the server.
const RETRY_SECONDS: [u64; 4] = [0, 1, 3, 6];

/// What a command may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Writes nothing, unless it has to finish what a dead run has left.
    Read,
    /// Writes to the journal, and loads nothing.
    Journal,
    Write,
}

/// A command that holds the writer lock.
pub struct LockedRun<'a> {
    pub executor: &'a Executor<'a>,
    /// The session that holds the lock. Commits and exchanges are sent on it, so none can outlast the lock.
    pub main: Session<'a>,
    /// Present once the journal has a row for the run.
    run: Option<(i64, Command)>,
    /// The number of the run's last batch that has ended.
    batches: i64,
    /// Whether the stages of all runs have been looked at, and those dropped that nothing needs.
    has_seen_all_stages: bool,
    /// Whether the run has taken versions back for good, so that nothing of it can be undone.
    pub is_final: bool,
    /// What has gone wrong without stopping the command. It fails with these once it has done the rest.
    pub setbacks: Vec<Error>,
    /// The tables whose `after_load` has failed in this command.
    pub failed_after_load: BTreeSet<String>,
}

/// Runs a command's `work` under the writer lock. That must be safe to repeat, as the command is. The report is of use after
/// a failure too.
pub fn command<T>(
    target: Target,
    observer: Observer,
    access: Access,
    work: impl Fn(&mut LockedRun) -> Result<T>,
) -> (Report, Result<T>) {
    let start = Instant::now();
    target.database.forget_readers();
    let events = Events::new(target.warehouse, observer);
    let executor = &Executor::new(target, &events);
    let interrupt = executor.interrupt();
    let mut losses = Vec::new();
    let result = std::thread::scope(|scope| {
        // This thread cancels the running statements on Ctrl-C. It ends when the sender is dropped.
        let (_running, ended) = crossbeam_channel::bounded::<()>(0);
        scope.spawn(move || {
            while ended.recv_timeout(INTERRUPT_POLL).is_err_and(|error| error.is_timeout()) {
                if interrupt.requested() {
                    return target.database.cancel();
                }
            }
        });
        let mut once =
            || parallel::within(&target.database.pool, || attempt(executor, access, &work, &mut losses));
        let first = once();
        retried(executor, first, || {
            executor.take_steps();
            events.forget_counts();
            once()
        })
    });
    // An interrupt cancels statements, and is the real cause of their errors.
    let result = result.map_err(|error| interrupt.check().err().unwrap_or(error));
    executor.take_steps();
    (Report { took: start.elapsed(), ..events.into_report() }, result)
}

/// Calls `again`, a bounded number of times, for as long as the result is a transient failure.
fn retried<T>(executor: &Executor, mut result: Result<T>, mut again: impl FnMut() -> Result<T>) -> Result<T> {
    for pause in RETRY_SECONDS.map(Duration::from_secs) {
        match &result {
            Err(error) if error.transient => {
                executor.interrupt().check()?;
                executor.note(format!("{error}; trying again in {} s", pause.as_secs()));
            }
            _ => break,
        }
        #[cfg(feature = "failpoints")]
        let pause = crate::engine::runtime::failpoint::pause(pause);
        executor.interrupt().sleep(pause)?;
        executor.target.database.close_idle();
        result = again();
    }
    result
}

/// One try of a command. `losses` are the days that this try or an earlier one has had to give up.
fn attempt<T>(
    executor: &Executor,
    access: Access,
    work: impl Fn(&mut LockedRun) -> Result<T>,
    losses: &mut Vec<Loss>,
) -> Result<T> {
    let start = Instant::now();
    let Target { database, journal, warehouse, .. } = executor.target;
    let mut main = database.session()?;
    let lock = take_lock(executor, &mut main, access)?;
    let mut locked = LockedRun {
        executor,
        main,
        run: None,
        batches: 0,
        has_seen_all_stages: false,
        is_final: false,
        setbacks: Vec::new(),
        failed_after_load: BTreeSet::new(),
    };

    let result = locked.recover(access, losses).and_then(|()| {
        let value = work(&mut locked)?;
        recovery::require_no_loss(executor, &mut locked.main, std::mem::take(losses))?;
        Ok(value)
    });
    let tidied = if locked.has_seen_all_stages { Ok(()) } else { locked.drop_stages(None, &[]) };
    let result = result.and_then(|value| tidied.or_else(|error| access.forgives(error)).map(|()| value));

    let LockedRun { mut main, run, setbacks, .. } = locked;
    let result = with_setbacks(result, setbacks);
    let tables: Vec<_> = warehouse.table_names().collect();
    let result =
        result.map_err(|error| with_blockers(error, || database.backend.blockers(&mut main, &tables)));
    let record_end = |session: &mut Session, error: Option<&Error>| match run {
        Some((run, _)) => journal.finish_run(session, run, start.elapsed(), error),
        None => Ok(()),
    };
    let recorded = record_end(&mut main, result.as_ref().err());
    lock.release(&mut main);
    let value = result?;

    // Only the record is tried again. If it did arrive, the work would count as a new command, and a rollback would undo
    // one run more.
    match retried(executor, recorded, || record_end(&mut database.session()?, None)) {
        Err(error) if error.transient => {
            executor.warn("the work is done, but the journal may show its run as failed".into())
        }
        recorded => recorded?,
    }
    Ok(value)
}

/// Checks the server and the journal, upgrades the latter if need be, and takes the writer lock.
fn take_lock<'a>(executor: &Executor, main: &mut Session<'a>, access: Access) -> Result<WriterLock<'a>> {
    let Target { database, journal, .. } = executor.target;
    if access == Access::Write {
        preflight::server(executor.target, main)?;
        database.backend.advice().into_iter().for_each(|advice| executor.note(advice));
    }
    journal.require(main)?;
    // A command that only reads leaves an older journal as it is, unless a dead run has left it something to finish.
    if journal.is_outdated() && (access != Access::Read || !journal.intended_swaps(main)?.is_empty()) {
        upgrade::upgrade(executor, main)?;
    }
    let lock = executor.timed_on(main, ("", StepName::WriterLock), |main, _| journal.lock(main));
    lock.map_err(|error| {
        with_blockers(error, || database.backend.lock_holders(main, &journal.tables.format.name))
    })
}

impl Access {
    /// A command that loads nothing may lack the grants for tidying up.
    fn forgives(self, error: Error) -> Result<()> {
        if self == Self::Write { Err(error) } else { Ok(()) }
    }
}

/// The error that stopped the command comes first, and gives the exit code. Otherwise the first setback does.
fn with_setbacks<T>(result: Result<T>, setbacks: Vec<Error>) -> Result<T> {
    let mut setbacks = setbacks.into_iter();
    let first = match result {
        Err(error) => error,
        Ok(value) => match setbacks.next() {
            Some(first) => first,
            None => return Ok(value),
        },
    };
    Err(first.with_details(setbacks))
}

/// Adds who is in the way to an error that is `Busy`.
fn with_blockers(error: Error, blockers: impl FnOnce() -> Vec<String>) -> Error {
    if error.kind != ErrorKind::Busy {
        return error;
    }
    error.with_details(blockers().iter().map(|blocker| format!("in the way: {blocker}")))
}

impl LockedRun<'_> {
    /// Finishes whatever a dead command has committed.
    fn recover(&mut self, access: Access, losses: &mut Vec<Loss>) -> Result<()> {
        let Self { executor, main, .. } = self;
        let target = executor.target;
        target.journal.mark_dead_run(main).or_else(|error| access.forgives(error))?;
        partitions::settle_moves(executor, main)?;
        name_swap::settle_swaps(executor, main)?;
        let intended = target.journal.intended_swaps(main)?;
        if access != Access::Read || !intended.is_empty() {
            registration::register_tables(target, main)?;
        }
        if let Some(SwapRecord { run, days, .. }) = intended.first() {
            let catalog = catalog::read_existing(target, main, None).map_err(|error| match error.kind {
                ErrorKind::Invalid => error.with_detail(format_args!(
                    "run {run} has yet to publish {days}; first run `flatload verify` with the warehouse file as it was then"
                )),
                _ => error,
            })?;
            swap::recover(executor, main, &catalog, &intended, losses)?;
            if losses.is_empty() {
                executor.note(format!("finished publishing {days}, which run {run} had committed"));
            }
        }
        if access == Access::Write {
            statistics::catch_up(executor, main)?;
        }
        Ok(())
    }

    /// Gives the command a row among the journal's runs, and returns its number.
    pub fn start_run(&mut self, command: Command, days: DateRange, undoes: Option<i64>) -> Result<i64> {
        let Target { journal, warehouse, strategy, .. } = self.executor.target;
        if command != Command::Replay {
            journal.watermarks(&mut self.main)?.require_no_replay()?;
        }
        let run = journal.start_run(&mut self.main, (warehouse, strategy), command, days, undoes)?;
        RunTag::set_run_id(run);
        self.executor.events.set_run(run);
        self.run = Some((run, command));
        self.is_final = command == Command::Replay;
        self.drop_namesakes(run)?;
        Ok(run)
    }

    /// Gives a command that is refused before its run begins a row among the runs. A `rollback` after it then knows that
    /// the newest loads are not this command's.
    pub fn record_refusal<T>(&mut self, command: Command, days: DateRange, error: Error) -> Result<T> {
        if error.kind == ErrorKind::Refused {
            // If this fails too, the refusal says more.
            let _ = self.start_run(command, days, None);
        }
        Err(error)
    }

    /// A dump that is restored over the database takes the journal back, but leaves the stages of the runs since. One of
    /// those runs may have had this run's number.
    fn drop_namesakes(&mut self, run: i64) -> Result<()> {
        let Target { database, journal, strategy, .. } = self.executor.target;
        let prefix = format!("{}{run}_", journal.namespace.stages());
        if strategy.ddl && database.backend.tables_starting(&mut self.main, &prefix)?.is_empty() {
            return Ok(());
        }
        drop_stages::stages(self.executor, &mut self.main, None, true, &[])
    }

    pub fn is_started(&self) -> bool {
        self.run.is_some()
    }

    pub fn run_id(&self) -> i64 {
        self.run.expect("the run has been started").0
    }

    /// How many runs stay undoable once a batch commits. A replay cannot be undone, nor can any run before it.
    pub fn undo_depth(&self) -> u32 {
        if self.is_final { 0 } else { self.executor.target.warehouse.rollback_depth }
    }

    pub fn next_batch(&self, days: DateRange) -> Batch {
        Batch { run: self.run_id(), number: self.batches + 1, days }
    }

    /// Drops the stages that are of no more use, and records the steps since the batch before.
    /// The `spared` tables have rows for later batches.
    pub fn end_batch(&mut self, batch: Batch, spared: &[String]) -> Result<()> {
        self.batches = batch.number;
        let dropped = self.drop_stages(Some(batch), spared);
        let recorded =
            self.executor.target.journal.record_steps(&mut self.main, batch, &self.executor.take_steps());
        dropped.and(recorded)
    }

    /// Has the stages of all runs looked at again, after the next batch or else before the command ends.
    pub fn look_at_all_stages(&mut self) {
        self.has_seen_all_stages = false;
    }

    fn drop_stages(&mut self, batch: Option<Batch>, spared: &[String]) -> Result<()> {
        let of_all_runs = !self.has_seen_all_stages;
        self.has_seen_all_stages = spared.is_empty();
        drop_stages::stages(self.executor, &mut self.main, batch, of_all_runs, spared)
    }
}
