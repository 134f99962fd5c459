//! Aggregates by wider periods, on other aggregates, and by attributes.

use crate::harness::*;

const PERIODS: &str = "
    [aggregate.agg_day]
    from = 'fact_sale'
    group_by = ['tree_id']
    measures = { total = 'sum(amount)', priced = 'count(amount)', low = 'min(amount)', high = 'max(amount)' }

    [aggregate.agg_year]
    from = 'agg_quarter'
    period = 'year'
    measures = { total = 'sum(total)' }

    [aggregate.agg_quarter]
    from = 'agg_day'
    period = 'quarter'
    measures = { total = 'sum(total)', low = 'min(low)', high = 'max(high)', mean = 'avg(amount)' }

    [aggregate.agg_week]
    from = 'fact_sale'
    period = 'week'
    measures = { trees = 'count(distinct tree_id)' }";

#[test]
fn periods_stay_exact_when_rows_go() {
    on_each_back_end(
        &(Star { sale_path: "sales.csv", partition: "month", ..STAR }.only_fact() + PERIODS),
        |w| {
            let quarters = "select sold_on, total, low, high, mean from agg_quarter";
            w.sales_file("sales.csv", &["2024-03-30,1,7,1", "2024-03-30,2,8,90", "2024-03-30,3,8,"]);
            w.does("run --date 2024-03-30");
            w.sales_file("sales.csv", &["2024-03-31,1,7,4", "2024-03-31,2,9,5", "2024-04-01,1,7,7"]);
            w.does("run --from 2024-03-31 --to 2024-04-01");
            w.has(quarters, &["2024-01-01|100|1|90|25", "2024-04-01|7|7|7|7"]);
            w.has("select sold_on, trees from agg_week", &["2024-03-25|3", "2024-04-01|1"]);
            w.sales_file("sales.csv", &["2024-03-30,1,7,2"]).does("run --date 2024-03-30");
            w.has(quarters, &["2024-01-01|11|2|5|3.666667", "2024-04-01|7|7|7|7"]);
            w.has("select sold_on, trees from agg_week", &["2024-03-25|2", "2024-04-01|1"]);
            w.has("select sold_on, total from agg_year", &["2024-01-01|18"]);
            w.does("run --date 2024-04-01 --allow-empty");
            w.has("select sold_on from agg_quarter", &["2024-01-01"]);
            w.verifies();
            w.execute("update agg_year set total = 12");
            w.tries("verify --all").ends("found").prints(&["agg_year"]);
            w.is_refused("run --date D1 --only agg_year");
            w.does("run --date 2024-03-30 --only agg_year");
            w.has("select sold_on, total from agg_year", &["2024-01-01|11"]);
        },
    );
}

const BY_NAME: &str = "
    [aggregate.agg_name]
    from = 'agg_sale'
    period = 'month'
    group_by = ['tree_sk.name']
    measures = { revenue = 'sum(revenue)' }";

#[test]
fn an_attribute_of_type_2_is_as_it_was_and_one_of_type_1_as_it_is() {
    for (scd, expected) in [(2, &["oak|10", "elm|20", "box|1"][..]), (1, &["elm|30", "box|1"])] {
        on_each_back_end(&(Star { scd, ..STAR }.whole() + BY_NAME), |w| {
            w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10", "2,8,1"]).load(D1);
            w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).load(D2);
            w.has("select name, revenue from agg_name", expected);
            w.verifies();
        });
    }
}

#[test]
fn a_rollup_that_is_added_later_gets_its_earlier_periods_on_request() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees("2024-02-29", &["7,oak"]).sales("2024-02-29", &["1,7,10"]).load("2024-02-29");
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,20"]).load(D1);
        w.write("flatload.toml", &(STAR.whole() + BY_NAME));
        w.init().trees(D2, &["7,oak"]).sales(D2, &["1,7,1"]).load(D2);
        w.has("select sold_on, revenue from agg_name", &["2024-03-01|21"]);
        w.does("run --missing --only agg_name");
        w.has("select sold_on, revenue from agg_name", &["2024-02-01|10", "2024-03-01|21"]);
        w.verifies();
    });
}

#[test]
fn a_rollback_leaves_no_day_out_of_a_rollup_on_an_aggregate_that_was_added_later() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]).range(D1, D2).ends("ok");
        w.write("flatload.toml", &(STAR.only_fact() + PERIODS));
        w.init().sales(D2, &["1,7,21"]).load(D2);
        w.has("select total from agg_year", &["31"]);
        w.rollback();
        w.has("select total from agg_year", &["30"]);
        w.verifies();
        w.rollback();
        w.has("select total from agg_year", &[]);
        w.verifies();
    });
}

#[test]
fn a_rollup_follows_a_version_that_a_retried_row_of_an_earlier_month_points_at() {
    on_each_back_end(&(Star { sales: "max_rejects = 1", ..STAR }.whole() + BY_NAME), |w| {
        w.trees("2024-02-29", &["7,oak"]).sales("2024-02-29", &["1,7,10", "2,8,1"]).load("2024-02-29");
        w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,20"]).load(D1);
        w.does("rejects retry");
        w.trees(D1, &["7,oak", "8,yew"]).load(D1);
        w.has("select name from agg_name where revenue = 1", &["yew"]);
        w.verifies();
    });
}

#[test]
fn a_view_whose_measure_is_edited_is_made_again_before_anything_loads() {
    let file = |measure| {
        Star { scd: 1, ..STAR }.whole()
            + &BY_NAME.replace("agg_sale", "fact_sale").replace("sum(revenue)", measure)
    };
    on_each_back_end(&file("max(amount)"), |w| {
        w.trees(D1, &["7,oak", "8,oak"]).sales(D1, &["1,7,10", "2,8,20"]).load(D1);
        w.write("flatload.toml", &file("min(amount)"));
        for command in ["run --date D1", "verify"] {
            w.tries(command).ends("invalid").says(&["agg_name", "flatload init"]);
        }
        w.init().load(D1);
        w.has("select revenue from agg_name", &["10"]);
    });
}
