//! Input that is sent twice, cut short, or sent in the wrong order, and rejects that must not touch their neighbours.

use crate::harness::*;

fn keyless(keys: &str) -> String {
    Star { sale_path: "sales/{date}_*.csv", sales: keys, ..STAR }.only_fact().replace("key = ['sale_id']", "")
}

fn deliver_twice(w: &Warehouse) {
    w.sales_file("sales/D1_0417.csv", &["D1,1,1,10", "D1,2,1,20", "D1,3,1,300"]);
    w.sales_file("sales/D1_0930.csv", &["D1,1,1,10", "D1,2,1,20", "D1,3,1,30"]);
}

#[test]
fn a_delivery_and_its_resend_do_not_both_load() {
    on_each_back_end(&keyless(""), |w| {
        deliver_twice(w);
        w.refuses(D1).says(&["_0930.csv largely repeats the rows of", "_0417.csv", "`pick`"]);
        // So too where a spreadsheet has saved the resend in its own way.
        w.write(
            "sales/D1_0930.csv",
            "sold_on;sale_id;tree_id;amount\r\n\"D1\";3;1;30\r\n\"D1\";2;1;20\r\n\"D1\";1;1;10\r\n",
        );
        w.refuses(D1).says(&["`pick`"]);
        w.write("flatload.toml", &keyless("pick = 'all'"));
        w.load(D1);
        w.has_totals(&["D1|390|6"]);
    });
}

#[test]
fn the_newest_file_replaces_those_before_it() {
    on_each_back_end(&keyless("pick = 'newest'"), |w| {
        deliver_twice(w);
        w.load(D1);
        w.has_totals(&["D1|60|3"]);
        w.sales_file("sales/D1_10000.csv", &["D1,1,1,11"]).does("run --missing");
        w.has_totals(&["D1|11|1"]);
        w.does("replay --from D1");
        w.has_totals(&["D1|11|1"]);
        // With the newest archived, an older one would come back.
        w.remove("sales/D1_10000.csv");
        w.refuses(D1).says(&["_10000.csv"]);
    });
}

#[test]
fn a_resend_is_found_behind_a_query_too() {
    on_each_back_end(super::TILLS_BEHIND_A_QUERY, |w| {
        deliver_twice(w);
        w.refuses(D1).says(&["`pick`"]);
    });
}

#[test]
fn a_snapshot_that_is_cut_short_closes_nobody() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.many_trees(D1, 1..=10_000).load(D1);
        w.many_trees(D2, 1..=3).refuses(D2).says(&[
            "9997 of 10000 members",
            "`max_deleted`",
            "--ignore-bounds",
        ]);
        w.is_refused("run --date D2 --check");
        // A rerun of the first day closes nothing, but would take the members back.
        w.many_trees(D1, 1..=3).refuses(D1).says(&["leave 3 of the 10000 members"]);
        w.many_trees(D2, 1..=8_000).load(D2);
        w.many_trees(D3, 1..=100).does("run --date D3 --ignore-bounds");
        // A small table is left alone.
        w.many_trees(D4, 1..=3).load(D4).classes("dim_tree", [0, 0, 97, 3]);
    });
}

#[test]
fn a_file_that_lacks_its_usual_line_end_is_refused() {
    on_each_back_end(&STAR.only_fact(), |w| {
        let cut = |day: &str| {
            w.write(&format!("sales/{day}.csv"), &format!("sold_on,sale_id,tree_id,amount\n{day},1,1,19"))
        };
        w.sales(D1, &["1,1,19.99"]);
        cut(D2);
        w.range(D1, D2).ends("refused").says(&["ends without the line end", "--ignore-bounds"]);
        w.refuses(D2);
        cut(D1);
        w.refuses(D1);
        w.has_sales(&["D1|1|19.99"]);
        // A sender who stops writing line ends is accepted once.
        w.does("run --date D2 --ignore-bounds");
        cut(D3);
        w.load(D3);
    });
}

#[test]
fn so_is_a_dimension_in_fixed_width() {
    on_each_back_end(&Star { trees: "widths = { id = 2, name = 5 }", ..STAR }.only_dimension(), |w| {
        w.write("trees/D1.csv", "1 oak  \n2 maple\n");
        w.load(D1);
        w.write("trees/D2.csv", "1 oak  \n2 maple");
        w.refuses(D2).says(&["ends without the line end"]);
    });
}

#[test]
fn changes_that_are_sent_as_a_b_a_end_as_a() {
    for (sale_path, name) in [("sales/{date}_*.csv", "D1_1"), ("sales/changes.csv", "changes")] {
        on_each_back_end(&Star { sale_path, ..CHANGES }.only_fact(), |w| {
            for amount in ["10", "99", "10"] {
                w.changes(name, &[&format!("I,D1,1,1,{amount}")]).load(D1);
                w.has_sales(&[&format!("D1|1|{amount}")]);
            }
            w.load(D1).notes("applied already");
            // The file no longer shows all that was applied.
            w.is_refused("replay --from D1").says(&["other content too", "--drop-corrections"]);
        });
    }
}

#[test]
fn a_late_file_of_changes_does_not_overwrite_a_newer_one() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_3", &["I,D1,1,1,30"]).load(D1);
        w.changes("D1_1", &["I,D1,2,1,5"]).load(D1);
        w.changes("D1_2", &["I,D1,1,1,20"]).refuses(D1).says(&["changes the same rows", "flatload replay"]);
        w.does("replay --from D1");
        w.has_sales(&["D1|1|30", "D1|2|5"]);
    });
}

#[test]
fn a_snapshot_row_with_a_doubtful_key_closes_nobody() {
    for strategy in ["exchange", "textbook"] {
        let file = Star { trees: "max_rejects = 1", ..STAR }
            .whole()
            .replace("id = 'int', name", "id = { type = 'int', map = { a = 1, b = 2, c = 3 } }, name");
        on_each_back_end(&with_strategy(&file, strategy), |w| {
            w.trees(D1, &["a,oak", "b,elm", "c,fir"]).sales(D1, &["1,1,1"]).load(D1);
            // The key is unmapped, or empty, or a lost line end has hidden it in another row.
            for rows in [["a,oak", "B,elm"], ["a,oak", ",elm"], ["a,oak", "c,firb,elm"]] {
                w.trees(D2, &rows).sales(D2, &["1,2,1"]);
                w.does("run --date D2 --quiet").says(&["warning: dim_tree: no member is closed"]);
                w.has_versions(&["1|oak|D1|OPEN", "2|elm|D1|OPEN", "3|fir|D1|OPEN"]);
            }
            // A row that is rejected for another reason speaks for its own member alone.
            w.trees(D2, &["a,oak", "b,too long"]).load(D2);
            w.has_versions(&["1|oak|D1|OPEN", "2|elm|D1|OPEN", "3|fir|D1|D2"]);
        });
    }
}

#[test]
fn a_duplicate_whose_order_is_unreadable_takes_its_twins_along() {
    let file =
        Star { sales: "max_rejects = 9, order_by = { from = 'seq', type = 'int' }", ..STAR }.only_fact();
    on_each_back_end(&file, |w| {
        let rows = ["1,10,1", "1,11,two", "2,20,1", "2,21,", "3,30,2", "3,31,1,surplus", "4,40,1", "4,41,2"];
        let rows: String = rows.iter().map(|row| format!("D1,1,{row}\n")).collect();
        w.write("sales/D1.csv", &format!("sold_on,tree_id,sale_id,amount,seq\n{rows}"));
        w.load(D1).counts("fact_sale", [1, 6, 1]);
        w.has_sales(&["D1|4|41"]);
    });
}
