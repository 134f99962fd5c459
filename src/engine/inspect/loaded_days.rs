//! Which days are loaded, and what they hold.

use crate::db::{Session, TotalsByDay, query_totals};
use crate::engine::plan::{RecentDays, Staging};
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::model::{DateRange, Days};
use crate::step::StepName;

/// The days on which a table has a current load.
pub fn loaded_days(target: Target, session: &mut Session, table: &str, days: DateRange) -> Result<Days> {
    let newest_first = target.journal.current_loads(session, table, days)?;
    Ok(newest_first.iter().rev().map(|load| load.day).collect())
}

/// The newest days on which any table was loaded.
pub fn recent_days(target: Target, session: &mut Session) -> Result<RecentDays> {
    let limit = Some(u64::from(target.strategy.partitions_ahead) + 1);
    let mut recent = RecentDays::default();
    for table in target.warehouse.loaded_tables() {
        for load in target.journal.published(session, table, DateRange::ALL, limit)? {
            recent.add(load.day);
        }
    }
    Ok(recent)
}

/// Counts a table's rows on some days, in the table itself.
pub fn count_present_rows(
    executor: &Executor,
    session: &mut Session,
    staging: &Staging,
    days: &Days,
) -> Result<TotalsByDay> {
    executor.timed_on(session, (&staging.table.name, StepName::Inspect), |session, _| {
        query_totals(session, &staging.present_rows(days))
    })
}

/// An aggregate's loaded days apart from `days`, for a strategy that computes them all again. Those that it has from
/// before its fact was loaded are left out, as they could not be computed.
pub fn days_to_regroup(target: Target, session: &mut Session, aggregate: &str, days: &Days) -> Result<Days> {
    let fact = target.warehouse.fact_of(aggregate).map_or(aggregate, |fact| &fact.name);
    let of_fact = loaded_days(target, session, fact, DateRange::ALL)?;
    let loaded = loaded_days(target, session, aggregate, DateRange::ALL)?;
    Ok(loaded.iter().filter(|day| of_fact.contains(*day) && !days.contains(*day)).collect())
}
