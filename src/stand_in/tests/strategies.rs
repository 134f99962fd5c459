//! Each strategy's Oracle side, and the parts of a benchmark that send SQL.

use std::collections::BTreeMap;

use super::*;
use crate::run;
use crate::stand_in::rig::march;

/// The rows after a rerun, after a day with a sale that lacks its customer, and after undoing both.
fn story(strategy: &str) -> Vec<BTreeMap<String, Vec<String>>> {
    let rig = before_a_rerun(&with_rejects(SALES), strategy);
    rig.input(3, "2,Bob,Jena,B", "", "6,2,1,1,2 7,9,1,1,3");
    let commands: [fn(&Rig) -> _; 4] = [|rig| rig.load(2), |rig| rig.load(3), Rig::rollback, Rig::rollback];
    let states = commands.map(|command| {
        command(&rig).unwrap();
        assert_eq!(rig.verify(), [""; 0]);
        rig.contents()
    });
    states.into()
}

#[test]
fn every_strategy_gives_the_same_rows() {
    let expected = story("");
    assert_eq!(expected[1]["ETL.FACT_SALES"].last().unwrap(), "2024-03-03|6|6|1|1|2|");
    let joined_in_place = IN_PLACE.replace("[load]", "[load]\nlookup = 'server'");
    for strategy in [TEXTBOOK, IN_PLACE, NAIVE, &joined_in_place, &format!("{TEXTBOOK}{COMPRESSED}")] {
        assert_eq!(story(strategy), expected, "{strategy}");
    }
}

#[test]
fn a_run_in_place_sends_no_ddl() {
    let rig = before_a_rerun(SALES, IN_PLACE);
    let history = rig.watch(|| drop((rig.load(2).unwrap(), rig.rollback().unwrap())));
    assert_eq!(["CREATE ", "ALTER TABLE", "DROP ", "DBMS_STATS"].map(|ddl| history.count(ddl)), [0; 4]);
}

#[test]
fn the_naive_strategy_builds_whole_indexes_again_with_and_without_partitions() {
    let mut rig = star(SALES, NAIVE);
    assert!(rig.table("fact_sales").key.is_none());
    assert_eq!(watch_load(&rig, 1).count(" REBUILD"), 2);
    let naive = rig.strategy;
    rig = star(SALES, "");
    rig.strategy = naive;
    assert_eq!(watch_load(&rig, 1).count("DROP INDEX"), 2);
    assert_eq!(rig.table("fact_sales").indexes.len(), 2);
}

#[test]
fn the_floor_is_metered_and_a_past_day_counts_as_loaded() {
    let mut rig = star(SALES, NO_GRACE);
    rig.metered = true;
    let last_year = march(1) - chrono::Months::new(12);
    rig.command(|site| run::record_past_day(site, &mut site.database.session()?, last_year, 0)).unwrap();
    assert_eq!(rig.rows("flatload_batches", ["first_day", "state"]), ["2023-03-01 final"]);
    let steps = rig.command(|site| run::floor(site, march(1))).unwrap().steps;
    let work = steps.iter().find(|step| step.name == "load").and_then(|step| step.work).unwrap();
    assert!(work.rows_read > 0 && work.rows_written == 3, "{work:?}");
    assert_eq!((customers(&rig).len(), sales(&rig).len(), rig.stages().len()), (2, 0, 0));
}

#[test]
fn opening_connections_is_no_work() {
    let mut rig = star(SALES, NO_GRACE);
    rig.metered = true;
    let work = rig.command(|site| {
        drop([site.database.session()?, site.database.session()?]);
        site.database.work()
    });
    assert_eq!(work.unwrap().unwrap().rows_read, 0);
}
