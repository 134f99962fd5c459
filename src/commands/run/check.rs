//! `run --check`: what a day's input holds, and whether a run would take it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::schedule;
use crate::commands::dry_run::{Audience, DryRun, KnownMembers, Readers, Roster, rejects_strangers};
use crate::engine::inspect::catalog;
use crate::engine::inspect::input_size::estimate;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::inspect::versions::VersionReader;
use crate::engine::plan::{Batches, Reading, Request, Schedule};
use crate::engine::runtime::{Events, Executor, Observer, Report, Target};
use crate::engine::validate::row_validator::Verdict;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::engine::validate::volume_check::VolumeCheck;
use crate::error::{Error, Result};
use crate::journal::{Batch, Counts, Load, Rejected};
use crate::model::{Mode, Origin, Source};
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
    /// The first rows that would be loaded.
    pub rows: Vec<ParsedRow>,
    /// The first rows that would be rejected.
    pub rejects: Vec<Rejected>,
}

#[derive(Serialize)]
pub struct ParsedRow {
    #[serde(flatten)]
    pub line: Line,
    pub values: Vec<Option<String>>,
}

/// Reads and judges the input of the one day that `request` names, and changes nothing.
pub fn check(target: Target, has_server: bool, request: Request, observer: Observer) -> Checked {
    let events = Events::new(target.warehouse, observer);
    let executor = Executor::new(target, &events);
    let (inputs, errors) =
        check_day(&executor, has_server, request).unwrap_or_else(|error| (Vec::new(), vec![error]));
    executor.take_steps();
    events.set_days(request.days.into());
    Checked { report: events.into_report(), inputs, errors }
}

type Findings = (Vec<CheckedInput>, Vec<Error>);

fn check_day(executor: &Executor, has_server: bool, request: Request) -> Result<Findings> {
    let target = executor.target;
    let day = request.days.start;
    request.tables.require_known(target.warehouse)?;
    request.require_no_future_day(target.warehouse.tomorrow())?;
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
    let constraints = TargetConstraints::new(planner);
    let recent = recent_days(target, &mut session)?;
    let schedule = schedule::of_run(executor, &mut session, request, recent, false)?;
    let plans = planner.dimensions();
    // The members are read as the load would read them.
    let sizes = catalog::member_sizes(target, &mut session, &catalog, true)?;
    drop(session);
    let mut batches = Batches::new(target.warehouse, target.strategy, &schedule);
    batches.next_turn(&catalog, &sizes, estimate);
    let mut members = Vec::new();
    for (position, (plan, source)) in plans.iter().zip(&schedule.dimensions).enumerate() {
        let versions = VersionReader { executor, plan, members: sizes[position].rows };
        let reading = batches.lookups.as_ref().map_or(Reading::All, |lookups| lookups.reading(position));
        let roster = match reading {
            _ if !source.has_input_on(day) => None,
            Reading::All => {
                Some(Roster::before(versions, &constraints, &mut target.database.session()?, day)?)
            }
            Reading::Named { .. } | Reading::Sorted => {
                Some(Roster::by_name(versions, day, reading == Reading::Sorted)?)
            }
        };
        members.push(KnownMembers { roster, stored: Some(versions), by_name: reading != Reading::All });
    }
    Ok(judge_input(executor, &schedule, Readers::new(&schedule, &constraints), members))
}

/// Judges each table's input. A table that is refused does not keep the others from being read.
fn judge_input<'a>(
    executor: &'a Executor<'a>,
    schedule: &Schedule,
    mut readers: Readers,
    members: Vec<KnownMembers<'a>>,
) -> Findings {
    let day = schedule.days.start;
    let warehouse = executor.target.warehouse;
    for source in
        schedule.sources().filter(|source| warehouse.is_derived(source.table) && source.has_input_on(day))
    {
        executor.warn(format!(
            "{} was not checked, as it reads tables that a run would load first",
            source.table
        ));
    }

    let audience = Preview {
        executor,
        columns: Vec::new(),
        rows: BTreeMap::new(),
        inputs: Vec::new(),
        staged: BTreeSet::new(),
    };
    let mut dry_run = DryRun { executor, audience, members };
    dry_run.forget_derived();
    let mut errors = Vec::new();
    for (position, (dimension, reader)) in
        warehouse.dimensions.iter().zip(&mut readers.dimensions).enumerate()
    {
        let declared = dimension.treatments.iter().take_while(|treatment| treatment.is_declared()).count();
        dry_run.audience.turn_to(&dimension.source, 0..declared);
        if let Err(error) = dry_run.dimension(position, reader, day) {
            let known = std::mem::take(&mut dry_run.members[position]);
            if known.roster.is_some() && rejects_strangers(warehouse, position) {
                note_unchecked(executor, &dimension.name, "its input is refused");
            }
            errors.push(error);
        }
    }
    for (fact, reader) in warehouse.facts.iter().zip(&mut readers.facts) {
        let fields = fact.origins.iter().flat_map(|origin| match origin {
            Origin::Field(field) => std::slice::from_ref(field),
            Origin::Lookup(lookup) => &lookup.fields,
        });
        dry_run.audience.turn_to(&fact.source, fields.copied());
        errors.extend(dry_run.fact(fact, reader, day, None).err());
    }
    schedule.notes_on_skipped_days(schedule.days.end).into_iter().for_each(|note| executor.note(note));
    (dry_run.audience.inputs, errors)
}

fn note_unchecked(executor: &Executor, dimension: &str, why: &str) {
    executor.warn(format!("{dimension}: lookups in it were not checked, as {why}"));
}

/// Judges the input as if the warehouse had no rows. Only a dimension's snapshot then tells which members there are.
fn without_history(executor: &Executor, request: Request, why: &str) -> Findings {
    let warehouse = executor.target.warehouse;
    let day = request.days.start;
    executor.warn(format!("{why}, so the input is checked as if nothing were loaded"));
    let schedule = schedule::without_journal(warehouse, request, schedule::is_expected);
    let mut readers = Readers::new(&schedule, &TargetConstraints::default());
    for reader in readers.dimensions.iter_mut().chain(&mut readers.facts) {
        reader.volume_check = reader.schedule.checks_volume.then(VolumeCheck::without_history);
    }
    let mut members = Vec::new();
    for (position, (dimension, source)) in warehouse.dimensions.iter().zip(&schedule.dimensions).enumerate() {
        let is_known = dimension.mode == Mode::Snapshot && source.has_input_on(day);
        let is_needed = rejects_strangers(warehouse, position) && request.takes(warehouse, &dimension.name);
        if is_needed && !is_known {
            note_unchecked(executor, &dimension.name, "the day has no snapshot of it");
        }
        members.push(KnownMembers {
            roster: is_known.then(|| Roster::empty(dimension, day)),
            ..KnownMembers::default()
        });
    }
    judge_input(executor, &schedule, readers, members)
}

/// Gathers the first rows and the verdict of each input, for the output of `run --check`.
struct Preview<'a> {
    executor: &'a Executor<'a>,
    /// The name and the field of each column of the table that is being read.
    columns: Vec<(String, usize)>,
    rows: BTreeMap<Line, Vec<Option<String>>>,
    inputs: Vec<CheckedInput>,
    /// The staging inputs that have been counted.
    staged: BTreeSet<String>,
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

    fn hear_of_staging(&mut self, loads: Vec<Load>) {
        for load in loads {
            if self.staged.insert(load.table.clone()) {
                self.executor.events.count_load(&load);
            }
        }
    }

    fn hear(&mut self, verdict: Verdict) -> Result<()> {
        self.executor.events.count_load(&verdict.load);
        verdict.warnings.iter().for_each(|warning| self.executor.warn(warning.clone()));
        let result = verdict.require(None);
        let Verdict { load, rejects, .. } = verdict;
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
