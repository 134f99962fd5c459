//! The engine's branches that only Oracle's capabilities choose, run on MySQL and MariaDB by turning those on.

use crate::harness::*;
use crate::statements::Watched;

const LANDING: &str = r#"{"lands_rows": true}"#;
const AN_HOUR_OF_GRACE: &str = r#"{"stage_grace_seconds": 3600}"#;

#[track_caller]
fn watch_with(w: &Warehouse, capabilities: &str, line: &str) -> Watched {
    Watched::of(w.command_line(line).env("FLATLOAD_CAPABILITIES", capabilities), &[])
}

/// With the guard on, another test's snapshot could make a load copy its rows in, or spare its stages.
fn on_unguarded_servers(file: &str, test: impl Fn(&Warehouse) + Sync) {
    on_each(mysql_servers(), |server| {
        let w = Warehouse::new(server, &with_strategy(file, "unguarded.toml"));
        w.write("unguarded.toml", "[readers]\nsnapshot_guard = 'off'");
        test(w.init());
    });
}

fn stages(w: &Warehouse) -> Vec<String> {
    w.tables().into_iter().filter(|table| table.starts_with("flatload_stage_")).collect()
}

#[test]
fn rows_reach_their_stage_through_a_landing_table() {
    on_unguarded_servers(&STAR.whole(), |w| {
        w.trees(D1, &["7,fir"]).sales(D1, &["1,7,10", "2,7,5"]);
        let first = watch_with(w, LANDING, "run --date D1");
        let landing = first.containing("_landing`");
        let verbs = Vec::from_iter(landing.iter().filter_map(|sql| sql.split(' ').next()));
        assert!(matches!(verbs[..], ["CREATE", "LOAD" | "INSERT", "INSERT", "DROP"]), "{landing:#?}");
        first.outcome.ends("ok");
        w.has_sales(&["D1|1|10", "D1|2|5"]);
        w.has_totals(&["D1|15|2"]);

        w.sales(D1, &["1,7,11", "2,7,6"]);
        watch_with(w, LANDING, "run --date D1").outcome.ends("ok");
        w.has_totals(&["D1|17|2"]);
        watch_with(w, LANDING, "rollback").outcome.ends("ok");
        w.has_sales(&["D1|1|10", "D1|2|5"]);
        w.verifies();
    });
}

#[test]
fn an_exchanged_stage_stays_until_its_grace_period_is_over() {
    on_unguarded_servers(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).sales(D2, &["2,7,20"]).sales(D3, &["3,7,30"]);
        watch_with(w, AN_HOUR_OF_GRACE, "run --date D1").outcome.ends("ok");
        let of_first_day = stages(w);
        assert_eq!(of_first_day.len(), 2, "the fact and its aggregate each keep one: {of_first_day:?}");

        watch_with(w, AN_HOUR_OF_GRACE, "run --date D2").outcome.ends("ok");
        assert_eq!(stages(w).len(), 4);

        w.execute("update flatload_swaps set done_at = done_at - interval 61 minute");
        w.execute("commit");
        watch_with(w, AN_HOUR_OF_GRACE, "run --date D3").outcome.ends("ok");
        let left = stages(w);
        assert!(left.len() == 2 && left.iter().all(|stage| !of_first_day.contains(stage)), "{left:?}");
        w.verifies();
    });
}

#[test]
fn a_misspelled_capability_is_refused() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        let watched = watch_with(w, r#"{"land_rows": true}"#, "status");
        watched.outcome.ends("invalid").says(&["FLATLOAD_CAPABILITIES", "land_rows"]);
    });
}
