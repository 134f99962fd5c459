//! Every table that some warehouse file has declared, and what each is built from. Several files may share a journal,
//! and a file may leave a table out for a while, so the file in hand does not know them all.

use std::collections::{BTreeMap, BTreeSet};

use super::Journal;
use super::columns::{BIGINT, HASH, NAME, WORD};
use super::record::{Record, journal_table};
use crate::db::{Filter, Select, Session, Sql};
use crate::error::Result;
use crate::model::{Column, Period, Value};

journal_table! {
    /// A table that some warehouse file has declared.
    pub struct RegistrationRow<'a> in "tables" {
        table_name: &'a str = NAME.key(),
        definition: Option<&'a str> = HASH,
        date_column: Option<&'a str> = NAME,
        date_type: Option<&'a str> = WORD,
        period_name: Option<&'a str> = WORD,
        next_key: Option<i64> = BIGINT,
    }
}

journal_table! {
    /// One [`Dependency`] of a table.
    pub struct DependencyRow<'a> in "dependencies" {
        table_name: &'a str = NAME.key(),
        source_name: &'a str = NAME.key(),
        column_name: &'a str = NAME.key(),
    }
}

/// This stands for a name that is not known or does not apply, because a column of a primary key cannot be NULL.
pub const ANY: &str = "*";
/// These stand in place of a column for what a derived table reads of its source.
pub const OWN_DAY: &str = "*own day";
pub const EARLIER_DAYS: &str = "*earlier days";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    /// The definition that an aggregate's rows were last written by.
    pub definition: Option<String>,
    /// The column that gives a row of a fact or an aggregate its day.
    pub date: Option<Column>,
    /// The period of an aggregate. Other tables have none.
    pub period: Option<Period>,
    /// For a dimension, the end of the surrogate keys that were given out by loads that have been taken back.
    pub next_key: Option<i64>,
    pub dependencies: BTreeSet<Dependency>,
}

impl Registration {
    /// The dependencies are left empty, since they have a table of their own.
    fn from_row(row: RegistrationRow) -> Self {
        let date_type = row.date_type.and_then(|name| name.parse().ok());
        let period = Period::NAMES.into_iter().find(|(name, _)| row.period_name == Some(name));
        Self {
            definition: row.definition.map(str::to_owned),
            date: row.date_column.zip(date_type).map(|(name, kind)| Column::new(name, kind)),
            period: period.map(|(_, period)| period),
            next_key: row.next_key,
            dependencies: BTreeSet::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    /// A dimension, an aggregate's fact, or a table that a query reads.
    /// It is `ANY` for a fact that only an earlier release has loaded.
    pub source: String,
    /// The column that holds the dimension's surrogate keys, or `ANY` where the rows are computed from the source.
    pub column: String,
}

impl Dependency {
    /// Whether the table holds the source's surrogate keys.
    pub fn holds_keys(&self) -> bool {
        ![ANY, OWN_DAY, EARLIER_DAYS].contains(&self.column.as_str())
    }
}

/// The registrations, by the name of their table.
pub type Registry = BTreeMap<String, Registration>;

impl Journal {
    /// A journal of format 1 has no registry, so the result is then empty.
    pub fn registry(&self, session: &mut Session) -> Result<Registry> {
        if self.is_outdated() {
            return Ok(Registry::new());
        }
        let select = Select { columns: RegistrationRow::COLUMNS, ..Select::default() };
        let tables = self.select(session, &self.tables.registry, select, |row| {
            let row = RegistrationRow::read(row)?;
            Some((row.table_name.to_owned(), Registration::from_row(row)))
        })?;
        let mut registry = Registry::from_iter(tables);

        let select = Select { columns: DependencyRow::COLUMNS, ..Select::default() };
        let dependencies = self.select(session, &self.tables.dependencies, select, |row| {
            let row = DependencyRow::read(row)?;
            let dependency =
                Dependency { source: row.source_name.to_owned(), column: row.column_name.to_owned() };
            Some((row.table_name.to_owned(), dependency))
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
        let row = RegistrationRow {
            table_name: table,
            definition: registration.definition.as_deref(),
            date_column: date.map(|date| date.name.as_str()),
            date_type: date_type.as_deref(),
            period_name: registration.period.map(Period::name),
            next_key: registration.next_key,
        };
        session.execute(&row.inserting(dialect, &self.tables.registry))?;
        for Dependency { source, column } in &registration.dependencies {
            let row = DependencyRow { table_name: table, source_name: source, column_name: column };
            session.execute(&row.inserting(dialect, &self.tables.dependencies))?;
        }
        Ok(())
    }

    /// The first surrogate key that no load which was taken back has given out.
    pub fn retired_keys_end(&self, session: &mut Session, dimension: &str) -> Result<Option<i64>> {
        let filters = &[Filter::Is("table_name", dimension.into()), Filter::IsNot("next_key", Value::Null)];
        let select = Select { columns: &["next_key"], filters, ..Select::default() };
        session.integer(&session.dialect().select(&self.tables.registry, select))
    }

    /// Makes sure that the surrogate keys given out so far never go to other members, since exports and other programs
    /// may still hold them. Call it before a dimension's loads are taken back.
    pub fn retire_keys(&self, session: &mut Session, dimension: &str) -> Result<()> {
        let sql = self.retiring_keys(session, dimension)?;
        session.execute(&sql).map(drop)
    }

    /// The statement of `retire_keys`.
    pub fn retiring_keys(&self, session: &mut Session, dimension: &str) -> Result<Sql> {
        let given = self.newest(session, dimension)?.and_then(|load| load.keys).map(|keys| keys.end);
        let values = [("next_key", given.max(self.retired_keys_end(session, dimension)?).into())];
        let of_table = [Filter::Is("table_name", dimension.into())];
        Ok(session.dialect().update(&self.tables.registry.name, &values, &of_table))
    }
}
