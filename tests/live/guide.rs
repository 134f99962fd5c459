//! Follows the README, the tutorial and docs/adopting.md, command by command, and runs the journal's queries.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use crate::common::Outcome;
use crate::harness::*;
use crate::markdown::blocks;

const GUIDE: &str = include_str!("../../docs/adopting.md");
const SALES: &str = include_str!("../../schemas/sales.toml");
const PATHS: [(&str, &str); 3] =
    [("dim_customer", "customers"), ("dim_product", "products"), ("fact_sales", "sales")];

/// The line without its comment, and the exit code that the comment announces.
fn with_exit_code(line: &str) -> (&str, i32) {
    line.split_once("# exits with ").map_or((line, 0), |(line, code)| (line, code.trim().parse().unwrap()))
}

/// Saves each file, runs each block of commands or query, and compares what the page says that they print.
fn follow(w: &Warehouse, page: &str) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_flatload")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let mut printed = String::new();
    w.remove("flatload.toml");
    for block in blocks(page).iter().filter(|block| !block.has("by-hand")) {
        if let Some(file) = block.value("file") {
            w.write_bytes(file, block.text.as_bytes());
        } else if block.language == "sh" {
            let mut shell = Command::new("sh");
            shell.args(["-e", "-c", &block.text]).current_dir(w.path("")).env("PATH", &path);
            shell.env("FLATLOAD_URL", w.url.as_str()).stdout(Stdio::piped()).stderr(Stdio::piped());
            let outcome = Outcome::of(&mut shell).exits(with_exit_code(&block.text).1);
            printed = outcome.stdout + &outcome.stderr;
        } else if block.language == "sql" {
            printed = w.rows(block.text.trim_end_matches([';', '\n'])).join("\n").replace('|', " ");
        } else {
            assert!(block.has("output"), "{}", block.text);
            for line in block.text.lines() {
                let words: Vec<_> = line.split_whitespace().map(regex::escape).collect();
                let pattern = Regex::new(&words.join(" +").replace(r"\.\.\.", ".*")).unwrap();
                assert!(pattern.is_match(&printed), "{line:?} is not in:\n{printed}");
            }
        }
    }
}

#[test]
fn the_readme_loads_its_day() {
    on_each(servers(), |server| {
        let w = &Warehouse::new(server, "");
        follow(w, include_str!("../../README.md"));
        w.has("select city, amount from fact_sales join dim_customer using (customer_sk)", &["Bonn|19.99"]);
    });
}

#[test]
fn the_tutorial_prints_what_it_says_and_the_journals_queries_answer() {
    on_each(servers(), |server| {
        let w = &Warehouse::new(server, "");
        follow(w, include_str!("../../docs/tutorial.md"));
        w.write("sales/2024-03-27.csv", "sale_date,sale_id,customer_id,amount\n2024-03-27,9,1,x\n");
        w.write("customers/2024-03-27.csv", &w.read("customers/2024-03-26.csv"));
        w.tries("run --date 2024-03-27").ends("refused");
        for query in
            blocks(include_str!("../../docs/reference/journal.md")).iter().filter(|own| own.language == "sql")
        {
            assert!(!w.rows(query.text.trim_end_matches([';', '\n'])).is_empty(), "{}", query.text);
        }
    });
}

fn write_day(w: &Warehouse, day: chrono::NaiveDate) {
    let lines =
        |count: u32, line: &dyn Fn(u32) -> String| (1..=count).map(|n| line(n) + "\n").collect::<String>();
    let customers = lines(20, &|n| format!("{n},Name {n},{day},A"));
    w.write(&format!("customers/{day}.csv"), &format!("customer_id,name,city,category\n{customers}"));
    w.write(&format!("products/{day}.csv"), "product_id,name,product_group\n1,Tea,Food\n2,Pen,Office\n");
    let sales = lines(1000, &|n| format!("{day},{n},{},{},{},{n}.25", n % 20 + 1, n % 2 + 1, n % 7));
    w.write(
        &format!("sales/{day}.csv"),
        &format!("sale_date,sale_id,customer_id,product_id,quantity,amount\n{sales}"),
    );
}

/// By the counters of a MySQL server that does nothing else. On Oracle the command only runs.
fn rows_read(w: &Warehouse, line: &str) -> Option<u64> {
    if w.is_oracle() {
        w.does(line);
        return None;
    }
    let count = |row: &String| row.rsplit('|').next().unwrap().parse::<u64>().unwrap();
    let read = || w.rows("show global status like 'Handler_read%'").iter().map(count).sum::<u64>();
    let before = read();
    w.does(line);
    Some(read() - before)
}

fn fill_in_paths(w: &Warehouse) {
    let mut file = w.read("flatload.toml");
    for (table, folder) in PATHS {
        let (before, section) = file.split_at(file.find(&format!(".{table}]")).unwrap());
        file = before.to_owned()
            + &section.replacen("path = \"...\"", &format!("path = \"{folder}/{{date}}.csv\""), 1);
    }
    w.write("flatload.toml", &file);
}

#[test]
fn the_guide_takes_a_naive_warehouse_to_a_flat_one_with_the_same_rows() {
    on_each(servers(), |server| {
        let w = &Warehouse::new(server, &with_strategy(SALES, "naive"));
        chrono::NaiveDate::from_ymd_opt(2024, 3, 1)
            .unwrap()
            .iter_days()
            .take(42)
            .for_each(|day| write_day(w, day));
        w.init().range("2024-03-01", "2024-03-20").ends("ok");
        let early = rows_read(w, "run --date 2024-03-21");
        w.range("2024-03-22", "2024-03-30").ends("ok");
        let late = rows_read(w, "run --date 2024-03-31");
        if let (Some(early), Some(late)) = (early, late) {
            assert!(late > early * 5 / 4, "ten naive days took the rows read from {early} to {late}");
        }
        w.drop_journal();
        w.remove("flatload.toml");

        let before = w.contents();
        for line in blocks(GUIDE).iter().flat_map(|block| block.text.lines()) {
            let Some(line) = line.strip_prefix("flatload ") else {
                fill_in_paths(w);
                continue;
            };
            let (line, code) = with_exit_code(line);
            let (line, file) = line.split_once(" > ").unwrap_or((line, "output.txt"));
            if line == "run --date 2024-04-01" {
                assert!(w.contents() == before, "the rows have changed");
            }
            let outcome = Outcome::of(&mut w.command(&line.split_whitespace().collect::<Vec<_>>()));
            w.write(file, &outcome.exits(code).stdout);
        }
        w.has("select count(*) from fact_sales", &["32000"]);

        let early = rows_read(w, "run --date 2024-04-02");
        w.range("2024-04-03", "2024-04-10").ends("ok");
        let flat = rows_read(w, "run --date 2024-04-11");
        if let (Some(early), Some(flat), Some(late)) = (early, flat, late) {
            assert!(
                flat < early * 11 / 10 && flat < late / 4,
                "the rows read went from {early} to {flat}, and were {late}"
            );
        }
    });
}
