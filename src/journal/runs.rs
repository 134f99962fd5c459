//! Runs: when each began, and how it ended.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime};
use serde::Serialize;

use super::{Journal, note, now, seconds};
use crate::db::{Filter, Select, Session};
use crate::error::{Error, Result};
use crate::model::{DateRange, Strategy, Value, Warehouse};
use crate::peak_memory::peak_memory;

const RUNNING: &str = "running";
const OK: &str = "ok";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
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
        match self {
            Self::Run => "run",
            Self::Retry => "retry",
            Self::Rollback => "rollback",
            Self::Replay => "replay",
            Self::Maintain => "maintain",
            Self::Baseline => "baseline",
            Self::Migrate => "migrate",
        }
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
    pub fn days(&self) -> DateRange {
        DateRange::inclusive(self.from, self.to)
    }

    pub fn is_ok(&self) -> bool {
        self.status == OK
    }
}

impl Journal {
    /// The newest first.
    fn runs(&self, session: &mut Session, filters: &[Filter], limit: Option<u64>) -> Result<Vec<RunSummary>> {
        let columns: Vec<_> = self.tables.runs.column_names().collect();
        let select = Select { columns: &columns, filters, newest_first: &["run_id"], limit };
        session.collect(&session.dialect().select(&self.tables.runs, select), |row| {
            let Value::Timestamp(started_at) = row[6] else { return None };
            let commands = [
                Command::Run,
                Command::Retry,
                Command::Rollback,
                Command::Replay,
                Command::Maintain,
                Command::Baseline,
                Command::Migrate,
            ];
            Some(RunSummary {
                run_id: row[0].as_int()?,
                command: commands.into_iter().find(|command| row[1].as_text() == Some(command.word()))?,
                from: row[2].as_day()?,
                to: row[3].as_day()?,
                started_at,
                status: row[7].as_text()?.to_owned(),
                seconds: row[8].to_string().parse().ok(),
                message: row[10].as_text().map(str::to_owned),
                undoes: row[11].as_int(),
                definition: row[12].as_text()?.to_owned(),
                strategy: row[4].as_text().unwrap_or_default().to_owned(),
                peak_memory_bytes: row[9].as_int().map(i64::unsigned_abs),
            })
        })
    }

    pub fn last_run(&self, session: &mut Session) -> Result<Option<RunSummary>> {
        Ok(self.runs(session, &[], Some(1))?.pop())
    }

    /// That run and all later ones, the newest first.
    pub fn runs_from(&self, session: &mut Session, first: i64) -> Result<Vec<RunSummary>> {
        self.runs(session, &[Filter::AtLeast("run_id", first.into())], None)
    }

    /// The numbers of the runs of `rejects retry`, from that run on.
    pub fn retries_from(&self, session: &mut Session, first: i64) -> Result<Vec<i64>> {
        let filters =
            [Filter::AtLeast("run_id", first.into()), Filter::Is("command", Command::Retry.word().into())];
        Ok(self.runs(session, &filters, None)?.iter().map(|run| run.run_id).collect())
    }

    /// The runs since the last one that ended well. Upkeep, a baseline and a migration finish nobody's work, so they do not count.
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

    /// Format 1 hashed the warehouse file in another way. A command that is repeated after the upgrade must still
    /// recognise the run that broke off.
    pub fn adopt_unfinished_runs(&self, session: &mut Session, definition: &str) -> Result<()> {
        for run in self.unfinished_runs(session)? {
            // An operator who gave a run up has put words in place of its hash.
            if run.definition.len() == definition.len() {
                self.update_run(session, run.run_id, &[("definition", definition.into())])?;
            }
        }
        Ok(())
    }

    /// Needs the writer lock, which is the proof that a run still marked as running has died.
    pub fn mark_dead_run(&self, session: &mut Session) -> Result<()> {
        let values =
            [("status", "failed".into()), ("message", "it was killed, or lost its connection".into())];
        let dead = self.last_run(session)?.filter(|last| last.status == RUNNING);
        dead.map_or(Ok(()), |dead| self.update_run(session, dead.run_id, &values))
    }

    pub fn start_run(
        &self,
        session: &mut Session,
        (warehouse, strategy): (&Warehouse, &Strategy),
        command: Command,
        days: DateRange,
        undoes: Option<i64>,
    ) -> Result<i64> {
        let (run, definition) =
            (self.last_run(session)?.map_or(1, |last| last.run_id + 1), warehouse.fingerprint());
        let values = [
            ("run_id", run.into()),
            ("command", command.word().into()),
            ("first_day", days.start.into()),
            ("last_day", days.last().into()),
            ("strategy", note(&strategy.name)),
            ("program_version", env!("CARGO_PKG_VERSION").into()),
            ("started_at", Value::Timestamp(now())),
            ("status", RUNNING.into()),
            ("undoes", undoes.into()),
            ("definition", Value::Text(&definition)),
        ];
        session.execute(&session.dialect().insert(&self.tables.runs.name, &values))?;
        Ok(run)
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
            ("seconds", seconds(took)),
            ("peak_memory_bytes", peak_memory().map(Value::count).into()),
            ("message", message.as_deref().map_or(Value::Null, note)),
        ];
        self.update_run(session, run, &values)
    }

    fn update_run(&self, session: &mut Session, run: i64, values: &[(&str, Value)]) -> Result<()> {
        let sql =
            session.dialect().update(&self.tables.runs.name, values, &[Filter::Is("run_id", run.into())]);
        session.execute(&sql).map(drop)
    }
}
