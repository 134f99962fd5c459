//! Samples -> facts and dimensions, with their keys and the lookups between them.

use chrono::NaiveDate;
use hashbrown::{HashMap, HashSet};

use super::column::{Dates, Guess};
use super::names::Names;
use super::sample::Sample;
use crate::model::{ColumnType, Span};
use crate::plan::naming::{MEMBER_DATES, has_word, is_identifier, singular};

/// So many columns of this length fit MySQL's index.
const MAX_KEY_PARTS: usize = 4;
const MAX_KEY_LENGTH: u32 = 190;

pub struct Table {
    pub name: String,
    pub sample: Sample,
    pub columns: Vec<Column>,
    /// Empty if nothing is unique.
    pub key: Vec<usize>,
    /// Only a fact has one.
    pub date: Option<(usize, Dates)>,
    pub lookups: Vec<Lookup>,
    pub surrogate_key: String,
    names: Names,
}

pub struct Column {
    pub name: String,
    pub header: String,
    pub guess: Guess,
    pub longest: u32,
    has_null: bool,
    hashes: Vec<u64>,
}

pub struct Lookup {
    pub name: String,
    pub column: usize,
    pub dimension: String,
    /// Whether every row of the sample is sure to find its member.
    pub is_complete: bool,
}

/// Dimensions first.
pub fn arrange(samples: Vec<Sample>) -> Vec<Table> {
    let mut names = Names::default();
    let mut tables: Vec<_> = samples
        .into_iter()
        .map(|sample| Table::new(names.give(&sample.feed.title, "table"), sample))
        .collect();
    let date = |own: &Table| {
        let is_looked_up =
            tables.iter().any(|other| other.name != own.name && !other.lookups_of(own).is_empty());
        own.business_date().filter(|&(column, dates)| own.is_fact(column, dates, is_looked_up))
    };
    let dates: Vec<_> = tables.iter().map(date).collect();
    tables.iter_mut().zip(dates).for_each(|(table, date)| table.date = date);
    let (mut tables, facts): (Vec<_>, Vec<_>) = tables.into_iter().partition(|table| table.date.is_none());
    let facts: Vec<_> = facts.into_iter().map(|fact| fact.into_fact(&tables)).collect();
    tables.extend(facts);
    tables
}

/// Those in the files' names, or else those of the facts' rows.
pub fn days(tables: &[Table]) -> Option<(NaiveDate, NaiveDate)> {
    let named = tables.iter().filter(|table| table.is_dated()).flat_map(|table| &table.sample.feed.files);
    let mut days: Vec<_> = named.filter_map(|(_, day)| *day).collect();
    if days.is_empty() {
        days.extend(
            tables.iter().filter_map(|table| table.date).flat_map(|(_, dates)| [dates.first, dates.last]),
        );
    }
    days.iter().min().copied().zip(days.iter().max().copied())
}

impl Column {
    fn is_whole(&self) -> bool {
        matches!(self.guess.kind, ColumnType::Int | ColumnType::Bigint)
    }

    fn may_be_key(&self) -> bool {
        !self.has_null
            && (self.is_whole()
                || matches!(self.guess.kind, ColumnType::Date | ColumnType::Varchar(..=MAX_KEY_LENGTH)))
    }
}

impl Table {
    fn new(name: String, mut sample: Sample) -> Self {
        let mut names = Names::default();
        let columns = std::mem::take(&mut sample.columns).into_values().map(|seen| {
            let (name, evidence) = (names.give(&seen.header, "column"), seen.evidence);
            let mut guess = evidence.guess(&name, sample.mark);
            if !evidence.nulls.is_subset(&sample.nulls) {
                guess.comment = guess
                    .comment
                    .or(Some("has a text such as NA or NULL: if that is no value, add it to `null`"));
            }
            let has_null = evidence.has_empty || !evidence.nulls.is_disjoint(&sample.nulls);
            Column {
                name,
                header: seen.header,
                guess,
                longest: evidence.longest,
                has_null,
                hashes: seen.hashes,
            }
        });
        let columns = columns.collect();
        let surrogate_key = names.give(&format!("{}_sk", singular(&name)), "column");
        let (key, date, lookups) = Default::default();
        let mut table = Self { name, sample, columns, key, date, lookups, surrogate_key, names };
        table.key = table.members_key();
        // It must hold whatever a fact may ask for.
        for &column in &table.key {
            let column = &mut table.columns[column];
            column.guess.kind = if column.is_whole() { ColumnType::Bigint } else { column.guess.kind };
        }
        table
    }

    pub fn kind(&self) -> &'static str {
        if self.date.is_some() { "fact" } else { "dimension" }
    }

    /// Whether its path has a place for the day. A fact's file must then hold that day alone.
    pub fn is_dated(&self) -> bool {
        self.sample.feed.files[0].1.is_some() && self.date.is_none_or(|(_, dates)| dates.is_files_day)
    }

    /// Within each file.
    fn is_unique(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        self.sample.origins.iter().enumerate().all(|(row, &origin)| {
            let mix = |sum: u64, column: &usize| {
                sum.rotate_left(7).wrapping_mul(31) ^ self.columns[*column].hashes[row]
            };
            seen.insert(columns.iter().fold(origin.into(), mix))
        })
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

    /// In a small sample much is unique by chance, so names and places count too.
    fn members_key(&self) -> Vec<usize> {
        let is_single = |at: &usize| self.columns[*at].guess.dates.is_none() && self.is_unique(&[*at]);
        let named = self.key_candidates().filter(|&at| at == 0 || is_identifier(&self.columns[at].name));
        (named.clone().find(is_single).map(|at| vec![at]))
            .or_else(|| self.unique_start(named, &[]).filter(|key| key.len() > 1))
            .or_else(|| self.key_candidates().find(is_single).map(|at| vec![at]))
            .or_else(|| self.unique_start(self.key_candidates(), &[]))
            .unwrap_or_default()
    }

    fn business_date(&self) -> Option<(usize, Dates)> {
        let dated = self.columns.iter().enumerate().filter(|(_, column)| !column.has_null);
        dated
            .filter_map(|(at, column)| Some((at, column.guess.dates?)))
            .filter(|(_, dates)| Span::ALL.contains(dates.first) && Span::ALL.contains(dates.last))
            .min_by_key(|(at, dates)| (!dates.is_files_day, has_word(&self.columns[*at].name, &MEMBER_DATES)))
    }

    fn is_fact(&self, date: usize, dates: Dates, is_looked_up: bool) -> bool {
        let has_amounts =
            self.columns.iter().any(|column| matches!(column.guess.kind, ColumnType::Decimal { .. }));
        let is_snapshot = self.sample.feed.files[0].1.is_some() && (dates.last - dates.first).num_days() > 31;
        let tells_of_events =
            dates.is_files_day || !is_snapshot && !has_word(&self.columns[date].name, &MEMBER_DATES);
        self.key.len() != 1 || tells_of_events && (has_amounts || !is_looked_up)
    }

    /// The columns that hold the other's key, each with whether all its values are members in all the other's files.
    fn lookups_of(&self, other: &Self) -> Vec<(usize, bool)> {
        let &[key] = other.key.as_slice() else { return Vec::new() };
        let (key, member, mut files) = (&other.columns[key], singular(&other.name), HashMap::new());
        key.hashes.iter().for_each(|hash| *files.entry(hash).or_insert(0) += 1);
        let names = [
            format!("{member}_{}", key.name),
            format!("{member}{}", key.name),
            format!("{member}_id"),
            member,
        ];
        let lookup = |(at, column): (usize, &Column)| {
            let is_named = names.contains(&column.name) || column.name == key.name && key.name != "id";
            let fits = match key.guess.kind {
                ColumnType::Varchar(length) => {
                    column.longest <= length && (is_named || column.guess.kind.is_text())
                }
                _ => key.is_whole() && column.is_whole() && is_named,
            };
            let found = || column.hashes.iter().filter(|hash| files.contains_key(hash)).count();
            let is_everywhere = |hash| files.get(hash) == Some(&other.sample.feed.files.len());
            let is_complete = || {
                !column.has_null
                    && column.hashes.len() as u64 == self.sample.rows
                    && column.hashes.iter().all(is_everywhere)
            };
            (fits && (is_named || found() * 5 > column.hashes.len() * 4)).then(|| (at, is_complete()))
        };
        self.columns.iter().enumerate().filter_map(lookup).collect()
    }

    fn into_fact(mut self, dimensions: &[Self]) -> Self {
        self.names.release(&self.surrogate_key);
        for dimension in dimensions {
            for (column, is_complete) in self.lookups_of(dimension) {
                let own = &self.columns[column].name;
                let name =
                    self.names.give(&format!("{}_sk", own.strip_suffix("_id").unwrap_or(own)), "column");
                self.lookups.push(Lookup { name, column, dimension: dimension.name.clone(), is_complete });
            }
        }
        let day = self.date.map(|(at, _)| at).filter(|&at| self.columns[at].guess.kind == ColumnType::Date);
        let own = self.key_candidates().filter(|&at| {
            let name = &self.columns[at].name;
            (is_identifier(name) || has_word(name, &["line"]))
                && self.lookups.iter().all(|lookup| lookup.column != at)
        });
        self.key = self.unique_start(own.take(2), day.as_slice()).unwrap_or_default();
        self
    }
}
