//! Fills one fact's stage with the days of one batch.

use chrono::NaiveDate;

use super::context::Context;
use super::dimension::Retraction;
use super::fact_rows::{FactRows, Keys};
use super::feed::Feed;
use super::groups::Groups;
use super::join::JoinedDay;
use super::parallel::stream;
use super::ready::present_rows;
use super::stages::Filled;
use super::totals::{Totals, TotalsByDay};
use crate::db::{Filter, Select};
use crate::error::{Error, Result};
use crate::model::{Rows, Span, Value};
use crate::plan::{Batch, FactPlan, Staging};

pub struct FactLoad<'a> {
    context: &'a Context<'a>,
    batch: Batch,
    plan: &'a FactPlan<'a>,
    pub filled: Filled,
    unsent: Rows,
}

impl<'a> FactLoad<'a> {
    pub fn new(context: &'a Context<'a>, batch: Batch, plan: &'a FactPlan<'a>) -> Self {
        let groups = plan
            .aggregates
            .iter()
            .map(|own| own.obstacle.is_none().then(|| Groups::new(plan.fact, own.aggregate)));
        let filled = Filled { groups: groups.collect(), ..Filled::default() };
        Self { context, batch, plan, filled, unsent: Rows::default() }
    }

    /// Creates the stage once there are rows to add or to remove. The table's `present` rows are counted once, from
    /// the first day with input to the `last` of the command.
    pub fn open_day(
        &mut self,
        feed: &Feed,
        day: NaiveDate,
        present: &mut Option<TotalsByDay>,
        last: NaiveDate,
    ) -> Result<()> {
        let Self { context, plan, filled, .. } = self;
        let Some(extract) = &feed.extract else { return Ok(()) };
        filled.days.push(day);
        let mut session = context.site.database.session()?;
        let present = match present {
            Some(present) => present,
            None => present.insert(present_rows(
                context,
                &mut session,
                &plan.staging,
                Span::inclusive(day, last),
            )?),
        };
        let had_rows = filled.present.get_or_insert_default();
        had_rows.extend(present.remove_entry(&day));
        if !filled.has_stage && (had_rows.contains_key(&day) || extract.rows_on(day) > 0) {
            let _turn = session.dialect().stages_lock_dimensions().then(|| context.turn.lock());
            context.execute(&mut session, &plan.staging.create_stage())?;
            filled.has_stage = true;
        }
        Ok(())
    }

    pub fn keeps(&self, day: NaiveDate) -> bool {
        !self.filled.days.contains(day)
    }

    /// Refuses to let a dimension retract or close a row that this fact points at on a day that it keeps.
    pub fn guard_retraction(&self, dimension: usize, retraction: &Retraction) -> Result<()> {
        let (Staging { table, date, .. }, day) = (&self.plan.staging, self.batch.days.start);
        let own_day = self.keeps(day).then_some((Span::day(day), "supply that fact's file too"));
        let retried =
            retraction.retried.iter().map(|days| (*days, "roll back the `rejects retry` that loaded it"));
        let mut session = self.context.site.database.session()?;
        for (days, remedy) in own_day.into_iter().chain(retried) {
            for (position, _) in self.plan.fact.lookups().filter(|(_, lookup)| lookup.dimension == dimension)
            {
                let (column, on_days) = (&table.columns[position], days.into());
                let select = Select {
                    columns: &[&column.name],
                    filters: &[Filter::On(date, &on_days)],
                    ..Select::default()
                };
                let is_lost = |key| {
                    retraction.keys.contains(&key) || days.contains(day) && retraction.closed.contains(&key)
                };
                session.query(&session.dialect().select(table, select), |row| match row[0].as_int() {
                    Some(key) if is_lost(key) => Err(Error::refused(format!(
                        "the new input takes back key {key} of {}, which {} points at on {days}; {remedy}",
                        self.context.site.warehouse.dimensions[dimension].name, table.name
                    ))),
                    _ => Ok(()),
                })?;
            }
        }
        Ok(())
    }

    pub fn load_day(&mut self, feed: &mut Feed, keys: Keys, day: NaiveDate) -> Result<()> {
        let totals = match self.plan.is_joined() {
            true => self.join_day(feed, keys, day)?,
            false => self.stream_day(feed, keys, day)?,
        };
        self.filled.sent.extend(totals.filter(|totals| totals.rows > 0).map(|totals| (day, totals)));
        self.filled.groups.iter_mut().flatten().try_for_each(|groups| groups.end_day(day))
    }

    fn join_day(&self, feed: &mut Feed, keys: Keys, day: NaiveDate) -> Result<Option<Totals>> {
        let Self { context, batch, plan, .. } = *self;
        let intake = feed.intake(context, batch.run, day).map_err(|error| error.during(&plan.fact.name))?;
        let input = intake.zip(feed.extract.as_mut());
        input
            .map(|(intake, extract)| JoinedDay { context, plan, keys, day }.load(extract, intake))
            .transpose()
    }

    fn stream_day(&mut self, feed: &mut Feed, keys: Keys, day: NaiveDate) -> Result<Option<Totals>> {
        let Self { context, batch, plan, .. } = *self;
        let (step, mut totals) = ((plan.fact.name.as_str(), plan.load().name), None::<Totals>);
        context.timed(step.0, step.1, |effort| {
            let streamed = stream(context.site, plan.staging.inlet(), &mut self.unsent, effort, |outlet| {
                if let (Some(intake), Some(extract)) =
                    (feed.intake(context, batch.run, day)?, &mut feed.extract)
                {
                    let (mut rows, mut done, total) =
                        (FactRows::new(plan.fact, keys, intake), 0, extract.rows_on(day));
                    let mut send = |values: &[Value]| {
                        self.filled.groups.iter_mut().flatten().for_each(|groups| groups.add(values));
                        outlet.push(values.iter().copied())
                    };
                    extract.each_row(day, |row| {
                        done += 1;
                        context.progress(step, done, total)?;
                        rows.take(row, &mut send)
                    })?;
                    totals = Some(rows.finish(&mut send)?);
                }
                if day == batch.days.last() { outlet.flush() } else { Ok(()) }
            });
            effort.rows = totals.as_ref().map(|totals| totals.rows);
            streamed
        })?;
        Ok(totals)
    }
}

/// Stages the day's present rows and some more. Together they must add up to `totals`.
pub fn add_to_day(
    context: &Context,
    plan: &FactPlan,
    day: NaiveDate,
    added: &Rows,
    totals: Totals,
) -> Result<Filled> {
    let (staging, days, mut session) =
        (&plan.staging, Span::day(day).into(), context.site.database.session()?);
    context.execute(&mut session, &staging.create_stage())?;
    context
        .execute(&mut session, &staging.copy_from(&plan.fact.name, &days, &[], "the day keeps its rows"))?;
    context.timed_on(&mut session, (&plan.fact.name, plan.load().name), |session, rows| {
        session.load_all(staging.inlet(), added.iter()).map(|count| *rows = Some(count))
    })?;
    let groups = plan.aggregates.iter().map(|_| None).collect();
    Ok(Filled { days, present: None, sent: [(day, totals)].into(), groups, has_stage: true })
}
