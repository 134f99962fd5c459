//! The definition that each load was made by.

use super::Journal;
use super::columns::Field;
use super::load::{Completeness, of_days};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Definition, Value};

/// This word takes the place of an aggregate's definition once its rows no longer follow from their source.
const OUTDATED: &str = "outdated";

impl Journal {
    /// Loads of format 1 have no definition. A table's loads get theirs all at once, so only the newest is looked at.
    pub fn has_loads_without_definition(&self, session: &mut Session, table: &str) -> Result<bool> {
        let newest = self.entries(session, &of_days(table, DateRange::ALL), Some(1))?.pop();
        Ok(newest.is_some_and(|load| load.definition.is_none()))
    }

    pub fn set_missing_definitions(
        &self,
        session: &mut Session,
        table: &str,
        definition: &Definition,
    ) -> Result<()> {
        let values = [
            ("definition", Value::Text(&definition.rows)),
            ("day_definition", definition.days.as_deref().into()),
        ];
        let filters = [Filter::Is("table_name", table.into()), Filter::Is("definition", Value::Null)];
        session.execute(&session.dialect().update(&self.tables.loads.name, &values, &filters)).map(drop)
    }

    /// Marks the aggregate's loads that pass the filters as incomplete, and as yet to be computed. Returns how many of
    /// them were not marked before.
    pub fn mark_outdated(
        &self,
        session: &mut Session,
        aggregate: &str,
        days: DateRange,
        filters: &[Filter],
    ) -> Result<u64> {
        let values =
            [("definition", OUTDATED.into()), ("is_complete", Completeness::Incomplete.into_value())];
        let filters =
            [&of_days(aggregate, days), filters, &[Filter::IsNot("definition", OUTDATED.into())]].concat();
        session.execute(&session.dialect().update(&self.tables.loads.name, &values, &filters))
    }

    /// All tables that have any load, whichever warehouse file declares them.
    pub fn loaded_table_names(&self, session: &mut Session) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        // Each query finds the next name by the primary key, so the loads themselves are never read.
        loop {
            let before = names.last().map(|last| Filter::Below("table_name", Value::Text(last)));
            let columns = &["table_name"];
            let select =
                Select { columns, filters: before.as_slice(), newest_first: columns, limit: Some(1) };
            match session.texts(&session.dialect().select(&self.tables.loads, select))?.pop() {
                Some(name) => names.push(name),
                None => return Ok(names),
            }
        }
    }
}
