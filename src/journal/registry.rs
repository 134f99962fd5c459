//! Every table that some warehouse file has declared, and what each is built from. Several files may share a journal,
//! and a file may leave a table out for a while, so the file in hand does not know them all.

use std::collections::{BTreeMap, BTreeSet};

use super::Journal;
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{Column, Period, Value};

/// Stands for a name that is not known, or does not apply. A key's column cannot be NULL.
pub const ANY: &str = "*";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    /// The definition that an aggregate's rows were last written by.
    pub definition: Option<String>,
    /// The column that gives a row of a fact or an aggregate its day.
    pub date: Option<Column>,
    /// Present for an aggregate.
    pub period: Option<Period>,
    /// For a dimension, the end of the surrogate keys that were given out by loads that have been taken back.
    pub next_key: Option<i64>,
    pub dependencies: BTreeSet<Dependency>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    /// A dimension, or an aggregate's fact. It is `ANY` for a fact that only an earlier release has loaded.
    pub source: String,
    /// The column that holds the dimension's surrogate keys, or `ANY` where the rows are computed from the source.
    pub column: String,
}

/// By table.
pub type Registry = BTreeMap<String, Registration>;

impl Journal {
    pub fn registry(&self, session: &mut Session) -> Result<Registry> {
        if self.is_outdated() {
            return Ok(Registry::new());
        }
        let columns = &["table_name", "definition", "date_column", "date_type", "period_name", "next_key"];
        let query = session.dialect().select(&self.tables.registry, Select { columns, ..Select::default() });
        let tables = session.collect(&query, |row| {
            let [table, definition, date_column, date_type, period, next_key] = *row else { return None };
            let date_type = date_type.as_text().and_then(|name| name.parse().ok());
            let period = Period::NAMES.into_iter().find(|(name, _)| period.as_text() == Some(name));
            let registration = Registration {
                definition: definition.as_text().map(str::to_owned),
                date: date_column.as_text().zip(date_type).map(|(name, kind)| Column::new(name, kind)),
                period: period.map(|(_, period)| period),
                next_key: next_key.as_int(),
                dependencies: BTreeSet::new(),
            };
            Some((table.as_text()?.to_owned(), registration))
        })?;
        let mut registry = Registry::from_iter(tables);

        let columns = &["table_name", "source_name", "column_name"];
        let query =
            session.dialect().select(&self.tables.dependencies, Select { columns, ..Select::default() });
        let dependencies = session.collect(&query, |row| {
            let [table, source, column] = *row else { return None };
            let dependency =
                Dependency { source: source.as_text()?.to_owned(), column: column.as_text()?.to_owned() };
            Some((table.as_text()?.to_owned(), dependency))
        })?;
        for (table, dependency) in dependencies {
            registry.entry(table).or_default().dependencies.insert(dependency);
        }
        Ok(registry)
    }

    /// Replaces what the journal has of the table. Call it inside a transaction.
    pub fn register(&self, session: &mut Session, table: &str, registration: &Registration) -> Result<()> {
        let dialect = session.dialect();
        let of_table = [Filter::Is("table_name", table.into())];
        session.execute(&dialect.delete(&self.tables.registry.name, &of_table))?;
        session.execute(&dialect.delete(&self.tables.dependencies.name, &of_table))?;
        let date = registration.date.as_ref();
        let date_type = date.map(|date| date.kind.to_string());
        let values = [
            ("table_name", table.into()),
            ("definition", registration.definition.as_deref().into()),
            ("date_column", date.map(|date| date.name.as_str()).into()),
            ("date_type", date_type.as_deref().into()),
            ("period_name", registration.period.map(Period::name).into()),
            ("next_key", registration.next_key.into()),
        ];
        session.execute(&dialect.insert(&self.tables.registry.name, &values))?;
        for Dependency { source, column } in &registration.dependencies {
            let values = [
                ("table_name", table.into()),
                ("source_name", Value::Text(source)),
                ("column_name", Value::Text(column)),
            ];
            session.execute(&dialect.insert(&self.tables.dependencies.name, &values))?;
        }
        Ok(())
    }

    /// The first surrogate key that no load which was taken back has given out.
    pub fn retired_keys_end(&self, session: &mut Session, dimension: &str) -> Result<Option<i64>> {
        let filters = &[Filter::Is("table_name", dimension.into()), Filter::IsNot("next_key", Value::Null)];
        let select = Select { columns: &["next_key"], filters, ..Select::default() };
        session.integer(&session.dialect().select(&self.tables.registry, select))
    }

    /// Call it before a dimension's loads are taken back. Exports and other programs may still hold their keys, so no
    /// other member ever gets one of them.
    pub fn retire_keys(&self, session: &mut Session, dimension: &str) -> Result<()> {
        let given = self.newest(session, dimension)?.and_then(|load| load.keys).map(|keys| keys.end);
        let values = [("next_key", given.max(self.retired_keys_end(session, dimension)?).into())];
        let of_table = [Filter::Is("table_name", dimension.into())];
        session.execute(&session.dialect().update(&self.tables.registry.name, &values, &of_table)).map(drop)
    }
}
