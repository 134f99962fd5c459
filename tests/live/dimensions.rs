//! Types 1 and 2, both modes, and what counts as the same key or the same value.

use crate::harness::*;

#[test]
fn a_third_version_leaves_the_end_of_the_first_alone() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,oak"]).load(D1).classes("dim_tree", [1, 0, 0, 0]);
        w.trees(D2, &["7,elm"]).load(D2).classes("dim_tree", [0, 1, 0, 0]);
        w.trees(D3, &["7,ash"]).load(D3);
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|D3", "7|ash|D3|OPEN"]);
        w.has("select count(distinct tree_sk) from dim_tree", &["3"]);
    });
}

#[test]
fn a_deletion_is_recorded_once_and_a_member_that_returns_gets_a_new_version() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "8,elm"]).load(D1);
        w.trees(D2, &["8,elm"]).load(D2).classes("dim_tree", [0, 0, 1, 1]);
        w.trees(D3, &["8,elm"]).load(D3).classes("dim_tree", [0, 0, 0, 1]);
        w.trees(D4, &["7,oak", "8,elm"]).load(D4).classes("dim_tree", [1, 0, 0, 1]);
        w.has_versions(&["7|oak|D1|D2", "7|oak|D4|OPEN", "8|elm|D1|OPEN"]);
        w.has("select count(distinct tree_sk) from dim_tree", &["3"]);
    });
}

#[test]
fn a_changes_file_leaves_other_members_alone_and_may_be_empty() {
    on_each_back_end(&Star { trees: "mode = 'changes'", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "8,elm", "9,fir"]).load(D1);
        w.trees(D2, &["7,ash", "9,fir"]).load(D2).counts("dim_tree", [2, 0, 0]);
        w.trees(D3, &[]).load(D3).counts("dim_tree", [0, 0, 0]);
        w.has_versions(&["7|oak|D1|D2", "7|ash|D2|OPEN", "8|elm|D1|OPEN", "9|fir|D1|OPEN"]);
    });
}

#[test]
fn type_1_overwrites_under_the_same_key_and_keeps_absent_members() {
    for trees in ["mode = 'snapshot'", "mode = 'changes'"] {
        on_each_back_end(&Star { scd: 1, trees, ..STAR }.only_dimension(), |w| {
            w.trees(D1, &["7,oak", "8,elm"]).load(D1);
            let key = w.key_of("oak");
            w.trees(D2, &["7,ash", "9,fir"]).load(D2);
            w.has_members(&["7|ash", "8|elm", "9|fir"]);
            assert_eq!(w.key_of("ash"), key);
        });
    }
}

#[test]
fn null_equals_null_and_differs_from_any_value() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,", "8,", "9,oak"]).load(D1);
        w.trees(D2, &["7,\"\"", "8,oak", "9,"]).load(D2);
        w.has_versions(&["7|NULL|D1|OPEN", "8|NULL|D1|D2", "8|oak|D2|OPEN", "9|oak|D1|D2", "9|NULL|D2|OPEN"]);
    });
}

#[test]
fn another_spelling_of_the_same_number_is_not_a_change() {
    let file = STAR.only_dimension().replace("varchar(5)", "decimal(5,2)");
    on_each_back_end(&file, |w| {
        w.trees(D1, &["7,1.5", "8,0"]).load(D1);
        w.trees(D2, &["007,1.50", "8,-0.00"]).load(D2);
        w.has_versions(&["7|1.5|D1|OPEN", "8|0|D1|OPEN"]);
    });
}

#[test]
fn case_accents_and_trailing_spaces_count_in_keys_and_attributes() {
    let file = STAR.whole().replace("{ id = 'int'", "{ id = 'varchar(5)'");
    on_each_back_end(&file, |w| {
        w.trees(D1, &["k1,oak", "K1,elm", "k1 ,ash", "ķ1,fir"]).sales(D1, &["1,k1,10"]).load(D1);
        w.trees(D2, &["k1,Oak", "K1,élm", "k1 ,ash ", "ķ1,fir"]);
        w.sales(D2, &["1,k1,10", "2,K1,10", "3,k1 ,10", "4,ķ1,10"]).load(D2);
        w.has_versions(&[
            "k1|oak|D1|D2",
            "k1|Oak|D2|OPEN",
            "K1|elm|D1|D2",
            "K1|élm|D2|OPEN",
            "k1 |ash|D1|D2",
            "k1 |ash |D2|OPEN",
            "ķ1|fir|D1|OPEN",
        ]);
        w.has_sold(&["D1|1|oak", "D2|1|Oak", "D2|2|élm", "D2|3|ash ", "D2|4|fir"]);
    });
}

const PAIRS: &str = "
    [dimension.dim_pair]
    source = { path = '{date}.csv', max_rejects = 1 }
    key = ['a', 'b']
    surrogate_key = 'pair_sk'
    scd = 2
    columns = { a = 'varchar(5)', b = 'varchar(5)', x = 'varchar(5)', y = 'varchar(5)' }";

#[test]
fn values_that_join_to_the_same_text_are_different() {
    on_each_back_end(PAIRS, |w| {
        w.write("D1.csv", "a,b,x,y\n1,23,p,\n12,3,p,qr\n");
        w.write("D2.csv", "a,b,x,y\n1,23,,p\n12,3,pq,r\n");
        w.load(D1);
        w.load(D2);
        w.has(
            "select a, b, x, y, valid_to from dim_pair",
            &["1|23|p|NULL|D2", "1|23|NULL|p|OPEN", "12|3|p|qr|D2", "12|3|pq|r|OPEN"],
        );
    });
}

#[test]
fn a_null_in_a_compound_key_is_rejected_every_day() {
    on_each_back_end(PAIRS, |w| {
        for day in [D1, D2] {
            w.write(&format!("{day}.csv"), "a,b,x,y\n7,,p,q\n7,1,p,q\n");
            w.load(day).counts("dim_pair", [1, 1, 0]).says(&["line 2, column b"]);
        }
        w.has("select a, b, valid_from, valid_to from dim_pair", &["7|1|D1|OPEN"]);
    });
}

#[test]
fn a_rejected_snapshot_row_leaves_its_member_as_it_was() {
    on_each_back_end(&Star { trees: "max_rejects = 4", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["6,yew", "7,oak", "8,elm", "9,fir"]).load(D1);
        // A bad value and a repeated key.
        w.trees(D2, &["6,yew", "7,sequoia", "8,ash", "8,box"]).load(D2).counts("dim_tree", [1, 3, 0]);
        w.has_versions(&["6|yew|D1|OPEN", "7|oak|D1|OPEN", "8|elm|D1|OPEN", "9|fir|D1|D2"]);
    });
}

#[test]
fn an_empty_snapshot_closes_every_member_only_when_allowed() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,oak", "8,elm"]).load(D1);
        w.trees(D2, &[]).refuses(D2).says(&["--allow-empty"]);
        w.flatload(&["run", "--date", D2, "--allow-empty"]).ends("ok");
        w.has_versions(&["7|oak|D1|D2", "8|elm|D1|D2"]);
    });
}

#[test]
fn an_undated_file_is_applied_on_the_first_new_day_of_a_command() {
    on_each_back_end(&Star { tree_path: "trees/now.csv", ..STAR }.only_dimension(), |w| {
        w.trees("now", &["7,oak"]).range(D1, D2).ends("ok").counts("dim_tree", [1, 0, 0]);
        w.trees("now", &["7,elm"]).range(D2, D4).ends("ok");
        w.has_versions(&["7|oak|D1|D3", "7|elm|D3|OPEN"]);
        // With no new day, it goes to the latest.
        w.trees("now", &["7,ash"]).load(D4);
        w.has_versions(&["7|oak|D1|D3", "7|elm|D3|D4", "7|ash|D4|OPEN"]);
    });
}

#[test]
fn no_two_of_300_000_members_are_taken_for_one() {
    // It is the loader that tells members apart, so one server at a time will do.
    on_each(in_turn(&servers(), 1), |server| {
        let w = &Warehouse::new(server, &STAR.only_dimension());
        w.init();
        for (day, name) in [(D1, "oak"), (D2, "elm")] {
            let rows: String = (1..=300_000).map(|id| format!("{id},{name}\n")).collect();
            w.write(&format!("trees/{day}.csv"), &format!("id,name\n{rows}"));
            w.load(day).counts("dim_tree", [300_000, 0, 0]);
        }
        w.has(
            "select name, valid_from, valid_to, count(*), sum(id) from dim_tree
             group by name, valid_from, valid_to",
            &["oak|D1|D2|300000|45000150000", "elm|D2|OPEN|300000|45000150000"],
        );
        w.has("select count(distinct tree_sk) from dim_tree", &["600000"]);
    });
}
