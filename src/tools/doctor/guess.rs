//! Which tables are facts and type 2 dimensions, where no warehouse file says.

use super::hazards::NO_LOAD;
use super::{Examiner, Finding, Kind};
use crate::db::health::{Holds, Sample, Storage, Subject};
use crate::db::{FoundColumn, TableState, same_name};
use crate::error::{ErrorKind, Result};
use crate::model::{Column, ColumnType, OPEN, OWN_PREFIX, Retention};
use crate::naming::{ENDS, OF_THE_ROW, STARTS, says, snake};

/// With this many rows, any dated table counts as a fact.
const MANY_ROWS: u64 = 1_000_000;

const DAY_NUMBER: [&str; 6] = ["date", "day", "dt", "datekey", "dateid", "yyyymmdd"];
/// Dates that tell of the row or of a person, and not of an event.
const INCIDENTAL: [&str; 14] = [
    "update",
    "updated",
    "modified",
    "changed",
    "load",
    "loaded",
    "etl",
    "insert",
    "inserted",
    "birth",
    "birthday",
    "birthdate",
    "born",
    "last",
];

fn has_prefix(table: &str, prefixes: &[&str]) -> bool {
    snake(table).split_once('_').is_some_and(|(first, _)| prefixes.contains(&first))
}

fn is_named_fact(table: &str) -> bool {
    has_prefix(table, &["f", "agg"]) || says(table, &["fact", "facts", "fct"])
}

fn is_named_no_fact(table: &str) -> bool {
    has_prefix(table, &["d", "stg", "stage", "staging", "tmp", "temp"])
        || says(table, &["dim", "dimension", "calendar"])
}

fn is_named_key(column: &str) -> bool {
    snake(column).rsplit('_').next().is_some_and(|last| ["id", "sk", "key", "fk"].contains(&last))
}

/// The column as a date, or `None` unless it could hold days.
fn as_date(found: &FoundColumn) -> Option<Column> {
    let temporal = found.kinds.iter().copied().find(|kind| kind.is_temporal());
    let kind = temporal.or(found.takes(ColumnType::DayNumber).then_some(ColumnType::DayNumber))?;
    Some(Column { name: found.name.clone(), kind, nullable: found.nullable })
}

impl Examiner<'_> {
    pub(super) fn guessed_subjects(&mut self) -> Result<Vec<Subject>> {
        let database = self.session.database;
        let mut subjects = Vec::new();
        for name in database.backend.tables(&mut self.session)? {
            database.settings.interrupt.check()?;
            let plain = name.to_lowercase();
            if !plain.starts_with(OWN_PREFIX) && !plain.contains(Retention::ARCHIVE) {
                match self.guess(&name) {
                    // Grants may cover only some of a schema's tables.
                    Err(error)
                        if error.code.is_some() && !error.transient && error.kind != ErrorKind::Busy =>
                    {
                        self.note(format!("{name} was not examined: {}", error.cause()))
                    }
                    guessed => subjects.extend(guessed.map_err(|error| error.during(&name))?),
                }
            }
        }
        if subjects.is_empty() {
            self.note(
                "no table looks like a fact or a type 2 dimension; a warehouse file can name them".into(),
            );
        }
        Ok(subjects)
    }

    fn guess(&mut self, name: &str) -> Result<Option<Subject>> {
        let Some(mut state) = self.session.describe(name)? else { return Ok(None) };
        let storage = self.session.database.health()?.storage(&mut self.session, name)?;
        let role = match self.as_versions(name, &state)? {
            None => self.as_facts(name, &state, &storage)?.map(|date| (Holds::Facts, date)),
            versions => versions,
        };
        let Some((holds, date)) = role else { return Ok(None) };
        state.forget_partitions_unless_by(Some(&date));
        for obstacle in &state.load_obstacles {
            let finding =
                Finding::new(Kind::CannotLoad, Some(name), format!("it {obstacle}")).costing(NO_LOAD);
            self.report(finding.cured_by("alter the table", Vec::new()));
        }
        Ok(Some(Subject { name: name.to_owned(), holds, date, period: None, state, storage }))
    }

    fn first_rows(&mut self, table: &str, state: &TableState, column: &Column) -> Result<Sample> {
        let horizon = self.horizon();
        Sample::read(&mut self.session, (table, state), None, column, horizon)
    }

    fn as_versions(&mut self, table: &str, state: &TableState) -> Result<Option<(Holds, Column)>> {
        let is_named = |date: &Column| {
            date.kind != ColumnType::DayNumber
                || says(&date.name, &DAY_NUMBER)
                || says(&date.name, &OF_THE_ROW)
        };
        let mut dates: Vec<_> = state.columns.iter().filter_map(as_date).filter(is_named).collect();
        dates.sort_by_key(|date| !says(&date.name, &OF_THE_ROW));
        let end = dates.iter().find(|date| says(&date.name, &ENDS));
        let start = dates.iter().find(|date| says(&date.name, &STARTS) && Some(*date) != end);
        if is_named_fact(table) {
            return Ok(None);
        }
        let Some((start, end)) = start.zip(end) else { return Ok(None) };
        let sample = self.first_rows(table, state, end)?;
        let is_told = says(&start.name, &OF_THE_ROW)
            || is_named_no_fact(table)
            || state.columns.iter().any(|column| snake(&column.name).contains("current"));
        let open = sample.far_day.or((!end.nullable).then_some(OPEN));
        Ok((is_told || sample.far_day.is_some()).then(|| (Holds::Versions { open }, end.clone())))
    }

    /// Returns the table's date if the table looks like a fact.
    fn as_facts(&mut self, table: &str, state: &TableState, storage: &Storage) -> Result<Option<Column>> {
        let is_key = |name: &str| state.date_key().is_some_and(|key| same_name(&key.column, name));
        let is_in_primary_key = |name: &str| state.primary_key.iter().any(|key| same_name(key, name));
        let is_indexed = |name: &str| {
            state.indexes.iter().flat_map(|index| index.columns()).any(|column| same_name(column, name))
        };
        let is_measure = |column: &FoundColumn| {
            let is_number = column
                .kinds
                .first()
                .is_some_and(|kind| kind.is_exact_number() || *kind == ColumnType::Double);
            (is_number || column.is_any_number)
                && !is_named_key(&column.name)
                && !is_in_primary_key(&column.name)
        };
        let refers = |column: &FoundColumn| {
            is_named_key(&column.name) && (state.primary_key.len() > 1 || !is_in_primary_key(&column.name))
        };
        let has_shape = state.columns.iter().any(is_measure) && state.columns.iter().any(refers);
        let is_told = is_named_fact(table);
        let is_likely = is_told || !is_named_no_fact(table) && (has_shape || storage.size.rows >= MANY_ROWS);

        let mut dates: Vec<_> = state.columns.iter().filter_map(as_date).collect();
        dates.retain(|date| {
            let is_named = date.kind != ColumnType::DayNumber || says(&date.name, &DAY_NUMBER);
            is_key(&date.name) || is_likely && is_named && (is_told || !says(&date.name, &INCIDENTAL))
        });
        dates.sort_by_key(|Column { name, nullable, .. }| {
            (says(name, &INCIDENTAL), !is_key(name), !is_in_primary_key(name), !is_indexed(name), *nullable)
        });
        for date in dates {
            // A number may as well be the surrogate key of a calendar.
            let is_empty = storage.size.rows == 0 && says(&date.name, &DAY_NUMBER);
            if date.kind != ColumnType::DayNumber
                || is_empty
                || self.first_rows(table, state, &date)?.days.is_some()
            {
                return Ok(Some(date));
            }
        }
        if is_told {
            self.note(format!(
                "{table} is named like a fact, but has no date or YYYYMMDD number to be partitioned by"
            ));
        }
        Ok(None)
    }
}
