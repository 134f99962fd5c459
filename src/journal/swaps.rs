//! How each table's rows are published: committed as an intent, and marked when done.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime};

use super::Journal;
use super::batches::Batch;
use super::columns::{BIGINT, BOOL, DATE, Field, INT, LONG_NUMBER, NAME, TIMESTAMP, WORD, now};
use super::load::{Completeness, LoadState, of_days};
use super::record::{Record, journal_table};
use crate::db::{Filter, Select, Session, SwapFingerprints};
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, Rows, Value};

const INTENDED: &str = "intended";
const DONE: &str = "done";

journal_table! {
    /// How one batch publishes its rows in one table.
    pub struct SwapRow<'a> in "swaps" {
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        swap_number: i64 = INT.key(),
        table_name: &'a str = NAME,
        method: SwapKind = WORD,
        /// This is `INTENDED` or `DONE`.
        state: &'a str = WORD,
        first_day: NaiveDate = DATE,
        last_day: NaiveDate = DATE,
        period_start: NaiveDate = DATE,
        period_end: NaiveDate = DATE,
        stage_name: &'a str = NAME,
        holds_former_rows: bool = BOOL,
        witness: Option<&'a str> = WORD,
        stage_mark: Option<&'a str> = LONG_NUMBER,
        partition_mark: Option<&'a str> = LONG_NUMBER,
        done_at: Option<NaiveDateTime> = TIMESTAMP,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum SwapKind {
    /// The stage is exchanged with a partition.
    Exchange,
    /// The rows are deleted, and those of the stage are inserted.
    Replace,
    /// Some rows of one day are deleted and inserted by key. The stage has those of both kinds.
    Patch,
    /// A materialized view is refreshed.
    Refresh,
    /// Some days of an aggregate are computed from rows that are published by then.
    Rollup,
    /// A dimension's changes are done at the commit, unless it has rows to retract.
    Dimension,
    /// This was an exchange, and no command could finish it.
    #[strum(serialize = "given up")]
    GivenUp,
}

impl<'a> Field<'a> for SwapKind {
    fn into_value(self) -> Value<'a> {
        Value::Text(self.into())
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_text()?.parse().ok()
    }
}

#[derive(Clone, Debug)]
pub struct SwapRecord {
    pub run: i64,
    pub batch: i64,
    pub number: i64,
    pub table: String,
    pub kind: SwapKind,
    /// The days whose rows this swap replaces.
    pub days: DateRange,
    /// The days that the partition covers. For a dimension they are the same as `days`.
    pub period: DateRange,
    pub stage: String,
    /// Whether the stage ends up with rows that undoing the run would need.
    pub holds_former_rows: bool,
    /// How the stage differed from the partition before an exchange. After a crash, that shows whether it happened.
    pub marks: Option<SwapFingerprints>,
    pub done_at: Option<NaiveDateTime>,
}

impl SwapRecord {
    /// A swap that is only intended so far. It gets its number when it is recorded.
    pub fn new(batch: Batch, table: &str, kind: SwapKind, stage: &str) -> Self {
        Self {
            run: batch.run,
            batch: batch.number,
            number: 0,
            table: table.to_owned(),
            kind,
            days: batch.days,
            period: batch.days,
            stage: stage.to_owned(),
            holds_former_rows: false,
            marks: None,
            done_at: None,
        }
    }

    pub fn done(self) -> Self {
        Self { done_at: Some(now()), ..self }
    }

    pub fn done_longer_than(&self, duration: Duration) -> bool {
        self.done_at.is_some_and(|done_at| (now() - done_at).to_std().unwrap_or_default() >= duration)
    }

    fn to_row(&self) -> SwapRow<'_> {
        let marks = self.marks.as_ref();
        SwapRow {
            run_id: self.run,
            batch_number: self.batch,
            swap_number: self.number,
            table_name: &self.table,
            method: self.kind,
            state: if self.done_at.is_some() { DONE } else { INTENDED },
            first_day: self.days.start,
            last_day: self.days.last(),
            period_start: self.period.start,
            period_end: self.period.end,
            stage_name: &self.stage,
            holds_former_rows: self.holds_former_rows,
            witness: marks.map(|marks| marks.kind.as_str()),
            stage_mark: marks.and_then(|marks| marks.stage.as_deref()),
            partition_mark: marks.and_then(|marks| marks.partition.as_deref()),
            done_at: self.done_at,
        }
    }

    fn from_row(row: SwapRow) -> Self {
        Self {
            run: row.run_id,
            batch: row.batch_number,
            number: row.swap_number,
            table: row.table_name.to_owned(),
            kind: row.method,
            days: DateRange::inclusive(row.first_day, row.last_day),
            period: DateRange { start: row.period_start, end: row.period_end },
            stage: row.stage_name.to_owned(),
            holds_former_rows: row.holds_former_rows,
            marks: row.witness.map(|witness| SwapFingerprints {
                kind: witness.to_owned(),
                stage: row.stage_mark.map(str::to_owned),
                partition: row.partition_mark.map(str::to_owned),
            }),
            done_at: row.done_at,
        }
    }
}

impl Journal {
    /// Numbers the swaps of a batch in their order, and records them.
    pub fn record_swaps(&self, session: &mut Session, swaps: &mut [SwapRecord]) -> Result<()> {
        let mut rows = Rows::default();
        for (number, swap) in (1..).zip(swaps.iter_mut()) {
            swap.number = number;
            rows.push(swap.to_row().values());
        }
        session.load(&self.tables.swaps, &rows)?;
        let mut intended = swaps.iter().filter(|swap| swap.done_at.is_none());
        intended.try_for_each(|swap| self.mark_lagging(session, swap))
    }

    /// Until the swap is done, readers may find its table out of step with the journal or with the table's fact. So its
    /// days do not count as complete.
    pub fn mark_lagging(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        self.change_completeness(session, swap, Completeness::Complete, Completeness::Lagging)
    }

    fn change_completeness(
        &self,
        session: &mut Session,
        swap: &SwapRecord,
        from: Completeness,
        to: Completeness,
    ) -> Result<()> {
        if swap.kind == SwapKind::Dimension {
            return Ok(());
        }
        let mut filters = of_days(&swap.table, swap.days);
        filters.push(Filter::Is("is_complete", from.into_value()));
        if to == Completeness::Lagging {
            filters.push(Filter::Is("state", LoadState::Published.word().into()));
        }
        let sql =
            session.dialect().update(&self.tables.loads.name, &[("is_complete", to.into_value())], &filters);
        session.execute(&sql).map(drop)
    }

    /// Ends an intent whose rows will never be published. Call it inside a transaction.
    pub fn give_up(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        let states = [LoadState::Publishing, LoadState::Ended(ErrorKind::Failed)];
        self.mark_loads(session, (&swap.table, swap.days), &Self::from_batch(swap.run, swap.batch), states)?;
        self.reopen_due(session, swap)?;
        if swap.kind != SwapKind::Exchange {
            return Ok(());
        }
        self.mark_done(session, swap)?;
        let values = [("method", SwapKind::GivenUp.into_value()), ("holds_former_rows", false.into_value())];
        self.update_swap(session, swap, &values)
    }

    /// Marks the swap as done, and its loads as published. Call it inside a transaction.
    pub fn mark_done(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        self.update_swap(session, swap, &[("state", DONE.into()), ("done_at", Value::Timestamp(now()))])?;
        self.change_completeness(session, swap, Completeness::Lagging, Completeness::Complete)?;
        let states = [LoadState::Publishing, LoadState::Published];
        self.mark_loads(session, (&swap.table, swap.days), &Self::from_batch(swap.run, swap.batch), states)
    }

    /// Turns an intended exchange into a replacement. Call it in the transaction that copies the rows.
    pub fn mark_copied(&self, session: &mut Session, swap: &SwapRecord, former: Option<&str>) -> Result<()> {
        let stage = former.unwrap_or(&swap.stage);
        let values = [("method", SwapKind::Replace.into_value()), ("stage_name", stage.into())];
        self.update_swap(session, swap, &values)
    }

    fn update_swap(&self, session: &mut Session, swap: &SwapRecord, values: &[(&str, Value)]) -> Result<()> {
        let key = [("run_id", swap.run), ("batch_number", swap.batch), ("swap_number", swap.number)];
        let filters = key.map(|(name, number)| Filter::Is(name, number.into()));
        session.execute(&session.dialect().update(&self.tables.swaps.name, values, &filters)).map(drop)
    }

    /// The swaps that are committed but not done, in the order in which they must be done.
    pub fn intended_swaps(&self, session: &mut Session) -> Result<Vec<SwapRecord>> {
        self.swaps(session, &[Filter::Is("state", INTENDED.into())])
    }

    pub fn swaps_of(&self, session: &mut Session, run: i64, batch: i64) -> Result<Vec<SwapRecord>> {
        self.swaps(session, &[Filter::Is("run_id", run.into()), Filter::Is("batch_number", batch.into())])
    }

    /// The swaps of the last batch that the run committed.
    pub fn last_swaps_of(&self, session: &mut Session, run: i64) -> Result<Vec<SwapRecord>> {
        let mut swaps = self.swaps(session, &[Filter::Is("run_id", run.into())])?;
        let last = swaps.last().map(|swap| swap.batch);
        swaps.retain(|swap| Some(swap.batch) == last);
        Ok(swaps)
    }

    fn swaps(&self, session: &mut Session, filters: &[Filter]) -> Result<Vec<SwapRecord>> {
        let select = Select { columns: SwapRow::COLUMNS, filters, ..Select::default() };
        let mut swaps = self.select(session, &self.tables.swaps, select, |row| {
            SwapRow::read(row).map(SwapRecord::from_row)
        })?;
        swaps.sort_by_key(|swap| (swap.run, swap.batch, swap.number));
        Ok(swaps)
    }
}
