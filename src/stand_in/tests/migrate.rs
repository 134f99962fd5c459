//! `migrate` through the Oracle back end.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::error::{ErrorKind, Result};
use crate::run::migrate::{self, Migrated, Permits};
use crate::run::{Event, Observer};
use crate::stand_in::fault::{Effect, Fault};

const TABLES: [&str; 3] = ["dim_customer", "fact_sales", "agg_sales_product"];

fn apply(rig: &Rig, observer: Observer) -> Result<Migrated> {
    rig.command(|site| migrate::apply(site, &Permits::default(), observer).1)
}

/// Another warehouse file, under the default strategy, for a copy of the same tables.
fn changed(rig: &Rig, warehouse: &str) -> Rig {
    let mut other = with_input(Rig::new(warehouse, NO_GRACE));
    other.server = rig.server.copy();
    other
}

fn after_two_naive_days() -> Rig {
    let naive = star(SALES, NAIVE);
    naive.load(1).unwrap();
    naive.load(2).unwrap();
    naive.execute("GRANT SELECT ON @fact_sales TO #reports");
    changed(&naive, SALES)
}

fn index_names(rig: &Rig) -> Vec<String> {
    let mut names: Vec<_> =
        TABLES.iter().flat_map(|name| rig.table(name).indexes).map(|index| index.name).collect();
    names.sort();
    names
}

#[test]
fn naive_tables_get_partitions_and_keep_their_rows_indexes_keys_and_grants() {
    let rig = after_two_naive_days();
    let (rows, indexes) = (rig.contents(), index_names(&rig));
    let preview = rig
        .watch(|| drop(rig.command(|site| migrate::preview(site, &Permits::default(), &|_| {}).1).unwrap()));
    assert!(
        preview.statements.iter().all(|sql| sql.starts_with("SELECT") || sql.starts_with("ALTER SESSION"))
    );

    assert_eq!(apply(&rig, &|_| {}).unwrap().refusals, [""; 0]);
    assert_eq!((rig.contents(), index_names(&rig)), (rows, indexes));
    assert_eq!(rig.rows("flatload_old_fact_sales", ["sale_id"]).len(), 5);
    let fact = rig.table("fact_sales");
    assert!(fact.indexes.iter().all(|index| index.local) && !fact.is_read_only);
    assert_eq!(fact.grants, [("SELECT".into(), "REPORTS".into())]);
    let parents: Vec<_> = fact.constraints.iter().filter_map(|key| key.parent.as_deref()).collect();
    assert_eq!(parents, ["ETL.DIM_CUSTOMER", "ETL.DIM_PRODUCT"]);
    assert_eq!(apply(&rig, &|_| {}).unwrap().actions.len(), 0);

    let third = watch_load(&rig, 3);
    assert_eq!(
        (third.exchanges.len(), third.analyzed_in("FACT_SALES").len(), third.rows_copied_by_splits),
        (2, 0, 0)
    );
    assert_eq!(rig.verify(), [""; 0]);
}

#[test]
fn a_kill_after_any_statement_that_changes_something_is_finished_by_the_same_command() {
    let start = after_two_naive_days();
    let (rows, indexes, undisturbed) = (start.contents(), index_names(&start), changed(&start, SALES));
    let history = undisturbed.watch(|| drop(apply(&undisturbed, &|_| {}).unwrap()));
    for verb in ["CREATE ", "ALTER TABLE", "ALTER INDEX", "INSERT ", "UPDATE ", "DELETE ", "GRANT ", "COMMIT"]
    {
        let count = history.statements.iter().filter(|sql| sql.starts_with(verb)).count();
        assert!(count > 0, "{verb}");
        for spared in 0..count {
            let rig = changed(&start, SALES);
            rig.server.inject(Fault::starting(verb, Effect::Kill).after(spared));
            let _ = apply(&rig, &|_| {});
            assert!(rig.server.state().faults.is_empty());
            apply(&rig, &|_| {}).unwrap_or_else(|error| panic!("{verb} {spared}: {error}"));
            assert_eq!((&rig.contents(), &index_names(&rig)), (&rows, &indexes), "{verb} {spared}");
            assert!(
                TABLES
                    .iter()
                    .map(|name| rig.table(name))
                    .all(|table| table.key.is_some() && !table.is_read_only)
            );
        }
    }
}

#[test]
fn a_load_finds_its_tables_writable_and_named_after_a_kill_in_the_swap() {
    for statement in ["READ ONLY", "RENAME TO \"FLATLOAD_OLD_FACT_SALES\""] {
        let rig = after_two_naive_days();
        rig.server.inject(Fault::on(&format!("\"FACT_SALES\" {statement}"), Effect::Kill));
        assert!(apply(&rig, &|_| {}).is_err());
        rig.load(3).unwrap();
        assert_eq!((sales(&rig).len(), rig.verify().len()), (6, 0));
    }
}

#[test]
fn a_write_after_the_copy_stops_the_swap() {
    let (rig, has_written) = (after_two_naive_days(), AtomicBool::new(false));
    let outcome = apply(&rig, &|event| {
        let is_due = matches!(event, Event::StepStarted { table: "fact_sales", step: "statistics" });
        if is_due && !has_written.swap(true, Ordering::Relaxed) {
            rig.execute("UPDATE @fact_sales SET #amount = 9 WHERE #sale_id = 4");
        }
    });
    assert_eq!(outcome.err().map(|error| error.kind), Some(ErrorKind::Busy));
    assert!(rig.table("fact_sales").key.is_none() && !rig.table("fact_sales").is_read_only);
    let again = rig.watch(|| drop(apply(&rig, &|_| {}).unwrap()));
    assert_eq!(again.count("INSERT INTO \"ETL\".\"FLATLOAD_NEW_FACT_SALES\""), 1);
    assert!(rig.table("fact_sales").key.is_some() && sales(&rig).contains(&"2024-03-02 4 3 9".into()));
}

#[test]
fn columns_an_index_and_an_aggregate_follow_the_file_and_a_rerun_can_still_be_undone() {
    let before = before_a_rerun(SALES, NO_GRACE);
    let replaced = sales(&before);
    before.load(2).unwrap();
    let file = sales_with(r#"indexes = [["customer_sk"], ["product_sk"], ["amount"]]"#)
        .replace("decimal(12,2)\"", "decimal(14,2)\"\nunits = { type = \"int\", from = \"quantity\" }")
        + "\n[aggregate.agg_day]\nfrom = 'fact_sales'\nmeasures = { sales = 'count(*)' }\n";
    let rig = changed(&before, &file);
    assert_eq!(apply(&rig, &|_| {}).unwrap().refusals, [""; 0]);
    assert_eq!(rig.rows("agg_day", ["sale_date", "sales"]), ["2024-03-01 3", "2024-03-02 1"]);
    assert_eq!(rig.table("fact_sales").indexes.len(), 3);
    rig.rollback_of(3).unwrap();
    assert_eq!(sales(&rig), replaced);
    rig.input(3, "", "", "6,1,1,5,123456789012.50");
    assert_eq!(watch_load(&rig, 3).exchanges.len(), 3);
    assert!(rig.rows("fact_sales", ["units", "amount"]).contains(&"5 123456789012.5".into()));
}

#[test]
fn a_renamed_column_keeps_its_values_and_a_rerun_can_still_be_undone() {
    let before = before_a_rerun(SALES, NO_GRACE);
    let replaced = before.rows("fact_sales", ["sale_id", "quantity"]);
    before.load(2).unwrap();
    let loaded = before.rows("fact_sales", ["sale_id", "quantity"]);
    let file = SALES
        .replace("quantity = \"int\"", "units = { type = \"int\", from = \"quantity\" }")
        .replace("(quantity)", "(units)");
    let rig = changed(&before, &file);
    assert_eq!(apply(&rig, &|_| {}).unwrap().refusals, [""; 0]);
    assert_eq!(rig.rows("fact_sales", ["sale_id", "units"]), loaded);
    rig.rollback_of(3).unwrap();
    assert_eq!(rig.rows("fact_sales", ["sale_id", "units"]), replaced);
    rig.input(3, "", "", "6,1,1,5,12.50");
    assert_eq!(watch_load(&rig, 3).exchanges.len(), 2);
}
