//! Undoes the newest run, batch by batch from its last. Each undoing is a load whose input is what the batch
//! replaced, so it has the same commit point and recovers in the same way.

mod members;

use serde::Serialize;

use super::changes::Changes;
use super::commit::{Committed, commit};
use super::context::Context;
use super::journal::{Command, LoadState, SwapRecord};
use super::ready::{Ready, Replacement};
use super::stages::Stage;
use super::writer::{self, Access};
use super::{Observer, Report, Site};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::model::{Days, Span};
use crate::plan::{Batch, FactPlan, Planner};

#[derive(Debug, Serialize)]
pub struct Undone {
    pub undone_run: i64,
    /// None if it had been undone before.
    pub days: Option<Span>,
}

/// With `only`, no other run is undone, so that the command is safe to repeat even after it has succeeded.
pub fn rollback(site: Site, only: Option<i64>, observer: Observer) -> (Report, Result<Undone>) {
    writer::command(site, observer, Access::Write, |writer| {
        let (context, journal) = (writer.context, site.journal);
        let (mut batches, last) = (journal.undoable(&mut writer.main)?, journal.last_run(&mut writer.main)?);
        let newest = batches.first().map(|batch| batch.run);
        // A rollback that broke off is still to be finished, unless a later run has changed something.
        let mut broken =
            journal.unfinished_runs(&mut writer.main)?.into_iter().filter(|run| Some(run.run_id) > newest);
        let unfinished = broken.find_map(|run| Some((run.undoes?, run.days())));
        let Some(target) = only.or(unfinished.map(|(run, _)| run)).or(newest) else {
            return Err(Error::refused(format!(
                "there is no run to undo; only the newest {} can be, as `rollback_depth` says",
                site.warehouse.rollback_depth
            )));
        };
        let unfinished = unfinished.filter(|(run, _)| *run == target).map(|(_, days)| days);
        if newest != Some(target) && !journal.was_undone(&mut writer.main, target)? {
            let next = newest
                .map_or("there is no run to undo".into(), |run| format!("the one to undo is run {run}"));
            return Err(Error::refused(format!("run {target} cannot be undone; {next}")));
        }
        batches.retain(|batch| batch.run == target);
        let left = batches
            .last()
            .zip(batches.first())
            .map(|(first, last)| Span { end: last.days.end, ..first.days });
        let Some(days) = unfinished.or(left) else { return Ok(Undone { undone_run: target, days: None }) };
        if let Some(last) = last.filter(|last| last.run_id > target && last.undoes.is_none()) {
            context.note(format!("run {} changed nothing, so the one to undo is run {target}", last.run_id));
        }
        let is_retry = journal
            .runs_from(&mut writer.main, target)?
            .pop()
            .is_some_and(|run| run.command == Command::Retry);
        writer.start_run(Command::Rollback, days, Some(target))?;
        for undone in batches {
            writer.batch(undone.days, |main, planner| undo(context, main, planner, undone, is_retry))?;
            writer.sweep_at_end();
        }
        Ok(Undone { undone_run: target, days: Some(days) })
    })
}

fn undo(
    context: &Context,
    main: &mut Session,
    planner: Planner,
    undone: Batch,
    is_retry: bool,
) -> Result<Committed> {
    let (Site { journal, warehouse, .. }, plans) = (context.site, planner.prepare());
    let swaps = journal.swaps_of(main, undone.run, undone.number)?;
    for swap in &swaps {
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
            let members = context.timed_on(main, (&swap.table, "read members"), |main, _| {
                members::before(context, main, plan, swap)
            })?;
            let mut changes = Changes::default();
            changes.add(plan, &members)?;
            dimensions.push((plan, changes));
        }
    }
    let mut facts = Vec::new();
    for plan in &plans.facts {
        facts.extend(restore(context, main, planner.batch, plan, &swaps)?);
    }
    commit(
        context,
        main,
        planner.batch,
        dimensions,
        || Ok(facts),
        |main, _| {
            // An undated dimension may stand on a day after the run's last batch.
            let days = Span { end: Span::ALL.end, ..undone.days };
            // A retry has a batch for each fact, even on one day.
            let is_own = |table: &&str| !is_retry || swaps.iter().any(|swap| swap.table == *table);
            for table in warehouse.table_names().filter(is_own) {
                journal.mark_loads(main, undone.run, table, days, LoadState::Undone)?;
            }
            for plan in &plans.dimensions {
                journal.forget_former(main, &plan.table.name, undone.days, undone.run)?;
            }
            journal.mark_batch_undone(main, undone)
        },
    )
}

fn require_former_rows(main: &mut Session, planner: Planner, swap: &SwapRecord) -> Result<()> {
    let SwapRecord { run, batch, table, stage, .. } = swap;
    let (stage, filters) = &planner.namespace.kept_rows(stage, *run, *batch);
    let gone =
        || Error::invalid(format!("the rows that run {run} replaced in {table} are gone with {stage}"));
    let kept = main.describe(stage)?.ok_or_else(gone)?;
    // A work table that was dropped has been made again by now.
    main.integer(&main.dialect().any_row(stage, filters))?.ok_or_else(gone)?;
    let is_kept = |name: &str| kept.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
    match planner.catalog[table].columns.iter().find(|column| !is_kept(&column.name)) {
        Some(column) => Err(Error::invalid(format!(
            "{table} has got the column `{}` since run {run}; add it to {stage} too, which keeps the replaced rows",
            column.name
        ))),
        None => Ok(()),
    }
}

/// Stages the rows that a fact and its aggregates had. They are copied, so the kept ones stay whole until the commit,
/// and fit the table even if it has got an index since.
fn restore(
    context: &Context,
    main: &mut Session,
    batch: Batch,
    plan: &FactPlan,
    swaps: &[SwapRecord],
) -> Result<Vec<Ready>> {
    let swap_of = |table: &str| swaps.iter().find(|swap| swap.table == table);
    let Some(undone) = swap_of(&plan.fact.name) else { return Ok(Vec::new()) };
    let loads = context.site.journal.in_force(main, &plan.fact.name, undone.days)?;
    let days: Days = loads.iter().rev().filter(|load| load.run == undone.run).map(|load| load.day).collect();
    let (replacement, mut stages) = (Replacement { context, batch, days: &days }, Vec::new());
    for (staging, swap) in
        plan.stagings().filter_map(|staging| Some((staging, swap_of(&staging.table.name)?)))
    {
        if staging.is_view() {
            stages.push((staging, Stage::default()));
            continue;
        }
        context.execute(main, &staging.create_stage())?;
        if swap.holds_former_rows {
            let (kept, own) = context.site.journal.namespace.kept_rows(&swap.stage, swap.run, swap.batch);
            context.execute(
                main,
                &staging.copy_from(&kept, &days, &own, "these are the rows that the run replaced"),
            )?;
        }
        stages.push((staging, Stage::add_up(context, main, staging)?));
    }
    replacement.ready(&stages.iter().map(|(staging, stage)| (*staging, stage)).collect::<Vec<_>>())
}
