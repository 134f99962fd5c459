//! A table's columns as fields of its input, with their transforms.

use std::sync::Arc;

use super::dates;
use super::maps::{self, Maps};
use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::Keys;
use crate::model::keys::column::{CASES, UNMAPPED};
use crate::model::{
    CodeMap, ColumnType, DateStyle, Derived, Field, Formula, Kind, Tidying, Unmapped, Value, folded,
};

/// The fields of one source, while they are gathered.
#[derive(Default)]
pub struct Fields<'a> {
    pub list: Vec<Field>,
    /// By column. A lookup has none.
    named: Vec<(&'a str, Option<usize>)>,
    /// Those whose value is not just that of the input column of their name.
    reshaped: Vec<usize>,
    /// These may name any column, and so wait for all.
    waiting: Vec<(usize, Section<'a>)>,
}

/// Whether the table has the column. Others only serve formulas and lookups.
fn is_stored(column: &Node) -> Result<bool> {
    let entries = if column.is_table() { column.entries()? } else { Vec::new() };
    entries.iter().find(|entry| entry.key == "store").map_or(Ok(true), Node::flag)
}

/// The columns that are stored, and the others.
pub fn split<'a>(columns: &Node<'a>) -> Result<[Vec<Node<'a>>; 2]> {
    let mut both = [Vec::new(), Vec::new()];
    for column in columns.entries()? {
        both[usize::from(!is_stored(&column)?)].push(column);
    }
    Ok(both)
}

impl<'a> Fields<'a> {
    pub fn push(&mut self, field: Field) -> usize {
        self.list.push(field);
        self.list.len() - 1
    }

    /// A column that is a type, or a table with one. The caller reads those of the `keys` that are its own.
    pub fn declare(&mut self, node: &Node<'a>, keys: &Keys) -> Result<usize> {
        let position = self.list.len();
        self.named.push((node.key, Some(position)));
        if !node.is_table() {
            return Ok(self.push(Field::new(node.key, column_type(node)?)));
        }
        let section = node.table(keys)?;
        let mut field = typed(&section)?;
        field.required = section.read("required", Node::flag)?.unwrap_or(false);
        field.since = section.read("since", dates::day)?;
        field.default = section.read("default", |node| plain_value(node, field.kind))?;
        field.tidying = Tidying {
            trim: section.read("trim", Node::flag)?.unwrap_or(false),
            case: section.read("case", |node| node.choice(&CASES))?,
        };
        if section.get("map").is_none() {
            section.forbid(&["unmapped"], "is for a column with a `map`", "remove the key")?;
            field.from = section.read("from", headers)?.unwrap_or(field.from);
        }
        if ["default", "trim", "case", "map", "value"].iter().any(|key| section.get(key).is_some())
            || field.from.len() > 1
            || field.since.is_some()
            || !is_stored(node)?
        {
            self.reshaped.push(position);
        }
        self.waiting.push((position, section));
        Ok(self.push(field))
    }

    /// Adds the fields that a lookup column takes its natural key from, and returns their positions.
    pub fn declare_lookup(&mut self, name: &'a str, fields: Vec<Field>) -> Vec<usize> {
        self.named.push((name, None));
        fields.into_iter().map(|field| self.push(Field { is_for_lookup: true, ..field })).collect()
    }

    /// Each column that is no lookup, with its field.
    pub fn plain(&self) -> Vec<(&'a str, usize)> {
        self.named.iter().filter_map(|(name, field)| Some((*name, (*field)?))).collect()
    }

    /// The fields in the order declared, unless some input column has no place in that.
    pub fn in_order(&self) -> Option<&[Field]> {
        let is_plain = |(_, section): &(_, Section)| {
            ["map", "value", "store"].iter().all(|key| section.get(key).is_none())
        };
        self.waiting.iter().all(is_plain).then_some(&self.list)
    }

    fn find(&self, name: &str) -> Option<Option<usize>> {
        self.named.iter().find(|(own, _)| folded(own) == folded(name)).map(|(_, field)| *field)
    }

    /// Reads the maps and values, once all columns are declared. Gives the derived fields in the order of their needs.
    pub fn derive(&mut self, maps: &Maps) -> Result<Vec<usize>> {
        let waiting = self.waiting.clone();
        for (position, section) in &waiting {
            let (field, mut derived) = (self.list[*position].clone(), None);
            if let Some(map) = section.get("map") {
                derived = Some(self.mapped(&field, section, maps::named_or_listed(map, maps)?)?);
            }
            if let Some(value) = section.get("value") {
                // Within its own formula, a column's name stands for what the input has.
                let own = Field { required: false, default: None, derived, ..field.clone() };
                let formula = self.formula_for(value, Some(own))?;
                if ![Kind::Text, Kind::Null, field.kind.into()].contains(&formula.kind)
                    && Kind::from(field.kind) != Kind::Text
                {
                    let problem = format!("this gives {}, but the column is a {}", formula.kind, field.kind);
                    return Err(value.error(problem, "change the formula or the type"));
                }
                derived = Some(Derived::Computed(formula));
            }
            self.list[*position].derived = derived;
        }
        for position in 0..self.list.len() {
            if self.list[position].is_for_lookup {
                self.follow_column(position);
            }
        }
        let (mut order, mut is_ready): (Vec<_>, Vec<_>) =
            (Vec::new(), self.list.iter().map(|field| field.derived.is_none()).collect());
        while let Some(next) = (0..self.list.len())
            .find(|&at| !is_ready[at] && self.list[at].needs().iter().all(|&need| is_ready[need]))
        {
            is_ready[next] = true;
            order.push(next);
        }
        match waiting.iter().find(|(position, _)| !is_ready[*position]) {
            Some((_, section)) => Err(section.node.key_error(
                "columns are computed from each other in a circle",
                "compute one from the input alone",
            )),
            None => Ok(order),
        }
    }

    /// A lookup that names a declared column, or the input column of one, reads it as that column does.
    fn follow_column(&mut self, lookup: usize) {
        let name = self.list[lookup].header().to_owned();
        let alike = || self.list.iter().filter(|other| !other.is_for_lookup && other.is_read_from(&name));
        // One cell must not be read as two days.
        let dates = alike().map(|other| other.dates.clone()).find(DateStyle::is_set);
        let history = alike().find(|other| other.from.len() > 1 || other.since.is_some());
        if let Some((from, since)) = history.map(|other| (other.from.clone(), other.since)) {
            (self.list[lookup].from, self.list[lookup].since) = (from, since);
        }
        if self.list[lookup].kind.is_temporal() {
            self.list[lookup].dates = dates.unwrap_or_default();
        }
        if let Some(column) = self.find(&name).flatten().filter(|at| self.reshaped.contains(at)) {
            let Field { name, kind, .. } = &self.list[column];
            self.list[lookup].derived = Some(Derived::Computed(Formula::of_field(name, column, *kind)));
        }
    }

    /// Where a code has several parts, `from` lists those, and each may be a list of its names.
    fn mapped(&mut self, field: &Field, section: &Section, map: Arc<CodeMap>) -> Result<Derived> {
        let parts = section.read("from", |from| match map.width {
            1 => Ok(vec![headers(from)?]),
            _ => from.items().iter().map(headers).collect(),
        })?;
        let parts = parts.unwrap_or_else(|| vec![field.from.clone()]);
        if parts.len() != map.width {
            let problem = format!(
                "each code of {} has {} parts, and `from` names {}",
                map.title,
                map.width,
                parts.len()
            );
            return Err(section.node.key_error(problem, "list one input column for each part in `from`"));
        }
        let code = parts.into_iter().map(|from| {
            let name = if map.width == 1 { &field.name } else { &from[0] };
            let tidying = Tidying { trim: field.tidying.trim || !field.kind.is_text(), ..field.tidying };
            let plain = Field::new(name, ColumnType::LongText);
            self.push(Field { from, since: field.since, tidying, ..plain })
        });
        let code = code.collect();
        let unmapped = section.read("unmapped", |node| node.choice(&UNMAPPED))?.unwrap_or(Unmapped::Reject);
        Ok(Derived::Mapped { map, code, unmapped })
    }

    pub fn condition(&mut self, node: &Node) -> Result<Formula> {
        let formula = self.formula_for(node, None)?;
        if formula.kind != Kind::Truth || formula.fields.is_empty() {
            return Err(node.error("this is no condition on a column", "write one such as \"amount >= 0\""));
        }
        Ok(formula)
    }

    /// A name that no column has is that of an input column, which is read as text.
    fn formula_for(&mut self, node: &Node, mut own: Option<Field>) -> Result<Formula> {
        let (own_name, mut own_position) = (own.as_ref().map(|own| folded(&own.name)), None);
        let mut undeclared = Vec::new();
        let formula = Formula::parse(&node.scalar()?, &mut |name| {
            if own_name == Some(folded(name)) {
                own_position = own.take().map(|own| self.push(own)).or(own_position);
            }
            let position =
                match own_position.filter(|_| own_name == Some(folded(name))).map(Some).or(self.find(name)) {
                    Some(field) => {
                        field.ok_or(format!("`{name}` is a lookup, whose key is found only afterwards"))?
                    }
                    None => {
                        undeclared.push(name.to_owned());
                        let is_same = |field: &Field| {
                            field.kind == ColumnType::LongText
                                && field.name == name
                                && field.tidying == Tidying::default()
                        };
                        self.list
                            .iter()
                            .position(is_same)
                            .unwrap_or_else(|| self.push(Field::new(name, ColumnType::LongText)))
                    }
                };
            Ok((position, self.list[position].kind))
        });
        formula.map_err(|problem| {
            let help = match undeclared.last() {
                _ if own_position.is_some_and(|own| !self.list[own].kind.is_text()) && problem.contains("text") => {
                    "a column's own name has its type here; to edit its text, declare another column with its `from`, \
                     type = \"text\" and store = false"
                        .into()
                }
                _ if problem.ends_with("NULL") => "write `is null` or `is not null`; empty text is NULL".into(),
                Some(name) => format!(
                    "`{name}` is no declared column, and so is text; for another type, declare it with store = false"
                ),
                None => "write SQL over this table's columns, with text in single quotes".into(),
            };
            node.error(problem, help)
        })
    }
}

/// The field of a section's `type`, and of its keys for dates. A map's `from` may be a list of lists, so the caller
/// reads one that is a list.
pub fn typed(section: &Section) -> Result<Field> {
    let mut field = Field::new(section.node.key, column_type(section.need("type", "\"varchar(60)\"")?)?);
    field.from = section.get("from").filter(|from| !from.is_list()).map_or(Ok(field.from), headers)?;
    if !field.kind.is_temporal() {
        let why = format!("is of no use to a {}", field.kind);
        section.forbid(&["date_format", "century_starts"], &why, "remove the key")?;
    }
    field.dates = dates::style(section)?;
    Ok(field)
}

/// The text of a value that fits the type.
pub fn plain_value(node: &Node, kind: ColumnType) -> Result<String> {
    let text = node.scalar()?;
    require_fit(node, &text, kind).map(|()| text)
}

pub fn require_fit(node: &Node, text: &str, kind: ColumnType) -> Result<()> {
    let fits = match kind {
        _ if text.is_empty() => true,
        ColumnType::Bool => ["true", "false", "1", "0"].contains(&text),
        ColumnType::Int => text.parse::<i32>().is_ok(),
        ColumnType::Varchar(length) => text.chars().count() <= length as usize,
        _ => Value::from_plain(text, kind)
            .or(Value::iso_date(text).filter(|_| kind.is_temporal()).map(Value::Date))
            .is_some(),
    };
    if !fits {
        return Err(node
            .error(format!("`{text}` is no {kind}"), "write it plainly, as in 1234.5, 2024-03-25 or true"));
    }
    Ok(())
}

pub fn header(node: &Node) -> Result<String> {
    let name = node.text()?.trim().to_owned();
    if name.is_empty() {
        Err(node.error("this name is empty", "name a column of the input"))
    } else {
        Ok(name)
    }
}

/// The names that an input column may have: one, or a list.
pub fn headers(node: &Node) -> Result<Vec<String>> {
    match node.items().iter().map(header).collect::<Result<Vec<_>>>()? {
        names if names.is_empty() => Err(node.error("this list is empty", "name a column of the input")),
        names => Ok(names),
    }
}

pub fn column_type(node: &Node) -> Result<ColumnType> {
    let text = node.text()?;
    text.parse().map_err(|help: String| node.error(format!("`{text}` is not a column type"), help))
}
