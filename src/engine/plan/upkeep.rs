//! What follows once rows are published: statistics, and indexes where a strategy builds them again.

use chrono::NaiveDate;

use super::planner::Planner;
use crate::db::design::{declared_indexes, missing_indexes};
use crate::db::{Dialect, Sql, Statistics, Swap, Table, TableState, tables};
use crate::model::{Scope, Strategy};
use crate::step::{Step, StepName};

#[derive(Clone, Copy)]
pub struct Upkeep<'a> {
    pub dialect: &'a dyn Dialect,
    pub strategy: &'a Strategy,
}

impl<'a> Planner<'a> {
    pub fn upkeep(self) -> Upkeep<'a> {
        Upkeep { dialect: self.dialect, strategy: self.strategy }
    }
}

impl Upkeep<'_> {
    /// The step that gathers statistics for the partition of a fact or an aggregate that has been published.
    pub fn statistics(self, swap: Swap) -> Step {
        let why = "the table's figures follow the new partition, and no other is read";
        let partition = (why, self.dialect.analyze_published(swap));
        let lacks_partitions = swap.state.date_key().is_none();
        self.scoped(swap.table, swap.state, StepName::TableStatistics, lacks_partitions, partition)
    }

    /// The step that gathers statistics for a dimension's current versions, and for those that were closed on `days`.
    pub fn dimension_statistics(
        self,
        table: &Table,
        state: &TableState,
        days: impl IntoIterator<Item = NaiveDate>,
    ) -> Step {
        let closed: Vec<_> = match state.wide_partitions(table) {
            Some(wide) => Vec::from_iter(wide.last().map(|recent| recent.name.clone())),
            None => {
                state.ends_for(table, days).into_iter().map(|end| state.partition_ending(end).name).collect()
            }
        };
        let current = table.versions.as_ref().and_then(|versions| state.partition_holding(versions.open?));
        let mut touched: Vec<_> =
            closed.into_iter().chain(current.map(|current| current.name.clone())).collect();
        touched.dedup();
        let partition = (
            "only the partitions that changed are read",
            self.dialect.analyze_dimension(table, state, &touched),
        );
        let lacks_partitions =
            table.layout.is_some() && (state.partitions.is_empty() || state.interval.is_some());
        self.scoped(&table.name, state, StepName::Statistics, lacks_partitions, partition)
    }

    /// Chooses between statistics on the whole table and those of `partition`, which is a reason with its statements.
    /// Without DDL, statistics are left to the server's own upkeep.
    fn scoped(
        self,
        table: &str,
        state: &TableState,
        name: StepName,
        lacks_partitions: bool,
        partition: (&str, Vec<Sql>),
    ) -> Step {
        let whole = ("they are gathered on the whole table", self.dialect.analyze_table(table));
        let (why, sql) = match state.statistics {
            _ if self.strategy.statistics == Scope::Table => whole,
            _ if !lacks_partitions => partition,
            Statistics::Free => whole,
            _ => ("", Vec::new()),
        };
        let may_gather = self.strategy.ddl && state.statistics != Statistics::Locked;
        Step::new(table, name, why, if may_gather { sql } else { Vec::new() })
    }

    /// The step that builds a table's indexes again, if the strategy asks for that. It also brings back an index that a
    /// crash in this step has left dropped.
    pub fn indexes(self, table: &Table, state: &TableState) -> Step {
        let mut sql = Vec::new();
        if self.strategy.indexes == Scope::Table {
            let found = tables::partitioned_if(state.partitioning.is_some(), table);
            sql = self.dialect.rebuild_indexes(&table.name, state, &declared_indexes(table, state));
            sql.extend(
                missing_indexes(table, state)
                    .iter()
                    .flat_map(|index| self.dialect.create_index(&found, index)),
            );
        }
        Step::new(
            &table.name,
            StepName::RebuildIndexes,
            "the strategy builds them again from the whole table",
            sql,
        )
    }
}
