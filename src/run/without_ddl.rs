//! What must be there beforehand when a run may send no DDL: lasting work tables, and partitions.

use std::collections::BTreeSet;

use super::Site;
use super::context::Context;
use crate::db::{Role, Session};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Span;
use crate::plan::{Batch, Catalog, Planner, Step, tables};

pub const WORK_TABLE: &str = "create work table";
pub const CATCH_ALL: &str = "add catch-all partition";

/// The steps without which no day could be loaded, but for the work tables that are `present`.
pub fn needs(planner: Planner, present: &[String]) -> Vec<Step> {
    let Planner { dialect, warehouse, catalog, .. } = planner;
    let missing = planner.work_tables().into_iter().filter(|table| !present.contains(&table.name));
    let tables = missing.map(|table| {
        Step::new(&table.name, WORK_TABLE, "a run may not create stages", dialect.create_table(&table))
    });
    let catch_alls = warehouse.table_names().map(|name| {
        Step::new(
            name,
            CATCH_ALL,
            "a day must load even when it has no partition",
            dialect.add_catch_all(name, &catalog[name]),
        )
    });
    tables.chain(catch_alls).filter(|step| !step.sql.is_empty()).collect()
}

pub fn present_work_tables(site: Site, session: &mut Session) -> Result<Vec<String>> {
    site.database.backend.tables_starting(session, &site.journal.namespace.work_tables())
}

/// Gives a partition to each loaded day, and to `days` or else those that come next.
pub fn partitions(
    site: Site,
    session: &mut Session,
    catalog: &Catalog,
    days: Option<Span>,
) -> Result<Vec<Step>> {
    let Site { warehouse, strategy, journal, .. } = site;
    let (mut wanted, has_journal) = (BTreeSet::new(), journal.exists(session)?);
    for table in warehouse.table_names().filter(|_| has_journal) {
        wanted.extend(journal.in_force(session, table, Span::ALL)?.iter().map(|load| load.day));
    }
    let latest = wanted.last().copied().unwrap_or(warehouse.timezone.today() - chrono::Days::new(1));
    match days {
        Some(days) => wanted.extend(days.days()),
        None => wanted.extend(latest.iter_days().take(strategy.partitions_ahead as usize + 1)),
    }
    let mut steps = Vec::new();
    for table in tables::all(warehouse) {
        let state = &catalog[&table.name];
        if let Some(layout) =
            table.layout.as_ref().filter(|_| !state.partitions.is_empty() && state.interval.is_none())
        {
            let mut ends: Vec<_> = wanted.iter().map(|day| layout.period.around(*day).end).collect();
            ends.dedup();
            let sql = session.dialect().add_partitions(&table, state, &ends, &[]);
            steps.extend(
                (!sql.is_empty()).then(|| Step::new(&table.name, "add partitions", "a run may not", sql)),
            );
        }
    }
    Ok(steps)
}

/// For a run on a warehouse that `init` has not readied for this strategy. It tries that once, in case it may.
pub fn prepare(context: &Context, main: &mut Session, catalog: &Catalog, batch: Batch) -> Result<()> {
    let (site, planner) = (context.site, context.site.planner(catalog, batch));
    let (steps, init) = (
        needs(planner, &present_work_tables(site, main)?),
        format!("flatload init --strategy {}", site.strategy.name),
    );
    if !steps.is_empty() {
        context.execute_all(main, &steps).map_err(|error| {
            match error.code.filter(|_| error.kind == ErrorKind::Failed && !error.transient) {
                Some(_) => Error::invalid(format!(
                    "the warehouse is not ready for runs without DDL; have its owner run `{init}`\n  {error}"
                )),
                None => error,
            }
        })?;
        context.note(format!("sent DDL this once, since `{init}` had not been run"));
    }
    let lacks_partition =
        tables::all(site.warehouse).iter().filter(|table| table.role == Role::Fact).any(|table| {
            let (state, layout) = (&catalog[&table.name], table.layout.as_ref());
            let end = layout.map(|layout| layout.period.around(batch.days.start).end);
            state.interval.is_none()
                && !state.partitions.is_empty()
                && state.partitions.iter().all(|partition| partition.end != end)
        });
    if lacks_partition {
        context
            .note(format!("a day has no partition of its own, so loads will slow down; `{init}` makes them"));
    }
    Ok(())
}
