//! Loads a schedule, batch after batch.

use super::locked_run::LockedRun;
use super::{after_load, batch};
use crate::engine::inspect::input_size::estimate;
use crate::engine::inspect::readiness::awaited;
use crate::engine::inspect::{catalog, placements, preflight};
use crate::engine::plan::{Batches, Schedule, Turn};
use crate::engine::publish::rollups;
use crate::engine::runtime::Target;
use crate::engine::stage::Loader;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Counts, Due, Load, LoadState, Task};
use crate::model::DateRange;

/// Stops at the first batch that fails, and those before it stay loaded. Only the refusal of a derived table stops nothing
/// but what is built on it.
pub fn run(locked: &mut LockedRun, schedule: &Schedule) -> Result<()> {
    let executor = locked.executor;
    let Target { warehouse, strategy, .. } = executor.target;
    let mut batches = Batches::new(warehouse, strategy, schedule);
    let first = locked.next_batch(batches.next_days());
    let catalog = preflight::tables(executor, &mut locked.main, first)?;
    let sizes = catalog::member_sizes(executor.target, &mut locked.main, &catalog, true)?;
    let constraints = TargetConstraints::new(executor.target.planner(&catalog, first));
    batches.placements =
        placements::choose(executor.target, executor.target.planner(&catalog, first), schedule)?;
    let mut loader = Loader::new(schedule, &constraints, sizes);

    // Each batch is planned after the one before it, which has found out how large the members are now.
    let mut loaded = Ok(());
    while loaded.is_ok()
        && let Some(mut turn) = batches.next_turn(&catalog, &loader.member_sizes(), estimate)
    {
        let has_followers = turn.tables.iter().any(|table| warehouse.is_follower(table));
        if has_followers {
            put_off_waiting(locked, &mut turn)?;
        }
        loaded = batches.plan(turn).iter().try_for_each(|plan| {
            let next = locked.next_batch(plan.days);
            let is_inspected = next.number == first.number && next.days.start == first.days.start;
            batch::run(locked, plan, &mut loader, is_inspected.then_some(&catalog))?;
            after_load::run(locked)
        });
        if has_followers && let Err(refusal @ Error { kind: ErrorKind::Refused, .. }) = loaded {
            locked.setbacks.push(refusal);
            loader.forget_members();
            loaded = Ok(());
        }
    }

    for note in schedule.notes_on_skipped_days(batches.reached()) {
        executor.note(note);
    }
    // The periods that have waited for a later batch are due now, even if that has failed.
    let rolled_up = rollups::refresh(executor, &mut locked.main, DateRange::ALL.end);
    loaded.and(rolled_up)?;
    record_standing_dimensions(locked, schedule)
}

/// Takes the tables out of the turn whose inputs lack its day. Their day becomes due.
fn put_off_waiting(locked: &mut LockedRun, turn: &mut Turn) -> Result<()> {
    let target = locked.executor.target;
    let batch = locked.next_batch(turn.days);
    let day = turn.days.start;
    let mut due = target.journal.due(&mut locked.main, DateRange::ALL)?;
    // The dimensions come first, so the facts that look one up wait with it.
    for (table, _) in target.warehouse.sources() {
        if turn.tables.contains(table)
            && awaited(target, &mut locked.main, &due, (table, day), &turn.tables)?.is_some()
        {
            turn.tables.remove(table);
            if !due.iter().any(|due| due.table == table && due.day == day && due.task == Task::Follow) {
                due.push(Due::new(batch, table, day, Task::Follow));
                target.journal.add_due(&mut locked.main, due.last())?;
            }
        }
    }
    Ok(())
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
