//! Creates whatever a warehouse lacks.

mod steps;

use serde::Serialize;

pub use self::steps::{init_steps, missing_steps};
use crate::commands::baseline;
use crate::commands::baseline::{Baseline, Recorded};
use crate::db::{Session, Sql};
use crate::engine::exec::locked_run::{Access, LockedRun};
use crate::engine::exec::{locked_run, registration};
use crate::engine::inspect::catalog;
use crate::engine::partitions::{guard, without_ddl};
use crate::engine::publish::name_swap;
use crate::engine::runtime::{Events, Executor, Target};
use crate::error::{Error, Result};
use crate::model::{DateRange, Fact};
use crate::step::{Step, StepName};

#[derive(Default, Serialize)]
pub struct Created {
    #[serde(rename = "created")]
    pub tables: Vec<String>,
    /// The existing tables that got indexes, each named once for every index.
    pub indexed: Vec<String>,
    /// The tables that got partitions.
    pub partitioned: Vec<String>,
    /// The tables whose rows were recorded as they are.
    pub baseline: Vec<Recorded>,
    pub notes: Vec<String>,
}

/// The statement that removes one of the tables that `init` makes.
pub fn drop_statement(target: Target, name: &str) -> Sql {
    let dialect = target.database.dialect();
    let mut aggregates = target.warehouse.facts.iter().flat_map(|fact| &fact.aggregates);
    match dialect.views() {
        Some(views) if aggregates.any(|aggregate| aggregate.name == name) => views.drop(name),
        _ => dialect.drop_table(name),
    }
}

/// It also makes partitions for `days`. Without those, it makes the next ones if the strategy's runs may not.
pub fn init(target: Target, days: Option<DateRange>) -> Result<Created> {
    let steps = find_missing(target)?;
    let mut session = target.database.session()?;
    require_no_swap(target, &mut session)?;
    let mut created = Created::default();
    let mut needs_baseline = baseline::may_be_due(target, &mut session)?;
    for step in steps.iter().filter(|step| step.name != StepName::CreateIndex) {
        target.database.settings.interrupt.check()?;
        if step.name == StepName::RecordFormat && needs_baseline {
            open_journal(target, &mut session, step, &mut created)?;
            needs_baseline = false;
        } else {
            create(target, &mut session, step, &mut created)?;
        }
    }
    record_designs(target, &mut session, &created.tables)?;
    created.notes.extend(guard::replica_advice(&mut session)?);
    drop(session);

    if needs_baseline {
        created.baseline = as_writer(target, &mut created.notes, |locked| {
            let baseline = Baseline::take(locked.executor, &mut locked.main)?;
            locked.main.transaction(|main| baseline.record(target, main))
        })?;
    }
    let lacks_index = steps.iter().any(|step| step.name == StepName::CreateIndex);
    let makes_partitions = !target.strategy.ddl || days.is_some();
    if lacks_index || makes_partitions {
        // A stage that waits for its exchange would no longer match an altered table, so this takes its turn as a writer.
        (created.indexed, created.partitioned) = as_writer(target, &mut created.notes, |locked| {
            let indexed = create_indexes(target, &mut locked.main)?;
            let partitioned = if makes_partitions { add_partitions(locked, days)? } else { Vec::new() };
            Ok((indexed, partitioned))
        })?;
    }
    // Every writer registers the tables. The writer lock is taken only if the journal has something to learn.
    if !registration::is_up_to_date(target, &mut target.database.session()?)? {
        as_writer(target, &mut created.notes, |_| Ok(()))?;
    }
    Ok(created)
}

/// Whether `init` may have rows to record, which no script can do for it.
pub fn needs_baseline(target: Target) -> Result<bool> {
    baseline::may_be_due(target, &mut target.database.session()?)
}

/// Runs one of the steps that `init_steps` gives.
pub(super) fn execute(target: Target, session: &mut Session, step: &Step) -> Result<()> {
    for (position, sql) in step.sql.iter().enumerate() {
        if let Err(error) = session.execute(sql) {
            // The next `init` would take a table without its indexes for a finished one.
            if step.name == StepName::CreateTable && position > 0 {
                let _ = session.execute(&drop_statement(target, &step.table));
            }
            return Err(error.during(format_args!("{}, step \"{}\"", step.table, step.name)));
        }
    }
    Ok(())
}

fn find_missing(target: Target) -> Result<Vec<Step>> {
    init_steps(target.database.dialect(), target.warehouse, target.strategy, target.journal, Some(target))
}

/// In the middle of a swap a table may have no name, and `init` would then make it anew.
fn require_no_swap(target: Target, session: &mut Session) -> Result<()> {
    if !session.has_table(&target.journal.tables.migrations.name)? {
        return Ok(());
    }
    match name_swap::intended(target, session)?.first() {
        Some(names) => Err(Error::invalid(format!("a migration has yet to swap {}", names.table))
            .with_remedy("run `flatload migrate --apply`")),
        None => Ok(()),
    }
}

fn create(target: Target, session: &mut Session, step: &Step, created: &mut Created) -> Result<()> {
    match execute(target, session, step) {
        // Loads do without the view of complete days, and few loading users have the grant for it.
        Err(error) if step.name == StepName::CreateView && !error.transient => {
            created.notes.push(format!("{error}; for this view, GRANT CREATE VIEW and run `init` again"));
            return Ok(());
        }
        outcome => outcome?,
    }
    if matches!(
        step.name,
        StepName::CreateTable
            | StepName::CreateView
            | StepName::CreateDeclaredView
            | StepName::CreateWorkTable
    ) {
        created.tables.push(step.table.clone());
    }
    Ok(())
}

/// No other command starts until the journal has the row of its `format`. That row commits together with the baseline, so
/// no command starts without the baseline either.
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

/// Records the designs of the facts and aggregates that were just `created`, so that they need no trial exchange.
fn record_designs(target: Target, session: &mut Session, created: &[String]) -> Result<()> {
    if !target.strategy.partitioned {
        return Ok(());
    }
    for table in target.warehouse.facts.iter().flat_map(Fact::table_names) {
        if created.iter().any(|name| name == table)
            && let Some(design) = session.describe(table)?.and_then(|state| state.design)
        {
            target.journal.record_design(session, table, &design)?;
        }
    }
    Ok(())
}

/// Does some work under the writer lock, and adds what it has to tell the operator to `notes`.
fn as_writer<T>(
    target: Target,
    notes: &mut Vec<String>,
    work: impl Fn(&mut LockedRun) -> Result<T>,
) -> Result<T> {
    let (report, result) = locked_run::command(target, &|_| {}, Access::Journal, work);
    notes.extend(report.notes);
    result
}

/// Returns the table of each index that it has created.
fn create_indexes(target: Target, main: &mut Session) -> Result<Vec<String>> {
    let mut indexed = Vec::new();
    for step in find_missing(target)?.into_iter().filter(|step| step.name == StepName::CreateIndex) {
        execute(target, main, &step)?;
        indexed.push(step.table);
    }
    Ok(indexed)
}

/// Returns the tables that got partitions.
fn add_partitions(locked: &mut LockedRun, days: Option<DateRange>) -> Result<Vec<String>> {
    let target = locked.executor.target;
    let catalog = catalog::read_existing(target, &mut locked.main, None)?;
    let wanted = without_ddl::days_to_partition(target, &mut locked.main, days)?;
    let mut partitioned = Vec::new();
    for lack in without_ddl::lacks(target, &mut locked.main, &catalog, &wanted)? {
        if let Some(withheld) = lack.make(locked.executor, &mut locked.main)? {
            return Err(withheld);
        }
        partitioned.push(lack.step.table);
    }
    Ok(partitioned)
}
