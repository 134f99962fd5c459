//! Refuses input that is too unlike that of the days before it, as a file is that was cut short.

use std::collections::VecDeque;

use chrono::NaiveDate;

use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::model::{DateRange, Dimension, Limit, Mode, Source};
use crate::source::{Delivery, Part};

/// The usual rows are the median of this many days, so that each weekday counts once.
const USUAL_DAYS: usize = 7;
/// Without `max_deleted`, a snapshot is refused if it takes away more than this share of the members, in percent.
const DEFAULT_DELETED_PERCENT: u64 = 20;
/// It may always take away this many, since a small table can lose much of itself on an ordinary day.
const DEFAULT_DELETED_COUNT: u64 = 100;
const OVERRIDE: &str = "if that is right, pass --ignore-bounds";

#[derive(Default)]
pub struct VolumeCheck {
    /// The rows of the latest days that had any, the newest first. They are read when they are first needed.
    recent: Option<Vec<u64>>,
    /// The files that this command has read on its latest days, the newest first.
    deliveries: VecDeque<Delivery>,
    lacks_history: bool,
}

impl VolumeCheck {
    /// A check for a warehouse that has no days yet.
    pub fn without_history() -> Self {
        Self { recent: Some(Vec::new()), lacks_history: true, ..Self::default() }
    }

    /// Refuses a day that has fewer rows than `min_rows` or more than `max_rows`. Days must come in order.
    pub fn check_rows(
        &mut self,
        target: Target,
        table: &str,
        source: &Source,
        day: NaiveDate,
        rows: u64,
    ) -> Result<()> {
        if source.min_rows.is_none() && source.max_rows.is_none() {
            return Ok(());
        }
        let mut recent = self.recent.take().map_or_else(|| rows_before(target, table, day), Ok)?;
        let mut sorted: Vec<_> = recent.iter().copied().take(USUAL_DAYS).collect();
        sorted.sort_unstable();
        let usual = sorted.get(sorted.len() / 2).copied();
        let applies = |limit: &Limit| usual.is_some() || matches!(limit, Limit::Count(_));
        let of = usual.unwrap_or_default();
        let too_few = source
            .min_rows
            .filter(applies)
            .filter(|limit| rows < limit.required(of))
            .map(|limit| ("min_rows", limit));
        let too_many = source
            .max_rows
            .filter(applies)
            .filter(|limit| rows > limit.allowed(of))
            .map(|limit| ("max_rows", limit));
        if let Some((key, limit)) = too_few.or(too_many) {
            let base =
                if matches!(limit, Limit::Share(_)) { format!(" of the usual {of}") } else { String::new() };
            let cause = format!("the input has {rows} rows for {day}, and `{key}` is {limit}{base}");
            return Err(Error::refused(cause).with_remedy(OVERRIDE));
        }
        if rows > 0 {
            recent.insert(0, rows);
        }
        self.recent = Some(recent);
        Ok(())
    }

    /// Refuses a file that lacks the line end which its sender always writes. Nothing else shows a cut within its
    /// last value.
    pub fn check_line_ends(
        &mut self,
        target: Target,
        table: &str,
        day: NaiveDate,
        delivery: &Delivery,
    ) -> Result<()> {
        let unended: Vec<_> = delivery.parts.iter().filter(|part| part.has_line_end == Some(false)).collect();
        if !unended.is_empty() {
            let loaded = if self.lacks_history { Vec::new() } else { deliveries_until(target, table, day)? };
            let earlier: Vec<_> =
                self.deliveries.iter().chain(&loaded).flat_map(|earlier| &earlier.parts).collect();
            if let Some(Part { name, .. }) =
                unended.into_iter().find(|part| always_had_line_end(part.input, &earlier))
            {
                let cause = format!(
                    "{name} ends without the line end that the files before it had, so it may be cut \
                     off"
                );
                return Err(Error::refused(cause).with_remedy(OVERRIDE));
            }
        }
        if delivery.parts.iter().any(|part| part.has_line_end.is_some()) {
            self.deliveries.push_front(delivery.clone());
            self.deliveries.truncate(USUAL_DAYS);
        }
        Ok(())
    }
}

fn always_had_line_end(input: usize, earlier: &[&Part]) -> bool {
    let mut ends =
        earlier.iter().filter(|part| part.input == input).filter_map(|part| part.has_line_end).peekable();
    ends.peek().is_some() && ends.all(|has_line_end| has_line_end)
}

/// The input of the table's last loads up to `day`, an earlier load of that same day included.
fn deliveries_until(target: Target, table: &str, day: NaiveDate) -> Result<Vec<Delivery>> {
    let session = &mut target.database.session()?;
    let until = DateRange::before(DateRange::day(day).end);
    let loads = target.journal.published(session, table, until, Some(USUAL_DAYS as u64))?;
    let Some(oldest) = loads.last() else { return Ok(Vec::new()) };
    let mut inputs = target.journal.inputs(session, table, DateRange { start: oldest.day, ..until })?;
    Ok(loads.iter().filter_map(|load| inputs.remove(&load.id())).collect())
}

/// The rows of the input of each of the latest days before `day` that had any, the newest first.
fn rows_before(target: Target, table: &str, day: NaiveDate) -> Result<Vec<u64>> {
    // More loads are read than days are needed, since some are reruns or empty days.
    let limit = Some(10 * USUAL_DAYS as u64);
    let before = DateRange { end: day, ..DateRange::ALL };
    let mut loads = target.journal.published(&mut target.database.session()?, table, before, limit)?;
    loads.retain(|load| load.changes_day.is_none_or(|changes_day| changes_day == load.day));
    loads.dedup_by_key(|load| load.day);
    Ok(loads.iter().map(|load| load.counts.read - load.counts.filtered).filter(|rows| *rows > 0).collect())
}

/// Refuses a day whose input, of `rows` rows, takes `deleted` of a dimension's `members` away.
pub fn check_deleted(
    dimension: &Dimension,
    day: NaiveDate,
    rows: u64,
    deleted: u64,
    members: u64,
) -> Result<()> {
    let limit = match dimension.max_deleted {
        Some(limit) if deleted > limit.allowed(members) => format!("`max_deleted` is {limit}"),
        // A snapshot without rows gets this far only if that was allowed.
        None if dimension.mode == Mode::Snapshot && rows > 0 && exceeds_default(deleted, members) => {
            format!("without `max_deleted` the most is {DEFAULT_DELETED_PERCENT}%")
        }
        _ => return Ok(()),
    };
    let cause = format!("the input of {day} would close {deleted} of {members} members, and {limit}");
    Err(Error::refused(cause).with_remedy(OVERRIDE))
}

/// Refuses a rerun that leaves too few of the members that the day has now. A rerun takes back what its day had added,
/// which closes nothing, so `check_deleted` does not see it.
pub fn check_taken_back(
    dimension: &Dimension,
    day: NaiveDate,
    rows: u64,
    [before, after]: [u64; 2],
) -> Result<()> {
    let lost = before.saturating_sub(after);
    let is_allowed = dimension.max_deleted.is_some_and(|limit| lost <= limit.allowed(before));
    if dimension.mode != Mode::Snapshot || rows == 0 || is_allowed || !exceeds_default(lost, before) {
        return Ok(());
    }
    let cause =
        format!("the new input of {day} would leave {after} of the {before} members that the day has now");
    Err(Error::refused(cause).with_remedy(OVERRIDE))
}

fn exceeds_default(deleted: u64, members: u64) -> bool {
    deleted > DEFAULT_DELETED_COUNT && deleted * 100 > members * DEFAULT_DELETED_PERCENT
}
