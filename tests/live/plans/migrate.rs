//! `migrate --apply` follows `migrate`.

use super::*;
use crate::statements::{Fault, Kill};

const AMOUNT: &str = "amount = 'decimal(12,2)'";
const MONTHLY: &str =
    "[aggregate.agg_month]\nfrom = 'agg_sale'\nperiod = 'month'\nmeasures = { revenue = 'sum(revenue)' }\n";

/// Two months. The last day is loaded twice, so that `rollback` keeps rows.
fn load_days(w: &Warehouse) {
    w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10", "2,8,20"]).load(D1);
    w.trees("2024-04-02", &["7,elm", "8,box"]).sales("2024-04-02", &["1,7,5"]).load("2024-04-02");
    w.sales("2024-04-02", &["1,7,6"]).load("2024-04-02");
}

fn on_loaded_star(test: impl Fn(&Warehouse) + Sync) {
    on_each_server(&STAR.whole(), |w| {
        load_days(w.declare_with(&STAR.whole(), UNGUARDED));
        test(w);
    });
}

fn on_naive_star(test: impl Fn(&Warehouse) + Sync) {
    on_each_server(&with_strategy(&STAR.whole(), "naive"), |w| {
        load_days(w);
        test(w.declare_with(&STAR.whole(), UNGUARDED));
    });
}

/// Afterwards there must be nothing left to do.
#[track_caller]
fn migrates_to(w: &Warehouse, file: &str) -> Followed {
    let followed = w.declare_with(file, UNGUARDED).follows("migrate", "migrate --apply");
    assert_eq!(w.plans("migrate"), serde_json::json!([]));
    followed
}

fn with_new_column_and_index(file: &str) -> String {
    file.replace(AMOUNT, &format!("{AMOUNT}, code = {{ type = 'varchar(9)', from = 'tree_id' }}"))
        .replace("[['amount']]", "[['amount'], ['code']]")
}

#[test]
fn a_new_column_with_an_index_and_then_a_rename() {
    on_loaded_star(|w| {
        let file = with_new_column_and_index(&STAR.whole());
        migrates_to(w, &file).names(&["alter columns", "create index"]);
        let renamed = file
            .replace(AMOUNT, "net = { type = 'decimal(12,2)', from = 'amount' }")
            .replace("['amount']", "['net']")
            .replace("(amount)", "(net)");
        migrates_to(w, &renamed).names(&["rename column"]);
        w.verifies();
    });
}

#[test]
fn a_new_measure_and_a_new_aggregate_with_their_backfills() {
    on_loaded_star(|w| {
        let file =
            STAR.whole().replace("sales = 'count(*)'", "sales = 'count(*)', best = 'max(amount)'") + MONTHLY;
        migrates_to(w, &file).names(&["alter columns", "create table", "add partitions", "backfill"]);
        w.has("select * from agg_month", &["2024-03-01|30", "2024-04-01|6"]);
        w.verifies();
    });
}

#[test]
fn repartitioning_between_a_new_column_and_its_index_and_before_a_backfill() {
    on_naive_star(|w| {
        let file = with_new_column_and_index(&STAR.whole())
            .replace("sales = 'count(*)'", "sales = 'count(*)', best = 'max(amount)'");
        let expected = [
            "alter columns",
            "create copy",
            "copy rows",
            "statistics",
            "swap names",
            "create index",
            "backfill",
        ];
        migrates_to(w, &file).names(&expected);
        w.verifies();
    });
}

#[test]
fn a_copy_that_is_resumed_after_a_kill_and_a_load() {
    on_naive_star(|w| {
        let first_rows =
            w.either("INSERT INTO `flatload_new_dim_tree`", "\"FLATLOAD_NEW_DIM_TREE\" (\"TREE_SK\", \"ID\"");
        let daily = STAR.whole().replace("scd = 2", "scd = 2\npartition = 'day'");
        w.write("flatload.toml", &w.read("flatload.toml").replace(&STAR.whole(), &daily));
        w.watch("migrate --apply", &[Fault::on(first_rows, Kill)]).outcome.exits(137);
        w.trees("2024-04-03", &["7,ash", "8,box"]).sales("2024-04-03", &["1,7,1"]).load("2024-04-03");
        let followed = migrates_to(w, &daily);
        assert_eq!(followed.steps[0]["step"], "add partitions");
        w.verifies();
    });
}
