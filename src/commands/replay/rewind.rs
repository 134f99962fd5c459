//! Plans the batches that take back all that the input of a day, and of those after it, has done.

use chrono::NaiveDate;

use crate::db::Session;
use crate::engine::inspect::loaded_days::loaded_days;
use crate::engine::plan::{
    Action, BatchPlan, Changes, DeltaPlan, DeltaSource, Purpose, Request, RowSource, Slice, cut_at_partitions,
};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{DateRange, Days, Dimension, Fact, Warehouse};

/// Plans the rewinding. The facts go first, so that none is ever left pointing at a version that is gone.
pub fn actions(target: Target, session: &mut Session, request: Request) -> Result<Vec<Action<'static>>> {
    let warehouse = target.warehouse;
    let since = request.days.start;
    // Each period of a rollup is computed once, when all its facts are gone.
    let batch = |days, slices| {
        Action::Batch(BatchPlan {
            slices,
            rollups_due: DateRange::ALL.start,
            ..BatchPlan::new(days, Purpose::Rewind(since))
        })
    };
    let mut actions = Vec::new();

    let mut loaded = Vec::new();
    for fact in &warehouse.facts {
        let is_taken = request.takes(warehouse, &fact.name);
        loaded.push(if is_taken {
            loaded_days(target, session, &fact.name, DateRange::since(since))?
        } else {
            Days::default()
        });
    }
    let of_any_fact = Days::union(loaded.iter().flat_map(|days| days.spans().iter().copied()));
    let partitions: Vec<_> =
        of_any_fact.spans().iter().flat_map(|days| cut_at_partitions(warehouse, *days)).collect();
    for days in partitions.into_iter().rev() {
        let slices = loaded.iter().enumerate().map(|(fact, loaded)| Slice {
            fact,
            days: loaded.within(days),
            rows: RowSource::Nothing,
        });
        actions.push(batch(days, slices.filter(|slice| !slice.days.is_empty()).collect()));
    }

    for (position, fact) in
        warehouse.facts.iter().enumerate().filter(|(_, fact)| request.takes(warehouse, &fact.name))
    {
        for day in corrected_days(target, session, fact, since)?.iter().map(DateRange::day) {
            let rows = RowSource::Merge(Changes::TakenBackSince(since));
            actions.push(batch(day, vec![Slice { fact: position, days: day.into(), rows }]));
        }
    }
    actions.push(Action::RollUp);

    let dated = warehouse
        .dimensions
        .iter()
        .enumerate()
        .filter(|(_, dimension)| is_rewound(warehouse, request, dimension));
    let deltas =
        dated.map(|(dimension, _)| DeltaPlan { dimension, source: DeltaSource::UndoSince(since) }).collect();
    actions.push(Action::Batch(BatchPlan {
        deltas,
        ..BatchPlan::new(DateRange::day(since), Purpose::Rewind(since))
    }));
    Ok(actions)
}

/// An undated dimension is not applied again, so its versions stand.
pub fn is_rewound(warehouse: &Warehouse, request: Request, dimension: &Dimension) -> bool {
    dimension.source.is_dated && request.takes(warehouse, &dimension.name)
}

/// The days before `day` that its changes or later ones have reached.
pub fn corrected_days(target: Target, main: &mut Session, fact: &Fact, day: NaiveDate) -> Result<Days> {
    let loads = target.journal.published(main, &fact.name, DateRange::before(day), None)?;
    Ok(Days::union(
        loads.iter().filter(|load| load.changes_day >= Some(day)).map(|load| DateRange::day(load.day)),
    ))
}
