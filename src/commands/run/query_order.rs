//! A run reads all its input before it publishes, so a query cannot see what the same run loads.

use crate::db::{ObjectName, Session};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::model::user_sql;

/// Refuses a query that reads a table which the same run loads. `is_loaded` says which tables those are.
pub fn require_independent_queries(
    target: Target,
    main: &mut Session,
    is_loaded: impl Fn(&str) -> bool,
) -> Result<()> {
    let Target { warehouse, database, .. } = target;
    let mut queries = Vec::new();
    for (table, source) in warehouse.sources().filter(|(table, _)| is_loaded(table)) {
        let in_warehouse = user_sql::queries(source).into_iter().filter(|query| query.url.is_none());
        queries.extend(in_warehouse.map(|query| (table, query)));
    }
    if queries.is_empty() {
        return Ok(());
    }
    let mut loaded = Vec::new();
    for table in warehouse.table_names().filter(|table| is_loaded(table)) {
        loaded.extend([table, warehouse.declared_name(table)]);
    }
    let dimensions = warehouse.dimensions.iter().filter(|dimension| is_loaded(&dimension.name));
    loaded.extend(dimensions.filter_map(|dimension| dimension.current_view.as_deref()));
    let home = database.backend.home(main)?;
    let clashes = |read: &&ObjectName| {
        read.schema.as_ref().is_none_or(|schema| schema.eq_ignore_ascii_case(&home))
            && loaded.iter().any(|name| name.eq_ignore_ascii_case(&read.name))
    };
    for (table, query) in queries {
        let texts = main.texts_behind(query).map_err(|error| error.during(table))?;
        if let Some(clash) = texts.iter().flat_map(|text| &text.tables).find(clashes) {
            let cause = format!(
                "{table}: a query reads {}, which this run also loads, and so would miss the new rows",
                clash.name
            );
            let remedy = "load one after the other with `flatload run --only TABLE`, or give the query a `url` \
                 if the old rows are meant";
            return Err(Error::refused(cause).with_remedy(remedy));
        }
    }
    Ok(())
}
