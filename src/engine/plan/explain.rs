//! Says what was chosen for a batch where there is a choice, and why.

use super::batch::BatchPlan;
use super::choices::{Choice, connections};
use super::fact::AggregatePlan;
use super::lookups::Lookups;
use super::method;
use super::method::Method;
use super::planner::Planner;
use super::staging::Staging;
use crate::db::Table;
use crate::model::{Days, Period, SnapshotGuard, Treatment, Warehouse};

/// The choices for a batch that loads input.
pub fn explain(planner: Planner, plan: &BatchPlan, lookups: &Lookups) -> Vec<Choice> {
    let Planner { strategy, warehouse, .. } = planner;
    let mut choices = vec![connections(strategy).choice()];
    choices.extend(plan.placements.choices());
    choices.extend(lookups.choices(strategy, warehouse));
    choices.extend(beyond_the_day(warehouse));
    if planner.dialect.capabilities().ddl_hides_rows
        && strategy.snapshot_guard == SnapshotGuard::Off
        && !strategy.is_in_place()
    {
        let why = "the strategy says so, and an open REPEATABLE READ snapshot may see the day empty";
        choices.push(Choice::new("", "snapshot guard", "off", why));
    }
    for delta in &plan.deltas {
        choices.extend(closed_versions(planner, &planner.dimension(delta.dimension).table));
    }
    for slice in &plan.slices {
        let fact = planner.fact(&warehouse.facts[slice.fact]);
        choices.push(in_place(&fact.staging).unwrap_or_else(|| publishing(&fact.staging, &slice.days)));
        choices.extend(fact.stagings().skip(1).filter_map(in_place));
        choices.extend(fact.fact.takes_changes().then(|| fact.changes_choice()));
        choices.extend(fact.aggregates.iter().map(AggregatePlan::choice));
    }
    choices
}

fn publishing(staging: &Staging, days: &Days) -> Choice {
    let found = staging.expected(days);
    let (method, why) = method::preferred(staging.planner.strategy, &found);
    let chosen = match method {
        Method::Exchange if found.kept > 0 => "restage the partition, and exchange",
        Method::Exchange => "exchange",
        Method::Replace | Method::Refresh => "DELETE and INSERT",
    };
    Choice::new(&staging.table.name, "publishing", chosen, why)
}

/// Present for a table that cannot be exchanged, although the strategy would do that.
fn in_place(staging: &Staging) -> Option<Choice> {
    if staging.planner.strategy.is_in_place() {
        return None;
    }
    let why = format!("it {}", staging.obstacle.as_ref()?);
    Some(Choice::new(&staging.table.name, "publishing", "DELETE and INSERT", why))
}

/// Present where closed versions get no dated partitions, although the strategy would make those.
fn closed_versions(planner: Planner, dimension: &Table) -> Option<Choice> {
    let state = planner
        .catalog
        .get(&dimension.name)
        .filter(|_| dimension.versions.is_some() && planner.strategy.partitioned)?;
    let (chosen, why) = match state.partitioning.as_ref().filter(|own| own.key.is_some()) {
        None => (
            "stay among the current ones",
            "it is not partitioned by their end, so finding its members is not flat",
        ),
        Some(own) if !own.can_split => {
            ("move to one partition", "this server cannot split dated ones from it")
        }
        Some(_) => return None,
    };
    Some(Choice::new(&dimension.name, "closed versions", chosen, why))
}

/// Where the warehouse's design makes a load touch more than its own day.
fn beyond_the_day(warehouse: &Warehouse) -> Vec<Choice> {
    let mut choices = Vec::new();
    for dimension in warehouse.dimensions.iter().filter(|dimension| dimension.overwrites_versions()) {
        let columns = dimension.columns.iter().zip(&dimension.treatments);
        let columns = columns.filter(|(_, treatment)| **treatment == Treatment::Overwritten);
        let why = format!(
            "type 1 and 3 columns ({}) are overwritten in every version, so the closed versions of each member that \
             changes there or is new are looked for in all partitions; this cost grows with history",
            columns.map(|(column, _)| column.name.as_str()).collect::<Vec<_>>().join(", ")
        );
        choices.push(Choice::new(&dimension.name, "history", "touches closed versions", why));
    }
    for (table, _) in warehouse.sources() {
        let inputs: Vec<_> =
            warehouse.reads_of(table).map(|read| warehouse.declared_name(&read.input)).collect();
        if !inputs.is_empty() {
            let why = "it reads that, and is loaded again when that changes";
            choices.push(Choice::new(table, "order", format!("after {}", inputs.join(", ")), why));
        }
        if let Some(why) = warehouse.reading_beyond_the_day(table) {
            choices.push(Choice::new(table, "query", "reads more than its day", why));
        }
    }
    for fact in &warehouse.facts {
        for rollup in
            fact.rollups.iter().filter(|rollup| rollup.parent.is_none() && rollup.period != Period::Day)
        {
            let chosen = format!("reads the whole {}'s facts", rollup.period.name());
            let why = "it is built on the fact; on a daily aggregate it would read none";
            choices.push(Choice::new(rollup.declared_name(), "rollup", chosen, why));
        }
        choices.extend(fact.summaries().filter_map(|aggregate| {
            let why = "one change of a type 1 or 3 attribute would regroup every stored period";
            let chosen = format!("a view of {}, which is stored by surrogate key", aggregate.name);
            Some(Choice::new(&aggregate.view.as_ref()?.name, "storage", chosen, why))
        }));
    }
    choices
}
