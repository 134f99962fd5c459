//! The hour that Berlin's clocks repeat on 2024-10-27: from 00:00 UTC they show 02:00, and from 01:00 UTC again.

use super::feed::{FEED, Feed};

const TURN: Feed = Feed { day: "2024-10-27", ..FEED };

/// Lines of the day, with `T` for its date before a time.
fn file(header: &str, rows: &[&str]) -> String {
    rows.iter()
        .fold(format!("day,{header}\n"), |text, row| format!("{text}D,{}\n", row.replace('T', "2024-10-27T")))
}

#[test]
fn order_by_picks_the_latest_instant() {
    let times = [
        "T01:59:59",
        "T00:10:00Z",
        "T02:50:00+02:00",
        "T01:00:00Z",
        "T02:10:00+01:00",
        "T01:59:59Z",
        "T03:00:00",
    ];
    for order_by in ["{ from = 'at', type = 'timestamp' }", "'latest'"] {
        let table = &format!("key = 'id'\norder_by = {order_by}");
        let columns = "id = 'int', city = 'varchar(9)', at = { type = 'timestamp', store = false }, \
                       latest = { type = 'timestamp', value = 'coalesce(null, at)', store = false }";
        for (at, earlier) in times.iter().enumerate() {
            for later in &times[at + 1..] {
                let text = file("id,city,at", &[&format!("1,new,{later}"), &format!("1,old,{earlier}")]);
                Feed { table, columns, ..TURN }.gives(&text, &["1|new"]);
            }
        }
    }
}

#[test]
fn an_instant_of_either_pass_outranks_nothing() {
    let feed = Feed { table: "key = 'id'\norder_by = 'at'", columns: "id = 'int', at = 'timestamp'", ..TURN };
    feed.gives(&file("id,at", &["1,T02:10:00 Europe/Berlin"]), &["1|2024-10-27 02:10:00"]);
    feed.rejects(
        &file("id,at", &["1,T02:10:00 Europe/Berlin", "1,T02:50:00 Europe/Berlin"]),
        "`order_by` does not tell",
    );
}

#[test]
fn formulas_compare_and_subtract_instants() {
    let feed = Feed {
        table: "checks = [{ rule = 'a < b' }]",
        columns: "minutes = { type = 'int', value = 'round((b - a) * 1440)' }, \
                  a = { type = 'timestamp', store = false }, b = { type = 'timestamp', store = false }",
        ..TURN
    };
    feed.gives(&file("a,b", &["T00:50:00Z,T01:10:00Z", "T01:10:00Z,T02:10:00Z"]), &["20", "60"]);
    feed.rejects(&file("a,b", &["T01:10:00Z,T00:50:00Z"]), "fails the check");
}

#[test]
fn two_instants_that_a_key_cannot_tell_apart_are_never_taken_for_one() {
    let text = file("meter,at,kwh", &["1,T00:00:00Z,5", "1,T01:00:00Z,7"]);
    let columns = "meter = 'int', at = 'timestamp', kwh = 'int'";
    for table in ["key = ['meter', 'at']", "key = ['meter', 'at']\norder_by = 'kwh'"] {
        Feed { table, columns, ..TURN }.rejects(&text, "the hour that the clocks of Europe/Berlin repeat");
    }
    let columns = &format!("{columns}, sent = {{ type = 'varchar(30)', from = 'at' }}");
    assert_eq!(Feed { table: "key = ['meter', 'sent']", columns, ..TURN }.read(&text).unwrap().len(), 2);
}

#[test]
fn an_open_end_that_leaves_the_calendar_names_the_zone_and_a_remedy() {
    let feed = Feed { columns: "until = 'timestamp'", ..FEED };
    let text = "day,until\nD,9999-12-31 23:59:59Z\n";
    feed.rejects(text, "in the `timezone` Europe/Berlin");
    Feed { source: "null = ['9999-12-31 23:59:59Z']", ..feed }.gives(text, &["NULL"]);
}
