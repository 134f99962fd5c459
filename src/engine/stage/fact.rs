//! Fills one fact's stage from the input of one batch.

use chrono::NaiveDate;

use super::fact_merge::FactMerge;
use super::fact_rows::{FactRows, Keys};
use super::join::JoinedDay;
use super::landing::Landing;
use super::lookups::Dimensions;
use super::merge_join::{MergeJoin, Side};
use super::slice_stage::SliceStage;
use super::source_reader::{Intake, Opened, SourceReader};
use super::{changed_days, landed_day};
use crate::db::{Totals, TotalsByDay};
use crate::engine::inspect::loaded_days::{count_present_rows, loaded_days};
use crate::engine::plan::{Changes, FactPlan, LandedFact, Planner, RowSource, Slice, Staging};
use crate::engine::runtime::{Executor, stream};
use crate::engine::validate::reload::{require_no_undeclared_values, would_be_emptied};
use crate::error::Result;
use crate::journal::Load;
use crate::model::{DateRange, Rows, Value};
use crate::scd::MemberCounts;
use crate::spill::Spool;
use crate::step::StepName;

pub struct FactLoad<'a> {
    executor: &'a Executor<'a>,
    planner: Planner<'a>,
    pub slice: &'a Slice,
    pub plan: &'a FactPlan<'a>,
    /// The stage for input that replaces whole days.
    stage: SliceStage,
    /// The stages for a file of changes, one for each partition that it changes.
    merged: Vec<SliceStage>,
    /// Rows that fill no chunk yet, and go with those of the next day.
    unsent: Rows,
    pub loads: Vec<Load>,
}

/// A fact's published rows, counted once for all days that a command has left.
pub struct PresentRows {
    last_day: NaiveDate,
    counted: Option<TotalsByDay>,
}

impl PresentRows {
    pub fn until(last_day: NaiveDate) -> Self {
        Self { last_day, counted: None }
    }

    /// Returns a day's totals, or `None` if it has no rows. Days must come in order.
    fn take(&mut self, executor: &Executor, staging: &Staging, day: NaiveDate) -> Result<Option<Totals>> {
        if self.counted.is_none() {
            let days = DateRange::inclusive(day, self.last_day).into();
            let session = &mut executor.target.database.session()?;
            self.counted = Some(count_present_rows(executor, session, staging, &days)?);
        }
        Ok(self.counted.as_mut().and_then(|counted| counted.remove(&day)))
    }
}

impl<'a> FactLoad<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        planner: Planner<'a>,
        slice: &'a Slice,
        plan: &'a FactPlan<'a>,
    ) -> Self {
        let stage = SliceStage::new(slice.fact, planner.whole_batch(), plan);
        Self {
            executor,
            planner,
            slice,
            plan,
            stage,
            merged: Vec::new(),
            unsent: Rows::default(),
            loads: Vec::new(),
        }
    }

    pub fn into_stages(self) -> Vec<SliceStage> {
        if self.plan.fact.takes_changes() { self.merged } else { vec![self.stage] }
    }

    /// Reads the day's input, and creates the stage once there are rows to add or to remove.
    pub fn open_day(
        &mut self,
        reader: &mut SourceReader,
        intake: &Intake,
        present: &mut PresentRows,
        day: NaiveDate,
    ) -> Result<()> {
        let Self { executor, plan, .. } = *self;
        if let RowSource::Merge(Changes::File(file)) = &self.slice.rows {
            return reader.open(intake, day, Some(file));
        }
        if !self.slice.days.contains(day) {
            reader.close();
            return Ok(());
        }
        reader.open(intake, day, None)?;
        self.stage.days.push(day);
        let counted = self.stage.present.get_or_insert_default();
        if let Some(totals) = present.take(executor, &plan.staging, day)? {
            counted.insert(day, totals);
        }

        let may_be_emptied =
            reader.schedule.may_take_away || reader.schedule.is_wholly_derived || plan.fact.source.is_dated;
        let extract = reader.input().expect("it has just been opened");
        // The table may hold rows that the journal does not know.
        if self.had_rows(day) && extract.passed_on(day) == 0 && !may_be_emptied {
            return Err(would_be_emptied(&extract.delivery().name(), day).during(&plan.fact.name));
        }
        // A day that is compared in the loader may turn out to need no stage.
        let needs_stage = if self.had_rows(day) {
            !plan.fact.is_resent() || plan.is_joined()
        } else {
            extract.rows_on(day) > 0
        };
        if needs_stage {
            self.stage.create(executor, plan)?;
        }
        Ok(())
    }

    fn had_rows(&self, day: NaiveDate) -> bool {
        self.stage.present.as_ref().is_some_and(|present| present.contains_key(&day))
    }

    /// Judges the day's rows, gives them their keys, and sends them to the stage.
    pub fn load_day(
        &mut self,
        reader: &mut SourceReader,
        dimensions: Dimensions,
        day: NaiveDate,
    ) -> Result<()> {
        let Self { executor, planner, plan, .. } = *self;
        if plan.fact.takes_changes() {
            let judged =
                reader.judge(executor, planner.batch, day).map_err(|error| error.during(&plan.fact.name))?;
            if let Some(Opened { validator, extract, .. }) = judged {
                let changed =
                    FactMerge::new(planner, plan, validator).apply(extract, dimensions, &mut self.loads)?;
                self.merged = changed_days::stage(executor, planner, self.slice.fact, changed)?;
            }
            return Ok(());
        }

        let keys = &dimensions.keys_on(day, day);
        // A file of many days sends the loaded ones again, and those are written only if they differ.
        let mut comparison = (plan.fact.is_resent() && self.had_rows(day)).then(|| MergeJoin::new(plan.fact));
        let totals = if plan.is_joined() {
            self.join_day(reader, keys, day)?
        } else {
            self.stream_day(reader, keys, day, comparison.as_mut())?
        };
        let Some(totals) = totals else { return Ok(()) };
        if let Some(comparison) = comparison {
            if !self.stage_if_different(comparison, reader.landing(), day, totals.rows)? {
                return self.stage.end_day(day, Totals::default());
            }
        } else if plan.fact.is_resent() {
            self.last_load().counts.members =
                Some(MemberCounts { new: totals.rows, ..MemberCounts::default() });
        }
        if self.had_rows(day) && !reader.schedule.may_take_away {
            let session = &mut executor.target.database.session()?;
            require_no_undeclared_values(session, &plan.staging, DateRange::day(day))?;
        }
        self.stage.end_day(day, totals)
    }

    fn last_load(&mut self) -> &mut Load {
        self.loads.last_mut().expect("the day in hand has been judged")
    }

    /// Counts what a day that is sent again changes. If it changes anything, this stages its rows and returns true.
    fn stage_if_different(
        &mut self,
        mut comparison: MergeJoin,
        landing: Option<&Landing>,
        day: NaiveDate,
        given: u64,
    ) -> Result<bool> {
        let landing = landing.map(|landing| landing.plan(self.planner, &self.plan.fact.name)).transpose()?;
        let present =
            self.stage.present.as_ref().and_then(|present| present.get(&day)).map_or(0, |totals| totals.rows);
        let Self { executor, plan, .. } = *self;
        let staging = &plan.staging;
        let mut lacks_a_load = false;
        let mut session = executor.target.database.session()?;
        let (counts, rows) =
            executor.timed_on(&mut session, (&plan.fact.name, StepName::Compare), |session, _| {
                for Staging { table, .. } in plan.stagings() {
                    lacks_a_load |=
                        loaded_days(executor.target, session, &table.name, DateRange::day(day))?.is_empty();
                }
                if let Some(landing) = &landing {
                    return Ok((
                        landed_day::compare(session, LandedFact { landing, plan, day }, given, present)?,
                        Spool::default(),
                    ));
                }
                if plan.is_joined() {
                    for table in std::iter::once(&staging.stage).chain(&staging.landing) {
                        comparison.read(Side::Given, session, &staging.rows_on(table, day))?;
                    }
                }
                comparison.read(Side::Present, session, &staging.rows_on(&staging.table, day))?;
                comparison.replacing()
            })?;
        drop(session);
        let is_replaced = counts.has_changes() || lacks_a_load;
        self.last_load().counts.members = Some(counts);
        self.last_load().is_replaced = is_replaced;

        if !is_replaced {
            self.stage.days = self.stage.days.without(DateRange::day(day));
            self.stage.present.get_or_insert_default().remove(&day);
            // A batch in which the server joins has no other day, so nothing is left to publish.
            self.stage.is_created &= !plan.is_joined();
        } else if !plan.is_joined() {
            self.stage.create(executor, plan)?;
            executor.timed(&plan.fact.name, StepName::Load, |effort| {
                stream(executor.target, staging.inlet(), &mut self.unsent, effort, |writer| {
                    self.stage.send_all(writer, rows)?;
                    writer.flush()
                })
            })?;
        }
        Ok(is_replaced)
    }

    /// Has the server look up the day's keys. Returns the day's totals, or `None` if it has no input.
    fn join_day(&mut self, reader: &mut SourceReader, keys: Keys, day: NaiveDate) -> Result<Option<Totals>> {
        let Self { executor, planner, plan, .. } = *self;
        let judged =
            reader.judge(executor, planner.batch, day).map_err(|error| error.during(&plan.fact.name))?;
        let Some(Opened { mut validator, extract, landing }) = judged else { return Ok(None) };
        let mut staged = None;
        if let Some(landing) = landing {
            let landing_plan = &landing.plan(planner, &plan.fact.name)?;
            let survey = landed_day::fill(
                executor,
                LandedFact { landing: landing_plan, plan, day },
                landing,
                extract,
            )?;
            validator.admit_settled(survey.settled);
            staged = Some(survey.totals);
        }
        JoinedDay { executor, plan, keys, day }.load(extract, validator, staged, &mut self.loads).map(Some)
    }

    /// Sends the day's rows to the stage, or to the `comparison` if there is one. Returns their totals, or `None` if the day
    /// has no input.
    fn stream_day(
        &mut self,
        reader: &mut SourceReader,
        keys: Keys,
        day: NaiveDate,
        mut comparison: Option<&mut MergeJoin>,
    ) -> Result<Option<Totals>> {
        let Self { executor, planner, plan, .. } = *self;
        let table = plan.fact.name.as_str();
        let mut totals: Option<Totals> = None;
        executor.timed(table, StepName::Load, |effort| {
            let streamed =
                stream(executor.target, plan.staging.inlet(), &mut self.unsent, effort, |writer| {
                    if let Some(Opened { validator, extract, .. }) =
                        reader.judge(executor, planner.batch, day)?
                    {
                        let mut rows = FactRows::new(plan.fact, keys, validator);
                        let mut send = |values: &[Value]| match &mut comparison {
                            Some(comparison) => comparison.add(Side::Given, values, &[]),
                            None => self.stage.send(writer, values),
                        };
                        let total = extract.rows_on(day);
                        let mut done = 0;
                        extract.each_row(day, |row| {
                            done += 1;
                            executor.progress((table, StepName::Load), done, total)?;
                            rows.take(row, &mut send)
                        })?;
                        totals = Some(rows.finish(&mut send, &mut self.loads)?);
                    }
                    if day == planner.batch.days.last() { writer.flush() } else { Ok(()) }
                });
            effort.rows = totals.as_ref().map(|totals| totals.rows);
            streamed
        })?;
        Ok(totals)
    }
}
