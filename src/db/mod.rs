//! The servers: dialects that render SQL without I/O, and a small trait for connections.
//!
//! Nothing above this module knows which server it talks to. A load needs a server's `Connection`, its `Dialect` with
//! `Capabilities`, its `Backend` and its `Publisher`. The side commands use the optional facets `Health`,
//! `Introspection`, `Altering` and `Probes`.

mod aggregate;
mod altering;
mod backend;
mod breach;
mod capabilities;
mod checks;
mod common;
mod completeness;
mod constraint;
pub mod conversion;
mod date_key;
pub mod design;
mod dialect;
mod facets;
#[cfg(feature = "failpoints")]
mod faults;
mod fetch;
pub mod fit;
pub mod health;
mod housing;
mod introspection;
mod join;
mod mysql;
pub mod oracle;
mod partitioning;
mod patch;
mod placement;
mod pool;
pub mod probe;
mod publisher;
mod readers;
mod row_sql;
mod run_tag;
mod session;
mod state;
mod step_runner;
mod stored_code;
mod table;
pub mod tables;
mod totals;
mod versions;
mod work;

pub use aggregate::{AttributeJoin, Grouping};
pub use altering::*;
pub use backend::{Backend, Canceller, Connection, Visit, WriterLock};
pub use breach::Breach;
pub use capabilities::Capabilities;
pub use common::{Filter, Select};
pub use constraint::{Constraint, Parent, Rule};
pub use date_key::{DateKey, KeyForm};
pub use dialect::{Change, Dialect, Query, Sql, TableLock, Views};
pub use fetch::{Fetched, Holds, Receiver, ResultColumn};
pub use health::Health;
pub use housing::{Housing, Segment, Subpartition};
pub use introspection::*;
pub use join::{Join, JoinedColumn, JoinedDimension, JoinedValue};
#[cfg(any(test, fuzzing))]
pub use mysql::bound as mysql_bound;
pub use partitioning::{Expected, Interval, Listed, Partition, PartitionMethod, Partitioning};
pub use patch::Patched;
pub use pool::{Pool, Share};
pub use publisher::{
    CopyIn, EXCHANGE_REFUSED, NewRows, NewStage, PendingExchange, Publisher, Refusal, Swap, SwapFingerprints,
};
pub use readers::{KnownReaders, LastingSnapshots, Moving, PartitionRows, Readers, Replicas, Snapshots};
pub use row_sql::RowSql;
pub use run_tag::RunTag;
pub use session::{Database, Session, Settings};
pub use state::{Fill, FoundColumn, Statistics, TableState, same_name};
pub use step_runner::{StepRunner, TimedWork};
pub use stored_code::{Definition, ObjectName, Usage};
pub use table::{Index, IndexPart, Layout, Reference, Role, Table, TableDdl};
pub use totals::{Sum, Totals, TotalsByDay, query_totals, sum_of_terms};
pub use versions::End;
pub use work::Work;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialectName {
    Mysql,
    Oracle,
}

/// Gives a dialect for printing SQL without a server.
pub fn offline(name: DialectName, settings: &Settings) -> Box<dyn Dialect> {
    match name {
        DialectName::Mysql => Box::new(mysql::Mysql::default()),
        DialectName::Oracle => Box::new(oracle::Oracle::offline(settings)),
    }
}

pub fn connect(url: &str, settings: Settings) -> Result<Database> {
    match split(url)? {
        (DialectName::Mysql, location) => mysql::connect(location, settings),
        (DialectName::Oracle, location) => oracle::connect(location, settings),
    }
}

/// Connects to a server that only runs users' queries. It asks nothing of the account or of the server's settings.
pub fn connect_source(url: &str, settings: Settings) -> Result<Database> {
    match split(url)? {
        (DialectName::Mysql, location) => mysql::connect_source(location, settings),
        (DialectName::Oracle, location) => oracle::connect_source(location, settings),
    }
}

fn split(url: &str) -> Result<(DialectName, &str)> {
    match url.split_once("://") {
        Some(("mysql" | "mariadb", location)) => Ok((DialectName::Mysql, location)),
        Some(("oracle", location)) => Ok((DialectName::Oracle, location)),
        _ => Err(Error::invalid(
            "the URL must have the form mysql://user:password@host:port/database \
             or oracle://user:password@host:port/service",
        )),
    }
}
