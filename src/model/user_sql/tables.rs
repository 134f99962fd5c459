//! The tables that a query reads, as opposed to the columns and aliases that share their names.

use super::{Name, Token, near, tokens};

/// Each of these words ends a FROM clause.
const AFTER_TABLES: [&str; 14] = [
    "where",
    "group",
    "having",
    "order",
    "limit",
    "union",
    "intersect",
    "except",
    "minus",
    "window",
    "connect",
    "with",
    "into",
    "values",
];

/// What holds within one pair of parentheses.
#[derive(Default)]
struct Level<'a> {
    /// Without a SELECT at this level, a FROM belongs to a function such as EXTRACT.
    has_select: bool,
    is_in_from: bool,
    /// This is the name that a WITH gives to the query in these parentheses.
    defines: Option<&'a str>,
}

/// Lists the tables and views that the SQL reads.
pub fn tables_read(sql: &str) -> Vec<Name<'_>> {
    let tokens = tokens(sql);
    let mut tables = Vec::new();
    let mut defined = vec!["dual"];
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut expects_table = false;
    let mut is_recursive = false;
    for (at, &token) in tokens.iter().enumerate() {
        is_recursive |= token.is("recursive");
        if token.is(";") {
            // Each statement of a routine starts afresh, with only `dual` defined.
            defined.truncate(1);
            level = Level::default();
            is_recursive = false;
        } else if token.is("(") {
            let inner =
                Level { has_select: false, is_in_from: expects_table, defines: defined_by(&tokens[..at]) };
            if is_recursive {
                defined.extend(inner.defines);
            }
            outer.push(std::mem::replace(&mut level, inner));
        } else if token.is(")") {
            defined.extend(level.defines);
            level = outer.pop().unwrap_or_default();
            expects_table = false;
        } else if token.is("select") || token.is_any(&AFTER_TABLES) {
            level.has_select |= token.is("select");
            level.is_in_from = false;
            expects_table = false;
        } else if token.is("from") && level.has_select {
            level.is_in_from = true;
            expects_table = true;
        } else if token.is("table") && !near(&tokens, at, 1).is_any(&["(", "of"]) {
            // `TABLE t` is MySQL's short form of a query. `TABLE(...)` and `TABLE OF` are Oracle's collections.
            expects_table = true;
        } else if token.is_any(&[",", "join", "straight_join", "apply"]) {
            expects_table = level.is_in_from;
        } else if std::mem::take(&mut expects_table)
            && let Some(table) = table_at(&tokens, at)
            && (table.schema.is_some() || !defined.iter().any(|name| name.eq_ignore_ascii_case(table.name)))
        {
            tables.push(table);
        }
    }
    tables
}

/// Reads the table's name that starts at `at`. It returns `None` for a function such as JSON_TABLE.
fn table_at<'a>(tokens: &[Token<'a>], mut at: usize) -> Option<Name<'a>> {
    let mut schema = None;
    if near(tokens, at, 1).is(".") {
        schema = tokens[at].name();
        at += 2;
    }
    if near(tokens, at, 1).is("@") {
        schema = near(tokens, at, 2).name();
    }
    let name = near(tokens, at, 0).name()?;
    (!near(tokens, at, 1).is("(")).then_some(Name { schema, name })
}

/// Returns the name, if the tokens end in `name AS` or `name (columns) AS`.
pub(super) fn defined_by<'a>(before: &[Token<'a>]) -> Option<&'a str> {
    let (last, mut before) = before.split_last()?;
    if !last.is("as") {
        return None;
    }
    if before.last()?.is(")") {
        before = &before[..before.iter().rposition(|token| token.is("("))?];
    }
    before.last()?.name()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_in_a_tables_place_is_a_table() {
        for (sql, expected) in [
            ("select a, b as c, extract(day from d) from `T` e, u where f in (g, h) order by i, j", "T u"),
            ("select (select 1 from a), b from (c left join d.e using (f, g)), h -- , i", "a c d.e h"),
            ("select 1 from (select a, b from c) d join e on f(g, h) = 1, json_table(i, j) k", "c e"),
            ("with a as (select 1 from a), b (c) as (select 1 from dual) select 1 from a, b, d.b", "a d.b"),
            ("select 1 from a@erp union select b, c from d", "erp.a d"),
            ("select 1 from (values row(1), row(2)) a, (table b) c, table(d(1)) where e in (table f)", "b f"),
            ("with recursive a as (select 1 from b union select 1 from a) select 1 from a", "b"),
            ("with a as (select 1) select 1 from a into b, c; fetch from d; select 1 from a; set e, f", "a"),
        ] {
            let whole = |table: &Name| Vec::from_iter(table.schema.into_iter().chain([table.name])).join(".");
            assert_eq!(Vec::from_iter(tables_read(sql).iter().map(whole)).join(" "), expected, "{sql}");
        }
    }
}
