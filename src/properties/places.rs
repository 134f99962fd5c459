//! The properties of path templates and partition bounds.

use std::path::Path;

use chrono::{Datelike, Days, NaiveTime, TimeDelta};

use super::Draw;
use crate::db::{mysql_bound, oracle};
use crate::model::{FIRST_DAY, PathTemplate};

pub fn path_templates(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    let folder = Path::new("[in]{date}*");
    let day = FIRST_DAY + Days::new(draw.below(401_767) as u64);
    let pieces =
        ["{", "}", "{{", "{date}", "{date:", "%", "%Y", "%-", "%3", "j", "*", "?", "[", "]", "/", "é", "a"];
    let text = draw.noise(&pieces, 10);
    if let Ok(template) = PathTemplate::parse(&text, folder) {
        assert!(template.is_dated() || template.on(day) == folder.join(text.replace("{{", "{")), "{text}");
        assert!(template.on(day).starts_with(folder) || template.on(day).is_absolute(), "{text}");
        assert!(template.has_wildcard() || !template.has_wildcard_folder(), "{text}");
    }

    let (year, month, date) = (day.year(), day.month(), day.day());
    let places = [
        ("", String::new()),
        ("{date}", format!("{year}-{month:02}-{date:02}")),
        ("{date:%Y/%m%d}", format!("{year}/{month:02}{date:02}")),
        ("{date:%-d.%-m.%y}", format!("{date}.{month}.{:02}", year % 100)),
    ];
    let mut text = "x".to_owned();
    let mut expected = "x".to_owned();
    let mut is_dated = false;
    for _ in 0..draw.below(4) {
        let literal = draw.text(&["{", "}", "date", "%Y", ":", "[", "]", "/", "\\", "é", "?", "_*"], 5);
        let (place, spelled) = &places[draw.below(places.len())];
        text += &(literal.replace('{', "{{") + place);
        expected += &(literal + spelled);
        is_dated |= !place.is_empty();
    }
    let template = PathTemplate::parse(&text, folder).unwrap();
    assert_eq!(template.on(day).as_os_str(), folder.join(&expected), "{text}");
    assert_eq!(
        (template.is_dated(), template.has_wildcard()),
        (is_dated, expected.contains(['*', '?'])),
        "{text}"
    );
}

pub fn partition_bounds(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    let pieces = [
        "'",
        "2024-03-02",
        "2024-",
        "02-30",
        "1",
        " ",
        " 00:00:00",
        ".5",
        "-",
        ",",
        "MAXVALUE",
        "TO_DATE(",
        "é",
    ];
    let text = draw.noise(&pieces, 7);
    for end in [mysql_bound(&text), oracle::bound(&text)].into_iter().flatten() {
        assert!(text.contains(&end.map_or("MAXVALUE".into(), |day| day.to_string())), "{text}");
    }

    let day = draw.day();
    let time = NaiveTime::MIN + TimeDelta::milliseconds((draw.below(86_400_000) * draw.below(2)) as i64);
    let moment = day.and_time(time);
    let expected = (time == NaiveTime::MIN).then_some(Some(day));
    assert_eq!(mysql_bound(&format!("'{day}'")), Some(Some(day)));
    assert_eq!(mysql_bound(&format!("'{moment}'")), expected, "{moment}");
    assert_eq!(mysql_bound(&format!("'{day}','{day}'")), None);
    let date = format!("TO_DATE(' {moment}', 'SYYYY-MM-DD HH24:MI:SS', 'NLS_CALENDAR=GREGORIAN')");
    for text in [&date, &format!("TIMESTAMP' {moment}'")] {
        assert_eq!(oracle::bound(text), expected, "{text}");
    }
    assert_eq!(oracle::bound(&date.replacen("' ", "'-", 1)), None);
}
