//! One dimension through one batch: read its members, apply each day's input, and find the changes.
//!
//! The loader holds all current members, unless the server joins them. They are then sorted on disk, and meet the
//! sorted input a few at a time.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;

use super::changes::{Changes, send};
use super::context::Context;
use super::feed::Feed;
use super::journal::{Command, FormerValue};
use super::members::{Before, Class, Members};
use super::waiting::{Queue, Waiting};
use super::{MemberCounts, Site, bounds};
use crate::db::{Change, Select, Session};
use crate::error::{Error, Result};
use crate::model::{Mode, OPEN, Size, Span, UNKNOWN_KEY, Value, pack, prefix, unpack};
use crate::plan::{Batch, DimensionPlan, Step};
use crate::spill::Spool;

/// How many versions of a joined dimension are held at a time.
const WINDOW: usize = 8;

pub struct DimensionLoad<'a> {
    context: &'a Context<'a>,
    batch: Batch,
    pub plan: &'a DimensionPlan<'a>,
    pub members: Members,
    earlier: Option<EarlierLoads>,
    /// A joined dimension's rows that have not been among the `members` yet.
    waiting: Option<Waiting>,
    changes: Changes,
    /// With the columns of `DimensionPlan::new_keys`.
    new_keys: Spool,
    /// Whether a fact has no input for the batch's first day, and so keeps its rows.
    pub keeps_facts: bool,
    retraction: Retraction,
    /// Of the current members, as the day in hand leaves them, and how many it has closed.
    pub size: Size,
    closed: u64,
    has_changed: bool,
}

/// What the journal says of the earlier loads of the day that is rerun.
struct EarlierLoads {
    day: NaiveDate,
    first_key: i64,
    former: Former,
}

/// Overwritten values by surrogate key, the oldest of a column last.
pub type Former = HashMap<i64, Vec<FormerValue>>;

/// The rows that new input for a loaded day takes away.
#[derive(Default)]
pub struct Retraction {
    pub keys: HashSet<i64>,
    /// The versions that stay, but are no longer valid on the day.
    pub closed: HashSet<i64>,
    /// Earlier days that `rejects retry` has added to since those rows came, and that may point at them.
    pub retried: Vec<Span>,
}

impl<'a> DimensionLoad<'a> {
    /// Unless `members` come from the batch before, call `read` before any input is applied or any key looked up.
    pub fn new(
        context: &'a Context<'a>,
        batch: Batch,
        plan: &'a DimensionPlan,
        members: Option<Members>,
        size: Size,
    ) -> Self {
        let members = members.unwrap_or_else(|| no_members(plan, 0));
        let (earlier, waiting, changes, new_keys, keeps_facts, retraction, closed, has_changed) =
            Default::default();
        Self {
            context,
            batch,
            plan,
            members,
            earlier,
            waiting,
            changes,
            new_keys,
            keeps_facts,
            retraction,
            size,
            closed,
            has_changed,
        }
    }

    /// Fails if a lookup may fall back to a member that is not there.
    pub fn require_unknown(&self) -> Result<()> {
        let Some(query) = self.plan.unknown_member() else { return Ok(()) };
        let missing = || Error::invalid("the unknown member is missing; run `flatload init` to add it");
        self.context
            .site
            .database
            .session()?
            .integer(&query)?
            .map(drop)
            .ok_or_else(|| missing().during(&self.plan.table.name))
    }

    /// Reads the members as they were before the batch. Without input for its first day, that day's
    /// earlier load stands.
    pub fn read(&mut self, has_first_day: bool) -> Result<()> {
        let Self { context, batch, plan, .. } = *self;
        let step = plan.read_members();
        context.timed_on(&mut context.site.database.session()?, (&step.table, step.name), |session, rows| {
            let newest = context.site.journal.newest(session, &step.table)?;
            if has_first_day && newest.as_ref().is_some_and(|newest| newest.day == batch.days.start) {
                (self.earlier, self.changes.is_rerun) = (Some(self.earlier_loads(session)?), true);
            }
            self.members.next_key = match newest.and_then(|newest| newest.keys) {
                Some(keys) => keys.end,
                None => highest_key(session, plan)?.max(0).saturating_add(1),
            };
            self.members.expected = if plan.is_joined { 0 } else { self.size.rows as usize };
            *rows = Some(self.read_rows(session)?);
            self.members.expected = 0;
            Ok(())
        })
    }

    fn earlier_loads(&self, session: &mut Session) -> Result<EarlierLoads> {
        let (journal, table, day) = (self.context.site.journal, &self.plan.table.name, self.batch.days.start);
        let first =
            journal.published(session, table, Span::day(day), None)?.pop().and_then(|first| first.keys);
        let former = by_key(journal.former_values(session, table, Span::day(day), None)?);
        Ok(EarlierLoads { day, first_key: first.map_or(i64::MAX, |keys| keys.start), former })
    }

    fn read_rows(&mut self, session: &mut Session) -> Result<u64> {
        let plan = self.plan;
        let closed_that_day =
            self.earlier.as_ref().filter(|_| plan.dimension.is_versioned()).map(|earlier| earlier.day);
        let mut count = 0;
        let mut queue = plan.is_joined.then(Queue::default);
        for query in closed_that_day
            .map_or_else(|| vec![plan.members()], |day| [OPEN, day].map(|end| plan.versions(end)).into())
        {
            session.query(&query, |row| {
                self.context.interrupt().check()?;
                count += 1;
                let key = row[0].as_int().unwrap_or_default();
                if key == UNKNOWN_KEY {
                    return Ok(());
                }
                self.members.next_key = self.members.next_key.max(key.saturating_add(1));
                match &mut queue {
                    Some(queue) => queue.push(row, plan.dimension.source.key.len()),
                    None => self.add_stored(row),
                }
            })?;
        }
        self.waiting = queue.map(Queue::finish).transpose()?;
        Ok(count)
    }

    fn add_stored(&mut self, row: &[Value]) -> Result<()> {
        let (key, (values, dates)) =
            (row[0].as_int().unwrap_or_default(), row[1..].split_at(self.plan.order.len()));
        let validity = dates.first().and_then(|from| from.as_day().zip(dates[1].as_day()));
        let before = match &self.earlier {
            Some(earlier) if key >= earlier.first_key => Before::Absent,
            Some(earlier) if earlier.former.contains_key(&key) => {
                Before::Other(restored(self.plan, values, &earlier.former[&key])?)
            }
            _ => Before::Current,
        };
        self.members.add_stored(key, values, validity, before);
        Ok(())
    }

    /// Brings in the waiting rows up to those of a member, or all of them. One that cannot change is only counted.
    fn reach(&mut self, natural_key: Option<&[u8]>, day: NaiveDate) -> Result<()> {
        let is_due = |key: &[u8]| !key.is_empty() && natural_key.is_none_or(|limit| key <= limit);
        let changes_only_named = self.earlier.is_none() && self.plan.dimension.mode == Mode::Changes;
        while let Some(waiting) = self.waiting.as_mut().filter(|waiting| is_due(&waiting.key)) {
            if changes_only_named && natural_key != Some(&waiting.key) {
                self.size.rows += 1;
                self.size.bytes += (waiting.row.len() - prefix(&waiting.row, 1).len()) as u64;
                waiting.advance()?;
                continue;
            }
            let (key, row) = (waiting.key.clone(), waiting.row.clone());
            waiting.advance()?;
            self.turn_to(&key, day)?;
            self.add_stored(&unpack(&row).collect::<Vec<_>>())?;
        }
        natural_key.map_or(Ok(()), |key| self.turn_to(key, day))
    }

    /// Between two members, a full window is closed.
    fn turn_to(&mut self, natural_key: &[u8], day: NaiveDate) -> Result<()> {
        let Some(waiting) = self.waiting.as_mut().filter(|waiting| waiting.reached != natural_key) else {
            return Ok(());
        };
        natural_key.clone_into(&mut waiting.reached);
        if self.members.len() >= WINDOW { self.end_day(day) } else { Ok(()) }
    }

    /// Ends the day for the members that are held. Those of a joined dimension are then let go.
    fn end_day(&mut self, day: NaiveDate) -> Result<()> {
        let Self { context, plan, members, .. } = self;
        context.interrupt().check()?;
        self.closed +=
            members.end_day(day, plan.dimension.is_versioned() && plan.dimension.mode == Mode::Snapshot);
        let held = members.current_size();
        self.size = Size { rows: self.size.rows + held.rows, bytes: self.size.bytes + held.bytes };
        if day == self.batch.days.start && (self.earlier.is_some() || self.keeps_facts) {
            for row in members.differences() {
                match row.change {
                    Some(Change::Retract) => drop(self.retraction.keys.insert(row.key)),
                    Some(Change::Close | Change::Insert) if self.keeps_facts && row.valid_to == day => {
                        self.retraction.closed.insert(row.key);
                    }
                    _ => {}
                }
            }
        }
        if plan.is_joined {
            for (natural_key, key) in members.new_keys() {
                self.new_keys.push_row(unpack(natural_key).chain([key.into()]))?;
            }
            self.changes.add(plan, members)?;
            *members = no_members(plan, members.next_key);
        }
        Ok(())
    }

    pub fn apply_day(&mut self, feed: &mut Feed, day: NaiveDate) -> Result<()> {
        let Self { context, plan, .. } = *self;
        let (Some(mut intake), Some(extract)) =
            (feed.intake(context, self.batch.run, day)?, &mut feed.extract)
        else {
            return Ok(());
        };
        let (key_fields, other_fields) = plan.order.split_at(plan.dimension.source.key.len());
        context.timed(&plan.table.name, "compare", |effort| {
            effort.rows = Some(extract.rows_on(day));
            let (mut counts, mut packed, first_key) =
                (MemberCounts::default(), Vec::new(), self.members.next_key);
            (self.size, self.closed) = Default::default();
            extract.each_row(day, |row| {
                intake.tally(&row);
                packed.clear();
                key_fields.iter().for_each(|&field| pack(row.values[field], &mut packed));
                // A row without its whole key is not in key order, and concerns no member.
                if key_fields.iter().all(|&field| !row.values[field].is_null()) {
                    self.reach(Some(&packed), day)?;
                }
                if !row.problems.is_empty() {
                    self.members.shield(&packed);
                    return intake.reject(&row.into());
                }
                let key_length = packed.len();
                other_fields.iter().for_each(|&field| pack(row.values[field], &mut packed));
                match self.members.apply(day, &packed[..key_length], &packed) {
                    Class::New => counts.new += 1,
                    Class::Changed => counts.changed += 1,
                    Class::Unchanged => counts.unchanged += 1,
                }
                context.interrupt().check()
            })?;
            self.reach(None, day)?;
            self.end_day(day)?;
            counts.deleted = self.closed;
            self.has_changed |= counts.changed + counts.deleted > 0;
            intake.load.counts.members = Some(counts);
            intake.load.keys = Some(first_key..self.members.next_key);
            intake.load.set_members(self.size);
            intake.finish()?;
            let limit = plan.dimension.max_deleted.filter(|_| feed.bounds.is_some());
            bounds::check_deleted(limit, day, counts.deleted, self.size.rows + counts.deleted - counts.new)
        })
    }

    /// Makes the partition for a batch of one day, before its facts are sent. Once MariaDB is busy purging after those,
    /// splitting a partition keeps readers out for a second.
    pub fn add_partition_early(&mut self) -> Result<()> {
        self.changes.has_partitions = self.has_changed;
        let step = self.has_changed.then(|| self.plan.add_partitions([self.batch.days.start]));
        self.context.execute_all(&mut self.context.site.database.session()?, step.as_slice())
    }

    /// Call it after the batch's first day.
    pub fn retraction(&mut self) -> Result<Option<Retraction>> {
        let retraction = std::mem::take(&mut self.retraction);
        if retraction.keys.is_empty() {
            return Ok((!retraction.closed.is_empty()).then_some(retraction));
        }
        let (Site { database, journal, .. }, day) = (self.context.site, self.batch.days.start);
        let session = &mut database.session()?;
        let first = journal.published(session, &self.plan.table.name, Span::day(day), None)?.pop();
        let mut runs = journal.runs_from(session, first.map_or(self.batch.run, |load| load.run))?;
        runs.retain(|run| run.command == Command::Retry && run.from < day);
        let retried = runs.iter().map(|run| Span { start: run.from, end: day.min(run.days().end) });
        Ok(Some(Retraction { retried: retried.collect(), ..retraction }))
    }

    /// Tells the server which keys the day has changed, so that it can join facts to a dimension not yet written.
    pub fn stage_keys(&mut self) -> Result<()> {
        let Step { table, name, sql, .. } = self.plan.stage_keys();
        let (context, plan, keys) = (self.context, self.plan, std::mem::take(&mut self.new_keys));
        context.timed_on(&mut context.site.database.session()?, (&table, name), |session, rows| {
            *rows = Some(keys.len());
            sql[..sql.len() - 1].iter().try_for_each(|sql| session.execute(sql).map(drop))?;
            send(context, session, &plan.new_keys, None, &mut keys.into_reader()?)
        })
    }

    /// The batch's changes, and the members if the loader holds them all.
    pub fn finish(mut self) -> Result<(Changes, Option<Members>)> {
        self.changes.add(self.plan, &self.members)?;
        Ok((self.changes, (!self.plan.is_joined).then_some(self.members)))
    }
}

pub fn no_members(plan: &DimensionPlan, next_key: i64) -> Members {
    Members::new(plan.dimension.is_versioned(), plan.dimension.source.key.len(), next_key)
}

fn highest_key(session: &mut Session, plan: &DimensionPlan) -> Result<i64> {
    let key = &[plan.dimension.surrogate_key.as_str()];
    let select = Select { columns: key, newest_first: key, limit: Some(1), ..Select::default() };
    Ok(session.integer(&session.dialect().select(&plan.table, select))?.unwrap_or(0))
}

pub fn by_key(values: Vec<FormerValue>) -> Former {
    let mut former = Former::new();
    values.into_iter().for_each(|value| former.entry(value.surrogate_key).or_default().push(value));
    former
}

/// A member's values with the `former` ones put back, the oldest last.
pub fn restored<'v>(
    plan: &DimensionPlan,
    values: &[Value<'v>],
    former: &'v [FormerValue],
) -> Result<Vec<Value<'v>>> {
    let mut values = values.to_vec();
    for (slot, column) in
        values.iter_mut().zip(plan.order.iter().map(|&position| &plan.dimension.columns[position]))
    {
        if let Some(oldest) = former.iter().rfind(|former| former.column == column.name) {
            let value = oldest
                .value
                .as_deref()
                .map_or(Some(Value::Null), |text| Value::from_plain(text, column.kind));
            *slot = value.ok_or_else(|| {
                Error::invalid(format!("a former value of `{}` is no {}", column.name, column.kind))
            })?;
        }
    }
    Ok(values)
}
