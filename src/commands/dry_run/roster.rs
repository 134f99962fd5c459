//! Which members a dimension has from day to day, without their values.

use chrono::NaiveDate;
use hashbrown::HashMap;
use twox_hash::XxHash3_128;

use super::backlog::{Backlog, Passing, values};
use crate::db::Session;
use crate::engine::inspect::undo_log;
use crate::engine::inspect::versions::{Keys, VersionReader, Which};
use crate::engine::validate::target_constraints::TargetConstraints;
use crate::error::Result;
use crate::model::{DateRange, Dimension, FIRST_DAY, Operation, Treatment, Value};
use crate::scd::{Before, KeyOwners, UndoLog};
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
    /// It is present if the roster holds only the members that have been asked for.
    backlog: Option<Backlog<'a>>,
    passing: Option<Passing>,
}

struct Member {
    since: NaiveDate,
    /// Whether the input in hand names it.
    is_named: bool,
    is_placeholder: bool,
    /// A type 1 member stays, with a mark.
    is_deleted: bool,
}

impl Member {
    const STORED: Self = Self { since: FIRST_DAY, is_named: false, is_placeholder: false, is_deleted: false };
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
            backlog: None,
            passing: None,
        }
    }

    /// The members as they were before any input of `day` or later.
    pub fn before(
        versions: VersionReader<'a>,
        constraints: &TargetConstraints,
        session: &mut Session,
        day: NaiveDate,
    ) -> Result<Self> {
        let VersionReader { executor, plan, .. } = versions;
        let earlier = undo_log::since(executor.target.journal, session, plan, day)?;
        let mut roster = Self::empty(plan.dimension, day);
        let mut natural_keys = Spool::default();
        versions.each(session, Which::All, day, &[], |row| {
            let Some(natural_key) = roster.add_stored(versions, &earlier, row)? else { return Ok(()) };
            natural_keys.push(&natural_key)
        })?;
        if let Some(limits) = constraints.of(&plan.table.name) {
            limits.assume_members(executor.target.database, natural_keys)?;
        }
        Ok(roster)
    }

    /// The same for that one day, with only the members that `hold` asks for. If they are `sorted`, all pass the day's
    /// input first, a member at a time.
    pub fn by_name(versions: VersionReader<'a>, day: NaiveDate, is_sorted: bool) -> Result<Self> {
        let VersionReader { executor, plan, .. } = versions;
        let mut session = executor.target.database.session()?;
        let earlier = undo_log::since(executor.target.journal, &mut session, plan, day)?;
        let touched = if is_sorted { Keys::new() } else { versions.touched(&mut session, &earlier)? };
        drop(session);
        let backlog = Backlog::new(versions, earlier);
        let passing = is_sorted.then(|| backlog.sort()).transpose()?;
        let mut roster = Self { backlog: Some(backlog), passing, ..Self::empty(plan.dimension, day) };
        roster.read(touched, true).map(|()| roster)
    }

    /// Adds a row of the table, if it was a current member before the `earlier` loads. Returns its natural key then.
    fn add_stored(
        &mut self,
        versions: VersionReader,
        earlier: &UndoLog,
        row: &[Value],
    ) -> Result<Option<Vec<u8>>> {
        let shape = &versions.plan.shape;
        let Before::Present { values, is_open: true } = earlier.before(shape, row)? else { return Ok(None) };
        let row = values.map_or_else(|| row.to_vec(), |values| [&row[..1], &values].concat());
        let is_marked = |mark| shape.value_for(mark, &row) == Some(Value::Int(1));
        let natural_key = versions.natural_key(&row);
        self.key_owners.keep(self.dimension, &natural_key, shape.surrogate_key(&row));
        let member = Member {
            is_placeholder: is_marked(Treatment::Inferred),
            is_deleted: is_marked(Treatment::Deleted),
            ..Member::STORED
        };
        self.current.insert(digest(&natural_key), member);
        Ok(Some(natural_key))
    }

    /// Whether it knows only the members that `hold` has asked for.
    pub fn awaits_names(&self) -> bool {
        self.backlog.is_some() && self.passing.is_none()
    }

    pub fn hold(&mut self, keys: Keys) -> Result<()> {
        self.read(keys, false)
    }

    fn read(&mut self, mut keys: Keys, are_touched: bool) -> Result<()> {
        let Some(mut backlog) = self.backlog.take_if(|_| !keys.is_empty()) else { return Ok(()) };
        if let Some(mut passed) = backlog.passed.take() {
            backlog.retain_new(&mut keys);
            passed.rewind()?;
            while let Some(key) = passed.next()? {
                self.current.extend(keys.contains(key).then(|| (digest(key), Member::STORED)));
            }
            backlog.passed = Some(passed);
        } else {
            let mut rows = backlog.read(keys, are_touched)?.into_reader()?;
            while let Some(row) = rows.next()? {
                self.add_stored(backlog.versions, &backlog.earlier, &values(row))?;
            }
        }
        self.backlog = Some(backlog);
        Ok(())
    }

    /// Lets the sorted members pass, up to the one with this key or else to the end. Only that one is then held.
    pub fn reach(&mut self, natural_key: Option<&[u8]>, closes_absent: bool) -> Result<()> {
        let is_there = |passing: &mut Passing| natural_key == Some(&passing.stored.reached);
        let Some(mut passing) = self.passing.take_if(|passing| !is_there(passing)) else { return Ok(()) };
        let backlog = self.backlog.take().expect("members pass only where they are not all held");
        let is_due = |key: &[u8]| !key.is_empty() && natural_key.is_none_or(|limit| key <= limit);
        while is_due(&passing.stored.key) {
            if passing.stored.key != passing.stored.reached {
                self.let_go(&mut passing, closes_absent)?;
                passing.stored.reached.clone_from(&passing.stored.key);
            }
            let added = self.add_stored(backlog.versions, &backlog.earlier, &values(&passing.stored.row))?;
            passing.members += u64::from(added.is_some());
            passing.stored.advance()?;
        }
        if natural_key != Some(&passing.stored.reached) {
            self.let_go(&mut passing, closes_absent)?;
            natural_key.unwrap_or_default().clone_into(&mut passing.stored.reached);
        }
        (self.passing, self.backlog) = (Some(passing), Some(backlog));
        Ok(())
    }

    fn let_go(&mut self, passing: &mut Passing, closes_absent: bool) -> Result<()> {
        self.close_absent(self.first_day, closes_absent);
        if self.has(&passing.stored.reached, self.first_day) {
            passing.found.push(&passing.stored.reached)?;
        }
        self.current.clear();
        self.closed.clear();
        Ok(())
    }

    /// Counts the members that are held.
    pub fn len(&self) -> u64 {
        self.current.len() as u64
    }

    /// Counts the members that were never held. Call it once the day has ended.
    pub fn count_others(&self) -> Result<u64> {
        self.backlog.as_ref().filter(|backlog| backlog.passed.is_none()).map_or(Ok(0), Backlog::count)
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

    /// Ends a day's input. Returns how many members it has taken away, and how many have passed it without being held.
    pub fn end_day(&mut self, day: NaiveDate, closes_absent: bool) -> Result<(u64, u64)> {
        self.reach(None, closes_absent)?;
        self.close_absent(day, closes_absent);
        let mut passed = 0;
        if let Some((passing, backlog)) = self.passing.take().zip(self.backlog.as_mut()) {
            backlog.passed = Some(passing.found.into_reader()?);
            passed = passing.members;
        }
        Ok((std::mem::take(&mut self.deleted), passed))
    }

    fn close_absent(&mut self, day: NaiveDate, closes_absent: bool) {
        self.current.retain(|key, member| {
            let is_absent = !std::mem::take(&mut member.is_named);
            let closes = closes_absent && is_absent && !member.is_placeholder;
            if closes {
                self.closed.entry(*key).or_default().push(DateRange { start: member.since, end: day });
                self.deleted += 1;
            }
            !closes
        });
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
