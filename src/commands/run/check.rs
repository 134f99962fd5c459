//! `run --check`: what a day's input holds, and whether a run would take it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::Serialize;

use super::{Request, schedule};
use crate::commands::dry_run::{Audience, DryRun, KnownMembers, Roster, rejects_strangers};
use crate::engine::inspect::catalog;
use crate::engine::inspect::catalog::RecentDays;
use crate::engine::inspect::versions::Versions;
use crate::engine::runtime::{Executor, Observer, Report, Target};
use crate::engine::stage::loader::Feeds;
use crate::engine::stage::source_reader::{Feed, Schedule};
use crate::engine::validate::row_validator::Verdict;
use crate::engine::validate::volume_check::VolumeCheck;
use crate::error::{Error, Result};
use crate::journal::{Batch, Counts, Rejected};
use crate::model::{Days, Mode, Origin, Source, Warehouse};
use crate::source::{Delivery, Line, Row};

const SHOWN_ROWS: usize = 5;

pub struct Checked {
    pub report: Report,
    pub inputs: Vec<CheckedInput>,
    /// Why a run would stop, for each table that it would stop at.
    pub errors: Vec<Error>,
}

#[derive(Serialize)]
pub struct CheckedInput {
    pub table: String,
    #[serde(flatten)]
    pub input: Delivery,
    #[serde(flatten)]
    pub counts: Counts,
    pub columns: Vec<String>,
    /// The first ones that would be loaded, and the first ones that would not.
    pub rows: Vec<ParsedRow>,
    pub rejects: Vec<Rejected>,
}

#[derive(Serialize)]
pub struct ParsedRow {
    #[serde(flatten)]
    pub line: Line,
    pub values: Vec<Option<String>>,
}

/// `request` is for one day.
pub fn check(target: Target, has_server: bool, request: Request, observer: Observer) -> Checked {
    let executor = Executor::new(target, observer);
    let (inputs, errors) =
        check_day(&executor, has_server, request).unwrap_or_else(|error| (Vec::new(), vec![error]));
    executor.take_steps();
    Checked { report: Report { days: request.days.into(), ..executor.report.into_inner() }, inputs, errors }
}

type Findings = (Vec<CheckedInput>, Vec<Error>);

fn check_day(executor: &Executor, has_server: bool, request: Request) -> Result<Findings> {
    let (target, day) = (executor.target, request.days.start);
    request.require_known_table(target.warehouse)?;
    request.require_no_future_day(target.warehouse)?;
    if !has_server {
        return Ok(without_history(executor, request, "no server is named"));
    }
    let mut session = target.database.session()?;
    let (catalog, findings) = catalog::inspect(target, &mut session, None)?;
    let has_tables = target.warehouse.table_names().all(|table| catalog.contains_key(table));
    if !(target.journal.exists(&mut session)? && has_tables && findings.is_empty()) {
        drop(session);
        return Ok(without_history(
            executor,
            request,
            "the server's tables are not yet those of the warehouse file",
        ));
    }
    let planner = target.planner(&catalog, Batch::ANY);
    executor.limits.learn(planner);
    let latest = RecentDays::read(target, &mut session)?.latest();
    let feeds = schedule::feeds(executor, &mut session, request, latest, false)?;
    let plans = planner.prepare().dimensions;
    let mut members = Vec::new();
    for (plan, feed) in plans.iter().zip(&feeds.dimensions) {
        let versions = Versions { executor, plan };
        let roster = feed.expects(day).then(|| Roster::before(versions, &mut session, day)).transpose()?;
        members.push(KnownMembers { roster, stored: Some(versions) });
    }
    drop(session);
    Ok(rehearse(executor, feeds, members, day))
}

/// A table that is refused does not keep the others from being read.
fn rehearse<'a>(
    executor: &'a Executor<'a>,
    mut feeds: Feeds,
    members: Vec<KnownMembers<'a>>,
    day: NaiveDate,
) -> Findings {
    let warehouse = executor.target.warehouse;
    let audience = Preview { executor, columns: Vec::new(), rows: BTreeMap::new(), inputs: Vec::new() };
    let mut dry_run = DryRun { executor, audience, members };
    let mut errors = Vec::new();
    for (position, (dimension, feed)) in warehouse.dimensions.iter().zip(&mut feeds.dimensions).enumerate() {
        let declared = dimension.treatments.iter().take_while(|treatment| treatment.is_declared()).count();
        dry_run.audience.turn_to(&dimension.source, 0..declared);
        if let Err(error) = dry_run.dimension(position, feed, day) {
            let known = std::mem::take(&mut dry_run.members[position]);
            if known.roster.is_some() && rejects_strangers(warehouse, position) {
                note_unchecked(executor, &dimension.name, "its input is refused");
            }
            errors.push(error);
        }
    }
    for (fact, feed) in warehouse.facts.iter().zip(&mut feeds.facts) {
        let fields = fact.origins.iter().flat_map(|origin| match origin {
            Origin::Field(field) => std::slice::from_ref(field),
            Origin::Lookup(lookup) => &lookup.fields,
        });
        dry_run.audience.turn_to(&fact.source, fields.copied());
        errors.extend(dry_run.fact(fact, feed, day, None).err());
    }
    feeds.note_skipped(executor);
    (dry_run.audience.inputs, errors)
}

fn note_unchecked(executor: &Executor, dimension: &str, why: &str) {
    executor.warn(format!("{dimension}: lookups in it were not checked, as {why}"));
}

/// As for a warehouse with no rows. Only a dimension's snapshot then tells which members there are.
fn without_history(executor: &Executor, request: Request, why: &str) -> Findings {
    let (Warehouse { dimensions, facts, .. }, day) = (executor.target.warehouse, request.days.start);
    let takes = |table: &str| request.takes(executor.target.warehouse, table);
    executor.warn(format!("{why}, so the input is checked as if nothing were loaded"));
    let facts = facts.iter().map(|fact| {
        let schedule = match fact.late_days {
            _ if !takes(&fact.name) => Schedule::never(),
            Some(late_days) => {
                let paths = fact.source.files(day).into_iter().chain(fact.source.lacks(day));
                Schedule::Changes { late_days, files: paths.map(|path| (day, path)).collect() }
            }
            None => Schedule::of_fact(fact, request.days),
        };
        Feed::of_fact(fact, request, schedule)
    });
    let days = |table: &str| Days::union(takes(table).then_some(request.days));
    let own =
        dimensions.iter().map(|dimension| Feed::of_dimension(dimension, request, days(&dimension.name)));
    let mut feeds = Feeds { dimensions: own.collect(), facts: facts.collect() };
    feeds.all().flat_map(|feed| &mut feed.bounds).for_each(|bounds| *bounds = VolumeCheck::without_history());
    let members =
        dimensions.iter().zip(&feeds.dimensions).enumerate().map(|(position, (dimension, feed))| {
            let is_known = dimension.mode == Mode::Snapshot && feed.expects(day);
            let is_needed = rejects_strangers(executor.target.warehouse, position) && takes(&dimension.name);
            if is_needed && !is_known {
                note_unchecked(executor, &dimension.name, "the day has no snapshot of it");
            }
            KnownMembers { roster: is_known.then(|| Roster::empty(dimension, day)), stored: None }
        });
    let members = members.collect();
    rehearse(executor, feeds, members, day)
}

struct Preview<'a> {
    executor: &'a Executor<'a>,
    /// Those of the table in hand, each with its field.
    columns: Vec<(String, usize)>,
    rows: BTreeMap<Line, Vec<Option<String>>>,
    inputs: Vec<CheckedInput>,
}

impl Preview<'_> {
    fn turn_to(&mut self, source: &Source, fields: impl Iterator<Item = usize>) {
        self.columns = fields.map(|field| (source.fields[field].name.clone(), field)).collect();
        // A lookup may read a column that is stored as well.
        let mut shown = BTreeSet::new();
        self.columns.retain(|(name, _)| shown.insert(name.clone()));
        self.rows.clear();
    }
}

impl Audience for Preview<'_> {
    fn see(&mut self, row: &Row) {
        if self.rows.len() < SHOWN_ROWS
            || self.rows.last_key_value().is_some_and(|(last, _)| row.line < *last)
        {
            let values = self.columns.iter().map(|(_, field)| row.values[*field]);
            self.rows.insert(
                row.line,
                values.map(|value| (!value.is_null()).then(|| value.to_string())).collect(),
            );
            if self.rows.len() > SHOWN_ROWS {
                self.rows.pop_last();
            }
        }
    }

    fn hear(&mut self, verdict: Verdict) -> Result<()> {
        self.executor.count_load(&verdict.load);
        verdict.warnings.iter().for_each(|warning| self.executor.warn(warning.clone()));
        let (result, Verdict { load, rejects, .. }) = (verdict.require(None), verdict);
        self.inputs.push(CheckedInput {
            table: load.table,
            input: load.input.unwrap_or_default(),
            counts: load.counts,
            columns: self.columns.iter().map(|(name, _)| name.clone()).collect(),
            rows: std::mem::take(&mut self.rows)
                .into_iter()
                .map(|(line, values)| ParsedRow { line, values })
                .collect(),
            rejects,
        });
        result
    }
}
