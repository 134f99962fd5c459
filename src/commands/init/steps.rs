//! What `init` has to send: everything, less what is there already.

use std::collections::HashSet;

use crate::db::design::{check_input_table, index_steps, is_view};
use crate::db::{Dialect, Filter, Session, tables};
use crate::engine::inspect::catalog;
use crate::engine::partitions::without_ddl;
use crate::engine::plan::{Catalog, Planner, View};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::journal::{FORMAT_VERSION, Journal, Watermark};
use crate::model::{DateRange, Days, FIRST_DAY, OPEN, Strategy, UNKNOWN_KEY, Warehouse};
use crate::step::{Step, StepName};

pub const CREATE: StepName = StepName::CreateTable;
const CHECK_VIEW: StepName = StepName::CheckView;
pub const INDEX: StepName = StepName::CreateIndex;
const UNKNOWN_MEMBER: StepName = StepName::AddUnknownMember;
pub const VIEW: StepName = StepName::CreateView;
pub const FORMAT: StepName = StepName::RecordFormat;

/// What is there already, as (table, step).
type Done = HashSet<(String, StepName)>;

/// The steps that make the warehouse: all of them, or those that `target` still needs.
pub fn init_steps(
    dialect: &dyn Dialect,
    warehouse: &Warehouse,
    strategy: &Strategy,
    journal: &Journal,
    target: Option<Target>,
) -> Result<Vec<Step>> {
    catalog::require_fit(dialect, warehouse, strategy)?;
    let mut steps = Vec::new();
    for table in tables::all(warehouse).iter().filter(|table| !is_view(dialect, table)) {
        let sql = dialect.create_table(&tables::partitioned_if(strategy.partitioned, table));
        steps.push(Step::new(&table.name, CREATE, Step::DECLARED, sql));
    }
    for table in tables::inputs(warehouse) {
        steps.push(Step::new(
            &table.name,
            CREATE,
            "a query reads the input there",
            dialect.create_table(&table),
        ));
    }
    for (views, fact) in warehouse.facts.iter().filter_map(|fact| Some((dialect.views()?, fact))) {
        for aggregate in &fact.aggregates {
            let query = dialect.view_query(aggregate, fact.date_column(), &fact.name);
            let (name, view) = (&aggregate.name, tables::aggregate(fact, aggregate));
            steps.push(Step::new(name, CHECK_VIEW, "its refresh must stay flat", vec![views.check(&query)]));
            steps.push(Step::new(name, CREATE, Step::DECLARED, views.create(&view, &query)));
        }
    }
    for dimension in warehouse.dimensions.iter().filter(|dimension| dimension.needs_unknown) {
        let mut values = vec![(dimension.surrogate_key.as_str(), UNKNOWN_KEY.into())];
        if dimension.is_versioned() {
            let names = dimension.versions.columns().map(|column| column.name.as_str());
            values.extend(names.zip(dimension.versions.stored(FIRST_DAY, OPEN)));
        }
        let sql = vec![dialect.insert(&dimension.name, &values)];
        steps.push(Step::new(&dimension.name, UNKNOWN_MEMBER, "a lookup falls back to it", sql));
    }
    for table in journal.tables.all() {
        steps.push(Step::new(&table.name, CREATE, "it is part of the journal", dialect.create_table(table)));
    }
    let format = &journal.tables.format.name;
    let sql = vec![dialect.insert(format, &[("format_version", FORMAT_VERSION.into())])];
    steps.push(Step::new(format, FORMAT, "a later release can then read or migrate the journal", sql));
    for mut view in View::all(dialect, warehouse) {
        view.create.sql.extend(journal.recording_design(dialect, &view.create.table, &view.design));
        steps.push(view.create);
    }
    let sql = vec![dialect.create_days_view(&journal.tables.days, &journal.tables.loads.name)];
    steps.push(Step::new(&journal.tables.days, VIEW, "it shows readers which days are complete", sql));

    let (mut catalog, mut work_tables) = (catalog::of_new_tables(dialect, warehouse, strategy), Vec::new());
    if let Some(target) = target {
        let mut session = target.database.session()?;
        let (mut existing, flaws) = catalog::inspect(target, &mut session, None)?;
        if let Err(mut error) = catalog::require_no(&flaws) {
            if flaws.iter().any(|flaw| flaw.is_for_migrate) && !journal.exists(&mut session)? {
                error = error.with_detail(
                    "`migrate` needs the journal, so run the first `init` with a file that fits, and \
                                  change it then",
                );
            }
            return Err(error);
        }
        for table in tables::inputs(warehouse) {
            let Some(state) = session.describe(&table.name)? else { continue };
            check_input_table(dialect, &table, &state)?;
            existing.insert(table.name, state);
        }
        let done = find_done(target, &mut session, &existing)?;
        declare_only_possible_keys(target, &existing, &mut steps);
        steps.retain(|step| !done.contains(&(step.table.clone(), step.name)));
        if done.contains(&(format.clone(), FORMAT)) {
            steps.splice(..0, late_starts(target, &mut session, &existing)?);
        }
        if journal.is_outdated() {
            steps.splice(..0, journal.adding_columns(&mut session)?);
        }
        for table in [tables::all(warehouse), tables::inputs(warehouse)].concat() {
            let Some(state) = existing.get(&table.name) else { continue };
            let table = tables::partitioned_if(state.partitioning.is_some(), &table);
            steps.extend(index_steps(dialect, &table, state));
        }
        catalog.extend(existing);
        if !strategy.ddl {
            work_tables = without_ddl::present_work_tables(target, &mut session)?;
        }
    }
    if !strategy.ddl {
        let (namespace, catalog) = (&journal.namespace, &catalog);
        let planner = Planner::new(dialect, warehouse, strategy, namespace, catalog);
        steps.extend(without_ddl::needs(planner, &work_tables));
    }
    Ok(steps)
}

/// A new fact's foreign keys are ones that the optimizer may trust, and a server refuses such a key to a dimension whose
/// own key is missing or not trusted.
fn declare_only_possible_keys(target: Target, existing: &Catalog, steps: &mut [Step]) {
    for fact in &target.warehouse.facts {
        let mut table =
            tables::partitioned_if(target.strategy.partitioned, &tables::fact(target.warehouse, fact));
        table
            .references
            .retain(|to| existing.get(&to.dimension).is_none_or(|own| own.has_trusted_key(&to.key)));
        if let Some(step) = steps.iter_mut().find(|step| step.table == fact.name && step.name == CREATE) {
            step.sql = target.database.dialect().create_table(&table);
        }
    }
}

/// For the aggregates that are added after retention has taken days from their source.
fn late_starts(target: Target, session: &mut Session, existing: &Catalog) -> Result<Vec<Step>> {
    let (mut watermarks, mut steps) = (target.journal.watermarks(session)?, Vec::new());
    for fact in &target.warehouse.facts {
        for aggregate in fact.summaries().filter(|own| !existing.contains_key(&own.name)) {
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
    Target { warehouse, journal, .. }: Target,
    session: &mut Session,
    existing: &Catalog,
) -> Result<Done> {
    let mut done = Done::new();
    if journal.exists(session)? {
        done.insert((journal.tables.format.name.clone(), FORMAT));
    }
    for table in journal.tables.all() {
        done.extend(session.describe(&table.name)?.map(|_| (table.name.clone(), CREATE)));
    }
    done.extend(session.describe(&journal.tables.days)?.map(|_| (journal.tables.days.clone(), VIEW)));
    for dimension in warehouse.dimensions.iter().filter(|dimension| existing.contains_key(&dimension.name)) {
        let unknown = [Filter::Is(&dimension.surrogate_key, UNKNOWN_KEY.into())];
        let found = session.integer(&session.dialect().any_row(&dimension.name, &unknown))?;
        done.extend(found.map(|_| (dimension.name.clone(), UNKNOWN_MEMBER)));
    }
    let has_journal = done.contains(&(journal.tables.format.name.clone(), FORMAT));
    for View { table, design, create } in View::all(session.dialect(), warehouse) {
        if has_journal
            && existing.contains_key(table)
            && journal.has_design(session, &create.table, &design)?
            && session.describe(&create.table)?.is_some()
        {
            done.insert((create.table, create.name));
        }
    }
    done.extend(existing.keys().flat_map(|name| [(name.clone(), CHECK_VIEW), (name.clone(), CREATE)]));
    Ok(done)
}
