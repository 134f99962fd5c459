//! The optimizer: the rules that choose where a strategy says "auto". docs/performance.md has their measurements.

use serde::Serialize;

use super::Planner;
use crate::model::{Aggregate, Expr, Fact, Function, Measure, Strategy};

const MOST_CONNECTIONS: u32 = 4;

/// What was chosen where there is a choice.
#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    /// The table that the choice is for. It is empty for a choice about the whole run.
    pub table: String,
    pub subject: &'static str,
    pub chosen: String,
    pub why: String,
}

impl Choice {
    pub(super) fn new(
        table: &str,
        subject: &'static str,
        chosen: impl Into<String>,
        why: impl Into<String>,
    ) -> Self {
        Self { table: table.to_owned(), subject, chosen: chosen.into(), why: why.into() }
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        self.table == other.table && self.subject == other.subject
    }
}

pub struct Connections {
    pub count: u32,
    why: &'static str,
}

impl Connections {
    pub(super) fn shown(&self) -> String {
        if self.count == 1 { "one connection".into() } else { format!("{} connections", self.count) }
    }

    pub(super) fn choice(&self) -> Choice {
        Choice::new("", "jobs", self.shown(), self.why)
    }
}

/// Each connection keeps a core of the server busy. The loader cannot count the server's cores, and goes by its
/// machine's.
pub fn connections(strategy: &Strategy) -> Connections {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    match strategy.connections {
        Some(count) => Connections { count, why: "the strategy or --jobs says so" },
        None => Connections {
            count: cores.clamp(2, MOST_CONNECTIONS),
            why: "one for each of this machine's cores, at least 2 and at most 4, as more only wait for each other",
        },
    }
}

/// Why an aggregate is left to the server, if it is.
pub(super) fn grouping_obstacle(
    planner: Planner,
    fact: &Fact,
    aggregate: &Aggregate,
    is_joined: bool,
) -> Option<&'static str> {
    let states = [&fact.name, &aggregate.name].map(|table| planner.catalog.get(table));
    let groups = aggregate
        .group_by
        .iter()
        .flat_map(|column| states.iter().flatten().filter_map(|state| state.column(&column.name)));
    let obstacles = [
        (planner.strategy.groups_in_server, "the strategy says so"),
        (is_joined, "only it has the finished facts"),
        (
            groups.clone().any(|column| column.collation.is_some()),
            "a group's collation takes some different texts for the same",
        ),
        (
            planner.dialect.capabilities().lands_rows,
            "only a direct-path insert compresses rows or skips the log",
        ),
        (planner.dialect.views().is_some(), "it is a materialized view"),
        (
            !aggregate.measures.iter().all(is_plain),
            "a measure has arithmetic, an average, `distinct`, doubles or text",
        ),
    ];
    obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
}

/// Whether the measure is so simple that every server and the loader must get the very same value.
fn is_plain(measure: &Measure) -> bool {
    match (measure.function, &measure.argument) {
        (Function::Count, None | Some(Expr::Column(_))) => true,
        (Function::Sum, Some(Expr::Column(column))) => column.kind.is_exact_number(),
        (Function::Min | Function::Max, Some(Expr::Column(column))) => {
            column.kind.is_exact_number() || column.kind.is_temporal()
        }
        _ => false,
    }
}
