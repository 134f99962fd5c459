//! The part of a dimension's day that the server does, where its rows stay there. The loader has only the claimed members.

use super::DimensionLoad;
use super::chosen::Chosen;
use crate::db::Change;
use crate::engine::plan::LandedDimension;
use crate::engine::stage::delta::ServerDelta;
use crate::engine::stage::landing::Landing;
use crate::engine::validate::row_validator::RowValidator;
use crate::engine::validate::stored_times;
use crate::error::Result;
use crate::model::Size;
use crate::scd::MemberCounts;
use crate::source::Extract;
use crate::step::StepName;

/// What the server keeps of a dimension's day.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    /// The rows of the input that it is to apply.
    rows: u64,
    /// The current members that the loader does not have.
    members: u64,
}

impl DimensionLoad<'_> {
    /// Claims the members that only the loader can deal with, and reads their input and their stored rows.
    pub(super) fn take_over_members(
        &mut self,
        landed: LandedDimension,
        landing: &mut Landing,
        extract: &mut Extract,
        validator: &mut RowValidator,
    ) -> Result<Kept> {
        let executor = self.executor;
        let session = &mut executor.target.database.session()?;
        let census =
            executor.timed_on(session, (landed.landing.table, StepName::ReadMembers), |session, _| {
                session
                    .collect(&landed.census(), |row| Some((row[0].as_int()?.unsigned_abs(), row[1].as_int())))
            })?;
        let (members, highest_key) = census.into_iter().next().unwrap_or_default();
        let mut claimed = 0;
        for step in landed.claim(self.closes_absent) {
            claimed += executor.execute(session, &step)?;
        }
        if claimed > 0 {
            landing.has_claims = true;
            landing.hand_over(
                executor,
                landed.landing,
                &landed.landing.list_claimed(),
                extract,
                landed.day,
            )?;
        }
        let survey = landing.kept(landed.landing, landed.day);
        validator.admit_settled(survey.settled);
        self.prepare(session)?;
        self.members.next_key = self.members.next_key.max(highest_key.map_or(0, |key| key.saturating_add(1)));
        let taken_over = if landing.has_claims {
            self.read_members(session, Chosen::Where(&landed.is_claimed()))?.rows
        } else {
            0
        };
        Ok(Kept { rows: survey.totals.rows, members: members.saturating_sub(taken_over) })
    }

    /// Stages the delta of the rows that the server has kept. Call it once the loader has given out its keys.
    pub(super) fn compare_in_server(&mut self, landed: LandedDimension, kept: Kept) -> Result<MemberCounts> {
        let mut counts = MemberCounts::default();
        if landed.stages_changes() {
            let Self { executor, plan, .. } = *self;
            let session = &mut executor.target.database.session()?;
            executor.execute(session, &plan.create_stage())?;
            let inserted = executor.execute(session, &landed.stage_new(self.members.next_key))?;
            self.members.next_key += inserted.cast_signed();
            let (change, changed) = landed.stage_changed();
            counts.changed = executor.execute(session, &changed)?;
            counts.new = if change == Change::Close { inserted - counts.changed } else { inserted };
            if self.closes_absent && kept.members > kept.rows - counts.new {
                counts.deleted = executor.execute(session, &landed.stage_absent())?;
            }
            if change == Change::Overwrite && counts.changed > 0 {
                stored_times::require_none_where(session, plan, &landed.is_overwritten())?;
            }
            let staged = ServerDelta {
                rows: [(change, counts.changed + counts.deleted), (Change::Insert, inserted)],
                new_keys: landed.new_keys(),
                save_former_values: landed.save_former_values(),
                insert: landed.insert(),
            };
            self.delta.add_staged(staged, landed.day, self.members.next_key - 1);
        }
        counts.unchanged = kept.rows - counts.new - counts.changed;
        let rows = kept.members + counts.new - counts.deleted;
        self.size = Size {
            rows: self.size.rows + rows,
            bytes: self.size.bytes + rows * self.plan.dimension.usual_bytes(),
        };
        Ok(counts)
    }
}
