//! `run --only` and `run --except`.

use crate::derived::{kpis, three_days};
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

#[test]
fn except_leaves_out_what_is_built_on_a_table_and_missing_catches_that_up() {
    on_each_back_end(&kpis(), |w| {
        three_days(w).load(D1);
        w.remove(&format!("back/{D2}.csv"));
        w.refuses(D2);
        w.does("run --date D2 --except fact_back");
        w.does("run --date D3 --only fact_sale --only fact_back").notes("waits for");
        w.has_totals(&["D1|10|1", "D2|20|1", "D3|30|1"]);
        w.has("select sold_on, net from fact_net", &["D1|9", "D3|27"]);
        w.does("run --missing");
        // The files that are loaded are not needed again.
        for day in [D1, D2, D3] {
            w.remove(&format!("sales/{day}.csv"));
            w.remove(&format!("trees/{day}.csv"));
        }
        w.returns(D2, &["1,7,2"]).does("run --missing");
        w.has("select sold_on, total from fact_balance", &["D1|9", "D2|27", "D3|54"]);
        w.has("select count(*) from flatload_days where status <> 'complete'", &["0"]);
        w.verifies();
        w.tries("run --date D3 --except agg_sale").ends("invalid").says(&["aggregate"]);
        w.tries("run --date D3 --only fact_net --except fact_back").ends("invalid").says(&["leaves out"]);
    });
}

#[test]
fn a_late_dimension_is_not_passed_over_and_needs_no_replay() {
    let other = STAR.only_fact().replace("fact_sale", "fact_plain").replace("agg_sale", "agg_plain");
    on_each_back_end(&(STAR.whole() + &other), |w| {
        three_days(w).load(D1);
        w.remove(&format!("trees/{D2}.csv"));
        w.does("run --date D2 --except dim_tree");
        w.tries("run --missing").ends("refused").says(&["dim_tree was left out on", "--except dim_tree"]);
        w.does("run --missing --except dim_tree");
        w.has("select sold_on from fact_plain", &["D1", "D2", "D3"]);
        w.trees(D2, &["7,ash"]).does("run --missing");
        w.has_sold(&["D1|1|oak", "D2|1|ash", "D3|1|elm"]);
        w.verifies();
    });
}

#[test]
fn a_feed_that_is_always_a_day_late_is_caught_up_though_the_new_day_is_refused() {
    on_each_back_end(&kpis(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).does("run --date D1 --except fact_back");
        w.returns(D1, &["1,7,1"]).trees(D2, &["7,oak"]).sales(D2, &["1,7,20"]);
        w.tries("run --missing").ends("refused").says(&["fact_back", D2]);
        w.has("select sold_on, total from fact_balance", &["D1|9"]);
    });
}

#[test]
fn a_dimension_never_passes_a_left_out_day_whose_file_has_come() {
    for trees in ["", "optional = true"] {
        let other = STAR.only_fact();
        on_each_back_end(&(Star { trees, ..STAR }.only_dimension() + &other), |w| {
            three_days(w).load(D1);
            w.does("run --date D2 --except dim_tree");
            w.trees(D2, &["7,sequoia"]).refuses(D3).says(&["dim_tree", D2]);
            w.trees(D2, &["7,ash"]).load(D3);
            w.has_versions(&["7|oak|D1|D2", "7|ash|D2|D3", "7|elm|D3|OPEN"]);
        });
    }
}

#[test]
fn catching_up_on_several_tables_starts_with_the_one_that_is_furthest_behind() {
    on_each_back_end(&STAR.whole(), |w| {
        three_days(w).range(D1, D2).ends("ok");
        w.write("flatload.toml", &w.read("flatload.toml").replace(&STAR.whole(), &with_returns()));
        w.init().does("run --missing --only fact_sale --only fact_back");
        w.has("select sold_on from fact_back", &["D1", "D2", "D3"]);
    });
}

#[test]
fn a_dimension_does_not_pass_a_refused_day_that_only_has_left_out() {
    on_each_back_end(&(STAR.only_dimension() + &STAR.only_fact()), |w| {
        three_days(w).load(D1);
        w.does("run --from D2 --to D3 --only fact_sale");
        w.trees(D2, &["7,sequoia"]).tries("run --missing").ends("refused");
        w.has_versions(&["7|oak|D1|OPEN"]);
        w.trees(D2, &["7,ash"]).does("run --missing");
        w.has_versions(&["7|oak|D1|D2", "7|ash|D2|D3", "7|elm|D3|OPEN"]);
    });
}
