//! What readers see and how long they wait. The snapshots are MySQL's and MariaDB's.

use std::collections::{BTreeSet, VecDeque};
use std::process::Child;
use std::thread;
use std::time::Duration;

use chrono::{Datelike, NaiveDate};

use crate::common::Outcome;
use crate::harness::*;

/// Until one of the run's statements is waiting for a table.
fn wait_until_blocked(w: &Warehouse, run: &mut Child) {
    let waiting = w.either(
        "select id from information_schema.processlist where db = database() and state like '%metadata lock'",
        "select sid from v$session where module = 'flatload' and blocking_session is not null",
    );
    while w.rows(waiting).is_empty() {
        assert!(run.try_wait().unwrap().is_none(), "the run was never blocked");
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_blocked_run_lets_other_readers_through_and_succeeds_once_the_blocker_commits() {
    // A new day is blocked as it adds its partition, and a rerun at its exchange.
    for (day, total) in [(D3, "30"), (D1, "20")] {
        on_each_server(&STAR.only_fact(), |w| {
            w.sales(D1, &["1,7,10"]).load(D1);
            let blocker = w.blocker("fact_sale");
            let mut run = w.sales(day, &["1,7,20"]).start(day);
            // Behind a run that did not back off, these reads would time out.
            if !w.is_oracle() {
                w.execute("set lock_wait_timeout = 5");
            }
            for _ in 0..2 {
                wait_until_blocked(w, &mut run);
                w.has("select sum(amount) from fact_sale", &["10"]);
            }
            blocker.execute("commit").unwrap();
            Outcome::wait(run).ends("ok");
            w.has("select sum(amount) from fact_sale", &[total]);
        });
    }
}

#[test]
fn after_the_lock_wait_the_blocker_is_named_and_no_table_has_the_new_day() {
    on_each_server(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).load(D1);
        // Oracle publishes a fact before its aggregates, and not together with them.
        let blocker = w.blocker(w.either("agg_sale", "fact_sale"));
        let own_id = w.either("select connection_id()", "select sys_context('USERENV', 'SID') from dual");
        let id = &blocker.rows(own_id).unwrap()[0];
        let named = w.either(format!("connection {id} "), format!("session {id},"));
        w.sales(D1, &["1,7,20"]);
        w.unchanged_by(|| {
            w.flatload(&["run", "--date", D1, "--lock-wait", "1"]).ends("busy").says(&[&named])
        });
        blocker.execute("commit").unwrap();
        w.load(D1);
        w.has_totals(&["D1|20|1"]);
    });
}

#[test]
fn a_killed_runs_waiting_statement_does_not_undo_the_next_runs_exchange() {
    on_each_server(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).load(D1);
        let blocker = w.blocker("fact_sale");
        let mut dead = w.sales(D1, &["1,7,20"]).start(D1);
        wait_until_blocked(w, &mut dead);
        dead.kill().unwrap();
        dead.wait().unwrap();
        let next = w.start(D1);
        blocker.execute("commit").unwrap();
        Outcome::wait(next).ends("ok");
        w.has_sales(&["D1|1|20"]);
        w.verifies();
    });
}

#[test]
fn one_query_never_sees_a_fact_without_its_aggregate() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,1"]).load(D1);
        let (reader, mut differences) = (w.reader(), Vec::new());
        for amount in 2..8 {
            let mut run = w.sales(D1, &[&format!("1,7,{amount}")]).start(D1);
            while run.try_wait().unwrap().is_none() {
                let both = "select (select sum(amount) from fact_sale) - (select sum(revenue) from agg_sale)";
                differences.extend(reader.rows(both).unwrap_or_default());
            }
            Outcome::wait(run).ends("ok");
        }
        differences.dedup();
        assert_eq!(differences, ["0"]);
    });
}

#[test]
fn an_old_snapshot_goes_on_seeing_the_old_rows_unless_the_guard_is_off() {
    on_mysql_and_mariadb(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]).load(D2).never_shows("copied in");
        let reader = w.reader();
        reader.execute("set session transaction isolation level repeatable read").unwrap();
        let by_day = || reader.rows("select sum(amount) from fact_sale group by sold_on").ok();

        reader.execute("start transaction with consistent snapshot").unwrap();
        w.trees(D2, &["7,ash"]).sales(D2, &["1,7,25", "2,7,5"]).load(D2).notes("copied in");
        assert_eq!(by_day().unwrap(), ["10", "20"]);
        assert_eq!(reader.rows("select count(*) from fact_sale where amount = 20").unwrap(), ["1"]);
        assert_eq!(reader.rows(Warehouse::ORPHANS).unwrap(), ["0"]);
        // Now it has read the tables, and is waited for.
        w.unchanged_by(|| w.flatload(&["run", "--date", D2, "--lock-wait", "0"]).ends("busy"));
        reader.execute("commit").unwrap();
        w.verifies();
        w.has_totals(&["D1|10|1", "D2|30|2"]);
        w.rollback();
        w.rollback();
        w.has_sold(&["D1|1|oak", "D2|1|elm"]);

        w.write("off.toml", "[readers]\nsnapshot_guard = 'off'\n");
        reader.execute("start transaction with consistent snapshot").unwrap();
        w.flatload(&["run", "--date", D2, "--strategy", "off.toml"]).ends("ok");
        assert_ne!(by_day(), Some(vec!["10".into(), "20".into()]));
    });
}

#[test]
fn without_a_global_grant_a_day_is_exchanged_unless_an_older_snapshot_is_open() {
    on_mysql_and_mariadb(&STAR.whole(), |w| {
        let account = Account::new(w, Account::PASSWORD, "all");
        let load = |amount: u32| {
            w.trees(D1, &["7,oak"]).sales(D1, &[&format!("1,7,{amount}")]);
            account.tries("run --date D1").ends("ok");
            w.methods()
        };
        assert_eq!(load(10), ["exchange"]);
        // A transaction without a snapshot is not in the way.
        let idle = w.reader();
        idle.execute("begin").unwrap();
        idle.rows("select * from flatload_runs").unwrap();
        assert_eq!(load(20), ["exchange"]);
        idle.execute("commit").unwrap();

        let snapshot = w.snapshot();
        assert_eq!(load(30), ["replace"]);
        assert_eq!(snapshot.sales(), ["1|20"]);
        drop(snapshot);
        assert_eq!(load(40), ["exchange"]);
        w.has("select count(*) from flatload_canary", &["0"]);
        w.verifies();
    });
}

#[test]
fn a_late_day_hides_no_row_from_a_snapshot_whatever_partition_takes_it() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,1"]).load(D1);
        w.sales(D3, &["1,7,2"]).load(D3);
        let mut totals = (2, 3);
        let mut loads_under_a_snapshot = |day: &str| {
            let snapshot = w.snapshot();
            w.sales(day, &["1,7,4"]).does(&format!("run --date {day} --lock-wait 0"));
            assert_eq!(snapshot.sales(), [format!("{}|{}", totals.0, totals.1)], "{day}");
            totals = (totals.0 + 1, totals.1 + 4);
        };
        loads_under_a_snapshot(D2);
        // It is before the first day, and then it shares a partition with rows.
        loads_under_a_snapshot("2024-01-10");
        loads_under_a_snapshot("2024-01-20");
        let last = w.partitions("fact_sale").into_iter().rfind(|name| name != "p_floor").unwrap();
        w.execute("alter table fact_sale add partition (partition p_future values less than (maxvalue))");
        w.execute("alter table agg_sale add partition (partition p_future values less than (maxvalue))");
        assert!(last.as_str() < "p20240601");
        loads_under_a_snapshot("2024-06-01");
        loads_under_a_snapshot("2024-06-02");

        // Without a snapshot, the days get partitions of their own.
        for day in ["2024-01-10", "2024-06-02"] {
            w.load(day).never_shows("share a partition");
            let partition = format!("p{}", day.replace('-', ""));
            w.has(&format!("select sold_on from fact_sale partition ({partition})"), &[day]);
        }
        assert_eq!(w.snapshot().sales(), ["7|23"]);
        w.verifies();
    });
}

/// Takes one snapshot after another while a command runs. Each stays unused for a moment, so that DDL can pass under it.
fn sums_during(w: &Warehouse, line: &str) -> BTreeSet<String> {
    let mut command = w.command(&line.split(' ').collect::<Vec<_>>());
    let mut run = command.args(["--json", "--quiet"]).spawn().unwrap();
    let (mut open, mut sums) = (VecDeque::new(), BTreeSet::new());
    while run.try_wait().unwrap().is_none() {
        open.push_back(w.snapshot());
        thread::sleep(Duration::from_millis(30));
        if open.len() > 8 {
            sums.extend(open.pop_front().unwrap().sales());
        }
    }
    sums.extend(open.iter().flat_map(|snapshot| snapshot.sales()));
    Outcome::wait(run).ends("ok");
    sums
}

#[test]
fn snapshots_that_start_at_any_moment_of_a_merge_a_split_or_a_migration_see_every_row() {
    on_mysql_and_mariadb(&STAR.only_fact(), |w| {
        for day in ["2024-01-10", "2024-01-11", "2024-02-10", "2024-02-12", D1] {
            w.sales(day, &["1,7,1", "2,7,2"]).load(day);
        }
        let all = BTreeSet::from(["10|15".to_owned()]);
        assert_eq!(sums_during(w, "maintain"), all);
        assert_eq!(w.partitions("fact_sale").contains(&"p202401".into()), w.server == "mysql");
        assert_eq!(sums_during(w, "migrate --apply --repartition fact_sale"), all);
        // The copy has no partition before the first month's, which is split for an earlier day.
        w.sales("2023-12-01", &[]);
        let sums = sums_during(w, "init --from 2023-12-01 --to 2023-12-01");
        assert!(sums.is_subset(&all), "{sums:?}");
        assert!(w.partitions("fact_sale").contains(&"p20231201".into()));
        w.verifies();
    });
}

/// What `mysqldump --single-transaction` does: it lists the tables in its snapshot, and reads them one by one.
struct Dump(Session, Vec<String>);

impl Dump {
    fn start(w: &Warehouse) -> Self {
        let session = w.snapshot().0;
        let tables = session.rows("show tables").unwrap();
        Self(session, tables)
    }

    #[track_caller]
    fn finish(self) {
        for table in &self.1 {
            self.0.rows(&format!("select * from {table}")).unwrap_or_else(|error| panic!("{table}: {error}"));
        }
    }
}

#[test]
fn a_run_waits_for_a_dump_before_it_adds_a_partition_and_drops_no_table_under_it() {
    let file = format!("[warehouse]\nrollback_depth = 1\n{}", STAR.whole());
    on_mysql_and_mariadb(&file, |w| {
        let day_of = |day: &str, name: &str| w.trees(day, &[&format!("7,{name}")]).sales(day, &["1,7,10"]);
        day_of(D1, "oak").load(D1).never_shows("copied in");
        w.load(D1);
        // The next run would drop the stage that the rerun has kept.
        let dump = Dump::start(w);
        assert!(dump.1.iter().any(|table| table.starts_with("flatload_stage_")));
        day_of(D2, "elm").load(D2);
        let far = "2024-06-03";
        day_of(far, "ash").unchanged_by(|| {
            w.tries(&format!("run --date {far} --lock-wait 0")).ends("busy").says(&["dump"])
        });
        dump.finish();

        let dump = Dump::start(w);
        let mut run = w.start(far);
        while w.rows("select run_id from flatload_runs where status = 'running'").is_empty() {
            assert!(run.try_wait().unwrap().is_none(), "the run did not wait");
        }
        dump.finish();
        Outcome::wait(run).ends("ok");
        w.has_sold(&["D1|1|oak", "D2|1|elm", "2024-06-03|1|ash"]);
        assert!(!w.tables().iter().any(|table| table.starts_with("flatload_stage_")));
    });
}

#[test]
fn a_feed_of_weekdays_seldom_adds_partitions() {
    on_mysql_and_mariadb(&STAR.whole(), |w| {
        let days = D1.parse::<NaiveDate>().unwrap().iter_days();
        let mut nights = Vec::new();
        for day in days.filter(|day| day.weekday().number_from_monday() <= 5).take(30) {
            let day = &day.to_string();
            let outcome = w.trees(day, &[&format!("7,{}", &day[5..])]).sales(day, &["1,7,10"]).load(day);
            if outcome.json()["steps"].to_string().contains("add partitions") {
                nights.push(day.clone());
            }
        }
        assert_eq!(nights, [D1, "2024-03-12", "2024-04-01"]);
    });
}

#[test]
fn a_copy_that_is_too_large_for_the_binary_log_waits_for_an_exchange() {
    let settings = ["--log-bin=log", "--server-id=1", "--binlog-cache-size=4096"];
    on_each(mysql_servers(), |like| {
        let sandbox = Sandbox::like(like, &settings);
        let w = &Warehouse::new(&sandbox.server, &STAR.only_fact());
        w.init();
        let rows: Vec<_> = (1..=3000).map(|id| format!("{id},7,1")).collect();
        w.sales(D1, &borrowed(&rows)).load(D1);
        // A day fits into one transaction, but not the old one twice and the new one as well.
        w.execute("set global max_binlog_cache_size = 131072");
        let snapshot = w.snapshot();
        w.sales(D1, &borrowed(&rows[1..]));
        w.tries("run --date D1 --lock-wait 0").ends("busy").says(&["could not be copied"]);
        assert_eq!(snapshot.sales(), ["3000|3000"]);
        drop(snapshot);
        w.load(D1).notes("finished publishing");
        w.has_totals(&["D1|2999|2999"]);
        w.verifies();
    });
}
