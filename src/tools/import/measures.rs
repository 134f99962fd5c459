//! Finds an aggregate's measures: the server computes every likely one from the fact, and those that give the stored
//! figures remain.

use std::cmp::Reverse;
use std::collections::HashMap;

use bigdecimal::BigDecimal;

use super::Guess;
use super::fact::Fact;
use super::found::Found;
use super::toml::{Lines, line, quoted};
use crate::db::{AttributeJoin, Filter, FoundColumn, Grouping, Query, same_name};
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, Function, Measure, Value};
use crate::naming::{is_identifier, says, snake};

/// The further figures of a wide fact are tried only where a measure is named after them.
const MOST_FIGURES: usize = 24;
const MOST_FACTORS: usize = 6;
/// A sum of doubles depends on the order of its terms.
const DOUBLE_DIGITS: u64 = 9;

/// What an aggregate is grouped by.
pub struct Groups<'a> {
    /// The groups as `group_by` names them.
    pub paths: Vec<String>,
    columns: Vec<Column>,
    /// Each attribute's lookup, by its position in the fact's.
    attributes: Vec<(usize, &'a str)>,
}

impl<'a> Groups<'a> {
    pub fn find(fact: &Fact, columns: &[&'a FoundColumn]) -> Guess<Self> {
        let mut groups = Self { paths: Vec::new(), columns: Vec::new(), attributes: Vec::new() };
        for FoundColumn { name, kinds, .. } in columns {
            groups.columns.push(Column::nullable(name, kinds[0]));
            if let Some(column) = fact.columns.iter().find(|column| same_name(&column.name, name)) {
                groups.paths.push(column.name.clone());
                continue;
            }
            // By an attribute that is overwritten, flatload's aggregate would be a view.
            let lookup = fact.lookups.iter().position(|link| {
                let dimension = link.dimension;
                let is_fixed = |column: &FoundColumn| match dimension.dates {
                    Some(dates) => !dates.has(column),
                    None => dimension.key.iter().any(|part| part.name == column.name),
                };
                dimension.table.usable().any(|column| same_name(&column.name, name) && is_fixed(column))
            });
            let lookup = lookup
                .ok_or_else(|| format!("`{name}` is no column of that, nor a type 2 attribute behind it"))?;
            groups.paths.push(format!("{}.{name}", fact.lookups[lookup].column.name));
            groups.attributes.push((lookup, name));
        }
        Ok(groups)
    }
}

pub struct Candidates<'a> {
    fact: &'a Fact<'a>,
    stored: &'a [&'a FoundColumn],
    /// Every candidate measure, with its text and the fact's columns that it reads.
    all: Vec<(Measure, String, Vec<&'a str>)>,
    /// For each stored measure, the positions of the candidates that it may still be.
    left: Vec<Vec<usize>>,
    has_compared: bool,
    /// Whether some compared group had several rows of the fact. Otherwise the table may be a mere copy.
    has_summarized: bool,
}

impl<'a> Candidates<'a> {
    pub fn new(fact: &'a Fact, stored: &'a [&'a FoundColumn]) -> Self {
        let is_label = |column: &Column| {
            is_identifier(&snake(&column.name))
                || fact.key.contains(&column.name)
                || fact.lookups.iter().any(|link| link.column.name == column.name)
        };
        let others = fact.columns.iter().filter(|column| column.name != fact.date.name);
        let (labels, mut figures): (Vec<_>, Vec<_>) = others.partition(|column| is_label(column));
        figures.retain(|column| {
            column.kind.is_exact_number() || matches!(column.kind, ColumnType::Double | ColumnType::Bool)
        });
        figures.sort_by_key(|column| !stored.iter().any(|measure| is_named_after(measure, &column.name)));
        figures.truncate(MOST_FIGURES);

        let mut calls = vec![("count(*)".to_owned(), Vec::new())];
        let call = |start: &str, columns: &[&'a Column]| {
            let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            (
                format!(
                    "{start}{})",
                    names.iter().map(|name| operand(name, fact)).collect::<Vec<_>>().join(" * ")
                ),
                names,
            )
        };
        for start in ["sum(", "min(", "max(", "avg("] {
            calls.extend(figures.iter().map(|column| call(start, &[column])));
        }
        for (at, left) in figures.iter().take(MOST_FACTORS).enumerate() {
            calls.extend(figures[..at].iter().map(|right| call("sum(", &[right, left])));
        }
        calls.extend(figures.iter().filter(|column| column.nullable).map(|column| call("count(", &[column])));
        let counted = labels.iter().filter(|column| fact.key != [column.name.clone()]).take(MOST_FACTORS);
        calls.extend(counted.map(|column| call("count(distinct ", &[column])));
        let parsed = calls.into_iter().enumerate().filter_map(|(number, (text, reads))| {
            Some((
                Measure::parse(&format!("flatload_measure_{number}"), &text, &fact.columns).ok()?,
                text,
                reads,
            ))
        });
        let all: Vec<_> = parsed.collect();
        let left = vec![(0..all.len()).collect(); stored.len()];
        Self { fact, stored, all, left, has_compared: false, has_summarized: false }
    }

    /// Compares a sample of the table's rows of one period.
    pub fn keep_those_that_hold(
        &mut self,
        table: &Found,
        date: &Column,
        groups: &Groups,
        period: DateRange,
    ) -> Result<()> {
        let names = groups
            .columns
            .iter()
            .map(|column| &column.name)
            .chain(self.stored.iter().map(|column| &column.name));
        let as_text: Vec<_> = names.map(|name| Column::nullable(name, ColumnType::LongText)).collect();
        let rows = table.sample(&as_text, &[Filter::On(date, &DateRange::day(period.start).into())])?;
        let rows: Vec<Vec<_>> = rows.iter().map(Vec::from_iter).collect();
        let width = groups.columns.len();
        let name_of = |group: &[Value]| group.iter().map(Value::to_string).collect::<Vec<_>>();
        let mut unseen: HashMap<_, _> =
            rows.iter().map(|row| (name_of(&row[..width]), &row[width..])).collect();
        let is_grouped = unseen.len() == rows.len();
        table.database.session()?.query(&self.query(groups, period), |row| {
            let (group, computed) = row[1..].split_at(width);
            let Some(stored) = unseen.remove(&name_of(group)) else { return Ok(()) };
            self.has_summarized |= computed[0].as_text() != Some("1");
            for (left, stored) in self.left.iter_mut().zip(stored) {
                left.retain(|&at| is_same(*stored, computed[at], self.all[at].0.column.kind));
            }
            Ok(())
        })?;
        self.has_compared = true;
        if !is_grouped || !unseen.is_empty() {
            self.left.iter_mut().for_each(Vec::clear);
        }
        Ok(())
    }

    fn query(&self, groups: &Groups, period: DateRange) -> Query {
        let fact = self.fact;
        let joins = AttributeJoin::merged(groups.attributes.iter().map(|&(at, name)| {
            let lookup = &fact.lookups[at].column.name;
            let dimension = fact.lookups[at].dimension;
            AttributeJoin {
                lookup,
                dimension: &dimension.table.name,
                key: &dimension.surrogate_key.name,
                attributes: vec![name],
                ending_from: None,
            }
        }));
        let measures: Vec<_> = self.all.iter().map(|(measure, ..)| measure.clone()).collect();
        let sql = fact.table.database.dialect().grouping(&Grouping {
            from: &fact.table.name,
            date: fact.date.clone(),
            days: Some(period),
            is_one_period: true,
            group_by: &groups.columns,
            joins,
            measures: &measures,
        });
        Query::new(sql, vec![ColumnType::LongText; 1 + groups.columns.len() + measures.len()])
    }

    /// One line of the warehouse file for each stored measure.
    pub fn lines(&self, is_named_aggregate: bool) -> Guess<Lines> {
        // A few of another fact's rows may happen to be its lowest or its highest.
        let adds_up = |&at: &usize| !matches!(self.all[at].0.function, Function::Min | Function::Max);
        if !(is_named_aggregate || self.has_summarized && self.left.iter().flatten().any(adds_up)) {
            return Err("no row of it adds up several".into());
        }
        let line = |(stored, left): (&&FoundColumn, &Vec<usize>)| {
            let mut left: Vec<_> = left.iter().map(|&at| &self.all[at]).collect();
            left.sort_by_key(|(measure, _, reads)| Reverse(likeness(stored, measure, reads)));
            let score = |at: usize| left.get(at).map(|(measure, _, reads)| likeness(stored, measure, reads));
            let why = match left.as_slice() {
                [_] if self.has_compared => "it gives the sampled figures".into(),
                [_, (_, other, _), ..] if self.has_compared => {
                    format!("CHECK it: {other} gives the sampled figures too")
                }
                _ if !self.has_compared && score(0) > score(1) => {
                    "CHECK it: by its name and type, as the table is empty".into()
                }
                _ => {
                    return Err(format!(
                        "nothing shows how `{}` is computed; declare it by hand",
                        stored.name
                    ));
                }
            };
            Ok(line(&stored.name, &quoted(&left[0].1), &why))
        };
        self.stored.iter().zip(&self.left).map(line).collect()
    }
}

/// A column's name within a measure.
fn operand(name: &str, fact: &Fact) -> String {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && Measure::parse("", &format!("min({name})"), &fact.columns).is_ok();
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn is_named_after(measure: &FoundColumn, column: &str) -> bool {
    format!("_{}_", snake(&measure.name)).contains(&format!("_{}_", snake(column)))
}

/// How well the name and the type of a stored measure suit a candidate.
fn likeness(stored: &FoundColumn, measure: &Measure, reads: &[&str]) -> usize {
    let words: &[&str] = match measure.function {
        Function::Count => &["count", "cnt", "rows", "n", "num"],
        Function::CountDistinct => &["distinct", "unique"],
        Function::Min => &["min", "lowest", "first"],
        Function::Max => &["max", "highest", "last"],
        Function::Avg => &["avg", "average", "mean"],
        Function::Sum | Function::Ratio => &["sum", "total"],
    };
    let scale = |kind| {
        if let ColumnType::Decimal { scale, .. } = kind {
            Some(scale)
        } else {
            (kind != ColumnType::Double).then_some(0)
        }
    };
    let is_usual = reads.len() == usize::from(measure.function == Function::Sum);
    let signs = [
        (says(&stored.name, words), 8),
        (!reads.is_empty() && reads.iter().all(|name| is_named_after(stored, name)), 8),
        (scale(stored.kinds[0]) == scale(measure.column.kind), 3),
        (is_usual, 3),
        (stored.kinds.contains(&measure.column.kind) && stored.nullable == measure.column.nullable, 1),
    ];
    signs.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum()
}

fn is_same(stored: Value, computed: Value, kind: ColumnType) -> bool {
    let number = |value: Value| {
        let number: BigDecimal = value.as_text()?.parse().ok()?;
        Some(if kind == ColumnType::Double { number.with_prec(DOUBLE_DIGITS) } else { number })
    };
    stored == computed || number(stored).is_some_and(|stored| Some(stored) == number(computed))
}
