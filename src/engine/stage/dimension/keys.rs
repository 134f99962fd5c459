//! The surrogate keys that a dimension gives to the facts of a day.

use chrono::NaiveDate;

use super::DimensionLoad;
use crate::engine::inspect::versions::{Keys, Which};
use crate::engine::stage::delta::send;
use crate::error::Result;
use crate::scd::{Entry, KeyIndex};
use crate::step::{Step, StepName};

impl DimensionLoad<'_> {
    /// Reads the keys of a past day.
    pub fn read_keys(&mut self, day: NaiveDate) -> Result<()> {
        let (executor, versions) = (self.executor, self.versions());
        executor.timed_on(
            &mut executor.target.database.session()?,
            (&self.plan.table.name, StepName::ReadKeys),
            |session, _| {
                match self.plan.is_joined {
                    true => self.new_keys = versions.other_keys_on(session, day)?,
                    false => self.keys = [(day, versions.keys_on(session, Which::All, day)?)].into(),
                }
                Ok(())
            },
        )
    }

    /// None where the server looks them up.
    pub fn keys_on(&self, day: NaiveDate) -> Option<&KeyIndex> {
        (!self.plan.is_joined).then(|| self.keys.get(&day).unwrap_or(self.members.current()))
    }

    /// Finds the keys that the `named` members had on a `day` before `today`, and gives a version to those that are to
    /// be `inferred` and have none.
    pub fn resolve(&mut self, [day, today]: [NaiveDate; 2], named: &Keys, mut inferred: Keys) -> Result<()> {
        if day < today {
            let session = &mut self.executor.target.database.session()?;
            self.keys.insert(day, self.versions().keys_on(session, Which::Natural(named), day)?);
        }
        inferred.retain(|key| self.keys_on(day).is_some_and(|keys| keys.get(key).is_none()));
        if inferred.is_empty() {
            return Ok(());
        }
        if self.keys.contains_key(&day) {
            self.recall(&inferred, day)?;
        }
        let keys = self.members.infer(day, &inferred);
        self.members.require_sound_keys()?;
        if let Some(index) = self.keys.get_mut(&day) {
            for (natural_key, surrogate_key) in inferred.iter().zip(keys) {
                index.insert(natural_key, Entry { surrogate_key, version: 0 });
            }
        }
        Ok(())
    }

    /// Tells the server which keys the day has changed, so that it can join facts to a dimension not yet written.
    pub fn stage_keys(&mut self) -> Result<()> {
        let Step { table, name, sql, .. } = self.plan.stage_keys();
        let (executor, plan, keys) = (self.executor, self.plan, std::mem::take(&mut self.new_keys));
        executor.timed_on(&mut executor.target.database.session()?, (&table, name), |session, rows| {
            *rows = Some(keys.len());
            sql[..sql.len() - 1].iter().try_for_each(|sql| session.execute(sql).map(drop))?;
            send(executor, session, &plan.new_keys, None, &mut keys.into_reader()?)
        })
    }
}
