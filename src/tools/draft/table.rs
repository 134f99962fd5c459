//! A sample as a table: its columns, its key, and the date that could make it a fact.

use chrono::{NaiveDate, TimeDelta};
use hashbrown::HashSet;

use super::column::{Dates, Guess};
use super::names::Names;
use super::sample::Sample;
use super::setting::Setting;
use crate::model::{ColumnType, DateRange};
use crate::naming::{MEMBER_DATES, has_word, is_identifier, singular};
use crate::tools::import::toml::{inline, quoted};

/// This many columns of `MAX_KEY_LENGTH` fit MySQL's index.
const MAX_KEY_PARTS: usize = 4;
const MAX_KEY_LENGTH: u32 = 190;

pub struct Table {
    pub name: String,
    pub sample: Sample,
    pub columns: Vec<Column>,
    /// The positions of the key's columns. There are none if nothing is unique.
    pub key: Vec<usize>,
    /// Only a fact has a date.
    pub date: Option<BusinessDate>,
    pub lookups: Vec<Lookup>,
    pub surrogate_key: String,
    /// The name of a column that is not stored, and that tells a subheader from a row.
    pub subheader_column: String,
    names: Names,
}

pub enum BusinessDate {
    Column(usize, Dates),
    /// The name of a column that takes the day in each file's name.
    OfFile(String),
}

pub struct Column {
    pub name: String,
    /// The name without a prefix that all the table's columns have, as `custkey` is of `c_custkey`.
    pub stem: String,
    pub header: String,
    pub guess: Guess,
    pub longest: u32,
    pub has_null: bool,
    pub range: Option<(f64, f64)>,
    /// The first file that has it.
    pub first_file: usize,
    pub hashes: Vec<u64>,
}

pub struct Lookup {
    pub name: String,
    /// There is one column for each column of the dimension's key.
    pub columns: Vec<usize>,
    pub dimension: String,
    /// Whether every row of the sample is sure to find its member.
    pub is_complete: bool,
}

/// Leaves out of each stem a short prefix that all columns share, as they do in TPC-H and many older schemas.
fn drop_shared_prefix(columns: &mut [Column]) {
    let Some((prefix, _)) = columns[0].name.split_once('_').filter(|(prefix, _)| prefix.len() <= 3) else {
        return;
    };
    let prefix = format!("{prefix}_");
    if columns.iter().all(|column| column.name.starts_with(&prefix)) {
        columns.iter_mut().for_each(|column| column.stem = column.name[prefix.len()..].to_owned());
    }
}

impl Column {
    fn is_identifier(&self) -> bool {
        is_identifier(&self.name) || self.stem.ends_with("key") || self.stem.ends_with("number")
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.guess.kind, ColumnType::Int | ColumnType::Bigint)
    }

    fn may_be_key(&self) -> bool {
        !self.has_null
            && (self.is_whole()
                || matches!(self.guess.kind, ColumnType::Date | ColumnType::Varchar(..=MAX_KEY_LENGTH)))
    }
}

impl Table {
    pub fn new(name: String, mut sample: Sample) -> Self {
        let mut names = Names::default();
        let columns = std::mem::take(&mut sample.columns).into_values().map(|seen| {
            let name = names.give(&seen.header, "column");
            let evidence = seen.evidence;
            let mut guess = evidence.guess(&name, &sample.marks);
            if !evidence.nulls.is_subset(&sample.nulls) {
                guess.comment = guess
                    .comment
                    .or(Some("has a text such as NA or NULL: if that is no value, add it to `null`"));
            }
            let has_null =
                evidence.has_empty || !evidence.nulls.is_disjoint(&sample.nulls) || seen.files[0] > 0;
            Column {
                stem: name.clone(),
                name,
                range: evidence.range(),
                first_file: seen.files[0],
                header: seen.header,
                guess,
                longest: evidence.longest,
                has_null,
                hashes: seen.hashes,
            }
        });
        let mut columns: Vec<_> = columns.collect();
        drop_shared_prefix(&mut columns);
        let surrogate_key = names.give(&format!("{}_sk", singular(&name)), "column");
        let subheader_column = names.give("subheader", "column");
        let mut table = Self {
            name,
            sample,
            columns,
            key: Vec::new(),
            date: None,
            lookups: Vec::new(),
            surrogate_key,
            subheader_column,
            names,
        };
        table.key = table.members_key();
        // The key must hold whatever a fact may ask for.
        for &column in &table.key {
            let column = &mut table.columns[column];
            column.guess.kind = if column.is_whole() { ColumnType::Bigint } else { column.guess.kind };
        }
        table
    }

    pub fn kind(&self) -> &'static str {
        if self.date.is_some() { "fact" } else { "dimension" }
    }

    /// Rows that neither have a date nor are told apart by anything can only be facts of their file's day.
    pub fn set_date(&mut self, date: Option<(usize, Dates)>) {
        self.date = match date {
            Some((column, dates)) => Some(BusinessDate::Column(column, dates)),
            None if self.key.is_empty() && self.sample.feed.is_dated() => {
                let name = self.names.give("day", "column");
                let constants = inline([(name.as_str(), quoted("{date}"))]);
                self.sample.settings.push(Setting::toml(
                    "constants",
                    constants,
                    "the day in the file's name",
                ));
                Some(BusinessDate::OfFile(name))
            }
            None => None,
        };
    }

    pub fn dates(&self) -> Option<Dates> {
        if let Some(BusinessDate::Column(_, dates)) = self.date { Some(dates) } else { None }
    }

    /// By how many days the day in a file's name follows the business day. This is `None` if the path has no place for
    /// the day, since a fact's file must hold that day alone.
    pub fn lag(&self) -> Option<i64> {
        if !self.sample.feed.is_dated() {
            return None;
        }
        self.dates().map_or(Some(0), |dates| dates.lag)
    }

    /// The business day of each file.
    pub fn days(&self) -> Option<Vec<NaiveDate>> {
        let lag = TimeDelta::days(self.lag()?);
        self.sample.feed.files.iter().map(|file| Some(file.day? - lag)).collect()
    }

    /// A hash of a remembered row's values in these columns.
    pub fn mixed(&self, columns: &[usize], row: usize, start: u64) -> u64 {
        let hashes = columns.iter().map(|column| self.columns[*column].hashes.get(row).copied().unwrap_or(0));
        hashes.fold(start, |sum, hash| sum.rotate_left(7).wrapping_mul(31) ^ hash)
    }

    /// Whether these columns are unique within each file.
    fn is_unique(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        // The files of a path without a day are one input.
        let start = |origin: u32| if self.date.is_some() && self.lag().is_none() { 0 } else { origin.into() };
        self.sample
            .origins
            .iter()
            .enumerate()
            .all(|(row, &origin)| seen.insert(self.mixed(columns, row, start(origin))))
    }

    fn key_candidates(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.columns.len()).filter(|&at| self.columns[at].may_be_key())
    }

    /// The shortest start of `columns` that is unique together with `with`.
    fn unique_start(&self, columns: impl Iterator<Item = usize>, with: &[usize]) -> Option<Vec<usize>> {
        let columns: Vec<_> = columns.take(MAX_KEY_PARTS).collect();
        let mut starts = (1..=columns.len()).map(|count| columns[..count].to_vec());
        starts.find(|start| self.is_unique(&[with, start].concat()))
    }

    /// Guesses a dimension's key. In a small sample much is unique by chance, so names and places count too.
    fn members_key(&self) -> Vec<usize> {
        let is_single = |at: &usize| self.columns[*at].guess.dates.is_none() && self.is_unique(&[*at]);
        let named = self
            .key_candidates()
            .filter(|&at| at == 0 || self.columns[at].is_identifier() || self.sample.is_headless && at == 1);
        (named.clone().filter(|&at| at == 0 || !self.sample.is_headless).find(is_single).map(|at| vec![at]))
            .or_else(|| self.unique_start(named, &[]).filter(|key| key.len() > 1))
            .or_else(|| self.key_candidates().find(is_single).map(|at| vec![at]))
            .or_else(|| self.unique_start(self.key_candidates(), &[]))
            .unwrap_or_default()
    }

    pub fn business_date(&self) -> Option<(usize, Dates)> {
        let dated = self.columns.iter().enumerate().filter(|(_, column)| !column.has_null);
        dated
            .filter_map(|(at, column)| Some((at, column.guess.dates?)))
            .filter(|(_, dates)| DateRange::ALL.contains(dates.first) && DateRange::ALL.contains(dates.last))
            .min_by_key(|(at, dates)| {
                (!dates.is_files_day(), dates.lag.is_none(), has_word(&self.columns[*at].name, &MEMBER_DATES))
            })
    }

    pub fn is_fact(&self, date: usize, dates: Dates, is_looked_up: bool) -> bool {
        let has_amounts =
            self.columns.iter().any(|column| matches!(column.guess.kind, ColumnType::Decimal { .. }));
        let is_snapshot = self.sample.feed.is_dated() && (dates.last - dates.first).num_days() > 31;
        let tells_of_events =
            dates.is_files_day() || !is_snapshot && !has_word(&self.columns[date].name, &MEMBER_DATES);
        self.key.len() != 1 || tells_of_events && (has_amounts || !is_looked_up)
    }

    /// Makes the table a fact. Its key is then among the columns that no lookup reads.
    pub fn into_fact(mut self, lookups: Vec<Lookup>) -> Self {
        self.names.release(&self.surrogate_key);
        for lookup in lookups {
            self.lookups.push(Lookup { name: self.names.give(&lookup.name, "column"), ..lookup });
        }
        let day = match self.date {
            Some(BusinessDate::Column(at, _)) if self.columns[at].guess.kind == ColumnType::Date => Some(at),
            _ => None,
        };
        let identifiers = self.key_candidates().filter(|&at| {
            (self.columns[at].is_identifier() || has_word(&self.columns[at].name, &["line"]))
                && self.lookups.iter().all(|lookup| !lookup.columns.contains(&at))
        });
        self.key = self.unique_start(identifiers.take(2), day.as_slice()).unwrap_or_default();
        self
    }
}
