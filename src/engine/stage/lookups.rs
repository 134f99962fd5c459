//! Gives the dimensions a first look at a fact's rows, where those name members to read or to infer, or days before their
//! own.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::dimension::DimensionLoad;
use crate::engine::inspect::versions::{Keys, whole_key};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::{Fact, Missing, Operation, Value};
use crate::scd::KeyIndex;
use crate::source::Extract;
use crate::step::StepName;

/// The batch's dimensions in the warehouse's order, with `None` for one that the batch does not need.
#[derive(Clone, Copy)]
pub struct Dimensions<'a>(pub &'a [Option<DimensionLoad<'a>>]);

impl<'a> Dimensions<'a> {
    /// Returns each dimension's keys for a row of `day` that comes in the input of `today`.
    pub fn keys_on(self, day: NaiveDate, today: NaiveDate) -> Vec<Option<&'a KeyIndex>> {
        self.0
            .iter()
            .map(|load| load.as_ref().and_then(|load| load.keys_on(day_for(load, day, today))))
            .collect()
    }
}

/// A type 1 member has no versions, so it is enough that it has come by the day of the input.
fn day_for(load: &DimensionLoad, day: NaiveDate, today: NaiveDate) -> NaiveDate {
    if load.plan.dimension.is_versioned() { day } else { today }
}

/// The days that the input of `today` has rows of.
fn days_in_hand(fact: &Fact, extract: &Extract, today: NaiveDate) -> Vec<NaiveDate> {
    if fact.takes_changes() { extract.days() } else { vec![today] }
}

pub fn rows_in_hand(fact: &Fact, extract: &Extract, today: NaiveDate) -> u64 {
    days_in_hand(fact, extract, today).into_iter().map(|day| extract.rows_on(day)).sum()
}

/// Adds the members that the fact's rows need among the current ones, for each dimension that holds only such members.
pub fn add_names(
    executor: &Executor,
    fact: &Fact,
    extract: &mut Extract,
    dimensions: Dimensions,
    today: NaiveDate,
    named: &mut [Keys],
) -> Result<()> {
    let lookups =
        fact.lookups().filter_map(|(_, lookup)| Some((lookup, dimensions.0[lookup.dimension].as_ref()?)));
    let lookups: Vec<_> = lookups.filter(|(_, load)| load.awaits_names()).collect();
    if lookups.is_empty() {
        return Ok(());
    }
    executor.timed(&fact.name, StepName::FindMembers, |_| {
        extract.preview(&days_in_hand(fact, extract, today), |day, row| {
            for (lookup, load) in &lookups {
                let values = lookup.fields.iter().map(|&field| row.values[field]);
                let is_current = day_for(load, day, today) == today || lookup.missing == Missing::Infer;
                let is_loaded = !row.is_filtered || row.is_skipped_update;
                if is_current && is_loaded {
                    named[lookup.dimension].extend(whole_key(values));
                }
            }
            executor.interrupt().check()
        })
    })
}

/// The members that the facts ask for, by the dimension's position and the day.
#[derive(Default)]
pub struct KeyRequests(BTreeMap<(usize, NaiveDate), KeyRequest>);

#[derive(Default)]
struct KeyRequest {
    /// The members whose surrogate keys have yet to be read.
    to_read: Keys,
    /// The members that are inferred if they turn out to be missing.
    to_infer: Keys,
}

impl KeyRequests {
    pub fn add(
        &mut self,
        executor: &Executor,
        fact: &Fact,
        extract: &mut Extract,
        dimensions: Dimensions,
        today: NaiveDate,
    ) -> Result<()> {
        let days = days_in_hand(fact, extract, today);
        let todays = dimensions.keys_on(today, today);
        executor.timed(&fact.name, StepName::FindMembers, |_| {
            extract.preview(&days, |day, row| {
                let deletes = row.operation == Operation::Delete || row.is_skipped_update;
                for (position, lookup) in fact.lookups() {
                    let Some(load) = &dimensions.0[lookup.dimension] else { continue };
                    let values = lookup.fields.iter().map(|&field| row.values[field]);
                    if row.is_filtered && !row.is_skipped_update
                        || values.clone().any(|value| value.is_null())
                        || deletes && !fact.key.contains(&position)
                    {
                        continue;
                    }
                    let day = day_for(load, day, today);
                    let natural_key = Value::packed(values);
                    if day == today
                        && todays[lookup.dimension].is_some_and(|keys| keys.get(&natural_key).is_some())
                    {
                        continue;
                    }
                    let request = self.0.entry((lookup.dimension, day)).or_default();
                    if lookup.missing == Missing::Infer && row.problems.is_empty() && !deletes {
                        request.to_infer.insert(natural_key.clone());
                    }
                    if day < today || load.reads_keys_by_name {
                        request.to_read.insert(natural_key);
                    }
                }
                executor.interrupt().check()
            })
        })
    }

    pub fn resolve(
        self,
        executor: &Executor,
        loads: &mut [Option<DimensionLoad>],
        today: NaiveDate,
    ) -> Result<()> {
        for ((position, day), request) in self.0 {
            let Some(load) = &mut loads[position] else { continue };
            let table = &load.plan.table.name;
            executor.timed(table, StepName::ReadKeys, |_| {
                load.resolve(day, today, &request.to_read, request.to_infer)
            })?;
        }
        Ok(())
    }
}
