//! Regroups the wide partitions of each dimension's closed versions.

use chrono::NaiveDate;

use super::planner::Planner;
use crate::commands::maintain::state::wide_partitions;
use crate::commands::maintain::widths::{Census, Widening};
use crate::db::{End, Filter, Partition, Table, tables};
use crate::error::Result;
use crate::model::{DateRange, FIRST_DAY, OPEN, Value};

impl Planner<'_, '_> {
    pub fn plan_closed_versions(&mut self) -> Result<()> {
        for table in self.executor.target.warehouse.dimensions.iter().map(tables::dimension) {
            let state = self.tables[&table.name].planned.clone();
            let (Some(closed), Some(versions)) = (wide_partitions(&table, &state), &table.versions) else {
                continue;
            };
            let after_latest = DateRange::day(versions.day_in_end(self.latest)).end;
            let Some(widening) = self.census(&table, closed, after_latest)?.widening() else { continue };
            let recent = closed[closed.len() - 1].clone();
            let is_oldest_kept = widening == Widening::AfterOldest && closed[0].end < Some(after_latest);
            let parts = closed[usize::from(is_oldest_kept)..].to_vec();
            let (into, why) = if widening == Widening::AllRecent {
                (
                    vec![recent],
                    "the closed versions fit into one partition, and a join probes each".to_owned(),
                )
            } else {
                let why = format!(
                    "the versions closed by {} get a wide partition, so that a join probes few and a load works in a \
                     small one",
                    self.latest
                );
                (vec![state.partition_ending(after_latest), recent], why)
            };
            self.plan_merge(&table.name, parts, into, why)?;
        }
        Ok(())
    }

    /// Only whole partitions expire, so the versions that end before the `cutoff` get one of their own.
    pub fn plan_parting_of_expired(&mut self, table: &Table, cutoff: NaiveDate) -> Result<()> {
        let state = &self.tables[&table.name].planned;
        if wide_partitions(table, state).is_none() {
            return Ok(());
        }
        let start = state.bound_before(cutoff).unwrap_or(FIRST_DAY);
        if self.count_ending(table, DateRange { start, end: cutoff })? == 0 {
            return Ok(());
        }
        self.plan_partitions(&table.name, vec![cutoff], "the expired versions share a partition with others")
    }

    /// Counts the versions that are kept, and end before `end`.
    fn census(&mut self, table: &Table, closed: &[Partition], end: NaiveDate) -> Result<Census> {
        let dated = &closed[..closed.len() - 1];
        let start = self.first_kept(&table.name);
        let [oldest_end, recent_start] = [dated.first(), dated.last()].map(|partition| {
            partition.and_then(|partition| partition.end).unwrap_or(start).max(start).min(end)
        });
        Ok(Census {
            dated: dated.len(),
            oldest: self.count_ending(table, DateRange { start, end: oldest_end })?,
            later: self.count_ending(table, DateRange { start: oldest_end, end: recent_start })?,
            recent: self.count_ending(table, DateRange { start: recent_start, end })?,
            current: self.count(table, table.ending(End::On(OPEN)).as_slice())?,
        })
    }

    /// The `days` are those that the table stores, as its partitions' bounds are.
    fn count_ending(&mut self, table: &Table, days: DateRange) -> Result<u64> {
        if days.start >= days.end {
            return Ok(0);
        }
        let column = table.history_column().expect("it has versions");
        let stored = |day| Value::Date(day).stored_as(column.kind);
        let mut filters = vec![Filter::Below(&column.name, stored(days.end))];
        // Not every type of column can be compared with the first day of all.
        if days.start > FIRST_DAY {
            filters.push(Filter::AtLeast(&column.name, stored(days.start)));
        }
        self.count(table, &filters)
    }

    fn count(&mut self, table: &Table, filters: &[Filter]) -> Result<u64> {
        let query = self.session.dialect().count_by(&table.name, &[], filters);
        Ok(self.session.integer(&query)?.unwrap_or(0).unsigned_abs())
    }
}
