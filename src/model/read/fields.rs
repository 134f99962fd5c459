//! A table's columns as fields of its input, with their transforms.

use std::sync::Arc;

use chrono::format::StrftimeItems;

use super::maps::{self, Maps};
use crate::error::Result;
use crate::model::document::{Node, Section};
use crate::model::keys::Keys;
use crate::model::keys::column::{CASES, UNMAPPED};
use crate::model::{CodeMap, ColumnType, Derived, Field, Formula, Kind, Tidying, Unmapped, Value, folded};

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
    for_lookups: Vec<usize>,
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
        field.default = section.read("default", |node| plain_value(node, field.kind))?;
        field.tidying = Tidying {
            trim: section.read("trim", Node::flag)?.unwrap_or(false),
            case: section.read("case", |node| node.choice(&CASES))?,
        };
        if section.get("map").is_none() {
            section.forbid(&["unmapped"], "is for a column with a `map`", "remove the key")?;
            section.read("from", header)?;
        }
        if ["default", "trim", "case", "map", "value"].iter().any(|key| section.get(key).is_some())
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
        let positions: Vec<_> = fields.into_iter().map(|field| self.push(field)).collect();
        self.for_lookups.extend(&positions);
        positions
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
        for position in std::mem::take(&mut self.for_lookups) {
            // One cell must not be read as two days.
            let own = &self.list[position];
            let mut alike = self
                .list
                .iter()
                .filter(|other| own.kind.is_temporal() && folded(&other.header) == folded(&own.header));
            self.list[position].date_format = alike.find_map(|other| other.date_format.clone());
            if let Some(column) =
                self.find(&self.list[position].header).flatten().filter(|at| self.reshaped.contains(at))
            {
                let Field { name, kind, .. } = &self.list[column];
                self.list[position].derived = Some(Derived::Computed(Formula::of_field(name, column, *kind)));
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

    fn mapped(&mut self, field: &Field, section: &Section, map: Arc<CodeMap>) -> Result<Derived> {
        let names =
            section.read("from", |from| from.items().iter().map(header).collect::<Result<Vec<_>>>())?;
        let names = names.unwrap_or_else(|| vec![field.header.clone()]);
        if names.len() != map.width {
            let problem = format!(
                "each code of {} has {} parts, and `from` names {}",
                map.title,
                map.width,
                names.len()
            );
            return Err(section.node.key_error(problem, "list one input column for each part in `from`"));
        }
        let code = names.iter().map(|header| {
            let name = if names.len() == 1 { &field.name } else { header }.clone();
            let tidying = Tidying { trim: field.tidying.trim || !field.kind.is_text(), ..field.tidying };
            self.push(Field { name, tidying, ..Field::new(header, ColumnType::LongText) })
        });
        let unmapped = section.read("unmapped", |node| node.choice(&UNMAPPED))?.unwrap_or(Unmapped::Reject);
        Ok(Derived::Mapped { map, code: code.collect(), unmapped })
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

/// The field of a section's `type`, `from` and `date_format`.
pub fn typed(section: &Section) -> Result<Field> {
    let mut field = Field::new(section.node.key, column_type(section.need("type", "\"varchar(60)\"")?)?);
    field.header = section.get("from").filter(|from| !from.is_list()).map_or(Ok(field.header), header)?;
    field.date_format = section.read("date_format", date_format)?;
    if !field.kind.is_temporal() {
        section.forbid(&["date_format"], &format!("is of no use to a {}", field.kind), "remove the key")?;
    }
    Ok(field)
}

/// The text of a value that fits the type.
pub fn plain_value(node: &Node, kind: ColumnType) -> Result<String> {
    let text = node.scalar()?;
    let fits = match kind {
        _ if text.is_empty() => true,
        ColumnType::Bool => ["true", "false", "1", "0"].contains(&text.as_str()),
        ColumnType::Int => text.parse::<i32>().is_ok(),
        ColumnType::Varchar(length) => text.chars().count() <= length as usize,
        _ => Value::from_plain(&text, kind)
            .or(Value::iso_date(&text).filter(|_| kind.is_temporal()).map(Value::Date))
            .is_some(),
    };
    if !fits {
        return Err(node
            .error(format!("`{text}` is no {kind}"), "write it plainly, as in 1234.5, 2024-03-25 or true"));
    }
    Ok(text)
}

pub fn header(node: &Node) -> Result<String> {
    let name = node.text()?.trim().to_owned();
    if name.is_empty() {
        Err(node.error("this name is empty", "name a column of the input"))
    } else {
        Ok(name)
    }
}

pub fn column_type(node: &Node) -> Result<ColumnType> {
    let text = node.text()?;
    text.parse().map_err(|help: String| node.error(format!("`{text}` is not a column type"), help))
}

pub fn date_format(node: &Node) -> Result<String> {
    let format = node.text()?;
    if format.contains('%') && StrftimeItems::new(&format).parse().is_ok() {
        Ok(format)
    } else {
        Err(node.error(format!("`{format}` is not a strftime format"), "for 25/03/2024, write \"%d/%m/%Y\""))
    }
}
