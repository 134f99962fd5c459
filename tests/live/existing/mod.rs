//! Loads into tables that flatload did not make, each built here by plain SQL.

mod columns;
mod hazards;
mod partitions;
mod versions;

use crate::common::Outcome;
use crate::harness::*;

fn with_tables(server: &Server, file: &str, statements: &[&str]) -> Warehouse {
    let w = Warehouse::new(server, file);
    statements.iter().for_each(|sql| w.execute(&w.with_sized_ints(&with_dates(sql))));
    w.init();
    w
}

fn on_tables(file: &str, statements: &[&str], test: impl Fn(&Warehouse) + Sync) {
    on_each(servers(), |server| test(&with_tables(server, file, statements)));
}

/// For designs that only MySQL and MariaDB have.
fn on_mysql_tables(file: &str, statements: &[&str], test: impl Fn(&Warehouse) + Sync) {
    on_each(mysql_servers(), |server| test(&with_tables(server, file, statements)));
}

/// The fact of `STAR` alone, with some of its text replaced.
fn fact_with(replacements: &[(&str, &str)]) -> String {
    let file = STAR.only_fact().replace("indexes = [['amount']]", "");
    let file = file[..file.find("[aggregate").unwrap()].to_owned();
    replacements.iter().fold(file, |file, (old, new)| file.replace(old, new))
}

fn has_step(outcome: &Outcome, table: &str, step: &str) -> bool {
    let json = outcome.json();
    json["steps"].as_array().unwrap().iter().any(|own| own["table"] == table && own["step"] == step)
}
