//! Reads and judges a day's input as its load would, and writes nothing.
//!
//! It follows which members there are, but not their values. Where that leaves a doubt, the row passes.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::context::Context;
use super::fact_rows::{find_key, key_or_reject};
use super::feed::Feed;
use super::intake::Verdict;
use super::key_index::{Entry, KeyIndex};
use super::members::reject_uncomputable;
use crate::error::Result;
use crate::model::{Days, Dimension, Fact, Missing, Mode, Operation, Value, Warehouse};
use crate::plan::Batch;
use crate::source::Row;

const ANY: Entry = Entry { surrogate_key: 0, version: 0 };

pub trait Audience {
    /// A row that would be loaded.
    fn see(&mut self, _row: &Row) {}

    /// Comes after the rows of each input.
    fn hear(&mut self, verdict: Verdict) -> Result<()>;
}

/// Whether a fact's row is rejected where the dimension lacks its member.
pub fn rejects_strangers(warehouse: &Warehouse, dimension: usize) -> bool {
    let mut lookups = warehouse.facts.iter().flat_map(Fact::lookups);
    !warehouse.dimensions[dimension].infers()
        && lookups.any(|(_, own)| own.dimension == dimension && own.missing == Missing::Reject)
}

pub struct Rehearsal<'a, A> {
    pub context: &'a Context<'a>,
    pub day: NaiveDate,
    pub audience: A,
}

impl<A: Audience> Rehearsal<'_, A> {
    /// Has `judge` see each row of the day's next file, with the row's day. False if there is no such file.
    fn read(
        &mut self,
        feed: &mut Feed,
        is_changes: bool,
        mut judge: impl FnMut(NaiveDate, &mut Row),
    ) -> Result<bool> {
        let (context, day, table) = (self.context, self.day, feed.table);
        feed.open_if(feed.expects(day), context, day)?;
        context.timed(table, "check input", |_| {
            let intake = feed.intake(context, Batch::ANY, day)?;
            let Some((intake, extract)) = intake.zip(feed.input()) else { return Ok(false) };
            let mut intake = intake.only_judging();
            for day in if is_changes { extract.days() } else { vec![day] } {
                extract.each_row(day, |mut row| {
                    context.interrupt().check()?;
                    if !intake.admit(&mut row)? {
                        return Ok(());
                    }
                    judge(day, &mut row);
                    if !row.problems.is_empty() {
                        return intake.reject(&row.into());
                    }
                    self.audience.see(&row);
                    Ok(())
                })?;
            }
            self.audience.hear(intake.verdict()).map(|()| true)
        })
    }

    /// Returns the members that go once the day's facts are read.
    pub fn dimension(
        &mut self,
        dimension: &Dimension,
        feed: &mut Feed,
        members: &mut Option<KeyIndex>,
    ) -> Result<Vec<Vec<u8>>> {
        let (mut named, mut deleted) = (KeyIndex::default(), Vec::new());
        let closes_absent = dimension.is_versioned() && dimension.mode == Mode::Snapshot;
        let has_input = self.read(feed, false, |_, row| {
            let key = Value::packed(dimension.source.key.iter().map(|&field| row.values[field]));
            reject_uncomputable(dimension, row, &key);
            let Some(members) = members else { return };
            if row.operation == Operation::Delete {
                deleted.extend((dimension.is_versioned() && row.problems.is_empty()).then_some(key));
            } else if row.problems.is_empty() || members.get(&key).is_some() {
                if closes_absent { &mut named } else { members }.insert(&key, ANY);
            }
        })?;
        if has_input && closes_absent {
            *members = members.is_some().then_some(named);
        }
        Ok(deleted)
    }

    /// Returns the days that have sound rows.
    pub fn fact(&mut self, fact: &Fact, feed: &mut Feed, members: &[Option<KeyIndex>]) -> Result<Days> {
        let (context, today) = (self.context, self.day);
        let (mut natural_key, mut days) = (Vec::new(), BTreeSet::new());
        let mut judge = |day, row: &mut Row| {
            days.extend(row.problems.is_empty().then_some(day));
            for (_, lookup) in fact.lookups().filter(|_| day == today) {
                if let Some(members) =
                    members[lookup.dimension].as_ref().filter(|_| row.operation != Operation::Delete)
                {
                    let found = find_key(members, lookup, row, &mut natural_key);
                    key_or_reject(context.site.warehouse, lookup, found, row, day);
                }
            }
        };
        while self.read(feed, fact.takes_changes(), &mut judge)? && feed.has_more(today) {}
        Ok(days.into_iter().collect())
    }
}
