//! Finds the tables that a query reads where the warehouse file does not show it, as behind a view.

use crate::db::Session;
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::model::user_sql;

/// Refuses a query that reads a table which the same run loads, unless it is known to come after that. `is_loaded` says
/// which tables the run loads.
pub fn require_known_reads(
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
    let home = database.backend.home(main)?;
    for (table, query) in queries {
        let texts = main.texts_behind(query).map_err(|error| error.during(table))?;
        // The first text is the query's own, which the warehouse file shows unless it names the table with its schema.
        for (position, text) in texts.iter().enumerate() {
            let at_home = text
                .tables
                .iter()
                .filter(|read| read.schema.as_ref().is_none_or(|schema| schema.eq_ignore_ascii_case(&home)));
            for read in at_home {
                let Some(input) = warehouse.table_named(&read.name) else { continue };
                let is_named =
                    position == 0 && warehouse.table_meant(read.schema.as_deref(), &read.name).is_some();
                // An aggregate's own view reads the table that holds its rows, and the view's name is judged by itself.
                let is_behind_own_view =
                    warehouse.declared_name(input) != input && read.name.eq_ignore_ascii_case(input);
                let is_shown = is_named || is_behind_own_view;
                let follows_every_day =
                    warehouse.reads_of(table).any(|read| read.input == input && !read.is_of_own_day);
                if !is_shown && (input == table || is_loaded(input) && !follows_every_day) {
                    return Err(unseen_read(table, warehouse.declared_name(input)));
                }
            }
        }
    }
    Ok(())
}

fn unseen_read(table: &str, input: &str) -> Error {
    if input == table {
        return Error::refused(format!(
            "{table}: a query reads {table} itself indirectly, so a rerun could count the day's old rows"
        ))
        .with_remedy(
            "name the table in the query itself, without its schema, and not through a view, a routine or a synonym",
        );
    }
    Error::refused(format!(
        "{table}: a query reads {input}, which this run also loads, and so could miss its new rows"
    ))
    .with_remedy(format!(
        "give {table} the key after = [\"{input}\"], or give the query a `url` if the old rows are meant"
    ))
}
