//! Rows that do not load, and when they refuse the day.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::*;

#[test]
fn a_bad_value_is_reported_and_kept_with_its_file_line_column_and_reason() {
    let file = "
        [fact.fact_part]
        source = { path = 'parts.csv', max_rejects = 4 }
        date = 'made_on'
        key = ['id']
        columns = { id = 'int', code = 'varchar(3)', qty = 'int', made_on = 'date' }";
    on_each_back_end(file, |w| {
        w.write(
            "parts.csv",
            "id,code,qty,made_on\n1,abc,5,D1\n2,abcd,5,D1\n3,abc,x,D1\n4,abc,1.6,D1\n5,wxyz,y,D1\n",
        );
        w.load(D1).counts("fact_part", [1, 4, 0]).says(&[
            "parts.csv line 3, column code, value \"abcd\": ",
            "parts.csv line 4, column qty, value \"x\": ",
            "parts.csv line 5, column qty, value \"1.6\": ",
        ]);
        w.has("select id, code, qty from fact_part", &["1|abc|5"]);
        w.has(
            "select line_number, column_name, bad_value from flatload_rejects",
            &["3|code|abcd", "4|qty|x", "5|qty|1.6", "6|code|wxyz", "6|qty|y"],
        );
        w.has(
            "select table_name, business_day, count(*) from flatload_rejects
             where file_name like '%parts.csv' and length(reason) > 0 group by table_name, business_day",
            &["fact_part|D1|5"],
        );
    });
}

#[test]
fn one_bad_row_refuses_the_day_by_default_and_is_still_kept() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,10", "2,7,ten"]).refuses(D2).says(&["max_rejects"]);
        w.has("select business_day, line_number, bad_value from flatload_rejects", &["D2|3|ten"]);
    });
}

#[test]
fn a_value_too_long_for_the_rejects_table_is_still_only_a_reject() {
    on_each_back_end(&Star { trees: "max_rejects = 1", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["7,oak", &format!("8,{}", "🌳".repeat(20_000))]).load(D1).counts("dim_tree", [1, 1, 0]);
        w.has("select line_number, column_name from flatload_rejects", &["3|name"]);
    });
}

#[test]
fn line_numbers_count_the_lines_inside_quoted_fields() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,\"a\nb\"", "8,sequoia"]).refuses(D1).says(&["line 4, column name"]);
    });
}

#[test]
fn two_rows_for_one_member_refuse_the_day_naming_the_key_and_both_lines() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "7,elm"]).refuses(D1).says(&["\"7\"", "line 2", "line 3"]);
    });
}

#[test]
fn all_facts_that_share_a_key_within_a_day_are_rejected() {
    let star = Star { sale_path: "sales.csv", sales: "max_rejects = 4", partition: "month", ..STAR };
    on_each_back_end(&star.only_fact(), |w| {
        w.sales_file("sales.csv", &["D1,1,7,1", "D1,2,7,2", "D2,1,7,4", "D1,1,7,1", "D1,,7,8", "D1,01,7,16"]);
        w.range(D1, D2).ends("ok").counts("fact_sale", [2, 4, 0]);
        w.has("select line_number from flatload_rejects", &["2", "5", "6", "7"]);
        w.has_sales(&["D1|2|2", "D2|1|4"]);
        w.has_totals(&["D1|2|1", "D2|4|1"]);
    });
}

#[test]
fn a_key_is_unique_within_a_day_whatever_the_time() {
    let file = Star { sales: "max_rejects = 2", ..STAR }.only_fact().replace("'date'", "'timestamp'");
    on_each_back_end(&file, |w| {
        w.sales_file("sales/D1.csv", &["D1 08:00:00,1,7,1", "D1 09:00:00,2,7,2", "D1 10:00:00,1,7,4"]);
        w.load(D1).counts("fact_sale", [1, 2, 0]);
        w.has_sales(&["D1 09:00:00|2|2"]);
    });
}

#[test]
fn a_good_row_is_rejected_when_a_bad_one_shares_its_key() {
    on_each_back_end(&Star { trees: "max_rejects = 2", sales: "max_rejects = 2", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak", "8,elm", "8,sequoia"]).sales(D1, &["1,7,10", "2,7,20", "2,7,twenty"]);
        w.load(D1).counts("dim_tree", [1, 2, 0]).counts("fact_sale", [1, 2, 0]);
        w.has_members(&["7|oak"]);
        w.has_sales(&["D1|1|10"]);
    });
}

#[test]
fn a_repeated_key_is_found_far_apart_in_a_large_unordered_file() {
    on_each_back_end(&Star { sales: "max_rejects = 2", ..STAR }.only_fact(), |w| {
        let mut rows: Vec<_> = (1..=50_000).map(|id| format!("{id},7,0.01")).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        rows.push(rows[0].clone());
        w.sales(D1, &borrowed(&rows));
        w.load(D1).counts("fact_sale", [49_999, 2, 0]);
        w.has("select line_number from flatload_rejects", &["2", "50002"]);
        w.has("select count(*) from fact_sale", &["49999"]);
        w.has_totals(&["D1|499.99|49999"]);
    });
}

#[test]
fn a_fact_without_a_key_keeps_equal_rows() {
    on_each_back_end(&STAR.only_fact().replace("key = ['sale_id']", ""), |w| {
        w.sales(D1, &["1,7,10", "1,7,10", ",,"]).load(D1);
        w.has_sales(&["D1|1|10", "D1|1|10", "D1|NULL|NULL"]);
    });
}

#[test]
fn max_rejects_counts_per_day_and_refuses_only_when_exceeded() {
    on_each_back_end(&Star { sales: "max_rejects = 1", partition: "month", ..STAR }.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "2,7,x"]).sales(D2, &["1,7,20", "2,x,x"]);
        w.range(D1, D2).ends("ok").counts("fact_sale", [2, 2, 0]);
        w.sales(D3, &["1,7,30", "2,7,x", "3,7,x"]).refuses(D3);
    });
}

#[test]
fn a_share_of_rejects_leaves_filtered_rows_out() {
    on_each_back_end(
        &Star { sale_path: "sales.csv", sales: "max_rejects = '25%'", ..STAR }.only_fact(),
        |w| {
            w.sales_file(
                "sales.csv",
                &["D1,1,7,1", "D1,2,7,1", "D1,3,7,1", "D1,4,7,x", "D2,1,7,1", "D2,2,7,1", "D2,3,7,x"],
            );
            w.load(D1).counts("fact_sale", [3, 1, 3]);
            w.refuses(D2);
        },
    );
}

#[test]
fn a_dated_file_rejects_rows_of_another_day_or_of_none() {
    on_each_back_end(&Star { sales: "max_rejects = 2", partition: "month", ..STAR }.only_fact(), |w| {
        w.sales_file("sales/D1.csv", &["D1,1,7,10", "D2,2,7,20", ",3,7,30"]).sales(D2, &["1,7,5"]);
        w.range(D1, D2).ends("ok").counts("fact_sale", [2, 2, 0]);
        w.has_sales(&["D1|1|10", "D2|1|5"]);
        w.has("select line_number, column_name from flatload_rejects", &["3|sold_on", "4|sold_on"]);
    });
}

#[test]
fn an_unreadable_date_in_a_many_day_source_is_rejected_not_filtered() {
    on_each_back_end(&Star { sale_path: "sales.csv", ..STAR }.only_fact(), |w| {
        w.sales_file("sales.csv", &["D1,1,7,10", "soon,2,7,20"])
            .refuses(D1)
            .says(&["line 3, column sold_on"]);
    });
}

#[test]
fn a_row_with_too_many_or_too_few_fields_never_loads() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10", "2,7,1,50", "3,7,30"]).refuses(D1).says(&["line 3"]);
        w.sales(D1, &["1,7,10", "2,7", "3,7,30"]).refuses(D1).says(&["line 3"]);
    });
}

const CARD: &str = "4111111111111111";

#[test]
fn a_column_that_the_table_does_not_read_is_neither_stored_nor_shown_nor_exported() {
    let file = Star { sales: "max_rejects = 9", ..STAR }.only_fact();
    on_each_back_end(&file, |w| {
        // From the third on, the rows are misshapen, and the card's number is in another column's place.
        let rows = format!(
            "D1,1,{CARD},7,10\nD1,2,{CARD},7,five\nD1,{CARD},7,1\nD1,{CARD},7,1\nD1,5,x,{CARD},7,1\n"
        );
        w.write("sales/D1.csv", &format!("sold_on,sale_id,card_number,tree_id,amount\n{rows}"));
        w.tries("run --date D1 --check").never_shows(CARD);
        w.does("run --date D1 --quiet")
            .counts("fact_sale", [1, 4, 0])
            .says(&["were rejected"])
            .never_shows(CARD);
        let list = w.does("rejects list").never_shows(CARD).json();
        assert_eq!(list["days"][0]["rows"][0]["cells"], json!([D1, "2", null, "7", "five"]));
        assert!(!w.all_that_is_stored().contains(CARD));

        w.does("rejects export fix.csv");
        assert_eq!(w.path("fix.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let exported = w.read("fix.csv");
        assert!(!exported.contains(CARD) && !exported.contains("card_number"), "{exported}");
        let last_id = exported.lines().last().unwrap().split(',').next().unwrap();
        let two_rows = exported.lines().take(2).collect::<Vec<_>>().join("\n").replace("\"five\"", "5");
        w.write("fix.csv", &format!("{two_rows}\n{last_id},,D1,5,7,1\n"));
        w.does("rejects retry fix.csv");
        w.has_sales(&["D1|1|10", "D1|2|5", "D1|5|1"]);
    });
}

#[test]
fn a_cell_that_was_not_kept_is_not_taken_for_null_once_the_table_reads_it() {
    let lenient = |more| Star { sales: more, ..STAR }.only_fact();
    on_each_back_end(&lenient("max_rejects = 9"), |w| {
        w.write("sales/D1.csv", "sold_on,sale_id,tree_id,amount,net\nD1,1,7,10,10\nD1,2,7,five,5\n");
        w.load(D1);
        w.write("flatload.toml", &lenient("max_rejects = 9, columns = { amount = 'net' }"));
        w.unchanged_by(|| w.tries("rejects retry"));
    });
}

#[test]
fn an_update_that_takes_a_loaded_fact_out_of_the_filter_is_rejected_and_no_other_is() {
    let sales =
        "mode = 'changes', operation = 'op', late_days = 3, filter = 'amount > 0', order_by = 'tree_id'";
    on_each_back_end(&Star { sales, ..CHANGES }.only_fact(), |w| {
        w.changes("D2_1", &["I,D2,1,7,10", "I,D2,2,7,0"]).load(D2);
        w.changes("D3_1", &["I,D3,3,7,5", "U,D2,1,7,0"]).refuses(D3).says(&["line 3", "out of the `filter`"]);
        // Rows that were never loaded, and one that leaves the filter before it is.
        w.changes("D3_1", &["I,D3,3,7,5", "U,D2,2,7,-1", "U,D1,9,7,0", "I,D3,4,7,8", "U,D3,4,8,0"]);
        w.load(D3).counts("fact_sale", [1, 0, 4]);
        w.has_sales(&["D2|1|10", "D3|3|5"]);
        let loads =
            "select business_day from flatload_loads where table_name = 'fact_sale' and state = 'published'";
        w.has(loads, &["D2", "D3"]);
        w.verifies();
    });
}

#[test]
fn a_change_without_a_mark_cannot_take_a_loaded_row_out_of_the_filter_either() {
    let sales = "mode = 'changes', operation = 'op', late_days = 1, filter = 'amount > 0'";
    on_each_back_end(&Star { sales, ..CHANGES }.only_fact(), |w| {
        w.changes("D1_1", &[",D1,1,7,10", ",D1,2,7,0"]).load(D1);
        w.changes("D2_1", &[",D1,1,7,0"]).refuses(D2).says(&["line 2", "out of the `filter`"]);
        w.changes("D2_1", &[",D1,2,7,-1", ",D2,3,7,5"]).load(D2);
        w.has_sales(&["D1|1|10", "D2|3|5"]);
    });
    // No change can take a row out of a filter on its key.
    let sales = "mode = 'changes', operation = 'op', late_days = 1, filter = 'sale_id < 100'";
    on_each_back_end(&Star { sales, ..CHANGES }.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,100,7,20"]).load(D1);
        w.changes("D3_1", &["U,D1,100,7,21", "I,D3,2,7,5"]).load(D3);
        w.has_sales(&["D1|1|10", "D3|2|5"]);
    });
}
