//! Creates whatever a warehouse lacks.

mod steps;

use serde::Serialize;

pub use self::steps::init_steps;
use self::steps::{CREATE, FORMAT, INDEX, VIEW};
use crate::commands::baseline;
use crate::commands::baseline::{Baseline, Recorded};
use crate::db::{Session, Sql};
use crate::engine::exec::locked_run::{Access, LockedRun};
use crate::engine::exec::{locked_run, registration};
use crate::engine::inspect::catalog;
use crate::engine::partitions::{guard, without_ddl};
use crate::engine::plan::View;
use crate::engine::runtime::{Events, Executor, Target};
use crate::error::{Error, Result};
use crate::model::{DateRange, Fact};
use crate::step::Step;

#[derive(Default, Serialize)]
pub struct Created {
    #[serde(rename = "created")]
    pub tables: Vec<String>,
    /// Existing tables, once for each index that they got.
    pub indexed: Vec<String>,
    /// The tables that got partitions.
    pub partitioned: Vec<String>,
    /// The tables whose rows were recorded as they are.
    pub baseline: Vec<Recorded>,
    pub notes: Vec<String>,
}

/// Removes one of the tables that `init` makes.
pub fn drop_statement(target: Target, name: &str) -> Sql {
    let dialect = target.database.dialect();
    let is_aggregate =
        target.warehouse.facts.iter().flat_map(|fact| &fact.aggregates).any(|one| one.name == name);
    dialect
        .views()
        .filter(|_| is_aggregate)
        .map_or_else(|| dialect.drop_table(name), |views| views.drop(name))
}

/// A table that is between its two names would be made anew.
fn require_no_swap(Target { journal, .. }: Target, session: &mut Session) -> Result<()> {
    if session.describe(&journal.tables.migrations.name)?.is_none() {
        return Ok(());
    }
    journal.migrations(session)?.into_iter().find(|own| own.old.is_some()).map_or(Ok(()), |own| {
        Err(Error::invalid(format!(
            "a migration has yet to swap {}; run `flatload migrate --apply`",
            own.table
        )))
    })
}

/// It also makes partitions for `days`. Without those, it makes the next ones where a run may not.
pub fn init(target: Target, days: Option<DateRange>) -> Result<Created> {
    let missing = || {
        init_steps(target.database.dialect(), target.warehouse, target.strategy, target.journal, Some(target))
    };
    let steps = missing()?;
    let mut session = target.database.session()?;
    require_no_swap(target, &mut session)?;
    let mut created = Created::default();
    let mut needs_baseline = baseline::may_be_due(target, &mut session)?;
    for step in steps.iter().filter(|step| step.name != INDEX) {
        target.database.settings.interrupt.check()?;
        let outcome = match step.name == FORMAT && std::mem::take(&mut needs_baseline) {
            true => open_journal(target, &mut session, step, &mut created),
            false => execute(target, &mut session, step),
        };
        match (step.name, outcome) {
            // Loads do without it, and a grant for it is one that few loading users have.
            (VIEW, Err(error)) if !error.transient => {
                created.notes.push(format!("{error}; for this view, GRANT CREATE VIEW and run `init` again"))
            }
            (_, Err(error)) => return Err(error),
            (CREATE | VIEW | View::STEP | without_ddl::WORK_TABLE, _) => {
                created.tables.push(step.table.clone())
            }
            _ => {}
        }
    }
    // These need no trial exchange.
    for table in
        target.warehouse.facts.iter().flat_map(Fact::table_names).filter(|_| target.strategy.partitioned)
    {
        if created.tables.iter().any(|name| name == table)
            && let Some(design) = session.describe(table)?.and_then(|state| state.design)
        {
            target.journal.record_design(&mut session, table, &design)?;
        }
    }
    created.notes.extend(guard::replica_advice(&mut session)?);
    drop(session);
    if needs_baseline {
        let (report, recorded) =
            locked_run::command(target, &|_| {}, Access::Journal, |LockedRun { executor, main, .. }| {
                let baseline = Baseline::take(executor, main)?;
                main.transaction(|main| baseline.record(target, main))
            });
        created.notes.extend(report.notes);
        created.baseline = recorded?;
    }
    if steps.iter().any(|step| step.name == INDEX) || !target.strategy.ddl || days.is_some() {
        // A stage that waits for its exchange would no longer match, so this takes its turn as a writer.
        let (report, altered) =
            locked_run::command(target, &|_| {}, Access::Journal, |LockedRun { executor, main, .. }| {
                let mut steps = missing()?;
                steps.retain(|step| step.name == INDEX);
                steps.iter().try_for_each(|step| execute(target, main, step))?;
                if !target.strategy.ddl || days.is_some() {
                    let catalog = catalog::read_existing(target, main, None)?;
                    let wanted = without_ddl::days_to_partition(target, main, days)?;
                    for lack in without_ddl::lacks(target, main, &catalog, &wanted)? {
                        lack.make(executor, main)?.map_or(Ok(()), Err)?;
                        steps.push(lack.step);
                    }
                }
                Ok(steps)
            });
        created.notes.extend(report.notes);
        for step in altered? {
            if step.name == INDEX { &mut created.indexed } else { &mut created.partitioned }.push(step.table);
        }
    }
    // Every writer registers the tables. Its lock is taken only if the journal has something to learn.
    if !registration::is_up_to_date(target, &mut target.database.session()?)? {
        let (report, registered) = locked_run::command(target, &|_| {}, Access::Journal, |_| Ok(()));
        registered?;
        created.notes.extend(report.notes);
    }
    Ok(created)
}

/// No other command starts without the row of the `format`. It commits with the baseline, so none starts without that.
fn open_journal(target: Target, session: &mut Session, format: &Step, created: &mut Created) -> Result<()> {
    let events = Events::new(target.warehouse, &|_| {});
    let executor = Executor::new(target, &events);
    let baseline = Baseline::take(&executor, session)?;
    created.baseline = session.transaction(|session| {
        let recorded = baseline.record(target, session)?;
        executor.execute(session, format).map(|_| recorded)
    })?;
    created.notes.extend(events.into_report().notes);
    Ok(())
}

/// Whether `init` may have rows to record, which no script can do for it.
pub fn needs_baseline(target: Target) -> Result<bool> {
    baseline::may_be_due(target, &mut target.database.session()?)
}

pub(super) fn execute(target: Target, session: &mut Session, step: &Step) -> Result<()> {
    for (position, sql) in step.sql.iter().enumerate() {
        if let Err(error) = session.execute(sql) {
            // The next `init` would take a table without its indexes for a finished one.
            if step.name == CREATE && position > 0 {
                let _ = session.execute(&drop_statement(target, &step.table));
            }
            return Err(error.during(format_args!("{}, step \"{}\"", step.table, step.name)));
        }
    }
    Ok(())
}
