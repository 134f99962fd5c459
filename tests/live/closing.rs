//! `close` and `reopen`.

use serde_json::json;

use crate::harness::*;

#[test]
fn nothing_writes_to_a_closed_day_until_it_is_reopened() {
    on_each_back_end(&Star { sales: "max_rejects = 1", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,7,five"]).load(D1);
        w.does("rejects export fix.csv --table fact_sale");
        w.write("fix.csv", &w.read("fix.csv").replace("\"five\"", "5"));
        w.does("close --from D1 --to D3").notes("not complete");
        w.does("reopen --date D2");
        assert_eq!(
            w.does("status").json()["closed"],
            json!([{"from": D1, "to": D1}, {"from": D3, "to": D3}])
        );
        w.sales(D1, &["1,7,11"]).trees(D3, &["7,oak"]).sales(D3, &["1,7,30"]);
        for write in [
            "run --date D1",
            "run --date D3",
            "rollback --run 1",
            "replay --from D1",
            "rejects retry fix.csv",
        ] {
            w.is_refused(write).says(&["flatload reopen"]);
        }
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).load(D2);
        w.does("reopen --period 2024-03");
        w.load(D1);
        w.has_totals(&["D1|11|1", "D2|20|1"]);
    });
}

#[test]
fn a_correction_to_a_closed_day_refuses_its_file() {
    on_each_back_end(&CHANGES.only_fact(), |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        w.does("close --date D1");
        w.changes("D2_1", &["I,D2,1,7,20", "U,D1,1,7,11"]).refuses(D2).says(&["flatload reopen", D1]);
        w.does("reopen --date D1");
        w.load(D2);
        w.has_totals(&["D1|11|1", "D2|20|1"]);
    });
}
