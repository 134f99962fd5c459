//! Aggregates: what each means in terms of its fact, and what it is computed from.

use super::{Column, Measure, Period, Retention};

#[derive(Debug)]
pub struct Aggregate {
    /// This is the table's name. Where there is a `view`, that has the declared name, and the table an internal one.
    pub name: String,
    pub period: Period,
    pub partition: Period,
    pub group_by: Vec<Column>,
    /// These columns of `group_by` are type 2 attributes of a dimension, which are reached through a lookup.
    pub attributes: Vec<Attribute>,
    /// The measures refer to the fact's columns, even where the aggregate is built on another aggregate.
    pub measures: Vec<Measure>,
    /// This is present where the aggregate is built on another aggregate.
    pub parent: Option<Derivation>,
    pub view: Option<AggregateView>,
    pub retention: Option<Retention>,
}

impl Aggregate {
    /// Returns the name that the warehouse file gives the aggregate.
    pub fn declared_name(&self) -> &str {
        self.view.as_ref().map_or(&self.name, |view| &view.name)
    }

    /// Tells whether the aggregate can be computed from a day's staged facts alone, before those are published.
    pub fn is_staged(&self) -> bool {
        self.period == Period::Day && self.parent.is_none() && self.attributes.is_empty()
    }
}

/// A dimension's column, reached through a lookup column.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub lookup: String,
    /// This is a position in the warehouse's dimensions.
    pub dimension: usize,
}

/// How rows are computed from those of an aggregate's table.
#[derive(Debug)]
pub struct Derivation {
    pub table: String,
    /// The table lacks these groups and has their lookup columns, so they are joined from their dimensions.
    pub attributes: Vec<Attribute>,
    /// These measures refer to the columns of `table`.
    pub measures: Vec<Measure>,
}

/// A view that serves an aggregate which is grouped by a type 1 or 3 attribute.
///
/// Overwriting one such attribute would regroup every period. So the table holds the surrogate key, and the view groups
/// by the attribute as it is now.
#[derive(Debug)]
pub struct AggregateView {
    pub name: String,
    pub group_by: Vec<Column>,
    pub derivation: Derivation,
}
