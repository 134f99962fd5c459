//! Turns rows into checked stages, and input into the deltas of dimensions. Readers see none of this work.

mod changed_days;
pub mod check;
pub mod delta;
pub mod dimension;
mod fact;
mod fact_merge;
pub mod fact_rows;
mod groups;
mod join;
mod landed_day;
pub mod landing;
mod loader;
mod lookups;
mod merge_join;
mod merged_day;
mod patched_day;
mod patched_groups;
mod retry;
mod slice_stage;
pub mod sorted_spill;
pub mod source_reader;
pub mod undo;

pub use self::loader::Loader;
use self::slice_stage::SliceStage;
pub use self::slice_stage::{Staged, create_stage, finish_stage};
use crate::engine::plan::{BatchPlan, Changes, DeltaPlan, DeltaSource, Planner, RowSource};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::journal::Load;

/// Finds a batch's deltas, and fills a stage for each of its slices. The loads of its input are added to `loads` even if
/// it fails, since the journal then records their rejects.
pub fn fill(
    executor: &Executor,
    planner: Planner,
    plan: &BatchPlan,
    loader: &mut Loader,
    loads: &mut Vec<Load>,
) -> Result<Staged> {
    // Input is read for all tables together, because each day's facts need the keys of that day's members.
    let mut staged = loader.load(executor, planner, plan, loads)?;

    for DeltaPlan { dimension, source } in &plan.deltas {
        let dimension_plan = &planner.dimension(*dimension);
        let delta = match source {
            DeltaSource::Input(_) => continue,
            DeltaSource::UndoSince(day) => undo::since(executor, dimension_plan, *day, plan.purpose)?,
            DeltaSource::UndoKept(kept) => undo::of_batch(executor, dimension_plan, kept)?,
        };
        staged.deltas.push((*dimension, delta));
    }

    for slice in &plan.slices {
        staged.stages.extend(match &slice.rows {
            RowSource::Input | RowSource::Merge(Changes::File(_)) => continue,
            RowSource::Merge(Changes::Retry(rejects)) => {
                retry::stage(executor, planner, slice, rejects, loads)?
            }
            RowSource::Merge(Changes::TakenBackSince(day)) => {
                fact_merge::take_back(executor, planner, slice, *day, loads)?
            }
            RowSource::Kept(kept) => SliceStage::restore(executor, planner, slice, Some(kept))?,
            RowSource::Nothing => SliceStage::restore(executor, planner, slice, None)?,
        });
    }
    Ok(staged)
}
