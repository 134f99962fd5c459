//! Changes, rollups, replays, closing and upkeep.

use super::{drop_stages_at_once, kill_points_of, set_strategy, stopped, stride};
use crate::harness::*;

const BY_NAME: &str = "
    [aggregate.agg_month]
    from = 'agg_sale'
    period = 'month'
    group_by = ['tree_sk.name']
    measures = { revenue = 'sum(revenue)' }";

/// Kills a command at every `stride`th point, each time in a new warehouse that `prepare` has filled, and repeats it.
fn survives(file: &str, args: &[&str], stride: usize, prepare: fn(&Warehouse), check: fn(&Warehouse)) {
    let servers = servers();
    on_each(servers.clone(), |server| {
        let prepared = || {
            let w = Warehouse::new(server, file);
            // Each point needs a new warehouse, and a month of partitions takes long to make.
            set_strategy(&w, "[partitions]\nahead = 2");
            prepare(w.init());
            w
        };
        let points = kill_points_of(&prepared(), args);
        assert!(points.len() > stride, "only {points:?}");
        for point in share_of(server.name, &servers, points.iter().step_by(stride)) {
            println!("kill {point}");
            let w = &prepared();
            stopped(w, &format!("kill {point}"), args).exits(137);
            if !has_placeholder(w) {
                w.has(Warehouse::ORPHANS, &["0"]);
            }
            w.flatload(args).ends("ok");
            check(w);
            w.verifies();
        }
    });
}

/// While MySQL's partitions are moved, a table that fails every query has the name of the real one.
fn has_placeholder(w: &Warehouse) -> bool {
    let placeholders = "select table_name from information_schema.columns
        where table_schema = database() and table_name in ('fact_sale', 'dim_tree')
        and column_name = 'run_flatload_maintain'";
    w.server == "mysql" && !w.rows(placeholders).is_empty()
}

pub fn inferring() -> String {
    Star { missing: "infer", ..CHANGES }.whole() + BY_NAME
}

pub fn before_late_changes(w: &Warehouse) {
    w.trees(D1, &["7,oak"]).changes("D1_1", &["I,D1,1,7,10", "I,D1,2,8,20", "I,D1,3,7,1"]).load(D1);
    w.trees(D2, &["7,elm", "8,box"])
        .changes("D2_1", &["U,D1,1,7,11", "I,D2,1,7,5"])
        .changes("D2_2", &["D,D1,3,,"]);
}

#[test]
fn each_file_of_changes_is_applied_once_and_rolled_up() {
    survives(&inferring(), &["run", "--date", D2], stride(9), before_late_changes, |w| {
        w.has_sales(&["D1|1|11", "D1|2|20", "D2|1|5"]);
        w.has("select name, revenue from agg_month", &["oak|11", "box|20", "elm|5"]);
    });
}

#[test]
fn a_replay_goes_on_from_where_it_was_killed() {
    let prepare = |w: &Warehouse| {
        before_late_changes(w);
        w.load(D2);
        w.trees(D2, &["7,ash", "8,yew"]).changes("D2_1", &["I,D2,1,7,6"]);
    };
    survives(&inferring(), &["replay", "--from", D2], stride(15), prepare, |w| {
        w.has_versions(&["7|oak|D1|D2", "7|ash|D2|OPEN", "8|yew|D1|OPEN"]);
        w.has("select name, revenue from agg_month", &["oak|10", "yew|20", "ash|6"]);
    });
}

#[test]
fn a_killed_replay_keeps_other_writers_out_and_passes_over_the_days_that_it_has_loaded() {
    on_each_server(&STAR.whole(), |w| {
        drop_stages_at_once(w);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        w.range(D1, D2).ends("ok");
        // Two batches empty the days, one takes the dimension back, and the fourth loads the first day.
        stopped(w.trees(D1, &["7,ash"]), "kill before /commit #5", &["replay", "--from", D1]).exits(137);
        assert_eq!(w.does("status").json()["replaying"]["from"], D1);
        for other in ["run --date D2", "rollback", "maintain", "close --date D1"] {
            w.is_refused(other).says(&["flatload replay --from 2024-03-04"]);
        }
        w.tries("verify").ends("found").says(&["flatload replay"]);
        w.does("replay --from D1").notes("2024-03-04: already replayed");
        w.has_sold(&["D1|1|ash", "D2|1|elm"]);
    });
}

#[test]
fn closing_does() {
    let prepare = |w: &Warehouse| drop(w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1));
    survives(&STAR.whole(), &["close", "--date", D1], 1, prepare, |w| drop(w.refuses(D1).says(&["reopen"])));
}

#[test]
fn upkeep_archives_each_row_once() {
    let file = STAR.whole().replace("sale]", "sale]\nretention = { keep = '3 months', archive = true }");
    let prepare = |w: &Warehouse| {
        for (day, name) in [("2024-01-10", "oak"), (D1, "elm"), (D2, "ash"), ("2024-05-20", "fir")] {
            w.trees(day, &[&format!("7,{name}")]).sales(day, &["1,7,10"]);
        }
        w.does("run --missing");
    };
    survives(&file, &["maintain"], stride(4), prepare, |w| {
        w.has_sold(&["D1|1|elm", "D2|1|ash", "2024-05-20|1|fir"]);
        for archive in ["fact_sale_archive_20240110", "agg_sale_archive_20240110"] {
            w.has(&format!("select sold_on from {archive}"), &["2024-01-10"]);
            w.execute(&format!("drop table {archive}"));
        }
        assert_eq!(w.partitions("fact_sale").contains(&"p202403".into()), w.server == "mysql");
    });
}
