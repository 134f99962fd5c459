//! The warehouse file and strategies, parsed into checked types.

mod aggregate;
mod calendar;
mod column_limits;
mod column_type;
mod date_format;
mod day_template;
mod definition;
mod derived;
mod dimension;
mod document;
mod expression;
mod field;
mod formula;
mod graph;
mod input;
mod json_schema;
mod keys;
mod measure;
mod moment;
mod named_days;
mod path_template;
mod read;
mod retention;
mod rows;
mod source;
mod strategy;
pub mod user_sql;
mod value;
mod versions;
mod zone;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use aggregate::{Aggregate, AggregateView, Attribute, Derivation};
pub use calendar::{DateRange, Days, FIRST_DAY, OPEN, PARKED, Period, parse_business_day};
use chrono::NaiveDate;
pub use column_limits::ColumnLimits;
pub use column_type::{ColumnType, MAX_PRECISION};
pub use date_format::{CENTURY_STARTS, DateFormat, DateStyle, Written};
pub use day_template::DayTemplate;
pub use definition::Definition;
pub use derived::Read;
pub use dimension::{Dimension, History, Treatment};
pub use document::{UNCHOSEN, Variables, advice, closest, read_bytes, read_text, read_text_up_to};
pub use expression::{Builtin, Comparison, Datum, Expr, Kind, Operator};
pub use field::{
    Case, Check, CodeMap, Derived, Field, MapEntries, Tidying, Unmapped, are_alike, folded, spellings,
};
pub use formula::{FieldRef, Formula, Operands};
pub use graph::{Graph, TableSet};
pub use input::{
    Calendar, Compression, Constant, Files, Format, Input, StagingInput, Supply, Take, UserQuery, Wanted,
};
pub use json_schema::json_schema;
pub use measure::{Function, Measure};
pub use moment::{Moment, Pass};
pub use named_days::{NamedDay, NamedPeriod};
pub use path_template::{PathTemplate, Pick, is_url};
pub use read::Selection;
pub use retention::{Age, Retention};
pub use rows::{Rows, Size, pack, packed_int, prefix, unpack};
pub use source::{Control, Limit, Marking, Operation, Secret, Source, Totals};
pub use strategy::{
    Applying, Overrides, Physical, Place, Portion, Publishing, Scope, SnapshotGuard, Strategy, parse_memory,
};
pub use value::{Misfit, Value, exact_number};
pub use versions::{CurrentFlag, Versions};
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
    /// How many days after its end a month's daily partitions are merged.
    pub merge_after_days: u32,
    /// How long rejects are kept, and what `replay` needs. None is for ever.
    pub retain_rejects: Option<Age>,
    pub retain_undo: Option<Age>,
    pub staging: Vec<Arc<StagingInput>>,
    pub dimensions: Vec<Dimension>,
    pub facts: Vec<Fact>,
    /// Which table is derived from which.
    pub reads: Vec<Read>,
    /// The statements to run once a table's day is published, by the name of the table.
    pub after_load: BTreeMap<String, Vec<String>>,
}

impl Warehouse {
    /// The last day that may be loaded. A sender east of the warehouse's time zone is in it already.
    pub fn tomorrow(&self) -> NaiveDate {
        DateRange::day(self.timezone.today()).end
    }

    /// Each table that has input.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Source)> + Clone {
        let dimensions = self.dimensions.iter().map(|dimension| (dimension.name.as_str(), &dimension.source));
        dimensions.chain(self.facts.iter().map(|fact| (fact.name.as_str(), &fact.source)))
    }

    pub fn dimension_of(&self, table: &str) -> Option<&Dimension> {
        self.dimensions.iter().find(|dimension| dimension.name == table)
    }

    pub fn source_of(&self, table: &str) -> Option<&Source> {
        self.sources().find(|(name, _)| *name == table).map(|(_, source)| source)
    }

    /// Each table or staging input whose rows can be rejected.
    pub fn judged_names(&self) -> impl Iterator<Item = &str> + Clone {
        let staging = self.staging.iter().map(|staged| staged.name.as_str());
        staging.chain(self.sources().map(|(table, _)| table))
    }

    /// The table with input that a table is loaded with: an aggregate's fact, or else the table itself.
    pub fn loaded_as<'a>(&'a self, table: &'a str) -> &'a str {
        self.fact_of(table).map_or(table, |fact| &fact.name)
    }

    /// An undated dimension is applied once for each command, a rollup has rows only where there are facts, and a staging
    /// input is read only for other tables. So no day of those is ever missing.
    pub fn is_daily(&self, table: &str) -> bool {
        !self.dimensions.iter().any(|dimension| dimension.name == table && !dimension.source.is_dated)
            && !self.is_rollup(table)
            && self.staging.iter().all(|staged| staged.name != table)
    }

    pub fn is_rollup(&self, table: &str) -> bool {
        self.facts.iter().flat_map(|fact| &fact.rollups).any(|rollup| rollup.name == table)
    }

    /// The fact that a table is, or is an aggregate of.
    pub fn fact_of(&self, table: &str) -> Option<&Fact> {
        self.facts.iter().find(|fact| fact.table_names().any(|name| name == table))
    }

    /// The days that one of a table's loads stands for.
    pub fn period_of(&self, table: &str) -> Period {
        let mut aggregates = self.facts.iter().flat_map(Fact::summaries);
        aggregates.find(|aggregate| aggregate.name == table).map_or(Period::Day, |aggregate| aggregate.period)
    }

    pub fn retention_of(&self, table: &str) -> Option<Retention> {
        let dimensions = self.dimensions.iter().map(|dimension| (&dimension.name, dimension.retention));
        let facts = self.facts.iter().map(|fact| (&fact.name, fact.retention));
        let aggregates = self.facts.iter().flat_map(Fact::summaries).map(|own| (&own.name, own.retention));
        dimensions.chain(facts).chain(aggregates).find(|(name, _)| *name == table)?.1
    }

    /// The name by which the warehouse file knows a table.
    pub fn declared_name<'a>(&'a self, table: &'a str) -> &'a str {
        let mut aggregates = self.facts.iter().flat_map(Fact::summaries);
        aggregates.find(|aggregate| aggregate.name == table).map_or(table, Aggregate::declared_name)
    }

    /// Whether only the loader can look up a dimension's keys, and no join in the server.
    pub fn needs_keys_in_loader(&self, dimension: usize) -> bool {
        self.dimensions[dimension].infers()
            || self.dimensions[dimension].key_formula.is_some()
            || self.facts.iter().any(|fact| fact.takes_changes() && fact.looks_up(dimension))
    }

    /// The tables whose loads say which days are loaded.
    pub fn loaded_tables(&self) -> impl Iterator<Item = &str> {
        self.table_names().filter(|table| !self.is_rollup(table))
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Snapshot,
    Changes,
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
    /// Those that are staged and published with the fact.
    pub aggregates: Vec<Aggregate>,
    /// The others, which are computed once it is published. Each comes after the one that it is built on.
    pub rollups: Vec<Aggregate>,
    /// Present where the input is changes: how many days before its file a row may be.
    pub late_days: Option<u32>,
    pub retention: Option<Retention>,
}

impl Fact {
    pub fn date_column(&self) -> &Column {
        &self.columns[self.date]
    }

    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.summaries().map(|aggregate| aggregate.name.as_str()))
    }

    /// All aggregates, each after the one that it is built on.
    pub fn summaries(&self) -> impl Iterator<Item = &Aggregate> + Clone {
        self.aggregates.iter().chain(&self.rollups)
    }

    /// The table that an aggregate is computed from.
    pub fn source_of<'a>(&'a self, aggregate: &'a Aggregate) -> &'a str {
        aggregate.parent.as_ref().map_or(&self.name, |parent| &parent.table)
    }

    pub fn takes_changes(&self) -> bool {
        self.late_days.is_some()
    }

    /// Whether one file holds all rows of many days.
    pub fn is_resent(&self) -> bool {
        !self.takes_changes() && !self.source.is_dated
    }

    pub fn infers(&self) -> bool {
        self.lookups().any(|(_, lookup)| lookup.missing == Missing::Infer)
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
    Infer,
}

#[derive(Debug)]
pub struct DeclaredIndex {
    pub columns: Vec<String>,
    pub bitmap: bool,
}
