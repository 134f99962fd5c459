//! A query's rows in the server. It keeps those that are plainly sound, and hands all others over to the loader.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use chrono::NaiveDate;

use crate::db::{Session, Totals, sum_of_terms};
use crate::engine::plan::{LandingPlan, Planner};
use crate::engine::runtime::{Executor, parallel, send_spooled};
use crate::engine::validate::row_validator::Settled;
use crate::error::{Error, Result};
use crate::journal::Batch;
use crate::model::{ColumnType, Source, Value};
use crate::source::{Coverage, Extract, Landed, Reader, Share};
use crate::spill::{self, Spool};
use crate::step::{Step, StepName};

/// What the server has counted of the rows that it keeps of one day.
#[derive(Clone, Default)]
pub struct Survey {
    pub share: Share,
    /// The rows that are to be loaded, with a fact's sums.
    pub totals: Totals,
    pub first_line: u64,
    pub last_line: u64,
    pub settled: Settled,
}

pub struct Landing {
    /// The batch that has landed the rows, after which their tables are named.
    batch: Batch,
    coverage: Coverage,
    pub tables: Vec<String>,
    /// Whether any key is claimed for the loader.
    pub has_claims: bool,
    surveys: BTreeMap<NaiveDate, Survey>,
}

/// The plan of a table's landing, if its rows stay in the server.
pub fn plan<'a>(planner: Planner<'a>, table: &str, coverage: Coverage) -> Result<Option<LandingPlan<'a>>> {
    planner.landing(table, coverage).transpose().map_err(Error::refused)
}

impl Landing {
    /// Lands the query's rows. The extract has those that the loader must judge, and counts the others.
    pub fn read<'s>(
        executor: &Executor,
        reader: Reader,
        plan: &LandingPlan,
        source: &'s Source,
    ) -> Result<(Self, Extract<'s>)> {
        let session = &mut executor.target.database.session()?;
        executor.execute(session, &plan.create())?;
        let mut landed = executor.timed(plan.table, StepName::RunQuery, |effort| {
            let landed = reader.land((source, &plan.typing), plan.coverage, &plan.rows, |subquery| {
                plan.landing_statements(subquery)
            })?;
            effort.rows = Some(landed.rows);
            Ok(landed)
        })?;
        let (on_other_days, doubtful) = parallel::both(
            || count_other_days(executor, plan),
            || executor.execute(session, &plan.list_doubtful()),
        )?;
        if on_other_days > 0 {
            executor.execute(session, &plan.drop_other_days())?;
        }
        executor.execute(session, &plan.index_days())?;
        let mut landing = Self {
            batch: plan.planner.batch,
            coverage: plan.coverage,
            tables: plan.tables(),
            has_claims: false,
            surveys: BTreeMap::new(),
        };
        let handover = Handover { executor, reader, plan };
        if doubtful > 0 {
            landed.take_over(handover.fetch(session, doubtful)?);
            handover.hand_over_to(&mut landed, session, &plan.list_examples())?;
            landing.has_claims =
                plan.has_key() && handover.claim_keys_of(session, &mut landed.extract(reader, source)?)?;
        }
        if landing.has_claims {
            handover.hand_over_to(&mut landed, session, &plan.list_claimed())?;
        }
        executor.execute(session, &plan.supersede())?;
        // Duplicates are rare, so the rows are added up meanwhile, and again if there are some.
        let (mut surveys, duplicates) = parallel::both(
            || survey(executor, plan, None),
            || executor.execute(session, &plan.claim_duplicates()),
        )?;
        if duplicates > 0 {
            landing.has_claims = true;
            handover.hand_over_to(&mut landed, session, &plan.list_claimed())?;
            surveys = survey(executor, plan, None)?;
        }
        landing.surveys = surveys;
        let mut extract = landed.extract(reader, source)?;
        extract.on_other_days += on_other_days;
        for (day, survey) in &landing.surveys {
            extract.count_in_server(*day, survey.share);
        }
        Ok((landing, extract))
    }

    /// The plan for a batch that loads one of the landed days.
    pub fn plan<'a>(&self, planner: Planner<'a>, table: &str) -> Result<LandingPlan<'a>> {
        let mut plan = plan(Planner { batch: self.batch, ..planner }, table, self.coverage)?
            .expect("the rows are landed");
        plan.planner = planner;
        Ok(plan)
    }

    /// Whether it has rows for days after this one.
    pub fn outlasts(&self, day: NaiveDate) -> bool {
        self.coverage.days().last() > day
    }

    /// What the server keeps of a day.
    pub fn kept(&self, plan: &LandingPlan, day: NaiveDate) -> Survey {
        self.surveys.get(&day).cloned().unwrap_or_else(|| {
            let [_, summed] = plan.summed();
            Survey {
                totals: Totals { rows: 0, sums: vec![BigDecimal::default(); summed.len()] },
                ..Survey::default()
            }
        })
    }

    /// Hands over the rows of a day that a step lists, after the extract has been made.
    pub fn hand_over(
        &mut self,
        executor: &Executor,
        plan: &LandingPlan,
        list: &Step,
        extract: &mut Extract,
        day: NaiveDate,
    ) -> Result<()> {
        let session = &mut executor.target.database.session()?;
        let handover = Handover { executor, reader: executor.target.reader(), plan };
        let Some(mut records) = handover.hand_over(session, list)? else { return Ok(()) };
        extract.take_over(day, &mut records)?;
        self.surveys.remove(&day);
        self.surveys.extend(survey(executor, plan, Some(day))?);
        Ok(())
    }
}

fn count_other_days(executor: &Executor, plan: &LandingPlan) -> Result<u64> {
    let Some(count) = plan.other_days() else { return Ok(0) };
    let session = &mut executor.target.database.session()?;
    let rows = executor
        .timed_on(session, (plan.table, StepName::CheckRows), |session, _| session.integer(&count))?;
    Ok(rows.unwrap_or_default().unsigned_abs())
}

/// Adds up the rows that are left of one day, or of each.
fn survey(
    executor: &Executor,
    plan: &LandingPlan,
    day: Option<NaiveDate>,
) -> Result<BTreeMap<NaiveDate, Survey>> {
    let session = &mut executor.target.database.session()?;
    let surveys = executor.timed_on(session, (plan.table, StepName::CheckRows), |session, _| {
        session.collect(&plan.survey(day), |row| read_survey(plan, row))
    })?;
    Ok(surveys.into_iter().filter(|(_, survey)| survey.share.rows > 0).collect())
}

/// Reads a row of `LandingPlan::survey`.
fn read_survey(plan: &LandingPlan, row: &[Value]) -> Option<(NaiveDate, Survey)> {
    let count = |at: usize| row[at].as_int().unwrap_or_default().unsigned_abs();
    let [rows, passed, taken, first_line, last_line] = [1, 2, 3, 4, 5].map(count);
    let warnings = &plan.typing.warnings;
    let failed =
        warnings.iter().zip((6..).step_by(2)).map(|((check, _), at)| (*check, count(at), count(at + 1)));
    // A landed cell may have more decimals than its column, or fewer.
    let sums = row[6 + 2 * warnings.len()..].iter().zip(plan.summed().concat()).map(|(sum, field)| {
        let scale =
            if let ColumnType::Decimal { scale, .. } = plan.source.fields[field].kind { scale } else { 0 };
        Some(sum_of_terms(sum.as_text().unwrap_or_default())?.with_scale(scale.into()))
    });
    let mut control_sums = sums.collect::<Option<Vec<_>>>()?;
    let totals = Totals { rows: taken, sums: control_sums.split_off(plan.summed()[0].len()) };
    let settled = Settled {
        filtered: rows - taken,
        failed: failed.filter(|(_, rows, _)| *rows > 0).collect(),
        control_sums,
    };
    Some((
        row[0].as_day()?,
        Survey { share: Share { rows, passed, unidentified: 0 }, totals, first_line, last_line, settled },
    ))
}

/// Moves rows from the server to the loader.
#[derive(Clone, Copy)]
struct Handover<'a> {
    executor: &'a Executor<'a>,
    reader: Reader<'a>,
    plan: &'a LandingPlan<'a>,
}

impl Handover<'_> {
    /// Runs a step that lists rows, and fetches those if there are any.
    fn hand_over(self, session: &mut Session, list: &Step) -> Result<Option<spill::Reader>> {
        let listed = self.executor.execute(session, list)?;
        (listed > 0).then(|| self.fetch(session, listed)).transpose()
    }

    /// Fetches the listed rows, and deletes them in the server.
    fn fetch(self, session: &mut Session, listed: u64) -> Result<spill::Reader> {
        let Self { executor, reader, plan } = self;
        executor.timed_on(session, (plan.table, StepName::HandOver), |session, rows| {
            *rows = Some(listed);
            let records = reader.fetch_landed(session, plan.source, plan.coverage, &plan.listed_rows())?;
            plan.delete_listed().iter().try_for_each(|sql| session.execute(sql).map(drop))?;
            Ok(records)
        })
    }

    /// Returns whether there were any rows.
    fn hand_over_to(self, landed: &mut Landed, session: &mut Session, list: &Step) -> Result<bool> {
        Ok(self.hand_over(session, list)?.map(|records| landed.take_over(records)).is_some())
    }

    /// Claims the keys of the rows that the loader has, since only it can read those. Returns whether there are any.
    fn claim_keys_of(self, session: &mut Session, extract: &mut Extract) -> Result<bool> {
        let Self { executor, plan, .. } = self;
        let source = plan.source;
        let mut keys = Spool::default();
        let mut last = Vec::new();
        for day in extract.days() {
            extract.each_row(day, |row| {
                let is_of_day = source.date.is_none_or(|field| row.values[field].as_day() == Some(day));
                let parts = source.key.iter().map(|&field| row.values[field]);
                if !is_of_day
                    || row.is_filtered && !row.is_skipped_update
                    || parts.clone().any(Value::is_null)
                {
                    return Ok(());
                }
                // The rows come in the order of their keys.
                let key = Value::packed(source.date.map(|_| day.into()).into_iter().chain(parts));
                if key != last {
                    keys.push(&key)?;
                }
                last = key;
                executor.interrupt().check()
            })?;
        }
        let has_keys = keys.len() > 0;
        if has_keys {
            executor.timed_on(session, (plan.table, StepName::HandOver), |session, _| {
                send_spooled(session, &plan.claims, None, &mut keys.into_reader()?)
            })?;
        }
        Ok(has_keys)
    }
}
