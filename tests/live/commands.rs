//! `init`, `plan`, `status`, and what `run` prints.

use serde_json::json;

use crate::common::Outcome;
use crate::harness::*;

#[test]
fn tables_have_exactly_the_declared_columns_beside_flatloads_own() {
    for (scd, validity) in [(1, &[][..]), (2, &["valid_from", "valid_to"])] {
        on_each_back_end(&Star { scd, ..STAR }.whole(), |w| {
            assert_eq!(w.columns("dim_tree"), [&["id", "name", "tree_sk"], validity].concat());
            assert_eq!(w.columns("fact_sale"), ["amount", "sale_id", "sold_on", "tree_sk"]);
            assert_eq!(w.columns("agg_sale"), ["revenue", "sales", "sold_on", "tree_sk"]);
        });
    }
}

#[test]
fn init_again_keeps_the_rows_and_creates_only_what_is_missing() {
    let star = Star { missing: "unknown", ..STAR };
    on_each_server_before_init(&star.whole(), |w| {
        w.write("flatload.toml", &star.only_dimension());
        w.init().trees(D1, &["7,oak"]).load(D1);
        w.write("flatload.toml", &star.whole());
        w.init().trees(D2, &["7,oak"]).sales(D2, &["1,7,10", "2,8,20"]).load(D2);
        w.unchanged_by(|| w.init());
        w.has_versions(&["7|oak|D1|OPEN"]);
        w.has_sold(&["D2|1|oak", "D2|2|NULL"]);
        w.has("select count(*) from flatload_format", &["1"]);
    });
}

#[test]
fn a_changed_key_or_scd_is_refused() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
        w.trees(D2, &["7,elm"]).sales(D2, &["1,7,20"]);
        for (file, finding) in [
            (Star { scd: 1, ..STAR }.whole(), "`scd`"),
            (STAR.only_dimension().replace("key = ['id']", "key = ['id', 'name']"), "`key`"),
            (STAR.whole().replace("key = ['sale_id']", "key = ['sale_id', 'tree_sk']"), "fact_sale"),
        ] {
            w.write("flatload.toml", &file);
            w.unchanged_by(|| w.flatload(&["run", "--date", D2]).ends("invalid").says(&[finding]));
        }
    });
}

#[test]
fn an_index_that_is_declared_later_is_named_by_run_and_made_by_init() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.write("flatload.toml", &STAR.only_fact().replace("[['amount']]", "[['tree_id'], ['amount']]"));
        w.sales(D1, &["1,7,10"]).load(D1).notes("index is missing");
        assert_eq!(w.flatload(&["init"]).ends("ok").json()["indexed"], json!(["fact_sale"]));
        w.sales(D2, &["1,7,20"]).load(D2).never_shows("index is missing");
        w.has_sales(&["D1|1|10", "D2|1|20"]);
    });
}

#[test]
fn a_run_that_never_began_has_the_promised_json_fields() {
    on_each_server_before_init(&STAR.only_fact(), |w| {
        for arguments in
            [&["run"][..], &["run", "--date", "soon"], &["run", "--date", D1, "--config", "none"]]
        {
            let json = w.flatload(arguments).ends("invalid").json();
            assert!(json["seconds"].is_number() && json["tables"].is_object(), "{json}");
        }
    });
}

#[test]
fn a_dry_run_prints_the_ddl_and_creates_nothing() {
    on_each_server_before_init(&STAR.whole(), |w| {
        let ddl = Outcome::of(&mut w.command(&["init", "--dry-run"])).exits(0).stdout.to_lowercase();
        for phrase in ["create table", "partition by", "dim_tree", "fact_sale", "agg_sale"] {
            assert!(ddl.contains(phrase), "no {phrase:?} in\n{ddl}");
        }
        assert_eq!(w.tables(), [""; 0]);
    });
}

#[test]
fn a_run_before_init_names_that_command_and_creates_nothing() {
    on_each_server_before_init(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]).flatload(&["run", "--date", D1]).ends("invalid").says(&["init"]);
        assert_eq!(w.tables(), [""; 0]);
    });
}

#[test]
fn plan_shows_the_exchange_and_changes_nothing() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]);
        let state = || (w.tables(), w.partitions("fact_sale"), w.rows("select * from flatload_runs"));
        let before = state();
        let plan = w.unchanged_by(|| w.flatload(&["plan", "--date", D1]).ends("ok"));
        assert!(plan.json()["steps"].to_string().to_lowercase().contains("exchange partition"), "{plan}");
        assert_eq!(state(), before);
    });
}

#[test]
fn status_shows_what_is_loaded_and_the_gaps() {
    on_each_back_end(&STAR.only_fact(), |w| {
        let status = || w.flatload(&["status"]).ends("ok").json()["tables"]["fact_sale"].take();
        assert_eq!(status()["days"], 0);
        w.sales(D1, &["1,7,10", "2,7,20"]).load(D1);
        w.sales(D4, &["1,7,10", "2,7,20", "3,7,30"]).load(D4);
        // Neither a replaced load nor a refused one counts.
        w.sales(D4, &["1,7,10"]).load(D4);
        w.refuses(D5);
        let status = status();
        let shown = ["first_day", "last_day", "days", "rows", "missing"].map(|name| &status[name]);
        assert_eq!(json!(shown), json!([D1, D4, 2, 3, [{ "from": D2, "to": D3 }]]));
        Outcome::of(&mut w.command(&["status"])).exits(0).prints(&["fact_sale", D1, D4]);
    });
}

#[test]
fn a_run_reports_its_steps_to_people_and_to_scripts() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]);
        let json = w.load(D1).counts("dim_tree", [1, 0, 0]).counts("fact_sale", [1, 0, 0]).json();
        assert!(json["seconds"].is_number() && !json["steps"].as_array().unwrap().is_empty(), "{json}");

        // Off a terminal there are log lines, and no progress bar's control codes.
        let plain = Outcome::of(&mut w.command(&["run", "--date", D1])).exits(0);
        let plain =
            plain.prints(&["dim_tree", "fact_sale", "agg_sale"]).never_shows("\x1b").never_shows("\r");
        assert!(!plain.stderr.is_empty(), "{plain}");
    });
}

#[test]
fn quiet_drops_the_log_and_keeps_errors() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.sales(D1, &["1,7,10"]);
        let outcome = w.flatload(&["run", "--date", D1, "--quiet"]).ends("ok");
        // Advice depends on the server's settings.
        let is_advice = |line: &str| line.contains("local_infile") || line.contains("DBMS_LOCK");
        assert!(outcome.stderr.lines().all(is_advice), "{outcome}");
        w.flatload(&["run", "--date", D2, "--quiet"]).ends("refused").says(&[&format!("{D2}.csv")]);
    });
}

#[test]
fn reserved_words_are_fine_as_names() {
    let file = "
        [dimension.table]
        source = { path = 'tables/{date}.csv' }
        key = ['key']
        surrogate_key = 'index'
        scd = 2
        columns = { key = 'int', desc = 'varchar(5)' }

        [fact.order]
        source = { path = 'orders.csv' }
        date = 'date'
        key = ['select']
        indexes = [['from']]
        columns = { date = 'date', select = 'int', from = { lookup = 'table', on = ['key'] }, size = 'int' }

        [aggregate.group]
        from = 'order'
        group_by = ['from']
        measures = { values = 'sum(size)' }";
    on_each_back_end(file, |w| {
        w.write("tables/D1.csv", "key,desc\n7,oak\n");
        w.write("tables/D2.csv", "key,desc\n7,elm\n");
        w.write("orders.csv", "date,select,key,size\nD1,1,7,10\nD2,1,7,20\nD2,2,7,5\n");
        w.range(D1, D2).ends("ok");
        w.load(D2);
        let [date, desc, values, group, table, from, index] =
            ["date", "desc", "values", "group", "table", "from", "index"].map(|name| w.quoted(name));
        w.has(
            &format!("select {date}, {desc}, {values} from {group} join {table} on {from} = {index}"),
            &["D1|oak|10", "D2|elm|25"],
        );
    });
}

#[test]
fn names_with_spaces_and_accents_are_kept_as_written() {
    let file = "
        [fact.'Day Sales']
        source = { path = 'sales.csv' }
        date = 'Sold On'
        indexes = [['Größe']]
        columns = { 'Sold On' = 'date', 'Größe' = 'int' }";
    on_each_back_end(file, |w| {
        w.write("sales.csv", "Sold On,Größe\nD1,7\n");
        w.load(D1);
        w.unchanged_by(|| w.load(D1));
        assert!(w.tables().contains(&"Day Sales".into()));
        assert_eq!(w.columns("Day Sales"), ["Größe", "Sold On"]);
        w.has(r#"select "Sold On", "Größe" from "Day Sales""#, &["D1|7"]);
    });
}

#[test]
fn the_longest_names_that_differ_only_at_the_end_are_kept_apart() {
    let [one, two] = ["1", "2"].map(|end| format!("{}{end}", "f".repeat(63)));
    let fact = |name: &str| STAR.only_fact().replace("fact_sale", name).replace("agg_sale", &name[1..]);
    on_each_back_end(&(fact(&one) + &fact(&two).replace("sales/", "other/")), |w| {
        w.sales(D1, &["1,7,10"]).sales_file("other/D1.csv", &["D1,1,7,20"]).load(D1);
        w.has(&format!("select amount from {one}"), &["10"]);
        w.has(&format!("select amount from {two}"), &["20"]);
    });
}
