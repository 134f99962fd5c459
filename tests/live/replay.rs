//! `replay`.

use crate::harness::*;

fn three_days(w: &Warehouse) {
    for (day, name) in [(D1, "oak"), (D2, "elm"), (D3, "ash")] {
        w.trees(day, &[&format!("7,{name}")]).sales(day, &["1,7,10"]).load(day);
    }
}

#[test]
fn a_late_extract_of_an_older_day_is_refused_naming_replay_which_gives_three_versions() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D3, &["7,ash"]).sales(D3, &["1,7,30"]).load(D3);
        w.trees(D2, &["7,elm"])
            .sales(D2, &["1,7,20"])
            .refuses(D2)
            .says(&["flatload replay --from 2024-03-05"]);
        w.does("replay --from D2");
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|D3", "7|ash|D3|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|elm", "D3|1|ash"]);
        w.has_totals(&["D1|10|1", "D2|20|1", "D3|30|1"]);
        w.verifies();
        w.is_refused("rollback");
    });
}

#[test]
fn a_missing_file_a_bad_row_or_a_lost_member_on_any_day_changes_nothing() {
    on_each_back_end(&STAR.whole(), |w| {
        three_days(w);
        w.remove("sales/D3.csv");
        w.is_refused("replay --from D1").says(&["2024-03-06.csv", "flatload replay --from"]);
        w.sales(D3, &["1,7,ten"]).is_refused("replay --from D1").says(&["ten"]);
        w.sales(D3, &["1,7,10"]).trees(D3, &["8,box"]).is_refused("replay --from D1").says(&["dim_tree"]);
        w.is_refused("replay --from D4").says(&["flatload run"]);
        w.does("rollback --run 3");
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
    });
}

#[test]
fn an_optional_file_that_was_loaded_must_still_be_there() {
    on_each_back_end(&Star { sales: "optional = true", ..STAR }.whole(), |w| {
        three_days(w);
        w.remove("sales/D2.csv");
        w.is_refused("replay --from D1").says(&["2024-03-05.csv"]);
    });
}

const OVERWRITTEN: &str = "
    [dimension.dim_tree]
    source = { path = 'trees/{date}.csv', mode = 'changes' }
    key = ['id']
    surrogate_key = 'tree_sk'
    scd = 1
    columns = { id = 'int', name = { type = 'varchar(5)', scd = 3 } }";

#[test]
fn overwritten_values_come_back_from_beyond_the_rollback_depth() {
    on_each_back_end(&format!("[warehouse]\nrollback_depth = 1\n{OVERWRITTEN}"), |w| {
        w.trees(D1, &["7,oak", "8,box"]).load(D1);
        w.trees(D2, &["7,elm", "8,yew", "9,fir"]).load(D2);
        w.trees(D3, &["7,ash"]).load(D3);
        w.trees(D4, &["7,ash"]).load(D4);
        w.trees(D2, &["7,oak"]).does("replay --from D2");
        w.has("select id, name, previous_name from dim_tree", &["7|ash|oak", "8|box|NULL"]);
    });
}

#[test]
fn trimmed_former_values_limit_how_far_it_reaches() {
    on_each_back_end(
        &format!("[warehouse]\nrollback_depth = 1\nretain_undo = '2 days'\n{OVERWRITTEN}"),
        |w| {
            for (day, name) in [(D1, "oak"), (D2, "elm"), (D3, "ash"), (D4, "fir")] {
                w.trees(day, &[&format!("7,{name}")]).load(day);
            }
            w.does("maintain");
            w.is_refused("replay --from D2").says(&["retain_undo", "flatload replay --from 2024-03-06"]);
            w.trees(D3, &["7,elm"]).does("replay --from D3");
            w.has("select name, previous_name from dim_tree", &["fir|elm"]);
        },
    );
}

#[test]
fn a_member_that_a_retried_row_of_an_earlier_day_points_at_is_not_taken_back() {
    on_each_back_end(&Star { scd: 1, sales: "max_rejects = 1", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,8,20"]).load(D1);
        w.trees(D2, &["7,oak", "8,box"]).sales(D2, &["1,7,30"]).load(D2);
        w.does("rejects retry");
        w.is_refused("replay --from D2").says(&["flatload replay --from 2024-03-04"]);
        w.is_refused("replay --from D1").says(&["error: fact_sale: `rejects retry` has added rows"]);
        w.does("replay --from D1 --drop-corrections");
        w.has_sold(&["D1|1|oak", "D2|1|oak"]);
    });
}
