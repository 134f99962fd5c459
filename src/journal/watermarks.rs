//! The days that have a standing of their own: closed, expired, or waiting for a replay.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::Journal;
use crate::db::{Dialect, Filter, Select, Session, Sql};
use crate::error::{Error, Result};
use crate::model::{Aggregate, DateRange, Days, FIRST_DAY, Fact, Warehouse};

/// Stands for the table of one that concerns the whole warehouse.
const ALL_TABLES: &str = "*";

#[derive(Clone, Copy)]
pub enum Watermark<'a> {
    Closed,
    /// Since this run.
    Replay(i64),
    Expired(&'a str),
    /// A rollup's periods of which the source had expired when it was added, or was gone by its baseline.
    Unreached(&'a str),
    UndoTrimmed,
    Maintained,
}

impl<'a> Watermark<'a> {
    fn key(self) -> [&'a str; 2] {
        match self {
            Self::Closed => ["closed", ALL_TABLES],
            Self::Replay(_) => ["replay", ALL_TABLES],
            Self::Expired(table) => ["expired", table],
            Self::Unreached(table) => ["unreached", table],
            Self::UndoTrimmed => ["undo trimmed", ALL_TABLES],
            Self::Maintained => ["maintained", ALL_TABLES],
        }
    }
}

pub struct Watermarks {
    pub closed: Days,
    /// The days of one that has not ended, and the run that began it.
    pub replay: Option<(DateRange, i64)>,
    expired: HashMap<String, NaiveDate>,
    unreached: HashMap<String, NaiveDate>,
    /// The first day that a replay can start on, as far as former values go.
    pub undo_from: NaiveDate,
    /// The day after the latest that was loaded at the last upkeep.
    pub maintained_until: NaiveDate,
}

impl Watermarks {
    /// The first day that retention has not taken from the table.
    pub fn first_kept(&self, table: &str) -> NaiveDate {
        self.expired.get(table).copied().unwrap_or(FIRST_DAY)
    }

    /// The first day from which an aggregate's periods can have all their rows.
    pub fn first_whole(&self, table: &str) -> NaiveDate {
        self.unreached.get(table).copied().unwrap_or(FIRST_DAY)
    }

    /// Gives an aggregate that is being added its `first_whole`, and returns that if it changes. Its source goes first.
    pub fn add(&mut self, fact: &Fact, aggregate: &Aggregate) -> Option<NaiveDate> {
        let source = fact.source_of(aggregate);
        let first = self.first_kept(source).max(self.first_whole(source));
        let cut =
            Some(aggregate.period.around(first)).filter(|period| FIRST_DAY < first && period.start < first);
        let (first, before) = (cut.map_or(first, |cut| cut.end), self.first_whole(&aggregate.name));
        self.unreached.insert(aggregate.name.clone(), first);
        (first != before).then_some(first)
    }

    /// The first day on which a fact can change: its aggregates and its versions are there.
    pub fn first_writable(&self, warehouse: &Warehouse, fact: &Fact) -> NaiveDate {
        let dimensions =
            fact.lookups().map(|(_, lookup)| warehouse.dimensions[lookup.dimension].name.as_str());
        fact.table_names().chain(dimensions).map(|table| self.first_kept(table)).max().unwrap_or(FIRST_DAY)
    }

    /// Refuses a write to days that are closed or expired.
    pub fn require_writable(&self, warehouse: &Warehouse, table: &str, days: &Days) -> Result<()> {
        let first = match warehouse.fact_of(table).filter(|_| !warehouse.is_rollup(table)) {
            Some(fact) => self.first_writable(warehouse, fact),
            None => self.first_kept(table),
        };
        let table = warehouse.declared_name(table);
        if let Some(expired) = days.within(DateRange::before(first)).extent() {
            return Err(Error::refused(format!(
                "{table} cannot change on {expired}: `retention` has removed rows that it needs for days before {first}"
            )));
        }
        match Days::union(days.spans().iter().flat_map(|span| self.closed.within(*span).spans().to_vec()))
            .extent()
        {
            Some(closed) => Err(Error::refused(format!(
                "{table} would change on {closed}, in a closed period; if that is meant, first run `flatload reopen \
                 --from {} --to {}`",
                closed.start,
                closed.last()
            ))),
            None => Ok(()),
        }
    }

    pub fn require_no_replay(&self) -> Result<()> {
        self.replay.map_or(Ok(()), |(days, _)| {
            Err(Error::refused(format!(
                "the replay of {days} has not ended; finish it with `flatload replay --from {}`",
                days.start
            )))
        })
    }
}

impl Journal {
    pub fn watermarks(&self, session: &mut Session) -> Result<Watermarks> {
        let columns: Vec<_> = self.tables.watermarks.column_names().collect();
        let query = session
            .dialect()
            .select(&self.tables.watermarks, Select { columns: &columns, ..Select::default() });
        let rows = session.collect(&query, |row| {
            let days = DateRange::inclusive(row[2].as_day()?, row[3].as_day()?);
            Some((row[0].as_text()?.to_owned(), row[1].as_text()?.to_owned(), days, row[4].as_int()))
        })?;
        let of =
            |watermark: Watermark<'static>| rows.iter().filter(move |(kind, ..)| kind == watermark.key()[0]);
        let end = |watermark| of(watermark).next().map_or(FIRST_DAY, |(_, _, days, _)| days.end);
        let ends = |watermark| of(watermark).map(|(_, table, days, _)| (table.clone(), days.end)).collect();
        Ok(Watermarks {
            closed: Days::union(of(Watermark::Closed).map(|(_, _, days, _)| *days)),
            replay: of(Watermark::Replay(0)).find_map(|(_, _, days, run)| Some((*days, (*run)?))),
            expired: ends(Watermark::Expired("")),
            unreached: ends(Watermark::Unreached("")),
            undo_from: end(Watermark::UndoTrimmed),
            maintained_until: end(Watermark::Maintained),
        })
    }

    /// Makes these the landmark's days. The statements belong in one transaction.
    pub fn setting(&self, dialect: &dyn Dialect, watermark: Watermark, days: &Days) -> Vec<Sql> {
        let (name, [kind, table]) = (&self.tables.watermarks.name, watermark.key());
        let key = [("kind", kind.into()), ("table_name", table.into())];
        let run = if let Watermark::Replay(run) = watermark { Some(run) } else { None };
        let rows = days.spans().iter().map(|span| {
            let rest =
                [("first_day", span.start.into()), ("last_day", span.last().into()), ("run_id", run.into())];
            dialect.insert(name, &[key.as_slice(), &rest].concat())
        });
        let clear = dialect.delete(name, &key.map(|(column, value)| Filter::Is(column, value)));
        std::iter::once(clear).chain(rows).collect()
    }

    /// Call it inside a transaction.
    pub fn set(&self, session: &mut Session, watermark: Watermark, days: &Days) -> Result<()> {
        self.setting(session.dialect(), watermark, days)
            .iter()
            .try_for_each(|sql| session.execute(sql).map(drop))
    }
}
