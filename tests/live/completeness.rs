//! Which days can be trusted, and catching up on those that are missing.

use crate::harness::*;

#[test]
fn status_and_the_view_agree_on_each_day() {
    on_each_back_end(&Star { sales: "max_rejects = 1", ..STAR }.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D3, &["1,7,a", "2,7,b"]).refuses(D3);
        w.sales(D4, &["1,7,10", "2,7,b"]).load(D4);
        w.sales(D4, &["1,7,a", "2,7,b"]).refuses(D4);
        w.sales(D5, &["1,7,10"]).load(D5);
        w.rollback();
        let status = w.flatload(&["status"]).json();
        for table in ["fact_sale", "agg_sale"] {
            w.has(
                &format!("select business_day, status from flatload_days where table_name = '{table}'"),
                &["D1|complete", "D2|missing", "D3|failed", "D4|incomplete"],
            );
            for (state, day) in [("complete", D1), ("missing", D2), ("failed", D3), ("incomplete", D4)] {
                assert_eq!(status["tables"][table][state], serde_json::json!([{ "from": day, "to": day }]));
            }
        }
    });
}

#[test]
fn missing_days_load_in_order_and_stop_at_one_that_is_half_there() {
    on_each_back_end(&STAR.whole(), |w| {
        for (day, tree) in [(D1, "7,oak"), (D2, "7,elm"), (D4, "7,ash")] {
            w.trees(day, &[tree]).sales(day, &["1,7,10"]);
        }
        w.flatload(&["run", "--missing"]).ends("ok").notes("2024-03-06: skipped");
        w.has_sold(&["D1|1|oak", "D2|1|elm", "D4|1|ash"]);
        w.unchanged_by(|| w.flatload(&["run", "--missing"]).ends("ok"));

        w.trees(D5, &["7,fir"]).trees("2024-03-09", &["7,fir"]).sales("2024-03-09", &["1,7,10"]);
        w.unchanged_by(|| w.flatload(&["run", "--missing"]).ends("refused").says(&[D5]));
        w.sales(D5, &["1,7,10"]).sales(D3, &["1,7,10"]);
        w.flatload(&["run", "--missing", "--from", D1, "--to", D5]).ends("ok").notes("stays unloaded");
        w.has_totals(&["D1|10|1", "D2|10|1", "D4|10|1", "D5|10|1"]);
    });
}

#[test]
fn a_table_that_is_dropped_and_made_anew_lacks_its_days_until_they_are_loaded_again() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]).range(D1, D2).ends("ok");
        for (table, flags) in [("agg_sale", "--missing --only agg_sale"), ("fact_sale", "")] {
            w.execute(&format!("drop table {table}"));
            w.init();
            let complete = format!(
                "select count(*) from flatload_days where table_name = '{table}' and status = 'complete'"
            );
            w.has(&complete, &["0"]);
            w.does(format!("run --from {D1} --to {D2} {flags}").trim_end());
            w.has(&complete, &["2"]);
            w.has_totals(&["D1|10|1", "D2|20|1"]);
            w.verifies();
        }
    });
}

#[test]
fn a_dimension_that_is_dropped_and_made_anew_gives_no_old_key_to_another_member() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.execute(w.either("drop table dim_tree", "drop table dim_tree cascade constraints"));
        w.init().trees(D2, &["8,elm"]).sales(D2, &["1,8,20"]).load(D2);
        w.has("select sold_on, name from fact_sale join dim_tree using (tree_sk)", &["D2|elm"]);
        w.does("replay --from D1");
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
        w.verifies();
    });
}
