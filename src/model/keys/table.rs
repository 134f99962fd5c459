//! The keys of dimensions, facts, aggregates, staging inputs and maps.

use std::ops::RangeInclusive;

use super::Shape::{self, Age, Choice, Codes, Either, Items, Named, Number, Scalar, Table, Text};
use super::column::{self, CHECKS, INDEXES, ORDER_BY};
use super::{FLAG, Key, Keys, NAMES, key, required, source};
use crate::model::{ColumnType, Period};

pub const SCD_TYPES: [(&str, u8); 2] = [("1", 1), ("2", 2)];
pub const VERSION_TYPES: [(&str, ColumnType); 3] =
    [("date", ColumnType::Date), ("timestamp", ColumnType::Timestamp), ("yyyymmdd", ColumnType::DayNumber)];
/// Whether it is inclusive.
pub const VERSION_ENDS: [(&str, bool); 2] = [("exclusive", false), ("inclusive", true)];
pub const MONTHS: RangeInclusive<u32> = 1..=12;
/// Whether it is named by its start.
pub const YEAR_NAMINGS: [(&str, bool); 2] = [("start", true), ("end", false)];

const PERIOD: Shape = Choice(&Period::NAMES);
const SOURCE: &str = "Where its rows come from: files or a query, or a list of such.";
const COLUMNS: &str = "Its columns by name, each a type or a table with one.";
const KEPT_FOR: Key = key("retention", Either(&[Age, Table(&RETENTION)]), "How long its rows are kept.");

pub const DIMENSION: Keys = Keys {
    title: "dimension",
    groups: &[&[
        key("source", Items(&Table(&source::OF_DIMENSION)), SOURCE),
        key("calendar", Table(&CALENDAR), "Makes a row for each day, in place of a source."),
        key("key", NAMES, "The columns of the natural key."),
        key(
            "surrogate_key",
            Either(&[Text, Table(&SURROGATE_KEY)]),
            "The name of the key that flatload adds.",
        ),
        key("scd", Choice(&SCD_TYPES), "1 overwrites a changed member, and 2 keeps its versions."),
        key("versions", Table(&VERSIONS), "The columns that say when a version is valid."),
        key("partition", PERIOD, "The period of one partition of closed versions."),
        key("columns", Named(&Either(&[Shape::ColumnType, Table(&column::OF_DIMENSION)])), COLUMNS),
        CHECKS,
        ORDER_BY,
        key("current_view", Text, "The name of a view of the members as they are now."),
        KEPT_FOR,
    ]],
};

pub const FACT: Keys = Keys {
    title: "fact",
    groups: &[&[
        required("source", Items(&Table(&source::OF_FACT)), SOURCE),
        required("date", Text, "The column that gives a row its business day."),
        key("partition", PERIOD, "The period of one partition."),
        key("key", NAMES, "The columns that are unique within a day."),
        INDEXES,
        required(
            "columns",
            Named(&Either(&[Shape::ColumnType, Table(&column::PLAIN), Table(&column::LOOKUP)])),
            "Its columns by name, each a type, a table with one, or a lookup.",
        ),
        CHECKS,
        ORDER_BY,
        KEPT_FOR,
    ]],
};

pub const AGGREGATE: Keys = Keys {
    title: "aggregate",
    groups: &[&[
        required("from", Text, "The fact or the aggregate that it sums up."),
        key("group_by", NAMES, "Columns of the fact, or attributes such as customer_sk.city."),
        required("measures", Named(&Text), "Its measures by name, such as revenue = \"sum(amount)\"."),
        key("period", PERIOD, "The days that one row covers."),
        KEPT_FOR,
    ]],
};

pub const STAGING: Keys = Keys {
    title: "staging",
    groups: &[&[
        required("source", Items(&Table(&source::OF_HELPER)), SOURCE),
        required("columns", Named(&Either(&[Shape::ColumnType, Table(&column::PLAIN)])), COLUMNS),
        key("key", NAMES, "The columns that are unique."),
        INDEXES,
        ORDER_BY,
    ]],
};

pub const MAP: Keys = Keys {
    title: "map",
    groups: &[&[
        key("codes", Codes, "The codes with their values, in place of a source."),
        key("source", Items(&Table(&source::OF_HELPER)), SOURCE),
        key("from", NAMES, "The source's columns that hold the code."),
        key("to", Text, "The source's column that holds the value."),
    ]],
};

pub const RETENTION: Keys = Keys {
    title: "retention",
    groups: &[&[
        required("keep", Age, "Such as \"13 months\"."),
        key("archive", FLAG, "Whether expired partitions become tables of their own, and are not dropped."),
    ]],
};

pub const SURROGATE_KEY: Keys = Keys {
    title: "surrogate_key",
    groups: &[&[
        required("name", Text, "The column's name."),
        key("value", Text, "A formula that computes it from the natural key."),
        key("sequence", Text, "The sequence to draw it from."),
    ]],
};

pub const CALENDAR: Keys = Keys {
    title: "calendar",
    groups: &[&[
        required("from", Scalar, "The first day."),
        required("to", Scalar, "The last day."),
        key("fiscal_year_starts", Number(MONTHS), "The first month of the fiscal year."),
        key(
            "fiscal_year_named_by",
            Choice(&YEAR_NAMINGS),
            "Which calendar year gives a fiscal year its number.",
        ),
    ]],
};

pub const VERSIONS: Keys = Keys {
    title: "versions",
    groups: &[&[
        key("from", Text, "The column of a version's start."),
        key("to", Text, "The column of a version's end."),
        key("type", Choice(&VERSION_TYPES), "The type of those two."),
        key("end", Choice(&VERSION_ENDS), "Whether a version is still valid at its end."),
        key("open", Scalar, "The end of a current version: a far day, or \"null\"."),
        key("current", Table(&CURRENT_FLAG), "A column that marks the current version."),
    ]],
};

pub const CURRENT_FLAG: Keys = Keys {
    title: "current_flag",
    groups: &[&[
        required("column", Text, "Its name."),
        key("type", Shape::ColumnType, "Its type."),
        key("yes", Scalar, "Its value in a current version."),
        key("no", Scalar, "Its value in a closed version."),
    ]],
};
