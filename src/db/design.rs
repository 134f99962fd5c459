//! Whether a table on the server is the one that the warehouse file describes.

use super::fit::{Flaw, columns, keys};
use super::partitioning::Partitioning;
use super::{Dialect, Fill, FoundColumn, Index, Role, Statistics, Table, TableState, same_name, tables};
use crate::error::{Error, Result};
use crate::model::{Column, Expr, Fact, Function, Scope, Strategy, VALID_FROM, VALID_TO, Warehouse};
use crate::step::{Step, StepName};

/// Why this kind of server could not hold the warehouse's tables, even if they were new.
pub fn check_dialect(dialect: &dyn Dialect, warehouse: &Warehouse, strategy: &Strategy) -> Vec<String> {
    let mut findings = Vec::new();
    let all = [tables::inputs(warehouse), tables::all(warehouse)].concat();
    for table in all.iter().map(|table| tables::partitioned_if(strategy.partitioned, table)) {
        findings.extend(
            dialect.obstacles(&table, None).iter().map(|finding| format!("{} {finding}", table.name)),
        );
    }
    findings.extend(incomparable(dialect, warehouse, &all));
    for dimension in &warehouse.dimensions {
        if dimension.sequence.as_ref().is_some_and(|sequence| dialect.next_in_sequence(sequence).is_none()) {
            findings.push(format!("{} names a `sequence`, and this server has none", dimension.name));
        }
    }
    for fact in &warehouse.facts {
        if let Some(finding) = dialect.views().and_then(|views| views.obstacle(fact.date_column())) {
            findings.extend(fact.aggregates.iter().map(|aggregate| format!("{} {finding}", aggregate.name)));
        }
        let expires =
            fact.retention.is_some() || fact.aggregates.iter().any(|aggregate| aggregate.retention.is_some());
        if dialect.views().is_some() && expires && !fact.aggregates.is_empty() {
            findings.push(format!(
                "{} cannot have a `retention` while its aggregates are materialized views",
                fact.name
            ));
        }
    }
    findings
}

/// The keys, indexes, groups and measures that would have the server compare what it cannot.
fn incomparable(dialect: &dyn Dialect, warehouse: &Warehouse, tables: &[Table]) -> Vec<String> {
    let mut findings = Vec::new();
    let mut check = |table: &str, purpose: &str, Column { name, kind, .. }: &Column| {
        let finding = format!(
            "{table} has `{name}` in {purpose}, and this server cannot compare a {kind}; make it a varchar"
        );
        if !dialect.can_compare(*kind) && !findings.contains(&finding) {
            findings.push(finding);
        }
    };
    for table in tables {
        let indexed = table.indexes.iter().flat_map(Index::columns);
        for name in indexed.chain(table.primary_key.iter().map(String::as_str)) {
            check(&table.name, "a key or an index", table.column(name));
        }
    }
    for aggregate in warehouse.facts.iter().flat_map(Fact::summaries) {
        let name = aggregate.declared_name();
        for column in aggregate.group_by.iter().chain(aggregate.view.iter().flat_map(|view| &view.group_by)) {
            check(name, "`group_by`", column);
        }
        for measure in aggregate.measures.iter().filter(|measure| measure.function != Function::Count) {
            if let Some(Expr::Column(column)) = &measure.argument {
                check(name, "a measure", column);
            }
        }
    }
    findings
}

pub fn is_view(dialect: &dyn Dialect, table: &Table) -> bool {
    table.role == Role::Aggregate && dialect.views().is_some()
}

/// Everything about the table that would make a load fail or misplace rows.
pub fn check_design(
    dialect: &dyn Dialect,
    strategy: &Strategy,
    table: &Table,
    state: &TableState,
) -> Vec<Flaw> {
    let flaw = |problem: String| Flaw::new(&table.name, problem);
    if state.is_view != is_view(dialect, table) {
        let kind = if state.is_view { "a materialized view" } else { "a table" };
        return vec![flaw(format!("is {kind}, unlike the strategy's `method`; drop it, and run `init`"))];
    }
    let has_ends = state.undeclared(table).any(|found| same_name(&found.name, VALID_TO));
    if table.role == Role::Dimension
        && table.versions.is_none()
        && has_ends
        && state.column(VALID_FROM).is_some()
    {
        return vec![flaw("holds type 2 versions, so `scd` cannot be 1".into())];
    }
    let mut flaws = columns(table, state);
    if flaws.is_empty() && !state.is_view {
        flaws.extend(keys(table, state).map(flaw));
    }
    let is_only_exchanged =
        table.role == Role::Fact && !strategy.is_in_place() && exchange_obstacle(table, state).is_none();
    if state.forbids_dml() && !is_only_exchanged {
        let problem = "has a constraint that is DISABLE VALIDATE, which forbids the DML that loads it; make that NOVALIDATE";
        flaws.push(flaw(problem.into()));
    }
    let has_partitions = state.partitioning.is_some() && !strategy.is_in_place();
    let obstacles = dialect.obstacles(&tables::partitioned_if(has_partitions, table), Some(state));
    flaws.extend(obstacles.into_iter().chain(state.load_obstacles.iter().cloned()).map(flaw));
    flaws
}

/// A file of changes passes each row of its days through the loader, which would lose the columns that it does not
/// know.
pub fn check_changes(table: &Table, state: &TableState) -> Vec<Flaw> {
    let flaw = |FoundColumn { name, .. }: &FoundColumn| {
        let problem = format!(
            "has a column `{name}` that the warehouse file lacks, and that changes would blank; declare it"
        );
        Flaw::new(&table.name, problem)
    };
    state.undeclared(table).map(flaw).collect()
}

/// What to say of a table whose state `lacks_key`. It reads on from the table's name.
pub const LACKS_KEY: &str = "has no primary key, which this server demands";

/// Fails if a query would find other columns than are declared, or compare their text inexactly.
pub fn check_input_table(dialect: &dyn Dialect, table: &Table, state: &TableState) -> Result<()> {
    let mut flaws = columns(table, state);
    let is_as_declared =
        |column: &Column| state.column(&column.name).is_some_and(|found| found.nullable == column.nullable);
    if state.ddl.is_some() || !state.load_obstacles.is_empty() || !table.columns.iter().all(is_as_declared) {
        flaws.push(Flaw::new(&table.name, "was not made by `init`, or has been altered"));
    }
    flaws.extend(state.lacks_key.then(|| Flaw::new(&table.name, LACKS_KEY)));
    flaws.first().map_or(Ok(()), |flaw| {
        let drop = dialect.drop_table(&table.name);
        Err(Error::invalid(format!("the staging table {flaw}"))
            .with_remedy(format!("unless it has another use, run `{drop}` and then `flatload init`")))
    })
}

/// The steps that create the missing indexes. `table` must have a layout only if the one on the server has partitions.
pub fn index_steps(dialect: &dyn Dialect, table: &Table, state: &TableState) -> Vec<Step> {
    let create = |index| {
        Step::new(&table.name, StepName::CreateIndex, Step::DECLARED, dialect.create_index(table, index))
    };
    missing_indexes(table, state).iter().map(create).collect()
}

/// The declared indexes that the table lacks, under names that are free. A load is right without them.
pub fn missing_indexes(table: &Table, state: &TableState) -> Vec<Index> {
    let is_taken =
        |name: &String| state.indexes.iter().any(|found| found.name.to_lowercase().ends_with(name));
    let free_names = (1..).map(|number| format!("ix{number}")).filter(|name| !is_taken(name));
    let missing = table.indexes.iter().filter(|index| !index.unique && !has_index(state, index));
    missing.zip(free_names).map(|(index, name)| Index { name, ..index.clone() }).collect()
}

/// The table's plain indexes that flatload has made. Others may serve a foreign key, and cannot then be dropped.
pub fn declared_indexes<'a>(table: &Table, state: &'a TableState) -> Vec<&'a Index> {
    let is_declared =
        |found: &&Index| table.indexes.iter().any(|index| same_names(found.columns(), index.columns()));
    let is_own = |found: &&Index| {
        found.name.to_lowercase().trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("ix")
    };
    state.indexes.iter().filter(|found| !found.unique).filter(is_own).filter(is_declared).collect()
}

/// What the operator should know of a table that can be loaded all the same.
pub fn remarks(strategy: &Strategy, table: &Table, state: &TableState) -> Vec<String> {
    let mut remarks = Vec::new();
    if !missing_indexes(table, state).is_empty() {
        remarks.push("a declared index is missing; `flatload migrate` or `init` creates it".to_owned());
    }
    if table.role.is_published_by_partition() {
        for Index { name, .. } in state.indexes.iter().filter(|index| index.global) {
            remarks.push(format!(
                "the global index {name} is kept usable, at a cost that grows with history; make it LOCAL"
            ));
        }
    }
    let is_exchanged = matches!(table.role, Role::Fact | Role::Aggregate) && !strategy.is_in_place();
    if is_exchanged && let Some(obstacle) = exchange_obstacle(table, state) {
        remarks.push(format!("it is loaded by DELETE and INSERT, as it {obstacle}"));
    }
    remarks.extend(statistics_remark(strategy, state));
    for FoundColumn { name, .. } in state.undeclared(table).filter(|found| found.fill == Fill::Nothing) {
        remarks.push(format!("the warehouse file lacks the column `{name}`, so new rows have NULL there"));
    }
    remarks.iter().map(|remark| format!("{}: {remark}", table.name)).collect()
}

fn statistics_remark(strategy: &Strategy, state: &TableState) -> Option<String> {
    match &state.statistics {
        _ if !strategy.ddl => None,
        Statistics::Locked => Some("its statistics are locked, so none are gathered on it".into()),
        Statistics::NotIncremental(settings) if strategy.statistics == Scope::Partition => Some(format!(
            "its table-wide statistics are not gathered, since that would read all history: {}; `flatload doctor` has \
             the remedy",
            settings.join(", ")
        )),
        _ => None,
    }
}

fn has_index(state: &TableState, index: &Index) -> bool {
    let serves = |found: &Index| found.unique >= index.unique && same_names(found.columns(), index.columns());
    state.indexes.iter().any(serves)
}

fn same_names(a: impl IntoIterator<Item: AsRef<str>>, b: impl IntoIterator<Item: AsRef<str>>) -> bool {
    let a = a.into_iter().map(|name| name.as_ref().to_uppercase());
    a.eq(b.into_iter().map(|name| name.as_ref().to_uppercase()))
}

/// Why no stage can take the place of one of the table's partitions. It reads on from the table's name.
pub fn exchange_obstacle(table: &Table, state: &TableState) -> Option<String> {
    const NOT_FLAT: &str =
        "so its rows are replaced among all history, which is not flat; `flatload migrate` repartitions it";
    let counter = state.undeclared(table).find(|column| column.fill == Fill::Counter);
    match &state.partitioning {
        _ if state.is_view => None,
        None => Some(format!("has no partitions, {NOT_FLAT}")),
        Some(Partitioning { key: None, shown, .. }) => {
            Some(format!("is partitioned by {shown}, which does not keep days apart, {NOT_FLAT}"))
        }
        Some(_) if state.hides_triggers && state.exchange_obstacles.is_empty() => Some(
            "may have triggers, which an exchange would bypass; GRANT TRIGGER on the database lets flatload see that it \
             has none"
                .into(),
        ),
        Some(_) => state.exchange_obstacles.first().cloned().or(counter.map(|column| {
            format!("numbers its rows in `{}`, which a stage would count by itself", column.name)
        })),
    }
}
