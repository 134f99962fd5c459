//! The keys of a source that say where its files are and how they are written.

use std::ops::Range;
use std::path::Path;

use super::fields::header;
use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::source::{COMPRESSIONS, FILES, FORMATS, PICKS, SKIPPED_LINES};
use crate::model::{Files, Format, PathTemplate, is_url};

const MAX_WIDTH: u32 = 1 << 20;

/// `declared` gives the columns of a file with `header = false`, if their order is plain.
pub fn read(section: &Section, folder: &Path, declared: Option<Vec<String>>) -> Result<Files> {
    let path = section.need("path", "\"folder/{date}.csv\"")?;
    let template = template(section, path, folder)?;
    let mut format = match section.read("format", format)? {
        None if section.get("widths").is_some() => Format::Fixed { places: Vec::new() },
        given => given.unwrap_or(Format::of_name(&path.text()?)),
    };
    let own_keys: &[&str] = match format {
        Format::Csv { .. } => {
            &["compression", "encoding", "delimiter", "header", "skip_lines", "trailer_lines"]
        }
        Format::Fixed { .. } => &["compression", "encoding", "widths", "skip_lines", "trailer_lines"],
        Format::JsonLines => &["compression", "encoding", "header", "skip_lines"],
        Format::Xml { .. } => &["compression", "encoding", "header", "record"],
        Format::Excel { .. } => &["sheet", "header", "skip_lines", "trailer_lines"],
        Format::Parquet => &[],
        Format::Dbf { .. } => &["compression", "encoding"],
    };
    let foreign: Vec<_> =
        FILES[4..].iter().map(|key| key.name).filter(|key| !own_keys.contains(key)).collect();
    section.forbid(&foreign, "does not go with this source's format", "remove the key, or set `format`")?;
    let mut header = section.read("header", |node| names(node, declared))?.flatten();
    match &mut format {
        Format::Csv { delimiter: own } => *own = section.read("delimiter", delimiter)?,
        Format::Fixed { places } => {
            let (names, own) = widths(section.need("widths", "{ id = 6, name = 20 }")?)?.into_iter().unzip();
            (header, *places) = (Some(names), own);
        }
        Format::Xml { record } => *record = section.read("record", self::header)?,
        Format::Excel { sheet } => *sheet = section.read("sheet", Node::text)?,
        Format::JsonLines | Format::Parquet | Format::Dbf { .. } => {}
    }
    let lines = |key| section.read(key, |node| node.number(SKIPPED_LINES)).map(Option::unwrap_or_default);
    let mut files = Files {
        path: template,
        format,
        compression: section.read("compression", |node| node.choice(&COMPRESSIONS))?,
        encoding: None,
        header,
        skip_lines: lines("skip_lines")?,
        trailer_lines: lines("trailer_lines")?,
    };
    section.read("encoding", |node| {
        let label = node.text()?;
        files.set_encoding(&label).map_err(|help| node.error(format!("unknown encoding `{label}`"), help))
    })?;
    Ok(files)
}

fn template(section: &Section, path: &Node, folder: &Path) -> Result<PathTemplate> {
    let mut template = local_path(path, folder)?;
    template.ready = section.read("ready", |ready| local_path(ready, folder).map(Box::new))?;
    if !template.has_wildcard() {
        section.forbid(
            &["pick"],
            "chooses among the files of a wildcard",
            "put a * in the `path`, or remove the key",
        )?;
    }
    template.pick = section.read("pick", |node| node.choice(&PICKS))?;
    Ok(template)
}

fn local_path(node: &Node, folder: &Path) -> Result<PathTemplate> {
    let text = node.text()?;
    if is_url(&text) {
        let help = "fetch the files into a folder before the run, and name that folder here";
        return Err(
            node.key_error(format!("`{}` is a URL, and flatload reads only local files", node.key), help)
        );
    }
    check_backslashes(node, folder)?;
    PathTemplate::parse(&text, folder).map_err(|help| node.error("this path is not valid", help))
}

/// In double quotes, the `\n` of a Windows path is a line break. Elsewhere than on Windows, `\` parts no folders.
fn check_backslashes(path: &Node, folder: &Path) -> Result<()> {
    let text = path.text()?;
    let is_folder = |start: &str| start.len() == 2 && start.ends_with(':') || folder.join(start).is_dir();
    if text.contains(char::is_control) {
        Err(path.error(
            "this path has a control character",
            "put a Windows path in single quotes, or write it with /",
        ))
    } else if !cfg!(windows)
        && text.split_once('\\').is_some_and(|(start, _)| !start.ends_with('/') && is_folder(start))
    {
        Err(path.error(
            "this is a Windows path",
            "write it as this system names the file, with / between folders",
        ))
    } else {
        Ok(())
    }
}

fn format(node: &Node) -> Result<Format> {
    Ok(node.choice(&FORMATS)?.map_or(Format::Fixed { places: Vec::new() }, Format::of_name))
}

fn names(node: &Node, declared: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
    if node.is_list() {
        return node
            .items()
            .iter()
            .map(|name| Ok(name.text()?.trim().to_owned()))
            .collect::<Result<_>>()
            .map(Some);
    }
    let unordered = || {
        node.error(
            "the declared columns do not show the file's order",
            "list them: header = [\"id\", \"name\"]",
        )
    };
    if node.flag()? { Ok(None) } else { declared.map(Some).ok_or_else(unordered) }
}

/// A column is a width, or its first and last character such as "7-26".
fn widths(node: &Node) -> Result<Vec<(String, Range<usize>)>> {
    let mut columns: Vec<(String, Range<usize>)> = Vec::new();
    for column in node.entries()? {
        let end = columns.last().map_or(0, |(_, place)| place.end);
        let text = column.scalar()?;
        let place = match text
            .split_once('-')
            .map(|(first, last)| [first, last].map(|at| at.trim().parse::<u32>().ok()))
        {
            None => end..end + column.number(1..=MAX_WIDTH)? as usize,
            Some([Some(first), Some(last)])
                if end < first as usize && (first..=MAX_WIDTH).contains(&last) =>
            {
                first as usize - 1..last as usize
            }
            Some(_) => {
                let help =
                    "give a width, or the first and the last character such as \"7-26\", from left to right";
                return Err(column.error(format!("`{}` cannot be at `{text}`", column.key), help));
            }
        };
        columns.push((column.key.to_owned(), place));
    }
    Ok(columns)
}

fn delimiter(node: &Node) -> Result<u8> {
    match node.text()?.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => {
            Err(node.error("this cannot be a delimiter", "use one ASCII character, such as \";\" or \"\\t\""))
        }
    }
}
