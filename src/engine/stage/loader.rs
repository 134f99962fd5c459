//! Goes through a batch's input day by day: the dimensions' input changes their members, and then the facts' rows get
//! their keys from those members and go to the stages.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::dimension::DimensionLoad;
use super::fact::{FactLoad, PresentRows};
use super::lookups::{Dimensions, KeyRequests, add_names, rows_in_hand};
use super::slice_stage::{SliceStage, Staged};
use super::source_reader::{Intake, SourceReader};
use crate::engine::inspect::versions::Keys;
use crate::engine::plan::{BatchPlan, Changes, DeltaPlan, DeltaSource, Planner, RowSource, Schedule, Slice};
use crate::engine::runtime::parallel::Task;
use crate::engine::runtime::{Executor, parallel};
use crate::engine::validate::keys_in_use::{Fate, guard_retraction};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::journal::Load;
use crate::model::{DateRange, Size};
use crate::scd::Members;

/// What passes from one batch to the next, so that a range reads its members and each file only once. A command that
/// reads no input uses the default, which is empty.
#[derive(Default)]
pub struct Loader<'a> {
    /// The dimensions and the facts are each in the warehouse's order.
    dimensions: Vec<DimensionState<'a>>,
    facts: Vec<FactState<'a>>,
    /// The last day of the batch before.
    last_day: Option<NaiveDate>,
}

struct DimensionState<'a> {
    reader: SourceReader<'a>,
    /// The members as the last batch has left them, if the loader holds them.
    members: Option<Members>,
    size: Size,
}

struct FactState<'a> {
    reader: SourceReader<'a>,
    present: PresentRows,
}

impl<'a> Loader<'a> {
    /// `sizes` are those of the dimensions' current members.
    pub fn new(schedule: &'a Schedule<'a>, constraints: &TargetConstraints, sizes: Vec<Size>) -> Self {
        let dimensions = schedule.dimensions.iter().zip(sizes).map(|(source, size)| DimensionState {
            reader: SourceReader::new(source, constraints),
            members: None,
            size,
        });
        let facts = schedule.facts.iter().map(|source| FactState {
            reader: SourceReader::new(source, constraints),
            present: PresentRows::until(schedule.days.last()),
        });
        Self { dimensions: dimensions.collect(), facts: facts.collect(), last_day: None }
    }

    pub fn member_sizes(&self) -> Vec<Size> {
        self.dimensions.iter().map(|state| state.size).collect()
    }

    /// Call it after a batch that was not committed, whose changes the members may have.
    pub fn forget_members(&mut self) {
        self.dimensions.iter_mut().for_each(|state| state.members = None);
    }

    /// The tables in which a query's rows wait for later batches.
    pub fn landed_tables(&self) -> Vec<String> {
        let landings = self.facts.iter().filter_map(|state| state.reader.landing());
        landings
            .filter(|landing| self.last_day.is_some_and(|day| landing.outlasts(day)))
            .flat_map(|landing| landing.tables.clone())
            .collect()
    }

    /// Stages those parts of the batch that come from input.
    pub fn load(
        &mut self,
        executor: &Executor,
        planner: Planner,
        plan: &BatchPlan,
        loads: &mut Vec<Load>,
    ) -> Result<Staged> {
        let dimension_plans = planner.dimensions();
        let fact_plans = planner.facts();
        let intake = &Intake::new(executor, Some(planner));
        let mut batch = BatchLoad { executor, plan, intake, emptied: Vec::new(), dimensions: Vec::new() };
        batch.dimensions.resize_with(self.dimensions.len(), || None);
        let mut facts: Vec<_> = self.facts.iter().map(|_| None).collect();
        for &position in &plan.joined {
            self.dimensions[position].members = None;
        }
        for DeltaPlan { dimension, source } in &plan.deltas {
            if let DeltaSource::Input(input) = source {
                let state = &mut self.dimensions[*dimension];
                let load = DimensionLoad::new(
                    executor,
                    &dimension_plans[*dimension],
                    input,
                    &mut state.members,
                    state.size,
                );
                batch.dimensions[*dimension] = Some(load);
            }
        }
        for slice in &plan.slices {
            if let RowSource::Input | RowSource::Merge(Changes::File(_)) = slice.rows {
                facts[slice.fact] = Some(FactLoad::new(executor, planner, slice, &fact_plans[slice.fact]));
            }
        }
        if batch.dimensions.is_empty() && facts.is_empty() {
            return Ok(Staged::default());
        }

        let result = plan.days.days().try_for_each(|day| batch.load_day(self, &mut facts, day));
        loads.extend(intake.staging.take_loads());
        self.last_day = Some(plan.days.last());
        for dimension in batch.dimensions.iter_mut().flatten() {
            loads.append(&mut dimension.loads);
        }
        for fact in facts.iter_mut().flatten() {
            loads.append(&mut fact.loads);
        }
        result?;

        let mut staged = Staged::default();
        for (position, (load, state)) in batch.dimensions.into_iter().zip(&mut self.dimensions).enumerate() {
            let Some(load) = load else { continue };
            state.size = load.size;
            staged.deltas.push((position, load.finish(&mut state.members)?));
        }
        staged.stages = facts.into_iter().flatten().flat_map(FactLoad::into_stages).collect();
        for fact in batch.emptied {
            staged.stages.push(SliceStage::emptying(executor, planner, fact, loads)?);
        }
        if plan.is_last {
            // A server on the same machine can use the memory of the members and the input while it builds the indexes.
            *self = Self::default();
        }
        Ok(staged)
    }
}

struct BatchLoad<'a> {
    executor: &'a Executor<'a>,
    plan: &'a BatchPlan,
    intake: &'a Intake<'a>,
    /// The positions of the facts that lose their day, because they point at keys that are taken back.
    emptied: Vec<usize>,
    /// The dimensions are in the warehouse's order, with `None` for those that have no part in the batch.
    dimensions: Vec<Option<DimensionLoad<'a>>>,
}

/// A fact that has a part in the batch, with what the loader keeps of it.
type FactInHand<'b, 'a, 's> = (&'b mut FactLoad<'a>, &'b mut FactState<'s>);

impl BatchLoad<'_> {
    /// Within each phase, the tables work at the same time. The dimensions do not wait for the facts whose rows stay in the
    /// server, since landing those keeps only one core busy.
    fn load_day(
        &mut self,
        loader: &mut Loader,
        facts: &mut [Option<FactLoad>],
        day: NaiveDate,
    ) -> Result<()> {
        let (intake, plan) = (self.intake, self.plan);
        let (landed, mut read): (Vec<_>, Vec<_>) = with_state(facts, &mut loader.facts)
            .partition(|(fact, _)| plan.placements.in_server(&fact.plan.fact.name).is_some());
        let find_keys = || {
            self.read(&mut loader.dimensions, &mut read, day)?;
            self.read_named(&mut loader.dimensions, &mut read, day)?;
            self.apply_dimensions(&mut loader.dimensions, day)?;
            self.find_members(&mut read, day)?;
            self.settle_keys(day)
        };
        let land = || {
            parallel::each(landed, |(fact, state)| {
                fact.open_day(&mut state.reader, intake, &mut state.present, day)
            })
        };
        parallel::both(find_keys, land)?;
        if plan.days == DateRange::day(day) {
            self.dimensions.iter_mut().flatten().try_for_each(DimensionLoad::add_partition_early)?;
        }
        let dimensions = Dimensions(&self.dimensions);
        parallel::each(with_state(facts, &mut loader.facts), |(fact, state)| {
            fact.load_day(&mut state.reader, dimensions, day)
        })?;
        for dimension in self.dimensions.iter_mut().flatten() {
            dimension.leave_day(day);
        }
        Ok(())
    }

    /// Reads the day's input, and on the batch's first day the members too.
    fn read(
        &mut self,
        states: &mut [DimensionState],
        facts: &mut [FactInHand],
        day: NaiveDate,
    ) -> Result<()> {
        let (intake, plan) = (self.intake, self.plan);
        let mut tasks: Vec<Task> = Vec::new();
        for (dimension, state) in with_state(&mut self.dimensions, states) {
            if dimension.input.days.contains(day) {
                tasks.push(Box::new(move || state.reader.open(intake, day, None)));
            } else {
                state.reader.close();
            }
            if day == plan.days.start {
                tasks.push(Box::new(|| dimension.begin()));
            }
        }
        for (fact, state) in facts {
            tasks.push(Box::new(move || fact.open_day(&mut state.reader, intake, &mut state.present, day)));
        }
        parallel::all(tasks).map(drop)
    }

    /// Reads the members that the day's input names, for the dimensions that do not hold all.
    fn read_named(
        &mut self,
        states: &mut [DimensionState],
        facts: &mut [FactInHand],
        day: NaiveDate,
    ) -> Result<()> {
        let mut lookups = vec![0; self.dimensions.len()];
        for (load, state) in facts.iter_mut() {
            let fact = load.plan.fact;
            let rows = state.reader.input().map_or(0, |extract| rows_in_hand(fact, extract, day));
            fact.lookups().for_each(|(_, lookup)| lookups[lookup.dimension] += rows);
        }
        parallel::each(with_each(&mut self.dimensions, states, lookups), |(dimension, state, lookups)| {
            let own = state.reader.input().map(|extract| extract.rows_on(day));
            dimension
                .expect(own.unwrap_or(0) + lookups, own.is_some() && dimension.plan.dimension.closes_absent())
        })?;

        let mut named = vec![Keys::new(); self.dimensions.len()];
        for (load, state) in facts {
            if let Some(extract) = state.reader.input() {
                add_names(
                    self.executor,
                    load.plan.fact,
                    extract,
                    Dimensions(&self.dimensions),
                    day,
                    &mut named,
                )?;
            }
        }
        parallel::each(with_each(&mut self.dimensions, states, named), |(dimension, state, named)| {
            dimension.read_named(state.reader.input(), day, named)
        })
        .map(drop)
    }

    fn apply_dimensions(&mut self, states: &mut [DimensionState], day: NaiveDate) -> Result<()> {
        // A file of changes is looked through first, so only the members that it names have to be read.
        let needs_all_keys: Vec<_> = (0..self.dimensions.len())
            .map(|position| self.users(position, day).any(|slice| matches!(slice.rows, RowSource::Input)))
            .collect();
        let dimensions = with_each(&mut self.dimensions, states, needs_all_keys);
        parallel::each(dimensions, |(dimension, state, needs_all_keys)| {
            if dimension.input.is_past {
                dimension.read_past_keys(day, needs_all_keys)
            } else {
                dimension.apply_day(&mut state.reader, day)
            }
        })
        .map(drop)
    }

    /// The slices whose rows of this day look the dimension up.
    fn users(&self, dimension: usize, day: NaiveDate) -> impl Iterator<Item = &Slice> {
        let facts = &self.executor.target.warehouse.facts;
        self.plan
            .slices
            .iter()
            .filter(move |slice| facts[slice.fact].looks_up(dimension) && slice.days.contains(day))
    }

    /// Infers the members that the facts name first, and reads the keys that late rows need.
    fn find_members(&mut self, facts: &mut [FactInHand], day: NaiveDate) -> Result<()> {
        let mut requests = KeyRequests::default();
        for (load, state) in facts {
            let fact = load.plan.fact;
            let asks_by_name = |dimension: usize| {
                fact.takes_changes()
                    || self.dimensions[dimension].as_ref().is_some_and(|own| own.reads_keys_by_name)
            };
            let needs_look =
                fact.infers() || fact.lookups().any(|(_, lookup)| asks_by_name(lookup.dimension));
            if needs_look && let Some(extract) = state.reader.input() {
                requests.add(self.executor, fact, extract, Dimensions(&self.dimensions), day)?;
            }
        }
        requests.resolve(self.executor, &mut self.dimensions, day)
    }

    /// Refuses to take back keys that are in use, and tells the server the new keys of the dimensions that it joins.
    fn settle_keys(&mut self, day: NaiveDate) -> Result<()> {
        let target = self.executor.target;
        let facts = &target.warehouse.facts;
        let fate = |fact: usize| {
            let is_reloaded = |slice: &Slice| {
                slice.fact == fact && matches!(slice.rows, RowSource::Input) && slice.days.contains(day)
            };
            if self.plan.slices.iter().any(is_reloaded) {
                Fate::Reloaded
            } else if self.plan.may_empty.contains(&fact) {
                Fate::MayBeEmptied
            } else {
                Fate::Kept
            }
        };
        let fates: Vec<_> = (0..facts.len()).map(fate).collect();
        let is_joined = |(position, load): (usize, &Option<DimensionLoad>)| {
            load.as_ref().is_some_and(|load| {
                self.users(position, day).any(|slice| load.plan.is_joined_to(&facts[slice.fact]))
            })
        };
        let is_joined: Vec<_> = self.dimensions.iter().enumerate().map(is_joined).collect();
        let dimensions = self.dimensions.iter_mut().enumerate();
        let dimensions = dimensions.filter_map(|(position, load)| Some((position, load.as_mut()?)));
        let emptied = parallel::each(dimensions, |(position, dimension)| {
            let emptied = match dimension.retraction(day)? {
                Some(retraction) => guard_retraction(target, (position, day), &retraction, &fates)?,
                None => Vec::new(),
            };
            if is_joined[position] {
                dimension.stage_keys(day)?;
            }
            Ok(emptied)
        })?;
        self.emptied.extend(BTreeSet::from_iter(emptied.concat()));
        Ok(())
    }
}

/// The same as `with_state`, with one more item for each table.
fn with_each<'b, L, S, T>(
    loads: &'b mut [Option<L>],
    states: &'b mut [S],
    items: Vec<T>,
) -> impl Iterator<Item = (&'b mut L, &'b mut S, T)> {
    loads
        .iter_mut()
        .zip(states)
        .zip(items)
        .filter_map(|((load, state), item)| Some((load.as_mut()?, state, item)))
}

/// Pairs each table that has a part in the batch with what the loader keeps of it.
fn with_state<'b, L, S>(
    loads: &'b mut [Option<L>],
    states: &'b mut [S],
) -> impl Iterator<Item = (&'b mut L, &'b mut S)> {
    loads.iter_mut().zip(states).filter_map(|(load, state)| Some((load.as_mut()?, state)))
}
