//! A plan as data: the actions of a command, and what each of its batches writes.

use std::path::PathBuf;

use chrono::NaiveDate;

use super::lookups::Reading;
use super::placement::Placements;
use super::planner::Planner;
use super::schedule::Schedule;
use crate::commands::rejects::Rejected;
use crate::db::Filter;
use crate::journal::{Batch, LoadRecord, Task};
use crate::model::{DateRange, Days, Warehouse};
use crate::source::{Coverage, Delivery, Line};

/// What a command does under the writer lock, in order.
#[derive(Default)]
pub struct Plan<'a> {
    pub actions: Vec<Action<'a>>,
}

pub enum Action<'a> {
    /// Loads scheduled input. It is cut into [`Batches`](super::Batches) as it goes, since the memory that a batch needs
    /// depends on the members that the one before has left.
    Load(Schedule<'a>),
    Batch(BatchPlan),
    /// Computes the rollups that the batches before it have left for later.
    RollUp,
    /// Keeps all other commands away from these days until `EndReplay`.
    BeginReplay {
        days: DateRange,
        /// The run that began the replay, where this one goes on with it.
        begun_by: Option<i64>,
    },
    EndReplay {
        begun_by: Option<i64>,
    },
}

/// All that commits together. Facts are written by replacing slices, and dimensions by applying deltas.
#[derive(Clone)]
pub struct BatchPlan {
    pub days: DateRange,
    pub purpose: Purpose,
    pub deltas: Vec<DeltaPlan>,
    pub slices: Vec<Slice>,
    /// Aggregates of which some days are computed again from published rows, although their facts do not change.
    pub recompute: Vec<(String, Days)>,
    /// The positions of the facts that a later batch loads again. If a dimension's rerun takes back keys that such a fact points
    /// at, its day is emptied until then.
    pub may_empty: Vec<usize>,
    /// The days on which tables are left out, each with what the table is owed unless it has the day.
    pub owed: Vec<(String, NaiveDate, Task)>,
    /// The positions of the dimensions that are joined in the server.
    pub joined: Vec<usize>,
    pub placements: Placements,
    /// The positions of the facts whose input is read once for many days, each with all those days.
    pub read_at_once: Vec<(usize, DateRange)>,
    /// How many days were loaded just before these, with no long pause between them.
    pub streak: u32,
    /// A rollup's period that ends after this day waits for a later batch, so that a range computes it only once.
    pub rollups_due: NaiveDate,
    /// Whether the schedule has no days left for a later batch.
    pub is_last: bool,
}

impl BatchPlan {
    /// A batch that writes nothing yet.
    pub fn new(days: DateRange, purpose: Purpose) -> Self {
        Self {
            days,
            purpose,
            deltas: Vec::new(),
            slices: Vec::new(),
            recompute: Vec::new(),
            may_empty: Vec::new(),
            owed: Vec::new(),
            joined: Vec::new(),
            placements: Placements::default(),
            read_at_once: Vec::new(),
            streak: 0,
            rollups_due: DateRange::ALL.end,
            is_last: true,
        }
    }

    /// What a fact's input is read for, unless it takes changes.
    pub fn coverage(&self, warehouse: &Warehouse, fact: usize) -> Coverage {
        let at_once = self.read_at_once.iter().find(|(position, _)| *position == fact).map(|(_, days)| *days);
        if warehouse.facts[fact].source.is_dated {
            Coverage::OneDay(self.days.start)
        } else {
            Coverage::ManyDays(at_once.unwrap_or(self.days))
        }
    }

    /// Each table that the batch loads from input, with its days. An aggregate has those of its fact.
    pub fn input_days<'a>(&'a self, warehouse: &'a Warehouse) -> Vec<(&'a str, &'a Days)> {
        let mut tables = Vec::new();
        for DeltaPlan { dimension, source } in &self.deltas {
            if let DeltaSource::Input(input) = source {
                tables.push((warehouse.dimensions[*dimension].name.as_str(), &input.days));
            }
        }
        for slice in &self.slices {
            let fact = &warehouse.facts[slice.fact];
            tables.push((&fact.name, &slice.days));
            tables.extend(fact.aggregates.iter().map(|aggregate| (aggregate.name.as_str(), &slice.days)));
        }
        tables
    }
}

/// Why a batch is run, which decides what its commit records in the journal.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// Its loads are recorded, as failed ones if it fails.
    Load,
    /// Its loads are recorded only if it adds rows.
    Retry,
    /// Only the aggregates that it computes get loads.
    Recompute,
    /// The loads of this batch are marked as undone.
    Undo(Batch),
    /// The loads that came from the input of this day, or of a later one, are marked as rewound.
    Rewind(NaiveDate),
}

impl Purpose {
    pub fn is_rewind(self) -> bool {
        matches!(self, Self::Rewind(_))
    }
}

/// Some days of a fact and its aggregates, and the rows that replace theirs.
#[derive(Clone)]
pub struct Slice {
    /// The fact's position in the warehouse.
    pub fact: usize,
    pub days: Days,
    pub rows: RowSource,
}

#[derive(Clone)]
pub enum RowSource {
    /// The rows of the days' input.
    Input,
    /// The present rows, with some changes.
    Merge(Changes),
    /// The rows that an earlier batch replaced, for each table that it changed.
    Kept(Vec<KeptTable>),
    /// The days become empty.
    Nothing,
}

#[derive(Clone)]
pub enum Changes {
    /// A file of changes. It belongs to the slice's day, and its rows may reach back to earlier ones.
    File(PathBuf),
    /// Rejected rows that are tried again.
    Retry(Box<Retry>),
    /// The corrections that the files of this day and of later ones made are taken back.
    TakenBackSince(NaiveDate),
}

/// The rejects of one load, sorted into those that are tried again and those that are not.
#[derive(Clone)]
pub struct Retry {
    pub load: LoadRecord,
    pub input: Delivery,
    /// The cells of each row, with its line in the day's input.
    pub tried: Vec<(Line, Vec<String>)>,
    /// The rows that stay rejected as they are.
    pub carried: Vec<Rejected>,
    /// How many rejects the journal did not keep. They stay rejected too.
    pub unkept: u64,
}

#[derive(Clone)]
pub struct KeptTable {
    pub table: String,
    /// Empty if the table had no rows on the days.
    pub rows: Vec<KeptRows>,
}

/// Where a batch has kept the rows that undoing it needs.
#[derive(Clone)]
pub struct KeptRows {
    /// The table that holds them.
    pub holder: String,
    /// What picks them there, where several batches share that table.
    pub filters: Vec<Filter<'static>>,
    pub days: DateRange,
    /// Whether they are only the rows that a patch took away and added.
    pub is_patch: bool,
}

/// One dimension's part in a batch.
#[derive(Clone)]
pub struct DeltaPlan {
    /// The dimension's position in the warehouse.
    pub dimension: usize,
    pub source: DeltaSource,
}

#[derive(Clone)]
pub enum DeltaSource {
    /// The difference that input and inferred members make. It is empty where facts only look the dimension up.
    Input(DimensionInput),
    /// The inverse of all loads since this day, from the journal.
    UndoSince(NaiveDate),
    /// The inverse of one batch, from the stage that it kept.
    UndoKept(KeptRows),
}

#[derive(Clone, Debug)]
pub struct DimensionInput {
    /// The batch's days on which the dimension has input.
    pub days: Days,
    /// Whether the first of those is loaded already, so that its earlier load may have to be undone.
    pub is_rerun: bool,
    /// Whether a fact of the batch may add placeholders.
    pub is_inferred: bool,
    /// Whether the batch's facts need other keys than those of the current members.
    pub is_past: bool,
    /// Whether a fact that looks it up keeps its rows of the batch's first day.
    pub keeps_facts: bool,
    pub reading: Reading,
}

impl DimensionInput {
    pub fn may_change(&self) -> bool {
        !self.days.is_empty() || self.is_inferred
    }

    /// Whether the loader must read the current members.
    pub fn needs_members(&self, is_joined: bool) -> bool {
        self.may_change() || !is_joined && !self.is_past
    }
}

impl<'a> Planner<'a> {
    /// The planner with the choices that were made for a batch.
    pub fn for_plan(self, plan: &'a BatchPlan) -> Self {
        Self { streak: plan.streak, joined: &plan.joined, placements: &plan.placements, ..self }
    }
}
