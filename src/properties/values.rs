//! The properties of numbers and dates.

use chrono::{Datelike, NaiveTime, TimeDelta, Timelike};

use super::Draw;
use crate::model::{ColumnType, DateFormat, DateStyle, Value, Zone};
use crate::source::parsers::{self, Number, Spelling};

const DIGITS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

fn parse_number(text: &str, kind: ColumnType, decimal: Option<char>) -> Result<Number, String> {
    parsers::parse_number(text, kind, &Spelling { decimal, ..Spelling::plain(Zone::default()) })
}

fn parse_temporal(
    text: &str,
    kind: ColumnType,
    format: Option<&DateFormat>,
    zone: Zone,
) -> Result<Value<'static>, String> {
    let dates = &DateStyle { formats: format.into_iter().cloned().collect(), century_starts: None };
    parsers::parse_temporal(text, kind, &Spelling { dates, ..Spelling::plain(zone) }).map(|(value, _)| value)
}

pub fn numbers(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    let precision = 1 + draw.below(38) as u8;
    let scale = draw.below(usize::from(precision.min(30)) + 1) as u8;
    any_number_keeps_its_digits(draw, ColumnType::Decimal { precision, scale });
    a_written_amount_reads_back(draw, precision, scale);
    let size = f64::from_bits(u64::from_be_bytes([(); 8].map(|()| draw.byte())));
    let read = parse_number(&format!("{size:e}"), ColumnType::Double, None).map(|read| read.value);
    assert_eq!(read.ok(), size.is_finite().then_some(Value::Double(size)));
}

fn any_number_keeps_its_digits(draw: &mut Draw, decimal: ColumnType) {
    let kind = draw.pick(&[decimal, ColumnType::Int, ColumnType::Bigint, ColumnType::Double]);
    let pieces = [
        "0", "1", "9", "25", "000", "123", "99999999", ".", ",", " ", "'", "’", "-", "−", "(", ")", "+", "e",
    ];
    let stated = draw.pick(&[None, Some('.'), Some(',')]);
    let text = draw.noise(&pieces, 9);
    let Ok(read) = parse_number(&text, kind, stated) else { return };
    let plain = read.value.to_string();
    let again = |text, mark| parse_number(text, kind, mark).map(|read| read.value);
    assert_eq!(again(&plain, Some('.')), Ok(read.value), "{text}");
    assert_eq!(again(&text, read.mark.or(stated)), Ok(read.value), "{text}");
    if kind != ColumnType::Double && !text.contains(['e', 'E']) {
        let digits = |text: &str, mark| {
            let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
            let [whole, fraction] =
                [whole, fraction].map(|part| part.replace(|c: char| !c.is_ascii_digit(), ""));
            format!("{}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0'))
        };
        assert_eq!(digits(&plain, '.'), digits(&text, read.mark.unwrap_or('.')), "{text}");
        assert_eq!(
            plain.starts_with('-'),
            text.contains(['-', '−', '(']) && digits(&plain, '.') != ".",
            "{text}"
        );
    }
}

fn a_written_amount_reads_back(draw: &mut Draw, precision: u8, scale: u8) {
    let whole = draw.text(&DIGITS, (precision - scale).into()).parse::<u128>().unwrap_or(0).to_string();
    let fraction = draw.text(&DIGITS, scale.into());
    let (group, mark) =
        draw.pick(&[("", '.'), ("", ','), (",", '.'), (".", ','), ("\u{a0}", ','), ("'", '.')]);
    let (before, after, sign) =
        draw.pick(&[("", "", 1), ("+", "", 1), ("-", "", -1), ("", "-", -1), ("(", ")", -1)]);
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let tail = if fraction.is_empty() { String::new() } else { format!("{mark}{fraction}") };
    let text = format!("{before}{}{tail}{after}", groups.join(group));
    let units = sign * format!("{whole}{fraction:0<0$}", usize::from(scale)).parse::<i128>().unwrap();
    let read =
        |mark| parse_number(&text, ColumnType::Decimal { precision, scale }, mark).map(|read| read.value);
    assert_eq!(read(Some(mark)), Ok(Value::Decimal { units, scale }), "{text}");
    let has_one_group_mark = groups.len() == 2 && fraction.is_empty();
    let has_three_decimals = groups.len() == 1 && whole != "0" && fraction.len() == 3;
    if has_one_group_mark && group == "," || has_three_decimals && mark == ',' {
        assert!(read(None).is_err_and(|reason| reason.contains("ambiguous")), "{text}");
    } else if !(has_one_group_mark && group == ".") {
        assert_eq!(read(None), read(Some(mark)), "{text}");
    }
}

pub fn dates(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    any_date_reads_back(draw);
    a_written_moment_reads_back(draw);
}

fn any_date_reads_back(draw: &mut Draw) {
    let zone: Zone = draw.pick(&["UTC", "-11:00", "Europe/Berlin", "Pacific/Apia"]).parse().unwrap();
    let items = [
        "%Y", "%y", "%m", "%d", "%b", "%j", "%s", "%H", "%M", "%S", "%.f", "%z", "%F", "%+", "%G%V%u", "-",
        " ",
    ];
    let format =
        DateFormat::parse(&format!("{}{}", draw.pick(&["", "%F", "%d.%m.%y"]), draw.noise(&items, 4))).ok();
    let pieces = [
        "2024-03-31",
        "9999-12-31",
        "0001-01-01",
        "25.03.",
        "2024",
        "24",
        "0",
        "1",
        "12",
        "60",
        "-",
        "/",
        ".",
        ":",
        " ",
        "T",
        " 23:59",
        ":59",
        "Z",
        "+14",
        "MAR",
        " PM",
        ".999999",
        "8210266876799",
    ];
    let text = draw.noise(&pieces, 7);
    let day = parse_temporal(&text, ColumnType::Date, format.as_ref(), zone).ok().and_then(Value::as_day);
    if let Ok(moment) = parse_temporal(&text, ColumnType::Timestamp, format.as_ref(), zone) {
        assert_eq!(moment.as_day(), day, "{text}");
        assert_eq!(
            parse_temporal(&moment.to_string(), ColumnType::Timestamp, None, zone),
            Ok(moment),
            "{text}"
        );
    }
    if format.is_none()
        && let Some(year) = day.map(|day| day.year())
    {
        // An offset can move it into the year before or after.
        assert!((year - 1..=year + 1).any(|year| text.contains(&format!("{year:04}"))), "{text}");
    }
}

fn a_written_moment_reads_back(draw: &mut Draw) {
    let day = draw.day();
    let zone = Zone::default();
    let time = NaiveTime::MIN + TimeDelta::microseconds(draw.below(86_400_000_000) as i64);
    let (clock, time) = draw.pick(&[
        ("", NaiveTime::MIN),
        ("T%H:%M:%S%.f", time),
        (" %I.%M.%S%.6f %p", time),
        (" %-I:%M:%S %p", time.with_nanosecond(0).unwrap()),
    ]);
    let plain = ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%-d.%-m.%Y", "%d-%b-%Y", "%d %B %Y", "%b %-d, %Y"];
    let either = ["%d/%m/%Y", "%-m/%-d/%Y", "%d-%m-%Y"];
    let is_either = draw.flag();
    let format = draw.pick(if is_either { &either[..] } else { &plain });
    let moment = day.and_time(time);
    let text = moment.format(&format!("{format}{clock}")).to_string().to_uppercase();
    let read = |text: &str, format: Option<&_>| parse_temporal(text, ColumnType::Timestamp, format, zone);
    assert_eq!(read(&text, Some(&DateFormat::known(format))), Ok(Value::Timestamp(moment)), "{text}");
    if is_either && day.day() <= 12 && day.day() != day.month() {
        assert!(read(&text, None).is_err_and(|reason| reason.contains("ambiguous")), "{text}");
        return;
    }
    assert_eq!(read(&text, None), Ok(Value::Timestamp(moment)), "{text}");
    let minutes = draw.below(24 * 60) as i64;
    let shifted = moment + TimeDelta::minutes(minutes);
    if !clock.is_empty() && shifted.year() < 10_000 {
        let text = format!("{text} -{:02}:{:02}", minutes / 60, minutes % 60);
        assert_eq!(read(&text, None), Ok(Value::Timestamp(shifted)), "{text}");
    }
}
