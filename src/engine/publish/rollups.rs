//! Aggregates that are computed from published rows. A batch commits the intent, so that they catch up after any crash,
//! and a range computes each period once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use super::prepare::PendingSwap;
use super::{outdated, recovery};
use crate::db::design::is_view;
use crate::db::{Expected, Session, query_totals};
use crate::engine::inspect::loaded_days::{loaded_days, recent_days};
use crate::engine::partitions;
use crate::engine::plan::{Catalog, Planner, RollupPlan, Slice};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Batch, Command, Load, LoadRecord, LoadState, SwapKind, SwapRecord, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact};

fn plan<'a>(target: Target<'a>, fact: &'a Fact, aggregate: &'a Aggregate) -> RollupPlan<'a> {
    RollupPlan::new(target.database.dialect(), target.warehouse, fact, aggregate)
}

/// The intent to compute the batch's days of an aggregate again. They must be one unit of its `RollupPlan`.
pub fn intent(batch: Batch, aggregate: &Aggregate) -> SwapRecord {
    let period = aggregate.partition.around(batch.days.start);
    SwapRecord { period, ..SwapRecord::new(batch, &aggregate.name, SwapKind::Rollup, &aggregate.name) }
}

/// For a slice that undoes a batch: the days of the fact's aggregates which the kept rows cannot restore.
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

/// The loaded days of an aggregate that follow from its source and from the warehouse file as they are now.
pub fn current_days(target: Target, session: &mut Session, aggregate: &str, days: DateRange) -> Result<Days> {
    let definition = target.warehouse.definition(aggregate).expect("the aggregate is declared");
    let loads = target.journal.current_loads(session, aggregate, days)?;
    Ok(loads.iter().rev().filter(|load| load.follows(&definition)).map(|load| load.day).collect())
}

/// Adds an intent for each period that the `pending` rows affect, or the dimensions that are `restated` from some day on.
pub fn with_intents(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    mut pending: Vec<PendingSwap>,
    requested: &[(String, Days)],
    restated: &[(&str, NaiveDate)],
    watermarks: &Watermarks,
) -> Result<Vec<PendingSwap>> {
    let (target, warehouse) = (executor.target, executor.target.warehouse);
    let spans = |list: &[PendingSwap], table: &str| -> Vec<DateRange> {
        list.iter()
            .filter(|own| own.record.table == table)
            .flat_map(|own| own.days.spans().to_vec())
            .collect()
    };
    for fact in &warehouse.facts {
        // The days on which each table changes.
        let mut changed = HashMap::from([(fact.name.as_str(), spans(&pending, &fact.name))]);
        let mut wanted = Vec::new();
        for aggregate in fact.summaries() {
            let (mut own, upstream) = (
                Vec::from_iter(
                    requested
                        .iter()
                        .filter(|(table, _)| *table == aggregate.name)
                        .flat_map(|(_, days)| days.spans().to_vec()),
                ),
                changed[fact.source_of(aggregate)].clone(),
            );
            own.extend(upstream.iter().filter(|_| !aggregate.is_staged()));
            own.extend(regrouped_days(target, main, (fact, aggregate), restated, watermarks)?.spans());
            changed.insert(&aggregate.name, [own.clone(), upstream].concat());
            wanted.push((plan(target, fact, aggregate), Days::union(own), Vec::new()));
        }
        // One that was added to the warehouse later lacks days that those built on it need.
        for position in (0..wanted.len()).rev() {
            let (before, [(child, days, lacking), ..]) = wanted.split_at_mut(position) else { continue };
            let source = fact.source_of(child.aggregate);
            if let Some((parent, _, fill)) = before.iter_mut().find(|(own, ..)| own.table.name == source) {
                for unit in units(child, days, lacking) {
                    fill.extend(
                        lacking_days(target, main, parent, unit, &changed[source], watermarks)?.spans(),
                    );
                }
            }
        }
        for (plan, days, lacking) in wanted {
            for unit in units(&plan, &days, &lacking) {
                let (name, first) =
                    (plan.aggregate.declared_name(), watermarks.first_whole(&plan.table.name));
                if unit.start < first {
                    executor.warn(format!("{name} is not computed before {first}: some of its source there was gone when it was added"));
                    continue;
                }
                let record = intent(Batch { days: unit, ..batch }, plan.aggregate);
                pending.push(PendingSwap {
                    record,
                    days: days.within(unit),
                    in_transaction: None,
                    breaches: Vec::new(),
                });
            }
        }
    }
    outdated::mark(executor, main, &pending, restated)?;
    Ok(pending)
}

/// The days whose rows may point at versions of which an attribute that the aggregate groups by is `restated`.
pub fn regrouped_days(
    target: Target,
    main: &mut Session,
    (fact, aggregate): (&Fact, &Aggregate),
    restated: &[(&str, NaiveDate)],
    watermarks: &Watermarks,
) -> Result<Days> {
    let (Target { warehouse, journal, .. }, mut spans) = (target, Vec::new());
    let reads =
        |name: &str| aggregate.attributes.iter().any(|one| warehouse.dimensions[one.dimension].name == name);
    for &(dimension, first) in restated.iter().filter(|(name, _)| reads(name)) {
        spans.push(DateRange::since(first));
        // A retry lets a row point at a version that starts after its day.
        if let Some(oldest) = journal.published(main, dimension, DateRange::since(first), None)?.pop() {
            let runs = journal.runs_from(main, oldest.run)?;
            spans.extend(runs.iter().filter(|run| run.command == Command::Retry).map(|run| run.days()));
        }
    }
    let (mut loaded, writable) = (Vec::new(), DateRange::since(watermarks.first_writable(warehouse, fact)));
    for &days in Days::union(spans).within(writable).spans() {
        loaded.extend(loaded_days(target, main, &fact.name, days)?.spans());
    }
    Ok(Days::union(loaded))
}

/// The fact's loads in force, and for the days that it no longer keeps those of the aggregates in between. The
/// latest day comes first.
pub fn source_loads(
    target: Target,
    main: &mut Session,
    (fact, aggregate): (&Fact, &Aggregate),
    days: DateRange,
    watermarks: &Watermarks,
) -> Result<Vec<LoadRecord>> {
    let mut loads = target.journal.current_loads(main, &fact.name, days)?;
    if let Some(expired) = days.overlap(DateRange::before(watermarks.first_kept(&fact.name))) {
        let parent = |own: &&Aggregate| fact.summaries().find(|parent| parent.name == fact.source_of(own));
        for source in std::iter::successors(parent(&aggregate), parent) {
            loads.extend(target.journal.current_loads(main, &source.name, expired)?);
        }
        loads.sort_by_key(|load| Reverse(load.day));
    }
    Ok(loads)
}

fn units(plan: &RollupPlan, days: &Days, more: &[DateRange]) -> Vec<DateRange> {
    let days = Days::union(days.spans().iter().chain(more).copied());
    let mut units: Vec<_> = days.spans().iter().flat_map(|span| plan.units(*span)).collect();
    units.dedup();
    units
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
    let has = current_days(target, main, &plan.table.name, days)?;
    let lacks = |day: &NaiveDate| {
        !has.contains(plan.aggregate.period.around(*day).start)
            && !coming.iter().any(|span| span.contains(*day))
    };
    let loads = source_loads(target, main, (plan.fact, plan.aggregate), days, watermarks)?;
    let days = loads.iter().filter(|load| load.held > 0).map(|load| load.day).filter(lacks);
    Ok(Days::union(days.map(DateRange::day)))
}

/// Computes the intended periods that end by `due`, each after those that it is built on.
pub fn refresh(executor: &Executor, main: &mut Session, due: NaiveDate) -> Result<()> {
    let target = executor.target;
    if target.warehouse.facts.iter().all(|fact| fact.summaries().next().is_none()) {
        return Ok(());
    }
    let intended = target.journal.intended_swaps(main)?;
    if intended.iter().any(|swap| matches!(swap.kind, SwapKind::Exchange | SwapKind::Refresh)) {
        return Ok(());
    }
    let mut refused: Vec<(&str, DateRange, Error)> = Vec::new();
    for fact in &target.warehouse.facts {
        for aggregate in fact.summaries() {
            let mut by_unit: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for swap in intended.iter().filter(|swap| swap.table == aggregate.name && swap.days.end <= due) {
                by_unit.entry((swap.days.start, swap.days.end)).or_default().push(swap);
            }
            let plan = plan(target, fact, aggregate);
            for intents in by_unit.values() {
                let refresh = Refresh { executor, plan: &plan, intents, unit: intents[0].days };
                let source = fact.source_of(aggregate);
                let upstream = refused
                    .iter()
                    .find(|(table, days, _)| *table == source && days.overlap(refresh.unit).is_some());
                match upstream.map_or_else(|| refresh.compute(main), |(.., error)| Err(error.clone())) {
                    Err(error)
                        if error.kind == ErrorKind::Refused || recovery::is_hopeless(executor, &error) =>
                    {
                        refresh.give_up(main)?;
                        refused.push((&aggregate.name, refresh.unit, error));
                    }
                    outcome => outcome?,
                }
            }
        }
    }
    refused.into_iter().next().map_or(Ok(()), |(table, unit, error)| {
        Err(Error::refused(format!(
            "{error}\n  the facts are loaded, but {table} is left without rows for {unit}"
        )))
    })
}

#[derive(Clone, Copy)]
struct Refresh<'a> {
    executor: &'a Executor<'a>,
    plan: &'a RollupPlan<'a>,
    /// The newest last.
    intents: &'a [&'a SwapRecord],
    unit: DateRange,
}

impl Refresh<'_> {
    fn batch(&self) -> Batch {
        let newest = self.intents[self.intents.len() - 1];
        Batch { run: newest.run, number: newest.batch, days: self.unit }
    }

    fn compute(&self, main: &mut Session) -> Result<()> {
        let (Self { executor, plan, unit, .. }, target) = (*self, self.executor.target);
        let days = plan.stored_days(unit);
        let name = &plan.table.name;
        let expected = Expected::on(days, &plan.table, !target.strategy.ddl);
        let gone = || Error::invalid(format!("the table {name} does not exist; run `flatload init`"));
        let state = main.describe_declared(&plan.table, expected.as_ref())?.ok_or_else(gone)?;
        let catalog = Catalog::from([(name.clone(), state)]);
        let streak = recent_days(target, main)?.streak_before(unit.start);
        let planner = Planner { streak, ..target.planner(&catalog, self.batch()) };
        let shared = partitions::add(executor, main, planner, &plan.table, days.days())?;
        let watermarks = target.journal.watermarks(main)?;
        let loads = main.transaction(|main| {
            executor.execute(main, &plan.refresh(unit))?;
            let (mut totals, mut loads) = (query_totals(main, &plan.totals(unit))?, Vec::new());
            let facts = source_loads(target, main, (plan.fact, plan.aggregate), unit, &watermarks)?;
            let start = |day| plan.aggregate.period.around(day).start;
            for period in facts.chunk_by(|a, b| start(a.day) == start(b.day)) {
                let day = start(period[0].day);
                let load =
                    Load::of_totals(name, day, &plan.summed(), totals.remove(&day).unwrap_or_default());
                loads.push(Load { is_complete: period.iter().all(|load| load.is_complete), ..load });
            }
            self.record(main, &loads, LoadState::Published).map(|()| loads)
        })?;
        loads.iter().for_each(|load| executor.events.count(name, load.counts));
        executor.execute(main, &plan.statistics(planner, unit, shared)).map(drop)
    }

    /// For a result that is too large. Trying again would never end, and the old rows would be wrong.
    fn give_up(&self, main: &mut Session) -> Result<()> {
        let load = Load::new(&self.plan.table.name, self.unit.start, None, Default::default());
        main.transaction(|main| {
            main.execute(&self.plan.clear(self.unit))?;
            self.record(main, &[load], LoadState::Ended(ErrorKind::Refused))
        })
    }

    fn record(&self, main: &mut Session, loads: &[Load], state: LoadState) -> Result<()> {
        let (Target { journal, warehouse, .. }, name) = (self.executor.target, self.plan.table.name.as_str());
        let stored = self.plan.stored_days(self.unit);
        let loaded =
            loads.iter().filter(|_| state == LoadState::Published).map(|load| DateRange::day(load.day));
        for &gap in Days::union(loaded).gaps_in(stored).spans() {
            journal.mark_loads(main, (name, gap), &[], [LoadState::Published, LoadState::Undone])?;
        }
        journal.record_loads(main, warehouse, self.batch(), loads, |_| state)?;
        self.intents.iter().try_for_each(|intent| journal.mark_done(main, intent))
    }
}
