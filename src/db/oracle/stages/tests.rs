//! The statements for tables that a DBA has made. The snapshots pin what is sent, not that a server accepts it.

use chrono::NaiveDate;

use crate::db::oracle::Oracle;
use crate::db::*;
use crate::model::{Column, ColumnType, DateRange, Period};
use crate::step::StepName;

const DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 3, 4).unwrap();

fn server() -> Oracle {
    let mut server = Oracle::offline(&Settings { schema: Some("sh".into()), ..Settings::default() });
    server.physical.parallel = 1;
    server
}

fn sales() -> Table {
    let date = Column::new("TIME_ID", ColumnType::Date);
    let columns =
        vec![date.clone(), Column::new("PROD_ID", ColumnType::Int), Column::new("AMOUNT", ColumnType::Int)];
    Table {
        indexes: vec![
            Index { bitmap: true, ..Index::on("PROD_BIX", ["PROD_ID"]) },
            Index { unique: true, ..Index::on("SALES_UIX", ["TIME_ID", "PROD_ID"]) },
        ],
        references: vec![Reference {
            column: "prod_id".into(),
            dimension: "products".into(),
            key: "id".into(),
        }],
        layout: Some(Layout { column: date, period: Period::Quarter }),
        ..Table::new("sales", Role::Fact, columns)
    }
}

fn swap(state: &TableState) -> Swap<'_> {
    Swap { table: "sales", state, period: DateRange::day(DAY), stage: "stage" }
}

fn segment(tablespace: &str, compression: Option<&str>) -> Segment {
    Segment { tablespace: Some(tablespace.into()), compression: compression.map(String::from) }
}

fn enabled(name: &str, column: &str, rule: Rule) -> Constraint {
    Constraint {
        name: name.into(),
        rule,
        columns: vec![column.into()],
        is_enabled: true,
        is_validated: false,
        is_relied_on: false,
        deferral: "",
    }
}

fn foreign_key(name: &str, column: &str, table: &str) -> Constraint {
    let parent =
        Parent { schema: "SH".into(), table: table.into(), columns: vec!["ID".into()], on_delete: "" };
    enabled(name, column, Rule::ForeignKey(parent))
}

fn sales_history() -> TableState {
    let mut state = TableState::new(&sales());
    state.housing.segment = segment("Q1", Some("BASIC"));
    state.housing.indexes = vec![("PROD_BIX".into(), vec![segment("Q1_IX", Some("DISABLED"))])];
    state.constraints = vec![
        foreign_key("PRODUCT_FK", "PROD_ID", "PRODUCTS"),
        foreign_key("TIME_FK", "TIME_ID", "TIMES"),
        Constraint { is_validated: true, ..enabled("POSITIVE", "AMOUNT", Rule::Check("amount > 0".into())) },
        Constraint { is_enabled: false, ..enabled("DECLARED", "PROD_ID", Rule::PrimaryKey) },
        Constraint { is_enabled: false, is_validated: true, ..enabled("ONCE", "AMOUNT", Rule::Unique) },
    ];
    state
}

fn breaches(state: &TableState, are_restored: bool) -> Vec<Breach> {
    let table = sales();
    let rows =
        NewRows { table: &table, date: &table.columns[0], days: &DateRange::day(DAY).into(), are_restored };
    server().breaches(swap(state), rows)
}

fn making(state: &TableState) -> Vec<Sql> {
    let server = server();
    let swap = swap(state);
    [server.stage_statements(swap), server.stage_compression(swap), server.stage_indexes(swap)].concat()
}

#[track_caller]
fn pin(name: &str, statements: &[Vec<Sql>]) {
    insta::with_settings!({
        omit_expression => true,
        prepend_module_to_snapshot => false,
        snapshot_path => "../../../../tests/snapshots",
    }, {
        insta::assert_snapshot!(format!("oracle_stage_{name}"), statements.concat().join(";\n\n"));
    });
}

#[test]
fn a_stage_gets_the_housing_and_the_constraints_of_its_partition() {
    let state = sales_history();
    let checks = breaches(&state, false).into_iter().map(|breach| breach.query.sql).collect();
    pin("constrained", &[making(&state), checks, server().mirrors(swap(&state))]);
}

#[test]
fn lookups_are_not_checked_again_nor_old_rows_against_what_they_never_had_to_keep() {
    let checked = |are_restored| {
        Vec::from_iter(breaches(&sales_history(), are_restored).into_iter().map(|breach| breach.of))
    };
    assert_eq!(checked(false), ["the constraint TIME_FK", "the constraint POSITIVE", "the constraint ONCE"]);
    assert_eq!(checked(true), ["the constraint POSITIVE", "the constraint ONCE"]);
}

#[test]
fn a_stage_has_a_partition_for_each_subpartition() {
    let composite = |method: &str, bounds: [&str; 2], segments: [Segment; 2]| {
        let mut state = TableState::new(&sales());
        state.housing.subpartitioned_by = Some(format!("{method} (\"PROD_ID\")"));
        for (bound, segment) in bounds.into_iter().zip(segments) {
            state.housing.subpartitions.push(Subpartition {
                name: String::new(),
                bound: bound.into(),
                segment,
            });
        }
        state.housing.indexes = vec![("PROD_BIX".into(), vec![segment("IX", None)])];
        making(&state)
    };
    let hash = composite("HASH", ["", ""], [segment("A", None), segment("B", None)]);
    let list = composite(
        "LIST",
        ["1, 2", "DEFAULT"],
        [segment("A", Some("QUERY HIGH")), segment("A", Some("ADVANCED"))],
    );
    pin("composite", &[hash, list]);
}

#[test]
fn each_fallback_is_pinned() {
    let server = server();
    let state = TableState::new(&sales());
    let swap = swap(&state);
    let copying = server.copy_in(swap, Some("former")).unwrap();
    pin(
        "fallbacks",
        &[
            server.index_breaches(swap).into_iter().map(|breach| breach.query.sql).collect(),
            server.exchange_without_indexes(swap).sql,
            copying.prepare.sql,
            copying.publish.sql,
            server.copy_out(swap).unwrap().sql,
        ],
    );
}

#[test]
fn beside_an_index_without_a_twin_only_unique_ones_are_built() {
    let mut state = TableState::new(&sales());
    state.indexes.push(Index { lacks_twin: true, ..Index::on("BY_CITY", ["CITY"]) });
    let built = server().stage_indexes(swap(&state));
    assert!(built.len() == 1 && built[0].starts_with("CREATE UNIQUE INDEX"), "{built:?}");
}

#[test]
fn table_wide_statistics_are_gathered_only_where_they_are_merged() {
    let mut state = TableState::new(&sales());
    assert_eq!(server().analyze_published(swap(&state)).len(), 1);
    for statistics in [Statistics::Locked, Statistics::NotIncremental(Vec::new())] {
        state.statistics = statistics;
        assert!(server().analyze_published(swap(&state)).is_empty());
    }
}

/// The name of each step of an exchange, and whether it has a condition.
fn course_of_exchange(state: &TableState) -> Vec<(StepName, bool)> {
    server().exchange_steps(&[swap(state)]).iter().map(|step| (step.name, step.condition.is_some())).collect()
}

#[test]
fn the_steps_of_an_exchange_show_its_constraints_and_its_fallback() {
    use StepName::{AddConstraints, DropConstraints, Exchange, RebuildIndexes};
    assert_eq!(
        course_of_exchange(&sales_history()),
        [
            (AddConstraints, false),
            (Exchange, false),
            (Exchange, true),
            (RebuildIndexes, true),
            (DropConstraints, false)
        ]
    );
    let mut state = TableState::new(&sales());
    state.indexes.push(Index { lacks_twin: true, ..Index::on("BY_CITY", ["CITY"]) });
    assert_eq!(course_of_exchange(&state), [(Exchange, false), (RebuildIndexes, false)]);
}
