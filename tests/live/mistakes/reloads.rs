//! A day that is loaded again keeps the rows that no new input replaces.

use crate::harness::*;

fn undated(keys: &str) -> String {
    Star { sale_path: "sales.csv", sales: keys, ..STAR }.only_fact()
}

fn wildcard(keys: &str) -> String {
    Star { sale_path: "sales/{date}_*.csv", sales: keys, ..STAR }.only_fact()
}

#[test]
fn a_day_that_its_source_no_longer_has_is_not_emptied() {
    // The key is for quiet days, and says nothing of those that are loaded.
    for keys in ["", "allow_empty = true"] {
        on_each_back_end(&undated(keys), |w| {
            w.sales_file("sales.csv", &["D1,1,1,10", "D2,1,1,20"]).does("run --from D1 --to D2");
            w.sales_file("sales.csv", &["D2,1,1,21", "D3,1,1,30"]);
            w.is_refused("run --from D1 --to D3").says(&["no longer has the rows of", D1, "--allow-empty"]);
            w.does("run --from D2 --to D3");
            w.has_sales(&["D1|1|10", "D2|1|21", "D3|1|30"]);
            w.does("run --from D1 --to D3 --allow-empty");
            w.has_sales(&["D2|1|21", "D3|1|30"]);
        });
    }
}

#[test]
fn nor_is_one_that_a_query_has_purged() {
    let file = STAR.only_fact().replace("path = 'sales/{date}.csv'", "query = 'select * from till'");
    on_each_back_end(&file, |w| {
        w.execute("create table till (sold_on date, sale_id int, tree_id int, amount int)");
        w.insert("till", &["date 'D1', 1, 1, 10", "date 'D2', 1, 1, 20", "date 'D3', 1, 1, 30"]);
        w.does("run --from D1 --to D3");
        w.execute("delete from till where amount = 20");
        w.is_refused("run --from D1 --to D3").says(&[D2, "--allow-empty"]);
    });
}

#[test]
fn nor_does_it_lose_the_rows_of_one_of_its_undated_files() {
    on_each_back_end(&Star { sale_path: "*_sales.csv", ..STAR }.only_fact(), |w| {
        w.sales_file("north_sales.csv", &["D1,1,1,10"])
            .sales_file("south_sales.csv", &["D1,2,1,20"])
            .load(D1);
        w.sales_file("south_sales.csv", &["D2,2,1,30"]).refuses(D1).says(&["south_sales.csv no longer has"]);
        // An export with a new name stands in for the one before.
        w.sales_file("west_sales.csv", &["D1,2,1,21"]).load(D1);
        w.has_sales(&["D1|1|10", "D1|2|21"]);
    });
}

#[test]
fn a_day_is_not_loaded_again_without_a_file_that_it_had() {
    on_each_back_end(&wildcard(""), |w| {
        w.sales_file("sales/D1_a.csv", &["D1,1,1,10"]).sales_file("sales/D1_b.csv", &["D1,2,1,20"]).load(D1);
        w.remove("sales/D1_b.csv");
        w.refuses(D1).says(&["_b.csv, which its input no longer includes", "--allow-empty"]);
        w.sales_file("sales/D1_c.csv", &["D1,3,1,30"]).refuses(D1).says(&["_b.csv"]);
        // The same bytes under another name are the same file.
        w.sales_file("sales/D1_renamed.csv", &["D1,2,1,20"]).load(D1);
        w.has_sales(&["D1|1|10", "D1|2|20", "D1|3|30"]);
        w.remove("sales/D1_a.csv");
        w.does("run --date D1 --allow-empty");
        w.has_sales(&["D1|2|20", "D1|3|30"]);
    });
}

#[test]
fn nor_without_a_source_or_a_folder_that_it_had() {
    let south = "{ path = 'south/**/{date}.csv', optional = true }";
    let file = STAR
        .only_fact()
        .replace("{ path = 'sales/{date}.csv' }", &format!("[{{ path = 'sales/{{date}}.csv' }}, {south}]"));
    on_each_back_end(&file, |w| {
        w.sales(D1, &["1,1,10"])
            .sales_file("south/a/D1.csv", &["D1,2,1,20"])
            .sales_file("south/b/D1.csv", &["D1,3,1,30"]);
        w.load(D1);
        w.write("whole.toml", &file);
        w.edit(south, "");
        w.refuses(D1).says(&["south/a/", "and 1 more"]);
        w.remove("south/b/D1.csv");
        w.is_refused("run --date D1 --config whole.toml").says(&["south/b/"]);
        w.remove("south/a/D1.csv");
        w.is_refused("run --date D1 --config whole.toml").says(&["south/a/"]);
    });
}

#[test]
fn nor_a_dimension_without_a_part_of_its_snapshot() {
    on_each_back_end(&Star { tree_path: "trees/{date}*.csv", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["1,oak"]).trees("D1_more", &["2,elm"]).load(D1);
        w.remove("trees/D1_more.csv");
        w.refuses(D1).says(&["_more.csv"]);
    });
}

#[test]
fn catching_up_loads_a_late_file_and_a_resent_one() {
    on_each_back_end(&wildcard(""), |w| {
        w.sales_file("sales/D1_a.csv", &["D1,1,1,10"])
            .sales_file("sales/D2_a.csv", &["D2,1,1,20"])
            .does("run --missing");
        w.sales_file("sales/D1_c.csv", &["D1,2,1,11"]).sales_file("sales/D2_a.csv", &["D2,1,1,21"]);
        w.sales_file("sales/D3_a.csv", &["D3,1,1,30"])
            .does("run --missing")
            .notes("as its files have changed");
        w.has_totals(&["D1|21|2", "D2|21|1", "D3|30|1"]);

        // Files that are archived, or only touched, are no change.
        w.remove("sales/D1_a.csv");
        w.sales_file("sales/D2_a.csv", &["D2,1,1,21"]);
        assert_eq!(w.unchanged_by(|| w.does("run --missing")).json()["days"], serde_json::json!([]));

        // A day that cannot be loaded again does not hold up the new one.
        w.sales_file("sales/D1_d.csv", &["D1,4,1,1"]).sales_file("sales/D4_a.csv", &["D4,1,1,40"]);
        w.tries("run --missing --allow-empty")
            .ends("refused")
            .says(&[&format!("the files of {D1} have changed"), "_a.csv"]);
        w.has_totals(&["D1|21|2", "D2|21|1", "D3|30|1", "D4|40|1"]);

        w.does("close --date D1");
        w.does("run --missing --quiet").says(&["warning: the files of", "closed period"]);
    });
}

#[test]
fn catching_up_applies_a_resent_snapshot_or_names_the_replay() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["1,oak"])
            .sales(D1, &["1,1,10"])
            .trees(D2, &["1,oak"])
            .sales(D2, &["1,1,20"])
            .does("run --missing");
        w.trees(D2, &["1,elm"]).does("run --missing");
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
        w.trees(D1, &["1,ash"]).is_refused("run --missing").says(&[&format!("flatload replay --from {D1}")]);
    });
}

#[test]
fn catching_up_warns_of_a_skipped_day_even_when_quiet() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,1,10"]).sales(D3, &["1,1,30"]).does("run --missing");
        w.sales(D2, &["1,1,20"])
            .does("run --missing --quiet")
            .says(&["warning: fact_sale", "stays unloaded"]);
    });
}

fn with_retried_row(w: &Warehouse) {
    w.trees(D1, &["1,oak"]).sales(D1, &["1,1,10", "2,1,two"]).load(D1);
    w.does("rejects export fix.csv");
    w.write("fix.csv", &w.read("fix.csv").replace("\"two\"", "2"));
    w.does("rejects retry fix.csv");
}

#[test]
fn a_rerun_does_not_lose_what_a_retry_added() {
    on_each_back_end(&Star { sales: "max_rejects = 1", ..STAR }.whole(), |w| {
        with_retried_row(w);
        w.refuses(D1).says(&["`rejects retry` has added rows", "--drop-corrections"]);
        w.is_refused("run --date D1 --check");
        w.does("run --date D1 --drop-corrections");
        w.has_sales(&["D1|1|10"]);
        w.rollback();
        // Input that has been corrected replaces the correction.
        w.sales(D1, &["1,1,10", "2,1,3"]).load(D1);
        w.has_sales(&["D1|1|10", "D1|2|3"]);
    });
}

#[test]
fn nor_does_a_replay() {
    on_each_back_end(&Star { sales: "max_rejects = 1", ..STAR }.whole(), |w| {
        with_retried_row(w);
        w.trees(D1, &["1,elm"]).is_refused("replay --from D1").says(&["--drop-corrections"]);
        w.does("replay --from D1 --drop-corrections");
        w.has_sold(&["D1|1|elm"]);
    });
}

#[test]
fn a_day_keeps_the_values_that_differ_from_the_default_of_an_undeclared_column() {
    on_each_back_end(&STAR.only_fact(), |w| {
        let time = w.either("datetime(6)", "timestamp(6)");
        w.add_columns(
            "fact_sale",
            &format!(
                "status varchar(9) default 'it''s new', audits int default 0 not null,
                 loaded_at {time} default current_timestamp(6)"
            ),
        );
        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D1, &["1,7,11"]).load(D1);
        for (column, value) in [("status", "'audited'"), ("audits", "1")] {
            w.execute(&format!("update fact_sale set {column} = {value}"));
            w.refuses(D1).says(&[&format!("`{}`", w.stored(column)), "--allow-empty"]);
            w.does("run --date D1 --allow-empty");
        }
        w.has("select amount, status, audits from fact_sale", &["11|it's new|0"]);
    });
}

#[test]
fn a_day_that_is_sent_again_unchanged_keeps_undeclared_values_without_a_refusal() {
    on_each_back_end(&undated(""), |w| {
        w.add_columns("fact_sale", "remark varchar(9)");
        w.sales_file("sales.csv", &["D1,1,1,10"]);
        w.load(D1);
        w.execute("update fact_sale set remark = 'audited'");
        w.sales_file("sales.csv", &["D1,1,1,10", "D2,1,1,20"]);
        w.does("run --from D1 --to D2");
        w.has("select amount, remark from fact_sale", &["10|audited", "20|NULL"]);
        w.sales_file("sales.csv", &["D1,1,1,11", "D2,1,1,20"]);
        w.is_refused("run --from D1 --to D2").says(&[&format!("`{}`", w.stored("remark"))]);
    });
}

#[test]
fn rows_that_another_program_has_put_in_are_not_taken_away_by_input_without_their_day() {
    on_each_back_end(&undated(""), |w| {
        w.sales_file("sales.csv", &["D1,1,1,10", "D3,1,1,30"]);
        w.load(D1);
        w.insert("fact_sale (sold_on, sale_id, tree_id, amount)", &["date 'D2', 1, 1, 20"]);
        w.is_refused("run --from D2 --to D3").says(&[&format!("the rows of {D2}"), "--allow-empty"]);
        w.does("run --from D2 --to D3 --allow-empty");
        w.has("select amount from fact_sale", &["10", "30"]);
    });
}

#[test]
fn a_day_is_not_loaded_again_without_a_file_behind_its_query() {
    on_each_back_end(super::TILLS_BEHIND_A_QUERY, |w| {
        w.sales_file("sales/D1_a.csv", &["D1,1,1,10"]).sales_file("sales/D1_b.csv", &["D1,2,1,20"]).load(D1);
        w.sales_file("sales/D1_b.csv", &["D1,2,1,21"]).load(D1);
        w.remove("sales/D1_b.csv");
        w.refuses(D1).says(&["_b.csv", "--allow-empty"]);
        w.is_refused("replay --from D1").says(&["_b.csv"]);
        w.has("select amount from fact_sale", &["31"]);
        w.does("run --date D1 --allow-empty");
        w.has("select amount from fact_sale", &["10"]);
    });
}

#[test]
fn a_day_keeps_its_values_in_a_column_that_the_warehouse_file_lacks() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.add_columns("fact_sale", "remark varchar(9)");
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]).does("run --from D1 --to D2");
        w.execute(&with_dates("update fact_sale set remark = 'audited' where sold_on = date 'D1'"));
        w.sales(D2, &["1,7,21"]).does("run --date D2");
        w.sales(D1, &["1,7,11"]);
        for command in ["run --date D1", "replay --from D1"] {
            w.is_refused(command).says(&[&format!("`{}`", w.stored("remark")), "--allow-empty"]);
        }
        w.does("run --date D1 --allow-empty");
        w.has("select amount, remark from fact_sale", &["11|NULL", "21|NULL"]);
    });
}
