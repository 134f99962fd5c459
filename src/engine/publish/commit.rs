//! The transaction that commits a batch. Before it, a crash leaves only stages to drop. After it, the batch will be
//! published whatever happens, since the journal has the intent of each swap.

use chrono::NaiveDate;

use super::prepare::PendingSwap;
use super::record::Recorder;
use super::{due, rollups};
use crate::db::{Breach, Session};
use crate::engine::plan::{BatchPlan, Purpose};
use crate::engine::runtime::Executor;
use crate::engine::stage::delta::{StagedDelta, require_changed};
use crate::error::Result;
use crate::journal::{Batch, Load, SwapKind, SwapRecord, Watermarks};
use crate::model::Days;
use crate::step::StepName;

/// What a batch has ready to commit.
pub struct Commit<'a> {
    pub executor: &'a Executor<'a>,
    pub plan: &'a BatchPlan,
    pub batch: Batch,
    /// The watermarks say which days may still change.
    pub watermarks: Watermarks,
    /// How many runs stay undoable.
    pub undo_depth: u32,
}

impl Commit<'_> {
    /// Applies the deltas to their dimensions. The rows that they retract are deleted later, once the facts are
    /// published.
    pub fn write_dimensions(
        &self,
        main: &mut Session,
        deltas: &mut [StagedDelta],
    ) -> Result<Vec<SwapRecord>> {
        let mut swaps = Vec::new();
        for delta in deltas {
            swaps.extend(delta.write(main, self.batch)?);
        }
        for swap in &swaps {
            self.require_writable(&swap.table, &swap.days.into())?;
        }
        Ok(swaps)
    }

    /// Replaces the rows that are published by DML. Returns those swaps as done, and the others as intended, with an
    /// intent for each period of a rollup that has to follow.
    pub fn write_facts(
        &self,
        main: &mut Session,
        pending: Vec<PendingSwap>,
        restated: &[(&str, NaiveDate)],
    ) -> Result<Vec<SwapRecord>> {
        let Self { executor, plan, batch, watermarks, .. } = self;

        let mut requested = plan.recompute.clone();
        if let Purpose::Undo(undone) = plan.purpose {
            for slice in &plan.slices {
                requested.extend(rollups::without_kept_rows(executor.target, main, slice, undone)?);
            }
        }
        let pending =
            rollups::with_intents(executor, main, *batch, pending, &requested, restated, watermarks)?;

        let mut swaps = Vec::new();
        for PendingSwap { record, days, in_transaction, patching, breaches } in pending {
            self.require_writable(&record.table, &days)?;
            Breach::require_none(*executor, main, &record.table, &breaches)?;
            executor.execute_all(main, in_transaction.as_slice())?;
            for (step, expected) in &patching {
                require_changed(step, executor.execute(main, step)?, *expected)?;
            }
            swaps.push(if matches!(record.kind, SwapKind::Replace | SwapKind::Patch) {
                record.done()
            } else {
                record
            });
        }
        Ok(swaps)
    }

    /// Records what the batch means for the journal's loads, and then its swaps.
    pub fn write_journal(
        &self,
        main: &mut Session,
        loads: &[Load],
        swaps: &mut [SwapRecord],
        restated: &[(&str, NaiveDate)],
    ) -> Result<()> {
        let Self { executor, plan, batch, undo_depth, .. } = *self;
        let target = executor.target;
        executor.interrupt().check()?;
        executor.timed_on(main, ("", StepName::Commit), |main, _| {
            let recorder = Recorder { target, plan, batch, undo_depth };
            match plan.purpose {
                Purpose::Load | Purpose::Retry => recorder.loads(main, loads, swaps)?,
                Purpose::Recompute => {}
                Purpose::Undo(undone) => recorder.undo(main, undone)?,
                Purpose::Rewind(since) => recorder.rewind(main, since, loads, swaps)?,
            }
            let outcome = due::Outcome { loads, swaps, restated, watermarks: &self.watermarks };
            due::record(executor, main, plan, batch, outcome)?;
            target.journal.record_swaps(main, swaps)
        })
    }

    fn require_writable(&self, table: &str, days: &Days) -> Result<()> {
        self.watermarks.require_writable(self.executor.target.warehouse, table, days)
    }
}
