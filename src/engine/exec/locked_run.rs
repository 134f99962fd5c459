//! What every command that needs the writer lock does around its own work: preflight, lock, finish what a dead
//! run left, clean up, and try again after a transient failure.

use std::time::{Duration, Instant};

use chrono::NaiveDate;

use super::{registration, upgrade};
use crate::db::{RunTag, Session};
use crate::engine::inspect::{catalog, preflight};
use crate::engine::partitions;
use crate::engine::plan::{Catalog, Planner};
use crate::engine::publish::commit::Committed;
use crate::engine::publish::{drop_stages, name_swap, recovery, statistics, swap};
use crate::engine::runtime::{Event, Executor, Observer, Report, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Command};
use crate::model::DateRange;
use crate::step::StepName;

const INTERRUPT_POLL: Duration = Duration::from_millis(50);
/// The pause before each further try. Together they outlast a quick restart of the server.
const RETRY_SECONDS: [u64; 4] = [0, 1, 3, 6];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Writes nothing, unless it has to finish what a dead run has left.
    Read,
    /// Writes to the journal, and loads nothing.
    Journal,
    Write,
}

pub struct LockedRun<'a> {
    pub executor: &'a Executor<'a>,
    pub main: Session<'a>,
    run: Option<i64>,
    batches: i64,
    swept: bool,
    /// Where the range in hand ends, which its rollups can wait for.
    pub continues_to: Option<NaiveDate>,
    /// Whether the caller computes them all itself.
    pub rollups_wait: bool,
}

/// The report is of use after a failure too. `work` must be safe to repeat, as the command is.
pub fn command<T>(
    target: Target,
    observer: Observer,
    access: Access,
    work: impl Fn(&mut LockedRun) -> Result<T>,
) -> (Report, Result<T>) {
    let (executor, start) = (Executor::new(target, observer), Instant::now());
    let interrupt = executor.interrupt();
    let result = std::thread::scope(|scope| {
        let (_running, ended) = crossbeam_channel::bounded::<()>(0);
        scope.spawn(move || {
            while ended.recv_timeout(INTERRUPT_POLL).is_err_and(|error| error.is_timeout()) {
                if interrupt.requested() {
                    return target.database.cancel();
                }
            }
        });
        retried(&executor, attempt(&executor, access, &work), || {
            executor.start_over();
            attempt(&executor, access, &work)
        })
    });
    let result = result.map_err(|error| interrupt.check().err().unwrap_or(error));
    executor.take_steps();
    (Report { took: start.elapsed(), ..executor.report.into_inner() }, result)
}

/// Calls `again`, a bounded number of times, for as long as the result is a transient failure.
fn retried<T>(executor: &Executor, mut result: Result<T>, again: impl Fn() -> Result<T>) -> Result<T> {
    for pause in RETRY_SECONDS.map(Duration::from_secs) {
        let Some(error) = result.as_ref().err().filter(|error| error.transient) else { break };
        executor.interrupt().check()?;
        executor.note(format!("{error}; trying again in {} s", pause.as_secs()));
        #[cfg(feature = "failpoints")]
        let pause = crate::engine::runtime::failpoint::pause(pause);
        executor.interrupt().sleep(pause)?;
        executor.target.database.close_idle();
        result = again();
    }
    result
}

fn attempt<T>(executor: &Executor, access: Access, work: impl Fn(&mut LockedRun) -> Result<T>) -> Result<T> {
    let (Target { database, journal, warehouse, .. }, start) = (executor.target, Instant::now());
    let mut main = database.session()?;
    if access == Access::Write {
        preflight::server(executor.target, &mut main)?;
        database.backend.advice().into_iter().for_each(|advice| executor.note(advice));
    }
    journal.require(&mut main)?;
    if journal.is_outdated() && (access != Access::Read || has_unfinished_work(executor.target, &mut main)?) {
        upgrade::upgrade(executor, &mut main)?;
    }
    let lock = executor.timed_on(&mut main, ("", StepName::WriterLock), |main, _| journal.lock(main));
    let lock = lock.map_err(|error| {
        naming(error, || database.backend.lock_holders(&mut main, &journal.tables.format.name))
    })?;

    let mut locked = LockedRun {
        executor,
        main,
        run: None,
        batches: 0,
        swept: false,
        continues_to: None,
        rollups_wait: false,
    };
    let result = locked.recover(access).and_then(|()| work(&mut locked));
    let result =
        result.and_then(|value| recovery::require_no_loss(executor, &mut locked.main).map(|()| value));
    let swept = if locked.swept { Ok(()) } else { locked.sweep(None) };
    let result = result.and_then(|value| swept.or_else(|error| access.forgives(error)).map(|()| value));
    let LockedRun { mut main, run, .. } = locked;
    let tables: Vec<_> = warehouse.table_names().collect();
    let result = result.map_err(|error| naming(error, || database.backend.blockers(&mut main, &tables)));
    let record = |session: &mut Session, error: Option<&Error>| {
        run.map_or(Ok(()), |run| journal.finish_run(session, run, start.elapsed(), error))
    };
    let recorded = record(&mut main, result.as_ref().err());
    lock.release(&mut main);
    let value = result?;
    // Only the record is tried again. If it did arrive, the work would count as a new command, and a rollback
    // would undo one run more.
    match retried(executor, recorded, || record(&mut database.session()?, None)) {
        Err(error) if error.transient => {
            executor.warn("the work is done, but the journal may show its run as failed".into())
        }
        recorded => recorded?,
    }
    Ok(value)
}

fn has_unfinished_work(Target { journal, .. }: Target, main: &mut Session) -> Result<bool> {
    Ok(!journal.intended_swaps(main)?.is_empty())
}

impl Access {
    /// A reader may lack the grants for tidying up.
    fn forgives(self, error: Error) -> Result<()> {
        if self == Self::Write { Err(error) } else { Ok(()) }
    }
}

/// Adds who is in the way to an error that is `Busy`.
fn naming(mut error: Error, blockers: impl FnOnce() -> Vec<String>) -> Error {
    if error.kind == ErrorKind::Busy {
        error = error.with_details(blockers().iter().map(|blocker| format!("in the way: {blocker}")));
    }
    error
}

impl<'a> LockedRun<'a> {
    fn recover(&mut self, access: Access) -> Result<()> {
        let (executor, journal) = (self.executor, self.executor.target.journal);
        journal.mark_dead_run(&mut self.main).or_else(|error| access.forgives(error))?;
        partitions::settle_moves(executor, &mut self.main)?;
        name_swap::settle_swaps(executor, &mut self.main)?;
        let intended = journal.intended_swaps(&mut self.main)?;
        if access != Access::Read || !intended.is_empty() {
            registration::register_tables(executor.target, &mut self.main)?;
        }
        if let Some(first) = intended.first() {
            let catalog = catalog::read_existing(executor.target, &mut self.main, None).map_err(|mut error| {
                if error.kind == ErrorKind::Invalid {
                    error = error.with_detail(format!("run {} has yet to publish {}; first run `flatload verify` with the warehouse file as it was then",
                        first.run, first.days
                    ));
                }
                error
            })?;
            swap::finish(executor, &mut self.main, &catalog, &intended, true, DateRange::ALL.end)?;
            if executor.losses.lock().is_empty() {
                executor.note(format!(
                    "finished publishing {}, which run {} had committed",
                    first.days, first.run
                ));
            }
        }
        if access == Access::Write { statistics::catch_up(executor, &mut self.main) } else { Ok(()) }
    }

    pub fn start_run(&mut self, command: Command, days: DateRange, undoes: Option<i64>) -> Result<i64> {
        let target = self.executor.target;
        if command != Command::Replay {
            target.journal.watermarks(&mut self.main)?.require_no_replay()?;
        }
        let run = target.journal.start_run(
            &mut self.main,
            (target.warehouse, target.strategy),
            command,
            days,
            undoes,
        )?;
        RunTag::set_run_id(run);
        (self.run, self.executor.report.lock().run_id) = (Some(run), Some(run));
        self.clear_namesakes(run).map(|()| run)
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

    /// A dump that was restored over the database takes the journal back, and leaves the stages of the runs since. One
    /// of those runs had this run's number.
    fn clear_namesakes(&mut self, run: i64) -> Result<()> {
        let Target { database, journal, strategy, .. } = self.executor.target;
        let prefix = format!("{}{run}_", journal.namespace.stages());
        if strategy.ddl && database.backend.tables_starting(&mut self.main, &prefix)?.is_empty() {
            return Ok(());
        }
        drop_stages::stages(self.executor, &mut self.main, None, true)
    }

    pub fn next_batch(&self, days: DateRange) -> Batch {
        Batch {
            run: self.run.expect("a batch belongs to a run"),
            number: self.batches + 1,
            days,
            ..Batch::ANY
        }
    }

    /// Checks the tables, has `commit` stage and commit the run's next batch, publishes that, and cleans up.
    pub fn batch(
        &mut self,
        days: DateRange,
        commit: impl FnOnce(&mut Session<'a>, Planner) -> Result<Committed>,
    ) -> Result<()> {
        self.executor.interrupt().check()?;
        (self.executor.observer)(Event::BatchStarted(days));
        self.publish(days, 0, Instant::now(), None, commit)
    }

    /// The same for a batch that is being staged already. Its tables may have been `checked`.
    pub fn publish(
        &mut self,
        days: DateRange,
        streak: u32,
        start: Instant,
        checked: Option<&Catalog>,
        commit: impl FnOnce(&mut Session<'a>, Planner) -> Result<Committed>,
    ) -> Result<()> {
        let (executor, batch) = (self.executor, Batch { streak, ..self.next_batch(days) });
        self.batches += 1;
        let catalog = checked.cloned().map_or_else(|| preflight::tables(executor, &mut self.main, batch), Ok);
        let published = catalog.and_then(|catalog| {
            let committed = commit(&mut self.main, executor.target.planner(&catalog, batch))?;
            let due = match self.continues_to {
                _ if self.rollups_wait => DateRange::ALL.start,
                Some(end) if end > days.end => days.end,
                _ => DateRange::ALL.end,
            };
            swap::finish(executor, &mut self.main, &catalog, &committed.swaps, false, due).map_err(
                |mut error| {
                    if error.kind != ErrorKind::Refused {
                        error = error.with_detail(format!(
                            "{days} is committed, and the next command will finish publishing it"
                        ));
                    }
                    error
                },
            )?;
            executor.execute_all(&mut self.main, &committed.dimension_statistics)?;
            Ok(!committed.is_void)
        });
        let swept = self.sweep(Some(batch));
        let recorded = executor.target.journal.record_steps(&mut self.main, batch, &executor.take_steps());
        if published.and_then(|published| swept.and(recorded).map(|()| published))? {
            (executor.observer)(Event::BatchPublished(days, start.elapsed()));
        }
        Ok(())
    }

    /// Has the stages of other runs looked at again before the command ends.
    pub fn sweep_at_end(&mut self) {
        self.swept = false;
    }

    /// The first time, it also drops what other runs have left.
    fn sweep(&mut self, batch: Option<Batch>) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.swept, true);
        drop_stages::stages(self.executor, &mut self.main, batch, is_first)
    }
}
