//! The steps that apply a delta to a dimension.

use super::landing;
use super::phases::Phases;
use crate::db::Change;
use crate::engine::plan::batch::{BatchPlan, DeltaPlan, DeltaSource, DimensionInput, Purpose};
use crate::engine::plan::dimension::DimensionPlan;
use crate::engine::plan::landed_dimension::LandedDimension;
use crate::engine::plan::lookups::Reading;
use crate::engine::plan::planner::Planner;
use crate::model::Warehouse;
use crate::source::Coverage;
use crate::step::Step;

pub fn add(phases: &mut Phases, planner: Planner, batch: &BatchPlan, delta: &DeltaPlan) {
    let plan = planner.dimension(delta.dimension);
    let dimension = plan.dimension;
    let day = batch.days.start;
    let landing = planner.landing(&dimension.name, Coverage::OneDay(day)).and_then(Result::ok);
    let landed = landing.as_ref().map(|landing| LandedDimension {
        landing,
        plan: &plan,
        day,
        is_rerun: undoes(delta),
    });
    let in_stage = landed.filter(LandedDimension::stages_changes);
    match &delta.source {
        DeltaSource::Input(input) => {
            if let Some(landed) = landed {
                landing::read(phases, landed.landing);
                landing::compare(phases, landed);
            } else {
                if let Some(days) = input.days.extent() {
                    phases.read(planner.dialect, &dimension.name, &dimension.source, days);
                }
                if input.needs_members(plan.is_joined) {
                    phases.reading.push(plan.read_members(input.reading));
                }
            }
            if input.is_past && !plan.is_joined {
                phases.reading.push(plan.read_past_keys());
            }
            if batch.slices.iter().any(|slice| plan.is_joined_to(&planner.warehouse.facts[slice.fact])) {
                let mut keys = plan.stage_keys();
                let load = Step { sql: Vec::from_iter(keys.sql.pop()), ..keys.clone() };
                if input.is_past {
                    keys.sql.extend(plan.past_keys(day, 1));
                    if dimension.source.is_dated && !dimension.is_versioned() {
                        keys = keys.for_each("day, with the first key that was given out after it");
                    }
                }
                keys.sql.extend(in_stage.map(|landed| landed.new_keys()));
                let load = Step { is_aside: in_stage.is_some(), ..load };
                phases.filling.extend([keys, load.only_if("the loader has given out or ended keys")]);
                phases.stages.push(plan.new_keys.name.clone());
            }
            if !input.may_change() {
                return;
            }
        }
        DeltaSource::UndoSince(day) => phases.reading.push(plan.read_undone(*day)),
        DeltaSource::UndoKept(kept) => phases.reading.push(plan.read_kept(kept)),
    }

    let undoes = undoes(delta);
    let keeps_stage =
        matches!(&delta.source, DeltaSource::Input(input) if input.is_rerun || !dimension.is_plain());
    let is_staged = if keeps_stage || undoes { "a member differs" } else { "a stored member changes" };
    phases.filling.push(plan.add_partitions(batch.days.days()).only_if("a version is closed"));
    let close_by_key = plan.closing_by_key(keeps_stage || in_stage.is_some());
    // New rows go straight into the table, so a first load has nothing else to stage.
    if close_by_key.is_none() || undoes {
        phases.filling.extend(in_stage.is_none().then(|| plan.create_stage().only_if(is_staged)));
        let load = plan.load().for_each("kind of change");
        phases.filling.push(match landed {
            Some(_) => load.aside_if("the loader has been handed such members"),
            None => load.only_if(is_staged),
        });
        phases.stages.push(plan.stage.name.clone());
    }
    if keeps_stage {
        phases.filling.push(plan.keep_stage().only_if(is_staged));
    }

    phases.committing.push(plan.exclude_writers().only_if("a member differs"));
    if let Some(landed) = in_stage.filter(|_| !dimension.is_versioned()) {
        phases.committing.push(landed.save_former_values().only_if("a member changes"));
    }
    for change in
        Change::IN_ORDER.into_iter().filter(|change| can_have(&plan, *change, undoes, batch.purpose))
    {
        let step = plan.apply(change).only_if("the delta has such rows");
        if change == Change::Retract {
            phases.retracting.extend([plan.exclude_writers().only_if("the delta retracts rows"), step]);
        } else if let (Change::Close, Some(by_key)) = (change, &close_by_key) {
            phases
                .committing
                .push(by_key.clone().for_each("list of the keys that a day closes").only_if("there are any"));
        } else if let (Change::Insert, Some(landed)) = (change, in_stage) {
            let of_loader = plan.apply(change).aside_if("the loader has been handed new members");
            phases.committing.extend([of_loader, landed.insert().only_if("the delta has such rows")]);
        } else {
            phases.committing.push(step);
        }
    }
    let mut of_current = plan.statistics([]);
    let mut with_closed = plan.statistics(batch.days.days());
    if let DeltaSource::Input(DimensionInput { reading: Reading::Named { .. }, .. }) = delta.source
        && plan.spares_statistics()
    {
        [of_current, with_closed] =
            [of_current, with_closed].map(|step| step.only_if("all members have been read"));
    }
    if with_closed.sql == of_current.sql {
        phases.statistics.push(of_current.only_if("a member differs"));
        return;
    }
    if undoes || !dimension.is_plain() {
        with_closed = with_closed.for_each("partition that changes");
    }
    phases.statistics.push(with_closed.only_if("a closed version is written"));
    phases.statistics.push(of_current.only_if("only current versions are written"));
}

/// Whether the delta applies an inverse, by itself or before new input.
fn undoes(delta: &DeltaPlan) -> bool {
    match &delta.source {
        DeltaSource::Input(input) => input.is_rerun,
        DeltaSource::UndoSince(_) | DeltaSource::UndoKept(_) => true,
    }
}

/// Whether facts that stay may come to see other type 2 attributes under the same key.
pub fn may_restate(warehouse: &Warehouse, delta: &DeltaPlan) -> bool {
    undoes(delta) || warehouse.dimensions[delta.dimension].infers()
}

/// Whether a delta of this dimension can have rows of this kind.
fn can_have(plan: &DimensionPlan, change: Change, undoes: bool, purpose: Purpose) -> bool {
    let is_versioned = plan.dimension.is_versioned();
    let changes_stored_versions = is_versioned && (undoes || !plan.dimension.is_plain());
    let deletes_at_once = is_versioned && purpose.is_rewind();
    match change {
        Change::Delete => deletes_at_once || (changes_stored_versions && !plan.table.is_adopted),
        Change::Rewrite => changes_stored_versions && plan.table.is_adopted,
        Change::Reopen => deletes_at_once || (changes_stored_versions && plan.table.is_adopted),
        Change::Close => is_versioned,
        Change::Overwrite => !is_versioned || changes_stored_versions,
        Change::Insert => true,
        Change::Retract => undoes && !deletes_at_once,
    }
}
