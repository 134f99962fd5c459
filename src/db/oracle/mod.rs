//! Oracle 19c and later. None of this has run against a server yet; `selftest` is how to try it.

mod address;
mod altering;
mod bounds;
mod breaches;
mod capture;
mod catalog;
mod columns;
mod constraints;
mod dictionary;
mod driver;
mod errors;
#[cfg(feature = "failpoints")]
mod faults;
mod fetch;
mod health;
mod housing;
mod indexes;
mod intervals;
mod introspection;
mod lock;
mod partitions;
mod preflight;
mod probes;
mod publisher;
mod row_sql;
mod segments;
mod sql;
mod stages;
mod statistics;
mod stored_code;
mod tables;
#[cfg(test)]
mod tests;
mod views;

#[cfg(any(test, fuzzing))]
pub use bounds::bound;
#[cfg(test)]
pub use errors::from_server;

use self::address::Address;
use self::driver::OracleConnection;
use super::backend::Connector;
use super::{Database, Query, Settings};
use crate::error::{Error, Result, Symptom};
use crate::model::ColumnType::{Bigint, LongText};
use crate::model::Physical;

const LANGUAGE: &str = "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_COMP = BINARY NLS_SORT = BINARY NLS_CALENDAR = 'GREGORIAN'";

/// These run on every connection, so that neither the client's territory nor a server default changes a result. DDL
/// gives up on a lock after a second, and is tried again until `--lock-wait` is over.
const SESSION_SETTINGS: [&str; 7] = [
    LANGUAGE,
    "ALTER SESSION SET TIME_ZONE = '+00:00'",
    "ALTER SESSION SET ISOLATION_LEVEL = READ COMMITTED",
    // A server that trusts a declared foreign key would find no orphans without looking.
    "ALTER SESSION SET QUERY_REWRITE_INTEGRITY = ENFORCED",
    "ALTER SESSION SET DDL_LOCK_TIMEOUT = 1",
    // PARTITION FOR takes no bind variable, so its literal must stay one.
    "ALTER SESSION SET CURSOR_SHARING = EXACT",
    // After parallel DML a transaction may not touch the table again. A stage's copy asks for it by a hint.
    "ALTER SESSION DISABLE PARALLEL DML",
];

/// A managed service, such as Autonomous Database, may forbid any of these. flatload then does without it.
const WISHED_SETTINGS: [&str; 3] = [
    "ALTER SESSION SET QUERY_REWRITE_ENABLED = FALSE",
    "ALTER SESSION SET APPROX_FOR_AGGREGATION = FALSE APPROX_FOR_COUNT_DISTINCT = FALSE",
    "ALTER SESSION SET OPTIMIZER_IGNORE_HINTS = FALSE OPTIMIZER_IGNORE_PARALLEL_HINTS = FALSE",
];

const TRAITS: &str = "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'), \
    (SELECT COUNT(*) FROM v$option WHERE parameter = 'Partitioning' AND value = 'TRUE'), \
    (SELECT COUNT(*) FROM all_objects WHERE owner = 'SYS' AND object_name = 'DBMS_LOCK' AND object_type = 'PACKAGE') \
    FROM dual";

/// The limit is a number, or a word such as UNLIMITED.
const SESSION_LIMIT: &str =
    "SELECT \"LIMIT\" FROM user_resource_limits WHERE resource_name = 'SESSIONS_PER_USER'";

#[derive(Clone, Debug)]
pub struct Oracle {
    /// The tables' owner as the dictionary spells it. None in a script for whoever runs it.
    owner: Option<String>,
    physical: Physical,
    has_partitioning: bool,
    has_dbms_lock: bool,
    /// The most sessions that the user's profile allows.
    session_limit: Option<usize>,
}

impl Oracle {
    pub fn offline(settings: &Settings) -> Self {
        Self {
            owner: settings.schema.as_deref().map(sql::stored),
            physical: settings.strategy.physical.clone(),
            has_partitioning: true,
            has_dbms_lock: true,
            session_limit: None,
        }
    }
}

/// Connects to a warehouse's server. `location` is the URL without its scheme.
pub fn connect(location: &str, settings: Settings) -> Result<Database> {
    open(connector(location, OracleConnection::require_recent)?, settings)
}

pub fn connect_source(location: &str, settings: Settings) -> Result<Database> {
    let bare = connector(location, |_| Ok(()))?;
    Ok(Database::new(Box::new(Oracle::offline(&settings)), bare()?, bare, settings))
}

fn connector(location: &str, check: fn(&OracleConnection) -> Result<()>) -> Result<Connector> {
    let address = Address::parse(location)?;
    Ok(Box::new(move || match OracleConnection::open(&address) {
        Ok(connection) => {
            check(&connection)?;
            #[cfg(feature = "failpoints")]
            let connection = super::faults::Faulty::new(connection, faults::DRIVER);
            Ok(Box::new(connection) as _)
        }
        Err(error) => Err(error.showing(Symptom::NoConnection)),
    }))
}

/// Sets up all that lies above the driver, on connections from `bare`.
fn open(bare: Connector, settings: Settings) -> Result<Database> {
    let connector: Connector = Box::new(move || {
        let mut connection = bare()?;
        SESSION_SETTINGS.iter().try_for_each(|sql| connection.execute(sql).map(drop))?;
        for sql in WISHED_SETTINGS {
            match connection.execute(sql) {
                Err(error) if !errors::is_lasting(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(connection)
    });
    let mut first = connector()?;
    let mut server = Oracle::offline(&settings);
    first.query(&Query::new(TRAITS, vec![LongText, Bigint, Bigint]), &mut |row| {
        let current = row[0].as_text().ok_or_else(|| Error::failed("the session has no schema"))?;
        server.owner.get_or_insert_with(|| current.to_owned());
        server.has_partitioning = row[1].as_int() > Some(0);
        server.has_dbms_lock = row[2].as_int() > Some(0);
        Ok(())
    })?;
    let limit = first.query(&Query::new(SESSION_LIMIT, vec![LongText]), &mut |row| {
        server.session_limit = row[0].as_text().and_then(|limit| limit.parse().ok());
        Ok(())
    });
    // Without it, the pool learns the limit when it is refused a session.
    limit.or_else(|error| if errors::is_lasting(&error) { Ok(()) } else { Err(error) })?;
    Ok(Database::new(Box::new(server), first, connector, settings))
}
