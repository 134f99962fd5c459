//! Stages a day with its present rows, and with those of its rejects that pass now.
//!
//! The day gets a new load, which takes over the rejects that remain. A row that was added is no longer among those, so it
//! cannot be added twice.

use chrono::NaiveDate;

use super::fact_rows::FactRows;
use super::slice_stage::SliceStage;
use crate::db::{Filter, Select, Session, Totals};
use crate::engine::inspect::versions::{Keys, VersionReader, Which, whole_key};
use crate::engine::plan::{FactPlan, Planner, Retry, Slice};
use crate::engine::runtime::{Executor, Target};
use crate::engine::validate::row_validator::RowValidator;
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::{Counts, Load};
use crate::model::{DateRange, Rows, Value};
use crate::scd::{Entry, KeyIndex};
use crate::source::Extract;
use crate::step::StepName;

/// Stages the day of a retry. There is no stage if no row passes.
pub fn stage(
    executor: &Executor,
    planner: Planner,
    slice: &Slice,
    retry: &Retry,
    loads: &mut Vec<Load>,
) -> Result<Vec<SliceStage>> {
    let Target { database, journal, warehouse, .. } = executor.target;
    let plan = &planner.fact(&warehouse.facts[slice.fact]);
    let table = plan.fact.name.as_str();
    let day = retry.load.day;
    let mut session = database.session()?;
    let (added, totals) = executor.timed_on(&mut session, (table, StepName::Compare), |session, _| {
        judge(executor, session, plan, retry, loads)
    })?;
    if added.is_empty() {
        // The rejects that this try has stored again belong to no load.
        journal.trim_rejects(&mut session, warehouse, &Load::new(table, day, None, Counts::default()))?;
        return Ok(Vec::new());
    }

    let mut stage = SliceStage::new(slice.fact, planner.whole_batch(), plan);
    stage.days = slice.days.clone();
    stage.copy(executor, plan, &[plan.staging.copy_present(&slice.days)])?;
    executor.timed_on(&mut session, (table, StepName::Load), |session, rows| {
        *rows = Some(session.load_all(plan.staging.inlet(), added.iter())?);
        Ok(())
    })?;
    stage.end_day(day, totals)?;
    Ok(vec![stage])
}

/// Returns the rows that can be added, and the day's totals with them. The rest are kept as this run's rejects.
fn judge(
    executor: &Executor,
    session: &mut Session,
    plan: &FactPlan,
    retry: &Retry,
    loads: &mut Vec<Load>,
) -> Result<(Rows, Totals)> {
    let FactPlan { fact, staging, .. } = plan;
    let Retry { load: earlier, input, tried, carried, unkept } = retry;
    let planner = staging.planner;
    let day = earlier.day;

    let counts = Counts {
        rejected: *unkept,
        members: earlier.counts.members.filter(|_| !planner.warehouse.is_derived(&fact.name)),
        ..earlier.counts
    };
    let load = Load {
        definition: earlier.definition.clone(),
        ..Load::new(&fact.name, day, Some(input.clone()), counts)
    };
    let constraints = TargetConstraints::new(planner).of(&fact.name);
    let mut validator = RowValidator::new(executor, planner.batch, &fact.source, constraints, load);
    carried.iter().try_for_each(|row| validator.reject(row))?;
    let read_tried = || executor.target.reader().read_again(&fact.source, day, input, tried);
    validator.screen(&mut read_tried()?, &[day])?;

    let present = executor.target.journal.totals(session, &fact.name, earlier, &staging.summed)?;
    let indexes = read_keys(executor, session, plan, read_tried()?, day)?;
    let keys: Vec<_> = indexes.iter().map(Some).collect();
    let mut rows = FactRows::new(fact, &keys, validator).adding_to(present);
    let mut added = Rows::default();
    let mut add = |values: &[Value]| {
        added.push(values.iter().copied());
        Ok(())
    };
    read_tried()?.each_row(day, |mut row| {
        if !row.is_filtered {
            return rows.take(row, &mut add);
        }
        // It was counted as rejected, and stays so.
        let fields = [fact.source.key.as_slice(), fact.source.date.as_slice()].concat();
        row.reject(&fields, "is that of a row that `filter` or `order_by` leaves out".into());
        rows.reject(row)
    })?;

    if !fact.key.is_empty() {
        let key: Vec<_> = fact.key.iter().map(|&position| fact.columns[position].name.as_str()).collect();
        let days = DateRange::day(day).into();
        let select =
            Select { columns: &key, filters: &[Filter::On(fact.date_column(), &days)], ..Select::default() };
        session.query(&session.dialect().select(&staging.table, select), |key| {
            rows.exclude(key);
            Ok(())
        })?;
    }
    let totals = rows.finish(&mut add, loads)?;
    Ok((added, totals))
}

/// For each member that the rows name, finds the version that is valid on the day, or else the first one after it.
fn read_keys(
    executor: &Executor,
    session: &mut Session,
    plan: &FactPlan,
    mut rows: Extract,
    day: NaiveDate,
) -> Result<Vec<KeyIndex>> {
    let dimensions = plan.staging.planner.dimensions();
    let mut named = vec![Keys::new(); dimensions.len()];
    rows.each_row(day, |row| {
        for (_, lookup) in plan.fact.lookups() {
            named[lookup.dimension].extend(whole_key(lookup.fields.iter().map(|&field| row.values[field])));
        }
        Ok(())
    })?;

    let mut indexes = Vec::new();
    for (dimension, named) in dimensions.iter().zip(named) {
        let versions = VersionReader::new(executor, dimension);
        let mut index = KeyIndex::default();
        versions.each_of(
            session,
            Which::Natural(&named),
            |among| dimension.keys_after(day, among),
            |row| {
                let surrogate_key = dimension.shape.surrogate_key(row);
                index.insert(&versions.natural_key(row), Entry { surrogate_key, version: 0 });
                Ok(())
            },
        )?;
        indexes.push(index);
    }
    Ok(indexes)
}
