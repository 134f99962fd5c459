//! Groups sample files into the tables that they are of, and finds the days in their names.

use std::path::PathBuf;

use chrono::NaiveDate;
use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::names::title;
use crate::error::{Error, Result};
use crate::model::{DateRange, is_url};

const DATE_FORMATS: [&str; 13] = [
    "%Y-%m-%d", "%Y%m%d", "%Y_%m_%d", "%Y.%m.%d", "%Y/%m/%d", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d_%m_%Y", "%m_%d_%Y", "%d%m%Y", "%m%d%Y",
];

/// The files of one table, under one reading of the days in their names.
#[derive(Clone, Default)]
pub struct Feed {
    /// Their path, in the pieces that stand around its day.
    pieces: Vec<String>,
    format: &'static str,
    /// The other formats that all their names fit.
    rivals: Vec<&'static str>,
    /// What the table could be called.
    pub title: String,
    /// The files, in the order of their days.
    pub files: Vec<File>,
}

#[derive(Clone)]
pub struct File {
    pub name: String,
    /// The day as the name spells it, or the empty text.
    spelled: String,
    pub day: Option<NaiveDate>,
}

/// Files whose paths differ only in a day are one feed.
pub fn feeds(paths: &[PathBuf]) -> Result<Vec<Feed>> {
    let dates =
        Regex::new(r"[0-9]{4}[-_./][0-9]{2}[-_./][0-9]{2}|[0-9]{2}[-_.][0-9]{2}[-_.][0-9]{4}|[0-9]{8,}");
    let dates = dates.expect("a valid pattern");
    let mut feeds = IndexMap::<_, Vec<Feed>>::new();
    for path in IndexSet::<_>::from_iter(paths) {
        let unfit = || {
            Error::invalid(format!("the name of {} is not UTF-8", path.display()))
                .with_remedy("rename the file")
        };
        let name = path.to_str().ok_or_else(unfit)?;
        if is_url(name) {
            return Err(Error::invalid("a sample is a URL, and flatload reads only local files")
                .with_remedy("fetch it first"));
        }
        let fitting = |text: &str| {
            Vec::from_iter(DATE_FORMATS.into_iter().filter(|format| day(text, format).is_some()))
        };
        let spelled =
            dates.find_iter(name).map(|found| found.as_str()).filter(|text| !fitting(text).is_empty()).last();
        let pieces: Vec<_> =
            spelled.map_or(vec![literal(name)], |text| name.split(text).map(literal).collect());
        let file = File { name: name.to_owned(), spelled: spelled.unwrap_or_default().to_owned(), day: None };
        let formats = fitting(&file.spelled);
        let alike = feeds.entry(pieces.clone()).or_default();
        match alike.iter_mut().find(|feed| feed.rivals.iter().any(|format| formats.contains(format))) {
            Some(feed) => {
                feed.rivals.retain(|format| formats.contains(format));
                feed.files.push(file);
            }
            None => {
                let title = title(&name.replace(&file.spelled, ""));
                alike.push(Feed { pieces, format: "", rivals: formats, title, files: vec![file] });
            }
        }
    }
    Ok(feeds.into_values().flatten().map(|feed| feed.read_by(0)).collect())
}

fn day(text: &str, format: &str) -> Option<NaiveDate> {
    let day = NaiveDate::parse_from_str(text, format).ok().filter(|day| DateRange::ALL.contains(*day))?;
    (day.format(format).to_string() == text).then_some(day)
}

/// Writes a path as a template that matches it. `?` stands in for what a template cannot say.
fn literal(path: &str) -> String {
    path.replace('{', "{{").replace(|letter: char| matches!(letter, '*' | '\\') || letter.is_control(), "?")
}

impl Feed {
    /// The feed with that one of its rivals as its format.
    fn read_by(mut self, rival: usize) -> Self {
        if rival < self.rivals.len() {
            self.format = self.rivals.remove(rival);
            self.files.iter_mut().for_each(|file| file.day = day(&file.spelled, self.format));
            self.files.sort_by_key(|file| file.day);
        }
        self
    }

    /// The feed under each format that fits, as if that were the only one.
    pub fn readings(&self) -> Vec<Self> {
        let formats = [self.format].into_iter().chain(self.rivals.iter().copied());
        formats.map(|format| Self { rivals: vec![format], ..self.clone() }.read_by(0)).collect()
    }

    pub fn is_in_doubt(&self) -> bool {
        !self.rivals.is_empty()
    }

    pub fn is_dated(&self) -> bool {
        self.files[0].day.is_some()
    }

    /// One path template for each format that fits. A name's day is `lag` days after the business day.
    pub fn templates(&self, lag: i64) -> Vec<String> {
        let shift = if lag == 0 { String::new() } else { format!("{lag:+}") };
        let place = |format: &str| {
            if format == DATE_FORMATS[0] {
                format!("{{date{shift}}}")
            } else {
                format!("{{date{shift}:{format}}}")
            }
        };
        [self.format].iter().chain(&self.rivals).map(|format| self.pieces.join(&place(format))).collect()
    }

    /// A path that finds all its files, whatever the day is.
    pub fn undated_path(&self) -> String {
        match &self.files[..] {
            [only] => literal(&only.name),
            files => self.pieces.join(&files[0].spelled.replace(|letter: char| letter.is_ascii_digit(), "?")),
        }
    }
}
