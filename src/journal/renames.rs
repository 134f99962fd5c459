//! Renames a table's column in everything that the journal keeps under that column's name.
//!
//! The journal spells a name as the warehouse file did, and the server's catalogue may have it in another case.

use std::collections::BTreeSet;

use super::Journal;
use super::record::{FetchedRow, Record, record};
use crate::db::{Filter, Select, Session, Table, same_name};
use crate::error::Result;
use crate::model::{DateRange, Value};

record! {
    /// The column that a sum or a former value belongs to.
    struct NamedColumn<'a> {
        column_name: &'a str,
    }
}

impl Journal {
    /// Call it inside a transaction. It is safe to repeat.
    pub fn rename_column(&self, session: &mut Session, table: &str, old: &str, new: &str) -> Result<()> {
        // The new name of a lookup is registered already.
        if let Some(mut registration) = self.registry(session)?.remove(table) {
            registration.dependencies.retain(|dependency| !same_name(&dependency.column, old));
            self.register(session, table, &registration)?;
        }
        rename_entries(session, &self.tables.sums, table, old, new)?;
        rename_entries(session, &self.tables.former, table, old, new)?;
        let days: BTreeSet<_> = self
            .attempts(session, table, DateRange::ALL)?
            .iter()
            .filter(|load| load.changes_day.is_some())
            .map(|load| load.day)
            .collect();
        for day in days {
            self.rename_in_corrections(session, table, day, old, new)?;
        }
        Ok(())
    }
}

/// Renames a column of `table` in `entries`, which is a journal table that has a `column_name`.
fn rename_entries(session: &mut Session, entries: &Table, table: &str, old: &str, new: &str) -> Result<()> {
    let dialect = session.dialect();
    let of_table = Filter::Is("table_name", table.into());
    let columns = NamedColumn::COLUMNS;
    let select = Select { columns, filters: &[of_table], ..Select::default() };
    let mut spellings = BTreeSet::new();
    session.query(&dialect.select(entries, select), |values| {
        if let Some(NamedColumn { column_name }) = NamedColumn::read(FetchedRow { columns, values })
            && same_name(column_name, old)
        {
            spellings.insert(column_name.to_owned());
        }
        Ok(())
    })?;
    let named = |name| [of_table, Filter::Is("column_name", Value::Text(name))];
    if !spellings.is_empty() {
        // Entries that have the new name already belong to an earlier column, which has been dropped.
        session.execute(&dialect.delete(&entries.name, &named(new)))?;
    }
    for spelling in &spellings {
        session.execute(&dialect.update(&entries.name, &[("column_name", new.into())], &named(spelling)))?;
    }
    Ok(())
}
