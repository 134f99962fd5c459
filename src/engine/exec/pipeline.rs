//! Loads a schedule batch after batch. Each batch has a thread, so that several can be under way at once.

use std::collections::VecDeque;
use std::thread::ScopedJoinHandle;

use super::batch::{self, Job};
use super::locked_run::LockedRun;
use super::relay::Relay;
use crate::engine::inspect::{catalog, preflight};
use crate::engine::plan::{Batches, Catalog, Schedule};
use crate::engine::publish::rollups;
use crate::engine::runtime::{Target, parallel};
use crate::engine::stage::Loader;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::{Batch, Counts, Load, LoadState};
use crate::model::DateRange;
use crate::source::estimate;

/// Stops at the first batch that fails. Those before it stay loaded.
pub fn load(locked: &mut LockedRun, schedule: &Schedule) -> Result<()> {
    let executor = locked.executor;
    let Target { warehouse, strategy, .. } = executor.target;
    let mut batches = Batches::new(warehouse, strategy, schedule);
    let first = locked.next_batch(batches.next_days());
    let catalog = preflight::tables(executor, &mut locked.main, first)?;
    let sizes = catalog::member_sizes(executor.target, &mut locked.main, &catalog, true)?;
    let constraints = TargetConstraints::new(executor.target.planner(&catalog, first));

    let loaded =
        run_batches(locked, &mut batches, Loader::new(schedule, &constraints, sizes), first, &catalog);
    for note in schedule.notes_on_skipped_days(batches.reached()) {
        executor.note(note);
    }
    if loaded.is_err() {
        // Batches whose turn never came have left stages.
        locked.look_at_all_stages();
    }
    // The periods that have waited for a later batch are due now, even if that has failed.
    let rolled_up = rollups::refresh(executor, &mut locked.main, DateRange::ALL.end);
    loaded.and(rolled_up)?;
    record_standing_dimensions(locked, schedule)
}

/// The `catalog` has been read for the days of the `first` batch.
fn run_batches(
    locked: &mut LockedRun,
    batches: &mut Batches,
    loader: Loader,
    first: Batch,
    catalog: &Catalog,
) -> Result<()> {
    let command = locked.executor;
    let target = command.target;
    let mut loaders = Relay::new(loader);
    let mut turns = Relay::new(locked);
    std::thread::scope(|scope| {
        let mut running: VecDeque<ScopedJoinHandle<Result<()>>> = VecDeque::new();
        for number in first.number.. {
            // The next batch is planned once the one before has read its input, and so knows the size of the members.
            let mut baton = loaders.baton();
            let Ok(loader) = baton.wait() else { break };
            let Some(mut plan) = batches.next(catalog, &loader.member_sizes(), estimate) else {
                loader.release();
                break;
            };
            baton.pass_on();

            plan.may_start_early &= target.connections() > 1;
            let at_once = if plan.may_start_early { target.strategy.partitions_at_once as usize } else { 1 };
            while running.len() >= at_once || running.front().is_some_and(ScopedJoinHandle::is_finished) {
                running.pop_front().map_or(Ok(()), parallel::join)?;
            }
            command.interrupt().check()?;

            let batch = Batch { number, days: plan.days, ..first };
            let is_first = number == first.number && plan.days.start == first.days.start;
            let known_tables = (is_first || plan.may_start_early).then_some(catalog);
            let loader = loaders.baton();
            let turn = turns.baton();
            running.push_back(scope.spawn(move || {
                batch::run(Job { command, plan: &plan, batch, known_tables }, loader, turn).map(drop)
            }));
        }
        running.into_iter().try_for_each(parallel::join)
    })
}

fn record_standing_dimensions(locked: &mut LockedRun, schedule: &Schedule) -> Result<()> {
    let Target { journal, warehouse, .. } = locked.executor.target;
    let batch = locked.next_batch(schedule.days);
    let main = &mut locked.main;
    for table in schedule.standing_dimensions() {
        let mut load = Load::new(table, schedule.days.last(), None, Counts::default());
        // It has given out no keys, so its range of them is empty.
        load.keys =
            journal.newest(main, table)?.and_then(|newest| newest.keys).map(|keys| keys.end..keys.end);
        if let Some(size) = journal.members(main, table)? {
            load.set_members(size);
        }
        journal.record_loads(main, warehouse, batch, &[load], |_| LoadState::Published)?;
    }
    Ok(())
}
