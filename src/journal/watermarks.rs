//! Ranges of days that limit what a command may do, such as those that are closed, have expired, or wait for a replay.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::Journal;
use super::columns::{BIGINT, DATE, NAME, WORD};
use super::record::{Record, journal_table};
use crate::db::{Dialect, Filter, Select, Session, Sql};
use crate::error::{Error, Result};
use crate::model::{Aggregate, DateRange, Days, FIRST_DAY, Fact, Warehouse};

journal_table! {
    /// One range of the days of a [`Watermark`].
    pub struct WatermarkRow<'a> in "landmarks" {
        kind: &'a str = WORD.key(),
        table_name: &'a str = NAME.key(),
        first_day: NaiveDate = DATE.key(),
        last_day: NaiveDate = DATE,
        run_id: Option<i64> = BIGINT,
    }
}

/// This takes the place of the table's name in a watermark that concerns the whole warehouse.
const ALL_TABLES: &str = "*";

#[derive(Clone, Copy)]
pub enum Watermark<'a> {
    /// The days that `flatload close` has closed to changes.
    Closed,
    /// The days of an unfinished replay, which the run with this number began.
    Replay(i64),
    /// The days that retention has removed from this table.
    Expired(&'a str),
    /// The periods that this rollup can never have all the rows of. Their source rows had expired when the rollup was
    /// added, or were gone when its baseline was recorded.
    Unreached(&'a str),
    /// The days whose former values have been trimmed, so that no replay can start on them.
    UndoTrimmed,
    /// The days up to the latest that was loaded when `maintain` last ran.
    Maintained,
}

/// A range of days as it is read back from a [`WatermarkRow`].
struct MarkedDays {
    kind: String,
    table: String,
    days: DateRange,
    run: Option<i64>,
}

impl<'a> Watermark<'a> {
    fn kind(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Replay(_) => "replay",
            Self::Expired(_) => "expired",
            Self::Unreached(_) => "unreached",
            Self::UndoTrimmed => "undo trimmed",
            Self::Maintained => "maintained",
        }
    }

    fn table(self) -> &'a str {
        match self {
            Self::Expired(table) | Self::Unreached(table) => table,
            Self::Closed | Self::Replay(_) | Self::UndoTrimmed | Self::Maintained => ALL_TABLES,
        }
    }
}

pub struct Watermarks {
    pub closed: Days,
    /// The days of a replay that has not ended, and the run that began it.
    pub replay: Option<(DateRange, i64)>,
    expired: HashMap<String, NaiveDate>,
    unreached: HashMap<String, NaiveDate>,
    /// The first day that a replay can start on, as far as former values go.
    pub undo_from: NaiveDate,
    /// The day after the latest that was loaded when `maintain` last ran.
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

    /// Gives an aggregate that is being added its `first_whole`, and returns that day if it has changed. If the
    /// aggregate's source is being added too, add that one first.
    pub fn add(&mut self, fact: &Fact, aggregate: &Aggregate) -> Option<NaiveDate> {
        let source = fact.source_of(aggregate);
        let mut first = self.first_kept(source).max(self.first_whole(source));
        // A period that has lost its first days can never be whole, so the next period is the first.
        let period = aggregate.period.around(first);
        if FIRST_DAY < first && period.start < first {
            first = period.end;
        }
        let before = self.first_whole(&aggregate.name);
        self.unreached.insert(aggregate.name.clone(), first);
        (first != before).then_some(first)
    }

    /// The first day on which a fact can change. From that day on, retention has taken nothing from the fact, its
    /// aggregates or the dimensions that it looks up.
    pub fn first_writable(&self, warehouse: &Warehouse, fact: &Fact) -> NaiveDate {
        let dimensions =
            fact.lookups().map(|(_, lookup)| warehouse.dimensions[lookup.dimension].name.as_str());
        fact.table_names().chain(dimensions).map(|table| self.first_kept(table)).max().unwrap_or(FIRST_DAY)
    }

    /// Refuses a write to days that are closed or expired.
    pub fn require_writable(&self, warehouse: &Warehouse, table: &str, days: &Days) -> Result<()> {
        let first = match warehouse.fact_of(table) {
            Some(fact) if !warehouse.is_rollup(table) => self.first_writable(warehouse, fact),
            _ => self.first_kept(table),
        };
        let table = warehouse.declared_name(table);
        if let Some(expired) = days.within(DateRange::before(first)).extent() {
            return Err(Error::refused(format!(
                "{table} cannot change on {expired}: `retention` has removed rows that it needs for days before {first}"
            )));
        }
        let closed =
            Days::union(days.spans().iter().flat_map(|span| self.closed.within(*span).spans().to_vec()));
        let Some(closed) = closed.extent() else { return Ok(()) };
        let reopen = format!("flatload reopen --from {} --to {}", closed.start, closed.last());
        Err(Error::refused(format!("{table} would change on {closed}, in a closed period"))
            .with_remedy(format!("if that is meant, first run `{reopen}`")))
    }

    pub fn require_no_replay(&self) -> Result<()> {
        let Some((days, _)) = self.replay else { return Ok(()) };
        Err(Error::refused(format!("the replay of {days} has not ended"))
            .with_remedy(format!("finish it with `flatload replay --from {}`", days.start)))
    }
}

impl Journal {
    pub fn watermarks(&self, session: &mut Session) -> Result<Watermarks> {
        let select = Select { columns: WatermarkRow::COLUMNS, ..Select::default() };
        let marks = self.select(session, &self.tables.watermarks, select, |row| {
            let row = WatermarkRow::read(row)?;
            Some(MarkedDays {
                kind: row.kind.to_owned(),
                table: row.table_name.to_owned(),
                days: DateRange::inclusive(row.first_day, row.last_day),
                run: row.run_id,
            })
        })?;
        // Only the kind of a watermark matters here, and not the table or the run that it is given.
        let of_kind =
            |watermark: Watermark<'static>| marks.iter().filter(move |mark| mark.kind == watermark.kind());
        let end = |watermark| of_kind(watermark).next().map_or(FIRST_DAY, |mark| mark.days.end);
        let ends = |watermark| of_kind(watermark).map(|mark| (mark.table.clone(), mark.days.end)).collect();
        Ok(Watermarks {
            closed: Days::union(of_kind(Watermark::Closed).map(|mark| mark.days)),
            replay: of_kind(Watermark::Replay(0)).find_map(|mark| Some((mark.days, mark.run?))),
            expired: ends(Watermark::Expired("")),
            unreached: ends(Watermark::Unreached("")),
            undo_from: end(Watermark::UndoTrimmed),
            maintained_until: end(Watermark::Maintained),
        })
    }

    /// The statements that replace the watermark's days with these. They belong in one transaction.
    pub fn setting(&self, dialect: &dyn Dialect, watermark: Watermark, days: &Days) -> Vec<Sql> {
        let watermarks = &self.tables.watermarks;
        let kind = watermark.kind();
        let table_name = watermark.table();
        let run_id = if let Watermark::Replay(run) = watermark { Some(run) } else { None };
        let present = [Filter::Is("kind", kind.into()), Filter::Is("table_name", table_name.into())];
        let mut statements = vec![dialect.delete(&watermarks.name, &present)];
        for span in days.spans() {
            let row = WatermarkRow { kind, table_name, first_day: span.start, last_day: span.last(), run_id };
            statements.push(row.inserting(dialect, watermarks));
        }
        statements
    }

    /// Replaces the watermark's days with these. Call it inside a transaction.
    pub fn set(&self, session: &mut Session, watermark: Watermark, days: &Days) -> Result<()> {
        for sql in self.setting(session.dialect(), watermark, days) {
            session.execute(&sql)?;
        }
        Ok(())
    }
}
