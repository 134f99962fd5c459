//! `migrate`: new partitions for a table, and the changes to a warehouse file that its tables follow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use chrono::NaiveDate;

use crate::common::Outcome;
use crate::harness::*;

const YEARLY: &str =
    "[aggregate.agg_year]\nfrom = 'agg_sale'\nperiod = 'year'\nmeasures = { revenue = 'sum(revenue)' }\n";
const AMOUNT: &str = "amount = 'decimal(12,2)'";

fn declare(w: &Warehouse, file: &str) {
    w.write("flatload.toml", file);
}

fn load_two_days(w: &Warehouse) {
    w.trees(D1, &["7,oak", "8,box"]).sales(D1, &["1,7,10", "2,8,20"]).load(D1);
    w.trees(D2, &["7,elm", "8,box"]).sales(D2, &["1,7,5"]).load(D2);
}

/// Two days that the naive strategy has loaded, under a file that no longer names it.
fn on_naive_star(servers: Vec<Server>, test: impl Fn(&Warehouse) + Sync) {
    on_each(servers, |server| {
        let w = &Warehouse::new(server, &with_strategy(&STAR.whole(), "naive"));
        load_two_days(w.init());
        declare(w, &STAR.whole());
        test(w);
    });
}

fn on_loaded_star(test: impl Fn(&Warehouse) + Sync) {
    on_each_server(&STAR.whole(), |w| {
        load_two_days(w);
        test(w);
    });
}

#[track_caller]
fn has_nothing_to_do(w: &Warehouse) {
    assert_eq!(w.does("migrate").json()["actions"], serde_json::json!([]));
}

#[track_caller]
fn exchanges(w: &Warehouse, day: &str) {
    let run = &w.load(day).json()["run_id"];
    w.has(
        &format!("select method from flatload_swaps where run_id = {run} and table_name = 'fact_sale'"),
        &["exchange"],
    );
}

/// Oracle names an interval's partition by itself, so there each is named here after its last day.
fn partitions(w: &Warehouse, table: &str) -> Vec<String> {
    if !w.is_oracle() {
        return w.partition_names(table);
    }
    let named = |row: String| {
        let (name, bound) = row.split_once('|').unwrap();
        if !name.starts_with("SYS_P") {
            return name.to_lowercase();
        }
        let end: NaiveDate = bound.split('\'').nth(1).unwrap().trim()[..10].parse().unwrap();
        end.pred_opt().unwrap().format("p%Y%m%d").to_string()
    };
    let sql = format!(
        "select partition_name, high_value from user_tab_partitions where table_name = upper('{table}')"
    );
    let mut names: Vec<_> = w.rows(&sql).into_iter().map(named).collect();
    names.sort();
    names
}

#[test]
fn naive_tables_get_their_partitions_and_the_old_ones_are_kept() {
    on_naive_star(servers(), |w| {
        w.sales(D2, &["1,7,6"]).load(D2);
        let tables = w.tables();
        Outcome::of(&mut w.command(&["migrate"]))
            .exits(0)
            .prints(&["no partitions", "flatload_old_fact_sale"]);
        assert_eq!((w.tables(), partitions(w, "fact_sale")), (tables, vec![]));

        w.unchanged_by(|| w.does("migrate --apply").notes("kept as flatload_old_dim_tree"));
        assert_eq!(partitions(w, "fact_sale"), ["p20240304", "p20240305", "p_floor"]);
        assert_eq!(partitions(w, "agg_sale"), partitions(w, "fact_sale"));
        assert_eq!(partitions(w, "dim_tree"), ["p_current", "p_recent"]);
        assert_eq!(w.rows("select * from flatload_old_fact_sale"), w.rows("select * from fact_sale"));
        has_nothing_to_do(w);

        w.does("rollback --run 3");
        w.has_sales(&["D1|1|10", "D1|2|20", "D2|1|5"]);
        w.trees(D3, &["7,ash", "8,box"]).sales(D3, &["1,7,1"]);
        exchanges(w, D3);
        w.verifies();

        declare(w, &Star { partition: "month", ..STAR }.whole());
        w.unchanged_by(|| w.does("migrate --apply").notes("kept as flatload_old_fact_sale_2"));
        assert_eq!(partitions(w, "fact_sale"), ["p20240331", "p_floor"]);
        has_nothing_to_do(w);
    });
}

#[test]
fn a_mysql_table_of_someone_else_s_keeps_its_columns_indexes_and_odd_values() {
    on_each(mysql_servers(), |server| {
        for (kind, time) in [("date", ""), ("datetime", " 23:59:59"), ("timestamp null", " 23:59:59")] {
            let declared = if time.is_empty() { "date" } else { "timestamp" };
            let file = format!(
                "[fact.fact_sale]\nsource = {{ path = 'sales/{{date}}.csv' }}\ndate = 'sold_on'\nkey = ['sale_id']\n\
                 columns = {{ sold_on = '{declared}', sale_id = 'int', {AMOUNT} }}"
            );
            let w = &Warehouse::new(server, &file);
            declare(w, &file);
            w.execute(&format!(
                "create table fact_sale (
                   id int unsigned auto_increment primary key, sale_id int, sold_on {kind}, amount decimal(12,2),
                   \"no`te\" varchar(20) collate latin1_german1_ci not null default 'it''s' comment 'a, b',
                   weight float, paid date, twice decimal(13,2) as (amount * 2) stored, picture blob,
                   unique key by_sale (sale_id desc), key by_note (\"no`te\"(3)), check (amount > 0)
                 ) auto_increment = 900 comment 'ours'"
            ));
            w.execute("set sql_mode = 'ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO'");
            w.execute(&format!(
                "insert into fact_sale (id, sale_id, sold_on, amount, weight, paid, picture) values
                 (0, 11, '2023-12-05{time}', 1, 1234567, '0000-00-00', x'ff00'), (5, 12, '2023-12-31{time}', 2, null, null, ''),
                 (6, 13, '{D1}{time}', 3, 0.1, '{D1}', null), (7, 14, null, 4, null, null, null)"
            ));
            w.init();
            w.tries("migrate --apply").ends("invalid").says(&["rows whose `sold_on` is no day", ": 1"]);
            w.execute("delete from fact_sale where id = 7");

            let all = "select id, sale_id, concat(sold_on), twice, \"no`te\", weight + 0e0, paid, hex(picture) from fact_sale";
            let (rows, before) = (w.rows(all), w.definition("fact_sale"));
            w.does("migrate").prints(&["added to the primary key and by_sale"]);
            w.does("migrate --apply");
            let after = w.definition("fact_sale");
            assert_eq!(w.rows(all), rows);
            let is_changed = |line: &&str| {
                ["PRIMARY KEY", "by_sale", "\"sold_on\"", "CONSTRAINT"].iter().any(|word| line.contains(word))
            };
            for line in before.lines().filter(|line| !is_changed(line)) {
                assert!(after.contains(line), "{line} is not in {after}");
            }
            assert!(after.contains("(\"sale_id\" DESC,\"sold_on\")") && after.contains("CHECK"), "{after}");
            let merged = if w.server == "mysql" { vec!["p202312"] } else { vec!["p20231205", "p20231231"] };
            assert_eq!(partitions(w, "fact_sale"), [merged, vec!["p20240304", "p_floor"]].concat());
            has_nothing_to_do(w);

            w.sales(D2, &["1,7,10"]).load(D2);
            w.has("select id from fact_sale", &["0", "5", "6", "900"]);
        }
    });
}

#[test]
fn an_oracle_table_of_someone_else_s_keeps_its_columns_indexes_and_odd_values() {
    on_each(oracle_servers(), |server| {
        for (kind, declared, time) in [
            ("date", "date", "00:00:00"),
            ("date", "timestamp", "23:59:59"),
            ("timestamp(3)", "timestamp", "23:59:59.999"),
        ] {
            let file = format!(
                "[fact.fact_sale]\nsource = {{ path = 'sales/{{date}}.csv' }}\ndate = 'sold_on'\nkey = ['sale_id']\n\
                 columns = {{ sold_on = '{declared}', sale_id = 'int', {AMOUNT} }}"
            );
            let w = &Warehouse::new(server, &file);
            w.execute(&format!(
                "create table fact_sale (
                   sale_id number(10), sold_on {kind}, amount decimal(12,2), \"no`te\" varchar2(20) default 'it''s' not null,
                   weight binary_float, paid date, twice decimal(13,2) as (amount * 2)
                 )"
            ));
            w.execute("create unique index by_sale on fact_sale (sale_id)");
            w.execute("create index by_note on fact_sale (\"no`te\")");
            w.insert(
                "fact_sale (sale_id, sold_on, amount, weight, paid)",
                &[
                    &format!("11, timestamp '2023-12-05 {time}', 1, 1234567, date '0001-01-01'"),
                    &format!("13, timestamp 'D1 {time}', 3, 0.1, date 'D1'"),
                    "14, null, 4, null, null",
                ],
            );
            w.init()
                .tries("migrate --apply")
                .ends("invalid")
                .says(&["rows whose `sold_on` is no day", ": 1"]);
            w.execute("delete from fact_sale where sale_id = 14");

            let (rows, before) = (w.rows("select * from fact_sale"), w.definition("fact_sale"));
            w.does("migrate").prints(&["added to BY_SALE"]);
            w.does("migrate --apply");
            let after = w.definition("fact_sale");
            assert_eq!(w.rows("select * from fact_sale"), rows);
            before.lines().for_each(|line| assert!(after.contains(line), "{line} is not in {after}"));
            assert_eq!(w.index_on("fact_sale", &["sale_id", "sold_on"]).unwrap(), "by_sale");
            assert_eq!(partitions(w, "fact_sale"), ["p20231205", "p20240304", "p_floor"]);
            has_nothing_to_do(w);

            w.sales(D2, &["1,7,10"]);
            exchanges(w, D2);
            w.has("select \"no`te\", twice from fact_sale where sale_id = 1", &["it's|20"]);
        }
    });
}

#[test]
fn other_partitions_and_other_types_of_date_get_the_declared_ones() {
    let yearly = "partition by range (year(sold_on)) \
                  (partition a values less than (2024), partition b values less than (2025), partition c values less than maxvalue)";
    let yearly_on_oracle = "partition by range (sold_on) (partition a values less than (date '2024-01-01'), \
                  partition b values less than (date '2025-01-01'), partition c values less than (maxvalue))";
    on_each(servers(), |server| {
        for (declared, stored, old, layout) in [
            ("yyyymmdd", "int", "20240228", "partition by hash (sale_id) partitions 3"),
            ("timestamp", "timestamp(3)", "timestamp '2024-02-28 23:59:59.999'", ""),
            ("date", "date", "date '2024-02-28'", server.either(yearly, yearly_on_oracle)),
        ] {
            let file =
                Star { partition: "week", ..STAR }.only_fact().replace("'date'", &format!("'{declared}'"));
            let w = &Warehouse::new(server, &file);
            declare(w, &file);
            w.execute(&w.with_sized_ints(&format!("create table fact_sale (sold_on {stored} not null, sale_id int, tree_id int, amount decimal(12,2)) {layout}")));
            w.execute(&format!("insert into fact_sale values ({old}, 1, 7, 2)"));
            let rows = w.init().rows("select * from fact_sale");
            w.does("migrate --apply");
            assert_eq!(
                (w.rows("select * from fact_sale"), partitions(w, "fact_sale").join(" ")),
                (rows, "p20240303 p_floor".into())
            );
            has_nothing_to_do(w);
            w.sales(D1, &["1,7,10"]);
            exchanges(w, D1);
        }
    });
}

#[test]
fn a_table_whose_trigger_or_foreign_key_would_be_lost_is_left_and_the_others_are_done() {
    on_naive_star(servers(), |w| {
        let body = w.either("set new.sales = new.sales", "begin null; end;");
        w.execute(&format!("create trigger stamp before update on agg_sale for each row {body}"));
        // The key that flatload declares on Oracle is disabled, and no enabled foreign key can point at such a one.
        if w.is_oracle() {
            w.execute("alter table fact_sale add unique (sale_id, sold_on)");
        }
        let key = w.either(
            "(d, id) references fact_sale (sold_on, sale_id)",
            "(id, d) references fact_sale (sale_id, sold_on)",
        );
        w.execute(&format!("create table notes (d date, id int, constraint noted foreign key {key})"));
        let obstacles =
            w.either(["trigger stamp", "foreign key of notes"], ["trigger STAMP", "foreign key NOTED"]);
        w.unchanged_by(|| w.tries("migrate --apply").ends("invalid").says(&obstacles));
        assert_eq!(
            [
                partitions(w, "fact_sale").len(),
                partitions(w, "agg_sale").len(),
                partitions(w, "dim_tree").len()
            ],
            [0, 0, 2]
        );
    });
}

/// Migrates, and tries `write` on another connection once the server has answered the `nth` statement with this text.
/// Returns whether that write went through.
fn migrate_with_write(
    w: &Warehouse,
    (text, nth): (&'static str, u32),
    write: &'static str,
) -> (Outcome, bool) {
    let (server, seen, written) =
        (Server { name: w.server, url: w.url.clone() }, AtomicU32::new(0), Arc::new(AtomicU32::new(0)));
    let count = written.clone();
    let proxy = Proxy::before(&w.url, move |request, packet| {
        if packet.number == 1
            && String::from_utf8_lossy(request).contains(text)
            && seen.fetch_add(1, Ordering::SeqCst) + 1 == nth
        {
            let session = Session::open(&server).unwrap();
            session.execute("set lock_wait_timeout = 1").unwrap();
            count.fetch_add(session.execute(&with_dates(write)).is_ok().into(), Ordering::SeqCst);
        }
        false
    });
    (w.flatload(&["migrate", "--apply", "--url", proxy.url.as_str()]), written.load(Ordering::SeqCst) == 1)
}

#[test]
fn a_write_meanwhile_stops_the_swap_and_one_after_the_last_comparison_must_wait() {
    let why = "the proxy that times the writes reads only MySQL's protocol";
    on_naive_star(mysql_servers_because(why), |w| {
        for (after, write, message) in [
            ("INSERT INTO `flatload_new_fact_sale`", "insert into fact_sale values ('D4', 1, 1, 3)", D4),
            // The count and the sum stay the same.
            (
                "ANALYZE TABLE `flatload_new_fact_sale`",
                "update fact_sale set amount = 30 - amount where sold_on = 'D1'",
                D1,
            ),
            ("ANALYZE TABLE `flatload_new_fact_sale`", "delete from fact_sale where sold_on = 'D4'", D4),
            (
                "ANALYZE TABLE `flatload_new_fact_sale`",
                "alter table fact_sale add more int default 4",
                "was altered",
            ),
        ] {
            let (outcome, is_written) = migrate_with_write(w, (after, 1), write);
            outcome.ends("busy").says(&[message]);
            assert!(is_written && partitions(w, "fact_sale").is_empty(), "{write}");
        }
        // The plan counts the rows, the copy begins with their checksums, and the third time is the last comparison.
        let (outcome, is_written) =
            migrate_with_write(w, ("FROM `fact_sale` GROUP BY", 3), "delete from fact_sale");
        outcome.ends("ok");
        assert!(!is_written && partitions(w, "fact_sale").len() == 3);
        w.has(
            "select sold_on, sale_id, amount, more from fact_sale",
            &["D1|1|20|4", "D1|2|10|4", "D2|1|5|4"],
        );
    });
}

/// `STAR` with a new and a wider column in each table, an index, a measure and an aggregate.
fn grown() -> String {
    let replacements = [
        (
            AMOUNT,
            "amount = 'decimal(15,3)', code = { type = 'varchar(9)', from = 'tree_id', required = true }",
        ),
        ("name = 'varchar(5)'", "name = 'varchar(80)', label = { type = 'varchar(80)', from = 'name' }"),
        ("[['amount']]", "[['amount'], ['tree_sk']]"),
        ("sales = 'count(*)'", "sales = 'count(*)', best = 'max(amount)'"),
    ];
    replacements.iter().fold(STAR.whole(), |file, (old, new)| file.replace(old, new)) + YEARLY
}

#[test]
fn the_tables_follow_the_file_and_can_still_be_exchanged_and_rolled_back() {
    on_loaded_star(|w| {
        w.trees(D2, &["7,ash", "8,box"]).sales(D2, &["1,7,6"]).load(D2);
        let remark = w.either("comment 'as sold'", "default 'none'");
        w.execute(&format!(
            "alter table dim_tree modify name {} {remark}",
            w.either("varchar(5)", "varchar2(5 char)")
        ));
        w.does("close --from D1 --to D1");
        // On Oracle a measure cannot get more decimals, so there the amount gets more digits before the point.
        let (wider, amount) = w.either(("decimal(15,3)", "0.125"), ("decimal(15,2)", "10000000000.25"));
        declare(w, &grown().replace("decimal(15,3)", wider));
        w.tries("run --date D2").ends("invalid").says(&["flatload migrate"]);
        let steps = |outcome: Outcome| {
            let actions = outcome.json()["actions"].as_array().unwrap().clone();
            let mut steps: Vec<_> =
                actions.iter().map(|action| format!("{} {}", action["table"], action["step"])).collect();
            steps.sort();
            steps
        };
        let mut planned = w.unchanged_by(|| steps(w.does("migrate")));
        // The command does not report what only goes with a backfill, or with every command.
        planned.retain(|step| {
            !["add partitions", "statistics", "drop stages"].iter().any(|name| step.contains(name))
        });
        assert_eq!(steps(w.does("migrate --apply")), planned);
        has_nothing_to_do(w);
        w.has("select sold_on, amount, code from fact_sale", &["D1|10|NULL", "D1|20|NULL", "D2|6|NULL"]);
        w.has("select sold_on, max(best) from agg_sale group by sold_on", &["D1|20", "D2|6"]);
        w.has("select * from agg_year", &["2024-01-01|36"]);
        assert!(w.definition("dim_tree").contains(w.either("COMMENT 'as sold'", "'none'")));
        assert!(w.index_on("fact_sale", &["tree_sk"]).is_some());
        w.verifies();

        w.does("rollback --run 3");
        w.has_sold(&["D1|1|oak", "D1|2|box", "D2|1|elm"]);
        w.has("select sold_on, max(best) from agg_sale group by sold_on", &["D1|20", "D2|5"]);
        w.trees(D3, &["7,mountain ash"]).sales(D3, &[&format!("1,7,{amount}")]);
        exchanges(w, D3);
        w.has("select * from agg_year", &[w.either("2024-01-01|35.125", "2024-01-01|10000000035.25")]);
        w.verifies();
    });
}

#[test]
fn a_measure_gets_more_decimals_or_is_refused_before_any_table_changes() {
    on_loaded_star(|w| {
        declare(w, &STAR.whole().replace(AMOUNT, "amount = 'decimal(15,3)'"));
        if w.is_oracle() {
            let before = w.definition("fact_sale");
            w.tries("migrate --apply").ends("invalid").says(&["agg_sale", "drop the table"]);
            assert_eq!(w.definition("fact_sale"), before);
            w.execute("drop table agg_sale");
        }
        w.does("migrate --apply");
        w.sales(D2, &["1,7,0.125"]).load(D2);
        w.has_totals(&["D1|30|2", "D2|0.125|1"]);
    });
}

#[test]
fn nothing_narrows_or_drops_without_its_flag_and_no_value_is_cut() {
    on_loaded_star(|w| {
        w.sales(D2, &["1,7,5.25"]).load(D2);
        let with = |old: &str, new: &str| declare(w, &STAR.whole().replace(old, new));
        let refused = |line: &str, phrase: &str| {
            let before = ["dim_tree", "fact_sale"].map(|table| w.definition(table));
            w.unchanged_by(|| w.tries(line).ends("invalid").says(&[phrase]));
            assert_eq!(["dim_tree", "fact_sale"].map(|table| w.definition(table)), before);
        };
        with(AMOUNT, "amount = 'decimal(12,1)'");
        refused("migrate --apply", "add --narrow");
        refused(
            "migrate --apply --narrow",
            &format!("`{}` does not fit decimal(12,1): 1", w.stored("amount")),
        );
        with("varchar(5)", "varchar(2)");
        refused("migrate --apply --narrow", &format!("`{}` does not fit varchar(2): 3", w.stored("name")));
        with("name = 'varchar(5)'", "name = 'int'");
        refused("migrate --apply --narrow", "does not turn into int");
        with("key = ['sale_id']", "key = ['sale_id', 'amount']");
        refused("migrate --apply --repartition fact_sale", "has the key");
        with("group_by = ['tree_sk']", "group_by = ['tree_sk', 'sale_id']");
        refused("migrate --apply", "drop the table");
        w.execute("drop table agg_sale");
        w.does("migrate --apply");
        w.has("select sold_on, sale_id, revenue from agg_sale", &["D1|1|10", "D1|2|20", "D2|1|5.25"]);

        let file = w.read("flatload.toml");
        w.write("flatload.toml", &file.replace("varchar(5)", "varchar(3)"));
        w.unchanged_by(|| w.does("migrate --apply --narrow"));
        assert!(w.definition("dim_tree").contains(w.either("varchar(3)", "NAME|VARCHAR2|3|")));
        refused("migrate --apply --drop-column dim_tree.name", "out of the warehouse file first");
        if w.is_oracle() {
            w.add_columns("fact_sale", "spare int");
            w.execute("update fact_sale set spare = 0");
            w.execute("alter table fact_sale modify spare not null");
        } else {
            w.add_columns("fact_sale", "spare int not null");
        }
        let relaxed = format!("`{}` is not declared, so it allows NULL", w.stored("spare"));
        w.unchanged_by(|| w.does("migrate --apply").prints(&[&relaxed]));
        w.does("migrate --apply --drop-column fact_sale.spare");
        assert_eq!(w.columns("fact_sale"), ["amount", "sale_id", "sold_on", "tree_sk"]);
        exchanges(w, D2);
    });
}

#[test]
fn members_stay_in_the_current_view_when_their_dimension_begins_to_take_delete_marks() {
    let file = |trees| Star { scd: 1, trees, ..STAR }.only_dimension() + "current_view = 'tree_now'";
    on_each_server(&file(""), |w| {
        w.trees(D1, &["7,oak", "8,box"]).load(D1);
        declare(w, &file("mode = 'changes', operation = 'op'"));
        w.does("migrate --apply");
        w.write("trees/D2.csv", "op,id,name\nD,8,\n");
        w.load(D2);
        w.has("select name from tree_now", &["oak"]);
        has_nothing_to_do(w);
    });
}

#[cfg(feature = "failpoints")]
mod kills {
    use super::*;

    fn stopped(w: &Warehouse, order: &str) -> Outcome {
        Outcome::of(w.command(&["migrate", "--apply", "--json"]).env("FLATLOAD_FAIL", order))
    }

    /// Oracle has no statement for that.
    fn remove_partitions(w: &Warehouse) {
        if w.is_oracle() {
            w.execute("create table plain as select * from fact_sale");
            w.execute("drop table fact_sale");
            w.execute("alter table plain rename to fact_sale");
            w.execute("create index fact_sale_ix1 on fact_sale (amount)");
        } else {
            w.execute("alter table fact_sale remove partitioning");
        }
    }

    #[test]
    fn a_kill_at_every_step_is_finished_by_the_same_command() {
        let servers = servers();
        on_each_server(&STAR.only_fact(), |w| {
            w.sales(D1, &["1,7,10", "2,8,20"]).sales(D2, &["1,7,5"]).range(D1, D2).ends("ok");
            let file = STAR.only_fact().replace(AMOUNT, &format!("{AMOUNT}, note = 'int'"));
            declare(w, &(file.replace("sales = ", "best = 'max(amount)', sales = ") + YEARLY));
            let reset = || {
                w.execute("drop table agg_year");
                if w.tables().contains(&"flatload_old_fact_sale".into()) {
                    w.execute("drop table flatload_old_fact_sale");
                }
                w.execute("alter table fact_sale drop column note");
                remove_partitions(w);
                w.drop_index("fact_sale", "ix1");
                w.execute("alter table agg_sale drop column best");
            };
            w.does("migrate --apply");
            reset();
            let listed = stopped(w, "list").ends("ok").stderr;
            // The end of a step is the start of the next, but for where the journal or a commit lies between.
            let is_telling = |point: &&str| {
                point.starts_with("before")
                    || ["swap names", "copy", "alter columns"].iter().any(|step| point.contains(step))
            };
            let points: Vec<_> = listed
                .lines()
                .filter_map(|line| line.strip_prefix("failpoint "))
                .filter(is_telling)
                .collect();
            assert!(points.len() > 20, "{points:?}");
            let state =
                || (w.contents(), w.rows("select * from agg_year"), w.tables(), w.definition("fact_sale"));
            let expected = state();
            for point in share_of(w.server, &servers, points) {
                println!("{point}");
                reset();
                stopped(w, &format!("kill {point}")).exits(137);
                w.does("migrate --apply");
                assert_eq!(state(), expected);
            }
            w.verifies();
        });
    }

    #[test]
    fn loads_go_on_after_a_kill_and_only_their_days_are_copied_again() {
        on_naive_star(servers(), |w| {
            stopped(w, "kill before fact_sale/statistics #1").exits(137);
            w.trees(D3, &["7,elm", "8,box"]).sales(D3, &["1,7,1"]).load(D3);
            // Only one period differs, so this point never comes.
            stopped(w, "kill before fact_sale/copy rows #2").ends("ok");
            w.has_sales(&["D1|1|10", "D1|2|20", "D2|1|5", "D3|1|1"]);
            assert_eq!(partitions(w, "fact_sale").len(), 4);

            // Where a swap takes two statements, the table now has no name.
            remove_partitions(w);
            stopped(w, "kill after fact_sale/swap names #1").exits(137);
            w.sales(D3, &["1,7,2"]).load(D3).notes("finished the swap of fact_sale");
            w.has_sales(&["D1|1|10", "D1|2|20", "D2|1|5", "D3|1|2"]);
            has_nothing_to_do(w);
        });
    }
}
