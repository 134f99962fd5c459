//! MySQL, MariaDB, and other servers of their protocol.

mod address;
mod altering;
mod catalog;
mod collations;
mod columns;
mod definition;
mod design;
mod driver;
mod errors;
#[cfg(feature = "failpoints")]
mod faults;
mod fetch;
mod health;
mod introspection;
mod locks;
mod moving;
mod partitions;
mod peers;
mod preflight;
mod probes;
mod product;
mod publisher;
mod readers;
mod row_key;
mod row_sql;
mod sessions;
mod settings;
mod sql;
mod stored_code;
mod tables;
mod tls;
mod variables;

#[cfg(any(test, fuzzing))]
pub use partitions::bound;

use std::time::Duration;

use self::address::Address;
use self::driver::MysqlConnection;
use self::product::{Abilities, Product};
use self::readers::Replication;
use self::row_key::KeyDemand;
use self::variables::Variables;
use super::{Connection, Database, Dialect, Settings};
use crate::error::{Result, Symptom};
use crate::model::Zone;

/// The traits of one server. The default is MySQL 8.4 with `local_infile` on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mysql {
    product: Product,
    /// Whether it is a MySQL before 8.4, whose hash joins are missing or have not been tested.
    is_before_hash_joins: bool,
    /// Whether it has invisible columns, which MySQL lacks before 8.0.23.
    hides_columns: bool,
    /// Whether it is a MariaDB before 11.4, whose exchange reads every row of the stage.
    always_validates: bool,
    /// Whether a session can set the buffer in which new indexes are sorted.
    sizes_sort_buffer: bool,
    is_tidb: bool,
    /// Whether rows go in by INSERT, because the server or the URL says so.
    local_infile_off: bool,
    is_told_to_insert: bool,
    may_not_lock: bool,
    /// Whether the account lacks the grant without which the catalogue shows no trigger.
    hides_triggers: bool,
    replication: Replication,
    /// Whether it is a node of Galera, which includes Percona XtraDB Cluster.
    is_galera: bool,
    key_demand: KeyDemand,
    connection_limit: Option<usize>,
    /// Whether new tables go into the system tablespace.
    shares_tablespace: bool,
    /// Whether the strategy has options that only Oracle can honour.
    ignores_physical: bool,
    /// The warehouse's time zone. Sessions are in it, unless the server does not know it.
    zone: Zone,
    lacks_zone: bool,
}

impl Mysql {
    fn can(self) -> Abilities {
        self.product.abilities()
    }

    fn is_mariadb(self) -> bool {
        self.product == Product::Mariadb
    }
}

/// A connection, and the traits of the server that it has reached.
struct Opened {
    connection: Box<dyn Connection>,
    server: Mysql,
}

impl From<MysqlConnection> for Opened {
    fn from(bare: MysqlConnection) -> Self {
        let server = bare.server;
        #[cfg(feature = "failpoints")]
        let bare = super::faults::Faulty::new(bare, faults::DRIVER);
        Self { connection: Box::new(bare), server }
    }
}

fn open(address: &Address, lock_wait: Duration) -> Result<Opened> {
    let with_settings = MysqlConnection::open_bare(address).and_then(|bare| {
        bare.require_recent()?;
        let mut opened = Opened::from(bare);
        for setting in opened.server.session_settings(lock_wait) {
            opened.connection.execute(&setting)?;
        }
        Ok(opened)
    });
    with_settings.map_err(|error| error.showing(Symptom::NoConnection))
}

/// Connects to a warehouse's server. `location` is the URL without its scheme.
pub fn connect(location: &str, settings: Settings) -> Result<Database> {
    let address = Address::parse(location, settings.schema.as_deref())?;
    let lock_wait = settings.lock_wait;
    let mut first = open(&address, lock_wait)?;
    let has_innodb = first.server.can().has_innodb;
    let variables = Variables::read(first.connection.as_mut())?;
    let may_not_lock = has_innodb
        && !settings.strategy.is_in_place()
        && !preflight::may_lock_tables(first.connection.as_mut())?;
    let hides_triggers = has_innodb && !health::lists_trigger_grant(first.connection.as_mut())?;
    let replication = if has_innodb { Replication::of(&variables) } else { Replication::Off };
    let zone = settings.zone;
    let is_utc = zone.name().is_none() && zone.start_of(zone.today()).offset().local_minus_utc() == 0;
    let mut set_zone = None;
    let mut lacks_zone = false;
    // A session starts in UTC.
    if !is_utc {
        let sql = first.server.set_zone(&zone.to_string());
        match first.connection.execute(&sql) {
            Ok(_) => set_zone = Some(sql),
            Err(error) if error.code == Some(errors::UNKNOWN_ZONE) => lacks_zone = true,
            Err(error) => return Err(error),
        }
    }
    let ignores_physical = !settings.strategy.physical.is_default();
    let server = Mysql {
        may_not_lock,
        hides_triggers,
        replication,
        is_galera: variables.is_set("wsrep_on"),
        key_demand: KeyDemand::of(&variables, first.connection.as_mut())?,
        shares_tablespace: variables.get("innodb_file_per_table") == "OFF",
        connection_limit: variables.connection_limit(),
        ignores_physical,
        zone,
        lacks_zone,
        ..first.server
    };
    let connector = move || {
        let mut connection = open(&address, lock_wait)?.connection;
        if let Some(sql) = &set_zone {
            connection.execute(sql)?;
        }
        Ok(connection)
    };
    Ok(Database::new(Box::new(server), first.connection, Box::new(connector), settings))
}

pub fn connect_source(location: &str, settings: Settings) -> Result<Database> {
    let address = Address::parse(location, None)?;
    let open = move || {
        MysqlConnection::open_bare(&address).map_err(|error| {
            // The remedies for the server's error numbers are meant for a warehouse. Advice on TLS suits a source too.
            let is_for_warehouse =
                error.code.is_some_and(|code| !tls::may_be_demanded(code, &address.options()));
            if is_for_warehouse { error.without_remedy() } else { error }
        })
    };
    let first = Opened::from(open()?);
    let connector = move || Ok(Opened::from(open()?).connection);
    Ok(Database::new(Box::new(first.server), first.connection, Box::new(connector), settings))
}
