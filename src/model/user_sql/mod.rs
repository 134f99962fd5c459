//! The little that is read from a user's SQL: its parameters and the names in it.

mod days;
mod instants;
mod queries;
mod routines;
mod tables;

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub use self::days::{keeps_to_earlier_days, keeps_to_its_days, keeps_to_versions_before};
pub use self::instants::converted_instant;
pub use self::queries::queries;
pub use self::routines::{hides_its_queries, names, quoted_calls};
pub use self::tables::tables_read;

/// These stand for the first day, the day after the last, and the instants at which they start.
const PARAMETERS: [&str; 4] = [":from", ":to", ":from_instant", ":to_instant"];

/// A quoted text or a comment is one token, so that no word within it is taken for a name. Before a letter, `\'` is
/// taken for MySQL's escape; elsewhere it ends Oracle's `'\'`. Within one of Oracle's names, `#` starts no comment.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let tokens =
        r#"(?s)[qQ]'\[.*?\]'|'(?:\\\\|\\'\w|[^'])*'|"[^"]*"|`[^`]*`|(?:--|#)[^\n]*|/\*.*?\*/|:?[\w$][\w$#]*"#;
    Regex::new(tokens).expect("it is valid")
});

#[derive(Debug, PartialEq)]
pub struct Name<'a> {
    /// For a table behind a database link, this is the link's name.
    pub schema: Option<&'a str>,
    pub name: &'a str,
}

/// A word, a text in quotes, or one sign.
#[derive(Clone, Copy, Default)]
struct Token<'a>(&'a str);

impl<'a> Token<'a> {
    fn is(self, word: &str) -> bool {
        self.0.eq_ignore_ascii_case(word)
    }

    fn is_any(self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// Returns the token without its quotes, if it is a name. Keywords count as names too.
    fn name(self) -> Option<&'a str> {
        let is_name = self.0.starts_with(|first: char| first.is_alphabetic() || "_$\"`".contains(first));
        is_name.then(|| self.0.trim_matches(['"', '`']))
    }
}

/// Splits the SQL into tokens, and leaves out its comments.
fn tokens(sql: &str) -> Vec<Token<'_>> {
    let signs =
        |start: usize, end: usize| sql[start..end].matches(|sign: char| !sign.is_whitespace()).map(Token);
    let mut tokens = Vec::new();
    let mut end = 0;
    for found in TOKENS.find_iter(sql) {
        tokens.extend(signs(end, found.start()));
        if !found.as_str().starts_with(['-', '#', '/']) {
            tokens.push(Token(found.as_str()));
        }
        end = found.end();
    }
    tokens.extend(signs(end, sql.len()));
    tokens
}

/// Returns the token that many places from `at`. Beyond either end it is empty.
fn near<'a>(tokens: &[Token<'a>], at: usize, places: isize) -> Token<'a> {
    at.checked_add_signed(places).and_then(|at| tokens.get(at)).copied().unwrap_or_default()
}

/// Returns the byte positions at which the SQL has this name or parameter.
fn places<'a>(sql: &'a str, word: &str) -> impl Iterator<Item = usize> + 'a {
    let word = word.to_lowercase();
    let same = TOKENS
        .find_iter(sql)
        .filter(move |token| token.as_str().trim_matches(['"', '`']).to_lowercase() == word);
    same.map(|token| token.start())
}

pub fn mentions(sql: &str, word: &str) -> bool {
    places(sql, word).next().is_some()
}

/// Tells whether the SQL has this name with no schema or table before it.
pub fn mentions_alone(sql: &str, word: &str) -> bool {
    places(sql, word).any(|start| !sql[..start].ends_with('.'))
}

pub fn takes_days(sql: &str) -> bool {
    PARAMETERS.iter().any(|parameter| mentions(sql, parameter))
}

/// Tells whether the SQL starts with SELECT or WITH.
pub fn is_query(sql: &str) -> bool {
    let first = TOKENS.find_iter(sql).find(|token| !token.as_str().starts_with(['-', '#', '/']));
    first.is_some_and(|word| ["select", "with"].contains(&word.as_str().to_lowercase().as_str()))
}

/// Returns the SQL with `bounds` in place of its four parameters. A final semicolon stays only where it ends a block.
pub fn with_bounds(sql: &str, bounds: [String; 4]) -> String {
    let bound = |token: &Captures| {
        let position = PARAMETERS.iter().position(|parameter| parameter.eq_ignore_ascii_case(&token[0]));
        position.map_or(&token[0], |position| &bounds[position]).to_owned()
    };
    let is_block = near(&tokens(sql), 0, 0).is_any(&["begin", "declare"]);
    let sql = if is_block { sql.trim_end() } else { sql.trim_end().trim_end_matches(';') };
    TOKENS.replace_all(sql, bound).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_quotes_or_comments_counts() {
        let sql = "select ':from' from `Lines` -- :to, heads\nwhere d >= :FROM and d < :to_instant and :today /* :to */;\n";
        assert_eq!(
            ["lines", "heads", ":from", "line"].map(|word| mentions(sql, word)),
            [true, false, true, false]
        );
        assert_eq!(
            with_bounds(sql, ["A", "B", "C", "D"].map(String::from)),
            "select ':from' from `Lines` -- :to, heads\nwhere d >= A and d < D and :today /* :to */"
        );
    }

    #[test]
    fn no_servers_quote_or_comment_hides_a_name() {
        for before in
            [r"'it\'s'", r"a like b escape '\'", r"'C:\\'", "'it''s'", "q'[it's]'", "1 # it's\n", "order#"]
        {
            assert!(mentions(&format!("select {before} from heads where kind = 'a'"), "heads"), "{before}");
        }
    }

    #[test]
    fn a_query_starts_with_its_word() {
        let texts =
            ["/* a */ (SELECT 1)", "-- a\nwith a as (select 1) select 1", "analyze table t", "-- select", ""];
        assert_eq!(texts.map(is_query), [true, true, false, false, false]);
    }
}
