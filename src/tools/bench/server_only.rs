//! The server's share of a day, which no loader can avoid: finished rows go into a stage and are indexed there, while
//! the dimensions are written. It is for benchmarks, and publishes no facts.

use std::time::{Duration, Instant};

use chrono::NaiveDate;

use crate::commands::run::Request;
use crate::db::Session;
use crate::engine::exec::locked_run;
use crate::engine::exec::locked_run::Access;
use crate::engine::plan::{FactPlan, Planner};
use crate::engine::publish::commit::{Committed, record_loads};
use crate::engine::runtime::parallel::{join, stream};
use crate::engine::runtime::{Executor, Report, Target};
use crate::engine::stage::delta::Changes;
use crate::engine::stage::dimension::DimensionLoad;
use crate::engine::stage::fact_rows::{FactRows, Keys};
use crate::engine::stage::source_reader::{Feed, Schedule};
use crate::error::Result;
use crate::journal::{Batch, Command, StepTime};
use crate::model::{DateRange, Rows, Size, Value};

/// The report has only the steps that are measured, and their time. Every source needs a file for the day.
pub fn floor(target: Target, day: NaiveDate) -> Result<Report> {
    let (_, measured) = locked_run::command(target, &|_| {}, Access::Write, |locked| {
        let executor = locked.executor;
        let mut measured = Report::default();
        locked.start_run(Command::Run, DateRange::day(day), None)?;
        locked.batch(DateRange::day(day), |main, planner| {
            (measured.took, measured.steps) = measure(executor, main, planner)?;
            Ok(Committed::default())
        })?;
        Ok(measured)
    });
    measured
}

fn measure(executor: &Executor, main: &mut Session, planner: Planner) -> Result<(Duration, Vec<StepTime>)> {
    let plans = planner.prepare();
    let batch = planner.batch;
    let request = Request::of(batch.days);
    let day = batch.days.start;
    let mut dimensions = Vec::new();
    for plan in &plans.dimensions {
        let mut feed = Feed::of_dimension(plan.dimension, request, batch.days.into());
        let mut load = DimensionLoad::new(executor, batch, plan, None, Size::default());
        feed.open_if(true, executor, day)
            .and_then(|()| load.read(true))
            .and_then(|()| load.apply_day(&mut feed, day))?;
        dimensions.push(load);
    }
    let keys: Vec<_> = dimensions.iter().map(|load| Some(load.members.current())).collect();
    let mut facts = Vec::new();
    for plan in &plans.facts {
        executor.execute(main, &plan.staging.create_stage())?;
        facts.push((plan, finished_rows(executor, batch, plan, &keys)?));
    }
    let stage = |(plan, load): (_, DimensionLoad)| Changes::stage(load.finish()?.0, executor, main, plan);
    let mut staged = plans.dimensions.iter().zip(dimensions).map(stage).collect::<Result<Vec<_>>>()?;

    executor.take_steps();
    let start = Instant::now();
    std::thread::scope(|scope| {
        let facts = scope
            .spawn(|| facts.into_iter().try_for_each(|(plan, rows)| load_and_index(executor, plan, rows)));
        main.transaction(|main| {
            staged.iter_mut().try_for_each(|dimension| dimension.write(main, batch).map(drop))
        })?;
        join(facts)
    })?;
    let measured = (start.elapsed(), executor.take_steps());
    record_loads(executor, main, batch, &[]).map(|()| measured)
}

fn finished_rows(executor: &Executor, batch: Batch, plan: &FactPlan, keys: Keys) -> Result<Vec<Rows>> {
    let mut feed =
        Feed::of_fact(plan.fact, Request::of(batch.days), Schedule::of_fact(plan.fact, batch.days));
    let day = batch.days.start;
    feed.open_if(true, executor, day)?;
    let mut chunks = Vec::new();
    let mut chunk = Rows::default();
    let mut keep = |values: &[Value]| {
        chunk.push(values.iter().copied());
        chunks.extend(chunk.is_full().then(|| std::mem::take(&mut chunk)));
        Ok(())
    };
    if let (Some(validator), Some(extract)) = (feed.validator(executor, batch, day)?, feed.input()) {
        let mut rows = FactRows::new(plan.fact, keys, validator);
        extract.each_row(day, |row| rows.take(row, &mut keep))?;
        rows.finish(&mut keep)?;
    }
    chunks.push(chunk);
    Ok(chunks)
}

fn load_and_index(executor: &Executor, plan: &FactPlan, chunks: Vec<Rows>) -> Result<()> {
    executor.timed(&plan.fact.name, plan.load().name, |effort| {
        stream(executor.target, &plan.staging.stage, &mut Rows::default(), effort, |writer| {
            chunks.into_iter().try_for_each(|chunk| writer.send(chunk))
        })
    })?;
    let [index, _] = plan.staging.index();
    executor.execute(&mut executor.target.database.session()?, &index).map(drop)
}
