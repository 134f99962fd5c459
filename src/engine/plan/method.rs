//! The ways to publish a stage, and the rule that chooses between them.

use crate::model::{DateRange, Days, Publishing, Strategy};

/// What decides how to publish.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub staged: u64,
    /// Rows that the loaded days had before.
    pub replaced: u64,
    /// Rows of the partition's other days, counted no further than it takes to choose.
    pub kept: u64,
    /// Whether the stage has its indexes and statistics already.
    pub is_indexed: bool,
    /// Whether the staged rows are ones that the table has had before.
    pub is_restored: bool,
    /// Whether the table has a constraint that only DML can check.
    pub needs_dml: bool,
    /// The table's other loaded days, where they are computed again too.
    pub other_days: Days,
    /// Present where the days could not be given a partition of their own: all days of the one that takes them.
    pub shared: Option<DateRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Exchange,
    /// DELETE and INSERT, in the transaction that commits the batch.
    Replace,
    /// The server refreshes a view from the published facts. Its stage only gives the totals.
    Refresh,
}

/// Copying and indexing a kept row costs about half as much again as DML adds to a new one.
pub(super) fn most_rows_kept(staged: u64) -> u64 {
    staged * 2 / 3
}

/// The method for a stage that could be exchanged, with the reason.
pub(super) fn preferred(strategy: &Strategy, found: &Found) -> (Method, &'static str) {
    match strategy.publish {
        Some(Publishing::Exchange) => (Method::Exchange, "the strategy says so"),
        Some(Publishing::InPlace) => (Method::Replace, "the strategy says so"),
        None if found.kept == 0 => (Method::Exchange, "the days are all that the partition holds"),
        None if found.kept <= most_rows_kept(found.staged) => (
            Method::Exchange,
            "the partition's other days hold at most two thirds as many rows as the new ones, so restaging is quicker",
        ),
        None => (
            Method::Replace,
            "the partition's other days hold over two thirds as many rows as the new ones, so DML is quicker",
        ),
    }
}
