//! Gives a table the partitions that it lacks, by appending them or by splitting those that it has.

use chrono::NaiveDate;

use super::regrouping::{Purpose, Regrouping, Withheld, has_rows};
use super::{guard, moving};
use crate::db::{Role, Session, Snapshots, Table, TableState};
use crate::engine::plan::{Catalog, Planner};
use crate::engine::runtime::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{DateRange, SnapshotGuard};
use crate::step::Step;

/// Gives each of a load's days a partition. If the last day must share a partition instead, returns all days of that one.
pub fn add(
    executor: &Executor,
    session: &mut Session,
    planner: Planner,
    table: &Table,
    days: impl IntoIterator<Item = NaiveDate>,
) -> Result<Option<DateRange>> {
    let days = Vec::from_iter(days);
    if planner.add_partitions(table, days.iter().copied()).sql.is_empty() {
        return Ok(None);
    }
    // An earlier stage of the batch may have made some partitions since the catalogue was read.
    let catalog = Catalog::from([(table.name.clone(), present_state(session, table)?)]);
    let planner = Planner { catalog: &catalog, ..planner };
    let [needed, ahead] = planner.bounds(table, days.iter().copied());
    let withheld = make(executor, session, table, &catalog[&table.name], [&needed, &ahead], Purpose::Load)?;
    let Some(reason) = withheld else { return Ok(None) };
    executor.warn(format!("{}: rows share a partition with those of other days: {reason}", table.name));
    let state = present_state(session, table)?;
    Ok(days.last().and_then(|day| state.days_sharing(*day)))
}

fn present_state(session: &mut Session, table: &Table) -> Result<TableState> {
    let gone = || {
        Error::invalid(format!("the table {} does not exist", table.name)).with_remedy("run `flatload init`")
    };
    session.describe_declared(table, None)?.ok_or_else(gone)
}

/// Makes a partition end at each `needed` bound. The bounds `ahead` are made in the same statements, where that saves DDL
/// later.
pub fn make(
    executor: &Executor,
    session: &mut Session,
    table: &Table,
    state: &TableState,
    [needed, ahead]: [&[NaiveDate]; 2],
    purpose: Purpose,
) -> Result<Withheld> {
    let dialect = session.dialect();
    let groups = state.missing_partitions(needed, ahead);
    if !dialect.capabilities().ddl_hides_rows || groups.is_empty() {
        append(executor, session, &Step::add_partitions(dialect, table, state, needed, ahead), state)?;
        return Ok(None);
    }
    // Closed versions need no partition for their day alone, so a load does not move rows to give them one.
    let leaves_filled_partitions =
        table.role == Role::Dimension && purpose == Purpose::Load && moving::of_server(session).is_some();
    let mut withheld = None;
    for (parent, new) in groups {
        let ends: Vec<_> = new.iter().filter_map(|partition| partition.end).collect();
        let step = &Step::add_partitions(dialect, table, state, &ends, &[]);
        let Some(parent) = parent else {
            append(executor, session, step, state)?;
            continue;
        };
        let parts = std::slice::from_ref(parent);
        if leaves_filled_partitions && !parent.is_catch_all() && has_rows(session, &table.name, state, parts)?
        {
            continue;
        }
        let into = &[new.as_slice(), parts].concat();
        if let Some(reason) =
            regroup(executor, session, Regrouping { table, state, parts, into, step, purpose })?
        {
            withheld = Some(reason);
        }
    }
    Ok(withheld)
}

/// Adds partitions for days that no present partition could take. A load cannot do without those.
fn append(executor: &Executor, session: &mut Session, step: &Step, state: &TableState) -> Result<()> {
    if step.sql.is_empty() {
        return Ok(());
    }
    let is_new = state.lists.is_empty() && state.partitions.len() == 1 && state.has_own_layout();
    // A snapshot that is older than a new partition gets an error and never wrong rows, so the wait may overlook one that
    // has only just begun.
    let snapshots = Snapshots::open_lately();
    if is_new {
        // A table that has never had a day gives a dump nothing to save, so its first load need not fail for a dump's sake.
        guard::outlast(executor, session, snapshots, guard::PATIENCE)?;
    } else {
        guard::await_end(executor, session, snapshots, "would fail once a partition is added")
            .map_err(|error| error.during(&step.table))?;
    }
    executor.execute(session, step).map(drop)
}

/// Splits or merges partitions, unless a snapshot could miss rows because of it.
pub fn regroup(executor: &Executor, session: &mut Session, regrouping: Regrouping) -> Result<Withheld> {
    let Regrouping { table, state, parts, step, purpose, .. } = regrouping;
    let target = executor.target;
    if target.strategy.snapshot_guard == SnapshotGuard::Off {
        executor.execute(session, step)?;
        return Ok(None);
    }
    let moving = moving::of_server(session);
    let mut is_filled = has_rows(session, &table.name, state, parts)?;
    if is_filled && moving.is_some() {
        match guard::require_no_replicas(target, session, "a partition with rows were split or merged") {
            Err(refusal) if refusal.kind == ErrorKind::Refused => return Ok(Some(refusal)),
            outcome => outcome?,
        }
    }
    // A load does not wait long for what the next one can do as well.
    let can_catch_up = is_filled || table.role == Role::Dimension && guard::find_replicas(session)?.is_none();
    let patience = if purpose == Purpose::Load && can_catch_up {
        guard::PATIENCE
    } else {
        target.database.settings.lock_wait
    };
    // Even partitions that are empty now may have rows for an older snapshot.
    if !guard::outlast(executor, session, Snapshots::open_now(), patience)? {
        return Ok(Some(guard::still_open("could miss rows or fail if partitions were split or merged")));
    }
    // Rows may have come during the wait.
    is_filled = is_filled || has_rows(session, &table.name, state, parts)?;
    if is_filled && let Some(moving) = moving {
        return moving::move_rows(executor, session, moving, regrouping);
    }
    executor.execute(session, step)?;
    Ok(None)
}
