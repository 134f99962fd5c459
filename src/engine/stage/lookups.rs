//! Gives the dimensions a first look at a fact's rows, where those name members to infer or days before their own.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::dimension::DimensionLoad;
use crate::engine::inspect::versions::Keys;
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::{Fact, Missing, Operation, Value};
use crate::scd::KeyIndex;
use crate::source::Extract;
use crate::step::StepName;

/// In the warehouse's order. None for one that the batch has not needed.
#[derive(Clone, Copy)]
pub struct Dimensions<'a>(pub &'a [Option<DimensionLoad<'a>>]);

impl<'a> Dimensions<'a> {
    /// For a row of one day in the input of another.
    pub fn keys_on(self, days: [NaiveDate; 2]) -> Vec<Option<&'a KeyIndex>> {
        self.0.iter().map(|load| load.as_ref().and_then(|load| load.keys_on(day_for(load, days)))).collect()
    }
}

/// A type 1 member has no versions, so it is enough that it has come by the day of the input.
fn day_for(load: &DimensionLoad, [day, today]: [NaiveDate; 2]) -> NaiveDate {
    if load.plan.dimension.is_versioned() { day } else { today }
}

/// By dimension and day: the members whose keys have yet to be read, and those that may be inferred.
#[derive(Default)]
pub struct Named(BTreeMap<(usize, NaiveDate), [Keys; 2]>);

impl Named {
    pub fn add(
        &mut self,
        executor: &Executor,
        fact: &Fact,
        extract: &mut Extract,
        dimensions: Dimensions,
        today: NaiveDate,
    ) -> Result<()> {
        let days = if fact.takes_changes() { extract.days() } else { vec![today] };
        let todays = dimensions.keys_on([today; 2]);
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
                    let (day, natural_key) = (day_for(load, [day, today]), Value::packed(values));
                    if day == today
                        && todays[lookup.dimension].is_some_and(|keys| keys.get(&natural_key).is_some())
                    {
                        continue;
                    }
                    let [named, inferred] = self.0.entry((lookup.dimension, day)).or_default();
                    if lookup.missing == Missing::Infer && row.problems.is_empty() && !deletes {
                        inferred.insert(natural_key.clone());
                    }
                    if day < today || load.reads_keys_by_name {
                        named.insert(natural_key);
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
        for ((position, day), [named, inferred]) in self.0 {
            let Some(load) = &mut loads[position] else { continue };
            let table = &load.plan.table.name;
            executor.timed(table, StepName::ReadKeys, |_| load.resolve([day, today], &named, inferred))?;
        }
        Ok(())
    }
}
