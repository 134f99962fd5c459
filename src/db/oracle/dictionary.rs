//! Queries of the data dictionary. Names are bound, since the server takes long to parse a query of those views.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Oracle;
use super::sql::stored;
use crate::db::Query;
use crate::model::ColumnType;

impl Oracle {
    /// A query in which `{owner}` and `{table}` stand for those names.
    pub(super) fn about(&self, table: &str, sql: &str, types: &[ColumnType]) -> Query {
        self.lookup(sql, &[("table", &stored(table))], types)
    }

    /// A query in which `{owner}` stands for the tables' owner, and each other word in braces for one of the `values`.
    /// Every use gets a marker of its own, as the server binds a repeated marker once for each use too.
    pub(super) fn lookup(&self, sql: &str, values: &[(&str, &str)], types: &[ColumnType]) -> Query {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("it is valid"));
        let mut binds = Vec::new();
        let sql = WORD.replace_all(sql, |found: &Captures| {
            let value = match (&found[1], &self.owner) {
                ("owner", None) => return "USER".to_owned(),
                ("owner", Some(owner)) => owner.as_str(),
                (word, _) => values.iter().find(|(name, _)| *name == word).expect("each word has a value").1,
            };
            binds.push(value.to_owned());
            format!(":{}", binds.len())
        });
        Query { sql: sql.into_owned(), types: types.to_vec(), binds }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Settings;

    #[test]
    fn each_use_of_a_name_is_bound_and_none_is_in_the_text() {
        let server = Oracle::offline(&Settings { schema: Some("dwh".into()), ..Settings::default() });
        let query = server.about("it's {owner}", "a = {owner} AND b = {table} OR c = {owner}", &[]);
        assert_eq!(query.sql, "a = :1 AND b = :2 OR c = :3");
        assert_eq!(query.binds, ["DWH", "it's {owner}", "DWH"]);
    }
}
