//! All that the SQL of one batch depends on.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::placement::Placements;
use crate::db::{Dialect, Table, TableState};
use crate::journal::{Batch, Namespace};
use crate::model::{DateRange, Days, Fact, Strategy, Warehouse};

/// The state of each table, by name.
pub type Catalog = HashMap<String, TableState>;

/// Renders a batch's steps, for the tables as the catalogue shows them.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub dialect: &'a dyn Dialect,
    pub warehouse: &'a Warehouse,
    pub strategy: &'a Strategy,
    pub namespace: &'a Namespace,
    pub catalog: &'a Catalog,
    pub batch: Batch,
    /// The number of the [`Piece`] in hand, or 0 for the whole batch.
    pub piece: u32,
    /// Whether that piece is shared.
    pub shares_partition: bool,
    /// How many days were loaded just before the batch, with no long pause between them.
    pub streak: u32,
    /// The positions of the dimensions that are joined in the server.
    pub joined: &'a [usize],
    /// The tables whose rows stay in the server.
    pub placements: &'a Placements,
}

/// The days of a slice that lie in one partition, and so share a stage.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub days: DateRange,
    /// It counts from 1 where the slice has several pieces, whose stages then need different names. Otherwise it is 0.
    pub number: u32,
    /// Whether the batch patches another day of its partition. An exchange would lose that patch.
    pub is_shared: bool,
}

impl Piece {
    /// The only piece of a slice.
    pub fn whole(days: DateRange) -> Self {
        Self { days, number: 0, is_shared: false }
    }
}

impl<'a> Planner<'a> {
    /// A planner for questions that concern no particular batch.
    pub fn new(
        dialect: &'a dyn Dialect,
        warehouse: &'a Warehouse,
        strategy: &'a Strategy,
        namespace: &'a Namespace,
        catalog: &'a Catalog,
    ) -> Self {
        Self {
            dialect,
            warehouse,
            strategy,
            namespace,
            catalog,
            batch: Batch::ANY,
            piece: 0,
            shares_partition: false,
            streak: 0,
            joined: &[],
            placements: Placements::NONE,
        }
    }

    /// One piece for all of the batch's days.
    pub fn whole_batch(self) -> Piece {
        Piece::whole(self.batch.days)
    }

    pub fn for_piece(self, piece: Piece) -> Self {
        Self {
            batch: Batch { days: piece.days, ..self.batch },
            piece: piece.number,
            shares_partition: piece.is_shared,
            ..self
        }
    }

    /// Groups some days of a fact by the stage that takes them. A lasting work table takes them all.
    pub fn pieces(self, fact: &Fact, days: &Days) -> Vec<Piece> {
        self.pieces_around(fact, days, &Days::default())
    }

    /// The same where some of the days are `patched`, each of which is a piece of its own.
    pub fn pieces_around(self, fact: &Fact, days: &Days, patched: &Days) -> Vec<Piece> {
        let state = &self.catalog[&fact.name];
        let has_stage_per_partition = self.strategy.ddl && state.date_key().is_some();
        let share_a_stage = |a: &NaiveDate, b: &NaiveDate| {
            !has_stage_per_partition
                || state.period_around(fact.partition, *a) == state.period_around(fact.partition, *b)
        };
        let days: Vec<_> = days.iter().collect();
        let groups =
            days.chunk_by(|a, b| share_a_stage(a, b) && !patched.contains(*a) && !patched.contains(*b));
        let piece = |(days, number): (&[NaiveDate], u32)| Piece {
            days: DateRange::inclusive(days[0], days[days.len() - 1]),
            number,
            is_shared: patched.iter().any(|day| share_a_stage(&day, &days[0])),
        };
        let mut pieces: Vec<_> = groups.zip(1..).map(piece).collect();
        if let [only] = pieces.as_mut_slice() {
            only.number = 0;
        }
        pieces
    }

    /// Adds to a declared table what it takes to read and change the one that is there.
    pub fn adopt(self, table: Table) -> Table {
        match self.catalog.get(&table.name) {
            Some(state) => state.adopt(table),
            None => table,
        }
    }
}

/// Cuts a range wherever a declared partition of any fact ends. Without facts, it is cut into days.
pub fn cut_at_partitions(warehouse: &Warehouse, range: DateRange) -> Vec<DateRange> {
    let periods: Vec<_> = warehouse.facts.iter().map(|fact| fact.partition).collect();
    range.cut(&periods).collect()
}
