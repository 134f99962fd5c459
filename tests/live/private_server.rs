//! `sandbox`, `demo`, and global server settings. These are for MySQL and MariaDB only.

use crate::harness::*;
use crate::{quoting, values};

#[test]
fn unhelpful_server_settings_give_the_same_rows_and_local_infile_is_named() {
    let settings = [
        "--local-infile=0",
        "--default-time-zone=-08:00",
        "--sql-mode=NO_BACKSLASH_ESCAPES,ANSI",
        "--character-set-server=gbk",
    ];
    on_each(mysql_servers(), |server| {
        let sandbox = Sandbox::like(server, &settings);
        let w = Warehouse::new(&sandbox.server, &values::every_type());
        w.has("select @@global.local_infile, @@global.time_zone", &["0|-08:00"]);
        values::round_trip_the_extremes(w.init()).notes("local_infile");
        values::load_around_local_midnight(Warehouse::new(&sandbox.server, &values::two_hours_east()).init());
        quoting::load_odd_names_and_values(&sandbox.server);

        // The advice goes once it is taken.
        w.execute("set global local_infile = 1");
        w.unchanged_by(|| w.load(D2).never_shows("local_infile"));
        quoting::load_odd_names_and_values(&sandbox.server);
    });
}

#[test]
fn a_sandbox_listens_on_loopback_and_leaves_nothing_after_an_interrupt() {
    on_each(mysql_servers(), |like| {
        let Sandbox { server, mut command } = Sandbox::like(like, &[]);
        let is_mariadb = if server.name == "mariadb" { "1" } else { "0" };
        Warehouse::new(&server, "")
            .has("select @@bind_address, version() like '%MariaDB%'", &[&format!("127.0.0.1|{is_mariadb}")]);
        assert!(!command.processes().is_empty());
        command.signal("INT");
        command.finish();
        command.left_nothing();
    });
}

#[test]
fn a_killed_server_comes_back_with_its_data_when_asked_to() {
    on_each(mysql_servers(), |like| {
        let Sandbox { server, mut command } = Sandbox::with_arguments(like, &["--restart"]);
        let before = Warehouse::new(&server, "");
        before.execute("create table flatload.kept (n int)");
        before.execute("insert into flatload.kept values (7)");
        drop(before);
        command.kill_its_server();
        Warehouse::new(&command.next_server(like), "").has("select n from flatload.kept", &["7"]);
        command.signal("INT");
        command.finish();
        command.left_nothing();
    });
}

#[test]
fn the_demo_shows_the_sales_example_and_leaves_nothing() {
    if mysql_servers().is_empty() {
        return;
    }
    let mut demo = Background::start(&["demo"]);
    demo.finish().exits(0).prints(&["dim_customer", "dim_product", "fact_sales", "agg_sales_product"]);
    demo.left_nothing();
}

#[test]
fn an_interrupted_demo_leaves_nothing() {
    if mysql_servers().is_empty() {
        return;
    }
    let mut demo = Background::start(&["demo"]);
    demo.wait_for_its_server();
    demo.signal("INT");
    let outcome = demo.finish();
    assert_ne!(outcome.code, Some(0), "{outcome}");
    demo.left_nothing();
}
