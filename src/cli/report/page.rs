//! The report as one HTML file that needs nothing else. The template escapes all but the charts.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use askama::Template;

use super::plot::{Mark, Plot};
use super::sections::{Section, Wording};
use crate::error::{Error, Result};
use crate::tools::report::Answer;

const DOCTYPE: &[u8] = b"<!doctype html";

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    parts: Vec<Part<'a>>,
    version: &'static str,
}

/// The part of the page that is about one load.
struct Part<'a> {
    name: &'a str,
    /// The CSS class that colours the verdict.
    tone: &'static str,
    headline: String,
    summary: Vec<String>,
    charts: Vec<(Plot, String)>,
    sections: Vec<Section>,
    notes: &'a [String],
}

/// Writes the page. It replaces only another page, so that a mistyped name costs no input and no warehouse file.
pub fn write(path: &Path, loads: &[Wording]) -> Result<()> {
    let cannot = |error| Error::failed(format!("cannot write {}: {error}", path.display()));
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(DOCTYPE.len() as u64).read_to_end(&mut start))
            .map_err(cannot)?;
    }
    if !DOCTYPE.starts_with(&start.to_ascii_lowercase()) {
        return Err(Error::invalid(format!("{} is there, and is no page", path.display()))
            .with_remedy("give the page another name"));
    }
    fs::write(path, render(loads)?).map_err(cannot)
}

fn render(loads: &[Wording]) -> Result<String> {
    let parts = loads.iter().map(|wording| {
        let charts = wording.plots().into_iter().map(|plot| plot.svg().map(|svg| (plot, svg)));
        Ok(Part {
            name: &wording.load.name,
            tone: match wording.load.outlook.verdict.answer {
                Answer::TooFewRuns => "unknown",
                Answer::NotWithinHorizon => "fits",
                Answer::WillExceed | Answer::Exceeded => "breaks",
            },
            headline: wording.headline(),
            summary: wording.summary(),
            charts: charts.collect::<Result<_>>()?,
            sections: wording.sections(),
            notes: &wording.load.notes,
        })
    });
    let page = Page { parts: parts.collect::<Result<_>>()?, version: env!("CARGO_PKG_VERSION") };
    page.render().map_err(|error| Error::failed(format!("cannot make the page: {error}")))
}
