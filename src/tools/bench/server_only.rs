//! The server's share of a day, which no loader can avoid: finished rows go into a stage and are indexed there, while the
//! dimensions are written. It publishes no facts.

use std::time::Instant;

use chrono::NaiveDate;

use crate::commands::run::schedule;
use crate::engine::exec::locked_run::{self, Access, LockedRun};
use crate::engine::inspect::preflight;
use crate::engine::plan::{BatchPlan, DimensionInput, FactPlan, Planner, Purpose, Reading, Request};
use crate::engine::publish::record::Recorder;
use crate::engine::runtime::{Executor, Report, Target, parallel, stream};
use crate::engine::stage::dimension::DimensionLoad;
use crate::engine::stage::fact_rows::FactRows;
use crate::engine::stage::source_reader::{Intake, Opened, SourceReader};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::{Command, Load};
use crate::model::{DateRange, Rows, Size, Value};
use crate::step::{Step, StepName};

/// The report has only the steps that are measured, and their time. Every source needs a file for the day.
pub fn floor(target: Target, day: NaiveDate) -> Result<Report> {
    let days = DateRange::day(day);
    let (_, measured) = locked_run::command(target, &|_| {}, Access::Write, |locked| {
        locked.start_run(Command::Run, days, None)?;
        let batch = locked.next_batch(days);
        let catalog = preflight::tables(locked.executor, &mut locked.main, batch)?;
        let measured = measure(locked, target.planner(&catalog, batch));
        locked.end_batch(batch, &[]).and(measured)
    });
    measured
}

fn measure(locked: &mut LockedRun, planner: Planner) -> Result<Report> {
    let undo_depth = locked.undo_depth();
    let LockedRun { executor, main, .. } = locked;
    let batch = planner.batch;
    let day = batch.days.start;
    let schedule = schedule::without_journal(planner.warehouse, Request::of(batch.days), |_, _| true);
    let reader = |source| SourceReader::new(source, &TargetConstraints::default());
    let mut loads = Vec::new();

    let dimension_plans = planner.dimensions();
    let input = DimensionInput {
        days: batch.days.into(),
        is_rerun: false,
        is_inferred: false,
        is_past: false,
        keeps_facts: false,
        reading: Reading::All,
    };
    let mut dimensions = Vec::new();
    for (plan, source) in dimension_plans.iter().zip(&schedule.dimensions) {
        let mut reader = reader(source);
        let mut dimension = DimensionLoad::new(executor, plan, &input, &mut None, Size::default());
        reader.open(&Intake::new(executor, None), day, None)?;
        dimension.begin()?;
        dimension.apply_day(&mut reader, day)?;
        loads.append(&mut dimension.loads);
        dimensions.push(dimension);
    }

    let keys: Vec<_> = dimensions.iter().map(|dimension| Some(dimension.members.current())).collect();
    let fact_plans = planner.facts();
    let mut facts = Vec::new();
    for (plan, source) in fact_plans.iter().zip(&schedule.facts) {
        crate::engine::stage::create_stage(executor, main, &plan.staging)?;
        facts.push((plan, finished_rows(executor, plan, reader(source), &keys, &mut loads)?));
    }
    let mut deltas = Vec::new();
    for (plan, dimension) in dimension_plans.iter().zip(dimensions) {
        deltas.push(dimension.finish(&mut None)?.stage(executor, main, plan)?);
    }

    executor.take_steps();
    let start = Instant::now();
    std::thread::scope(|scope| {
        let facts = scope
            .spawn(|| facts.into_iter().try_for_each(|(plan, rows)| load_and_index(executor, plan, rows)));
        main.transaction(|main| deltas.iter_mut().try_for_each(|delta| delta.write(main, batch).map(drop)))?;
        parallel::join(facts)
    })?;
    let measured = Report { took: start.elapsed(), steps: executor.take_steps(), ..Report::default() };

    // The next day goes on from this one's keys.
    let plan = &BatchPlan::new(batch.days, Purpose::Load);
    Recorder { target: executor.target, plan, batch, undo_depth }.loads(main, &loads, &[])?;
    Ok(measured)
}

/// The day's rows with their keys, in chunks that are ready to be sent.
fn finished_rows(
    executor: &Executor,
    plan: &FactPlan,
    mut reader: SourceReader,
    keys: crate::engine::stage::fact_rows::Keys,
    loads: &mut Vec<Load>,
) -> Result<Vec<Rows>> {
    let batch = plan.staging.planner.batch;
    let day = batch.days.start;
    let mut chunks = Vec::new();
    let mut chunk = Rows::default();
    let mut keep = |values: &[Value]| {
        chunk.push(values.iter().copied());
        if chunk.is_full() {
            chunks.push(std::mem::take(&mut chunk));
        }
        Ok(())
    };
    reader.open(&Intake::new(executor, None), day, None)?;
    if let Some(Opened { validator, extract, .. }) = reader.judge(executor, batch, day)? {
        let mut rows = FactRows::new(plan.fact, keys, validator);
        extract.each_row(day, |row| rows.take(row, &mut keep))?;
        rows.finish(&mut keep, loads)?;
    }
    chunks.push(chunk);
    Ok(chunks)
}

fn load_and_index(executor: &Executor, plan: &FactPlan, chunks: Vec<Rows>) -> Result<()> {
    let FactPlan { fact, staging, .. } = plan;
    let rows = chunks.iter().map(|chunk| chunk.len() as u64).sum();
    executor.timed(&fact.name, StepName::Load, |effort| {
        stream(executor.target, &staging.stage, &mut Rows::default(), effort, |writer| {
            chunks.into_iter().try_for_each(|chunk| writer.send(chunk))
        })
    })?;
    let session = &mut executor.target.database.session()?;
    let index = Step::new(&fact.name, StepName::Index, "", session.publisher().index_ddl(staging.swap()));
    let settings = session.publisher().settings_for_stage(rows);
    session.holding(settings, |session| executor.execute(session, &index).map(drop))
}
