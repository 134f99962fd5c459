//! A batch's one commit point. Before it a crash leaves only stages, and after it the batch will be published.

use std::sync::atomic::Ordering;

use super::prepare::Ready;
use super::rollups;
use crate::db::{Breach, Session};
use crate::engine::plan::DimensionPlan;
use crate::engine::runtime::Executor;
use crate::engine::stage::delta::Changes;
use crate::error::Result;
use crate::journal::{Batch, Load, LoadState, SwapKind, SwapRecord};
use crate::step::{Step, StepName};

#[derive(Default)]
pub struct Committed {
    /// In the order in which those that are only intended must be done.
    pub swaps: Vec<SwapRecord>,
    pub dimension_statistics: Vec<Step>,
    /// Whether it loaded nothing, and so is not announced as published.
    pub is_void: bool,
}

/// Writes the dimensions, waits for the `facts`, and commits both with what `record` adds to the journal.
pub fn commit(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    dimensions: Vec<(&DimensionPlan, Changes)>,
    facts: impl FnOnce() -> Result<Vec<Ready>>,
    record: impl FnOnce(&mut Session, &[SwapRecord]) -> Result<()>,
) -> Result<Committed> {
    let (journal, warehouse) = (executor.target.journal, executor.target.warehouse);
    let restated = dimensions
        .iter()
        .filter_map(|(plan, changes)| Some((plan.table.name.as_str(), changes.restated_from?)));
    let (restated, watermarks): (Vec<_>, _) = (restated.collect(), journal.watermarks(main)?);
    let staged = dimensions.into_iter().map(|(plan, changes)| changes.stage(executor, main, plan));
    let mut staged = staged.collect::<Result<Vec<_>>>()?;
    main.transaction(|main| {
        let written = staged.iter_mut().map(|dimension| dimension.write(main, batch));
        let dimension_swaps = written.collect::<Result<Vec<_>>>()?;
        let mut swaps = Vec::new();
        for swap in dimension_swaps.iter().flatten() {
            watermarks.require_writable(warehouse, &swap.table, &swap.days.into())?;
        }
        for Ready { swap, days, replace, breaches } in
            rollups::with_intents(executor, main, batch, facts()?, &restated, &watermarks)?
        {
            watermarks.require_writable(warehouse, &swap.table, &days)?;
            Breach::require_none(executor, main, &swap.table, &breaches)?;
            executor.execute_all(main, replace.as_slice())?;
            swaps.push(if swap.kind == SwapKind::Replace { swap.done() } else { swap });
        }
        // Last, since a retraction must wait until no fact points at its rows.
        swaps.extend(dimension_swaps.into_iter().flatten());
        executor.interrupt().check()?;
        executor.timed_on(main, ("", StepName::Commit), |main, _| {
            record(main, &swaps)?;
            journal.record_swaps(main, &mut swaps)
        })?;
        let dimension_statistics = staged.into_iter().filter_map(|dimension| dimension.statistics).collect();
        Ok(Committed { swaps, dimension_statistics, is_void: false })
    })
}

/// Records the batch and its loads, as something that `rollback` can undo.
pub fn record_loads(
    executor: &Executor,
    main: &mut Session,
    batch: Batch,
    swaps: &[SwapRecord],
) -> Result<()> {
    let (journal, warehouse) = (executor.target.journal, executor.target.warehouse);
    let is_intended = |swap: &&SwapRecord| {
        matches!(swap.kind, SwapKind::Exchange | SwapKind::Refresh) && swap.done_at.is_none()
    };
    let publishes = |load: &Load, swap: &SwapRecord| swap.table == load.table && swap.days.contains(load.day);
    let state = |load: &Load| match swaps.iter().filter(is_intended).any(|swap| publishes(load, swap)) {
        true => LoadState::Publishing,
        false => LoadState::Published,
    };
    journal.record_loads(main, warehouse, batch, &executor.loads.lock(), state)?;
    journal.record_batch(main, batch, executor.undo_depth.load(Ordering::Relaxed))
}
