//! One node of Group Replication, and one of Galera.

use std::net::{Ipv4Addr, TcpListener};

use crate::harness::*;
use crate::managed::{KEYLESS, an_older_warehouse_is_refused_until_it_is_migrated, write_days};
use crate::statements::{Fail, Fault};

fn free_address() -> String {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().to_string()
}

/// A day that passes the cluster's limit on a transaction is refused with the limit's name, and blocks nothing.
fn a_day_that_is_too_large_names_the_limit(
    server: &Server,
    limit: &str,
    set_limit: impl Fn(&Warehouse, u32),
) {
    let w = &Warehouse::new(server, &KEYLESS.replace("'month'", "'day'"));
    write_days(w.init());
    w.sales(D1, &vec!["1,7,1"; 90_000]);
    set_limit(w, 2_000_000);
    w.unchanged_by(|| w.tries("run --date D1")).ends("failed").says(&[limit, "snapshot_guard"]);
    w.load(D2);
    w.write("own.toml", "[readers]\nsnapshot_guard = 'off'\n");
    w.does("run --date D1 --strategy own.toml");
    w.has_totals(&["D1|90000|90000", "D2|10|5"]);
    w.has("select * from fact_sale where sale_id = 3", &["D2|3|7|1"; 2]);
}

#[test]
fn group_replication_gets_a_key_for_every_table() {
    on_each(mysql_server("mysql"), |like| {
        let address = format!("--loose-group-replication-local-address={}", free_address());
        let sandbox = Sandbox::like(
            like,
            &[
                "--log-bin=log",
                "--gtid-mode=ON",
                "--enforce-gtid-consistency=ON",
                "--plugin-load-add=group_replication.so",
                "--loose-group-replication-group-name=5f0c1f4e-52a1-4c0b-9a57-0d2f3b6c7e81",
                "--loose-group-replication-start-on-boot=OFF",
                "--loose-group-replication-bootstrap-group=ON",
                "--loose-group-replication-ip-allowlist=127.0.0.1",
                &address,
            ],
        );
        let server = &sandbox.server;
        an_older_warehouse_is_refused_until_it_is_migrated(server, |w| {
            w.execute("start group_replication");
            while w.value("select @@super_read_only") != "0" {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        let limit = "group_replication_transaction_size_limit";
        a_day_that_is_too_large_names_the_limit(server, limit, |w, bytes| {
            w.execute(&format!("set global {limit} = {bytes}"))
        });
        let w = &Warehouse::new(server, KEYLESS);
        Account::loader(w, Account::PASSWORD).tries("selftest").ends("ok");
    });
}

#[test]
fn galera_passes_the_selftest_and_does_without_named_locks() {
    let Ok(library) = std::env::var("FLATLOAD_TEST_GALERA") else {
        return eprintln!("skipped: this test needs Galera's library in FLATLOAD_TEST_GALERA");
    };
    on_each(mysql_server("mariadb"), |like| {
        let sandbox = Sandbox::like(
            like,
            &[
                "--wsrep-on=ON",
                &format!("--wsrep-provider={library}"),
                "--wsrep-cluster-address=gcomm://",
                "--wsrep-node-address=127.0.0.1",
                &format!(
                    "--wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://{}",
                    free_address()
                ),
                "--binlog-format=ROW",
                "--innodb-autoinc-lock-mode=2",
            ],
        );
        let server = &sandbox.server;
        let w = &Warehouse::new(
            server,
            &STAR.only_dimension().replace("dim_tree", "dim").replace("scd = 2", "scd = 1"),
        );
        w.does("selftest");

        // Some releases refuse both kinds of lock.
        let refusals =
            [Fault::on("GET_LOCK", Fail(1235)), Fault::on("LOCK TABLES flatload_absent", Fail(1105))];
        let w = &Warehouse::new(server, KEYLESS);
        write_days(w.init());
        let sent = w.watch("run --date D1", &refusals);
        assert_eq!(
            [sent.count("FROM `flatload_format` FOR UPDATE NOWAIT"), sent.count("LOCK TABLES `")],
            [1, 0]
        );
        sent.outcome.ends("ok");
        w.has_totals(&["D1|25|3"]);

        // A lone exchange waits for a reader too, and does not end its transaction.
        let w = &Warehouse::new(server, KEYLESS.split("[aggregate").next().unwrap());
        write_days(w.init());
        w.does("init --from D1 --to D1");
        let sent = w.watch("run --date D1", &[]);
        assert_eq!(sent.count("LOCK TABLES `fact_sale`"), 1);
        sent.outcome.ends("ok");

        a_day_that_is_too_large_names_the_limit(server, "wsrep_max_ws_size", |w, bytes| {
            w.execute(&format!("set global wsrep_max_ws_size = {bytes}"))
        });
    });
}
