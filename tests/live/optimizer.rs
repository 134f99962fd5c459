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
    let query = "query = 'select * from sales where sold_on >= :from and sold_on < :to'";
    let file = Star { partition: "month", trees: "mode = 'changes'", ..STAR }.whole();
    on_each_server_before_init(
        &with_strategy(&file.replace("path = 'sales/{date}.csv'", query), "mine.toml"),
        |w| {
            w.write("mine.toml", "load.rows = 'loader'");
            w.init();
            // Beside a query that has had no load, this leaves one MiB for members, and each day's take about 0.4.
            let budget = ["--memory", "98MiB", "--jobs", "2"];
            w.create_feeds();
            for (day, first) in [D1, D2, D3, D4].into_iter().zip((0..).step_by(2700)) {
                let trees: Vec<_> = (first..first + 2700).map(|id| format!("{id},oak")).collect();
                w.trees(day, &borrowed(&trees)).feed(day, &[], &["1, 0, 10", &format!("2, {first}, 1")]);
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
            // The journal now shows that the query needs little, so only a fact with a day of many rows leaves no room.
            assert_eq!(lookup(D4, &budget).0, "in the loader");
            w.execute("update flatload_loads set rows_read = 1000000 where table_name = 'fact_sale'");
            assert_eq!(lookup(D4, &budget).0, "in the server");
            // As after a release that did not record the members.
            w.execute("delete from flatload_sums where table_name = 'dim_tree'");
            assert_eq!(lookup(D4, &budget).0, "in the server");
            assert!(!has_step(&w.load(D4), "join keys"));
            w.has("select count(*), count(distinct tree_sk) from fact_sale", &["8|4"]);
            w.verifies();
        },
    );
}

const NAMED: &str = "only those that the input names are read";

/// The rows that a run has read as members.
fn members_read(outcome: &Outcome) -> u64 {
    let steps = outcome.json()["steps"].as_array().unwrap().clone();
    steps.iter().filter(|step| step["step"] == "read members").filter_map(|step| step["rows"].as_u64()).sum()
}

fn rows(count: u32, row: impl Fn(u32) -> String) -> Vec<String> {
    (0..count).map(row).collect()
}

#[test]
fn only_the_named_members_are_read_while_they_are_few() {
    on_each_server(&Star { partition: "month", trees: "mode = 'changes'", ..STAR }.whole(), |w| {
        w.trees(D1, &borrowed(&rows(1200, |id| format!("{id},oak")))).sales(D1, &["1,7,1"]).load(D1);
        let members =
            |day, more: &[&str]| chosen(w, "dim_tree", "members", &[&["--date", day], more].concat()).0;
        let many = rows(600, |id| format!("{id},{},1", 2 * id));
        w.trees(D2, &["7,elm", "5000,ash"]).sales(D2, &["1,7,1", "2,8,1", "3,5000,1"]);
        w.trees(D3, &["9,fir"]).sales(D3, &["1,9,1"]).trees(D4, &["8,yew"]).sales(D4, &borrowed(&many));
        w.write("all.toml", "load.members = 'all'");
        w.write("named.toml", "load.members = 'named'");
        assert_eq!([members(D2, &[]), members(D4, &[])], [NAMED, "all are read"]);
        assert_eq!(members(D2, &["--strategy", "all.toml"]), "all are read");
        assert_eq!(members(D4, &["--strategy", "named.toml"]), NAMED);

        assert_eq!(members_read(&w.load(D2)), 2);
        // The batch reads the other members once a day names many.
        assert_eq!(members_read(&w.range(D3, D4).ends("ok")), 1 + 1201);
        w.rollback();
        assert_eq!(members_read(&w.does("run --from D3 --to D4 --strategy named.toml")), 1 + 600);
        w.has(
            "select sold_on, id, name from fact_sale join dim_tree using (tree_sk) where name <> 'oak'",
            &["D2|7|elm", "D2|5000|ash", "D3|9|fir", "D4|8|yew"],
        );
        w.verifies();
    });
}

#[test]
fn a_snapshot_still_closes_the_members_that_it_does_not_name() {
    let file =
        with_strategy(&Star { partition: "month", trees: "optional = true", ..STAR }.whole(), "named.toml");
    on_each_server_before_init(&file, |w| {
        w.write("named.toml", "load.members = 'named'");
        w.init().trees(D1, &["7,oak", "8,elm", "9,ash"]).sales(D1, &["1,7,1"]).load(D1);
        w.sales(D2, &["1,8,1"]).trees(D3, &["7,oak"]).sales(D3, &["1,7,1"]);
        assert_eq!(chosen(w, "dim_tree", "members", &["--from", D2, "--to", D3]), (NAMED.into(), D3.into()));
        w.range(D2, D3).ends("ok");
        w.has_versions(&["7|oak|D1|9999-12-31", "8|elm|D1|D3", "9|ash|D1|D3"]);
    });
}

#[test]
fn members_by_name_are_told_apart_whatever_the_table_compares_and_indexes() {
    let file =
        Star { scd: 1, trees: "mode = 'changes', max_rejects = 1", missing: "unknown", ..STAR }.whole();
    let file = with_strategy(&file.replace("{ id = 'int'", "{ id = 'varchar(9)'"), "named.toml");
    on_each(mysql_servers_because("the emulator has no collations"), |server| {
        for index in [", unique key (id)", ""] {
            let w = &Warehouse::new(server, &file);
            w.write("named.toml", "load.members = 'named'");
            w.execute(&format!(
                "create table dim_tree (tree_sk bigint primary key, id varchar(9), name varchar(5){index})"
            ));
            w.init().trees(D1, &["b,oak", "é,elm"]).sales(D1, &["1,b,1"]).load(D1);
            // The key that only looks like `b` is asked for in another list.
            let mut sales = rows(600, |id| format!("{},a{id},1", id + 10));
            sales.extend(["1,b,1".into(), "2,B,1".into()]);
            w.trees(D2, &["B,fir"]).sales(D2, &borrowed(&sales)).load(D2);
            w.trees(D3, &[]).sales(D3, &["1,é,1", "2,🌳,1"]).load(D3);
            w.has_members(&["b|oak", "é|elm"]);
            let known = "select sold_on, sale_id, name from fact_sale join dim_tree using (tree_sk) where tree_sk > 0";
            w.has(known, &["D1|1|oak", "D2|1|oak", "D3|1|elm"]);
        }
    });
}

#[test]
fn a_check_finds_the_same_however_it_reads_the_members() {
    let changes = Star { trees: "mode = 'changes', operation = 'op', max_deleted = '50%'", ..CHANGES };
    for (star, trees) in
        [(changes, "op,id,name\nD,8,\nD,9,\nI,6,fir\n"), (CHANGES, "id,name\n6,fir\n7,oak\n8,elm\n10,yew\n")]
    {
        on_each_back_end(&star.whole(), |w| {
            w.write("named.toml", "load.members = 'named'");
            w.write("trees/D1.csv", "op,id,name\nI,7,oak\nI,8,elm\nI,9,ash\nI,10,yew\n");
            w.changes("D1_1", &["I,D1,1,7,1"]).load(D1);
            w.write("trees/D2.csv", trees);
            w.changes("D2_1", &borrowed(&rows(7, |id| format!("I,D2,{id},{},1", id + 5))));
            let missing = if star.trees.is_empty() { 3 } else { 2 };
            for way in ["", " --strategy named.toml", " --memory 64MiB"] {
                let refused = w.is_refused(&format!("run --date D2 --check{way}"));
                refused.counts("fact_sale", [7 - missing, missing, 0]).never_shows("would close");
            }
        });
    }
}

#[test]
fn small_facts_take_little_of_the_budget_however_many_they_are() {
    let fact = |number| STAR.only_fact().replace("_sale", &format!("_{number}"));
    let file = STAR.whole() + &(0..26).map(fact).collect::<String>();
    on_each(in_turn(&servers(), 0), |server| {
        let w = &Warehouse::new(server, &file);
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,1"]);
        w.does("plan --date D1").prints(&["leaves 985 MiB for members"]);

        // Changes may be merged with whole days, whose size the journal tells.
        let fact = |number| CHANGES.only_fact().replace("_sale", &format!("_{number}"));
        w.write("flatload.toml", &(STAR.only_dimension() + &(0..3).map(fact).collect::<String>()));
        w.init().changes("D1_1", &["I,D1,1,7,1"]).load(D1);
        w.trees(D2, &["7,oak"]).changes("D2_1", &["I,D2,1,7,1"]);
        w.does("plan --date D2").prints(&["leaves 991 MiB for members"]);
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
