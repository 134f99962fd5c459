//! Statements that run once a table's day is published.

use crate::harness::*;

#[test]
fn statements_see_the_published_day_and_a_failed_one_is_tried_again_by_the_next_run() {
    let statements = "after_load = [
        'INSERT INTO seen SELECT 1, :from, SUM(amount) FROM fact_sale WHERE sold_on >= :from AND sold_on < :to',
        'INSERT INTO later SELECT 2, :from, COUNT(*) FROM agg_sale;']";
    on_each_server(
        &STAR.whole().replace("[fact.fact_sale]", &format!("[fact.fact_sale]\n{statements}")),
        |w| {
            let create = |name| {
                w.execute(&format!("create table {name} (step int, on_day date, amount decimal(12,2))"))
            };
            create("seen");
            w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).trees(D2, &["7,oak"]).sales(D2, &["1,7,20"]);
            w.range(D1, D2).ends("failed").says(&["statement 2 of its `after_load` failed"]);
            w.has_totals(&["D1|10|1", "D2|20|1"]);
            w.has("select * from seen", &["1|D1|10"]);
            w.has("select business_day from flatload_due where failure is not null", &["D1"]);
            assert!(w.does("status").json()["after_load_due"]["fact_sale"].is_array());

            w.tries("run --missing").ends("failed");
            create("later");
            w.does("run --missing");
            w.has("select * from seen", &["1|D1|10", "1|D2|20"]);
            w.has("select * from later", &["2|D1|2", "2|D2|2"]);

            w.sales(D2, &["1,7,x"]).refuses(D2);
            w.sales(D2, &["1,7,21"]).load(D2);
            w.rollback();
            w.has("select * from seen", &["1|D1|10", "1|D2|20", "1|D2|20", "1|D2|21"]);
            w.has("select count(*) from flatload_due", &["0"]);
            w.execute("drop table seen");
            w.execute("drop table later");
        },
    );
}

#[test]
fn a_rollup_runs_its_statements_for_its_period() {
    let rollup = "[aggregate.agg_month]
        from = 'agg_sale'
        period = 'month'
        measures = { revenue = 'sum(revenue)' }
        after_load = 'INSERT INTO seen SELECT :from, :to, revenue FROM agg_month'";
    on_each_back_end(&(STAR.whole() + rollup), |w| {
        w.execute("create table seen (first_day date, next_day date, amount decimal(12,2))");
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.has("select * from seen", &["2024-03-01|2024-04-01|10"]);
        w.execute("drop table seen");
    });
}

#[test]
fn an_edit_after_a_failure_loses_no_statement() {
    let first = "'INSERT INTO seen VALUES (1)', ";
    let statements = format!("[fact.fact_sale]\nafter_load = [{first}'INSERT INTO later VALUES (2)']");
    on_each_server(&STAR.only_fact().replace("[fact.fact_sale]", &statements), |w| {
        w.execute("create table seen (step int)");
        w.sales(D1, &["1,7,10"]).tries("run --date D1").ends("failed");
        w.execute("create table later (step int)");
        w.write("flatload.toml", &w.read("flatload.toml").replace(first, ""));
        w.does("run --missing");
        w.has("select step from later", &["2"]);
        w.execute("drop table seen");
        w.execute("drop table later");
    });
}
