//! Sample files -> a draft of a warehouse file, with a comment on each guess.

mod column;
mod names;
mod reading;
mod sample;
mod star;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use serde::Serialize;

use self::sample::Sample;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{Selection, Warehouse};

/// Of all samples together, so many cells are remembered for finding keys, at eight bytes each.
const MAX_CELLS: usize = 16_000_000;

#[derive(Serialize)]
pub struct Draft {
    pub warehouse_file: String,
    tables: Vec<Summary>,
    /// The days to load the samples for. None if any will do.
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    kind: &'static str,
    rows: u64,
}

pub fn draft(paths: &[PathBuf], interrupt: &Interrupt) -> Result<Draft> {
    let feeds = names::feeds(paths)?;
    let room = MAX_CELLS / feeds.len().max(1);
    let samples = feeds.into_iter().map(|feed| Sample::read(feed, room, interrupt));
    let tables = star::arrange(samples.collect::<Result<_>>()?);
    let days = star::days(&tables);
    let warehouse_file = write::file(&tables, days);
    Warehouse::parse(Path::new("the draft"), &warehouse_file, &Selection::default())?;
    let summary = |table: &star::Table| Summary {
        name: table.name.clone(),
        kind: table.kind(),
        rows: table.sample.rows,
    };
    let (from, to) = days.unzip();
    Ok(Draft { warehouse_file, tables: tables.iter().map(summary).collect(), from, to })
}
