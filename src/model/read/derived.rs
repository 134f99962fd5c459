//! Reads the columns that are derived from other fields, by a `map` or a `value`, and puts them in order.

use std::sync::Arc;

use super::fields::{ColumnSource, Fields, names_over_time};
use super::maps::{self, Maps};
use crate::error::Result;
use crate::model::document::{Scalar, Spanned, Table};
use crate::model::keys::column::ColumnKeys;
use crate::model::{CodeMap, ColumnType, DateStyle, Derived, Field, Formula, Kind, Tidying, Unmapped};

impl Fields<'_> {
    /// Call this once all columns are declared, since a formula may name any of them. It returns the positions of the
    /// derived fields, each after those that it needs.
    pub fn derive(&mut self, maps: &Maps) -> Result<Vec<usize>> {
        for (position, keys) in self.with_keys.clone() {
            let field = self.list[position].clone();
            let mut derived = None;
            if let Some(map) = keys.map.get() {
                derived = Some(self.mapped(&field, keys, maps::named_or_listed(map, maps)?)?);
            }
            if let Some(value) = keys.value.get() {
                // Within its own formula, a column's name stands for what the input has, after any map.
                let as_input = Field { required: false, default: None, derived, ..field };
                derived = Some(self.computed(value, as_input)?);
            }
            self.list[position].derived = derived;
        }
        for position in 0..self.list.len() {
            if self.list[position].is_for_lookup {
                self.follow_column(position);
            }
        }
        self.derivation_order()
    }

    fn derivation_order(&self) -> Result<Vec<usize>> {
        let mut order = Vec::new();
        let mut is_ready: Vec<bool> = self.list.iter().map(|field| field.derived.is_none()).collect();
        while let Some(next) = (0..self.list.len())
            .find(|&at| !is_ready[at] && self.list[at].needs().iter().all(|&need| is_ready[need]))
        {
            is_ready[next] = true;
            order.push(next);
        }
        if let Some((_, keys)) = self.with_keys.iter().find(|(position, _)| !is_ready[*position]) {
            let problem = "columns are computed from each other in a circle";
            return Err(keys.node().key_error(problem, "compute one from the input alone"));
        }
        Ok(order)
    }

    fn computed(&mut self, value: &Spanned<Scalar>, as_input: Field) -> Result<Derived> {
        let column_type = as_input.kind;
        let formula = self.formula(value, Some(as_input))?;
        // Text is parsed as the column's type, and any result can be written as text.
        let fits =
            column_type.is_text() || [Kind::Text, Kind::Null, column_type.into()].contains(&formula.kind);
        if !fits {
            let problem = format!("this gives {}, but the column is a {column_type}", formula.kind);
            return Err(value.error(problem, "change the formula or the type"));
        }
        Ok(Derived::Computed(formula))
    }

    /// Adds a field for each part of the map's code. Where a code has several parts, `from` lists them, and each may
    /// be a list of its names over time.
    fn mapped(&mut self, field: &Field, keys: &ColumnKeys, map: Arc<CodeMap>) -> Result<Derived> {
        let parts = match keys.from.get() {
            None => vec![field.from.clone()],
            Some(from) if map.width == 1 => vec![names_over_time(from)?],
            Some(from) => from.iter().map(|part| part.0.clone()).collect(),
        };
        if parts.len() != map.width {
            let problem = format!(
                "each code of {} has {} parts, and `from` names {}",
                map.title,
                map.width,
                parts.len()
            );
            return Err(keys.node().key_error(problem, "list one input column for each part in `from`"));
        }
        let tidying = Tidying { trim: field.tidying.trim || !field.kind.is_text(), ..field.tidying };
        let mut code = Vec::new();
        for from in parts {
            let name = if map.width == 1 { &field.name } else { &from[0] };
            let part = Field::new(name, ColumnType::LongText);
            code.push(self.push(Field { from, since: field.since, tidying, ..part }));
        }
        Ok(Derived::Mapped { map, code, unmapped: keys.unmapped.value().unwrap_or(Unmapped::Reject) })
    }

    /// A lookup that names a declared column, or the input column of one, reads it as that column does.
    fn follow_column(&mut self, lookup: usize) {
        let mut field = self.list[lookup].clone();
        let name = field.header().to_owned();
        let readers = self.list.iter().filter(|other| !other.is_for_lookup && other.is_read_from(&name));
        if let Some(renamed) = readers.clone().find(|other| other.from.len() > 1 || other.since.is_some()) {
            field.from = renamed.from.clone();
            field.since = renamed.since;
        }
        // One cell must not be read as two different days.
        if field.kind.is_temporal() {
            field.dates =
                readers.map(|other| other.dates.clone()).find(DateStyle::is_set).unwrap_or_default();
        }
        if let Some(ColumnSource::Field(position)) = self.find_column(&name)
            && self.reshaped.contains(&position)
        {
            let column = &self.list[position];
            field.derived = Some(Derived::Computed(Formula::of_field(&column.name, position, column.kind)));
        }
        self.list[lookup] = field;
    }
}
