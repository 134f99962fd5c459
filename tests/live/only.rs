//! `run --only`.

use crate::harness::*;

fn with_returns() -> String {
    let fact = STAR.whole().replace(&STAR.only_dimension(), "");
    STAR.whole()
        + &fact.replace("fact_sale", "fact_back").replace("agg_sale", "agg_back").replace("sales/", "back/")
}

fn returns(w: &Warehouse, day: &str) {
    w.write(&format!("back/{day}.csv"), &format!("sold_on,sale_id,tree_id,amount\n{day},1,7,3\n"));
}

#[test]
fn a_late_feed_blocks_no_other_and_follows_days_later() {
    on_each_back_end(&with_returns(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).refuses(D1).says(&["fact_back"]);
        w.does("run --date D1 --only fact_sale");
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).does("run --date D2 --only fact_sale");
        w.has_totals(&["D1|10|1", "D2|20|1"]);
        returns(w, D1);
        returns(w, D2);
        w.does("run --missing --only fact_back");
        w.has(
            "select sold_on, name, revenue from agg_back join dim_tree using (tree_sk)",
            &["D1|oak|3", "D2|elm|3"],
        );
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|OPEN"]);
        w.verifies();
        w.tries("run --date D1 --only fact_sales").ends("invalid").says(&["fact_sale"]);
    });
}

#[test]
fn a_version_that_another_fact_points_at_is_not_retracted() {
    on_each_back_end(&with_returns(), |w| {
        w.trees(D1, &["7,oak"]).does("run --date D1 --only dim_tree");
        returns(w, D2);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,10"]).load(D2);
        w.trees(D2, &["7,oak"]);
        for table in ["fact_sale", "dim_tree"] {
            w.is_refused(&format!("run --date D2 --only {table}")).says(&["takes back key", "same run"]);
        }
        w.load(D2);
        w.has_sold(&["D2|1|oak"]);
    });
}
