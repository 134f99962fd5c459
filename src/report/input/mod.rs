//! Where a history comes from. Each source gives the reports on its loads.

mod bench;
mod catalogue;
mod csv;
mod journal;

use std::path::Path;

use super::{Load, Question, advice};
use crate::advise::{self, Finding};
use crate::bench::{Results, Workload};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::model::Warehouse;
use crate::plan::tables;
use crate::run::{self, Site};

/// Only reads, and takes no lock.
pub fn of_journal(site: Site, question: Question) -> Result<Load> {
    let session = &mut site.database.session()?;
    let recorded = run::recorded(site, session)?;
    let history = journal::history(site.warehouse, &recorded);
    let catalogue = catalogue::read(site, session, &history, &recorded.landmarks)?;
    let mut load = Load::of(&history, Some(&catalogue), question);
    load.memory_budget_bytes = Some(site.strategy.memory);
    load.notes = catalogue.notes;
    let is_ailing = load.steps.iter().any(|step| step.growing().is_some_and(|own| own.grows_with_history));
    let examination =
        is_ailing.then(|| advise::examine(site.database, Some(site.warehouse), None)).transpose()?;
    add_advice(&mut load, site.warehouse, &examination.unwrap_or_default().findings);
    Ok(load)
}

/// One for each of its runs, the floor aside.
pub fn of_bench(path: &Path, question: Question) -> Result<Vec<Load>> {
    let (results, warehouse) = (Results::read(path)?, Workload::warehouse(Path::new(""))?);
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
