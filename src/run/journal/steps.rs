//! The steps of each batch, and how long they took.

use super::{Journal, seconds};
use crate::db::{Select, Session};
use crate::error::Result;
use crate::model::{Rows, Value};
use crate::plan::Batch;
use crate::run::StepTime;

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
                step.name.into(),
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
