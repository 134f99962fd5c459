//! Adds, splits and merges partitions so that no open snapshot misses a row, and no running dump fails.

pub mod forecast;
pub mod guard;
pub mod known_readers;
mod moving;
pub mod without_ddl;

use chrono::NaiveDate;

pub use self::moving::settle_moves;
use crate::db::{Partition, Role, Session, Table, TableState};
use crate::engine::plan::{Catalog, Planner};
use crate::engine::runtime::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{DateRange, SnapshotGuard};
use crate::step::Step;

const WOULD_FAIL: &str = "would fail once a partition is added";

/// Who asks for partitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A load, on any of its sessions. Its rows can make do with a partition that is there.
    Load,
    /// `init` or `maintain`, on the session that holds the writer lock.
    Upkeep,
}

/// Adjacent partitions of a table, and those that are to take their place. The last of each ends at the same bound.
#[derive(Clone, Copy)]
pub struct Regrouping<'a> {
    pub table: &'a Table,
    pub state: &'a TableState,
    pub parts: &'a [Partition],
    pub into: &'a [Partition],
    /// Does it in one statement, which is enough where no snapshot could misread the result.
    pub step: &'a Step,
    pub purpose: Purpose,
}

/// Why partitions were left as they are. Nothing has changed.
pub type Withheld = Option<Error>;

/// Gives each of a load's days a partition. Where the last of them must share one instead, returns that one's days.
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
    // An earlier piece of the batch may have made some since the catalogue was read.
    let gone = || Error::invalid(format!("the table {} does not exist; run `flatload init`", table.name));
    let state = session.describe_declared(table, None)?.ok_or_else(gone)?;
    let catalog = Catalog::from([(table.name.clone(), state)]);
    let planner = Planner { catalog: &catalog, ..planner };
    let [needed, ahead] = planner.bounds(table, days.iter().copied());
    let Some(reason) =
        make(executor, session, table, &catalog[&table.name], [&needed, &ahead], Purpose::Load)?
    else {
        return Ok(None);
    };
    executor.warn(format!("{}: rows share a partition with those of other days: {reason}", table.name));
    let state = session.describe_declared(table, None)?.ok_or_else(gone)?;
    Ok(days.last().and_then(|day| state.days_sharing(*day)))
}

/// Makes a partition end at each `needed` bound, and with those at the ones `ahead`.
pub fn make(
    executor: &Executor,
    session: &mut Session,
    table: &Table,
    state: &TableState,
    [needed, ahead]: [&[NaiveDate]; 2],
    purpose: Purpose,
) -> Result<Withheld> {
    let dialect = session.dialect();
    let step = |needed, ahead| Step::add_partitions(dialect, table, state, needed, ahead);
    let groups = state.missing_partitions(needed, ahead);
    if dialect.readers().is_none() || groups.is_empty() {
        return append(executor, session, &step(needed, ahead), state).map(|()| None);
    }
    let ends: Vec<Vec<_>> =
        groups.iter().map(|(_, new)| new.iter().filter_map(|new| new.end).collect()).collect();
    let mut withheld = None;
    for ((parent, new), ends) in groups.iter().zip(&ends) {
        let step = &step(ends, &[]);
        let Some(parent) = *parent else {
            append(executor, session, step, state)?;
            continue;
        };
        let parts = std::slice::from_ref(parent);
        // Closed versions need no partition of their own day, so those that have one are not moved for that.
        if table.role == Role::Dimension
            && purpose == Purpose::Load
            && dialect.readers().is_some_and(|readers| readers.moving().is_some())
            && !parent.is_catch_all()
            && has_rows(session, &table.name, state, parts)?
        {
            continue;
        }
        let into = &[new.as_slice(), parts].concat();
        withheld =
            regroup(executor, session, Regrouping { table, state, parts, into, step, purpose })?.or(withheld);
    }
    Ok(withheld)
}

/// For days that no partition could take.
fn append(executor: &Executor, session: &mut Session, step: &Step, state: &TableState) -> Result<()> {
    if step.sql.is_empty() {
        return Ok(());
    }
    let is_new = state.lists.is_empty() && state.partitions.len() == 1 && state.has_own_layout();
    if is_new {
        // A table that has never had a day gives a dump nothing to save, and its first load need not fail for one.
        guard::outlast(executor, session, guard::PATIENCE)?;
    } else {
        guard::await_end(executor, session, WOULD_FAIL).map_err(|error| error.during(&step.table))?;
    }
    executor.execute(session, step).map(drop)
}

/// Splits or merges partitions.
pub fn regroup(executor: &Executor, session: &mut Session, regrouping: Regrouping) -> Result<Withheld> {
    let Regrouping { table, state, parts, step, purpose, .. } = regrouping;
    let target = executor.target;
    let moving = session.dialect().readers().and_then(|readers| readers.moving());
    if target.strategy.snapshot_guard == SnapshotGuard::Off {
        return executor.execute(session, step).map(|_| None);
    }
    let mut is_filled = has_rows(session, &table.name, state, parts)?;
    let action = "a partition with rows were split or merged";
    if is_filled && moving.is_some() {
        match guard::require_no_replicas(target, session, action) {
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
    if !guard::outlast(executor, session, patience)? {
        return Ok(Some(guard::still_open("could miss rows or fail if partitions were split or merged")));
    }
    is_filled = is_filled || has_rows(session, &table.name, state, parts)?;
    match moving {
        Some(moving) if is_filled => moving::move_rows(executor, session, moving, regrouping),
        _ => executor.execute(session, step).map(|_| None),
    }
}

fn has_rows(session: &mut Session, table: &str, state: &TableState, parts: &[Partition]) -> Result<bool> {
    for part in parts {
        if session.integer(&session.dialect().any_row_of(table, state, part))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
