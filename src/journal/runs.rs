//! Runs: when each began, and how it ended.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime};
use serde::Serialize;

use super::Journal;
use super::columns::{BIGINT, DATE, Field, HASH, NOTE, Note, SECONDS, TIMESTAMP, WORD, in_seconds, now};
use super::record::{Record, journal_table};
use crate::db::{Filter, Select, Session};
use crate::error::{Error, Result};
use crate::model::{DateRange, Strategy, Value, Warehouse};
use crate::peak_memory::peak_memory;

const RUNNING: &str = "running";
const OK: &str = "ok";

journal_table! {
    /// A command that got the writer lock and had days to work on.
    pub struct RunRow<'a> in "runs" {
        run_id: i64 = BIGINT.key(),
        command: Command = WORD,
        first_day: NaiveDate = DATE,
        last_day: NaiveDate = DATE,
        strategy: Note<'a> = NOTE,
        program_version: &'a str = WORD,
        started_at: NaiveDateTime = TIMESTAMP,
        /// This is `RUNNING` at first, and later `OK` or the status of the run's error.
        status: &'a str = WORD,
        seconds: Option<Duration> = SECONDS,
        peak_memory_bytes: Option<u64> = BIGINT,
        message: Option<Note<'a>> = NOTE,
        undoes: Option<i64> = BIGINT,
        definition: &'a str = HASH,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    Run,
    Retry,
    Rollback,
    Replay,
    Maintain,
    Baseline,
    Migrate,
}

impl Command {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

impl<'a> Field<'a> for Command {
    fn into_value(self) -> Value<'a> {
        self.word().into()
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_text()?.parse().ok()
    }
}

#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub run_id: i64,
    pub command: Command,
    pub status: String,
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub started_at: NaiveDateTime,
    pub seconds: Option<f64>,
    pub message: Option<String>,
    /// The run that a rollback is for.
    pub undoes: Option<i64>,
    #[serde(skip)]
    pub definition: String,
    #[serde(skip)]
    pub strategy: String,
    #[serde(skip)]
    pub peak_memory_bytes: Option<u64>,
}

impl RunSummary {
    fn from_row(row: RunRow) -> Self {
        Self {
            run_id: row.run_id,
            command: row.command,
            status: row.status.to_owned(),
            from: row.first_day,
            to: row.last_day,
            started_at: row.started_at,
            seconds: row.seconds.map(in_seconds),
            message: row.message.map(|Note(message)| message.to_owned()),
            undoes: row.undoes,
            definition: row.definition.to_owned(),
            strategy: row.strategy.0.to_owned(),
            peak_memory_bytes: row.peak_memory_bytes,
        }
    }

    pub fn days(&self) -> DateRange {
        DateRange::inclusive(self.from, self.to)
    }

    pub fn is_ok(&self) -> bool {
        self.status == OK
    }
}

impl Journal {
    /// The runs that pass the filters, the newest first.
    fn runs(&self, session: &mut Session, filters: &[Filter], limit: Option<u64>) -> Result<Vec<RunSummary>> {
        let select = Select { columns: RunRow::COLUMNS, filters, newest_first: &["run_id"], limit };
        self.select(session, &self.tables.runs, select, |row| RunRow::read(row).map(RunSummary::from_row))
    }

    pub fn last_run(&self, session: &mut Session) -> Result<Option<RunSummary>> {
        Ok(self.runs(session, &[], Some(1))?.pop())
    }

    /// The run `first` and all later ones, the newest first.
    pub fn runs_from(&self, session: &mut Session, first: i64) -> Result<Vec<RunSummary>> {
        self.runs(session, &[Filter::AtLeast("run_id", first.into())], None)
    }

    /// The numbers of the runs of `rejects retry`, from the run `first` on.
    pub fn retries_from(&self, session: &mut Session, first: i64) -> Result<Vec<i64>> {
        let filters =
            [Filter::AtLeast("run_id", first.into()), Filter::Is("command", Command::Retry.word().into())];
        Ok(self.runs(session, &filters, None)?.iter().map(|run| run.run_id).collect())
    }

    /// The runs since the last one that ended well. Maintenance, a baseline and a migration do not count as that
    /// one, because they do not finish the work of a run that broke off.
    pub fn unfinished_runs(&self, session: &mut Session) -> Result<Vec<RunSummary>> {
        let other_than = |command: Command| Filter::IsNot("command", command.word().into());
        let ended_well = [
            Filter::Is("status", OK.into()),
            other_than(Command::Maintain),
            other_than(Command::Baseline),
            other_than(Command::Migrate),
        ];
        let last_ok = self.runs(session, &ended_well, Some(1))?.pop();
        self.runs_from(session, last_ok.map_or(0, |run| run.run_id + 1))
    }

    /// Gives the unfinished runs the present hash of the warehouse file. Format 1 hashed that file in another way, and
    /// a command that is repeated after the upgrade must still recognise the run that broke off.
    pub fn adopt_unfinished_runs(&self, session: &mut Session, definition: &str) -> Result<()> {
        for run in self.unfinished_runs(session)? {
            // An operator who gave a run up has put words in place of its hash.
            if run.definition.len() == definition.len() {
                self.update_run(session, run.run_id, &[("definition", definition.into())])?;
            }
        }
        Ok(())
    }

    /// Marks the last run as failed if it is still marked as running. The caller must hold the writer lock, which is
    /// the proof that the run has died.
    pub fn mark_dead_run(&self, session: &mut Session) -> Result<()> {
        let values =
            [("status", "failed".into()), ("message", "it was killed, or lost its connection".into())];
        match self.last_run(session)? {
            Some(last) if last.status == RUNNING => self.update_run(session, last.run_id, &values),
            _ => Ok(()),
        }
    }

    /// Records that a run has begun, and returns its number.
    pub fn start_run(
        &self,
        session: &mut Session,
        (warehouse, strategy): (&Warehouse, &Strategy),
        command: Command,
        days: DateRange,
        undoes: Option<i64>,
    ) -> Result<i64> {
        let run_id = self.last_run(session)?.map_or(1, |last| last.run_id + 1);
        let row = RunRow {
            run_id,
            command,
            first_day: days.start,
            last_day: days.last(),
            strategy: Note(&strategy.name),
            program_version: env!("CARGO_PKG_VERSION"),
            started_at: now(),
            status: RUNNING,
            seconds: None,
            peak_memory_bytes: None,
            message: None,
            undoes,
            definition: &warehouse.fingerprint(),
        };
        let filled_at_end = ["seconds", "peak_memory_bytes", "message"];
        session.execute(&row.inserting_without(session.dialect(), &self.tables.runs, &filled_at_end))?;
        Ok(run_id)
    }

    pub fn finish_run(
        &self,
        session: &mut Session,
        run: i64,
        took: Duration,
        error: Option<&Error>,
    ) -> Result<()> {
        let message = error.map(Error::to_string);
        let values = [
            ("status", error.map_or(OK, |error| error.kind.status()).into()),
            ("seconds", took.into_value()),
            ("peak_memory_bytes", peak_memory().into_value()),
            ("message", message.as_deref().map(Note).into_value()),
        ];
        self.update_run(session, run, &values)
    }

    fn update_run(&self, session: &mut Session, run: i64, values: &[(&str, Value)]) -> Result<()> {
        let sql =
            session.dialect().update(&self.tables.runs.name, values, &[Filter::Is("run_id", run.into())]);
        session.execute(&sql).map(drop)
    }
}
