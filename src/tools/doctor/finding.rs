//! One thing that is wrong: how badly, and what cures it.

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde::{Serialize, Serializer};

use crate::db::Sql;
use crate::model::Size;

/// The kinds are in the order of their cures: a constraint must go before its index or its table is rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    MissingGrant,
    ServerSetting,
    CannotLoad,
    LockedStatistics,
    ValidatingConstraint,
    UnpartitionedDimension,
    UnpartitionedFact,
    TooFewPartitions,
    NoPruning,
    NoRowMovement,
    RowsInMaxvalue,
    NoPartitionAhead,
    TooManyPartitions,
    SlowJoin,
    InstantColumns,
    NoExchange,
    GlobalIndex,
    IndexRebuild,
    WholeTableStatistics,
    CompleteRefresh,
    QueryNotPruned,
}

impl Kind {
    /// Scripts rely on these names.
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingGrant => "missing_grant",
            Self::ServerSetting => "server_setting",
            Self::CannotLoad => "cannot_load",
            Self::LockedStatistics => "locked_statistics",
            Self::ValidatingConstraint => "validating_constraint",
            Self::UnpartitionedDimension => "unpartitioned_dimension",
            Self::UnpartitionedFact => "unpartitioned_fact",
            Self::TooFewPartitions => "too_few_partitions",
            Self::NoPruning => "no_pruning",
            Self::NoRowMovement => "no_row_movement",
            Self::RowsInMaxvalue => "rows_in_maxvalue",
            Self::NoPartitionAhead => "no_partition_ahead",
            Self::TooManyPartitions => "too_many_partitions",
            Self::SlowJoin => "slow_join",
            Self::InstantColumns => "instant_columns",
            Self::NoExchange => "no_exchange",
            Self::GlobalIndex => "global_index",
            Self::IndexRebuild => "index_rebuild",
            Self::WholeTableStatistics => "whole_table_statistics",
            Self::CompleteRefresh => "complete_refresh",
            Self::QueryNotPruned => "query_not_pruned",
        }
    }

    /// What a finding of this kind does to a load, unless the finding knows better.
    fn effect(self) -> &'static str {
        match self {
            Self::MissingGrant
            | Self::ServerSetting
            | Self::CannotLoad
            | Self::LockedStatistics
            | Self::NoRowMovement
            | Self::NoPartitionAhead
            | Self::InstantColumns => FAILS,
            Self::NoExchange => "slows",
            _ => "grows",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

const FAILS: &str = "fails";

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub effect: &'static str,
    /// A finding about the account or the server has no table.
    pub table: Option<String>,
    pub problem: String,
    /// How bad it is, in words. `rows` and `bytes` are what the work goes through, by the statistics.
    pub cost: String,
    pub rows: u64,
    pub bytes: u64,
    pub remedy: String,
    /// The statements that cure it. There are none where the remedy is no statement.
    pub sql: Vec<Sql>,
}

impl Finding {
    pub(super) fn new(kind: Kind, table: Option<&str>, problem: impl Into<String>) -> Self {
        let effect = kind.effect();
        let table = table.map(str::to_owned);
        Self {
            kind,
            effect,
            table,
            problem: problem.into(),
            cost: String::new(),
            rows: 0,
            bytes: 0,
            remedy: String::new(),
            sql: Vec::new(),
        }
    }

    pub(super) fn costing(self, cost: impl Into<String>) -> Self {
        Self { cost: cost.into(), ..self }
    }

    /// Sets the cost to the size that some work goes through. `work` is the words before the size.
    pub(super) fn through(self, work: &str, Size { rows, bytes }: Size) -> Self {
        let size = match rows {
            0 => "no rows so far, by the statistics".into(),
            1 => format!("about 1 row ({})", ByteSize(bytes)),
            _ => format!("about {} rows ({})", HumanCount(rows), ByteSize(bytes)),
        };
        Self { rows, bytes, ..self.costing(format!("{work}: {size}")) }
    }

    pub(super) fn failing(self) -> Self {
        Self { effect: FAILS, ..self }
    }

    pub(super) fn cured_by(self, remedy: impl Into<String>, sql: Vec<Sql>) -> Self {
        Self { remedy: remedy.into(), sql, ..self }
    }
}
