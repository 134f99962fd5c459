//! A batch's choices, and its steps in reading order, for the `plan` command.

use serde::Serialize;

use super::{Choice, DimensionPlan, FactPlan, Found, Lookups, Method, Planner, RollupPlan, Staging, choices};
use crate::db::{Breach, Change, Dialect, Table, tables};
use crate::model::{DateRange, Days, Period, SnapshotGuard, Source, Supply, Treatment, Warehouse};
use crate::step::{Step, StepName};

#[derive(Serialize)]
pub struct Outline {
    pub days: DateRange,
    pub choices: Vec<Choice>,
    pub steps: Vec<Step>,
}

/// The steps by when they run.
#[derive(Default)]
struct Phases {
    reading: Vec<Step>,
    preparing: Vec<Step>,
    committing: Vec<Step>,
    guarding: Vec<Step>,
    exchanging: Vec<Step>,
    rolling_up: Vec<Step>,
    after: Vec<Step>,
}

/// A first load of the batch's days. No rows are counted, so a partition that earlier days share is taken to hold as
/// many for each of them.
pub fn outline(planner: Planner, lookups: &Lookups) -> Outline {
    let (prepared, days, strategy) = (planner.prepare(), planner.batch.days, planner.strategy);
    let (mut phases, mut choices) = (Phases::default(), vec![choices::connections(strategy).choice()]);
    choices.extend(lookups.choices(strategy, planner.warehouse));
    choices.extend(beyond_the_day(planner.warehouse));
    for (position, plan) in prepared.dimensions.iter().enumerate() {
        choices.extend(closed_versions(planner, &plan.table));
        phases.read(planner.dialect, &plan.dimension.name, &plan.dimension.source, days);
        phases.dimension(plan, days, planner.warehouse.facts.iter().any(|fact| fact.looks_up(position)));
    }
    for plan in &prepared.facts {
        let kept = (days.start - plan.staging.period.start).num_days().unsigned_abs();
        let found = Found { staged: days.days().count() as u64, kept, ..Found::default() };
        let (method, why) = choices::method(strategy, &found);
        let chosen = match method {
            Method::Exchange if kept > 0 => "restage the partition, and exchange",
            Method::Exchange => "exchange",
            _ => "DELETE and INSERT",
        };
        let in_place = |staging: &Staging| {
            let why = format!("it {}", staging.obstacle.as_ref().filter(|_| !strategy.is_in_place())?);
            Some(Choice::new(&staging.table.name, "publishing", "DELETE and INSERT", why))
        };
        choices.push(in_place(&plan.staging).unwrap_or(Choice::new(
            &plan.fact.name,
            "publishing",
            chosen,
            why,
        )));
        choices.extend(plan.stagings().skip(1).filter_map(in_place));
        choices.extend(plan.aggregates.iter().map(|aggregate| aggregate.choice()));
        phases.read(planner.dialect, &plan.fact.name, &plan.fact.source, days);
        phases.fill(plan);
        phases.publish(planner, plan, found);
        for rollup in &plan.fact.rollups {
            let rollup = RollupPlan::new(planner.dialect, planner.warehouse, plan.fact, rollup);
            phases.rolling_up.extend(rollup.units(days).into_iter().map(|unit| rollup.refresh(unit)));
        }
    }
    let Phases { reading: mut steps, preparing, committing, guarding, exchanging, rolling_up, after } =
        phases;
    let with_sql = |steps: Vec<Step>| steps.into_iter().filter(|step| !step.sql.is_empty());
    steps.extend(with_sql(preparing).chain(with_sql(committing)));
    let why = "the dimension changes, the journal and the intent of each exchange commit together";
    steps.push(Step::new("", StepName::Commit, why, vec!["COMMIT".into()]));
    steps.extend(guarding.into_iter().chain(with_sql(exchanging)).chain(rolling_up).chain(with_sql(after)));
    Outline { days, choices, steps }
}

/// Present where they get no dated partitions, although the strategy would make those.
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
    for fact in &warehouse.facts {
        choices.extend(fact.late_days.map(|late| {
            let why = format!(
                "each day that a file changes, up to {late} back, is read, merged by key and staged again"
            );
            Choice::new(&fact.name, "changes", "restage the days that change", why)
        }));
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

impl Phases {
    fn read(&mut self, dialect: &dyn Dialect, table: &str, source: &Source, days: DateRange) {
        for input in &source.inputs {
            let Supply::Query(query) = &input.supply else { continue };
            for staged in &query.staged {
                let why = format!(
                    "the query of {table} reads {} there, uncommitted",
                    staged.source.name_on(days.start)
                );
                let sql = vec![dialect.bulk_load(&tables::input(staged))];
                self.reading.push(Step::new(&staged.name, StepName::LandInput, why, sql));
            }
            let place = if query.url.is_some() { "at its `url`" } else { "in the warehouse" };
            let why =
                format!("the source is a query {place}, where :from is {} and :to {}", days.start, days.end);
            self.reading.push(Step::new(table, StepName::RunQuery, why, vec![query.sql.trim().to_owned()]));
        }
        let why = format!("{} is parsed and sorted by key in the loader", source.name_on(days.start));
        self.reading.push(Step::new(table, StepName::ReadInput, why, Vec::new()));
    }

    fn dimension(&mut self, plan: &DimensionPlan, days: DateRange, is_looked_up: bool) {
        let update = if plan.dimension.is_versioned() { Change::Close } else { Change::Overwrite };
        self.preparing.push(plan.read_members());
        self.preparing.extend((plan.is_joined && is_looked_up).then(|| plan.stage_keys()));
        self.preparing.extend([plan.add_partitions(days.days()), plan.create_stage(), plan.load()]);
        let overwrite =
            (plan.dimension.is_versioned() && !plan.dimension.is_plain()).then_some(Change::Overwrite);
        self.committing.push(plan.exclude_writers());
        self.committing.extend(
            [update].into_iter().chain(overwrite).chain([Change::Insert]).map(|change| plan.apply(change)),
        );
        self.after.push(plan.statistics(days.days()));
    }

    fn fill(&mut self, plan: &FactPlan) {
        self.preparing.push(plan.staging.create_stage());
        match plan.is_joined() {
            true => self.preparing.extend([plan.create_input(), plan.land(), plan.join_keys(), plan.judge()]),
            false => self.preparing.push(plan.load()),
        }
        self.preparing.extend([plan.copy_landed(), plan.staging.check_totals()]);
        for aggregate in &plan.aggregates {
            let fill =
                aggregate.obstacle.map_or_else(|| aggregate.in_loader(), |_| aggregate.in_server.clone());
            self.preparing.extend([aggregate.staging.create_stage(), fill, aggregate.staging.check_totals()]);
        }
    }

    fn publish(&mut self, planner: Planner, plan: &FactPlan, found: Found) {
        let (days, mut swaps, mut publishing) = (planner.batch.days, Vec::new(), Vec::new());
        self.after.push(planner.upkeep().indexes(&plan.staging.table, plan.staging.state()));
        let method = plan.staging.method(&days.into(), &found);
        let publisher = planner.dialect.publisher();
        for staging in plan.stagings() {
            let earlier =
                staging.is_refreshed_whole().then(|| DateRange { end: days.start, ..DateRange::ALL }.into());
            let found = Found { other_days: earlier.unwrap_or_default(), ..found.clone() };
            let publication = staging.publish(&Days::from(days), &found, method);
            self.preparing.push(staging.add_partitions(&days.into()));
            self.preparing.extend(publication.finish_stage);
            if publication.lacks_indexes {
                self.preparing.extend(publisher.stage_steps(staging.swap()));
            }
            self.committing.push(Breach::step(&staging.table.name, &publication.breaches));
            if publication.method == Method::Exchange {
                swaps.push(staging.swap());
                let steps = publisher.exchange_steps(&[staging.swap()]).into_iter();
                publishing.extend(steps.filter(|step| step.name == StepName::AddConstraints));
            }
            match publication.method {
                Method::Replace => self.committing.push(publication.publish),
                Method::Exchange | Method::Refresh => publishing.push(publication.publish),
            }
            self.after.push(planner.upkeep().statistics(staging.swap()));
        }
        let guard = planner.strategy.snapshot_guard;
        let mut guards = Vec::new();
        if planner.dialect.capabilities().ddl_hides_rows {
            guards.extend(swaps.iter().filter_map(|swap| {
                Some(Step::guard(swap.table, publisher.copy_in(*swap, None)?.publish.sql, guard))
            }));
        }
        if guard != SnapshotGuard::Always || guards.is_empty() {
            let steps = publisher.exchange_steps(&swaps).into_iter();
            self.exchanging.extend(steps.filter(|step| step.name == StepName::Lock));
            self.exchanging.extend(publishing);
        }
        self.guarding.extend(guards);
    }
}
