//! Days that are loaded again, or late, after later ones.

use chrono::{Days, Utc};

use crate::harness::*;

#[test]
fn an_older_day_gets_the_keys_of_its_own_time_and_can_be_rolled_back() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm", "9,fir"]).sales(D2, &["1,7,20"]).load(D2);
        w.sales(D1, &["1,9,5"]).refuses(D1).says(&["dim_tree"]);
        w.sales(D1, &["1,7,11", "2,8,4"]).remove("trees/D1.csv");
        w.load(D1);
        w.has_sold(&["D1|1|oak", "D1|2|box", "D2|1|elm"]);
        w.has_totals(&["D1|15|2", "D2|20|1"]);
        w.verifies();
        w.rollback();
        w.has_totals(&["D1|10|1", "D2|20|1"]);
    });
}

#[test]
fn a_member_of_type_1_is_found_only_from_the_day_that_brought_it() {
    on_each_back_end(&Star { scd: 1, missing: "unknown", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm", "8,box"]).sales(D2, &["1,7,20"]).load(D2);
        w.sales(D1, &["1,7,10", "2,8,1"]).load(D1);
        w.has_sold(&["D1|1|elm", "D1|2|NULL", "D2|1|elm"]);
    });
}

#[test]
fn days_that_are_sent_again_are_compared_and_left_alone_if_equal() {
    on_each_back_end(&Star { sale_path: "sales.csv", ..STAR }.only_fact(), |w| {
        w.sales_file("sales.csv", &["D1,1,7,10", "D1,2,7,20", "D2,1,7,30", "D2,2,7,40", "D2,3,7,50"]);
        w.range(D1, D2).ends("ok");
        w.sales_file("sales.csv", &["D2,4,7,1", "D1,2,7,20.00", "D1,1,7,10", "D2,1,7,30", "D2,2,7,41"]);
        w.does("close --date D1");
        w.range(D1, D2).ends("ok").classes("fact_sale", [1, 1, 1, 3]);
        w.has("select count(*) from flatload_swaps where run_id = 2 and table_name = 'fact_sale'", &["1"]);
        w.has_totals(&["D1|30|2", "D2|72|3"]);
        w.verifies();
    });
}

#[test]
fn a_period_and_yesterday_name_their_days() {
    let file = Star { sale_path: "sales.csv", partition: "month", ..STAR }.only_fact();
    on_each_back_end(&format!("[warehouse]\ntimezone = '+14:00'\n{file}"), |w| {
        w.sales_file("sales.csv", &["2024-02-29,1,7,1", "2024-03-03,1,7,2", "D1,1,7,3", "2024-04-01,1,7,4"]);
        w.does("run --period 2024-W10").counts("fact_sale", [1, 0, 3]);
        w.does("run --period 2024-03");
        w.has_totals(&["2024-03-03|2|1", "D1|3|1"]);
        w.tries("run --period 2024-13").exits(2).says(&["2024-13"]);

        let yesterday =
            || ((Utc::now() + chrono::TimeDelta::hours(14)).date_naive() - Days::new(1)).to_string();
        let (before, closed, after) = (yesterday(), w.does("close --date yesterday").json(), yesterday());
        assert!([before, after].iter().any(|day| closed["days"]["from"] == **day), "{closed}");
        let month = yesterday()[..7].to_owned();
        w.does(&format!("reopen --period {month}"));
        let loaded = w.does(&format!("run --period {month} --allow-empty")).json();
        assert!(loaded["days"][0]["to"].as_str().unwrap() <= yesterday().as_str(), "{loaded}");
    });
}
