//! What a text may call, and whether a routine's text shows its queries.

use super::tables::defined_by;
use super::{Name, Token, near, tokens};

/// Lists each name, with the one before its dot as its schema. So `a.b.c` gives `a`, `a.b` and `b.c`.
pub fn names(sql: &str) -> Vec<Name<'_>> {
    let tokens = tokens(sql);
    (0..tokens.len()).filter_map(|at| name_at(&tokens, at)).collect()
}

/// Lists the functions that are called in backticks, which is how MySQL writes the stored ones in a view's definition.
pub fn quoted_calls(sql: &str) -> Vec<Name<'_>> {
    let tokens = tokens(sql);
    let opening = (0..tokens.len()).filter(|&at| tokens[at].is("("));
    let defined: Vec<_> = opening.filter_map(|at| defined_by(&tokens[..at])).collect();
    // The name of a WITH or of a derived table may be followed by its columns.
    let is_call = |&at: &usize| {
        tokens[at].0.starts_with('`')
            && near(&tokens, at, 1).is("(")
            && !near(&tokens, at, -1).is_any(&[")", "as"])
    };
    let calls = (0..tokens.len()).filter(is_call).filter_map(|at| name_at(&tokens, at));
    calls.filter(|call| !defined.contains(&call.name)).collect()
}

/// Tells whether a PL/SQL unit is wrapped, or runs SQL that it puts together as text.
pub fn hides_its_queries(routine: &str) -> bool {
    let tokens = tokens(routine);
    (0..tokens.len()).any(|at| {
        let ahead = |places| near(&tokens, at, places);
        let mut query = tokens.iter().skip(at + 3).skip_while(|token| token.is("("));
        let opens_text = ahead(0).is("open")
            && ahead(2).is("for")
            && !query.next().is_some_and(|first| first.is_any(&["select", "with"]));
        opens_text
            || ahead(0).is("execute") && ahead(1).is("immediate")
            || ahead(0).is_any(&["dbms_sql", "dbms_xmlgen"])
            || ahead(0).is("wrapped") && ahead(1).is("a000000")
    })
}

fn name_at<'a>(tokens: &[Token<'a>], at: usize) -> Option<Name<'a>> {
    let schema = if near(tokens, at, -1).is(".") { near(tokens, at, -2).name() } else { None };
    Some(Name { schema, name: tokens[at].name()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_columns_is_no_call() {
        let sql = "with `a` (`b`) as (select `c`(1)), `d` (`e`) as (select abs(`f`.`g`())) select 1 from (select 1) `h` (`i`)";
        assert_eq!(
            quoted_calls(sql),
            [Name { schema: None, name: "c" }, Name { schema: Some("f"), name: "g" }]
        );
    }

    #[test]
    fn sql_in_a_text_cannot_be_followed() {
        for (routine, expected) in [
            ("begin EXECUTE IMMEDIATE 'select 1 from ' || t into n; end;", true),
            ("begin open c for 'select 1 from t'; end;", true),
            ("begin open c for statement using d; end;", true),
            ("function total wrapped\na000000\n369", true),
            ("begin open c for (select wrapped from t); open d; end; -- execute immediate", false),
        ] {
            assert_eq!(hides_its_queries(routine), expected, "{routine}");
        }
    }
}
