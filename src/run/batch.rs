//! Reads one batch of days after another: the dimensions' changes are found, and the facts' stages filled.

use chrono::NaiveDate;

use super::Site;
use super::changes::Changes;
use super::context::Context;
use super::dimension::DimensionLoad;
use super::fact::FactLoad;
use super::feed::Feed;
use super::members::Members;
use super::parallel::{self, Task};
use super::stages::Filled;
use super::totals::TotalsByDay;
use crate::error::Result;
use crate::model::{Size, Span};
use crate::plan::{Batch, Lookups, Planner, Prepared};

/// In the order of the warehouse's dimensions and facts.
pub struct Feeds<'a> {
    pub dimensions: Vec<Feed<'a>>,
    pub facts: Vec<Feed<'a>>,
}

impl<'a> Feeds<'a> {
    pub fn all(&mut self) -> impl Iterator<Item = &mut Feed<'a>> {
        self.dimensions.iter_mut().chain(&mut self.facts)
    }
}

/// What passes from one batch to the next, so that none has to wait for the commit of the one before.
pub struct Filler<'a, 'f> {
    site: Site<'a>,
    feeds: &'a mut Feeds<'f>,
    /// The days that no batch has taken yet.
    left: Span,
    sizes: Vec<Size>,
    /// As the last batch left them.
    members: Vec<Option<Members>>,
    /// Each fact's rows on the days that are left, once they have been counted.
    present: Vec<Option<TotalsByDay>>,
}

/// For each dimension that was read, and for each fact.
pub type Filling = (Vec<Option<Changes>>, Vec<Filled>);

impl<'a, 'f> Filler<'a, 'f> {
    /// `sizes` are those of the dimensions' current members.
    pub fn new(site: Site<'a>, feeds: &'a mut Feeds<'f>, days: Span, sizes: Vec<Size>) -> Self {
        let (members, present) = (sizes.iter().map(|_| None).collect(), vec![None; feeds.facts.len()]);
        Self { site, feeds, left: days, sizes, members, present }
    }

    /// The next batch that has input.
    pub fn next(&mut self) -> Result<Option<Lookups>> {
        let Site { database, warehouse, strategy, .. } = self.site;
        while let Some(days) = Batch::first(warehouse, self.left) {
            database.settings.interrupt.check()?;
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
    pub fn fill(&mut self, context: &Context, planner: Planner, is_checked: bool) -> Result<Filling> {
        let (batch, plans) = (planner.batch, planner.prepare());
        let mut dimensions = Vec::new();
        for ((plan, members), size) in plans.dimensions.iter().zip(&mut self.members).zip(&self.sizes) {
            let mut members = members.take().filter(|_| !plan.is_joined);
            members.iter_mut().for_each(Members::settle);
            dimensions
                .push(members.map(|members| DimensionLoad::new(context, batch, plan, Some(members), *size)));
        }
        let facts = plans.facts.iter().map(|plan| FactLoad::new(context, batch, plan)).collect();
        let mut load = BatchLoad { context, batch, plans: &plans, dimensions, facts };
        for day in batch.days.days() {
            let is_looked_up = load.open_day(self, day)?;
            load.apply_dimensions(self.feeds, day, &is_looked_up)?;
            if is_checked && batch.days == Span::day(day) {
                load.dimensions.iter_mut().flatten().try_for_each(DimensionLoad::add_partition_early)?;
            }
            load.load_facts(self.feeds, day)?;
        }
        let mut changes = Vec::new();
        for (position, dimension) in load.dimensions.into_iter().enumerate() {
            self.sizes[position] =
                dimension.as_ref().map_or(self.sizes[position], |dimension| dimension.size);
            let (own, members) = dimension.map(DimensionLoad::finish).transpose()?.unzip();
            self.members[position] = members.flatten().filter(|_| self.left.start < self.left.end);
            changes.push(own);
        }
        Ok((changes, load.facts.into_iter().map(|fact| fact.filled).collect()))
    }
}

struct BatchLoad<'a> {
    context: &'a Context<'a>,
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
        let Self { context, batch, plans, .. } = *self;
        let Filler { feeds, sizes, present, left, .. } = filler;
        let fact_has_input: Vec<_> = feeds.facts.iter().map(|feed| feed.expects(day)).collect();
        let loading = || plans.facts.iter().zip(&fact_has_input).filter(|(_, has_input)| **has_input);
        let is_looked_up: Vec<_> = (0..plans.dimensions.len())
            .map(|position| loading().any(|(plan, _)| plan.fact.looks_up(position)))
            .collect();
        let mut tasks: Vec<Task> = Vec::new();
        for (position, (slot, feed)) in self.dimensions.iter_mut().zip(&mut feeds.dimensions).enumerate() {
            let (plan, has_input) = (&plans.dimensions[position], feed.expects(day));
            tasks.push(Box::new(move || feed.open_if(has_input, context, day)));
            if slot.is_none() && (has_input || is_looked_up[position]) {
                let load = slot.insert(DimensionLoad::new(context, batch, plan, None, sizes[position]));
                tasks.push(Box::new(move || {
                    load.require_unknown()?;
                    if has_input || !plan.is_joined {
                        load.read(has_input && day == batch.days.start)
                    } else {
                        Ok(())
                    }
                }));
            }
        }
        let last = left.last();
        for (((fact, feed), present), &has_input) in
            self.facts.iter_mut().zip(&mut feeds.facts).zip(present).zip(&fact_has_input)
        {
            tasks.push(Box::new(move || {
                feed.open_if(has_input, context, day)?;
                fact.open_day(feed, day, present, last)
            }));
        }
        parallel::all(tasks).map(|_| is_looked_up)
    }

    fn apply_dimensions(&mut self, feeds: &mut Feeds, day: NaiveDate, is_looked_up: &[bool]) -> Result<()> {
        let (facts, mut tasks) = (&self.facts, Vec::<Task>::new());
        for (position, (load, feed)) in self.dimensions.iter_mut().zip(&mut feeds.dimensions).enumerate() {
            let Some(load) = load else { continue };
            load.keeps_facts = facts.iter().any(|fact| fact.keeps(day));
            tasks.push(Box::new(move || {
                load.apply_day(feed, day)?;
                if let Some(retraction) = load.retraction()? {
                    facts.iter().try_for_each(|fact| fact.guard_retraction(position, &retraction))?;
                }
                if load.plan.is_joined && is_looked_up[position] { load.stage_keys() } else { Ok(()) }
            }));
        }
        parallel::all(tasks).map(drop)
    }

    fn load_facts(&mut self, feeds: &mut Feeds, day: NaiveDate) -> Result<()> {
        let held = self.dimensions.iter().map(|load| load.as_ref().filter(|load| !load.plan.is_joined));
        let keys: &[_] = &held.map(|load| Some(load?.members.current())).collect::<Vec<_>>();
        let loads = self.facts.iter_mut().zip(&mut feeds.facts);
        parallel::all(
            loads.map(|(fact, feed)| Box::new(move || fact.load_day(feed, keys, day)) as Task).collect(),
        )
        .map(drop)
    }
}
