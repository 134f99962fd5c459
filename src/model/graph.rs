//! The warehouse's tables as a graph. What `--only` brings, and what must wait for what, follow from its edges.

use std::collections::{BTreeMap, BTreeSet};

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
    /// A query of a dimension or a fact reads a table.
    Read,
}

pub struct Graph<'a> {
    warehouse: &'a Warehouse,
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
        for read in &warehouse.reads {
            edges.push(Edge { from: &read.input, to: &read.reader, kind: EdgeKind::Read });
        }
        Self { warehouse, edges }
    }

    /// The table itself, the dimensions that it looks up, and the aggregates that are computed from it.
    pub fn loaded_with(&self, table: &'a str) -> TableSet<'a> {
        let mut tables = self.with_their_aggregates(TableSet::from([table]));
        let lookups = self.edges.iter().filter(|edge| edge.kind == EdgeKind::Lookup && edge.to == table);
        tables.extend(lookups.map(|edge| edge.from));
        tables
    }

    pub fn with_their_aggregates(&self, tables: TableSet<'a>) -> TableSet<'a> {
        self.reach(tables, |kind| kind == EdgeKind::Aggregation)
    }

    /// The tables themselves, and every table whose rows depend on theirs, however indirectly.
    pub fn with_dependants(&self, tables: TableSet<'a>) -> TableSet<'a> {
        self.reach(tables, |_| true)
    }

    /// The tables themselves, and every table that cannot be loaded without them. A dimension does not need the facts
    /// that infer its members.
    pub fn with_those_built_on(&self, tables: TableSet<'a>) -> TableSet<'a> {
        self.reach(tables, |kind| kind != EdgeKind::Inference)
    }

    /// The edges from the other tables that a table cannot be loaded without.
    fn needs(&self, table: &str) -> impl Iterator<Item = &Edge<'a>> {
        self.edges
            .iter()
            .filter(move |edge| edge.to == table && edge.from != table && edge.kind != EdgeKind::Inference)
    }

    /// Tables of which each needs the next, and the last is the first again.
    pub fn circle(&self) -> Option<Vec<&'a str>> {
        let levels = self.levels();
        let is_stuck = |table: &&str| !levels.contains_key(table);
        let mut path = vec![self.warehouse.table_names().find(is_stuck)?];
        loop {
            let next = self.needs(path.last()?).map(|edge| edge.from).find(is_stuck)?;
            let start = path.iter().position(|table| *table == next);
            path.push(next);
            if let Some(start) = start {
                return Some(path.split_off(start));
            }
        }
    }

    /// How many derived tables lie on the longest way to each table. Those in or behind a circle are left out.
    fn levels(&self) -> BTreeMap<&'a str, usize> {
        let mut levels = BTreeMap::new();
        let mut waiting: Vec<_> = self.warehouse.table_names().collect();
        loop {
            let before = waiting.len();
            waiting.retain(|&table| {
                let needed = self
                    .needs(table)
                    .map(|edge| Some(levels.get(edge.from)? + usize::from(edge.kind == EdgeKind::Read)));
                let Some(needed) = needed.collect::<Option<Vec<usize>>>() else { return true };
                let lowest = usize::from(self.warehouse.is_derived(table));
                levels.insert(table, needed.into_iter().fold(lowest, usize::max));
                false
            });
            if waiting.len() == before {
                return levels;
            }
        }
    }

    /// The dimensions and facts in the groups that load together, each group after those that it needs. The first has all
    /// tables that need no derived one. The others are as small as can be, so that a refusal holds up little else.
    pub fn groups(&self) -> Vec<TableSet<'a>> {
        let levels = self.levels();
        let mut tables: Vec<_> = self.warehouse.sources().map(|(table, _)| table).collect();
        tables.sort_by_key(|table| levels[table]);
        let (first, later): (Vec<_>, Vec<_>) = tables.into_iter().partition(|table| levels[table] == 0);
        let mut groups = vec![TableSet::from_iter(first)];
        for table in later {
            // Within a level the dimensions come first, and a fact joins those that it looks up.
            let peers: TableSet = self
                .needs(table)
                .map(|edge| edge.from)
                .filter(|from| levels[from] == levels[table])
                .collect();
            let mut group = TableSet::from([table]);
            group.extend(groups.extract_if(.., |other| !other.is_disjoint(&peers)).flatten());
            groups.push(group);
        }
        groups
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
