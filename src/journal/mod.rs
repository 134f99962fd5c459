//! The journal: what each run read, loaded and swapped, and how long that took.
//!
//! Each file declares the rows of one or two tables, as `record.rs` describes, and adds the methods that read and write
//! them to [`Journal`].

mod batches;
mod columns;
mod corrections;
mod counts;
mod definitions;
mod designs;
mod due;
mod format;
mod inputs;
mod load;
mod loaded_days;
mod loads;
mod migrations;
mod moves;
mod namespace;
mod record;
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

use std::sync::atomic::{AtomicI64, Ordering};

pub use batches::Batch;
pub use corrections::{Correction, Corrections};
pub use counts::Counts;
pub use due::{Due, DueId, Task};
pub use format::FORMAT_VERSION;
pub use load::{BASELINE, Load, LoadId, LoadRecord, LoadState};
pub use moves::Move;
pub use namespace::Namespace;
pub use registry::{ANY, Dependency, EARLIER_DAYS, OWN_DAY, Registration, Registry};
pub use rejects::Rejected;
pub use runs::{Command, RunSummary};
pub use schema::Tables;
pub use steps::{RecordedStep, StepTime, as_seconds};
pub use swaps::{SwapKind, SwapRecord};
pub use watermarks::{Watermark, Watermarks};

use self::record::FetchedRow;
use crate::db::{Select, Session, Table, WriterLock};
use crate::error::{Error, Result, Symptom};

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

    /// Takes the writer lock, which lets only one command at a time change the warehouse.
    pub fn lock<'a>(&self, session: &mut Session<'a>) -> Result<WriterLock<'a>> {
        let backend = &session.database.backend;
        let busy = || {
            Error::busy("another run holds the writer lock")
                .with_remedy("try again when it ends, or raise --lock-wait")
                .showing(Symptom::WriterLockHeld)
        };
        session.patiently(|session| backend.try_lock(session, &self.tables.format.name)?.ok_or_else(busy))
    }

    /// Runs a query on a journal table, and turns each row into a `T`. A row for which `read` returns `None` is an
    /// error. Columns that the journal's format does not have yet are left out of the query.
    fn select<T>(
        &self,
        session: &mut Session,
        table: &Table,
        select: Select,
        read: impl Fn(FetchedRow) -> Option<T>,
    ) -> Result<Vec<T>> {
        let format = self.version.load(Ordering::Relaxed);
        let mut columns = select.columns.to_vec();
        columns.retain(|column| !self.tables.lacks(format, table, column));
        let query = session.dialect().select(table, Select { columns: &columns, ..select });
        session.collect(&query, |values| read(FetchedRow { columns: &columns, values }))
    }
}
