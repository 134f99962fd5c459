//! Two warehouse files that share a dimension, and keys that are never given to another member.

use crate::harness::*;

const PAY: &str = "
    [fact.fact_pay]
    source = { path = 'sales/{date}.csv' }
    date = 'sold_on'
    columns = { sold_on = 'date', sale_id = 'int', tree_sk = { lookup = 'dim_tree', on = ['tree_id'] } }";

/// `flatload.toml` has the sales, `b.toml` the payments, and `both.toml` both. All have D1 and D2.
fn with_two_files(file: &str, test: impl Fn(&Warehouse) + Sync) {
    on_each_back_end(file, |w| {
        w.write("b.toml", &(STAR.only_dimension() + PAY));
        w.write("both.toml", &format!("{file}{PAY}"));
        w.does("init --config b.toml");
        w.trees(D1, &["2,oak", "3,elm"]).sales(D1, &["1,2,10", "2,3,20"]);
        w.trees(D2, &["2,oak", "3,ash"]).sales(D2, &["1,3,30"]);
        for day in ["D1", "D2"] {
            w.does(&format!("run --date {day}"));
            w.does(&format!("run --date {day} --config b.toml"));
        }
        test(w);
    });
}

#[track_caller]
fn has_paid(w: &Warehouse, expected: &[&str]) {
    w.has("select sold_on, id, name from fact_pay left join dim_tree using (tree_sk)", expected);
}

const PAID: [&str; 3] = ["D1|2|oak", "D1|3|elm", "D2|3|ash"];

#[test]
fn a_replay_needs_every_fact_of_its_dimensions() {
    with_two_files(&STAR.whole(), |w| {
        w.trees(D1, &["1,fir", "2,oak", "3,elm"]);
        w.is_refused("replay --from D1").says(&["fact_pay uses dim_tree too"]);
        has_paid(w, &PAID);
        w.does("replay --from D1 --config both.toml");
        has_paid(w, &PAID);
        w.has_sold(&["D1|1|oak", "D1|2|elm", "D2|1|ash"]);

        // A table that is gone holds no keys.
        w.execute("drop table fact_pay");
        w.does("replay --from D1");
    });
}

#[test]
fn a_rerun_takes_back_no_version_that_another_file_points_at() {
    with_two_files(&STAR.whole(), |w| {
        w.trees(D2, &["2,oak", "3,elm"]);
        w.refuses(D2).says(&["which fact_pay points at", "declares that fact too"]);
        has_paid(w, &PAID);
        w.does("run --date D2 --config both.toml");
        has_paid(w, &["D1|2|oak", "D1|3|elm", "D2|3|elm"]);
    });
}

#[test]
fn a_dimension_does_not_change_behind_the_later_days_of_another_file() {
    with_two_files(&STAR.whole(), |w| {
        w.write("b.toml", &w.read("b.toml").replacen("{date}.csv'", "{date}.csv', optional = true", 1));
        w.sales(D3, &["1,2,1"]).sales(D4, &["1,2,1"]).does("run --from D3 --to D4 --config b.toml");
        w.trees(D3, &["2,yew", "3,ash"]).refuses(D3).says(&["has not been applied"]);
    });
}

#[test]
fn each_file_catches_up_from_its_own_latest_day() {
    with_two_files(&STAR.whole(), |w| {
        w.trees(D3, &["2,yew", "3,ash"]).sales(D3, &["1,2,1"]);
        w.trees(D4, &["2,box", "3,ash"]).sales(D4, &["1,2,1"]);
        w.does("run --missing");
        w.does("run --missing --config b.toml");
        has_paid(w, &[&PAID[..], &["D3|2|yew", "D4|2|box"]].concat());
    });
}

#[test]
fn retention_keeps_the_versions_that_another_file_points_at() {
    let file = STAR
        .whole()
        .replace("scd = 2", "scd = 2\nretention = '1 day'")
        .replace("key = ['sale_id']", "key = ['sale_id']\nretention = '1 day'");
    let file = file + "retention = '1 day'\n";
    with_two_files(&file, |w| {
        w.trees(D3, &["2,oak", "3,ash"]).sales(D3, &["1,2,1"]).load(D3);
        w.trees(D4, &["2,oak", "3,ash"]).sales(D4, &["1,2,1"]).load(D4);
        w.does("maintain").notes("while fact_pay or its archive may point at them");
        w.has_sales(&["D4|1|1"]);
        has_paid(w, &PAID);
    });
}

#[test]
fn a_surrogate_key_is_never_given_to_another_member() {
    for scd in [1, 2] {
        on_each_back_end(&Star { scd, ..STAR }.only_dimension(), |w| {
            let mut keys = Vec::new();
            w.trees(D1, &["1,oak"]).load(D1);
            w.trees(D2, &["1,oak", "2,elm"]).load(D2);
            keys.push(w.key_of("elm"));
            w.rollback();
            w.trees(D2, &["1,oak", "3,fir"]).load(D2);
            keys.push(w.key_of("fir"));
            w.trees(D2, &["1,oak", "4,ash"]).does("replay --from D2");
            keys.push(w.key_of("ash"));
            w.trees(D2, &["1,oak", "5,yew"]).load(D2);
            keys.push(w.key_of("yew"));
            assert_eq!(keys, ["2", "3", "4", "5"]);
        });
    }
}
