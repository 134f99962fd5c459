//! The table designs that an exchange is known to accept, and the definitions that views were made from.

use super::Journal;
use super::columns::{HASH, NAME};
use super::record::{Record, journal_table};
use crate::db::{Dialect, Filter, Select, Session, Sql};
use crate::error::Result;

journal_table! {
    /// The hash of the design with which a table last passed a trial exchange, or of the query behind a view.
    pub struct DesignRow<'a> in "designs" {
        table_name: &'a str = NAME.key(),
        design: &'a str = HASH,
    }
}

impl Journal {
    pub fn has_design(&self, session: &mut Session, table: &str, design: &str) -> Result<bool> {
        let filters = &[Filter::Is("table_name", table.into())];
        let select = Select { columns: &["design"], filters, ..Select::default() };
        Ok(session.texts(&session.dialect().select(&self.tables.designs, select))? == [design])
    }

    /// The statements that `record_design` sends.
    pub fn recording_design(&self, dialect: &dyn Dialect, table: &str, design: &str) -> [Sql; 2] {
        let designs = &self.tables.designs;
        [
            dialect.delete(&designs.name, &[Filter::Is("table_name", table.into())]),
            DesignRow { table_name: table, design }.inserting(dialect, designs),
        ]
    }

    pub fn record_design(&self, session: &mut Session, table: &str, design: &str) -> Result<()> {
        for sql in self.recording_design(session.dialect(), table, design) {
            session.execute(&sql)?;
        }
        Ok(())
    }
}
