//! Merges that are stopped half-way on MySQL, and first loads that are stopped where replicas may be read.

use super::{kill_points_of, stopped};
use crate::common::Outcome;
use crate::harness::*;

/// January is ready to be merged.
fn with_old_month(server: &Server) -> Warehouse {
    let w = Warehouse::new(server, &STAR.only_fact());
    w.write("few.toml", "[partitions]\nahead = 0\n");
    w.write("flatload.toml", &with_strategy(&STAR.only_fact(), "few.toml"));
    w.init();
    for day in ["2024-01-30", "2024-01-31", "2024-02-01"] {
        w.sales(day, &["1,7,1", "2,7,2"]).load(day);
    }
    w
}

#[test]
fn after_a_kill_at_any_step_of_a_merge_readers_get_all_rows_or_an_error_and_any_command_finishes_it() {
    on_each(mysql_server("mysql"), |server| {
        let mut points = kill_points_of(&with_old_month(server), &["maintain"]);
        points.retain(|point| point.contains("fact_sale/") && !point.contains("/statistics"));
        assert!(points.iter().filter(|point| point.contains("move partitions")).count() > 5, "{points:?}");
        for (number, point) in points.iter().enumerate() {
            let w = &with_old_month(server);
            let tables = w.tables();
            stopped(w, &format!("kill {point}"), &["maintain"]).exits(137);
            assert_eq!(w.snapshot().sales(), ["6|9"], "{point}");
            w.does(["verify --all", "run --date 2024-02-01"][number % 2]);
            w.has("select count(*), sum(amount) from fact_sale", &["6|9"]);
            w.does("maintain");
            assert_eq!(w.partitions("fact_sale"), ["p202401", "p20240201", "p_floor"], "{point}");
            assert_eq!(w.tables().iter().filter(|table| !table.contains("_stage_")).count(), tables.len());
            w.verifies();
        }
    });
}

#[test]
fn a_merge_loses_no_write_of_another_program_and_leaves_a_table_that_cannot_be_exchanged() {
    on_each(mysql_server("mysql"), |server| {
        let w = &with_old_month(server);
        // The merge goes by whole seconds, and compares all rows anyway if the last write was in this one.
        w.rows("select sleep(1.1)");
        let writer = w.reader();
        writer.execute("begin").unwrap();
        writer
            .execute("update fact_sale set amount = 3 where sold_on = '2024-01-30' and amount = 2")
            .unwrap();
        let mut maintain = w.command(&["maintain", "--json", "--quiet"]).spawn().unwrap();
        while w
            .rows("select id from information_schema.processlist where state like '%metadata lock'")
            .is_empty()
        {
            assert!(maintain.try_wait().unwrap().is_none(), "the merge was never blocked");
        }
        writer.execute("commit").unwrap();
        Outcome::wait(maintain).ends("busy").says(&["was written to"]);
        w.has("select sum(amount) from fact_sale", &["10"]);

        w.execute("alter table fact_sale add column remark int, algorithm = instant");
        w.is_refused("maintain").says(&["snapshot_guard"]);
        w.execute("alter table fact_sale force");
        w.unchanged_by(|| w.does("maintain"));
        assert!(w.partitions("fact_sale").contains(&"p202401".into()));
    });
}

#[test]
fn where_replicas_cannot_be_ruled_out_a_first_load_is_staged_in_its_commit_and_indexed_after_a_kill() {
    on_each(mysql_servers(), |like| {
        let sandbox = Sandbox::like(like, &["--log-bin=log", "--server-id=1"]);
        let w = &Warehouse::new(&sandbox.server, &STAR.whole());
        let account = Account::new(w.init(), Account::PASSWORD, "all");
        let url = w.url_of(account.name, Some(Account::PASSWORD));
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]);
        let run = ["run", "--date", D1, "--url", url.as_str()];
        stopped(w, "kill before /commit #1", &run).exits(137);
        let stage = w.tables().into_iter().find(|table| table.ends_with("_commit")).unwrap();
        w.has(&format!("select count(*) from {stage}"), &["0"]);

        stopped(w, "kill before fact_sale/index #1", &run).exits(137);
        account.tries("verify").ends("ok").says(&["finished publishing"]);
        assert_eq!(w.methods(), ["exchange"]);
        assert_eq!(w.snapshot().sales(), ["1|10"]);
    });
}
