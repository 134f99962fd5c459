//! The steps of each batch, and how long they took.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::{Batch, Journal, seconds};
use crate::db::{Select, Session, Work};
use crate::error::Result;
use crate::model::{Rows, Value};
use crate::step::StepName;

#[derive(Clone, Debug, Serialize)]
pub struct StepTime {
    /// Empty for a step of the whole warehouse.
    pub table: String,
    #[serde(rename = "step")]
    pub name: StepName,
    pub rows: Option<u64>,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub took: Duration,
    #[serde(rename = "lock_wait_seconds", serialize_with = "as_seconds")]
    pub lock_wait: Duration,
    /// Present where the server's work is metered, as is the loader's peak memory by the step's end.
    #[serde(skip)]
    pub work: Option<Work>,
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

    /// Adds this to the entry for the same step in `steps`.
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
    serializer.serialize_f64(duration.as_millis() as f64 / 1000.0)
}

pub struct RecordedStep {
    pub run: i64,
    /// Empty for a step of the whole warehouse.
    pub table: String,
    pub name: String,
    pub seconds: f64,
    pub lock_wait_seconds: f64,
    pub rows: u64,
}

impl Journal {
    pub fn record_steps(&self, session: &mut Session, batch: Batch, steps: &[StepTime]) -> Result<()> {
        let mut rows = Rows::default();
        for (number, step) in (1..).zip(steps) {
            rows.push([
                batch.run.into(),
                batch.number.into(),
                Value::Int(number),
                step.table.as_str().into(),
                batch.days.start.into(),
                batch.days.last().into(),
                step.name.as_str().into(),
                seconds(step.took),
                step.rows.map(Value::count).into(),
                seconds(step.lock_wait),
            ]);
        }
        session.load(&self.tables.steps, &rows)
    }

    /// Those of every run.
    pub fn steps(&self, session: &mut Session) -> Result<Vec<RecordedStep>> {
        let columns = &["run_id", "table_name", "step_name", "seconds", "lock_wait_seconds", "row_count"];
        let query = session.dialect().select(&self.tables.steps, Select { columns, ..Select::default() });
        session.collect(&query, |row| {
            Some(RecordedStep {
                run: row[0].as_int()?,
                table: row[1].as_text().unwrap_or_default().to_owned(),
                name: row[2].as_text()?.to_owned(),
                seconds: row[3].to_string().parse().ok()?,
                lock_wait_seconds: row[4].to_string().parse().ok()?,
                rows: row[5].as_int().map_or(0, i64::unsigned_abs),
            })
        })
    }
}
