//! All that the journal keeps under the name of a table's column.
//!
//! The journal spells a name as the warehouse file did, and the server's catalogue may have it in another case.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use super::{Journal, of_days};
use crate::db::{Filter, Select, Session, Table, same_name};
use crate::error::{Error, Result};
use crate::model::{DateRange, Rows, Value};

/// A correction's key and its two images, which are objects by column name.
const IMAGES: [&str; 3] = ["row_key", "first_row", "new_row"];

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
        days.into_iter()
            .try_for_each(|day| self.rename_in_corrections(session, (table, DateRange::day(day)), old, new))
    }

    fn rename_in_corrections(
        &self,
        session: &mut Session,
        (table, days): (&str, DateRange),
        old: &str,
        new: &str,
    ) -> Result<()> {
        let (corrections, dialect, filters) =
            (&self.tables.corrections, session.dialect(), &of_days(table, days));
        let columns = &Vec::from_iter(corrections.column_names());
        let mut renamed = Rows::default();
        session.query(
            &dialect.select(corrections, Select { columns, filters, ..Select::default() }),
            |row| {
                let (load, images) = row.split_at(row.len() - IMAGES.len());
                let images = images
                    .iter()
                    .map(|image| image.as_text().map(|text| with_key_renamed(text, old, new)).transpose());
                let images = images.collect::<Result<Vec<_>>>()?;
                renamed.push(load.iter().copied().chain(images.iter().map(|image| image.as_deref().into())));
                Ok(())
            },
        )?;
        if renamed.is_empty() {
            return Ok(());
        }
        session.execute(&dialect.delete(&corrections.name, filters))?;
        session.load_all(corrections, renamed.iter()).map(drop)
    }
}

fn with_key_renamed(image: &str, old: &str, new: &str) -> Result<String> {
    let values: Map<String, Json> = serde_json::from_str(image)
        .map_err(|error| Error::failed(format!("the journal has a damaged correction: {error}")))?;
    let renamed = values
        .into_iter()
        .map(|(name, value)| (if same_name(&name, old) { new.to_owned() } else { name }, value));
    Ok(Json::from_iter(renamed).to_string())
}

/// In a table of the journal that has a `column_name`.
fn rename_entries(session: &mut Session, entries: &Table, table: &str, old: &str, new: &str) -> Result<()> {
    let (dialect, of_table) = (session.dialect(), Filter::Is("table_name", table.into()));
    let select = Select { columns: &["column_name"], filters: &[of_table], ..Select::default() };
    let mut spellings = BTreeSet::new();
    session.query(&dialect.select(entries, select), |row| {
        spellings.extend(row[0].as_text().filter(|name| same_name(name, old)).map(str::to_owned));
        Ok(())
    })?;
    let named = |name| [of_table, Filter::Is("column_name", Value::Text(name))];
    if !spellings.is_empty() {
        // These are of an earlier column of that name, which has been dropped.
        session.execute(&dialect.delete(&entries.name, &named(new)))?;
    }
    spellings.iter().try_for_each(|spelling| {
        session
            .execute(&dialect.update(&entries.name, &[("column_name", new.into())], &named(spelling)))
            .map(drop)
    })
}
