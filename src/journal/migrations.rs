//! The tables that `migrate` has begun to copy, and has not yet swapped.

use super::Journal;
use super::columns::{HASH, NAME};
use super::record::{Record, journal_table};
use crate::db::{Filter, Renaming, Select, Session};
use crate::error::Result;
use crate::model::Value;

journal_table! {
    /// A table that is being copied.
    pub struct MigrationRow<'a> in "migrations" {
        table_name: &'a str = NAME.key(),
        copy_name: &'a str = NAME,
        design: &'a str = HASH,
        old_name: Option<&'a str> = NAME,
    }
}

pub struct Migration {
    pub table: String,
    pub copy: String,
    /// A hash of the table's definition and the declared partitions, from which the copy was made.
    pub design: String,
    /// The name that the table gets in the swap. It is recorded just before the swap, and stays until all of that
    /// is done.
    pub old: Option<String>,
}

impl Migration {
    pub fn swap(self) -> Option<Renaming> {
        Some(Renaming { table: self.table, copy: self.copy, old: self.old? })
    }
}

impl Journal {
    pub fn migrations(&self, session: &mut Session) -> Result<Vec<Migration>> {
        let select = Select { columns: MigrationRow::COLUMNS, ..Select::default() };
        self.select(session, &self.tables.migrations, select, |row| {
            let row = MigrationRow::read(row)?;
            Some(Migration {
                table: row.table_name.to_owned(),
                copy: row.copy_name.to_owned(),
                design: row.design.to_owned(),
                old: row.old_name.map(str::to_owned),
            })
        })
    }

    /// Records that a table is being copied. Call it once the empty copy has been fully created.
    pub fn record_copy(&self, session: &mut Session, table: &str, copy: &str, design: &str) -> Result<()> {
        let row = MigrationRow { table_name: table, copy_name: copy, design, old_name: None };
        let sql = row.inserting_without(session.dialect(), &self.tables.migrations, &["old_name"]);
        session.execute(&sql).map(drop)
    }

    /// Records that the table is about to be renamed to `old` and replaced by its copy. `None` takes that intent back.
    pub fn intend_swap(&self, session: &mut Session, table: &str, old: Option<&str>) -> Result<()> {
        let values = [("old_name", Value::from(old))];
        let of_table = [Filter::Is("table_name", table.into())];
        session.execute(&session.dialect().update(&self.tables.migrations.name, &values, &of_table)).map(drop)
    }

    pub fn forget_copy(&self, session: &mut Session, table: &str) -> Result<()> {
        let of_table = [Filter::Is("table_name", table.into())];
        session.execute(&session.dialect().delete(&self.tables.migrations.name, &of_table)).map(drop)
    }
}
