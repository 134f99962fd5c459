//! The warehouse that a command works on.

use crate::db::Database;
use crate::engine::plan::{Catalog, Planner, Upkeep, connections};
use crate::journal::{Batch, Journal};
use crate::model::{Strategy, Warehouse};
use crate::source::Reader;

/// A warehouse on a server.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub database: &'a Database,
    pub warehouse: &'a Warehouse,
    pub strategy: &'a Strategy,
    pub journal: &'a Journal,
}

impl<'a> Target<'a> {
    /// The most connections that carry one fact's rows.
    pub fn connections(self) -> u32 {
        connections(self.strategy).count
    }

    pub fn reader(self) -> Reader<'a> {
        Reader {
            zone: self.warehouse.timezone,
            interrupt: &self.database.settings.interrupt,
            database: Some(self.database),
            staging: None,
            may_be_empty: false,
        }
    }

    pub fn upkeep(self) -> Upkeep<'a> {
        Upkeep { dialect: self.database.dialect(), strategy: self.strategy }
    }

    pub fn planner(self, catalog: &'a Catalog, batch: Batch) -> Planner<'a> {
        let Self { database, warehouse, strategy, journal } = self;
        Planner {
            batch,
            ..Planner::new(database.dialect(), warehouse, strategy, &journal.namespace, catalog)
        }
    }
}
