//! Finds every query behind a table's source.

use crate::model::{Derived, MapEntries, Source, Supply, Totals, UserQuery};

/// Lists the source's queries, and those of its staging inputs, its maps and its control.
pub fn queries(source: &Source) -> Vec<&UserQuery> {
    let mut found = Vec::new();
    for input in &source.inputs {
        if let Supply::Query(query) = &input.supply {
            found.push(query);
            found.extend(query.staged.iter().flat_map(|staged| queries(&staged.source)));
        }
    }
    for field in &source.fields {
        if let Some(Derived::Mapped { map, .. }) = &field.derived
            && let MapEntries::Read(source) = &map.entries
        {
            found.extend(queries(source));
        }
    }
    if let Some(Totals::Query { query, .. }) = source.control.as_ref().map(|control| &control.totals) {
        found.push(query);
    }
    found
}
