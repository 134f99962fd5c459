//! Connections, a pool of them, and patience with locks.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backend::{Connector, Server};
use super::readers::TransactionList;
use super::{
    Backend, Canceller, Connection, Dialect, KnownReaders, Pool, Query, Receiver, Sql, Table, TableLock,
    TableState, Visit, Work,
};
use crate::error::{Error, ErrorKind, Result, Symptom};
use crate::interrupt::Interrupt;
use crate::model::{ColumnType, Rows, Strategy, Value, Zone};

/// The pause between two tries for a lock, which lets the readers who queued behind the last try get through. It
/// doubles with each try.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const INTERRUPT_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Settings {
    /// The total wait for any one lock.
    pub lock_wait: Duration,
    pub interrupt: Interrupt,
    pub schema: Option<String>,
    pub strategy: Strategy,
    /// The time zone of the business day, in which columns that hold instants are read and written.
    pub zone: Zone,
    /// Whether the server's work counters are read.
    pub metered: bool,
}

/// A connection, and what has been counted on it.
struct Pooled {
    connection: Box<dyn Connection>,
    canceller: Arc<Canceller>,
    rows_changed: u64,
    work: Option<Work>,
    /// Whether `work` is up to date, because nothing has been sent since it was read.
    is_counted: bool,
}

impl From<Box<dyn Connection>> for Pooled {
    fn from(connection: Box<dyn Connection>) -> Self {
        let canceller = connection.canceller().into();
        Self { connection, canceller, rows_changed: 0, work: None, is_counted: false }
    }
}

pub struct Database {
    pub backend: Server,
    pub settings: Settings,
    pub pool: Arc<Pool>,
    pub known_readers: Mutex<KnownReaders>,
    pub(super) transaction_list: Mutex<TransactionList>,
    connector: Connector,
    idle: Mutex<Vec<Pooled>>,
    work: Mutex<Work>,
    cancellers: Mutex<Vec<Weak<Canceller>>>,
}

impl Database {
    pub fn new(
        backend: Box<dyn Backend>,
        first: Box<dyn Connection>,
        connector: Connector,
        settings: Settings,
    ) -> Self {
        let first = Pooled::from(first);
        Self {
            pool: Pool::new(backend.connection_limit(), settings.strategy.connections),
            backend: Server(Some(backend)),
            connector,
            cancellers: Mutex::new(vec![Arc::downgrade(&first.canceller)]),
            idle: Mutex::new(vec![first]),
            ..Self::absent(settings)
        }
    }

    /// Stands in where no server is named, as for `run --check`. It gives no session, and has no dialect.
    pub fn absent(settings: Settings) -> Self {
        let refuse =
            || Err(Error::invalid("this needs the warehouse's server").with_remedy("name it with --url"));
        Self {
            backend: Server(None),
            pool: Pool::new(None, None),
            settings,
            known_readers: Mutex::default(),
            transaction_list: Mutex::default(),
            connector: Box::new(refuse),
            idle: Mutex::default(),
            work: Mutex::default(),
            cancellers: Mutex::default(),
        }
    }

    /// A command calls this at its start, since snapshots and replicas come and go between commands.
    pub fn forget_readers(&self) {
        *self.known_readers.lock() = KnownReaders::default();
    }

    pub fn dialect(&self) -> &dyn Dialect {
        &*self.backend
    }

    pub fn session(&self) -> Result<Session<'_>> {
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let connection = (self.connector)().inspect_err(|error| {
                    if error.shows(Symptom::TooManyConnections) {
                        self.pool.shrink(self.cancellers.lock().iter().filter_map(Weak::upgrade).count());
                    }
                })?;
                let connection = Pooled::from(connection);
                let mut cancellers = self.cancellers.lock();
                cancellers.retain(|canceller| canceller.strong_count() > 0);
                cancellers.push(Arc::downgrade(&connection.canceller));
                connection
            }
        };
        let mut session = self.session_on(connection);
        if session.pooled().work.is_none() {
            session.work()?;
        }
        Ok(session)
    }

    fn session_on(&self, connection: Pooled) -> Session<'_> {
        Session {
            database: self,
            connection: Some(connection),
            reusable: true,
            release: Vec::new(),
            lock_wait: Duration::ZERO,
        }
    }

    /// The work of all connections so far, if it is metered. No session may be open.
    pub fn work(&self) -> Result<Option<Work>> {
        let idle = std::mem::take(&mut *self.idle.lock());
        idle.into_iter().try_for_each(|connection| self.session_on(connection).work().map(drop))?;
        Ok(self.settings.metered.then(|| *self.work.lock()))
    }

    /// Closes the pooled connections, since after one connection is lost the others may be too.
    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }

    /// Ends every running statement.
    pub fn cancel(&self) {
        self.cancellers.lock().iter().filter_map(Weak::upgrade).for_each(|cancel| cancel());
    }
}

/// A connection from the pool. It goes back there unless something failed on it.
pub struct Session<'a> {
    pub database: &'a Database,
    connection: Option<Pooled>,
    reusable: bool,
    /// The statements that run when the session is dropped.
    release: Vec<Sql>,
    /// The time lost so far to locks that were not free.
    pub lock_wait: Duration,
}

impl<'a> Session<'a> {
    pub fn dialect(&self) -> &'a dyn Dialect {
        self.database.dialect()
    }

    fn pooled(&mut self) -> &mut Pooled {
        self.connection.as_mut().expect("present until the session is dropped")
    }

    /// The connection's work so far, if that is metered.
    pub fn work(&mut self) -> Result<Option<Work>> {
        let database = self.database;
        if database.settings.metered && !self.pooled().is_counted {
            let work = database.backend.work(self)?;
            let pooled = self.pooled();
            // Opening a connection does not count, since how many are opened depends on timing.
            *database.work.lock() += work - pooled.work.unwrap_or(work);
            pooled.work = Some(work);
            pooled.is_counted = true;
        }
        Ok(self.pooled().work)
    }

    /// The rows that the connection's statements have said they changed.
    pub fn rows_changed(&mut self) -> u64 {
        self.pooled().rows_changed
    }

    fn change(&mut self, call: impl FnOnce(&mut dyn Connection) -> Result<u64>) -> Result<u64> {
        self.call(call).inspect(|rows| self.pooled().rows_changed += rows)
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.pooled().is_counted = false;
        let result = call(self.pooled().connection.as_mut());
        self.reusable &= result.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Busy);
        result
    }

    /// Tries again while the call is `Busy`, for as long as the settings allow.
    pub fn patiently<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let Settings { lock_wait, interrupt, .. } = &self.database.settings;
        let start = Instant::now();
        let waited_before = self.lock_wait;
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt(self) {
                Err(error) if error.kind == ErrorKind::Busy => {
                    self.lock_wait = waited_before + start.elapsed();
                    let Some(left) = lock_wait.checked_sub(start.elapsed()) else { return Err(error) };
                    interrupt.sleep(pause.min(left))?;
                    pause = LONGEST_PAUSE.min(pause * 2);
                    self.lock_wait = waited_before + start.elapsed();
                }
                result => return result,
            }
        }
    }

    pub fn execute(&mut self, sql: &str) -> Result<u64> {
        self.patiently(|session| session.execute_anyway(sql))
    }

    /// Tries the statement once, and does not wait for a lock between tries as `execute` does.
    pub fn execute_anyway(&mut self, sql: &str) -> Result<u64> {
        self.change(|connection| connection.execute(sql))
    }

    pub fn query(&mut self, query: &Query, mut visit: impl FnMut(&[Value]) -> Result<()>) -> Result<()> {
        self.patiently(|session| session.query_anyway(query, &mut visit))
    }

    /// Tries the query once.
    pub fn query_anyway(&mut self, query: &Query, visit: Visit) -> Result<()> {
        if !query.types.contains(&ColumnType::DayNumber) {
            return self.call(|connection| connection.query(query, visit));
        }
        let stored =
            |kind: &ColumnType| if *kind == ColumnType::DayNumber { ColumnType::Bigint } else { *kind };
        let as_numbers = Query { types: query.types.iter().map(stored).collect(), ..query.clone() };
        self.query_anyway(&as_numbers, &mut |row| {
            let values = row.iter().zip(&query.types).map(|pair| match pair {
                (Value::Int(number), ColumnType::DayNumber) => Value::of_day_number(*number),
                (value, _) => *value,
            });
            visit(&values.collect::<Vec<_>>())
        })
    }

    /// Reads the whole result, and turns each row into a `T`. A row that `read` cannot make sense of is an error.
    pub fn collect<T>(&mut self, query: &Query, read: impl Fn(&[Value]) -> Option<T>) -> Result<Vec<T>> {
        // A warning that asks for another try comes only after the rows, so each try starts with an empty list.
        self.patiently(|session| {
            let mut rows = Vec::new();
            session.query_anyway(query, &mut |row| {
                let unexpected = || Error::failed(format!("unexpected row {row:?} from {}", query.sql));
                rows.push(read(row).ok_or_else(unexpected)?);
                Ok(())
            })?;
            Ok(rows)
        })
    }

    /// The integer in the first row, if there is one.
    pub fn integer(&mut self, query: &Query) -> Result<Option<i64>> {
        Ok(self.collect(query, |row| Some(row[0].as_int()))?.into_iter().next().flatten())
    }

    /// The text in each row's first column.
    pub fn texts(&mut self, query: &Query) -> Result<Vec<String>> {
        self.collect(query, |row| row[0].as_text().map(str::to_owned))
    }

    pub fn load(&mut self, table: &Table, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let stored = table.columns.iter().any(|column| column.kind == ColumnType::DayNumber).then(|| {
            let mut stored = Rows::default();
            for row in rows.iter() {
                stored.push(row.zip(&table.columns).map(|(value, column)| value.stored_as(column.kind)));
            }
            stored
        });
        let rows = stored.as_ref().unwrap_or(rows);
        let sql = self.dialect().bulk_load(table);
        let taken =
            self.patiently(|session| session.change(|connection| connection.load(&sql, table, rows)))?;
        if taken != rows.len() as u64 {
            return Err(Error::failed(format!(
                "{} rows were sent to {}, but it took {taken}",
                rows.len(),
                table.name
            )));
        }
        Ok(())
    }

    /// Loads any number of rows, a chunk at a time. Returns their count.
    pub fn load_all<'v>(
        &mut self,
        table: &Table,
        rows: impl Iterator<Item = impl IntoIterator<Item = Value<'v>>>,
    ) -> Result<u64> {
        let mut chunk = Rows::default();
        let mut count = 0;
        for row in rows {
            chunk.push(row);
            count += 1;
            if chunk.is_full() {
                self.database.settings.interrupt.check()?;
                self.load(table, &std::mem::take(&mut chunk))?;
            }
        }
        self.load(table, &chunk)?;
        Ok(count)
    }

    /// Commits all of `work` or none of it.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.call(|connection| connection.begin())?;
        let result = work(self).and_then(|value| self.call(|connection| connection.commit()).map(|()| value));
        if result.is_err() {
            // The first error says more; and the server rolls back by itself when the connection closes.
            let _ = self.call(|connection| connection.rollback());
        }
        result
    }

    /// Starts a transaction that is never committed. It ends when the session is dropped, and so closed.
    pub fn begin_until_dropped(&mut self) -> Result<()> {
        self.reusable = false;
        self.call(|connection| connection.begin())
    }

    /// Starts such a transaction for a user's query. Whatever this changes in the session ends with the session.
    pub fn begin_for_user(&mut self, is_read_only: bool) -> Result<()> {
        self.begin_until_dropped()?;
        let statements = self.dialect().user_session(self.database.settings.lock_wait, is_read_only);
        statements.iter().try_for_each(|sql| self.execute_anyway(sql).map(drop))
    }

    /// Runs a user's query. It is tried only once, since some rows may have been handed over already. A request to stop
    /// cancels it.
    pub fn fetch(&mut self, sql: &str, receiver: &mut dyn Receiver) -> Result<()> {
        let interrupt = &self.database.settings.interrupt;
        let cancel = self.pooled().canceller.clone();
        std::thread::scope(|scope| {
            let (_running, ended) = crossbeam_channel::bounded::<()>(0);
            scope.spawn(move || {
                while ended.recv_timeout(INTERRUPT_POLL).is_err_and(|error| error.is_timeout()) {
                    if interrupt.requested() {
                        cancel();
                    }
                }
            });
            self.call(|connection| connection.fetch(sql, receiver))
        })
    }

    pub fn commit(&mut self) -> Result<()> {
        self.call(|connection| connection.commit())
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.call(|connection| connection.rollback())
    }

    /// Tries once to take a lock that lasts until the session is dropped.
    pub fn hold(mut self, hold: &TableLock) -> Result<Self> {
        self.release = hold.release.clone();
        hold.take.iter().try_for_each(|sql| self.execute_anyway(sql).map(drop))?;
        Ok(self)
    }

    /// Fails if the server has ended the session, and with it the session's locks.
    pub fn ping(&mut self) -> Result<()> {
        self.integer(&Query::new("SELECT 1 FROM dual", vec![ColumnType::Int])).map(drop)
    }

    pub fn has_table(&mut self, table: &str) -> Result<bool> {
        self.database.backend.has_table(self, table)
    }

    pub fn describe(&mut self, table: &str) -> Result<Option<TableState>> {
        self.database.backend.describe(self, table, None)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        for release in std::mem::take(&mut self.release) {
            self.reusable &= self.execute_anyway(&release).is_ok();
        }
        if self.reusable {
            self.database.idle.lock().extend(self.connection.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::oracle::from_server;

    #[test]
    fn only_a_limit_on_connections_makes_them_scarce() {
        let is_short_after = |code| {
            let refuse = move || Err(from_server(code, "").showing(Symptom::NoConnection));
            let database = Database { connector: Box::new(refuse), ..Database::absent(Settings::default()) };
            assert!(database.session().is_err());
            database.pool.for_thread().is_none()
        };
        assert_eq!([2391, 12_541, 1033].map(is_short_after), [true, false, false]);
    }
}
