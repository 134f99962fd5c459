//! The warehouse's tables as a graph. What `--only` brings, and what must wait for what, follow from its edges.

use std::collections::BTreeSet;

use super::{Missing, Warehouse};

/// Some tables, by name.
pub type TableSet<'a> = BTreeSet<&'a str>;

/// The rows of the table `to` depend on those of the table `from`.
#[derive(Clone, Copy, Debug)]
struct Edge<'a> {
    from: &'a str,
    to: &'a str,
    kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EdgeKind {
    /// A fact looks its keys up in a dimension.
    Lookup,
    /// A dimension gets placeholders for the members that a fact names first.
    Inference,
    /// An aggregate is computed from a fact, or from another aggregate.
    Aggregation,
}

pub struct Graph<'a> {
    edges: Vec<Edge<'a>>,
}

impl<'a> Graph<'a> {
    pub fn of(warehouse: &'a Warehouse) -> Self {
        let mut edges = Vec::new();
        for fact in &warehouse.facts {
            for (_, lookup) in fact.lookups() {
                let dimension = &warehouse.dimensions[lookup.dimension].name;
                edges.push(Edge { from: dimension, to: &fact.name, kind: EdgeKind::Lookup });
                if lookup.missing == Missing::Infer {
                    edges.push(Edge { from: &fact.name, to: dimension, kind: EdgeKind::Inference });
                }
            }
            for aggregate in fact.summaries() {
                let from = fact.source_of(aggregate);
                edges.push(Edge { from, to: &aggregate.name, kind: EdgeKind::Aggregation });
            }
        }
        Self { edges }
    }

    /// The table itself, the dimensions that it looks up, and the aggregates that are computed from it.
    pub fn loaded_with(&self, table: &'a str) -> TableSet<'a> {
        let mut tables = self.reach(TableSet::from([table]), |kind| kind == EdgeKind::Aggregation);
        let lookups = self.edges.iter().filter(|edge| edge.kind == EdgeKind::Lookup && edge.to == table);
        tables.extend(lookups.map(|edge| edge.from));
        tables
    }

    /// The tables themselves, and every table whose rows depend on theirs, however indirectly.
    pub fn with_dependants(&self, tables: TableSet<'a>) -> TableSet<'a> {
        self.reach(tables, |_| true)
    }

    fn reach(&self, mut tables: TableSet<'a>, follows: impl Fn(EdgeKind) -> bool) -> TableSet<'a> {
        let mut unvisited: Vec<_> = tables.iter().copied().collect();
        while let Some(table) = unvisited.pop() {
            for edge in self.edges.iter().filter(|edge| edge.from == table && follows(edge.kind)) {
                if tables.insert(edge.to) {
                    unvisited.push(edge.to);
                }
            }
        }
        tables
    }
}
