//! Which columns of a fact hold a dimension's surrogate key, and what the input will call its natural key.

use std::collections::BTreeSet;

use super::dimension::Dimension;
use super::found::{Found, Schema};
use super::toml::{Lines, line, list, quoted};
use super::write::inline;
use crate::db::{Filter, FoundColumn, same_name};
use crate::error::Result;
use crate::model::{Rows, Value, folded};
use crate::naming::{SURROGATE, before, is_marked, says, snake, subject};

/// What a column's design or name says that it points at.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub column: &'a FoundColumn,
    pub dimension: &'a Dimension<'a>,
    is_declared: bool,
}

impl<'a> Link<'a> {
    pub fn all(schema: &Schema, table: &'a Found, dimensions: &[&'a Dimension<'a>]) -> Vec<Self> {
        let link = |column: &'a FoundColumn| {
            let others = dimensions.iter().copied().filter(|dimension| dimension.table.name != table.name);
            let keys = schema.foreign_keys.iter();
            let mut keys = keys
                .filter(|key| same_name(&key.table, &table.name) && same_name(&key.column, &column.name))
                .peekable();
            if keys.peek().is_some() {
                let dimension = keys.find_map(|key| {
                    others.clone().find(|dimension| {
                        same_name(&key.parent, &dimension.table.name)
                            && same_name(&key.parent_column, &dimension.surrogate_key.name)
                    })
                });
                return Some(Self { column, dimension: dimension?, is_declared: true });
            }
            let named = others.filter_map(|dimension| Some((role(column, dimension)?.len(), dimension)));
            Some(Self { column, dimension: named.min_by_key(|(role, _)| *role)?.1, is_declared: false })
        };
        table.usable().filter(|column| column.is_whole_number()).filter_map(link).collect()
    }

    /// Says why the column is taken for a lookup. Returns `None` if most sampled values are no keys of the dimension.
    pub fn evidence(self, table: &Found) -> Result<Option<String>> {
        if self.is_declared {
            return Ok(Some("by its foreign key".into()));
        }
        let values: BTreeSet<i64> =
            table.texts(self.column, &[])?.iter().filter_map(|text| text.parse().ok()).collect();
        if values.is_empty() {
            return Ok(Some("by its name".into()));
        }
        let key = self.dimension.surrogate_key;
        let mut wanted = Rows::default();
        values.iter().for_each(|value| wanted.push([Value::Int(*value)]));
        let found = self.dimension.table.texts(key, &[Filter::Among(&[&key.name], &wanted)])?.len();
        Ok((found * 2 > values.len())
            .then(|| format!("by its name; {found} of {} sampled values are keys there", values.len())))
    }

    /// The line that declares the lookup. `taken` has the names of input columns that mean something else, and this
    /// lookup's are added to it.
    pub fn line(self, mut why: String, taken: &mut Vec<String>) -> Result<Lines> {
        let Self { column, dimension, .. } = self;
        let role = role(column, dimension).unwrap_or_default();
        let mut on = Vec::new();
        for part in &dimension.key {
            let plain = format!("{role}{}", part.name);
            // The fact's own `customer_id` is the member's, but its own `id` or `code` is not.
            let is_same_thing = snake(&plain).contains(&subject(&column.name));
            let is_free = |name: &String| !taken.iter().any(|other| folded(other) == folded(name));
            let choices = [plain, format!("{}_{}", subject(&column.name), part.name)];
            let name = choices.into_iter().enumerate().find(|(at, name)| {
                is_free(name) || *at == 0 && is_same_thing && !same_name(name, &column.name)
            });
            on.push(name.map_or_else(|| format!("{}_{}", column.name, part.name), |(_, name)| name));
        }
        taken.extend(on.iter().cloned());
        let mut entries = vec![("lookup", quoted(&dimension.table.name)), ("on", list(&on))];
        if dimension.has_unknown_member()? {
            entries.push(("missing", quoted("unknown")));
            why += "; the dimension has the member -1";
        } else if column.nullable {
            why += "; a row without a member is rejected, never given NULL";
        }
        Ok(line(&column.name, &inline(entries), &why))
    }
}

/// What a column's name has before that of the dimension's key, such as `ship_`. Returns `None` if it is not named
/// after that.
fn role(column: &FoundColumn, dimension: &Dimension) -> Option<String> {
    let key = &dimension.surrogate_key.name;
    let member = subject(&dimension.table.name);
    let by_key = if subject(key).is_empty() { None } else { before(&column.name, key) };
    let is_natural = dimension
        .key
        .iter()
        .any(|part| !subject(&part.name).is_empty() && before(&column.name, &part.name).is_some());
    let is_key = says(&column.name, &SURROGATE) || is_marked(&column.name, &["id", "fk"]);
    if by_key.is_none() && is_key && !is_natural { before(&subject(&column.name), &member) } else { by_key }
}
