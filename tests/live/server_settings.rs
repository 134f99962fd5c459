//! Unusual settings of a server, and proxies before it.

use std::thread;
use std::time::Duration;

use crate::common::Outcome;
use crate::harness::*;

#[test]
fn a_server_s_limits_are_lifted_for_the_session_or_named() {
    on_each(mysql_servers(), |like| {
        let sandbox = Sandbox::like(like, &[]);
        let w = &Warehouse::new(&sandbox.server, &STAR.only_fact());
        w.sales(D1, &["1,7,10"]).execute("set global max_join_size = 10");
        w.init().load(D1);
        w.execute("set global max_join_size = default");

        w.execute("set global max_error_count = 0");
        if like.name == "mysql" {
            w.tries("run --date D1").ends("failed").says(&["max_error_count"]);
            w.execute("set global max_error_count = default");
        } else {
            let kinds =
                ["idle", "idle_readonly", "idle_write"].map(|kind| format!("@@{kind}_transaction_timeout"));
            kinds.iter().for_each(|kind| w.execute(&format!("set {} = 9", kind.replace("@@", "global "))));
            let query =
                format!("select :from as day, {} as idle, @@max_error_count as kept", kinds.join(" + "));
            let columns = "{ day = 'date', idle = 'int', kept = 'int' }";
            let file =
                format!("[fact.f]\nsource = {{ query = '{query}' }}\ndate = 'day'\ncolumns = {columns}");
            let w = &Warehouse::new(&sandbox.server, &file);
            w.init().load(D1);
            w.has("select idle, kept from f", &["0|64"]);
        }

        w.execute("set global innodb_file_per_table = off");
        let w = &Warehouse::new(&sandbox.server, &STAR.only_fact());
        w.execute("create table fact_sale (sold_on date, sale_id int, tree_id int, amount decimal(12,2))");
        w.init().does("migrate --apply");
        w.sales(D1, &["1,7,10"]).load(D1);
        w.sales(D1, &["1,7,20"]).load(D1);
        w.has_totals(&["D1|20|1"]);
        if like.name == "mysql" {
            w.tries("selftest").exits(5).prints(&["innodb_file_per_table"]).never_shows("was altered");
        }
    });
}

#[test]
fn only_an_older_mariadb_validates_an_exchange() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        let sent = w.sales(D1, &["1,7,10"]).watch("run --date D1", &[]);
        let validates = w.value("select version()").starts_with("10.");
        let exchanges = sent.containing("EXCHANGE PARTITION");
        assert!(
            !exchanges.is_empty()
                && exchanges.iter().all(|sql| sql.contains("WITHOUT VALIDATION") != validates)
        );
        sent.outcome.ends("ok");
    });
}

/// A packet of the protocol that refuses a statement.
fn refusal(code: u16, message: &str) -> Vec<u8> {
    [&[0xFF], &code.to_le_bytes()[..], b"#HY000", message.as_bytes()].concat()
}

/// Like ProxySQL, this proxy knows the statement by its first words.
#[test]
fn a_proxy_that_refuses_load_data_is_heard_and_the_url_can_ask_for_insert() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]);
        let proxy = Proxy::before(&w.url, |request, answer| {
            let is_refused = request.get(1..).is_some_and(|sql| sql.starts_with(b"LOAD DATA LOCAL INFILE"));
            if is_refused {
                answer.payload = refusal(1047, "Unsupported 'LOAD DATA LOCAL INFILE' command");
            }
            is_refused
        });
        w.tries(&format!("run --date D1 --url {}", proxy.url)).ends("failed").says(&["local_infile=false"]);
        w.does(&format!("run --date D1 --url {}?local_infile=false", proxy.url)).never_shows("SET GLOBAL");
        w.has_totals(&["D1|10|1"]);
    });
}

#[test]
fn ctrl_c_behind_a_proxy_with_ids_of_its_own_ends_the_command_s_statement_and_no_other() {
    let file = "[fact.f]
        source = { query = 'select :from as day, sleep(600) as slept' }
        date = 'day'
        columns = { day = 'date', slept = 'int' }";
    on_mysql_and_mariadb(file, |w| {
        let bystander = w.reader();
        let id: u32 = bystander.rows("select connection_id()").unwrap()[0].parse().unwrap();
        // The greeting has the connection's id after the version.
        let proxy = Proxy::before(&w.url, move |request, greeting| {
            if request.is_empty() {
                let at = greeting.payload.iter().position(|byte| *byte == 0).unwrap() + 1;
                greeting.payload[at..at + 4].copy_from_slice(&id.to_le_bytes());
            }
            false
        });
        let run = w.command(&["run", "--date", D1, "--json", "--url", proxy.url.as_str()]).spawn().unwrap();
        let sleeping = "select count(*) from information_schema.processlist where state = 'User sleep' and db = database()";
        while w.value(sleeping) == "0" {
            thread::sleep(Duration::from_millis(20));
        }
        send_signal("INT", run.id());
        Outcome::wait(run).ends("failed").says(&["interrupted"]).never_shows("without cleaning up");
        w.has(sleeping, &["0"]);
        assert!(!proxy.received().contains(&format!("KILL QUERY {id}")));
    });
}

/// TiDB is played by MariaDB, behind a proxy that answers as TiDB's source does.
#[test]
fn tidb_s_note_after_analyze_is_no_error_and_it_can_be_a_source() {
    let file = "[fact.f]
        source = { url = '${ERP}', query = 'select :from as day' }
        date = 'day'
        columns = { day = 'date' }\n";
    on_each(mysql_server("mariadb"), |like| {
        let sandbox = Sandbox::like(like, &["--version=8.0.11-TiDB-v8.5.0"]);
        let w =
            &Warehouse::new(&sandbox.server, &with_strategy(&(file.to_owned() + &STAR.only_fact()), "naive"));
        let has = |request: &[u8], text: &str| memchr::memmem::find(request, text.as_bytes()).is_some();
        let proxy = Proxy::before(&w.url, move |request, answer| {
            if has(request, "READ ONLY") {
                answer.payload = refusal(1235, "function READ ONLY has only noop implementation in tidb now");
            } else if has(request, "ANALYZE TABLE") && answer.payload[0] == 0xFE {
                // The last packet of a result counts its warnings.
                answer.payload[5] = 1;
            }
            false
        });
        w.sales(D1, &["1,7,10"]);
        for command in ["init", "run --date D1"] {
            w.does(&format!("{command} --url {0} --var ERP={0}", proxy.url));
        }
        assert!(proxy.received().contains("ANALYZE TABLE"));
        w.has("select * from f", &["D1"]);
    });
}
