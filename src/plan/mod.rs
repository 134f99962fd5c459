//! Pure functions from the model, the strategy and the catalogue to named steps. `run` executes
//! them and the `plan` command prints them, so the two cannot drift apart.

mod choices;
mod conversion;
mod design;
mod dimension;
pub mod drift;
mod fact;
mod fit;
mod namespace;
pub mod naming;
mod outline;
mod partitions;
pub mod permits;
pub mod renames;
pub mod repartition;
mod rollup;
mod staging;
pub mod tables;
mod upkeep;
mod work_tables;

use std::collections::HashMap;

use chrono::NaiveDate;
use serde::Serialize;

pub use choices::{Choice, Lookups, MAX_GROUP_BYTES, connections, exchange_obstacle};
pub use design::{
    check_changes, check_design, check_dialect, check_input_table, index_steps, is_view, missing_indexes,
    remarks,
};
pub use dimension::DimensionPlan;
pub use fact::{AggregatePlan, FactPlan};
pub use fit::{Flaw, fits};
pub use namespace::Namespace;
pub use outline::{Outline, outline};
pub use partitions::LONGEST_PAUSE;
pub use rollup::{RollupPlan, View};
pub use staging::{Found, Method, Staging};
pub use upkeep::Upkeep;

use crate::db::{Dialect, Sql, Table, TableState};
use crate::model::{Days, Fact, Span, Strategy, Warehouse};

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub table: String,
    #[serde(rename = "step")]
    pub name: &'static str,
    pub why: String,
    /// Empty for work that the loader does by itself.
    pub sql: Vec<Sql>,
}

impl Step {
    pub const CREATE_INDEX: &str = "create index";
    /// Why `init` makes a table or an index.
    pub const DECLARED: &str = "the warehouse file declares it";

    pub fn new(table: &str, name: &'static str, why: impl Into<String>, sql: Vec<Sql>) -> Self {
        Self { table: table.to_owned(), name, why: why.into(), sql }
    }
}

/// The state of each table, by name.
pub type Catalog = HashMap<String, TableState>;

/// Days that are published together. They lie within one partition of every fact.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub run: i64,
    pub number: i64,
    pub days: Span,
    /// How many days were loaded just before these, with no long pause between them.
    pub streak: u32,
    /// Counts from 1 where these are only some of the days that the batch changes in a fact.
    pub piece: u32,
}

impl Batch {
    /// For plans whose days do not matter.
    pub const ANY: Self = Self { run: 1, number: 1, days: Span::ALL, streak: 0, piece: 0 };

    pub fn cut(warehouse: &Warehouse, range: Span) -> Vec<Span> {
        std::iter::successors(Self::first(warehouse, range), |before| {
            Self::first(warehouse, Span { start: before.end, ..range })
        })
        .collect()
    }

    /// The days of the range's first batch, unless it is empty.
    pub fn first(warehouse: &Warehouse, range: Span) -> Option<Span> {
        range.cut(&warehouse.facts.iter().map(|fact| fact.partition).collect::<Vec<_>>()).next()
    }
}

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
            let days = Span::inclusive(days[0], days[days.len() - 1]);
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
