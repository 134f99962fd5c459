//! Makes adjacent partitions into fewer: the days of old months, or those of a dimension's closed versions.

use chrono::NaiveDate;

use super::state::{partitions_changed, read_state};
use crate::db::{Partition, Session, Table};
use crate::engine::partitions;
use crate::engine::partitions::forecast::Forecast;
use crate::engine::partitions::{Purpose, Regrouping, Withheld};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::{Period, Warehouse};
use crate::step::Step;

/// Some adjacent partitions, and those that take their place.
pub struct Merge {
    pub table: Table,
    pub parts: Vec<Partition>,
    pub into: Vec<Partition>,
    /// The step that does it where no snapshot has to be guarded.
    pub summary: Step,
    pub forecast: Forecast,
}

impl Merge {
    pub fn run(&self, executor: &Executor, main: &mut Session) -> Result<Withheld> {
        let state = read_state(main, &self.table)?;
        if !state.partitions.windows(self.parts.len()).any(|adjacent| adjacent == self.parts) {
            return Ok(Some(partitions_changed(&self.table.name)));
        }
        let regrouping = Regrouping {
            table: &self.table,
            state: &state,
            parts: &self.parts,
            into: &self.into,
            step: &self.summary,
            purpose: Purpose::Upkeep,
        };
        partitions::regroup(executor, main, regrouping)
    }
}

/// The months before the returned day are old enough to be merged. A day that changes can still reach keeps its own
/// partition.
pub fn first_unmerged_day(
    warehouse: &Warehouse,
    table: &str,
    today: NaiveDate,
    latest: NaiveDate,
) -> NaiveDate {
    let late_days = warehouse.fact_of(table).and_then(|fact| fact.late_days).unwrap_or(0);
    let by_age = today - chrono::Days::new(warehouse.merge_after_days.into());
    let by_changes = latest - chrono::Days::new(late_days.into());
    Period::Month.around(by_age.min(by_changes)).start
}
