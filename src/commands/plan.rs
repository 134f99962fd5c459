//! Describes a plan without running it, for `plan` and for the dry runs of `rollback` and `replay`.

use std::borrow::Cow;
use std::mem::discriminant;

use crate::commands::run;
use crate::commands::run::schedule;
use crate::db::{Dialect, Filter, Session};
use crate::engine::inspect::input_size::estimate;
use crate::engine::inspect::loaded_days::days_to_regroup;
use crate::engine::inspect::{catalog, placements, preflight};
use crate::engine::partitions::guard;
use crate::engine::plan::steps::{self, Moment};
use crate::engine::plan::{
    Action, BatchPlan, Batches, Changes, Choice, DeltaSource, Placements, Plan, Planner, Purpose, Request,
    RowSource, Schedule, Slice, explain,
};
use crate::engine::runtime::{Executor, Observer, Report, Target, read_only};
use crate::error::{ErrorKind, Result};
use crate::journal::{Batch, Namespace, SwapRecord};
use crate::model::{DateRange, Fact, Size, Strategy, Warehouse};
use crate::source::assumed_columns;
use crate::step::Step;

/// A plan as it is printed.
#[derive(Default)]
pub struct Description {
    /// The days of the first batch, if there is one.
    pub days: Option<DateRange>,
    pub batches: usize,
    pub choices: Vec<Choice>,
    pub steps: Vec<Step>,
}

/// What `run` would do with this request.
pub fn plan_run(target: Target, request: Request, observer: Observer) -> (Report, Result<Description>) {
    read_only(target, observer, |executor, session| {
        request.tables.require_known(target.warehouse)?;
        if !target.journal.exists(session)? {
            return describe(executor, session, &assumed_plan(target.warehouse, request));
        }
        target.journal.require(session)?;
        let plan = match run::whole_plan(executor, session, request) {
            Err(refusal) if refusal.kind == ErrorKind::Refused => {
                executor
                    .warn(format!("`run` would be refused, so this is the plan of a first load: {refusal}"));
                assumed_plan(target.warehouse, request)
            }
            plan => plan?,
        };
        describe(executor, session, &plan)
    })
}

/// What `run` would do with the tables that `init` makes on this kind of server.
pub fn plan_offline(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    request: Request,
) -> Result<Description> {
    request.tables.require_known(warehouse)?;
    catalog::require_fit(dialect, warehouse, strategy)?;
    let catalog = catalog::of_new_tables(dialect, warehouse, strategy);
    let namespace = Namespace::default();
    let planner = Planner::new(dialect, warehouse, strategy, &namespace, &catalog);
    let sizes = vec![Size::default(); warehouse.dimensions.len()];
    list_steps(
        planner,
        &assumed_plan(warehouse, request),
        &sizes,
        |schedule| assumed_placements(planner, schedule),
        |_, _| Ok(Moment::default()),
    )
}

/// A first load of the requested days, on which every source is taken to have input.
fn assumed_plan<'a>(warehouse: &'a Warehouse, request: Request) -> Plan<'a> {
    Plan { actions: vec![Action::Load(schedule::without_journal(warehouse, request, |_, _| true))] }
}

/// Takes each query to give its columns with their declared types.
fn assumed_placements(planner: Planner, schedule: &Schedule) -> Result<Placements> {
    Placements::choose(planner, schedule, |source| Ok(Ok(assumed_columns(planner.dialect, source))))
}

/// Lists a plan's steps for the tables as they are. Those that do not exist yet count as new ones.
pub fn describe(executor: &Executor, session: &mut Session, plan: &Plan) -> Result<Description> {
    let target = executor.target;
    let Target { database, warehouse, strategy, journal } = target;
    let existing = catalog::read_existing(target, session, None)?;
    let has_journal = journal.exists(session)?;
    let sizes = catalog::member_sizes(target, session, &existing, has_journal)?;
    let mut catalog = catalog::of_new_tables(database.dialect(), warehouse, strategy);
    catalog.extend(existing.clone());

    let mut batch = Batch::ANY;
    if has_journal {
        batch.run += journal.last_run(session)?.map_or(0, |last| last.run_id);
        if let Some(SwapRecord { run, days, .. }) = journal.intended_swaps(session)?.first() {
            executor
                .warn(format!("run {run} has yet to publish {days}, and the command finishes that first"));
        }
    }
    let planner = target.planner(&catalog, batch);
    let is_ready = has_journal && existing.len() == catalog.len();
    let mut steps = if is_ready && !plan.actions.is_empty() {
        preflight::steps(target, session, planner)?
    } else {
        Vec::new()
    };

    let is_replay = matches!(plan.actions.first(), Some(Action::BeginReplay { .. }));
    let place = |schedule: &Schedule| {
        if is_ready {
            placements::choose(target, planner, schedule)
        } else {
            assumed_placements(planner, schedule)
        }
    };
    let mut description = list_steps(planner, plan, &sizes, place, |planner, batch| {
        if !is_ready {
            return Ok(Moment::default());
        }
        let mut moment = observe(executor, session, planner, batch)?;
        // A replay has emptied its days by the time that it loads them.
        if is_replay && matches!(batch.purpose, Purpose::Load) {
            moment.tables_with_rows.retain(|table| warehouse.fact_of(table).is_some_and(Fact::takes_changes));
        }
        Ok(moment)
    })?;
    steps.append(&mut description.steps);
    Ok(Description { steps, ..description })
}

fn observe(executor: &Executor, session: &mut Session, planner: Planner, plan: &BatchPlan) -> Result<Moment> {
    let Target { database, journal, strategy, warehouse } = executor.target;
    let prefix = if strategy.ddl { journal.namespace.stages() } else { journal.namespace.work_tables() };
    let mut moment = Moment {
        minds_replicas: guard::minds_replicas(executor, session)?,
        old_stages: database.backend.tables_starting(session, &prefix)?,
        ..Moment::default()
    };
    let first_day = DateRange::day(plan.days.start);
    let emptied: Vec<_> = plan
        .may_empty
        .iter()
        .map(|&fact| Slice { fact, days: first_day.into(), rows: RowSource::Nothing })
        .collect();
    for Slice { fact, days, rows } in plan.slices.iter().chain(&emptied) {
        let fact = planner.fact(&warehouse.facts[*fact]);
        for staging in fact.stagings().filter(|staging| !staging.is_view()) {
            let table = &staging.table.name;
            let any_row = session.dialect().any_row(table, &[Filter::On(&staging.date, days)]);
            // A file of changes may reach back to loaded days.
            if matches!(rows, RowSource::Merge(Changes::File(_))) || session.integer(&any_row)?.is_some() {
                moment.tables_with_rows.insert(table.clone());
            }
            if let Cow::Owned(state) = session.state_for(staging.swap())? {
                moment.partition_states.insert(table.clone(), state);
            }
            if staging.is_refreshed_whole() {
                moment
                    .other_days
                    .insert(table.clone(), days_to_regroup(executor.target, session, table, days)?);
            }
        }
    }
    Ok(moment)
}

/// Batches that differ only in their days, of which the first is shown.
struct Group {
    first: BatchPlan,
    number: i64,
    count: usize,
    days: DateRange,
}

/// The members are taken to keep their `sizes` from one batch to the next.
fn list_steps(
    planner: Planner,
    plan: &Plan,
    sizes: &[Size],
    place: impl Fn(&Schedule) -> Result<Placements>,
    mut observe: impl FnMut(Planner, &BatchPlan) -> Result<Moment>,
) -> Result<Description> {
    let planner_for = |number, plan: &BatchPlan| Planner {
        batch: Batch { number, days: plan.days, ..planner.batch },
        ..planner
    };
    let mut description = Description::default();
    let mut groups: Vec<Group> = Vec::new();
    let mut add = |description: &mut Description, batch: BatchPlan| {
        description.batches += 1;
        description.days.get_or_insert(batch.days);
        match groups.iter_mut().find(|group| are_alike(&group.first, &batch)) {
            Some(group) => {
                group.count += 1;
                group.days = DateRange {
                    start: group.days.start.min(batch.days.start),
                    end: group.days.end.max(batch.days.end),
                };
            }
            None => groups.push(Group {
                number: description.batches as i64,
                count: 1,
                days: batch.days,
                first: batch,
            }),
        }
    };
    for action in &plan.actions {
        match action {
            Action::Batch(batch) => add(&mut description, batch.clone()),
            Action::Load(schedule) => {
                let mut batches = Batches::new(planner.warehouse, planner.strategy, schedule);
                batches.placements = place(schedule)?;
                while let Some(turn) = batches.next_turn(planner.catalog, sizes, estimate) {
                    for batch in batches.plan(turn) {
                        let planner = planner_for(1, &batch).for_plan(&batch);
                        for choice in
                            batches.lookups.iter().flat_map(|lookups| explain(planner, &batch, lookups))
                        {
                            if !description.choices.iter().any(|known| known.is_about_the_same(&choice)) {
                                description.choices.push(choice);
                            }
                        }
                        add(&mut description, batch);
                    }
                }
            }
            // Their steps are among those of the batches, or touch only the journal.
            Action::RollUp | Action::BeginReplay { .. } | Action::EndReplay { .. } => {}
        }
    }

    for Group { first, number, count, days } in groups {
        let planner = planner_for(number, &first);
        for mut step in steps::of_batch(planner, &first, &observe(planner, &first)?) {
            if count > 1 {
                let within = step
                    .for_each
                    .as_ref()
                    .map_or(String::new(), |item| format!(", and there for each {item}"));
                step = step.for_each(&format!("of the {count} batches of {days}{within}"));
            }
            description.steps.push(step);
        }
    }
    Ok(description)
}

/// Whether two batches write the same tables in the same way.
fn are_alike(a: &BatchPlan, b: &BatchPlan) -> bool {
    let kind_of_rows = |rows: &RowSource| match rows {
        RowSource::Merge(changes) => (discriminant(rows), Some(discriminant(changes))),
        _ => (discriminant(rows), None),
    };
    let slices = |plan: &BatchPlan| -> Vec<_> {
        plan.slices.iter().map(|slice| (slice.fact, kind_of_rows(&slice.rows))).collect()
    };
    let deltas = |plan: &BatchPlan| -> Vec<_> {
        let kind = |source: &DeltaSource| match source {
            DeltaSource::Input(input) => Some((input.may_change(), input.is_rerun, input.reading)),
            DeltaSource::UndoSince(_) | DeltaSource::UndoKept(_) => None,
        };
        plan.deltas.iter().map(|delta| (delta.dimension, kind(&delta.source))).collect()
    };
    let aggregates =
        |plan: &BatchPlan| -> Vec<_> { plan.recompute.iter().map(|(table, _)| table.clone()).collect() };
    discriminant(&a.purpose) == discriminant(&b.purpose)
        && slices(a) == slices(b)
        && a.may_empty == b.may_empty
        && deltas(a) == deltas(b)
        && aggregates(a) == aggregates(b)
}
