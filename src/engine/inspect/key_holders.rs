//! The columns that hold a dimension's surrogate keys.

use std::collections::BTreeSet;

use crate::db::{Filter, Role, Select, Session, Table};
use crate::error::Result;
use crate::model::{Aggregate, Column, ColumnType, DateRange, Fact, Warehouse};

pub struct KeyHolder {
    pub table: String,
    pub column: String,
    pub date: Column,
    pub is_aggregate: bool,
}

impl KeyHolder {
    /// The fact's lookups in the dimension at this position.
    pub fn of_fact(fact: &Fact, dimension: usize) -> impl Iterator<Item = Self> {
        fact.lookups().filter(move |(_, lookup)| lookup.dimension == dimension).map(|(position, _)| Self {
            table: fact.name.clone(),
            column: fact.columns[position].name.clone(),
            date: fact.date_column().clone(),
            is_aggregate: false,
        })
    }

    /// The declared facts and aggregates that hold the keys of the dimension with this name.
    pub fn declared(warehouse: &Warehouse, dimension: &str) -> Vec<Self> {
        let position = warehouse.dimensions.iter().position(|other| other.name == dimension);
        let mut holders = Vec::new();
        for fact in &warehouse.facts {
            for holder in position.into_iter().flat_map(|position| Self::of_fact(fact, position)) {
                let groups_by_it = |aggregate: &&Aggregate| {
                    aggregate.group_by.iter().any(|column| column.name == holder.column)
                };
                let aggregates = fact.summaries().filter(groups_by_it).map(|aggregate| Self {
                    table: aggregate.name.clone(),
                    column: holder.column.clone(),
                    date: Column::new(&holder.date.name, holder.date.kind.of_day()),
                    is_aggregate: true,
                });
                let aggregates: Vec<_> = aggregates.collect();
                holders.push(holder);
                holders.extend(aggregates);
            }
        }
        holders
    }

    /// The keys that it holds on some days and that are `wanted`.
    pub fn keys_on(
        &self,
        session: &mut Session,
        days: DateRange,
        wanted: impl Fn(i64) -> bool,
    ) -> Result<BTreeSet<i64>> {
        let table =
            Table::new(&self.table, Role::Fact, vec![Column::nullable(&self.column, ColumnType::Bigint)]);
        let filters = &[Filter::On(&self.date, &days.into())];
        let select = Select { columns: &[&self.column], filters, ..Select::default() };
        let mut keys = BTreeSet::new();
        session.query(&session.dialect().select(&table, select), |row| {
            keys.extend(row[0].as_int().filter(|key| wanted(*key)));
            Ok(())
        })?;
        Ok(keys)
    }
}
