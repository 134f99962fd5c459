//! One connection through the `oracle` crate, which loads Oracle's client library when first used.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::NaiveDateTime;
use oracle::sql_type::OracleType;
use oracle::{Batch, Connector, SqlValue};

use super::address::Address;
use super::errors::from_driver;
use crate::db::{Canceller, Connection, Query, Receiver, Role, RunTag, Table, Visit};
use crate::error::{Error, Result};
use crate::model::{ColumnType, Rows, Value};

/// The number of rows in one round trip. Buffers are this many times the widest value.
const INSERT_ARRAY: usize = 5000;
const FETCH_ARRAY: RangeInclusive<u32> = 500..=5000;
const FETCH_BYTES: u32 = 8 << 20;
/// Every bound name gets this one size, so that a query keeps one cursor on the server.
const NAME_UNITS: u32 = 256;
const LEAST_RELEASE: i32 = 19;
const CREATED_WITH_ERRORS: i32 = 24_344;

struct Link {
    connection: oracle::Connection,
    /// A break that is sent between calls would cancel the next one, which may be cleaning up.
    in_call: AtomicBool,
}

pub struct OracleConnection {
    link: Arc<Link>,
    in_transaction: bool,
    named_run: std::cell::Cell<Option<i64>>,
    /// The letters that the database is known to keep. None if it keeps them all.
    kept_letters: Option<HashSet<char>>,
}

impl OracleConnection {
    pub fn open(Address { user, password, connect_string }: &Address) -> Result<Self> {
        let mut connector = Connector::new(user, password, connect_string);
        let connection = connector.external_auth(password.is_empty()).connect().map_err(|error| {
            let user = if user.is_empty() { String::new() } else { format!(" as {user}") };
            from_driver(error).during(format_args!("cannot connect to {connect_string}{user}"))
        })?;
        connection.set_module("flatload").map_err(from_driver)?;
        connection.set_client_identifier(RunTag::now().tag).map_err(from_driver)?;
        let sql = "SELECT value FROM nls_database_parameters WHERE parameter = 'NLS_CHARACTERSET'";
        let character_set: String = connection.query_row_as(sql, &[]).map_err(from_driver)?;
        Ok(Self {
            link: Arc::new(Link { connection, in_call: AtomicBool::new(false) }),
            in_transaction: false,
            named_run: None.into(),
            kept_letters: (character_set != "AL32UTF8").then(HashSet::new),
        })
    }

    pub fn require_recent(&self) -> Result<()> {
        let (version, _) = self.call(oracle::Connection::server_version)?;
        if version.major() >= LEAST_RELEASE {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the server is Oracle {version}, but a warehouse needs Oracle {LEAST_RELEASE}c or later"
        )))
    }

    /// A comment that changes would give each run's statements a SQL_ID and cursors of their own. So the session
    /// carries the tag, which goes to the server with the next statement and leaves its text alone.
    fn name_the_run(&self) -> oracle::Result<()> {
        let Some(run_id) = RunTag::now().run_id else { return Ok(()) };
        if self.named_run.replace(Some(run_id)) == Some(run_id) {
            return Ok(());
        }
        self.link.connection.set_action(&format!("run_id={run_id}"))
    }

    fn call<T>(&self, call: impl FnOnce(&oracle::Connection) -> oracle::Result<T>) -> Result<T> {
        self.link.in_call.store(true, Ordering::SeqCst);
        let result = self.name_the_run().and_then(|()| call(&self.link.connection));
        self.link.in_call.store(false, Ordering::SeqCst);
        result.map_err(from_driver)
    }

    /// Outside a transaction, commits all that `change` did, or none of it.
    fn change<T>(&self, change: impl FnOnce(&oracle::Connection) -> oracle::Result<T>) -> Result<T> {
        self.call(|connection| match change(connection) {
            result if self.in_transaction => result,
            Ok(value) => connection.commit().map(|()| value),
            Err(error) => {
                // The first error says more.
                let _ = connection.rollback();
                Err(error)
            }
        })
    }

    /// A database that is not in Unicode silently stores a stand-in for a letter that it lacks. In the
    /// journal that will do, or a row that is only rejected would refuse its day.
    fn refuse_lost_letters(&mut self, table: &Table, rows: &Rows) -> Result<()> {
        let Some(kept) = &mut self.kept_letters else { return Ok(()) };
        if table.role == Role::Journal {
            return Ok(());
        }
        let letters = rows.iter().flatten().filter_map(Value::as_text).flat_map(str::chars);
        for letter in letters.filter(|letter| !letter.is_ascii()) {
            if kept.contains(&letter) {
                continue;
            }
            let sent = letter.to_string();
            let bind = (&sent, &OracleType::Varchar2(4));
            let stored: String = self
                .link
                .connection
                .query_row_as("SELECT :1 || '' FROM dual", &[&bind])
                .map_err(from_driver)?;
            if stored != sent {
                return Err(Error::refused(format!(
                    "a value for {} holds {letter:?}, which the database's character set lacks",
                    table.name
                )));
            }
            kept.insert(letter);
        }
        Ok(())
    }
}

/// Left to itself the driver would bind text as NVARCHAR2 and days as TIMESTAMP.
fn bind_types(table: &Table, rows: &Rows) -> Vec<OracleType> {
    let mut widest = vec![1; table.columns.len()];
    for (position, value) in rows.iter().flat_map(Iterator::enumerate) {
        widest[position] = widest[position].max(value.as_text().map_or(0, str::len));
    }
    let types = table.columns.iter().zip(widest).map(|(column, bytes)| match column.kind {
        ColumnType::Int | ColumnType::Bigint | ColumnType::Bool | ColumnType::DayNumber => OracleType::Int64,
        // A decimal is sent as text, and so never passes through a double.
        ColumnType::Decimal { .. } => OracleType::Number(0, 0),
        ColumnType::Double => OracleType::BinaryDouble,
        ColumnType::Varchar(_) => OracleType::Varchar2(text_units(bytes)),
        ColumnType::LongText => OracleType::Long,
        ColumnType::Date => OracleType::Date,
        ColumnType::Timestamp => OracleType::Timestamp(6),
    });
    types.collect()
}

/// The driver reserves four bytes for each unit, and also gives the server that as the limit in the
/// database's character set, where a text may be longer. So there is room to spare, but not past 4,000
/// bytes, above which a buffer counts as a LONG.
fn text_units(bytes: usize) -> u32 {
    bytes.div_ceil(2).min(1000).max(bytes.div_ceil(4)).try_into().unwrap_or(u32::MAX)
}

fn insert(
    connection: &oracle::Connection,
    sql: &str,
    types: &[OracleType],
    rows: &Rows,
) -> oracle::Result<u64> {
    // The batch has one slot to spare, since a full one would send itself before its rows could be counted.
    let mut batch = connection.batch(sql, rows.len().min(INSERT_ARRAY) + 1).with_row_counts().build()?;
    (1..).zip(types).try_for_each(|(position, kind): (usize, _)| batch.set_type(position, kind))?;
    let mut taken = 0;
    for (count, row) in (1..).zip(rows.iter()) {
        for (position, (value, kind)) in (1..).zip(row.zip(types)) {
            bind(&mut batch, position, value, kind)?;
        }
        batch.append_row(&[])?;
        if count % INSERT_ARRAY == 0 || count == rows.len() {
            batch.execute()?;
            taken += batch.row_counts()?.iter().sum::<u64>();
        }
    }
    Ok(taken)
}

fn bind(batch: &mut Batch, position: usize, value: Value, kind: &OracleType) -> oracle::Result<()> {
    match value {
        Value::Null => batch.set(position, kind),
        Value::Int(number) => batch.set(position, &number),
        Value::Decimal { .. } => batch.set(position, &value.to_string()),
        Value::Double(number) => batch.set(position, &number),
        Value::Text(text) => batch.set(position, &text),
        Value::Date(day) => batch.set(position, &day),
        Value::Timestamp(moment) => batch.set(position, &moment),
    }
}

/// As many rows as fit the buffers. A LOB or a LONG has no known width, and so gets the fewest.
fn fetch_array(types: &[ColumnType]) -> u32 {
    let width = |kind: &ColumnType| match kind {
        ColumnType::LongText => u64::from(FETCH_BYTES),
        ColumnType::Varchar(length) => u64::from(*length) * 4,
        _ => 200,
    };
    let rows = u64::from(FETCH_BYTES) / types.iter().map(width).sum::<u64>().max(1);
    u32::try_from(rows).unwrap_or(u32::MAX).clamp(*FETCH_ARRAY.start(), *FETCH_ARRAY.end())
}

/// A fetched value, which owns its text.
enum Cell {
    Ready(Value<'static>),
    Plain(String),
}

fn fetch(value: &SqlValue, kind: ColumnType) -> oracle::Result<Cell> {
    Ok(match kind {
        _ if value.is_null()? => Cell::Ready(Value::Null),
        ColumnType::Double => Cell::Ready(Value::Double(value.get()?)),
        ColumnType::Date => Cell::Ready(Value::Date(value.get::<NaiveDateTime>()?.date())),
        ColumnType::Timestamp => Cell::Ready(Value::Timestamp(value.get()?)),
        _ => Cell::Plain(value.get()?),
    })
}

fn visit_row(cells: &[Cell], query: &Query, visit: Visit) -> Result<()> {
    let values = cells.iter().zip(&query.types).map(|(cell, &kind)| match cell {
        Cell::Ready(value) => Ok(*value),
        Cell::Plain(text) => Value::from_plain(text, kind)
            .ok_or_else(|| Error::invalid(format!("{text:?} is no {kind} in: {}", query.sql))),
    });
    visit(&values.collect::<Result<Vec<_>>>()?)
}

impl Connection for OracleConnection {
    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.change(|connection| {
            let statement = connection.execute(sql, &[])?;
            // Other warnings tell of NULLs in an aggregate or of an ageing password, and lose nothing.
            match connection.last_warning() {
                Some(warning) if warning.oci_code() == Some(CREATED_WITH_ERRORS) => Err(warning),
                _ if statement.is_dml() => statement.row_count(),
                _ => Ok(0),
            }
        })
    }

    fn query(&mut self, query: &Query, visit: Visit) -> Result<()> {
        self.call(|connection| {
            let mut statement =
                connection.statement(&query.sql).fetch_array_size(fetch_array(&query.types)).build()?;
            for (position, text) in (1_usize..).zip(&query.binds) {
                statement.bind(position, &(text, &OracleType::Varchar2(NAME_UNITS)))?;
            }
            for row in statement.query(&[])? {
                let row = row?;
                let cells =
                    row.sql_values().iter().zip(&query.types).map(|(value, &kind)| fetch(value, kind));
                if let Err(error) = visit_row(&cells.collect::<oracle::Result<Vec<_>>>()?, query, visit) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })?
    }

    fn fetch(&mut self, sql: &str, receiver: &mut dyn Receiver) -> Result<()> {
        self.call(|connection| Ok(super::fetch::fetch(connection, sql, receiver)))?
    }

    fn load(&mut self, statement: &str, table: &Table, rows: &Rows) -> Result<u64> {
        self.refuse_lost_letters(table, rows)?;
        self.change(|connection| insert(connection, statement, &bind_types(table, rows), rows))
    }

    fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.call(oracle::Connection::commit)
    }

    fn rollback(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.call(oracle::Connection::rollback)
    }

    /// It holds the connection weakly, so that dropping a session still closes it and frees its locks.
    fn canceller(&self) -> Canceller {
        let link = Arc::downgrade(&self.link);
        Box::new(move || {
            if let Some(link) = link.upgrade().filter(|link| link.in_call.load(Ordering::SeqCst)) {
                // If this fails, the statement merely runs to its end.
                let _ = link.connection.break_execution();
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_rows_are_fetched_by_thousands() {
        use ColumnType::{Bigint, LongText, Varchar};
        let rows = [[Bigint, Varchar(30)], [Bigint, Varchar(1000)], [Bigint, LongText]];
        assert_eq!(rows.map(|types| fetch_array(&types)), [5000, 1997, 500]);
    }

    #[test]
    fn a_text_buffer_passes_4000_bytes_only_when_its_text_does() {
        assert_eq!([1, 60, 2001, 4000, 4001].map(|bytes| text_units(bytes) * 4), [4, 120, 4000, 4000, 4004]);
    }
}
