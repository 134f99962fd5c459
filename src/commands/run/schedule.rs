//! Which input a run applies on which day, and what it refuses before it reads any.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::pending::{self, require_name_order};
use super::redefinition;
use crate::commands::baseline;
use crate::db::Session;
use crate::engine::inspect::input_size;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::plan::{
    ChangeFiles, DimensionHistory, Inputs, LoadedDays, RecentDays, Request, Schedule, SourceSchedule,
    days_to_apply,
};
use crate::engine::runtime::{Executor, Target};
use crate::engine::validate::reload;
use crate::error::{Error, Result};
use crate::journal::Watermarks;
use crate::model::{DateRange, Days, Dimension, Fact, Input, Source, Warehouse};
use crate::source::Delivery;

/// The schedule of a run. `is_resumed` says whether earlier days of the command are loaded already.
pub fn of_run<'a>(
    executor: &Executor<'a>,
    main: &mut Session,
    request: Request,
    recent: RecentDays,
    is_resumed: bool,
) -> Result<Schedule<'a>> {
    let target = executor.target;
    let warehouse = target.warehouse;
    request.require_no_future_day(warehouse.tomorrow())?;
    if recent.latest().is_none() {
        baseline::warn_if_lacking(executor, main)?;
    }
    let watermarks = target.journal.watermarks(main)?;
    let undeclared = Undeclared::read(target, main)?;
    // Unless a requested day may be loaded already, there is nothing to ask the journal about.
    let latest = recent.latest().filter(|latest| request.days.start <= *latest);

    let mut facts = Vec::new();
    for fact in &warehouse.facts {
        let mut schedule = if !request.takes(warehouse, &fact.name) {
            SourceSchedule::idle(&fact.name, &fact.source, request)
        } else if fact.takes_changes() {
            of_changes(executor, main, fact, request, &watermarks, latest.is_some())?
        } else {
            of_fact(target, main, fact, request, &watermarks, latest.is_some())?
        };
        // A file of many days may have all its rows on those that were passed over.
        schedule.may_be_empty |= is_resumed && matches!(schedule.inputs, Inputs::Whole(_));
        facts.push(schedule);
    }

    let mut dimensions = Vec::new();
    for (position, dimension) in warehouse.dimensions.iter().enumerate() {
        let Dimension { name, source, .. } = dimension;
        let of_other_facts =
            undeclared.last_day_of_facts(target, main, name)?.filter(|last| request.days.start <= *last);
        let declared = match latest {
            Some(latest) => horizon(target, main, position, latest)?,
            None => None,
        };
        let horizon = declared.max(of_other_facts);
        let has_other_facts = of_other_facts.is_some() && of_other_facts == horizon;
        let mut schedule =
            SourceSchedule { horizon, has_other_facts, ..SourceSchedule::idle(name, source, request) };
        if request.takes(warehouse, name)
            && let Some(days) = dimension_days(executor, main, dimension, request, horizon)?
        {
            schedule = schedule.daily(days, |day| is_expected(source, day));
            if Some(days.start) <= horizon {
                schedule.loaded = loaded_input(target, main, (name, source), Request { days, ..request })?;
            }
        }
        dimensions.push(schedule);
    }
    for schedule in dimensions.iter_mut().chain(&mut facts).filter(|own| own.has_input_within(request.days)) {
        schedule.usual_rows = input_size::usual_rows(target, main, schedule)?;
    }
    let left_out = if request.is_reload { Vec::new() } else { request.tables.left_out(warehouse) };
    Ok(Schedule { days: request.days, dimensions, facts, recent, left_out })
}

/// The schedule of a run on a warehouse that has no days yet. `is_expected` says on which days a source has input.
pub fn without_journal<'a>(
    warehouse: &'a Warehouse,
    request: Request,
    is_expected: impl Fn(&Source, NaiveDate) -> bool,
) -> Schedule<'a> {
    let dimensions = warehouse.dimensions.iter().map(|Dimension { name, source, .. }| {
        let idle = SourceSchedule::idle(name, source, request);
        match days_to_apply(
            request.days,
            source.is_dated || warehouse.is_derived(name),
            DimensionHistory::default(),
        ) {
            Some(days) if request.takes(warehouse, name) => idle.daily(days, |day| is_expected(source, day)),
            _ => idle,
        }
    });
    let facts = warehouse.facts.iter().map(|fact| {
        let source = &fact.source;
        if !request.takes(warehouse, &fact.name) {
            return SourceSchedule::idle(&fact.name, source, request);
        }
        if !fact.takes_changes() {
            return SourceSchedule::of_fact(warehouse, fact, request, |day| is_expected(source, day));
        }
        let mut files = ChangeFiles::new();
        for day in pending::file_days(source, request.days).days().filter(|day| is_expected(source, *day)) {
            let mut paths = source.files(day);
            if paths.is_empty() {
                paths.push(source.lacks(day).unwrap_or_else(|| source.name_on(day).into()));
            }
            files.extend(paths.into_iter().map(|path| (day, path)));
        }
        SourceSchedule::of_changes(fact, request, files)
    });
    Schedule {
        days: request.days,
        dimensions: dimensions.collect(),
        facts: facts.collect(),
        recent: RecentDays::default(),
        left_out: Vec::new(),
    }
}

/// Whether the day's input is there, or must be.
pub fn is_expected(source: &Source, day: NaiveDate) -> bool {
    !source.is_optional() || source.exists(day)
}

/// Finds what the requested days hold, and refuses them if a file that they were loaded from has gone.
fn loaded_input(
    target: Target,
    main: &mut Session,
    (table, source): (&str, &Source),
    request: Request,
) -> Result<LoadedDays> {
    let loaded = reload::read_loaded_days(target, main, table, request)?;
    if source.is_dated {
        reload::require_files(&loaded, table, source)?;
    }
    Ok(loaded)
}

/// The schedule of a fact whose days are loaded whole. `reloads` says whether any requested day may be loaded already.
fn of_fact<'a>(
    target: Target,
    main: &mut Session,
    fact: &'a Fact,
    request: Request,
    watermarks: &Watermarks,
    reloads: bool,
) -> Result<SourceSchedule<'a>> {
    redefinition::require_same_day_boundaries(target, main, fact, request)?;
    // A day that is sent again is written only if it differs, so it may well be closed.
    if !fact.is_resent() {
        watermarks.require_writable(target.warehouse, &fact.name, &request.days.into())?;
    }
    let mut schedule =
        SourceSchedule::of_fact(target.warehouse, fact, request, |day| is_expected(&fact.source, day));
    if reloads {
        if !request.drop_corrections {
            let loads = target.journal.current_loads(main, &fact.name, request.days)?;
            require_uncorrected(
                fact,
                loads.iter().filter(|load| load.changes_day.is_some()).map(|load| load.day),
            )?;
        }
        schedule.loaded = loaded_input(target, main, (&fact.name, &fact.source), request)?;
    }
    Ok(schedule)
}

/// The schedule of a fact of changes. `reloads` says whether any requested day may be loaded already.
fn of_changes<'a>(
    executor: &Executor,
    main: &mut Session,
    fact: &'a Fact,
    request: Request,
    watermarks: &Watermarks,
    reloads: bool,
) -> Result<SourceSchedule<'a>> {
    let Fact { name, source, .. } = fact;
    redefinition::require_same_day_boundaries(executor.target, main, fact, request)?;
    let files = pending::pending(executor, main, fact, request.days)?;
    if let Some((day, _)) = files.first()
        && *day < watermarks.undo_from
    {
        let cause =
            format!("{name}: `retain_undo` has removed what the changes of {day} would be put in order by");
        return Err(Error::refused(cause)
            .with_remedy(format!("send them in a file of {} or later", watermarks.undo_from)));
    }
    if reloads {
        redefinition::require_same_changes(executor.target, main, fact, &files, request)?;
        require_name_order(executor, fact, &files)?;
    }
    let found: usize =
        pending::file_days(source, request.days).days().map(|day| source.files(day).len()).sum();
    let applied = found.saturating_sub(files.iter().filter(|(_, path)| path.exists()).count());
    if applied > 0 {
        executor.note(format!(
            "{name}: files of changes that were applied already, and are passed over: {applied}"
        ));
    }
    Ok(SourceSchedule::of_changes(fact, request, files))
}

pub fn require_uncorrected(fact: &Fact, corrected: impl Iterator<Item = NaiveDate>) -> Result<()> {
    let days = Days::union(corrected.map(DateRange::day));
    if days.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{}: files of changes have corrected {days}, and loading it whole would lose that",
        fact.name
    );
    let remedy = "if that is meant, pass --drop-corrections";
    Err(Error::refused(cause).with_remedy(remedy))
}

/// The last day that a dimension or a fact that looks it up has. Only a replay can change what it was before that.
pub fn horizon(
    target: Target,
    main: &mut Session,
    position: usize,
    latest: NaiveDate,
) -> Result<Option<NaiveDate>> {
    let Target { warehouse, journal, .. } = target;
    let dimension = &warehouse.dimensions[position];
    let newest = journal.newest(main, &dimension.name)?;
    let mut last = newest.as_ref().map(|load| load.day);
    // An undated file stands through the last day of its command.
    if !dimension.source.is_dated
        && !warehouse.is_derived(&dimension.name)
        && let Some(load) = newest
    {
        last = last.max(journal.runs_from(main, load.run)?.pop().map(|run| run.to.min(latest)));
    }
    for fact in warehouse.facts.iter().filter(|fact| fact.looks_up(position)) {
        last = last.max(journal.newest(main, &fact.name)?.map(|load| load.day));
    }
    Ok(last)
}

/// Refuses a dimension's input for days that lie after a fact's baseline but within the dimension's. That happens where
/// versions were stamped with the clock. Such input has not been applied, and cannot be.
fn require_no_skipped_input(
    target: Target,
    main: &mut Session,
    dimension: &Dimension,
    request: Request,
    last: NaiveDate,
) -> Result<()> {
    if !dimension.source.is_dated {
        return Ok(());
    }
    let Target { warehouse, journal, .. } = target;
    let uses = |fact: &&Fact| {
        fact.lookups().any(|(_, lookup)| warehouse.dimensions[lookup.dimension].name == dimension.name)
    };
    for fact in warehouse.facts.iter().filter(uses) {
        let Some(end) = journal.baseline_end(main, &fact.name, DateRange::ALL.start)? else { continue };
        let mut between = request.days.days().filter(|day| end < *day && *day <= last);
        if let Some(day) = between.find(|day| !dimension.source.files(*day).is_empty()) {
            let cause = format!(
                "{}: its baseline reaches {last}, so its input for {day} cannot be applied, though {} \
                 ends on {end}",
                dimension.name, fact.name
            );
            let remedy = format!(
                "let the former loader do that day and run `flatload init` again, or move those rows \
                 to the input for {}",
                DateRange::day(last).end
            );
            return Err(Error::refused(cause).with_remedy(remedy));
        }
    }
    Ok(())
}

/// The requested days on which a dimension's input is applied. It refuses input that comes too late for its day.
fn dimension_days(
    executor: &Executor,
    main: &mut Session,
    dimension: &Dimension,
    request: Request,
    horizon: Option<NaiveDate>,
) -> Result<Option<DateRange>> {
    let target = executor.target;
    let Dimension { name, source, .. } = dimension;
    let days = request.days;
    // A derived dimension sees other rows each day, even if its query names no day.
    let is_derived = target.warehouse.is_derived(name);
    let changes_daily = source.is_dated || is_derived;
    let Some(horizon) = horizon else {
        return Ok(days_to_apply(days, changes_daily, DimensionHistory::default()));
    };

    let baseline_end = target.journal.baseline_end(main, name, days.start)?;
    if let Some(last) = baseline_end {
        require_no_skipped_input(target, main, dimension, request, last)?;
        executor
            .note(format!("{name}: stands as the baseline has it, so its input up to {last} is not applied"));
    }
    if source.is_dated {
        let start = baseline_end.map_or(days.start, |last| DateRange::day(last).end);
        if let Some(past) = days.overlap(DateRange { start, end: horizon }) {
            // A derived dimension follows its inputs by itself.
            if !is_derived {
                require_applied(executor, main, dimension, past, horizon)?;
            }
            if !request.is_reload {
                redefinition::require_same_dimension(target, main, dimension, past, request)?;
            }
        }
    } else if request.is_reload {
        return Ok(None);
    } else if days.last() < horizon && !is_derived {
        note_present_is_not_applied(executor, name, request, horizon)?;
    }

    // With `--only` or with files of changes, a day is loaded in several runs, and only the first is for the dimension.
    let is_companion = !request.tables.names(name) || target.warehouse.facts.iter().any(Fact::takes_changes);
    let may_be_rerun = days.contains(horizon) && (source.is_dated || days.last() == horizon);
    let stands = is_companion
        && !is_derived
        && may_be_rerun
        && has_same_input(target, main, dimension, request, horizon)?;
    Ok(days_to_apply(days, changes_daily, DimensionHistory { horizon: Some(horizon), baseline_end, stands }))
}

fn note_present_is_not_applied(
    executor: &Executor,
    name: &str,
    request: Request,
    horizon: NaiveDate,
) -> Result<()> {
    if horizon > executor.target.warehouse.tomorrow() && !request.ignore_bounds {
        let cause = format!(
            "{name} is loaded up to {horizon}, which is in the future, so its input would never be applied"
        );
        let remedy =
            "undo that load with `flatload rollback`, or to load without the dimension pass --ignore-bounds";
        return Err(Error::refused(cause).with_remedy(remedy));
    }
    executor.note(format!(
        "{name}: its file is not applied, since it shows the present and {horizon} is loaded; to apply it, run \
         `flatload run --date {horizon} --only {name}`"
    ));
    Ok(())
}

/// Whether the dimension is loaded for `day`, and nothing has come since that would change it.
fn has_same_input(
    target: Target,
    main: &mut Session,
    dimension: &Dimension,
    request: Request,
    day: NaiveDate,
) -> Result<bool> {
    let Target { warehouse, journal, .. } = target;
    let Dimension { name, source, .. } = dimension;
    let newest = journal.newest(main, name)?;
    let Some(load) = newest.filter(|load| load.day == day || !source.is_dated) else { return Ok(false) };
    let input = journal.inputs(main, name, DateRange::day(load.day))?.remove(&load.id());
    let definition = warehouse.definition(name).expect("the dimension is declared");
    let is_as_defined = request.allow_mixed_definitions || load.follows(&definition);
    Ok(!source.exists(day) || is_as_defined && is_same(target, input.as_ref(), source, day))
}

/// Whether the day's input is the very one that was `loaded`.
pub fn is_same(target: Target, loaded: Option<&Delivery>, source: &Source, day: NaiveDate) -> bool {
    loaded
        .and_then(Delivery::fingerprint)
        .is_some_and(|then| target.reader().fingerprint(source, day, &then) == Some(then))
}

/// The input that each of a table's current loads was read from, by day.
pub fn current_inputs(
    target: Target,
    main: &mut Session,
    table: &str,
    days: DateRange,
) -> Result<HashMap<NaiveDate, Delivery>> {
    let mut inputs = target.journal.inputs(main, table, days)?;
    let loads = target.journal.current_loads(main, table, days)?;
    Ok(loads.iter().filter_map(|load| Some((load.day, inputs.remove(&load.id())?))).collect())
}

/// Refuses input of `past` days that the dimension has not had. A file that was applied need no longer be there.
fn require_applied(
    executor: &Executor,
    main: &mut Session,
    dimension: &Dimension,
    past: DateRange,
    horizon: NaiveDate,
) -> Result<()> {
    let Dimension { name, source, .. } = dimension;
    if source.inputs.iter().any(Input::is_live) {
        executor.note(format!(
            "{name}: stands as it was loaded for {past}, since a query does not show the past"
        ));
        return Ok(());
    }
    let applied = current_inputs(executor.target, main, name, past)?;
    for day in past.days() {
        executor.interrupt().check()?;
        let input = source.name_on(day);
        let loaded = applied.get(&day);
        let problem = match (source.exists(day), loaded) {
            (false, None) if !source.is_optional() => {
                return Err(Error::refused(format!("{name}: {input} is missing")));
            }
            (true, None) => "has not been applied",
            (true, Some(_)) if !is_same(executor.target, loaded, source, day) => {
                "has changed since it was applied"
            }
            _ => continue,
        };
        let cause = format!(
            "{name}: {input} {problem}, and the days up to {horizon} are built on what the dimension \
             was without it"
        );
        let remedy = format!("to load them again in order, run `flatload replay --from {day}`");
        return Err(Error::refused(cause).with_remedy(remedy));
    }
    Ok(())
}
