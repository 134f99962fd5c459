//! Finds, before anything is staged, all that would make a load fail.

use super::catalog;
use crate::db::design::{LACKS_KEY, exchange_obstacle, remarks};
use crate::db::fit::Flaw;
use crate::db::{Session, Table, tables};
use crate::engine::partitions::without_ddl;
use crate::engine::plan::{Catalog, Planner, Staging};
use crate::engine::runtime::{Executor, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Batch;
use crate::model::DateRange;
use crate::step::{Step, StepName};

const NOT_ALLOWED: &str = "the server would not allow the load:";

/// Checks the server's grants and settings. If one is wrong, what is wrong with the tables is reported with it.
pub fn server(target: Target, session: &mut Session) -> Result<()> {
    let findings = target.database.backend.preflight(session)?;
    if findings.is_empty() {
        return Ok(());
    }
    Err(match catalog::read_existing(target, session, None) {
        // The second error starts a line without the indent that a detail would get.
        Err(design) if design.kind == ErrorKind::Invalid => {
            Error::invalid(format!("{NOT_ALLOWED}\n  {}\n{design}", findings.join("\n  ")))
        }
        _ => Error::failed(NOT_ALLOWED).with_details(findings),
    })
}

/// Reads the state of each table, and fails unless all of them can take the batch.
pub fn tables(executor: &Executor, main: &mut Session, batch: Batch) -> Result<Catalog> {
    let warehouse = executor.target.warehouse;
    let (catalog, mut findings) = executor.timed_on(main, ("", StepName::Inspect), |main, _| {
        catalog::inspect(executor.target, main, Some(batch.days))
    })?;
    if let Some(name) = warehouse.table_names().find(|name| !catalog.contains_key(*name)) {
        catalog::require_no(&findings)?;
        let is_new_aggregate = warehouse.fact_of(name).is_some_and(|fact| catalog.contains_key(&fact.name));
        let fill = if is_new_aggregate { ", or `flatload migrate`, which also fills it" } else { "" };
        let cause = format!("the table {name} does not exist");
        let remedy = format!("run `flatload init`{fill}");
        return Err(Error::invalid(cause).with_remedy(remedy));
    }
    require_keys(executor.target, &catalog)?;
    let facts = executor.target.planner(&catalog, batch).facts();
    for staging in facts.iter().flat_map(|fact| fact.stagings()).filter(|staging| !staging.is_in_place()) {
        let name = &staging.table.name;
        if !findings.iter().any(|flaw| flaw.table == *name) {
            findings.extend(try_exchange(executor, main, staging)?.map(|refusal| Flaw::new(name, refusal)));
        }
    }
    if batch.number == 1 {
        findings.extend(cascades(executor.target, main, &catalog)?);
    }
    catalog::require_no(&findings)?;
    catalog::require_current_views(executor.target, main)?;
    for table in tables::all(warehouse) {
        remarks(executor.target.strategy, &table, &catalog[&table.name])
            .into_iter()
            .for_each(|remark| executor.note(remark));
    }
    if !executor.target.strategy.ddl {
        without_ddl::prepare(executor, main, &catalog, batch)?;
    }
    Ok(catalog)
}

/// Fails if the server wants a primary key that a table lacks. `migrate` copies tables unasked only where the strategy has
/// partitions.
fn require_keys(Target { warehouse, strategy, .. }: Target, catalog: &Catalog) -> Result<()> {
    let finding = |name| {
        let flag = if strategy.partitioned { String::new() } else { format!(" --repartition {name}") };
        format!("{name} {LACKS_KEY}; `flatload migrate{flag}` gives it one")
    };
    let findings: Vec<_> =
        warehouse.table_names().filter(|name| catalog[*name].lacks_key).map(finding).collect();
    if findings.is_empty() { Ok(()) } else { Err(Error::failed(NOT_ALLOWED).with_details(findings)) }
}

/// What `tables` would send, for a plan.
pub fn steps(target: Target, session: &mut Session, planner: Planner) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for fact in planner.facts() {
        for staging in fact.stagings().filter(|staging| !staging.is_in_place()) {
            steps.extend(trial_exchange(target, session, staging)?);
        }
    }
    if !target.strategy.ddl {
        steps.extend(without_ddl::needs(planner, &without_ddl::present_work_tables(target, session)?));
    }
    Ok(steps)
}

/// Finds the foreign keys by which replacing a day would take other tables' rows along, since no rollback could bring
/// those back. No foreign key can point at a table that could be exchanged.
fn cascades(target: Target, main: &mut Session, catalog: &Catalog) -> Result<Vec<Flaw>> {
    let all = tables::all(target.warehouse);
    let mut findings = Vec::new();
    let replaced = all.iter().filter(|table| table.role.is_published_by_partition());
    for Table { name, .. } in
        replaced.filter(|table| exchange_obstacle(table, &catalog[&table.name]).is_some())
    {
        findings.extend(target.database.backend.cascades(main, name)?.iter().map(|child| {
            let problem = format!(
                "would delete or change rows of {child} whenever a day is replaced; drop that table's foreign key, or its \
                 ON DELETE"
            );
            Flaw::new(name, problem)
        }));
    }
    Ok(findings)
}

/// The step that exchanges two empty sides, if the table has changed since that was last tried.
fn trial_exchange(target: Target, session: &mut Session, staging: &Staging) -> Result<Option<Step>> {
    let state = staging.state();
    let Some(design) = &state.design else { return Ok(None) };
    let stage = format!("{}_trial", staging.stage.name);
    let (swap, step) = staging.trial(&stage);
    let has_floor = state.partitions.iter().any(|partition| partition.end == Some(swap.period.end));
    if target.journal.has_design(session, &staging.table.name, design)? || !has_floor {
        return Ok(None);
    }
    let any_row = session.dialect().count_other_days(swap, &staging.date, &DateRange::ALL.into(), 1);
    let is_floor_empty = session.integer(&any_row)? == Some(0);
    Ok(is_floor_empty.then_some(step))
}

/// Gives the server's reason if it refuses the trial exchange.
fn try_exchange(executor: &Executor, main: &mut Session, staging: &Staging) -> Result<Option<String>> {
    let trial = trial_exchange(executor.target, main, staging)?;
    let Some((step, design)) = trial.zip(staging.state().design.as_ref()) else { return Ok(None) };
    match executor.execute(main, &step) {
        Ok(_) => executor.target.journal.record_design(main, &step.table, design).map(|()| None),
        Err(refusal) if refusal.kind == ErrorKind::Invalid => {
            Ok(Some(format!("cannot be exchanged: {}", refusal.without_activities())))
        }
        Err(error) => Err(error),
    }
}
