//! The steps of each batch, and how long they took.

use std::time::Duration;

use chrono::NaiveDate;
use serde::{Serialize, Serializer};

use super::Journal;
use super::batches::Batch;
use super::columns::{BIGINT, DATE, INT, NAME, SECONDS, WORD, in_seconds};
use super::record::{Record, journal_table, record};
use crate::db::{Select, Session, Work};
use crate::error::Result;
use crate::model::Rows;
use crate::step::StepName;

journal_table! {
    /// One step of one batch.
    pub struct StepRow<'a> in "steps" {
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        step_number: i64 = INT.key(),
        table_name: Option<&'a str> = NAME,
        business_day: NaiveDate = DATE,
        last_day: NaiveDate = DATE,
        step_name: &'a str = WORD,
        seconds: Duration = SECONDS,
        row_count: Option<u64> = BIGINT,
        lock_wait_seconds: Duration = SECONDS,
    }
}

record! {
    /// The columns of a [`StepRow`] that a [`RecordedStep`] is made from.
    struct StepTiming<'a> {
        run_id: i64,
        table_name: Option<&'a str>,
        step_name: &'a str,
        seconds: Duration,
        lock_wait_seconds: Duration,
        row_count: Option<u64>,
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct StepTime {
    /// The name of the table, which is empty for a step of the whole warehouse.
    pub table: String,
    #[serde(rename = "step")]
    pub name: StepName,
    pub rows: Option<u64>,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub took: Duration,
    #[serde(rename = "lock_wait_seconds", serialize_with = "as_seconds")]
    pub lock_wait: Duration,
    /// The work that the server did for the step, where that is metered.
    #[serde(skip)]
    pub work: Option<Work>,
    /// The loader's peak memory by the step's end, where the server's work is metered.
    #[serde(skip)]
    pub peak_memory: Option<u64>,
}

impl StepTime {
    /// A step that has taken no time yet.
    pub fn new(table: &str, name: StepName) -> Self {
        Self {
            table: table.to_owned(),
            name,
            rows: None,
            took: Duration::ZERO,
            lock_wait: Duration::ZERO,
            work: None,
            peak_memory: None,
        }
    }

    /// Adds this time to the entry for the same step in `steps`, or appends it if there is none.
    pub fn add_to(self, steps: &mut Vec<StepTime>) {
        match steps.iter_mut().find(|step| step.name == self.name && step.table == self.table) {
            Some(step) => {
                step.rows = step.rows.into_iter().chain(self.rows).reduce(|a, b| a + b);
                step.took += self.took;
                step.lock_wait += self.lock_wait;
                step.work = step.work.into_iter().chain(self.work).reduce(|a, b| a + b);
                step.peak_memory = step.peak_memory.max(self.peak_memory);
            }
            None => steps.push(self),
        }
    }
}

pub fn as_seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(in_seconds(*duration))
}

/// A step of an earlier run, as the journal has it.
pub struct RecordedStep {
    pub run: i64,
    /// The name of the table, which is empty for a step of the whole warehouse.
    pub table: String,
    pub name: String,
    pub seconds: f64,
    pub lock_wait_seconds: f64,
    pub rows: u64,
}

impl Journal {
    pub fn record_steps(&self, session: &mut Session, batch: Batch, steps: &[StepTime]) -> Result<()> {
        let mut rows = Rows::default();
        for (step_number, step) in (1..).zip(steps) {
            let row = StepRow {
                run_id: batch.run,
                batch_number: batch.number,
                step_number,
                table_name: Some(&step.table),
                business_day: batch.days.start,
                last_day: batch.days.last(),
                step_name: step.name.as_str(),
                seconds: step.took,
                row_count: step.rows,
                lock_wait_seconds: step.lock_wait,
            };
            rows.push(row.values());
        }
        session.load(&self.tables.steps, &rows)
    }

    /// The steps of every run.
    pub fn steps(&self, session: &mut Session) -> Result<Vec<RecordedStep>> {
        let select = Select { columns: StepTiming::COLUMNS, ..Select::default() };
        self.select(session, &self.tables.steps, select, |row| {
            let row = StepTiming::read(row)?;
            Some(RecordedStep {
                run: row.run_id,
                table: row.table_name.unwrap_or_default().to_owned(),
                name: row.step_name.to_owned(),
                seconds: in_seconds(row.seconds),
                lock_wait_seconds: in_seconds(row.lock_wait_seconds),
                rows: row.row_count.unwrap_or(0),
            })
        })
    }
}
