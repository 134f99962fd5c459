//! Which input a run applies on which day, and what it refuses before it reads any.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::pending::{pending, require_name_order};
use super::{Request, redefinition};
use crate::commands::baseline;
use crate::db::Session;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::runtime::{Executor, Target};
use crate::engine::stage::loader::Feeds;
use crate::engine::stage::source_reader::{Feed, Schedule};
use crate::error::{Error, Result};
use crate::journal::Watermarks;
use crate::model::{DateRange, Days, Dimension, Fact, Input, Source};
use crate::source::Delivery;

/// Where earlier days of the command are loaded already, it `is_resumed`.
pub fn feeds<'a>(
    executor: &Executor<'a>,
    main: &mut Session,
    request: Request,
    latest: Option<NaiveDate>,
    is_resumed: bool,
) -> Result<Feeds<'a>> {
    let Target { warehouse, journal, .. } = executor.target;
    request.require_no_future_day(warehouse)?;
    if latest.is_none() {
        baseline::warn_if_lacking(executor, main)?;
    }
    let watermarks = journal.watermarks(main)?;
    let undeclared = Undeclared::read(executor.target, main)?;
    // Without a day that is loaded already, there is nothing to ask the journal about.
    let latest = latest.filter(|latest| request.days.start <= *latest);
    let mut feeds = Feeds { dimensions: Vec::new(), facts: Vec::new() };
    for fact in &warehouse.facts {
        let mut feed = if request.takes(warehouse, &fact.name) {
            fact_feed(executor, main, fact, request, &watermarks, latest.is_some())?
        } else {
            Feed::of_fact(fact, request, Schedule::never())
        };
        feed.may_be_empty |= is_resumed && fact.is_resent();
        feeds.facts.push(feed);
    }
    for (position, dimension) in warehouse.dimensions.iter().enumerate() {
        let of_others = undeclared.last_day_of_facts(executor.target, main, &dimension.name)?;
        let of_others = of_others.filter(|last| request.days.start <= *last);
        let horizon = latest
            .map_or(Ok(None), |latest| horizon(executor.target, main, position, latest))?
            .max(of_others);
        let mut applied = None;
        if request.takes(warehouse, &dimension.name) {
            applied = days_to_apply(executor, main, dimension, request, horizon)?;
        }
        let mut feed = Feed::of_dimension(dimension, request, Days::union(applied));
        feed.horizon = horizon;
        feed.has_other_facts = of_others.is_some() && of_others == horizon;
        if let Some(days) = applied.filter(|days| Some(days.start) <= horizon) {
            feed.read_loaded(executor.target, main, Request { days, ..request })?;
        }
        feeds.dimensions.push(feed);
    }
    Ok(feeds)
}

/// `reloads` says whether any of the requested days may be loaded already.
fn fact_feed<'a>(
    executor: &Executor,
    main: &mut Session,
    fact: &'a Fact,
    request: Request,
    watermarks: &Watermarks,
    reloads: bool,
) -> Result<Feed<'a>> {
    let target = executor.target;
    let days = request.days;
    redefinition::require_same_day_boundaries(target, main, fact, request)?;
    if let Some(late_days) = fact.late_days {
        let files = pending(executor, main, fact, days)?;
        if let Some((day, _)) = files.front().filter(|(day, _)| *day < watermarks.undo_from) {
            return Err(Error::refused(format!(
                "{}: `retain_undo` has removed what the changes of {day} would be put in order by; send them \
                 in a file of {} or later",
                fact.name, watermarks.undo_from
            )));
        }
        if reloads {
            redefinition::require_same_changes(target, main, fact, &files, request)?;
            require_name_order(executor, fact, &files)?;
        }
        let there = if fact.source.is_dated { days } else { DateRange::day(days.last()) };
        let found: usize = there.days().map(|day| fact.source.files(day).len()).sum();
        if let passed @ 1.. = found.saturating_sub(files.iter().filter(|(_, path)| path.exists()).count()) {
            executor.note(format!(
                "{}: files of changes that were applied already, and are passed over: {passed}",
                fact.name
            ));
        }
        return Ok(Feed::of_fact(fact, request, Schedule::Changes { late_days, files }));
    }
    // A day that is sent again is written only if it differs.
    if !fact.is_resent() {
        watermarks.require_writable(target.warehouse, &fact.name, &days.into())?;
    }
    let mut feed = Feed::of_fact(fact, request, Schedule::of_fact(fact, days));
    if reloads {
        if !request.drop_corrections {
            let loads = target.journal.current_loads(main, &fact.name, days)?;
            require_uncorrected(
                fact,
                loads.iter().filter(|load| load.changes_day.is_some()).map(|load| load.day),
            )?;
        }
        feed.read_loaded(target, main, request)?;
    }
    Ok(feed)
}

pub fn require_uncorrected(fact: &Fact, corrected: impl Iterator<Item = NaiveDate>) -> Result<()> {
    let days = Days::union(corrected.map(DateRange::day));
    if days.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!(
        "{}: files of changes have corrected {days}, and loading it whole would lose that; if that is meant, pass \
         --drop-corrections",
        fact.name
    )))
}

/// The last day that a dimension or a fact that looks it up has. Only a replay can change what it was before that.
fn horizon(
    target: Target,
    main: &mut Session,
    position: usize,
    latest: NaiveDate,
) -> Result<Option<NaiveDate>> {
    let (Target { warehouse, journal, .. }, dimension) = (target, &target.warehouse.dimensions[position]);
    let own = journal.newest(main, &dimension.name)?;
    let mut last = own.as_ref().map(|load| load.day);
    // An undated file stands through the last day of its command.
    if let Some(load) = own.filter(|_| !dimension.source.is_dated) {
        last = last.max(journal.runs_from(main, load.run)?.pop().map(|run| run.to.min(latest)));
    }
    for fact in warehouse.facts.iter().filter(|fact| fact.looks_up(position)) {
        last = last.max(journal.newest(main, &fact.name)?.map(|load| load.day));
    }
    Ok(last)
}

/// A dimension's baseline may end after that of a fact, as where versions were stamped with the clock. Its input for the days
/// between has not been applied, and cannot be.
fn require_no_skipped_input(
    target: Target,
    main: &mut Session,
    dimension: &Dimension,
    request: Request,
    last: NaiveDate,
) -> Result<()> {
    let Target { warehouse, journal, .. } = target;
    let uses = |fact: &&Fact| {
        fact.lookups().any(|(_, lookup)| warehouse.dimensions[lookup.dimension].name == dimension.name)
    };
    for fact in warehouse.facts.iter().filter(uses).filter(|_| dimension.source.is_dated) {
        let Some(end) = journal.baseline_end(main, &fact.name, DateRange::ALL.start)? else { continue };
        let mut between = request.days.days().filter(|day| end < *day && *day <= last);
        if let Some(day) = between.find(|day| !dimension.source.files(*day).is_empty()) {
            return Err(Error::refused(format!(
                "{}: its baseline reaches {last}, so its input for {day} cannot be applied, though {} ends on {end}; let the \
                 former loader do that day and run `flatload init` again, or move those rows to the input for {}",
                dimension.name,
                fact.name,
                DateRange::day(last).end
            )));
        }
    }
    Ok(())
}

fn days_to_apply(
    executor: &Executor,
    main: &mut Session,
    dimension: &Dimension,
    request: Request,
    horizon: Option<NaiveDate>,
) -> Result<Option<DateRange>> {
    let (Target { warehouse, journal, .. }, Dimension { name, source, .. }) = (executor.target, dimension);
    let (days, is_dated) = (request.days, source.is_dated);
    let mut first = days.start;
    if let Some(horizon) = horizon {
        // The journal cannot tell what the rows were before a day of the baseline, so no input is applied again there.
        if let Some(last) = journal.baseline_end(main, name, days.start)? {
            require_no_skipped_input(executor.target, main, dimension, request, last)?;
            executor.note(format!(
                "{name}: stands as the baseline has it, so its input up to {last} is not applied"
            ));
            first = DateRange::day(last).end;
        }
        let has_new_day = days.last() > horizon;
        if let Some(past) = days.overlap(DateRange { start: first, end: horizon }).filter(|_| is_dated) {
            require_applied(executor, main, dimension, past, horizon)?;
            if !request.is_reload {
                redefinition::require_same_dimension(executor.target, main, dimension, past, request)?;
            }
        }
        // These load a day in several runs, and only the first is for the dimension.
        let is_companion =
            request.only.is_some_and(|only| only != name) || warehouse.facts.iter().any(Fact::takes_changes);
        if !is_dated && request.is_reload {
            return Ok(None);
        }
        if !is_dated && days.last() < horizon {
            if horizon > warehouse.tomorrow() && !request.ignore_bounds {
                return Err(Error::refused(format!(
                    "{name} is loaded up to {horizon}, which is in the future, so its input would never be applied; undo \
                     that load with `flatload rollback`, or to load without the dimension pass --ignore-bounds"
                )));
            }
            executor.note(format!(
                "{name}: its file is not applied, since it shows the present and {horizon} is loaded; to apply it, run \
                 `flatload run --date {horizon} --only {name}`"
            ));
        }
        let mut stands = !is_dated && has_new_day;
        if is_companion && days.contains(horizon) && !stands {
            let newest = journal.newest(main, name)?.filter(|load| load.day == horizon || !is_dated);
            if let Some(load) = newest {
                let input = journal.inputs(main, name, DateRange::day(load.day))?.remove(&load.id());
                let definition = warehouse.definition(name).expect("the dimension is declared");
                let is_as_defined = request.allow_mixed_definitions || load.follows(&definition);
                stands = !source.exists(horizon)
                    || is_as_defined && is_same(executor.target, input.as_ref(), source, horizon);
            }
        }
        first = first.max(if stands { DateRange::day(horizon).end } else { horizon });
    }
    Ok(days.overlap(if is_dated { DateRange::since(first) } else { DateRange::day(first) }))
}

pub fn is_same(target: Target, loaded: Option<&Delivery>, source: &Source, day: NaiveDate) -> bool {
    loaded
        .and_then(Delivery::fingerprint)
        .is_some_and(|then| target.reader().fingerprint(source, day) == Some(then))
}

/// The input that is behind each of a table's loads in force.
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
        let (input, loaded) = (source.name_on(day), applied.get(&day));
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
        return Err(Error::refused(format!(
            "{name}: {input} {problem}, and the days up to {horizon} are built on what the dimension was without it; to \
             load them again in order, run `flatload replay --from {day}`"
        )));
    }
    Ok(())
}
