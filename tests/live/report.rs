//! `report` on a real journal. The loads are real, and their times are then set, so that the truth is known.

use serde_json::{Value, json};

use crate::common::Outcome;
use crate::harness::*;

const NIGHTS: &str = "run_id between 3 and 14";

fn march(day: u32) -> String {
    format!("2024-03-{day:02}")
}

/// Run 1 is the first load and run 2 a backfill. Runs 3 to 14 are the nights of 5 to 16 March, of two rows each.
fn load_sixteen_days(w: &Warehouse) {
    (1..=17).for_each(|day| _ = w.sales(&march(day), &["1,1,5", "2,1,7"]));
    w.load(&march(1));
    w.range(&march(2), &march(4)).ends("ok");
    (5..=16).for_each(|day| _ = w.load(&march(day)));
}

/// A night takes 1,000 s and 100 s for each day of March, all of the growth being in one step.
fn set_times(w: &Warehouse, growing_step: &str) {
    w.execute(&format!(
        "update flatload_runs set seconds = case when {NIGHTS} then 1200 + 100 * run_id else 9999 end"
    ));
    w.execute("update flatload_steps set seconds = 0, lock_wait_seconds = 0");
    w.execute(&format!(
        "update flatload_steps set seconds = 100 * run_id
         where table_name = 'fact_sale' and step_name = '{growing_step}'"
    ));
}

fn report(w: &Warehouse, flags: &[&str]) -> Value {
    w.flatload(&[&["report", "--window", "3050s"], flags].concat()).ends("ok").json()["loads"][0].take()
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[test]
fn reruns_backfills_failures_and_lock_waits_do_not_move_the_date() {
    on_each_back_end(&STAR.only_fact(), |w| {
        assert_eq!(report(w, &["--html", "empty.html"])["verdict"], "too_few_runs");
        let text = |disk| Outcome::of(&mut w.command(&["report", "--window", "1h", "--disk", disk])).exits(0);
        text("1KiB").prints(&["cannot be judged"]);
        load_sixteen_days(w);
        text("10B").prints(&["too small already"]);
        w.sales(&march(16), &["1,1,6", "2,1,7"]).load(&march(16));
        w.load(&march(17));
        w.rollback();
        w.sales(&march(17), &["1,1,x"]).refuses(&march(17));
        set_times(w, "exchange");
        // Too many in a row to pass for chance.
        let waited = "run_id between 10 and 14";
        w.execute(&format!("update flatload_runs set seconds = seconds + 5000 where {waited}"));
        w.execute(&format!(
            "update flatload_steps set seconds = seconds + 5000, lock_wait_seconds = 5000
             where {waited} and table_name = 'fact_sale' and step_name = 'exchange'"
        ));

        let runs = w.value("select count(*) from flatload_runs");
        let load = w.unchanged_by(|| report(w, &["--html", "page.html"]));
        assert_eq!(w.value("select count(*) from flatload_runs"), runs);
        assert_eq!([&load["verdict"], &load["date"]], ["will_exceed", "2024-03-21"]);
        assert_eq!(
            column(&load["left_out"], "reason"),
            ["first_load", "backfill", "rerun", "rolled_back", "failed"]
        );
        assert_eq!(column(&load["nights"], "input_rows"), [2; 12]);
        // Each day has two sales and their total.
        assert_eq!(column(&load["nights"], "history_rows"), Vec::from_iter((4..16).map(|days| days * 3)));
        assert_eq!([&load["steps"][0]["table"], &load["steps"][0]["step"]], ["fact_sale", "exchange"]);
        assert_eq!(load["steps"][0]["advice"][0]["kind"], "too_many_partitions");
        assert!(w.read("page.html").contains(">2024-03-21.<"));

        let fact = &load["tables"][0];
        assert_eq!([&fact["rows"], &fact["rows_at_horizon"]], [32, 32 + 2 * 1095]);
        let partitions = w.partitions("fact_sale").len();
        assert_eq!([&fact["partitions"], &fact["partitions_at_horizon"]], [partitions, partitions + 1095]);
        if let Some(limit) = load["partition_limit"].as_u64().filter(|limit| *limit == 8192) {
            let latest: chrono::NaiveDate = march(16).parse().unwrap();
            assert_eq!(
                fact["partition_limit_on"],
                json!(latest + chrono::Days::new(limit - partitions as u64))
            );
        }
        assert!(
            load["memory_bytes"].as_u64().unwrap() > 1 << 20 && load["bytes"]["stages"].as_u64().unwrap() > 0
        );

        let [now, later] = ["bytes", "bytes_at_horizon"].map(|when| load[when]["total"].as_u64().unwrap());
        let full_on = |bytes: u64| report(w, &["--disk", &format!("{bytes}B")])["disk_full_on"].take();
        assert_eq!(full_on(now / 2), "2024-03-16");
        assert!(full_on((now + later) / 2).as_str().unwrap().starts_with("2025-"));

        let kept = report(w, &["--retention", "18 days"])["what_if"].take();
        assert_eq!(
            (&kept["verdict"], &kept["tables"][0]["rows_at_horizon"]),
            (&json!("not_within_horizon"), &json!(36))
        );
        assert!(kept["tables"][0]["partition_limit_on"].is_null());
    });
}

#[test]
fn a_growing_step_comes_with_what_doctor_finds() {
    on_each_back_end(&with_strategy(&STAR.only_fact(), "naive"), |w| {
        load_sixteen_days(w);
        set_times(w, "rebuild indexes");
        let (load, found) = (report(w, &[]), w.tries("doctor").ends("found").json()["findings"].take());
        let finding = found.as_array().unwrap().iter().find(|own| own["kind"] == "index_rebuild").unwrap();
        let advice = &load["steps"][0]["advice"][0];
        assert_eq!((&advice["is_found"], &advice["remedy"]), (&json!(true), &finding["remedy"]));

        set_times(w, "check totals");
        let advice = report(w, &[])["steps"][0]["advice"][0].take();
        assert!(advice["kind"].is_null() && advice["problem"].as_str().unwrap().contains("reads no history"));
    });
}

#[test]
fn the_rows_of_each_table_are_those_that_it_has() {
    let file = STAR.with_every_method().replacen("indexes =", "retention = '2 days'\nindexes =", 1);
    on_each_back_end(&file, |w| {
        for (day, trees) in [(D1, ["1,oak", "2,elm"]), (D2, ["1,ash", "2,elm"]), (D3, ["1,fir", "3,yew"])] {
            w.trees(day, &trees).sales(day, &["1,1,5", "2,1,7"]).load(day);
            w.load(day);
        }
        w.trees(D4, &["1,box", "4,box"]).does("run --date D4 --only dim_tree");
        w.trees(D4, &["1,oak"]).sales(D4, &["1,1,5"]).does("run --date D4 --only dim_tree");
        w.load(D4);
        w.sales(D2, &["1,1,5", "2,1,7", "3,2,1"]).load(D2);
        for command in ["status", "maintain"] {
            w.does(command);
            let load = report(w, &[]);
            assert_eq!(column(&load["nights"], "day"), [D2, D3, D4]);
            for table in load["tables"].as_array().unwrap() {
                let name = table["table"].as_str().unwrap();
                let but_unknown = if name.starts_with("dim") { "where tree_sk <> -1" } else { "" };
                let rows = w.value(&format!("select count(*) from {name} {but_unknown}"));
                assert_eq!(table["rows"].to_string(), rows, "{name} after {command}");
            }
        }
    });
}
