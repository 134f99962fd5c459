//! Facts that come before their member.

use crate::harness::*;

const INFERRING: Star = Star { missing: "infer", ..STAR };
const BY_NAME: &str = "
    [aggregate.agg_name]
    from = 'fact_sale'
    group_by = ['tree_sk.name']
    measures = { revenue = 'sum(amount)' }";

#[test]
fn a_placeholder_outlasts_snapshots_and_is_filled_in_place() {
    on_each_back_end(&(INFERRING.whole() + BY_NAME), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,8,10", "2,8,5"]).load(D1);
        w.trees(D2, &["7,oak"]).sales(D2, &["1,8,20"]).load(D2);
        w.has("select id, name, valid_from from dim_tree where flatload_inferred = 1", &["8|NULL|D1"]);
        let key = w.value("select tree_sk from dim_tree where id = 8");
        w.trees(D3, &["7,oak", "8,box"]).sales(D3, &["1,8,30"]).load(D3);
        assert_eq!(w.key_of("box"), key);
        w.has_versions(&["7|oak|D1|OPEN", "8|box|D1|OPEN"]);
        w.has("select sold_on, name, revenue from agg_name", &["D1|box|15", "D2|box|20", "D3|box|30"]);
        w.verifies();
        w.rollback();
        w.has("select sold_on, name, revenue from agg_name", &["D1|NULL|15", "D2|NULL|20"]);
        w.rollback();
        w.rollback();
        w.has_versions(&[]);
    });
}

#[test]
fn a_null_key_is_never_inferred() {
    on_each_back_end(&INFERRING.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,8,5", "2,,10"]).refuses(D1).says(&["line 3"]);
    });
}

#[test]
fn a_late_fact_makes_its_members_first_version_start_earlier() {
    on_each_back_end(&INFERRING.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,oak", "8,box"]).sales(D2, &["1,8,20"]).load(D2);
        w.sales(D1, &["1,8,10"]).load(D1);
        w.has_versions(&["7|oak|D1|OPEN", "8|box|D1|OPEN"]);
        w.has_sold(&["D1|1|box", "D2|1|box"]);
        w.verifies();
    });
}

#[test]
fn filling_a_placeholder_does_not_regroup_a_closed_day() {
    on_each_back_end(&(INFERRING.whole() + BY_NAME), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,8,10"]).load(D1);
        w.does("close --date D1");
        w.trees(D2, &["7,oak", "8,box"]).sales(D2, &["1,8,20"]).refuses(D2).says(&["flatload reopen"]);
        w.does("reopen --date D1");
        w.load(D2);
        w.does("close --date D1");
        w.is_refused("replay --from D2").says(&["flatload reopen"]);
    });
}

#[test]
fn a_rerun_that_keeps_the_facts_keeps_the_placeholder_of_a_member_that_was_left_out() {
    on_each_back_end(&Star { missing: "infer", ..CHANGES }.whole(), |w| {
        w.trees(D1, &["7,oak", "8,box"]).changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        w.trees(D2, &["8,box"]).changes("D2_1", &["I,D2,1,7,20"]).load(D2);
        w.trees(D2, &["8,yew"]).changes("D2_2", &["I,D2,2,7,1"]).load(D2);
        w.has_sold(&["D1|1|oak", "D2|1|NULL", "D2|2|NULL"]);
        w.trees(D2, &["7,elm", "8,box"]).load(D2);
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|OPEN", "8|box|D1|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|elm", "D2|2|elm"]);
        w.verifies();
    });
}
