//! Fills one fact's stage with the days of one batch.

use chrono::NaiveDate;

use super::check::Filled;
use super::fact_merge::FactMerge;
use super::fact_rows::{FactRows, Keys};
use super::fitting;
use super::groups::Groups;
use super::join::JoinedDay;
use super::lookups::Dimensions;
use super::merge_join::{MergeJoin, Side};
use super::source_reader::Feed;
use crate::db::{Totals, TotalsByDay};
use crate::engine::plan::{FactPlan, Planner, Staging};
use crate::engine::publish::prepare::present_rows;
use crate::engine::runtime::Executor;
use crate::engine::runtime::parallel::stream;
use crate::engine::validate::reload::{require_no_undeclared_values, would_be_emptied};
use crate::error::Result;
use crate::model::{DateRange, Rows, Value, unpack};
use crate::scd::MemberCounts;
use crate::spill::Spool;
use crate::step::StepName;

pub struct FactLoad<'a> {
    executor: &'a Executor<'a>,
    planner: Planner<'a>,
    plan: &'a FactPlan<'a>,
    filled: Filled,
    /// Those of a file of changes, which has the batch to itself.
    pieces: Vec<Filled>,
    unsent: Rows,
}

impl<'a> FactLoad<'a> {
    pub fn new(executor: &'a Executor<'a>, planner: Planner<'a>, plan: &'a FactPlan<'a>) -> Self {
        let filled = Filled { groups: Groups::for_plan(plan), ..Filled::default() };
        Self { executor, planner, plan, filled, pieces: Vec::new(), unsent: Rows::default() }
    }

    pub fn finish(self) -> Vec<Filled> {
        if self.plan.fact.takes_changes() { self.pieces } else { vec![self.filled] }
    }

    /// Creates the stage once there are rows to add or to remove. The table's `present` rows are counted once, from
    /// the first day with input to the `last` of the command.
    pub fn open_day(
        &mut self,
        feed: &mut Feed,
        day: NaiveDate,
        present: &mut Option<TotalsByDay>,
        last: NaiveDate,
    ) -> Result<()> {
        let Self { executor, plan, filled, .. } = self;
        let may_be_emptied = feed.may_take_away || feed.source.is_dated;
        let Some(extract) = feed.input().filter(|_| !plan.fact.takes_changes()) else { return Ok(()) };
        filled.days.push(day);
        let mut session = executor.target.database.session()?;
        let present = match present {
            Some(present) => present,
            None => present.insert(present_rows(
                executor,
                &mut session,
                &plan.staging,
                &DateRange::inclusive(day, last).into(),
            )?),
        };
        filled.present.get_or_insert_default().extend(present.remove_entry(&day));
        // The table may hold rows that the journal does not know.
        if self.had_rows(day) && extract.passed_on(day) == 0 && !may_be_emptied {
            return Err(would_be_emptied(&extract.delivery().name(), day).during(&self.plan.fact.name));
        }
        // A day that is compared in the loader may turn out to need none.
        let needs_stage = match self.had_rows(day) {
            true => !self.plan.fact.is_resent() || self.plan.is_joined(),
            false => extract.rows_on(day) > 0,
        };
        drop(session);
        if needs_stage { self.create_stage() } else { Ok(()) }
    }

    fn had_rows(&self, day: NaiveDate) -> bool {
        self.filled.present.as_ref().is_some_and(|present| present.contains_key(&day))
    }

    fn create_stage(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.filled.has_stage, true) {
            let mut session = self.executor.target.database.session()?;
            fitting::create_stage(self.executor, &mut session, &self.plan.staging)?;
        }
        Ok(())
    }

    pub fn load_day(&mut self, feed: &mut Feed, dimensions: Dimensions, day: NaiveDate) -> Result<()> {
        let Self { executor, planner, plan, .. } = *self;
        if plan.fact.takes_changes() {
            let validator = feed
                .validator(executor, planner.batch, day)
                .map_err(|error| error.during(&plan.fact.name))?;
            if let Some((validator, extract)) = validator.zip(feed.input()) {
                self.pieces = FactMerge::new(planner, plan, validator).apply(extract, dimensions)?;
            }
            return Ok(());
        }
        let keys = &dimensions.keys_on([day; 2]);
        let compares = plan.fact.is_resent() && self.had_rows(day);
        let mut comparison = compares.then(|| MergeJoin::new(plan.fact));
        let totals = match plan.is_joined() {
            true => self.join_day(feed, keys, day)?,
            false => self.stream_day(feed, keys, day, comparison.as_mut())?,
        };
        let Some(totals) = totals else { return Ok(()) };
        let is_replaced = match comparison {
            Some(comparison) => self.compare(comparison, day)?,
            None => true,
        };
        if is_replaced && self.had_rows(day) && !feed.may_take_away {
            require_no_undeclared_values(
                &mut executor.target.database.session()?,
                &plan.staging,
                DateRange::day(day),
            )?;
        }
        if plan.fact.is_resent() && !compares {
            let counts = MemberCounts { new: totals.rows, ..MemberCounts::default() };
            executor.amend_load(&plan.fact.name, day, |load| load.counts.members = Some(counts));
        }
        self.filled.sent.extend((is_replaced && totals.rows > 0).then_some((day, totals)));
        self.filled.end_day(day)
    }

    /// Counts what a day that is sent again changes. Unless that is nothing, its rows are staged, and this is true.
    fn compare(&mut self, mut comparison: MergeJoin, day: NaiveDate) -> Result<bool> {
        let Self { executor, plan, .. } = *self;
        let (staging, mut is_whole) = (&plan.staging, true);
        let (counts, rows) = executor.timed_on(
            &mut executor.target.database.session()?,
            (&plan.fact.name, StepName::Compare),
            |session, _| {
                if plan.is_joined() {
                    for table in std::iter::once(&staging.stage).chain(&staging.landing) {
                        comparison.read(Side::Given, session, &staging.rows_on(table, day))?;
                    }
                }
                comparison.read(Side::Present, session, &staging.rows_on(&staging.table, day))?;
                for Staging { table, .. } in plan.stagings() {
                    is_whole &= !executor
                        .target
                        .journal
                        .current_loads(session, &table.name, DateRange::day(day))?
                        .is_empty();
                }
                comparison.replacing()
            },
        )?;
        let is_replaced = counts.has_changes() || !is_whole;
        executor.amend_load(&plan.fact.name, day, |load| {
            (load.counts.members, load.is_replaced) = (Some(counts), is_replaced)
        });
        if !is_replaced {
            self.filled.days = self.filled.days.without(DateRange::day(day));
            self.filled.present.get_or_insert_default().remove(&day);
            // A batch in which the server joins has no other day.
            self.filled.has_stage &= !plan.is_joined();
        } else if !plan.is_joined() {
            self.create_stage()?;
            self.send(rows)?;
        }
        Ok(is_replaced)
    }

    fn send(&mut self, rows: Spool) -> Result<()> {
        let (executor, plan, mut rows) = (self.executor, self.plan, rows.into_reader()?);
        executor.timed(&plan.fact.name, plan.load().name, |effort| {
            stream(executor.target, plan.staging.inlet(), &mut self.unsent, effort, |writer| {
                while let Some(row) = rows.next()? {
                    self.filled.send(writer, &unpack(row).collect::<Vec<_>>())?;
                }
                writer.flush()
            })
        })
    }

    fn join_day(&self, feed: &mut Feed, keys: Keys, day: NaiveDate) -> Result<Option<Totals>> {
        let Self { executor, planner: Planner { batch, .. }, plan, .. } = *self;
        let validator =
            feed.validator(executor, batch, day).map_err(|error| error.during(&plan.fact.name))?;
        let input = validator.zip(feed.input());
        input
            .map(|(validator, extract)| JoinedDay { executor, plan, keys, day }.load(extract, validator))
            .transpose()
    }

    /// With a `comparison`, the rows go there and not yet to the stage.
    fn stream_day(
        &mut self,
        feed: &mut Feed,
        keys: Keys,
        day: NaiveDate,
        mut comparison: Option<&mut MergeJoin>,
    ) -> Result<Option<Totals>> {
        let Self { executor, planner: Planner { batch, .. }, plan, .. } = *self;
        let (step, mut totals) = ((plan.fact.name.as_str(), plan.load().name), None::<Totals>);
        executor.timed(step.0, step.1, |effort| {
            let streamed =
                stream(executor.target, plan.staging.inlet(), &mut self.unsent, effort, |writer| {
                    if let (Some(validator), Some(extract)) =
                        (feed.validator(executor, batch, day)?, feed.input())
                    {
                        let (mut rows, mut done, total) =
                            (FactRows::new(plan.fact, keys, validator), 0, extract.rows_on(day));
                        let mut send = |values: &[Value]| match &mut comparison {
                            Some(comparison) => comparison.add(Side::Given, values, &[]),
                            None => self.filled.send(writer, values),
                        };
                        extract.each_row(day, |row| {
                            done += 1;
                            executor.progress(step, done, total)?;
                            rows.take(row, &mut send)
                        })?;
                        totals = Some(rows.finish(&mut send)?);
                    }
                    if day == batch.days.last() { writer.flush() } else { Ok(()) }
                });
            effort.rows = totals.as_ref().map(|totals| totals.rows);
            streamed
        })?;
        Ok(totals)
    }
}

/// Stages the day's present rows and some more. Together they must add up to `totals`.
pub fn add_to_day(
    executor: &Executor,
    plan: &FactPlan,
    day: NaiveDate,
    added: &Rows,
    totals: Totals,
) -> Result<Filled> {
    let (staging, days, mut session) =
        (&plan.staging, DateRange::day(day).into(), executor.target.database.session()?);
    fitting::create_stage(executor, &mut session, staging)?;
    executor
        .execute(&mut session, &staging.copy_from(&plan.fact.name, &days, &[], "the day keeps its rows"))?;
    executor.timed_on(&mut session, (&plan.fact.name, plan.load().name), |session, rows| {
        session.load_all(staging.inlet(), added.iter()).map(|count| *rows = Some(count))
    })?;
    let groups = plan.aggregates.iter().map(|_| None).collect();
    Ok(Filled { piece: None, days, present: None, sent: [(day, totals)].into(), groups, has_stage: true })
}
