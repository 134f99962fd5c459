//! Finding a source's file and reading its header.

use std::io::Write;

use crate::common::{Outcome, damage};
use crate::harness::*;

#[test]
fn a_new_input_column_shifts_nothing_and_is_named() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.trees(D1, &["7,oak"]).load(D1);
        w.write("trees/D2.csv", "id,tier,name\n7,gold,oak\n");
        w.load(D2).notes("tier");
        w.has_versions(&["7|oak|D1|OPEN"]);
    });
}

#[test]
fn headers_match_in_any_order_and_case_after_a_byte_order_mark() {
    on_each_back_end(&STAR.only_dimension(), |w| {
        w.write("trees/D1.csv", "\u{feff}id,name\n7,oak\n");
        w.write("trees/D2.csv", " NAME , Id\r\noak,7\r\nelm,8\r\n");
        w.range(D1, D2).ends("ok");
        w.has_versions(&["7|oak|D1|OPEN", "8|elm|D2|OPEN"]);
    });
}

#[test]
fn a_missing_file_or_column_refuses_the_day_and_is_named() {
    on_each_back_end(&STAR.whole(), |w| {
        w.trees(D1, &["7,oak"]).refuses(D1).says(&[&format!("sales/{D1}.csv")]);
        w.write("sales/D1.csv", "");
        w.refuses(D1).says(&[&format!("sales/{D1}.csv")]);
        w.write("sales/D1.csv", "sold_on,sale_id,tree_id\nD1,1,7\n");
        w.refuses(D1).says(&["amount"]);
        w.write("sales/D1.csv", "sold_on,sale_id,amount\nD1,1,10\n");
        w.refuses(D1).says(&["tree_id"]);
    });
}

#[test]
fn an_unclosed_quote_refuses_the_day_naming_its_line() {
    // Neither the column's width nor the limit on rejects is what stops it.
    let file =
        Star { trees: "max_rejects = 9", ..STAR }.only_dimension().replace("varchar(5)", "varchar(99)");
    on_each_back_end(&file, |w| {
        w.trees(D1, &["1,\"oak", "2,elm"]).refuses(D1).says(&["line 2"]);
    });
}

#[test]
fn a_repeated_header_refuses_the_day_naming_both_positions() {
    on_each_back_end(&STAR.only_dimension().replace("name = 'varchar(5)'", "qty = 'int'"), |w| {
        w.write("trees/D1.csv", "id,qty,QTY\n1,5,9\n");
        let error = w.refuses(D1).json()["error"].as_str().unwrap().to_lowercase();
        let words: Vec<_> = error.split(|c: char| !c.is_alphanumeric()).collect();
        assert!(["qty", "2", "3"].iter().all(|word| words.contains(word)), "{error}");
    });
}

#[test]
fn from_required_null_and_date_format_shape_the_rows() {
    let file = "
        [fact.fact_visit]
        date = 'seen_on'
        [fact.fact_visit.source]
        path = 'visits_{date:%Y%m%d}.csv'
        null = ['NA', '-']
        date_format = '%d/%m/%Y'
        max_rejects = 3
        [fact.fact_visit.columns]
        seen_on = { type = 'date', from = 'Day Of Visit' }
        guest = { type = 'varchar(9)', from = 'Guest Name', required = true }
        age = 'int'
        remark = 'varchar(9)'";
    on_each_back_end(file, |w| {
        w.write(
            "visits_20240304.csv",
            "day of visit,Guest Name,age,remark\n\
             04/03/2024,Ann,NA,-\n04/03/2024,Bob,-3,NAN\n\
             04/03/2024,,1,a\n04/03/2024,NA,1,a\n03/04/2024,Cy,1,a\n",
        );
        w.load(D1).counts("fact_visit", [2, 3, 0]);
        w.has("select seen_on, guest, age, remark from fact_visit", &["D1|Ann|NULL|NULL", "D1|Bob|-3|NAN"]);
        w.has("select line_number from flatload_rejects", &["4", "5", "6"]);
    });
}

#[test]
fn delimiter_encoding_and_decimal_are_obeyed_in_a_gzip_file() {
    let sales = "format = 'csv', delimiter = ';', encoding = 'windows-1252', decimal = ','";
    let file = Star { sale_path: "sales.csv.gz", sales, ..STAR }.only_fact();
    on_each_back_end(&file.replace("tree_id = 'int'", "tree_id = 'varchar(2)'"), |w| {
        let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        archive.write_all(b"sold_on;sale_id;tree_id;amount\n2024-03-04;1;\xe9\x80;1,250\n").unwrap();
        let archive = archive.finish().unwrap();
        w.write_bytes("sales.csv.gz", &archive[..archive.len() - 4]);
        w.refuses(D1).says(&["sales.csv.gz"]);
        w.write_bytes("sales.csv.gz", &archive);
        w.load(D1);
        w.has("select tree_id, amount from fact_sale", &["é€|1.25"]);
    });
}

#[test]
fn a_missing_optional_file_leaves_its_table_alone() {
    on_each_back_end(&Star { trees: "optional = true", sales: "optional = true", ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10"]).sales(D2, &["1,7,20"]);
        w.trees(D3, &["7,elm"]).sales(D4, &["1,7,40"]).range(D1, D4).ends("ok");
        w.has_versions(&["7|oak|D1|D3", "7|elm|D3|OPEN"]);
        w.has_sold(&["D1|1|oak", "D2|1|oak", "D4|1|elm"]);
        w.remove("sales/D4.csv");
        w.unchanged_by(|| w.load(D4));
    });
}

#[test]
fn variables_come_from_the_flag_then_the_environment_then_the_default() {
    on_each_back_end(&Star { sale_path: "${FEED:-default}.csv", ..STAR }.only_fact(), |w| {
        w.sales_file("default.csv", &["D1,1,7,1"]).load(D1);
        w.sales_file("environment.csv", &["D2,1,7,2"]).sales_file("flag.csv", &["D3,1,7,3"]);
        for args in [&["run", "--date", D2][..], &["run", "--date", D3, "--var", "FEED=flag"]] {
            Outcome::of(w.command(args).env("FEED", "environment")).exits(0);
        }
        w.has_sales(&["D1|1|1", "D2|1|2", "D3|1|3"]);
    });
}

#[test]
fn a_profile_gives_the_url_and_variables() {
    let file = Star { sale_path: "${FEED:-default}.csv", ..STAR }.only_fact();
    on_each_back_end(&file, |w| {
        let profile = format!("[profile.night]\nurl = \"{}\"\nvars = {{ FEED = 'night' }}", w.url);
        w.write_bytes("flatload.toml", (file.clone() + &profile).as_bytes());
        w.sales_file("night.csv", &["D1,1,7,10"]);
        Outcome::of(w.command(&["--profile", "night", "run", "--date", D1]).env_remove("FLATLOAD_URL"))
            .exits(0);
        w.has_sales(&["D1|1|10"]);
    });
}

#[test]
fn paths_are_relative_to_the_warehouse_file() {
    on_each_back_end(&STAR.only_fact(), |w| {
        w.write("other/star.toml", &STAR.only_fact());
        w.sales(D1, &["1,7,10"]).sales_file("other/sales/D1.csv", &["D1,2,7,20"]);
        w.flatload(&["--config", "other/star.toml", "run", "--date", D1]).ends("ok");
        w.has_sales(&["D1|2|20"]);
    });
}

#[test]
fn a_damaged_file_loads_with_true_counts_or_is_refused() {
    on_each_back_end(&Star { sales: "max_rejects = 2", ..STAR }.only_fact(), |w| {
        let text = format!("sold_on,sale_id,tree_id,amount\n{D1},1,7,10.50\n{D1},2,\"8\",-2\n{D1},3,,0.25\n");
        for seed in 0..10 {
            w.write_bytes(&format!("sales/{D1}.csv"), &damage(&text, &mut fastrand::Rng::with_seed(seed)));
            let before = w.value("select count(*) from fact_sale");
            let outcome = w.flatload(&["run", "--date", D1]);
            let expected = match outcome.code {
                Some(0) => outcome.json()["tables"]["fact_sale"]["loaded"].to_string(),
                Some(3) => before,
                _ => panic!("seed {seed}: {outcome}"),
            };
            assert_eq!(w.value("select count(*) from fact_sale"), expected, "seed {seed}: {outcome}");
        }
    });
}
