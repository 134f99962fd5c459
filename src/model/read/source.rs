//! A table's `source`: one input, or a list of them.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::NaiveDate;

use super::fields::{self, Fields};
use super::{Shared, calendar, dates, files, staging};
use crate::error::{Error, Result};
use crate::model::document::{Node, Section, advice};
use crate::model::keys::column::{CHECK, SEVERITIES};
use crate::model::keys::names;
use crate::model::keys::source::{DECIMAL_MARKS, FILES, OF_DIMENSION, OF_FACT, OF_HELPER, OF_LATER};
use crate::model::{
    Check, CodeMap, Constant, DayTemplate, Derived, Field, Input, Limit, MapEntries, OPEN, Source, Supply,
    UserQuery, folded, user_sql,
};

/// A Wednesday in September, so that no format spells any day longer.
const LONGEST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 9, 25).expect("it is a day");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Dimension,
    Fact,
    /// A staging input or a map. Their rows cannot be rejected.
    Helper,
}

pub struct Sources<'a> {
    role: Role,
    table: Section<'a>,
    sections: Vec<Section<'a>>,
}

impl<'a> Sources<'a> {
    pub fn of(table: &Section<'a>, role: Role) -> Result<Self> {
        let keys = match role {
            Role::Dimension => &OF_DIMENSION,
            Role::Fact => &OF_FACT,
            Role::Helper => &OF_HELPER,
        };
        let own_keys = names(keys.iter().filter(|key| OF_LATER.iter().all(|later| later.name != key.name)));
        let node = table.need("source", "{ path = \"folder/{date}.csv\" }")?;
        if node.items().is_empty() || !node.items().iter().all(Node::is_table) {
            let help = "write source = { path = \"folder/{date}.csv\" }";
            return Err(node.error("`source` must be a table, or a list of them", help));
        }
        let sections = node.items().iter().map(|item| item.table(keys)).collect::<Result<Vec<_>>>()?;
        for later in &sections[1..] {
            later.forbid(&own_keys, "holds for all of a table's sources", "put it in the first one only")?;
        }
        Ok(Self { role, table: table.clone(), sections })
    }

    /// For a control file, whose keys the caller has checked.
    pub fn only(section: &Section<'a>) -> Self {
        Self { role: Role::Helper, table: section.clone(), sections: vec![section.clone()] }
    }

    /// The one with the keys that hold for the table.
    pub fn first(&self) -> &Section<'a> {
        &self.sections[0]
    }

    pub fn all(&self) -> &[Section<'a>] {
        &self.sections
    }

    /// A source without a key or a date.
    pub fn read(&self, mut fields: Fields, shared: &Shared) -> Result<Source> {
        let derived = fields.derive(&shared.maps)?;
        let mut inputs =
            self.sections.iter().map(|own| self.input(own, &fields, shared)).collect::<Result<Vec<_>>>()?;
        let (checks, shared_fields) = (checks(&self.table, &mut fields)?, fields.list.len());
        for (input, section) in inputs.iter_mut().zip(&self.sections) {
            input.filter = section.read("filter", |node| fields.condition(node))?;
            let named = input.filter.iter().flat_map(|filter| &filter.fields);
            input.filtered_by = named.map(|&field| fields.list[field].name.clone()).collect();
        }
        fields.list[shared_fields..].iter_mut().for_each(|field| field.is_for_filters = true);
        let is_dated = self.is_dated(&inputs)?;
        self.check_days(&inputs, is_dated)?;
        let mut maps = fields.list.iter().filter_map(|field| match &field.derived {
            Some(Derived::Mapped { map, .. }) => Some(map),
            _ => None,
        });
        let is_daily =
            |map: &&Arc<CodeMap>| matches!(&map.entries, MapEntries::Read(source) if source.is_dated);
        if let Some(map) = maps.find(is_daily).filter(|_| !is_dated && self.role == Role::Fact) {
            let problem = format!("this source holds many days at once, and {} is for one day", map.title);
            return Err(self.first().node.error(problem, "give the map one source for all days"));
        }
        Ok(Source {
            is_dated,
            inputs,
            min_rows: self.first().read("min_rows", limit)?,
            max_rows: self.first().read("max_rows", limit)?,
            checks,
            fields: fields.list,
            derived,
            ..Source::default()
        })
    }

    fn input(&self, section: &Section, fields: &Fields, shared: &Shared) -> Result<Input> {
        let flag = |key| section.read(key, Node::flag).map(Option::unwrap_or_default);
        let mut input = Input {
            decimal: section.read("decimal", |node| node.choice(&DECIMAL_MARKS))?,
            dates: dates::style(section)?,
            null: section.items("null").iter().map(Node::scalar).collect::<Result<_>>()?,
            renamed: pairs(section, "columns", fields::headers)?,
            constants: pairs(section, "constants", constant)?,
            max_rejects: section.read("max_rejects", part)?.unwrap_or(Limit::Count(0)),
            optional: flag("optional")?,
            allow_empty: flag("allow_empty")?,
            ..Input::new(Supply::Files(Default::default()))
        };
        input.supply = match section.get("query") {
            Some(sql) => Supply::Query(self.query(section, sql, shared)?),
            None => {
                section.forbid(
                    &["url", "trust_definitions"],
                    "is for a source with a `query`",
                    "add query = \"select ...\"",
                )?;
                let declared = fields.in_order().map(|fields| {
                    let mut seen = HashSet::new();
                    input
                        .wanted(fields, OPEN)
                        .into_iter()
                        .map(|wanted| wanted.names[0])
                        .filter(|name| seen.insert(folded(name)))
                        .map(str::to_owned)
                        .collect()
                });
                Supply::Files(files::read(section, shared.folder, declared)?)
            }
        };
        Ok(input)
    }

    fn query(&self, section: &Section, sql: &Node, shared: &Shared) -> Result<UserQuery> {
        section.forbid(&names(FILES), "is for files, and this source has a `query`", "remove one of them")?;
        let query = staging::query(section, sql, shared, self.role != Role::Helper)?;
        if query.staged.is_empty() {
            section.forbid(
                &["optional"],
                "is for files, which may be missing",
                "for a day without rows, set allow_empty = true",
            )?;
        }
        Ok(query)
    }

    /// A query that takes the days can serve either way. A fact's then gives a whole range at once.
    fn is_dated(&self, inputs: &[Input]) -> Result<bool> {
        let datings: Vec<_> = inputs.iter().map(own_dating).collect();
        let Some(first) = datings.iter().flatten().next().copied() else {
            return Ok(self.role != Role::Fact);
        };
        match datings.iter().position(|dating| *dating == Some(!first)) {
            Some(other) => Err(self.sections[other].node.error(
                "some of these sources are for one day, and others are not",
                "put {date} in every path and :from in every query, or in none",
            )),
            None => Ok(first),
        }
    }

    /// Only input that is for one day has a day of its own.
    fn check_days(&self, inputs: &[Input], is_dated: bool) -> Result<()> {
        for (input, section) in inputs.iter().zip(&self.sections).filter(|_| !is_dated) {
            let constants = section.entries("constants")?;
            let dated = input.constants.iter().zip(&constants).find(|((_, own), _)| own.value.is_dated());
            let has_dated_marker = matches!(&input.supply, Supply::Files(files) if files.path.ready.as_ref().is_some_and(|ready| ready.is_dated()));
            let marker = section.get("ready").filter(|_| has_dated_marker && self.role == Role::Fact);
            if let Some(node) = dated.map(|(_, node)| node).or(marker) {
                return Err(node.error(
                    "this source is not for one day, so it has no {date}",
                    "put {date} in its `path`",
                ));
            }
        }
        Ok(())
    }

    /// Call it once the source has all its fields.
    pub fn check_names(&self, source: &Source) -> Result<()> {
        let read: Vec<_> = source.fields.iter().filter(|field| field.derived.is_none()).collect();
        for (section, key) in
            self.sections.iter().flat_map(|section| [(section, "columns"), (section, "constants")])
        {
            for entry in section.entries(key)? {
                let is_meant = |field: &&&Field| {
                    field.is_read_from(entry.key) || folded(&field.name) == folded(entry.key)
                };
                if !read.iter().any(|field| is_meant(&field)) {
                    let help = advice(entry.key, read.iter().map(|field| field.header()));
                    return Err(entry.key_error(format!("the table reads no column `{}`", entry.key), help));
                }
                for field in read.iter().filter(is_meant).filter(|_| key == "constants") {
                    let Constant { text, value } = constant(&entry)?;
                    let fit = fields::require_fit(&entry, &value.on(LONGEST_DAY), field.kind);
                    if fit.is_err() && value.is_dated() {
                        let help = "a date or a timestamp takes {date} without a format, and an int takes {date:%Y%m%d}";
                        return Err(entry.error(format!("`{text}` is no {}", field.kind), help));
                    }
                    fit?;
                }
            }
        }
        let identifying = source.key.iter().chain(&source.date).chain(&source.order_by);
        match identifying
            .map(|&field| &source.fields[field])
            .find(|field| field.starts_as_null() && !field.is_for_lookup)
        {
            Some(field) => Err(self.table.node.key_error(
                format!("every row needs `{}`, also before its `since`", field.name),
                "give that column a `default`",
            )),
            None => Ok(()),
        }
    }
}

fn pairs<T>(section: &Section, key: &str, read: fn(&Node) -> Result<T>) -> Result<Vec<(String, T)>> {
    section.entries(key)?.iter().map(|entry| Ok((entry.key.to_owned(), read(entry)?))).collect()
}

/// Braces are plain text in one that has no `{date`.
fn constant(node: &Node) -> Result<Constant> {
    let text = node.scalar()?;
    let value = match text.contains("{date") {
        true => DayTemplate::parse(&text).map_err(|help| node.error("this day is not valid", help))?,
        false => DayTemplate::literal(&text),
    };
    Ok(Constant { text, value })
}

/// None where it takes whichever days it is given.
fn own_dating(input: &Input) -> Option<bool> {
    match &input.supply {
        _ if input.paths().iter().any(|(path, _)| path.is_dated()) => Some(true),
        Supply::Query(UserQuery { sql, staged, .. }) => {
            let mut behind = staged.iter().flat_map(|staged| &staged.source.inputs);
            (!user_sql::takes_days(sql) && behind.all(|input| own_dating(input).is_some())).then_some(false)
        }
        _ => Some(false),
    }
}

/// The source of a dimension with a `calendar`.
pub fn generated(table: &Section, node: &Node, mut fields: Fields, shared: &Shared) -> Result<Source> {
    table.forbid(&["source", "order_by"], "does not go with `calendar`", "remove one of them")?;
    Ok(Source {
        inputs: vec![Input::new(Supply::Calendar(calendar::read(node)?))],
        derived: fields.derive(&shared.maps)?,
        checks: checks(table, &mut fields)?,
        fields: fields.list,
        ..Source::default()
    })
}

fn checks(table: &Section, fields: &mut Fields) -> Result<Vec<Check>> {
    let mut checks: Vec<Check> = Vec::new();
    for node in table.items("checks") {
        let section = node.table(&CHECK)?;
        let rule = fields.condition(section.need("rule", "\"amount >= 0\"")?)?;
        let name = section.read("name", Node::text)?.unwrap_or_else(|| rule.text.clone());
        if checks.iter().any(|check| check.name == name) {
            return Err(node.error(format!("there is already a check named `{name}`"), "choose another name"));
        }
        let rejects = section.read("severity", |node| node.choice(&SEVERITIES))?;
        checks.push(Check { name, rule, rejects: rejects.unwrap_or(true) });
    }
    Ok(checks)
}

fn limit(node: &Node) -> Result<Limit> {
    Limit::parse(&node.scalar()?).ok_or_else(|| bad_limit(node))
}

/// A limit of at most 100%.
pub fn part(node: &Node) -> Result<Limit> {
    Some(limit(node)?).filter(|limit| !limit.exceeds_all()).ok_or_else(|| bad_limit(node))
}

fn bad_limit(node: &Node) -> Error {
    let problem = format!("`{}` cannot be `{}`", node.key, node.scalar().unwrap_or_default());
    node.error(problem, "use a count such as 10, or a share such as \"0.1%\"")
}
