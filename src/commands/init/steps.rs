//! What `init` has to send: the steps that make a whole warehouse, less those whose work is there already.

use std::collections::HashSet;

use crate::db::design::{check_input_table, index_steps, is_view};
use crate::db::{Dialect, Filter, Role, Session, tables};
use crate::engine::inspect::catalog;
use crate::engine::partitions::without_ddl;
use crate::engine::plan::{Catalog, Planner, View};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{Batch, FORMAT_VERSION, Journal, LoadState, Watermark};
use crate::model::{DateRange, Days, FIRST_DAY, OPEN, Strategy, UNKNOWN_KEY, Warehouse};
use crate::step::{Step, StepName};

/// The steps whose work is there already, each as its table and its name.
type Done = HashSet<(String, StepName)>;

/// From a table and one of its declared columns, gives the name that the column has on the server now.
type PresentName<'a> = &'a dyn Fn(&str, &str) -> String;

/// The steps that make the warehouse: all of them, or those that `target` still needs.
pub fn init_steps(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    journal: &Journal,
    target: Option<Target>,
) -> Result<Vec<Step>> {
    catalog::require_fit(dialect, warehouse, strategy)?;
    let Some(target) = target else {
        let mut steps = creation_steps(dialect, warehouse, strategy, journal);
        let catalog = &catalog::of_new_tables(dialect, warehouse, strategy);
        let namespace = &journal.namespace;
        if !strategy.ddl {
            let planner = Planner::new(dialect, warehouse, strategy, namespace, catalog);
            steps.extend(without_ddl::needs(planner, &[]));
        }
        return Ok(steps);
    };
    let mut session = target.database.session()?;
    let (existing, flaws) = catalog::inspect(target, &mut session, None)?;
    if let Err(mut error) = catalog::require_no(&flaws) {
        if flaws.iter().any(|flaw| flaw.is_for_migrate) && !journal.exists(&mut session)? {
            error = error.with_detail(
                "`migrate` needs the journal, so run the first `init` with a file that fits, and change it then",
            );
        }
        return Err(error);
    }
    missing_steps(target, &mut session, existing, &|_, column| column.to_owned())
}

/// The steps that the warehouse needs if its declared tables are the `existing` ones. `migrate` passes them as its plan
/// will leave them, where a column may not have its declared name yet.
pub fn missing_steps(
    target: Target,
    session: &mut Session,
    mut existing: Catalog,
    present_name: PresentName,
) -> Result<Vec<Step>> {
    let Target { warehouse, strategy, journal, .. } = target;
    let dialect = session.dialect();
    for table in tables::inputs(warehouse) {
        let Some(state) = session.describe(&table.name)? else { continue };
        check_input_table(dialect, &table, &state)?;
        existing.insert(table.name, state);
    }
    let done = find_done(target, session, &existing, present_name)?;
    let mut creations = creation_steps(dialect, warehouse, strategy, journal);
    declare_only_possible_keys(target, &existing, &mut creations);
    creations.retain(|step| !done.contains(&(step.table.clone(), step.name)));

    let mut steps = Vec::new();
    if journal.is_outdated() {
        steps.extend(journal.adding_columns(session)?);
    }
    if done.contains(&(journal.tables.format.name.clone(), StepName::RecordFormat)) {
        steps.extend(first_period_steps(target, session, &existing)?);
        // An older journal has no place for the keys that would have to be retired.
        if !journal.is_outdated() {
            forget_dropped_tables(target, session, &mut creations)?;
        }
    }
    steps.extend(creations);
    for table in [tables::all(warehouse), tables::inputs(warehouse)].concat() {
        let Some(state) = existing.get(&table.name) else { continue };
        let table = tables::partitioned_if(state.partitioning.is_some(), &table);
        steps.extend(index_steps(dialect, &table, state));
    }
    if !strategy.ddl {
        let mut catalog = catalog::of_new_tables(dialect, warehouse, strategy);
        catalog.extend(existing);
        let work_tables = without_ddl::present_work_tables(target, session)?;
        steps.extend(without_ddl::needs(target.planner(&catalog, Batch::ANY), &work_tables));
    }
    Ok(steps)
}

/// The steps that create every declared table and view, and the journal.
fn creation_steps(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    journal: &Journal,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for table in tables::all(warehouse).iter().filter(|table| !is_view(dialect, table)) {
        let sql = dialect.create_table(&tables::partitioned_if(strategy.partitioned, table));
        steps.push(Step::new(&table.name, StepName::CreateTable, Step::DECLARED, sql));
    }
    for table in tables::inputs(warehouse) {
        let why = "a query reads the input there";
        steps.push(Step::new(&table.name, StepName::CreateTable, why, dialect.create_table(&table)));
    }
    if let Some(views) = dialect.views() {
        for fact in &warehouse.facts {
            for aggregate in &fact.aggregates {
                let name = &aggregate.name;
                let query = dialect.view_query(aggregate, fact.date_column(), &fact.name);
                let create = views.create(&tables::aggregate(fact, aggregate), &query);
                let why = "its refresh must stay flat";
                steps.push(Step::new(name, StepName::CheckView, why, vec![views.check(&query)]));
                steps.push(Step::new(name, StepName::CreateTable, Step::DECLARED, create));
            }
        }
    }
    for dimension in warehouse.dimensions.iter().filter(|dimension| dimension.needs_unknown) {
        let mut values = vec![(dimension.surrogate_key.as_str(), UNKNOWN_KEY.into())];
        if dimension.is_versioned() {
            let names = dimension.versions.columns().map(|column| column.name.as_str());
            values.extend(names.zip(dimension.versions.stored(FIRST_DAY, OPEN)));
        }
        let sql = vec![dialect.insert(&dimension.name, &values)];
        steps.push(Step::new(&dimension.name, StepName::AddUnknownMember, "a lookup falls back to it", sql));
    }
    for table in journal.tables.all() {
        let why = "it is part of the journal";
        steps.push(Step::new(&table.name, StepName::CreateTable, why, dialect.create_table(table)));
    }
    let format = &journal.tables.format.name;
    let sql = vec![dialect.insert(format, &[("format_version", FORMAT_VERSION.into())])];
    let why = "a later release can then read or migrate the journal";
    steps.push(Step::new(format, StepName::RecordFormat, why, sql));
    for mut view in View::all(dialect, warehouse) {
        view.create.sql.extend(journal.recording_design(dialect, &view.create.table, &view.design));
        steps.push(view.create);
    }
    let sql = vec![journal.tables.create_days_view(dialect)];
    let why = "it shows readers which days are complete";
    steps.push(Step::new(&journal.tables.days, StepName::CreateView, why, sql));
    steps
}

/// A new fact's foreign keys are ones that the optimizer may trust. A server refuses such a key to a dimension whose
/// primary key is missing or not trusted, so the fact does without it.
fn declare_only_possible_keys(target: Target, existing: &Catalog, steps: &mut [Step]) {
    for fact in &target.warehouse.facts {
        let mut table =
            tables::partitioned_if(target.strategy.partitioned, &tables::fact(target.warehouse, fact));
        table.references.retain(|reference| {
            existing
                .get(&reference.dimension)
                .is_none_or(|dimension| dimension.has_trusted_key(&reference.key))
        });
        let is_its_creation =
            |step: &&mut Step| step.table == fact.name && step.name == StepName::CreateTable;
        if let Some(step) = steps.iter_mut().find(is_its_creation) {
            step.sql = target.database.dialect().create_table(&table);
        }
    }
}

/// The journal may still have the loads of a table that was dropped, and would call the new, empty table complete. The
/// loads are taken back only after CREATE TABLE has succeeded, since the table may just be hidden from this account.
fn forget_dropped_tables(target: Target, session: &mut Session, creations: &mut [Step]) -> Result<()> {
    let dialect = session.dialect();
    for table in tables::all(target.warehouse).iter().filter(|table| !is_view(dialect, table)) {
        let is_its_creation =
            |step: &&mut Step| step.table == table.name && step.name == StepName::CreateTable;
        if let Some(creation) = creations.iter_mut().find(is_its_creation)
            && target.journal.newest(session, &table.name)?.is_some()
        {
            if table.role == Role::Dimension {
                creation.sql.push(target.journal.retiring_keys(session, &table.name)?);
            }
            let states = [LoadState::Published, LoadState::Undone];
            creation.sql.push(target.journal.marking_loads(
                dialect,
                (&table.name, DateRange::ALL),
                &[],
                states,
            ));
        }
    }
    Ok(())
}

/// Records the first whole period of each aggregate that is added after retention has taken days from its source.
fn first_period_steps(target: Target, session: &mut Session, existing: &Catalog) -> Result<Vec<Step>> {
    let mut watermarks = target.journal.watermarks(session)?;
    let mut steps = Vec::new();
    for fact in &target.warehouse.facts {
        for aggregate in fact.summaries().filter(|aggregate| !existing.contains_key(&aggregate.name)) {
            let Some(first) = watermarks.add(fact, aggregate) else { continue };
            let days = Days::union(DateRange::ALL.overlap(DateRange::before(first)));
            let sql = target.journal.setting(session.dialect(), Watermark::Unreached(&aggregate.name), &days);
            let why = format!("its source no longer has all days of the periods before {first}");
            steps.push(Step::new(&aggregate.name, StepName::RecordFirstPeriod, why, sql));
        }
    }
    Ok(steps)
}

fn find_done(
    target: Target,
    session: &mut Session,
    existing: &Catalog,
    present_name: PresentName,
) -> Result<Done> {
    let Target { warehouse, journal, .. } = target;
    let mut done = Done::new();
    let has_journal = journal.exists(session)?;
    if has_journal {
        done.insert((journal.tables.format.name.clone(), StepName::RecordFormat));
    }
    for table in journal.tables.all() {
        if session.has_table(&table.name)? {
            done.insert((table.name.clone(), StepName::CreateTable));
        }
    }
    if session.has_table(&journal.tables.days)? {
        done.insert((journal.tables.days.clone(), StepName::CreateView));
    }
    for dimension in warehouse.dimensions.iter().filter(|dimension| existing.contains_key(&dimension.name)) {
        let key = present_name(&dimension.name, &dimension.surrogate_key);
        let unknown = [Filter::Is(&key, UNKNOWN_KEY.into())];
        if session.integer(&session.dialect().any_row(&dimension.name, &unknown))?.is_some() {
            done.insert((dimension.name.clone(), StepName::AddUnknownMember));
        }
    }
    for View { table, design, create } in View::all(session.dialect(), warehouse) {
        if has_journal
            && existing.contains_key(table)
            && journal.has_design(session, &create.table, &design)?
            && session.has_table(&create.table)?
        {
            done.insert((create.table, create.name));
        }
    }
    for name in existing.keys() {
        done.insert((name.clone(), StepName::CheckView));
        done.insert((name.clone(), StepName::CreateTable));
    }
    Ok(done)
}
