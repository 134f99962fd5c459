//! How each table's rows are published: committed as an intent, and marked when done.

use std::time::Duration;

use chrono::NaiveDateTime;

use super::{Batch, Journal, LoadState, now, of_days};
use crate::db::{Filter, Select, Session, SwapFingerprints};
use crate::error::{ErrorKind, Result};
use crate::model::{DateRange, Rows, Value};

const INTENDED: &str = "intended";
const DONE: &str = "done";
/// Values of a load's `is_complete`. A lagging load is complete again once its table's swap is done.
const COMPLETE: i64 = 1;
const LAGGING: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapKind {
    Exchange,
    Replace,
    Refresh,
    /// Some days of an aggregate are computed from rows that are published by then.
    Rollup,
    /// Done at the commit, unless it has rows to retract.
    Dimension,
    /// An exchange that no command could finish.
    GivenUp,
}

impl SwapKind {
    fn word(self) -> &'static str {
        match self {
            Self::Exchange => "exchange",
            Self::Replace => "replace",
            Self::Refresh => "refresh",
            Self::Rollup => "rollup",
            Self::Dimension => "dimension",
            Self::GivenUp => "given up",
        }
    }
}

#[derive(Clone, Debug)]
pub struct SwapRecord {
    pub run: i64,
    pub batch: i64,
    pub number: i64,
    pub table: String,
    pub kind: SwapKind,
    pub days: DateRange,
    /// What the partition covers; for a dimension, the days again.
    pub period: DateRange,
    pub stage: String,
    /// Whether the stage ends up with rows that undoing the run would need.
    pub holds_former_rows: bool,
    pub marks: Option<SwapFingerprints>,
    pub done_at: Option<NaiveDateTime>,
}

impl SwapRecord {
    /// An intent, numbered when it is recorded.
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
}

impl Journal {
    pub fn record_swaps(&self, session: &mut Session, swaps: &mut [SwapRecord]) -> Result<()> {
        let mut rows = Rows::default();
        for (number, swap) in (1..).zip(swaps.iter_mut()) {
            swap.number = number;
            let marks = swap.marks.as_ref();
            rows.push([
                swap.run.into(),
                swap.batch.into(),
                swap.number.into(),
                Value::Text(&swap.table),
                swap.kind.word().into(),
                if swap.done_at.is_some() { DONE } else { INTENDED }.into(),
                swap.days.start.into(),
                swap.days.last().into(),
                swap.period.start.into(),
                swap.period.end.into(),
                Value::Text(&swap.stage),
                Value::Int(swap.holds_former_rows.into()),
                marks.map(|marks| marks.kind.as_str()).into(),
                marks.and_then(|marks| marks.stage.as_deref()).into(),
                marks.and_then(|marks| marks.partition.as_deref()).into(),
                swap.done_at.map(Value::Timestamp).into(),
            ]);
        }
        session.load(&self.tables.swaps, &rows)?;
        let mut intended = swaps.iter().filter(|swap| swap.done_at.is_none());
        intended.try_for_each(|swap| self.mark_lagging(session, swap))
    }

    /// Until the swap is done, readers may find its table out of step with the journal or with the table's fact. So its
    /// days do not count as complete.
    pub fn mark_lagging(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        self.change_completeness(session, swap, [COMPLETE, LAGGING])
    }

    fn change_completeness(
        &self,
        session: &mut Session,
        swap: &SwapRecord,
        [from, to]: [i64; 2],
    ) -> Result<()> {
        if swap.kind == SwapKind::Dimension {
            return Ok(());
        }
        let mut filters = of_days(&swap.table, swap.days);
        filters.push(Filter::Is("is_complete", from.into()));
        if to == LAGGING {
            filters.push(Filter::Is("state", LoadState::Published.word().into()));
        }
        let sql = session.dialect().update(&self.tables.loads.name, &[("is_complete", to.into())], &filters);
        session.execute(&sql).map(drop)
    }

    /// Ends an intent whose rows will never be published. Call it inside a transaction.
    pub fn give_up(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        let states = [LoadState::Publishing, LoadState::Ended(ErrorKind::Failed)];
        self.mark_loads(session, (&swap.table, swap.days), &Self::from_batch(swap.run, swap.batch), states)?;
        if swap.kind != SwapKind::Exchange {
            return Ok(());
        }
        self.mark_done(session, swap)?;
        let method = SwapKind::GivenUp.word();
        self.update_swap(session, swap, &[("method", method.into()), ("holds_former_rows", 0.into())])
    }

    /// Call it inside a transaction.
    pub fn mark_done(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        self.update_swap(session, swap, &[("state", DONE.into()), ("done_at", Value::Timestamp(now()))])?;
        self.change_completeness(session, swap, [LAGGING, COMPLETE])?;
        let states = [LoadState::Publishing, LoadState::Published];
        self.mark_loads(session, (&swap.table, swap.days), &Self::from_batch(swap.run, swap.batch), states)
    }

    /// Turns an intended exchange into a replacement. Call it in the transaction that copies the rows.
    pub fn mark_copied(&self, session: &mut Session, swap: &SwapRecord, former: Option<&str>) -> Result<()> {
        let (method, stage) = (SwapKind::Replace.word(), former.unwrap_or(&swap.stage));
        self.update_swap(session, swap, &[("method", method.into()), ("stage_name", stage.into())])
    }

    fn update_swap(&self, session: &mut Session, swap: &SwapRecord, values: &[(&str, Value)]) -> Result<()> {
        let key = [("run_id", swap.run), ("batch_number", swap.batch), ("swap_number", swap.number)];
        let filters = key.map(|(name, number)| Filter::Is(name, number.into()));
        session.execute(&session.dialect().update(&self.tables.swaps.name, values, &filters)).map(drop)
    }

    /// In the order in which they must be done.
    pub fn intended_swaps(&self, session: &mut Session) -> Result<Vec<SwapRecord>> {
        self.swaps(session, &[Filter::Is("state", INTENDED.into())])
    }

    pub fn swaps_of(&self, session: &mut Session, run: i64, batch: i64) -> Result<Vec<SwapRecord>> {
        self.swaps(session, &[Filter::Is("run_id", run.into()), Filter::Is("batch_number", batch.into())])
    }

    /// Those of the last batch that the run committed.
    pub fn last_swaps_of(&self, session: &mut Session, run: i64) -> Result<Vec<SwapRecord>> {
        let mut swaps = self.swaps(session, &[Filter::Is("run_id", run.into())])?;
        let last = swaps.last().map(|swap| swap.batch);
        swaps.retain(|swap| Some(swap.batch) == last);
        Ok(swaps)
    }

    fn swaps(&self, session: &mut Session, filters: &[Filter]) -> Result<Vec<SwapRecord>> {
        let columns: Vec<_> = self.tables.swaps.column_names().collect();
        let query = session
            .dialect()
            .select(&self.tables.swaps, Select { columns: &columns, filters, ..Select::default() });
        let mut swaps = session.collect(&query, |row| {
            let text = |position: usize| row[position].as_text().map(str::to_owned);
            let kinds = [
                SwapKind::Exchange,
                SwapKind::Replace,
                SwapKind::Refresh,
                SwapKind::Rollup,
                SwapKind::Dimension,
                SwapKind::GivenUp,
            ];
            Some(SwapRecord {
                run: row[0].as_int()?,
                batch: row[1].as_int()?,
                number: row[2].as_int()?,
                table: text(3)?,
                kind: kinds.into_iter().find(|kind| row[4].as_text() == Some(kind.word()))?,
                days: DateRange::inclusive(row[6].as_day()?, row[7].as_day()?),
                period: DateRange { start: row[8].as_day()?, end: row[9].as_day()? },
                stage: text(10)?,
                holds_former_rows: row[11].as_int()? != 0,
                marks: text(12).map(|kind| SwapFingerprints { kind, stage: text(13), partition: text(14) }),
                done_at: if let Value::Timestamp(moment) = row[15] { Some(moment) } else { None },
            })
        })?;
        swaps.sort_by_key(|swap| (swap.run, swap.batch, swap.number));
        Ok(swaps)
    }
}
