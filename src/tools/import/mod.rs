//! Writes a warehouse file for the tables that a server has, with a comment on each guess. It only reads.

mod aggregate;
mod columns;
mod dimension;
mod fact;
mod found;
mod lookups;
mod measures;
mod period;
mod star;
pub mod toml;
mod versions;
mod write;

use std::path::Path;

use serde::Serialize;

use self::found::Schema;
use crate::commands::init::init_steps;
use crate::db::Database;
use crate::engine::runtime::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Journal, Namespace};
use crate::model::{Selection, Warehouse};

#[derive(Serialize)]
pub struct Imported {
    pub warehouse_file: String,
    tables: Vec<Summary>,
    pub left_out: Vec<LeftOut>,
    /// Why `init` would refuse the tables as the file has them.
    pub obstacles: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    kind: &'static str,
}

#[derive(Serialize)]
pub struct LeftOut {
    pub name: String,
    pub why: String,
}

/// What a table or a part of one is taken for, or why it cannot be that.
type Guess<T> = std::result::Result<T, String>;

/// Imports all tables, unless some are `named`.
pub fn import(database: &Database, named: &[String]) -> Result<Imported> {
    let (schema, mut left_out) = Schema::read(database, named)?;
    let sections = star::arrange(&schema, &mut left_out)?;
    left_out.sort_by(|a, b| a.name.cmp(&b.name));
    if sections.is_empty() {
        let reasons: String =
            left_out.iter().map(|LeftOut { name, why }| format!("\n  {name}: {why}")).collect();
        return Err(Error::invalid(format!("there is no fact or dimension to import{reasons}")));
    }
    let body = write::body(database.settings.schema.as_deref(), &sections, &left_out);
    let warehouse = Warehouse::parse(Path::new("the imported file"), &body, &Selection::default())?;
    let obstacles = obstacles(database, &warehouse)?;
    let tables =
        sections.into_iter().map(|section| Summary { name: section.name, kind: section.kind }).collect();
    Ok(Imported { warehouse_file: write::heading(obstacles.as_deref()) + &body, tables, left_out, obstacles })
}

fn obstacles(database: &Database, warehouse: &Warehouse) -> Result<Option<String>> {
    let strategy = &database.settings.strategy;
    let journal = &Journal::new(Namespace::default());
    let target = Target { database, warehouse, strategy, journal };
    match init_steps(database.dialect(), warehouse, strategy, journal, Some(target)) {
        Err(error) if error.kind == ErrorKind::Invalid => Ok(Some(error.to_string())),
        steps => steps.map(|_| None),
    }
}
