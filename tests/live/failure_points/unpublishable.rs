//! Whatever happens between a batch's commit and its exchange, readers are told, and the warehouse goes on loading.

use super::{drop_stages_at_once, stopped};
use crate::harness::*;

const BEFORE_FACT: &str = "kill before fact_sale/exchange #1";

/// Loads D1, and kills a rerun of it that renames its tree. Returns the names of the fact's and the aggregate's stages.
fn kill_rerun(w: &Warehouse, point: &str, tree: &str) -> [String; 2] {
    drop_stages_at_once(w);
    w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
    w.trees(D1, &[tree]).sales(D1, &["1,7,20", "2,7,5"]);
    stopped(w, point, &["run", "--date", D1]).exits(137);
    ["fact_sale", "agg_sale"].map(|table| {
        w.value(&format!("select stage_name from flatload_swaps where run_id = 2 and table_name = '{table}'"))
    })
}

fn statuses(w: &Warehouse) -> Vec<String> {
    w.rows("select table_name, status from flatload_days where table_name <> 'dim_tree'")
}

#[test]
fn the_same_command_loads_a_day_whose_stage_or_partition_was_damaged() {
    let damages = [
        "drop table FACT",
        "drop table AGGREGATE",
        "delete from FACT where amount = 5",
        "update FACT set amount = 21 where amount = 20",
        "alter table FACT drop column amount",
        "alter table fact_sale drop partition DAY",
    ];
    for damage in damages {
        on_each_server(&STAR.whole(), |w| {
            let damage = damage.replace("DAY", w.either("p20240304", "for (date '2024-03-04')"));
            let [fact, aggregate] = kill_rerun(w, BEFORE_FACT, "7,elm");
            w.execute(&damage.replace("FACT", &fact).replace("AGGREGATE", &aggregate));
            w.load(D1).notes("could not be given its rows");
            w.has_sold(&["D1|1|elm", "D1|2|elm"]);
            w.has_totals(&["D1|25|2"]);
            w.has_versions(&["7|elm|D1|OPEN"]);
            w.verifies();
        });
    }
}

#[test]
fn another_command_does_its_work_and_then_fails_once_for_the_day_that_it_gave_up() {
    on_each_server(&STAR.whole(), |w| {
        let [fact, _] = kill_rerun(w, BEFORE_FACT, "7,oak");
        w.execute(&format!("delete from {fact} where amount = 5"));
        w.trees(D2, &["7,oak"]).sales(D2, &["1,7,1"]);
        w.tries("run --date D2").ends("failed").says(&["--from 2024-03-04"]);
        // The old rows stay, and so does what was left of the new ones.
        w.has_totals(&["D1|10|1", "D2|1|1"]);
        w.has("select amount from flatload_unpublished_2_1_1", &["20"]);
        w.verifies();
        w.does("run --date D1 --only fact_sale");
        w.has_totals(&["D1|25|2", "D2|1|1"]);
    });
}

#[test]
fn old_rows_do_not_outlast_the_members_that_a_lost_batch_took_back() {
    on_each_server(&STAR.whole(), |w| {
        drop_stages_at_once(w);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,2"]).load(D2);
        stopped(w.trees(D2, &["7,oak"]), BEFORE_FACT, &["run", "--date", D2]).exits(137);
        for stage in w.rows("select stage_name from flatload_swaps where state = 'intended'") {
            w.execute(&format!("drop table {stage}"));
        }
        w.tries("verify").ends("failed").says(&["has been dropped"]);
        w.has(Warehouse::ORPHANS, &["0"]);
        w.has("select status from flatload_days where table_name = 'fact_sale'", &["complete", "failed"]);
        w.load(D2);
        w.has_sold(&["D1|1|oak", "D2|1|oak"]);
        w.has_versions(&["7|oak|D1|OPEN"]);
        w.verifies();
    });
}

#[test]
fn a_stage_that_is_dropped_after_its_exchange_costs_no_day() {
    on_each_server(&STAR.whole(), |w| {
        let [fact, _] = kill_rerun(w, "kill before agg_sale/exchange #1", "7,oak");
        w.execute(&format!("drop table {fact}"));
        w.does("verify").says(&["finished publishing"]);
        w.has_totals(&["D1|25|2"]);
    });
}

#[test]
fn no_day_shows_as_complete_between_its_exchanges() {
    on_each_server(&STAR.whole(), |w| {
        kill_rerun(w, "kill before agg_sale/exchange #1", "7,oak");
        assert_eq!(statuses(w), ["agg_sale|incomplete", "fact_sale|incomplete"]);
        assert_eq!(w.does("status").json()["tables"]["agg_sale"]["complete"], serde_json::json!([]));
        w.does("verify");
        assert_eq!(statuses(w), ["agg_sale|complete", "fact_sale|complete"]);

        stopped(w, "kill before agg_sale/exchange #1", &["rollback"]).exits(137);
        assert_eq!(statuses(w), ["agg_sale|incomplete", "fact_sale|incomplete"]);
        w.rollback();
        assert_eq!(statuses(w), ["agg_sale|complete", "fact_sale|complete"]);
    });
}

#[test]
fn a_rollup_does_not_show_as_complete_while_it_lags_its_fact() {
    let rollup = "[aggregate.agg_month]\nfrom = 'fact_sale'\nperiod = 'month'\nmeasures = { revenue = 'sum(amount)' }\n";
    on_each_server(&(STAR.only_fact() + rollup), |w| {
        drop_stages_at_once(w);
        let status = "select status from flatload_days where table_name = 'agg_month'";
        w.sales(D1, &["1,7,10"]).load(D1);
        w.has(status, &["complete"]);
        stopped(w.sales(D2, &["1,7,20"]), "kill before agg_month/roll up #1", &["run", "--date", D2])
            .exits(137);
        w.has("select revenue from agg_month", &["10"]);
        w.has(status, &["incomplete"]);
        w.does("verify");
        w.has("select revenue from agg_month", &["30"]);
        w.has(status, &["complete"]);
    });
}

#[test]
fn a_derived_day_whose_stage_is_lost_is_due_again() {
    on_each_server(&(STAR.only_fact() + crate::derived::TURNOVER), |w| {
        drop_stages_at_once(w);
        w.sales(D1, &["1,7,10"]).load(D1);
        let point = "kill before fact_turnover/exchange #1";
        stopped(w.sales(D1, &["1,7,20"]), point, &["run", "--date", D1]).exits(137);
        for stage in w.rows("select stage_name from flatload_swaps where state = 'intended'") {
            w.execute(&format!("drop table {stage}"));
        }
        w.tries("verify").ends("failed");
        w.has("select status from flatload_days where table_name = 'fact_turnover'", &["incomplete"]);
        w.sales(D2, &["1,7,1"]).load(D2);
        w.has("select * from fact_turnover", &["D1|20", "D2|1"]);
    });
}
