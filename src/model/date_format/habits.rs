//! Guesses what a refused format was meant to be, from the habits of MySQL, Java, .NET and Oracle. It only ever
//! gives the help for an error.

use std::sync::LazyLock;

use regex::Regex;

static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "hh24|hh12|nn|month|mon|mi|day|dy|am|pm|tzh:?tzm|tz[rd]|xff[1-9]?|ff[1-9]|fm|fx";
    let runs = "y+|r+|u+|m+|d+|e+|h+|(?-i:s+|S+)|f+|x+|z+|vv|tt";
    Regex::new(&format!(r"(?is)%[-_0#^.:3-9]*.|'[^']*'|{words}|{runs}|.")).expect("a valid pattern")
});

pub fn translate(format: &str) -> String {
    let tokens: Vec<_> = TOKENS.find_iter(format).map(|token| token.as_str()).collect();
    let has =
        |any: &[&str]| tokens.iter().any(|token| any.iter().any(|word| word.eq_ignore_ascii_case(token)));
    let hour = if has(&["%p", "a", "am", "pm", "tt"]) { "%I" } else { "%H" };
    let has_iso_week = tokens.contains(&"%V");
    let mut meant = String::new();
    let mut last_directive = "";
    for (at, &token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1).copied().unwrap_or_default();
        let follows_hour = matches!(last_directive, "%H" | "%I" | "%k" | "%l");
        let spelled = match token {
            "%m" | "%M" | "%i" if follows_hour => "%M",
            "%M" if matches!(next, " " | ",") => "%B",
            "%M" | "%c" => "%m",
            "%h" if next == ":" => hour,
            "%I" | "%l" => hour,
            "%s" => "%S",
            "%D" => "%d",
            "%W" => "%A",
            "%L" | "%N" | "%3N" | "%6N" => "%f",
            "%Y" if has_iso_week => "%G",
            "%G" if !has_iso_week => "%Y",
            _ if token.starts_with('%') => token,
            "DDD" => "%j",
            _ if token.starts_with('\'') => token.trim_matches('\''),
            _ => of_pattern(token, hour, follows_hour, last_directive == "%S"),
        };
        meant += spelled;
        if spelled.starts_with('%') {
            last_directive = spelled;
        }
    }
    meant
}

/// Translates a token of a pattern such as `yyyy-MM-dd` or `DD-MON-RR HH24:MI`.
fn of_pattern<'t>(token: &'t str, hour: &'static str, follows_hour: bool, follows_second: bool) -> &'t str {
    let lower = token.to_lowercase();
    match lower.as_str() {
        "yyyy" | "rrrr" | "uuuu" | "y" => "%Y",
        "yy" | "rr" => "%y",
        "month" | "mmmm" => "%B",
        "mon" | "mmm" => "%b",
        "mi" | "nn" => "%M",
        "mm" | "m" if follows_hour => "%M",
        "mm" | "m" => "%m",
        "day" | "dddd" | "eeee" => "%A",
        "dy" | "ddd" | "eee" | "e" => "%a",
        "dd" | "d" => "%d",
        "hh24" => "%H",
        "hh12" | "hh" | "h" => hour,
        "ss" | "s" if !follows_second => "%S",
        "am" | "pm" | "tt" | "a" => "%p",
        "fm" | "fx" | "'" | "\"" => "",
        _ if lower.starts_with("xff") => ".%f",
        _ if lower.starts_with(['s', 'f']) => "%f",
        _ if lower.starts_with(['x', 'z', 'v']) || lower.starts_with("tz") => "%z",
        _ => token,
    }
}
