//! Commands that name the wrong day or the wrong run, and a database that is restored under the journal.

use chrono::{Days, Utc};

use crate::harness::*;

const UNDATED: Star = Star { tree_path: "trees/now.csv", ..STAR };

#[test]
fn a_day_after_tomorrow_is_refused() {
    on_each_back_end(&UNDATED.only_dimension(), |w| {
        w.trees("now", &["1,oak"]).load(D1);
        w.trees("now", &["1,elm"]);
        for days in
            ["--date 2204-03-02", "--from D2 --to 2204-03-02", "--period 2204", "--date 2204-03-02 --check"]
        {
            w.is_refused(&format!("run {days}")).says(&["is in the future", "--ignore-bounds"]);
        }
        w.load(&(Utc::now().date_naive() + Days::new(1)).to_string());
    });
}

#[test]
fn one_that_is_loaded_all_the_same_does_not_pass_for_fresh() {
    on_each_back_end(&UNDATED.only_dimension(), |w| {
        w.trees("now", &["1,oak"]).does("run --date 2204-03-02 --ignore-bounds");
        w.tries("status --max-lag 2d").ends("found").says(&["is in the future"]);
        w.refuses(D1).says(&["would never be applied", "flatload rollback"]);
        w.does("rollback --run 1");
        w.load(D1);
    });
}

#[test]
fn a_rollback_does_not_undo_the_run_before_one_that_left_nothing() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,1,10"]).load(D1);
        w.sales(D2, &["1,1,bad"]);
        for (command, status) in [
            ("run --date D2", "refused"),
            ("run --date 2204-03-02", "refused"),
            ("replay --from D3", "refused"),
            ("rejects retry --table agg_sale", "invalid"),
            ("run --date D1 --only agg_sale", "ok"),
            ("migrate --apply", "ok"),
        ] {
            w.tries(command).ends(status);
            w.is_refused("rollback").says(&["left nothing to undo", "--run 1"]);
        }
        w.does("rollback --run 1");
        w.has_sales(&[]);

        // Upkeep comes by the calendar, and is not what an operator means.
        w.load(D1);
        w.does("maintain");
        w.rollback();
        w.has_sales(&[]);
    });
}

/// Restores as a dump does: it replaces the tables that it has, and leaves those that have come since.
fn dump(w: &Warehouse) -> Vec<String> {
    let mut statements = Vec::new();
    for table in w.rows("select table_name from information_schema.tables where table_schema = database() and table_type = 'BASE TABLE'") {
        let definition = w.value(&format!("show create table {table}"));
        let copy = format!("dump_{}", statements.len());
        w.execute(&format!("create table {copy} as select * from {table}"));
        statements.push(format!("drop table if exists {table}"));
        statements.push(definition.split_once('|').unwrap().1.to_owned());
        statements.push(format!("insert into {table} select * from {copy}"));
    }
    statements
}

#[test]
fn a_run_loads_after_a_dump_is_restored_over_the_database() {
    for strategy in ["exchange", "in-place"] {
        on_mysql_and_mariadb(&with_strategy(&STAR.whole(), strategy), |w| {
            w.trees(D1, &["1,oak"]).sales(D1, &["1,1,10"]).load(D1);
            let dump = dump(w);
            for amount in ["11", "12"] {
                w.sales(D1, &[&format!("1,1,{amount}")]).load(D1);
            }
            dump.iter().for_each(|sql| w.execute(sql));
            // The second of these gets the number of a run whose stages are still there, too.
            for amount in ["13", "14"] {
                w.sales(D1, &[&format!("1,1,{amount}")]).load(D1);
            }
            w.rollback();
            w.has_sales(&["D1|1|13"]);
            w.rollback();
            w.has_sales(&["D1|1|10"]);
            w.verifies();
        });
    }
}
