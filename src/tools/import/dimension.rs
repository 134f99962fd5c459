//! A table as a dimension: its two keys, and whether it keeps history.

use super::found::{Found, Schema};
use super::toml::{Lines, comment, line, list, quoted};
use super::versions::Dates;
use super::write::{DIMENSION, Section, inline, path};
use super::{Guess, columns, period};
use crate::db::{Fill, Filter, FoundColumn, Partition, same_name};
use crate::error::Result;
use crate::model::UNKNOWN_KEY;
use crate::naming::{SURROGATE, before, is_identifier, says, snake, subject};

const NATURAL: [&str; 6] = ["nk", "bk", "natural", "source", "src", "alternate"];

pub struct Dimension<'a> {
    pub table: &'a Found<'a>,
    pub surrogate_key: &'a FoundColumn,
    pub key: Vec<&'a FoundColumn>,
    /// The dates of its versions. A dimension of type 1 has none.
    pub dates: Option<Dates<'a>>,
    why_key: &'static str,
}

impl<'a> Dimension<'a> {
    /// Reads a table as a dimension by its design alone. A fact may pass for one too.
    pub fn find(table: &'a Found) -> Guess<Self> {
        let mut dates = Dates::find(table)?;
        let is_of_version = |column: &FoundColumn| dates.is_some_and(|dates| dates.has(column));
        let is_counted =
            |column: &FoundColumn| dates.is_some() && says(&column.name, &["version", "ver", "revision"]);
        let whole_keys = table.unique_keys();
        let keys = whole_keys
            .iter()
            .map(|key| key.iter().copied().filter(|column| !is_of_version(column) && !is_counted(column)));
        let keys: Vec<Vec<_>> = keys.map(Vec::from_iter).collect();
        let is_alone = |column: &FoundColumn| {
            keys.iter().position(|key| matches!(key[..], [only] if only.name == column.name))
        };
        let numbers = table.usable().filter(|column| column.is_whole_number());
        let surrogate_key = numbers
            .filter(|column| {
                is_named_key(table, column) || column.fill == Fill::Counter || is_alone(column).is_some()
            })
            .min_by_key(|column| {
                (
                    column.fill != Fill::Counter,
                    !is_named_key(table, column),
                    is_alone(column).unwrap_or(usize::MAX),
                )
            })
            .ok_or("it has no key of one whole number, which a dimension needs as its surrogate key")?;

        let may_be_key = |column: &FoundColumn| {
            column.name != surrogate_key.name
                && !is_of_version(column)
                && columns::why_left_out(table, column).is_none()
        };
        let unique = keys
            .iter()
            .zip(&whole_keys)
            .filter(|(key, _)| !key.is_empty() && key.iter().all(|column| may_be_key(column)));
        let (key, why_key) = match unique.min_by_key(|(key, _)| !key.iter().any(|column| is_id(column))) {
            Some((key, whole)) => {
                // A member that can have only one row has no versions, whatever its dates are called.
                if key.len() == whole.len() {
                    dates = None;
                }
                (key.clone(), "from a unique index")
            }
            None => {
                let named = table
                    .usable()
                    .find(|column| may_be_key(column) && is_id(column) && is_about(table, column));
                let column = named.ok_or_else(|| only_key(surrogate_key))?;
                (vec![column], "CHECK it: by its name, as no unique index shows it")
            }
        };
        Ok(Self { table, surrogate_key, key, dates, why_key })
    }

    pub fn has_unknown_member(&self) -> Result<bool> {
        let unknown = [Filter::Is(&self.surrogate_key.name, UNKNOWN_KEY.into())];
        Ok(!self.table.texts(self.surrogate_key, &unknown)?.is_empty())
    }

    pub fn section(&self, schema: &Schema, why: &str) -> Result<Section> {
        let table = self.table;
        let state = &self.table.state;
        let key = self.key.iter().map(|column| table.typed(column)).collect::<Result<Vec<_>>>()?;
        let mode = match self.dates {
            Some(_) => "a member that a file lacks stays; \"snapshot\" would close it",
            None => "a file may lack members, or have none",
        };
        let mut keys = line("source", &inline([path(), ("mode", quoted("changes"))]), mode);
        keys += &line("key", &list(key.iter().map(|column| &column.name)), self.why_key);
        keys += &self.surrogate_key_line(schema);
        let mut managed = vec![self.surrogate_key.name.clone()];
        match self.dates {
            Some(dates) => {
                let (conventions, flag) = dates.conventions(table, &key)?;
                keys += &line(
                    "scd",
                    &2.into(),
                    "it has the dates of versions; a change of any column makes a new one",
                );
                keys += &conventions;
                keys += &match state.partitioning {
                    Some(_) if state.partitions.len() <= Partition::MOST_WIDE && state.has_own_layout() => {
                        comment("No `partition`, as the closed versions share a few wide ones.")
                    }
                    Some(_) => period::partition(state, &dates.to.name),
                    None => comment("No `partition`, as the table has none."),
                };
                managed
                    .extend([dates.from, dates.to].map(|column| column.name.clone()).into_iter().chain(flag));
            }
            None if Dates::are_possible(table) => {
                keys += &line(
                    "scd",
                    &1.into(),
                    "CHECK it: if its start and end are those of versions, make this 2 and name them in `versions`",
                )
            }
            None => {
                keys +=
                    &line("scd", &1.into(), "it has no dates of versions, so a change overwrites the member")
            }
        }
        let is_in_key = |column: &FoundColumn| key.iter().any(|part| part.name == column.name);
        let attributes = state.columns.iter().filter(|column| !managed.contains(&column.name));
        let declarable = attributes.clone().filter(|column| columns::why_left_out(table, column).is_none());
        let is_previous = |old: &FoundColumn, new: &FoundColumn| {
            same_name(&old.name, &format!("previous_{}", new.name))
                && old.kinds == new.kinds
                && !is_in_key(new)
                && !is_in_key(old)
        };
        let mut lines = Lines::default();
        for column in attributes.filter(|old| !declarable.clone().any(|new| is_previous(old, new))) {
            lines += &match columns::why_left_out(table, column) {
                Some(why) => columns::left_out(column, &why),
                None => {
                    let scd = declarable.clone().any(|old| is_previous(old, column)).then_some(3);
                    columns::declare(column, &table.typed(column)?, is_in_key(column), scd)
                }
            };
        }
        Ok(Section { kind: DIMENSION, name: table.name.clone(), why: why.into(), keys, columns: lines })
    }

    fn surrogate_key_line(&self, schema: &Schema) -> Lines {
        let FoundColumn { name, fill, .. } = self.surrogate_key;
        let is_named = |sequence: &&String| {
            let words = snake(sequence);
            let rest = words.split('_').filter(|word| !["seq", "sq", "sequence", "s"].contains(word));
            subject(&rest.collect::<Vec<_>>().join("_")) == subject(&self.table.name)
        };
        let by_default = schema.sequences.iter().find(|sequence| fill.draws_on(sequence));
        let by_name = if *fill == Fill::Nothing { schema.sequences.iter().find(is_named) } else { None };
        match by_default
            .map(|sequence| (sequence, "its default"))
            .or(by_name.map(|sequence| (sequence, "its name")))
        {
            Some((sequence, why)) => line(
                "surrogate_key",
                &inline([("name", quoted(name)), ("sequence", quoted(sequence))]),
                &format!("the sequence is guessed from {why}"),
            ),
            None if *fill == Fill::Counter || is_named_key(self.table, self.surrogate_key) => {
                line("surrogate_key", &quoted(name), "new keys count up from the highest")
            }
            None => line(
                "surrogate_key",
                &quoted(name),
                "CHECK it: flatload will give it out, and no input brings it",
            ),
        }
    }
}

fn is_named_key(table: &Found, column: &FoundColumn) -> bool {
    says(&column.name, &SURROGATE) && subject(&column.name) == subject(&table.name)
}

fn is_id(column: &FoundColumn) -> bool {
    is_identifier(&snake(&column.name)) || says(&column.name, &NATURAL[..2])
}

/// Whether a column is named after its table, as `customer_no` and `cust_id` are, or after nothing else.
fn is_about(table: &Found, column: &FoundColumn) -> bool {
    let words = snake(&column.name);
    let member = subject(&table.name);
    let is_member = |start: &str| before(start, &member).is_some() || member.starts_with(start);
    says(&column.name, &NATURAL) || words.rsplit_once('_').is_none_or(|(start, _)| is_member(start))
}

fn only_key(column: &FoundColumn) -> String {
    format!("`{}` is its only key, and a dimension needs a surrogate key beside the natural one", column.name)
}
