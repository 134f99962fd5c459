//! Reads from the journal which days an aggregate has, and which days its source has.

use std::cmp::Reverse;

use crate::db::Session;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{LoadRecord, Watermarks};
use crate::model::{Aggregate, DateRange, Days, Fact};

/// The loaded days of an aggregate that follow from its source and from the warehouse file as they are now.
pub fn current_days(target: Target, session: &mut Session, aggregate: &str, days: DateRange) -> Result<Days> {
    let definition = target.warehouse.definition(aggregate).expect("the aggregate is declared");
    let loads = target.journal.current_loads(session, aggregate, days)?;
    Ok(loads.iter().rev().filter(|load| load.follows(&definition)).map(|load| load.day).collect())
}

/// The current loads that an aggregate's days are computed from, the latest day first. They are the fact's. For the days
/// that the fact no longer keeps, they are those of the aggregates between the fact and this one.
pub fn source_loads(
    target: Target,
    main: &mut Session,
    (fact, aggregate): (&Fact, &Aggregate),
    days: DateRange,
    watermarks: &Watermarks,
) -> Result<Vec<LoadRecord>> {
    let mut loads = target.journal.current_loads(main, &fact.name, days)?;
    if let Some(expired) = days.overlap(DateRange::before(watermarks.first_kept(&fact.name))) {
        let parent =
            |child: &&Aggregate| fact.summaries().find(|parent| parent.name == fact.source_of(child));
        for source in std::iter::successors(parent(&aggregate), parent) {
            loads.extend(target.journal.current_loads(main, &source.name, expired)?);
        }
        loads.sort_by_key(|load| Reverse(load.day));
    }
    Ok(loads)
}
