//! A table as an aggregate of a fact. A wrong guess would rewrite its rows, so it is one only if every measure is
//! accounted for.

use std::cmp::Reverse;

use chrono::NaiveDate;

use super::fact::Fact;
use super::found::Found;
use super::measures::{Candidates, Groups};
use super::toml::{line, list, quoted};
use super::write::{AGGREGATE, Section};
use super::{Guess, columns};
use crate::db::{Fill, Filter, FoundColumn, same_name};
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, Period};
use crate::naming::{is_identifier, says, snake};

pub struct Summary {
    /// The name of the fact.
    pub from: String,
    pub section: Section,
}

/// Reads the table as an aggregate of one of the facts. Unless it `is_named` like one, only its rows can show that it
/// is.
pub fn find(table: &Found, facts: &[&Fact], is_named: bool) -> Result<Guess<Summary>> {
    let mut why = "it is named like an aggregate, but has no fact's date column".to_owned();
    let mut facts = facts.to_vec();
    // The fact that the table is named after comes first, and then those with the most detail.
    facts.sort_by_key(|fact| {
        let is_namesake = says(&table.name, &Vec::from_iter(snake(&fact.table.name).split('_')));
        (!is_namesake, Reverse(fact.lookups.len()))
    });
    for fact in facts {
        let Some(date) = table.usable().find(|column| same_name(&column.name, &fact.date.name)) else {
            continue;
        };
        match of_fact(table, date, fact, is_named)? {
            Ok(section) => return Ok(Ok(Summary { from: fact.table.name.clone(), section })),
            Err(reason) => why = format!("it looks like an aggregate of {}, but {reason}", fact.table.name),
        }
    }
    Ok(Err(why))
}

fn of_fact(table: &Found, date: &FoundColumn, fact: &Fact, is_named: bool) -> Result<Guess<Section>> {
    let (declared, left_out): (Vec<_>, Vec<_>) = table
        .state
        .columns
        .iter()
        .filter(|column| column.name != date.name)
        .partition(|column| columns::why_left_out(table, column).is_none());
    if let Some(column) = left_out.iter().find(|column| column.fill == Fill::Nothing) {
        return Ok(Err(format!("nothing could fill its column `{}`", column.name)));
    }
    if !date.takes(fact.date.kind.of_day()) {
        return Ok(Err(format!("its `{}` is no {}", date.name, fact.date.kind.of_day())));
    }
    let key = table.unique_keys().into_iter().find(|key| key.iter().any(|column| column.name == date.name));
    let is_group = |column: &&FoundColumn| match &key {
        Some(key) => key.iter().any(|part| part.name == column.name),
        None => is_label(fact, column),
    };
    let (groups, measures): (Vec<_>, Vec<_>) = declared.into_iter().partition(is_group);
    let groups = match Groups::find(fact, &groups) {
        Ok(groups) if !measures.is_empty() => groups,
        Ok(_) => return Ok(Err("it has no measure".into())),
        Err(why) => return Ok(Err(why)),
    };
    if !is_named && !fact.key.is_empty() && fact.key.iter().all(|part| groups.paths.contains(part)) {
        return Ok(Err("it has a row for each of that one's".into()));
    }
    let date = Column::new(&date.name, fact.date.kind.of_day());
    let days = latest_days(table, &date)?;
    let mut outcome = Err("it has no rows that show it".to_owned());
    let periods = if is_named || !days.is_empty() { periods(table, &days) } else { Vec::new() };
    for period in periods {
        let mut candidates = Candidates::new(fact, &measures);
        for &day in &days {
            candidates.keep_those_that_hold(table, &date, &groups, period.around(day))?;
        }
        let guess = candidates.lines(is_named).map(|lines| (period, lines));
        outcome = if guess.is_ok() || period == Period::Day || days.len() > 1 { guess } else { outcome };
        if outcome.is_ok() {
            break;
        }
    }
    Ok(outcome.map(|(period, mut lines)| {
        let mut keys = line("from", &quoted(&fact.table.name), "");
        keys += &line(
            "group_by",
            &list(&groups.paths),
            if key.is_some() { "from a unique key" } else { "CHECK it: by their names" },
        );
        keys += &line(
            "period",
            &quoted(period.name()),
            if days.is_empty() { "CHECK it, as the table is empty" } else { "" },
        );
        lines.extend(
            left_out
                .iter()
                .flat_map(|column| Some(columns::left_out(column, &columns::why_left_out(table, column)?))),
        );
        let why = match days.first() {
            Some(day) => format!("its sampled rows up to {day} are what the fact gives"),
            None => "by its name and its columns".into(),
        };
        Section { kind: AGGREGATE, name: table.name.clone(), why, keys, columns: lines }
    }))
}

/// Whether the column is something that rows are grouped by, and not a figure.
fn is_label(fact: &Fact, column: &FoundColumn) -> bool {
    let in_fact = fact.columns.iter().find(|in_fact| same_name(&in_fact.name, &column.name));
    column.kinds[0].is_text()
        || in_fact.is_some_and(|in_fact| {
            !in_fact.kind.is_exact_number() && in_fact.kind != ColumnType::Double
                || is_identifier(&snake(&in_fact.name))
                || fact.lookups.iter().any(|link| link.column.name == in_fact.name)
        })
}

/// The last two days that have rows, the later first.
fn latest_days(table: &Found, date: &Column) -> Result<Vec<NaiveDate>> {
    let last_in = |days: DateRange| {
        table.latest(date, &[Filter::On(date, &days.into())]).map(|last| last.map(|last| last.date()))
    };
    let Some(last) = last_in(DateRange::ALL)? else { return Ok(Vec::new()) };
    Ok(std::iter::once(last).chain(last_in(DateRange::before(last))?).collect())
}

/// The periods that these days can be the first days of, the likeliest first.
fn periods(table: &Found, days: &[NaiveDate]) -> Vec<Period> {
    let mut periods = Period::NAMES.map(|(_, period)| period).to_vec();
    periods.retain(|period| days.iter().all(|day| period.around(*day).start == *day));
    if days.len() > 1 {
        periods.reverse();
    } else {
        periods.sort_by_key(|period| !says(&table.name, &[period.name(), &format!("{}ly", period.name())]));
    }
    periods
}
