//! What the default strategy chooses, and that each choice gives the right rows.

use std::fmt::Write;

use crate::common::Outcome;
use crate::harness::*;

/// The plan's choice for a table, and the last day of its batch.
fn chosen(w: &Warehouse, table: &str, subject: &str, args: &[&str]) -> (String, String) {
    let plan = w.flatload(&[&["plan"], args].concat()).ends("ok").json();
    let mut choices = plan["choices"].as_array().unwrap().iter();
    let choice = choices.find(|choice| choice["table"] == table && choice["subject"] == subject).unwrap();
    (choice["chosen"].as_str().unwrap().into(), plan["days"]["to"].as_str().unwrap().into())
}

fn has_step(outcome: &Outcome, name: &str) -> bool {
    outcome.json()["steps"].as_array().unwrap().iter().any(|step| step["step"] == name)
}

#[test]
fn a_dimension_past_the_budget_is_joined_and_a_batch_ends_where_it_would_pass_it() {
    on_each_server(&Star { partition: "month", trees: "mode = 'changes'", ..STAR }.whole(), |w| {
        // This leaves one MiB for members, and each day's take about 0.4.
        let budget = ["--memory", "129MiB", "--jobs", "2"];
        for (day, first) in [D1, D2, D3, D4].into_iter().zip((0..).step_by(2700)) {
            let trees: Vec<_> = (first..first + 2700).map(|id| format!("{id},oak")).collect();
            w.trees(day, &borrowed(&trees)).sales(day, &["1,0,10", &format!("2,{first},1")]);
        }
        let lookup = |from, more: &[&str]| {
            chosen(w, "dim_tree", "lookup", &[&["--from", from, "--to", D4], more].concat())
        };
        assert_eq!(lookup(D1, &[]), ("in the loader".into(), D4.into()));
        assert_eq!(lookup(D1, &budget), ("in the loader".into(), D2.into()));
        assert!(has_step(
            &w.flatload(&[&["run", "--from", D1, "--to", D3][..], &budget].concat()).ends("ok"),
            "join keys"
        ));
        w.has("select first_day, last_day from flatload_batches", &["D1|D2", "D3|D3"]);
        assert_eq!(lookup(D4, &budget).0, "in the server");
        // As after a release that did not record the members.
        w.execute("delete from flatload_sums where table_name = 'dim_tree'");
        assert_eq!(lookup(D4, &budget).0, "in the server");
        assert!(!has_step(&w.load(D4), "join keys"));
        w.has("select count(*), count(distinct tree_sk) from fact_sale", &["8|4"]);
        w.verifies();
    });
}

#[test]
fn the_plan_says_when_part_of_a_partition_is_restaged() {
    on_each_server(&Star { partition: "month", ..STAR }.only_fact(), |w| {
        let publishing = |from, to| chosen(w, "fact_sale", "publishing", &["--from", from, "--to", to]).0;
        assert_eq!(publishing("2024-03-01", "2024-03-01"), "exchange");
        assert_eq!(publishing(D1, "2024-03-20"), "restage the partition, and exchange");
        assert_eq!(publishing(D1, D1), "DELETE and INSERT");
    });
}

#[test]
fn the_server_takes_over_an_aggregate_with_too_many_groups() {
    let measures = (1..=40).map(|number| format!("m{number} = 'max(amount)'")).collect::<Vec<_>>().join(", ");
    let file = STAR
        .only_fact()
        .replace("group_by = []", "group_by = ['sale_id']")
        .replace("sales = 'count(*)'", &measures);
    on_each_server(&file, |w| {
        assert_eq!(chosen(w, "agg_sale", "grouping", &["--date", D1]).0, "in the loader");
        let mut text = String::from("sold_on,sale_id,tree_id,amount\n");
        (1..=20_000).for_each(|id| writeln!(text, "D1,{id},7,{id}").unwrap());
        w.write("sales/D1.csv", &text);
        w.load(D1);
        w.has("select count(*), sum(m40) from agg_sale", &["20000|200010000"]);
    });
}

#[test]
fn a_backfill_makes_do_with_the_connections_that_one_day_needs() {
    on_each(mysql_servers_because("the emulator has no profiles to limit a user's sessions"), |server| {
        let w = &Warehouse::new(server, &STAR.whole());
        w.init();
        let account = Account::new(w, "secret", "all");
        w.execute(&format!("alter user {} with max_user_connections 4", account.name));
        for day in [D1, D2, D3, D4, D5] {
            w.trees(day, &["7,oak"]).sales(day, &["1,7,10"]);
        }
        w.flatload(&[
            "run",
            "--from",
            D1,
            "--to",
            D5,
            "--url",
            w.url_of(account.name, Some("secret")).as_str(),
        ])
        .ends("ok");
        w.has("select count(*) from fact_sale", &["5"]);
    });
}
