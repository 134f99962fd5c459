//! The table designs that an exchange is known to accept, and the definitions that views were made from.

use super::Journal;
use crate::db::{Dialect, Filter, Select, Session, Sql};
use crate::error::Result;

impl Journal {
    pub fn has_design(&self, session: &mut Session, table: &str, design: &str) -> Result<bool> {
        let filters = &[Filter::Is("table_name", table.into())];
        let select = Select { columns: &["design"], filters, ..Select::default() };
        Ok(session.texts(&session.dialect().select(&self.tables.designs, select))? == [design])
    }

    pub fn recording_design(&self, dialect: &dyn Dialect, table: &str, design: &str) -> [Sql; 2] {
        let designs = &self.tables.designs.name;
        [
            dialect.delete(designs, &[Filter::Is("table_name", table.into())]),
            dialect.insert(designs, &[("table_name", table.into()), ("design", design.into())]),
        ]
    }

    pub fn record_design(&self, session: &mut Session, table: &str, design: &str) -> Result<()> {
        self.recording_design(session.dialect(), table, design)
            .iter()
            .try_for_each(|sql| session.execute(sql).map(drop))
    }
}
