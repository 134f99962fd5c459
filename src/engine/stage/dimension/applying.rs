//! Applies one day's input to a dimension's members.

use chrono::NaiveDate;

use super::DimensionLoad;
use crate::engine::plan::LandedDimension;
use crate::engine::runtime::Executor;
use crate::engine::stage::source_reader::{Opened, SourceReader};
use crate::engine::validate::row_validator::RowValidator;
use crate::engine::validate::volume_check;
use crate::error::Result;
use crate::model::{Dimension, FIRST_DAY, Limit, Mode, Operation, Size, pack, prefix, unpack};
use crate::scd::{Class, MemberCounts, Members, computed_key};
use crate::source::{Extract, Row};
use crate::step::StepName;

/// How many of the sorted versions are held at a time.
const WINDOW: usize = 8;
/// How many are held where each window may need a query for closed versions.
const WIDE_WINDOW: usize = 1024;

/// Whether the day closes the members that its input lacks. A rejected row whose key is in doubt may stand for any
/// member, so then it closes none.
pub fn closes_absent(
    executor: &Executor,
    dimension: &Dimension,
    day: NaiveDate,
    extract: &Extract,
    validator: &RowValidator,
) -> bool {
    if !dimension.closes_absent() {
        return false;
    }
    let misses_rows = extract.delivery().has_staged_rejects();
    let is_in_doubt = misses_rows
        || validator.has_clashes()
        || extract.shares(Some(day)).iter().any(|share| share.unidentified > 0);
    let takes_rejects = dimension.source.inputs.iter().any(|input| input.max_rejects != Limit::Count(0));
    if misses_rows || is_in_doubt && takes_rejects {
        executor.warn(format!(
            "{}: no member is closed on {day}, since a rejected row has a key that could be any member's",
            dimension.name
        ));
    }
    !is_in_doubt
}

impl DimensionLoad<'_> {
    /// Adds the sorted rows to the members, up to those of `natural_key` or else to the end. A row that
    /// cannot change is only counted.
    fn reach(&mut self, natural_key: Option<&[u8]>, day: NaiveDate) -> Result<()> {
        let is_due = |key: &[u8]| !key.is_empty() && natural_key.is_none_or(|limit| key <= limit);
        let changes_only_named = self.undo_log.is_none() && self.plan.dimension.mode == Mode::Changes;
        while let Some(stored) = self.sorted_members.as_mut().filter(|stored| is_due(&stored.key)) {
            let is_wanted = natural_key == Some(&stored.key)
                || self.named.as_ref().is_some_and(|named| named.keys.contains(&stored.key));
            if changes_only_named && !is_wanted {
                self.size.rows += 1;
                self.size.bytes += (stored.row.len() - prefix(&stored.row, 1).len()) as u64;
                stored.advance()?;
                continue;
            }
            let (key, row) = (stored.key.clone(), stored.row.clone());
            stored.advance()?;
            self.turn_to(&key, day)?;
            self.add_stored(&unpack(&row).collect::<Vec<_>>())?;
        }
        natural_key.map_or(Ok(()), |key| self.turn_to(key, day))
    }

    /// Moves on to a member. If that is another one and the window is full, the day first ends for those that are held.
    fn turn_to(&mut self, natural_key: &[u8], day: NaiveDate) -> Result<()> {
        let Some(stored) = self.sorted_members.as_mut().filter(|stored| stored.reached != natural_key) else {
            return Ok(());
        };
        natural_key.clone_into(&mut stored.reached);
        let window = if self.plan.dimension.overwrites_versions() { WIDE_WINDOW } else { WINDOW };
        self.take_in_hand(self.is_named(natural_key));
        if self.is_passing() && self.members.len() >= window { self.end_day(day) } else { Ok(()) }
    }

    /// Ends the day for the members that are held. Those that only pass are then let go.
    fn end_day(&mut self, day: NaiveDate) -> Result<()> {
        self.recall(&self.members.spreading(), FIRST_DAY)?;
        self.members.spread();
        self.members.require_sound_keys()?;
        let Self { executor, members, .. } = self;
        executor.interrupt().check()?;
        self.closed += members.end_day(day, self.closes_absent);
        let held = members.current_size();
        self.size = Size { rows: self.size.rows + held.rows, bytes: self.size.bytes + held.bytes };
        if self.is_passing() {
            self.note_new_keys()?;
            self.find_retraction(day);
            self.delta.add(self.plan, &self.members)?;
            self.members = Members::new(&self.plan.shape, self.members.next_key);
        }
        Ok(())
    }

    /// Applies a sound row, whose natural key is `packed`. Returns `None` if it asks for a member that is not there.
    fn apply_row(&mut self, day: NaiveDate, row: &Row, packed: &mut Vec<u8>) -> Option<Class> {
        if row.operation == Operation::Delete {
            return self.members.delete(day, packed).or((!row.needs_key).then_some(Class::Unchanged));
        }
        if row.needs_key {
            self.members.current().get(packed)?;
        }
        let key_length = packed.len();
        let dimension = self.plan.dimension;
        let attributes = self.plan.shape.order[dimension.source.key.len()..].iter();
        let declared = attributes.take_while(|&&field| dimension.treatments[field].is_declared());
        for &field in declared {
            pack(row.values[field], packed);
        }
        Some(self.members.apply(day, &packed[..key_length], packed))
    }

    pub fn apply_day(&mut self, reader: &mut SourceReader, day: NaiveDate) -> Result<()> {
        let Self { executor, plan, .. } = *self;
        let is_bounded = reader.volume_check.is_some();
        let Some(Opened { mut validator, extract, landing }) = reader.judge(executor, self.batch, day)?
        else {
            return Ok(());
        };
        let key_fields = &plan.dimension.source.key;
        self.closes_absent = closes_absent(executor, plan.dimension, day, extract, &validator);
        let landing_plan =
            landing.as_ref().map(|landing| landing.plan(plan.planner, &plan.table.name)).transpose()?;
        let landed = landing_plan.as_ref().map(|landing| LandedDimension {
            landing,
            plan,
            day,
            is_rerun: self.input.is_rerun,
        });
        let kept = match landed.zip(landing) {
            Some((landed, landing)) => {
                Some((landed, self.take_over_members(landed, landing, extract, &mut validator)?))
            }
            None => None,
        };
        let rows = extract.passed_on(day);
        let members_before = self.size.rows;
        executor.timed(&plan.table.name, StepName::Compare, |effort| {
            effort.rows = Some(extract.rows_on(day));
            let mut counts = MemberCounts::default();
            let mut packed = Vec::new();
            let first_key = self.members.next_key;
            self.size = self.named.as_ref().map_or_else(Size::default, |named| named.others);
            self.closed = 0;
            extract.each_row(day, |mut row| {
                if !validator.admit(&mut row)? && !row.is_skipped_update {
                    return Ok(());
                }
                packed.clear();
                for &field in key_fields {
                    pack(row.values[field], &mut packed);
                }
                // A row without its whole key is not in key order, and concerns no member.
                if key_fields.iter().all(|&field| !row.values[field].is_null()) {
                    self.reach(Some(&packed), day)?;
                }
                if row.is_skipped_update {
                    if self.members.current().get(&packed).is_none() {
                        return Ok(());
                    }
                    self.members.shield(&packed);
                    row.reject_as_stale();
                    return validator.reject_filtered(&row.into());
                }
                reject_uncomputable(plan.dimension, &mut row, &packed);
                if !row.problems.is_empty() {
                    self.members.shield(&packed);
                    return validator.reject(&row.into());
                }
                match self.apply_row(day, &row, &mut packed) {
                    Some(class) => counts.add(class),
                    None => {
                        row.reject(key_fields, Row::unknown_key(day));
                        validator.reject(&row.into())?;
                    }
                }
                executor.interrupt().check()
            })?;
            self.reach(None, day)?;
            self.take_in_hand(false);
            self.end_day(day)?;
            if self.is_passing() && self.named.is_some() {
                self.take_in_hand(true);
                self.end_day(day)?;
            }
            counts.deleted += self.closed;
            if let Some((landed, kept)) = kept {
                counts += self.compare_in_server(landed, kept)?;
            }
            self.has_changed |= counts.changed + counts.deleted > 0 && plan.dimension.is_plain();
            validator.load.counts.members = Some(counts);
            validator.load.keys = Some(first_key..self.members.next_key);
            validator.load.set_members(self.size);
            validator.finish(&mut self.loads)?;
            if !is_bounded {
                return Ok(());
            }
            let closed = if plan.dimension.is_versioned() { counts.deleted } else { 0 };
            let check_deleted =
                |members| volume_check::check_deleted(plan.dimension, day, rows, counts.deleted, members);
            let members = (self.size.rows + closed).saturating_sub(counts.new);
            // The journal's count does not know the members that other programs have added.
            if check_deleted(members).is_err() {
                check_deleted(members.max(self.count_if_unread()?))?;
            }
            if self.undo_log.as_ref().is_some_and(|earlier| earlier.day == day) {
                volume_check::check_taken_back(plan.dimension, day, rows, [members_before, self.size.rows])?;
            }
            Ok(())
        })
    }
}

/// Rejects a row whose natural key gives no surrogate key, in a dimension that computes those.
pub fn reject_uncomputable(dimension: &Dimension, row: &mut Row, natural_key: &[u8]) {
    if let Some(formula) = &dimension.key_formula
        && row.has(&dimension.source.key)
        && let Err(why) = computed_key(formula, natural_key)
    {
        row.reject(&dimension.source.key, why);
    }
}
