//! What the server reads, by its own counters.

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
