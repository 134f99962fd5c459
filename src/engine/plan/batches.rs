//! Cuts a schedule into batches.
//!
//! The days are first cut into windows, each within one partition of the facts, so that a backfill exchanges a partition
//! once. Most tables take a whole window in one batch. Some cannot, because each of their days starts from what the day
//! before has published. Those, and the tables that depend on them, follow the window's batch day by day.

use std::collections::VecDeque;

use chrono::NaiveDate;

use super::batch::{BatchPlan, Changes, DeltaPlan, DeltaSource, DimensionInput, Purpose, RowSource, Slice};
use super::choices::Lookups;
use super::partitions::RecentDays;
use super::planner::Catalog;
use super::schedule::{Inputs, Schedule, SourceSchedule};
use crate::model::{DateRange, Days, Graph, Missing, Size, Source, Strategy, TableSet, Warehouse};

pub struct Batches<'a> {
    warehouse: &'a Warehouse,
    strategy: &'a Strategy,
    schedule: &'a Schedule<'a>,
    /// The days that no window has taken yet.
    left: DateRange,
    /// The batches of the window in hand that have not been given out yet.
    queue: VecDeque<BatchPlan>,
    /// For each dimension, the last day on which it has been loaded or looked up, with the batches so far.
    horizons: Vec<Option<NaiveDate>>,
    recent: RecentDays,
    /// The choice of lookups for the window in hand.
    pub lookups: Option<Lookups>,
}

impl<'a> Batches<'a> {
    pub fn new(warehouse: &'a Warehouse, strategy: &'a Strategy, schedule: &'a Schedule<'a>) -> Self {
        Self {
            warehouse,
            strategy,
            schedule,
            left: schedule.days,
            queue: VecDeque::new(),
            horizons: schedule.dimensions.iter().map(|dimension| dimension.horizon).collect(),
            recent: schedule.recent.clone(),
            lookups: None,
        }
    }

    /// The days that the next window can have at most, going by the warehouse file alone.
    pub fn next_days(&self) -> DateRange {
        self.window(&Catalog::new())
    }

    /// The day after the last one that the batches so far have covered or passed over.
    pub fn reached(&self) -> NaiveDate {
        self.left.start
    }

    /// The next batch that has input. `members` are the sizes of the dimensions as the batch before has left them, and
    /// `input` estimates a dimension's input for a day.
    pub fn next(
        &mut self,
        catalog: &Catalog,
        members: &[Size],
        input: impl Fn(&Source, NaiveDate) -> Size,
    ) -> Option<BatchPlan> {
        while self.queue.is_empty() && self.left.start < self.left.end {
            let scheduled_input = |position: usize, day| {
                let dimension = &self.schedule.dimensions[position];
                if dimension.has_input_on(day) { input(dimension.source, day) } else { Size::default() }
            };
            let lookups = Lookups::choose(
                self.strategy,
                self.warehouse,
                self.window(catalog),
                members,
                scheduled_input,
            );
            self.left.start = lookups.days.end;
            self.plan_window(lookups.days, &lookups.joined);
            self.lookups = Some(lookups);
        }
        let plan = self.queue.pop_front()?;
        Some(BatchPlan { is_last: self.queue.is_empty() && self.left.start >= self.left.end, ..plan })
    }

    /// The first of the days that are left, up to the first boundary that no batch may cross.
    fn window(&self, catalog: &Catalog) -> DateRange {
        let first = self.left.start;
        let one_day = DateRange::day(first);
        let daily = self.daily_tables(self.left);
        let facts = self.warehouse.facts.iter().zip(&self.schedule.facts);
        let batched: Vec<_> = facts.filter(|(fact, _)| !daily.contains(fact.name.as_str())).collect();
        let has_batched_input = batched.iter().any(|(_, schedule)| schedule.has_input_within(self.left));
        if batched.is_empty() || !daily.is_empty() && !has_batched_input {
            return one_day;
        }

        let mut end = self.left.end;
        for (fact, _) in batched {
            end = end.min(fact.partition.around(first).end);
            if let Some(state) = catalog.get(&fact.name) {
                end = end.min(state.period_around(fact.partition, first).end);
            }
        }
        for (dimension, horizon) in self.warehouse.dimensions.iter().zip(&self.horizons) {
            match *horizon {
                // The keys of past days are read from the table, and those of later days come from the members.
                Some(horizon) if horizon > first => end = end.min(horizon),
                // A rerun needs all facts of its day in its batch, and undoes marks and placeholders for one day only.
                Some(horizon)
                    if horizon == first && (dimension.has_marks_or_mixed_types() || !daily.is_empty()) =>
                {
                    return one_day;
                }
                _ => {}
            }
        }
        DateRange { start: first, end }
    }

    /// The tables that must take these days one at a time.
    fn daily_tables(&self, days: DateRange) -> TableSet<'a> {
        let mut causes = TableSet::new();
        for (fact, schedule) in self.warehouse.facts.iter().zip(&self.schedule.facts) {
            // Changes are merged with published rows. A member that is inferred for a past day is looked for in the table.
            let infers_in_the_past = fact.lookups().any(|(_, lookup)| {
                lookup.missing == Missing::Infer && self.horizons[lookup.dimension] > Some(days.start)
            });
            if (fact.takes_changes() || infers_in_the_past) && schedule.has_input_within(days) {
                causes.insert(&fact.name);
            }
        }
        if causes.is_empty() { causes } else { Graph::of(self.warehouse).with_dependants(causes) }
    }

    fn plan_window(&mut self, window: DateRange, joined: &[usize]) {
        let is_one_day = window == DateRange::day(window.start);
        let daily = if is_one_day {
            TableSet::new()
        } else {
            self.daily_tables(DateRange { end: self.left.end, ..window })
        };
        self.plan_days(window, joined, |table| !daily.contains(table));
        if !daily.is_empty() {
            for day in window.days() {
                self.plan_days(DateRange::day(day), joined, |table| daily.contains(table));
            }
        }
    }

    /// Queues one batch for the input of the chosen tables, and another for each further file of changes.
    fn plan_days(&mut self, days: DateRange, joined: &[usize], is_chosen: impl Fn(&str) -> bool) {
        let schedule = self.schedule;
        for round in 0.. {
            let input_days = |source: &SourceSchedule| {
                if round == 0 && is_chosen(source.table) { source.days_within(days) } else { Days::default() }
            };
            let mut slices = Vec::new();
            for (fact, source) in
                schedule.facts.iter().enumerate().filter(|(_, source)| is_chosen(source.table))
            {
                let slice = match source.files_on(days.start).nth(round) {
                    Some(file) => {
                        Slice { fact, days: days.into(), rows: RowSource::Merge(Changes::File(file.into())) }
                    }
                    None if matches!(source.inputs, Inputs::Changes(_)) => continue,
                    None => Slice { fact, days: input_days(source), rows: RowSource::Input },
                };
                if !slice.days.is_empty() {
                    slices.push(slice);
                }
            }
            let dimensions = schedule.dimensions.iter().enumerate();
            let inputs: Vec<_> = dimensions
                .filter_map(|(position, source)| {
                    Some((position, self.dimension_input(position, days.start, input_days(source), &slices)?))
                })
                .collect();
            if slices.is_empty() && inputs.is_empty() {
                return;
            }
            self.queue_batch(days, joined, inputs, slices);
        }
    }

    /// None if the dimension has no part in the batch.
    fn dimension_input(
        &self,
        position: usize,
        first: NaiveDate,
        days: Days,
        slices: &[Slice],
    ) -> Option<DimensionInput> {
        let facts = &self.warehouse.facts;
        let lookups = slices.iter().flat_map(|slice| facts[slice.fact].lookups());
        let lookups: Vec<_> =
            lookups.map(|(_, lookup)| lookup).filter(|lookup| lookup.dimension == position).collect();
        if days.is_empty() && lookups.is_empty() {
            return None;
        }
        let schedule = &self.schedule.dimensions[position];
        let horizon = self.horizons[position];
        // Members that the day has deleted are no longer current, yet its facts find them.
        let has_deleted = horizon == Some(first)
            && !days.contains(first)
            && self.warehouse.dimensions[position].deletes_last();
        let is_replaced = |fact: usize| {
            slices.iter().any(|slice| {
                slice.fact == fact && matches!(slice.rows, RowSource::Input) && slice.days.contains(first)
            })
        };
        let keeps_declared_facts =
            (0..facts.len()).any(|fact| facts[fact].looks_up(position) && !is_replaced(fact));
        Some(DimensionInput {
            is_rerun: horizon == Some(first) && days.contains(first),
            is_inferred: lookups.iter().any(|lookup| lookup.missing == Missing::Infer),
            is_past: horizon > Some(first) || has_deleted,
            keeps_facts: keeps_declared_facts || schedule.has_other_facts && schedule.horizon == Some(first),
            days,
        })
    }

    fn queue_batch(
        &mut self,
        days: DateRange,
        joined: &[usize],
        inputs: Vec<(usize, DimensionInput)>,
        slices: Vec<Slice>,
    ) {
        let mut deltas = Vec::new();
        for (dimension, input) in inputs {
            self.horizons[dimension] = self.horizons[dimension].max(Some(days.last()));
            deltas.push(DeltaPlan { dimension, source: DeltaSource::Input(input) });
        }
        let streak = self.recent.streak_before(days.start);
        for day in days.days().filter(|day| self.schedule.sources().any(|source| source.has_input_on(*day))) {
            self.recent.add(day);
        }
        let is_last_day = days.end == self.schedule.days.end;
        self.queue.push_back(BatchPlan {
            deltas,
            slices,
            joined: joined.to_vec(),
            streak,
            rollups_due: if is_last_day { DateRange::ALL.end } else { days.end },
            ..BatchPlan::new(days, Purpose::Load)
        });
    }
}
