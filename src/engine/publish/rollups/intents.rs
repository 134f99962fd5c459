//! Finds the periods of aggregates that a batch affects, and makes the intents that its commit records for them.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::loads::{current_days, source_loads};
use crate::db::Session;
use crate::db::design::is_view;
use crate::engine::inspect::loaded_days::loaded_days;
use crate::engine::plan::{RollupPlan, Slice};
use crate::engine::publish::outdated;
use crate::engine::publish::prepare::PendingSwap;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::{Batch, Command, LoadRecord, SwapKind, SwapRecord, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact};

/// The intent to compute the batch's days of an aggregate again. They must be one unit of its `RollupPlan`.
pub fn intent(batch: Batch, aggregate: &Aggregate) -> SwapRecord {
    let period = aggregate.partition.around(batch.days.start);
    SwapRecord { period, ..SwapRecord::new(batch, &aggregate.name, SwapKind::Rollup, &aggregate.name) }
}

/// The days of each of a fact's aggregates that must be computed again when a slice undoes a batch, because the kept rows
/// cannot restore them.
pub fn without_kept_rows(
    target: Target,
    main: &mut Session,
    slice: &Slice,
    undone: Batch,
) -> Result<Vec<(String, Days)>> {
    let fact = &target.warehouse.facts[slice.fact];
    let mut requests = Vec::new();
    let Some(extent) = slice.days.extent() else { return Ok(requests) };
    if target.database.dialect().views().is_some() {
        return Ok(requests);
    }
    for aggregate in &fact.aggregates {
        let loads = target.journal.published(main, &aggregate.name, extent, None)?;
        let days_where = |test: &dyn Fn(&LoadRecord) -> bool| {
            Days::union(loads.iter().filter(|load| test(load)).map(|load| DateRange::day(load.day)))
        };
        // The kept rows of a day that has been computed again since would not fit the journal.
        let computed_since = days_where(&|load| load.run > undone.run);
        // A day that the batch loaded first has no kept rows, and a rollup that is built on the aggregate would lack it.
        let loaded_before = days_where(&|load| (load.run, load.batch) < (undone.run, undone.number));
        let has_rollups = fact.rollups.iter().any(|rollup| fact.source_of(rollup) == aggregate.name);
        let days = slice
            .days
            .iter()
            .filter(|day| computed_since.contains(*day) || has_rollups && !loaded_before.contains(*day));
        requests.push((aggregate.name.clone(), days.collect()));
    }
    Ok(requests)
}

/// The days of one aggregate that a batch needs computed.
struct Recomputation<'a> {
    plan: RollupPlan<'a>,
    /// The days that were requested, or whose source or attributes change.
    days: Days,
    /// The days that it has never had, and that an aggregate which is built on it needs.
    lacking: Vec<DateRange>,
}

impl Recomputation<'_> {
    /// The ranges of days that are each computed in one transaction.
    fn units(&self) -> Vec<DateRange> {
        let days = Days::union(self.days.spans().iter().chain(&self.lacking).copied());
        let mut units: Vec<_> = days.spans().iter().flat_map(|span| self.plan.units(*span)).collect();
        units.dedup();
        units
    }
}

/// The days on which each of a fact's tables changes, by the table's name.
type ChangedDays<'a> = HashMap<&'a str, Vec<DateRange>>;

/// Adds to the `pending` swaps an intent for each period that must be computed again: those that the pending rows affect,
/// those that are `requested`, and those that group by a dimension which is `restated` from some day on.
pub fn with_intents(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    mut pending: Vec<PendingSwap>,
    requested: &[(String, Days)],
    restated: &[(&str, NaiveDate)],
    watermarks: &Watermarks,
) -> Result<Vec<PendingSwap>> {
    let target = executor.target;
    for fact in &target.warehouse.facts {
        let fact_swaps = pending.iter().filter(|swap| swap.record.table == fact.name);
        let fact_days = fact_swaps.flat_map(|swap| swap.days.spans()).copied().collect();
        let mut changed = ChangedDays::from([(fact.name.as_str(), fact_days)]);
        let mut recomputations = Vec::new();
        for aggregate in fact.summaries() {
            let source_days = changed[fact.source_of(aggregate)].clone();
            let mut days: Vec<DateRange> = Vec::new();
            for (table, requested_days) in requested {
                if *table == aggregate.name {
                    days.extend(requested_days.spans());
                }
            }
            // A staged aggregate gets the rows of those days from its stage.
            if !aggregate.is_staged() {
                days.extend(&source_days);
            }
            days.extend(regrouped_days(target, main, (fact, aggregate), restated, watermarks)?.spans());
            changed.insert(&aggregate.name, [days.clone(), source_days].concat());
            recomputations.push(Recomputation {
                plan: RollupPlan::new(target.database.dialect(), target.warehouse, fact, aggregate),
                days: Days::union(days),
                lacking: Vec::new(),
            });
        }
        add_lacking_days(target, main, &mut recomputations, &changed, watermarks)?;
        for recomputation in &recomputations {
            pending.extend(intents_for(executor, batch, recomputation, watermarks));
        }
    }
    outdated::mark(executor, main, &pending, restated)?;
    Ok(pending)
}

/// An aggregate that was added to the warehouse later may lack days which those built on it need. Each aggregate is
/// listed after its source, so going backwards passes such a need all the way up.
fn add_lacking_days(
    target: Target,
    main: &mut Session,
    recomputations: &mut [Recomputation],
    changed: &ChangedDays,
    watermarks: &Watermarks,
) -> Result<()> {
    for position in (0..recomputations.len()).rev() {
        let (earlier, rest) = recomputations.split_at_mut(position);
        let child = &rest[0];
        let source = child.plan.fact.source_of(child.plan.aggregate);
        let Some(parent) = earlier.iter_mut().find(|other| other.plan.table.name == source) else { continue };
        for unit in child.units() {
            let lacking = lacking_days(target, main, &parent.plan, unit, &changed[source], watermarks)?;
            parent.lacking.extend(lacking.spans());
        }
    }
    Ok(())
}

/// Makes an intent for each unit whose source is whole, and warns of the others.
fn intents_for(
    executor: &Executor,
    batch: Batch,
    recomputation: &Recomputation,
    watermarks: &Watermarks,
) -> Vec<PendingSwap> {
    let Recomputation { plan, days, .. } = recomputation;
    let name = plan.aggregate.declared_name();
    let first = watermarks.first_whole(&plan.table.name);
    let mut intents = Vec::new();
    for unit in recomputation.units() {
        if unit.start < first {
            executor.warn(format!(
                "{name} is not computed before {first}: some of its source there was gone when it was added"
            ));
            continue;
        }
        intents.push(PendingSwap {
            record: intent(Batch { days: unit, ..batch }, plan.aggregate),
            days: days.within(unit),
            in_transaction: None,
            patching: Vec::new(),
            breaches: Vec::new(),
        });
    }
    intents
}

/// The days whose rows may point at versions of which an attribute that the aggregate groups by is `restated`.
pub fn regrouped_days(
    target: Target,
    main: &mut Session,
    (fact, aggregate): (&Fact, &Aggregate),
    restated: &[(&str, NaiveDate)],
    watermarks: &Watermarks,
) -> Result<Days> {
    let Target { warehouse, journal, .. } = target;
    let mut spans = Vec::new();
    let reads = |name: &str| {
        aggregate.attributes.iter().any(|attribute| warehouse.dimensions[attribute.dimension].name == name)
    };
    for &(dimension, first) in restated.iter().filter(|(name, _)| reads(name)) {
        spans.push(DateRange::since(first));
        // A retry lets a row point at a version that starts after its day.
        if let Some(oldest) = journal.published(main, dimension, DateRange::since(first), None)?.pop() {
            let runs = journal.runs_from(main, oldest.run)?;
            spans.extend(runs.iter().filter(|run| run.command == Command::Retry).map(|run| run.days()));
        }
    }
    let writable = DateRange::since(watermarks.first_writable(warehouse, fact));
    let mut loaded = Vec::new();
    for &days in Days::union(spans).within(writable).spans() {
        loaded.extend(loaded_days(target, main, &fact.name, days)?.spans());
    }
    Ok(Days::union(loaded))
}

/// The days on which the fact has rows, and the aggregate has no load and is not `coming` to have one.
fn lacking_days(
    target: Target,
    main: &mut Session,
    plan: &RollupPlan,
    days: DateRange,
    coming: &[DateRange],
    watermarks: &Watermarks,
) -> Result<Days> {
    if is_view(target.database.dialect(), &plan.table) {
        return Ok(Days::default());
    }
    let computed = current_days(target, main, &plan.table.name, days)?;
    let lacks = |day: &NaiveDate| {
        !computed.contains(plan.aggregate.period.around(*day).start)
            && !coming.iter().any(|span| span.contains(*day))
    };
    let loads = source_loads(target, main, (plan.fact, plan.aggregate), days, watermarks)?;
    let days = loads.iter().filter(|load| load.held > 0).map(|load| load.day).filter(lacks);
    Ok(Days::union(days.map(DateRange::day)))
}
