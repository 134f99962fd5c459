//! The `run` command: it chooses the days that are left to load, plans their load, and runs that plan.

mod aggregates;
mod changed_days;
pub mod check;
mod missing;
pub mod pending;
pub mod query_order;
pub mod redefinition;
pub mod resume;
pub mod schedule;

use chrono::NaiveDate;

use self::query_order::require_independent_queries;
use crate::commands::maintain;
use crate::db::Session;
use crate::engine::exec;
use crate::engine::exec::locked_run::{self, Access, LockedRun};
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::plan::{Action, Plan, RecentDays, Request};
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Command;
use crate::model::{DateRange, Days};

/// Loads the requested days under the writer lock. The report is of use after a failure too.
pub fn load(target: Target, request: Request, observer: Observer) -> (Report, Result<()>) {
    if let Err(error) = request.require_known_table(target.warehouse) {
        return (Report::of(target.warehouse), Err(error));
    }
    locked_run::command(target, observer, Access::Write, |locked| {
        let executor = locked.executor;
        require_independent_queries(target, &mut locked.main, |table| {
            request.takes(target.warehouse, table)
        })?;
        if let Some((days, plan)) = aggregates::plan_only(target, &mut locked.main, request)? {
            return if start(locked, days)?.is_some() { exec::run(locked, &plan) } else { Ok(()) };
        }

        let recent = recent_days(target, &mut locked.main)?;
        let latest = recent.latest();
        let chosen = choose_days(executor, &mut locked.main, request, latest)?;
        let Some(extent) = start(locked, chosen.all_days())? else { return Ok(()) };

        // Each part is planned in its turn, since it starts from what the parts before it have loaded.
        let mut recent = Some(recent);
        let mut load = |locked: &mut LockedRun, request: Request, last_asked: NaiveDate| {
            let recent = recent.take().map_or_else(|| recent_days(target, &mut locked.main), Ok)?;
            let plan = plan_load(executor, &mut locked.main, request, last_asked, recent)?;
            exec::run(locked, &plan)
        };
        // A changed day that is refused must not keep the new days from loading.
        let mut refusals = Vec::new();
        for &reload in &chosen.reloads {
            let day = reload.days.start;
            match load(locked, reload, day) {
                Ok(()) => executor.note(format!("{day}: loaded again, as its files have changed")),
                Err(error) if error.kind == ErrorKind::Refused => refusals.push(format!(
                    "the files of {day} have changed, and `flatload run --date {day}` is refused: {error}"
                )),
                Err(error) => return Err(error),
            }
        }
        for &days in chosen.days.spans() {
            let request = Request { days, ..request };
            load(locked, request, extent.last())?;
            aggregates::compute_outdated(locked, request)?;
        }

        if maintain::is_due(target, &mut locked.main, latest.max(Some(extent.last())))? {
            executor.note(maintain::DUE.into());
        }
        if refusals.is_empty() { Ok(()) } else { Err(Error::refused(refusals.join("\n"))) }
    })
}

/// Plans a whole run without running it. Each of its parts is planned as if it came first.
pub fn whole_plan<'a>(executor: &Executor<'a>, session: &mut Session, request: Request) -> Result<Plan<'a>> {
    let target = executor.target;
    if let Some((_, plan)) = aggregates::plan_only(target, session, request)? {
        return Ok(plan);
    }
    let recent = recent_days(target, session)?;
    let chosen = choose_days(executor, session, request, recent.latest())?;
    let mut actions = Vec::new();
    for &reload in &chosen.reloads {
        actions.extend(plan_load(executor, session, reload, reload.days.start, recent.clone())?.actions);
    }
    for &days in chosen.days.spans() {
        let last_asked = chosen.all_days().extent().unwrap_or(days).last();
        let plan = plan_load(executor, session, Request { days, ..request }, last_asked, recent.clone())?;
        // The load brings the aggregates of its own days up to date.
        let passed_over = match plan.actions.first() {
            Some(Action::Load(schedule)) => days.overlap(DateRange::before(schedule.days.start)),
            _ => Some(days),
        };
        actions.extend(plan.actions);
        if let Some(days) = passed_over {
            actions.extend(aggregates::plan_outdated(target, session, Request { days, ..request })?.actions);
        }
    }
    Ok(Plan { actions })
}

/// The days that a run takes on.
struct ChosenDays<'a> {
    days: Days,
    /// Earlier days whose files have changed since they were loaded. Only `--missing` looks for them.
    reloads: Vec<Request<'a>>,
}

impl ChosenDays<'_> {
    fn all_days(&self) -> Days {
        Days::union(self.reloads.iter().map(|reload| reload.days).chain(self.days.spans().iter().copied()))
    }
}

/// Chooses the requested days, or with `--missing` those that are left to load. `latest` is the latest loaded day of
/// any table.
fn choose_days<'a>(
    executor: &Executor<'a>,
    session: &mut Session,
    request: Request<'a>,
    latest: Option<NaiveDate>,
) -> Result<ChosenDays<'a>> {
    if !request.only_missing {
        return Ok(ChosenDays { days: request.days.into(), reloads: Vec::new() });
    }
    let latest = missing::latest_day(executor.target, session, request, latest)?;
    let days = missing::days_to_load(executor, session, request, latest)?;
    let mut reloads = match latest {
        Some(latest) => changed_days::find(executor, session, request, latest)?,
        None => Vec::new(),
    };
    reloads.retain(|reload| !days.contains(reload.days.start));
    Ok(ChosenDays { days, reloads })
}

/// Plans consecutive days. The first ones are passed over if an earlier try has loaded them.
fn plan_load<'a>(
    executor: &Executor<'a>,
    session: &mut Session,
    request: Request,
    last_asked: NaiveDate,
    recent: RecentDays,
) -> Result<Plan<'a>> {
    let left = match recent.latest() {
        Some(latest) => resume::days_left(executor, session, request, last_asked, latest)?,
        None => Some(request.days),
    };
    let Some(days) = left else { return Ok(Plan::default()) };
    let schedule =
        schedule::of_run(executor, session, Request { days, ..request }, recent, days != request.days)?;
    Ok(Plan { actions: vec![Action::Load(schedule)] })
}

/// Starts the run unless it has no days, and returns their extent.
fn start(locked: &mut LockedRun, days: Days) -> Result<Option<DateRange>> {
    let extent = days.extent();
    locked.executor.events.set_days(days);
    if let Some(extent) = extent {
        locked.start_run(Command::Run, extent, None)?;
    }
    Ok(extent)
}
