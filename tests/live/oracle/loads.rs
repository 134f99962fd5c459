//! The statements of a load, and the partitions, statistics and stages that it leaves.

use std::thread;
use std::time::Duration;

use super::*;

/// Each partition's row count, by its statistics, from the lowest partition up.
fn rows_by_partition(w: &Warehouse, table: &str) -> Vec<String> {
    let sql =
        format!("select partition_position, num_rows from user_tab_partitions where table_name = '{table}'");
    w.rows(&sql).iter().map(|row| row.split_once('|').unwrap().1.to_owned()).collect()
}

#[test]
fn a_fact_is_staged_journaled_exchanged_and_analyzed_in_that_order() {
    after_the_first_day(NO_GRACE, |w| {
        w.sends("run --date D2").has_in_order(&[
            "DDL_LOCK_TIMEOUT",
            "DBMS_LOCK.REQUEST",
            "\"FLATLOAD_STAGE_2_1_2\" SEGMENT CREATION IMMEDIATE",
            "\"FLATLOAD_STAGE_2_1_2\" (\"SOLD_ON\"",
            "\"FLATLOAD_STAGE_2_1_2\" (\"AMOUNT\")",
            "'\"FLATLOAD_STAGE_2_1_2\"', cascade => TRUE",
            "\"FLATLOAD_SWAPS\" (\"RUN_ID\"",
            "COMMIT",
            "\"FLATLOAD_STAGE_2_1_2\" INCLUDING INDEXES WITHOUT VALIDATION",
            "\"FLATLOAD_STAGE_2_1_3\" INCLUDING INDEXES WITHOUT VALIDATION",
            "\"FLATLOAD_SWAPS\" SET",
            "COMMIT",
            "'\"FACT_SALE\"', cascade => FALSE",
            "DBMS_LOCK.RELEASE",
        ]);
        w.has_sold(&BOTH_DAYS);
        w.is_sound();
        assert_eq!(w.stages(), [""; 0]);
    });
}

#[test]
fn a_new_day_has_no_earlier_partition_read_for_statistics() {
    after_the_first_day(NO_GRACE, |w| {
        w.load(D2);
        let analyzed = || {
            w.rows(
                "select table_name, partition_name, last_analyzed from user_tab_partitions
                 where num_rows > 0 and table_name <> 'DIM_TREE'",
            )
        };
        let before = analyzed();
        assert_eq!(before.len(), 4, "{before:?}");
        // LAST_ANALYZED holds whole seconds.
        thread::sleep(Duration::from_millis(1100));
        w.load(D3);
        let after = analyzed();
        assert!(before.iter().all(|partition| after.contains(partition)), "{before:?} became {after:?}");
        w.has("select num_rows from user_tables where table_name = 'FACT_SALE'", &["4"]);
    });
}

#[test]
fn a_range_is_exchanged_day_by_day_into_partitions_of_a_day() {
    on_oracle(&STAR.whole(), NO_GRACE, |w| {
        assert_eq!(w.init().with_three_days().sends("run --from D1 --to D3").count(EXCHANGE), 6);
        assert_eq!(rows_by_partition(w, "FACT_SALE"), ["0", "2", "1", "1"]);
        w.is_sound();
    });
}

#[test]
fn versions_are_closed_into_daily_partitions_that_were_split_ahead_if_the_file_asks_for_those() {
    after_the_first_day(NO_GRACE, |w| {
        let daily = w.read("flatload.toml").replace("scd = 2", "scd = 2\npartition = 'day'");
        w.write("flatload.toml", &daily);
        let splits = ["run --date D2", "run --date D3"]
            .map(|line| w.sends(line).count("SPLIT PARTITION \"P_RECENT\""));
        assert_eq!(splits, [2, 0]);
        w.has("select name from dim_tree partition (p20240305)", &["oak"]);
        w.has("select name from dim_tree partition (p20240306)", &["box"]);
        w.has("select name from dim_tree partition (p_recent)", &[]);
        w.has("select name from dim_tree partition (p_current)", &["elm", "yew"]);
        w.is_sound();
    });
}

#[test]
fn every_period_gets_the_partition_that_its_interval_makes() {
    for (partition, end) in
        [("week", "2024-03-11"), ("month", "2024-04-01"), ("quarter", "2024-04-01"), ("year", "2025-01-01")]
    {
        on_oracle(&Star { partition, ..STAR }.only_fact(), NO_GRACE, |w| {
            w.init().with_three_days().load(D2);
            let bound =
                w.value("select high_value from user_tab_partitions where table_name = 'FACT_SALE' and interval = 'YES'");
            assert!(bound.contains(end), "{partition}: {bound}");
        });
    }
}

#[test]
fn a_small_day_of_a_month_is_replaced_in_place_and_a_large_one_is_exchanged_with_the_other_days() {
    on_oracle(&Star { partition: "month", ..STAR }.only_fact(), NO_GRACE, |w| {
        w.init().with_three_days().load(D1);
        assert_eq!(w.sends("run --date D2").count(EXCHANGE), 0);
        w.sales(D3, &["1,7,1", "2,7,1", "3,7,1", "4,7,1", "5,7,1"]).load(D3);
        assert_eq!(w.method_for("fact_sale"), "exchange");
        w.has_totals(&["D1|14.5|2", "D2|7|1", "D3|5|5"]);
        w.is_sound();
    });
}

#[test]
fn a_swapped_out_segment_outlives_its_grace_period_only_until_the_next_run() {
    after_the_first_day("", |w| {
        w.load(D2);
        assert_eq!(w.stages(), ["1_1_2", "1_1_3", "2_1_2", "2_1_3"]);
        w.runs("update flatload_swaps set done_at = timestamp 'D1 00:00:00' where run_id = 1");
        w.load(D3);
        assert_eq!(w.stages(), ["2_1_2", "2_1_3", "3_1_2", "3_1_3"]);
    });
}

#[test]
fn the_rows_that_a_rollback_swaps_out_get_their_grace_period() {
    after_the_first_day("", |w| {
        w.rollback();
        w.has("select sale_id from flatload_stage_2_1_2", &["1", "2"]);
        w.runs("update flatload_swaps set done_at = timestamp 'D1 00:00:00'");
        w.load(D1);
        assert_eq!(w.stages(), ["3_1_2", "3_1_3"]);
    });
}

#[test]
fn a_run_in_place_and_its_rollback_send_no_ddl() {
    after_the_first_day(include_str!("../../../strategies/in-place.toml"), |w| {
        for line in ["run --date D2", "rollback"] {
            let sent = w.sends(line);
            assert_eq!(["CREATE ", "ALTER TABLE", "DROP ", "GATHER_"].map(|ddl| sent.count(ddl)), [0; 4]);
        }
    });
}

#[test]
fn the_naive_strategy_builds_whole_indexes_again_with_and_without_partitions() {
    let naive = include_str!("../../../strategies/naive.toml");
    for (at_init, rebuild) in [(naive, " REBUILD"), ("", "DROP INDEX")] {
        on_oracle(&STAR.whole(), at_init, |w| {
            w.init().with_three_days().write("strategy.toml", naive);
            assert_eq!(w.sends("run --date D1").count(rebuild), 1);
            w.has("select index_name from user_indexes where table_name = 'FACT_SALE'", &["FACT_SALE_IX1"]);
        });
    }
}

#[test]
fn retention_keeps_a_global_index_usable() {
    let file = STAR.whole().replace("sale]", "sale]\nretention = { keep = '1 month', archive = true }");
    on_oracle(&file, NO_GRACE, |w| {
        w.init().with_three_days().load(D1);
        w.trees("2024-05-02", &["7,ash"]).sales("2024-05-02", &["1,7,3"]).load("2024-05-02");
        w.execute("create index by_sale on fact_sale (sale_id)");
        w.does("maintain");
        w.has_sales(&["2024-05-02|1|3"]);
        w.has("select amount from fact_sale_archive_20240304", &["10.5", "4"]);
        w.is_sound();
    });
}

#[test]
fn the_commands_that_only_look_send_nothing_that_writes() {
    after_the_first_day("", |w| {
        for line in ["status", "import", "doctor", "migrate", "plan --date D2", "run --date D2 --check"] {
            w.sends(line).only_reads();
        }
    });
}

#[test]
fn the_self_test_passes_on_the_emulator_in_all_that_needs_no_plan() {
    for strategy in ["", "[physical]\ncompression = 'basic'\nparallel = 2\n"] {
        on_the_emulator(&STAR.whole(), strategy, |w| {
            let outcome = w.tries("selftest --strategy strategy.toml").ends("found");
            let json = outcome.json();
            let [promises, assumptions] =
                ["promises", "assumptions"].map(|key| json[key].as_array().unwrap());
            for check in promises.iter().chain(assumptions).filter(|check| check["verdict"] == "failed") {
                assert!(check["detail"].as_str().unwrap().ends_with("start with EXPLAIN"), "{check}");
            }
            let passed = promises.iter().filter(|check| check["verdict"] == "ok");
            assert_eq!(passed.count(), promises.len() - 1, "{outcome}");
            assert_eq!(w.tables(), [""; 0]);
        });
    }
}
