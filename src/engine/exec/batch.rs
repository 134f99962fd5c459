//! One batch, from its input to its published rows. A load, a rerun, a retry, a rollback and a replay all come through here.

use std::time::Instant;

use super::locked_run::LockedRun;
use crate::engine::inspect::preflight;
use crate::engine::plan::{BatchPlan, Catalog, Purpose};
use crate::engine::publish::commit::Commit;
use crate::engine::publish::record::Recorder;
use crate::engine::publish::{prepare, swap};
use crate::engine::runtime::{Event, Executor, parallel};
use crate::engine::stage::check::CheckedSlice;
use crate::engine::stage::delta::StagedDelta;
use crate::engine::stage::{self, Loader, check};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Load};

/// How far a batch has come. It is needed after a failure too.
#[derive(Default)]
struct Progress {
    loads: Vec<Load>,
    is_committed: bool,
}

/// The whole course of a batch. `inspected` is the catalogue, if the command has just read it for these days.
fn write(
    locked: &mut LockedRun,
    plan: &BatchPlan,
    loader: &mut Loader,
    inspected: Option<&Catalog>,
    Progress { loads, is_committed }: &mut Progress,
) -> Result<()> {
    let executor = locked.executor;
    let target = executor.target;
    let batch = locked.next_batch(plan.days);
    let undo_depth = locked.undo_depth();
    let main = &mut locked.main;

    // 1. Check that the tables match the warehouse file, and can be exchanged.
    let catalog = match inspected {
        Some(catalog) => catalog,
        None => &preflight::tables(executor, main, batch)?,
    };
    let planner = target.planner(catalog, batch).for_plan(plan);

    // 2. Read the input, reject what is wrong, find each dimension's delta, and fill a stage for each slice.
    let staged = stage::fill(executor, planner, plan, loader, loads)?;
    if matches!(plan.purpose, Purpose::Retry) && staged.stages.is_empty() {
        return Ok(());
    }

    std::thread::scope(|scope| {
        // 3. Check the stages' totals, stage the aggregates and build the indexes. That leaves a core idle, so it goes on
        // beside the next two phases.
        let checking = parallel::hand_over(scope, move || check::all(executor, planner, staged.stages));

        // 4. Send the deltas to their stages.
        let commit =
            Commit { executor, plan, batch, watermarks: target.journal.watermarks(main)?, undo_depth };
        let dimensions = planner.dimensions();
        let mut deltas = Vec::new();
        for (position, delta) in staged.deltas {
            deltas.push(delta.stage(executor, main, &dimensions[position])?);
        }

        // 5. Commit once. An exchange is DDL and cannot be part of a transaction, so only its intent is.
        let (checked, swaps) = main.transaction(|main| {
            let dimension_swaps = commit.write_dimensions(main, &mut deltas)?;
            let checked = parallel::join(checking)?;
            checked.iter().flatten().for_each(|slice| slice.add_aggregate_loads(planner, loads));
            let pending = prepare::all(executor, planner, &checked)?;
            let restated: Vec<_> = deltas.iter().filter_map(StagedDelta::restated).collect();
            let mut swaps = commit.write_facts(main, pending, &restated)?;
            // The dimensions come last, since a row can be retracted only once no fact points at it.
            swaps.extend(dimension_swaps);
            commit.write_journal(main, loads, &mut swaps, &restated)?;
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
pub fn run(
    locked: &mut LockedRun,
    plan: &BatchPlan,
    loader: &mut Loader,
    inspected: Option<&Catalog>,
) -> Result<Vec<Load>> {
    let Executor { target, events, .. } = *locked.executor;
    locked.executor.interrupt().check()?;
    let batch = locked.next_batch(plan.days);
    events.emit(Event::BatchStarted(plan.days));
    let started = Instant::now();
    let mut progress = Progress::default();
    let written = write(locked, plan, loader, inspected, &mut progress);
    let Progress { mut loads, is_committed } = progress;

    if let Purpose::Load = plan.purpose {
        if !is_committed && let Err(error) = &written {
            let recorder = Recorder { target, plan, batch, undo_depth: 0 };
            // If this fails too, the first error says more.
            let _ = recorder.failure(&mut locked.main, &mut loads, error);
        }
        loads.iter().for_each(|load| events.count_load(load));
    }

    // 7. Drop the stages that `rollback` does not need, and record the steps.
    let ended = locked.end_batch(batch, &loader.landed_tables());
    written.and(ended)?;
    // A replay announces only the days that it loads again.
    if is_committed && !plan.purpose.is_rewind() {
        events.emit(Event::BatchPublished(plan.days, started.elapsed()));
    }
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
