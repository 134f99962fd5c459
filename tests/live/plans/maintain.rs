//! `maintain` follows `maintain --dry-run`.

use super::*;
use crate::statements::{Fail, Fault};

const DAYS: [&str; 5] = ["2024-01-10", "2024-01-20", "2024-02-10", "2024-02-20", "2024-04-05"];

/// The tree has a new name on each day.
fn load_four_months(w: &Warehouse) {
    for (number, day) in (1..).zip(DAYS) {
        w.trees(day, &[&format!("7,v{number}")]).sales(day, &[&format!("1,7,{number}")]).load(day);
    }
}

fn with_retention(file: &str, tables: &[&str], retention: &str) -> String {
    let add = |file: String, table| {
        file.replace(&format!(".{table}]"), &format!(".{table}]\nretention = {retention}"))
    };
    tables.iter().fold(file.to_owned(), add)
}

#[track_caller]
fn maintains(w: &Warehouse) -> Followed {
    w.follows("maintain --dry-run", "maintain")
}

#[test]
fn partitions_ahead_and_the_merge_of_what_expiry_leaves() {
    let file = with_retention(&STAR.whole(), &["fact_sale", "agg_sale", "dim_tree"], "'80 days'");
    on_each_server(&file, |w| {
        load_four_months(w.declare_with(&file, UNGUARDED));
        let followed = maintains(w);
        followed.names(&["expire", "drop partitions", "statistics"]);
        if !w.is_oracle() {
            followed.names(&["add partitions"]);
        }
        if w.server == "mysql" {
            followed.names(&["merge partitions"]);
        }
        w.has("select amount from fact_sale", &["2", "3", "4", "5"]);
        w.verifies();
        maintains(w);
    });
}

#[test]
fn the_merge_of_a_dimension_s_daily_partitions() {
    let daily = STAR.whole().replace("[dimension.dim_tree]", "[dimension.dim_tree]\npartition = 'day'");
    on_each_server(&daily, |w| {
        load_four_months(w);
        w.write("flatload.toml", &STAR.whole());
        maintains(w).names(&["merge partitions"]);
        assert_eq!(w.partitions("dim_tree").len(), 2);
    });
}

#[test]
fn expiry_into_archives() {
    let file =
        with_retention(&STAR.whole(), &["fact_sale", "dim_tree"], "{ keep = '2 months', archive = true }");
    on_each_server(&file, |w| {
        load_four_months(w.declare_with(&file, UNGUARDED));
        maintains(w).names(&["create archive", "exchange", "drop partitions"]);
        w.has("select amount from fact_sale_archive_20240120", &["2"]);
        for archive in w.tables().iter().filter(|table| table.contains("_archive_")) {
            w.execute(&format!("drop table {archive}"));
        }
    });
}

#[test]
fn the_fallbacks_for_a_refused_exchange_are_conditional_steps() {
    let file = with_retention(&STAR.only_fact(), &["fact_sale"], "{ keep = '1 month', archive = true }");
    on_each(oracle_servers(), |server| {
        let w = &Warehouse::new(server, &file);
        w.init().sales(D1, &["1,7,10"]).load(D1);
        w.sales("2024-05-02", &["1,7,3"]).load("2024-05-02");
        let steps = w.plans("maintain --dry-run");
        let sent = w.watch("maintain", &[Fault::on("EXCHANGE PARTITION", Fail(14_097)).always()]);
        assert_follows(&steps, &sent);
        sent.outcome.ends("ok").notes("rows were copied to");
        w.execute("drop table fact_sale_archive_20240304");
    });
}

/// The guard is on, so partitions with rows are split and merged by way of stages.
#[test]
fn the_moves_of_rows_in_a_merge() {
    let file = with_retention(&STAR.whole(), &["fact_sale"], "'80 days'");
    on_each(mysql_server("mysql"), |server| {
        let w = &Warehouse::new(server, &file);
        load_four_months(w.init());
        maintains(w).names(&["copy rows", "move partitions", "merge partitions", "drop stages"]);
        assert!(w.partitions("fact_sale").contains(&"p202402".into()));
        w.verifies();
    });
}

/// The days were loaded into the catch-all partition, so one command gives them partitions and expires some of those.
#[test]
fn partitions_that_are_made_and_archived_by_the_same_command() {
    let file = with_retention(&STAR.only_fact(), &["fact_sale"], "{ keep = '2 months', archive = true }");
    on_each(servers(), |server| {
        let w = &Warehouse::new(server, &with_strategy(&file, "in-place"));
        w.init();
        for (number, day) in (1..).zip(DAYS) {
            w.sales(day, &[&format!("1,7,{number}")]).load(day);
        }
        maintains(w).names(&["create archive", "drop partitions", "drop stages"]);
        w.has("select amount from fact_sale", &["3", "4", "5"]);
        for archive in ["fact_sale_archive_20240110", "fact_sale_archive_20240120"] {
            w.execute(&format!("drop table {archive}"));
        }
    });
}

#[test]
fn trimming_after_expiry() {
    let star = Star { scd: 1, sales: "max_rejects = 1", ..STAR }.whole();
    let file = format!(
        "[warehouse]\nretain_undo = '1 day'\n{}",
        with_retention(&star, &["fact_sale"], "'2 months'")
    );
    on_each_server(&file, |w| {
        w.declare_with(&file, UNGUARDED);
        for (number, day) in (1..).zip(DAYS) {
            w.trees(day, &[&format!("7,v{number}")]).sales(day, &["1,7,1", "2,7,x"]).load(day);
        }
        let followed = maintains(w);
        followed.names(&["expire", "trim rejects", "trim undo"]);
        w.has("select business_day from flatload_rejects", &DAYS[2..]);
        // The checker passes over statements on the journal, which are all that these steps have.
        for step in followed.steps.as_array().unwrap() {
            if step["step"] == "expire" || step["step"].as_str().unwrap().starts_with("trim") {
                for sql in step["sql"].as_array().unwrap() {
                    assert_eq!(followed.sent.count(sql.as_str().unwrap()), 1, "{sql}");
                }
            }
        }
        maintains(w).sent.outcome.never_shows("trim ");
    });
}
