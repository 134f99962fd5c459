//! The keys of a column, a lookup, a check and an index.

use chrono::NaiveDate;
use schemars::{Schema, SchemaGenerator, json_schema};

use super::values::{DateFormats, InputName, InputNames, define, reference};
use crate::error::Result;
use crate::model::document::{FromToml, Items, Node, Number, OrTable, Scalar, Table, choices, keys};
use crate::model::{Case, ColumnType, DateStyle, Missing, Unmapped, Variables};

keys! {
    pub struct DateKeys as "dates" {
        optional {
            /// How dates are written, such as "%d/%m/%Y", or a list of such formats.
            date_format: DateFormats,
            /// The first year that a year of two digits may stand for.
            century_starts: Number<1000, 9900>,
        }
    }
}

impl DateKeys {
    pub fn style(&self) -> DateStyle {
        DateStyle {
            formats: self.date_format.value().map(|formats| formats.0).unwrap_or_default(),
            century_starts: self.century_starts.value().map(|year| year.0),
        }
    }
}

keys! {
    pub struct TypeKeys as "type" {
        include { dates: DateKeys }
        required {
            /// Such as int, decimal(12,2), varchar(60) or date.
            r#type: ColumnType = "\"varchar(60)\"",
        }
    }
}

keys! {
    pub struct ColumnKeys as "column" {
        include { typed: TypeKeys }
        optional {
            /// The input column to read, its names over time, or the parts of a map's code.
            from: Items<InputNames>,
            /// The first day whose input must have the column.
            since: NaiveDate,
            /// Whether a NULL rejects its row.
            required: bool,
            /// The value in place of a NULL.
            default: Scalar,
            /// Whether spaces at the ends are removed.
            trim: bool,
            /// The case to put text in.
            case: Case,
            /// The name of a map, or codes with their values.
            map: OrTable<String, Codes>,
            /// What becomes of a code that the map lacks.
            unmapped: Unmapped,
            /// A formula that computes the column.
            value: Scalar,
            /// False for a column that only serves formulas and lookups.
            store: bool,
        }
    }
}

choices!(Case, [("upper", Case::Upper), ("lower", Case::Lower)]);
choices!(Unmapped, [("reject", Unmapped::Reject), ("keep", Unmapped::Keep), ("null", Unmapped::Null)]);

keys! {
    pub struct DimensionColumnKeys as "dimension_column" {
        include { column: ColumnKeys }
        optional {
            /// 1 overwrites, 2 makes a version, 3 keeps the value before.
            scd: ColumnScd,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnScd {
    Type1,
    Type2,
    Type3,
}

choices!(ColumnScd, [("1", ColumnScd::Type1), ("2", ColumnScd::Type2), ("3", ColumnScd::Type3)]);

keys! {
    pub struct LookupKeys as "lookup" {
        required {
            /// The dimension whose surrogate key the column holds.
            lookup: String = "\"dim_customer\"",
        }
        optional {
            /// An input column for each column of the dimension's key.
            on: Items<InputName>,
            /// What becomes of a row whose member is not there.
            missing: Missing,
        }
    }
}

choices!(Missing, [("reject", Missing::Reject), ("unknown", Missing::Unknown), ("infer", Missing::Infer)]);

/// A fact's column is a lookup if it has any of a lookup's keys.
#[derive(Clone)]
pub enum FactColumn {
    Plain(OrTable<ColumnType, ColumnKeys>),
    Lookup(Box<LookupKeys>),
}

impl FromToml for FactColumn {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let lookup_keys = LookupKeys::names();
        if node.find_entry(|key| lookup_keys.contains(&key)).is_some() {
            Ok(Self::Lookup(Box::new(LookupKeys::from_toml(node, variables)?)))
        } else {
            Ok(Self::Plain(OrTable::from_toml(node, variables)?))
        }
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        // The reader asks for `on` only once it knows the dimension, so that its error can show that one's key.
        let lookup = json_schema!({ "allOf": [LookupKeys::schema(generator)], "required": ["on"] });
        json_schema!({ "anyOf": [ColumnType::schema(generator), ColumnKeys::schema(generator), lookup] })
    }
}

/// The codes of a map, each as its parts and its value. A code of several parts is written as tables within tables.
#[derive(Clone)]
pub struct Codes(pub Vec<(Vec<String>, String)>);

impl FromToml for Codes {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let mut codes = Vec::new();
        for entry in node.entries()? {
            let first_part = entry.key().to_owned();
            if entry.is_table() {
                for (mut parts, value) in Self::from_toml(entry, variables)?.0 {
                    parts.insert(0, first_part.clone());
                    codes.push((parts, value));
                }
            } else {
                codes.push((vec![first_part], entry.scalar(variables)?));
            }
        }
        Ok(Self(codes))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let value = json_schema!({ "anyOf": [Scalar::schema(generator), reference("codes")] });
        define(generator, "codes", json_schema!({ "type": "object", "additionalProperties": value }))
    }
}

keys! {
    pub struct OrderKeys as "order" {
        include { typed: TypeKeys }
        required {
            /// An input column that is not stored.
            from: InputNames = "\"changed_at\"",
        }
    }
}

keys! {
    pub struct CheckKeys as "check" {
        required {
            /// A condition on one row, such as "amount >= 0".
            rule: Scalar = "\"amount >= 0\"",
        }
        optional {
            /// What the output calls it.
            name: String,
            /// Whether a row that fails is rejected, or only counted.
            severity: Severity,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Reject,
    Warn,
}

choices!(Severity, [("reject", Severity::Reject), ("warn", Severity::Warn)]);

keys! {
    pub struct IndexKeys as "index" {
        required {
            /// Its columns, in order.
            columns: Items<String> = "[\"customer_sk\"]",
        }
        optional {
            /// Whether it is a bitmap index, where the server has those.
            bitmap: bool,
        }
    }
}

/// A list of indexes. Each is a list of columns or a table, and a single table may stand for the list.
#[derive(Clone)]
pub struct Indexes(pub Items<OrTable<Items<String>, IndexKeys>>);

impl FromToml for Indexes {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        // A list such as ["a", "b"] could mean one index or two.
        if let Some(name) = node.items().iter().find(|index| !index.is_list() && !index.is_table()) {
            let help = "write indexes = [[\"a\"], [\"b\", \"c\"]]";
            return Err(name.error("each index is a list of columns", help));
        }
        Items::from_toml(node, variables).map(Self)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let table = IndexKeys::schema(generator);
        let index =
            json_schema!({ "anyOf": [{ "type": "array", "items": String::schema(generator) }, table] });
        json_schema!({ "anyOf": [{ "type": "array", "items": index }, table] })
    }
}
