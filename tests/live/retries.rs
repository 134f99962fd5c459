//! The `rejects` command: looking at rejected rows, and loading them after all.

use serde_json::json;

use crate::harness::*;

const LENIENT: Star = Star { sales: "max_rejects = 10", ..STAR };

fn export(w: &Warehouse) -> String {
    w.flatload(&["rejects", "export", "fix.csv"]).ends("ok");
    w.read("fix.csv")
}

#[test]
fn the_summary_and_the_list_have_every_reason_of_a_refused_day() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "x,7,ten", "3,7,five"]).refuses(D1);
        let day = &w.flatload(&["rejects"]).ends("ok").json()["days"][0];
        assert_eq!([&day["loaded"], &day["rejected"]], [&json!(false), &json!(2)]);
        assert_eq!([&day["reasons"][0]["column"], &day["reasons"][0]["rows"]], [&json!("amount"), &json!(2)]);
        let row = &w.flatload(&["rejects", "list"]).json()["days"][0]["rows"][0];
        assert_eq!([&row["line"], &row["cells"]], [&json!(3), &json!([D1, "x", "7", "ten"])]);
        assert_eq!(row["reasons"].as_array().unwrap().len(), 2);

        export(w);
        w.flatload(&["rejects", "retry", "fix.csv"]).ends("refused").says(&["not loaded"]);
        w.sales(D1, &["1,7,10"]).load(D1);
        assert_eq!(w.flatload(&["rejects"]).json()["days"], json!([]));
    });
}

#[test]
fn corrected_rows_join_their_day_exactly_once() {
    for partition in ["day", "month"] {
        on_each_back_end(&Star { partition, ..LENIENT }.whole(), |w| {
            w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,7,five", "3,7,six"]).load(D1);
            w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).load(D2);
            let exported = export(w);
            w.write("fix.csv", &exported.replace("\"five\"", "5"));
            for _ in 0..2 {
                w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok");
                w.has_totals(&["D1|15|2", "D2|20|1"]);
            }
            w.write("fix.csv", &exported.replace("\"five\"", "50").replace("\"six\"", "6"));
            w.flatload(&["rejects", "retry", "fix.csv"])
                .ends("ok")
                .notes("1 of the file's rows were passed over");
            w.has_sold(&["D1|1|oak", "D1|2|oak", "D1|3|oak", "D2|1|elm"]);
            w.has_totals(&["D1|21|3", "D2|20|1"]);
            assert_eq!(w.flatload(&["status"]).json()["tables"]["fact_sale"]["incomplete"], json!([]));
            w.verifies();

            w.rollback();
            w.has_totals(&["D1|15|2", "D2|20|1"]);
            assert_eq!(w.flatload(&["rejects"]).json()["days"][0]["rejected"], 1);
        });
    }
}

#[test]
fn a_row_is_loaded_once_its_member_has_come_even_without_a_key() {
    on_each_back_end(&LENIENT.whole().replace("key = ['sale_id']", ""), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,8,20", "2,8,20", "3,9,30"]).load(D1);
        w.unchanged_by(|| w.flatload(&["rejects", "retry"]).ends("ok"));
        w.trees(D2, &["7,oak", "8,elm"]).sales(D2, &["1,8,1"]).load(D2);
        for loaded in [2, 0] {
            let day = &w.flatload(&["rejects", "retry"]).ends("ok").json()["days"][0];
            assert_eq!([&day["loaded"], &day["rejected"]], [loaded, 1]);
        }
        w.has_sold(&["D1|1|oak", "D1|2|elm", "D1|2|elm", "D2|1|elm"]);
        w.has_totals(&["D1|50|3", "D2|1|1"]);
        w.verifies();
    });
}

#[test]
fn a_correction_cannot_double_a_key_or_move_to_another_day() {
    on_each_back_end(&LENIENT.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "x,7,20", "y,7,30"]).load(D1);
        let exported = export(w).replace("\"x\"", "1").replace(&format!("\"{D1}\",\"y\""), "D2,3");
        w.write("fix.csv", &exported);
        w.unchanged_by(|| w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok"));
        assert_eq!(w.flatload(&["rejects"]).json()["days"][0]["rejected"], 2);
    });
}

#[test]
fn a_short_row_is_tried_only_when_its_reasons_are_cleared() {
    on_each_back_end(&LENIENT.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "2,7"]).load(D1);
        // A respelled cell is no correction.
        let exported = export(w).replace("\"7\"", "7.0");
        w.write("fix.csv", &exported);
        w.unchanged_by(|| w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok").notes("clear its"));
        let reason = exported.lines().nth(1).unwrap().split('"').nth(3).unwrap();
        w.write("fix.csv", &exported.replace(reason, ""));
        w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok");
        w.has_sales(&["D1|1|10", "D1|2|NULL"]);
    });
}

#[test]
fn what_a_spreadsheet_did_to_other_columns_is_named() {
    let star = LENIENT.only_fact().replace("tree_id = 'int'", "tree_id = 'varchar(9)'");
    on_each_back_end(&star, |w| {
        w.sales(D1, &["1,a,10", "02,007,five"]).load(D1);
        let exported = export(w).replace("\"five\"", "5").replace("\"02\"", "2").replace("\"007\"", "7");
        w.write("fix.csv", &exported.replace("amount\"\n", "euros\"\n"));
        w.unchanged_by(|| {
            w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok").notes("did not have: euros")
        });
        w.write_bytes("fix.csv", &[exported.as_bytes(), b"\xe9\n"].concat());
        w.flatload(&["rejects", "retry", "fix.csv"]).ends("refused").says(&["CSV in UTF-8"]);
        w.write("fix.csv", &exported);
        w.unchanged_by(|| {
            w.does("rejects retry fix.csv --quiet")
                .notes("may have changed their tree_id")
                .never_shows("sale_id")
        });
        let reasons = exported.lines().last().unwrap().split("\",\"").nth(1).unwrap();
        w.write("fix.csv", &exported.replace(reasons, ""));
        w.does("rejects retry fix.csv");
        w.has("select tree_id from fact_sale", &["a", "7"]);
    });
}

#[test]
fn an_export_holds_no_formula_comes_back_as_it_was_and_overwrites_nothing() {
    let star = LENIENT.only_fact().replace("tree_id = 'int'", "tree_id = 'varchar(9)'");
    on_each_back_end(&star, |w| {
        w.sales(D1, &["1,a,10", "2,=1+1,five"]).load(D1);
        let exported = export(w);
        assert!(exported.contains(",\"'=1+1\","), "{exported}");
        w.write("fix.csv", &exported.replace("\"five\"", "-5"));
        w.flatload(&["rejects", "export", "fix.csv"]).ends("invalid");
        w.flatload(&["rejects", "retry", "fix.csv"]).ends("ok");
        w.has("select tree_id, amount from fact_sale", &["a|10", "=1+1|-5"]);
    });
}

#[test]
fn storage_is_bounded_and_says_when_it_was_cut() {
    on_each_back_end(&format!("[warehouse]\nkeep_rejects = 2\n{}", STAR.only_fact()), |w| {
        w.sales(D1, &["1,7,a", "2,7,b", "3,7,c"]);
        for _ in 0..3 {
            w.refuses(D1).says(&["storage was cut"]);
        }
        w.has("select count(*) from flatload_rejects", &["2"]);
        let day = &w.flatload(&["rejects"]).json()["days"][0];
        assert_eq!([&day["rejected"], &day["kept"]], [3, 2]);
    });
}
