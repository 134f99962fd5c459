//! Where a history comes from. Each source gives the reports on its loads.

mod bench;
mod catalogue;
mod csv;
mod journal;

use std::path::Path;

use super::{Load, Question, advice};
use crate::commands::recorded::recorded;
use crate::db::tables;
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::model::Warehouse;
use crate::tools::bench::{Results, Workload};
use crate::tools::doctor;
use crate::tools::doctor::Finding;

/// Reports on the warehouse's own journal. It only reads, and takes no lock.
pub fn of_journal(target: Target, question: Question) -> Result<Load> {
    let session = &mut target.database.session()?;
    let recorded = recorded(target, session)?;
    let history = journal::history(target.warehouse, &recorded);
    let catalogue = catalogue::read(target, session, &history, &recorded.watermarks)?;
    let mut load = Load::of(&history, Some(&catalogue), question);
    load.memory_budget_bytes = Some(target.strategy.memory);
    load.notes = catalogue.notes;
    let is_ailing =
        load.steps.iter().any(|step| step.growing().is_some_and(|growth| growth.grows_with_history));
    let examination =
        is_ailing.then(|| doctor::examine(target.database, Some(target.warehouse), None)).transpose()?;
    add_advice(&mut load, target.warehouse, &examination.unwrap_or_default().findings);
    Ok(load)
}

/// Gives one report for each of the benchmark's runs, the floor aside.
pub fn of_bench(path: &Path, question: Question) -> Result<Vec<Load>> {
    let results = Results::read(path)?;
    let warehouse = Workload::warehouse(Path::new(""))?;
    if results.strategies().next().is_none() || !results.strategies().all(bench::is_sound) {
        return Err(Error::invalid(format!(
            "{} has no runs, or figures that no benchmark gives",
            path.display()
        )));
    }
    let load = |run| {
        let mut load = Load::of(&bench::history(run), None, question);
        add_advice(&mut load, &warehouse, &[]);
        load
    };
    Ok(results.strategies().map(load).collect())
}

pub fn of_csv(path: &Path, question: Question, interrupt: &Interrupt) -> Result<Load> {
    Ok(Load::of(&csv::history(path, interrupt)?, None, question))
}

fn add_advice(load: &mut Load, warehouse: &Warehouse, findings: &[Finding]) {
    let tables = tables::all(warehouse);
    for step in &mut load.steps {
        let Some(growth) = step.growing() else { continue };
        let table = tables.iter().find(|table| warehouse.declared_name(&table.name) == step.name.table);
        let fact = table.and_then(|table| warehouse.fact_of(&table.name));
        let names = [table.map(|table| &table.name), fact.map(|fact| &fact.name)];
        let is_about = |finding: &&Finding| table.is_none() || names.contains(&finding.table.as_ref());
        let findings: Vec<_> = findings.iter().filter(is_about).collect();
        step.advice = advice::for_step(&step.name, table.map(|table| table.role), growth, &findings);
    }
}
