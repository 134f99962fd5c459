//! Which files are a day's, and when they have come.

use super::feed::{FEED, Feed};

const COUNTS: Feed = Feed { columns: "n = 'int'", ..FEED };

#[test]
fn a_constant_may_be_the_business_day() {
    let source = "constants = { day = '{date}', due = '{date+30}', batch = '{date:%Y%m}', note = '{a}' }";
    let feed =
        Feed { source, columns: "due = 'timestamp', batch = 'int', note = 'varchar(3)', n = 'int'", ..FEED };
    feed.gives("n\n1\n", &["2024-04-24 00:00:00|202403|{a}|1"]);
    Feed { path: "all.csv", ..feed }.refuses("", &["put {date} in its `path`"]);
    Feed { source: "constants = { n = '{date}' }", ..COUNTS }.refuses("", &["is no int"]);
}

#[test]
fn a_files_name_may_have_another_day_than_its_rows() {
    let feed = Feed { path: "{date+1:%Y%m%d}.csv", source: "constants = { day = '{date}' }", ..COUNTS };
    assert_eq!(feed.files(&[("20240325.csv", "n\n1\n"), ("20240326.csv", "n\n2\n")]).unwrap().rows, ["2"]);
}

#[test]
fn the_input_has_not_come_until_its_marker_has() {
    let feed = Feed { path: "{date}/*", source: "ready = '{date}/done'", ..COUNTS };
    let data = ("D/a", "day,n\nD,1\n");
    assert!(
        feed.files(&[data]).err().unwrap().contains("done is missing; it is the source's `ready` marker")
    );
    assert_eq!(feed.files(&[data, ("D/done", "")]).unwrap().rows, ["1"]);
    Feed { path: "all.csv", ..feed }.refuses("", &["put {date} in its `path`"]);
}

#[test]
fn a_wildcard_passes_over_what_spark_leaves_beside_its_output() {
    let part = "day,n\nD,1\n";
    let files = [("D/part-0.csv", part), ("D/_SUCCESS", ""), ("D/_temporary/0/attempt_1/part-0.csv", part)];
    for path in ["{date}/**/*.csv", "{date}/*"] {
        assert_eq!(
            Feed { path, source: "ready = '{date}/_SUCCESS'", ..COUNTS }.files(&files).unwrap().rows,
            ["1"]
        );
    }
}

#[test]
fn a_url_is_no_path() {
    for path in
        ["s3://bucket/{date}.csv", "https://files.example/a.csv", "sftp://etl:Secret9@files.example/a.csv"]
    {
        let refusal = Feed { path, ..COUNTS }.files(&[]).err().unwrap();
        assert!(refusal.contains("reads only local files") && !refusal.contains("Secret9"), "{refusal}");
    }
}
