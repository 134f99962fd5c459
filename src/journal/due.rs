//! The work that tables are owed: days that must be loaded, or loaded again, and statements to run after a load.
//!
//! A row is added in the transaction that makes the work necessary, so no crash can lose it. It stays after the work is done
//! for as long as a rollback could make that necessary again.

use chrono::NaiveDate;

use super::batches::Batch;
use super::columns::{BIGINT, DATE, Field, HASH, INT, NAME, NOTE, Note, WORD};
use super::record::{Record, journal_table};
use super::{Journal, SwapRecord};
use crate::db::{Filter, Select, Session};
use crate::error::{Error, Result};
use crate::model::{DateRange, Rows, Value};

journal_table! {
    /// One piece of work for one table's day. The run and the batch are those that made it due.
    pub struct DueRow<'a> in "due" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        task: Task = WORD.key(),
        /// The message of the last try, if that has failed.
        failure: Option<Note<'a>> = NOTE,
        /// A hash of those statements after a load that have run, so that an edit of the list loses none.
        statements_done: Option<&'a str> = HASH,
        done_run: Option<i64> = BIGINT,
        done_batch: Option<i64> = INT,
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumString, strum::IntoStaticStr,
)]
pub enum Task {
    /// To load the day of a table whose inputs have changed, or were not ready.
    #[strum(serialize = "follow")]
    Follow,
    /// To load a day that `--except` has left out. Its input is late, and so is expected.
    #[strum(serialize = "excepted")]
    Excepted,
    /// To load a day on which `--only` has chosen other tables. Its input may never come.
    #[strum(serialize = "not chosen")]
    NotChosen,
    /// To run the table's `after_load`.
    #[strum(serialize = "after load")]
    AfterLoad,
}

impl Task {
    pub fn is_load(self) -> bool {
        self != Self::AfterLoad
    }

    /// Whether the tables that are built on the day must wait for it.
    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Follow | Self::Excepted)
    }
}

impl<'a> Field<'a> for Task {
    fn into_value(self) -> Value<'a> {
        Value::Text(self.into())
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_text()?.parse().ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    pub day: NaiveDate,
    pub table: String,
    pub task: Task,
    pub run: i64,
    pub batch: i64,
    pub failure: Option<String>,
    pub statements_done: Option<String>,
}

pub type DueId = (String, NaiveDate, i64, i64, Task);

impl Due {
    pub fn new(batch: Batch, table: &str, day: NaiveDate, task: Task) -> Self {
        Self {
            day,
            table: table.to_owned(),
            task,
            run: batch.run,
            batch: batch.number,
            failure: None,
            statements_done: None,
        }
    }

    fn from_row(row: DueRow) -> Self {
        Self {
            day: row.business_day,
            table: row.table_name.to_owned(),
            task: row.task,
            run: row.run_id,
            batch: row.batch_number,
            failure: row.failure.map(|Note(message)| message.to_owned()),
            statements_done: row.statements_done.map(str::to_owned),
        }
    }

    fn to_row(&self) -> DueRow<'_> {
        DueRow {
            table_name: &self.table,
            business_day: self.day,
            run_id: self.run,
            batch_number: self.batch,
            task: self.task,
            failure: self.failure.as_deref().map(Note),
            statements_done: self.statements_done.as_deref(),
            done_run: None,
            done_batch: None,
        }
    }

    /// What tells this row from all others.
    pub fn id(&self) -> DueId {
        (self.table.clone(), self.day, self.run, self.batch, self.task)
    }

    fn key(&self) -> [Filter<'_>; 5] {
        [
            Filter::Is("table_name", self.table.as_str().into()),
            Filter::Is("business_day", self.day.into()),
            Filter::Is("run_id", self.run.into()),
            Filter::Is("batch_number", self.batch.into()),
            Filter::Is("task", self.task.into_value()),
        ]
    }
}

impl Journal {
    /// The work that is due on these days, the earliest first. A journal of format 1 has none.
    pub fn due(&self, session: &mut Session, days: DateRange) -> Result<Vec<Due>> {
        if self.is_outdated() {
            return Ok(Vec::new());
        }
        let filters = &[
            Filter::Is("done_run", Value::Null),
            Filter::AtLeast("business_day", days.start.into()),
            Filter::Below("business_day", days.end.into()),
        ];
        let select = Select { columns: DueRow::COLUMNS, filters, ..Select::default() };
        let mut due =
            self.select(session, &self.tables.due, select, |row| DueRow::read(row).map(Due::from_row))?;
        due.sort();
        Ok(due)
    }

    pub fn add_due<'d>(&self, session: &mut Session, due: impl IntoIterator<Item = &'d Due>) -> Result<()> {
        let mut rows = Rows::default();
        due.into_iter().for_each(|due| rows.push(due.to_row().values()));
        session.load(&self.tables.due, &rows)
    }

    /// Records that the batch has loaded these days, and forgets those that no rollback can make due again.
    pub fn settle_due(&self, session: &mut Session, settled: &[Due], batch: Batch) -> Result<()> {
        if settled.is_empty() {
            return Ok(());
        }
        let dialect = session.dialect();
        let values = [("done_run", batch.run.into()), ("done_batch", batch.number.into())];
        for due in settled {
            session.execute(&dialect.update(&self.tables.due.name, &values, &due.key()))?;
        }
        let oldest = self.undoable(session)?.pop().map_or(batch.run + 1, |oldest| oldest.run);
        session
            .execute(&dialect.delete(&self.tables.due.name, &[Filter::Below("done_run", oldest.into())]))
            .map(drop)
    }

    pub fn forget_due(&self, session: &mut Session, due: &Due) -> Result<()> {
        session.execute(&session.dialect().delete(&self.tables.due.name, &due.key())).map(drop)
    }

    pub fn record_failure(&self, session: &mut Session, due: &Due, error: &Error) -> Result<()> {
        let message = error.to_string();
        let values = [("failure", Note(&message).into_value())];
        session.execute(&session.dialect().update(&self.tables.due.name, &values, &due.key())).map(drop)
    }

    pub fn record_statements_done(&self, session: &mut Session, due: &Due, hash: &str) -> Result<()> {
        let values = [("statements_done", hash.into())];
        session.execute(&session.dialect().update(&self.tables.due.name, &values, &due.key())).map(drop)
    }

    /// Takes back the work that a batch has made due, and makes due again what it has done.
    pub fn undo_due(&self, session: &mut Session, undone: Batch) -> Result<()> {
        let dialect = session.dialect();
        let table = &self.tables.due.name;
        let (run, batch) = (undone.run.into(), undone.number.into());
        session.execute(
            &dialect.delete(table, &[Filter::Is("run_id", run), Filter::AtLeast("batch_number", batch)]),
        )?;
        self.reopen(session, &[Filter::Is("done_run", run), Filter::Is("done_batch", batch)])
    }

    /// Makes due again what a swap's batch has done for its table, once that swap has been given up.
    pub(super) fn reopen_due(&self, session: &mut Session, swap: &SwapRecord) -> Result<()> {
        let table = Filter::Is("table_name", swap.table.as_str().into());
        self.reopen(
            session,
            &[table, Filter::Is("done_run", swap.run.into()), Filter::Is("done_batch", swap.batch.into())],
        )
    }

    fn reopen(&self, session: &mut Session, filters: &[Filter]) -> Result<()> {
        let not_done = [("done_run", Value::Null), ("done_batch", Value::Null)];
        session.execute(&session.dialect().update(&self.tables.due.name, &not_done, filters)).map(drop)
    }
}
