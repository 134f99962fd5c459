//! The wide partitions of a dimension's closed versions, which keep its readers flat.

use chrono::{Days, NaiveDate};

use crate::harness::*;

const WIDE: [&str; 2] = ["p_current", "p_recent"];

fn partitions(w: &Warehouse) -> Vec<String> {
    let mut names = w.partition_names("dim_tree");
    names.sort();
    names
}

fn with_key(file: &str, key: &str) -> String {
    file.replace("[dimension.dim_tree]", &format!("[dimension.dim_tree]\n{key}"))
}

/// The tree has a new name on each day.
fn load(w: &Warehouse, days: &[&str]) {
    for day in days {
        w.trees(day, &[&format!("7,v{}{}", &day[5..7], &day[8..])]).sales(day, &["1,7,1"]).load(day);
    }
}

/// Gives other members 2 to the power of `doublings` versions, which were closed on the day.
fn add_closed(w: &Warehouse, day: &str, doublings: u32) {
    let lowest: i64 = w.value("select min(tree_sk) from dim_tree").parse().unwrap();
    let first = lowest.min(0) - 10;
    let start = day.parse::<NaiveDate>().unwrap() - Days::new(1);
    w.insert("dim_tree", &[&format!("{first}, {first}, 'old', date '{start}', date '{day}'")]);
    for count in (0..doublings).map(|doubling| 1 << doubling) {
        w.execute(&format!(
            "insert into dim_tree select tree_sk - {count}, id - {count}, name, valid_from, valid_to
             from dim_tree where tree_sk <= {first}"
        ));
    }
}

#[test]
fn a_load_sends_no_ddl_for_a_dimension_and_upkeep_leaves_a_small_one_in_two_partitions() {
    on_each_server(&STAR.whole(), |w| {
        load(w, &["2024-01-10", "2024-02-20"]);
        let sent = w.trees(D1, &["7,ash"]).sales(D1, &["1,7,1"]).watch("run --date D1", &[]);
        assert_eq!(sent.count(w.either("REORGANIZE PARTITION", "SPLIT PARTITION")), 0);
        w.has("select name from dim_tree partition (p_recent)", &["v0110", "v0220"]);
        w.does("maintain");
        assert_eq!(partitions(w), WIDE);
        w.does("doctor");
    });
}

#[test]
fn upkeep_moves_many_closed_versions_out_of_the_partition_that_loads_work_in() {
    on_each_server(&STAR.whole(), |w| {
        load(w, &[D1, D2]);
        add_closed(w, "2023-01-01", 14);
        w.unchanged_by(|| w.does("maintain").prints(&["merge partitions"]));
        assert_eq!(partitions(w), ["p20240305", "p_current", "p_recent"]);
        w.does("maintain").never_shows("merge partitions");

        // A rerun takes back a version that has moved.
        w.trees(D2, &["7,elm"]).load(D2);
        load(w, &[D3]);
        w.has("select name from dim_tree partition (p_recent)", &["elm"]);
        w.has_sold(&["D1|1|v0304", "D2|1|elm", "D3|1|v0306"]);

        add_closed(w, D3, 14);
        w.unchanged_by(|| w.does("maintain"));
        assert_eq!(partitions(w), ["p20240306", "p_current", "p_recent"]);
        w.has("select count(*) from dim_tree partition (p_recent)", &["0"]);
        w.verifies();
    });
}

#[test]
fn daily_partitions_are_due_and_found_until_upkeep_has_merged_them() {
    on_each_server(&with_key(&STAR.whole(), "partition = 'day'"), |w| {
        load(w, &[D1, D2, D3, D4]);
        assert!(partitions(w).contains(&"p20240306".into()));
        w.tries("doctor").ends("found").prints(&["slow_join", "remove `partition`"]);
        assert_eq!(w.does("status").json()["maintenance_due"], false);

        w.write("flatload.toml", &STAR.whole());
        let before = partitions(w);
        load(w, &[D5]);
        assert_eq!(partitions(w), before);
        assert_eq!(w.does("status").json()["maintenance_due"], true);
        w.tries("doctor").ends("found").prints(&["slow_join", "flatload maintain"]);

        w.unchanged_by(|| w.does("maintain").prints(&["merge partitions"]));
        assert_eq!(partitions(w), ["p_current", "p_gap"]);
        assert_eq!(w.does("status").json()["maintenance_due"], false);
        w.does("doctor");
        w.rollback();
        load(w, &[D5, "2024-05-01"]);
        // To list one table's partitions, MySQL may go through those of all others.
        let sent = w
            .trees("2024-05-02", &["7,ash"])
            .sales("2024-05-02", &["1,7,1"])
            .watch("run --date 2024-05-02", &[]);
        assert_eq!(sent.count("information_schema.PARTITIONS"), 0);
        assert_eq!(partitions(w), ["p_current", "p_gap"]);
        w.verifies();
    });
}

#[test]
fn many_versions_in_daily_partitions_end_up_in_one_although_partitions_were_made_ahead() {
    on_each_server(&with_key(&STAR.whole(), "partition = 'day'"), |w| {
        load(w, &[D1, D2, D4]);
        w.does("maintain");
        add_closed(w, D2, 14);
        w.write("flatload.toml", &STAR.whole());
        w.unchanged_by(|| w.does("maintain"));
        assert_eq!(partitions(w), ["p20240307", "p_current", "p_gap"]);
        w.verifies();
    });
}

#[test]
fn retention_is_exact_although_the_versions_share_a_partition() {
    let file = with_key(&STAR.only_dimension(), "retention = '2 days'");
    on_each_server(&file, |w| {
        for (day, name) in [(D1, "oak"), (D2, "elm"), (D3, "ash"), (D4, "fir"), (D5, "yew")] {
            w.trees(day, &[&format!("7,{name}")]).load(day);
        }
        w.does("maintain");
        w.has_versions(&["7|ash|D3|D4", "7|fir|D4|D5", "7|yew|D5|OPEN"]);
        assert_eq!(partitions(w), WIDE);
        w.does("maintain").never_shows("partitions");
    });
}

#[test]
fn a_run_says_when_the_recent_partition_has_grown_large() {
    on_each_server(&STAR.only_dimension(), |w| {
        w.trees("2024-01-01", &["7,oak"]).load("2024-01-01");
        w.trees(D4, &["7,elm"]).load(D4).never_shows("is due");
        add_closed(w, "2023-01-01", 15);
        w.trees(D5, &["7,ash"]).load(D5).notes("`flatload maintain` is due");
        w.does("maintain");
        assert_eq!(w.does("status").json()["maintenance_due"], false);
    });
}

#[test]
fn migrate_widens_the_partitions_that_someone_else_has_laid_out() {
    on_each_server_before_init(&STAR.only_dimension(), |w| {
        let bounds = ["2023-01-01", "2023-02-01", "2023-03-01", "2023-04-01", "9999-12-31"];
        let ranges = bounds
            .iter()
            .enumerate()
            .map(|(at, day)| format!("partition p{at} values less than ({}'{day}')", w.either("", "date ")));
        w.execute(&w.with_sized_ints(&format!(
            "create table dim_tree (tree_sk {} not null, id int not null, name varchar(5),
             valid_from date not null, valid_to date not null, primary key (tree_sk, valid_to), unique (id, valid_to))
             partition by range {} (valid_to) ({}, partition p_now values less than (maxvalue)) {}",
            w.either("bigint", "number(19)"),
            w.either("columns", ""),
            Vec::from_iter(ranges).join(", "),
            w.either("", "enable row movement"),
        )));
        w.insert("dim_tree", &["1, 7, 'oak', date '2023-01-05', date '2023-02-10'"]);
        w.insert("dim_tree", &["2, 7, 'elm', date '2023-02-10', date 'OPEN'"]);
        w.init().trees(D1, &["7,ash"]).load(D1);
        w.does("maintain").never_shows("merge partitions");
        assert_eq!(w.does("status").json()["maintenance_due"], false);

        w.does("migrate --apply").prints(&["a join on its key probes them all"]);
        assert_eq!(partitions(w), WIDE);
        w.has_versions(&["7|oak|2023-01-05|2023-02-10", "7|elm|2023-02-10|D1", "7|ash|D1|OPEN"]);
    });
}
