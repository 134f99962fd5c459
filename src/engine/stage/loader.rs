//! Reads one batch of days after another: the dimensions' changes are found, and the facts' stages filled.

use chrono::NaiveDate;

use super::check::Filled;
use super::delta::Changes;
use super::dimension::DimensionLoad;
use super::fact::FactLoad;
use super::lookups::{Dimensions, Named};
use super::source_reader::Feed;
use crate::db::TotalsByDay;
use crate::engine::plan::{FactPlan, Lookups, Planner, Prepared};
use crate::engine::runtime::parallel::Task;
use crate::engine::runtime::{Executor, Target, parallel};
use crate::engine::validate::keys_in_use::guard_retraction;
use crate::error::Result;
use crate::journal::Batch;
use crate::model::{DateRange, Size};
use crate::scd::Members;

/// In the order of the warehouse's dimensions and facts.
pub struct Feeds<'a> {
    pub dimensions: Vec<Feed<'a>>,
    pub facts: Vec<Feed<'a>>,
}

impl<'a> Feeds<'a> {
    pub fn note_skipped(&mut self, executor: &Executor) {
        for feed in self.all() {
            let when = match feed.skipped.as_slice() {
                [] => continue,
                [day] => day.to_string(),
                days => format!("{} days", days.len()),
            };
            let file = if feed.source.is_optional() { "optional file" } else { "file" };
            executor.note(format!("{}: left alone on {when}, as its {file} is missing", feed.table));
        }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Feed<'a>> {
        self.dimensions.iter_mut().chain(&mut self.facts)
    }
}

/// What passes from one batch to the next, so that none has to wait for the commit of the one before.
pub struct Filler<'a, 'f> {
    target: Target<'a>,
    feeds: &'a mut Feeds<'f>,
    /// The days that no batch has taken yet.
    left: DateRange,
    /// Whether the batch in hand is for a further file of changes, on a day that has had its other input.
    is_repeat: bool,
    sizes: Vec<Size>,
    /// As the last batch left them.
    members: Vec<Option<Members>>,
    /// Each fact's rows on the days that are left, once they have been counted.
    present: Vec<Option<TotalsByDay>>,
}

/// For each dimension that was read, and for each fact its pieces.
pub type Filling = (Vec<Option<Changes>>, Vec<Vec<Filled>>);

impl<'a, 'f> Filler<'a, 'f> {
    /// `sizes` are those of the dimensions' current members.
    pub fn new(target: Target<'a>, feeds: &'a mut Feeds<'f>, days: DateRange, sizes: Vec<Size>) -> Self {
        let (members, present) = (sizes.iter().map(|_| None).collect(), vec![None; feeds.facts.len()]);
        Self { target, feeds, left: days, is_repeat: false, sizes, members, present }
    }

    /// Whether the command has input for a table, or for the fact that it is an aggregate of.
    pub fn is_scheduled(&self, table: &str) -> bool {
        let table = self.target.warehouse.fact_of(table).map_or(table, |fact| &fact.name);
        self.feeds
            .dimensions
            .iter()
            .chain(&self.feeds.facts)
            .any(|feed| feed.table == table && !feed.is_idle())
    }

    /// The next batch that has input.
    pub fn next(&mut self, planner: Planner) -> Result<Option<Lookups>> {
        let Target { database, warehouse, strategy, .. } = self.target;
        let last = self.left.start - chrono::Days::new(1);
        self.is_repeat = self.feeds.facts.iter().any(|feed| feed.has_more(last));
        self.left.start = if self.is_repeat { last } else { self.left.start };
        while let Some(mut days) = Batch::first(warehouse, self.left) {
            database.settings.interrupt.check()?;
            days.end = planner.end_of_batch(days.start).unwrap_or(days.end).min(days.end);
            // A dimension's past days and its others do not share a batch.
            for horizon in self.feeds.dimensions.iter().filter_map(|feed| feed.horizon) {
                days.end = if horizon > days.start { days.end.min(horizon) } else { days.end };
            }
            let input = |dimension: usize, day| self.feeds.dimensions[dimension].estimate(day);
            let lookups = Lookups::choose(strategy, warehouse, days, &self.sizes, input);
            self.left.start = lookups.days.end;
            if lookups.days.days().any(|day| self.feeds.all().any(|feed| feed.expects(day))) {
                return Ok(Some(lookups));
            }
            lookups.days.days().for_each(|day| self.feeds.all().for_each(|feed| feed.skip(day)));
        }
        Ok(None)
    }

    /// `is_checked` says that the planner's catalogue was read for this very batch.
    pub fn fill(&mut self, executor: &Executor, planner: Planner, is_checked: bool) -> Result<Filling> {
        let (batch, plans) = (planner.batch, planner.prepare());
        let mut dimensions = Vec::new();
        for ((plan, members), size) in plans.dimensions.iter().zip(&mut self.members).zip(&self.sizes) {
            let mut members = members.take().filter(|_| !plan.is_joined);
            members.iter_mut().for_each(Members::settle);
            dimensions
                .push(members.map(|members| DimensionLoad::new(executor, batch, plan, Some(members), *size)));
        }
        let facts = plans.facts.iter().map(|plan| FactLoad::new(executor, planner, plan)).collect();
        let mut load = BatchLoad { executor, batch, plans: &plans, dimensions, facts };
        for day in batch.days.days() {
            let is_looked_up = load.open_day(self, day)?;
            load.apply_dimensions(self.feeds, day, &is_looked_up)?;
            load.find_members(self.feeds, day)?;
            load.guard_and_stage_keys(self.feeds, day, &is_looked_up)?;
            if is_checked && batch.days == DateRange::day(day) {
                load.dimensions.iter_mut().flatten().try_for_each(DimensionLoad::add_partition_early)?;
            }
            load.load_facts(self.feeds, day)?;
            load.dimensions.iter_mut().flatten().for_each(|dimension| dimension.leave_day(day));
        }
        let mut changes = Vec::new();
        for (position, dimension) in load.dimensions.into_iter().enumerate() {
            self.sizes[position] =
                dimension.as_ref().map_or(self.sizes[position], |dimension| dimension.size);
            let (own, members) = dimension.map(DimensionLoad::finish).transpose()?.unzip();
            self.members[position] = members.flatten().filter(|_| self.left.start < self.left.end);
            changes.push(own);
        }
        Ok((changes, load.facts.into_iter().map(FactLoad::finish).collect()))
    }
}

struct BatchLoad<'a> {
    executor: &'a Executor<'a>,
    batch: Batch,
    plans: &'a Prepared<'a>,
    /// Each is read when a day first needs it.
    dimensions: Vec<Option<DimensionLoad<'a>>>,
    facts: Vec<FactLoad<'a>>,
}

impl BatchLoad<'_> {
    /// Reads the day's files, and the members that they need, all at the same time. Tells for each dimension whether a
    /// fact looks it up today.
    fn open_day(&mut self, filler: &mut Filler, day: NaiveDate) -> Result<Vec<bool>> {
        let Self { executor, batch, plans, .. } = *self;
        let Filler { feeds, sizes, present, left, is_repeat, .. } = filler;
        let has_input = |feed: &Feed| if *is_repeat { feed.has_more(day) } else { feed.expects(day) };
        let open = move |feed: &mut Feed, has_input: bool, is_repeat: bool| match is_repeat && !has_input {
            true => {
                feed.is_open = false;
                Ok(())
            }
            false => feed.open_if(has_input, executor, day),
        };
        let fact_has_input: Vec<_> = feeds.facts.iter().map(has_input).collect();
        let users = |position| {
            plans.facts.iter().zip(&fact_has_input).filter(move |(plan, _)| plan.fact.looks_up(position))
        };
        let is_looked_up: Vec<_> =
            (0..plans.dimensions.len()).map(|position| users(position).any(|(_, has)| *has)).collect();
        let (mut tasks, is_repeat): (Vec<Task>, _) = (Vec::new(), *is_repeat);
        for (position, (slot, feed)) in self.dimensions.iter_mut().zip(&mut feeds.dimensions).enumerate() {
            let (plan, has_input) = (&plans.dimensions[position], has_input(feed));
            // Members that the day has deleted are no longer current, yet its facts find them.
            let is_applied = !has_input && (is_repeat || feed.horizon == Some(day));
            let is_past = feed.horizon > Some(day) || is_applied && plan.dimension.deletes_last();
            let has_other_facts = feed.has_other_facts && feed.horizon == Some(day);
            tasks.push(Box::new(move || open(feed, has_input, is_repeat)));
            let is_new = slot.is_none() && (has_input || is_looked_up[position]);
            if is_new {
                *slot = Some(DimensionLoad::new(executor, batch, plan, None, sizes[position]));
            }
            let Some(load) = slot else { continue };
            load.is_past = is_past;
            load.keeps_facts = has_other_facts
                || users(position).any(|(plan, has_input)| !has_input || plan.fact.takes_changes());
            if is_new {
                tasks.push(Box::new(move || {
                    load.require_unknown()?;
                    match has_input || plan.dimension.infers() || !plan.is_joined && !is_past {
                        true => load.read(has_input && day == batch.days.start),
                        false => Ok(()),
                    }
                }));
            }
        }
        let last = left.last();
        for (((fact, feed), present), &has_input) in
            self.facts.iter_mut().zip(&mut feeds.facts).zip(present).zip(&fact_has_input)
        {
            tasks.push(Box::new(move || {
                open(feed, has_input, is_repeat)?;
                fact.open_day(feed, day, present, last)
            }));
        }
        parallel::all(tasks).map(|_| is_looked_up)
    }

    fn apply_dimensions(&mut self, feeds: &mut Feeds, day: NaiveDate, is_looked_up: &[bool]) -> Result<()> {
        let mut tasks = Vec::<Task>::new();
        for ((load, feed), &is_looked_up) in
            self.dimensions.iter_mut().zip(&mut feeds.dimensions).zip(is_looked_up)
        {
            let Some(load) = load else { continue };
            tasks.push(Box::new(move || match load.is_past && is_looked_up {
                true => load.read_keys(day),
                false => load.apply_day(feed, day),
            }));
        }
        parallel::all(tasks).map(drop)
    }

    fn find_members(&mut self, feeds: &mut Feeds, day: NaiveDate) -> Result<()> {
        let mut named = Named::default();
        for (FactPlan { fact, .. }, feed) in self.plans.facts.iter().zip(&mut feeds.facts) {
            let needs_look = fact.infers() || fact.takes_changes() && fact.lookups().next().is_some();
            if let Some(extract) = feed.input().filter(|_| needs_look) {
                named.add(self.executor, fact, extract, Dimensions(&self.dimensions), day)?;
            }
        }
        named.resolve(self.executor, &mut self.dimensions, day)
    }

    fn guard_and_stage_keys(&mut self, feeds: &Feeds, day: NaiveDate, is_looked_up: &[bool]) -> Result<()> {
        let target = self.executor.target;
        let facts = target.warehouse.facts.iter().zip(&feeds.facts);
        let is_reloaded =
            &facts.map(|(fact, feed)| feed.is_open && !fact.takes_changes()).collect::<Vec<_>>();
        let mut tasks = Vec::<Task>::new();
        for (position, load) in self.dimensions.iter_mut().enumerate() {
            let Some(load) = load else { continue };
            tasks.push(Box::new(move || {
                if let Some(retraction) = load.retraction(day)? {
                    guard_retraction(target, (position, day), &retraction, is_reloaded)?;
                }
                if load.plan.is_joined && is_looked_up[position] { load.stage_keys() } else { Ok(()) }
            }));
        }
        parallel::all(tasks).map(drop)
    }

    fn load_facts(&mut self, feeds: &mut Feeds, day: NaiveDate) -> Result<()> {
        let (dimensions, loads) = (Dimensions(&self.dimensions), self.facts.iter_mut().zip(&mut feeds.facts));
        parallel::all(
            loads
                .map(|(fact, feed)| Box::new(move || fact.load_day(feed, dimensions, day)) as Task)
                .collect(),
        )
        .map(drop)
    }
}
