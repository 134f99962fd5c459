//! The tables that `migrate` has begun to copy, and has not yet swapped.

use super::Journal;
use crate::db::{Filter, Renaming, Select, Session};
use crate::error::Result;
use crate::model::Value;

pub struct Migration {
    pub table: String,
    pub copy: String,
    /// What the copy was made from.
    pub design: String,
    /// Present from just before the swap until all that it involves is done.
    pub old: Option<String>,
}

impl Migration {
    pub fn swap(self) -> Option<Renaming> {
        Some(Renaming { table: self.table, copy: self.copy, old: self.old? })
    }
}

impl Journal {
    pub fn migrations(&self, session: &mut Session) -> Result<Vec<Migration>> {
        let columns: Vec<_> = self.tables.migrations.column_names().collect();
        let select = Select { columns: &columns, ..Select::default() };
        session.collect(&session.dialect().select(&self.tables.migrations, select), |row| {
            let text = |position: usize| row[position].as_text().map(str::to_owned);
            Some(Migration { table: text(0)?, copy: text(1)?, design: text(2)?, old: text(3) })
        })
    }

    /// Call it once the empty copy is whole.
    pub fn record_copy(&self, session: &mut Session, table: &str, copy: &str, design: &str) -> Result<()> {
        let values = [("table_name", table.into()), ("copy_name", copy.into()), ("design", design.into())];
        session.execute(&session.dialect().insert(&self.tables.migrations.name, &values)).map(drop)
    }

    /// Without a name, it takes the intent back.
    pub fn intend_swap(&self, session: &mut Session, table: &str, old: Option<&str>) -> Result<()> {
        let (values, own) = ([("old_name", Value::from(old))], [Filter::Is("table_name", table.into())]);
        session.execute(&session.dialect().update(&self.tables.migrations.name, &values, &own)).map(drop)
    }

    pub fn forget_copy(&self, session: &mut Session, table: &str) -> Result<()> {
        let own = [Filter::Is("table_name", table.into())];
        session.execute(&session.dialect().delete(&self.tables.migrations.name, &own)).map(drop)
    }
}
