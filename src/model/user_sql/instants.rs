//! Where a query itself turns an instant into a local date or time.
//!
//! A session that knows only the offset of the days in hand does that rightly for instants of those days, and for a
//! comparison with their bounds. An instant of another season comes out an hour off.

use super::{PARAMETERS, Token, near, tokens};

/// These functions of MySQL see an instant as the session's clocks show it.
const CONVERSIONS: &str = "adddate addtime cast concat concat_ws convert date date_add date_format date_sub datediff day \
    dayname dayofmonth dayofweek dayofyear extract hour last_day left month monthname quarter subdate substr substring \
    subtime time time_format time_to_sec timestamp timestampadd to_char to_days to_seconds week weekday weekofyear year \
    yearweek";
/// These functions give the same under any offset, whatever is around them.
const ABSOLUTE: [&str; 2] = ["unix_timestamp", "convert_tz"];
/// Each of these words ends one condition, and starts the next.
const BOUNDARIES: [&str; 14] = [
    "select", "from", "join", "on", "where", "and", "or", "when", "then", "else", "having", "by", "union",
    "end",
];

/// One place where a name stands.
struct Mention<'a> {
    table: Option<&'a str>,
    name: &'a str,
    is_instant: bool,
    is_converted: bool,
    /// This is set where the name is compared with one of the days' bounds.
    is_compared: bool,
    /// This is set where that comparison keeps out earlier days.
    is_bounded: bool,
}

/// Finds the first of the `instants`, or of the Unix times, that is converted though it may be of any season. Passing
/// an instant to one of the stored `routines` counts as a conversion, since the routine receives a local time.
pub fn converted_instant<'a>(sql: &'a str, instants: &[String], routines: &[String]) -> Option<&'a str> {
    let mentions = mentions(&tokens(sql), instants, routines);
    let is_bounded = |mention: &Mention| {
        mentions.iter().any(|other| {
            let is_same_table = mention.table.zip(other.table).is_none_or(|(one, other)| one == other);
            other.is_bounded && is_same_table && other.name.eq_ignore_ascii_case(mention.name)
        })
    };
    let mut converted = mentions.iter().filter(|mention| mention.is_instant && mention.is_converted);
    converted.find(|mention| !mention.is_compared && !is_bounded(mention)).map(|mention| mention.name)
}

fn mentions<'a>(tokens: &[Token<'a>], instants: &[String], routines: &[String]) -> Vec<Mention<'a>> {
    let conversions: Vec<_> = CONVERSIONS.split(' ').chain(routines.iter().map(String::as_str)).collect();
    let instants = with_aliases(tokens, instants);
    let mut mentions = Vec::new();
    // This holds the token before each parenthesis that is still open.
    let mut calls = Vec::new();
    let mut expects_unix_time = false;
    let mut has_alternatives = false;
    let mut start = 0;
    for condition in conditions(tokens) {
        let bound = condition.iter().position(|token| token.is_any(&PARAMETERS));
        let has = |words: &[&str]| condition.iter().any(|token| token.is_any(words));
        let is_compared = bound.is_some() && has(&["<", ">", "=", "between", "in"]);
        has_alternatives |= is_compared && (has(&["or"]) || near(tokens, start, -1).is("or"));
        for (position, &token) in condition.iter().enumerate() {
            let beside = |places| near(tokens, start + position, places);
            expects_unix_time |= token.is("from_unixtime");
            if token.is("(") {
                calls.push(beside(-1));
            } else if token.is(")") {
                calls.pop();
            } else if let Some(name) = token.name()
                && !beside(1).is_any(&["(", "."])
            {
                let is_unix_time = std::mem::take(&mut expects_unix_time);
                let is_shifted = beside(1).is_any(&["+", "-"]) && beside(2).is("interval");
                let around = calls.iter().rev().take_while(|call| !call.is_any(&ABSOLUTE));
                let is_in_conversion =
                    around.filter_map(|call| call.name()).any(|call| Token(call).is_any(&conversions));
                let is_lower_bound =
                    if Some(position) < bound { !has(&["<"]) } else { !has(&[">", "between"]) };
                mentions.push(Mention {
                    table: if beside(-1).is(".") { beside(-2).name() } else { None },
                    name,
                    is_instant: is_unix_time
                        || instants.iter().any(|instant| instant.eq_ignore_ascii_case(name)),
                    is_converted: is_unix_time || is_shifted || is_in_conversion,
                    is_compared,
                    is_bounded: is_compared
                        && is_lower_bound
                        && !has(&["-", "!", "not", "date_sub", "subdate"]),
                });
            }
        }
        start += condition.len();
    }
    if has_alternatives {
        mentions.iter_mut().for_each(|mention| mention.is_bounded = false);
    }
    mentions
}

/// Splits the tokens into conditions, each with the boundary word that ends it.
fn conditions<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let mut is_in_between = false;
    tokens.split_inclusive(move |token| {
        is_in_between |= token.is("between");
        token.is_any(&BOUNDARIES) && !std::mem::take(&mut is_in_between)
    })
}

/// Adds the aliases of the instants, since an inner query may hand one on under another name.
fn with_aliases<'a>(tokens: &[Token<'a>], instants: &'a [String]) -> Vec<&'a str> {
    let mut names: Vec<_> = instants.iter().map(String::as_str).collect();
    for (at, token) in tokens.iter().enumerate() {
        let is_instant =
            token.name().is_some_and(|name| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        // In a CAST, a type stands in the alias's place.
        if is_instant && near(tokens, at, 1).is("as") && !near(tokens, at, 3).is_any(&["(", ")"]) {
            names.extend(near(tokens, at, 2).name());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(sql: &str) -> Option<&str> {
        converted_instant(sql, &["made".into(), "paid".into()], &["day_of".into()])
    }

    #[test]
    fn a_conversion_of_an_instant_that_may_be_of_any_season_is_found() {
        for sql in [
            "select date(made) from t",
            "select erp.`day_of`(made) from t",
            "select extract(hour from t.`made`) from t where made < :to",
            "select cast(made as date), date(paid) from t where paid >= :from and paid < :to",
            "select made + interval 1 day from t where made >= :from - interval 1 year",
            "select date(made) from t where (made >= :from and made < :to) or paid >= :from",
            "select date(c.made) from t join c using (id) where t.made >= :from",
            "select year(coalesce(made, paid)) from t where :from between made and paid",
        ] {
            assert_eq!(found(sql), Some("made"), "{sql}");
        }
        assert_eq!(found("select date(x) from (select made as x from t) u"), Some("x"));
        assert_eq!(found("select from_unixtime(floor(t.ms / 1000)) from t"), Some("ms"));
    }

    #[test]
    fn what_is_right_under_the_days_offset_passes() {
        for sql in [
            "select made, max(paid), date(born), round(unix_timestamp(made)) from t order by made",
            "select cast(made as date), hour(made) from t where made >= :from_instant and made < :to_instant",
            "select date(t.made), sum(a) from t where date(made) = :from and (b or c) group by date(made)",
            "select date(made) from t where made between :from and :to",
            "select id from t where :from between date(made) and date(paid)",
            "select from_unixtime(s) from t where s >= unix_timestamp(:from) and s < unix_timestamp(:to)",
            "select date(convert_tz(made, @@time_zone, '+00:00')) from t",
        ] {
            assert_eq!(found(sql), None, "{sql}");
        }
    }
}
