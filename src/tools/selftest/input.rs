//! The self-test's warehouse file, and its input files.

use std::fs;
use std::path::Path;

use super::days::{Day, FILES, with_dates, without_last_spaces};
use super::trial::Trial;
use crate::commands::run::load;
use crate::db::Database;
use crate::engine::plan::Request;
use crate::engine::runtime::{Observer, Report};
use crate::error::{Error, Result};
use crate::model::{DateRange, Selection, Warehouse};

/// The self-test's warehouse, with its input under `folder`, and no prefix on its names.
pub fn warehouse(folder: &Path) -> Result<Warehouse> {
    Warehouse::parse(&folder.join("selftest.toml"), include_str!("warehouse.toml"), &Selection::default())
}

pub fn unwritable(error: std::io::Error) -> Error {
    Error::failed(format!("cannot write the self-test's input to a temporary folder: {error}"))
}

impl Trial<'_> {
    pub fn load_on(&self, database: &Database, day: Day, observer: Observer) -> Result<Report> {
        for ((path, header), rows) in FILES.into_iter().zip(day.input) {
            let path = self.folder.join(path.replace("{date}", &day.date.to_string()));
            let text: String = [header].iter().chain(rows).map(|line| with_dates(line) + "\n").collect();
            let text = if database.dialect().capabilities().ignores_last_spaces {
                without_last_spaces(&text)
            } else {
                text
            };
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and(fs::write(path, text))
                .map_err(unwritable)?;
        }
        let request = Request { allow_empty: true, ..Request::of(DateRange::day(day.date)) };
        let (report, result) = load(self.scratch.at(database), request, observer);
        result.map(|()| report).map_err(|error| error.during(format_args!("loading {}", day.date)))
    }
}
