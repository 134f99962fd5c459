//! `maintain`.

mod closed_versions;

use crate::harness::*;

const DAYS: [&str; 5] = ["2024-01-10", "2024-01-20", "2024-02-10", "2024-02-29", "2024-04-05"];

/// The tree has a new name on each day.
fn four_months(w: &Warehouse) {
    for (number, day) in (1..).zip(DAYS) {
        w.trees(day, &[&format!("7,v{number}")]).sales(day, &[&format!("1,7,{number}")]).load(day);
    }
}

fn with_retention(file: &str, table: &str, retention: &str) -> String {
    file.replace(&format!(".{table}]"), &format!(".{table}]\nretention = {retention}"))
}

#[test]
fn old_days_are_merged_into_months_on_mysql_and_can_still_be_reloaded() {
    on_each_server(&STAR.whole(), |w| {
        four_months(w);
        let partitions = || ["fact_sale", "agg_sale", "dim_tree"].map(|table| w.partitions(table));
        let (before, merges) = (partitions(), w.server == "mysql");
        assert_eq!(w.does("status").json()["maintenance_due"], merges);
        let planned = w.unchanged_by(|| w.does("maintain --dry-run")).json();
        assert_eq!(partitions(), before);
        let done = w.unchanged_by(|| w.does("maintain")).json();
        // The plan has every step, and the report only the main ones.
        let mut ahead = planned["actions"].as_array().unwrap().iter();
        for action in done["actions"].as_array().unwrap() {
            let is_same =
                |step: &serde_json::Value| ["table", "step"].iter().all(|key| step[key] == action[key]);
            assert!(ahead.any(is_same), "not planned there: {action}");
        }
        assert_eq!(w.does("status").json()["maintenance_due"], false);
        for names in partitions()[..2].iter().filter(|_| merges) {
            let old: Vec<_> =
                names.iter().filter(|name| ("p2024".."p202403").contains(&name.as_str())).collect();
            assert_eq!(old, ["p202401", "p202402"]);
        }
        w.does("maintain").never_shows("merge partitions").never_shows("add partitions");
        w.sales(DAYS[0], &["1,7,10", "2,7,10"]).load(DAYS[0]);
        w.has("select sum(revenue) from agg_sale", &["34"]);
        w.verifies();
        for _ in 0..3 {
            w.rollback();
        }
        w.has_sold(&["2024-01-10|1|v1", "2024-01-20|1|v2", "2024-02-10|1|v3"]);
        w.verifies();
    });
}

#[test]
fn a_merge_waits_for_open_snapshots() {
    on_each(mysql_server("mysql"), |server| {
        let w = &Warehouse::new(server, &STAR.whole());
        four_months(w.init());
        let (reader, before) = (w.reader(), w.partitions("fact_sale"));
        reader.execute("set transaction isolation level repeatable read").unwrap();
        reader.execute("start transaction with consistent snapshot").unwrap();
        w.tries("maintain --lock-wait 1").ends("busy").says(&["snapshot"]);
        assert!(before.iter().all(|name| w.partitions("fact_sale").contains(name)));
    });
}

#[test]
fn retention_takes_no_version_that_a_kept_row_points_at() {
    let file =
        with_retention(&with_retention(&STAR.whole(), "dim_tree", "'1 day'"), "fact_sale", "'2 months'");
    on_each_server(&file, |w| {
        four_months(w);
        w.does("maintain").notes("agg_sale");
        w.has("select amount from fact_sale", &["3", "4", "5"]);
        w.has("select name from agg_sale join dim_tree using (tree_sk)", &["v1", "v2", "v3", "v4", "v5"]);
        w.refuses(DAYS[1]).says(&["retention"]);
        w.is_refused("replay --from 2024-01-20").says(&["retention"]);
        w.verifies();

        w.write("flatload.toml", &with_retention(&w.read("flatload.toml"), "agg_sale", "'2 months'"));
        w.does("maintain");
        w.has("select name from dim_tree where name < 'v2'", &[]);
        w.has_sold(&["2024-02-10|1|v3", "2024-02-29|1|v4", "2024-04-05|1|v5"]);
        w.verifies();
    });
}

#[test]
fn an_archive_takes_the_rows_and_never_replaces_a_table_that_has_some() {
    on_each_server(
        &with_retention(&STAR.whole(), "fact_sale", "{ keep = '2 months', archive = true }"),
        |w| {
            four_months(w);
            w.execute("create table fact_sale_archive_20240110 as select * from dim_tree");
            w.unchanged_by(|| {
                w.tries("maintain").ends("invalid").says(&["fact_sale_archive_20240110", "rename"])
            });
            w.execute("drop table fact_sale_archive_20240110");
            w.does("maintain");
            w.has("select amount from fact_sale", &["3", "4", "5"]);
            for (archive, row) in
                [("fact_sale_archive_20240110", "1|v1"), ("fact_sale_archive_20240120", "2|v2")]
            {
                w.has(&format!("select amount, name from {archive} join dim_tree using (tree_sk)"), &[row]);
                w.execute(&format!("drop table {archive}"));
            }
        },
    );
}

#[test]
fn old_rejects_go_only_on_request() {
    let file = Star { sales: "max_rejects = 1", ..STAR }.only_fact();
    on_each_server(&file, |w| {
        for day in [D1, D3] {
            w.sales(day, &["1,7,10", "2,7,x"]).load(day);
        }
        w.does("maintain");
        w.has("select count(*) from flatload_rejects", &["2"]);
        w.write("flatload.toml", &format!("[warehouse]\nretain_rejects = '2 days'\n{file}"));
        w.does("maintain");
        w.has("select business_day from flatload_rejects", &["D3"]);
    });
}

const MONTHS: &str = "
    [aggregate.agg_month]
    from = 'agg_sale'
    period = 'month'
    measures = { revenue = 'sum(revenue)' }

    [aggregate.agg_year]
    from = 'agg_month'
    period = 'year'
    measures = { revenue = 'sum(revenue)' }

    [aggregate.agg_trees]
    from = 'fact_sale'
    period = 'year'
    measures = { trees = 'count(distinct tree_sk)' }";

#[test]
fn a_rollup_that_is_added_after_retention_has_only_whole_periods() {
    on_each_server(&with_retention(&STAR.whole(), "fact_sale", "'2 months'"), |w| {
        four_months(w);
        w.does("maintain");
        w.write("flatload.toml", &(w.read("flatload.toml") + MONTHS));
        w.init().load(DAYS[4]).notes("agg_trees is not computed before 2025-01-01");
        w.has("select revenue from agg_year", &["15"]);
        w.has("select revenue from agg_month", &["3", "7", "5"]);
        w.has("select trees from agg_trees", &[]);
        w.verifies();
    });
}

#[test]
fn a_month_that_is_merged_in_only_some_tables_takes_changes_to_several_days() {
    let late = Star { sales: "mode = 'changes', operation = 'op'", ..CHANGES }.only_fact();
    on_each_server(&late, |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).changes("D2_1", &["I,D2,1,7,20"]);
        w.changes("2024-06-01_1", &["I,2024-06-01,1,7,1"]).does("run --missing");
        w.does("maintain");
        let added = "\n[aggregate.agg_new]\nfrom = 'fact_sale'\nmeasures = { total = 'sum(amount)' }";
        w.write("flatload.toml", &(w.read("flatload.toml") + added));
        w.init().changes("D3_1", &["U,D1,1,7,11", "U,D2,1,7,21", "I,D3,1,7,30"]).load(D3);
        for (day, total) in [(D1, "11"), (D2, "21"), (D3, "30")] {
            w.has(&format!("select total from agg_new where sold_on = date '{day}'"), &[total]);
        }
        w.verifies();
    });
}

#[test]
fn changes_to_expired_days_are_neither_applied_again_nor_replayed() {
    let undated = Star { sale_path: "sales/*.csv", ..CHANGES };
    for (star, is_dated) in [(undated, false), (CHANGES, true)] {
        on_each_server(&with_retention(&star.only_fact(), "fact_sale", "'1 day'"), |w| {
            w.changes("D1_1", &["I,D1,1,7,10"]).load(D1);
            w.changes("D3_1", &["I,D1,2,7,1", "I,D3,1,7,30"]).load(D3);
            w.changes("D5_1", &["I,D5,1,7,50"]).load(D5);
            w.does("maintain");
            w.has_sales(&["D3|1|30", "D5|1|50"]);
            w.unchanged_by(|| w.load(D5));
            if is_dated {
                w.is_refused("replay --from D3").says(&["retention"]);
            }
        });
    }
}

#[test]
fn an_altered_dimension_is_archived_with_its_columns_once_the_server_allows_that() {
    let file = with_retention(&STAR.only_dimension(), "dim_tree", "{ keep = '1 day', archive = true }");
    on_each_server(&file, |w| {
        for (day, name) in [(D1, "oak"), (D2, "elm"), (D4, "ash")] {
            w.trees(day, &[&format!("7,{name}")]).load(day);
        }
        w.execute("alter table dim_tree add remark int default 5");
        if w.server == "mysql" {
            w.unchanged_by(|| w.tries("maintain").ends("refused").says(&["ALTER TABLE ... FORCE"]));
            w.execute("alter table dim_tree force");
        }
        w.does("maintain");
        w.has("select name, remark from dim_tree_archive_20240306", &["oak|5"]);
        w.has("select name from dim_tree", &["elm", "ash"]);
    });
}
