//! What each kind of server provides: a blocking connection, and answers to the questions that differ.

use std::ops::Deref;

use super::probe::Probes;
use super::{
    Altering, ColumnChange, Definition, Dialect, Expected, Health, Introspection, ObjectName, Partition,
    Query, Receiver, Session, Sql, Table, TableState, Usage, Work,
};
use crate::error::{ErrorKind, Result};
use crate::model::{ColumnType, Rows, Value};

pub type Visit<'a> = &'a mut dyn FnMut(&[Value]) -> Result<()>;
pub type Canceller = Box<dyn Fn() + Send + Sync>;
pub type Connector = Box<dyn Fn() -> Result<Box<dyn Connection>> + Send + Sync>;

/// One blocking connection. Outside `begin` and `commit`, each call commits by itself. A call that
/// could not get a lock fails as `Busy` and has changed nothing. Any server warning is an error.
pub trait Connection: Send {
    /// Returns the number of rows changed.
    fn execute(&mut self, sql: &str) -> Result<u64>;
    fn query(&mut self, query: &Query, visit: Visit) -> Result<()>;
    /// Streams the result of a user's query. Any other statement is `Invalid`, and is not run.
    fn fetch(&mut self, sql: &str, receiver: &mut dyn Receiver) -> Result<()>;
    /// Inserts the rows by the dialect's `bulk_load` statement. Returns how many the server took.
    fn load(&mut self, statement: &str, table: &Table, rows: &Rows) -> Result<u64>;
    fn begin(&mut self) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn rollback(&mut self) -> Result<()>;
    /// Ends this connection's running call from another thread.
    fn canceller(&self) -> Canceller;
}

/// The questions that each kind of server answers in its own way.
pub trait Backend: Dialect {
    /// The server's product and version.
    fn server(&self, session: &mut Session) -> Result<String>;
    /// Whether `describe` would find the table. It asks the catalogue far less.
    fn has_table(&self, session: &mut Session, table: &str) -> Result<bool>;
    /// Reads a table from the catalogue, and gives None if there is no such table. Where all `expected` partitions are
    /// there, no others need be listed, since that takes longer as history grows.
    fn describe(
        &self,
        session: &mut Session,
        table: &str,
        expected: Option<&Expected>,
    ) -> Result<Option<TableState>>;
    /// All of a table's range partitions in order, including those that an interval has made. `state` is the table's
    /// whole description.
    fn all_partitions(
        &self,
        _session: &mut Session,
        _table: &str,
        state: &TableState,
    ) -> Result<Vec<Partition>> {
        Ok(state.partitions.clone())
    }
    /// The names of the schema's tables, sorted and spelled as the catalogue has them. Views are left out.
    fn tables(&self, session: &mut Session) -> Result<Vec<String>>;
    /// The names of the tables that start with `prefix`, in lower case.
    fn tables_starting(&self, session: &mut Session, prefix: &str) -> Result<Vec<String>>;
    /// The columns of a table or a view that hold instants, which a session shows in its own zone. It is asked only of
    /// a server that does not know the warehouse's zone.
    fn instant_columns(
        &self,
        _session: &mut Session,
        _schema: Option<&str>,
        _table: &str,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// The schema that holds the warehouse's tables, however the login has chosen it.
    fn home(&self, session: &mut Session) -> Result<String>;
    /// The names in a schema that may stand for a stored routine.
    fn routines(&self, session: &mut Session, schema: Option<&str>) -> Result<Vec<String>>;
    /// The definition of a view, a routine or a synonym. None for a table, and for a name that the server does not
    /// know.
    fn definition(
        &self,
        session: &mut Session,
        object: &ObjectName,
        usage: Usage,
    ) -> Result<Option<Definition>>;
    /// The tables whose rows a DELETE from this one deletes or changes too.
    fn cascades(&self, session: &mut Session, table: &str) -> Result<Vec<String>>;
    /// What each letter counts for when texts of this collation are compared. A letter that the collation cannot hold
    /// gives None.
    fn weights(
        &self,
        _session: &mut Session,
        _collation: &str,
        letters: &[char],
    ) -> Result<Vec<Option<String>>> {
        Ok(letters.iter().map(|letter| Some(letter.to_string())).collect())
    }
    /// Whether the collation ignores spaces at the end.
    fn pads(&self, _session: &mut Session, _collation: &str) -> Result<bool> {
        Ok(false)
    }
    /// The statements that change a table's columns and leave it fit for an exchange. A load needs them to upgrade its
    /// journal.
    fn alter_columns(&self, session: &mut Session, table: &str, changes: &[ColumnChange])
    -> Result<Vec<Sql>>;

    /// Takes the writer lock of the warehouse whose journal has this `control` table, if it is free.
    fn try_lock<'a>(&self, session: &mut Session<'a>, control: &str) -> Result<Option<WriterLock<'a>>>;
    /// The most connections that the server gives the account, if it has said so.
    fn connection_limit(&self) -> Option<usize>;
    /// The grants and server settings that would stop a load, each with its remedy.
    fn preflight(&self, session: &mut Session) -> Result<Vec<String>>;
    /// The other sessions that may be holding a lock on one of the tables. The list is empty where the account's grants
    /// hide them.
    fn blockers(&self, session: &mut Session, tables: &[&str]) -> Vec<String>;
    /// The other sessions that may be holding the writer lock.
    fn lock_holders(&self, session: &mut Session, control: &str) -> Vec<String> {
        self.blockers(session, &[control])
    }
    /// What the server has done for the session since it began. Asking must add nothing to that.
    fn work(&self, session: &mut Session) -> Result<Work>;
    /// What the operator could change on the server for a better run.
    fn advice(&self) -> Vec<String>;

    /// The facet that `doctor` and `report` use. No load needs any of the four facets.
    fn health(&self) -> Option<&dyn Health> {
        None
    }
    /// The facet that `import` uses.
    fn introspection(&self) -> Option<&dyn Introspection> {
        None
    }
    /// The facet that `migrate` uses.
    fn altering(&self) -> Option<&dyn Altering> {
        None
    }
    /// The facet that `selftest` uses.
    fn probes(&self) -> Option<&dyn Probes> {
        None
    }
}

/// The back end of the server that a `Database` talks to.
pub struct Server(pub(super) Option<Box<dyn Backend>>);

impl Deref for Server {
    type Target = dyn Backend;

    /// Only `Database::absent` has no back end. It gives no session either, so nothing has SQL to render for it.
    fn deref(&self) -> &Self::Target {
        self.0.as_deref().expect("a command that has no server renders no SQL")
    }
}

/// The lock that lets only one command write to a warehouse. The session that runs the DDL holds it, so once a dead
/// client's lock is free, that client's DDL has ended too.
pub struct WriterLock<'a> {
    pub release: Option<Sql>,
    /// A second session, which holds its part of the lock until it is dropped.
    pub _holder: Option<Session<'a>>,
}

impl<'a> WriterLock<'a> {
    /// Locks the row of the `control` table in a session of its own. Fails as `Busy` if another has it.
    pub(super) fn on_row(session: &Session<'a>, control: &str) -> Result<Self> {
        let mut holder = session.database.session()?;
        holder.begin_until_dropped()?;
        let sql = format!("SELECT 1 FROM {} FOR UPDATE NOWAIT", session.dialect().table(control));
        holder.query_anyway(&Query::new(sql, vec![ColumnType::Int]), &mut |_| Ok(()))?;
        Ok(Self { release: None, _holder: Some(holder) })
    }

    /// Gives None if the attempt found the lock taken.
    pub(super) fn if_free(attempt: Result<Self>) -> Result<Option<Self>> {
        match attempt {
            Err(error) if error.kind == ErrorKind::Busy => Ok(None),
            taken => taken.map(Some),
        }
    }

    pub fn release(self, session: &mut Session) {
        if let Some(sql) = &self.release {
            // If this fails the session is closed, which frees the lock as well.
            let _ = session.execute_anyway(sql);
        }
    }
}
