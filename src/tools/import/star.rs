//! Which tables are dimensions, which are facts, and which are aggregates of those.

use super::aggregate::Summary;
use super::dimension::Dimension;
use super::fact::{Date, Fact};
use super::found::{Found, Schema, is_temporal};
use super::lookups::Link;
use super::write::Section;
use super::{Guess, LeftOut, aggregate};
use crate::error::{ErrorKind, Result};
use crate::model::ColumnType;
use crate::naming::{AGGREGATE, DIMENSION, FACT, is_marked, says, subject};

const CALENDARS: [&str; 4] = ["date", "calendar", "day", "time"];

enum Role<'a> {
    Dimension(&'a Dimension<'a>, &'static str),
    /// The table is a fact, or else an aggregate.
    Fact(Date, &'static str),
}

/// The dimensions come first, then the facts, then the aggregates.
pub fn arrange(schema: &Schema, left_out: &mut Vec<LeftOut>) -> Result<Vec<Section>> {
    let designs: Vec<_> = schema.tables.iter().map(Dimension::find).collect();
    let possible: Vec<_> = designs.iter().flatten().collect();
    let links: Vec<_> = schema.tables.iter().map(|table| Link::all(schema, table, &possible)).collect();
    let mut sections = Vec::new();
    let mut dimensions = Vec::new();
    let mut dated = Vec::new();
    for ((table, design), links_of_table) in schema.tables.iter().zip(&designs).zip(&links) {
        let is_looked_up = links.iter().flatten().any(|link| link.dimension.table.name == table.name);
        match kept(table, role(table, design, is_looked_up, !links_of_table.is_empty()), left_out)? {
            Some(Role::Dimension(dimension, why)) => {
                let section = kept(table, dimension.section(schema, why).map(Ok), left_out)?;
                dimensions.extend(section.is_some().then_some(dimension));
                sections.extend(section);
            }
            Some(Role::Fact(date, why)) => dated.push((table, date, why)),
            None => {}
        }
    }
    let mut facts = Vec::new();
    let mut named_aggregates = Vec::new();
    for &(table, ref date, why) in &dated {
        let has_fact = dated.iter().any(|(other, ..)| !is_named_aggregate(other));
        if is_named_aggregate(table) && has_fact {
            named_aggregates.push(table);
        } else {
            let fact = Fact::read(table, date, &Link::all(schema, table, &dimensions), why);
            facts.extend(kept(table, fact.map(Ok), left_out)?);
        }
    }
    let mut aggregates = take_aggregates(&mut facts)?;
    for table in named_aggregates {
        let summary = aggregate::find(table, &Vec::from_iter(&facts), true);
        aggregates.extend(kept(table, summary, left_out)?.map(|summary| summary.section));
    }
    Ok(sections.into_iter().chain(facts.into_iter().map(|fact| fact.section)).chain(aggregates).collect())
}

/// Takes out the facts that only add up another's rows. A table that has an aggregate stays a fact.
fn take_aggregates(facts: &mut Vec<Fact>) -> Result<Vec<Section>> {
    let mut found = Vec::<Summary>::new();
    for Fact { table, .. } in facts.iter().filter(|fact| !is_marked(&fact.table.name, &FACT)) {
        if found.iter().all(|summary| summary.from != table.name) {
            let is_fact =
                |name: &str| name != table.name && found.iter().all(|summary| summary.section.name != name);
            let others: Vec<_> = facts.iter().filter(|other| is_fact(&other.table.name)).collect();
            found.extend(kept(table, aggregate::find(table, &others, false), &mut Vec::new())?);
        }
    }
    facts.retain(|fact| found.iter().all(|summary| summary.section.name != fact.table.name));
    Ok(found.into_iter().map(|summary| summary.section).collect())
}

/// Returns a good guess, or notes why the table is left out. One table whose rows cannot be read is no reason to give
/// up the others.
fn kept<T>(table: &Found, guess: Result<Guess<T>>, left_out: &mut Vec<LeftOut>) -> Result<Option<T>> {
    let why = match guess {
        Ok(Ok(value)) => return Ok(Some(value)),
        Ok(Err(why)) => why,
        Err(error) if error.kind == ErrorKind::Invalid => format!("its rows could not be sampled: {error}"),
        Err(error) => return Err(error.during(&table.name)),
    };
    left_out.push(LeftOut { name: table.name.clone(), why });
    Ok(None)
}

fn is_named_aggregate(table: &Found) -> bool {
    is_marked(&table.name, &AGGREGATE) && !is_marked(&table.name, &DIMENSION)
}

fn role<'a>(
    table: &Found,
    design: &'a Guess<Dimension<'a>>,
    is_looked_up: bool,
    has_lookups: bool,
) -> Result<Guess<Role<'a>>> {
    if table.state.is_view {
        return Ok(Err("it is a materialized view, which its server refreshes".into()));
    }
    let is_named_fact = is_marked(&table.name, &FACT) || is_named_aggregate(table);
    if !is_named_fact && is_calendar(table)? {
        return Ok(Err("it is a calendar whose key is the day, so facts need no lookup for it".into()));
    }
    let dimension =
        |why| design.as_ref().map(|dimension| Role::Dimension(dimension, why)).map_err(String::clone);
    if !is_named_fact && is_marked(&table.name, &DIMENSION) {
        return Ok(dimension("by its name"));
    }
    let Some(date) = Date::find(table)? else {
        let undated = || "it has no date, timestamp or YYYYMMDD column, which a fact needs".to_owned();
        return Ok(if is_named_fact {
            Err(undated())
        } else {
            dimension("it has two keys, and no date").map_err(|why| format!("{}; and {why}", undated()))
        });
    };
    let is_amount = |kind: &_| matches!(kind, ColumnType::Decimal { scale: 1.., .. } | ColumnType::Double);
    let has_amounts = table.usable().any(|column| is_amount(&column.kinds[0]));
    let has_versions = design.as_ref().is_ok_and(|dimension| dimension.dates.is_some());
    Ok(match design {
        _ if is_named_fact => Ok(Role::Fact(date, "by its name")),
        Ok(_) if has_versions => dimension("it keeps versions of its members"),
        _ if date.is_partition_key => Ok(Role::Fact(date, "it is partitioned by a date")),
        Ok(_) if is_looked_up => dimension("another table holds its key"),
        _ if has_lookups && (has_amounts || !date.is_doubtful) => {
            Ok(Role::Fact(date, "it has a date and lookups"))
        }
        _ if has_amounts && !date.is_doubtful => Ok(Role::Fact(date, "it has a date and amounts")),
        _ => dimension("it has two keys, and no date of an event")
            .map_err(|why| format!("nothing suggests a fact, and {why}")),
    })
}

fn is_calendar(table: &Found) -> Result<bool> {
    let keys = table.unique_keys();
    match keys.first().map(Vec::as_slice) {
        Some([key]) if CALENDARS.contains(&subject(&table.name).as_str()) && !key.kinds.is_empty() => {
            Ok(is_temporal(key) || table.holds_day_numbers(key)?.unwrap_or(says(&key.name, &["date"])))
        }
        _ => Ok(false),
    }
}
