//! Ends the swap by which `migrate` gives a table's name to its copy. Any command does that first, after a crash.

use crate::db::{Renaming, Session};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, Result};
use crate::step::StepName;

/// Sends the statements of a swap. Unlike `Executor::execute` it heeds no interrupt, which must not leave the table
/// without its name.
pub fn execute(
    executor: &Executor,
    main: &mut Session,
    names: &Renaming,
    statements: &[String],
) -> Result<()> {
    statements.iter().try_for_each(|sql| {
        executor.timed_on(main, (&names.table, StepName::SwapNames), |main, _| main.execute(sql).map(drop))
    })
}

/// The swaps that the journal has as begun, and not as ended.
pub fn intended(target: Target, main: &mut Session) -> Result<Vec<Renaming>> {
    Ok(target.journal.migrations(main)?.into_iter().filter_map(|migration| migration.swap()).collect())
}

/// Ends the swaps that a dead `migrate` left. It needs the writer lock.
pub fn settle_swaps(executor: &Executor, main: &mut Session) -> Result<()> {
    for names in intended(executor.target, main)? {
        if settle(executor, main, &names)? {
            let Renaming { table, old, .. } = names;
            executor.warn(format!(
                "finished the swap of {table}, which `migrate` had begun; the old table is {old}"
            ));
        }
    }
    Ok(())
}

/// Finishes a swap if the table has given up its name, which it does only after the comparison, and otherwise takes the
/// intent back. Returns whether the copy has the name.
pub fn settle(executor: &Executor, main: &mut Session, names: &Renaming) -> Result<bool> {
    let Target { database, journal, .. } = executor.target;
    let Renaming { table, copy, old } = names;
    let has_name = main.has_table(table)?;
    let is_swapped = !has_name || main.has_table(old)?;
    if is_swapped && main.has_table(copy)? {
        if has_name {
            let cause =
                format!("{table} was created anew after a `migrate` broke off, and its rows are in {copy}");
            return Err(Error::invalid(cause)
                .with_remedy(format!("drop or rename the new {table}, and run the same command again")));
        }
        execute(executor, main, names, &[database.backend.rename(copy, table)])?;
    }
    let rest = database.altering()?.after_swap(main, names)?;
    execute(executor, main, names, &rest)?;
    if is_swapped {
        journal.forget_copy(main, table)?;
    } else {
        journal.intend_swap(main, table, None)?;
    }
    Ok(is_swapped)
}
