//! Which tables a command loads.

use crate::error::{Error, Result};
use crate::journal::Task;
use crate::model::{Graph, TableSet, Warehouse, advice};

/// The default takes every table.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableChoice<'a> {
    /// If any tables are named here, only they are loaded, with those that they bring.
    pub only: &'a [String],
    /// These tables are left out, with all that is built on them.
    pub except: &'a [String],
    /// Whether the facts of `only` come without the dimensions that they look up.
    pub is_exact: bool,
}

impl<'a> TableChoice<'a> {
    pub fn exactly(only: &'a [String]) -> Self {
        Self { only, except: &[], is_exact: true }
    }

    pub fn require_known(self, warehouse: &Warehouse) -> Result<()> {
        let names: Vec<_> = warehouse.table_names().map(|table| warehouse.declared_name(table)).collect();
        if let Some(unknown) =
            self.only.iter().chain(self.except).find(|name| !names.contains(&name.as_str()))
        {
            return Err(
                Error::invalid(format!("there is no table `{unknown}`")).with_remedy(advice(unknown, names))
            );
        }
        if let Some(aggregate) = self.except.iter().find(|name| warehouse.source_of(name).is_none()) {
            let cause = format!("{aggregate} is an aggregate, which is always loaded with its fact");
            return Err(Error::invalid(cause).with_remedy("pass that fact to --except"));
        }
        let excepted = self.excepted(warehouse);
        match self
            .only
            .iter()
            .find(|name| warehouse.table_named(name).is_some_and(|table| excepted.contains(table)))
        {
            Some(name) => Err(Error::invalid(format!("--only asks for {name}, which --except leaves out"))),
            None => Ok(()),
        }
    }

    /// Whether the table is asked for itself, and does not just come with another.
    pub fn names(self, table: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == table)
    }

    /// The tables whose input is read.
    pub fn taken<'w>(self, warehouse: &'w Warehouse) -> TableSet<'w> {
        let graph = Graph::of(warehouse);
        let mut taken = TableSet::new();
        for table in warehouse.table_names().filter(|table| self.names(warehouse.declared_name(table))) {
            if self.only.is_empty() {
                taken.insert(table);
                continue;
            }
            let mut brought = graph.loaded_with(table);
            brought
                .retain(|other| !self.is_exact || *other == table || warehouse.dimension_of(other).is_none());
            taken.extend(brought);
        }
        &taken - &self.excepted(warehouse)
    }

    /// The tables that are taken, and the derived ones that follow those.
    pub fn reached<'w>(self, warehouse: &'w Warehouse) -> TableSet<'w> {
        let taken = self.taken(warehouse);
        let mut reached = Graph::of(warehouse).with_those_built_on(taken.clone());
        reached.retain(|table| taken.contains(table) || warehouse.is_follower(table));
        &reached - &self.excepted(warehouse)
    }

    fn excepted<'w>(self, warehouse: &'w Warehouse) -> TableSet<'w> {
        let named: TableSet = self.except.iter().filter_map(|name| warehouse.table_named(name)).collect();
        if named.is_empty() { named } else { Graph::of(warehouse).with_those_built_on(named) }
    }

    /// Names the dimensions and facts that `except` leaves out without naming them, if there are any.
    pub fn note_on_dependants(self, warehouse: &Warehouse) -> Option<String> {
        let is_named = |table: &str| self.except.iter().any(|name| name == table);
        let excepted = self.excepted(warehouse).into_iter();
        let others: Vec<_> =
            excepted.filter(|table| warehouse.source_of(table).is_some() && !is_named(table)).collect();
        (!others.is_empty())
            .then(|| format!("{}: left out too, as built on {}", others.join(", "), self.except.join(" or ")))
    }

    /// The dimensions and facts that the operator leaves out, each with what it is owed for that.
    pub fn left_out(self, warehouse: &Warehouse) -> Vec<(String, Task)> {
        if self.is_exact {
            return Vec::new();
        }
        let (taken, excepted) = (self.taken(warehouse), self.excepted(warehouse));
        let left_out = warehouse.sources().map(|(table, _)| table).filter(|table| !taken.contains(table));
        left_out
            .map(|table| {
                (table.to_owned(), if excepted.contains(table) { Task::Excepted } else { Task::NotChosen })
            })
            .collect()
    }
}
