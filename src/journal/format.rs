//! The journal's format: which one it has, and what an earlier one lacks.

use std::sync::atomic::Ordering;

use super::Journal;
use crate::db::{ColumnChange, Filter, Select, Session, Table};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

/// Any change to the journal raises it, together with an upgrade from the format before.
pub const FORMAT_VERSION: i64 = 2;

/// The columns that format 2 has added to `loads` and `inputs`. They come last there.
const ADDED_COLUMNS: [&str; 5] =
    ["definition", "day_definition", "row_count", "has_line_end", "staged_files"];

impl Journal {
    /// Whether `init` has been run. A journal of a later release is an error.
    pub fn exists(&self, session: &mut Session) -> Result<bool> {
        let format = &self.tables.format;
        if session.describe(&format.name)?.is_none() {
            return Ok(false);
        }
        let select =
            Select { columns: &["format_version"], newest_first: &["format_version"], ..Select::default() };
        let Some(version) = session.integer(&session.dialect().select(format, select))? else {
            return Ok(false);
        };
        if version > FORMAT_VERSION {
            return Err(Error::invalid(format!(
                "the journal has format {version}, and this flatload reads up to {FORMAT_VERSION}; upgrade flatload"
            )));
        }
        self.version.store(version, Ordering::Relaxed);
        Ok(true)
    }

    pub fn require(&self, session: &mut Session) -> Result<()> {
        if self.exists(session)? {
            Ok(())
        } else {
            Err(Error::invalid("this database has no warehouse yet; run `flatload init` first"))
        }
    }

    /// Whether it had an earlier format when `exists` last looked. It can then be read, but not written.
    pub fn is_outdated(&self) -> bool {
        self.version.load(Ordering::Relaxed) < FORMAT_VERSION
    }

    /// The columns that `loads` or `inputs` has in the journal's format.
    pub(super) fn stored_columns<'t>(&self, table: &'t Table) -> Vec<&'t str> {
        table.column_names().filter(|name| !self.is_outdated() || !ADDED_COLUMNS.contains(name)).collect()
    }

    /// Adds the columns that its existing tables lack. They allow NULL, so an earlier release can go on using the
    /// journal until `raise_format`.
    pub fn adding_columns(&self, session: &mut Session) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for table in [&self.tables.loads, &self.tables.inputs] {
            let Some(state) = session.describe(&table.name)? else { continue };
            let lacking = table.columns.iter().filter(|column| state.column(&column.name).is_none());
            let changes: Vec<_> =
                lacking.map(|column| ColumnChange::Add(column.name.clone(), column.kind)).collect();
            if !changes.is_empty() {
                let sql = session.database.backend.alter_columns(session, &table.name, &changes)?;
                steps.push(Step::new(
                    &table.name,
                    StepName::AddColumns,
                    "the journal's new format has them",
                    sql,
                ));
            }
        }
        Ok(steps)
    }

    /// Call it without the writer lock, which on some servers is a lock on this very row.
    pub fn raise_format(&self, session: &mut Session) -> Result<()> {
        let values = [("format_version", FORMAT_VERSION.into())];
        let earlier = [Filter::Below("format_version", FORMAT_VERSION.into())];
        session.execute(&session.dialect().update(&self.tables.format.name, &values, &earlier))?;
        self.version.store(FORMAT_VERSION, Ordering::Relaxed);
        Ok(())
    }
}
