//! Tells what is loaded and what is missing, from the journal alone.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::commands::maintain;
use crate::db::Session;
use crate::engine::inspect::loaded_days::recent_days;
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{LoadState, RunSummary, Task};
use crate::model::{DateRange, Days};

#[derive(Debug, Serialize)]
pub struct WarehouseStatus {
    pub tables: IndexMap<String, TableStatus>,
    pub last_run: Option<RunSummary>,
    /// The tables whose newest batch is committed, but not yet in place.
    pub unpublished: Vec<String>,
    /// The runs that `rollback` can undo, in the order that it would.
    pub undoable_runs: Vec<i64>,
    /// The days that are final.
    pub closed: Days,
    /// The days of a replay that has not ended.
    pub replaying: Option<DateRange>,
    pub maintenance_due: bool,
    #[serde(skip)]
    pub maintenance_reason: Option<maintain::due::Due>,
    /// The days on which each table still has statements of its `after_load` to run.
    pub after_load_due: IndexMap<String, Days>,
    /// It has each table that must get new days for the warehouse to be fresh, with None for one that has no day yet.
    pub freshness: IndexMap<String, Option<Freshness>>,
}

#[derive(Debug, Serialize)]
pub struct Freshness {
    pub latest_day: NaiveDate,
    /// The moment at which that day ended in the warehouse's time zone.
    pub day_ended_at: DateTime<Utc>,
    /// When the first run that loaded the day ended. It is None for a day of the baseline, which flatload only found.
    pub first_loaded_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize)]
pub struct TableStatus {
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    pub days: usize,
    /// This and `rejected` are summed over each day's load in force.
    pub rows: u64,
    pub rejected: u64,
    pub complete: Days,
    /// The days that were loaded without the rows that were rejected, or whose inputs have changed since.
    pub incomplete: Days,
    /// The days that were tried, and not loaded. A derived table may still have the rows of its former inputs there.
    pub failed: Days,
    /// The days that were never tried, from the table's first day to the warehouse's latest.
    pub missing: Days,
    /// The days of `complete` that flatload found and did not load.
    pub baseline: Days,
}

pub fn status(target: Target) -> Result<WarehouseStatus> {
    let journal = target.journal;
    let session = &mut target.database.session()?;
    journal.require(session)?;
    let latest = recent_days(target, session)?.latest();
    let mut tables = IndexMap::new();
    for table in target.warehouse.table_names() {
        let status = table_status(target, session, table, latest)?;
        tables.insert(target.warehouse.declared_name(table).to_owned(), status);
    }
    let mut undoable_runs: Vec<_> = journal.undoable(session)?.iter().map(|batch| batch.run).collect();
    undoable_runs.dedup();
    let watermarks = journal.watermarks(session)?;
    let intended = journal.intended_swaps(session)?;
    let unpublished: IndexSet<_> =
        intended.iter().map(|swap| target.warehouse.declared_name(&swap.table)).collect();
    let mut after_load_due: IndexMap<String, Days> = IndexMap::new();
    for due in journal.due(session, DateRange::ALL)?.iter().filter(|due| due.task == Task::AfterLoad) {
        let days = after_load_due.entry(target.warehouse.declared_name(&due.table).to_owned()).or_default();
        if !days.contains(due.day) {
            days.push(due.day);
        }
    }
    let maintenance_reason = maintain::due::now(target, session, latest)?;
    Ok(WarehouseStatus {
        after_load_due,
        maintenance_due: maintenance_reason.is_some(),
        maintenance_reason,
        closed: watermarks.closed,
        replaying: watermarks.replay.map(|(days, _)| days),
        tables,
        last_run: journal.last_run(session)?,
        unpublished: unpublished.into_iter().map(Into::into).collect(),
        undoable_runs,
        freshness: freshness(target, session)?,
    })
}

/// Freshness is judged by the facts that are expected every day. A warehouse without such facts is as fresh as its
/// freshest table.
fn freshness(target: Target, session: &mut Session) -> Result<IndexMap<String, Option<Freshness>>> {
    let mut of_table = |table: &str| Ok((table.to_owned(), table_freshness(target, session, table)?));
    let expected = target.warehouse.facts.iter().filter(|fact| !fact.source.is_optional());
    let facts = expected.map(|fact| of_table(&fact.name)).collect::<Result<IndexMap<_, _>>>()?;
    if !facts.is_empty() {
        return Ok(facts);
    }
    let all = target.warehouse.sources().map(|(table, _)| of_table(table)).collect::<Result<Vec<_>>>()?;
    let order = |freshness: &Freshness| (freshness.latest_day, freshness.first_loaded_at);
    Ok(all.into_iter().max_by_key(|(_, freshness)| freshness.as_ref().map(order)).into_iter().collect())
}

/// Only a day's first load makes the table fresher. Loads that were undone count too, since otherwise a replay would
/// pass for a first load.
fn table_freshness(target: Target, session: &mut Session, table: &str) -> Result<Option<Freshness>> {
    let Some(newest) = target.journal.newest(session, table)? else { return Ok(None) };
    let day = DateRange::day(newest.day);
    let mut loads = target.journal.attempts(session, table, day)?;
    loads.retain(|load| !load.is_baseline() && !matches!(load.state, LoadState::Ended(_)));
    let first_run = match loads.iter().map(|load| load.run).min() {
        Some(first) => target.journal.runs_from(session, first)?.into_iter().find(|run| run.run_id == first),
        None => None,
    };
    let end =
        |run: RunSummary| run.started_at + TimeDelta::milliseconds((run.seconds.unwrap_or(0.0) * 1e3) as i64);
    Ok(Some(Freshness {
        latest_day: newest.day,
        day_ended_at: target.warehouse.timezone.start_of(day.end).to_utc(),
        first_loaded_at: first_run.map(|run| end(run).and_utc()),
    }))
}

/// The journal's view of complete days applies the same rules. `latest` is the warehouse's latest day: without it, no day
/// counts as missing.
pub fn table_status(
    target: Target,
    session: &mut Session,
    table: &str,
    latest: Option<NaiveDate>,
) -> Result<TableStatus> {
    let mut tried = target.journal.attempts(session, table, DateRange::ALL)?;
    tried.retain(|load| load.state != LoadState::Publishing && !load.state.is_gone());
    tried.sort_by_key(|load| (load.day, load.state != LoadState::Published));
    // Only each day's newest load stays. Files of changes add up, so it takes over the rejects of the loads that it adds to.
    tried.dedup_by(|earlier, newest| {
        if earlier.day == newest.day && earlier.state == LoadState::Published && newest.changes_day.is_some()
        {
            newest.counts.rejected += earlier.counts.rejected;
            newest.changes_day = earlier.changes_day;
        }
        earlier.day == newest.day
    });
    let (loaded, failed): (Vec<_>, Vec<_>) =
        tried.iter().partition(|load| load.state == LoadState::Published);
    let mut missing = Days::default();
    if target.warehouse.is_daily(table)
        && let (Some(first), Some(latest)) = (loaded.first(), latest)
    {
        let expected = DateRange::inclusive(first.day, latest);
        let tried_days: Days =
            tried.iter().map(|load| load.day).filter(|day| expected.contains(*day)).collect();
        missing = tried_days.gaps_in(expected);
    }
    let mut lagging = target.journal.due(session, DateRange::ALL)?;
    lagging.retain(|due| due.table == table && due.task == Task::Follow);
    let lags: Days = Days::union(lagging.iter().map(|due| DateRange::day(due.day)));
    let refused = lagging.iter().filter(|due| due.failure.is_some()).map(|due| due.day);
    let failed = Days::union(failed.iter().map(|load| load.day).chain(refused).map(DateRange::day));
    let days = |complete| {
        let loaded = loaded.iter().filter(|load| !failed.contains(load.day));
        loaded
            .filter(|load| (load.is_complete && !lags.contains(load.day)) == complete)
            .map(|load| load.day)
            .collect()
    };
    Ok(TableStatus {
        first_day: loaded.first().map(|load| load.day),
        last_day: loaded.last().map(|load| load.day),
        days: loaded.len(),
        rows: loaded.iter().map(|load| load.held).sum(),
        rejected: loaded.iter().map(|load| load.counts.rejected).sum(),
        complete: days(true),
        incomplete: days(false),
        failed,
        missing,
        baseline: loaded.iter().filter(|load| load.is_baseline()).map(|load| load.day).collect(),
    })
}
