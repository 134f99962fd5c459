//! What only the way through the server promises.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::harness::*;

fn in_server(server: &Server, file: &str) -> Warehouse {
    let w = Warehouse::new(server, &with_strategy(file, "way.toml"));
    w.write("way.toml", IN_SERVER);
    w.init().create_feeds();
    w
}

#[test]
fn the_bytes_between_client_and_server_do_not_grow_with_the_rows() {
    on_each(mysql_servers_because("the proxy speaks MySQL's protocol"), |server| {
        let w = in_server(server, &landed_star(STAR));
        w.execute("create table digits as select 0 as n union select 1 union select 2 union select 3 union select 4");
        let numbers = "select 1 + a.n + 5 * (b.n + 5 * (c.n + 5 * (d.n + 5 * (e.n + 5 * f.n)))) as n
            from digits a, digits b, digits c, digits d, digits e, digits f";
        let answered = Arc::new(AtomicUsize::new(0));
        let counter = answered.clone();
        let proxy = Proxy::before(&w.url, move |_, packet| {
            counter.fetch_add(packet.payload.len(), SeqCst);
            false
        });
        let moved = [(D1, "oak", 100), (D2, "elm", 100), (D3, "ash", 15_000)].map(|(day, name, rows)| {
            w.execute(&format!(
                "insert into trees select '{day}', n, '{name}' from ({numbers}) t where n <= {rows}"
            ));
            w.execute(&format!(
                "insert into sales select sent_on, id, id, 1.5 from trees where sent_on = '{day}'"
            ));
            let before = answered.load(SeqCst) + proxy.received().len();
            w.does(&format!("run --date {day} --ignore-bounds --url {}", proxy.url))
                .counts("fact_sale", [rows, 0, 0]);
            answered.load(SeqCst) + proxy.received().len() - before
        });
        assert!(moved[2] < moved[1] + 10_000, "{moved:?}");
    });
}

#[test]
fn a_source_that_changes_meanwhile_is_read_once() {
    on_each(servers(), |server| {
        let w = in_server(server, &landed_star(Star { sales: "max_rejects = 1", ..STAR }));
        w.feed(D1, &["7, 'oak'"], &["1, 7, 10", "2, 9, 5"]);
        let watched = w.watch("run --date D1", &[]);
        let reads = watched.containing("from sales");
        assert_eq!(reads.iter().filter(|sql| !sql.contains("WHERE 1 = 0")).count(), 1, "{reads:#?}");
        watched.outcome.ends("ok").counts("fact_sale", [1, 1, 0]);
    });
}

#[test]
fn a_refused_day_changes_nothing_and_its_rejects_can_be_read_and_retried() {
    on_each(servers(), |server| {
        let w = in_server(server, &landed_star(Star { sales: "max_rejects = 1", ..STAR }));
        w.feed(D1, &["7, 'oak'"], &["1, 7, 10.005", "2, 9, 5", "3, 7, 1"]).refuses(D1);
        w.does("rejects list").prints(&["10.005"]);
        w.feed(D1, &["7, 'oak'"], &["2, 9, 5", "3, 7, 1"]).load(D1);
        w.feed(D2, &["7, 'oak'", "9, 'elm'"], &["1, 7, 2"]).load(D2);
        w.does("rejects retry");
        w.has_sold(&["D1|2|elm", "D1|3|oak", "D2|1|oak"]);
        w.verifies();
    });
}

#[test]
fn the_plan_names_the_transform_that_takes_a_table_to_the_loader() {
    let quotient = "amount = { type = 'decimal(12,2)', value = 'round(amount / 3, 2)' }";
    on_each(servers(), |server| {
        let w = in_server(server, &landed_star(STAR).replace("amount = 'decimal(12,2)'", quotient));
        let plan = w.does("plan --date D1").json();
        let choice = |table: &str| {
            let choices = plan["choices"].as_array().unwrap().iter();
            choices
                .filter(|choice| choice["table"] == table && choice["subject"] == "rows")
                .map(ToString::to_string)
                .collect::<String>()
        };
        assert!(choice("dim_tree").contains("in the server"), "{plan}");
        assert!(
            ["in the loader", "amount / 3", "quotient"]
                .iter()
                .all(|words| choice("fact_sale").contains(words)),
            "{plan}"
        );
        w.feed(D1, &["7, 'oak'"], &["1, 7, 10"]).load(D1);
        w.has_sales(&["D1|1|3.33"]);
    });
}

#[test]
fn null_in_a_key_a_header_among_the_rows_and_spare_decimals_are_as_by_the_loader() {
    let file = landed_star(Star { missing: "unknown", sales: "max_rejects = 2", ..STAR })
        .replace("key = ['sale_id']", "key = ['sale_id', 'tree_sk']")
        .replace(
            "amount = 'decimal(12,2)'",
            "amount = 'int', label = { type = 'varchar(9)', value = \"'x' || amount\" }",
        )
        + "[dimension.dim_code]
           source = { query = 'select code from codes', max_rejects = 1 }
           key = ['code']
           surrogate_key = 'code_sk'
           scd = 1
           columns = { code = 'varchar(5)' }";
    on_each(servers(), |server| {
        let w = in_server(server, &file);
        w.execute("create table codes (code varchar(9))");
        w.insert("codes", &[&format!("'{}'", w.stored("code")), "'a'"]);
        w.feed(D1, &["7, 'oak'"], &["1, null, 1", "1, null, 2", "2, 7, 5"]);
        w.load(D1).counts("fact_sale", [1, 2, 0]).counts("dim_code", [1, 1, 0]);
        w.has("select label from fact_sale", &["x5"]);
    });
}

#[test]
fn a_row_does_not_find_the_unknown_member_by_a_natural_key() {
    let file = landed_star(Star { scd: 1, sales: "max_rejects = 1", ..STAR });
    on_each(servers(), |server| {
        let w = Warehouse::new(server, &with_strategy(&file, "way.toml"));
        w.write("way.toml", IN_SERVER);
        let (key, id) = (w.either("bigint", "number(19)"), w.either("int", "number(10)"));
        w.execute(&format!(
            "create table dim_tree (tree_sk {key} primary key, id {id} not null unique, name varchar(5))"
        ));
        w.insert("dim_tree", &["-1, 0, '?'"]);
        w.init().create_feeds().feed(D1, &["7, 'oak'"], &["1, 7, 10", "2, 0, 5"]);
        w.load(D1).counts("fact_sale", [1, 1, 0]);
        w.has(
            "select count(*) from flatload_steps where table_name = 'fact_sale' and step_name = 'run query'",
            &["1"],
        );
    });
}

#[test]
fn a_member_that_another_fact_infers_for_an_older_day_is_found() {
    let inferring = Star { missing: "infer", ..STAR };
    let queried = landed_star(Star { missing: "unknown", ..STAR });
    let second = queried[queried.find("[fact.").unwrap()..]
        .replace("fact_sale", "fact_copy")
        .replace("agg_sale", "agg_copy");
    on_each(servers(), |server| {
        let w = in_server(server, &(inferring.whole() + &second));
        for day in [D1, D2] {
            w.trees(day, &["7,oak"]).sales(day, &["1,7,1"]).feed(day, &[], &["1, 7, 1"]).load(day);
        }
        w.sales(D1, &["1,8,1"]).feed(D1, &[], &["1, 8, 1"]).load(D1);
        w.has("select sold_on, id from fact_copy join dim_tree using (tree_sk)", &["D1|8", "D2|7"]);
    });
}

#[test]
fn a_day_that_the_calendar_lacks_rejects_only_its_row() {
    let file = landed_star(Star { sales: "max_rejects = 2", ..STAR })
        .replace("amount = 'decimal(12,2)'", "amount = 'decimal(12,2)', paid_at = 'timestamp'");
    on_each(mysql_servers_because("Oracle cannot store such a day"), |server| {
        let w = in_server(server, &file);
        w.feed(D1, &["7, 'oak'"], &["1, 7, 1", "2, 7, 1", "3, 7, 1"]);
        let session = w.reader();
        for sql in [
            "set sql_mode = 'ALLOW_INVALID_DATES'",
            "alter table sales add paid_at datetime",
            "update sales set paid_at = elt(sale_id, '2024-02-29 10:00:00', '2024-02-30 10:00:00', '0000-00-00')",
        ] {
            session.execute(sql).unwrap();
        }
        w.load(D1).counts("fact_sale", [1, 2, 0]);
    });
}

#[test]
fn exported_rejects_of_an_earlier_result_are_not_taken_for_those_of_a_later_one() {
    on_each(servers(), |server| {
        let w = in_server(
            server,
            &landed_star(STAR).replace("sent_on < :to'", "sent_on < :to', max_rejects = 1"),
        );
        let ids = ["8, 'sequoia'", "9, 'sequoia'"].map(|bad| {
            w.feed(D1, &["7, 'oak'", bad], &["1, 7, 1"]).load(D1);
            w.does("rejects export fix.csv");
            let sheet = w.read("fix.csv");
            w.remove("fix.csv");
            sheet.lines().last().unwrap().split(',').next().unwrap().to_owned()
        });
        assert_ne!(ids[0], ids[1]);
    });
}
