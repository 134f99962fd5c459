//! The warehouse file and strategies, parsed into checked types.

mod calendar;
mod column_type;
mod document;
mod measure;
mod path_template;
mod read;
mod rows;
mod source;
mod strategy;
mod value;
mod zone;

pub use calendar::{Days, FIRST_DAY, OPEN, PARKED, Period, Span, parse_business_day};
pub use column_type::ColumnType;
pub use document::{Variables, advice, closest, read_bytes, read_text, read_text_up_to};
pub use measure::{Expr, Function, Measure, Operator};
pub use path_template::PathTemplate;
pub use read::Selection;
pub use rows::{Rows, Size, pack, packed_int, prefix, unpack};
pub use source::{Control, Field, Limit, Secret, Source, Totals};
pub use strategy::{Overrides, Physical, Place, Publishing, Scope, SnapshotGuard, Strategy, parse_memory};
pub use value::{Misfit, Value, exact_number};
pub use zone::Zone;

use crate::error::Result;

/// Starts the name of every table and column that flatload adds.
pub const OWN_PREFIX: &str = "flatload_";
pub const VALID_FROM: &str = "valid_from";
pub const VALID_TO: &str = "valid_to";
/// The surrogate key of the member that stands in for missing ones.
pub const UNKNOWN_KEY: i64 = -1;

#[derive(Debug)]
pub struct Warehouse {
    /// An unset variable in the URL is an error only for a command that uses this URL.
    pub url: Option<Result<String>>,
    /// The tables' owner, where that is not the user or the URL's database.
    pub schema: Option<String>,
    pub timezone: Zone,
    pub strategy: Option<String>,
    /// How many runs can be undone.
    pub rollback_depth: u32,
    /// How many rejected rows of one table and day are stored.
    pub keep_rejects: u32,
    pub dimensions: Vec<Dimension>,
    pub facts: Vec<Fact>,
}

impl Warehouse {
    /// Changes with whatever could make the same input give other rows.
    pub fn fingerprint(&self) -> String {
        blake3::hash(format!("{:?}", (self.timezone, &self.dimensions, &self.facts)).as_bytes()).to_string()
    }

    /// Each table that has input.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Source)> + Clone {
        let dimensions = self.dimensions.iter().map(|dimension| (dimension.name.as_str(), &dimension.source));
        dimensions.chain(self.facts.iter().map(|fact| (fact.name.as_str(), &fact.source)))
    }

    /// An undated dimension is applied once for each command, so no day of it is ever missing.
    pub fn is_daily(&self, table: &str) -> bool {
        !self.dimensions.iter().any(|dimension| dimension.name == table && !dimension.source.path.is_dated())
    }

    /// Dimensions first, then each fact followed by its aggregates.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        let dimensions = self.dimensions.iter().map(|dimension| dimension.name.as_str());
        dimensions.chain(self.facts.iter().flat_map(Fact::table_names))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    pub nullable: bool,
}

impl Column {
    pub fn new(name: &str, kind: ColumnType) -> Self {
        Self { name: name.to_owned(), kind, nullable: false }
    }

    pub fn nullable(name: &str, kind: ColumnType) -> Self {
        Self { nullable: true, ..Self::new(name, kind) }
    }
}

#[derive(Debug)]
pub struct Dimension {
    pub name: String,
    /// Its fields are the dimension's columns, in the same order.
    pub source: Source,
    pub mode: Mode,
    /// How many of the current members one snapshot may close.
    pub max_deleted: Option<Limit>,
    pub history: History,
    pub surrogate_key: String,
    pub columns: Vec<Column>,
    /// Whether a lookup falls back to the unknown member.
    pub needs_unknown: bool,
}

impl Dimension {
    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.source.key.iter().map(|&position| &self.columns[position])
    }

    pub fn is_versioned(&self) -> bool {
        self.history != History::Overwrite
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Snapshot,
    Changes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// Type 1.
    Overwrite,
    /// Type 2, with closed versions in partitions of this size.
    Versions(Period),
}

#[derive(Debug)]
pub struct Fact {
    pub name: String,
    pub source: Source,
    pub columns: Vec<Column>,
    /// Where each column's value comes from, in the order of `columns`.
    pub origins: Vec<Origin>,
    /// Positions in `columns`, as is `key`.
    pub date: usize,
    pub key: Vec<usize>,
    pub partition: Period,
    pub indexes: Vec<DeclaredIndex>,
    pub aggregates: Vec<Aggregate>,
}

impl Fact {
    pub fn date_column(&self) -> &Column {
        &self.columns[self.date]
    }

    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        let aggregates = self.aggregates.iter().map(|aggregate| aggregate.name.as_str());
        std::iter::once(self.name.as_str()).chain(aggregates)
    }

    /// Each lookup, with the position of its column.
    pub fn lookups(&self) -> impl Iterator<Item = (usize, &Lookup)> + Clone {
        self.origins.iter().enumerate().filter_map(|(position, origin)| match origin {
            Origin::Lookup(lookup) => Some((position, lookup)),
            Origin::Field(_) => None,
        })
    }

    pub fn looks_up(&self, dimension: usize) -> bool {
        self.lookups().any(|(_, lookup)| lookup.dimension == dimension)
    }

    /// Positions of the columns whose exact sums are reconciled and journaled.
    pub fn summed_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&position| {
            matches!(self.origins[position], Origin::Field(_))
                && self.columns[position].kind.is_exact_number()
        })
    }
}

#[derive(Debug)]
pub enum Origin {
    /// A position in the source's fields.
    Field(usize),
    Lookup(Lookup),
}

#[derive(Debug)]
pub struct Lookup {
    /// A position in the warehouse's dimensions.
    pub dimension: usize,
    /// The source's fields that hold the natural key, in the order of the dimension's key.
    pub fields: Vec<usize>,
    pub missing: Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Reject,
    Unknown,
}

#[derive(Debug)]
pub struct DeclaredIndex {
    pub columns: Vec<String>,
    pub bitmap: bool,
}

#[derive(Debug)]
pub struct Aggregate {
    pub name: String,
    pub group_by: Vec<Column>,
    pub measures: Vec<Measure>,
}
