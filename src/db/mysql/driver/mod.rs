//! One connection through `mysql_async`, made to block.

mod link;
mod row_text;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mysql_async::Row;
use mysql_async::prelude::{FromRow, Queryable};

use self::link::Link;
use super::address::Address;
use super::errors::{HARMLESS, LOCK_WAIT_TIMEOUT, from_driver, from_server, from_warning};
use super::product::is_at_least;
use super::{Mysql, Product, fetch};
use crate::db::{Canceller, Connection, Query, Receiver, RunTag, Table, Visit};
use crate::error::{Error, ErrorKind, Result, Symptom};
use crate::model::{Rows, Value};

/// The size of a packet of rows, which is within any sensible `max_allowed_packet`.
const PACKET: usize = 256 * 1024;
/// The length of INSERT that MySQL takes most quickly. Longer statements cost the server more for each row.
const QUICK_INSERT: usize = 32 * 1024;
/// The note in which MySQL shows the query after every EXPLAIN.
const EXPLAINED: u32 = 1003;
/// MySQL warns when a TIMESTAMP is compared with a moment that it cannot hold, and then compares rightly.
const OUT_OF_REACH: u32 = 1292;
const LOAD_DATA: &str = "LOAD DATA LOCAL INFILE ";

/// The comment goes first, since the process list cuts a statement short, and a user's query may end in a comment. But a
/// proxy knows LOAD DATA only by its first words.
pub(super) fn tagged(sql: &str) -> String {
    let (head, rest) = sql.split_at(if sql.starts_with(LOAD_DATA) { LOAD_DATA.len() } else { 0 });
    format!("{head}/* flatload {} */ {rest}", RunTag::now())
}

fn rows<T: FromRow + Send + 'static>(link: &mut Link, sql: &str) -> Result<Vec<T>> {
    link.call(async |connection| connection.query(tagged(sql)).await.map_err(from_driver))
}

pub struct MysqlConnection {
    pub server: Mysql,
    version: String,
    max_packet: usize,
    is_in_transaction: bool,
    link: Link,
}

impl MysqlConnection {
    pub fn require_recent(&self) -> Result<()> {
        self.server.product.require_recent(&self.version)
    }

    /// Opens a connection, and leaves the server's own settings as they are.
    pub fn open_bare(address: &Address) -> Result<Self> {
        let mut link = Link::open(address)?;
        let (version, local_infile, max_packet): (String, bool, usize) =
            rows(&mut link, "SELECT VERSION(), @@local_infile, @@max_allowed_packet")?
                .pop()
                .unwrap_or_default();
        // SHOW VARIABLES counts as a join, and the session is still under the server's `max_join_size`.
        let engine = match rows::<Option<String>>(&mut link, "SELECT @@innodb_version") {
            Err(error) if error.code.is_some() && !error.transient => None,
            engine => engine?.pop().flatten(),
        };
        let product = Product::of(&version, &engine.unwrap_or_default());
        let server = Mysql {
            product,
            is_before_hash_joins: !is_at_least(&version, "8.4"),
            hides_columns: product.abilities().has_innodb && is_at_least(&version, "8.0.23"),
            always_validates: product == Product::Mariadb && !is_at_least(&version, "11.4"),
            sizes_sort_buffer: product == Product::Mysql && is_at_least(&version, "8.0.27"),
            is_tidb: version.contains("TiDB"),
            local_infile_off: !local_infile || address.forbids_infile,
            is_told_to_insert: address.forbids_infile,
            ..Mysql::default()
        };
        if server.can().has_innodb {
            link.find_in_process_list()?;
        }
        Ok(Self { server, version, max_packet, is_in_transaction: false, link })
    }

    /// LOAD DATA LOCAL turns errors into warnings, and goes on with rows cut or dropped.
    fn fail_on_warning(&mut self, is_query: bool) -> Result<()> {
        if self.link.connection().get_warnings() == 0 {
            return Ok(());
        }
        let warnings: Vec<(String, u32, String)> = rows(&mut self.link, "SHOW WARNINGS")?;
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
            None if warnings.is_empty() => {
                Err(Error::failed("the server warned, and kept no text that would tell of what")
                    .with_remedy("raise its `max_error_count`")
                    .showing(Symptom::Warning))
            }
            None => Ok(()),
        }
    }

    fn load_data(&mut self, statement: &str, rows: &Rows) -> Result<u64> {
        let bytes = Bytes::from(row_text::for_load_data(rows));
        let packets =
            (0..bytes.len()).step_by(PACKET).map(move |at| Ok(bytes.slice(at..bytes.len().min(at + PACKET))));
        // Whatever file the server asks for, these rows are all that it gets.
        self.link.connection().set_infile_handler(async move { Ok(stream::iter(packets).boxed()) });
        self.execute(statement)
    }

    fn insert_rows(&mut self, head: &str, table: &Table, rows: &Rows) -> Result<u64> {
        let longest = self.max_packet / 4;
        if self.is_in_transaction || rows.size() <= QUICK_INSERT.min(longest) / 4 {
            let mut taken = 0;
            for sql in row_text::inserts(self.server, head, table, rows, longest) {
                // After the first statement, starting over would double rows.
                let final_error =
                    |error: Error| if taken > 0 { Error { kind: ErrorKind::Failed, ..error } } else { error };
                taken += self.execute(&sql).map_err(final_error)?;
            }
            return Ok(taken);
        }
        // One commit for all statements spares the server's log a flush for each.
        self.begin()?;
        let inserts = row_text::inserts(self.server, head, table, rows, QUICK_INSERT.min(longest));
        let taken: Result<u64> = inserts.map(|sql| self.execute(&sql)).sum();
        let committed = taken.and_then(|taken| self.commit().map(|()| taken));
        if committed.is_err() {
            // The first error says more, and a connection that cannot roll back is gone.
            let _ = self.rollback();
        }
        committed
    }
}

fn cell(row: &Row, position: usize) -> Option<&[u8]> {
    if let mysql_async::Value::Bytes(bytes) = row.as_ref(position)? { Some(bytes) } else { None }
}

impl Connection for MysqlConnection {
    fn execute(&mut self, sql: &str) -> Result<u64> {
        let rows: Vec<Row> = rows(&mut self.link, sql)?;
        let changed = self.link.connection().affected_rows();
        // ANALYZE reports trouble in its rows, which have the table, the operation, a level and a text, but no error
        // number.
        for row in rows {
            let text =
                |position| String::from_utf8_lossy(cell(&row, position).unwrap_or_default()).into_owned();
            match (text(2).to_lowercase().as_str(), text(3)) {
                ("error", text) if text.contains("Lock wait timeout") => {
                    return Err(from_server(LOCK_WAIT_TIMEOUT, &text));
                }
                ("error" | "warning", text) => {
                    return Err(Error::failed(format!("the server warned: {text}")));
                }
                _ => {}
            }
        }
        // TiDB leaves a note of the sample that it has taken.
        if !(self.server.is_tidb && sql.starts_with("ANALYZE TABLE ")) {
            self.fail_on_warning(false)?;
        }
        Ok(changed)
    }

    fn query(&mut self, query: &Query, visit: Visit) -> Result<()> {
        self.link.call(async |connection| {
            let mut result = connection.query_iter(tagged(&query.sql)).await.map_err(from_driver)?;
            while let Some(row) = result.next().await.map_err(from_driver)? {
                let mut values = Vec::with_capacity(query.types.len());
                for (position, &kind) in query.types.iter().enumerate() {
                    let read =
                        |bytes| str::from_utf8(bytes).ok().and_then(|text| Value::from_plain(text, kind));
                    let misfit = || {
                        let text = String::from_utf8_lossy(cell(&row, position).unwrap_or_default());
                        let name = row.columns_ref()[position].name_str();
                        Error::invalid(format!("`{name}` holds {text:?}, which is no {kind}"))
                            .with_remedy(format!("correct such values in: {}", query.sql))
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
        self.link.call(async |connection| fetch::fetch(connection, &tagged(sql), receiver).await)
    }

    fn load(&mut self, statement: &str, table: &Table, rows: &Rows) -> Result<u64> {
        match statement.strip_suffix(super::sql::ROWS) {
            Some(head) => self.insert_rows(head, table, rows),
            None => self.load_data(statement, rows),
        }
    }

    fn begin(&mut self) -> Result<()> {
        self.is_in_transaction = true;
        self.execute("START TRANSACTION").map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        self.execute("COMMIT").map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        self.execute("ROLLBACK").map(drop)
    }

    fn canceller(&self) -> Canceller {
        self.link.canceller()
    }
}
