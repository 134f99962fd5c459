//! Feeds whose layout changes, and the columns that follow them.

use crate::harness::*;

const MARCH: &str = "
    [dimension.dim_tree]
    source = { path = 'trees/{date}.csv' }
    key = 'id'
    surrogate_key = 'tree_sk'
    scd = 2
    [dimension.dim_tree.columns]
    id = { type = 'int', from = ['Tree No', 'id'] }
    name = 'varchar(5)'
    grade = { type = 'varchar(1)', since = 2024-03-15, default = 'B' }

    [fact.fact_sale]
    source = { path = 'sales/{date+1}.csv', ready = 'sales/{date}.done', date_format = ['%Y-%m-%d', '%d/%m/%Y'] }
    date = 'sold_on'
    [fact.fact_sale.columns]
    sold_on = 'date'
    tree_id = { type = 'int', from = ['tree_no', 'tree'], store = false }
    tree_sk = { lookup = 'dim_tree', on = 'tree_id' }
    amount = { type = 'decimal(9,2)', from = ['net', 'amount'] }
    discount = { type = 'int', since = 2024-03-15, required = true }

    [aggregate.agg_month]
    from = 'fact_sale'
    period = 'month'
    measures = { revenue = 'sum(amount)', discounts = 'sum(discount)' }";

/// Headers are renamed on the 10th, columns come on the 15th, and dates are spelled anew from the 20th on.
fn deliver(w: &Warehouse, day: u32, name: &str) {
    let (id, tree, amount) = if day < 10 { ("id", "tree", "amount") } else { ("Tree No", "Tree-No", "Net") };
    let [grade, best, discount, one] = if day < 15 { [""; 4] } else { [",grade", ",A", ",discount", ",1"] };
    let date = format!("2024-03-{day:02}");
    let spelled = if day < 20 { format!("{day:02}/03/2024") } else { date.clone() };
    let next = date.parse::<chrono::NaiveDate>().unwrap().succ_opt().unwrap();
    w.write(&format!("trees/{date}.csv"), &format!("{id},name{grade}\n7,{name}{best}\n"));
    w.write(
        &format!("sales/{next}.csv"),
        &format!("sold_on,{tree},{amount}{discount}\n{spelled},7,{day}{one}\n"),
    );
    w.write(&format!("sales/{date}.done"), "");
}

#[test]
fn one_warehouse_file_loads_and_replays_a_month_in_which_the_layout_changes() {
    on_each_back_end(MARCH, |w| {
        let has_sales = |expected: &[&str]| {
            let joined = "fact_sale f join dim_tree d on d.tree_sk = f.tree_sk";
            w.has(
                &format!("select name, grade, count(*), sum(amount) from {joined} group by name, grade"),
                expected,
            );
            w.has("select revenue, discounts from agg_month", &["496|17"]);
            w.has("select count(*) from fact_sale where extract(day from sold_on) = amount", &["31"]);
            w.verifies();
        };
        (1..=31).for_each(|day| deliver(w, day, "oak"));
        w.does("run --from 2024-03-01 --to 2024-03-31");
        has_sales(&["oak|B|14|105", "oak|A|17|391"]);
        deliver(w, 2, "elm");
        w.does("replay --from 2024-03-01");
        has_sales(&["elm|B|1|2", "oak|B|13|103", "oak|A|17|391"]);
        w.does("run --date 2024-03-03");
        w.write("sales/2024-03-17.csv", "sold_on,tree,amount\n16/03/2024,7,16\n");
        w.is_refused("run --date 2024-03-16").says(&["lacks the column `discount`"]);
    });
}

#[test]
fn a_day_waits_for_its_marker() {
    on_each_back_end(MARCH, |w| {
        (4..=5).for_each(|day| deliver(w, day, "oak"));
        w.load(D1);
        w.remove("sales/D2.done");
        w.refuses(D2).says(&["2024-03-05.done", "`ready`"]);
        w.is_refused("run --missing --from D1 --to D2");
        w.remove("trees/D2.csv");
        w.does("run --missing --from D1 --to D2");
        deliver(w, 6, "oak");
        w.write("trees/D2.csv", "id,name\n7,oak\n");
        w.is_refused("run --missing --from D1 --to D3").says(&["`ready`"]);
        w.write("sales/D2.done", "");
        w.does("run --missing --from D1 --to D2").counts("fact_sale", [1, 0, 0]);
    });
}

#[test]
fn an_optional_sources_files_without_their_marker_refuse_the_day() {
    let marked = "optional = true, ready = 'sales/{date}.done'";
    let beside_another = STAR.only_fact().replace(
        "source = { path = 'sales/{date}.csv' }",
        &format!("source = [{{ path = 'other/{{date}}.csv' }}, {{ path = 'sales/{{date}}.csv', {marked} }}]"),
    );
    let changes = &format!("{marked}, mode = 'changes'");
    for file in [
        Star { sales: marked, ..STAR }.only_fact(),
        Star { sales: changes, ..STAR }.only_fact(),
        beside_another,
    ] {
        on_each_back_end(&file, |w| {
            for day in [D1, D2] {
                w.write(
                    &format!("other/{day}.csv"),
                    &format!("sold_on,sale_id,tree_id,amount\n{day},9,7,1\n"),
                );
            }
            w.load(D1);
            w.sales(D2, &["1,7,10"]).refuses(D2).says(&["2024-03-05.done is missing"]);
            w.write("sales/D2.done", "");
            w.load(D2);
            w.has("select amount from fact_sale where sale_id = 1", &["10"]);
        });
    }
}

#[test]
fn a_later_file_does_not_replace_a_reading_by_that_of_the_repeated_hour() {
    let file = "
        [warehouse]
        timezone = 'Europe/Berlin'
        [fact.fact_reading]
        source = { path = '{date}_*.csv', mode = 'changes', operation = 'op' }
        date = 'read_at'
        key = 'read_at'
        columns = { read_at = 'timestamp', kwh = 'int' }";
    on_each_back_end(file, |w| {
        w.write("2024-10-27_1.csv", "op,read_at,kwh\nI,2024-10-27T00:00:00Z,5\nI,2024-10-27T01:30:00Z,6\n");
        w.load("2024-10-27");
        w.write("2024-10-27_2.csv", "op,read_at,kwh\nI,2024-10-27T01:00:00Z,7\n");
        w.refuses("2024-10-27").says(&["the hour that the clocks of Europe/Berlin repeat"]);
        w.write("2024-10-27_2.csv", "op,read_at,kwh\nU,2024-10-27T01:30:00Z,8\n");
        w.load("2024-10-27");
        w.has("select kwh from fact_reading", &["5", "8"]);
    });
}

/// Two days, the second of them twice, so that there is something to undo.
fn load_star(w: &Warehouse) {
    w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).load(D1);
    w.trees(D2, &["7,elm"]).sales(D2, &["1,7,5"]).load(D2);
    w.sales(D2, &["1,7,6"]).load(D2);
}

#[test]
fn a_column_that_is_read_from_its_old_name_is_renamed_and_earlier_runs_can_be_undone() {
    let star = Star { scd: 1, ..STAR }.whole();
    on_each_back_end(&star, |w| {
        load_star(w);
        let renamed = star
            .replace("name = 'varchar(5)'", "title = { type = 'varchar(9)', from = ['title', 'name'] }")
            .replace("amount = 'decimal(12,2)'", "net = { type = 'decimal(12,2)', from = ['net', 'amount'] }")
            .replace("[['amount']]", "[['net']]")
            .replace("(amount)", "(net)");
        w.write("flatload.toml", &renamed);
        let rename = format!("`{}` becomes `net`", w.stored("amount"));
        w.unchanged_by(|| w.does("migrate").prints(&[&rename]).never_shows("create index"));
        w.does("migrate --apply").never_shows("looks like a rename");
        assert_eq!(w.columns("fact_sale"), ["net", "sale_id", "sold_on", "tree_sk"]);
        let has = |expected: &[&str]| {
            w.has("select title, net from fact_sale join dim_tree using (tree_sk)", expected)
        };
        has(&["elm|10", "elm|6"]);
        assert_eq!(w.does("migrate").json()["actions"], serde_json::json!([]));
        w.does("rollback --run 3");
        has(&["elm|10", "elm|5"]);
        w.does("rollback --run 2");
        has(&["oak|10"]);
        w.load(D2).never_shows("no longer matches");
        has(&["elm|10", "elm|6"]);
        w.verifies();
    });
}

#[test]
fn a_change_that_looks_like_a_rename_names_the_flag_that_makes_it_one() {
    on_each_back_end(&STAR.whole(), |w| {
        load_star(w);
        let keys = w.rows("select tree_sk from fact_sale");
        w.write(
            "flatload.toml",
            &STAR.whole().replace("tree_sk = {", "wood_sk = {").replace("['tree_sk']", "['wood_sk']"),
        );
        let flag = &format!("--rename-column fact_sale.{}=wood_sk", w.stored("tree_sk"));
        w.tries("migrate").prints(&["looks like a rename", flag]);
        w.tries("migrate --apply --rename-column fact_sale.absent=wood_sk")
            .ends("invalid")
            .says(&["no column `absent`"]);
        w.does(&format!("migrate --apply {flag}"));
        w.does(&format!("migrate --apply {flag}"));
        assert_eq!(w.rows("select wood_sk from fact_sale"), keys);
        assert_eq!(w.rows("select wood_sk from agg_sale"), keys);
        w.has("select count(*) from flatload_dependencies where column_name = 'tree_sk'", &["0"]);
        w.trees(D2, &["7,ash"]).load(D2);
        w.verifies();
    });
}

#[test]
fn the_journals_sums_and_corrections_follow_a_rename() {
    let star = CHANGES.only_fact();
    on_each_back_end(&star, |w| {
        w.changes("D1_1", &["I,D1,1,7,10"]).load(D1);
        w.changes("D2_1", &["U,D1,1,7,12"]).load(D2);
        let renamed = star
            .replace("amount = 'decimal(12,2)'", "net = { type = 'decimal(12,2)', from = 'amount' }")
            .replace("'amount']", "'net']")
            .replace("(amount)", "(net)");
        w.write("flatload.toml", &renamed);
        w.does("migrate --apply");
        w.changes("D2_1", &[]);
        w.does("replay --from D2");
        w.has("select net from fact_sale", &["10"]);
        w.verifies();
        w.execute("update fact_sale set net = 99");
        w.execute("update agg_sale set revenue = 99");
        w.tries("verify --all").exits(5);
    });
}

#[test]
fn the_date_keeps_its_name() {
    on_each_back_end(&STAR.only_fact(), |w| {
        let renamed = STAR
            .only_fact()
            .replace("sold_on", "day")
            .replace("day = 'date'", "day = { type = 'date', from = 'sold_on' }");
        w.write("flatload.toml", &renamed);
        let refusal = format!("is dated by `{}`", w.stored("sold_on"));
        w.unchanged_by(|| w.tries("migrate --apply").ends("invalid").says(&[&refusal]));
    });
}
