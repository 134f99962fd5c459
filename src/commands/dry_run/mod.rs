//! Reads and judges a day's input as its load would, and writes nothing. It follows which members and which keys there
//! are, but not their values.

mod backlog;
mod fact;
mod roster;
mod row_keys;

use chrono::NaiveDate;

pub use self::roster::Roster;
pub use self::row_keys::RowKeys;
use crate::engine::inspect::versions::{Keys, VersionReader, whole_key};
use crate::engine::plan::{Schedule, SourceSchedule};
use crate::engine::runtime::Executor;
use crate::engine::stage::dimension::{closes_absent, reject_uncomputable};
use crate::engine::stage::source_reader::{Intake, Opened, SourceReader};
use crate::engine::validate::row_validator::{RowValidator, Verdict};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::engine::validate::volume_check;
use crate::error::Result;
use crate::journal::{Batch, Load};
use crate::model::{Dimension, Fact, Missing, Value, Warehouse};
use crate::source::{Extract, Row};
use crate::step::StepName;

/// Takes what a dry run finds.
pub trait Audience {
    /// Is called with each row that would be loaded.
    fn see(&mut self, _row: &Row) {}

    /// Is called with the loads of the staging inputs that a query has read.
    fn hear_of_staging(&mut self, _loads: Vec<Load>) {}

    /// Whether a derived table's inputs are loaded already, so that it can be judged like any other.
    fn has_inputs_of(&self, _table: &str) -> bool {
        false
    }

    /// Whether to find out if a derived table's query still has the rows that it takes from elsewhere.
    fn tries_derived(&self) -> bool {
        false
    }

    /// Is called with the verdict on each input, after its rows.
    fn hear(&mut self, verdict: Verdict) -> Result<()>;
}

/// Whether a fact's row is rejected where the dimension lacks its member.
pub fn rejects_strangers(warehouse: &Warehouse, dimension: usize) -> bool {
    let mut lookups = warehouse.facts.iter().flat_map(Fact::lookups);
    !warehouse.dimensions[dimension].infers()
        && lookups.any(|(_, lookup)| lookup.dimension == dimension && lookup.missing == Missing::Reject)
}

/// What is known of a dimension's members. With neither part, every lookup in it passes.
#[derive(Default)]
pub struct KnownMembers<'a> {
    /// The members from day to day, if the dry run applies the dimension's input.
    pub roster: Option<Roster<'a>>,
    /// The table, for the days that the roster does not cover.
    pub stored: Option<VersionReader<'a>>,
    /// Whether only the members that the input names are read from it.
    pub by_name: bool,
}

/// A reader for each table of a schedule, in the same order.
pub struct Readers<'a> {
    pub dimensions: Vec<SourceReader<'a>>,
    pub facts: Vec<SourceReader<'a>>,
}

impl<'a> Readers<'a> {
    pub fn new(schedule: &'a Schedule<'a>, constraints: &TargetConstraints) -> Self {
        let readers = |sources: &'a [SourceSchedule<'a>]| {
            sources.iter().map(|source| SourceReader::new(source, constraints)).collect()
        };
        Self { dimensions: readers(&schedule.dimensions), facts: readers(&schedule.facts) }
    }
}

pub struct DryRun<'a, A> {
    pub executor: &'a Executor<'a>,
    pub audience: A,
    /// In the order of the warehouse's dimensions.
    pub members: Vec<KnownMembers<'a>>,
}

impl<A: Audience> DryRun<'_, A> {
    /// Call it once the `members` are set. A dry run cannot tell which a derived dimension will have.
    pub fn forget_derived(&mut self) {
        let warehouse = self.executor.target.warehouse;
        for (dimension, known) in warehouse.dimensions.iter().zip(&mut self.members) {
            if warehouse.is_derived(&dimension.name) && !self.audience.has_inputs_of(&dimension.name) {
                *known = KnownMembers::default();
            }
        }
    }

    pub fn dimension(&mut self, position: usize, reader: &mut SourceReader, day: NaiveDate) -> Result<()> {
        let executor = self.executor;
        let dimension: &Dimension = &executor.target.warehouse.dimensions[position];
        let is_bounded = reader.volume_check.is_some();
        let mut roster = self.members[position].roster.as_mut();
        each_input(executor, &mut self.audience, reader, day, |audience, mut validator, extract| {
            let key_of = |row: &Row| whole_key(dimension.source.key.iter().map(|&field| row.values[field]));
            if let Some(roster) = roster.as_mut().filter(|roster| roster.awaits_names()) {
                let mut named = Keys::new();
                extract.preview(&[day], |_, row| {
                    named.extend(key_of(&row));
                    executor.interrupt().check()
                })?;
                roster.hold(named)?;
            }
            let held = roster.as_ref().map_or(0, |roster| roster.len());
            let closes_absent = closes_absent(executor, dimension, day, extract, &validator);
            judge_rows(&mut validator, extract, day, audience, |row| {
                let natural_key = Value::packed(dimension.source.key.iter().map(|&field| row.values[field]));
                // A row without its whole key is not in key order, and concerns no member.
                if let Some((roster, key)) = roster.as_mut().zip(key_of(row)) {
                    roster.reach(Some(&key), closes_absent)?;
                }
                if row.is_skipped_update {
                    if roster.as_mut().is_some_and(|roster| roster.has_current(&natural_key)) {
                        row.reject_as_stale();
                    }
                    return Ok(());
                }
                reject_uncomputable(dimension, row, &natural_key);
                roster.as_mut().map_or(Ok(()), |roster| roster.apply(row, &natural_key, day))
            })?;
            let (deleted, passed) =
                roster.as_mut().map_or(Ok((0, 0)), |roster| roster.end_day(day, closes_absent))?;
            audience.hear(validator.verdict())?;
            let check = |members| {
                volume_check::check_deleted(dimension, day, extract.passed_on(day), deleted, members)
            };
            if is_bounded && check(held + passed).is_err() {
                check(held + passed + roster.as_ref().map_or(Ok(0), |roster| roster.count_others())?)?;
            }
            Ok(())
        })
    }
}

/// Has `judge` go through each input that the table has on the day. Only a fact of changes can have several.
fn each_input<A: Audience>(
    executor: &Executor,
    audience: &mut A,
    reader: &mut SourceReader,
    day: NaiveDate,
    mut judge: impl FnMut(&mut A, RowValidator, &mut Extract) -> Result<()>,
) -> Result<()> {
    let schedule = reader.schedule;
    // Its query sees the tables as they are before the load, so its rows cannot be judged.
    let is_derived =
        executor.target.warehouse.is_derived(schedule.table) && !audience.has_inputs_of(schedule.table);
    if is_derived
        && (executor.target.warehouse.is_wholly_derived(schedule.table) || !audience.tries_derived())
    {
        return Ok(());
    }
    let mut files: Vec<_> = schedule.files_on(day).map(Some).collect();
    if files.is_empty() && schedule.has_input_on(day) {
        files.push(None);
    }
    let intake = Intake::new(executor, None);
    for file in files {
        let opened = reader.open(&intake, day, file);
        audience.hear_of_staging(intake.staging.take_loads());
        opened?;
        executor.timed(schedule.table, StepName::CheckInput, |_| {
            match reader.judge(executor, Batch::ANY, day)?.filter(|_| !is_derived) {
                Some(Opened { validator, extract, .. }) => judge(audience, validator.only_judging(), extract),
                None => Ok(()),
            }
        })?;
    }
    Ok(())
}

/// Judges a day's rows and rejects those with problems. `judge` adds the problems that a row has with other rows.
fn judge_rows(
    validator: &mut RowValidator,
    extract: &mut Extract,
    day: NaiveDate,
    audience: &mut impl Audience,
    mut judge: impl FnMut(&mut Row) -> Result<()>,
) -> Result<()> {
    extract.each_row(day, |mut row| {
        validator.executor.interrupt().check()?;
        if !validator.admit(&mut row)? {
            return judge_filtered(validator, row, day, &mut judge);
        }
        judge(&mut row)?;
        if !row.problems.is_empty() {
            return validator.reject(&row.into());
        }
        audience.see(&row);
        Ok(())
    })
}

/// An update that `filter` leaves out is rejected if `judge` finds its key loaded.
fn judge_filtered(
    validator: &mut RowValidator,
    mut row: Row,
    day: NaiveDate,
    judge: &mut impl FnMut(&mut Row) -> Result<()>,
) -> Result<()> {
    if !row.is_skipped_update {
        return Ok(());
    }
    if validator.is_of_another_day(&row, day) {
        return validator.reject_unreached(row);
    }
    row.problems.clear();
    judge(&mut row)?;
    if row.problems.is_empty() { Ok(()) } else { validator.reject_filtered(&row.into()) }
}
