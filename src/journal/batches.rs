//! The committed batches, and which of them `rollback` can still undo.

use chrono::NaiveDate;

use super::Journal;
use super::columns::{BIGINT, DATE, INT, WORD};
use super::record::{Record, journal_table, record};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::DateRange;

/// Days that commit together.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub run: i64,
    pub number: i64,
    pub days: DateRange,
}

impl Batch {
    /// For plans whose days do not matter.
    pub const ANY: Self = Self { run: 1, number: 1, days: DateRange::ALL };
}

const UNDOABLE: &str = "undoable";
const UNDONE: &str = "undone";
const FINAL: &str = "final";

journal_table! {
    /// A batch that has been committed.
    pub struct BatchRow<'a> in "batches" {
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        first_day: NaiveDate = DATE,
        last_day: NaiveDate = DATE,
        /// This is `UNDOABLE` at first, and later `UNDONE` or `FINAL`.
        state: &'a str = WORD,
    }
}

record! {
    /// The columns of a [`BatchRow`] other than its state.
    struct BatchDays {
        run_id: i64,
        batch_number: i64,
        first_day: NaiveDate,
        last_day: NaiveDate,
    }
}

impl Journal {
    /// Records the batch, and makes final all runs but the newest `depth`.
    pub fn record_batch(&self, session: &mut Session, batch: Batch, depth: u32) -> Result<()> {
        let row = BatchRow {
            run_id: batch.run,
            batch_number: batch.number,
            first_day: batch.days.start,
            last_day: batch.days.last(),
            state: UNDOABLE,
        };
        session.execute(&row.inserting(session.dialect(), &self.tables.batches))?;
        // The run's previous batch has made the older runs final already, unless it had nothing to commit.
        if batch.number > 1 && depth > 0 && self.is_undoable(session, batch.run, batch.number - 1)? {
            return Ok(());
        }
        self.make_final(session, depth)
    }

    /// Makes the batches of all runs but the newest `depth` final, so that `rollback` can no longer undo them.
    pub fn make_final(&self, session: &mut Session, depth: u32) -> Result<()> {
        let mut runs: Vec<_> = self.undoable(session)?.iter().map(|batch| batch.run).collect();
        runs.dedup();
        for &run in runs.iter().skip(depth as usize) {
            let undoable = [Filter::Is("run_id", run.into()), Filter::Is("state", UNDOABLE.into())];
            self.set_batches(session, FINAL, &undoable)?;
        }
        Ok(())
    }

    /// The batches that `rollback` can still undo, the newest first.
    pub fn undoable(&self, session: &mut Session) -> Result<Vec<Batch>> {
        let select = Select {
            columns: BatchDays::COLUMNS,
            filters: &[Filter::Is("state", UNDOABLE.into())],
            newest_first: &["run_id", "batch_number"],
            limit: None,
        };
        self.select(session, &self.tables.batches, select, |row| {
            let row = BatchDays::read(row)?;
            let days = DateRange::inclusive(row.first_day, row.last_day);
            Some(Batch { run: row.run_id, number: row.batch_number, days })
        })
    }

    pub fn is_undoable(&self, session: &mut Session, run: i64, batch: i64) -> Result<bool> {
        let [run, batch] = key(run, batch);
        self.has_batch(session, &[run, batch, Filter::Is("state", UNDOABLE.into())])
    }

    /// Whether the run has committed batches, and all of them have been undone.
    pub fn was_undone(&self, session: &mut Session, run: i64) -> Result<bool> {
        let of_run = Filter::Is("run_id", run.into());
        let not_undone = Filter::IsNot("state", UNDONE.into());
        Ok(self.has_batch(session, &[of_run])? && !self.has_batch(session, &[of_run, not_undone])?)
    }

    pub fn mark_batch_undone(&self, session: &mut Session, batch: Batch) -> Result<()> {
        self.set_batches(session, UNDONE, &key(batch.run, batch.number))
    }

    fn has_batch(&self, session: &mut Session, filters: &[Filter]) -> Result<bool> {
        let select = Select { columns: &["run_id"], filters, ..Select::default() };
        Ok(session.integer(&session.dialect().select(&self.tables.batches, select))?.is_some())
    }

    fn set_batches(&self, session: &mut Session, state: &str, filters: &[Filter]) -> Result<()> {
        let sql = session.dialect().update(&self.tables.batches.name, &[("state", state.into())], filters);
        session.execute(&sql).map(drop)
    }
}

fn key(run: i64, batch: i64) -> [Filter<'static>; 2] {
    [Filter::Is("run_id", run.into()), Filter::Is("batch_number", batch.into())]
}
