use super::*;

/// Returns the time in Berlin, or why there is none.
fn read(format: &str, text: &str) -> String {
    let format = DateFormat::parse(format).unwrap_or_else(|mistake| panic!("{mistake:?}"));
    let Some(written) = format.read(text, CENTURY_STARTS) else { return "no match".into() };
    written
        .moment_in("Europe/Berlin".parse().unwrap())
        .map_or_else(|reason| reason.to_string(), |moment| moment.local.to_string())
}

#[test]
fn every_directive_is_read_as_it_is_meant() {
    for (format, text, expected) in [
        ("%d/%m/%Y %H:%M:%S.%f", "25/03/2024 10:00:00.500000", "2024-03-25 10:00:00.500"),
        ("%d/%m/%Y %H:%M:%S.%f", "25/03/2024 10:00:00.123", "2024-03-25 10:00:00.123"),
        ("%d/%m/%Y %H:%M:%S.%f", "25/03/2024 10:00:00", "2024-03-25 10:00:00"),
        ("%F %T,%f", "2024-03-25 10:00:00,25", "2024-03-25 10:00:00.250"),
        ("%Y%m%d%H%M%S%f", "20240325100000123", "2024-03-25 10:00:00.123"),
        ("%F %T%.3f", "2024-03-25 10:00:00.120", "2024-03-25 10:00:00.120"),
        ("%F %X:%6f", "2024-03-25 10:00:00:000120", "2024-03-25 10:00:00.000120"),
        ("%D %r", "03/25/24 12:30:00 AM", "2024-03-25 00:30:00"),
        ("%v %R", "5-Mar-2024 23:30", "2024-03-05 23:30:00"),
        ("%c", "Tue Mar  5 23:30:00 2024", "2024-03-05 23:30:00"),
        ("%+", "2024-03-25 10:00:00Z", "2024-03-25 11:00:00"),
        ("%A, %-d %b %Y %l%P", "Monday, 25 March 2024 3pm", "2024-03-25 15:00:00"),
        ("%F %H:%M %p", "2024-03-25 03:00 PM", "2024-03-25 15:00:00"),
        ("%F %H:%M %p", "2024-03-25 15:00 PM", "2024-03-25 15:00:00"),
        ("%F %I:%M PM", "2024-03-25 03:00 PM", "2024-03-25 15:00:00"),
        ("%F %T", "2024-03-25 10:00:00 PM", "2024-03-25 22:00:00"),
        ("%B %d, %Y %R Uhr", "March 25th, 2024 10:00 Uhr", "2024-03-25 10:00:00"),
        ("%F%t%k", "2024-03-25\t7", "2024-03-25 07:00:00"),
        ("%Y%m%e", "202403 5", "2024-03-05 00:00:00"),
        ("%C%y-%j", "1924-085", "1924-03-25 00:00:00"),
        ("%d.%m.20%y", "25.03.2075", "2075-03-25 00:00:00"),
        ("%G-W%V-%u", "2025-W01-1", "2024-12-30 00:00:00"),
        ("%g%V%a", "2501Mon", "2024-12-30 00:00:00"),
        ("%Y %U %w", "2024 12 1", "2024-03-25 00:00:00"),
        ("%Y %W %a", "2024 13 Mon", "2024-03-25 00:00:00"),
        ("Q%q %h %Y%%", "Q1 Mar 2024%", "2024-03-01 00:00:00"),
        ("%Y年%m月%d日", "2024年3月25日", "2024-03-25 00:00:00"),
        ("%s", "1711360800", "2024-03-25 11:00:00"),
        ("%s.%f", "1711360800.5", "2024-03-25 11:00:00.500"),
        ("%s%3f", "1711360800250", "2024-03-25 11:00:00.250"),
    ] {
        assert_eq!(read(format, text), expected, "{text} under {format}");
    }
}

#[test]
fn digits_that_could_be_split_otherwise_do_not_match() {
    for (format, text) in [
        ("%Y%m%d", "2024115"),
        ("%d%m%Y", "1112024"),
        ("%F %H%M", "2024-03-25 130"),
        ("%d/%m/%Y", "25/03/24"),
        ("%d/%m/%y %H", "25/03/2010"),
        ("%d/%m/%y", "25/03/4"),
        ("%F %I:%M %p", "2024-03-25 13:00 AM"),
        ("%F %H:%M %p", "2024-03-25 13:00 AM"),
        ("%F %T", "2024-03-25 10:00:00 +01:00 PM"),
        ("%a %F", "Tue 2024-03-25"),
    ] {
        assert_eq!(read(format, text), "no match", "{text} under {format}");
    }
}

#[test]
fn text_that_names_a_zone_is_never_local_time() {
    for (format, text, expected) in [
        ("%F %T %Z", "2024-03-25 10:00:00 UTC", "2024-03-25 11:00:00"),
        ("%F %T %Z", "2024-03-25 10:00:00 PDT", "2024-03-25 18:00:00"),
        ("%F %T %Z", "2024-03-25 10:00:00 +09:00", "2024-03-25 02:00:00"),
        ("%F %T %Z", "2024-01-25 10:00:00 EST", "2024-01-25 16:00:00"),
        ("%F %T %Z", "2024-07-25 10:00:00 CEST", "2024-07-25 10:00:00"),
        ("%F %T %Z", "2024-03-25 10:00:00 AMERICA/NEW_YORK", "2024-03-25 15:00:00"),
        ("%F %T%z", "2024-03-25 10:00:00Z", "2024-03-25 11:00:00"),
        ("%F %T %z %Z", "2024-03-25 10:00:00 +0800 CST", "2024-03-25 03:00:00"),
        ("%a %b %d %T %Z %Y", "Mon Mar 25 10:00:00 GMT+2 2024", "2024-03-25 09:00:00"),
        ("%FT%TZ", "2024-03-25T10:00:00Z", "2024-03-25 11:00:00"),
        ("%FT%T.000Z", "2024-03-25T10:00:00.000Z", "2024-03-25 11:00:00"),
        ("%F %T UTC", "2024-03-25 10:00:00 UTC", "2024-03-25 11:00:00"),
        ("%F %T jst", "2024-03-25 10:00:00 jst", "2024-03-25 02:00:00"),
        ("%F %T MEZ", "2024-03-25 10:00:00 MEZ", "2024-03-25 10:00:00"),
        ("%F", "2024-03-25 10:00:00 +0000 UTC", "2024-03-25 11:00:00"),
        ("%F %T EDT", "2024-03-25 10:00:00 EDT", "2024-03-25 15:00:00"),
        ("%F %T Asia/Tokyo", "2024-03-25 10:00:00 Asia/Tokyo", "2024-03-25 02:00:00"),
        ("%F %T-05:00", "2024-03-25 10:00:00-05:00", "2024-03-25 16:00:00"),
        ("%F %T+00", "2024-03-25 10:00:00+00", "2024-03-25 11:00:00"),
        ("%F %T GMT%z", "2024-03-25 10:00:00 GMT-0500 (Central Daylight Time)", "2024-03-25 16:00:00"),
        ("%F %T GMT+02:00", "2024-03-25 10:00:00 GMT+02:00", "2024-03-25 09:00:00"),
        ("%F", "2024-03-25T10:00+09:00[Asia/Tokyo]", "2024-03-25 02:00:00"),
    ] {
        assert_eq!(read(format, text), expected, "{text} under {format}");
    }
    for (text, reason) in [
        ("2024-01-25 10:00:00 CST", "is ambiguous, since `CST`"),
        ("2024-07-25 10:00:00 AST", "is ambiguous"),
        ("2024-07-25 10:00:00 IST", "is ambiguous"),
        ("2024-07-25 10:00:00 CET", "may then be +01:00 or +02:00"),
        ("2024-11-03 01:30:00 America/New_York", "is ambiguous"),
        ("2024-01-25 10:00:00 PDT", "no clock in `PDT`"),
        ("2024-01-25 10:00:00 XYZ", "no known time zone"),
        ("9999-12-31 23:59:59 Z", "in the `timezone` Europe/Berlin"),
    ] {
        assert!(read("%F %T %Z", text).contains(reason), "{text}: {}", read("%F %T %Z", text));
    }
}

#[test]
fn the_warehouses_zone_settles_its_own_abbreviation() {
    let written = DateFormat::known("%F %R %Z").read("2024-01-25 10:00 CST", CENTURY_STARTS).unwrap();
    for zone in ["America/Chicago", "Asia/Shanghai"] {
        assert_eq!(written.moment_in(zone.parse().unwrap()).unwrap().local, written.clock);
    }
}

#[test]
fn another_languages_format_is_refused_with_the_right_one() {
    for (format, right) in [
        ("%Y-%m-%d %H:%i:%s", "%Y-%m-%d %H:%M:%S"),
        ("%Y-%m-%d %H:%M:%s", "%Y-%m-%d %H:%M:%S"),
        ("%Y-%m-%d %h:%i %p", "%Y-%m-%d %I:%M %p"),
        ("%Y-%m-%d %H:%m:%S", "%Y-%m-%d %H:%M:%S"),
        ("%Y-%m-%d %I:%M", "%Y-%m-%d %H:%M"),
        ("%Y-%M-%d %H:%m:%S", "%Y-%m-%d %H:%M:%S"),
        ("dd/mm/yyyy hh:nn", "%d/%m/%Y %H:%M"),
        ("%Y-%M-%d", "%Y-%m-%d"),
        ("%Y-%m-%D", "%Y-%m-%d"),
        ("%G-%m-%d", "%Y-%m-%d"),
        ("%Y-W%V-%u", "%G-W%V-%u"),
        ("%W, %M %d %Y", "%A, %B %d %Y"),
        ("%c/%e/%Y", "%m/%e/%Y"),
        ("%F %T.%L", "%F %T.%f"),
        ("%Y-%m-%d HH:mm", "%Y-%m-%d %H:%M"),
        ("%F'T'%T", "%FT%T"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "%Y-%m-%dT%H:%M:%S.%f%z"),
        ("EEE, d MMM yyyy h:mm a", "%a, %d %b %Y %I:%M %p"),
        ("yyyyMMddHHmmssSSS", "%Y%m%d%H%M%S%f"),
        ("dd.MM.yyyy 'um' HH:mm", "%d.%m.%Y um %H:%M"),
        ("%FT%T'Z'", "%FT%TZ"),
        ("dd/mm/yyyy", "%d/%m/%Y"),
        ("DD-MON-RR HH24:MI:SS", "%d-%b-%y %H:%M:%S"),
        ("DD-MON-RR HH.MI.SSXFF AM TZR", "%d-%b-%y %I.%M.%S.%f %p %z"),
        ("YYYYMMDDHH24MISS", "%Y%m%d%H%M%S"),
    ] {
        let help = DateFormat::parse(format).unwrap_err().help;
        assert!(help.starts_with(&format!("write {right:?}")), "{format}: {help}");
    }
    for format in [
        "%F %T ET",
        "%F %T Pacific Standard Time",
        "%F %R p.m.",
        "%x",
        "%H:%M",
        "%d/%m",
        "%Y",
        "%F %H:%S",
        "%F 12:00",
        "%F %",
        "2006-01-02",
        "%Q",
        "%Y-%W",
    ] {
        assert!(DateFormat::parse(format).is_err(), "{format}");
    }
}

#[test]
fn two_digits_are_a_year_of_the_century_that_is_set() {
    let year =
        |text, starts| DateFormat::known("%d-%b-%y").read(text, starts).unwrap().clock.date().to_string();
    assert_eq!(
        [1970, 1930, 1957, 1958, 2000].map(|starts| year("15-APR-57", starts))[..],
        ["2057-04-15", "1957-04-15", "1957-04-15", "2057-04-15", "2057-04-15"]
    );
}

#[test]
fn formats_that_read_one_text_in_two_ways_are_found() {
    let clash =
        |one, other| DateFormat::known(one).text_read_otherwise_by(&DateFormat::known(other)).is_some();
    for (one, other) in [
        ("%d/%m/%Y", "%m/%d/%Y"),
        ("%d/%m/%Y", "%m/%d/%Y %H:%M"),
        ("%y-%m-%d", "%d-%m-%y"),
        ("%Y%m%d", "%d%m%Y"),
        ("%Y%m%d", "%s"),
        ("%s", "%s%3f"),
    ] {
        assert!(clash(one, other), "{one} and {other}");
    }
    for (one, other) in
        [("%d/%m/%Y", "%F"), ("%d/%m/%Y", "%m-%d-%Y"), ("%d/%m/%Y", "%d/%m/%y"), ("%F", "%F %T")]
    {
        assert!(!clash(one, other), "{one} and {other}");
    }
}
