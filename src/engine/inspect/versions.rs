//! Reads the versions of some members, or those that are valid on a day.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use crate::db::fit::can_compare;
use crate::db::{End, Filter, Query, Session};
use crate::engine::plan::{DimensionPlan, can_probe, is_worth_probing};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::{DateRange, FIRST_DAY, OPEN, PARKED, Portion, Rows, UNKNOWN_KEY, Value, unpack};
use crate::scd::{Before, Entry, KeyIndex, UndoLog, computed_key};

/// Oracle takes no more than 1,000 in a list, and from that many on MariaDB may no longer probe its index.
pub const KEYS_IN_A_QUERY: usize = 500;
/// This many keys are asked for however few the current members are, since the closed versions may be many.
pub const ALWAYS_PROBED: usize = 5000;

/// A set of keys, each packed into bytes.
pub type Keys = BTreeSet<Vec<u8>>;

pub fn surrogate_keys(keys: impl IntoIterator<Item = i64>) -> Keys {
    keys.into_iter().map(|key| Value::packed([key.into()])).collect()
}

/// Packs a natural key, unless a part of it is NULL. No member has such a key.
pub fn whole_key<'v>(values: impl Iterator<Item = Value<'v>> + Clone) -> Option<Vec<u8>> {
    (!values.clone().any(|value| value.is_null())).then(|| Value::packed(values))
}

/// Splits the keys into lists that are short enough for `Filter::Among`.
pub fn key_lists(keys: &Keys) -> impl Iterator<Item = Rows> {
    let mut keys = keys.iter();
    std::iter::from_fn(move || {
        let mut list = Rows::default();
        keys.by_ref().take(KEYS_IN_A_QUERY).for_each(|key| list.push_packed(key));
        (!list.is_empty()).then_some(list)
    })
}

#[derive(Clone, Copy)]
pub enum Which<'a> {
    All,
    Natural(&'a Keys),
    Surrogate(&'a Keys),
}

#[derive(Clone, Copy)]
pub struct VersionReader<'a> {
    pub executor: &'a Executor<'a>,
    pub plan: &'a DimensionPlan<'a>,
    /// About how many current members there are. It is 0 where that is not known.
    pub members: u64,
}

impl<'a> VersionReader<'a> {
    pub fn new(executor: &'a Executor<'a>, plan: &'a DimensionPlan<'a>) -> Self {
        Self { executor, plan, members: 0 }
    }

    /// Runs a query of the columns of `DimensionPlan::member_table`. A version's dates, if it has them, become the
    /// loader's.
    pub fn query(
        self,
        session: &mut Session,
        query: &Query,
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let versions = if self.plan.table.is_adopted { self.plan.table.versions.as_ref() } else { None };
        let first_date = 1 + self.plan.shape.order.len();
        session.query(query, |row| match row.get(first_date..) {
            Some(&[from, to]) if let Some(versions) = versions => {
                visit(&[&row[..first_date], &versions.days(from, to).map(Value::Date)].concat())
            }
            _ => visit(row),
        })
    }

    /// Visits rows with the columns of `DimensionPlan::member_table`, but never the unknown member.
    pub fn each(
        self,
        session: &mut Session,
        which: Which,
        ending_from: NaiveDate,
        filters: &[Filter],
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let query =
            |among: Option<Filter>| self.plan.rows(ending_from, &[filters, among.as_slice()].concat());
        self.each_of(
            session,
            which,
            query,
            |row| if row[0] == UNKNOWN_KEY.into() { Ok(()) } else { visit(row) },
        )
    }

    /// Visits the chosen rows of a query, which starts with the surrogate and the natural key and takes one more filter.
    pub fn each_of(
        self,
        session: &mut Session,
        which: Which,
        query: impl Fn(Option<Filter>) -> Query,
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let (keys, columns) = match which {
            Which::All => (None, 0..0),
            Which::Natural(keys) => (Some(keys), 1..1 + self.plan.dimension.source.key.len()),
            Which::Surrogate(keys) => (Some(keys), 0..1),
        };
        // A collation may give rows for keys that only look like theirs, even in the lists of several queries.
        let mut read = |among: Option<Filter>, is_wanted: &dyn Fn(&[u8]) -> bool| {
            self.query(session, &query(among), |row| {
                self.executor.interrupt().check()?;
                let is_wanted =
                    keys.is_none() || is_wanted(&Value::packed(row[columns.clone()].iter().copied()));
                if is_wanted { visit(row) } else { Ok(()) }
            })
        };
        let Some(keys) = keys else { return read(None, &|_| true) };
        if !keys.is_empty() && !self.probes(which) {
            return read(None, &|key| keys.contains(key));
        }
        let names: Vec<_> = self.plan.member_table.column_names().collect();
        key_lists(keys).try_for_each(|list| {
            let listed = list.packed(0)..=list.packed(list.len() - 1);
            let among = Filter::Among(&names[columns.clone()], &list);
            read(Some(among), &|key| listed.contains(&key) && keys.contains(key))
        })
    }

    /// The members that have the surrogate keys which these natural ones would compute, if keys are computed.
    pub fn rivals(self, session: &mut Session, keys: &Keys) -> Result<Keys> {
        let mut rivals = Keys::new();
        let Some(formula) = &self.plan.dimension.key_formula else { return Ok(rivals) };
        let computed = surrogate_keys(keys.iter().filter_map(|key| computed_key(formula, key).ok()));
        self.each(session, Which::Surrogate(&computed), OPEN, &[], |row| {
            rivals.insert(self.natural_key(row));
            Ok(())
        })?;
        Ok(rivals)
    }

    /// The natural keys of the members that the loads in the `log` have added or changed.
    pub fn touched(self, session: &mut Session, log: &UndoLog) -> Result<Keys> {
        let shape = &self.plan.shape;
        let mut touched = Keys::new();
        self.each_touched(session, log, |row| {
            let is_as_it_was = matches!(log.before(shape, row)?, Before::Present { values: None, .. })
                && !(log.day..OPEN).contains(&shape.valid_to(row));
            if !is_as_it_was {
                touched.extend(whole_key(shape.natural_key(row).iter().copied()));
            }
            Ok(())
        })?;
        Ok(touched)
    }

    /// Whether to ask for the keys, and not to pick their rows from all.
    fn probes(self, which: Which) -> bool {
        let DimensionPlan { planner, dimension, .. } = self.plan;
        let are_few = |keys: &Keys| {
            keys.len() <= ALWAYS_PROBED
                || is_worth_probing(keys.len() as u64, self.members)
                || planner.strategy.members == Some(Portion::Named)
        };
        let state = &planner.catalog[&dimension.name];
        let columns: Vec<_> =
            dimension.key_columns().filter_map(|column| state.column(&column.name)).collect();
        let is_comparable =
            |key: &Vec<u8>| columns.iter().zip(unpack(key)).all(|(column, value)| can_compare(column, value));
        match which {
            Which::All => false,
            Which::Natural(keys) => {
                are_few(keys) && can_probe(dimension, state) && keys.iter().all(is_comparable)
            }
            Which::Surrogate(keys) => are_few(keys),
        }
    }

    /// Visits every row that the loads in the `log` may have added or changed, once, and few others.
    pub fn each_touched(
        self,
        session: &mut Session,
        log: &UndoLog,
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let DimensionPlan { table, dimension, shape, .. } = self.plan;
        let Some(lowest) = log.lowest_added else {
            self.each(session, Which::All, log.day, &[], &mut visit)?;
            let Some(closed_before) = table.ending(End::Before(log.day)) else { return Ok(()) };
            let overwritten = surrogate_keys(log.overwritten_keys());
            return self.each(session, Which::Surrogate(&overwritten), FIRST_DAY, &[closed_before], visit);
        };
        let is_added = Filter::AtLeast(&dimension.surrogate_key, lowest.into());
        self.each(session, Which::All, OPEN, &[is_added], &mut visit)?;
        // The day on which versions are parked lies in the partition of the current ones.
        if let Some(closed) = table.ending(End::Before(if table.is_adopted { OPEN } else { PARKED })) {
            self.each(session, Which::All, log.day, &[closed], &mut visit)?;
        }
        let overwritten = surrogate_keys(log.overwritten_keys());
        self.each(session, Which::Surrogate(&overwritten), FIRST_DAY, &[], |row| {
            let is_visited = match shape.valid_to(row) {
                OPEN => shape.surrogate_key(row) >= lowest,
                end => end >= log.day,
            };
            if is_visited { Ok(()) } else { visit(row) }
        })
    }

    /// Visits the natural key, the surrogate key and the end of each row that a fact of `day` can point at. A member
    /// has two where the day closed one, and a delete mark might have done that.
    fn each_valid(
        self,
        session: &mut Session,
        which: Which,
        day: NaiveDate,
        mut visit: impl FnMut(Vec<u8>, i64, NaiveDate) -> Result<()>,
    ) -> Result<()> {
        let plan = self.plan;
        let after = DateRange::day(day).end;
        let versions = plan.table.versions.as_ref();
        let begun = versions.map(|versions| Filter::Below(&versions.from.name, versions.stored_start(after)));
        let next_key = self.next_key(session, day)?;
        self.each(session, which, plan.dimension.first_end(day), begun.as_slice(), |row| {
            let key = row[0].as_int().unwrap_or_default();
            let has_begun = match plan.shape.first_day(row) {
                Some(first_day) => first_day <= day || !plan.dimension.dates_members(),
                None => key < next_key,
            };
            if !has_begun {
                return Ok(());
            }
            let end = row.get(2 + plan.shape.order.len()).and_then(|end| end.as_day());
            visit(self.natural_key(row), key, end.unwrap_or(OPEN))
        })
    }

    pub fn natural_key(self, row: &[Value]) -> Vec<u8> {
        Value::packed(row[1..=self.plan.dimension.source.key.len()].iter().copied())
    }

    /// The first surrogate key that was given out after `day`. Keys are given out in the order of days, which dates a
    /// type 1 member. An undated file's members have no day.
    pub fn next_key(self, session: &mut Session, day: NaiveDate) -> Result<i64> {
        let journal = self.executor.target.journal;
        let dimension = self.plan.dimension;
        if self.plan.shape.has_first_day() || !dimension.source.is_dated {
            return Ok(i64::MAX);
        }
        let until = DateRange::before(DateRange::day(day).end);
        Ok(match journal.published(session, &dimension.name, until, Some(1))?.pop() {
            Some(load) => load.keys.map_or(i64::MAX, |keys| keys.end),
            None => {
                let first = journal.published(session, &dimension.name, DateRange::ALL, None)?.pop();
                first.and_then(|load| load.keys).map_or(i64::MAX, |keys| keys.start)
            }
        })
    }

    pub fn keys_on(self, session: &mut Session, which: Which, day: NaiveDate) -> Result<KeyIndex> {
        let mut index = KeyIndex::default();
        self.each_valid(session, which, day, |natural_key, surrogate_key, end| {
            if end > day || index.get(&natural_key).is_none() {
                index.insert(&natural_key, Entry { surrogate_key, version: 0 });
            }
            Ok(())
        })?;
        Ok(index)
    }
}
