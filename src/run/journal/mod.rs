//! The journal: what each run read, loaded and swapped, and how long that took.

mod batches;
mod corrections;
mod designs;
mod former;
mod landmarks;
mod load;
mod loads;
mod migrations;
mod rejects;
mod runs;
mod schema;
mod steps;
mod swaps;
mod trimming;

use std::time::Duration;

use chrono::{NaiveDateTime, SubsecRound, Utc};

pub use corrections::{Correction, Corrections};
pub use former::FormerValue;
pub use landmarks::{Landmark, Landmarks};
pub use load::{BASELINE, Entry, Load, LoadId, LoadState};
pub use rejects::Rejected;
pub use runs::{Command, RunSummary};
pub use schema::{FORMAT_VERSION, Tables};
pub use steps::RecordedStep;
pub use swaps::{SwapKind, SwapRecord};

use crate::db::{Filter, Select, Session, WriterLock};
use crate::error::{Error, Result};
use crate::model::{Span, Value};
use crate::plan::Namespace;

pub struct Journal {
    pub namespace: Namespace,
    pub tables: Tables,
}

impl Journal {
    pub fn new(namespace: Namespace) -> Self {
        Self { tables: Tables::new(&namespace), namespace }
    }

    /// Whether `init` has been run. A journal of a later release is an error.
    pub fn exists(&self, session: &mut Session) -> Result<bool> {
        let format = &self.tables.format;
        if session.describe(&format.name)?.is_none() {
            return Ok(false);
        }
        let select =
            Select { columns: &["format_version"], newest_first: &["format_version"], ..Select::default() };
        match session.integer(&session.dialect().select(format, select))? {
            Some(version) if version > FORMAT_VERSION => Err(Error::invalid(format!(
                "the journal has format {version}, and this flatload reads up to {FORMAT_VERSION}; upgrade flatload"
            ))),
            version => Ok(version.is_some()),
        }
    }

    pub fn require(&self, session: &mut Session) -> Result<()> {
        match self.exists(session)? {
            true => Ok(()),
            false => Err(Error::invalid("this database has no warehouse yet; run `flatload init` first")),
        }
    }

    pub fn lock<'a>(&self, session: &mut Session<'a>) -> Result<WriterLock<'a>> {
        let (backend, control) = (&session.database.backend, &self.tables.format.name);
        let busy =
            || Error::busy("another run holds the writer lock; try again when it ends, or raise --lock-wait");
        session.patiently(|session| backend.try_lock(session, control)?.ok_or_else(busy))
    }
}

/// Picks a table's rows of some days, in any journal table that has the load key.
fn of_days(table: &str, days: Span) -> Vec<Filter<'_>> {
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
