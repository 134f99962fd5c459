//! Facts that come as files of changes, and delete marks in dimensions.

use crate::harness::*;

#[test]
fn rows_of_several_days_are_applied_by_key_and_counted() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", ",D1,2,7,20", "insert,D1,3,7,30", "i,D1,4,7,40"]).load(D1);
        w.changes("D2_1", &["U,D1,1,7,11", "D,D1,2,,", "u,D1,3,7,30", "I,D1,5,7,1", "I,D2,1,7,5"]);
        w.load(D2).classes("fact_sale", [2, 1, 1, 1]);
        w.has_sales(&["D1|1|11", "D1|3|30", "D1|4|40", "D1|5|1", "D2|1|5"]);
        w.has_totals(&["D1|82|4", "D2|5|1"]);
        w.verifies();
        w.rollback();
        w.has_totals(&["D1|100|4"]);
    });
}

#[test]
fn each_file_of_a_day_is_applied_once_in_the_order_of_its_number() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_2", &["I,D1,1,7,10", "I,D1,2,7,20"]).changes("D1_10", &["D,D1,2,,"]).load(D1);
        w.has_sales(&["D1|1|10"]);
        w.unchanged_by(|| w.load(D1));
        w.changes("D1_11", &["U,D1,1,7,12"]).load(D1).classes("fact_sale", [0, 1, 0, 0]);
        w.changes("D1_12", &["I,D1,3,7,1"]).does("run --missing --from D1 --to D2");
        w.has_totals(&["D1|13|2"]);
    });
}

#[test]
fn running_an_old_day_again_keeps_its_later_corrections() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20", "I,D1,3,7,30"]).load(D1);
        w.changes("D2_1", &["U,D1,1,7,11", "D,D1,2,,"]).load(D2);
        w.unchanged_by(|| w.load(D1));
        w.changes("D1_1", &["I,D1,1,7,15", "I,D1,2,7,25", "I,D1,3,7,35"]).load(D1).notes("later");
        w.has_sales(&["D1|1|11", "D1|3|35"]);
        w.unchanged_by(|| w.does("replay --from D1 --drop-corrections"));

        w.write("flatload.toml", &STAR.only_fact());
        w.sales(D1, &["1,7,1"]).refuses(D1).says(&["--drop-corrections"]);
        w.does("run --date D1 --drop-corrections");
        w.has_totals(&["D1|1|1"]);
    });
}

#[test]
fn a_replay_takes_back_the_corrections_that_reached_earlier_days() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20"]).load(D1);
        w.changes("D2_1", &["U,D1,1,7,11", "D,D1,2,,", "I,D1,3,7,1"]).load(D2);
        w.changes("D2_1", &["I,D2,1,7,5"]).does("replay --from D2");
        w.has_sales(&["D1|1|10", "D1|2|20", "D2|1|5"]);
        w.verifies();
    });
}

#[test]
fn a_bad_change_refuses_its_whole_file() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D2_1", &["I,D2,1,7,10"]).load(D2);
        for (row, reason) in [
            ("U,D2,9,7,1", "flatload run"),
            ("D,D2,9,,", "flatload run"),
            ("I,D1,9,7,1", "late_days"),
            ("I,2024-03-09,9,7,1", "2024-03-09"),
            ("X,D2,9,7,1", "op"),
        ] {
            w.changes("D5_1", &["I,D5,1,7,5", "U,D2,1,7,11", row]).refuses(D5).says(&["line 4", reason]);
        }
        w.changes("D5_1", &["I,D5,1,7,5", "U,D2,1,7,11"]).load(D5);
        w.has_totals(&["D2|11|1", "D5|5|1"]);
    });
}

#[test]
fn the_highest_order_by_wins_and_a_tie_is_rejected() {
    let file = Star { sales: "order_by = { from = 'seq', type = 'int' }", ..STAR }.only_fact();
    on_each_back_end(&file, |w| {
        let write = |rows| w.write("sales/D1.csv", &format!("seq,sold_on,sale_id,tree_id,amount\n{rows}"));
        write("10,D1,1,7,10\n9,D1,1,7,9\n1,D1,2,7,1\n");
        w.load(D1).counts("fact_sale", [2, 0, 1]);
        w.has_sales(&["D1|1|10", "D1|2|1"]);
        write("10,D1,1,7,10\n10,D1,1,7,9\n");
        w.refuses(D1).says(&["duplicate key", "`order_by` does not tell"]);
    });
}

#[test]
fn a_header_alone_means_no_changes_but_a_blank_file_is_refused() {
    on_each_back_end(&Star { trees: "mode = 'changes'", ..CHANGES }.whole(), |w| {
        w.trees(D1, &["7,oak"]).changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        for blank in ["trees/D2.csv", "sales/D2_1.csv"] {
            w.trees(D2, &[]).changes("D2_1", &[]).write(blank, "\r\n");
            w.refuses(D2).says(&[&blank.replace("D2", D2), "has no rows"]);
        }
        w.changes("D2_1", &[]).load(D2);
        w.has_sold(&["D1|1|oak"]);
    });
}

#[test]
fn a_late_row_points_at_the_version_of_its_own_day() {
    on_each_back_end(&CHANGES.whole(), |w| {
        w.trees(D1, &["7,oak"]).changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).changes("D2_1", &["I,D1,2,7,20", "I,D2,1,7,30"]).load(D2);
        w.has_sold(&["D1|1|oak", "D1|2|oak", "D2|1|elm"]);
    });
}

#[test]
fn new_members_go_first_facts_next_and_deletions_last() {
    on_each_back_end(&Star { trees: "mode = 'changes', operation = 'op'", ..STAR }.whole(), |w| {
        let trees = |day, rows| w.write(&format!("trees/{day}.csv"), &format!("op,id,name\n{rows}"));
        trees(D1, "I,7,oak\n");
        w.sales(D1, &["1,7,10"]).load(D1);
        trees(D2, "D,7,\nU,8,box\n");
        w.sales(D2, &["1,7,20", "2,8,30"]).refuses(D2).says(&["line 3"]);
        trees(D2, "D,7,\nI,8,box\n");
        w.load(D2).classes("dim_tree", [1, 0, 1, 0]);
        w.has_versions(&["7|oak|D1|D2", "8|box|D2|OPEN"]);
        trees(D3, "");
        w.sales(D3, &["1,7,1"]).refuses(D3);
        w.sales(D3, &["1,8,1"]).load(D3);
        w.load(D2);
        w.has_sold(&["D1|1|oak", "D2|1|oak", "D2|2|box", "D3|1|box"]);
        w.verifies();
    });
}

#[test]
fn a_rollback_of_several_files_gives_a_member_its_old_name_back() {
    on_each_back_end(&Star { scd: 1, ..CHANGES }.whole(), |w| {
        w.trees(D1, &["7,oak"]).changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).changes("D2_1", &["I,D2,1,7,1"]).changes("D2_2", &["I,D2,2,7,2"]).load(D2);
        w.rollback();
        w.has_sold(&["D1|1|oak"]);
    });
}

#[test]
fn catching_up_applies_a_file_that_came_after_a_later_day() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).changes("D2_1", &["I,D2,1,7,20"]).does("run --missing");
        w.changes("D1_2", &["I,D1,2,7,1"]).does("run --missing").notes("2024-03-04: loaded again");
        w.does("run --missing").never_shows("loaded again");
        w.has_totals(&["D1|11|2", "D2|20|1"]);
    });
}

#[test]
fn a_delete_mark_that_becomes_a_change_leaves_no_fact_on_the_old_version() {
    on_each_back_end(&Star { trees: "mode = 'changes', operation = 'op'", ..CHANGES }.whole(), |w| {
        for (day, row) in [(D1, "I,7,oak"), (D2, "D,7,")] {
            w.write(&format!("trees/{day}.csv"), &format!("op,id,name\n{row}\n"));
            w.changes(&format!("{day}_1"), &[&format!("I,{day},1,7,10")]).load(day);
        }
        w.write("trees/D2.csv", "op,id,name\nU,7,elm\n");
        w.refuses(D2).says(&["flatload replay --from"]);
        w.does("replay --from D2");
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
    });
}

#[test]
fn an_update_or_a_delete_may_follow_its_insert_in_one_file() {
    let marked = "mode = 'changes', operation = 'op', order_by = { from = 'seq', type = 'int' }";
    on_each_back_end(&Star { trees: marked, sales: marked, ..STAR }.whole(), |w| {
        w.write("trees/D1.csv", "op,seq,id,name\nI,1,7,oka\nU,3,7,oak\nU,2,7,ok\nI,1,8,box\nD,2,8,\n");
        let sales =
            "op,seq,sold_on,sale_id,tree_id,amount\nI,1,D1,1,7,1\nU,2,D1,1,7,10\nD,4,D1,2,,\nI,3,D1,2,7,5\n";
        w.write("sales/D1.csv", &format!("{sales}U,5,D1,3,7,1\nU,6,D1,3,7,2\n"));
        w.refuses(D1).says(&["line 7", "no row"]);
        w.write("sales/D1.csv", sales);
        w.load(D1).counts("fact_sale", [2, 0, 2]);
        w.has_members(&["7|oak"]);
        w.has_sales(&["D1|1|10"]);
    });
}

#[test]
fn a_day_is_incomplete_while_one_of_its_files_is_refused() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        let status = "select status from flatload_days where table_name = 'fact_sale'";
        w.changes("D1_1", &["I,D1,1,7,10"])
            .changes("D1_2", &["I,D1,2,7,x"])
            .tries("run --date D1")
            .ends("refused");
        w.has(status, &["incomplete"]);
        w.changes("D1_2", &["I,D1,2,7,1"]).load(D1);
        w.has(status, &["complete"]);
    });
}

#[test]
fn files_that_come_out_of_order_name_the_replay_that_orders_them() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).changes("D1_3", &["U,D1,1,7,13"]).load(D1).never_shows("replay");
        w.changes("D1_2", &["U,D1,1,7,12"]).refuses(D1).says(&["replay --from 2024-03-04"]);
        w.does("replay --from D1");
        w.has_sales(&["D1|1|13"]);
        w.changes("D1_3", &[]).does("replay --from D1");
        w.has_sales(&["D1|1|12"]);
    });
}

/// Aggregates whose groups follow from the changes, may depend on the other facts, and always do.
const AGGREGATES: &str = "
    [aggregate.agg_range]
    from = 'fact_sale'
    group_by = ['tree_sk']
    measures = { low = 'min(amount)', high = 'max(amount)' }
    [aggregate.agg_mean]
    from = 'fact_sale'
    measures = { mean = 'avg(amount)' }
    [aggregate.agg_amount]
    from = 'fact_sale'
    group_by = ['amount']
    measures = { sales = 'count(*)' }";

fn by_key(file: &str, test: impl Fn(&Warehouse) + Sync) {
    on_each_server_before_init(&with_strategy(&format!("rollback_depth = 9\n{file}"), "by-key.toml"), |w| {
        w.write("by-key.toml", "publish.changes = 'by-key'");
        test(w.init());
    });
}

#[test]
fn changes_by_key_do_not_count_on_the_rows_of_a_table_that_was_emptied_or_made_anew() {
    by_key(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20"]).load(D1);
        w.execute("delete from agg_sale");
        w.changes("D2_1", &["I,D1,3,7,1"]).load(D2);
        w.has_totals(&["D1|31|3"]);
        w.execute("drop table agg_sale");
        w.init().changes("D3_1", &["I,D1,4,7,1"]).load(D3);
        w.has_totals(&["D1|32|4"]);
        w.execute("delete from fact_sale");
        w.changes("D4_1", &["I,D1,5,7,5"]).load(D4);
        w.has_totals(&["D1|5|1"]);
        w.verifies();
    });
}

/// `table|first_day|method` of the newest run's swaps of facts and aggregates.
#[track_caller]
fn has_swaps(w: &Warehouse, expected: &[&str]) {
    let newest = "run_id = (select max(run_id) from flatload_swaps) and method <> 'dimension'";
    w.has(&format!("select table_name, first_day, method from flatload_swaps where {newest}"), expected);
}

#[track_caller]
fn aggregates_follow(w: &Warehouse) {
    for (table, columns, groups, measures) in [
        ("agg_sale", "tree_sk, revenue, sales", "tree_sk", "sum(amount), count(*)"),
        ("agg_range", "tree_sk, low, high", "tree_sk", "min(amount), max(amount)"),
        ("agg_amount", "amount, sales", "amount", "count(*)"),
    ] {
        let expected = w
            .rows(&format!("select sold_on, {groups}, {measures} from fact_sale group by sold_on, {groups}"));
        w.has(&format!("select sold_on, {columns} from {table}"), &borrowed(&expected));
    }
    let means = w.rows("select sold_on, round(avg(amount), 6) from fact_sale group by sold_on");
    w.has("select sold_on, mean from agg_mean", &borrowed(&means));
    w.verifies();
}

#[test]
fn changes_by_key_keep_every_aggregate_right_and_are_rolled_back_one_by_one() {
    by_key(&(CHANGES.whole() + AGGREGATES), |w| {
        w.trees(D1, &["7,oak", "8,elm", "9,ash"]);
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20", "I,D1,3,7,30", "I,D1,4,8,5", "I,D1,5,8,"]).load(D1);
        let files: [(&[&str], _); 5] = [
            (&["U,D1,2,7,25", "I,D1,6,9,1"], ["patch", "patch"]),
            // The greatest amount goes, and then a group's only one that is not NULL.
            (&["U,D1,3,7,11"], ["patch", "replace"]),
            (&["D,D1,4,,"], ["replace", "replace"]),
            (&["U,D1,3,7,12", "U,D1,1,7,9"], ["patch", "patch"]),
            (&["D,D1,1,,", "D,D1,2,,", "D,D1,3,,", "D,D1,5,,", "D,D1,6,,"], ["patch", "replace"]),
        ];
        let mut before = Vec::new();
        for (number, (rows, [sums, ranges])) in (2..).zip(files) {
            before.push(w.contents());
            w.changes(&format!("D1_{number}"), rows).load(D1);
            let (sums, ranges) = (format!("agg_sale|D1|{sums}"), format!("agg_range|D1|{ranges}"));
            has_swaps(
                w,
                &["fact_sale|D1|patch", &sums, &ranges, "agg_mean|D1|replace", "agg_amount|D1|replace"],
            );
            aggregates_follow(w);
        }
        w.has_sales(&[]);
        while let Some(contents) = before.pop() {
            w.rollback();
            assert_eq!(w.contents(), contents);
            w.verifies();
        }
    });
}

#[test]
fn a_day_that_is_staged_whole_does_not_take_the_partition_of_a_patched_one() {
    by_key(&Star { partition: "month", trees: "mode = 'changes'", ..CHANGES }.whole(), |w| {
        w.trees(D1, &["7,oak"]).trees(D2, &[]).trees(D3, &[]);
        w.changes("D2_1", &["I,D2,1,7,1"]).changes("D1_1", &[]).range(D1, D2).ends("ok");
        w.unchanged_by(|| {
            let mut rows: Vec<_> =
                (1..=9).flat_map(|id| [D1, D3].map(|day| format!("I,{day},{id},7,1"))).collect();
            rows.push("U,D2,1,7,5".into());
            w.changes("D3_1", &borrowed(&rows)).load(D3);
            w.has(
                "select method from flatload_swaps where table_name = 'fact_sale' and run_id = 2",
                &["patch", "replace", "replace"],
            );
            w.has_totals(&["D1|9|9", "D2|5|1", "D3|9|9"]);
            w.verifies();
            w.rollback();
        });
    });
}

#[test]
fn an_aggregate_that_has_missed_changes_or_has_other_measures_is_grouped_again() {
    by_key(&CHANGES.whole(), |w| {
        let file = w.read("flatload.toml");
        w.trees(D1, &["7,oak"]).changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20"]).load(D1);
        w.write("flatload.toml", file.split("[aggregate").next().unwrap());
        w.changes("D1_2", &["U,D1,1,7,11"]).load(D1);
        w.write("flatload.toml", &file);
        w.changes("D1_3", &["U,D1,2,7,22"]).load(D1);
        w.has_totals(&["D1|33|2"]);
        w.write("flatload.toml", &file.replace("count(*)", "count(amount)"));
        w.changes("D1_4", &["I,D1,3,7,"]).load(D1);
        has_swaps(w, &["fact_sale|D1|patch", "agg_sale|D1|replace"]);
        w.verifies();
    });
}

#[test]
fn many_changes_by_key_find_their_rows_by_any_kind_of_date() {
    for (kind, time) in [("'timestamp'", " 08:30:00"), ("'yyyymmdd'", "")] {
        let file = CHANGES.only_fact().replace("sold_on = 'date'", &format!("sold_on = {kind}"));
        by_key(&file, |w| {
            let day = if time.is_empty() { D1.replace('-', "") } else { format!("{D1}{time}") };
            let rows = |step, amount| -> Vec<_> {
                (0..1200).step_by(step).map(|id| format!("I,{day},{id},7,{amount}")).collect()
            };
            w.changes("D1_1", &borrowed(&rows(1, 1))).load(D1);
            w.unchanged_by(|| {
                let later: Vec<_> = rows(2, 3).iter().map(|row| row.replace("08:30", "17:45")).collect();
                w.changes("D1_2", &borrowed(&later)).load(D1);
                w.has("select count(*) from flatload_swaps where method = 'patch'", &["2"]);
                w.has("select revenue, sales from agg_sale", &["2400|1200"]);
                w.verifies();
                w.rollback();
            });
        });
    }
}

#[test]
fn changes_by_key_do_not_hide_from_verify_what_others_have_done_to_the_day() {
    by_key(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10", "I,D1,2,7,20"]).load(D1);
        w.execute("update fact_sale set amount = 21 where sale_id = 2");
        w.changes("D1_2", &["U,D1,1,7,11"]).load(D1);
        assert_ne!(w.tries("verify --all").code, Some(0));
        w.execute("update fact_sale set amount = 20 where sale_id = 2");
        w.verifies();
    });
}
