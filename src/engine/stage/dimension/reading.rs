//! Reads a dimension's members from its table.

use chrono::NaiveDate;

use super::DimensionLoad;
use super::chosen::Chosen;
use crate::db::{End, Filter, Select, Session};
use crate::engine::inspect::undo_log;
use crate::engine::inspect::versions::{Keys, Which, surrogate_keys};
use crate::engine::plan::{DimensionPlan, Reading};
use crate::engine::stage::sorted_spill::MemberSorter;
use crate::error::{Error, Result};
use crate::model::{FIRST_DAY, OPEN, Size, UNKNOWN_KEY, Value, pack};
use crate::scd::Before;
use crate::step::StepName;

impl DimensionLoad<'_> {
    /// Finds the next surrogate key, and in a rerun what the day's earlier loads have done.
    pub(super) fn prepare(&mut self, session: &mut Session) -> Result<()> {
        let Self { executor, batch, plan, .. } = *self;
        let (journal, table) = (executor.target.journal, &plan.table.name);
        executor.timed_on(session, (table, StepName::ReadMembers), |session, _| {
            let newest = journal.newest(session, table)?;
            if self.input.is_rerun && newest.as_ref().is_some_and(|newest| newest.day == batch.days.start) {
                let mut log = undo_log::since(journal, session, plan, batch.days.start)?;
                log.keeps_placeholders = self.input.keeps_facts;
                self.undo_log = Some(log);
            }
            let recorded = newest.and_then(|newest| Some(newest.keys?.end));
            let retired = journal.retired_keys_end(session, table)?;
            let mut next_key = first_free_key(session, plan, recorded)?.max(retired.unwrap_or(1));
            // Placeholders get their keys after the journal's load, which has not counted them either.
            if let Reading::Named { .. } = self.input.reading
                && self.input.may_change()
                && plan.dimension.key_formula.is_none()
            {
                let current = plan.table.ending(End::On(OPEN));
                let end = highest_key(session, plan, current.as_slice())?.saturating_add(1).max(next_key);
                if plan.dimension.infers()
                    && let Some(size) = journal.members(session, table)?
                {
                    self.size = Size { rows: size.rows + end.abs_diff(next_key), ..size };
                }
                next_key = end;
            }
            self.members.next_key = next_key;
            Ok(())
        })
    }

    /// Reads members as they were before the batch. In a rerun, that is before the day's earlier loads. Returns the size of
    /// the rows that are current in the table.
    pub(super) fn read_members(&mut self, session: &mut Session, chosen: Chosen) -> Result<Size> {
        let Self { executor, plan, .. } = *self;
        executor.timed_on(session, (&plan.table.name, StepName::ReadMembers), |session, rows| {
            let reads_all = matches!(chosen, Chosen::All) && self.input.reading != Reading::Sorted;
            self.members.expected = if reads_all { self.size.rows as usize } else { 0 };
            let (read, current) = self.read_rows(session, chosen)?;
            self.members.expected = 0;
            *rows = Some(read);
            Ok(current)
        })
    }

    /// Returns how many rows it has read, and the size of those that are current members.
    fn read_rows(&mut self, session: &mut Session, chosen: Chosen) -> Result<(u64, Size)> {
        let plan = self.plan;
        let versions = self.versions();
        let (which, condition) = match chosen {
            Chosen::All | Chosen::AllBut(_) => (Which::All, None),
            Chosen::Named(keys) | Chosen::Touched(keys) => (Which::Natural(keys), None),
            Chosen::Where(condition) => (Which::All, Some(Filter::Sql(condition))),
        };
        let is_undone = self.undo_log.is_some() && plan.dimension.is_versioned();
        // The closed versions that a rerun needs all belong to the members that were touched.
        let earlier = match (&self.undo_log, chosen) {
            (Some(log), Chosen::All | Chosen::Touched(_) | Chosen::Where(_)) if is_undone => {
                Some((log.day, surrogate_keys(log.overwritten_keys())))
            }
            _ => None,
        };
        let mut count = 0;
        let mut current = Size::default();
        let mut sorter = (self.input.reading == Reading::Sorted).then(MemberSorter::default);
        let mut packed = Vec::new();
        let mut add = |row: &[Value]| {
            count += 1;
            let key = row[0].as_int().unwrap_or_default();
            if key == UNKNOWN_KEY {
                return Ok(());
            }
            self.members.next_key = self.members.next_key.max(key.saturating_add(1));
            // No input can name such a row, which others have made to stand for a missing member.
            if plan.table.is_adopted && plan.shape.natural_key(row).iter().any(|value| value.is_null()) {
                return Ok(());
            }
            if let Chosen::AllBut(held) = chosen
                && held.contains(&versions.natural_key(row))
            {
                return Ok(());
            }
            if plan.shape.valid_to(row) == OPEN {
                current.rows += 1;
                if let Which::Natural(_) = which {
                    packed.clear();
                    plan.shape.values(row).iter().for_each(|value| pack(*value, &mut packed));
                    current.bytes += packed.len() as u64;
                }
            }
            match &mut sorter {
                Some(sorter) => sorter.push(row, plan.dimension.source.key.len()),
                None => self.add_stored(row),
            }
        };
        if is_undone {
            versions.each_of(session, which, |among| plan.versions(OPEN, among.or(condition)), &mut add)?;
        } else {
            versions.each_of(session, which, |among| plan.members(among.or(condition)), &mut add)?;
        }
        if let Some((day, overwritten)) = earlier {
            versions.each_of(session, which, |among| plan.versions(day, among.or(condition)), &mut add)?;
            let closed_before = plan.table.ending(End::Before(day));
            versions.each(
                session,
                Which::Surrogate(&overwritten),
                FIRST_DAY,
                closed_before.as_slice(),
                add,
            )?;
        }
        self.sorted_members = sorter.map(MemberSorter::finish).transpose()?;
        Ok((count, current))
    }

    pub(super) fn add_stored(&mut self, row: &[Value]) -> Result<()> {
        let natural_key = &row[1..=self.plan.dimension.source.key.len()];
        let is_open = row.get(2 + self.plan.shape.order.len()).is_none_or(|end| end.as_day() == Some(OPEN));
        if self.plan.table.is_adopted
            && is_open
            && self.members.is_stored_as_current(&Value::packed(natural_key.iter().copied()))
        {
            let shown: Vec<_> = natural_key.iter().map(Value::to_string).collect();
            let cause = format!("the member ({}) has more than one current row", shown.join(", "));
            return Err(Error::invalid(cause).with_remedy("`flatload verify` counts such members, and all but one row of each must be closed or deleted"));
        }
        let before = match &self.undo_log {
            Some(earlier) => earlier.before(&self.plan.shape, row)?,
            None => Before::Present { values: None, is_open: true },
        };
        self.members.add_stored(row, before);
        Ok(())
    }

    /// Adds the closed versions of some members.
    pub(super) fn recall(&mut self, natural_keys: &Keys, ending_from: NaiveDate) -> Result<()> {
        if natural_keys.is_empty() || !self.plan.dimension.is_versioned() {
            return Ok(());
        }
        let held = self.members.closed_keys();
        let closed = self.plan.table.ending(End::Before(OPEN));
        let session = &mut self.executor.target.database.session()?;
        self.versions().each(session, Which::Natural(natural_keys), ending_from, closed.as_slice(), |row| {
            if !row[0].as_int().is_some_and(|key| held.contains(&key)) {
                self.members.add_stored(row, Before::Present { values: None, is_open: false });
            }
            Ok(())
        })
    }
}

/// Another program may have added rows to an adopted table since the journal's `next` key was written.
fn first_free_key(session: &mut Session, plan: &DimensionPlan, next: Option<i64>) -> Result<i64> {
    let mut first = next.unwrap_or(1).max(plan.counter().unwrap_or(1));
    if next.is_none() || plan.table.is_adopted {
        first = first.max(highest_key(session, plan, &[])?.saturating_add(1));
    }
    let draw = plan.draw_key().map(|query| session.integer(&query)).transpose()?;
    Ok(first.max(draw.flatten().unwrap_or(first)))
}

fn highest_key(session: &mut Session, plan: &DimensionPlan, filters: &[Filter]) -> Result<i64> {
    let key = &[plan.dimension.surrogate_key.as_str()];
    let select = Select { columns: key, filters, newest_first: key, limit: Some(1) };
    Ok(session.integer(&session.dialect().select(&plan.table, select))?.unwrap_or(0))
}
