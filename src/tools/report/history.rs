//! A load's past, in the one form that the journal, a benchmark and a user's own figures all take.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::Serialize;

use crate::model::{Age, DateRange};

#[derive(Clone, Default)]
pub struct History {
    pub name: String,
    /// The nights in the order of their days, of which none comes twice.
    pub nights: Vec<Night>,
    pub left_out: Vec<LeftOut>,
    pub stocks: Vec<Stock>,
}

/// The first load of a business day, on its own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Night {
    pub day: NaiveDate,
    /// The night's time, without the waits for locks.
    pub seconds: f64,
    pub lock_wait_seconds: f64,
    pub input_rows: u64,
    /// The rows that the tables held before the night.
    pub history_rows: u64,
    pub peak_memory_bytes: Option<u64>,
    #[serde(skip)]
    pub steps: BTreeMap<StepId, f64>,
    /// The rows that were written, by table.
    #[serde(skip)]
    pub written: BTreeMap<String, Written>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct StepId {
    /// The table's name, which is empty for a step of the whole warehouse.
    pub table: String,
    pub step: String,
}

/// The rows that a night put in a table's stage, and those that it changed within a transaction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub staged: u64,
    pub in_transaction: u64,
}

/// A run that says nothing of how long a night takes.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    #[serde(flatten)]
    pub days: DateRange,
    pub seconds: f64,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    FirstLoad,
    Backfill,
    Rerun,
    Failed,
    RolledBack,
    OtherStrategy,
}

/// Rows of one table, by the day that brought them. A dimension has one for its members and one for their versions.
#[derive(Clone, Default)]
pub struct Stock {
    pub table: String,
    pub added: BTreeMap<NaiveDate, u64>,
    /// The rows that came all at once, and so belong to no day's pace.
    pub opening: u64,
    pub can_expire: bool,
    pub retention: Option<Age>,
}

impl Stock {
    pub fn rows(&self) -> u64 {
        self.opening + self.added.values().sum::<u64>()
    }
}

impl History {
    pub fn latest(&self) -> Option<NaiveDate> {
        let stocked = self.stocks.iter().filter_map(|stock| stock.added.keys().next_back().copied());
        stocked.chain(self.nights.last().map(|night| night.day)).max()
    }

    /// What was known at the end of `days`, without the nights before their start.
    pub fn within(&self, days: DateRange) -> Self {
        let mut history = self.clone();
        history.nights.retain(|night| days.contains(night.day));
        history.left_out.retain(|run| days.overlap(run.days).is_some());
        history.stocks.iter_mut().for_each(|stock| stock.added.retain(|day, _| *day < days.end));
        history
    }
}
