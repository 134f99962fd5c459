//! Exchanges stages with partitions, and marks them beforehand so that a later command can tell whether it did.

use parking_lot::Mutex;

use super::context::Context;
use super::parallel::{self, Task};
use crate::db::{Marks, Session, Swap, Work};
use crate::error::Result;
use crate::plan::Step;

/// The first witness that tells the stage from the partition. None if they hold the same rows.
pub fn find_marks(session: &mut Session, swap: Swap) -> Result<Option<Marks>> {
    let backend = &session.database.backend;
    for witness in backend.witnesses() {
        let marks = backend.marks(session, swap, witness)?;
        if marks.stage != marks.partition {
            return Ok(Some(marks));
        }
    }
    Ok(None)
}

pub fn exchange(context: &Context, main: &mut Session, swap: Swap) -> Result<()> {
    let dialect = main.dialect();
    let step = Step::exchange(dialect, swap);
    let Err(refusal) = context.execute(main, &step) else { return Ok(()) };
    let instead = dialect.exchange_instead(swap, &refusal).ok_or(refusal)?;
    context.execute(main, &Step { sql: vec![instead], ..step })?;
    context.execute(main, &Step::repair_indexes(dialect, swap)).map(drop)
}

/// Waits until no transaction uses the tables. A session for each then keeps readers out, where the server can.
pub fn hold<'a>(context: &Context, main: &mut Session<'a>, swaps: &[Swap]) -> Result<Vec<Session<'a>>> {
    let database = main.database;
    let holds: Vec<_> = swaps.iter().filter_map(|swap| database.dialect().hold(*swap)).collect();
    let Some(first) = swaps.first().filter(|_| !holds.is_empty()) else { return Ok(Vec::new()) };
    context.timed(first.table, Step::HOLD, |effort| {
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
/// stages that the server found unlike their tables, in a way that its catalogue does not show.
pub fn together<'s>(context: &Context, main: &mut Session, swaps: &[Swap<'s>]) -> Result<Vec<&'s str>> {
    let mut refused = Vec::new();
    let mut attempt = |session: &mut Session, swap: &Swap<'s>| match exchange(context, session, *swap) {
        Err(refusal) if session.dialect().is_unlike_stage(&refusal) => {
            let defect = session.dialect().exchange_defect(swap.state);
            let why = defect.map_or(refusal.to_string(), |defect| format!("{}: {defect}", swap.table));
            context.warn(format!("rows were copied in, not exchanged: {why}"));
            refused.push(swap.stage);
            Ok(())
        }
        outcome => outcome,
    };
    if Step::hold(main.dialect(), swaps).sql.is_empty() {
        return swaps.iter().try_for_each(|swap| attempt(main, swap)).map(|()| refused);
    }
    let mut holders = hold(context, main, swaps)?;
    // With the writer lock still held now, any later run must wait for these sessions before it reads a witness.
    main.ping()?;
    holders.iter_mut().zip(swaps).try_for_each(|(holder, swap)| attempt(holder, swap)).map(|()| refused)
}
