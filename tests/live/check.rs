//! `run --check`.

use serde_json::json;

use crate::common::Outcome;
use crate::harness::*;

/// Every row of the journal too.
fn all_rows(w: &Warehouse) -> Vec<String> {
    w.tables().iter().map(|table| w.value(&format!("select count(*) from {}", w.quoted(table)))).collect()
}

#[test]
fn a_check_knows_the_loaded_members_and_writes_nothing() {
    on_each_back_end(&Star { trees: "mode = 'changes'", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["8,elm"]).sales(D2, &["4,7,1.5", "3,8,", "2,9,x"]);
        let before = all_rows(w);
        let refused = w.is_refused("run --date D2 --check").counts("fact_sale", [2, 1, 0]);
        let sales = &refused.json()["inputs"][1];
        assert_eq!(sales["columns"], json!(["sold_on", "sale_id", "tree_id", "amount"]));
        assert_eq!(
            sales["rows"],
            json!([
                { "part": 0, "line": 2, "values": [D2, "4", "7", "1.50"] },
                { "part": 0, "line": 3, "values": [D2, "3", "8", null] },
            ])
        );
        refused.prints(&["is not a number", "is no member of dim_tree"]);
        w.sales(D2, &["4,7,1.5"]).unchanged_by(|| w.does("run --date D2 --check"));
        assert_eq!(all_rows(w), before);
    });
}

#[test]
fn a_check_needs_no_tables_and_no_server_and_goes_on_after_a_refusal() {
    on_each_server_before_init(&Star { sales: "min_rows = '50%'", ..STAR }.whole(), |w| {
        let offline = || Outcome::of(w.command(&["run", "--date", D1, "--check"]).env_remove("FLATLOAD_URL"));
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]);
        w.does("run --date D1 --check").notes("as if nothing were loaded");
        offline().exits(0).prints(&["1 read, 1 sound", "oak", "10.00", "Nothing was written"]);
        w.sales(D1, &["1,8,10"]);
        offline().exits(3).prints(&["is no member of dim_tree"]);
        w.trees(D1, &["x,oak"]).sales(D1, &["1,8,y"]);
        offline().exits(3).says(&["dim_tree: 1 of 1", "fact_sale: 1 of 1"]).never_shows("is no member");
        assert!(w.tables().is_empty());
    });
}
