//! One connection through `mysql_async`, made to block.

use std::fmt::Write;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use tokio::runtime::Runtime;

use super::address::Address;
use super::errors::{HARMLESS, from_driver, from_server, from_warning};
use super::{Mysql, Product, fetch, tls};
use crate::db::{Canceller, Connection, Dialect, Query, Receiver, RunTag, Table, Visit};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Rows, Value};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Within any sensible `max_allowed_packet`.
const PACKET: usize = 256 * 1024;
/// The note in which MySQL shows the query after every EXPLAIN.
const EXPLAINED: u32 = 1003;
/// MySQL warns when a TIMESTAMP is compared with a moment that it cannot hold, and then compares rightly.
const OUT_OF_REACH: u32 = 1292;

/// The comment goes first, since the process list cuts a statement short, and a user's query may end in a comment.
pub(super) fn tagged(sql: &str) -> String {
    format!("/* flatload {} */ {sql}", RunTag::now())
}

fn connect(address: &Address) -> Result<(Runtime, Conn)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::failed(format!("cannot start the driver: {error}")))?;
    let attempt =
        runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, Conn::new(address.0.clone())).await });
    let connection = match attempt {
        Ok(result) => {
            result.map_err(|error| tls::explain(&error, &address.0).unwrap_or_else(|| from_driver(error)))
        }
        Err(_) => Err(Error::failed(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()))),
    };
    Ok((runtime, connection.map_err(|error| error.during(format!("cannot connect to {}", address.place())))?))
}

pub struct MysqlConnection {
    pub server: Mysql,
    max_packet: usize,
    address: Address,
    connection: Option<Conn>,
    runtime: Runtime,
}

impl MysqlConnection {
    pub fn open(address: &Address, lock_wait: Duration) -> Result<Self> {
        let mut opened = Self::open_bare(address)?;
        for setting in opened.server.session_settings(lock_wait) {
            opened.execute(&setting)?;
        }
        Ok(opened)
    }

    /// With the server's own settings.
    pub fn open_bare(address: &Address) -> Result<Self> {
        let (runtime, mut connection) = connect(address)?;
        let traits = connection.query_first(tagged("SELECT VERSION(), @@local_infile, @@max_allowed_packet"));
        let (version, local_infile, max_packet): (String, bool, usize) =
            runtime.block_on(traits).map_err(from_driver)?.unwrap_or_default();
        let engine = connection.query_first(tagged("SHOW VARIABLES LIKE 'innodb_version'"));
        let (_, engine): (String, String) =
            runtime.block_on(engine).map_err(from_driver)?.unwrap_or_default();
        let server = Mysql {
            product: Product::of(&version, &engine),
            local_infile_off: !local_infile,
            ..Mysql::default()
        };
        Ok(Self { server, max_packet, address: address.clone(), connection: Some(connection), runtime })
    }

    fn parts(&mut self) -> (&Runtime, &mut Conn) {
        (&self.runtime, self.connection.as_mut().expect("present until dropped"))
    }

    /// LOAD DATA LOCAL turns errors into warnings, and goes on with rows cut or dropped.
    fn fail_on_warning(&mut self, is_query: bool) -> Result<()> {
        let (runtime, connection) = self.parts();
        if connection.get_warnings() == 0 {
            return Ok(());
        }
        let warnings: Vec<(String, u32, String)> =
            runtime.block_on(connection.query(tagged("SHOW WARNINGS"))).map_err(from_driver)?;
        let is_harmless = |code: u32, message: &str| {
            code == EXPLAINED
                || HARMLESS.contains(&code)
                || is_query
                    && code == OUT_OF_REACH
                    && message.starts_with("Incorrect datetime value")
                    && message.contains("for column")
        };
        match warnings.iter().find(|(_, code, message)| !is_harmless(*code, message)) {
            Some((_, code, message)) => Err(from_warning(*code, message)),
            None if warnings.is_empty() => Err(from_warning(0, "")),
            None => Ok(()),
        }
    }

    fn load_data(&mut self, statement: &str, rows: &Rows) -> Result<u64> {
        let mut text = String::with_capacity(rows.size());
        // A column often has one date for many rows, and writing that takes longer than copying it.
        let mut last_day = (Value::Null, String::new());
        for row in rows.iter() {
            for value in row {
                if !matches!(value, Value::Date(_)) {
                    write_field(value, &mut text);
                    continue;
                }
                if last_day.0 != value {
                    last_day.0 = value;
                    last_day.1.clear();
                    write_field(value, &mut last_day.1);
                }
                text.push_str(&last_day.1);
            }
            text.pop();
            text.push('\n');
        }
        let bytes = Bytes::from(text);
        let packets =
            (0..bytes.len()).step_by(PACKET).map(move |at| Ok(bytes.slice(at..bytes.len().min(at + PACKET))));
        // Whatever file the server asks for, these rows are all that it gets.
        self.parts().1.set_infile_handler(async move { Ok(stream::iter(packets).boxed()) });
        self.execute(statement)
    }

    fn insert_rows(&mut self, head: &str, rows: &Rows) -> Result<u64> {
        let (mut sql, mut taken) = (head.to_owned(), 0);
        for (position, row) in rows.iter().enumerate() {
            sql.push('(');
            row.for_each(|value| sql += &(self.server.literal(value) + ","));
            sql.pop();
            sql.push_str("),");
            if position + 1 == rows.len() || sql.len() > self.max_packet / 4 {
                sql.pop();
                // After the first statement, starting over would double rows.
                let final_error =
                    |error: Error| if taken > 0 { Error { kind: ErrorKind::Failed, ..error } } else { error };
                taken += self.execute(&sql).map_err(final_error)?;
                sql.truncate(head.len());
            }
        }
        Ok(taken)
    }
}

/// A value and a tab, in LOAD DATA's default format.
fn write_field(value: Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("\\N"),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
        Value::Text(text) if !text.contains(['\\', '\t', '\n', '\0']) => out.push_str(text),
        Value::Text(text) => text.chars().for_each(|letter| match letter {
            '\\' => out.push_str("\\\\"),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            '\0' => out.push_str("\\0"),
            _ => out.push(letter),
        }),
        other => write!(out, "{other}").expect("writing to a String cannot fail"),
    }
    out.push('\t');
}

fn cell(row: &Row, position: usize) -> Option<&[u8]> {
    if let mysql_async::Value::Bytes(bytes) = row.as_ref(position)? { Some(bytes) } else { None }
}

impl Connection for MysqlConnection {
    fn execute(&mut self, sql: &str) -> Result<u64> {
        let (runtime, connection) = self.parts();
        let rows: Vec<Row> = runtime.block_on(connection.query(tagged(sql))).map_err(from_driver)?;
        let changed = connection.affected_rows();
        // ANALYZE reports trouble in its rows: table, operation, level, text.
        for row in rows {
            let text =
                |position| String::from_utf8_lossy(cell(&row, position).unwrap_or_default()).into_owned();
            match (text(2).to_lowercase().as_str(), text(3)) {
                ("error", text) if text.contains("Lock wait timeout") => {
                    return Err(from_server(1205, &text));
                }
                ("error" | "warning", text) => {
                    return Err(Error::failed(format!("the server warned: {text}")));
                }
                _ => {}
            }
        }
        self.fail_on_warning(false).map(|()| changed)
    }

    fn query(&mut self, query: &Query, visit: Visit) -> Result<()> {
        let (runtime, connection) = self.parts();
        runtime.block_on(async {
            let mut result = connection.query_iter(tagged(&query.sql)).await.map_err(from_driver)?;
            while let Some(row) = result.next().await.map_err(from_driver)? {
                let mut values = Vec::with_capacity(query.types.len());
                for (position, &kind) in query.types.iter().enumerate() {
                    let read =
                        |bytes| str::from_utf8(bytes).ok().and_then(|text| Value::from_plain(text, kind));
                    let misfit = || {
                        let text = String::from_utf8_lossy(cell(&row, position).unwrap_or_default());
                        let name = row.columns_ref()[position].name_str();
                        Error::invalid(format!(
                            "`{name}` holds {text:?}, which is no {kind}; correct such values in: {}",
                            query.sql
                        ))
                    };
                    values.push(cell(&row, position).map_or(Some(Value::Null), read).ok_or_else(misfit)?);
                }
                visit(&values)?;
            }
            Ok(())
        })?;
        self.fail_on_warning(true)
    }

    fn fetch(&mut self, sql: &str, receiver: &mut dyn Receiver) -> Result<()> {
        let (runtime, connection) = self.parts();
        runtime.block_on(fetch::fetch(connection, &tagged(sql), receiver))
    }

    fn load(&mut self, statement: &str, _table: &Table, rows: &Rows) -> Result<u64> {
        match statement.strip_suffix(super::sql::ROWS) {
            Some(head) => self.insert_rows(head, rows),
            None => self.load_data(statement, rows),
        }
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("START TRANSACTION").map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT").map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.execute("ROLLBACK").map(drop)
    }

    fn canceller(&self) -> Canceller {
        let (address, id) = (self.address.clone(), self.connection.as_ref().map_or(0, Conn::id));
        Box::new(move || {
            // If this fails, the statement merely runs to its end.
            if let Ok((runtime, mut other)) = connect(&address) {
                let _ = runtime.block_on(async {
                    other.query_drop(tagged(&format!("KILL QUERY {id}"))).await?;
                    other.disconnect().await
                });
            }
        })
    }
}

impl Drop for MysqlConnection {
    /// Says goodbye, so that the server does not log an aborted connection.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = self.runtime.block_on(async {
                tokio::time::timeout(Duration::from_secs(1), connection.disconnect()).await
            });
        }
    }
}
