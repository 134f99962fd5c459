//! `verify` finds what was changed by hand.

use chrono::NaiveDate;

use crate::common::Outcome;
use crate::harness::*;

fn load_two_days(w: &Warehouse) {
    w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10", "2,8,1"]).load(D1);
    w.trees(D2, &["7,elm", "8,box"]).sales(D2, &["1,7,20", "2,8,30"]).load(D2);
}

fn failed_checks(outcome: Outcome) -> Vec<String> {
    let checks = outcome.ends("found").json()["checks"].as_array().unwrap().clone();
    let failed = checks.iter().filter(|check| check["findings"] != serde_json::json!([]));
    failed
        .map(|check| format!("{}: {}", check["table"].as_str().unwrap(), check["check"].as_str().unwrap()))
        .collect()
}

fn commit(w: &Warehouse, sql: &str) {
    w.execute(sql);
    w.execute("commit");
}

#[test]
fn one_cent_is_found_on_the_days_that_are_asked_for() {
    on_each_back_end(&STAR.whole(), |w| {
        w.flatload(&["verify"]).ends("ok");
        load_two_days(w);
        w.verifies();
        commit(w, "update fact_sale set amount = 10.01 where amount = 10");
        w.flatload(&["verify"]).ends("ok");
        let outcome = w
            .flatload(&["verify", "--from", D1, "--to", D2])
            .says(&[D1, "adds up to 11.01, but 11.00 was loaded"]);
        assert_eq!(failed_checks(outcome), ["fact_sale: counts and sums", "agg_sale: equals its facts"]);
        w.flatload(&["verify", "--date", D3]).ends("found").says(&["nothing is loaded"]);
    });
}

#[test]
fn each_kind_of_damage_fails_its_own_checks() {
    let cases: [(&str, &str, &[&str]); 3] = [
        (
            "update agg_sale set revenue = 50 - revenue where revenue >= 20",
            "update agg_sale set revenue = 50 - revenue where revenue >= 20",
            &["agg_sale: equals its facts"],
        ),
        (
            "update dim_tree set tree_sk = tree_sk + 100 where name = 'box'",
            "update dim_tree set tree_sk = tree_sk - 100 where name = 'box'",
            &["fact_sale: no orphans"],
        ),
        (
            "update dim_tree set valid_to = date '2024-03-06' where name = 'oak'",
            "update dim_tree set valid_to = date '2024-03-05' where name = 'oak'",
            &["dim_tree: no overlaps"],
        ),
    ];
    on_each_back_end(&STAR.whole(), |w| {
        load_two_days(w);
        for (damage, repair, expected) in cases {
            commit(w, damage);
            assert_eq!(failed_checks(w.flatload(&["verify"])), expected, "{damage}");
            commit(w, repair);
        }
        let [oak, elm] = ["oak", "elm"].map(|name| w.key_of(name));
        commit(w, &format!("update fact_sale set tree_sk = {oak} where tree_sk = {elm}"));
        assert!(failed_checks(w.flatload(&["verify"])).contains(&"fact_sale: no orphans".into()));
        commit(w, "delete from fact_sale where amount = 20");
        w.flatload(&["verify"]).ends("found").says(&["1 rows, but 2 were loaded"]);
        w.load(D2);
        w.verifies();
    });
}

#[test]
fn a_second_current_version_is_found_once_the_unique_index_is_gone() {
    on_each_back_end(&STAR.whole(), |w| {
        load_two_days(w);
        w.drop_index("dim_tree", "natural_key");
        w.insert("dim_tree (tree_sk, id, valid_from, valid_to)", &["99, 8, date 'D2', date 'OPEN'"]);
        assert_eq!(
            failed_checks(w.flatload(&["verify"])),
            ["dim_tree: one current row", "dim_tree: no overlaps"]
        );
    });
}

#[test]
fn a_column_that_is_gone_is_named() {
    on_each_back_end(&STAR.whole(), |w| {
        load_two_days(w);
        w.execute("alter table agg_sale drop column revenue");
        w.flatload(&["verify"]).ends("invalid").says(&["agg_sale has no column `revenue`"]);
    });
}

#[test]
fn a_fact_that_points_at_a_version_which_had_ended_is_found_among_many_days() {
    on_each_back_end(&STAR.whole(), |w| {
        load_two_days(w);
        commit(w, &format!("update fact_sale set tree_sk = {} where amount = 20", w.key_of("oak")));
        w.tries("verify --all")
            .ends("found")
            .says(&[&format!("{D2}: rows whose tree_sk is no member of dim_tree: 1")]);
    });
}

/// Each day closes a version, and so adds a partition to the dimension.
#[test]
fn each_further_day_costs_the_same_number_of_reads() {
    const STRETCH: usize = 12;
    let days: Vec<_> =
        D1.parse::<NaiveDate>().unwrap().iter_days().take(3 * STRETCH).map(|day| day.to_string()).collect();
    on_each(mysql_servers_because("it counts the rows read by MySQL's status variables"), |server| {
        let w = &Warehouse::new(server, &STAR.whole());
        for (number, day) in days.iter().enumerate() {
            w.trees(day, &[&format!("7,n{number}"), "8,box"]).sales(day, &["1,7,10", "2,8,1"]);
        }
        w.init().range(&days[0], &days[days.len() - 1]).ends("ok");
        let counted = || {
            let counters = w.rows("show global status like 'Handler_read%'");
            counters.iter().map(|row| row.split_once('|').unwrap().1.parse::<i64>().unwrap()).sum::<i64>()
        };
        let [one, two, three] = [2, 1, 0].map(|skipped| {
            let before = counted();
            w.does(&format!("verify --from {} --to {}", days[skipped * STRETCH], days[days.len() - 1]));
            counted() - before
        });
        let [second, third] = [two - one, three - two];
        assert!(second > 0 && third * 10 <= second * 11, "{one}, {two} and {three} reads");
    });
}

#[test]
fn an_aggregate_is_compared_with_facts_of_another_collation() {
    let file =
        STAR.only_fact().replace("tree_id = 'int'", "tree_id = 'varchar(9)'").replace("[]", "['tree_id']");
    on_each(mysql_servers_because("the emulator has no collations"), |server| {
        for collations in [["utf8mb4_bin", "latin1_bin"], ["utf8mb4_general_ci", "utf8mb4_unicode_ci"]] {
            let w = &Warehouse::new(server, &file);
            w.init();
            for (table, collation) in ["fact_sale", "agg_sale"].into_iter().zip(collations) {
                w.execute(&format!("alter table {table} modify tree_id varchar(9) collate {collation}"));
            }
            w.sales(D1, &["1,é,10", "2,b,1", "3,é,5"]).load(D1);
            w.verifies();
            w.execute("update agg_sale set tree_id = 'c' where tree_id = 'b'");
            assert_eq!(failed_checks(w.flatload(&["verify"])), ["agg_sale: equals its facts"]);
        }
    });
}
