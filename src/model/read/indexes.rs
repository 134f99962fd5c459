//! Reads the `indexes` of a fact or a staging input.

use super::names::positions_of;
use crate::error::Result;
use crate::model::document::{Key, OrTable};
use crate::model::keys::column::Indexes;
use crate::model::{Column, DeclaredIndex};

pub fn read(given: &Key<Indexes>, columns: &[Column]) -> Result<Vec<DeclaredIndex>> {
    let mut indexes: Vec<DeclaredIndex> = Vec::new();
    let Some(given) = given.get() else { return Ok(indexes) };
    for index in given.0.iter() {
        let (listed, bitmap) = match &index.value {
            OrTable::Short(listed) => (listed, false),
            OrTable::Table(keys) => (&keys.columns, keys.bitmap.is_true()),
        };
        let names: Vec<_> =
            positions_of(listed, columns)?.iter().map(|&at| columns[at].name.clone()).collect();
        if names.is_empty() || indexes.iter().any(|earlier| earlier.columns == names) {
            return Err(index.error("this index is empty or listed twice", "remove it"));
        }
        indexes.push(DeclaredIndex { columns: names, bitmap });
    }
    Ok(indexes)
}
