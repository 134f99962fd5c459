//! The baseline: the rows that tables held before flatload first loaded them, recorded as loads without input.
//!
//! These loads belong to no batch, so `rollback` has nothing of them to undo.

use std::time::Instant;

use chrono::NaiveDate;
use serde::Serialize;

use crate::db::{End, Filter, Select, Session, Table, Totals, query_totals, tables};
use crate::engine::inspect::catalog::possible_days;
use crate::engine::plan::RollupPlan;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::journal::{BASELINE, Batch, Command, Counts, Journal, Load, LoadRecord, LoadState, Watermark};
use crate::model::{Column, DateRange, Days, Dimension, FIRST_DAY, Fact, OPEN, UNKNOWN_KEY, Value};
use crate::step::StepName;

/// The most loads that are written to the journal in one go.
const LOADS_AT_ONCE: usize = 1000;

/// What has been recorded as one table's baseline.
#[derive(Clone, Serialize)]
pub struct Recorded {
    pub table: String,
    pub rows: u64,
    /// None if the rows of an earlier baseline are gone.
    pub days: Option<DateRange>,
}

pub struct Baseline {
    /// The tables whose rows are not as the journal has them, each with its loads in the order of their days.
    tables: Vec<(String, Vec<Load>)>,
    /// For each rollup, the days of the periods that can no longer be computed, because their facts are gone.
    unreached: Vec<(String, Days)>,
    started: Instant,
}

/// Whether some table may need a baseline. It reads next to nothing, and takes no lock.
pub fn may_be_due(target: Target, session: &mut Session) -> Result<bool> {
    let Target { warehouse, journal, .. } = target;
    let has_journal = journal.exists(session)?;
    for (table, _) in warehouse.sources() {
        if !session.has_table(table)? || has_journal && journal.has_loaded(session, table)? {
            continue;
        }
        let filters = warehouse.dimensions.iter().find(|dimension| dimension.name == table).map(real_members);
        let has_rows = session.integer(&session.dialect().any_row(table, filters.as_slice()))?.is_some();
        // An empty table may still have an earlier baseline, which is then out of date.
        if has_rows || has_journal && journal.newest(session, table)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The last day of any fact's or dimension's baseline, if that is `day` or later.
pub fn end_since(target: Target, session: &mut Session, day: NaiveDate) -> Result<Option<NaiveDate>> {
    let mut last = None;
    for (table, _) in target.warehouse.sources() {
        last = last.max(target.journal.baseline_end(session, table, day)?);
    }
    Ok(last)
}

/// Warns the first run of a warehouse whose tables were filled after its `init`.
pub fn warn_if_lacking(executor: &Executor, session: &mut Session) -> Result<()> {
    for Fact { name, .. } in &executor.target.warehouse.facts {
        if session.has_table(name)? && session.integer(&session.dialect().any_row(name, &[]))?.is_some() {
            executor.warn(format!(
                "{name} has rows that the journal does not know; `flatload init` records them as its baseline, but only \
                 before the first load, or after a `rollback` of it"
            ));
        }
    }
    Ok(())
}

fn real_members(dimension: &Dimension) -> Filter<'_> {
    Filter::IsNot(&dimension.surrogate_key, UNKNOWN_KEY.into())
}

impl Baseline {
    /// Reads the whole of each table that flatload has not loaded. A table with an earlier baseline is read too, since its
    /// former loader may have gone on since then.
    pub fn take(executor: &Executor, session: &mut Session) -> Result<Self> {
        let Target { warehouse, journal, .. } = executor.target;
        let mut baseline = Self { tables: Vec::new(), unreached: Vec::new(), started: Instant::now() };
        let mut facts_end = None;
        for fact in &warehouse.facts {
            let last_day = if journal.has_loaded(session, &fact.name)? {
                journal.baseline_end(session, &fact.name, FIRST_DAY)?
            } else {
                baseline.take_fact(executor, session, fact)?
            };
            facts_end = facts_end.max(last_day);
        }
        for dimension in &warehouse.dimensions {
            if !journal.has_loaded(session, &dimension.name)? {
                let step = (dimension.name.as_str(), StepName::TakeBaseline);
                let load = executor.timed_on(session, step, |session, _| {
                    load_of_members(executor.target, session, dimension, facts_end)
                })?;
                baseline.add_if_changed(journal, session, &dimension.name, Vec::from_iter(load))?;
            }
        }
        Ok(baseline)
    }

    /// Reads a fact and its aggregates. Returns the last day on which the fact has rows.
    fn take_fact(
        &mut self,
        executor: &Executor,
        session: &mut Session,
        fact: &Fact,
    ) -> Result<Option<NaiveDate>> {
        let Target { warehouse, journal, .. } = executor.target;
        let summed: Vec<_> = fact.summed_columns().map(|position| fact.columns[position].clone()).collect();
        let loads = loads_by_day(executor, session, &fact.name, fact.date_column(), &summed)?;
        let first_day = loads.first().map(|load| load.day);
        let last_day = loads.last().map(|load| load.day);
        self.add_if_changed(journal, session, &fact.name, loads)?;
        for aggregate in fact.summaries() {
            if journal.has_loaded(session, &aggregate.name)? {
                continue;
            }
            let plan = RollupPlan::new(session.dialect(), warehouse, fact, aggregate);
            let loads = loads_by_day(executor, session, &aggregate.name, plan.date(), &plan.summed())?;
            if !aggregate.is_staged() && !loads.is_empty() {
                let days = unreached(session, &plan, &loads, first_day)?;
                self.unreached.push((aggregate.name.clone(), days));
            }
            self.add_if_changed(journal, session, &aggregate.name, loads)?;
        }
        Ok(last_day)
    }

    /// Adds the table unless the journal has just these loads for it already.
    fn add_if_changed(
        &mut self,
        journal: &Journal,
        session: &mut Session,
        table: &str,
        loads: Vec<Load>,
    ) -> Result<()> {
        let recorded = journal.current_loads(session, table, DateRange::ALL)?;
        let mut is_same = recorded.len() == loads.len();
        for (old, new) in recorded.iter().rev().zip(&loads) {
            is_same = is_same && is_record_of(journal, session, old, new)?;
        }
        if !is_same {
            self.tables.push((table.to_owned(), loads));
        }
        Ok(())
    }

    /// Writes the baseline to the journal, in place of an earlier one. Call it inside a transaction.
    pub fn record(self, target: Target, session: &mut Session) -> Result<Vec<Recorded>> {
        let Target { warehouse, journal, .. } = target;
        let extent = |loads: &[Load]| loads.iter().map(|load| load.day).collect::<Days>().extent();
        for (table, days) in &self.unreached {
            journal.set(session, Watermark::Unreached(table), days)?;
        }
        for (table, _) in &self.tables {
            journal.mark_loads(
                session,
                (table, DateRange::ALL),
                &[],
                [LoadState::Published, LoadState::Undone],
            )?;
        }
        if let Some(days) = Days::union(self.tables.iter().filter_map(|(_, loads)| extent(loads))).extent() {
            journal.watermarks(session)?.require_no_replay()?;
            // These rows may point at members that earlier runs brought, so those runs can no longer be rolled back.
            journal.make_final(session, 0)?;
            let run = journal.start_run(
                session,
                (target.warehouse, target.strategy),
                Command::Baseline,
                days,
                None,
            )?;
            let batch = Batch { run, number: BASELINE, days };
            for loads in self.tables.iter().flat_map(|(_, loads)| loads.chunks(LOADS_AT_ONCE)) {
                journal.record_loads(session, warehouse, batch, loads, |_| LoadState::Published)?;
            }
            journal.finish_run(session, run, self.started.elapsed(), None)?;
        }
        let recorded = self.tables.iter().map(|(table, loads)| Recorded {
            table: warehouse.declared_name(table).to_owned(),
            rows: loads.iter().map(|load| load.counts.loaded).sum(),
            days: extent(loads),
        });
        Ok(recorded.collect())
    }
}

/// The days up to the end of the rollup's last period whose facts are gone, wholly or in part. Computing those periods
/// again would lose the rollup's rows.
fn unreached(
    session: &mut Session,
    plan: &RollupPlan,
    loads: &[Load],
    first_fact: Option<NaiveDate>,
) -> Result<Days> {
    let mut covered = first_fact.unwrap_or(OPEN);
    if let Some(period) = first_fact.map(|day| plan.aggregate.period.around(day)) {
        let is_cut = period.start < covered && {
            let state = session.describe(&plan.table.name)?.unwrap_or_default();
            !session.collect(&plan.wrong_groups(&state, period), |_| Some(()))?.is_empty()
        };
        covered = if is_cut { period.end } else { period.start };
    }
    let last = loads.iter().rfind(|load| load.day < covered);
    Ok(Days::union(last.map(|load| DateRange::before(plan.aggregate.period.around(load.day).end))))
}

fn is_record_of(journal: &Journal, session: &mut Session, old: &LoadRecord, new: &Load) -> Result<bool> {
    Ok((old.day, old.held, &old.keys) == (new.day, new.counts.loaded, &new.keys)
        && journal.sums(session, &new.table, old)? == new.sums.iter().cloned().collect())
}

/// Gives a load for each day that has rows. Days in the future are left out, since after one stray row far ahead every
/// real day would count as an older one.
fn loads_by_day(
    executor: &Executor,
    session: &mut Session,
    table: &str,
    date: &Column,
    summed: &[Column],
) -> Result<Vec<Load>> {
    let all = possible_days(session, table, date)?.into();
    let query = session.dialect().totals_by_day(table, date, summed, &[Filter::On(date, &all)]);
    let mut days = executor
        .timed_on(session, (table, StepName::TakeBaseline), |session, _| query_totals(session, &query))?;
    let future = days.split_off(&DateRange::day(executor.target.warehouse.timezone.today()).end);
    if !future.is_empty() {
        let days: Days = future.into_keys().collect();
        executor
            .warn(format!("{table}: its rows of {days} lie in the future, and are not part of the baseline"));
    }
    let load = |(day, totals): (NaiveDate, Totals)| Load::of_totals(table, day, summed, totals);
    Ok(days.into_iter().map(load).collect())
}

/// Gives one load that stands for all rows of the dimension. Its day is the facts' last day or the day of the
/// dimension's last change, whichever is later.
fn load_of_members(
    target: Target,
    session: &mut Session,
    dimension: &Dimension,
    facts_end: Option<NaiveDate>,
) -> Result<Option<Load>> {
    let table = tables::dimension(dimension);
    let members = real_members(dimension);
    let rows = session.integer(&session.dialect().count_by(&table.name, &[], &[members]))?;
    let Some(rows) = rows.filter(|rows| *rows > 0).map(i64::unsigned_abs) else { return Ok(None) };
    let table = session.describe(&table.name)?.unwrap_or_default().adopt(table);
    let changed = last_change(session, &table)?;
    // Tomorrow is allowed, since a loader that ends a version with today has begun the next one tomorrow.
    if let Some(day) = changed.filter(|day| *day > DateRange::day(target.warehouse.timezone.today()).end) {
        let cause = format!(
            "{} has a version that begins or ends on {day}, in the future, which a load would take for one of its own",
            table.name
        );
        return Err(Error::invalid(cause)
            .with_remedy("if that day marks current versions, make it the `open` of `versions`"));
    }
    let Some(day) = facts_end.max(changed) else { return Ok(None) };
    let next = highest(session, &table, &dimension.surrogate_key, &[members], |key| key.as_int())?;
    let next = next.unwrap_or(0).max(0).saturating_add(1);
    let counts = Counts { read: rows, loaded: rows, ..Counts::default() };
    // The load gives out no keys, so that no member counts as new on its day.
    Ok(Some(Load { keys: Some(next..next), ..Load::new(&table.name, day, None, counts) }))
}

/// The latest day on which a version began, or ceased to be valid.
fn last_change(session: &mut Session, table: &Table) -> Result<Option<NaiveDate>> {
    let Some(versions) = &table.versions else { return Ok(None) };
    let [from, to] = [&versions.from, &versions.to].map(|column| column.name.as_str());
    // A first version often starts on the earliest day that its server knows.
    let first = DateRange::day(possible_days(session, &table.name, &versions.to)?.start).end;
    let is_real = |name| Filter::AtLeast(name, versions.stored_start(first));
    let begun = highest(session, table, from, &[is_real(from)], |from| from.as_day())?;
    let closed = [is_real(to), Filter::Ends(versions, End::Before(OPEN))];
    let ended = highest(session, table, to, &closed, |to| Some(versions.days(Value::Null, to)[1]))?;
    Ok(begun.max(ended))
}

fn highest<T>(
    session: &mut Session,
    table: &Table,
    column: &str,
    filters: &[Filter],
    read: impl Fn(Value) -> Option<T>,
) -> Result<Option<T>> {
    let select = Select { columns: &[column], filters, newest_first: &[column], limit: Some(1) };
    Ok(session.collect(&session.dialect().select(table, select), |row| read(row[0]))?.pop())
}
