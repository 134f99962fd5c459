//! Every shipped example loads, is loaded again, rolled back and verified. `managed.rs` and `scripts/test --releases`
//! take these to other servers.

use std::fs;

use crate::harness::*;

const SCHEMAS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas");

/// Who loads: it gets each new warehouse, and calls its second argument with the URL to load by.
pub type Loader<'a> = &'a (dyn Fn(&Warehouse, &dyn Fn(&str)) + Sync);

/// Runs commands on the example in `file`. One without a folder of its own reads the files that the test writes.
fn example(server: &Server, loader: Loader, file: &str, test: impl Fn(&Warehouse, &dyn Fn(&str))) {
    let path = format!("{SCHEMAS}/{file}");
    let w = &Warehouse::new(server, &fs::read_to_string(&path).unwrap());
    let config = if file.contains('/') { path.as_str() } else { "flatload.toml" };
    loader(w, &|url| {
        let does = |line: &str| {
            let line = with_dates(line);
            w.flatload(&[vec!["--config", config, "--url", url], line.split(' ').collect()].concat())
                .ends("ok");
        };
        does("init");
        test(w, &does);
        does("verify --all");
    });
}

pub fn load_all(server: &Server, loader: Loader) {
    example(server, loader, "flights/flatload.toml", |w, does| {
        let counts = "select count(*) from flights";
        does("run --date 2013-01-01");
        does("run --date 2013-01-02");
        w.has(counts, &["1785"]);
        does("run --date 2013-01-02");
        does("rollback");
        w.has(counts, &["1785"]);
    });
    example(server, loader, "branches/flatload.toml", |w, does| {
        does("run --date 2024-03-25 --check");
        does("run --date 2024-03-25");
        does("run --date 2024-03-25");
        w.has("select count(*), sum(amount) from fact_orders", &["7|7963.15"]);
    });
    example(server, loader, "footfall/flatload.toml", |w, does| {
        let script = fs::read_to_string(format!("{SCHEMAS}/footfall/staging.sql")).unwrap();
        // These stand for another team's tables, which have keys wherever the server demands them.
        let keyed = script
            .replace("int);", "int, id serial invisible primary key);")
            .replace("2));", "2), id serial invisible primary key);");
        keyed.replace("stg.", "").trim().split_terminator(';').for_each(|sql| w.execute(sql));
        does(&format!("run --date 2024-03-25 --var STAGING={}", w.schema()));
        w.has("select store_no, visitors, buyers from fact_conversion", &["1|12|3", "2|3|1"]);
    });
    example(server, loader, "sales.toml", |w, does| {
        for (day, city) in [(D1, "Bonn"), (D2, "Kiel")] {
            w.write(
                &format!("customers/{day}.csv"),
                &format!("customer_id,name,city,category\n1,Ann,{city},A\n"),
            );
            w.write(&format!("products/{day}.csv"), "product_id,name,product_group\n1,Tea,Food\n");
            let header = "sale_date,sale_id,customer_id,product_id,quantity,amount";
            w.write(&format!("sales/{day}.csv"), &format!("{header}\n{day},1,1,1,1,10\n"));
        }
        does("run --from D1 --to D2");
        w.has(
            "select city, amount from fact_sales join dim_customer using (customer_sk)",
            &["Bonn|10", "Kiel|10"],
        );
    });
    example(server, loader, "corrections.toml", |w, does| {
        let header = "op,sale_date,sale_id,customer_id,amount";
        w.write("customers/D1.csv", "op,customer_id,name,city,agent\nI,1,Ann,Bonn,Max\n");
        w.write("customers/D2.csv", "op,customer_id,name,city,agent\nU,1,Ann,Kiel,Max\n");
        w.write("sales/D1_a.csv", &format!("{header}\nI,D1,1,1,10\nI,D1,2,2,5\n"));
        w.write("sales/D2_a.csv", &format!("{header}\nU,D1,1,1,11\nI,D2,3,1,20\n"));
        does("run --date D1");
        does("run --date D2");
        w.has("select city, revenue from agg_month_city", &["Bonn|11", "Kiel|20", "NULL|5"]);
        does("rollback");
        w.has("select revenue from agg_year", &["15"]);
    });
}

#[test]
fn all_examples_load() {
    let Ok(release) = std::env::var("FLATLOAD_TEST_RELEASE") else {
        return eprintln!("skipped: this test is for `scripts/test --releases`");
    };
    on_each(mysql_servers(), |server| {
        let version = Warehouse::new(server, "").value("select version()");
        assert!(format!("{}-{version}", server.name).starts_with(&format!("{release}.")), "it is {version}");
        load_all(server, &|w, load| load(w.url.as_str()));
    });
}
