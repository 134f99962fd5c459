//! Which members a dimension has from day to day, without their values.

use chrono::NaiveDate;
use hashbrown::HashMap;
use twox_hash::XxHash3_128;

use crate::db::Session;
use crate::engine::inspect::undo_log;
use crate::engine::inspect::versions::{VersionReader, Which};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::model::{DateRange, Dimension, FIRST_DAY, Operation, Treatment, Value};
use crate::scd::{Before, KeyOwners};
use crate::source::Row;
use crate::spill::Spool;

/// A hash that stands for a natural key, and takes less memory.
type Digest = [u8; 16];

pub struct Roster<'a> {
    dimension: &'a Dimension,
    /// The roster knows nothing of the days before this one.
    pub first_day: NaiveDate,
    current: HashMap<Digest, Member>,
    /// The days on which facts find the members that have been closed.
    closed: HashMap<Digest, Vec<DateRange>>,
    key_owners: KeyOwners,
    /// How many members the day in hand has taken away.
    deleted: u64,
}

struct Member {
    since: NaiveDate,
    /// Whether the input in hand names it.
    is_named: bool,
    is_placeholder: bool,
    /// A type 1 member stays, with a mark.
    is_deleted: bool,
}

fn digest(natural_key: &[u8]) -> Digest {
    XxHash3_128::oneshot(natural_key).to_le_bytes()
}

impl<'a> Roster<'a> {
    pub fn empty(dimension: &'a Dimension, first_day: NaiveDate) -> Self {
        Self {
            dimension,
            first_day,
            current: HashMap::new(),
            closed: HashMap::new(),
            key_owners: KeyOwners::default(),
            deleted: 0,
        }
    }

    /// The members as they were before any input of `day` or later.
    pub fn before(
        versions: VersionReader<'a>,
        constraints: &TargetConstraints,
        session: &mut Session,
        day: NaiveDate,
    ) -> Result<Self> {
        let VersionReader { executor, plan } = versions;
        let earlier = undo_log::since(executor.target.journal, session, plan, day)?;
        let mut roster = Self::empty(plan.dimension, day);
        let mut natural_keys = Spool::default();
        versions.each(session, Which::All, day, &[], |row| {
            let Before::Present { values, is_open: true } = earlier.before(&plan.shape, row)? else {
                return Ok(());
            };
            let row = values.map_or_else(|| row.to_vec(), |values| [&row[..1], &values].concat());
            let is_marked = |mark| plan.shape.value_for(mark, &row) == Some(Value::Int(1));
            let natural_key = Value::packed(row[1..=plan.dimension.source.key.len()].iter().copied());
            roster.key_owners.keep(plan.dimension, &natural_key, row[0].as_int().unwrap_or_default());
            let member = Member {
                since: FIRST_DAY,
                is_named: false,
                is_placeholder: is_marked(Treatment::Inferred),
                is_deleted: is_marked(Treatment::Deleted),
            };
            roster.current.insert(digest(&natural_key), member);
            natural_keys.push(&natural_key)
        })?;
        if let Some(limits) = constraints.of(&plan.table.name) {
            limits.assume_members(executor.target.database, natural_keys)?;
        }
        Ok(roster)
    }

    pub fn len(&self) -> u64 {
        self.current.len() as u64
    }

    /// Whether a fact of `day` finds the member.
    pub fn has(&self, natural_key: &[u8], day: NaiveDate) -> bool {
        let key = digest(natural_key);
        self.current.get(&key).is_some_and(|member| member.since <= day)
            || self.closed.get(&key).is_some_and(|spans| spans.iter().any(|span| span.contains(day)))
    }

    pub fn has_current(&self, natural_key: &[u8]) -> bool {
        self.current.contains_key(&digest(natural_key))
    }

    /// Does what a row of the dimension's input asks for, or rejects it.
    pub fn apply(&mut self, row: &mut Row, natural_key: &[u8], day: NaiveDate) -> Result<()> {
        let key = digest(natural_key);
        let Some(member) = self.current.get_mut(&key) else {
            if row.problems.is_empty() && row.needs_key {
                row.reject(&self.dimension.source.key, Row::unknown_key(day));
            }
            if row.problems.is_empty() && row.operation != Operation::Delete {
                self.add(
                    natural_key,
                    Member { since: day, is_named: true, is_placeholder: false, is_deleted: false },
                )?;
            }
            return Ok(());
        };
        member.is_named = true;
        if !row.problems.is_empty() {
            return Ok(());
        }
        if row.operation != Operation::Delete {
            member.is_placeholder = false;
            member.is_deleted = false;
        } else if self.dimension.is_versioned() {
            // The facts of the same day still find it.
            self.closed.entry(key).or_default().push(DateRange::inclusive(member.since, day));
            self.current.remove(&key);
            self.deleted += 1;
        } else if !member.is_deleted {
            member.is_deleted = true;
            self.deleted += 1;
        }
        Ok(())
    }

    /// Ends a day's input. Returns how many members it has taken away.
    pub fn end_day(&mut self, day: NaiveDate, closes_absent: bool) -> u64 {
        self.current.retain(|key, member| {
            let is_absent = !std::mem::take(&mut member.is_named);
            let closes = closes_absent && is_absent && !member.is_placeholder;
            if closes {
                self.closed.entry(*key).or_default().push(DateRange { start: member.since, end: day });
                self.deleted += 1;
            }
            !closes
        });
        std::mem::take(&mut self.deleted)
    }

    /// Infers the member that a fact of `day` does not find. A later version starts earlier if there is one, and
    /// otherwise a placeholder is added.
    pub fn infer(&mut self, natural_key: &[u8], day: NaiveDate) -> Result<()> {
        let key = digest(natural_key);
        let mut closed = self.closed.get_mut(&key).into_iter().flatten();
        if let Some(later) = closed.find(|span| span.end > day) {
            later.start = later.start.min(day);
        } else if let Some(member) = self.current.get_mut(&key) {
            member.since = member.since.min(day);
        } else {
            self.add(
                natural_key,
                Member { since: day, is_named: false, is_placeholder: true, is_deleted: false },
            )?;
        }
        Ok(())
    }

    fn add(&mut self, natural_key: &[u8], member: Member) -> Result<()> {
        self.current.insert(digest(natural_key), member);
        self.key_owners.claim(self.dimension, natural_key)
    }
}
