//! The warehouse file changes under loaded days.

use crate::harness::*;

const INSTANTS: &str = "
    [warehouse]
    timezone = 'UTC'
    [fact.fact_sale]
    source = { path = 'sales.csv' }
    date = 'sold_on'
    columns = { sold_on = { type = 'date', from = 'at' }, sale_id = 'int', amount = 'int' }";

fn with_instants(test: impl Fn(&Warehouse) + Sync) {
    on_each_back_end(INSTANTS, |w| {
        let rows = "D1T12:00:00Z,D1,1,10\nD1T23:30:00Z,D2,2,20\nD2T12:00:00Z,D2,3,30\nD3T12:00:00Z,D3,4,40\n";
        w.write("sales.csv", &format!("at,shipped,sale_id,amount\n{rows}"));
        w.load(D1);
        test(w);
    });
}

#[test]
fn a_new_time_zone_loads_no_row_twice() {
    with_instants(|w| {
        w.edit("UTC", "Europe/Berlin");
        w.refuses(D2).says(&["`timezone`", "--allow-mixed-definitions"]);
        w.does("run --from D1 --to D2");
        w.has_sales(&["D1|1|10", "D2|2|20", "D2|3|30"]);
        w.load(D3);
        w.edit("Europe/Berlin", "UTC");
        w.refuses(D1);
        w.is_refused("replay --from D2");
    });
}

#[test]
fn nor_does_a_new_date_column_unless_that_is_allowed_once() {
    with_instants(|w| {
        w.edit("'at'", "'shipped'");
        w.refuses(D2).says(&["`date` has changed"]);
        w.does("run --date D2 --allow-mixed-definitions");
        w.load(D2);
        w.load(D3);
    });
}

#[test]
fn a_time_zone_is_no_matter_for_files_that_name_their_day() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,1,10"]).load(D1);
        w.edit("[fact.", "[warehouse]\ntimezone = 'Asia/Tokyo'\n[fact.");
        w.sales(D2, &["1,1,20"]).load(D2);
    });
}

const DOUBLED: &str = "amount = { type = 'decimal(12,2)', value = 'tree_id * 2' }";

#[test]
fn a_range_loads_all_its_days_again_after_a_formula_is_corrected() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,5,10"]).sales(D2, &["1,6,20"]).sales(D3, &["1,7,30"]).does("run --from D1 --to D3");
        w.edit("amount = 'decimal(12,2)'", DOUBLED);
        w.does("run --from D2 --to D3 --allow-mixed-definitions");
        w.has_totals(&["D1|10|1", "D2|20|1", "D3|14|1"]);
        w.does("run --from D1 --to D3");
        w.has_totals(&["D1|10|1", "D2|12|1", "D3|14|1"]);
        // The spelling of the file's path is no edit.
        let config = w.path("flatload.toml");
        w.does(&format!("run --from D1 --to D3 --config {}", config.display())).notes("already loaded");
    });
}

#[test]
fn an_edited_dimension_needs_a_replay() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["1,oak"]).sales(D1, &["1,1,10"]).trees(D2, &["1,elm"]).sales(D2, &["1,1,20"]);
        w.does("run --from D1 --to D2");
        w.edit("name = 'varchar(5)'", "name = { type = 'varchar(5)', case = 'upper' }");
        w.is_refused("run --from D1 --to D2")
            .says(&["dim_tree: its definition has changed", "flatload replay --from"]);
        w.sales(D1, &["1,1,11"]).does("run --date D1 --only fact_sale");
        w.does("replay --from D1");
        w.has_sold(&["D1|1|OAK", "D2|1|ELM"]);
    });
}

#[test]
fn so_does_an_edited_fact_of_changes() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,4,10"]).load(D1);
        w.edit("amount = 'decimal(12,2)'", DOUBLED);
        w.refuses(D1).says(&["flatload replay --from"]);
        w.does("replay --from D1");
        w.has_sales(&["D1|1|8"]);
    });
}

const MONTH: &str = "
    [aggregate.agg_month]
    from = 'agg_sale'
    period = 'month'
    measures = { revenue = 'sum(revenue)' }";

#[test]
fn an_aggregate_that_is_left_out_is_not_complete() {
    let file = STAR.only_fact() + MONTH;
    on_each_back_end(&file, |w| {
        w.write("part.toml", file.split_once("[aggregate").unwrap().0);
        w.sales(D1, &["1,1,10"]).sales(D2, &["1,1,20"]).does("run --from D1 --to D2");
        w.sales(D1, &["1,1,11"])
            .does("run --date D1 --config part.toml --quiet")
            .says(&["warning: agg_sale is not in"]);
        w.has_days("agg_sale", &["D1|incomplete", "D2|complete"]);
        w.has_days("agg_month", &["2024-03-01|incomplete"]);

        // A rollup is never built on the stale day.
        w.sales(D3, &["1,1,30"]).load(D3);
        w.has("select revenue from agg_month", &["61"]);
        w.has_days("agg_sale", &["D1|complete", "D2|complete", "D3|complete"]);
        w.verifies();

        w.sales(D4, &["1,1,40"]).does("run --date D4 --config part.toml");
        w.has_days("agg_month", &["2024-03-01|incomplete"]);
        w.does("run --missing --only agg_month");
        w.has("select revenue from agg_month", &["101"]);
    });
}

#[test]
fn the_old_periods_of_an_edited_measure_are_not_complete() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,1,10"]).sales(D2, &["1,1,20"]).does("run --from D1 --to D2");
        w.edit("sum(amount)", "sum(amount * 2)");
        w.sales(D3, &["1,1,30"])
            .does("run --date D3 --quiet")
            .says(&["warning: agg_sale: its definition has changed"]);
        w.has_days("agg_sale", &["D1|incomplete", "D2|incomplete", "D3|complete"]);
        // The facts are passed over, and their aggregate is computed all the same.
        w.does("run --from D2 --to D3");
        w.has_totals(&["D1|10|1", "D2|40|1", "D3|60|1"]);
        w.does("run --missing --only agg_sale");
        w.has_days("agg_sale", &["D1|complete", "D2|complete", "D3|complete"]);
        w.verifies();
    });
}
