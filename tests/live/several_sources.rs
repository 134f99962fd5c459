//! A table from several sources or files, and the checks on its rows.

use std::fs;

use serde_json::json;

use crate::harness::*;

const BRANCHES: &str = "
    [fact.fact_sale]
    date = 'sold_on'
    key = ['branch', 'sale_id']
    columns = { sold_on = 'date', branch = 'varchar(5)', sale_id = 'int', amount = 'decimal(8,2)' }
    checks = [{ name = 'positive', rule = 'amount > 0' }, { name = 'usual', rule = 'amount < 100', severity = 'warn' }]

    [[fact.fact_sale.source]]
    path = 'north/{date}_*.csv'
    constants = { branch = 'north' }

    [[fact.fact_sale.source]]
    path = 'south/{date}.csv'
    constants = { branch = 'south' }
    columns = { sold_on = 'Tag', sale_id = 'Nr', amount = 'Betrag' }
    decimal = ','
    filter = 'sale_id < 900'
    max_rejects = '50%'
    optional = true";
const SALES: &str = "select sold_on, branch, sale_id, amount from fact_sale";

fn north(w: &Warehouse, name: &str, rows: &str) {
    w.write(&format!("north/{name}.csv"), &format!("sold_on,sale_id,amount\n{rows}"));
}

fn south(w: &Warehouse, day: &str, rows: &str) {
    w.write(&format!("south/{day}.csv"), &format!("Nr;Betrag;Tag\n{rows}"));
}

#[test]
fn each_source_has_its_own_limit_and_its_rejects_can_be_corrected() {
    on_each_back_end(BRANCHES, |w| {
        north(w, "D1_a", "D1,1,10\n");
        north(w, "D1_b", "D1,2,0\n");
        south(w, D1, "1;1.000;D1\n2;-1;D1\n900;x;D1\n");
        w.refuses(D1).says(&["1 of them among the 2 of north/", "whose `max_rejects` is 0", "_b.csv line 2"]);
        north(w, "D1_b", "D1,2,20\n");
        let run = w
            .load(D1)
            .counts("fact_sale", [3, 1, 1])
            .notes("the check `usual` warns of: 1, the first at south/");
        assert_eq!(
            run.json()["checks"],
            json!([
                { "table": "fact_sale", "check": "positive", "severity": "reject", "failed": 1 },
                { "table": "fact_sale", "check": "usual", "severity": "warn", "failed": 1 },
            ])
        );
        let day = &w.does("rejects list").json()["days"][0];
        assert_eq!((&day["rows"][0]["part"], &day["rows"][0]["line"]), (&json!(2), &json!(3)));
        assert_eq!(
            day["parts"][2],
            json!({ "file": format!("south/{D1}.csv"), "header": ["Nr", "Betrag", "Tag"] })
        );
        w.does("rejects export fix.csv");
        w.write("fix.csv", &w.read("fix.csv").replace("\"-1\"", "\"2,5\""));
        let [table, north, south] = BRANCHES.split("[[").collect::<Vec<_>>().try_into().unwrap();
        w.write("flatload.toml", &BRANCHES.replace("'south' }", "'west' }"));
        w.is_refused("rejects retry fix.csv").says(&["constants have changed"]);
        w.write("flatload.toml", &format!("{table}[[{south}\n[[{north}"));
        w.does("rejects retry fix.csv");
        w.has(SALES, &["D1|north|1|10", "D1|north|2|20", "D1|south|1|1000", "D1|south|2|2.5"]);
        w.verifies();
    });
}

#[test]
fn files_under_a_wildcard_share_their_keys_and_none_may_be_a_copy_or_empty() {
    on_each_back_end(BRANCHES, |w| {
        w.refuses(D1).says(&["_*.csv is missing"]);
        north(w, "D1_a", "D1,1,10\n");
        north(w, "D1_b", "D1,1,20\n");
        w.refuses(D1).says(&[&format!("also on line 2 of north/{D1}_a.csv")]);
        north(w, "D1_b", "D1,1,10\n");
        w.refuses(D1).says(&["_b.csv has the same bytes as"]);
        w.write("north/D1_b.csv", "");
        w.refuses(D1).says(&["_b.csv has no rows"]);
        north(w, "D1_b", "");
        south(w, D1, "");
        w.refuses(D1).says(&[&format!("south/{D1}.csv has no rows"), "`allow_empty`"]);
        w.remove("south/D1.csv");
        w.load(D1).counts("fact_sale", [1, 0, 0]).notes("optional and missing");
    });
}

#[test]
fn a_range_and_a_replay_notice_any_one_file_of_a_day() {
    on_each_back_end(BRANCHES, |w| {
        north(w, "D1_a", "D1,1,10\n");
        north(w, "D1_b", "D1,2,20\n");
        north(w, "D2_a", "D2,1,30\n");
        w.range(D1, D2).ends("ok");
        w.range(D1, D2).ends("ok").notes("already loaded from the same input");
        south(w, D1, "1;40;D1\n");
        w.range(D1, D2).ends("ok").counts("fact_sale", [4, 0, 0]);
        w.remove("north/D1_b.csv");
        w.remove("south/D1.csv");
        w.is_refused("replay --from D1").says(&["_b.csv", "south/"]);
    });
}

#[test]
fn a_range_loads_its_days_again_once_their_map_has_changed() {
    let map = "[map.trees]\nsource = { path = 'map.csv' }\nfrom = 'code'\nto = 'id'\n".to_owned();
    let fact = STAR.only_fact().replace("tree_id = 'int'", "tree_id = { type = 'int', map = 'trees' }");
    on_each_back_end(&(map + &fact), |w| {
        w.write("map.csv", "code,id\noak,7");
        w.sales(D1, &["1,oak,1"]).sales(D2, &["1,oak,1"]).range(D1, D2).ends("ok");
        w.range(D1, D2).ends("ok").notes("already loaded from the same input");
        w.write("map.csv", "code,id\noak,8");
        w.range(D1, D2).ends("ok");
        w.has("select sold_on, tree_id from fact_sale", &["D1|8", "D2|8"]);
    });
}

#[test]
fn an_older_day_reloads_though_the_query_of_its_dimension_has_moved_on() {
    let query =
        "query = 'select id, name from erp where changed >= :from and changed < :to', mode = 'changes'";
    on_each_back_end(&STAR.whole().replace("path = 'trees/{date}.csv'", query), |w| {
        w.execute(&format!("create table erp as select 7 id, 'oak' name, date '{D1}' changed from dual"));
        w.sales(D1, &["1,7,1"]).load(D1);
        w.execute(&format!("update erp set name = 'elm', changed = date '{D2}'"));
        w.sales(D2, &["1,7,1"]).load(D2);
        w.sales(D1, &["1,7,2"]).load(D1).notes("stands as it was loaded");
        w.has_versions(&["7|oak|D1|D2", "7|elm|D2|OPEN"]);
    });
}

#[test]
fn an_update_that_is_filtered_out_is_noted() {
    let trees = "mode = 'changes', operation = 'op', filter = \"name <> 'gone'\"";
    on_each_back_end(&Star { trees, ..STAR }.only_dimension(), |w| {
        w.write("trees/D1.csv", "op,id,name\nI,1,oak\nI,2,elm");
        w.write("trees/D2.csv", "op,id,name\nU,1,gone\nD,2,");
        w.load(D1);
        w.refuses(D2).says(&["line 2", "out of the `filter`"]);
        w.write("trees/D2.csv", "op,id,name\nU,3,gone\nD,2,");
        w.load(D2).counts("dim_tree", [1, 0, 1]);
        w.has_versions(&["1|oak|D1|OPEN", "2|elm|D1|D2"]);
    });
}

#[test]
fn a_retry_can_settle_a_tie() {
    on_each_back_end(&Star { sales: "order_by = 'amount', max_rejects = 2", ..STAR }.only_fact(), |w| {
        w.sales(D1, &["1,7,5", "1,8,5", "2,7,1"]).load(D1);
        w.does("rejects export fix.csv");
        w.write("fix.csv", &w.read("fix.csv").replace("\"8\",\"5\"", "\"8\",\"6\""));
        w.does("rejects retry fix.csv");
        w.has("select sale_id, tree_id, amount from fact_sale", &["1|8|6", "2|7|1"]);
    });
}

#[test]
fn filtered_rows_count_for_the_control_and_a_day_needs_some_that_pass() {
    let sales =
        "filter = 'amount > 0', control = { path = 'control.csv', rows = 'n', sums = { amount = 'total' } }";
    on_each_back_end(&Star { sales, ..STAR }.only_fact(), |w| {
        w.write("control.csv", "n,total\n2,7\n");
        w.sales(D1, &["1,7,10", "2,7,-3"]).load(D1).counts("fact_sale", [1, 0, 1]);
        w.sales(D1, &["2,7,-3"]).refuses(D1).says(&["no rows that pass the `filter`"]);
    });
}

#[test]
fn the_example_merges_three_branches() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/branches/flatload.toml");
    on_each_server_before_init(&fs::read_to_string(example).unwrap(), |w| {
        let does = |line: &str| {
            w.flatload(&[vec!["--config", example], line.split(' ').collect()].concat()).ends("ok")
        };
        does("init");
        w.unchanged_by(|| does("run --date 2024-03-25 --check")).counts("fact_orders", [7, 1, 1]);
        does("run --date 2024-03-25").counts("fact_orders", [7, 1, 1]).notes("`usual size`");
        does("rejects list").prints(&["has a quantity"]);
        w.has(
            "select f.store_sk, f.order_no, f.line_no, c.name, c.country, f.quantity, f.amount, d.fiscal_quarter
             from fact_orders f join dim_customer c on c.customer_sk = f.customer_sk
             join dim_date d on d.date_sk = f.date_sk where d.date_sk = 20240325",
            &[
                "1001|501|1|Ash Furniture|DE|4|1250|4",
                "1001|501|2|Ash Furniture|DE|1|19.9|4",
                "1002|502|1|Birch Timber|AT|1|-75.5|4",
                "2001|501|1|Ash Furniture|DE|30|6400|4",
                "2001|502|1|Cedar Garden Supplies|CH|2|-41.2|4",
                "3001|88|1|Ash Furniture|DE|2|310|4",
                "3001|89|2|Birch Timber|AT|5|99.95|4",
            ],
        );
        w.has("select sum(amount) from fact_orders", &["7963.15"]);
        does("verify --all");
    });
}
