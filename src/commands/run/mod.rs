//! The `run` command: it chooses the days that are left to load, plans their load, and runs that plan.

mod aggregates;
pub mod catch_up;
mod changed_days;
pub mod check;
mod history;
mod missing;
pub mod pending;
pub mod query_order;
pub mod redefinition;
pub mod resume;
pub mod schedule;

use chrono::NaiveDate;

use self::catch_up::CatchUp;
use self::changed_days::Reload;
use self::query_order::require_known_reads;
use crate::commands::maintain;
use crate::db::Session;
use crate::engine::exec;
use crate::engine::exec::after_load;
use crate::engine::exec::locked_run::{self, Access, LockedRun};
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::plan::{Action, Plan, RecentDays, Request};
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Command;
use crate::model::{DateRange, Days};

/// Loads the requested days under the writer lock. The report is of use after a failure too.
pub fn load(target: Target, request: Request, observer: Observer) -> (Report, Result<()>) {
    if let Err(error) = request.tables.require_known(target.warehouse) {
        return (Report::of(target.warehouse), Err(error));
    }
    locked_run::command(target, observer, Access::Write, |locked| {
        let executor = locked.executor;
        require_known_reads(target, &mut locked.main, |table| request.takes(target.warehouse, table))?;
        after_load::run(locked)?;
        let (computed, of_aggregates) = aggregates::plan_named(target, &mut locked.main, request)?;
        let recent = recent_days(target, &mut locked.main)?;
        let latest = recent.latest();
        let chosen = choose_days(executor, &mut locked.main, request, latest)?;
        let mut catch_up = CatchUp::new(target, request);
        let due = catch_up.days(target, &mut locked.main)?;
        let all_days = [&chosen.all_days(), &computed, &due].map(|days| days.spans().to_vec());
        let Some(extent) = start(locked, Days::union(all_days.concat()))? else {
            return catch_up.finish(locked, &chosen.days);
        };
        if let Some(left_out) = request.tables.note_on_dependants(target.warehouse) {
            executor.note(left_out);
        }
        // Loading what is due changes the recent days.
        let recent = due.is_empty().then_some(recent);
        let loaded = load_chosen(locked, request, &chosen, &mut catch_up, recent)
            .and_then(|()| exec::run(locked, &of_aggregates));
        // What is due does not depend on a day that is refused, and what that day's run has committed must be followed.
        if loaded.as_ref().is_err_and(|error| error.kind != ErrorKind::Refused) {
            return loaded;
        }
        catch_up.load(locked)?;
        catch_up.finish(locked, &chosen.days)?;
        if loaded.is_ok()
            && let Some(due) =
                maintain::due::after_load(target, &mut locked.main, latest.max(Some(extent.last())))?
        {
            executor.note(due.to_string());
        }
        loaded
    })
}

/// `recent` are the loaded days, unless those may change before the first part is planned.
fn load_chosen(
    locked: &mut LockedRun,
    request: Request,
    chosen: &ChosenDays,
    catch_up: &mut CatchUp,
    mut recent: Option<RecentDays>,
) -> Result<()> {
    let executor = locked.executor;
    let target = executor.target;
    let asked = chosen.days.extent();
    if let Some(asked) = asked {
        if recent.is_none() {
            catch_up.load_dimensions_before(locked, asked.start)?;
        }
        if request.only_missing {
            catch_up.require_no_late_dimension(target, &mut locked.main, asked)?;
        }
    }
    // Each part is planned in its turn, since it starts from what the parts before it have loaded.
    let mut load = |locked: &mut LockedRun, request: Request, last_asked: NaiveDate| {
        let recent = recent.take().map_or_else(|| recent_days(target, &mut locked.main), Ok)?;
        let plan = plan_load(executor, &mut locked.main, request, last_asked, recent)?;
        exec::run(locked, &plan)
    };
    for reload in &chosen.reloads {
        let day = reload.day;
        match load(locked, reload.request(request), day) {
            Ok(()) => executor.note(format!("{day}: loaded again, as its files have changed")),
            // A changed day that is refused must not keep the new days from loading.
            Err(error) if error.kind == ErrorKind::Refused => locked.setbacks.push(Error::refused(format!(
                "the files of {day} have changed, and `flatload run --date {day}` is refused: {error}"
            ))),
            Err(error) => return Err(error),
        }
    }
    for &days in chosen.days.spans() {
        let request = Request { days, ..request };
        load(locked, request, asked.unwrap_or(days).last())?;
        aggregates::compute_outdated(locked, request)?;
    }
    Ok(())
}

/// Plans a whole run without running it. Each of its parts is planned as if it came first.
pub fn whole_plan<'a>(executor: &Executor<'a>, session: &mut Session, request: Request) -> Result<Plan<'a>> {
    let target = executor.target;
    let recent = recent_days(target, session)?;
    let chosen = choose_days(executor, session, request, recent.latest())?;
    let [before, after] = CatchUp::new(target, request).plans(executor, session, &chosen.all_days())?;
    let mut actions = before.actions;
    for reload in &chosen.reloads {
        actions.extend(
            plan_load(executor, session, reload.request(request), reload.day, recent.clone())?.actions,
        );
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
    actions.extend(aggregates::plan_named(target, session, request)?.1.actions);
    actions.extend(after.actions);
    Ok(Plan { actions })
}

/// The days that a run takes on.
#[derive(Default)]
struct ChosenDays {
    days: Days,
    /// Earlier days whose files have changed since they were loaded. Only `--missing` looks for them.
    reloads: Vec<Reload>,
}

impl ChosenDays {
    fn all_days(&self) -> Days {
        Days::union(
            self.reloads
                .iter()
                .map(|reload| DateRange::day(reload.day))
                .chain(self.days.spans().iter().copied()),
        )
    }
}

/// Chooses the requested days, or with `--missing` those that are left to load. `latest` is the latest loaded day of
/// any table.
fn choose_days(
    executor: &Executor,
    session: &mut Session,
    request: Request,
    latest: Option<NaiveDate>,
) -> Result<ChosenDays> {
    let warehouse = executor.target.warehouse;
    if !warehouse.sources().any(|(table, _)| request.takes(warehouse, table)) {
        return Ok(ChosenDays::default());
    }
    if !request.only_missing {
        return Ok(ChosenDays { days: request.days.into(), reloads: Vec::new() });
    }
    if request.days.start == DateRange::ALL.start
        && !warehouse.sources().any(|(_, source)| source.has_dated_files())
    {
        // Without files or a range, only the journal can name days.
        if executor.target.journal.due(session, DateRange::ALL)?.is_empty() {
            return Err(Error::invalid(
                "no source has {date} in its path to show which days have come; add --from and --to",
            ));
        }
        return Ok(ChosenDays::default());
    }
    let latest = missing::latest_day(executor.target, session, request, latest)?;
    let days = missing::days_to_load(executor, session, request, latest)?;
    let mut reloads = match latest {
        Some(latest) => changed_days::find(executor, session, request, latest)?,
        None => Vec::new(),
    };
    reloads.retain(|reload| !days.contains(reload.day));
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
