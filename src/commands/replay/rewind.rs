//! Takes back all that the input of a day and of those after it has done. The facts go first, so that none is ever left
//! pointing at a version that is gone.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use crate::commands::run::Request;
use crate::commands::run::schedule::require_uncorrected;
use crate::db::{Filter, Session};
use crate::engine::exec::locked_run::LockedRun;
use crate::engine::inspect::catalog;
use crate::engine::inspect::key_holders::KeyHolder;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::inspect::undo_log::EarlierLoads;
use crate::engine::inspect::versions::{Versions, Which, surrogate_keys};
use crate::engine::plan::{DimensionPlan, Planner};
use crate::engine::publish::commit::{Committed, commit, record_loads};
use crate::engine::publish::prepare::{Replacement, ready_in_turn};
use crate::engine::publish::rollups;
use crate::engine::publish::rollups::loaded_days;
use crate::engine::runtime::{Executor, Target};
use crate::engine::stage::delta::Changes;
use crate::engine::stage::merge_join::{Meeting, MergeJoin, Side};
use crate::engine::stage::whole_day;
use crate::engine::stage::whole_day::WholeDay;
use crate::engine::validate::keys_in_use::require_known_facts;
use crate::error::{Error, Result};
use crate::journal::{Batch, Counts, Journal, Load, LoadRecord, LoadState, Watermarks};
use crate::model::{DateRange, Days, FIRST_DAY, Fact, Treatment, Value};
use crate::scd::{Before, Members};
use crate::step::StepName;

const REWOUND: [LoadState; 2] = [LoadState::Published, LoadState::Rewound];

/// The days before `day` that its changes or later ones have reached.
fn corrected_days(target: Target, main: &mut Session, fact: &Fact, day: NaiveDate) -> Result<Days> {
    let loads = target.journal.published(main, &fact.name, DateRange::before(day), None)?;
    Ok(Days::union(
        loads.iter().filter(|load| load.changes_day >= Some(day)).map(|load| DateRange::day(load.day)),
    ))
}

/// Refuses, before anything has changed, what `rewind` could not do or would lose.
pub fn check(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    day: NaiveDate,
    request: Request,
) -> Result<()> {
    let Target { warehouse, journal, .. } = executor.target;
    for fact in &warehouse.facts {
        let (corrected, loads) = (
            corrected_days(executor.target, main, fact, day)?,
            journal.current_loads(main, &fact.name, DateRange::ALL)?,
        );
        watermarks.require_writable(warehouse, &fact.name, &corrected)?;
        if !fact.takes_changes() && !request.drop_corrections {
            let later = loads.iter().filter(|load| load.day >= day && load.changes_day.is_some());
            require_uncorrected(fact, corrected.iter().chain(later.map(|load| load.day)))?;
        }
    }
    require_keys_unheld(executor, main, day)?;
    require_open_to_regroup(executor, main, watermarks, day)
}

/// A placeholder that is blanked again changes the rollups by its attributes, from its own first day on.
fn require_open_to_regroup(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    day: NaiveDate,
) -> Result<()> {
    let (target, mut restated) = (executor.target, Vec::new());
    let catalog = catalog::read_existing(target, main, None)?;
    let plans = target.planner(&catalog, Batch::ANY).prepare().dimensions;
    for plan in plans.iter().filter(|plan| plan.dimension.source.is_dated && plan.dimension.infers()) {
        let earlier = EarlierLoads::read(target.journal, main, &plan.table.name, day)?;
        let first = overwritten(Versions { executor, plan }, main, &earlier)?.restated_from();
        restated.extend(first.map(|first| (plan.table.name.as_str(), first)));
    }
    for fact in &target.warehouse.facts {
        for rollup in &fact.rollups {
            let days = rollups::regrouped_days(target, main, (fact, rollup), &restated, watermarks)?;
            watermarks.require_writable(target.warehouse, &rollup.name, &days)?;
        }
    }
    Ok(())
}

/// Refuses to take back a key that a fact would go on pointing at.
fn require_keys_unheld(executor: &Executor, main: &mut Session, day: NaiveDate) -> Result<()> {
    let target = executor.target;
    let undeclared = Undeclared::read(target, main)?;
    let retries = target.journal.retries_from(main, 0)?;
    let catalog = catalog::read_existing(target, main, None)?;
    let plans = target.planner(&catalog, Batch::ANY).prepare().dimensions;
    for (position, plan) in plans.iter().enumerate().filter(|(_, plan)| plan.dimension.source.is_dated) {
        require_known_facts(target, main, &undeclared, day)?;
        let mut holders = undeclared.facts_of(&plan.table.name);
        for KeyHolder { table, .. } in &holders {
            if target.journal.newest(main, table)?.is_some_and(|load| load.day >= day) {
                return Err(Error::refused(format!(
                    "{table} uses {} too, and this warehouse file does not declare it, so a replay would take back keys \
                     that it points at; replay with a file that declares every fact of that dimension",
                    plan.table.name
                )));
            }
        }
        holders.extend(target.warehouse.facts.iter().flat_map(|fact| KeyHolder::of_fact(fact, position)));
        for holder in holders.iter().filter(|_| !retries.is_empty()) {
            let mut loads = target.journal.current_loads(main, &holder.table, DateRange::before(day))?;
            loads.retain(|load| retries.contains(&load.run));
            for load in loads.iter().rev() {
                require_no_later_member(Versions { executor, plan }, main, holder, load.day, day)?;
            }
        }
    }
    Ok(())
}

/// A retry takes a member's first version, even if that came after the row's day.
fn require_no_later_member(
    versions: Versions,
    main: &mut Session,
    holder: &KeyHolder,
    retried: NaiveDate,
    day: NaiveDate,
) -> Result<()> {
    let Versions { executor, plan } = versions;
    let keys = surrogate_keys(holder.keys_on(main, DateRange::day(retried), |_| true)?);
    let earlier = EarlierLoads::read(executor.target.journal, main, &plan.table.name, day)?;
    versions.each(main, Which::Surrogate(&keys), day, &[], |row| match earlier.before(plan, row)? {
        Before::Present { .. } => Ok(()),
        Before::Absent => Err(Error::refused(format!(
            "a row that `rejects retry` added to {} on {retried} points at key {} of {}, which the replay would \
             take back; run `flatload replay --from {retried}`",
            holder.table, row[0], plan.table.name
        ))),
    })
}

pub fn rewind(locked: &mut LockedRun, day: NaiveDate) -> Result<()> {
    let (executor, target) = (locked.executor, locked.executor.target);
    let loaded =
        target.journal.days_with_any_load(&mut locked.main, target.warehouse, DateRange::since(day))?;
    // Each period of a rollup is computed once, when all its facts are gone.
    locked.rollups_wait = true;
    let emptied =
        loaded.spans().iter().flat_map(|days| Batch::cut(target.warehouse, *days)).collect::<Vec<_>>();
    for days in emptied.into_iter().rev().filter(|_| !target.warehouse.facts.is_empty()) {
        locked.batch(days, |main, planner| empty(executor, main, planner))?;
    }
    for fact in &target.warehouse.facts {
        for corrected in corrected_days(target, &mut locked.main, fact, day)?.iter() {
            locked.batch(DateRange::day(corrected), |main, planner| {
                uncorrect(executor, main, planner, fact, day)
            })?;
        }
    }
    locked.rollups_wait = false;
    rollups::refresh(executor, &mut locked.main, DateRange::ALL.end)?;
    locked.batch(DateRange::day(day), |main, planner| dimensions(executor, main, planner))
}

fn mark_rewound(target: Target, main: &mut Session, fact: &Fact, days: DateRange) -> Result<()> {
    let mut tables =
        std::iter::once(&fact.name).chain(fact.aggregates.iter().map(|aggregate| &aggregate.name));
    tables.try_for_each(|table| target.journal.mark_loads(main, (table, days), &[], REWOUND))
}

/// Takes the batch's days out of every fact.
fn empty(executor: &Executor, main: &mut Session, planner: Planner) -> Result<Committed> {
    let (target, batch, mut ready) = (executor.target, planner.batch, Vec::new());
    for plan in planner.prepare().facts {
        let days = &loaded_days(target, main, &plan.fact.name, batch.days)?;
        let stagings: Vec<_> = plan.stagings().filter(|_| !days.is_empty()).collect();
        ready.extend(Replacement { executor, batch, days }.restage(main, &stagings, |_| Vec::new())?);
    }
    let record = |main: &mut Session, _: &_| {
        target.warehouse.facts.iter().try_for_each(|fact| mark_rewound(target, main, fact, batch.days))
    };
    commit(executor, main, batch, Vec::new(), || Ok(ready), record).map(unannounced)
}

/// Gives the batch's day the rows that the changes before `first` leave it.
fn uncorrect(
    executor: &Executor,
    main: &mut Session,
    planner: Planner,
    fact: &Fact,
    first: NaiveDate,
) -> Result<Committed> {
    let (Target { journal, .. }, batch) = (executor.target, planner.batch);
    let (day, staging) = (batch.days.start, planner.fact(fact, batch).staging);
    let loads = journal.published(main, &fact.name, batch.days, None)?;
    let (mut whole, mut corrections) = (WholeDay::new(fact, day), journal.corrections(main, fact, &loads)?);
    corrections.retain(|_, correction| correction.has_any_since(first));
    executor.timed_on(main, (&fact.name, StepName::Compare), |main, _| {
        let mut rows = MergeJoin::new(fact);
        rows.read(Side::Present, main, &staging.rows_on(&staging.table, day))?;
        rows.each(|Meeting { key, present, .. }| {
            whole.present += present.len() as u64;
            present.iter().filter(|_| !corrections.contains_key(&key)).try_for_each(|row| whole.push(row))
        })?;
        corrections
            .values()
            .filter_map(|correction| correction.before(first))
            .try_for_each(|row| whole.push(row))
    })?;
    let (totals, stays): (_, Option<&LoadRecord>) =
        (whole.totals(), loads.iter().find(|load| load.changes_day < Some(first)));
    executor.loads.lock().extend(stays.map(|stays| Load {
        counts: Counts::default(),
        held: Some(totals.rows),
        is_complete: stays.is_complete,
        changes_day: stays.changes_day,
        ..Load::of_totals(&fact.name, day, &staging.summed, totals)
    }));
    let pieces = whole_day::stage(executor, planner, fact, vec![whole])?;
    let pieces = pieces.into_iter().map(|filled| filled.complete(executor, &planner.fact(fact, batch)));
    let ready = ready_in_turn(executor, planner, fact, &pieces.collect::<Result<Vec<_>>>()?)?;
    let committed = commit(
        executor,
        main,
        batch,
        Vec::new(),
        || Ok(ready),
        |main, swaps| {
            if stays.is_none() {
                return mark_rewound(executor.target, main, fact, batch.days);
            }
            journal.mark_loads(main, (&fact.name, batch.days), &Journal::from_changes(first), REWOUND)?;
            record_loads(executor, main, batch, swaps)
        },
    );
    executor.loads.lock().clear();
    committed.map(unannounced)
}

/// Takes every dated dimension back to what it was before the batch's day, in one transaction.
fn dimensions(executor: &Executor, main: &mut Session, planner: Planner) -> Result<Committed> {
    let (journal, plans, day) =
        (executor.target.journal, planner.prepare().dimensions, planner.batch.days.start);
    let (mut restored, mut steps) = (Vec::new(), Vec::new());
    for plan in plans.iter().filter(|plan| plan.dimension.source.is_dated) {
        executor.timed_on(main, (&plan.table.name, StepName::ReadMembers), |main, _| {
            let earlier = EarlierLoads::read(journal, main, &plan.table.name, day)?;
            let mut changes = Changes::default();
            changes.add(plan, &overwritten(Versions { executor, plan }, main, &earlier)?)?;
            restored.push((plan, changes));
            steps.push(plan.rewind(day, earlier.first_key));
            Ok(())
        })?;
    }
    let rewind = |main: &mut Session, _: &_| {
        steps.iter().try_for_each(|step| {
            executor.execute(main, step)?;
            journal.forget_former(main, &step.table, DateRange::since(day), None)?;
            journal.retire_keys(main, &step.table)?;
            journal.mark_loads(main, (&step.table, DateRange::since(day)), &[], REWOUND)
        })
    };
    commit(executor, main, planner.batch, restored, || Ok(Vec::new()), rewind).map(unannounced)
}

/// The rows that stay and have other values now, each as it is and with the values that it had.
fn overwritten(versions: Versions, main: &mut Session, earlier: &EarlierLoads) -> Result<Members> {
    let plan: &DimensionPlan = versions.plan;
    let (mut members, mut seen, width) = (Members::new(plan, 0), BTreeSet::new(), plan.order.len());
    let mut add = |row: &[Value]| {
        if let Before::Present { values: Some(values), .. } = earlier.before(plan, row)?
            && let Some(key) = row[0].as_int().filter(|key| seen.insert(*key))
        {
            members.add_difference(key, Some(&row[1..]), Some(&[&values, &row[1 + width..]].concat()), width);
        }
        Ok(())
    };
    versions.each(main, Which::Surrogate(&earlier.overwritten_keys()), FIRST_DAY, &[], &mut add)?;
    if let Some((arrived, birth)) = plan.dimension.column_for(Treatment::Arrived).zip(plan.birth()) {
        let filled =
            [Filter::AtLeast(&arrived.name, earlier.day.into()), Filter::Below(birth, earlier.day.into())];
        versions.each(main, Which::All, earlier.day, &filled, add)?;
    }
    Ok(members)
}

/// Only a day that is loaded again is announced as published.
fn unannounced(committed: Committed) -> Committed {
    Committed { is_void: true, ..committed }
}
