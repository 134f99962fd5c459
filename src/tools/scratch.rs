//! A warehouse under names of its own, beside the user's tables, and its removal.

use std::cmp::Reverse;

use crate::commands::init::drop_statement;
use crate::db::{Database, Table, tables};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::journal::{Journal, Namespace};
use crate::model::{Strategy, Warehouse};

pub struct Scratch {
    pub warehouse: Warehouse,
    pub strategy: Strategy,
    journal: Journal,
}

/// Eight hexadecimal digits that no other command has.
pub fn random_id() -> Result<String> {
    let random = getrandom::u32().map_err(|error| Error::failed(format!("no random numbers: {error}")))?;
    Ok(format!("{random:08x}"))
}

impl Scratch {
    /// A warehouse file may not use flatload's own prefix, so no user's table can have these names.
    pub fn new(id: &str, mut warehouse: Warehouse, strategy: Strategy) -> Self {
        let namespace = Namespace::named(id);
        let rename = |name: &mut String| *name = namespace.table(name);
        warehouse.dimensions.iter_mut().for_each(|dimension| rename(&mut dimension.name));
        for fact in &mut warehouse.facts {
            rename(&mut fact.name);
            fact.aggregates.iter_mut().for_each(|aggregate| rename(&mut aggregate.name));
        }
        Self { warehouse, strategy, journal: Journal::new(namespace) }
    }

    /// The name that a table has on the server.
    pub fn name(&self, short: &str) -> String {
        self.journal.namespace.table(short)
    }

    /// The tables, dimensions first, each with its short name.
    pub fn tables(&self) -> impl Iterator<Item = (String, Table)> {
        let prefix = self.name("").len();
        tables::all(&self.warehouse).into_iter().map(move |table| (table.name[prefix..].to_owned(), table))
    }

    pub fn at<'a>(&'a self, database: &'a Database) -> Target<'a> {
        Target { database, warehouse: &self.warehouse, strategy: &self.strategy, journal: &self.journal }
    }

    /// Drops the tables whose short names start with `start`, as many as it can.
    pub fn drop_tables(&self, database: &Database, start: &str) -> Result<()> {
        let mut session = database.session()?;
        let view = &self.journal.tables.days;
        if view.starts_with(&self.name(start)) && session.has_table(view)? {
            session.execute(&database.dialect().drop_view(view))?;
        }
        let mut names = database.backend.tables_starting(&mut session, &self.name(start))?;
        // Facts refer to dimensions, and views to facts. The other tables go first, by their names.
        names.sort();
        let made_at = |name: &String| self.warehouse.table_names().position(|table| table == name);
        names.sort_by_key(|name| made_at(name).map(Reverse));
        let dropped = names.iter().map(|name| session.execute(&drop_statement(self.at(database), name)));
        dropped.collect::<Vec<_>>().into_iter().try_for_each(|result| result.map(drop))
    }

    /// Drops all tables. Give it new connections, which no failure has spoilt; they go on after a request to stop.
    pub fn clean_up(&self, database: Result<Database>) -> Result<()> {
        let dropped = database.and_then(|mut database| {
            database.settings.interrupt = Interrupt::default();
            self.drop_tables(&database, "")
        });
        dropped.map_err(|error| error.during(format_args!("tables named {}* may be left", self.name(""))))
    }
}

/// The outcome of some work and of cleaning up after it.
pub fn after_cleaning<T>(worked: Result<T>, cleaned: Result<()>) -> Result<T> {
    match (worked, cleaned) {
        (Err(error), Err(left)) => Err(error.with_detail(left)),
        (worked, cleaned) => worked.and_then(|value| cleaned.map(|()| value)),
    }
}
