//! Exchanges stages with partitions, and marks them beforehand so that a later command can tell whether it did.

use parking_lot::Mutex;

use crate::db::{Session, Swap, SwapFingerprints, Work};
use crate::engine::runtime::parallel::Task;
use crate::engine::runtime::{Executor, parallel};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

/// The first witness that tells the stage from the partition. None if they hold the same rows.
pub fn find_marks(session: &mut Session, swap: Swap) -> Result<Option<SwapFingerprints>> {
    let backend = &session.database.backend;
    for witness in backend.witnesses() {
        let marks = backend.marks(session, swap, witness)?;
        if marks.stage != marks.partition {
            return Ok(Some(marks));
        }
    }
    Ok(None)
}

/// A swap, with the marks that its two sides had before any exchange.
#[derive(Clone, Copy)]
pub struct Marked<'a> {
    pub swap: Swap<'a>,
    pub marks: Option<&'a SwapFingerprints>,
}

/// Exchanges with the stage's indexes, or else without them. Gives the server's last refusal if neither way worked.
pub fn exchange(executor: &Executor, session: &mut Session, marked: Marked) -> Result<Option<Error>> {
    let swap = marked.swap;
    let constraints = Step::constrain_stage(session.dialect(), swap);
    if constraints.sql.is_empty() {
        return try_each_way(executor, session, marked);
    }
    unconstrain(executor, session, swap)?;
    let refusal = match executor.attempt(session, &constraints)? {
        None => try_each_way(executor, session, marked)?,
        refusal => refusal,
    };
    unconstrain(executor, session, swap)?;
    Ok(refusal)
}

fn try_each_way(executor: &Executor, session: &mut Session, marked: Marked) -> Result<Option<Error>> {
    let swap = marked.swap;
    let step = Step::exchange(session.dialect(), swap);
    if let Some(refusal) = try_one_way(executor, session, marked, &step)? {
        let sql = Vec::from_iter(session.dialect().exchange_without_indexes(swap));
        if sql.is_empty() || sql == step.sql {
            return Ok(Some(refusal));
        }
        if let Some(refusal) = try_one_way(executor, session, marked, &Step { sql, ..step })? {
            return Ok(Some(refusal));
        }
        executor.warn(format!("the partition's indexes were rebuilt, not exchanged: {refusal}"));
    } else if swap.state.twins_all_indexes() {
        return Ok(None);
    }
    repair_indexes(executor, session, swap).map(|()| None)
}

/// An error does not prove that nothing was exchanged, and the next way would then bring the old rows back.
fn try_one_way(
    executor: &Executor,
    session: &mut Session,
    marked: Marked,
    step: &Step,
) -> Result<Option<Error>> {
    let Some(refusal) = executor.attempt(session, step)? else { return Ok(None) };
    if let Some(before) = marked.marks
        && session.database.backend.marks(session, marked.swap, &before.witness)?.is_reverse_of(before)
    {
        executor.warn(format!("the exchange took place despite an error: {refusal}"));
        return repair_indexes(executor, session, marked.swap).map(|()| None);
    }
    Ok(Some(refusal))
}

/// The rows are published by now, so an index that the server will not rebuild must not keep later days from loading.
pub fn repair_indexes(executor: &Executor, session: &mut Session, swap: Swap) -> Result<()> {
    let why = "the exchange could not bring the stage's indexes with it";
    for sql in session.database.backend.repair_indexes(session, swap)? {
        if let Some(refusal) =
            executor.attempt(session, &Step::new(swap.table, StepName::RebuildIndexes, why, vec![sql]))?
        {
            executor
                .warn(format!("an index is unusable for {} until you rebuild it: {refusal}", swap.period));
        }
    }
    Ok(())
}

/// A foreign key on the rows that were swapped out would keep their dimension rows from being deleted.
pub fn unconstrain(executor: &Executor, session: &mut Session, swap: Swap) -> Result<()> {
    let sql = session.database.backend.unconstrain_stage(session, swap.stage)?;
    let step = Step::new(swap.table, StepName::DropConstraints, "only the exchange needs them", sql);
    if let Some(refusal) = executor.attempt(session, &step)? {
        executor.warn(format!("{} keeps constraints until you drop them: {refusal}", swap.stage));
    }
    Ok(())
}

/// Waits until no transaction uses the tables. A session for each then keeps readers out, where the server can.
pub fn hold<'a>(executor: &Executor, main: &mut Session<'a>, swaps: &[Swap]) -> Result<Vec<Session<'a>>> {
    let database = main.database;
    let holds: Vec<_> = swaps.iter().filter_map(|swap| database.dialect().hold(*swap)).collect();
    let Some(first) = swaps.first().filter(|_| !holds.is_empty()) else { return Ok(Vec::new()) };
    executor.timed(first.table, StepName::Lock, |effort| {
        let work = Mutex::new(Work::default());
        let take = |hold| {
            let mut session = database.session()?;
            let (before, mut holder) = (session.work()?, session.hold(hold)?);
            *work.lock() += holder.work()?.unwrap_or_default() - before.unwrap_or_default();
            Ok(holder)
        };
        // Asked for at the same time, so that a reader of several tables waits only once.
        let take_all = |_: &mut Session| {
            parallel::all(holds.iter().map(|hold| Box::new(move || take(hold)) as Task<Session>).collect())
        };
        let holders = effort.watch(main, |main, _| main.patiently(take_all));
        effort.work += work.into_inner();
        holders
    })
}

/// Exchanges a fact and its aggregates, at one moment where the server can keep readers out of all of them. Returns the
/// stages that the server has refused.
pub fn together<'s>(executor: &Executor, main: &mut Session, group: &[Marked<'s>]) -> Result<Vec<&'s str>> {
    let mut refused = Vec::new();
    let mut place = |session: &mut Session, marked: &Marked<'s>| {
        let swap = marked.swap;
        if let Some(refusal) = exchange(executor, session, *marked)? {
            let defect = session.dialect().exchange_defect(swap.state);
            let why = defect.map_or(refusal.to_string(), |defect| format!("{}: {defect}", swap.table));
            if swap.state.forbids_dml() {
                executor.warn(format!("the exchange was refused, and the table takes no DML: {why}"));
            } else {
                executor.warn(format!("rows were copied in, not exchanged: {why}"));
            }
            refused.push(swap.stage);
        }
        Ok(())
    };
    let swaps: Vec<_> = group.iter().map(|marked| marked.swap).collect();
    if Step::hold(main.dialect(), &swaps).sql.is_empty() {
        return group.iter().try_for_each(|marked| place(main, marked)).map(|()| refused);
    }
    let mut holders = hold(executor, main, &swaps)?;
    // With the writer lock still held now, any later run must wait for these sessions before it reads a witness.
    main.ping()?;
    holders.iter_mut().zip(group).try_for_each(|(holder, marked)| place(holder, marked)).map(|()| refused)
}
