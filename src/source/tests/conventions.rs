//! Files of random timestamps and amounts, each written by one convention. With the settings for that convention every
//! value is right. Without them it is right or refused.

use chrono::{DateTime, NaiveDate, TimeDelta, Timelike, Utc};
use chrono_tz::{Europe, Tz};
use fastrand::Rng;

use super::feed::{FEED, Feed};
use crate::model::Value;

const DAYS: [&str; 9] = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%-d.%-m.%y",
    "%d/%m/%Y",
    "%-m/%-d/%Y",
    "%d-%b-%y",
    "%d %B %Y",
    "%a %b %e %Y",
];
/// As chrono writes each, and as someone who knows Python would describe it.
const TIMES: [(&str, &str); 6] = [
    ("T%H:%M:%S%.6f", "T%H:%M:%S.%f"),
    (" %H:%M:%S,%6f", " %H:%M:%S,%f"),
    (" %I.%M.%S%.6f %p", " %I.%M.%S.%f %p"),
    (" %H:%M:%S", " %T"),
    (" %-I:%M:%S %p", " %I:%M:%S %p"),
    (" %H%M%S", " %H%M%S"),
];
const ZONES: [(Tz, &str, &str); 9] = [
    (Europe::Berlin, "", ""),
    (Europe::Berlin, " %Z", " %Z"),
    (Tz::UTC, "Z", "Z"),
    (Tz::UTC, " UTC", " UTC"),
    (Tz::Asia__Kolkata, "%:z", "%z"),
    (Tz::America__St_Johns, " GMT%z", " %Z"),
    (Tz::Asia__Tokyo, " Asia/Tokyo", " %Z"),
    (Tz::Pacific__Auckland, " %Z", " %Z"),
    (Tz::America__Chicago, " %z %Z", " %z %Z"),
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// `units` are thousandths.
fn amount(
    units: i64,
    (group, mark): (&str, char),
    (before, after): (&str, &str),
    minus: usize,
    trims: bool,
) -> String {
    let whole = (units.abs() / 1000).to_string();
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let decimals = format!("{mark}{:03}", units.abs() % 1000);
    let decimals = if trims { decimals.trim_end_matches('0').trim_end_matches(mark) } else { &decimals };
    let (open, close) = if units < 0 { [("-", ""), ("(", ")"), ("", "-")][minus] } else { ("", "") };
    match group {
        "e" => format!("{:e}", units as f64 / 1000.0).replace('.', &mark.to_string()),
        _ => format!("{open}{before}{}{decimals}{after}{close}", groups.join(group)),
    }
}

#[test]
fn a_value_is_right_or_its_row_is_refused() {
    let mut right = 0;
    let mut refused = 0;
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let day = pick(random, &DAYS);
        let (time, time_setting) = pick(random, &TIMES);
        let (zone, suffix, zone_setting) = pick(random, &ZONES);
        let marks = pick(
            random,
            &[("", '.'), (",", '.'), ("'", '.'), ("e", '.'), ("", ','), (".", ','), (" ", ','), ("e", ',')],
        );
        let signs = pick(random, &[("", ""), ("", ""), ("$", ""), ("", " €"), ("R$ ", "")]);
        // Nothing could tell 2.500 from two and a half in a file without any sign of a decimal comma.
        let delimiter =
            if marks.0 == "." && !day.contains('.') { ";" } else { pick(random, &[",", ";", "\t", "|"]) };
        let minus = random.usize(..3);
        let trims = random.bool();
        let mut text = ["at", "amount\n"].join(delimiter);
        let mut expected = Vec::new();
        for _ in 0..random.usize(1..5) {
            let start = NaiveDate::from_ymd_opt(2010, 1, 1).unwrap().and_hms_opt(0, 0, 0).unwrap().and_utc();
            let instant: DateTime<Utc> = start + TimeDelta::microseconds(random.i64(0..600_000_000_000_000));
            let instant = if time.contains('f') { instant } else { instant.with_nanosecond(0).unwrap() };
            let units = random.i64(-9999..9999) * 10_i64.pow(random.u32(0..7));
            let at = instant.with_timezone(&zone).format(&format!("{day}{time}{suffix}")).to_string();
            text += &format!("\"{at}\"{delimiter}\"{}\"\n", amount(units, marks, signs, minus, trims));
            let local = instant.with_timezone(&Europe::Berlin).naive_local();
            expected.push(format!("{local}|{}", Value::Decimal { units: units.into(), scale: 3 }));
        }
        let bare = Feed {
            source: "constants = { day = '{date}' }",
            columns: "at = 'timestamp', amount = 'decimal(15,3)'",
            ..FEED
        };
        let source = &format!(
            "{}, decimal = '{}', date_format = '{day}{time_setting}{zone_setting}'",
            bare.source, marks.1
        );
        assert_eq!(
            Feed { source, ..bare }.read(&text),
            Ok(expected.clone()),
            "seed {seed}: {source}\n{text}"
        );
        let rows = bare.read(&text).unwrap_or_else(|refusal| vec![format!("!{refusal}"); expected.len()]);
        assert_eq!(rows.len(), expected.len(), "seed {seed}");
        for (row, expected) in rows.iter().zip(&expected) {
            let names_a_setting =
                row.starts_with('!') && (row.contains("`decimal`") || row.contains("`date_format`"));
            assert!(row == expected || names_a_setting, "seed {seed}: {row} for {expected}\n{text}");
            *if row == expected { &mut right } else { &mut refused } += 1;
        }
    }
    assert!(right > 300 && refused > 300, "{right} right and {refused} refused");
}
