//! What keeps a replay from taking the warehouse back to a day.

use chrono::NaiveDate;

use super::rewind::{corrected_days, is_rewound};
use crate::commands::run::redefinition;
use crate::commands::run::schedule::require_uncorrected;
use crate::db::Session;
use crate::engine::inspect::key_holders::KeyHolder;
use crate::engine::inspect::undeclared::Undeclared;
use crate::engine::inspect::versions::{VersionReader, Which, surrogate_keys};
use crate::engine::inspect::{catalog, undo_log};
use crate::engine::plan::{Purpose, Request};
use crate::engine::publish::rollups;
use crate::engine::runtime::{Executor, Target};
use crate::engine::stage::undo;
use crate::engine::validate::keys_in_use::require_known_facts;
use crate::engine::validate::stored_times;
use crate::error::{Error, Result};
use crate::journal::{Batch, Watermarks};
use crate::model::{DateRange, Dimension};
use crate::scd::Before;

/// Refuses days that cannot be taken back.
pub fn require_reach(
    executor: &Executor,
    session: &mut Session,
    watermarks: &Watermarks,
    request: Request,
) -> Result<()> {
    let warehouse = executor.target.warehouse;
    let days = request.days;
    if days.start < watermarks.undo_from {
        let cause = format!("`retain_undo` has removed the former values of {}", days.start);
        let remedy = format!("the earliest replay is `flatload replay --from {}`", watermarks.undo_from);
        return Err(Error::refused(cause).with_remedy(remedy));
    }
    warehouse
        .sources()
        .filter(|(table, _)| request.takes(warehouse, table))
        .try_for_each(|(table, _)| watermarks.require_writable(warehouse, table, &days.into()))?;
    for fact in warehouse.facts.iter().filter(|fact| request.takes(warehouse, &fact.name)) {
        redefinition::require_same_day_boundaries(executor.target, session, fact, request)?;
    }
    require_none(executor, session, watermarks, days.start, request)
}

/// Refuses, before anything has changed, what rewinding could not do or would lose.
fn require_none(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    day: NaiveDate,
    request: Request,
) -> Result<()> {
    let Target { warehouse, journal, .. } = executor.target;
    for fact in warehouse.facts.iter().filter(|fact| request.takes(warehouse, &fact.name)) {
        let corrected = corrected_days(executor.target, main, fact, day)?;
        let loads = journal.current_loads(main, &fact.name, DateRange::ALL)?;
        watermarks.require_writable(warehouse, &fact.name, &corrected)?;
        if !fact.takes_changes() && !request.drop_corrections {
            let later = loads.iter().filter(|load| load.day >= day && load.changes_day.is_some());
            require_uncorrected(fact, corrected.iter().chain(later.map(|load| load.day)))?;
        }
    }
    let is_rewound = |dimension: &Dimension| is_rewound(warehouse, request, dimension);
    require_keys_unheld(executor, main, day, is_rewound)?;
    require_undoable_dimensions(executor, main, watermarks, day, is_rewound)
}

/// Refuses a delta that would be refused once the facts are gone. A placeholder that is blanked again changes the
/// rollups by its attributes from its own first day on, and those days may be closed.
fn require_undoable_dimensions(
    executor: &Executor,
    main: &mut Session,
    watermarks: &Watermarks,
    day: NaiveDate,
    is_rewound: impl Fn(&Dimension) -> bool,
) -> Result<()> {
    let target = executor.target;
    let mut restated = Vec::new();
    let catalog = catalog::read_existing(target, main, None)?;
    let plans = target.planner(&catalog, Batch::ANY).dimensions();
    for plan in plans.iter().filter(|plan| is_rewound(plan.dimension)) {
        if plan.dimension.infers() || stored_times::may_hold_times(plan) {
            let delta = undo::since(executor, plan, day, Purpose::Rewind(day))?;
            restated.extend(delta.restated_from.map(|first| (plan.table.name.as_str(), first)));
            delta.require_no_stored_times(main, plan)?;
        }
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
fn require_keys_unheld(
    executor: &Executor,
    main: &mut Session,
    day: NaiveDate,
    is_rewound: impl Fn(&Dimension) -> bool,
) -> Result<()> {
    let target = executor.target;
    let undeclared = Undeclared::read(target, main)?;
    let retries = target.journal.retries_from(main, 0)?;
    let catalog = catalog::read_existing(target, main, None)?;
    let plans = target.planner(&catalog, Batch::ANY).dimensions();
    for (position, plan) in plans.iter().enumerate().filter(|(_, plan)| is_rewound(plan.dimension)) {
        require_known_facts(target, main, &undeclared, day)?;
        let mut holders = undeclared.facts_of(&plan.table.name);
        for KeyHolder { table, .. } in &holders {
            if target.journal.newest(main, table)?.is_some_and(|load| load.day >= day) {
                let cause = format!(
                    "{table} uses {} too, and this warehouse file does not declare it, so a replay \
                     would take back keys that it points at",
                    plan.table.name
                );
                let remedy = "replay with a file that declares every fact of that dimension";
                return Err(Error::refused(cause).with_remedy(remedy));
            }
        }
        if retries.is_empty() {
            continue;
        }
        holders.extend(target.warehouse.facts.iter().flat_map(|fact| KeyHolder::of_fact(fact, position)));
        for holder in &holders {
            let mut loads = target.journal.current_loads(main, &holder.table, DateRange::before(day))?;
            loads.retain(|load| retries.contains(&load.run));
            for load in loads.iter().rev() {
                require_no_later_member(VersionReader::new(executor, plan), main, holder, load.day, day)?;
            }
        }
    }
    Ok(())
}

/// Refuses to take back a member that a retried row points at. A retry takes a member's first version, even if that came
/// after the row's day.
fn require_no_later_member(
    versions: VersionReader,
    main: &mut Session,
    holder: &KeyHolder,
    retried: NaiveDate,
    day: NaiveDate,
) -> Result<()> {
    let VersionReader { executor, plan, .. } = versions;
    let keys = surrogate_keys(holder.keys_on(main, DateRange::day(retried), |_| true)?);
    let earlier = undo_log::since(executor.target.journal, main, plan, day)?;
    versions.each(main, Which::Surrogate(&keys), day, &[], |row| match earlier.before(&plan.shape, row)? {
        Before::Present { .. } => Ok(()),
        Before::Absent => {
            let cause = format!(
                "a row that `rejects retry` added to {} on {retried} points at key {} of {}, which the \
                 replay would take back",
                holder.table, row[0], plan.table.name
            );
            Err(Error::refused(cause).with_remedy(format!("run `flatload replay --from {retried}`")))
        }
    })
}
