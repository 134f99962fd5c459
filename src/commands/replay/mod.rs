//! Takes the warehouse back to a day, and loads every day since from its input.
//!
//! A landmark keeps all other commands out until it has ended. Each step can be repeated, so the same command
//! finishes it from wherever it stopped.

mod inputs;
mod present;
mod rehearsing;
mod rewind;

use std::sync::atomic::Ordering;

use chrono::NaiveDate;

use self::inputs::Inputs;
use crate::commands::baseline;
use crate::commands::run::query_order::require_independent_queries;
use crate::commands::run::resume::InputUnchanged;
use crate::commands::run::{Request, load_feeds, redefinition};
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::{Access, LockedRun};
use crate::engine::inspect::catalog::RecentDays;
use crate::engine::runtime::{Observer, Report, Target};
use crate::error::{Error, Result};
use crate::journal::{Command, LoadState, Watermark, Watermarks};
use crate::model::{DateRange, Days};
use crate::step::StepName;

/// Of the request's days only the first counts.
pub fn replay(target: Target, request: Request, observer: Observer) -> (Report, Result<()>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        require_independent_queries(target, &mut locked.main, |_| true)?;
        let (executor, journal) = (locked.executor, target.journal);
        let Prepared { inputs, days, left, since_run } = prepare(locked, request).or_else(|error| {
            locked.record_refusal(Command::Replay, DateRange::day(request.days.start), error)
        })?;
        let run = locked.start_run(Command::Replay, days, None)?;
        executor.undo_depth.store(0, Ordering::Relaxed);
        let since_run = since_run.unwrap_or(run);
        executor.timed_on(&mut locked.main, ("", StepName::BeginReplay), |main, _| {
            main.transaction(|main| {
                journal.make_final(main, 0)?;
                journal.set(main, Watermark::Replay(since_run), &days.into())
            })
        })?;
        locked.sweep_at_end();
        left.map_or(Ok(()), |left| load_again(locked, &inputs, Request { days: left, ..request })).map_err(|mut error| {
            error = error.with_detail(format!("the days that the replay has not reached are empty; finish it with `flatload replay --from {}`",
                days.start
            ));
            error
        })?;
        executor.timed_on(&mut locked.main, ("", StepName::EndReplay), |main, _| {
            main.transaction(|main| {
                for table in target.warehouse.table_names() {
                    journal.mark_loads(
                        main,
                        (table, DateRange::ALL),
                        &[],
                        [LoadState::Rewound, LoadState::Undone],
                    )?;
                }
                journal.set(main, Watermark::Replay(since_run), &Days::default())
            })
        })
    })
}

struct Prepared<'a> {
    inputs: Inputs<'a>,
    days: DateRange,
    /// Those that an unfinished replay has not loaded yet.
    left: Option<DateRange>,
    /// The run that began the replay, if some of its days are done.
    since_run: Option<i64>,
}

/// Finds every reason to refuse the replay, and changes nothing.
fn prepare<'a>(locked: &mut LockedRun<'a>, request: Request) -> Result<Prepared<'a>> {
    let executor = locked.executor;
    let target = executor.target;
    let watermarks = target.journal.watermarks(&mut locked.main)?;
    let all = days_to_replay(target, &mut locked.main, request.days.start, &watermarks)?;
    let inputs = Inputs::find(executor, &mut locked.main, Request { days: all, ..request })?;
    let days = inputs.days.extent().unwrap_or(all);
    executor.report.lock().days = inputs.days.clone();
    let mut start = days.start;
    let mut resumed = None;
    if let Some((_, since_run)) = watermarks.replay {
        let unchanged = InputUnchanged { request, since_run, excuses_absence: true };
        start = first_unfinished(locked, &inputs, unchanged)?.unwrap_or(days.end);
        if start > days.start {
            resumed = Some(since_run);
            executor
                .note(format!("{}: already replayed from the same input", DateRange { end: start, ..days }));
        }
    }
    let left = days.overlap(DateRange::since(start));
    if let Some(left) = left {
        let request = Request { days: left, ..request };
        require_reach(locked, &watermarks, request)?;
        // An unfinished replay has emptied its days, and must be able to end.
        if watermarks.replay.is_none() {
            present::require_something_to_mend(executor, &mut locked.main, left)?;
        }
        present::require_same_answers(target, &mut locked.main, &inputs, request)?;
        rehearsing::rehearse(executor, &mut locked.main, &watermarks, &inputs, request)?;
    }
    Ok(Prepared { inputs, days, left, since_run: resumed })
}

/// They reach the latest day, and take in those of an unfinished replay.
fn days_to_replay(
    target: Target,
    main: &mut Session,
    from: NaiveDate,
    watermarks: &Watermarks,
) -> Result<DateRange> {
    if let Some(last) = baseline::end_since(target, main, from)? {
        return Err(Error::refused(format!(
            "the days up to {last} are the baseline, which no input can bring back; the earliest replay is \
             `flatload replay --from {}`, and `flatload run` reloads the facts of an earlier day",
            DateRange::day(last).end
        )));
    }
    let latest = RecentDays::read(target, main)?.latest();
    let asked = latest.and_then(|latest| DateRange::since(from).overlap(DateRange::inclusive(from, latest)));
    let all = Days::union(asked.into_iter().chain(watermarks.replay.map(|(days, _)| days))).extent();
    let all = all.ok_or_else(|| {
        Error::refused(format!(
            "no day from {from} on is loaded, so there is none to replay; use `flatload run`"
        ))
    })?;
    Ok(DateRange { start: all.start.min(from), ..all })
}

fn first_unfinished(
    locked: &mut LockedRun,
    inputs: &Inputs,
    unchanged: InputUnchanged,
) -> Result<Option<NaiveDate>> {
    let mut first = inputs.first_with_undated_changes();
    for &days in inputs.days.spans() {
        let differs = unchanged.first_difference(locked.executor, &mut locked.main, days)?;
        first = first.into_iter().chain(differs).min();
    }
    Ok(first)
}

/// Refuses days that cannot be taken back.
fn require_reach(locked: &mut LockedRun, watermarks: &Watermarks, request: Request) -> Result<()> {
    let (executor, warehouse) = (locked.executor, locked.executor.target.warehouse);
    let days = request.days;
    if days.start < watermarks.undo_from {
        return Err(Error::refused(format!(
            "`retain_undo` has removed the former values of {}; the earliest replay is `flatload replay --from {}`",
            days.start, watermarks.undo_from
        )));
    }
    warehouse
        .sources()
        .try_for_each(|(table, _)| watermarks.require_writable(warehouse, table, &days.into()))?;
    for fact in &warehouse.facts {
        redefinition::require_same_day_boundaries(executor.target, &mut locked.main, fact, request)?;
    }
    rewind::check(executor, &mut locked.main, watermarks, days.start, request)
}

fn load_again(locked: &mut LockedRun, inputs: &Inputs, request: Request) -> Result<()> {
    rewind::rewind(locked, request.days.start)?;
    let mut recent = RecentDays::read(locked.executor.target, &mut locked.main)?;
    for &days in inputs.days.within(request.days).spans() {
        // The rehearsal has held the input to its bounds, while the journal still had the days to compare it with.
        let feeds = inputs.feeds(Request { days, ignore_bounds: true, ..request });
        load_feeds(locked, feeds, days, &mut recent)?;
    }
    Ok(())
}
