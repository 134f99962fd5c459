//! Turns a table's columns into the fields that are read from its input.

use crate::error::Result;
use crate::model::document::{Items, Node, OrTable, Spanned, Table};
use crate::model::keys::column::{ColumnKeys, TypeKeys};
use crate::model::keys::values::InputNames;
use crate::model::{ColumnType, Field, Tidying, Value, folded};

/// A column that is no lookup, as the file declares it.
#[derive(Clone, Copy)]
pub struct DeclaredColumn<'a> {
    pub node: &'a Node,
    pub kind: ColumnType,
    /// This is `None` where the column is written as a type alone.
    pub keys: Option<&'a ColumnKeys>,
}

impl<'a> DeclaredColumn<'a> {
    pub fn new(column: &'a OrTable<ColumnType, ColumnKeys>) -> Self {
        match column {
            OrTable::Short(kind) => Self::of_type(kind),
            OrTable::Table(keys) => Self::of_keys(keys),
        }
    }

    pub fn of_type(kind: &'a Spanned<ColumnType>) -> Self {
        Self { node: &kind.node, kind: kind.value, keys: None }
    }

    pub fn of_keys(keys: &'a ColumnKeys) -> Self {
        Self { node: keys.node(), kind: keys.typed.r#type.value, keys: Some(keys) }
    }

    pub fn name(self) -> &'a str {
        self.node.key()
    }

    /// Tells whether the table has the column. One that it lacks only serves formulas and lookups.
    pub fn is_stored(self) -> bool {
        self.keys.and_then(|keys| keys.store.value()).unwrap_or(true)
    }
}

/// What the name of a declared column stands for.
#[derive(Clone, Copy)]
pub(super) enum ColumnSource {
    /// The column takes its value from the field at this position.
    Field(usize),
    Lookup,
}

/// The fields of one table's source, while they are gathered.
#[derive(Default)]
pub struct Fields<'a> {
    pub list: Vec<Field>,
    columns: Vec<(&'a str, ColumnSource)>,
    /// These are the fields whose value is not simply that of the input column of their name.
    pub(super) reshaped: Vec<usize>,
    /// These fields are declared by a table of keys. Their `map` and `value` are read later, by [`Self::derive`].
    pub(super) with_keys: Vec<(usize, &'a ColumnKeys)>,
}

impl<'a> Fields<'a> {
    /// Returns the new field's position.
    pub fn push(&mut self, field: Field) -> usize {
        self.list.push(field);
        self.list.len() - 1
    }

    /// Adds the field of a column, and returns its position.
    pub fn declare(&mut self, column: DeclaredColumn<'a>) -> Result<usize> {
        let position = self.list.len();
        self.columns.push((column.name(), ColumnSource::Field(position)));
        let Some(keys) = column.keys else {
            return Ok(self.push(Field::new(column.name(), column.kind)));
        };
        let mut field = typed_field(column.name(), &keys.typed)?;
        field.required = keys.required.is_true();
        field.since = keys.since.value();
        field.tidying = Tidying { trim: keys.trim.is_true(), case: keys.case.value() };
        if let Some(default) = keys.default.get() {
            require_fit(&default.node, &default.0, field.kind)?;
            field.default = Some(default.0.clone());
        }
        if !keys.map.is_given() {
            keys.unmapped.forbid("is for a column with a `map`", "remove the key")?;
        }
        if let Some(from) = keys.from.get() {
            // Beside a map, a list may name the parts of a code, so it is read with the map.
            let may_list_parts = keys.map.is_given() && from.node.is_list();
            if !may_list_parts {
                field.from = names_over_time(from)?;
            }
        }
        let is_transformed = keys.default.is_given()
            || keys.trim.is_given()
            || keys.case.is_given()
            || keys.map.is_given()
            || keys.value.is_given();
        if is_transformed || field.from.len() > 1 || field.since.is_some() || !column.is_stored() {
            self.reshaped.push(position);
        }
        self.with_keys.push((position, keys));
        Ok(self.push(field))
    }

    /// Adds the fields that a lookup column takes its natural key from, and returns their positions.
    pub fn declare_lookup(&mut self, name: &'a str, fields: Vec<Field>) -> Vec<usize> {
        self.columns.push((name, ColumnSource::Lookup));
        fields.into_iter().map(|field| self.push(Field { is_for_lookup: true, ..field })).collect()
    }

    /// Lists each column that is no lookup, with the position of its field.
    pub fn plain_columns(&self) -> Vec<(&'a str, usize)> {
        let plain = self.columns.iter().filter_map(|(name, source)| match source {
            ColumnSource::Field(position) => Some((*name, *position)),
            ColumnSource::Lookup => None,
        });
        plain.collect()
    }

    /// Returns the fields in their declared order, or `None` if that order does not show the input's.
    pub fn in_input_order(&self) -> Option<&[Field]> {
        let hides_order =
            |keys: &ColumnKeys| keys.map.is_given() || keys.value.is_given() || keys.store.is_given();
        if self.with_keys.iter().any(|(_, keys)| hides_order(keys)) { None } else { Some(&self.list) }
    }

    pub(super) fn find_column(&self, name: &str) -> Option<ColumnSource> {
        let found = self.columns.iter().find(|(column, _)| folded(column) == folded(name));
        found.map(|(_, source)| *source)
    }
}

/// Makes a field from a `type` and the keys for dates that stand beside it.
pub fn typed_field(name: &str, keys: &TypeKeys) -> Result<Field> {
    let kind = keys.r#type.value;
    if !kind.is_temporal() {
        keys.dates.forbid_all(&format!("is of no use to a {kind}"), "remove the key")?;
    }
    Ok(Field { dates: keys.dates.style(), ..Field::new(name, kind) })
}

/// Reads a column's `from` as the names of one input column, where it cannot list the parts of a code.
pub(super) fn names_over_time(from: &Spanned<Items<InputNames>>) -> Result<Vec<String>> {
    if from.is_empty() {
        return Err(from.error("this list is empty", "name a column of the input"));
    }
    if let Some(inner) = from.iter().find(|item| item.node.is_list()) {
        return Err(inner.node.wrong_type("text in quotes", "\"...\""));
    }
    Ok(from.iter().flat_map(|item| item.0.clone()).collect())
}

/// Fails unless `text` is empty, or is a value of the type as clean input would spell it.
pub fn require_fit(node: &Node, text: &str, kind: ColumnType) -> Result<()> {
    if text.is_empty() || fits(text, kind) {
        return Ok(());
    }
    Err(node.error(format!("`{text}` is no {kind}"), "write it plainly, as in 1234.5, 2024-03-25 or true"))
}

fn fits(text: &str, kind: ColumnType) -> bool {
    match kind {
        ColumnType::Bool => ["true", "false", "1", "0"].contains(&text),
        ColumnType::Int => text.parse::<i32>().is_ok(),
        ColumnType::Varchar(length) => text.chars().count() <= length as usize,
        ColumnType::Timestamp if Value::iso_date(text).is_some() => true,
        _ => Value::from_plain(text, kind).is_some(),
    }
}
