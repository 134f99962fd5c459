//! Which days of a table a query reads.
//!
//! A wrong yes would give wrong rows after a correction, while a wrong no costs time or a plainer query. So only the plainest
//! conditions count.

use std::sync::LazyLock;

use regex::Regex;

use super::{Token, near, tokens};

/// These words start a join, or a further query.
const JOINS: [&str; 9] = ["join", "straight_join", "left", "right", "full", "inner", "cross", "natural", ","];
const COMPOUNDS: [&str; 4] = ["union", "intersect", "except", "minus"];
/// These words end the FROM and WHERE clauses.
const LATER_CLAUSES: [&str; 8] = ["group", "having", "order", "limit", "fetch", "window", "connect", "start"];
/// With one of these, an AND may not hold for every row.
const OBSCURING: [&str; 6] = ["or", "xor", "|", "case", "right", "full"];
/// It stands for a pair of parentheses with all that is in them.
const BRACKETS: Token = Token("()");

/// A parameter that is written as the number YYYYMMDD bounds a column of such numbers as the parameter itself would.
static DAY_NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    let oracle = r"to_number\( to_char\( (?<oracle>:from|:to) , 'yyyymmdd' \) \)";
    let mysql = r"date_format\( (?<mysql>:from|:to) , (?-i:'%Y%m%d') \)";
    Regex::new(&format!("(?i){oracle}|{mysql}").replace(' ', r"\s*")).expect("it is valid")
});

/// Tells whether the SQL reads `table`, and holds its column `date` to `:from` and `:to` wherever it does.
pub fn keeps_to_its_days(sql: &str, table: &str, date: &str) -> bool {
    every_use(sql, table, |used| used.bounds(date, are_own_days))
}

/// Tells whether the SQL reads `table`, and holds its column `date` to days before `:from` wherever it does.
pub fn keeps_to_earlier_days(sql: &str, table: &str, date: &str) -> bool {
    every_use(sql, table, |used| used.bounds(date, are_earlier_days))
}

/// Tells whether the SQL reads `table`, and wherever it does takes only versions that were current when `:from` began.
pub fn keeps_to_versions_before(sql: &str, table: &str, [start, end]: [&str; 2]) -> bool {
    every_use(sql, table, |used| {
        used.bounds(start, are_earlier_days) && used.bounds(end, |bounds| has(bounds, &[">", "=", ":from"]))
    })
}

fn every_use(sql: &str, table: &str, holds: impl Fn(&Use) -> bool) -> bool {
    let sql = &*DAY_NUMBERS.replace_all(sql, "$oracle$mysql");
    let levels = levels(&tokens(sql));
    let mut uses = Vec::new();
    for select in levels.iter().flat_map(|level| level.split(|token| token.is_any(&COMPOUNDS))) {
        let clauses = select.split(|token| token.is_any(&LATER_CLAUSES)).next().unwrap_or_default();
        let from = clauses.iter().position(|token| token.is("from")).map_or(0, |at| at + 1);
        uses.extend(uses_in(&clauses[from..], table));
    }
    let named = super::tables_read(sql).into_iter().filter(|read| read.name.eq_ignore_ascii_case(table));
    !uses.is_empty() && uses.len() == named.count() && uses.iter().all(holds)
}

/// The tokens outside all parentheses, and those within each pair.
fn levels<'a>(tokens: &[Token<'a>]) -> Vec<Vec<Token<'a>>> {
    let mut levels = Vec::new();
    let mut outer = Vec::new();
    let mut level = Vec::new();
    for &token in tokens {
        if token.is("(") {
            outer.push(std::mem::take(&mut level));
        } else if token.is(")") {
            levels.push(std::mem::replace(&mut level, outer.pop().unwrap_or_default()));
            level.push(BRACKETS);
        } else {
            level.push(token);
        }
    }
    levels.push(level);
    levels
}

/// A place where a query reads a table.
struct Use<'a> {
    alias: &'a str,
    /// These hold for each row that is read there.
    conditions: Vec<&'a [Token<'a>]>,
}

/// The uses of the table in one FROM clause and its WHERE.
fn uses_in<'a>(clauses: &'a [Token<'a>], table: &'a str) -> Vec<Use<'a>> {
    let end = clauses.iter().position(|token| token.is("where")).unwrap_or(clauses.len());
    let (from, filter) = (&clauses[..end], clauses.get(end + 1..).unwrap_or_default());
    let is_obscure = clauses.iter().any(|token| token.is_any(&OBSCURING));
    let mut uses = Vec::new();
    for joined in from.split(|token| token.is_any(&JOINS)) {
        let mut parts = joined.splitn(2, |token| token.is("on"));
        let (named, on) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let name = if near(named, 0, 1).is(".") { near(named, 0, 2) } else { near(named, 0, 0) };
        if is_named(name, table) {
            let alias = named.last().and_then(|alias| alias.name()).unwrap_or(table);
            let conditions =
                if is_obscure { Vec::new() } else { conjuncts(on).chain(conjuncts(filter)).collect() };
            uses.push(Use { alias, conditions });
        }
    }
    uses
}

impl<'a> Use<'a> {
    /// Whether the bounds of one of the table's columns are `enough`, or those of a column that must equal it.
    fn bounds(&self, column: &str, enough: impl Fn(&[&[Token]]) -> bool) -> bool {
        let is_own = |operand: &[Token]| match operand {
            [name] => is_named(*name, column),
            [owner, dot, name] => is_named(*owner, self.alias) && dot.is(".") && is_named(*name, column),
            _ => false,
        };
        let follows_bounded = |condition: &&[Token]| {
            let Some(at) = condition.iter().position(|token| token.is("=")) else { return false };
            let (left, right) = (&condition[..at], &condition[at + 1..]);
            [(left, right), (right, left)].into_iter().any(|(own, other)| {
                is_own(own)
                    && enough(
                        &self.bounds_of(|operand| is_spelled(operand, other.iter().map(|token| token.0))),
                    )
            })
        };
        enough(&self.bounds_of(is_own)) || self.conditions.iter().any(follows_bounded)
    }

    /// What follows an operand in the conditions that compare it, as `< :to` does.
    fn bounds_of(&self, is_operand: impl Fn(&[Token]) -> bool) -> Vec<&'a [Token<'a>]> {
        let bound = |condition: &&'a [Token<'a>]| {
            let at = condition.iter().position(|token| token.is_any(&["<", "=", ">"]))?;
            is_operand(&condition[..at]).then_some(&condition[at..])
        };
        self.conditions.iter().filter_map(bound).collect()
    }
}

fn is_named(token: Token, name: &str) -> bool {
    token.name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn conjuncts<'t, 'a>(condition: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    condition.split(|token| token.is("and"))
}

fn is_spelled<'w>(tokens: &[Token], words: impl ExactSizeIterator<Item = &'w str>) -> bool {
    tokens.len() == words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
}

fn has(bounds: &[&[Token]], words: &[&str]) -> bool {
    bounds.iter().any(|bound| is_spelled(bound, words.iter().copied()))
}

fn are_own_days(bounds: &[&[Token]]) -> bool {
    let has_start = has(bounds, &[">", "=", ":from"]) || has(bounds, &[">", "=", ":from_instant"]);
    let has_end = has(bounds, &["<", ":to"]) || has(bounds, &["<", ":to_instant"]);
    has(bounds, &["=", ":from"]) || has_start && has_end
}

/// `< :from` is such a bound, and so are `= :from - 1` and `<= :from - INTERVAL '7' DAY`.
fn are_earlier_days(bounds: &[&[Token]]) -> bool {
    let is_count = |token: &Token| token.0.trim_matches('\'').parse::<u32>().is_ok_and(|count| count > 0);
    let goes_back = |bound: &&[Token]| {
        let signs = bound.iter().take_while(|token| token.is_any(&["<", "="])).count();
        let (start, span) = bound[signs..].split_at_checked(2).unwrap_or_default();
        let is_span = match span {
            [count] => is_count(count),
            [interval, count, _unit] => interval.is("interval") && is_count(count),
            _ => false,
        };
        is_spelled(start, [":from", "-"].into_iter()) && is_span
    };
    has(bounds, &["<", ":from"]) || bounds.iter().any(goes_back)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_bounds_on_every_use_keep_a_query_to_its_days() {
        let own = [
            "select * from sales where day >= :from and day < :to",
            "SELECT s.day, SUM(x) FROM dw.Sales AS s WHERE s.x > 0 AND s.day = :from GROUP BY s.day HAVING 1 = 1 OR 2 = 2",
            "select * from rates r left join sales s on s.day = r.day and s.id = r.id where r.day >= :from and r.day < :to",
            "with a as (select day from sales where day = :from and (x = 1 or x = 2)) select * from a",
            "select 1 from sales where day = :from union all select 2 from sales where day = :from",
        ];
        let more = [
            "select * from sales",
            "select * from other where day = :from",
            "select * from sales where day < :to",
            "select * from sales where day >= :from",
            "select * from sales where day >= :from - 7 and day < :to",
            "select * from sales where day + 1 = :from",
            "select * from sales where shipped = :from",
            "select * from sales where not day = :from",
            "select * from sales where day = :from and a = 1 or b = 2",
            "select * from sales s join sales t on t.id = s.id where s.day = :from",
            "select * from sales s left join rates r on s.day = :from",
            "select * from rates r right join sales s on s.day = :from",
            "select (select sum(x) from sales) from sales where day = :from",
            "select 1 from sales where day = :from union all select 2 from sales",
        ];
        for sql in own.into_iter().chain(more) {
            assert_eq!(keeps_to_its_days(sql, "sales", "day"), own.contains(&sql), "{sql}");
        }
    }

    #[test]
    fn only_a_plain_bound_keeps_a_query_from_its_own_day() {
        let earlier = [
            "day < TO_NUMBER(TO_CHAR(:from, 'YYYYMMDD'))",
            "day < date_format(:from,'%Y%m%d')",
            "day < :from",
            "day = :from - 1",
            "s.day <= :from - INTERVAL '7' DAY and x = 1",
        ];
        let more = [
            "x = 1",
            "day < :to",
            "day <= :from",
            "day < TO_NUMBER(TO_CHAR(:to, 'YYYYMMDD'))",
            "day <> :from - 1",
            "day >= :from - 1",
            "day = :from - 0",
            "day = :from - 1 + 1",
            "day < :from + 1",
            "day < :from or x = 1",
        ];
        for condition in earlier.into_iter().chain(more) {
            let sql = format!("select * from sales s where {condition}");
            assert_eq!(keeps_to_earlier_days(&sql, "sales", "day"), earlier.contains(&condition), "{sql}");
        }
    }
}
