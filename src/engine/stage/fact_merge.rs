//! Merges a fact's published rows by key with changes: those of a file, or the inverse of those that files have made.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::changed_days::{self, ChangedDay};
use super::fact_rows::{find_key, key_or_reject};
use super::lookups::Dimensions;
use super::merge_join::{KeyGroup, MergeJoin, Side, class};
use super::merged_day::MergedDay;
use super::patched_day::{PatchedDay, read_by_key};
use super::slice_stage::SliceStage;
use crate::db::Session;
use crate::engine::inspect::versions::KEYS_IN_A_QUERY;
use crate::engine::plan::{FactPlan, Planner, Slice};
use crate::engine::runtime::{Executor, Target};
use crate::engine::validate::row_validator::RowValidator;
use crate::engine::validate::stored_times;
use crate::error::{Error, Result};
use crate::journal::{Correction, Corrections, Counts, Load, LoadId, LoadRecord, Rejected};
use crate::model::{DateRange, Operation, Origin, Rows, Value};
use crate::scd::{Class, MemberCounts};
use crate::source::{Extract, Line, Row};
use crate::step::StepName;

/// What goes with a change through the sort.
#[derive(Serialize, Deserialize)]
struct Note {
    line: Line,
    deletes: bool,
    /// The reject, for a change that needs its key to be there.
    if_unknown: Option<Rejected>,
    /// The reject, for an update that `filter` leaves out, and whose key therefore must not be there.
    if_known: Option<Rejected>,
    /// The reject, for a row that must not replace another, since its key may stand for another instant.
    if_replacing: Option<Rejected>,
}

/// Applies one file of changes.
pub struct FactMerge<'a> {
    executor: &'a Executor<'a>,
    planner: Planner<'a>,
    plan: &'a FactPlan<'a>,
    validator: RowValidator<'a>,
    /// The day of the file itself.
    today: NaiveDate,
    changed: Vec<ChangedDay>,
    /// A load for each day that the file names, and last one for its own day.
    loads: Vec<Load>,
    /// The rows to add to the journal's table of corrections.
    entries: Rows,
    /// How many changes a later file has overtaken.
    overtaken: u64,
}

impl<'a> FactMerge<'a> {
    pub fn new(planner: Planner<'a>, plan: &'a FactPlan<'a>, validator: RowValidator<'a>) -> Self {
        Self {
            executor: validator.executor,
            planner,
            plan,
            today: validator.load.day,
            validator,
            changed: Vec::new(),
            loads: Vec::new(),
            entries: Rows::default(),
            overtaken: 0,
        }
    }

    /// Returns the days that change.
    pub fn apply(
        mut self,
        extract: &mut Extract,
        dimensions: Dimensions,
        loads: &mut Vec<Load>,
    ) -> Result<Vec<ChangedDay>> {
        let Self { executor, plan, today, .. } = self;
        let table = &plan.fact.name;
        let mut days = extract.days();
        if days.last() != Some(&today) {
            days.push(today);
        }
        let session = &mut executor.target.database.session()?;
        executor.timed_on(session, (table, StepName::Compare), |session, rows| {
            *rows = Some(extract.rows());
            for day in days {
                let (changes, has_any) = self.read_day(extract, dimensions, day)?;
                self.merge_day(session, changes, has_any, day)?;
            }

            // The load of the file's own day also accounts for the file: its fingerprint, its counts and its rejects.
            let merged = self.loads.pop().expect("the file's own day comes last");
            let was_complete = merged.is_complete;
            let judged = &mut self.validator.load;
            *judged = Load {
                input: judged.input.take(),
                counts: Counts { members: merged.counts.members, ..judged.counts },
                rejects_kept: judged.rejects_kept,
                failed_checks: std::mem::take(&mut judged.failed_checks),
                ..merged
            };
            self.validator.finish(loads)?;
            loads.last_mut().expect("the validator has added it").is_complete &= was_complete;
            loads.append(&mut self.loads);

            session.load(&executor.target.journal.tables.corrections, &self.entries)?;
            if self.overtaken > 0 {
                executor.note(format!(
                    "{table}: changes of {today} that a later day's corrections override: {}",
                    self.overtaken
                ));
            }
            Ok(self.changed)
        })
    }

    /// Returns the day's sound changes as finished rows, and whether any of them passes the filter.
    fn read_day(
        &mut self,
        extract: &mut Extract,
        dimensions: Dimensions,
        day: NaiveDate,
    ) -> Result<(MergeJoin, bool)> {
        let fact = self.plan.fact;
        let warehouse = self.executor.target.warehouse;
        let keys = dimensions.keys_on(day, self.today);
        let mut changes = MergeJoin::new(fact);
        let mut natural_key = Vec::new();
        let mut has_any = false;
        extract.each_row(day, |mut row| {
            self.executor.interrupt().check()?;
            if !self.validator.admit(&mut row)? && !row.is_skipped_update {
                return Ok(());
            }
            let deletes = row.operation == Operation::Delete || row.is_skipped_update;
            let values = fact.origins.iter().enumerate().map(|(position, origin)| match origin {
                Origin::Field(field) => row.values[*field],
                Origin::Lookup(_) if deletes && !fact.key.contains(&position) => Value::Null,
                Origin::Lookup(lookup) => {
                    let found = keys[lookup.dimension]
                        .and_then(|keys| find_key(keys, lookup, &row, &mut natural_key));
                    key_or_reject(warehouse, lookup, found, &mut row, day)
                }
            });
            let values: Vec<_> = values.collect();
            let line = row.line;
            if row.is_skipped_update {
                if self.validator.is_of_another_day(&row, day) {
                    return self.validator.reject_unreached(row);
                }
                row.reject_as_stale();
                let note =
                    Note { line, deletes, if_unknown: None, if_known: Some(row.into()), if_replacing: None };
                return changes.add(Side::Given, &values, &serde_json::to_vec(&note).map_err(damaged)?);
            }
            if !row.problems.is_empty() {
                return self.validator.reject(&row.into());
            }
            has_any = true;
            let mut note = Note { line, deletes, if_unknown: None, if_known: None, if_replacing: None };
            if row.needs_key {
                row.reject(&fact.source.key, Row::unknown_key(day));
                note.if_unknown = Some(row.into());
            } else if row.has_repeated_key {
                row.reject(&fact.source.key, row.repeated_key());
                note.if_replacing = Some(row.into());
            }
            let note = serde_json::to_vec(&note).map_err(damaged)?;
            changes.add(Side::Given, &values, &note)
        })?;
        Ok((changes, has_any))
    }

    fn merge_day(
        &mut self,
        session: &mut Session,
        changes: MergeJoin,
        has_any: bool,
        day: NaiveDate,
    ) -> Result<()> {
        let journal = self.executor.target.journal;
        let FactPlan { fact, staging, .. } = self.plan;
        let earlier = journal.published(session, &fact.name, DateRange::day(day), None)?;
        let mut merged = ChangedDay::Whole(MergedDay::new(staging, day));
        let mut counts = MemberCounts::default();
        let totals = match earlier.first() {
            _ if changes.count == 0 && day != self.today => return Ok(()),
            Some(load) if changes.count == 0 => journal.totals(session, &fact.name, load, &staging.summed)?,
            load => {
                if let Some(load) = load.filter(|load| self.plan.patches(changes.count, load.held))
                    && let Some(patched) = PatchedDay::after(journal, session, staging, load)?
                {
                    merged = ChangedDay::Patched(patched.into());
                }
                stored_times::require_none_on(session, staging, DateRange::day(day))?;
                let corrections = journal.corrections(session, fact, &earlier)?;
                let is_patch = matches!(merged, ChangedDay::Patched(_));
                meet_present_rows(session, self.plan, (day, is_patch), changes, |session, group| {
                    let row = self.merge_key(&group, &corrections, day, &mut counts)?;
                    if self.entries.is_full() {
                        session.load(&journal.tables.corrections, &std::mem::take(&mut self.entries))?;
                    }
                    merged.take(group.present.first().map(Vec::as_slice), row)
                })?;
                merged.totals()
            }
        };
        if !has_any && day != self.today {
            return Ok(());
        }
        // A day that is new gets loads of its aggregates too, even if it has no rows.
        let is_replaced = counts.has_changes() || earlier.is_empty();
        self.loads.push(Load {
            counts: Counts { members: Some(counts), ..Counts::default() },
            held: Some(totals.rows),
            is_complete: self.is_complete(day, &earlier),
            is_replaced,
            changes_day: Some(self.today),
            ..Load::of_totals(&fact.name, day, &staging.summed, totals)
        });
        if is_replaced {
            self.changed.push(merged);
        }
        Ok(())
    }

    /// Tells whether the day is complete. It is not if it has only late rows, and not yet its own file.
    fn is_complete(&self, day: NaiveDate, earlier: &[LoadRecord]) -> bool {
        if day == self.today {
            earlier.iter().all(|load| load.counts.rejected == 0)
        } else {
            earlier.first().map_or(!self.plan.fact.source.is_dated, |load| load.is_complete)
        }
    }

    /// Returns the row that the key is to have, if any.
    fn merge_key<'m>(
        &mut self,
        KeyGroup { key, present, given }: &'m KeyGroup,
        corrections: &Corrections,
        day: NaiveDate,
        counts: &mut MemberCounts,
    ) -> Result<Option<&'m [u8]>> {
        if present.len() > 1 {
            return Err(Error::invalid(format!(
                "the table has several rows with one `key` on {day}, so changes cannot tell them apart"
            )));
        }
        let present = present.first().map(Vec::as_slice);
        let tomorrow = DateRange::day(self.today).end;
        // The input has no two sound rows with one key.
        let Some((row, note)) = given.first() else { return Ok(present) };
        let note: Note = serde_json::from_slice(note).map_err(damaged)?;
        let correction = corrections.get(key);
        let overtaking = correction.filter(|correction| correction.has_any_since(tomorrow));
        let is_there =
            overtaking.map_or(present.is_some(), |correction| correction.before(tomorrow).is_some());
        if let Some(rejected) = note.if_known {
            if present.is_some() && overtaking.is_none() {
                self.validator.reject_filtered(&rejected)?;
            }
            return Ok(present);
        }
        if !is_there && let Some(rejected) = note.if_unknown {
            self.validator.reject(&rejected)?;
            return Ok(present);
        }
        if let Some(rejected) = note.if_replacing
            && overtaking.is_none()
            && present.is_some_and(|present| present != row)
        {
            self.validator.reject(&rejected)?;
            return Ok(present);
        }
        let new = if note.deletes { None } else { Some(row.as_slice()) };
        if day < self.today || correction.is_some() {
            let first = correction.map_or(present, |correction| correction.first.as_deref());
            let load = LoadId::of(self.planner.batch, day);
            Correction::add_to(
                &mut self.entries,
                self.plan.fact,
                load,
                note.line.number,
                [Some(key), first, new],
            );
        }
        self.overtaken += u64::from(overtaking.is_some());
        counts.add(if overtaking.is_some() { Class::Unchanged } else { class(present, new) });
        Ok(if overtaking.is_some() { present } else { new })
    }
}

/// Visits the changes in key order, each with the table's rows that have its key. Unless they are for a patch, it visits the
/// day's other rows too.
fn meet_present_rows(
    session: &mut Session,
    FactPlan { fact, staging, .. }: &FactPlan,
    (day, is_patch): (NaiveDate, bool),
    mut changes: MergeJoin,
    mut visit: impl FnMut(&mut Session, KeyGroup) -> Result<()>,
) -> Result<()> {
    let names: Vec<_> = fact.key.iter().map(|&position| fact.columns[position].name.as_str()).collect();
    if !is_patch || changes.count > KEYS_IN_A_QUERY as u64 && !staging.finds_by(&names) {
        changes.read(Side::Present, session, &staging.rows_on(&staging.table, day))?;
        return changes.each(|group| visit(session, group));
    }
    let mut visit_all = |groups: &mut Vec<KeyGroup>| {
        let keys = groups.iter().map(|group| group.key.clone()).collect();
        read_by_key(session, staging, day, (&names, &keys), |row| {
            let key = Value::packed(fact.key.iter().map(|&position| row[position]));
            if let Ok(at) = groups.binary_search_by(|group| group.key.cmp(&key)) {
                groups[at].present.push(Value::packed(row.iter().copied()));
            }
            Ok(())
        })?;
        groups.drain(..).try_for_each(|group| visit(session, group))
    };
    let mut groups = Vec::new();
    changes.each(|group| {
        groups.push(group);
        if groups.len() < KEYS_IN_A_QUERY { Ok(()) } else { visit_all(&mut groups) }
    })?;
    visit_all(&mut groups)
}

/// Stages the slice's day with the rows that the changes before `first` leave it.
pub fn take_back(
    executor: &Executor,
    planner: Planner,
    slice: &Slice,
    first: NaiveDate,
    loads: &mut Vec<Load>,
) -> Result<Vec<SliceStage>> {
    let Target { database, journal, warehouse, .. } = executor.target;
    let fact = &warehouse.facts[slice.fact];
    let staging = planner.fact(fact).staging;
    let day = planner.batch.days.start;
    let mut session = database.session()?;
    let published = journal.published(&mut session, &fact.name, DateRange::day(day), None)?;
    let mut corrections = journal.corrections(&mut session, fact, &published)?;
    corrections.retain(|_, correction| correction.has_any_since(first));

    let mut merged = MergedDay::new(&staging, day);
    executor.timed_on(&mut session, (&fact.name, StepName::Compare), |session, _| {
        let mut rows = MergeJoin::new(fact);
        rows.read(Side::Present, session, &staging.rows_on(&staging.table, day))?;
        rows.each(|KeyGroup { key, present, .. }| {
            merged.present += present.len() as u64;
            if corrections.contains_key(&key) {
                return Ok(());
            }
            present.iter().try_for_each(|row| merged.push(row))
        })?;
        corrections
            .values()
            .filter_map(|correction| correction.before(first))
            .try_for_each(|row| merged.push(row))
    })?;
    drop(session);

    // A day that had only those changes is left without a load.
    if let Some(earlier) = published.iter().find(|load| load.changes_day < Some(first)) {
        let totals = merged.totals();
        loads.push(Load {
            counts: Counts::default(),
            held: Some(totals.rows),
            is_complete: earlier.is_complete,
            changes_day: earlier.changes_day,
            ..Load::of_totals(&fact.name, day, &staging.summed, totals)
        });
    }
    changed_days::stage(executor, planner, slice.fact, vec![ChangedDay::Whole(merged)])
}

fn damaged(error: serde_json::Error) -> Error {
    Error::failed(format!("a temporary file was damaged while the changes were sorted: {error}"))
}
