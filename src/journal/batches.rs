//! The committed batches, and which of them `rollback` can still undo.

use super::Journal;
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

impl Journal {
    /// Records the batch, and makes final all runs but the newest `depth`.
    pub fn record_batch(&self, session: &mut Session, batch: Batch, depth: u32) -> Result<()> {
        let values = [
            ("run_id", batch.run.into()),
            ("batch_number", batch.number.into()),
            ("first_day", batch.days.start.into()),
            ("last_day", batch.days.last().into()),
            ("state", UNDOABLE.into()),
        ];
        session.execute(&session.dialect().insert(&self.tables.batches.name, &values))?;
        // The run's batch before this one has done it, unless that had nothing to commit.
        if batch.number > 1 && depth > 0 && self.is_undoable(session, batch.run, batch.number - 1)? {
            return Ok(());
        }
        self.make_final(session, depth)
    }

    /// Of all runs but the newest `depth`.
    pub fn make_final(&self, session: &mut Session, depth: u32) -> Result<()> {
        let mut runs: Vec<_> = self.undoable(session)?.iter().map(|batch| batch.run).collect();
        runs.dedup();
        runs.iter().skip(depth as usize).try_for_each(|&run| {
            self.set_batches(
                session,
                "final",
                &[Filter::Is("run_id", run.into()), Filter::Is("state", UNDOABLE.into())],
            )
        })
    }

    /// The newest first.
    pub fn undoable(&self, session: &mut Session) -> Result<Vec<Batch>> {
        let select = Select {
            columns: &["run_id", "batch_number", "first_day", "last_day"],
            filters: &[Filter::Is("state", UNDOABLE.into())],
            newest_first: &["run_id", "batch_number"],
            limit: None,
        };
        session.collect(&session.dialect().select(&self.tables.batches, select), |row| {
            let days = DateRange::inclusive(row[2].as_day()?, row[3].as_day()?);
            Some(Batch { run: row[0].as_int()?, number: row[1].as_int()?, days })
        })
    }

    pub fn is_undoable(&self, session: &mut Session, run: i64, batch: i64) -> Result<bool> {
        let [run, batch] = key(run, batch);
        self.has_batch(session, &[run, batch, Filter::Is("state", UNDOABLE.into())])
    }

    pub fn was_undone(&self, session: &mut Session, run: i64) -> Result<bool> {
        let (run, undone) = (Filter::Is("run_id", run.into()), UNDONE.into());
        Ok(self.has_batch(session, &[run])?
            && !self.has_batch(session, &[run, Filter::IsNot("state", undone)])?)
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
