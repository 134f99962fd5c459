//! One batch, from its input to its published rows. A load, a rerun, a retry, a rollback and a replay all come through here.

use std::time::Instant;

use super::locked_run::LockedRun;
use super::relay::Baton;
use crate::engine::inspect::preflight;
use crate::engine::plan::{BatchPlan, Catalog, Planner, Purpose};
use crate::engine::publish::commit::Commit;
use crate::engine::publish::record::Recorder;
use crate::engine::publish::{prepare, swap};
use crate::engine::runtime::{Event, Executor, Target, parallel};
use crate::engine::stage::check::CheckedSlice;
use crate::engine::stage::{self, Loader, check};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Load};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The executor of the whole command.
    pub command: &'a Executor<'a>,
    pub plan: &'a BatchPlan,
    pub batch: Batch,
    /// The catalogue, if the command has just read it, or if the batch starts too early to read it itself.
    pub known_tables: Option<&'a Catalog>,
}

/// How far a batch has come. It is needed after a failure too.
#[derive(Default)]
struct Progress {
    loads: Vec<Load>,
    is_committed: bool,
}

/// The whole course of a batch. The `loader` and the `turn` at the writer lock's session each pass from batch to batch, so
/// one batch can read its input while those before it are still being published.
fn write(
    executor: &Executor,
    Job { plan, batch, known_tables, .. }: Job,
    mut loader: Baton<Loader>,
    turn: &mut Baton<&mut LockedRun>,
    Progress { loads, is_committed }: &mut Progress,
) -> Result<()> {
    let target = executor.target;
    let planner_for =
        |catalog| Planner { streak: plan.streak, joined: &plan.joined, ..target.planner(catalog, batch) };

    // 1. Check that the tables match the warehouse file, and can be exchanged.
    let catalog = match known_tables {
        Some(catalog) => catalog,
        None => &preflight::tables(executor, &mut turn.wait()?.main, batch)?,
    };
    let planner = planner_for(catalog);

    // 2. Read the input, reject what is wrong, find each dimension's delta, and fill a stage for each slice.
    let staged = stage::fill(executor, planner, plan, loader.wait()?, loads)?;
    loader.pass_on();
    if matches!(plan.purpose, Purpose::Retry) && staged.stages.is_empty() {
        return Ok(());
    }

    std::thread::scope(|scope| {
        // 3. Check the stages' totals, stage the aggregates and build the indexes. That leaves a core idle, so it goes on
        // beside the next two phases.
        let checking = scope.spawn(move || check::all(executor, planner, staged.stages));

        // 4. Wait until the batches before this one are published, and send the deltas to their stages.
        let locked = turn.wait()?;
        executor.release_notices();
        let undo_depth = locked.undo_depth();
        let main = &mut locked.main;
        let catalog = if plan.may_start_early {
            &preflight::tables_again(executor, main, batch, catalog)?
        } else {
            catalog
        };
        let planner = Planner { catalog, ..planner };
        let commit =
            Commit { executor, plan, batch, watermarks: target.journal.watermarks(main)?, undo_depth };
        let dimensions = planner.dimensions();
        let deltas = staged
            .deltas
            .into_iter()
            .map(|(position, delta)| delta.stage(executor, main, &dimensions[position]));
        let mut deltas = deltas.collect::<Result<Vec<_>>>()?;

        // 5. Commit once. An exchange is DDL and cannot be part of a transaction, so only its intent is.
        let (checked, swaps) = main.transaction(|main| {
            let dimension_swaps = commit.write_dimensions(main, &mut deltas)?;
            let checked = parallel::join(checking)?;
            checked.iter().flatten().for_each(|slice| slice.add_aggregate_loads(planner, loads));
            let pending = prepare::all(executor, planner, &checked)?;
            let mut swaps = commit.write_facts(main, pending, &deltas)?;
            // The dimensions come last, since a row can be retracted only once no fact points at it.
            swaps.extend(dimension_swaps);
            commit.write_journal(main, loads, &mut swaps)?;
            Ok((checked, swaps))
        })?;
        *is_committed = true;
        note_cleared_days(executor, plan, &checked);

        // 6. Exchange the stages in, compute the rollups, retract what a rerun took back, and gather statistics.
        swap::publish(executor, main, catalog, &swaps, plan.rollups_due)
            .map_err(|error| left_to_publish(error, batch))?;
        let statistics: Vec<_> = deltas.into_iter().filter_map(|delta| delta.statistics).collect();
        executor.execute_all(main, &statistics)
    })
}

/// Writes the batch, and then does what is due whether that has succeeded or not. Returns the batch's loads.
pub fn run(job: Job, loader: Baton<Loader>, mut turn: Baton<&mut LockedRun>) -> Result<Vec<Load>> {
    let Job { command, plan, batch, .. } = job;
    let Executor { target, events, .. } = *command;
    let executor = &Executor::new(target, events);
    if plan.may_start_early {
        executor.hold_notices();
    }
    events.emit(Event::BatchStarted(plan.days));
    let started = Instant::now();
    let mut progress = Progress::default();
    let written = write(executor, job, loader, &mut turn, &mut progress);
    let Progress { mut loads, is_committed } = progress;

    let locked = turn.wait().inspect_err(|_| forget_rejects(target, &loads))?;
    executor.release_notices();
    if let Purpose::Load = plan.purpose {
        if !is_committed && let Err(error) = &written {
            // If this fails too, the first error says more.
            let _ = Recorder { target, plan, batch, undo_depth: 0 }.failure(
                &mut locked.main,
                &mut loads,
                error.kind,
            );
        }
        loads.iter().for_each(|load| events.count_load(load));
    }

    // 7. Drop the stages that `rollback` does not need, and record the steps.
    command.adopt_steps(executor);
    written.and(locked.end_batch(batch))?;
    // A replay announces only the days that it loads again.
    if is_committed && !matches!(plan.purpose, Purpose::Rewind(_)) {
        events.emit(Event::BatchPublished(plan.days, started.elapsed()));
    }
    turn.pass_on();
    Ok(loads)
}

fn note_cleared_days(executor: &Executor, plan: &BatchPlan, checked: &[Vec<CheckedSlice>]) {
    let Purpose::Load = plan.purpose else { return };
    for slice in checked.iter().flatten() {
        let fact = &executor.target.warehouse.facts[slice.fact].name;
        for day in &slice.cleared {
            executor.note(format!("{fact}: {day} had rows and is now empty"));
        }
    }
}

fn left_to_publish(error: Error, batch: Batch) -> Error {
    // A rollup that is refused has been given up, so nothing of it is left.
    if error.kind == ErrorKind::Refused {
        return error;
    }
    error.with_detail(format_args!(
        "{} is committed, and the next command will finish publishing it",
        batch.days
    ))
}

/// For a batch whose turn never came. The journal has no load that its rejects would belong to.
fn forget_rejects(Target { database, journal, warehouse, .. }: Target, loads: &[Load]) {
    for load in loads.iter().filter(|load| load.rejects_kept > 0) {
        // The error that stopped the range says more, and the day's next rejects replace these anyway.
        let _ =
            database.session().and_then(|mut session| journal.trim_rejects(&mut session, warehouse, load));
    }
}
