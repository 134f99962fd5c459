//! `report` on Oracle's journal and dictionary.

use super::*;
use crate::model::{Age, Span};
use crate::report::{Answer, Question, of_journal};

#[test]
fn the_report_only_reads_and_has_oracles_limit() {
    let rig = after_first_day();
    for day in 2..=11 {
        rig.input(day, &format!("1,Ann,City{day},A"), "", "1,1,1,1,7 2,2,2,3,1");
        rig.load(day).unwrap();
    }
    let horizon = Age::parse("2 weeks").unwrap();
    let question =
        Question { window_seconds: 1e5, horizon, disk_bytes: None, days: Span::ALL, what_if: None };
    let mut load = None;
    let history = rig.watch(|| load = Some(rig.command(|site| of_journal(site, question)).unwrap()));
    for sql in history.statements {
        assert!(
            ["SELECT ", "ALTER SESSION ", "EXPLAIN PLAN "].iter().any(|own| sql.starts_with(own)),
            "{sql}"
        );
    }
    let load = load.unwrap();
    assert_eq!((load.nights.len(), load.outlook.verdict.answer), (10, Answer::NotWithinHorizon));
    let space = load.outlook.space;
    let rows: Vec<_> = space.tables.iter().map(|own| (own.table.as_str(), own.rows)).collect();
    assert_eq!(
        rows,
        [("dim_customer", 12), ("dim_product", 2), ("fact_sales", 23), ("agg_sales_product", 22)]
    );
    assert_eq!(space.partition_limit, Some(1_048_575));
    assert_eq!(space.tables[2].partitions, Some(rig.table("fact_sales").partitions.len()));
}
