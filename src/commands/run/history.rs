//! Mends the history of a derived dimension whose inputs have changed on a day that later ones are built on.

use chrono::NaiveDate;

use super::schedule::{current_inputs, is_same};
use crate::commands::replay::partial;
use crate::engine::exec;
use crate::engine::exec::locked_run::LockedRun;
use crate::engine::inspect::loaded_days::loaded_days;
use crate::engine::plan::{Request, TableChoice};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::journal::{Due, Task};
use crate::model::{DateRange, Days, Dimension, TableSet};

/// Whether the dimension's query still answers for the day as it did. If so, the `causes` are settled.
pub fn stands(locked: &mut LockedRun, dimension: &Dimension, day: NaiveDate, causes: &[Due]) -> Result<bool> {
    let target = locked.executor.target;
    let loaded = current_inputs(target, &mut locked.main, &dimension.name, DateRange::day(day))?.remove(&day);
    let is_standing = is_same(target, loaded.as_ref(), &dimension.source, day);
    if is_standing {
        // A rollback of the newest batch may change the query's answer, so it must make the day due again.
        match target.journal.undoable(&mut locked.main)?.first() {
            Some(&newest) => target.journal.settle_due(&mut locked.main, causes, newest)?,
            None => causes.iter().try_for_each(|due| target.journal.forget_due(&mut locked.main, due))?,
        }
    }
    Ok(is_standing)
}

/// Takes the dimension and the facts that look it up back to before the request's days, as a replay does, and makes
/// those due.
/// The dimension goes last, so after a crash its day is still due and this starts again. `reached` are the tables that
/// the command loads.
pub fn take_back(
    locked: &mut LockedRun,
    position: usize,
    request: Request,
    reached: &TableSet,
) -> Result<()> {
    let executor = locked.executor;
    let Target { warehouse, journal, .. } = executor.target;
    let (dimension, day) = (&warehouse.dimensions[position], request.days.start);
    let facts = warehouse.facts.iter().filter(|fact| fact.looks_up(position)).map(|fact| fact.name.clone());
    let tables: Vec<_> = facts.chain([dimension.name.clone()]).collect();
    if let Some(fact) = tables.iter().find(|table| !reached.contains(table.as_str())) {
        let cause = format!(
            "{} must be loaded again from {day} together with {fact}, which is left out",
            dimension.name
        );
        return Err(Error::refused(cause).with_remedy("run `flatload run --missing` once that can be loaded"));
    }
    let request = Request { tables: TableChoice::exactly(&tables), ..request };
    let plan = partial::rewind(executor, &mut locked.main, &dimension.name, request).map_err(|error| {
        error.during(format_args!(
            "{} must be loaded again from {day}, since its inputs have changed",
            dimension.name
        ))
    })?;
    let batch = locked.next_batch(DateRange::day(day));
    let mut due = Vec::new();
    for table in &tables {
        let mut days = loaded_days(executor.target, &mut locked.main, table, request.days)?;
        if *table == dimension.name {
            days = Days::union(days.spans().iter().copied().chain([batch.days]));
        }
        due.extend(days.iter().map(|day| Due::new(batch, table, day, Task::Follow)));
    }
    locked.main.transaction(|main| {
        // The rows that earlier runs have kept point at versions which are about to go.
        journal.make_final(main, 0)?;
        let open: Vec<_> = journal.due(main, request.days)?.iter().map(Due::id).collect();
        journal.add_due(main, due.iter().filter(|new| !open.contains(&new.id())))
    })?;
    locked.is_final = true;
    locked.look_at_all_stages();
    executor.note(format!("{} is loaded again from {day} with its facts, since its inputs have changed; that cannot be rolled back", dimension.name));
    exec::run(locked, &plan)
}
