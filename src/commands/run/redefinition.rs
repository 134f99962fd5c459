//! Refuses a command that would leave loaded days at odds with an edited warehouse file. Where a day can simply be
//! loaded again, it is, and nothing here applies.

use crate::db::Session;
use crate::engine::plan::{ChangeFiles, Request};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::model::{DateRange, Dimension, Fact};

const OVERRIDE: &str = "to leave those days as they are, pass --allow-mixed-definitions";

/// Where two days meet that were cut by different time zones or dates, a row may be on both, or on neither.
pub fn require_same_day_boundaries(
    target: Target,
    main: &mut Session,
    fact: &Fact,
    request: Request,
) -> Result<()> {
    if request.allow_mixed_definitions {
        return Ok(());
    }
    let journal = target.journal;
    let days = request.days;
    let now = target.warehouse.definition(&fact.name).expect("the fact is declared");
    let before = journal.published(main, &fact.name, DateRange::before(days.start), Some(1))?.pop();
    let after = journal.current_loads(main, &fact.name, DateRange::since(days.end))?.pop();
    for (neighbour, edge) in [(before, days.start), (after, days.last())] {
        let Some(neighbour) = neighbour else { continue };
        if neighbour.definition.is_none_or(|then| then.has_days_of(&now)) {
            continue;
        }
        // The operator has accepted this boundary before.
        let loaded = journal.published(main, &fact.name, DateRange::day(edge), Some(1))?.pop();
        if loaded.is_some_and(|load| load.definition.is_some_and(|then| then.days == now.days)) {
            continue;
        }
        return Err(Error::refused(format!(
            "{}: `timezone` or its `date` has changed since {} was loaded, so a row could land on two days or on none; \
             undo that edit, or load all its days again in one command, or {OVERRIDE}",
            fact.name, neighbour.day
        )));
    }
    Ok(())
}

/// A dimension's `past` days cannot be loaded again by themselves.
pub fn require_same_dimension(
    target: Target,
    main: &mut Session,
    dimension: &Dimension,
    past: DateRange,
    request: Request,
) -> Result<()> {
    let name = &dimension.name;
    if request.allow_mixed_definitions || request.only.is_some_and(|only| only != name) {
        return Ok(());
    }
    let definition = target.warehouse.definition(name).expect("the dimension is declared");
    let loads = target.journal.current_loads(main, name, past)?;
    let Some(first) = loads.iter().rfind(|load| !load.follows(&definition)) else { return Ok(()) };
    Err(Error::refused(format!(
        "{name}: its definition has changed since {day} was loaded, and later days are built on that day; to load them \
         again in order, run `flatload replay --from {day}`, or {OVERRIDE}",
        day = first.day
    )))
}

/// A file of changes is applied once. So running its day again would pass over it, and seem to have used the new
/// definition. A day with `pending` files is being carried on, and not repeated.
pub fn require_same_changes(
    target: Target,
    main: &mut Session,
    fact: &Fact,
    pending: &ChangeFiles,
    request: Request,
) -> Result<()> {
    if request.allow_mixed_definitions || request.only_missing {
        return Ok(());
    }
    let definition = target.warehouse.definition(&fact.name).expect("the fact is declared");
    let mut loads = target.journal.published(main, &fact.name, request.days, None)?;
    loads
        .retain(|load| load.changes_day == Some(load.day) && pending.iter().all(|(day, _)| *day != load.day));
    let Some(first) = loads.iter().rfind(|load| !load.follows(&definition)) else { return Ok(()) };
    Err(Error::refused(format!(
        "{}: its definition has changed since the changes of {day} were applied; to apply them again, run \
         `flatload replay --from {day}`, or {OVERRIDE}",
        fact.name,
        day = first.day
    )))
}
