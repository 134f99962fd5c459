//! The keys of a column, a lookup, a check and an index.

use std::ops::RangeInclusive;

use super::Shape::{self, Choice, Codes, ColumnType, Either, Items, List, Number, Scalar, Table, Text};
use super::{FLAG, Key, Keys, NAMES, key, required};
use crate::model::{Case, Missing, Unmapped};

pub const CASES: [(&str, Case); 2] = [("upper", Case::Upper), ("lower", Case::Lower)];
pub const UNMAPPED: [(&str, Unmapped); 3] =
    [("reject", Unmapped::Reject), ("keep", Unmapped::Keep), ("null", Unmapped::Null)];
pub const SCD_TYPES: [(&str, u8); 3] = [("1", 1), ("2", 2), ("3", 3)];
pub const MISSING: [(&str, Missing); 3] =
    [("reject", Missing::Reject), ("unknown", Missing::Unknown), ("infer", Missing::Infer)];
/// Whether it rejects.
pub const SEVERITIES: [(&str, bool); 2] = [("reject", true), ("warn", false)];

const TYPE: Key = required("type", ColumnType, "Such as int, decimal(12,2), varchar(60) or date.");
pub(super) const DATE_FORMAT: Key =
    key("date_format", NAMES, "How dates are written, such as \"%d/%m/%Y\", or a list of such formats.");
pub const CENTURIES: RangeInclusive<u32> = 1000..=9900;
pub(super) const CENTURY: Key =
    key("century_starts", Number(CENTURIES), "The first year that a year of two digits may stand for.");

const FIELD: &[Key] = &[
    TYPE,
    key(
        "from",
        Items(&NAMES),
        "The input column to read, its names over time, or the parts of a map's code.",
    ),
    key("since", Scalar, "The first day whose input must have the column."),
    key("required", FLAG, "Whether a NULL rejects its row."),
    DATE_FORMAT,
    CENTURY,
    key("default", Scalar, "The value in place of a NULL."),
    key("trim", FLAG, "Whether spaces at the ends are removed."),
    key("case", Choice(&CASES), "The case to put text in."),
    key("map", Either(&[Text, Codes]), "The name of a map, or codes with their values."),
    key("unmapped", Choice(&UNMAPPED), "What becomes of a code that the map lacks."),
    key("value", Scalar, "A formula that computes the column."),
    key("store", FLAG, "False for a column that only serves formulas and lookups."),
];

pub const PLAIN: Keys = Keys { title: "column", groups: &[FIELD] };

pub const OF_DIMENSION: Keys = Keys {
    title: "dimension_column",
    groups: &[
        FIELD,
        &[key("scd", Choice(&SCD_TYPES), "1 overwrites, 2 makes a version, 3 keeps the value before.")],
    ],
};

pub const LOOKUP: Keys = Keys {
    title: "lookup",
    groups: &[&[
        required("lookup", Text, "The dimension whose surrogate key the column holds."),
        required("on", NAMES, "An input column for each column of the dimension's key."),
        key("missing", Choice(&MISSING), "What becomes of a row whose member is not there."),
    ]],
};

pub const ORDER: Keys = Keys {
    title: "order",
    groups: &[&[required("from", NAMES, "An input column that is not stored."), TYPE, DATE_FORMAT, CENTURY]],
};

pub(super) const ORDER_BY: Key = key(
    "order_by",
    Either(&[Text, Table(&ORDER)]),
    "Of the rows that share a key, the highest in this column counts.",
);

pub const CHECK: Keys = Keys {
    title: "check",
    groups: &[&[
        key("name", Text, "What the output calls it."),
        required("rule", Scalar, "A condition on one row, such as \"amount >= 0\"."),
        key("severity", Choice(&SEVERITIES), "Whether a row that fails is rejected, or only counted."),
    ]],
};

pub(super) const CHECKS: Key = key("checks", Items(&Table(&CHECK)), "Rules for each row.");

pub const INDEX: Keys = Keys {
    title: "index",
    groups: &[&[
        required("columns", NAMES, "Its columns, in order."),
        key("bitmap", FLAG, "Whether it is a bitmap index, where the server has those."),
    ]],
};

const INDEX_LIST: Shape = List(&Either(&[List(&Text), Table(&INDEX)]));
pub(super) const INDEXES: Key =
    key("indexes", Either(&[INDEX_LIST, Table(&INDEX)]), "The indexes, each a list of columns.");
