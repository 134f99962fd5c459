//! Reads one of a table's sources: its files or its query, and how its values are written.

use std::collections::HashSet;

use super::fields::Fields;
use super::{Shared, files};
use crate::error::Result;
use crate::model::document::{Spanned, Table};
use crate::model::keys::source::{InputKeys, QueryKeys, ValueKeys};
use crate::model::{Field, Files, Input, OPEN, Secret, Supply, UserQuery, folded, user_sql};

/// Reads all but the `filter`, which is left to the caller since that may add fields. [`query`] explains
/// `reads_staging`.
pub fn read(keys: &InputKeys, fields: &Fields, shared: &Shared, reads_staging: bool) -> Result<Input> {
    let renamed = keys.columns.list().iter().map(|names| (names.name().to_owned(), names.0.clone()));
    let constants = keys.constants.list().iter().map(|given| (given.name().to_owned(), given.value.clone()));
    let mut input = Input {
        renamed: renamed.collect(),
        constants: constants.collect(),
        optional: keys.optional.is_true(),
        allow_empty: keys.allow_empty.is_true(),
        ..with_spellings(&keys.values)
    };
    if let Some(sql) = keys.query.query.get() {
        keys.files.forbid_all("is for files, and this source has a `query`", "remove one of them")?;
        let query = query(&keys.query, sql, shared, reads_staging)?;
        if query.staged.is_empty() {
            let help = "for a day without rows, set allow_empty = true";
            keys.optional.forbid("is for files, which may be missing", help)?;
        }
        input.supply = Supply::Query(query);
    } else {
        keys.query.forbid_all("is for a source with a `query`", "add query = \"select ...\"")?;
        let declared = fields.in_input_order().map(|fields| column_names(&input, fields));
        input.supply = Supply::Files(files::read(&keys.files, shared.folder, declared)?);
    }
    Ok(input)
}

/// Returns an input that knows how its values are spelled. The caller must still set its `supply`.
pub fn with_spellings(keys: &ValueKeys) -> Input {
    Input {
        decimal: keys.decimal.value().map(|mark| mark.0),
        dates: keys.dates.style(),
        null: keys.null.list().iter().map(|spelling| spelling.0.clone()).collect(),
        ..Input::new(Supply::Files(Files::default()))
    }
}

/// Lists the columns that the input is asked for, each once, in the order of the fields.
pub fn column_names(input: &Input, fields: &[Field]) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = input.wanted(fields, OPEN).into_iter().map(|wanted| wanted.names[0]);
    names.filter(|name| seen.insert(folded(name))).map(str::to_owned).collect()
}

/// With `reads_staging`, the staging inputs that the query names are landed for it. Without, it may name none.
pub fn query(
    keys: &QueryKeys,
    sql: &Spanned<String>,
    shared: &Shared,
    reads_staging: bool,
) -> Result<UserQuery> {
    let url = keys.url.read_now(shared.variables).transpose().map(Secret);
    if !user_sql::is_query(sql) {
        return Err(sql.key_error("a `query` must start with SELECT or WITH", "write query = \"select ...\""));
    }
    let runs_in_warehouse = url.is_none();
    let mut staged = Vec::new();
    if runs_in_warehouse && reads_staging {
        staged.extend(shared.staging.iter().filter(|input| user_sql::mentions(sql, &input.name)).cloned());
    } else if runs_in_warehouse
        && let Some(name) = shared.staging_names.iter().find(|name| user_sql::mentions_alone(sql, name))
    {
        // Nothing would be landed for this query, so it would find the table empty.
        return Err(sql.key_error(
            format!("only the query of a dimension or a fact can read the staging input `{name}`"),
            "if the query means something else by that name, rename the staging input",
        ));
    }
    Ok(UserQuery {
        sql: sql.value.clone(),
        url,
        staged,
        trusts_definitions: keys.trust_definitions.is_true(),
    })
}
