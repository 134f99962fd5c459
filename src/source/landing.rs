//! Has the server land a query's rows in a table of its own, and reads back the few that it hands over.

use chrono::NaiveDate;

use super::coverage::Coverage;
use super::extract::Extract;
use super::header::Header;
use super::in_server::Typing;
use super::query::{self, Readied};
use super::reader::Reader;
use super::result::{Transcript, header_of};
use super::sink::{Ask, Sink, Stamp};
use super::user_session::{bound, prepare};
use crate::db::{Dialect, Fetched, Query, Receiver, ResultColumn, Session, Sql};
use crate::error::{Error, Result};
use crate::model::{ColumnType, DateRange, Source, Supply, UserQuery, Value, unpack};
use crate::spill::{self, Spool};

/// This ends a fingerprint that the server has computed, which only the server can compute again.
pub const DIGEST_SUFFIX: &str = " server";

/// A user's query as it stands after FROM. The line breaks keep a last comment from taking the bracket with it.
pub fn as_subquery(sql: &str) -> Sql {
    format!("(\n{}\n) i", sql.trim())
}

/// The query for the count of some rows and the sum of their hashes. `from` calls them `i`.
pub fn digest_query(dialect: &dyn Dialect, cells: &[ResultColumn], from: &str) -> Query {
    let rows = dialect.row_sql();
    let cells: Vec<_> =
        cells.iter().map(|cell| (format!("i.{}", rows.result_name(&cell.name)), cell.holds)).collect();
    let sum = ColumnType::Decimal { precision: 38, scale: 0 };
    Query::new(
        format!("SELECT COUNT(*), SUM({}) FROM {from}", rows.row_hash(&cells)),
        vec![ColumnType::Bigint, sum],
    )
}

fn digest(session: &mut Session, cells: &[ResultColumn], from: &str) -> Result<String> {
    let query = digest_query(session.dialect(), cells, from);
    let totals = session.collect(&query, |row| Some(format!("{} {}", row[0], row[1])))?.concat();
    // The start of a fingerprint goes into the ids of rejects, so it must differ as much as the rest.
    Ok(format!("{}{DIGEST_SUFFIX}", &blake3::hash(totals.as_bytes()).to_hex()[..32]))
}

fn only_query(source: &Source) -> &UserQuery {
    let Supply::Query(query) = &source.inputs[0].supply else {
        unreachable!("only the rows of a query are landed")
    };
    query
}

fn columns_of(session: &mut Session, sql: &str) -> Result<Vec<ResultColumn>> {
    let mut columns = Columns::default();
    session.fetch(&format!("SELECT * FROM {} WHERE 1 = 0", as_subquery(sql)), &mut columns)?;
    Ok(columns.0)
}

/// What `land` would give as the fingerprint of the query's rows for that day.
pub fn fingerprint(reader: Reader, query: &UserQuery, day: NaiveDate, ask: Ask) -> Result<String> {
    let database = query::warehouse(reader, ask.name)?;
    let Readied { session, days, offset, .. } =
        &mut Readied::new(reader, database, query, Coverage::OneDay(day), ask, true)?;
    let sql = prepare(session, &query.sql, (reader.zone, *days), *offset)?;
    let columns = columns_of(session, &sql)?;
    let names = columns.iter().map(|column| column.name.clone()).collect();
    let (_, is_kept) = header_of(names, ask.wanted).map_err(|problem| ask.refuse(problem))?;
    let cells: Vec<_> =
        columns.into_iter().zip(is_kept).filter_map(|(cell, is_kept)| is_kept.then_some(cell)).collect();
    digest(session, &cells, &as_subquery(&sql))
}

/// A query's rows in the server, with those of them that the loader has taken over.
pub struct Landed {
    pub rows: u64,
    coverage: Coverage,
    header: Header,
    stamp: Stamp,
    /// Each record has its line and its text.
    handed_over: Vec<spill::Reader>,
}

impl Reader<'_> {
    /// Asks the server for the columns of a source's only query, without any of its rows.
    pub fn result_columns(self, source: &Source, days: DateRange) -> Result<Vec<ResultColumn>> {
        let session = &mut query::warehouse(self, "the query")?.session()?;
        session.begin_for_user(true)?;
        let columns = columns_of(session, &bound(session.dialect(), &only_query(source).sql, days, None))?;
        session.work().map(|_| columns)
    }

    /// Reads a source's only query once, into `table`. `statements` gives those that do it, from the query as a subquery.
    pub fn land(
        self,
        (source, typing): (&Source, &Typing),
        coverage: Coverage,
        table: &str,
        statements: impl Fn(&str) -> Vec<Sql>,
    ) -> Result<Landed> {
        let (day, query) = (coverage.own_day(), only_query(source));
        super::reader::require_whole(source, day)?;
        let name = &source.input_name(0, day);
        let ask = Ask { input: &source.inputs[0], wanted: &[], name, interrupt: self.interrupt };
        let mut readied = Readied::new(self, query::warehouse(self, name)?, query, coverage, ask, false)?;
        let digests = readied.digests(query, coverage);
        let Readied { session, days, offset, other_offsets, .. } = &mut readied;
        let dialect = session.dialect();
        let failure = |error: Error| match error {
            _ if dialect.row_sql().is_bad_value(&error) => Error::refused(format!(
                "the server warned, and so may have cut or changed a value: {}",
                error.cause()
            ))
            .with_remedy("change the query so that it does not"),
            _ => query::failure(error, query, name, ""),
        };
        // The query runs under the other offsets before the landing, whose commit empties the staging inputs.
        let mut other_digests = Vec::new();
        for &offset in &*other_offsets {
            let again = as_subquery(&prepare(session, &query.sql, (self.zone, *days), Some(offset))?);
            other_digests.push(digest(session, &typing.cells, &again).map_err(failure)?);
        }
        let mut rows = 0;
        for sql in statements(&as_subquery(&prepare(session, &query.sql, (self.zone, *days), *offset)?)) {
            let landed = session.execute_anyway(&sql);
            self.interrupt.check()?;
            rows = landed.map_err(failure)?;
        }
        session.commit()?;
        let landed = format!("{} i", dialect.table(table));
        let fingerprint = digests.then(|| digest(session, &typing.cells, &landed)).transpose()?;
        if other_digests.into_iter().any(|other| Some(other) != fingerprint) {
            return Err(ask.refuse(query::unknown_zone(self.zone, *days)));
        }
        let stamp = readied.finish(query, coverage, Stamp { fingerprint, ..Stamp::default() })?;
        Ok(Landed { rows, coverage, header: typing.header.clone(), stamp, handed_over: Vec::new() })
    }

    /// Fetches landed rows as records. The query gives each row's number, and then its cells.
    pub fn fetch_landed(
        self,
        session: &mut Session,
        source: &Source,
        coverage: Coverage,
        sql: &str,
    ) -> Result<spill::Reader> {
        let input = &source.inputs[0];
        let wanted = &input.wanted(&source.fields, coverage.last_day());
        let ask =
            Ask { input, wanted, name: &source.input_name(0, coverage.own_day()), interrupt: self.interrupt };
        let mut records = Records::default();
        session.fetch(sql, &mut Numbered(Transcript::new(ask, self.zone, &mut records)))?;
        self.interrupt.check()?;
        records.0.into_reader()
    }
}

impl Landed {
    pub fn take_over(&mut self, records: spill::Reader) {
        self.handed_over.push(records);
    }

    /// The rows that the loader has taken over so far, as if they were all that the query gave.
    pub fn extract<'s>(&mut self, reader: Reader, source: &'s Source) -> Result<Extract<'s>> {
        let mut sorting = reader.sorting(source, self.coverage)?;
        sorting.take(0, &source.input_name(0, self.coverage.own_day()), |sink| {
            sink.start(self.header.clone())?;
            self.handed_over
                .iter_mut()
                .try_for_each(|records| each_record(records, |line, text| sink.add(line, text)))?;
            Ok(self.stamp.clone())
        })?;
        sorting.finish()
    }
}

/// Visits the line and the text of each record that `fetch_landed` has given.
pub fn each_record(
    records: &mut spill::Reader,
    mut visit: impl FnMut(u64, &str) -> Result<()>,
) -> Result<()> {
    records.each_chunk(|chunk| {
        (0..chunk.len()).try_for_each(|position| {
            let mut values = unpack(chunk.packed(position));
            let line = values.next().and_then(Value::as_int).unwrap_or_default();
            visit(line.unsigned_abs(), values.next().and_then(Value::as_text).unwrap_or_default())
        })
    })
}

#[derive(Default)]
struct Records(Spool);

impl Sink for Records {
    fn start(&mut self, _header: Header) -> Result<()> {
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        self.0.push_row([Value::count(line), Value::Text(record)])
    }
}

/// Takes each row's line from its first column.
struct Numbered<'a, 's>(Transcript<'a, 's>);

impl Receiver for Numbered<'_, '_> {
    fn columns(&mut self, mut columns: Vec<ResultColumn>) -> Result<()> {
        self.0.columns(columns.split_off(1))
    }

    fn value(&mut self, position: usize, value: Fetched) {
        match (position.checked_sub(1), value) {
            (Some(cell), _) => self.0.value(cell, value),
            (None, Fetched::Number(line)) => self.0.rows = line.parse::<u64>().unwrap_or(1) - 1,
            (None, _) => {}
        }
    }

    fn end_row(&mut self) -> Result<()> {
        self.0.end_row()
    }
}

#[derive(Default)]
struct Columns(Vec<ResultColumn>);

impl Receiver for Columns {
    fn columns(&mut self, columns: Vec<ResultColumn>) -> Result<()> {
        self.0 = columns;
        Ok(())
    }

    fn value(&mut self, _position: usize, _value: Fetched) {}

    fn end_row(&mut self) -> Result<()> {
        Ok(())
    }
}
