//! Takes the warehouse back to a day, and loads every day since from its input.
//!
//! A watermark keeps all other commands out until it has ended. Each step can be repeated, so the same command
//! finishes it from wherever it stopped.

mod inputs;
mod judging;
mod obstacles;
pub mod partial;
mod present;
mod rewind;

use chrono::NaiveDate;

use self::inputs::Inputs;
use crate::commands::baseline;
use crate::commands::plan::{Description, describe};
use crate::commands::run::catch_up;
use crate::commands::run::query_order::require_known_reads;
use crate::commands::run::resume::InputUnchanged;
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::plan::{Action, Plan, Request};
use crate::engine::runtime::{Executor, Observer, Report, Target, read_only};
use crate::error::{Error, Result};
use crate::journal::{Command, Watermarks};
use crate::model::{DateRange, Days};

/// Replays from the request's first day to the latest loaded one. The request's other days do not count.
pub fn replay(target: Target, request: Request, observer: Observer) -> (Report, Result<()>) {
    locked_run::command(target, observer, Access::Write, |locked| {
        require_known_reads(target, &mut locked.main, |_| true)?;
        let (days, plan) = plan(locked.executor, &mut locked.main, request).or_else(|error| {
            locked.record_refusal(Command::Replay, DateRange::day(request.days.start), error)
        })?;
        locked.start_run(Command::Replay, days, None)?;
        crate::engine::exec::run(locked, &plan)?;
        catch_up::follow(locked)
    })
}

/// What `replay` would do. It judges all input as the replay does, but takes no lock and changes nothing.
pub fn describe_replay(
    target: Target,
    request: Request,
    observer: Observer,
) -> (Report, Result<Description>) {
    read_only(target, observer, |executor, session| {
        target.journal.require(session)?;
        require_known_reads(target, session, |_| true)?;
        let (_, plan) = plan(executor, session, request)?;
        describe(executor, session, &plan)
    })
}

/// The replay's days and its plan. It finds every reason to refuse the replay, and changes nothing.
fn plan<'a>(
    executor: &Executor<'a>,
    session: &mut Session,
    request: Request,
) -> Result<(DateRange, Plan<'a>)> {
    let target = executor.target;
    let watermarks = target.journal.watermarks(session)?;
    let all = days_to_replay(target, session, request.days.start, &watermarks)?;
    let inputs = Inputs::find(executor, session, Request { days: all, ..request })?;
    let days = inputs.days.extent().unwrap_or(all);
    executor.events.set_days(inputs.days.clone());

    let mut start = days.start;
    let mut begun_by = None;
    if let Some((_, since_run)) = watermarks.replay {
        let unchanged = InputUnchanged { request, since_run, excuses_absence: true };
        start = first_unfinished(executor, session, &inputs, unchanged)?.unwrap_or(days.end);
        if start > days.start {
            begun_by = Some(since_run);
            executor
                .note(format!("{}: already replayed from the same input", DateRange { end: start, ..days }));
        }
    }

    let mut actions = vec![Action::BeginReplay { days, begun_by }];
    if let Some(left) = days.overlap(DateRange::since(start)) {
        let request = Request { days: left, ..request };
        obstacles::require_reach(executor, session, &watermarks, request)?;
        // An unfinished replay has emptied its days, and must be able to end.
        if watermarks.replay.is_none() {
            present::require_something_to_mend(executor, session, left)?;
        }
        present::require_same_answers(target, session, &inputs, request)?;
        judging::judge_all_input(executor, session, &watermarks, &inputs, request, None)?;

        actions.extend(rewind::actions(target, session, request)?);
        for &days in inputs.days.within(left).spans() {
            // The input has just been held to its bounds, while the journal still had the days to compare it with.
            actions.push(Action::Load(inputs.schedule(Request { days, ignore_bounds: true, ..request })));
        }
    }
    actions.push(Action::EndReplay { begun_by });
    Ok((days, Plan { actions }))
}

/// The days from `from` to the latest loaded one, together with those of an unfinished replay.
fn days_to_replay(
    target: Target,
    main: &mut Session,
    from: NaiveDate,
    watermarks: &Watermarks,
) -> Result<DateRange> {
    if let Some(last) = baseline::end_since(target, main, from)? {
        let cause = format!("the days up to {last} are the baseline, which no input can bring back");
        let remedy = format!(
            "the earliest replay is `flatload replay --from {}`, and `flatload run` reloads the facts \
             of an earlier day",
            DateRange::day(last).end
        );
        return Err(Error::refused(cause).with_remedy(remedy));
    }
    let latest = recent_days(target, main)?.latest();
    let asked = latest.and_then(|latest| DateRange::since(from).overlap(DateRange::inclusive(from, latest)));
    let all = Days::union(asked.into_iter().chain(watermarks.replay.map(|(days, _)| days))).extent();
    let all = all.ok_or_else(|| {
        Error::refused(format!("no day from {from} on is loaded, so there is none to replay"))
            .with_remedy("use `flatload run`")
    })?;
    Ok(DateRange { start: all.start.min(from), ..all })
}

fn first_unfinished(
    executor: &Executor,
    session: &mut Session,
    inputs: &Inputs,
    unchanged: InputUnchanged,
) -> Result<Option<NaiveDate>> {
    let mut first = inputs.first_with_undated_changes();
    for &days in inputs.days.spans() {
        let differs = unchanged.first_difference(executor, session, days)?;
        first = first.into_iter().chain(differs).min();
    }
    Ok(first)
}
