//! `run`, `rollback` and `replay` against `plan` and their dry runs.

use super::*;
use crate::derived::TURNOVER;

/// A type 2 and a type 1 dimension, facts of daily and of yearly partitions, their aggregates, and a rollup.
fn every_method() -> String {
    STAR.with_every_method()
        + "[aggregate.agg_month]
           from = 'agg_sale'
           period = 'month'
           measures = { revenue = 'sum(revenue)' }\n"
}

fn three_days(w: &Warehouse) {
    w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10.5", "2,8,4"]);
    w.trees(D2, &["7,elm", "8,box", "9,ash"]).sales(D2, &["1,7,7"]);
    w.trees(D3, &["7,elm", "8,yew", "9,ash"]).sales(D3, &["1,8,2"]);
}

impl Warehouse {
    /// `flags` are those of both `plan` and `run`.
    #[track_caller]
    fn runs_as_planned(&self, flags: &str) -> Followed {
        self.follows(&format!("plan {flags}"), &format!("run {flags}"))
    }

    #[track_caller]
    fn does_as_its_dry_run(&self, command: &str) -> Followed {
        self.follows(&format!("{command} --dry-run"), command)
    }
}

/// A new day, a rerun, an older day, a rollback of each of the last two, and a replay.
fn goes_through_every_command(w: &Warehouse) {
    three_days(w);
    w.runs_as_planned("--date D1").names(&["commit", "roll up", "drop stages"]);
    w.runs_as_planned("--date D2");
    w.trees(D2, &["7,fir", "8,box"]).sales(D2, &["1,7,8", "2,8,1"]);
    w.runs_as_planned("--date D2").names(&["take back", "retract"]);
    w.sales(D1, &["1,8,5"]);
    // Where the server joins, it finds an older day's keys by itself.
    let finds_keys = if w.read("flatload.toml").contains("'textbook'") { "stage keys" } else { "read keys" };
    w.runs_as_planned("--date D1").names(&[finds_keys]);
    w.does_as_its_dry_run("rollback").names(&["copy"]);
    w.does_as_its_dry_run("rollback").names(&["retract"]);
    w.has_sold(&["D1|1|oak", "D1|2|box", "D2|1|elm"]);
    w.does_as_its_dry_run("replay --from D2");
    w.has_sold(&["D1|1|oak", "D1|2|box", "D2|1|fir", "D2|2|box"]);
    w.verifies();
}

#[test]
fn a_new_day_a_rerun_an_older_day_a_rollback_and_a_replay_follow_their_plans() {
    on_each_server(
        &format!("[warehouse]\nrollback_depth = 5\n{}", every_method()),
        goes_through_every_command,
    );
}

#[test]
fn they_do_with_joins_in_the_server_and_without_ddl() {
    for strategy in ["textbook", "in-place"] {
        let file = with_strategy(&format!("rollback_depth = 5\n{}", every_method()), strategy);
        on_each_server(&file, goes_through_every_command);
    }
}

#[test]
fn files_of_changes_and_their_undoing_follow_their_plans() {
    on_each_server(&CHANGES.whole(), |w| {
        three_days(w);
        w.changes(&with_dates("D1_a"), &[&with_dates("I,D1,1,7,1")]);
        w.runs_as_planned("--date D1").names(&["compare"]);
        w.changes(&with_dates("D2_a"), &[&with_dates("U,D1,1,7,2"), &with_dates("I,D2,1,7,3")]);
        w.runs_as_planned("--date D2");
        w.does_as_its_dry_run("rollback");
        w.has_sales(&["D1|1|1"]);
        w.does("run --date D2");
        w.does_as_its_dry_run("replay --from D2");
        w.has_sales(&["D1|1|2", "D2|1|3"]);
    });
}

#[test]
fn changes_by_key_and_members_by_name_follow_their_plans() {
    let file = Star { trees: "mode = 'changes'", ..CHANGES }.whole()
        + "[aggregate.agg_mean]\nfrom = 'fact_sale'\nmeasures = { mean = 'avg(amount)' }";
    on_each_server(&file, |w| {
        w.declare_with(&file, "load.members = 'named'\npublish.changes = 'by-key'");
        three_days(w);
        w.changes("D1_a", &["I,D1,1,7,1", "I,D1,2,7,1"]).runs_as_planned("--date D1");
        w.changes("D2_a", &["U,D1,1,8,2", "I,D2,1,7,3"]).runs_as_planned("--date D2");
        w.has("select count(*) from flatload_swaps where method = 'patch'", &["2"]);
        w.does_as_its_dry_run("rollback");
        w.has_sales(&["D1|1|1", "D1|2|1"]);
    });
}

#[test]
fn inferred_members_and_one_aggregate_by_itself_follow_their_plans() {
    on_each_server(&Star { missing: "infer", ..STAR }.whole(), |w| {
        three_days(w);
        w.sales(D1, &["1,9,1"]).runs_as_planned("--date D1");
        w.runs_as_planned("--date D2").names(&["overwrite"]);
        w.runs_as_planned("--date D2 --only agg_sale").names(&["roll up"]);
    });
}

#[test]
fn a_plan_says_when_there_is_nothing_to_load_and_when_the_run_would_be_refused() {
    on_each_server(&STAR.whole(), |w| {
        three_days(w);
        w.does("run --from D1 --to D3");
        assert_eq!(w.does("plan --missing").json()["steps"], serde_json::json!([]));
        w.trees(D1, &["7,fir"]);
        w.does("plan --date D1").says(&["`run` would be refused", "flatload replay --from"]);
    });
}

#[test]
fn rows_in_the_server_and_a_derived_table_follow_their_plans() {
    for scd in [1, 2] {
        let file = landed_star(Star { scd, sales: "max_rejects = 5", ..STAR }) + TURNOVER;
        on_each_server(&file, |w| {
            w.declare_with(&file, IN_SERVER).create_feeds();
            w.feed(D1, &["7, 'oak'", "8, 'box'"], &["1, 7, 10", "2, 8, 4"]);
            w.runs_as_planned("--date D1").names(&["run query", "check rows", "find duplicates"]);
            w.feed(
                D2,
                &["7, 'elm'", "9, 'ash'"],
                &["1, 7, 7", "2, 6, 1", "3, 7, 1", "3, 9, 1", "4, 7, 0.001"],
            );
            w.runs_as_planned("--date D2").names(&["hand over"]);
            w.feed(D2, &["7, 'fir'", "8, 'box'"], &["1, 7, 8"]).runs_as_planned("--date D2");
            w.feed(D1, &["7, 'oak'", "8, 'box'"], &["1, 8, 5"]).runs_as_planned("--date D1");
            w.has("select * from fact_turnover", &["D1|5", "D2|8"]);
            w.verifies();
        });
    }
}
