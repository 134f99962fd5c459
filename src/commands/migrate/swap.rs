//! Gives a table's name to its copy, if the two are still alike once writers are kept out. The intent is journaled first,
//! since not every server renames two tables at once.

use super::census::Census;
use super::{partitioner, state_of};
use crate::db::{Blueprint, Renaming, Session};
use crate::engine::partitions::guard;
use crate::engine::publish::name_swap;
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::model::Days;
use crate::step::{Step, StepName};

const STEP: StepName = StepName::SwapNames;

pub fn outline(main: &mut Session, names: &Renaming) -> Result<Step> {
    let altering = main.database.altering()?;
    let why = format!(
        "it is locked and read once more; only if each day has the count and the checksum of the copy does it become {}",
        names.old
    );
    let fence = altering.fence(names);
    let sql = [fence.take, altering.swap_names(main, names)?, fence.release].concat();
    Ok(Step::new(&names.table, STEP, why, sql))
}

pub fn require_same(table: &str, original: &Census, copied: &Census) -> Result<()> {
    if original == copied {
        return Ok(());
    }
    let days = Days::from_iter(original.differing_days(copied));
    let place = if days.is_empty() { "in rows without a date".into() } else { format!("on {days}") };
    Err(Error::busy(format!(
        "{table} was written to while it was copied, and differs from its copy {place}, so it stays as it is; stop its \
         other writers and run the same command again, which copies only what differs"
    )))
}

pub fn swap(
    executor: &Executor,
    main: &mut Session,
    blueprint: Blueprint,
    names: &Renaming,
    copied: &Census,
) -> Result<()> {
    let (Target { database, journal, .. }, Blueprint { table, state, date, .. }) =
        (executor.target, blueprint);
    let altered =
        || Error::busy(format!("{} was altered while it was copied; run the same command again", table.name));
    // A snapshot from before the rows were copied would miss them under the table's name, without an error.
    guard::await_end(executor, main, "would find the copy empty")?;
    if !database.altering()?.copy_obstacles(main, &table.name, state)?.is_empty() {
        return Err(altered());
    }
    let statements = database.altering()?.swap_names(main, names)?;
    journal.intend_swap(main, &table.name, Some(&names.old))?;
    let swapped = main.holding(Some(database.altering()?.fence(names)), |main| {
        if partitioner::design(table, &state_of(main, &table.name)?) != partitioner::design(table, state) {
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

pub fn preview_settling(target: Target, main: &mut Session) -> Result<Vec<Step>> {
    let why = "a `migrate` is at its swap, or broke off there; run `migrate --apply` to settle that and do the rest";
    Ok(name_swap::intended(target, main)?
        .iter()
        .map(|names| Step::new(&names.table, STEP, why, Vec::new()))
        .collect())
}
