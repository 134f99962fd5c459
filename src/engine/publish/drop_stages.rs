//! Removes the staged rows that nothing needs: no intended swap, no query that may still be running, and no rollback.

use std::collections::BTreeMap;

use crate::db::{Session, Sql};
use crate::engine::partitions::guard;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::journal::{Batch, Namespace, SwapKind, SwapRecord};
use crate::step::StepName;

/// Looks at the stages of the `batch` that has just ended, and with `of_all` at those of every earlier one.
pub fn stages(executor: &Executor, main: &mut Session, batch: Option<Batch>, of_all: bool) -> Result<()> {
    let mut sql = statements(executor.target, main, batch, of_all)?;
    guard::spare_stages(executor, main, &mut sql)?;
    if sql.is_empty() {
        return Ok(());
    }
    // Not through `Executor::execute`: this also cleans up after an interrupt.
    executor.timed_on(main, ("", StepName::DropStages), |main, _| {
        sql.iter().try_for_each(|sql| main.execute(sql).map(drop))
    })
}

pub fn statements(
    target: Target,
    main: &mut Session,
    batch: Option<Batch>,
    of_all: bool,
) -> Result<Vec<Sql>> {
    if target.strategy.ddl { drops(target, main, batch, of_all) } else { deletions(target, main) }
}

fn drops(
    Target { journal, .. }: Target,
    main: &mut Session,
    batch: Option<Batch>,
    of_all: bool,
) -> Result<Vec<Sql>> {
    let (namespace, dialect) = (&journal.namespace, main.dialect());
    let own = batch.filter(|_| !of_all).map(|batch| namespace.batch_stages(batch.run, batch.number));
    // The run's later batches are being staged.
    let is_over =
        |&(run, number): &(i64, i64)| batch.is_none_or(|batch| run != batch.run || number <= batch.number);
    let mut by_batch: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for stage in main.database.backend.tables_starting(main, &own.unwrap_or_else(|| namespace.stages()))? {
        if let Some(owner) = namespace.owner_of(&stage).filter(is_over) {
            by_batch.entry(owner).or_default().push(stage);
        }
    }
    let mut sql = Vec::new();
    for ((run, batch), mut stages) in by_batch {
        stages.sort();
        let (swaps, is_undoable) =
            (journal.swaps_of(main, run, batch)?, journal.is_undoable(main, run, batch)?);
        let is_needed = |swap: &SwapRecord| {
            let grace = if swap.kind == SwapKind::Exchange {
                dialect.capabilities().stage_grace
            } else {
                Default::default()
            };
            !swap.done_longer_than(grace) || swap.holds_former_rows && is_undoable
        };
        let unneeded =
            stages.iter().filter(|stage| !swaps.iter().any(|swap| swap.stage == **stage && is_needed(swap)));
        sql.extend(unneeded.map(|stage| dialect.drop_table(stage)));
    }
    Ok(sql)
}

/// The same for lasting work tables.
fn deletions(Target { journal, .. }: Target, main: &mut Session) -> Result<Vec<Sql>> {
    let (dialect, intended, mut sql) = (main.dialect(), journal.intended_swaps(main)?, Vec::new());
    let mut tables = main.database.backend.tables_starting(main, &journal.namespace.work_tables())?;
    tables.sort();
    for table in tables {
        if Namespace::holds_former_rows(&table) {
            let owners = dialect.count_by(&table, &Namespace::OWNER, &[]);
            for (run, batch) in main.collect(&owners, |row| row[0].as_int().zip(row[1].as_int()))? {
                if !journal.is_undoable(main, run, batch)? {
                    sql.push(dialect.delete(&table, &Namespace::owned_by(run, batch)));
                }
            }
        } else if !intended.iter().any(|swap| swap.stage == table) {
            sql.push(dialect.delete(&table, &[]));
        }
    }
    Ok(sql)
}
