//! Loads a schedule, batch after batch.

use super::batch;
use super::locked_run::LockedRun;
use crate::engine::inspect::{catalog, preflight};
use crate::engine::plan::{Batches, Schedule};
use crate::engine::publish::rollups;
use crate::engine::runtime::Target;
use crate::engine::stage::Loader;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::{Counts, Load, LoadState};
use crate::model::DateRange;
use crate::source::estimate;

/// Stops at the first batch that fails. Those before it stay loaded.
pub fn run(locked: &mut LockedRun, schedule: &Schedule) -> Result<()> {
    let executor = locked.executor;
    let Target { warehouse, strategy, .. } = executor.target;
    let mut batches = Batches::new(warehouse, strategy, schedule);
    let first = locked.next_batch(batches.next_days());
    let catalog = preflight::tables(executor, &mut locked.main, first)?;
    let sizes = catalog::member_sizes(executor.target, &mut locked.main, &catalog, true)?;
    let constraints = TargetConstraints::new(executor.target.planner(&catalog, first));
    let mut loader = Loader::new(schedule, &constraints, sizes);

    // Each batch is planned after the one before it, which has found out how large the members are now.
    let mut loaded = Ok(());
    while loaded.is_ok()
        && let Some(plan) = batches.next(&catalog, &loader.member_sizes(), estimate)
    {
        let next = locked.next_batch(plan.days);
        let is_inspected = next.number == first.number && next.days.start == first.days.start;
        loaded = batch::run(locked, &plan, &mut loader, is_inspected.then_some(&catalog)).map(drop);
    }

    for note in schedule.notes_on_skipped_days(batches.reached()) {
        executor.note(note);
    }
    // The periods that have waited for a later batch are due now, even if that has failed.
    let rolled_up = rollups::refresh(executor, &mut locked.main, DateRange::ALL.end);
    loaded.and(rolled_up)?;
    record_standing_dimensions(locked, schedule)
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
