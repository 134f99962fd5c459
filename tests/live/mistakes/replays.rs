//! A replay finds its refusals before it changes anything, and does not take the present for the past.

use crate::harness::*;

#[test]
fn max_deleted_is_found_before_anything_changes() {
    on_each_back_end(&Star { trees: "max_deleted = 1", ..STAR }.whole(), |w| {
        for day in [D1, D2, D3] {
            w.many_trees(day, 1..=4).sales(day, &["1,1,10"]);
        }
        w.does("run --from D1 --to D3");
        w.many_trees(D2, 1..=2).is_refused("replay --from D1").says(&["close 2 of 4 members"]);
        w.many_trees(D2, 1..=3).does("replay --from D1");
    });
}

#[test]
fn so_is_a_change_for_a_member_that_is_not_there() {
    for scd in [1, 2] {
        let star = Star { scd, trees: "mode = 'changes', operation = 'op'", ..STAR };
        on_each_back_end(&star.only_dimension(), |w| {
            let write =
                |day: &str, rows: &str| w.write(&format!("trees/{day}.csv"), &format!("op,id,name\n{rows}"));
            write(D1, "I,1,oak\n");
            write(D2, "I,2,elm\n");
            write(D3, "U,1,ash\nD,2,\n");
            w.does("run --from D1 --to D3");
            write(D2, "");
            w.is_refused("replay --from D2").says(&["is the key of no row"]);
            write(D2, "I,2,fir\n");
            w.does("replay --from D2");
        });
    }
}

#[test]
fn so_is_a_change_for_a_row_that_is_not_there() {
    for key in ["['sale_id']", "['sale_id', 'tree_sk']"] {
        on_each_back_end(&CHANGES.whole().replace("key = ['sale_id']", &format!("key = {key}")), |w| {
            for day in [D1, D2, D3] {
                w.trees(day, &["1,oak"]);
            }
            w.changes("D1_1", &["I,D1,1,1,10"]).changes("D2_1", &["I,D1,2,1,20", "I,D2,1,1,5"]);
            w.changes("D3_1", &["D,D1,1,1,", "U,D1,2,1,21", "U,D2,1,1,6"]).does("run --from D1 --to D3");
            for rows in [["I,D2,1,1,5"], ["I,D1,2,1,20"]] {
                w.changes("D2_1", &rows).is_refused("replay --from D2").says(&["is the key of no row"]);
            }
            w.changes("D2_1", &["I,D1,2,1,0", "I,D2,1,1,0"]).does("replay --from D2");
            w.has_sales(&["D1|2|21", "D2|1|6"]);
        });
    }
}

#[test]
fn so_is_a_late_row_without_its_member() {
    on_each_back_end(&CHANGES.whole(), |w| {
        w.trees(D1, &["1,oak"]).trees(D2, &["1,oak", "2,elm"]).trees(D3, &["1,oak", "2,elm"]);
        w.changes("D1_1", &[])
            .changes("D2_1", &[])
            .changes("D3_1", &["I,D2,1,2,10"])
            .does("run --from D1 --to D3");
        w.trees(D2, &["1,oak"])
            .is_refused("replay --from D2")
            .says(&[&format!("no member of dim_tree on {D2}")]);
        w.changes("D3_1", &["I,D1,1,2,10"]).is_refused("replay --from D2").says(&[&format!("on {D1}")]);
    });
}

#[test]
fn so_are_keys_that_turn_out_equal() {
    let file =
        Star { scd: 1, missing: "unknown", ..STAR }.whole().replace("key = ['sale_id']", "key = ['tree_sk']");
    on_each_back_end(&file.replace("'tree_sk'\n", "{ name = 'tree_sk', value = 'id % 10' }\n"), |w| {
        w.trees(D1, &["1,oak"]).sales(D1, &["1,1,10"]).trees(D2, &["2,elm"]).sales(D2, &["1,2,10", "2,3,20"]);
        w.does("run --from D1 --to D2");
        w.trees(D2, &["4,elm"])
            .is_refused("replay --from D1")
            .says(&["2 of 2 rows", "unknown members share one key"]);
        w.trees(D2, &["2,elm", "11,fir"])
            .is_refused("replay --from D1")
            .says(&["would share the surrogate key 1"]);
    });
}

fn with_queried_trees(query: &str, test: impl Fn(&Warehouse) + Sync) {
    let file = STAR.whole().replace("path = 'trees/{date}.csv'", &format!("query = '{query}'"));
    on_each_back_end(&file, |w| {
        w.execute("create table nursery (id int, name varchar(5), planted date)");
        w.execute("insert into nursery values (1, 'oak', date '2024-01-01')");
        w.sales(D1, &["1,1,10"]).load(D1);
        w.execute("update nursery set name = 'elm'");
        w.sales(D2, &["1,1,20"]).load(D2);
        test(w);
    });
}

#[test]
fn history_is_not_rewritten_from_the_answer_of_today() {
    with_queried_trees("select id, name from nursery where planted <= :from", |w| {
        w.is_refused("replay --from D1").says(&["does not answer for", D1, "--trust-queries"]);
        // It still gives this day as it was.
        w.does("replay --from D2");
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
        w.does("replay --from D1 --trust-queries");
        w.has_sold(&["D1|1|elm", "D2|1|elm"]);
    });
}

#[test]
fn a_replay_that_could_mend_nothing_says_so() {
    with_queried_trees("select id, name from nursery", |w| {
        w.is_refused("replay --from D1")
            .says(&["a replay cannot mend it", &format!("flatload run --date {D2}")]);
        w.sales(D1, &["1,1,11"])
            .does("replay --from D1 --quiet")
            .says(&["warning: dim_tree is not replayed"]);
        w.has_sales(&["D1|1|11", "D2|1|20"]);
    });
}

#[test]
fn as_it_does_for_a_corrected_file_without_a_date() {
    on_each_back_end(&Star { tree_path: "trees/now.csv", ..STAR }.whole(), |w| {
        w.trees("now", &["1,oka"])
            .sales(D1, &["1,1,10"])
            .sales(D2, &["1,1,20"])
            .does("run --from D1 --to D2");
        w.trees("now", &["1,oak"]).is_refused("replay --from D1").says(&["a replay cannot mend it"]);
    });
}

#[test]
fn an_update_that_takes_a_row_out_of_the_filter_is_found_before_anything_changes() {
    let sales = "mode = 'changes', operation = 'op', late_days = 1, filter = 'amount > 0'";
    on_each_back_end(&Star { sales, ..CHANGES }.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).changes("D2_1", &["I,D2,2,7,0"]);
        w.changes("D3_1", &["I,D3,3,7,5", "U,D2,2,7,-1"]).does("run --from D1 --to D3");
        w.changes("D2_1", &["I,D2,2,7,20"]).is_refused("replay --from D2").says(&["out of the `filter`"]);
        // One that is too late to be compared with its day is rejected as well.
        w.changes("D4_1", &["U,D1,1,7,0"]).is_refused("run --date D4").says(&["raise `late_days`"]);
    });
    let trees = "mode = 'changes', operation = 'op', filter = \"name <> 'gone'\"";
    on_each_back_end(&Star { trees, ..STAR }.only_dimension(), |w| {
        w.write("trees/D1.csv", "op,id,name\nI,1,oak\n");
        w.write("trees/D2.csv", "op,id,name\nU,2,gone\n");
        w.does("run --from D1 --to D2");
        w.write("trees/D1.csv", "op,id,name\nI,1,oak\nI,2,elm\n");
        w.is_refused("replay --from D1").says(&["out of the `filter`"]);
    });
}
