//! Undoes the newest run, batch by batch from its last. Each batch is undone by another, whose rows are those that it
//! replaced and whose deltas are the inverses of its own. So a rollback commits and recovers as a load does.

use serde::Serialize;

use crate::commands::plan::{Description, describe};
use crate::db::{Session, same_name};
use crate::engine::exec;
use crate::engine::exec::locked_run::{self, Access};
use crate::engine::plan::{
    Action, BatchPlan, DeltaPlan, DeltaSource, KeptRows, KeptTable, Plan, Purpose, RowSource, Slice,
};
use crate::engine::runtime::{Observer, Report, Target, read_only};
use crate::error::{Error, Result};
use crate::journal::{Batch, Command, RunSummary, SwapKind, SwapRecord, Watermarks};
use crate::model::{DateRange, Days, Dimension};

#[derive(Debug, Serialize)]
pub struct Undone {
    pub undone_run: i64,
    /// None if it had been undone before.
    pub days: Option<DateRange>,
}

/// With `only`, no other run is undone, so that the command is safe to repeat even after it has succeeded.
pub fn rollback(target: Target, only: Option<i64>, observer: Observer) -> (Report, Result<Undone>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        let (undone, plan) = plan(target, &mut locked.main, only)?;
        if let Some(days) = undone.days {
            locked.start_run(Command::Rollback, days, Some(undone.undone_run))?;
            exec::run(locked, &plan)?;
        }
        Ok(undone)
    })
}

/// What `rollback` would do. It takes no lock, and changes nothing.
pub fn describe_rollback(
    target: Target,
    only: Option<i64>,
    observer: Observer,
) -> (Report, Result<(Undone, Description)>) {
    read_only(target, observer, |executor, session| {
        target.journal.require(session)?;
        let (undone, plan) = plan(target, session, only)?;
        Ok((undone, describe(executor, session, &plan)?))
    })
}

/// All batches are planned before the first is undone, so that no refusal can stop a rollback halfway.
fn plan(target: Target, session: &mut Session, only: Option<i64>) -> Result<(Undone, Plan<'static>)> {
    let watermarks = target.journal.watermarks(session)?;
    watermarks.require_no_replay()?;
    let (undone, batches) = choose_run(target, session, only)?;
    let mut plan = Plan::default();
    for batch in batches {
        plan.actions.push(Action::Batch(plan_batch(target, session, batch, &watermarks)?));
    }
    Ok((undone, plan))
}

/// The run to undo, and those of its batches that are not undone yet, the newest first.
fn choose_run(target: Target, session: &mut Session, only: Option<i64>) -> Result<(Undone, Vec<Batch>)> {
    let Target { journal, warehouse, .. } = target;
    let mut batches = journal.undoable(session)?;
    let newest = batches.first().map(|batch| batch.run);
    // A rollback that broke off is still to be finished, unless a later run has changed something.
    let mut broken = journal.unfinished_runs(session)?.into_iter().filter(|run| Some(run.run_id) > newest);
    let unfinished = broken.find_map(|run| Some((run.undoes?, run.days())));
    let Some(run) = only.or(unfinished.map(|(run, _)| run)).or(newest) else {
        let depth = warehouse.rollback_depth;
        return Err(Error::refused("there is no run to undo").with_remedy(format!(
            "only the newest {depth} can be, as `rollback_depth` says, and a replay cannot"
        )));
    };
    if newest != Some(run) && !journal.was_undone(session, run)? {
        let remedy = newest
            .map_or("there is no run to undo".into(), |newest| format!("the one to undo is run {newest}"));
        return Err(Error::refused(format!("run {run} cannot be undone")).with_remedy(remedy));
    }

    batches.retain(|batch| batch.run == run);
    let unfinished_days = unfinished.filter(|(unfinished, _)| *unfinished == run).map(|(_, days)| days);
    let days = unfinished_days.or(Days::union(batches.iter().map(|batch| batch.days)).extent());
    if days.is_some() && only.is_none() && unfinished_days.is_none() {
        require_newest(&journal.runs_from(session, run)?, run)?;
    }
    Ok((Undone { undone_run: run, days }, batches))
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

fn plan_batch(
    target: Target,
    session: &mut Session,
    undone: Batch,
    watermarks: &Watermarks,
) -> Result<BatchPlan> {
    let Target { journal, warehouse, .. } = target;
    let mut swaps = journal.swaps_of(session, undone.run, undone.number)?;
    // Rollups are not restored, but computed again.
    swaps.retain(|swap| swap.kind != SwapKind::Rollup);
    for swap in &swaps {
        let SwapRecord { run, table, .. } = swap;
        if !warehouse.table_names().any(|name| name == table) {
            return Err(Error::invalid(format!("run {run} changed {table}"))
                .with_remedy("put it back in the warehouse file"));
        }
        let days = if swap.kind == SwapKind::Dimension {
            swap.days.into()
        } else {
            replaced_days(target, session, swap)?
        };
        watermarks.require_writable(warehouse, table, &days)?;
        if swap.holds_former_rows {
            require_kept_rows(target, session, swap)?;
        }
    }

    let days =
        Days::union(swaps.iter().map(|swap| swap.days).chain([undone.days])).extent().unwrap_or(undone.days);
    let mut plan = BatchPlan::new(days, Purpose::Undo(undone));
    let swaps_of = |table: &str| -> Vec<_> { swaps.iter().filter(|swap| swap.table == table).collect() };
    for (dimension, Dimension { name, .. }) in warehouse.dimensions.iter().enumerate() {
        if let Some(swap) = swaps_of(name).first() {
            plan.deltas.push(DeltaPlan { dimension, source: inverse_of(target, session, swap)? });
        }
    }
    for (position, fact) in warehouse.facts.iter().enumerate() {
        let mut days = Vec::new();
        for swap in swaps_of(&fact.name) {
            days.extend(replaced_days(target, session, swap)?.spans());
        }
        let changed = fact.table_names().filter(|table| !swaps_of(table).is_empty());
        let kept = changed.map(|table| {
            let with_rows = swaps_of(table).into_iter().filter(|swap| swap.holds_former_rows);
            KeptTable {
                table: table.to_owned(),
                rows: with_rows.map(|swap| kept_rows(target, swap)).collect(),
            }
        });
        if !days.is_empty() {
            plan.slices.push(Slice {
                fact: position,
                days: Days::union(days),
                rows: RowSource::Kept(kept.collect()),
            });
        }
    }
    Ok(plan)
}

fn inverse_of(target: Target, session: &mut Session, swap: &SwapRecord) -> Result<DeltaSource> {
    if swap.holds_former_rows {
        return Ok(DeltaSource::UndoKept(kept_rows(target, swap)));
    }
    // The batch may begin on a day without input for this dimension. Versions that were closed then are another run's.
    let loads = target.journal.published(session, &swap.table, swap.days, None)?;
    let first = loads.iter().rfind(|load| load.run == swap.run && load.batch == swap.batch);
    Ok(DeltaSource::UndoSince(first.map_or(swap.days.start, |load| load.day)))
}

fn kept_rows(target: Target, swap: &SwapRecord) -> KeptRows {
    let (holder, filters) = target.journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
    KeptRows { holder, filters, days: swap.days, is_patch: swap.kind == SwapKind::Patch }
}

fn replaced_days(target: Target, session: &mut Session, swap: &SwapRecord) -> Result<Days> {
    let mut loads = target.journal.attempts(session, &swap.table, swap.days)?;
    loads.retain(|load| load.run == swap.run && load.batch == swap.batch && load.is_replaced);
    Ok(loads.iter().rev().map(|load| load.day).collect())
}

/// Fails if the rows that a swap replaced are gone, or lack a column that their table has now.
fn require_kept_rows(target: Target, session: &mut Session, swap: &SwapRecord) -> Result<()> {
    let SwapRecord { run, table, .. } = swap;
    let KeptRows { holder, filters, .. } = kept_rows(target, swap);
    let gone =
        || Error::invalid(format!("the rows that run {run} replaced in {table} are gone with {holder}"));
    let kept = session.describe(&holder)?.ok_or_else(gone)?;
    // A lasting work table that was dropped may have been made again, empty. An aggregate's patch may never have had a row.
    if swap.kind != SwapKind::Patch || target.warehouse.source_of(table).is_some() {
        session.integer(&session.dialect().any_row(&holder, &filters))?.ok_or_else(gone)?;
    }

    // A dimension's rows are changed in place, so its undeclared columns need no former value.
    let dimension = target.warehouse.dimensions.iter().find(|dimension| dimension.name == *table);
    let is_needed = |name: &str| {
        dimension.is_none_or(|dimension| dimension.columns.iter().any(|column| same_name(&column.name, name)))
    };
    let state = session.describe(table)?.unwrap_or_default();
    let lacking =
        state.stored_columns().find(|column| is_needed(&column.name) && kept.column(&column.name).is_none());
    let Some(column) = lacking else { return Ok(()) };
    Err(Error::invalid(format!("{table} has got the column `{}` since run {run}", column.name)).with_remedy(format!(
        "add it to {holder} too, which keeps the replaced rows (`flatload migrate` does so for a declared one)"
    )))
}
