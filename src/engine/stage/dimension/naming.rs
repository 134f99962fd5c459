//! Holds only the members that the input names, so that a load's work and memory follow its input.

use chrono::NaiveDate;

use super::DimensionLoad;
use super::chosen::{Chosen, Named};
use crate::db::Session;
use crate::engine::inspect::versions::{Keys, whole_key};
use crate::engine::plan::{Reading, is_worth_probing};
use crate::error::Result;
use crate::model::{Portion, Size};
use crate::source::Extract;
use crate::step::StepName;

impl DimensionLoad<'_> {
    /// Whether facts must name the members whose keys they need, before the day's input is applied.
    pub fn awaits_names(&self) -> bool {
        self.named.is_some() && !self.plan.is_joined && !self.input.is_past
    }

    /// Starts with no members, but for those that a rerun takes back.
    pub(super) fn read_touched(&mut self, session: &mut Session) -> Result<()> {
        let Self { executor, plan, .. } = *self;
        let versions = self.versions();
        let mut touched = Keys::new();
        let mut size = Size::default();
        if let Some(log) = &self.undo_log {
            executor.timed_on(session, (&plan.table.name, StepName::ReadMembers), |session, _| {
                versions.touched(session, log).map(|keys| touched = keys)
            })?;
            size = self.read_members(session, Chosen::Touched(&touched))?;
        }
        self.named = Some(Named { keys: touched, others: self.size.without(size), ..Named::default() });
        Ok(())
    }

    /// Reads all members that are not held yet, if that is quicker than asking for those that `rows` more rows name, or if
    /// the day's input must meet them all.
    pub fn expect(&mut self, rows: u64, needs_all: bool) -> Result<()> {
        let Reading::Named { may_read_all } = self.input.reading else { return Ok(()) };
        if self.input.is_past {
            return Ok(());
        }
        let is_free = may_read_all && self.plan.planner.strategy.members != Some(Portion::Named);
        let are_many = |named: &Named| !is_worth_probing(named.keys.len() as u64 + rows, self.size.rows);
        if let Some(named) = self.named.take_if(|named| needs_all || is_free && are_many(named)) {
            let session = &mut self.executor.target.database.session()?;
            self.read_members(
                session,
                if named.keys.is_empty() { Chosen::All } else { Chosen::AllBut(&named.keys) },
            )?;
        }
        Ok(())
    }

    /// Reads the members that the day's own input names, and those that the facts have.
    pub fn read_named(
        &mut self,
        extract: Option<&mut Extract>,
        day: NaiveDate,
        mut keys: Keys,
    ) -> Result<()> {
        let Self { executor, plan, .. } = *self;
        if self.named.is_some()
            && self.input.reading != Reading::Sorted
            && let Some(extract) = extract
        {
            executor.timed(&plan.table.name, StepName::FindMembers, |_| {
                extract.preview(&[day], |_, row| {
                    keys.extend(whole_key(plan.dimension.source.key.iter().map(|&field| row.values[field])));
                    executor.interrupt().check()
                })
            })?;
        }
        self.hold(keys)
    }

    /// Makes sure that the members with these natural keys are held, or will be kept as the sorted ones pass.
    pub(super) fn hold(&mut self, mut keys: Keys) -> Result<()> {
        let Some(named) = &self.named else { return Ok(()) };
        keys.retain(|key| !named.keys.contains(key));
        let mut size = Size::default();
        if !keys.is_empty() && self.input.reading != Reading::Sorted {
            let session = &mut self.executor.target.database.session()?;
            keys.extend(
                self.versions().rivals(session, &keys)?.into_iter().filter(|key| !named.keys.contains(key)),
            );
            size = self.read_members(session, Chosen::Named(&keys))?;
        }
        if let Some(named) = &mut self.named {
            named.keys.append(&mut keys);
            named.others = named.others.without(size);
        }
        Ok(())
    }

    /// Counts the table's current members, where they have not all been read. Otherwise it returns 0.
    pub(super) fn count_if_unread(&self) -> Result<u64> {
        if self.named.is_none() || self.input.reading == Reading::Sorted {
            return Ok(0);
        }
        let count = self.executor.target.database.session()?.integer(&self.plan.count_members())?;
        Ok(count.unwrap_or(0).unsigned_abs().saturating_sub(self.plan.dimension.needs_unknown.into()))
    }

    /// While sorted members pass, takes in hand those that are kept, or else the window of the others.
    pub(super) fn take_in_hand(&mut self, is_named: bool) {
        if let Some(Named { aside: Some(aside), is_in_hand, .. }) = &mut self.named
            && *is_in_hand != is_named
        {
            aside.next_key = self.members.next_key;
            std::mem::swap(aside, &mut self.members);
            *is_in_hand = is_named;
        }
    }

    /// Whether the members in hand are let go once their day has ended.
    pub(super) fn is_passing(&self) -> bool {
        self.input.reading == Reading::Sorted && self.named.as_ref().is_none_or(|named| !named.is_in_hand)
    }

    pub(super) fn is_named(&self, natural_key: &[u8]) -> bool {
        self.named.as_ref().is_some_and(|named| named.keys.contains(natural_key))
    }
}
