//! How facts find their surrogate keys.

use crate::harness::*;

#[test]
fn a_fact_points_at_the_version_valid_on_its_day() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak", "8,fir"]).sales(D1, &["1,7,10", "2,8,20"]).load(D1);
        w.trees(D2, &["7,elm", "8,fir", "9,ash"]).sales(D2, &["1,7,1", "2,8,2", "3,9,3"]).load(D2);
        w.has_sold(&["D1|1|oak", "D1|2|fir", "D2|1|elm", "D2|2|fir", "D2|3|ash"]);
    });
}

/// On the second day, sales 2 to 4 name a closed member, one never seen, and none.
fn load_sales_of_missing_members(w: &Warehouse) -> crate::common::Outcome {
    w.trees(D1, &["7,oak", "8,elm"]).sales(D1, &["1,8,10"]).load(D1);
    w.trees(D2, &["7,oak"]).sales(D2, &["1,7,1", "2,8,2", "3,9,3", "4,,4"]).load(D2)
}

#[test]
fn a_missing_member_rejects_the_row_by_default() {
    on_each_back_end(&Star { sales: "max_rejects = 3", ..STAR }.whole(), |w| {
        load_sales_of_missing_members(w)
            .counts("fact_sale", [1, 3, 0])
            .says(&["line 4", "\"9\"", "dim_tree"]);
        w.has_sold(&["D1|1|elm", "D2|1|oak"]);
        w.has("select line_number from flatload_rejects", &["3", "4", "5"]);
        w.has("select count(*) from dim_tree where tree_sk = -1", &["0"]);
    });
}

#[test]
fn a_missing_member_can_be_the_unknown_one_which_no_snapshot_closes() {
    on_each_back_end(&Star { missing: "unknown", ..STAR }.whole(), |w| {
        load_sales_of_missing_members(w).counts("fact_sale", [4, 0, 0]);
        w.has("select sale_id from fact_sale where tree_sk = -1", &["2", "3", "4"]);
        w.has("select id, name, valid_to from dim_tree where tree_sk = -1", &["NULL|NULL|OPEN"]);
        w.has("select sold_on, revenue from agg_sale where tree_sk = -1", &["D2|9"]);
    });
}

#[test]
fn a_type_1_member_absent_from_the_snapshot_is_still_found() {
    on_each_back_end(&Star { scd: 1, sales: "max_rejects = 2", ..STAR }.whole(), |w| {
        load_sales_of_missing_members(w).counts("fact_sale", [2, 2, 0]);
        w.has_sold(&["D1|1|elm", "D2|1|oak", "D2|2|elm"]);
    });
}

#[test]
fn a_compound_lookup_matches_every_part_in_order() {
    let file = "
        [dimension.dim_shelf]
        source = { path = 'shelves.csv' }
        key = ['aisle', 'slot']
        surrogate_key = 'shelf_sk'
        scd = 1
        columns = { aisle = 'int', slot = 'int', name = 'varchar(9)' }

        [fact.fact_pick]
        source = { path = 'picks.csv' }
        date = 'picked_on'
        [fact.fact_pick.columns]
        picked_on = 'date'
        pick_id = 'int'
        shelf_sk = { lookup = 'dim_shelf', on = ['Lane', 'Bin No'], missing = 'unknown' }";
    on_each_back_end(file, |w| {
        w.write("shelves.csv", "aisle,slot,name\n1,23,low\n12,3,high\n23,1,far\n");
        w.write("picks.csv", "picked_on,pick_id,Bin No,Lane\nD1,1,23,1\nD1,2,03,12\nD1,3,3,1\nD1,4,,1\n");
        w.load(D1);
        w.has(
            "select pick_id, name from fact_pick join dim_shelf using (shelf_sk)",
            &["1|low", "2|high", "3|NULL", "4|NULL"],
        );
    });
}

const SWAPS: &str = "
    [fact.fact_swap]
    source = { path = 'swaps/{date}.csv' }
    date = 'swapped_on'
    partition = 'month'
    [fact.fact_swap.columns]
    swapped_on = 'date'
    old_sk = { lookup = 'dim_tree', on = ['old_id'] }
    new_sk = { lookup = 'dim_tree', on = ['new_id'] }";

fn write_two_days_of_two_facts(w: &Warehouse, second_swap: &str) {
    w.trees(D1, &["7,oak", "8,fir"]).sales(D1, &["1,7,10"]);
    w.trees(D2, &["7,elm", "8,fir"]).sales(D2, &["1,7,20"]);
    w.write("swaps/D1.csv", "swapped_on,old_id,new_id\nD1,7,8\n");
    w.write("swaps/D2.csv", &format!("swapped_on,old_id,new_id\nD2,{second_swap}\n"));
}

#[test]
fn facts_share_a_dimension_that_is_loaded_once() {
    on_each_back_end(&(STAR.whole() + SWAPS), |w| {
        write_two_days_of_two_facts(w, "8,7");
        w.range(D1, D2).ends("ok").counts("dim_tree", [4, 0, 0]).counts("fact_swap", [2, 0, 0]);
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|OPEN", "8|fir|D1|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);
        w.has(
            "select swapped_on, o.name, n.name from fact_swap
             join dim_tree o on o.tree_sk = old_sk join dim_tree n on n.tree_sk = new_sk",
            &["D1|oak|fir", "D2|fir|elm"],
        );
    });
}

#[test]
fn one_refused_fact_holds_back_the_dimensions_and_the_other_facts() {
    on_each_back_end(&(STAR.whole() + SWAPS), |w| {
        write_two_days_of_two_facts(w, "8,99");
        w.load(D1);
        w.refuses(D2).says(&["fact_swap"]);
    });
}
