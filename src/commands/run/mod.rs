//! The `run` command's course: find the days that are left, and load them batch after batch.

pub mod changed_days;
pub mod check;
pub mod missing;
pub mod pending;
pub mod query_order;
pub mod redefinition;
pub mod resume;
pub mod schedule;

use chrono::NaiveDate;

use self::query_order::require_independent_queries;
use crate::commands::maintain;
use crate::db::design::is_view;
use crate::db::{Session, tables};
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::{Access, LockedRun};
use crate::engine::exec::pipeline::load_batches;
use crate::engine::inspect::catalog::RecentDays;
use crate::engine::publish::commit::commit;
use crate::engine::publish::{outdated, rollups};
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::engine::stage::loader::Feeds;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Command, Counts, Load, LoadState};
use crate::model::{Aggregate, DateRange, Days, Fact, Warehouse, advice};

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub days: DateRange,
    /// Only those of the days that come after the latest loaded one, and have input.
    pub only_missing: bool,
    /// One table, and what goes with it.
    pub only: Option<&'a str>,
    pub allow_empty: bool,
    pub ignore_bounds: bool,
    /// Whether a day that files of changes or `rejects retry` have corrected may be replaced.
    pub drop_corrections: bool,
    /// Whether days that were loaded by another definition may stay as they are.
    pub allow_mixed_definitions: bool,
    /// Whether a replay may take a query's answers for past days, though they differ from those that were loaded.
    pub trust_queries: bool,
    /// Whether it is for a day that the operator has not named, and whose files have changed.
    pub is_reload: bool,
}

impl Request<'_> {
    pub fn of(days: DateRange) -> Self {
        Self {
            days,
            only_missing: false,
            only: None,
            allow_empty: false,
            ignore_bounds: false,
            drop_corrections: false,
            allow_mixed_definitions: false,
            trust_queries: false,
            is_reload: false,
        }
    }

    /// A mistyped year would make every real day an older one.
    pub fn require_no_future_day(self, warehouse: &Warehouse) -> Result<()> {
        let last = self.days.last();
        if last <= warehouse.tomorrow() || self.ignore_bounds {
            return Ok(());
        }
        Err(Error::refused(format!("{last} is in the future; if that is right, pass --ignore-bounds")))
    }

    pub fn require_known_table(self, warehouse: &Warehouse) -> Result<()> {
        let names: Vec<_> = warehouse.table_names().map(|table| warehouse.declared_name(table)).collect();
        match self.only.filter(|only| !names.contains(only)) {
            Some(only) => Err(Error::invalid(format!("there is no table `{only}`; {}", advice(only, names)))),
            None => Ok(()),
        }
    }

    /// A fact brings its dimensions and its aggregates.
    pub fn takes(self, warehouse: &Warehouse, table: &str) -> bool {
        let Some(only) = self.only.filter(|only| *only != table) else { return true };
        warehouse.facts.iter().filter(|fact| fact.name == only).any(|fact| {
            let mut dimensions =
                fact.lookups().map(|(_, lookup)| &warehouse.dimensions[lookup.dimension].name);
            fact.table_names().any(|name| name == table) || dimensions.any(|name| name == table)
        })
    }
}

/// The report is of use after a failure too.
pub fn load(target: Target, request: Request, observer: Observer) -> (Report, Result<()>) {
    if let Err(error) = request.require_known_table(target.warehouse) {
        return (Report::of(target.warehouse), Err(error));
    }
    locked_run::command(target, observer, Access::Write, |locked| {
        let executor = locked.executor;
        let is_loaded = |table: &str| request.takes(target.warehouse, table);
        require_independent_queries(target, &mut locked.main, is_loaded)?;
        for fact in &target.warehouse.facts {
            if let Some(aggregate) = fact.summaries().find(|own| Some(own.declared_name()) == request.only) {
                return compute_again(locked, fact, aggregate, request);
            }
        }
        let mut recent = RecentDays::read(target, &mut locked.main)?;
        let mut days = Days::from(request.days);
        let mut reloads = Vec::new();
        if request.only_missing {
            let latest = missing::latest_day(target, &mut locked.main, request, recent.latest())?;
            days = missing::days_to_load(executor, &mut locked.main, request, latest)?;
            if let Some(latest) = latest {
                reloads = changed_days::find(executor, &mut locked.main, request, latest)?;
                reloads.retain(|reload| !days.contains(reload.days.start));
            }
        }
        let all_days =
            Days::union(reloads.iter().map(|reload| reload.days).chain(days.spans().iter().copied()));
        executor.report.lock().days = all_days.clone();
        let Some(extent) = all_days.extent() else { return Ok(()) };
        locked.start_run(Command::Run, extent, None)?;
        let refusals = reload_changed_days(locked, &reloads, &mut recent)?;
        for &days in days.spans() {
            load_span(locked, Request { days, ..request }, extent.last(), &mut recent)?;
            compute_outdated(locked, Request { days, ..request })?;
        }
        if maintain::is_due(target, &mut locked.main, recent.latest())? {
            executor.note(maintain::DUE.into());
        }
        if refusals.is_empty() { Ok(()) } else { Err(Error::refused(refusals.join("\n"))) }
    })
}

/// Returns the refusals. They must not keep the new days from loading.
fn reload_changed_days(
    locked: &mut LockedRun,
    reloads: &[Request],
    recent: &mut RecentDays,
) -> Result<Vec<String>> {
    let mut refusals = Vec::new();
    for &reload in reloads {
        let day = reload.days.start;
        match load_span(locked, reload, day, recent) {
            Ok(()) => locked.executor.note(format!("{day}: loaded again, as its files have changed")),
            Err(error) if error.kind == ErrorKind::Refused => {
                refusals.push(format!(
                    "the files of {day} have changed, and `flatload run --date {day}` is refused: {error}"
                ));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(refusals)
}

/// The requested days may have been passed over, or left alone, while their aggregates were out of date.
fn compute_outdated(locked: &mut LockedRun, request: Request) -> Result<()> {
    let target = locked.executor.target;
    for fact in target.warehouse.facts.iter().filter(|fact| request.takes(target.warehouse, &fact.name)) {
        for aggregate in fact.summaries() {
            if !is_view(target.database.dialect(), &tables::aggregate(fact, aggregate)) {
                let days =
                    outdated::days_to_compute(target, &mut locked.main, (fact, aggregate), request.days)?;
                compute(locked, aggregate, days)?;
            }
        }
    }
    Ok(())
}

/// An aggregate needs no input: it is computed from what its source holds on the days that its fact has.
fn compute_again(locked: &mut LockedRun, fact: &Fact, aggregate: &Aggregate, request: Request) -> Result<()> {
    let (executor, target) = (locked.executor, locked.executor.target);
    if is_view(target.database.dialect(), &tables::aggregate(fact, aggregate)) {
        let (name, fact) = (&aggregate.name, &fact.name);
        return Err(Error::invalid(format!("{name} is a materialized view, which is refreshed with {fact}")));
    }
    let watermarks = target.journal.watermarks(&mut locked.main)?;
    let loads =
        rollups::source_loads(target, &mut locked.main, (fact, aggregate), request.days, &watermarks)?;
    let mut days = Days::union(loads.iter().map(|load| DateRange::day(load.day)));
    if request.only_missing {
        let has = rollups::current_days(target, &mut locked.main, &aggregate.name, DateRange::ALL)?;
        days = days.within(DateRange::since(watermarks.first_kept(&aggregate.name)));
        days = days.iter().filter(|day| !has.contains(aggregate.period.around(*day).start)).collect();
    }
    executor.report.lock().days = days.clone();
    let Some(extent) = days.extent() else {
        let nothing = Error::refused(format!("{} is not loaded on {}", fact.name, request.days));
        return if request.only_missing { Ok(()) } else { Err(nothing) };
    };
    locked.start_run(Command::Run, extent, None)?;
    compute(locked, aggregate, days)
}

fn compute(locked: &mut LockedRun, aggregate: &Aggregate, days: Days) -> Result<()> {
    let executor = locked.executor;
    let Some(extent) = days.extent() else { return Ok(()) };
    locked.batch(extent, |main, planner| {
        let wanted = || Ok(vec![rollups::request(planner.batch, &aggregate.name, days)]);
        commit(executor, main, planner.batch, Vec::new(), wanted, |_, _| Ok(()))
    })
}

fn load_span(
    locked: &mut LockedRun,
    request: Request,
    last_asked: NaiveDate,
    recent: &mut RecentDays,
) -> Result<()> {
    let (executor, latest) = (locked.executor, recent.latest());
    let left = latest.map_or(Ok(Some(request.days)), |latest| {
        resume::days_left(executor, &mut locked.main, request, last_asked, latest)
    })?;
    let Some(days) = left else { return Ok(()) };
    let feeds = schedule::feeds(
        executor,
        &mut locked.main,
        Request { days, ..request },
        latest,
        days != request.days,
    )?;
    load_feeds(locked, feeds, days, recent)
}

pub fn load_feeds(
    locked: &mut LockedRun,
    mut feeds: Feeds,
    days: DateRange,
    recent: &mut RecentDays,
) -> Result<()> {
    let executor = locked.executor;
    let result = load_batches(locked, &mut feeds, days, recent).and_then(|()| {
        let batch = locked.next_batch(days);
        record_standing(executor, &mut locked.main, batch, &feeds, recent)
    });
    feeds.note_skipped(executor);
    result
}

/// An undated dimension is applied on one day, and stands through the command's last. Where no other
/// table says that this day is loaded, the dimension does, so that the days before it count as older.
fn record_standing(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    feeds: &Feeds,
    recent: &RecentDays,
) -> Result<()> {
    let (Target { journal, warehouse, .. }, last) = (executor.target, batch.days.last());
    let undated = feeds.dimensions.iter().filter(|feed| !feed.source.is_dated && feed.was_opened);
    for feed in undated.filter(|_| recent.latest() < Some(last)) {
        let keys = journal.newest(main, feed.table)?.and_then(|newest| newest.keys);
        let mut load = Load {
            keys: keys.map(|keys| keys.end..keys.end),
            ..Load::new(feed.table, last, None, Counts::default())
        };
        journal.members(main, feed.table)?.into_iter().for_each(|size| load.set_members(size));
        journal.record_loads(main, warehouse, batch, &[load], |_| LoadState::Published)?;
    }
    Ok(())
}
