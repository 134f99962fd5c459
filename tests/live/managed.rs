//! Servers as a cloud runs them: an account with grants on one database, primary keys that are required or generated, a
//! binary log and no `local_infile`.

use crate::examples;
use crate::harness::*;

/// It has a fact without a key, in monthly partitions, and an aggregate with a group that may be NULL.
pub const KEYLESS: &str = "[fact.fact_sale]
    source = { path = 'sales/{date}.csv' }
    date = 'sold_on'
    partition = 'month'
    indexes = [['amount']]
    columns = { sold_on = 'date', sale_id = 'int', tree_id = 'int', amount = 'decimal(12,2)' }

    [aggregate.agg_sale]
    from = 'fact_sale'
    group_by = ['tree_id']
    measures = { revenue = 'sum(amount)', sales = 'count(*)' }\n";
const NO_REPLICA_READERS: &str = "[readers]\nsnapshots_on_replicas = false\n";

fn requiring(server: &Server) -> &'static str {
    if server.name == "mysql" { "sql_require_primary_key" } else { "innodb_force_primary_key" }
}

fn as_account(w: &Warehouse, load: &dyn Fn(&str)) {
    let grants =
        "select, insert, update, delete, create, drop, alter, trigger, lock tables, create view, show view";
    let account = Account::new(w, Account::PASSWORD, grants);
    load(w.url_of(account.name, Some(Account::PASSWORD)).as_str());
}

#[test]
fn a_managed_server_passes_the_selftest_and_loads_the_examples() {
    on_each(back_ends().into_iter().filter(|server| !server.is_oracle()).collect(), |like| {
        let required = format!("--{}=ON", requiring(like));
        let sandbox = Sandbox::like(like, &["--log-bin=log", "--server-id=1", "--local-infile=0", &required]);
        let w = &Warehouse::new(&sandbox.server, KEYLESS);
        as_account(w, &|url| drop(w.flatload(&["selftest", "--url", url]).ends("ok")));
        examples::load_all(&sandbox.server, &as_account);
    });
}

/// Two of its rows are the same, and one has no tree.
pub fn write_days(w: &Warehouse) {
    w.sales(D1, &["1,7,10", "1,7,10", "2,,5"])
        .sales(D2, &["3,7,1", "3,7,1", "4,8,2", "5,8,3", "5,8,3"])
        .sales(D3, &["6,7,4"]);
}

/// The second day takes the first one's rows into its stage, and the third goes in by DML.
fn every_command_copes_with_hidden_keys(server: &Server) {
    let w = &Warehouse::new(server, KEYLESS);
    write_days(w);
    w.init();
    for (day, method) in [(D1, "exchange"), (D2, "exchange"), (D3, "replace")] {
        w.load(day);
        assert_eq!(w.methods(), [method]);
    }
    w.has("select * from agg_sale where sold_on = date '2024-03-04'", &["D1|7|20|2", "D1|NULL|5|1"]);
    w.has("select * from fact_sale where sale_id = 1", &["D1|1|7|10"; 2]);
    w.sales(D1, &(0..9).map(|_| "1,7,1").collect::<Vec<_>>()).load(D1);
    w.has_totals(&["D1|9|9", "D2|10|5", "D3|4|1"]);
    w.rollback();
    w.has_totals(&["D1|25|3", "D2|10|5", "D3|4|1"]);
    w.verifies();
    w.does("doctor").never_shows("flatload_row_id");
    w.does("import fact_sale").prints(&["sale_id"]).never_shows("flatload_row_id");

    w.write("flatload.toml", &KEYLESS.replace("'decimal(12,2)'", "'decimal(12,2)', remark = 'int'"));
    w.does("migrate --apply --repartition fact_sale");
    w.write("sales/2024-04-01.csv", "sold_on,sale_id,tree_id,amount,remark\n2024-04-01,9,7,1,5\n");
    w.load("2024-04-01");
    assert_eq!(w.methods(), ["exchange"]);
    w.has("select * from fact_sale where sale_id > 5", &["D3|6|7|4|NULL", "2024-04-01|9|7|1|5"]);
    w.verifies();
}

/// Each day's rows have the same numbers, and meet in the month's partition.
fn days_with_hidden_keys_are_merged_and_archived(server: &Server) {
    let daily = KEYLESS.replace("'month'", "'day'");
    let w = &Warehouse::new(server, &daily);
    write_days(w.init());
    w.sales("2024-06-03", &["9,7,1"]);
    for day in [D1, D2, "2024-06-03"] {
        w.load(day);
    }
    w.unchanged_by(|| w.does("maintain"));
    assert_eq!(w.partitions("fact_sale").contains(&"p202403".into()), server.name == "mysql");
    w.verifies();
    w.write(
        "flatload.toml",
        &daily.replace("indexes", "retention = { keep = '1 month', archive = true }\nindexes"),
    );
    w.does("maintain");
    w.has_sales(&["2024-06-03|9|1"]);
    let archives = w.rows("show tables like 'fact_sale_archive%'");
    let archived =
        archives.iter().flat_map(|table| w.rows(&format!("select * from {table} where sale_id = 1")));
    assert_eq!(archived.collect::<Vec<_>>(), vec![with_dates("D1|1|7|10"); 2]);
}

/// Both sides have as many rows with the same numbers, so only the digest of their values tells them apart.
#[cfg(feature = "failpoints")]
fn an_exchange_of_hidden_keys_is_not_repeated_after_a_crash(server: &Server) {
    use crate::statements::{Fault, Kill};
    let w = &Warehouse::new(server, KEYLESS);
    w.init().sales(D1, &["1,7,1"]).load(D1);
    w.sales(D1, &["1,7,2"])
        .watch("run --date D1", &[Fault::on("EXCHANGE PARTITION", Kill)])
        .outcome
        .exits(137);
    w.verifies();
    w.has_sales(&["D1|1|2"]);
    w.has_totals(&["D1|2|1"]);
}

fn other_strategies_cope_with_hidden_keys(server: &Server) {
    let in_place = "[publish]\nmethod = 'in-place'\n[tables]\n";
    for (strategy, count) in [
        ("[load]\nconnections = 3\n".to_owned(), 60_000),
        (format!("{in_place}partitioned = false\n"), 3),
        (format!("{in_place}ddl = false\n"), 3),
    ] {
        let w = &Warehouse::new(server, &with_strategy(KEYLESS, "own.toml"));
        w.write("own.toml", &strategy);
        w.does("init --from D1 --to D1");
        w.sales(D1, &vec!["1,7,1"; count]).load(D1);
        w.load(D1);
        w.rollback();
        w.has_totals(&[&format!("D1|{count}|{count}")]);
        w.verifies();
    }
}

/// `demand` makes the server want keys.
pub fn an_older_warehouse_is_refused_until_it_is_migrated(server: &Server, demand: impl Fn(&Warehouse)) {
    let w = &Warehouse::new(server, &with_strategy(KEYLESS, "own.toml"));
    w.write("own.toml", NO_REPLICA_READERS);
    w.execute(
        "create table fact_sale (sold_on date, sale_id int comment 'kept', tree_id int, amount decimal(12,2),
         key ix1 (amount), constraint priced check (amount > 0))
         partition by range columns (sold_on) (partition p_floor values less than ('1000-01-01'))",
    );
    write_days(w);
    w.init().load(D1);
    w.load(D1);
    w.has("select count(*) from information_schema.columns where column_name = 'flatload_row_id' and table_schema = database() and table_name = 'fact_sale'", &["0"]);
    demand(w);
    let refused = w.unchanged_by(|| w.tries("run --date D2")).ends("failed");
    refused.says(&["fact_sale has no primary key", "flatload migrate"]).never_shows("server error");
    w.tries("doctor").prints(&["no primary key", "flatload migrate"]);
    w.unchanged_by(|| w.does("migrate --apply"));
    assert!(w.value("show create table fact_sale").contains("COMMENT 'kept'"));
    w.does("migrate").never_shows("fact_sale");
    w.load(D2);
    assert_eq!(w.methods(), ["exchange"]);
    w.has("select * from fact_sale where sale_id = 1", &["D1|1|7|10"; 2]);
    w.has_totals(&["D1|25|3", "D2|10|5"]);
    w.verifies();
}

#[test]
fn tables_without_a_key_get_a_hidden_one_where_the_server_demands_it() {
    on_each(mysql_servers(), |like| {
        let sandbox = Sandbox::like(like, &[]);
        let server = &sandbox.server;
        let admin = Session::open(server).unwrap();
        let generates = "sql_generate_invisible_primary_key";
        for setting in [requiring(like)].into_iter().chain((like.name == "mysql").then_some(generates)) {
            an_older_warehouse_is_refused_until_it_is_migrated(server, |w| {
                w.execute(&format!("set global {setting} = on"))
            });
            every_command_copes_with_hidden_keys(server);
            if setting != generates {
                other_strategies_cope_with_hidden_keys(server);
                days_with_hidden_keys_are_merged_and_archived(server);
                #[cfg(feature = "failpoints")]
                an_exchange_of_hidden_keys_is_not_repeated_after_a_crash(server);
                let w = &Warehouse::new(server, "");
                w.remove("flatload.toml");
                w.does("bench --scale 0.001 --days 2 --strategy exchange");
            }
            // The keys stay when the demand has gone.
            let w = &Warehouse::new(server, KEYLESS);
            write_days(w.init());
            admin.execute(&format!("set global {setting} = off")).unwrap();
            w.load(D1);
            assert_eq!(w.methods(), ["exchange"]);
        }
    });
}
