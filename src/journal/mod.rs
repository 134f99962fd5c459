//! The journal: what each run read, loaded and swapped, and how long that took.

mod batches;
mod corrections;
mod counts;
mod definitions;
mod designs;
mod format;
mod inputs;
mod load;
mod loaded_days;
mod loads;
mod migrations;
mod moves;
mod namespace;
mod registry;
mod rejects;
mod renames;
mod runs;
mod schema;
mod steps;
mod swaps;
mod trimming;
mod undo_log;
mod watermarks;

use std::sync::atomic::AtomicI64;
use std::time::Duration;

pub use batches::Batch;
use chrono::{NaiveDateTime, SubsecRound, Utc};
pub use corrections::{Correction, Corrections};
pub use counts::Counts;
pub use format::FORMAT_VERSION;
pub use load::{BASELINE, Load, LoadId, LoadRecord, LoadState};
pub use moves::Move;
pub use namespace::Namespace;
pub use registry::{ANY, Dependency, Registration, Registry};
pub use rejects::Rejected;
pub use runs::{Command, RunSummary};
pub use schema::Tables;
pub use steps::{RecordedStep, StepTime, as_seconds};
pub use swaps::{SwapKind, SwapRecord};
pub use watermarks::{Watermark, Watermarks};

use crate::db::{Filter, Session, WriterLock};
use crate::error::{Error, Result};
use crate::model::{DateRange, Value};

pub struct Journal {
    pub namespace: Namespace,
    pub tables: Tables,
    /// The format that the server was last seen to have.
    version: AtomicI64,
}

impl Journal {
    pub fn new(namespace: Namespace) -> Self {
        Self { tables: Tables::new(&namespace), namespace, version: FORMAT_VERSION.into() }
    }

    pub fn lock<'a>(&self, session: &mut Session<'a>) -> Result<WriterLock<'a>> {
        let (backend, control) = (&session.database.backend, &self.tables.format.name);
        let busy =
            || Error::busy("another run holds the writer lock; try again when it ends, or raise --lock-wait");
        session.patiently(|session| backend.try_lock(session, control)?.ok_or_else(busy))
    }
}

/// Picks a table's rows of some days, in any journal table that has the load key.
fn of_days(table: &str, days: DateRange) -> Vec<Filter<'_>> {
    vec![
        Filter::Is("table_name", table.into()),
        Filter::AtLeast("business_day", days.start.into()),
        Filter::Below("business_day", days.end.into()),
    ]
}

fn of_load(table: &str, LoadId { day, run, batch }: LoadId) -> [Filter<'_>; 4] {
    [
        ("table_name", table.into()),
        ("business_day", day.into()),
        ("run_id", run.into()),
        ("batch_number", batch.into()),
    ]
    .map(|(column, value)| Filter::Is(column, value))
}

/// Text cut to fit a column of notes.
pub fn note(text: &str) -> Value<'_> {
    let end = text.char_indices().nth(schema::NOTE_LENGTH as usize).map_or(text.len(), |(end, _)| end);
    text[..end].into()
}

fn seconds(duration: Duration) -> Value<'static> {
    Value::Decimal { units: duration.as_millis().try_into().unwrap_or_default(), scale: 3 }
}

/// The journal's times are in UTC.
fn now() -> NaiveDateTime {
    Utc::now().naive_utc().trunc_subsecs(6)
}
