//! Merges the daily partitions of old months, on a server whose exchange slows down as partitions add up.

use chrono::{Datelike, NaiveDate};

use super::Chores;
use super::expiry::KeptFrom;
use crate::db::{Partition, Table, TableState, tables};
use crate::engine::partitions;
use crate::engine::partitions::{Purpose, Regrouping, guard};
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, Period};
use crate::step::{Step, StepName};

impl Chores<'_, '_> {
    pub fn merge(&mut self, kept_from: &KeptFrom) -> Result<()> {
        let warehouse = self.executor.target.warehouse;
        let is_daily =
            |table: &Table| table.layout.as_ref().is_some_and(|layout| layout.period == Period::Day);
        let merges = self.main.dialect().capabilities().merges_partitions;
        for table in tables::all(warehouse).into_iter().filter(|table| merges && is_daily(table)) {
            // A day that changes can still reach keeps its own partition.
            let late = warehouse.fact_of(&table.name).and_then(|fact| fact.late_days).unwrap_or(0);
            let ago = |day: NaiveDate, days: u32| day - chrono::Days::new(days.into());
            let end = ago(self.today, warehouse.merge_after_days).min(ago(self.latest, late));
            self.merge_table(
                &table,
                DateRange { start: kept_from[&table.name], end: Period::Month.around(end).start },
            )?;
        }
        Ok(())
    }

    fn merge_table(&mut self, table: &Table, days: DateRange) -> Result<()> {
        let (mut state, dialect) = (self.state(table)?, self.main.dialect());
        let months = unmerged_months(&state, days);
        if months.is_empty() {
            return Ok(());
        }
        let target = self.executor.target;
        match guard::require_no_replicas(target, self.main, "partitions were merged") {
            Err(refusal) if refusal.kind == ErrorKind::Refused && self.is_dry => {
                self.executor.warn(refusal.to_string());
                return Ok(());
            }
            Err(refusal) if refusal.kind == ErrorKind::Refused => {
                self.withheld.get_or_insert(refusal);
                return Ok(());
            }
            outcome => outcome?,
        }
        let ends: Vec<_> = months.iter().map(|month| month.end).collect();
        let why = "a month whose last day has none needs one to end with it".into();
        let step = Step { why, ..Step::add_partitions(dialect, table, &state, &ends, &[]) };
        let mut withheld = None;
        if !self.is_dry {
            withheld =
                partitions::make(self.executor, self.main, table, &state, [&ends, &[]], Purpose::Upkeep)?;
        }
        let has_ends = withheld.is_none();
        self.account_for(step, withheld);
        if !has_ends {
            return Ok(());
        }
        for end in ends {
            let position =
                state.partitions.partition_point(|partition| partition.end.is_some_and(|own| own < end));
            if state.partitions.get(position).is_none_or(|next| next.end != Some(end)) {
                state.partitions.insert(position, Partition::ending(end));
            }
        }
        // Each statement goes through all the table's partitions, so one takes up to a year.
        for run in months.chunk_by(|a, b| a.end == b.start && a.start.year() == b.start.year()) {
            let span = DateRange { start: run[0].start, end: run[run.len() - 1].end };
            let parts: Vec<_> = state
                .partitions
                .iter()
                .filter(|part| last_day(part).is_some_and(|day| span.contains(day)))
                .cloned()
                .collect();
            let into: Vec<_> = run.iter().map(|month| Partition::merged(*month)).collect();
            let why = format!(
                "the {} of {span} become one for each month, which keeps the exchange quick",
                parts.len()
            );
            let sql = dialect.merge_partitions(&table.name, &state, &parts, &into);
            let step = Step::new(&table.name, StepName::MergePartitions, why, sql);
            let mut withheld = None;
            if !self.is_dry {
                let (state, purpose) = (&self.state(table)?, Purpose::Upkeep);
                let regrouping =
                    Regrouping { table, state, parts: &parts, into: &into, step: &step, purpose };
                withheld = partitions::regroup(self.executor, self.main, regrouping)?;
            }
            self.account_for(step, withheld);
        }
        Ok(())
    }
}

fn last_day(partition: &Partition) -> Option<NaiveDate> {
    partition.end?.pred_opt()
}

/// Those with several partitions among the `days`, all of them flatload's own.
fn unmerged_months(state: &TableState, days: DateRange) -> Vec<DateRange> {
    let lasts: Vec<_> =
        state.partitions.iter().filter_map(last_day).filter(|day| days.contains(*day)).collect();
    let by_month = lasts.chunk_by(|a, b| Period::Month.around(*a) == Period::Month.around(*b));
    let is_own = |month: &DateRange| {
        let is_within = |own: &&Partition| last_day(own).is_some_and(|day| month.contains(day));
        let last = state.partition_holding(month.last());
        state.partitions.iter().filter(is_within).all(Partition::has_own_name)
            && (state.has_own_layout() || last.is_some_and(|last| last.end == Some(month.end)))
    };
    by_month.filter(|days| days.len() > 1).map(|days| Period::Month.around(days[0])).filter(is_own).collect()
}
