//! Pure functions from the model, the strategy and the catalogue to named steps. `run` executes
//! them and the `plan` command prints them, so the two cannot drift apart.

mod choices;
mod dimension;
mod fact;
mod outline;
mod partitions;
mod rollup;
mod staging;
mod upkeep;
mod work_tables;

use std::collections::HashMap;

pub use choices::{Choice, Lookups, MAX_GROUP_BYTES, connections};
use chrono::NaiveDate;
pub use dimension::DimensionPlan;
pub use fact::{AggregatePlan, FactPlan};
pub use outline::{Outline, outline};
pub use partitions::LONGEST_PAUSE;
pub use rollup::{RollupPlan, View};
pub use staging::{Found, Method, Staging};
pub use upkeep::Upkeep;

use crate::db::{Dialect, Table, TableState};
use crate::journal::{Batch, Namespace};
use crate::model::{DateRange, Days, Fact, Strategy, Warehouse};

/// The state of each table, by name.
pub type Catalog = HashMap<String, TableState>;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub dialect: &'a dyn Dialect,
    pub warehouse: &'a Warehouse,
    pub strategy: &'a Strategy,
    pub namespace: &'a Namespace,
    pub catalog: &'a Catalog,
    pub batch: Batch,
    /// The positions of the dimensions that are joined in the server.
    pub joined: &'a [usize],
}

pub struct Prepared<'a> {
    pub dimensions: Vec<DimensionPlan<'a>>,
    pub facts: Vec<FactPlan<'a>>,
}

impl<'a> Planner<'a> {
    /// The steps that need no counts. Each plan gives the rest once those are found.
    pub fn prepare(self) -> Prepared<'a> {
        Prepared {
            dimensions: self
                .warehouse
                .dimensions
                .iter()
                .map(|dimension| DimensionPlan::new(self, dimension))
                .collect(),
            facts: self.warehouse.facts.iter().map(|fact| FactPlan::new(self, fact)).collect(),
        }
    }

    pub fn fact(self, fact: &'a Fact, batch: Batch) -> FactPlan<'a> {
        FactPlan::new(Self { batch, ..self }, fact)
    }

    /// Any days of a fact, in order, parted into those that one stage takes. Lasting work tables take them all.
    pub fn pieces(self, fact: &Fact, days: &Days) -> Vec<Batch> {
        let (state, days): (_, Vec<_>) = (&self.catalog[&fact.name], days.iter().collect());
        let partition = |day: &NaiveDate| {
            (self.strategy.ddl && state.date_key().is_some())
                .then(|| state.period_around(fact.partition, *day))
        };
        let pieces = days.chunk_by(|a, b| partition(a) == partition(b)).zip(1..).map(|(days, piece)| {
            let days = DateRange::inclusive(days[0], days[days.len() - 1]);
            Batch { days, piece, ..self.batch }
        });
        let mut pieces: Vec<_> = pieces.collect();
        if let [only] = pieces.as_mut_slice() {
            only.piece = 0;
        }
        pieces
    }

    /// The declared table, with what it takes to read and change the one that is there.
    pub fn adopt(self, table: Table) -> Table {
        match self.catalog.get(&table.name) {
            Some(state) => state.adopt(table),
            None => table,
        }
    }

    /// The end of the first days that share a partition in every fact, as those really are.
    pub fn end_of_batch(self, first: NaiveDate) -> Option<NaiveDate> {
        let states =
            self.warehouse.facts.iter().filter_map(|fact| Some((fact, self.catalog.get(&fact.name)?)));
        states.map(|(fact, state)| state.period_around(fact.partition, first).end).min()
    }

    pub fn upkeep(self) -> Upkeep<'a> {
        Upkeep { dialect: self.dialect, strategy: self.strategy }
    }
}
