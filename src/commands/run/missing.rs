//! The days that `run --missing` catches up on.

use chrono::NaiveDate;

use super::pending::pending;
use super::resume::broke_off_after;
use crate::db::Session;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::plan::{MissingDays, Request};
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::Command;
use crate::model::{DateRange, Days, Graph};

/// The requested days after `latest` for which a file has come, and any up to `latest` that a run has left unfinished. A
/// day that has only some of its files is among them, and so stops the run. Without dated sources every day counts.
pub fn days_to_load(
    executor: &Executor,
    main: &mut Session,
    request: Request,
    latest: Option<NaiveDate>,
) -> Result<Days> {
    let warehouse = executor.target.warehouse;
    let window = request.days;
    // With `--only`, just the named tables' files count. Those of their dimensions have come for other facts too, and do
    // not show that theirs have.
    let mut awaited = Vec::new();
    for (table, source) in warehouse.sources() {
        let is_named = request.tables.names(table);
        if source.has_dated_files() && request.takes(warehouse, table) && is_named {
            awaited.push(source);
        }
    }
    // An optional file shows that a day has come only if no file is required.
    if awaited.iter().any(|source| !source.is_optional()) {
        awaited.retain(|source| !source.is_optional());
    }
    let has_come = |day| awaited.is_empty() || awaited.iter().any(|source| source.has_come(day));
    let is_arriving = |day| awaited.iter().any(|source| source.is_arriving(day));

    let unfinished_from = match latest.filter(|latest| window.start <= *latest) {
        Some(latest) => first_unfinished_day(executor, main, request, latest)?,
        None => None,
    };
    let missing = MissingDays { window, latest, unfinished_from };
    let days = missing.days(has_come, is_arriving);
    let skipped = missing.skipped(&days);
    if !skipped.is_empty() {
        let remark = format!("{skipped}: skipped, as there are no files");
        if is_unusual(executor.target, main, &skipped)? {
            executor.warn(remark);
        } else {
            executor.note(remark);
        }
    }
    Ok(days)
}

/// The first requested day up to the `latest` loaded one that still has something to load.
fn first_unfinished_day(
    executor: &Executor,
    main: &mut Session,
    request: Request,
    latest: NaiveDate,
) -> Result<Option<NaiveDate>> {
    let warehouse = executor.target.warehouse;
    let last_day = latest.min(request.days.last());
    if let Some(day) = first_day_left_behind(executor.target, main, request, last_day)? {
        return Ok(Some(day));
    }
    if last_day < latest {
        return Ok(None);
    }
    // The day's input may have been corrected since its run broke off.
    if broke_off_after(executor, main, request, latest)? {
        return Ok(Some(latest));
    }
    for fact in
        warehouse.facts.iter().filter(|fact| fact.takes_changes() && request.takes(warehouse, &fact.name))
    {
        if pending(executor, main, fact, DateRange::day(latest))?.iter().any(|(_, path)| path.exists()) {
            return Ok(Some(latest));
        }
    }
    Ok(None)
}

/// The first day up to `last_day` that a run which broke off has left unloaded for some table. A fact of changes, a
/// table that a query reads, and the tables that depend on those follow the others day by day, so such a run can leave them behind.
fn first_day_left_behind(
    target: Target,
    main: &mut Session,
    request: Request,
    last_day: NaiveDate,
) -> Result<Option<NaiveDate>> {
    let Target { warehouse, journal, .. } = target;
    let of_changes = warehouse.facts.iter().filter(|fact| fact.takes_changes());
    let daily = of_changes.map(|fact| fact.name.as_str()).chain(warehouse.held_to_single_days(|_| true));
    let followers = Graph::of(warehouse).with_dependants(daily.collect());
    let mut left_behind = Vec::new();
    for (table, source) in warehouse.sources() {
        // The days of a wholly derived table are due by themselves.
        if !followers.contains(table)
            || warehouse.is_wholly_derived(table)
            || !request.takes(warehouse, table)
        {
            continue;
        }
        let newest = journal.newest(main, table)?;
        if newest.as_ref().is_some_and(|load| load.day >= last_day) {
            continue;
        }
        // A later run that ended well may have loaded other tables only, so it does not make up for a broken one.
        let runs = journal.runs_from(main, newest.as_ref().map_or(0, |load| load.run))?;
        let broken = runs.iter().filter(|run| run.command == Command::Run && !run.is_ok());
        let Some(start) = broken.map(|run| run.days().start).min() else { continue };
        let after_newest = newest.map_or(start, |load| DateRange::day(load.day).end);
        let first = after_newest.max(start).max(request.days.start);
        let Some(days) = DateRange::since(first).overlap(DateRange::before(DateRange::day(last_day).end))
        else {
            continue;
        };
        let due = journal.due(main, days)?;
        let loaded = journal.days_with_any_load(main, warehouse, days)?;
        let is_left_behind = |day: &NaiveDate| {
            let is_there = source.has_come(*day)
                || source.is_always_there() && warehouse.is_daily(table) && loaded.contains(*day);
            is_there && !due.iter().any(|due| due.table == table && due.day == *day && due.task.is_load())
        };
        left_behind.extend(days.days().find(is_left_behind));
    }
    Ok(left_behind.into_iter().min())
}

/// The day that catching up goes on from. `of_any_table` is the latest on which anything is loaded.
pub fn latest_day(
    target: Target,
    main: &mut Session,
    request: Request,
    of_any_table: Option<NaiveDate>,
) -> Result<Option<NaiveDate>> {
    let Target { warehouse, journal, .. } = target;
    if !request.tables.only.is_empty() {
        // The table that is furthest behind decides, and one that has no day yet is behind all others.
        let named = request.tables.only.iter().filter(|only| warehouse.source_of(only).is_some());
        let newest = named.map(|only| Ok(journal.newest(main, only)?.map(|load| load.day)));
        return Ok(newest.collect::<Result<Vec<_>>>()?.into_iter().min().flatten());
    }
    let undeclared = Undeclared::read(target, main)?;
    let mut latest = None;
    let mut shares_a_dimension = false;
    for (table, _) in warehouse.sources() {
        // Another file's run loads a shared dimension too, and says nothing of this file's facts.
        if !warehouse.facts.is_empty() && !undeclared.facts_of(table).is_empty() {
            shares_a_dimension = true;
            continue;
        }
        // A loader that dates versions by the clock leaves its dimensions a day ahead of its facts.
        let newest = journal
            .newest(main, table)?
            .filter(|load| !load.is_baseline() || warehouse.fact_of(table).is_some());
        latest = latest.max(newest.map(|load| load.day));
    }
    Ok(if shares_a_dimension { latest } else { latest.or(of_any_table) })
}

/// Whether any of the days without files was loaded a week earlier. A weekend is not worth a warning.
fn is_unusual(target: Target, main: &mut Session, skipped: &Days) -> Result<bool> {
    for day in skipped.spans().iter().flat_map(|span| span.days()).take(7) {
        let week_earlier = DateRange::day(day - chrono::Days::new(7));
        for (table, _) in target.warehouse.sources() {
            if !target.journal.published(main, table, week_earlier, Some(1))?.is_empty() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
