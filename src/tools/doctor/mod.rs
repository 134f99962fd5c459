//! Findings about existing tables: what will fail, and what will grow with history.

mod bounds;
mod declared;
mod finding;
mod guess;
mod hazards;
mod partitions;
mod pruning;
mod repartition;

use chrono::{Months, NaiveDate};
use serde::Serialize;

pub use self::finding::{Finding, Kind};
use self::pruning::Read;
use crate::db::health::{Holds, Subject};
use crate::db::{Database, Session};
use crate::error::Result;
use crate::model::Warehouse;

/// A day that lies further ahead stands for "no end".
const HORIZON: Months = Months::new(60);

#[derive(Default, Serialize)]
pub struct Examination {
    /// Whether the tables' roles come from the catalogue, and not from a warehouse file.
    pub guessed: bool,
    pub tables: Vec<Examined>,
    /// In the order in which their statements are to be run.
    pub findings: Vec<Finding>,
    /// What the user's query would read, if there is one.
    pub query: Option<Vec<Read>>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Examined {
    pub table: String,
    pub role: &'static str,
    pub date: String,
    pub rows: u64,
    pub bytes: u64,
    pub partitions: usize,
}

/// What the checks share, and what they have found so far.
struct Examiner<'a> {
    session: Session<'a>,
    today: NaiveDate,
    result: Examination,
}

/// Examines the tables, and only reads. `query` is planned, and never run.
pub fn examine(
    database: &Database,
    warehouse: Option<&Warehouse>,
    query: Option<&str>,
) -> Result<Examination> {
    let query = query.map(pruning::checked_query).transpose()?;
    let result = Examination { guessed: warehouse.is_none(), ..Examination::default() };
    let mut examiner =
        Examiner { session: database.session()?, today: database.settings.zone.today(), result };
    let subjects = match warehouse {
        Some(warehouse) => examiner.declared_subjects(warehouse)?,
        None => examiner.guessed_subjects()?,
    };
    if let Some(query) = query {
        examiner.check_query(query, &subjects)?;
    }
    for subject in &subjects {
        database.settings.interrupt.check()?;
        examiner.check_table(subject).map_err(|error| error.during(&subject.name))?;
    }
    examiner.check_access()?;
    examiner.result.findings.sort_by_key(|finding| finding.kind);
    Ok(examiner.result)
}

impl Examiner<'_> {
    fn horizon(&self) -> NaiveDate {
        self.today + HORIZON
    }

    /// Adds a finding, unless one with the same statements is known. A constraint between two tables is found from
    /// both.
    fn report(&mut self, finding: Finding) {
        if finding.sql.is_empty() || self.result.findings.iter().all(|known| known.sql != finding.sql) {
            self.result.findings.push(finding);
        }
    }

    fn note(&mut self, note: String) {
        if !self.result.notes.contains(&note) {
            self.result.notes.push(note);
        }
    }

    fn check_table(&mut self, subject: &Subject) -> Result<()> {
        let Subject { name, date, storage, .. } = subject;
        self.result.tables.push(Examined {
            table: name.clone(),
            role: if subject.holds == Holds::Facts { "fact" } else { "type 2 dimension" },
            date: date.name.clone(),
            rows: storage.size.rows,
            bytes: storage.size.bytes,
            partitions: storage.segments(),
        });
        let is_repartitioned = self.check_design(subject)?;
        if !is_repartitioned && subject.state.date_key().is_some() {
            self.check_partitions(subject)?;
        }
        self.check_hazards(subject, is_repartitioned)
    }
}
