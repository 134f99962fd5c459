//! The ways to publish a stage, and the rule that chooses between them.

use crate::model::{DateRange, Days, Publishing, Strategy};

/// What has been found out about a stage and its partition. It decides how the stage is published.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The number of rows in the stage.
    pub staged: u64,
    /// The number of rows that the loaded days had before.
    pub replaced: u64,
    /// The number of rows on the partition's other days, counted no further than it takes to choose.
    pub kept: u64,
    /// Whether the stage has its indexes and statistics already.
    pub is_indexed: bool,
    /// Whether the staged rows are ones that the table has had before.
    pub is_restored: bool,
    /// Whether the table has a constraint that only DML can check.
    pub needs_dml: bool,
    /// The table's other loaded days, where they are computed again too.
    pub other_days: Days,
    /// If the days could not be given a partition to themselves, this is all days of the partition that takes them.
    pub shared: Option<DateRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The stage and the partition change places, after the commit.
    Exchange,
    /// The rows are replaced by DELETE and INSERT, in the transaction that commits the batch.
    Replace,
    /// The server refreshes a view from the published facts. Its stage only gives the totals.
    Refresh,
}

/// The most rows of other days that are worth copying into a stage for an exchange. Copying and indexing a kept row costs
/// about half as much again as DML adds to a new one.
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
