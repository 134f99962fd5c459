//! `run --from --to`, and sources that hold many days.

use crate::harness::*;

const MANY_DAYS: Star = Star { sale_path: "sales.csv", ..STAR };

#[test]
fn a_range_computes_dimensions_day_by_day() {
    for partition in ["day", "month"] {
        on_each_back_end(&Star { partition, ..MANY_DAYS }.whole(), |w| {
            w.trees(D1, &["7,oak", "8,fir"]).trees(D2, &["7,elm"]).trees(D3, &["7,oak", "8,fir"]);
            w.sales_file("sales.csv", &["D3,1,7,4", "D1,1,7,1", "D4,1,7,8", "D2,1,7,2", "D3,2,8,16"]);
            w.range(D1, D3).ends("ok").counts("fact_sale", [4, 0, 1]).counts("dim_tree", [5, 0, 0]);
            w.has_versions(&["7|oak|D1|D2", "7|elm|D2|D3", "7|oak|D3|OPEN", "8|fir|D1|D2", "8|fir|D3|OPEN"]);
            w.has(
                "select sold_on, name, valid_from from fact_sale join dim_tree using (tree_sk)",
                &["D1|oak|D1", "D2|elm|D2", "D3|oak|D3", "D3|fir|D3"],
            );
            w.has_totals(&["D1|1|1", "D2|2|1", "D3|20|2"]);
        });
    }
}

#[test]
fn a_range_stops_at_its_first_refusal_and_the_same_command_finishes_it() {
    on_each_back_end(&STAR.whole(), |w| {
        for (day, tree) in [(D1, "7,oak"), (D2, "7,elm"), (D3, "7,ash"), (D4, "7,fir")] {
            w.trees(day, &[tree]).sales(day, &["1,7,10"]);
        }
        w.sales(D3, &["1,7,ten"]).range(D1, D4).ends("refused").says(&[D3]);
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|OPEN"]);
        w.has_totals(&["D1|10|1", "D2|10|1"]);
        w.sales(D3, &["1,7,10"]).range(D1, D4).ends("ok").notes("already loaded");
        w.has_sold(&["D1|1|oak", "D2|1|elm", "D3|1|ash", "D4|1|fir"]);
    });
}

#[test]
fn a_refusal_loses_its_whole_partition_and_none_before_it() {
    on_each_back_end(&Star { partition: "month", ..STAR }.whole(), |w| {
        w.trees("2024-02-29", &["7,oak"]).sales("2024-02-29", &["1,7,10"]);
        w.trees("2024-03-01", &["7,elm"]).sales("2024-03-01", &["1,7,20"]);
        w.trees("2024-03-02", &["7,ash"]).range("2024-02-29", "2024-03-02").ends("refused");
        w.has_versions(&["7|oak|2024-02-29|OPEN"]);
        w.has_sales(&["2024-02-29|1|10"]);
        w.has_totals(&["2024-02-29|10|1"]);
    });
}

#[test]
fn a_range_may_start_before_the_latest_day_but_changes_no_dimension_there() {
    on_each_back_end(&Star { partition: "week", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        w.range(D1, D2).ends("ok");
        w.trees(D2, &["7,oak"]).sales(D2, &["2,7,25"]).trees(D3, &["7,elm"]).sales(D3, &["1,7,30"]);
        w.sales(D1, &["1,7,11"]);
        w.trees(D1, &["7,box"]).is_refused("run --from D1 --to D3").says(&[D1, "dim_tree", "replay"]);
        w.trees(D1, &["7,oak"]).is_refused("run --from 2024-03-03 --to D3").says(&["2024-03-03"]);
        w.range(D1, D3).ends("ok");
        w.has_totals(&["D1|11|1", "D2|25|1", "D3|30|1"]);
        w.has_versions(&["7|oak|D1|D3", "7|elm|D3|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|2|oak", "D3|1|elm"]);
    });
}

#[test]
fn the_last_day_of_a_range_can_be_rerun_alone() {
    on_each_back_end(&Star { scd: 1, partition: "month", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).trees(D2, &["7,elm", "8,fir"]).trees(D3, &["7,ash", "8,yew", "9,box"]);
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,8,20"]).sales(D3, &["1,9,30"]).range(D1, D3).ends("ok");
        w.trees(D3, &["6,bay"]).sales(D3, &["1,6,5"]).load(D3);
        w.has_members(&["6|bay", "7|elm", "8|fir"]);
        w.has_sold(&["D1|1|elm", "D2|1|fir", "D3|1|bay"]);
    });
}

#[test]
fn a_many_day_source_needs_a_row_in_some_requested_day() {
    on_each_back_end(&MANY_DAYS.only_fact(), |w| {
        w.sales_file("sales.csv", &["D2,1,7,20", "D5,1,7,50"]).refuses(D1).says(&["--allow-empty"]);
        w.range(D1, D3).ends("ok").counts("fact_sale", [1, 0, 1]);
        w.flatload(&["run", "--date", D4, "--allow-empty"]).ends("ok").counts("fact_sale", [0, 0, 2]);
        w.has_sales(&["D2|1|20"]);
        w.has_totals(&["D2|20|1"]);
    });
}

#[test]
fn a_loaded_day_that_a_many_day_source_lacks_is_emptied_only_if_that_is_allowed() {
    for partition in ["day", "month"] {
        on_each_back_end(&Star { partition, ..MANY_DAYS }.only_fact(), |w| {
            w.sales_file("sales.csv", &["D1,1,7,10", "D2,1,7,20"]).range(D1, D2).ends("ok");
            w.sales_file("sales.csv", &["D3,1,7,30"]).is_refused("run --from D2 --to D3").says(&[D2]);
            w.does("run --from D2 --to D3 --allow-empty");
            w.has_sales(&["D1|1|10", "D3|1|30"]);
            w.has_totals(&["D1|10|1", "D3|30|1"]);
        });
    }
}

#[test]
fn the_last_day_of_a_refused_range_is_loaded_again_when_it_is_asked_for_alone() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]).range(D1, D3).ends("refused");
        w.execute("update fact_sale set amount = 21 where amount = 20");
        w.execute("commit");
        w.load(D2);
        w.verifies();
    });
}

#[test]
fn days_that_are_passed_over_get_an_edited_aggregate_all_the_same() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]).range(D1, D2).ends("ok");
        w.range(D1, D2).ends("ok").never_shows("has changed");
        w.write("flatload.toml", &STAR.only_fact().replace("sum(amount)", "sum(-amount)"));
        w.range(D1, D2).ends("ok");
        w.has_totals(&["D1|-10|1", "D2|-20|1"]);
    });
}
