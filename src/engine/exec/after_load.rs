//! Runs the user's statements for the days that have been published.

use super::locked_run::LockedRun;
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::journal::{Due, Task};
use crate::model::DateRange;
use crate::source;
use crate::step::StepName;

/// Runs what is due. A failure is recorded, and holds up only the later statements of its table.
pub fn run(locked: &mut LockedRun) -> Result<()> {
    let Target { journal, warehouse, .. } = locked.executor.target;
    if warehouse.after_load.is_empty() {
        return Ok(());
    }
    let mut due = journal.due(&mut locked.main, DateRange::ALL)?;
    due.retain(|due| due.task == Task::AfterLoad);
    due.sort_by_key(|due| (due.day, warehouse.table_names().position(|table| table == due.table)));
    let unpublished = journal.intended_swaps(&mut locked.main)?;
    for due in &due {
        let Some(statements) = warehouse.after_load.get(&due.table) else { continue };
        let is_unpublished =
            unpublished.iter().any(|swap| swap.table == due.table && swap.days.contains(due.day));
        if is_unpublished || locked.failed_after_load.contains(&due.table) {
            continue;
        }
        // The day may have been given up or taken back since.
        let is_loaded =
            !journal.published(&mut locked.main, &due.table, DateRange::day(due.day), Some(1))?.is_empty();
        let failure = if is_loaded { run_statements(locked, due, statements)? } else { None };
        let Some(error) = failure else {
            journal.forget_due(&mut locked.main, due)?;
            continue;
        };
        journal.record_failure(&mut locked.main, due, &error)?;
        locked.failed_after_load.insert(due.table.clone());
        locked.setbacks.push(error);
    }
    Ok(())
}

/// Goes on from the first statement that has not run yet, or from the start if those that have were edited since.
/// Returns the error of the one that fails, if any.
fn run_statements(locked: &mut LockedRun, due: &Due, statements: &[String]) -> Result<Option<Error>> {
    let executor = locked.executor;
    let Target { database, journal, warehouse, .. } = executor.target;
    let days = warehouse.period_of(&due.table).around(due.day);
    let hash_of_first = |count: usize| blake3::hash(statements[..count].join("\0").as_bytes()).to_string();
    let done = (1..=statements.len()).find(|&count| due.statements_done == Some(hash_of_first(count)));
    for (number, sql) in (1..).zip(statements).skip(done.unwrap_or(0)) {
        executor.interrupt().check()?;
        let outcome = executor.timed(&due.table, StepName::AfterLoad, |_| {
            Ok(source::execute(database, sql, warehouse.timezone, days))
        })?;
        executor.interrupt().check()?;
        if let Err(error) = outcome {
            let table = warehouse.declared_name(&due.table);
            let cause = format!(
                "{table}: {days} is loaded, but statement {number} of its `after_load` failed: {}",
                error.cause()
            );
            return Ok(Some(Error::failed(cause).with_remedy("the next run tries it again")));
        }
        journal.record_statements_done(&mut locked.main, due, &hash_of_first(number))?;
    }
    Ok(None)
}
