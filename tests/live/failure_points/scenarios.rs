//! The commands that the sweep disturbs.

use super::corrections::{before_late_changes, inferring};
use super::sweep::Scenario;
use crate::derived::TURNOVER;
use crate::harness::*;

const TEXTBOOK: &str = include_str!("../../../strategies/textbook.toml");
const WITHOUT_DDL: &str = include_str!("../../../strategies/in-place.toml");
const COMPRESSED: &str = "[physical]\ncompression = 'basic'";
const BY_KEY: &str = "[load]\nmembers = 'named'\n[publish]\nchanges = 'by-key'";
const VIEWS: &str = "[aggregates]\nmethod = 'materialized-view'";

const LOAD: Scenario = Scenario {
    file: || STAR.whole(),
    strategy: "",
    prepare: after_the_first_day,
    command: "run --date D2",
    exchanges: true,
    archives: &[],
    is_for_oracle_only: false,
    asks_again: false,
};
const RERUN: Scenario = Scenario { prepare: before_a_rerun, ..LOAD };
const ROLLBACK: Scenario = Scenario { prepare: after_a_rerun, command: "rollback --run 3", ..LOAD };
const RANGE: Scenario = Scenario { prepare: write_two_days, command: "run --from D1 --to D2", ..LOAD };
const LATE_CHANGES: Scenario = Scenario { file: inferring, prepare: before_late_changes, ..LOAD };
const LANDED: Scenario =
    Scenario { file: landed, strategy: IN_SERVER, prepare: before_landed_rows, asks_again: true, ..LOAD };
const UPKEEP: Scenario = Scenario {
    file: || STAR.whole().replace("sale]", "sale]\nretention = { keep = '1 month', archive = true }"),
    prepare: before_upkeep,
    command: "maintain",
    archives: &["fact_sale_archive_20240304", "agg_sale_archive_20240304"],
    ..LOAD
};

/// Its dimension is overwritten, and a day is only part of its fact's partition.
fn in_place() -> String {
    Star { scd: 1, partition: "month", ..STAR }.whole()
}

fn with_rejects() -> String {
    Star { sales: "max_rejects = 1", ..STAR }.whole()
}

fn landed() -> String {
    landed_star(Star { sales: "max_rejects = 3", ..STAR })
}

/// A second run of the statement changes nothing, as one that a crash has left in doubt may be sent again.
fn derived() -> String {
    STAR.whole() + TURNOVER + "after_load = 'update dim_tree set name = upper(name) where valid_from = :from'"
}

/// The second day has rows that the server hands over.
fn before_landed_rows(w: &Warehouse) {
    w.create_feeds().feed(D1, &["7, 'oak'", "8, 'box'"], &["1, 7, 10.5", "2, 8, 4"]).load(D1);
    w.feed(D2, &["7, 'elm'", "9, 'fir'"], &["1, 7, 7", "2, 9, 1", "3, 6, 1", "4, 7, 1", "4, 7, 2"]);
}

fn write_two_days(w: &Warehouse) {
    w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10.5", "2,8,4"]);
    w.trees(D2, &["7,elm", "9,fir"]).sales(D2, &["1,7,7", "2,9,1"]);
}

fn after_the_first_day(w: &Warehouse) {
    write_two_days(w);
    w.load(D1);
}

fn after_a_range(w: &Warehouse) {
    write_two_days(w);
    w.does(RANGE.command);
}

/// The rerun takes a member and a version back, and changes another member.
fn before_a_rerun(w: &Warehouse) {
    after_the_first_day(w);
    w.load(D2);
    w.trees(D2, &["8,yew"]).sales(D2, &["1,8,8"]);
}

fn after_a_rerun(w: &Warehouse) {
    before_a_rerun(w);
    w.load(D2);
}

fn after_late_changes(w: &Warehouse) {
    before_late_changes(w);
    w.load(D2);
}

fn before_a_replay(w: &Warehouse) {
    after_late_changes(w);
    w.trees(D2, &["7,ash", "8,yew"]).changes("D2_1", &["I,D2,1,7,6"]);
}

/// A sale of the first day was rejected, since its tree came a day later.
fn before_a_retry(w: &Warehouse) {
    write_two_days(w);
    w.sales(D1, &["1,7,10", "2,9,4"]).does(RANGE.command);
}

/// The first day is past the retention.
fn before_upkeep(w: &Warehouse) {
    after_the_first_day(w);
    w.trees("2024-05-02", &["7,ash"]).sales("2024-05-02", &["1,7,3"]).load("2024-05-02");
}

macro_rules! sweeps {
    ($($name:ident: $scenario:expr;)*) => {$(
        #[test]
        fn $name() {
            $scenario.sweep();
        }
    )*};
}

sweeps! {
    a_load: LOAD;
    a_rerun: RERUN;
    a_rollback: ROLLBACK;
    a_closing: Scenario { command: "close --date D1", exchanges: false, ..LOAD };
    late_changes: LATE_CHANGES;
    changes_by_key: Scenario { strategy: BY_KEY, ..LATE_CHANGES };
    a_rollback_of_changes_by_key:
        Scenario { strategy: BY_KEY, prepare: after_late_changes, command: "rollback --run 2", ..LATE_CHANGES };
    a_replay: Scenario { prepare: before_a_replay, command: "replay --from D2", ..LATE_CHANGES };
    upkeep: UPKEEP;
    a_range: RANGE;
    a_rollback_of_a_range: Scenario { prepare: after_a_range, command: "rollback --run 1", ..LOAD };
    a_retry: Scenario { file: with_rejects, prepare: before_a_retry, command: "rejects retry", ..LOAD };
    a_rerun_in_place: Scenario { file: in_place, exchanges: false, ..RERUN };
    a_rollback_in_place: Scenario { file: in_place, exchanges: false, ..ROLLBACK };
    a_rerun_with_server_lookups: Scenario { strategy: TEXTBOOK, ..RERUN };
    rows_in_the_server: LANDED;
    a_derived_table_and_its_statement: Scenario { file: derived, ..LOAD };
    a_rerun_without_ddl: Scenario { strategy: WITHOUT_DDL, exchanges: false, ..RERUN };
    a_compressed_rerun: Scenario { strategy: COMPRESSED, is_for_oracle_only: true, ..RERUN };
    a_rerun_with_views: Scenario { strategy: VIEWS, is_for_oracle_only: true, ..RERUN };
    a_rollback_with_views: Scenario { strategy: VIEWS, is_for_oracle_only: true, ..ROLLBACK };
}
