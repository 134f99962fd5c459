//! The surrogate keys that a dimension gives to the facts of a day.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::DimensionLoad;
use crate::engine::inspect::versions::{Keys, Which};
use crate::engine::runtime::send_spooled;
use crate::error::Result;
use crate::model::unpack;
use crate::scd::{Entry, KeyIndex};
use crate::step::StepName;

impl DimensionLoad<'_> {
    /// Reads the keys of a past day. Unless the facts need all of them, that waits until `resolve` has their names.
    pub fn read_past_keys(&mut self, day: NaiveDate, needs_all: bool) -> Result<()> {
        self.past_keys = BTreeMap::from([(day, KeyIndex::default())]);
        self.reads_keys_by_name = !self.plan.is_joined && (!needs_all || self.named.is_some());
        if self.reads_keys_by_name || self.plan.is_joined {
            return Ok(());
        }
        let executor = self.executor;
        let versions = self.versions();
        let session = &mut executor.target.database.session()?;
        executor.timed_on(session, (&self.plan.table.name, StepName::ReadKeys), |session, _| {
            self.past_keys.insert(day, versions.keys_on(session, Which::All, day)?);
            Ok(())
        })
    }

    /// Returns the keys that the facts of `day` get, or `None` where the server looks them up.
    pub fn keys_on(&self, day: NaiveDate) -> Option<&KeyIndex> {
        (!self.plan.is_joined).then(|| self.past_keys.get(&day).unwrap_or(self.members.current()))
    }

    /// Finds the keys that the `named` members had on a past `day`, and gives a version to those that are to
    /// be `inferred` and have none.
    pub fn resolve(
        &mut self,
        day: NaiveDate,
        today: NaiveDate,
        named: &Keys,
        mut inferred: Keys,
    ) -> Result<()> {
        if day < today || self.reads_keys_by_name {
            let session = &mut self.executor.target.database.session()?;
            self.past_keys.insert(day, self.versions().keys_on(session, Which::Natural(named), day)?);
        }
        inferred.retain(|key| self.keys_on(day).is_some_and(|keys| keys.get(key).is_none()));
        if inferred.is_empty() {
            return Ok(());
        }
        self.hold(inferred.clone())?;
        if self.past_keys.contains_key(&day) {
            self.recall(&inferred, day)?;
        }
        let keys = self.members.infer(day, &inferred);
        self.members.require_sound_keys()?;
        if let Some(index) = self.past_keys.get_mut(&day) {
            for (natural_key, surrogate_key) in inferred.iter().zip(keys) {
                index.insert(natural_key, Entry { surrogate_key, version: 0 });
            }
        }
        Ok(())
    }

    /// Tells the server which keys of the day are not the current ones, so that it can join facts to a dimension that is not
    /// yet written, or has moved on.
    pub fn stage_keys(&mut self, day: NaiveDate) -> Result<()> {
        let Self { executor, plan, .. } = *self;
        if !self.is_passing() && !self.input.is_past {
            self.note_new_keys()?;
        }
        let keys = std::mem::take(&mut self.new_keys);
        let session = &mut executor.target.database.session()?;
        executor.timed_on(session, (&plan.table.name, StepName::StageKeys), |session, rows| {
            let past = if self.input.is_past {
                plan.past_keys(day, self.versions().next_key(session, day)?)
            } else {
                None
            };
            for sql in plan.empty_new_keys() {
                session.execute(&sql)?;
            }
            let mut count = keys.len();
            for sql in past.iter().chain(self.delta.in_server.iter().map(|staged| &staged.new_keys)) {
                count += session.execute(sql)?;
            }
            *rows = Some(count);
            send_spooled(session, &plan.new_keys, None, &mut keys.into_reader()?)
        })
    }

    pub(super) fn note_new_keys(&mut self) -> Result<()> {
        self.members.new_keys().try_for_each(|(natural_key, key)| {
            self.new_keys.push_row(unpack(natural_key).chain([key.into()]))
        })
    }
}
