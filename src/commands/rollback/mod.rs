//! Undoes the newest run, batch by batch from its last. Each undoing is a load whose input is what the batch
//! replaced, so it has the same commit point and recovers in the same way.

mod members;

use serde::Serialize;

use crate::db::{Session, same_name};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::plan::{Planner, Staging};
use crate::engine::publish::commit::{Committed, commit};
use crate::engine::publish::prepare::{Ready, Replacement};
use crate::engine::publish::rollups;
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::engine::stage::delta::Changes;
use crate::error::{Error, Result};
use crate::journal::{Batch, Command, Journal, LoadRecord, LoadState, RunSummary, SwapKind, SwapRecord};
use crate::model::{DateRange, Days, Fact};
use crate::step::StepName;

#[derive(Debug, Serialize)]
pub struct Undone {
    pub undone_run: i64,
    /// None if it had been undone before.
    pub days: Option<DateRange>,
}

/// With `only`, no other run is undone, so that the command is safe to repeat even after it has succeeded.
pub fn rollback(target: Target, only: Option<i64>, observer: Observer) -> (Report, Result<Undone>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let (executor, journal) = (locked.executor, target.journal);
        let mut batches = journal.undoable(&mut locked.main)?;
        let watermarks = journal.watermarks(&mut locked.main)?;
        watermarks.require_no_replay()?;
        let newest = batches.first().map(|batch| batch.run);
        // A rollback that broke off is still to be finished, unless a later run has changed something.
        let mut broken =
            journal.unfinished_runs(&mut locked.main)?.into_iter().filter(|run| Some(run.run_id) > newest);
        let unfinished = broken.find_map(|run| Some((run.undoes?, run.days())));
        let Some(run_id) = only.or(unfinished.map(|(run, _)| run)).or(newest) else {
            return Err(Error::refused(format!(
                "there is no run to undo; only the newest {} can be, as `rollback_depth` says, and a replay cannot",
                target.warehouse.rollback_depth
            )));
        };
        let unfinished = unfinished.filter(|(run, _)| *run == run_id).map(|(_, days)| days);
        if newest != Some(run_id) && !journal.was_undone(&mut locked.main, run_id)? {
            let next = newest
                .map_or("there is no run to undo".into(), |run| format!("the one to undo is run {run}"));
            return Err(Error::refused(format!("run {run_id} cannot be undone; {next}")));
        }
        batches.retain(|batch| batch.run == run_id);
        let left = batches
            .last()
            .zip(batches.first())
            .map(|(first, last)| DateRange { end: last.days.end, ..first.days });
        let Some(days) = unfinished.or(left) else { return Ok(Undone { undone_run: run_id, days: None }) };
        if only.is_none() && unfinished.is_none() {
            require_newest(&journal.runs_from(&mut locked.main, run_id)?, run_id)?;
        }
        // All of them first, so that a closed day does not stop it halfway.
        for undone in &batches {
            for swap in own_swaps(target, &mut locked.main, *undone)? {
                let days = match swap.kind {
                    SwapKind::Dimension => swap.days.into(),
                    _ => replaced_days(target, &mut locked.main, &swap)?,
                };
                watermarks.require_writable(target.warehouse, &swap.table, &days)?;
            }
        }
        locked.start_run(Command::Rollback, days, Some(run_id))?;
        for undone in batches {
            let swaps = own_swaps(target, &mut locked.main, undone)?;
            let days = Days::union(swaps.iter().map(|swap| swap.days).chain([undone.days])).extent();
            locked.batch(days.unwrap_or(undone.days), |main, planner| {
                undo(executor, main, planner, undone, &swaps)
            })?;
            locked.sweep_at_end();
        }
        Ok(Undone { undone_run: run_id, days: Some(days) })
    })
}

/// An operator who types `rollback` means the last command. If that left nothing to undo, the run before it is a good one.
/// `runs` are the run_id and all later ones, the newest first.
fn require_newest(runs: &[RunSummary], run_id: i64) -> Result<()> {
    let Some(last) = runs.iter().find(|run| run.command != Command::Maintain) else { return Ok(()) };
    let is_finished_by_last = |run: &RunSummary| {
        !run.is_ok()
            && last.is_ok()
            && last.command == run.command
            && last.days().overlap(run.days()).is_some()
    };
    let Some(run) = runs.last() else { return Ok(()) };
    if last.run_id == run_id || last.command == Command::Rollback || is_finished_by_last(run) {
        return Ok(());
    }
    Err(Error::refused(format!(
        "the last command, run {}, left nothing to undo; to undo run {run_id} before it, which loaded {}, pass --run {run_id}",
        last.run_id,
        run.days()
    )))
}

/// Rollups are not restored, but computed again.
fn own_swaps(target: Target, main: &mut Session, batch: Batch) -> Result<Vec<SwapRecord>> {
    let swaps = target.journal.swaps_of(main, batch.run, batch.number)?;
    Ok(swaps.into_iter().filter(|swap| swap.kind != SwapKind::Rollup).collect())
}

fn replaced_days(target: Target, main: &mut Session, swap: &SwapRecord) -> Result<Days> {
    let loads = target.journal.attempts(main, &swap.table, swap.days)?;
    let is_own = |load: &&LoadRecord| (load.run, load.batch) == (swap.run, swap.batch) && load.is_replaced;
    Ok(loads.iter().rev().filter(is_own).map(|load| load.day).collect())
}

fn undo(
    executor: &Executor,
    main: &mut Session,
    planner: Planner,
    undone: Batch,
    swaps: &[SwapRecord],
) -> Result<Committed> {
    let (warehouse, plans) = (executor.target.warehouse, planner.prepare());
    for swap in swaps {
        let (run, table) = (undone.run, &swap.table);
        if !warehouse.table_names().any(|name| name == table) {
            return Err(Error::invalid(format!(
                "run {run} changed {table}; put it back in the warehouse file"
            )));
        }
        if swap.holds_former_rows {
            require_former_rows(main, planner, swap)?;
        }
    }
    let mut dimensions = Vec::new();
    for plan in &plans.dimensions {
        if let Some(swap) = swaps.iter().find(|swap| swap.table == plan.table.name) {
            let members = executor.timed_on(main, (&swap.table, StepName::ReadMembers), |main, _| {
                members::before(executor, main, plan, swap)
            })?;
            let mut changes = Changes::default();
            changes.add(plan, &members)?;
            dimensions.push((plan, changes));
        }
    }
    let mut facts = Vec::new();
    for fact in &warehouse.facts {
        facts.extend(restore(executor, main, planner, fact, swaps)?);
    }
    commit(
        executor,
        main,
        planner.batch,
        dimensions,
        || Ok(facts),
        |main, _| forget(executor.target, main, undone, planner.batch.days),
    )
}

/// Takes a batch's loads out of force. `days` span all that it replaced.
fn forget(
    Target { journal, warehouse, .. }: Target,
    main: &mut Session,
    undone: Batch,
    days: DateRange,
) -> Result<()> {
    let own = Journal::from_batch(undone.run, undone.number);
    let mark = |main: &mut Session, table: &str, days| {
        journal.mark_loads(main, (table, days), &own, [LoadState::Published, LoadState::Undone])
    };
    let days_of = |main: &mut Session, table: &str| -> Result<Days> {
        let loads = journal.published(main, table, days, None)?;
        let is_own = |load: &&LoadRecord| (load.run, load.batch) == (undone.run, undone.number);
        Ok(loads.iter().rev().filter(is_own).map(|load| load.day).collect())
    };
    for dimension in &warehouse.dimensions {
        // The batch of a further file of changes shares its day with the one that loaded the dimension.
        if !days_of(main, &dimension.name)?.is_empty() {
            journal.forget_former(main, &dimension.name, undone.days, Some(undone.run))?;
        }
        journal.retire_keys(main, &dimension.name)?;
        // An undated one may stand on a later day.
        mark(main, &dimension.name, DateRange::ALL)?;
    }
    for fact in &warehouse.facts {
        // Other days of an aggregate were only filled in for a rollup, and keep their rows.
        for &days in days_of(main, &fact.name)?.spans() {
            fact.aggregates.iter().try_for_each(|aggregate| mark(main, &aggregate.name, days))?;
        }
        // Changes may have left earlier days as they were.
        mark(main, &fact.name, DateRange::ALL)?;
    }
    journal.mark_batch_undone(main, undone)
}

fn require_former_rows(main: &mut Session, planner: Planner, swap: &SwapRecord) -> Result<()> {
    let SwapRecord { run, batch, table, stage, .. } = swap;
    let (stage, filters) = &planner.namespace.kept_rows(stage, *run, *batch);
    let gone =
        || Error::invalid(format!("the rows that run {run} replaced in {table} are gone with {stage}"));
    let kept = main.describe(stage)?.ok_or_else(gone)?;
    // A work table that was dropped has been made again by now.
    main.integer(&main.dialect().any_row(stage, filters))?.ok_or_else(gone)?;
    let is_kept = |name: &str| kept.column(name).is_some();
    // A dimension's rows are changed in place, so its undeclared columns need no former value.
    let dimension = planner.warehouse.dimensions.iter().find(|own| own.name == *table);
    let is_needed = |name: &str| {
        dimension.is_none_or(|own| own.columns.iter().any(|column| same_name(&column.name, name)))
    };
    match planner.catalog[table]
        .stored_columns()
        .find(|column| is_needed(&column.name) && !is_kept(&column.name))
    {
        Some(column) => Err(Error::invalid(format!(
            "{table} has got the column `{}` since run {run}; add it to {stage} too, which keeps the replaced rows \
             (`flatload migrate` does so for a declared one)",
            column.name
        ))),
        None => Ok(()),
    }
}

/// Stages the rows that a fact and its aggregates had. They are copied, so the kept ones stay whole until the commit,
/// and fit the table even if it has got an index since.
fn restore(
    executor: &Executor,
    main: &mut Session,
    planner: Planner,
    fact: &Fact,
    swaps: &[SwapRecord],
) -> Result<Vec<Ready>> {
    let (target, mut spans, mut ready) = (executor.target, Vec::new(), Vec::new());
    let swaps_of = |table: &str| swaps.iter().filter(|swap| swap.table == table).collect::<Vec<_>>();
    let Some(undone) = swaps_of(&fact.name).first().map(|swap| (swap.run, swap.batch)) else {
        return Ok(ready);
    };
    for swap in swaps_of(&fact.name) {
        spans.extend(replaced_days(target, main, swap)?.spans());
    }
    let all_days = Days::union(spans);
    // Days that had a partition each may share one by now.
    for batch in planner.pieces(fact, &all_days) {
        let (plan, days) = (planner.fact(fact, batch), all_days.within(batch.days));
        let stagings: Vec<_> =
            plan.stagings().filter(|staging| !swaps_of(&staging.table.name).is_empty()).collect();
        let fill = |staging: &Staging| {
            let copies = swaps_of(&staging.table.name)
                .into_iter()
                .filter(|swap| swap.holds_former_rows)
                .filter_map(|swap| {
                    let (kept, own) = target.journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
                    let days = Some(days.within(swap.days)).filter(|days| !days.is_empty())?;
                    Some(staging.copy_from(&kept, &days, &own, "these are the rows that the run replaced"))
                });
            copies.collect()
        };
        ready.extend(Replacement { executor, batch, days: &days }.restage(main, &stagings, fill)?);
    }
    let extent = all_days.extent().unwrap_or(planner.batch.days);
    for aggregate in fact.aggregates.iter().filter(|_| planner.dialect.views().is_none()) {
        let loads = target.journal.published(main, &aggregate.name, extent, None)?;
        let days_where = |test: &dyn Fn(&LoadRecord) -> bool| {
            Days::union(loads.iter().filter(|load| test(load)).map(|load| DateRange::day(load.day)))
        };
        // One that has been computed by itself since has no former rows that would fit its journal.
        let (later, earlier) =
            (days_where(&|load| load.run > undone.0), days_where(&|load| (load.run, load.batch) < undone));
        // Nor has one that the batch loaded for the first time, and a rollup would then lack the day.
        let is_source = fact.rollups.iter().any(|rollup| fact.source_of(rollup) == aggregate.name);
        let days = all_days.iter().filter(|day| later.contains(*day) || is_source && !earlier.contains(*day));
        ready.push(rollups::request(planner.batch, &aggregate.name, days.collect()));
    }
    Ok(ready)
}
