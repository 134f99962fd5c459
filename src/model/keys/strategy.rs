//! The keys of a strategy file. Their defaults, and more about each, are in `strategies/exchange.toml`.

use schemars::{Schema, SchemaGenerator, json_schema};

use crate::error::Result;
use crate::model::document::{FromToml, Node, Number, Scalar, choices, keys};
use crate::model::{
    Applying, Place, Portion, Publishing, Scope, SnapshotGuard, Strategy, Variables, parse_memory,
};

keys! {
    pub struct StrategyFile as "flatload's strategy file" {
        optional {
            /// How tables are made and changed.
            tables: TablesKeys,
            /// How rows reach a stage.
            load: LoadKeys,
            /// How a stage's rows reach their table.
            publish: PublishKeys,
            /// How aggregates are computed.
            aggregates: AggregatesKeys,
            /// How partitions are added.
            partitions: PartitionsKeys,
            /// How the readers of the tables are protected.
            readers: ReadersKeys,
            /// How Oracle stores facts and aggregates.
            physical: PhysicalKeys,
        }
    }
}

keys! {
    pub struct TablesKeys as "tables" {
        optional {
            /// Whether `init` partitions the tables that it creates.
            partitioned: bool,
            /// Whether a run may create, alter and drop tables.
            ddl: bool,
        }
    }
}

keys! {
    pub struct LoadKeys as "load" {
        optional {
            /// How many connections stream rows into a stage at the same time, or "auto".
            connections: Connections,
            /// Where the rows of a query in the warehouse are checked and get their keys.
            rows: Option<Place>,
            /// Where facts get their keys.
            lookup: Option<Place>,
            /// Whether all of a dimension's members are read, or only those that the input names.
            members: Option<Portion>,
            /// The loader's memory budget, such as "1 GiB".
            memory: Memory,
            /// The most partitions of a range that may be staged at the same time. A run stages one, so any limit is met.
            #[expect(dead_code, reason = "every run satisfies any of its values")]
            partitions_at_once: Number<1, 16>,
        }
    }
}

choices!(Option<Place>, [("auto", None), ("loader", Some(Place::Loader)), ("server", Some(Place::Server))]);
choices!(Option<Portion>, [("auto", None), ("all", Some(Portion::All)), ("named", Some(Portion::Named))]);

/// A number of connections, or `None` for "auto".
#[derive(Clone, Copy)]
pub struct Connections(pub Option<u32>);

type ConnectionCount = Number<1, { Strategy::MAX_CONNECTIONS }>;

impl FromToml for Connections {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        if node.scalar(variables)? == "auto" {
            return Ok(Self(None));
        }
        Ok(Self(Some(ConnectionCount::from_toml(node, variables)?.0)))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "const": "auto" }, ConnectionCount::schema(generator)] })
    }
}

/// A memory budget in bytes.
#[derive(Clone, Copy)]
pub struct Memory(pub u64);

impl FromToml for Memory {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.scalar(variables)?;
        parse_memory(&text).map(Self).map_err(|help| node.wrong_value(&text, help))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Scalar::schema(generator)
    }
}

keys! {
    pub struct PublishKeys as "publish" {
        optional {
            /// Whether a stage is exchanged in, or copied in by DELETE and INSERT.
            method: Option<Publishing>,
            /// Whether a file of changes is applied by key, or its days are staged whole.
            changes: Option<Applying>,
            /// Whether index work covers the loaded partition or the whole table.
            indexes: Scope,
            /// Whether statistics are gathered for the loaded partition or the whole table.
            statistics: Scope,
        }
    }
}

choices!(
    Option<Publishing>,
    [("auto", None), ("exchange", Some(Publishing::Exchange)), ("in-place", Some(Publishing::InPlace))]
);
choices!(
    Option<Applying>,
    [("auto", None), ("by-key", Some(Applying::ByKey)), ("restage", Some(Applying::Restage))]
);
choices!(Scope, [("partition", Scope::Partition), ("table", Scope::Table)]);

keys! {
    pub struct AggregatesKeys as "aggregates" {
        optional {
            /// Whether the server groups all measures, or the loader may add up the plain ones.
            compute: Grouping,
            /// Whether the rows of the loaded partition are computed again, or those of the whole table.
            refresh: Scope,
            /// Whether an aggregate is an exchanged table or, on Oracle, a materialized view.
            method: AggregateMethod,
            /// Whether readers keep seeing a day while its materialized view is refreshed.
            atomic_refresh: bool,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Auto,
    Server,
}

choices!(Grouping, [("auto", Grouping::Auto), ("server", Grouping::Server)]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AggregateMethod {
    Exchange,
    MaterializedView,
}

choices!(
    AggregateMethod,
    [("exchange", AggregateMethod::Exchange), ("materialized-view", AggregateMethod::MaterializedView)]
);

keys! {
    pub struct PartitionsKeys as "partitions" {
        optional {
            /// For how many days ahead partitions are made in one statement.
            ahead: Number<0, 366>,
        }
    }
}

keys! {
    pub struct ReadersKeys as "readers" {
        optional {
            /// When rows are copied in and not exchanged, so that no older snapshot misses them.
            snapshot_guard: SnapshotGuard,
            /// Whether somebody may read in a snapshot on a replica.
            snapshots_on_replicas: bool,
            /// Whether a table may be exchanged although a log of its changes would miss that.
            bypass_change_capture: bool,
        }
    }
}

choices!(
    SnapshotGuard,
    [("auto", SnapshotGuard::Auto), ("always", SnapshotGuard::Always), ("off", SnapshotGuard::Off)]
);

keys! {
    pub struct PhysicalKeys as "physical" {
        optional {
            /// The tablespace of what flatload creates. Empty text leaves it to the server.
            tablespace: String,
            /// Whether facts and aggregates are compressed.
            compression: TableCompression,
            /// The free space in their blocks, in percent.
            pctfree: Number<0, 99>,
            /// The degree for copying, aggregating, indexing and gathering statistics.
            parallel: Number<1, 256>,
            /// Whether stages skip the redo log.
            nologging: bool,
            /// How long a swapped-out partition is kept for queries that are still reading it.
            stage_grace_minutes: Number<0, 10_080>,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableCompression {
    None,
    Basic,
}

choices!(TableCompression, [("none", TableCompression::None), ("basic", TableCompression::Basic)]);
