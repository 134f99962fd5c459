//! Reads a user's query as a header and records.
//!
//! Each query has a connection that is closed after it, in a transaction that only `landing` commits. It is sent
//! once: a further try is a further try of the whole command, with a new sink.

use std::time::Duration;

use chrono::{FixedOffset, NaiveDate};

use super::header::Header;
use super::records::Cells;
use super::result::{Digest, Transcript};
use super::sink::{Ask, SEPARATOR, Sink, Stamp};
use super::user_session::{offsets_to_try, prepare};
use super::{Coverage, Reader, staging};
use crate::db::{self, Database, Session, Settings};
use crate::error::{Complaint, Error, ErrorKind, Result};
use crate::model::{DateRange, Input, Supply, UserQuery, Wanted, Zone, user_sql};

/// The wait for locks where there is no warehouse to take `--lock-wait` from.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn read(
    reader: Reader,
    query: &UserQuery,
    coverage: Coverage,
    ask: Ask,
    sink: &mut dyn Sink,
) -> Result<Stamp> {
    run(reader, query, coverage, Transcript::new(ask, reader.zone, sink))
}

/// What `read` would give as the fingerprint for that one day.
pub fn fingerprint(reader: Reader, query: &UserQuery, day: NaiveDate, ask: Ask) -> Option<String> {
    if reads_only_staging(query) {
        return staging::fingerprint(reader, &query.staged, day);
    }
    read(reader, query, Coverage::OneDay(day), ask, &mut Discard).ok()?.fingerprint
}

/// If a query reads only its staging inputs, their fingerprints stand for its result.
fn reads_only_staging(query: &UserQuery) -> bool {
    let is_staged = |name: &str| query.staged.iter().any(|staged| staged.name.eq_ignore_ascii_case(name));
    let tables = user_sql::tables_read(&query.sql);
    !query.staged.is_empty() && tables.iter().all(|table| table.schema.is_none() && is_staged(table.name))
}

impl Reader<'_> {
    /// Returns these columns of a small result as text, with `None` for NULL.
    pub fn answer(
        self,
        (name, query): (&str, &UserQuery),
        columns: &[String],
        day: NaiveDate,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let input = &Input::new(Supply::Files(Default::default()));
        let mut answer = Answer::default();
        let wanted = &Wanted::all(columns.iter().map(String::as_str));
        let ask = Ask { input, wanted, name, interrupt: self.interrupt };
        run(self, query, Coverage::OneDay(day), Transcript::new(ask, self.zone, &mut answer).of_totals())?;
        Ok(answer.rows)
    }
}

/// A session that is ready for a query: its staging inputs are landed, and it is in the warehouse's zone if it can be.
pub struct Readied<'a> {
    pub session: Session<'a>,
    pub days: DateRange,
    /// The session's offset from UTC, unless the server knows the zone.
    pub offset: Option<FixedOffset>,
    /// The other offsets that the zone has on the days. The result must be the same under each.
    pub other_offsets: Vec<FixedOffset>,
    /// What the staging inputs have read, if there are any.
    staged: Option<Stamp>,
}

impl<'a> Readied<'a> {
    pub fn new(
        reader: Reader,
        database: &'a Database,
        query: &UserQuery,
        coverage: Coverage,
        ask: Ask,
        is_read_only: bool,
    ) -> Result<Self> {
        let name = ask.name;
        let mut session = database.session()?;
        session
            .begin_for_user(is_read_only && query.staged.is_empty())
            .map_err(|error| error.during(name))?;
        let staged =
            (!query.staged.is_empty()).then(|| staging::land(reader, &mut session, &query.staged, coverage));
        let staged = staged.transpose()?;
        // A query that takes no days gives the rows as they are now.
        let takes_days = user_sql::takes_days(&query.sql);
        let days = if takes_days { coverage.asked() } else { DateRange::day(reader.zone.today()) };
        let offsets = offsets_to_try(&mut session, reader.zone, days).map_err(|error| error.during(name))?;
        if !offsets.is_empty()
            && reader.zone.changes_offset()
            && let Some(column) =
                converted_instant(&mut session, query).map_err(|error| error.during(name))?
        {
            let cause = format!(
                "makes a local date or time of `{column}`, which would be an hour off in another season, since its server \
                 does not know the zone {}",
                reader.zone
            );
            let remedy = "select a TIMESTAMP column as it is and let flatload convert it, or load the server's time zone tables";
            return Err(ask.refuse(cause).with_remedy(remedy));
        }
        let other_offsets = offsets.iter().skip(1).filter(|_| takes_days).copied().collect();
        Ok(Self { session, days, offset: offsets.first().copied(), other_offsets, staged })
    }

    /// Whether a digest of the result is needed.
    pub fn digests(&self, query: &UserQuery, coverage: Coverage) -> bool {
        !self.other_offsets.is_empty()
            || !reads_only_staging(query) && !matches!(coverage, Coverage::ManyDays(_))
    }

    /// Ends the session, and gives the stamp of all that the query has read.
    pub fn finish(mut self, query: &UserQuery, coverage: Coverage, of_result: Stamp) -> Result<Stamp> {
        if self.staged.is_some() {
            self.session.roll_back()?;
        }
        self.session.work()?;
        let mut stamp = match self.staged {
            Some(of_inputs) if reads_only_staging(query) => of_inputs,
            Some(of_inputs) => {
                Stamp { staged: of_inputs.staged, staged_rejects: of_inputs.staged_rejects, ..of_result }
            }
            None => of_result,
        };
        if matches!(coverage, Coverage::ManyDays(_)) {
            stamp.fingerprint = None;
        }
        Ok(stamp)
    }
}

pub fn warehouse<'a>(reader: Reader<'a>, name: &str) -> Result<&'a Database> {
    reader.database.ok_or_else(|| {
        Error::invalid(format!("{name} runs in the warehouse, so that needs a server"))
            .with_remedy("pass --url")
    })
}

fn run(reader: Reader, query: &UserQuery, coverage: Coverage, mut transcript: Transcript) -> Result<Stamp> {
    let ask = transcript.ask;
    let other_server =
        connect(reader, query).map_err(|error| error.during(format_args!("the `url` of {}", ask.name)))?;
    let database = other_server.as_ref().map_or_else(|| warehouse(reader, ask.name), Ok)?;
    let mut readied = Readied::new(reader, database, query, coverage, ask, true)?;
    transcript.digests = readied.digests(query, coverage);
    let Readied { session, days, offset, other_offsets, .. } = &mut readied;
    let digest = fetch(session, query, *days, *offset, &mut transcript)?;
    for &offset in &*other_offsets {
        if fetch(session, query, *days, Some(offset), &mut transcript.again(&mut Discard))? != digest {
            return Err(ask.refuse(unknown_zone(reader.zone, *days)));
        }
    }
    readied.finish(query, coverage, Stamp::new(transcript.bytes, digest.to_string()))
}

/// Connects to the query's own server. Returns `None` for a query that runs in the warehouse.
fn connect(reader: Reader, query: &UserQuery) -> Result<Option<Database>> {
    let Some(url) = &query.url else { return Ok(None) };
    let lock_wait = reader.database.map_or(LOCK_WAIT, |database| database.settings.lock_wait);
    let settings = Settings { lock_wait, interrupt: reader.interrupt.clone(), ..Settings::default() };
    db::connect_source(&url.0.clone()?, settings).map(Some)
}

/// The first instant column of which the query, or a view or a routine that it uses, makes a local date or time.
fn converted_instant(session: &mut Session, query: &UserQuery) -> Result<Option<String>> {
    for text in session.texts_behind(query)? {
        let mut instants = Vec::new();
        for table in &text.tables {
            let schema = table.schema.as_deref();
            instants.extend(session.database.backend.instant_columns(session, schema, &table.name)?);
        }
        if let Some(column) = user_sql::converted_instant(&text.sql, &instants, &text.routines) {
            return Ok(Some(column.to_owned()));
        }
    }
    Ok(None)
}

pub fn unknown_zone(zone: Zone, days: DateRange) -> Complaint {
    Complaint::new(format!(
        "gives other rows in summer time than in winter time, both of which {days} has, and its \
         server does not know the zone {zone}"
    ))
    .with_remedy(
        "compare a TIMESTAMP with :from_instant and :to_instant, or load the server's time zone \
         tables",
    )
}

/// Runs the query with the session at `offset`, or else in the zone.
fn fetch(
    session: &mut Session,
    query: &UserQuery,
    days: DateRange,
    offset: Option<FixedOffset>,
    transcript: &mut Transcript,
) -> Result<Digest> {
    transcript.session_offset = offset;
    let result = prepare(session, &query.sql, (transcript.zone, days), offset)
        .and_then(|sql| session.fetch(&sql, transcript));
    let Ask { name, interrupt, .. } = transcript.ask;
    // A cancelled query can end as if it were complete.
    interrupt.check()?;
    let Err(error) = result else { return Ok(transcript.digest) };
    if transcript.has_failed {
        return Err(error);
    }
    Err(failure(error, query, name, &format!(" after {} rows", transcript.rows)))
}

/// Says whose fault it is that the server has not run a query to its end. `progress` continues "broke off".
pub fn failure(error: Error, query: &UserQuery, name: &str, progress: &str) -> Error {
    match error.code {
        _ if error.cut_short || error.transient && query.url.is_some() => {
            Error::refused(format!("{name} broke off{progress}: {}", error.cause()))
        }
        Some(_) if !error.transient && error.kind != ErrorKind::Busy => {
            Error::invalid(error.cause()).during(name)
        }
        _ => error.during(name),
    }
}

struct Discard;

impl Sink for Discard {
    fn start(&mut self, _header: Header) -> Result<()> {
        Ok(())
    }

    fn add(&mut self, _line: u64, _record: &str) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Answer {
    positions: Vec<usize>,
    rows: Vec<Vec<Option<String>>>,
}

impl Sink for Answer {
    fn start(&mut self, header: Header) -> Result<()> {
        self.positions = header.positions.into_iter().flatten().collect();
        Ok(())
    }

    fn add(&mut self, _line: u64, record: &str) -> Result<()> {
        let mut cells = Cells::default();
        cells.split(record, SEPARATOR);
        let text = |at: &usize| cells.get(*at).filter(|text| !text.is_empty()).map(str::to_owned);
        self.rows.push(self.positions.iter().map(text).collect());
        Ok(())
    }
}
