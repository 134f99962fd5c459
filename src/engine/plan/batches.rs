//! Cuts a schedule into batches.
//!
//! The days are first cut into windows, each within one partition of the facts, so that a backfill exchanges a partition
//! once. Most tables take a whole window in one batch. Some cannot, because each of their days starts from what the day
//! before has published. Those, and the tables that depend on them, follow the window's batch day by day. So do the
//! derived tables, each in a batch of its own after those that it reads.

use std::collections::VecDeque;

use chrono::NaiveDate;

use super::batch::{BatchPlan, Changes, DeltaPlan, DeltaSource, DimensionInput, Purpose, RowSource, Slice};
use super::lookups::{Lookups, Reading, Window};
use super::partitions::RecentDays;
use super::placement::Placements;
use super::planner::Catalog;
use super::schedule::{Inputs, Schedule, SourceSchedule};
use crate::journal::Task;
use crate::model::{DateRange, Days, Fact, Graph, Missing, Size, Strategy, TableSet, Warehouse};

/// Some tables that take some days together. That is one batch, unless a day has several files of changes.
pub struct Turn<'a> {
    pub days: DateRange,
    /// The dimensions and facts that have input on those days.
    pub tables: TableSet<'a>,
}

pub struct Batches<'a> {
    warehouse: &'a Warehouse,
    strategy: &'a Strategy,
    schedule: &'a Schedule<'a>,
    /// The days that no window has taken yet.
    left: DateRange,
    /// The turns of the window in hand that have not been given out yet.
    turns: VecDeque<Turn<'a>>,
    /// The tables in the groups that load together, in order.
    groups: Vec<TableSet<'a>>,
    /// For each dimension, the last day on which it has been loaded or looked up, with the batches so far.
    horizons: Vec<Option<NaiveDate>>,
    recent: RecentDays,
    /// It must be set before the first turn, if any rows are to stay in the server.
    pub placements: Placements,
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
            turns: VecDeque::new(),
            groups: Graph::of(warehouse).groups(),
            horizons: schedule.dimensions.iter().map(|dimension| dimension.horizon).collect(),
            recent: schedule.recent.clone(),
            placements: Placements::default(),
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

    /// The next turn. `members` are the sizes of the dimensions as the batch before has left them, and
    /// `estimate` gives the size of a table's input for a day.
    pub fn next_turn(
        &mut self,
        catalog: &Catalog,
        members: &[Size],
        estimate: impl Fn(&SourceSchedule, NaiveDate) -> Option<Size>,
    ) -> Option<Turn<'a>> {
        while self.turns.is_empty() && self.left.start < self.left.end {
            let window = self.window(catalog);
            let landed = self
                .schedule
                .sources()
                .filter(|own| self.placements.in_server(own.table).is_some() && own.has_input_within(window));
            let lookups = Window {
                strategy: self.strategy,
                warehouse: self.warehouse,
                schedule: self.schedule,
                catalog,
                days: window,
                landed: landed.map(|own| own.table).collect(),
                members,
                before: self.lookups.as_ref(),
                estimate: &estimate,
            }
            .choose();
            self.left.start = lookups.days.end;
            self.cut_into_turns(lookups.days);
            self.lookups = Some(lookups);
        }
        self.turns.pop_front()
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
        causes.extend(self.warehouse.held_to_single_days(|table| self.has_input(table, days)));
        if causes.is_empty() { causes } else { Graph::of(self.warehouse).with_dependants(causes) }
    }

    fn has_input(&self, table: &str, days: DateRange) -> bool {
        self.schedule.sources().any(|source| source.table == table && source.has_input_within(days))
    }

    fn cut_into_turns(&mut self, window: DateRange) {
        let is_one_day = window == DateRange::day(window.start);
        let daily = if is_one_day {
            TableSet::new()
        } else {
            self.daily_tables(DateRange { end: self.left.end, ..window })
        };
        let mut turns = vec![Turn { days: window, tables: &self.groups[0] - &daily }];
        for days in window.days().map(DateRange::day) {
            turns.push(Turn { days, tables: &self.groups[0] & &daily });
            turns.extend(self.groups[1..].iter().map(|group| Turn { days, tables: group.clone() }));
        }
        for Turn { days, mut tables } in turns {
            tables.retain(|table| self.has_input(table, days));
            if !tables.is_empty() {
                self.turns.push_back(Turn { days, tables });
            }
        }
    }

    /// Plans one batch for the turn's input, and another for each further file of changes. Call it before the next turn.
    pub fn plan(&mut self, Turn { days, tables }: Turn) -> Vec<BatchPlan> {
        let schedule = self.schedule;
        let is_chosen = |table: &str| tables.contains(table);
        let mut plans = Vec::new();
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
                break;
            }
            plans.push(self.batch(days, inputs, slices));
        }
        if let Some(last) = plans.last_mut() {
            last.is_last = self.turns.is_empty() && self.left.start >= self.left.end;
        }
        plans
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
        let reading = match self.lookups.as_ref().map_or(Reading::All, |lookups| lookups.reading(position)) {
            // Only the dimension's own input has to meet every member.
            Reading::Sorted if days.is_empty() => Reading::Named { may_read_all: false },
            reading => reading,
        };
        Some(DimensionInput {
            reading,
            is_rerun: horizon == Some(first) && days.contains(first),
            is_inferred: lookups.iter().any(|lookup| lookup.missing == Missing::Infer),
            is_past: horizon > Some(first) || has_deleted,
            keeps_facts: keeps_declared_facts || schedule.has_other_facts && schedule.horizon == Some(first),
            days,
        })
    }

    /// The facts that look up a dimension which is rerun, and are loaded again by a later batch.
    fn facts_to_follow(
        &self,
        day: NaiveDate,
        inputs: &[(usize, DimensionInput)],
        slices: &[Slice],
    ) -> Vec<usize> {
        let Self { warehouse, schedule, .. } = self;
        let follows = |(position, fact): &(usize, &Fact)| {
            let is_excepted = schedule.left_out.contains(&(fact.name.clone(), Task::Excepted));
            let is_reloaded = schedule.facts[*position].has_input_on(day)
                || warehouse.is_wholly_derived(&fact.name) && !is_excepted;
            inputs.iter().any(|(dimension, input)| input.is_rerun && fact.looks_up(*dimension))
                && slices.iter().all(|slice| slice.fact != *position)
                && warehouse.is_follower(&fact.name)
                && !fact.takes_changes()
                && is_reloaded
        };
        warehouse.facts.iter().enumerate().filter(follows).map(|(position, _)| position).collect()
    }

    fn batch(
        &mut self,
        days: DateRange,
        inputs: Vec<(usize, DimensionInput)>,
        slices: Vec<Slice>,
    ) -> BatchPlan {
        let may_empty = self.facts_to_follow(days.start, &inputs, &slices);
        let has_input = |table: &str| {
            inputs.iter().any(|(dimension, input)| {
                self.warehouse.dimensions[*dimension].name == table && !input.days.is_empty()
            }) || slices.iter().any(|slice| self.warehouse.facts[slice.fact].name == table)
        };
        let placements = self.placements.of_tables(has_input);
        let read_at_once =
            self.schedule.facts.iter().enumerate().filter_map(|(fact, own)| match own.inputs {
                Inputs::Whole(days) => Some((fact, days)),
                Inputs::Daily(_) | Inputs::Changes(_) => None,
            });
        let read_at_once = read_at_once.collect();
        let mut deltas = Vec::new();
        for (dimension, input) in inputs {
            self.horizons[dimension] = self.horizons[dimension].max(Some(days.last()));
            deltas.push(DeltaPlan { dimension, source: DeltaSource::Input(input) });
        }
        let streak = self.recent.streak_before(days.start);
        for day in days.days().filter(|day| self.schedule.sources().any(|source| source.has_input_on(*day))) {
            self.recent.add(day);
        }
        let is_rollup_read = self.warehouse.reads.iter().any(|read| self.warehouse.is_rollup(&read.input));
        let may_wait = days.end < self.schedule.days.end && !is_rollup_read;
        BatchPlan {
            deltas,
            slices,
            may_empty,
            owed: self.schedule.owed(days),
            joined: self.lookups.iter().flat_map(Lookups::joined).collect(),
            placements,
            read_at_once,
            streak,
            rollups_due: if may_wait { days.end } else { DateRange::ALL.end },
            is_last: false,
            ..BatchPlan::new(days, Purpose::Load)
        }
    }
}
