//! Undoing runs.

use crate::harness::*;

#[test]
fn each_rollback_restores_every_table_to_what_it_held_before_a_run() {
    on_each_back_end(&STAR.with_every_method(), |w| {
        let mut states = vec![w.contents()];
        w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10", "2,8,1"]).load(D1);
        states.push(w.contents());
        w.trees(D2, &["7,elm", "9,fir"]).sales(D2, &["1,7,20", "2,9,30"]).load(D2);
        states.push(w.contents());
        w.trees(D2, &["7,ash", "8,box"]).sales(D2, &["3,8,40"]).load(D2);
        for run in [3, 2, 1] {
            assert_eq!(w.rollback().json()["undone_run"], run);
            assert_eq!(w.contents(), states.pop().unwrap());
            w.verifies();
        }
        w.flatload(&["rollback"]).ends("refused").says(&["no run to undo"]);
    });
}

#[test]
fn a_range_is_undone_whole_and_its_days_can_then_be_loaded_again() {
    on_each_back_end(&STAR.with_every_method(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.unchanged_by(|| {
            for (day, tree) in [(D3, "7,elm"), (D4, "7,ash"), (D5, "7,fir")] {
                w.trees(day, &[tree]).sales(day, &["1,7,20"]);
            }
            let tables = w.lasting_tables();
            w.trees(D1, &["7,box"]).sales(D1, &["1,7,11"]).trees(D2, &["7,box"]).sales(D2, &["1,7,12"]);
            w.range(D1, D5).ends("ok");
            w.rollback();
            assert_eq!(w.lasting_tables(), tables);
        });
        w.trees(D2, &["7,yew"]).sales(D2, &["1,7,30"]).load(D2);
        w.has_versions(&["7|oak|D1|D2", "7|yew|D2|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|yew"]);
    });
}

#[test]
fn a_named_run_is_undone_once_and_only_if_it_is_the_newest() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D2, &["1,7,20"]).load(D2);
        w.unchanged_by(|| w.flatload(&["rollback", "--run", "1"]).ends("refused").says(&["run 2"]));
        w.flatload(&["rollback", "--run", "2"]).ends("ok");
        w.flatload(&["rollback", "--run", "2"]).ends("ok");
        w.has_totals(&["D1|10|1"]);
    });
}

#[test]
fn the_depth_bounds_both_the_runs_that_can_be_undone_and_the_tables_that_are_kept() {
    on_each_back_end(&format!("[warehouse]\nrollback_depth = 2\n{}", STAR.only_fact()), |w| {
        let reload = |amount: u8| {
            w.sales(D1, &[&format!("1,7,{amount}")]).load(D1);
            w.lasting_tables()
        };
        let tables = [1, 2, 3, 4, 5].map(reload);
        assert_eq!([tables[3], tables[4]], [tables[2]; 2]);
        w.rollback();
        w.rollback();
        w.flatload(&["rollback"]).ends("refused").says(&["rollback_depth"]);
        w.has_totals(&["D1|3|1"]);
        assert_eq!(w.lasting_tables(), tables[0]);
    });
}

#[test]
fn an_undated_dimension_is_undone_with_its_run() {
    on_each_back_end(&Star { tree_path: "trees/now.csv", ..STAR }.with_every_method(), |w| {
        w.trees("now", &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.unchanged_by(|| {
            w.trees("now", &["7,elm", "8,fir"]).sales(D2, &["1,7,20"]).sales(D3, &["1,8,30"]);
            w.range(D2, D3).ends("ok");
            w.rollback();
        });
        w.load(D2);
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
    });
}

#[test]
fn versions_that_an_earlier_run_closed_on_the_batchs_first_day_stay_closed() {
    on_each_back_end(&Star { tree_path: "trees/now.csv", partition: "month", ..STAR }.whole(), |w| {
        w.trees("now", &["7,oak", "8,box", "9,fir"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees("now", &["7,oak", "8,yew"]).sales(D2, &["1,7,20"]).load(D2);
        w.unchanged_by(|| {
            w.trees("now", &["7,elm", "8,yew"]).sales(D3, &["1,7,30"]).range(D2, D3).ends("ok");
            w.rollback();
        });
    });
}

#[test]
fn a_retry_of_two_facts_is_undone_whole_and_once_even_if_its_first_day_loaded_nothing() {
    on_each_back_end(&Star { sales: "max_rejects = 1", ..STAR }.with_every_method(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,9,1"]).load(D1);
        w.trees(D2, &["7,oak"]).sales(D2, &["1,7,20", "2,8,2"]).load(D2);
        w.trees(D3, &["7,oak", "8,elm"]).sales(D3, &["1,7,30"]).load(D3);
        w.unchanged_by(|| {
            w.flatload(&["rejects", "retry"]).ends("ok");
            w.has_totals(&["D1|10|1", "D2|22|2", "D3|30|1"]);
            assert_eq!(w.flatload(&["status"]).json()["undoable_runs"], serde_json::json!([4, 3, 2]));
            for _ in 0..2 {
                w.flatload(&["rollback", "--run", "4"]).ends("ok");
            }
        });
        w.verifies();
    });
}

#[test]
fn a_column_that_the_kept_rows_lack_is_named_with_their_table() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D1, &["1,7,20"]).load(D1);
        w.execute("alter table fact_sale add remark numeric(9,2)");
        if w.url.scheme() == "mysql" {
            w.execute("alter table fact_sale force");
        }
        w.write("flatload.toml", &STAR.only_fact().replace("(12,2)'", "(12,2)', remark = 'decimal(9,2)'"));
        w.flatload(&["rollback"]).ends("invalid").says(&["add it to flatload_stage_2_1_1"]);
        w.execute("alter table flatload_stage_2_1_1 add remark numeric(9,2)");
        w.rollback();
        w.has_sales(&["D1|1|10"]);
    });
}
