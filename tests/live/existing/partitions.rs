//! Partitions as others lay them out.

use super::*;

const MYSQL_INDEX: &str = "create index by_tree on fact_sale (tree_id desc, amount)";

fn index(server: &Server) -> &'static str {
    server.either(MYSQL_INDEX, "create index by_tree on fact_sale (tree_id desc, amount) local")
}

fn table(date: &str, partitions: &str) -> String {
    format!(
        "create table fact_sale (sale_id int not null, amount decimal(12,2), sold_on {date}, tree_id int)
         partition by {partitions}"
    )
}

#[test]
fn a_new_day_gets_a_partition_in_the_form_of_the_others_and_is_exchanged() {
    let on_mysql = [
        ("date", "date", "range columns (sold_on)", "'D1'", "maxvalue"),
        ("date", "date", "range columns (sold_on)", "'D1'", "'9999-12-31'"),
        ("date", "date", "range (to_days(sold_on))", "to_days('D1')", "maxvalue"),
        ("timestamp", "datetime", "range (to_seconds(sold_on))", "to_seconds('D1')", ""),
        ("timestamp", "timestamp null", "range (unix_timestamp(sold_on))", "1709510400", "2147483647"),
        ("yyyymmdd", "int", "range (sold_on)", "20240304", "99999999"),
    ];
    let on_oracle = [
        ("date", "date", "range (sold_on)", "date 'D1'", "maxvalue"),
        ("date", "date", "range (sold_on)", "date 'D1'", "date '9999-12-31'"),
        ("timestamp", "date", "range (sold_on)", "date 'D1'", ""),
        ("timestamp", "timestamp(3)", "range (sold_on)", "timestamp 'D1 00:00:00'", "maxvalue"),
        ("yyyymmdd", "number(8)", "range (sold_on)", "20240304", "99999999"),
    ];
    on_each(servers(), |server| {
        for &(kind, date, key, first, last) in server.either(&on_mysql[..], &on_oracle) {
            let rest = if last.is_empty() {
                String::new()
            } else {
                format!(", partition rest values less than ({last})")
            };
            let create = table(date, &format!("{key} (partition old values less than ({first}){rest})"));
            let file = fact_with(&[("sold_on = 'date'", &format!("sold_on = '{kind}'"))]);
            let day = if kind == "yyyymmdd" { "20240201" } else { "date '2024-02-01'" };
            let row = format!("insert into fact_sale values (9, 90, {day}, 7)");
            let w = &with_tables(server, &file, &[&create, index(server), &row]);
            let far_bound = w.either(
                "select partition_description from information_schema.partitions
                 where table_schema = database() and partition_name = 'rest'",
                "select high_value from user_tab_partitions where partition_name = 'REST'",
            );
            let before = w.rows(far_bound);
            w.sales(D1, &["1,7,10"]).sales(D2, &["2,7,20"]).range(D1, D2).ends("ok");
            let rerun = w.sales(D1, &["1,7,11", "3,8,30"]).load(D1);
            assert!(has_step(&rerun, "fact_sale", "exchange"), "{key}: {rerun}");
            w.has("select amount from fact_sale partition (old)", &["90"]);
            w.has("select amount from fact_sale partition (p20240304)", &["11", "30"]);
            let from = w.by_index("fact_sale", "by_tree");
            w.has(&format!("select amount from {from} where tree_id >= 7"), &["90", "11", "20", "30"]);
            w.rollback();
            w.has("select amount from fact_sale", &["90", "10", "20"]);
            assert_eq!(w.rows(far_bound), before);
        }
    });
}

#[test]
fn uneven_bounds_stay_as_they_are_and_so_do_rows_without_a_day() {
    // MySQL keeps a row without a day in the first partition, and Oracle under MAXVALUE.
    let on_mysql = "range (to_days(sold_on)) (partition a values less than (to_days('D2')),
         partition b values less than (to_days('D4')), partition c values less than (to_days('2024-06-01')))";
    let on_oracle =
        "range (sold_on) (partition a values less than (date 'D2'), partition b values less than (date 'D4'),
         partition c values less than (date '2024-06-01'), partition d values less than (maxvalue))";
    let file = fact_with(&[("date = 'sold_on'", "date = 'sold_on'\npartition = 'month'")]);
    on_each(servers(), |server| {
        let create = table("date", server.either(on_mysql, on_oracle));
        let w = &with_tables(
            server,
            &file,
            &[&create, index(server), "insert into fact_sale values (9, 90, null, 7)"],
        );
        for day in [D1, D2, D3, D4] {
            w.sales(day, &["1,7,1", "2,7,2", "3,7,3"]);
        }
        let outcome = w.range(D1, D4).ends("ok");
        assert!(has_step(&outcome, "fact_sale", "exchange") && !has_step(&outcome, "fact_sale", "replace"));
        assert_eq!(w.partition_names("fact_sale").join(" "), w.either("a b c", "a b c d"));
        let holds = |partition: &str, expected: &[&str]| {
            w.has(
                &format!(
                    "select sold_on, sum(amount) from fact_sale partition ({partition}) group by sold_on"
                ),
                expected,
            );
        };
        if w.is_oracle() {
            holds("a", &["D1|6"]);
            holds("d", &["NULL|90"]);
        } else {
            holds("a", &["NULL|90", "D1|6"]);
        }
        holds("b", &["D2|6", "D3|6"]);
    });
}

#[test]
fn reloading_a_year_of_a_rotating_list_keeps_the_one_that_shares_its_partition() {
    let create = table(
        "date",
        "list (year(sold_on)) (partition y5 values in (2005, 2015), partition y6 values in (2006))",
    );
    let rows = "insert into fact_sale values (1, 5, '2005-06-01', 7), (1, 15, '2015-06-01', 7), (1, 6, '2006-06-01', 7)";
    let file = fact_with(&[
        ("sales/{date}.csv", "sales.csv"),
        ("date = 'sold_on'", "date = 'sold_on'\npartition = 'year'"),
    ]);
    on_mysql_tables(&file, &[&create, MYSQL_INDEX, rows], |w| {
        w.sales_file(
            "sales.csv",
            &["2015-01-01,1,7,1", "2015-07-01,1,7,2", "2015-12-31,1,7,3", "2017-01-01,1,7,17"],
        );
        assert!(has_step(&w.does("run --period 2015 --allow-empty"), "fact_sale", "exchange"));
        w.has("select amount from fact_sale partition (y5)", &["5", "1", "2", "3"]);
        w.load("2017-01-01");
        w.has("select amount from fact_sale partition (p20171231)", &["17"]);
        w.rollback();
        w.rollback();
        w.has("select amount from fact_sale", &["5", "6", "15"]);
    });
}

#[test]
fn changes_to_two_days_of_one_list_partition_are_both_kept() {
    let on_mysql =
        "list (weekday(sold_on)) (partition early values in (0, 1, 2), partition late values in (3, 4))";
    let on_oracle = "list (sold_on) (partition early values (date 'D1', date 'D2', date 'D3'), partition late values (date 'D4'))";
    let file = fact_with(&[("sales/{date}.csv'", "sales/{date}_*.csv', mode = 'changes', operation = 'op'")]);
    on_each(servers(), |server| {
        let w =
            with_tables(server, &file, &[&table("date", server.either(on_mysql, on_oracle)), index(server)]);
        w.changes("D3_a", &["I,D1,1,7,1", "I,D2,1,7,2", "I,D3,1,7,3"]).load(D3);
        w.has_sales(&["D1|1|1", "D2|1|2", "D3|1|3"]);
    });
}

#[test]
fn what_no_stage_can_replace_is_loaded_in_place_and_the_plan_says_why() {
    let ranges = "range (to_days(sold_on)) subpartition by key (sale_id) subpartitions 2
                  (partition old values less than (to_days('D2')), partition rest values less than maxvalue)";
    let composite = format!(" partition by {ranges}");
    let on_all = [
        (" partition by hash (sale_id) partitions 2", "not flat"),
        (" partition by range (tree_id) (partition p values less than (20240101))", "not flat"),
        ("", "not flat"),
    ];
    let on_mysql = [(" partition by key (sold_on) partitions 2", "not flat"), (&composite, "subpartitions")];
    let on_oracle = [(" partition by hash (sold_on) partitions 2", "not flat")];
    on_each(servers(), |server| {
        for &(partitions, why) in on_all.iter().chain(server.either(&on_mysql[..], &on_oracle)) {
            let create = table("date", "").replace(" partition by ", partitions);
            let index = "create index by_tree on fact_sale (tree_id desc, amount)";
            let row = "insert into fact_sale values (9, 90, date 'D1', 7)";
            let w = with_tables(server, &fact_with(&[]), &[&create, index, row]);
            w.does("plan --date D2").prints(&["DELETE and INSERT", why]);
            w.sales(D2, &["1,7,10"]).load(D2).notes(why);
            w.sales(D2, &["2,7,20"]).load(D2);
            w.has_sales(&["D1|9|90", "D2|2|20"]);
            w.rollback();
            w.has_sales(&["D1|9|90", "D2|1|10"]);
        }
    });
}

#[test]
fn a_table_that_was_given_a_column_is_loaded_even_if_it_then_refuses_the_exchange() {
    on_each(servers(), |server| {
        let partitions = server.either(
            "range columns (sold_on) (partition old values less than ('D1'))",
            "range (sold_on) (partition old values less than (date 'D1'))",
        );
        let statements = [
            &table("date", partitions),
            index(server),
            "insert into fact_sale values (9, 90, date '2024-01-01', 7)",
            "alter table fact_sale add note int default 5",
        ];
        let w = with_tables(server, &fact_with(&[]), &statements);
        let outcome = w.sales(D1, &["1,7,10"]).load(D1);
        if w.server == "mysql" {
            outcome.notes("ALTER TABLE ... FORCE");
        }
        w.sales(D1, &["2,7,20"]).load(D1);
        w.has("select amount, note from fact_sale", &["90|5", "20|5"]);
        w.rollback();
        w.has("select amount, note from fact_sale", &["90|5", "10|5"]);
    });
}

#[test]
fn instants_are_stored_and_partitioned_in_the_warehouse_s_zone() {
    let create = table(
        "timestamp null",
        "range (unix_timestamp(sold_on)) (partition old values less than (1709503200))",
    );
    let fact = fact_with(&[("sold_on = 'date'", "sold_on = 'timestamp'"), ("sales/{date}.csv", "sales.csv")]);
    on_mysql_tables(&format!("[warehouse]\ntimezone = '+02:00'\n{fact}"), &[&create, MYSQL_INDEX], |w| {
        let outcome = w.sales_file("sales.csv", &["D1 00:00:00,1,7,1", "D1 23:59:59,2,7,2"]).load(D1);
        assert!(has_step(&outcome, "fact_sale", "exchange"));
        w.has(
            "select unix_timestamp(sold_on) from fact_sale partition (p20240304)",
            &["1709503200", "1709589599"],
        );
    });
}

#[test]
fn a_day_number_serves_a_whole_new_warehouse() {
    let monthly = "[aggregate.agg_month]\nfrom = 'agg_sale'\nperiod = 'month'\ngroup_by = []\nmeasures = { revenue = 'sum(revenue)' }";
    on_each_server(&(STAR.whole().replace("sold_on = 'date'", "sold_on = 'yyyymmdd'") + monthly), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        w.range(D1, D2).ends("ok");
        w.sales(D1, &["1,7,11"]).load(D1);
        w.has_sold(&["20240304|1|oak", "20240305|1|elm"]);
        w.has_totals(&["20240304|11|1", "20240305|20|1"]);
        w.has("select sold_on, revenue from agg_month", &["20240301|31"]);
        w.verifies();
    });
}

#[test]
fn a_refresh_of_the_whole_aggregate_keeps_its_days_from_before_the_facts() {
    let tables = [
        "create table fact_sale (sold_on date, sale_id int, tree_id int, amount decimal(12,2))",
        "create table agg_sale (sold_on date, revenue decimal(14,2), sales int)",
        "insert into fact_sale values (date 'D2', 1, 7, 20)",
        "insert into agg_sale values (date 'D1', 10, 1)",
        "insert into agg_sale values (date 'D2', 20, 1)",
    ];
    on_tables(&with_strategy(&STAR.only_fact(), "naive"), &tables, |w| {
        w.sales(D3, &["1,7,30"]).load(D3);
        w.has_totals(&["D1|10|1", "D2|20|1", "D3|30|1"]);
    });
}
