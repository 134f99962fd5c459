//! Decides which months have their daily partitions merged.

use chrono::{Datelike, NaiveDate};

use super::planner::Planner;
use crate::commands::maintain::action::Action;
use crate::commands::maintain::merging::{Merge, first_unmerged_day};
use crate::commands::maintain::state::has_daily_partitions;
use crate::db::{Partition, Table, TableState, tables};
use crate::engine::partitions::guard;
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, Period};
use crate::step::{Step, StepName};

impl Planner<'_, '_> {
    pub fn plan_merges(&mut self) -> Result<()> {
        if !self.session.dialect().capabilities().merges_partitions {
            return Ok(());
        }
        let warehouse = self.executor.target.warehouse;
        for table in tables::all(warehouse).into_iter().filter(has_daily_partitions) {
            let end = first_unmerged_day(warehouse, &table.name, self.today, self.latest);
            self.plan_table_merges(&table, DateRange { start: self.first_kept(&table.name), end })?;
        }
        Ok(())
    }

    fn plan_table_merges(&mut self, table: &Table, days: DateRange) -> Result<()> {
        let target = self.executor.target;
        let months = unmerged_months(&self.tables[&table.name].planned, days);
        if months.is_empty() {
            return Ok(());
        }
        match guard::require_no_replicas(target, self.session, "partitions were merged") {
            Err(refusal) if refusal.kind == ErrorKind::Refused => {
                self.actions.push(Action::RefuseMerges(refusal));
                return Ok(());
            }
            outcome => outcome?,
        }
        let ends: Vec<_> = months.iter().map(|month| month.end).collect();
        self.plan_partitions(
            &table.name,
            ends.clone(),
            "a month whose last day has none needs one to end with it",
        )?;
        let state = self.tables[&table.name].planned.clone();
        // If those partitions are refused, the action that was to make them reports it.
        if ends.iter().any(|end| state.bound_before(*end) != Some(*end)) {
            return Ok(());
        }
        // Each statement goes through all the table's partitions, so one statement takes up to a year of months.
        for adjacent in months.chunk_by(|a, b| a.end == b.start && a.start.year() == b.start.year()) {
            let span = DateRange { start: adjacent[0].start, end: adjacent[adjacent.len() - 1].end };
            let days: Vec<_> = partitions_ending_in(&state, span).cloned().collect();
            let months = adjacent.iter().map(|month| Partition::merged(*month)).collect();
            let why = format!(
                "the {} of {span} become one for each month, which keeps the exchange quick",
                days.len()
            );
            self.plan_merge(&table.name, days, months, why)?;
        }
        Ok(())
    }

    pub fn plan_merge(
        &mut self,
        name: &str,
        parts: Vec<Partition>,
        into: Vec<Partition>,
        why: String,
    ) -> Result<()> {
        let planned = &self.tables[name];
        let sql = self.session.dialect().merge_partitions(name, &planned.planned, &parts, &into);
        let summary = Step::new(name, StepName::MergePartitions, why, sql);
        let forecast = planned.regroup(self.executor.target, self.session, &parts, &into, &summary)?;
        let merge = Merge { table: planned.table.clone(), parts, into, summary, forecast };
        self.actions.push(Action::Merge(Box::new(merge)));
        Ok(())
    }
}

fn last_day(partition: &Partition) -> Option<NaiveDate> {
    partition.end?.pred_opt()
}

fn partitions_ending_in(state: &TableState, days: DateRange) -> impl Iterator<Item = &Partition> {
    state.partitions.iter().filter(move |partition| last_day(partition).is_some_and(|day| days.contains(day)))
}

/// The months that have several partitions among the `days`, all of which flatload has made.
fn unmerged_months(state: &TableState, days: DateRange) -> Vec<DateRange> {
    let last_days: Vec<_> = partitions_ending_in(state, days).filter_map(last_day).collect();
    let may_merge = |month: &DateRange| {
        // In a table that someone else has laid out, no partition is split to make one end with the month.
        let ends_with_month =
            state.partition_holding(month.last()).is_some_and(|last| last.end == Some(month.end));
        partitions_ending_in(state, *month).all(Partition::has_own_name)
            && (state.has_own_layout() || ends_with_month)
    };
    last_days
        .chunk_by(|a, b| Period::Month.around(*a) == Period::Month.around(*b))
        .filter(|of_month| of_month.len() > 1)
        .map(|of_month| Period::Month.around(of_month[0]))
        .filter(may_merge)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FIRST_DAY;

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    fn with_days(first: Partition, days: &[&str]) -> TableState {
        let dated = days.iter().map(|text| Partition::ending(DateRange::day(day(text)).end));
        TableState { partitions: [first].into_iter().chain(dated).collect(), ..TableState::default() }
    }

    const DAYS: [&str; 5] = ["2024-01-10", "2024-01-20", "2024-02-10", "2024-02-29", "2024-03-05"];

    #[test]
    fn a_month_is_merged_only_if_expiry_leaves_it_several_partitions() {
        let state = with_days(Partition { name: "p_floor".into(), end: Some(FIRST_DAY) }, &DAYS);
        let starts = |kept_from| {
            let months = unmerged_months(&state, DateRange { start: kept_from, end: day("2024-04-01") });
            Vec::from_iter(months.iter().map(|month| month.start.to_string()))
        };
        assert_eq!(starts(FIRST_DAY), ["2024-01-01", "2024-02-01"]);
        assert_eq!(starts(day("2024-01-11")), ["2024-02-01"]);
    }

    #[test]
    fn in_another_s_layout_only_a_month_that_ends_with_a_partition_is_merged() {
        let state = with_days(Partition { name: "old".into(), end: Some(day("2024-01-01")) }, &DAYS);
        assert_eq!(unmerged_months(&state, DateRange::ALL), [Period::Month.around(day("2024-02-01"))]);
    }
}
