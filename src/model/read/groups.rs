//! Reads an aggregate's `group_by`.

use super::names::{Names, position_of};
use crate::error::Result;
use crate::model::document::{Spanned, Table, advice};
use crate::model::keys::table::AggregateKeys;
use crate::model::{Aggregate, Attribute, Column, ColumnType, Dimension, Fact, Treatment};

/// One entry of `group_by`.
pub struct Group {
    pub column: Column,
    /// This is present where the column is a dimension's, and is reached through a lookup.
    pub attribute: Option<Attribute>,
    /// An attribute that can be overwritten is not stored. This is the lookup column that is stored in its place.
    pub stored_key: Option<Column>,
}

/// The tables that an aggregate is built on.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub dimensions: &'a [Dimension],
    pub fact: &'a Fact,
    /// This is `None` where the aggregate is built directly on the fact.
    pub parent: Option<&'a Aggregate>,
}

impl Basis<'_> {
    /// Reads the groups, and adds the names of the groups' columns to `names`.
    pub fn groups(self, keys: &AggregateKeys, names: &mut Names) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for listed in keys.group_by.list() {
            let group = self.group(listed)?;
            if group.attribute.is_none() && group.column == *self.fact.date_column() {
                if group.column.kind == ColumnType::Timestamp {
                    let problem = "every aggregate is grouped by the period of this column";
                    return Err(listed.error(problem, "remove it from `group_by`"));
                }
                continue;
            }
            names.add(&group.column.name, |problem, _| listed.error(problem, "group by only one of them"))?;
            if let Some(parent) = self.parent
                && !group.can_be_found_in(parent)
            {
                let problem = format!("{} is not grouped by `{}`", parent.declared_name(), listed.value);
                let help = format!("add it to that one's `group_by`, or build on {}", self.fact.name);
                return Err(listed.error(problem, help));
            }
            groups.push(group);
        }
        // The lookup columns that the table holds in the place of attributes must not clash either.
        let mut stored_keys: Vec<_> = groups.iter().flat_map(|group| &group.stored_key).collect();
        stored_keys
            .retain(|key| !groups.iter().any(|group| group.attribute.is_none() && group.column == **key));
        stored_keys.sort_by_key(|key| &key.name);
        stored_keys.dedup();
        for key in stored_keys {
            names.add(&key.name, |problem, help| keys.node().key_error(problem, help))?;
        }
        Ok(groups)
    }

    /// An entry is a column of the fact, a path such as `customer_sk.city`, or the name of one of the parent's
    /// attributes.
    fn group(self, listed: &Spanned<String>) -> Result<Group> {
        let name = listed.to_lowercase();
        let path = self.inherited_path(&name).unwrap_or_else(|| name.clone());
        let is_fact_column = self.fact.columns.iter().any(|column| column.name.to_lowercase() == name);
        if !is_fact_column {
            for (position, lookup) in self.fact.lookups() {
                let key = &self.fact.columns[position];
                if let Some(attribute) = path.strip_prefix(&format!("{}.", key.name.to_lowercase())) {
                    return self.attribute(listed, key, lookup.dimension, attribute);
                }
            }
            if let Some(right) = self.path_to(&path) {
                return Err(listed.error(format!("`{path}` is behind a lookup"), format!("write `{right}`")));
            }
        }
        let position = position_of(listed, &self.fact.columns)?;
        Ok(Group { column: self.fact.columns[position].clone(), attribute: None, stored_key: None })
    }

    /// Finds the column `name` of the dimension at `position`, which the fact's column `key` looks up.
    fn attribute(self, listed: &Spanned<String>, key: &Column, position: usize, name: &str) -> Result<Group> {
        let dimension = &self.dimensions[position];
        let all = dimension.columns.iter().zip(&dimension.treatments);
        let usable = all.filter(|(_, treatment)| treatment.is_declared() || treatment.is_shared());
        let Some((column, treatment)) = usable.clone().find(|(column, _)| column.name.to_lowercase() == name)
        else {
            let help = advice(name, usable.map(|(column, _)| column.name.as_str()));
            return Err(listed.error(format!("{} has no column `{name}`", dimension.name), help));
        };
        let attribute =
            Attribute { name: column.name.clone(), lookup: key.name.clone(), dimension: position };
        let stored_key = match treatment {
            Treatment::Key | Treatment::Versioned => None,
            _ => Some(key.clone()),
        };
        Ok(Group { column: column.clone(), attribute: Some(attribute), stored_key })
    }

    /// Returns the path, in lower case, of the parent's attribute that has this name.
    fn inherited_path(self, name: &str) -> Option<String> {
        let parent = self.parent?;
        let in_view = parent.view.iter().flat_map(|view| &view.derivation.attributes);
        let found = parent
            .attributes
            .iter()
            .chain(in_view)
            .find(|attribute| attribute.name.to_lowercase() == name)?;
        Some(format!("{}.{}", found.lookup, found.name).to_lowercase())
    }

    /// Returns how `group_by` would name the first column of a dimension that has this name.
    fn path_to(self, name: &str) -> Option<String> {
        self.fact.lookups().find_map(|(position, lookup)| {
            let mut columns = self.dimensions[lookup.dimension].columns.iter();
            let column = columns.find(|column| column.name.to_lowercase() == name)?;
            Some(format!("{}.{}", self.fact.columns[position].name, column.name))
        })
    }
}

impl Group {
    /// Tells whether the parent's table has this column, or the lookup column that leads to it.
    fn can_be_found_in(&self, parent: &Aggregate) -> bool {
        match &self.attribute {
            Some(attribute) => {
                parent.attributes.contains(attribute)
                    || parent.group_by.iter().any(|column| column.name == attribute.lookup)
            }
            None => parent.group_by.contains(&self.column),
        }
    }
}
