//! A draft from `init --from-file` loads its samples as it is.
//! The first warehouse file only tells the harness which tables to clean up.

use crate::common::Outcome;
use crate::harness::*;
use crate::real_data::data;

fn draft_and_load(w: &Warehouse, files: &[&str]) -> Outcome {
    w.remove("flatload.toml");
    let draft = w.flatload(&[&["init", "--from-file"], files].concat()).ends("ok").json();
    let text = |field: &str| draft[field].as_str().unwrap_or(D1);
    w.write_bytes("flatload.toml", text("warehouse_file").as_bytes());
    w.init().range(text("from"), text("to")).ends("ok")
}

#[test]
fn awkward_names_and_spellings_load_with_their_exact_values() {
    on_each_server_before_init("[fact.sales_x]\n[dimension.customers]", |w| {
        let header =
            "Sale No;\"Sold\non\";customer_id;\"${X} \"\"net\"\"\";select;Größe;ROWID;flatload_run\n";
        let files = ["sales${X}*_20240304.csv", "sales${X}*_20240305.csv", "customers.txt"];
        w.write_bytes(files[0], format!("{header}1;03/04/2024;7;1.234,50;Y;NA;a;b\n").as_bytes());
        w.write_bytes(files[1], format!("{header}1;03/05/2024;8;2,125;N;3;a;b\n").as_bytes());
        w.write_bytes(
            files[2],
            b" ID NAME  ZIP\n--- ----- -----\n  7 Ren\xc3\xa9e 01234\n\n1 row selected.\n",
        );
        draft_and_load(w, &files).counts("sales_x", [2, 0, 0]);
        w.has(
            "select sold_on, x_net, name, zip from sales_x join customers using (customer_sk)",
            &["D1|1234.5|Renée|01234", "D2|2.125|NULL|NULL"],
        );
    });
}

#[test]
fn a_wide_row_of_text_fits_the_server() {
    on_each_server_before_init("[dimension.wide]", |w| {
        let header: String = (0..120).map(|number| format!(",text{number}")).collect();
        w.write("wide.csv", &format!("id{header}\n1{}\n", ",fifteen letters".repeat(120)));
        draft_and_load(w, &["wide.csv"]).counts("wide", [1, 0, 0]);
    });
}

#[test]
fn the_flights_example_becomes_a_star() {
    on_each_server_before_init("[fact.flights]\n[dimension.airlines]\n[dimension.airports]", |w| {
        let files = ["flights", "airlines", "airports"]
            .map(|name| format!("{}/schemas/flights/{name}.csv", env!("CARGO_MANIFEST_DIR")));
        draft_and_load(w, &borrowed(&files)).counts("flights", [1785, 0, 0]);
        w.has(
            "select distinct faa from flights join airports on origin_sk = airport_sk",
            &["EWR", "JFK", "LGA"],
        );
    });
}

#[test]
#[ignore = "needs the public data: scripts/test --data DIR"]
fn sakila_loads_to_its_published_total() {
    on_each_server_before_init("[fact.payment]\n[dimension.customer]", |w| {
        let files =
            ["payment", "customer"].map(|name| data(&format!("sakila/{name}.csv")).display().to_string());
        draft_and_load(w, &borrowed(&files)).counts("payment", [16_049, 0, 0]);
        w.has("select sum(amount) from payment join customer using (customer_sk)", &["67416.51"]);
    });
}
