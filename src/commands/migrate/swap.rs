//! Gives a table's name to its copy, if the two are still alike once writers are kept out. The intent is journaled first,
//! since not every server renames two tables at once.

use super::census::Census;
use super::partitioner;
use crate::db::{Blueprint, Renaming, Session, Snapshots, TableState};
use crate::engine::partitions::guard;
use crate::engine::publish::name_swap;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::model::Days;
use crate::step::{Step, StepName};

/// Names what `swap` sends.
pub fn step(session: &mut Session, blueprint: Blueprint, names: &Renaming) -> Result<Step> {
    let altering = session.database.altering()?;
    let why = format!(
        "it is locked and read once more; only if each day has the count and the checksum of the copy does it become {}",
        names.old
    );
    let fence = altering.fence(names);
    let renames = altering.swap_names(session, names)?;
    let afterwards = altering.after_planned_swap(session, blueprint, names)?;
    let sql = [fence.take, renames, fence.release, afterwards].concat();
    Ok(Step::new(&names.table, StepName::SwapNames, why, sql))
}

pub fn require_same(table: &str, original: &Census, copied: &Census) -> Result<()> {
    if original == copied {
        return Ok(());
    }
    let days = Days::from_iter(original.differing_days(copied));
    let place = if days.is_empty() { "in rows without a date".into() } else { format!("on {days}") };
    let cause = format!(
        "{table} was written to while it was copied, and differs from its copy {place}, so it stays as it is"
    );
    Err(Error::busy(cause)
        .with_remedy("stop its other writers and run the same command again, which copies only what differs"))
}

pub fn swap(
    executor: &Executor,
    main: &mut Session,
    blueprint: Blueprint,
    names: &Renaming,
    copied: &Census,
) -> Result<()> {
    let Target { database, journal, .. } = executor.target;
    let Blueprint { table, state, date, .. } = blueprint;
    let altered = || {
        Error::busy(format!("{} was altered while it was copied", table.name))
            .with_remedy("run the same command again")
    };
    // A snapshot from before the rows were copied would miss them under the table's name, without an error.
    guard::await_end(executor, main, Snapshots::open_now(), "would find the copy empty")?;
    if !database.altering()?.copy_obstacles(main, &table.name, state)?.is_empty() {
        return Err(altered());
    }
    let statements = database.altering()?.swap_names(main, names)?;
    journal.intend_swap(main, &table.name, Some(&names.old))?;
    let swapped = main.holding(Some(database.altering()?.fence(names)), |main| {
        if partitioner::design(table, &read_state(main, &table.name)?) != partitioner::design(table, state) {
            return Err(altered());
        }
        let summed: Vec<_> = state.stored_columns().collect();
        require_same(&table.name, &Census::take(executor, main, &table.name, date, &summed)?, copied)?;
        executor.interrupt().check()?;
        name_swap::execute(executor, main, names, &statements)
    });
    let settled = name_swap::settle(executor, main, names);
    swapped.and(settled.map(drop))
}

/// A step for each swap that another `migrate` has begun and not ended.
pub fn unsettled_steps(target: Target, session: &mut Session) -> Result<Vec<Step>> {
    let why = "a `migrate` is at its swap, or broke off there; run `migrate --apply` to settle that and do the rest";
    let intended = name_swap::intended(target, session)?;
    Ok(intended.iter().map(|names| Step::new(&names.table, StepName::SwapNames, why, Vec::new())).collect())
}

pub fn read_state(session: &mut Session, table: &str) -> Result<TableState> {
    session.describe(table)?.ok_or_else(|| Error::failed(format!("the table {table} has gone")))
}
