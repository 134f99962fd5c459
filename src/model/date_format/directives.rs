//! Splits a format into its pieces, and checks that they give every value exactly one meaning.

use std::sync::LazyLock;

use chrono::format::{Fixed, Numeric};
use regex::Regex;

use super::Piece;
use super::zones::{self, REMEDY as ZONE_REMEDY};

/// A token is a directive, spaces, an offset, a word, a number, or any other character.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)%[-_0#^.:3-9]*.?|\s+|[+-][01][0-9]:?[0-5][0-9]\b|\+[01][0-9]\b|'[TZ]'|"T"|[aApP]\.[mM]\.|[A-Z][A-Za-z]+/[A-Z][A-Za-z_/]+|[A-Za-z]+|[0-9]+|."#;
    Regex::new(pattern).expect("a valid pattern")
});

/// These words stand for parts of a date in Java's and Oracle's patterns, and are plain text to strftime.
const FOREIGN_WORDS: [&str; 16] = [
    "nn", "yyyy", "yy", "rr", "mm", "mmm", "mon", "dd", "hh", "mi", "ss", "sss", "ff", "'t'", "'z'", "\"t\"",
];

/// An error is worded to follow "the format ...".
pub fn pieces(text: &str) -> Result<Vec<Piece>, String> {
    if !text.contains('%') {
        return Err("has none of strftime's directives".into());
    }
    let mut pieces = Vec::new();
    for token in TOKENS.find_iter(text) {
        let rest = &text[token.end()..];
        let token = token.as_str();
        match token.strip_prefix('%') {
            Some(directive) => add_directive(directive, &mut pieces)?,
            None => {
                pieces.push(literal(token, rest, pieces.iter().any(|piece| part(piece) == Some("hour")))?)
            }
        }
    }
    Ok(pieces)
}

/// Text that is typed out in a format still means what it says, as the `Z` of `%H:%M:%SZ` does.
fn literal(token: &str, rest: &str, follows_hour: bool) -> Result<Piece, String> {
    let is_abbreviation =
        (2..6).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_uppercase());
    Ok(match token.to_lowercase().as_str() {
        _ if token.trim().is_empty() => Piece::Space,
        "am" | "pm" => Piece::Name(Fixed::UpperAmPm),
        "19" | "20" if rest.starts_with("%y") => Piece::Number(Numeric::YearDiv100),
        word if FOREIGN_WORDS.contains(&word) => {
            return Err(format!("has `{token}`, which strftime takes for plain text"));
        }
        // The offset that follows such a prefix is the zone.
        "gmt" | "utc"
            if rest.starts_with(['+', '-']) || rest.starts_with("%z") || rest.starts_with("%:z") =>
        {
            Piece::Literal(token.into())
        }
        _ if zones::is_zone(token) || follows_hour && zones::is_zone(&token.to_uppercase()) => Piece::Zone,
        "a.m." | "p.m." => return Err(format!("has `{token}`, which would be left out of the value")),
        word if follows_hour && (is_abbreviation || word == "time") => {
            return Err(format!(
                "has `{token}`, which looks like a time zone but is no known one; {ZONE_REMEDY}"
            ));
        }
        _ if token.contains(|letter| matches!(letter, '1'..='9')) => {
            return Err(format!(
                "has the number {token} as plain text, so it would be left out of the value"
            ));
        }
        _ => Piece::Literal(token.into()),
    })
}

fn add_directive(directive: &str, pieces: &mut Vec<Piece>) -> Result<(), String> {
    use Numeric::*;
    // Padding and case matter only to a writer.
    let directive = directive.strip_prefix(['-', '_', '0', '#', '^']).unwrap_or(directive);
    let long_form = match directive {
        "D" => Some("%m/%d/%y"),
        "F" => Some("%Y-%m-%d"),
        "v" => Some("%d-%b-%Y"),
        "R" => Some("%H:%M"),
        "T" | "X" => Some("%H:%M:%S"),
        "r" => Some("%I:%M:%S %p"),
        "c" => Some("%a %b %d %H:%M:%S %Y"),
        "+" => Some("%Y-%m-%dT%H:%M:%S%.f %z"),
        _ => None,
    };
    if let Some(long_form) = long_form {
        pieces.extend(self::pieces(long_form)?);
        return Ok(());
    }
    let piece = match directive {
        "Y" => Piece::Number(Year),
        "C" => Piece::Number(YearDiv100),
        "y" => Piece::Number(YearMod100),
        "G" => Piece::Number(IsoYear),
        "g" => Piece::Number(IsoYearMod100),
        "q" => Piece::Number(Quarter),
        "m" => Piece::Number(Month),
        "d" | "e" => Piece::Number(Day),
        "j" => Piece::Number(Ordinal),
        "V" => Piece::Number(IsoWeek),
        "U" => Piece::Number(WeekFromSun),
        "W" => Piece::Number(WeekFromMon),
        "w" => Piece::Number(NumDaysFromSun),
        "u" => Piece::Number(WeekdayFromMon),
        "H" | "k" => Piece::Number(Hour),
        "I" | "l" => Piece::Number(Hour12),
        "M" => Piece::Number(Minute),
        "S" => Piece::Number(Second),
        "s" => Piece::Number(Timestamp),
        "b" | "h" | "B" => Piece::Name(Fixed::LongMonthName),
        "a" | "A" => Piece::Name(Fixed::LongWeekdayName),
        "p" | "P" => Piece::Name(Fixed::UpperAmPm),
        ".f" | ".3f" | ".6f" | ".9f" => Piece::PointAndFraction,
        // Python leaves out the point too where there are no decimals.
        "f" | "3f" | "6f" | "9f" if pieces.pop_if(|last| *last == Piece::Literal(".".into())).is_some() => {
            Piece::PointAndFraction
        }
        "f" => Piece::Fraction(None),
        "3f" | "6f" | "9f" => Piece::Fraction(directive[..1].parse().ok()),
        "Z" | "z" | ":z" | "::z" | ":::z" => Piece::Zone,
        "t" | "n" => Piece::Space,
        "%" => Piece::Literal("%".into()),
        "x" => return Err("has `%x`, whose order of day and month depends on the writer's country".into()),
        _ => return Err(format!("has `%{directive}`, which is no directive")),
    };
    pieces.push(piece);
    Ok(())
}

/// Names the part of a date or a time that a piece gives, if it gives one.
fn part(piece: &Piece) -> Option<&'static str> {
    use Numeric::*;
    Some(match piece {
        Piece::Number(Year | YearMod100) => "year",
        Piece::Number(IsoYear | IsoYearMod100) => "ISO year",
        Piece::Number(Month) | Piece::Name(Fixed::LongMonthName) => "month",
        Piece::Number(Day) => "day",
        Piece::Number(Ordinal) => "day of the year",
        Piece::Number(IsoWeek) => "ISO week",
        Piece::Number(WeekFromSun | WeekFromMon) => "week",
        Piece::Number(NumDaysFromSun | WeekdayFromMon) | Piece::Name(Fixed::LongWeekdayName) => "weekday",
        Piece::Number(Hour | Hour12) => "hour",
        Piece::Number(Minute) => "minute",
        Piece::Number(Second) => "second",
        Piece::Number(Timestamp) => "Unix time",
        Piece::Name(_) => "half of the day",
        Piece::PointAndFraction | Piece::Fraction(_) => "fraction",
        Piece::Number(_) | Piece::Literal(_) | Piece::Space | Piece::Zone => return None,
    })
}

/// A directive that means something else to MySQL or Java shows as a part that is there twice, or lacks another.
pub fn check(pieces: &[Piece]) -> Result<(), String> {
    const NEEDS: [(&str, &[&str]); 10] = [
        ("minute", &["hour"]),
        ("second", &["minute"]),
        ("fraction", &["second", "Unix time"]),
        ("half of the day", &["hour"]),
        ("day", &["month"]),
        ("month", &["year"]),
        ("day of the year", &["year"]),
        ("ISO week", &["ISO year", "day"]),
        ("ISO week", &["weekday", "day"]),
        ("week", &["weekday"]),
    ];
    let parts: Vec<_> = pieces.iter().filter_map(part).collect();
    let has = |part: &str| parts.contains(&part);
    if has("Unix time") && parts.iter().any(|part| !["Unix time", "fraction"].contains(part)) {
        return Err("has `%s`, which is the seconds since 1970, beside other parts of a date".into());
    }
    if let Some(twice) = parts.iter().find(|part| parts.iter().filter(|other| other == part).count() > 1) {
        return Err(format!("has the {twice} twice"));
    }
    if let Some((part, needs)) =
        NEEDS.iter().find(|(part, needs)| has(part) && !needs.iter().any(|need| has(need)))
    {
        return Err(format!("has the {part}, but not the {}", needs[0]));
    }
    if parts.windows(2).any(|pair| pair[0] == "hour" && pair[1] != "minute") && has("minute") {
        return Err("has something else than the minute after the hour".into());
    }
    if pieces.contains(&Piece::Number(Numeric::Hour12)) && !has("half of the day") {
        return Err("has an hour from 1 to 12, but no `%p` for AM and PM".into());
    }
    let has_day = ["month", "day of the year", "ISO week", "Unix time"].into_iter().any(has);
    if has_day || has("week") && has("year") { Ok(()) } else { Err("does not give a day".into()) }
}
