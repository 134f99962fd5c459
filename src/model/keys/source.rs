//! The keys of a `source` and of its `control`.

use std::ops::RangeInclusive;

use super::Shape::{Choice, Either, Items, Limit, List, Named, Number, Scalar, Table, Text};
use super::column::{CENTURY, DATE_FORMAT, ORDER_BY};
use super::settings::DAY_COUNT;
use super::{FLAG, Key, Keys, NAMES, key, required};
use crate::model::{Compression, Mode, Pick};

pub const SKIPPED_LINES: RangeInclusive<u32> = 0..=100;
/// Each with a file name's extension that stands for it.
pub const FORMATS: [(&str, Option<&str>); 7] = [
    ("csv", Some(".csv")),
    ("fixed", None),
    ("jsonl", Some(".jsonl")),
    ("xml", Some(".xml")),
    ("excel", Some(".xlsx")),
    ("parquet", Some(".parquet")),
    ("dbf", Some(".dbf")),
];
pub const COMPRESSIONS: [(&str, Compression); 3] =
    [("none", Compression::None), ("gzip", Compression::Gzip), ("zstd", Compression::Zstd)];
pub const PICKS: [(&str, Pick); 2] = [("all", Pick::All), ("newest", Pick::Newest)];
pub const DECIMAL_MARKS: [(&str, char); 2] = [(".", '.'), (",", ',')];
pub const DIMENSION_MODES: [(&str, Mode); 2] = [("snapshot", Mode::Snapshot), ("changes", Mode::Changes)];
/// Whether it takes changes.
pub const FACT_MODES: [(&str, bool); 2] = [("replace", false), ("changes", true)];

pub const FILES: &[Key] = &[
    key("path", Text, "The files, from the warehouse file's folder. It may hold {date} and wildcards."),
    key("pick", Choice(&PICKS), "Which of a wildcard's files count: all, or the last by name."),
    key("ready", Text, "A file that must be there before the input counts as having come."),
    key("format", Choice(&FORMATS), "How the files are written, if their names do not say."),
    key("compression", Choice(&COMPRESSIONS), "How the files are compressed."),
    key("encoding", Text, "Such as utf-8, windows-1252 or utf-16le."),
    key("delimiter", Text, "The character between fields, or \"tab\"."),
    key(
        "header",
        Either(&[FLAG, List(&Text)]),
        "Whether the file names its columns, or their names in order.",
    ),
    key("skip_lines", Number(SKIPPED_LINES), "The lines to pass over at the start."),
    key("trailer_lines", Number(SKIPPED_LINES), "The lines to pass over at the end."),
    key("widths", Named(&Scalar), "Each fixed-width column's width, or its place such as \"7-26\"."),
    key("record", Text, "The XML element that is one row."),
    key("sheet", Text, "The Excel sheet to read."),
];

const VALUES: &[Key] = &[
    key("null", Items(&Scalar), "The spellings of NULL."),
    DATE_FORMAT,
    CENTURY,
    key("decimal", Choice(&DECIMAL_MARKS), "The decimal mark."),
];

const QUERY: &[Key] = &[
    key("query", Text, "A SELECT in place of files. :from is the first day, and :to the day after the last."),
    key("url", Text, "The server of the query, if that is not the warehouse."),
    key("trust_definitions", FLAG, "Whether the views and routines that the query uses go unchecked."),
];

const INPUT: &[Key] = &[
    key(
        "columns",
        Named(&NAMES),
        "This source's own name for a column of the table, or its names over time.",
    ),
    key(
        "constants",
        Named(&Scalar),
        "A value for a column that this source lacks. {date} is the input's day.",
    ),
    key("filter", Scalar, "A condition. Rows that do not meet it are filtered out."),
    key("optional", FLAG, "Whether a missing file leaves the table alone for that day."),
    key("allow_empty", FLAG, "Whether input without rows is accepted."),
];

const MAX_REJECTS: &[Key] =
    &[key("max_rejects", Limit, "The rows that may be rejected before the day is refused.")];

const WHOLE_TABLE: &[Key] = &[
    key("control", Table(&CONTROL), "Where the count and the sums are that the input must match."),
    key("min_rows", Limit, "The fewest rows to accept: a count, or a share of the usual."),
    key("max_rows", Limit, "The most rows to accept: a count, or a share of the usual."),
    ORDER_BY,
    key(
        "operation",
        Either(&[Text, Table(&OPERATION)]),
        "The input column that marks inserts, updates and deletes.",
    ),
];

const WHOLE_DIMENSION: &[Key] = &[
    key("mode", Choice(&DIMENSION_MODES), "Whether the input holds every member, or only some."),
    key("max_deleted", Limit, "The most members that one day may take away."),
];

const WHOLE_FACT: &[Key] = &[
    key("mode", Choice(&FACT_MODES), "Whether the input replaces its day, or changes rows by key."),
    key("late_days", Number(DAY_COUNT), "How many days before its file a changed row may be."),
];

/// Any but the first of a table's sources.
pub const OF_LATER: Keys =
    Keys { title: "later_source", groups: &[FILES, VALUES, QUERY, INPUT, MAX_REJECTS] };
pub const OF_DIMENSION: Keys = Keys {
    title: "dimension_source",
    groups: &[FILES, VALUES, QUERY, INPUT, MAX_REJECTS, WHOLE_TABLE, WHOLE_DIMENSION],
};
pub const OF_FACT: Keys = Keys {
    title: "fact_source",
    groups: &[FILES, VALUES, QUERY, INPUT, MAX_REJECTS, WHOLE_TABLE, WHOLE_FACT],
};
/// That of a staging input or a map.
pub const OF_HELPER: Keys = Keys { title: "plain_source", groups: &[FILES, VALUES, QUERY, INPUT] };

pub const OPERATION: Keys = Keys {
    title: "operation",
    groups: &[&[
        required("from", NAMES, "The input column that holds the marks."),
        key("insert", Items(&Scalar), "The marks of an insert."),
        key("update", Items(&Scalar), "The marks of an update."),
        key("delete", Items(&Scalar), "The marks of a delete."),
    ]],
};

const CONTROL_DATE: &[Key] = &[key("date", Text, "The control file's column that holds the day.")];
const TOTALS: &[Key] = &[
    key("rows", Text, "The control's column that holds the count of rows."),
    key("sums", Named(&Text), "For a column of the table, the control's column that holds its sum."),
];

const CONTROL: Keys = Keys { title: "control", groups: &[FILES, VALUES, CONTROL_DATE, QUERY, TOTALS] };
pub const CONTROL_FILE: Keys = Keys { groups: &[FILES, VALUES, CONTROL_DATE, TOTALS], ..CONTROL };
pub const CONTROL_QUERY: Keys = Keys { groups: &[QUERY, TOTALS], ..CONTROL };
