//! The keys of a source that say where its files are and how they are written.

use std::ops::Range;

use schemars::{Schema, SchemaGenerator, json_schema};

use super::values::InputName;
use crate::error::Result;
use crate::model::document::{FromToml, Items, Named, Node, Number, Scalar, choices, keys};
use crate::model::{Compression, Pick, Variables};

keys! {
    pub struct FileKeys as "files" {
        optional {
            /// The files, from the warehouse file's folder. It may hold {date} and wildcards.
            path: String,
            /// Which of a wildcard's files count: all, or the last by name.
            pick: Pick,
            /// A file that must be there before the input counts as having come.
            ready: String,
            /// How the files are written, if their names do not say.
            format: FormatName,
            /// How the files are compressed.
            compression: Compression,
            /// Such as utf-8, windows-1252 or utf-16le.
            encoding: String,
            /// The character between fields, or "tab".
            delimiter: Delimiter,
            /// Whether the file names its columns, or their names in order.
            header: Header,
            /// The lines to pass over at the start.
            skip_lines: LineCount,
            /// The lines to pass over at the end.
            trailer_lines: LineCount,
            /// Each fixed-width column's width, or its place such as "7-26".
            widths: Widths,
            /// The XML element that is one row.
            record: InputName,
            /// The Excel sheet to read.
            sheet: String,
            /// What Parquet's INT96 values are: instants in UTC, or local times.
            int96: Int96,
        }
    }
}

type LineCount = Number<0, 100>;

choices!(Pick, [("all", Pick::All), ("newest", Pick::Newest)]);
choices!(
    Compression,
    [("none", Compression::None), ("gzip", Compression::Gzip), ("zstd", Compression::Zstd)]
);

#[derive(Clone, Copy, PartialEq)]
pub enum Int96 {
    Utc,
    Local,
}

choices!(Int96, [("utc", Int96::Utc), ("local", Int96::Local)]);

#[derive(Clone, Copy)]
pub enum FormatName {
    Csv,
    Fixed,
    JsonLines,
    Xml,
    Excel,
    Parquet,
    Dbf,
}

choices!(
    FormatName,
    [
        ("csv", FormatName::Csv),
        ("fixed", FormatName::Fixed),
        ("jsonl", FormatName::JsonLines),
        ("xml", FormatName::Xml),
        ("excel", FormatName::Excel),
        ("parquet", FormatName::Parquet),
        ("dbf", FormatName::Dbf),
    ]
);

#[derive(Clone, Copy)]
pub struct Delimiter(pub u8);

impl FromToml for Delimiter {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        match node.text(variables)?.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(Self(byte)),
            _ => {
                let help = "use one ASCII character, such as \";\" or \"\\t\"";
                Err(node.error("this cannot be a delimiter", help))
            }
        }
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        String::schema(generator)
    }
}

/// Says where the names of a file's columns come from.
#[derive(Clone)]
pub enum Header {
    /// With `true`, the file names its columns.
    InFile,
    /// With `false`, the file has the declared columns, in their order.
    AsDeclared,
    Listed(Vec<String>),
}

impl FromToml for Header {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        if node.is_list() {
            let names = Items::<String>::from_toml(node, variables)?;
            Ok(Self::Listed(names.iter().map(|name| name.trim().to_owned()).collect()))
        } else if bool::from_toml(node, variables)? {
            Ok(Self::InFile)
        } else {
            Ok(Self::AsDeclared)
        }
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [bool::schema(generator), { "type": "array", "items": String::schema(generator) }] })
    }
}

/// The columns of a fixed-width file, each as its name and the range of its characters, counted from 0.
#[derive(Clone)]
pub struct Widths(pub Vec<(String, Range<usize>)>);

const MAX_WIDTH: u32 = 1 << 20;

impl FromToml for Widths {
    /// Each column is written as its width, or as its first and last character, such as "7-26".
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let mut columns = Vec::new();
        let mut end = 0;
        for column in node.entries()? {
            let text = column.scalar(variables)?;
            let place = match text.split_once('-') {
                None => end..end + Number::<1, MAX_WIDTH>::from_toml(column, variables)?.0 as usize,
                Some((first, last)) => place_after(end, first, last).ok_or_else(|| {
                    column.error(
                        format!("`{}` cannot be at `{text}`", column.key()),
                        "give a width, or the first and the last character such as \"7-26\", from left to right",
                    )
                })?,
            };
            end = place.end;
            columns.push((column.key().to_owned(), place));
        }
        Ok(Self(columns))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Named::<Scalar>::schema(generator)
    }
}

/// Returns `None` unless `first` and `last` are in order, and lie past the column that ends at `previous_end`.
fn place_after(previous_end: usize, first: &str, last: &str) -> Option<Range<usize>> {
    let first: usize = first.trim().parse().ok()?;
    let last: usize = last.trim().parse().ok()?;
    (previous_end < first && first <= last && last <= MAX_WIDTH as usize).then(|| first - 1..last)
}
