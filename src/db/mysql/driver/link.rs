//! A connection that never waits for ever.
//!
//! A long statement is as silent as a stalled network, so no time limit can tell them apart. After a silence, a second
//! connection therefore asks the server whether it is working on the statement.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Row};
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};

use super::tagged;
use crate::db::mysql::address::Address;
use crate::db::mysql::errors::{from_driver, lost};
use crate::db::mysql::peers::Peer;
use crate::db::mysql::tls;
use crate::db::{Canceller, RunTag};
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The silence before each check, and the time that the check may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// This many checks must fail in a row, since one may fail because the answer is just on its way.
const FAILED_CHECKS: u32 = 2;
const TICK: Duration = Duration::from_secs(1);
const GOODBYE: Duration = Duration::from_secs(1);

/// The expression that names a server. Behind a load balancer, a second connection may reach another one.
const SERVER_NAME: &str = "CONCAT_WS(' ', @@hostname, @@port, @@server_id)";
/// The states in which the server waits for the client to take rows.
const SENDING: [&str; 2] = ["Sending to client", "Writing to net"];
/// The states in which a long statement is still arriving. The server has a time limit of its own for them.
const RECEIVING: [&str; 2] = ["Receiving from client", "Reading from net"];

pub struct Link {
    connection: Option<Conn>,
    peer: Arc<Peer>,
    address: Address,
    runtime: Runtime,
}

impl Link {
    pub fn open(address: &Address) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::failed(format!("cannot start the driver: {error}")))?;
        let connection = match runtime.block_on(async { timeout(CONNECT_TIMEOUT, connect(address)).await }) {
            Ok(result) => result.map_err(|error| {
                tls::explain(&error, &address.options()).unwrap_or_else(|| from_driver(error))
            }),
            Err(_) => Err(Error::failed(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()))),
        };
        let connection =
            connection.map_err(|error| error.during(format!("cannot connect to {}", address.place())))?;
        let peer = address.peers.add(connection.id());
        Ok(Self { connection: Some(connection), peer, address: address.clone(), runtime })
    }

    /// Until this is called, a check only asks whether the server answers at all.
    pub fn find_in_process_list(&mut self) -> Result<()> {
        let sql = tagged(&format!("SELECT {SERVER_NAME}, CONNECTION_ID()"));
        let found: Option<(String, u64)> =
            self.call(async |connection| connection.query_first(sql).await.map_err(from_driver))?;
        match found {
            Some((server, id)) if id == u64::from(self.peer.id) => *self.peer.server.lock() = Some(server),
            Some((_, id)) => _ = self.peer.id_behind_proxy.set(id),
            None => {}
        }
        Ok(())
    }

    /// Gives the connection for calls that send nothing to the server.
    pub fn connection(&mut self) -> &mut Conn {
        self.connection.as_mut().expect("present until dropped")
    }

    pub fn call<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> Result<T>) -> Result<T> {
        let stalled = || lost(format_args!("the network to {} has stalled", self.address.place()));
        if self.peer.is_lost() {
            return Err(stalled());
        }
        let has_stirred = Cell::new(false);
        let mut work = pin!(work(self.connection.as_mut().expect("present until dropped")));
        // This set polls the work only when its own socket has woken it, which shows that bytes are moving.
        let mut woken = FuturesUnordered::from_iter([poll_fn(|context| {
            has_stirred.set(true);
            work.as_mut().poll(context)
        })]);
        let watch = pin!(until_stalled(&self.address, &self.peer, &has_stirred));
        match self.runtime.block_on(select(woken.next(), watch)) {
            Either::Left((result, _)) => result.expect("the set has one member"),
            Either::Right(_) => Err(stalled()),
        }
    }

    pub fn canceller(&self) -> Canceller {
        let address = self.address.clone();
        let peer = Arc::downgrade(&self.peer);
        Box::new(move || {
            let Some(peer) = peer.upgrade().filter(|peer| !peer.is_lost()) else { return };
            // If this fails, the statement merely runs to its end.
            if let Ok(mut other) = Self::open(&address) {
                let _ = other.call(async |other| end_statement(other, &peer).await.map_err(from_driver));
            }
        })
    }
}

impl Drop for Link {
    /// Says goodbye, so that the server does not log an aborted connection.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && !self.peer.is_lost()
        {
            let _ = self.runtime.block_on(async { timeout(GOODBYE, connection.disconnect()).await });
        }
    }
}

async fn connect(address: &Address) -> mysql_async::Result<Conn> {
    match Conn::new(address.options()).await {
        Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
            if !address.uses_tls.get_or_init(|| false) =>
        {
            Conn::new(address.options()).await
        }
        result => result.inspect(|_| _ = address.uses_tls.set(true)),
    }
}

/// Returns once the connection has stalled. It counts ticks and not time, since the caller's own work between two rows
/// is no silence.
async fn until_stalled(address: &Address, peer: &Peer, has_stirred: &Cell<bool>) {
    let mut silence = Duration::ZERO;
    let mut failed_checks = 0;
    while failed_checks < FAILED_CHECKS {
        sleep(TICK).await;
        silence += TICK;
        if peer.is_lost() {
            return;
        }
        if silence >= PATIENCE && !has_stirred.get() {
            silence = Duration::ZERO;
            match timeout(PATIENCE, may_be_working(address, peer)).await {
                // A server that refuses one more connection is there all the same.
                Ok(Ok(true) | Err(mysql_async::Error::Server(_))) => failed_checks = 0,
                _ => failed_checks += 1,
            }
        }
        if has_stirred.take() {
            silence = Duration::ZERO;
            failed_checks = 0;
        }
    }
    let _ = timeout(PATIENCE, end_sessions(address, &address.peers.give_up())).await;
}

async fn may_be_working(address: &Address, peer: &Peer) -> mysql_async::Result<bool> {
    let mut other = connect(address).await?;
    let mut may_be_working = true;
    if peer.is_on(&server_name(&mut other).await?) {
        // Even without any grant, the list shows the sessions of the same account.
        let sessions: Vec<Row> = other.query(tagged("SHOW PROCESSLIST")).await?;
        let listed = sessions.iter().find(|row| text(row, "Id") == Some(peer.id.to_string()));
        may_be_working = listed.is_some_and(|row| {
            let state = text(row, "State").unwrap_or_default();
            let is_idle =
                text(row, "Command").as_deref() == Some("Sleep") && !RECEIVING.contains(&state.as_str());
            !is_idle && !SENDING.contains(&state.as_str())
        });
    }
    other.disconnect().await?;
    Ok(may_be_working)
}

/// Ends the peer's running statement. A proxy may have given its session to another client, so there the statement must
/// be seen to be this command's. A load balancer may lead to another server, where the id is someone else's.
async fn end_statement(other: &mut Conn, peer: &Peer) -> mysql_async::Result<()> {
    let id = peer.id_behind_proxy.get().copied().unwrap_or(peer.id.into());
    let is_listed = peer.server.lock().is_some();
    if peer.id_behind_proxy.get().is_some() {
        let sessions: Vec<Row> = other.query(tagged("SHOW PROCESSLIST")).await?;
        let is_own = |row: &Row| text(row, "Info").is_some_and(|sql| sql.contains(RunTag::now().tag));
        if !sessions.iter().any(|row| text(row, "Id") == Some(id.to_string()) && is_own(row)) {
            return Ok(());
        }
    } else if is_listed && !peer.is_on(&server_name(other).await?) {
        return Ok(());
    }
    other.query_drop(tagged(&format!("KILL QUERY {id}"))).await
}

fn text(row: &Row, column: &str) -> Option<String> {
    row.get_opt::<String, _>(column)?.ok()
}

/// Kills the lost sessions. The server has not noticed the loss, and would keep their locks for hours.
async fn end_sessions(address: &Address, peers: &[Arc<Peer>]) -> mysql_async::Result<()> {
    let mut other = connect(address).await?;
    let server = server_name(&mut other).await?;
    let uptime: Option<(String, u64)> = other.query_first(tagged("SHOW GLOBAL STATUS LIKE 'Uptime'")).await?;
    let uptime = Duration::from_secs(uptime.map_or(0, |(_, seconds)| seconds + 1));
    // After a restart, the ids are those of other sessions.
    for peer in peers.iter().filter(|peer| peer.is_on(&server) && peer.opened.elapsed() <= uptime) {
        // The session may have ended already.
        let _ = other.query_drop(tagged(&format!("KILL {}", peer.id))).await;
    }
    other.disconnect().await
}

async fn server_name(connection: &mut Conn) -> mysql_async::Result<String> {
    Ok(connection.query_first(tagged(&format!("SELECT {SERVER_NAME}"))).await?.unwrap_or_default())
}
