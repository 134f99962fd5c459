//! The journal's format: which one it has, and what an earlier one lacks.

use std::sync::atomic::Ordering;

use super::Journal;
use super::columns::INT;
use super::record::{Record, journal_table};
use crate::db::{ColumnChange, Filter, Select, Session};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

/// The format that this release writes. Any change to the journal raises it, and comes with an upgrade from the
/// format before.
pub const FORMAT_VERSION: i64 = 2;

journal_table! {
    /// The only row of its table.
    pub struct FormatRow in "format" {
        format_version: i64 = INT.key(),
    }
}

impl Journal {
    /// Whether `init` has been run. A journal of a later release is an error.
    pub fn exists(&self, session: &mut Session) -> Result<bool> {
        let format = &self.tables.format;
        if !session.has_table(&format.name)? {
            return Ok(false);
        }
        let select =
            Select { columns: FormatRow::COLUMNS, newest_first: &["format_version"], ..Select::default() };
        let versions =
            self.select(session, format, select, |row| Some(FormatRow::read(row)?.format_version))?;
        let Some(&version) = versions.first() else {
            return Ok(false);
        };
        if version > FORMAT_VERSION {
            let cause =
                format!("the journal has format {version}, and this flatload reads up to {FORMAT_VERSION}");
            return Err(Error::invalid(cause).with_remedy("upgrade flatload"));
        }
        self.version.store(version, Ordering::Relaxed);
        Ok(true)
    }

    /// Fails unless `init` has been run.
    pub fn require(&self, session: &mut Session) -> Result<()> {
        if self.exists(session)? {
            Ok(())
        } else {
            Err(Error::invalid("this database has no warehouse yet").with_remedy("run `flatload init` first"))
        }
    }

    /// Whether the journal had an earlier format when `exists` last looked. It can then be read, but not written.
    pub fn is_outdated(&self) -> bool {
        self.version.load(Ordering::Relaxed) < FORMAT_VERSION
    }

    /// The steps that add the columns which the journal's existing tables lack. Those columns allow NULL, so an earlier
    /// release can go on using the journal until `raise_format` is called.
    pub fn adding_columns(&self, session: &mut Session) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for table in self.tables.with_added_columns() {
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

    /// Records that the journal now has this release's format. Call it without the writer lock, which on some servers is
    /// a lock on the very row that it changes.
    pub fn raise_format(&self, session: &mut Session) -> Result<()> {
        let values = [("format_version", FORMAT_VERSION.into())];
        let earlier = [Filter::Below("format_version", FORMAT_VERSION.into())];
        session.execute(&session.dialect().update(&self.tables.format.name, &values, &earlier))?;
        self.version.store(FORMAT_VERSION, Ordering::Relaxed);
        Ok(())
    }
}
