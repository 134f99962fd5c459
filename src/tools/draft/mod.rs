//! Drafts a warehouse file from sample files, with a comment on each guess. What the samples cannot show is left for
//! the user to choose, and the draft does not load until then.

mod column;
mod feed;
mod lookups;
mod names;
mod reading;
mod sample;
mod setting;
mod star;
mod table;
#[cfg(test)]
mod tests;
mod trailer;
mod trial;
mod write;

use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use serde::Serialize;

use self::sample::Sample;
use self::setting::Choices;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{Selection, Warehouse};

/// Of all samples together, so many cells are remembered for finding keys, at eight bytes each.
const MAX_CELLS: usize = 16_000_000;

#[derive(Serialize)]
pub struct Draft {
    pub warehouse_file: String,
    tables: Vec<Summary>,
    /// The days to load the samples for, or `None` if any will do.
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
    /// What stands between the draft and a load of its samples.
    pub open: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    kind: &'static str,
    rows: u64,
}

/// `encoding` is that of all samples whose format has one.
pub fn draft(paths: &[PathBuf], encoding: Option<&str>, interrupt: &Interrupt) -> Result<Draft> {
    let feeds = feed::feeds(paths)?;
    let room = MAX_CELLS / feeds.len().max(1);
    let samples = feeds.into_iter().map(|feed| Sample::read(feed, encoding, room, interrupt));
    let mut tables = star::arrange(samples.collect::<Result<_>>()?);
    let days = star::days(&tables);
    let mut likeliest = Choices::likeliest();
    let mut marked = Choices::marked();
    let text = write::file(&tables, days, &mut likeliest);
    let warehouse = Warehouse::parse(Path::new("the draft"), &text, &Selection::default())?;
    let mut failures = Vec::new();
    for table in &mut tables {
        if let Some(problem) = trial::first_problem(&warehouse, table, interrupt)? {
            table.sample.remarks.push(format!("THE SAMPLE WILL NOT LOAD AS IT IS: {problem}"));
            failures.push(format!("{}: its sample will not load as it is: {problem}", table.name));
        }
    }
    let warehouse_file = write::file(&tables, days, &mut marked);
    let summary = |table: &table::Table| Summary {
        name: table.name.clone(),
        kind: table.kind(),
        rows: table.sample.rows,
    };
    let (from, to) = days.unzip();
    let open = [marked.open, failures].concat();
    Ok(Draft { warehouse_file, tables: tables.iter().map(summary).collect(), from, to, open })
}
