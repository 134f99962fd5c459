//! The names of files and of their columns -> paths, and names that any server takes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use regex::Regex;

use crate::error::{Error, Result};
use crate::model::{Compression, OWN_PREFIX, Span, VALID_FROM, VALID_TO};

/// Leaves room for a suffix, also where a server spells one letter with several bytes.
const MAX_BYTES: usize = 48;
/// Other words are quoted, but these the servers or flatload keep for columns of their own.
const RESERVED: [&str; 7] =
    ["rowid", "db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id", VALID_FROM, VALID_TO];
const DATE_FORMATS: [&str; 8] =
    ["%Y-%m-%d", "%Y%m%d", "%Y_%m_%d", "%Y.%m.%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y", "%d%m%Y"];

/// The files of one table.
#[derive(Default)]
pub struct Feed {
    pub template: String,
    /// What the table could be called.
    pub title: String,
    /// Each with the day in its name.
    pub files: Vec<(String, Option<NaiveDate>)>,
}

/// Files whose paths differ only in a day are one feed.
pub fn feeds(paths: &[PathBuf]) -> Result<Vec<Feed>> {
    let dates =
        Regex::new(r"[0-9]{4}[-_./][0-9]{2}[-_./][0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{4}|[0-9]{8,}");
    let (dates, mut feeds) = (dates.expect("a valid pattern"), Vec::<Feed>::new());
    for path in paths {
        let unfit =
            || Error::invalid(format!("the name of {} is not UTF-8; rename the file", path.display()));
        let path = path.to_str().ok_or_else(unfit)?;
        let (template, undated, day) = match dates
            .find_iter(path)
            .filter_map(|found| dated(found.as_str()))
            .last()
        {
            Some((text, format, day)) => {
                let place =
                    if format == DATE_FORMATS[0] { "{date}".into() } else { format!("{{date:{format}}}") };
                (
                    path.split(text).map(literal).collect::<Vec<_>>().join(&place),
                    path.replace(text, ""),
                    Some(day),
                )
            }
            None => (literal(path), path.to_owned(), None),
        };
        let file = (path.to_owned(), day);
        match feeds.iter_mut().find(|feed| feed.template == template) {
            Some(feed) if feed.files.contains(&file) => {}
            Some(feed) => feed.files.push(file),
            None => feeds.push(Feed { template, title: title(&undated), files: vec![file] }),
        }
    }
    Ok(feeds)
}

fn dated(text: &str) -> Option<(&str, &'static str, NaiveDate)> {
    DATE_FORMATS.into_iter().find_map(|format| {
        let day = NaiveDate::parse_from_str(text, format).ok().filter(|day| Span::ALL.contains(*day))?;
        (day.format(format).to_string() == text).then_some((text, format, day))
    })
}

/// `?` stands in for what a path cannot say.
pub fn literal(path: &str) -> String {
    path.replace('{', "{{").replace(|letter: char| matches!(letter, '*' | '\\') || letter.is_control(), "?")
}

/// The file's name without its extensions, or else its folder's.
fn title(path: &str) -> String {
    let path = Path::new(Compression::of_name(path).1);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = slug(name.rsplit_once('.').map_or(&name, |(stem, _)| stem));
    let folder = || slug(&path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy());
    if stem.is_empty() { folder() } else { stem }
}

fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_alphanumeric() || letter.len_utf16() > 1);
    let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    slug[..slug.floor_char_boundary(MAX_BYTES)].trim_end_matches('_').to_owned()
}

/// The names that are given out, of tables or of one table's columns.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// `kind` helps out where the wish will not do as a name.
    pub fn give(&mut self, wish: &str, kind: &str) -> String {
        let mut name = slug(wish);
        if !name.starts_with(char::is_alphabetic)
            || format!("{name}_").starts_with(OWN_PREFIX)
            || RESERVED.contains(&name.as_str())
        {
            name = slug(&format!("{kind}_{name}"));
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut choices = std::iter::once(name.clone()).chain(numbered);
        choices.find(|choice| self.0.insert(choice.to_uppercase())).expect("numbers do not run out")
    }

    pub fn release(&mut self, name: &str) {
        self.0.remove(&name.to_uppercase());
    }
}
