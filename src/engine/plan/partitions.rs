//! Which partitions a load makes, for its own days and for those to come.

use std::collections::BTreeSet;

use chrono::{Days, NaiveDate};

use super::Planner;
use crate::db::{Dialect, Role, Table, TableState};
use crate::model::{DateRange, Period};
use crate::step::{Step, StepName};

/// A source that pauses for no more than this many days, as over a weekend or holidays, still counts as daily.
pub const LONGEST_PAUSE: u32 = 7;

impl Planner<'_> {
    /// Gives each of `days` a partition.
    pub fn add_partitions(self, table: &Table, days: impl IntoIterator<Item = NaiveDate>) -> Step {
        let [needed, ahead] = self.bounds(table, days);
        Step::add_partitions(self.dialect, table, &self.catalog[&table.name], &needed, &ahead)
    }

    /// The bounds that `days` need, and those that are worth making in the same statement.
    pub fn bounds(self, table: &Table, days: impl IntoIterator<Item = NaiveDate>) -> [Vec<NaiveDate>; 2] {
        let state = &self.catalog[&table.name];
        let Some(layout) = &table.layout else { return [Vec::new(), Vec::new()] };
        if !self.strategy.ddl || state.date_key().is_none() {
            return [Vec::new(), Vec::new()];
        }
        let fills_gaps = self.dialect.capabilities().ddl_hides_rows
            && table.role != Role::Dimension
            && state.has_own_layout();
        let mut needed = Vec::new();
        for end in state.ends_for(table, days) {
            if fills_gaps && state.bound_before(end) != Some(end) {
                let start = state.period_around(layout.period, end - Days::new(1)).start;
                let before = state.bound_before(start).max(needed.last().copied()).unwrap_or(start);
                needed.extend(gap_bounds(layout.period, DateRange { start: before, end: start }));
            }
            needed.push(end);
        }
        let ahead = needed
            .last()
            .map(|&last| bounds_within(state, layout.period, self.days_ahead(layout.period, last)));
        [needed, ahead.unwrap_or_default()]
    }

    /// The days from the bound `start` on that get their partitions now. A source that skips most days gets few, since
    /// they would stay empty.
    fn days_ahead(self, period: Period, start: NaiveDate) -> DateRange {
        let streak = self.streak;
        let most = self.strategy.partitions_ahead;
        let first = |count: u32| DateRange { start, end: start + Days::new(count.min(most).into()) };
        // Where DDL hides no rows from readers, partitions are made ahead only to save time.
        if !self.dialect.capabilities().ddl_hides_rows {
            return first(if period == Period::Day { streak } else { 0 });
        }
        if streak == 0 {
            return first(LONGEST_PAUSE);
        }
        // If the new partitions end with a month, all tables run out of them on the same night.
        let month = Period::Month.around(first(most).end).start;
        if month >= start + Days::new(LONGEST_PAUSE.into()) {
            DateRange { start, end: month }
        } else {
            first(most)
        }
    }
}

/// The days that were skipped get empty partitions, so that none with rows has to be split when one of them comes late.
fn gap_bounds(period: Period, gap: DateRange) -> Vec<NaiveDate> {
    match (gap.end - gap.start).num_days() {
        ..=0 => Vec::new(),
        length if period == Period::Day && length <= LONGEST_PAUSE.into() => {
            gap.days().map(|day| DateRange::day(day).end).collect()
        }
        _ => vec![gap.end],
    }
}

/// The bounds of the periods that start among the `days`, and are split from the same partition as the day before.
fn bounds_within(state: &TableState, period: Period, days: DateRange) -> Vec<NaiveDate> {
    let parent = state.partition_holding(days.start - Days::new(1));
    let periods = days.days().map(|day| period.around(day));
    let mut ends: Vec<_> = periods
        .filter(|span| {
            state.period_around(period, span.start) == *span && state.partition_holding(span.end) == parent
        })
        .map(|span| span.end)
        .collect();
    ends.dedup();
    ends
}

impl Step {
    pub fn add_partitions(
        dialect: &dyn Dialect,
        table: &Table,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Self {
        let sql =
            if needed.is_empty() { Vec::new() } else { dialect.add_partitions(table, state, needed, ahead) };
        Self::new(
            &table.name,
            StepName::AddPartitions,
            "the rows need a partition of their own, made while it is empty",
            sql,
        )
    }
}

/// The newest days on which any table was loaded.
#[derive(Clone, Default)]
pub struct RecentDays(BTreeSet<NaiveDate>);

impl RecentDays {
    pub fn add(&mut self, day: NaiveDate) {
        self.0.insert(day);
    }

    pub fn latest(&self) -> Option<NaiveDate> {
        self.0.last().copied()
    }

    /// How many days were loaded just before `day`, with no long pause between them.
    pub fn streak_before(&self, day: NaiveDate) -> u32 {
        let mut next = day;
        let mut streak = 0;
        for &earlier in self.0.range(..day).rev() {
            if (next - earlier).num_days() > LONGEST_PAUSE.into() {
                break;
            }
            next = earlier;
            streak += 1;
        }
        streak
    }
}
