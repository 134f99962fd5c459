//! Reads where a source's files are and how they are written.

use std::path::Path;

use crate::error::Result;
use crate::model::document::{Spanned, Table};
use crate::model::keys::files::{FileKeys, FormatName, Header, Int96};
use crate::model::{Files, Format, PathTemplate, is_url};

/// `declared` has the columns of a file with `header = false`. It is `None` if their order cannot be told.
pub fn read(keys: &FileKeys, folder: &Path, declared: Option<Vec<String>>) -> Result<Files> {
    let path = keys.path.need(keys.node(), "\"folder/{date}.csv\"")?;
    let template = template(keys, path, folder)?;
    let mut format = format(keys, path);
    refuse_keys_of_other_formats(keys, &format)?;
    let mut header = header(keys, declared)?;
    match &mut format {
        Format::Csv { delimiter } => *delimiter = keys.delimiter.value().map(|given| given.0),
        Format::Fixed { places } => {
            let widths = keys.widths.need(keys.node(), "{ id = 6, name = 20 }")?;
            header = Some(widths.0.iter().map(|(name, _)| name.clone()).collect());
            *places = widths.0.iter().map(|(_, place)| place.clone()).collect();
        }
        Format::Xml { record } => *record = keys.record.value().map(|name| name.0),
        Format::Excel { sheet } => *sheet = keys.sheet.value(),
        Format::JsonLines | Format::Parquet | Format::Dbf { .. } => {}
    }
    let mut files = Files {
        path: template,
        format,
        compression: keys.compression.value(),
        encoding: None,
        header,
        has_local_int96: keys.int96.value() == Some(Int96::Local),
        skip_lines: keys.skip_lines.value().map_or(0, |lines| lines.0),
        trailer_lines: keys.trailer_lines.value().map_or(0, |lines| lines.0),
    };
    if let Some(label) = keys.encoding.get() {
        files
            .set_encoding(label)
            .map_err(|help| label.error(format!("unknown encoding `{}`", label.value), help))?;
    }
    Ok(files)
}

/// Returns the format without its settings. Unless it is named, `widths` or the end of the path decides.
fn format(keys: &FileKeys, path: &str) -> Format {
    match keys.format.value() {
        Some(FormatName::Csv) => Format::Csv { delimiter: None },
        Some(FormatName::Fixed) => Format::Fixed { places: Vec::new() },
        Some(FormatName::JsonLines) => Format::JsonLines,
        Some(FormatName::Xml) => Format::Xml { record: None },
        Some(FormatName::Excel) => Format::Excel { sheet: None },
        Some(FormatName::Parquet) => Format::Parquet,
        Some(FormatName::Dbf) => Format::Dbf { dos_code_page: None },
        None if keys.widths.is_given() => Format::Fixed { places: Vec::new() },
        None => Format::of_name(path),
    }
}

fn refuse_keys_of_other_formats(keys: &FileKeys, format: &Format) -> Result<()> {
    use Format::{Csv, Excel, Fixed, JsonLines, Parquet, Xml};
    let keys_and_whether_they_apply = [
        (keys.compression.node(), !matches!(format, Excel { .. } | Parquet)),
        (keys.encoding.node(), !matches!(format, Excel { .. } | Parquet)),
        (keys.delimiter.node(), matches!(format, Csv { .. })),
        (keys.header.node(), matches!(format, Csv { .. } | JsonLines | Xml { .. } | Excel { .. })),
        (keys.skip_lines.node(), matches!(format, Csv { .. } | Fixed { .. } | JsonLines | Excel { .. })),
        (keys.trailer_lines.node(), matches!(format, Csv { .. } | Fixed { .. } | Excel { .. })),
        (keys.widths.node(), matches!(format, Fixed { .. })),
        (keys.record.node(), matches!(format, Xml { .. })),
        (keys.int96.node(), matches!(format, Parquet)),
        (keys.sheet.node(), matches!(format, Excel { .. })),
    ];
    for (key, applies) in keys_and_whether_they_apply {
        if !applies && let Some(key) = key {
            return Err(
                key.misplaced("does not go with this source's format", "remove the key, or set `format`")
            );
        }
    }
    Ok(())
}

/// Returns the names of the file's columns, or `None` if the file has them itself.
fn header(keys: &FileKeys, declared: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
    let Some(header) = keys.header.get() else { return Ok(None) };
    match &header.value {
        Header::InFile => Ok(None),
        Header::Listed(names) => Ok(Some(names.clone())),
        Header::AsDeclared if declared.is_some() => Ok(declared),
        Header::AsDeclared => Err(header.error(
            "the declared columns do not show the file's order",
            "list them: header = [\"id\", \"name\"]",
        )),
    }
}

fn template(keys: &FileKeys, path: &Spanned<String>, folder: &Path) -> Result<PathTemplate> {
    let mut template = local_path(path, folder)?;
    if let Some(ready) = keys.ready.get() {
        template.ready = Some(Box::new(local_path(ready, folder)?));
    }
    if !template.has_wildcard() {
        keys.pick
            .forbid("chooses among the files of a wildcard", "put a * in the `path`, or remove the key")?;
    }
    template.pick = keys.pick.value();
    Ok(template)
}

fn local_path(path: &Spanned<String>, folder: &Path) -> Result<PathTemplate> {
    if is_url(path) {
        let help = "fetch the files into a folder before the run, and name that folder here";
        return Err(path.node.misplaced("is a URL, and flatload reads only local files", help));
    }
    // In double quotes, the `\n` of a Windows path is a line break.
    if path.contains(char::is_control) {
        let help = "put a Windows path in single quotes, or write it with /";
        return Err(path.error("this path has a control character", help));
    }
    if !cfg!(windows) && is_windows_path(path, folder) {
        let help = "write it as this system names the file, with / between folders";
        return Err(path.error("this is a Windows path", help));
    }
    PathTemplate::parse(path, folder).map_err(|help| path.error("this path is not valid", help))
}

/// Tells whether the path's first backslash follows a drive or a folder. Otherwise it may be part of a file's name.
fn is_windows_path(path: &str, folder: &Path) -> bool {
    let Some((start, _)) = path.split_once('\\') else { return false };
    let is_drive = start.len() == 2 && start.ends_with(':');
    !start.ends_with('/') && (is_drive || folder.join(start).is_dir())
}
