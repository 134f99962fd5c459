//! What the server reads, by its own counters, and what the loader holds.

use std::process::Stdio;

use crate::harness::*;

const MONTHLY: &str = "
    [aggregate.agg_month]
    from = 'agg_sale'
    period = 'month'
    measures = { revenue = 'sum(revenue)' }";

/// The rows that are read by those of a command's statements that name the fact.
fn facts_read(w: &Warehouse, line: &str) -> u64 {
    let counter = "select coalesce(sum(sum_rows_examined), 0) from performance_schema.events_statements_summary_by_digest
                   where digest_text like '%`fact_sale`%' and digest_text not regexp '^(SHOW|EXPLAIN)'";
    let read = || w.value(counter).parse::<u64>().unwrap();
    let before = read();
    w.does(line);
    read() - before
}

#[test]
fn a_correction_reads_only_its_own_days_facts_and_a_rollup_of_an_aggregate_none() {
    on_each(mysql_servers_because("it counts the rows read by MySQL's performance schema"), |like| {
        let sandbox = Sandbox::like(like, &["--performance-schema=ON"]);
        let w = &Warehouse::new(&sandbox.server, &(CHANGES.whole() + MONTHLY));
        w.init();
        for (day, count) in [(D1, 2000), (D2, 10), (D3, 2000)] {
            let rows: Vec<_> = (1..=count).map(|id| format!("I,{day},{id},7,1")).collect();
            w.trees(day, &["7,oak"]).changes(&format!("{day}_1"), &borrowed(&rows)).load(day);
        }
        w.trees(D4, &["7,oak"]).changes("D4_1", &["U,D2,1,7,5"]);
        let read = facts_read(w, "run --date D4");
        assert!((10..100).contains(&read), "{read} facts were read");
        w.execute("delete from agg_month");
        assert_eq!(facts_read(w, "run --period 2024-03 --only agg_month"), 0);
        w.has("select revenue from agg_month", &["4014"]);

        w.write("flatload.toml", &(STAR.whole() + MONTHLY));
        let read = facts_read(w.sales(D2, &["1,7,2"]), "run --date D2 --drop-corrections");
        assert!(read < 100, "{read} facts were read");
        w.has("select revenue from agg_month", &["4002"]);
        let read = facts_read(w, "verify --all");
        assert!(read > 4000, "the counter saw only {read} of all facts");
    });
}

/// The rows that the server reads for a command, whatever their table.
fn rows_read(w: &Warehouse, line: &str) -> u64 {
    let count = |row: &String| row.rsplit_once('|').unwrap().1.parse::<u64>().unwrap();
    let read = || w.rows("show global status like 'Handler\\_read\\_%'").iter().map(count).sum::<u64>();
    let before = read();
    w.does(line);
    read() - before
}

fn numbered(numbers: std::ops::Range<u32>, row: impl Fn(u32) -> String) -> Vec<String> {
    numbers.map(row).collect()
}

/// Holds each of the counts that `measure` gives for a size to the one that it gives for ten times that size.
fn stays_flat<const N: usize>(size: u32, measure: impl Fn(u32) -> [u64; N]) {
    let [small, large] = [size, 10 * size].map(measure);
    for (before, after) in small.into_iter().zip(large) {
        assert!(after < before + u64::from(size), "{small:?} rows were read, and then {large:?}");
    }
}

#[test]
fn a_small_day_reads_no_more_with_ten_times_the_members() {
    on_each(mysql_servers_because("it reads MySQL's counters"), |server| {
        for (scd, missing) in [(2, "reject"), (1, "infer")] {
            stays_flat(2000, |members| {
                let w = &Warehouse::new(
                    server,
                    &Star { scd, missing, trees: "mode = 'changes'", ..STAR }.whole(),
                );
                w.init().trees(D1, &borrowed(&numbered(0..members, |id| format!("{id},oak"))));
                w.sales(D1, &["1,7,1"]).load(D1);
                let sales = numbered(0..100, |id| format!("{id},{},1", id * 19));
                for (day, name) in [(D2, "elm"), (D3, "ash")] {
                    w.trees(day, &borrowed(&numbered(0..10, |id| format!("{},{name}", id * 57))));
                    w.sales(day, &borrowed(&sales));
                }
                w.load(D2);
                let first = ["run --date D3 --check", "run --date D3", "rollback", "run --date D3"];
                let [check, load, rollback, _] = first.map(|line| rows_read(w, line));
                w.trees(D3, &["0,fir", "19,fir", "99999,fir"]);
                let [rerun, older] = ["run --date D3", "run --date D2"].map(|line| rows_read(w, line));
                let sold =
                    "select name, count(*) from fact_sale join dim_tree using (tree_sk) where sold_on = 'D3'";
                w.has(&with_dates(&format!("{sold} group by name")), &["elm|9", "fir|2", "oak|89"]);
                let counted = "select total from flatload_sums where business_day = 'D3' and column_name = 'flatload_members'";
                assert_eq!(
                    w.value(&with_dates(&format!("{counted} order by run_id desc limit 1"))),
                    (members + 1).to_string()
                );
                w.verifies();
                [check, load, rollback, rerun, older]
            });
        }
    });
}

#[test]
fn a_small_day_reads_no_more_with_ten_times_the_members_and_many_versions_of_each() {
    on_each(mysql_servers_because("it reads MySQL's counters"), |server| {
        stays_flat(1000, |members| {
            let w = &Warehouse::new(server, &Star { trees: "mode = 'changes'", ..STAR }.whole());
            w.init().trees(D1, &borrowed(&numbered(1..members, |id| format!("{id},oak"))));
            w.sales(D1, &["1,7,1"]).load(D1);
            let ages = numbered(1..31, |age| format!("select {age} as age")).join(" union all ");
            w.execute(&format!(
                "insert into dim_tree (tree_sk, id, name, valid_from, valid_to) \
                 select -id * 100 - age, id, name, valid_from - interval age + 1 day, valid_from - interval age day \
                 from dim_tree, ({ages}) ages"
            ));
            w.rows("analyze table dim_tree");
            w.trees(D2, &["7,elm", "0,fir"]).sales(D2, &["1,7,1", "2,8,1"]);
            [rows_read(w, "run --date D2")]
        });
    });
}

#[test]
fn a_few_changes_read_no_more_with_ten_times_the_rows_of_their_day() {
    on_each(mysql_servers_because("it reads MySQL's counters"), |server| {
        stays_flat(2000, |sales| {
            let w = &Warehouse::new(server, &Star { trees: "mode = 'changes'", ..CHANGES }.whole());
            w.init().trees(D1, &["0,oak", "1,elm", "2,ash"]).trees(D2, &[]);
            w.changes("D1_1", &borrowed(&numbered(0..sales, |id| format!("I,D1,{id},{},1", id % 2))))
                .load(D1);
            w.changes("D1_2", &["U,D1,0,1,5", "D,D1,1,,", "I,D1,99999,2,7"]);
            let same_day = rows_read(w, "run --date D1");
            w.changes("D2_1", &borrowed(&numbered(100..200, |id| format!("U,D1,{id},0,2"))));
            let late = rows_read(w, "run --date D2");
            w.has_totals(&[&format!("D1|{}|{sales}", sales + 110)]);
            w.verifies();
            [same_day, late]
        });
    });
}

/// The most memory that a command holds, in MiB, as Linux shows it while the command runs.
fn peak_of(w: &Warehouse, line: &str) -> u64 {
    let line = with_dates(line);
    let mut command = w.command(&line.split(' ').collect::<Vec<_>>());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let held = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        peak = held.map_or(peak, |held| held.parse::<u64>().unwrap() / 1024);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success() && peak > 0, "{line}");
    peak
}

#[track_caller]
fn stays_within(w: &Warehouse, mebibytes: u64, line: &str) {
    let peak = peak_of(w, &format!("{line} --memory {mebibytes}MiB"));
    assert!(peak <= mebibytes, "`{line}` held {peak} MiB");
}

#[test]
fn a_million_members_need_no_memory_for_a_check_inferred_members_or_changes() {
    on_each(mysql_server("mariadb"), |server| {
        let w = &Warehouse::new(
            server,
            &Star { scd: 1, missing: "infer", trees: "mode = 'changes'", ..CHANGES }.whole(),
        );
        w.init()
            .execute("insert into dim_tree (tree_sk, id, name) select seq, seq, 'oak' from seq_1_to_1000000");
        w.trees(D1, &["7,elm"]).changes("D1_1", &["I,D1,1,7,10", "I,D1,2,8,10", "I,D1,3,0,10"]);
        stays_within(w, 100, "run --date D1 --check");
        stays_within(w, 100, "run --date D1");
        w.has_sold(&["D1|1|elm", "D1|2|oak", "D1|3|NULL"]);
    });
}

#[test]
fn a_snapshot_past_the_budget_is_not_held_for_inferred_members() {
    let file = Star { missing: "infer", ..STAR }.whole().replace("varchar(5)", "varchar(2000)");
    on_each(mysql_server("mariadb"), |server| {
        let w = &Warehouse::new(server, &file);
        let snapshot = |ids| numbered(ids, |id| format!("{id},{}", "o".repeat(2000)));
        w.init().trees(D1, &borrowed(&snapshot(0..50_000))).sales(D1, &["1,7,1", "2,50000,1"]);
        stays_within(w, 100, "run --date D1");
        w.trees(D2, &borrowed(&snapshot(1..50_001))).sales(D2, &["1,0,1", "2,8,1", "3,50000,1"]);
        stays_within(w, 100, "run --date D2 --check");
        stays_within(w, 100, "run --date D2");
        w.has(
            "select sold_on, id, valid_from, flatload_inferred from fact_sale join dim_tree using (tree_sk)",
            &["D1|7|D1|0", "D1|50000|D1|0", "D2|0|D2|1", "D2|8|D1|0", "D2|50000|D1|0"],
        );
        w.verifies();
    });
}

/// To list one table's partitions, MySQL may scan every partition on the server.
#[test]
fn an_ordinary_day_asks_for_no_list_of_partitions() {
    on_mysql_and_mariadb(&Star { scd: 1, ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        let proxy = Proxy::meddling(&w.url, |_| {});
        w.does(&format!("run --date D2 --url {}", proxy.url));
        let sent = proxy.received();
        assert!(sent.contains("EXCHANGE PARTITION") && !sent.contains("information_schema.PARTITIONS"));
    });
}
