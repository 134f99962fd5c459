//! Statistics and rebuilt indexes come last in a batch, so a run that broke off after its commit may lack them.

use crate::db::{Session, Swap, tables};
use crate::engine::inspect::catalog;
use crate::engine::runtime::{Executor, Target};
use crate::error::{ErrorKind, Result};
use crate::journal::SwapKind;

/// If the newest run broke off, gathers the statistics and rebuilds the indexes of the last batch that it committed.
pub fn catch_up(executor: &Executor, main: &mut Session) -> Result<()> {
    let Target { journal, warehouse, .. } = executor.target;
    let upkeep = executor.target.upkeep();
    let Some(run) = journal.last_run(main)? else { return Ok(()) };
    if run.is_ok() || run.status == ErrorKind::Refused.status() {
        return Ok(());
    }
    let swaps = journal.last_swaps_of(main, run.run_id)?;
    if swaps.is_empty() {
        return Ok(());
    }
    let (catalog, _) = catalog::inspect(executor.target, main, None)?;
    for record in swaps.iter().filter(|record| !matches!(record.kind, SwapKind::GivenUp | SwapKind::Patch)) {
        let Some(state) = catalog.get(&record.table) else { continue };
        let step = match warehouse.dimensions.iter().find(|dimension| dimension.name == record.table) {
            Some(dimension) => {
                let table = tables::dimension(dimension);
                let has_partition = |day: &_| {
                    state
                        .ends_for(&table, [*day])
                        .iter()
                        .all(|end| state.partitions.iter().any(|partition| partition.end == Some(*end)))
                };
                upkeep.dimension_statistics(&table, state, record.days.days().filter(has_partition))
            }
            None => upkeep.statistics(Swap {
                table: &record.table,
                state,
                period: record.period,
                stage: &record.stage,
            }),
        };
        let fact = warehouse.facts.iter().find(|fact| fact.name == record.table);
        let indexes = fact.map(|fact| upkeep.indexes(&tables::fact(warehouse, fact), state));
        match executor.execute_all(main, &indexes.into_iter().chain([step]).collect::<Vec<_>>()) {
            // What stopped the last run, such as locked statistics, must not keep this one from loading.
            Err(error) if !error.transient => executor.warn(error.to_string()),
            outcome => outcome?,
        }
    }
    Ok(())
}
