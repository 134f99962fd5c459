//! Which tables share a batch: a fact of changes goes day by day, and takes only its dependants with it.

use crate::harness::*;

const MONTHLY: Star = Star { partition: "month", ..STAR };

/// Adds `fact_pay`, which takes changes and looks up the same trees.
fn with_payments(star: Star, missing: &str) -> String {
    star.whole()
        + &format!(
            "[fact.fact_pay]
             source = {{ path = 'pay/{{date}}.csv', mode = 'changes', operation = 'op', late_days = 3 }}
             date = 'paid_on'
             key = ['id']
             columns = {{ paid_on = 'date', id = 'int', tree_sk = {{ lookup = 'dim_tree', on = ['tree_id'], missing = '{missing}' }} }}\n"
        )
}

/// Rows are `op,paid_on,id,tree_id`.
fn payments(w: &Warehouse, day: &str, rows: &str) {
    w.write(&format!("pay/{day}.csv"), &with_dates(&format!("op,paid_on,id,tree_id\n{rows}\n")));
}

fn three_days(w: &Warehouse) {
    w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1"]);
    w.trees(D2, &["7,elm"]).sales(D2, &["1,7,2"]);
    w.trees(D3, &["7,yew"]).sales(D3, &["1,7,3"]);
    payments(w, D1, "I,D1,1,7");
    payments(w, D2, "I,D2,2,7\nI,D1,3,7");
    payments(w, D3, "I,D3,4,7");
}

#[track_caller]
fn has_batches(w: &Warehouse, table: &str, count: usize) {
    let batches = w.value(&format!(
        "select count(distinct batch_number) from flatload_loads where table_name = '{table}'"
    ));
    assert_eq!(batches, count.to_string(), "{table}");
}

const PAID: &str = "select paid_on, fact_pay.id, name from fact_pay join dim_tree using (tree_sk)";
const ALL_PAID: [&str; 4] = ["D1|1|oak", "D1|3|oak", "D2|2|elm", "D3|4|yew"];

#[test]
fn inferred_members_leave_a_month_in_one_batch() {
    on_each_back_end(&Star { missing: "infer", ..MONTHLY }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,8,1"]);
        w.trees(D2, &["7,oak", "8,ash"]).sales(D2, &["1,8,2", "2,9,2"]);
        w.trees(D3, &["7,oak", "8,fir"]).sales(D3, &["1,8,3"]);
        w.does("run --from D1 --to D3");
        has_batches(w, "fact_sale", 1);
        w.has_versions(&["7|oak|D1|OPEN", "8|ash|D1|D3", "8|fir|D3|OPEN", "9|NULL|D2|OPEN"]);
        w.has_sold(&["D1|1|ash", "D2|1|ash", "D2|2|NULL", "D3|1|fir"]);
        w.does("rollback");
        w.has_versions(&[]);
    });
}

#[test]
fn a_fact_of_changes_follows_the_others_and_finds_the_versions_of_its_days() {
    on_each_back_end(&with_payments(MONTHLY, "reject"), |w| {
        three_days(w);
        w.does("run --from D1 --to D3");
        has_batches(w, "fact_sale", 1);
        has_batches(w, "fact_pay", 3);
        w.has(PAID, &ALL_PAID);
        w.verifies();
        w.does("rollback");
        w.has_versions(&[]);
        w.has("select count(*) from fact_pay", &["0"]);
    });
}

#[test]
fn one_that_infers_members_takes_the_facts_of_that_dimension_with_it() {
    on_each_back_end(&with_payments(MONTHLY, "infer"), |w| {
        three_days(w);
        payments(w, D1, "I,D1,1,8");
        w.sales(D2, &["1,8,2"]).does("run --from D1 --to D3");
        has_batches(w, "fact_sale", 3);
        w.has_sold(&["D1|1|oak", "D2|1|NULL", "D3|1|yew"]);
    });
}

#[test]
fn catching_up_loads_the_changes_that_a_refusal_left_behind() {
    on_each_back_end(&with_payments(MONTHLY, "reject"), |w| {
        three_days(w);
        payments(w, D2, "I,D2,2,99");
        for _ in 0..2 {
            w.tries("run --missing").ends("refused");
            w.has_sales(&["D1|1|1", "D2|1|2", "D3|1|3"]);
            w.has(PAID, &["D1|1|oak"]);
        }
        three_days(w);
        w.does("run --date D3 --only fact_sale");
        w.does("run --missing");
        w.has(PAID, &ALL_PAID);
        w.verifies();
    });
}

#[test]
fn catching_up_to_a_day_that_the_other_tables_have_passed_loads_its_changes() {
    on_each_back_end(&with_payments(MONTHLY, "reject"), |w| {
        three_days(w);
        payments(w, D2, "I,D2,2,99");
        w.tries("run --missing").ends("refused");
        three_days(w);
        w.does("run --missing --from D1 --to D2");
        w.has(PAID, &ALL_PAID[..3]);
        w.does("run --missing");
        w.has(PAID, &ALL_PAID);
        w.has_sales(&["D1|1|1", "D2|1|2", "D3|1|3"]);
        w.verifies();
    });
}
