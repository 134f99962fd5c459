//! Tables -> TOML with comments.

use chrono::NaiveDate;

use super::names::literal;
use super::star::{Column, Table};
use crate::import::toml::{key, line, list, quoted};
use crate::model::{ColumnType, folded};

/// MySQL's limits on a row, less room for flatload's own columns: in all, and within a page of InnoDB.
const MAX_ROW: u32 = 65_000;
const MAX_INLINE: u32 = 7900;
/// From this length on, InnoDB can keep a text outside its row's page.
const OUTSIDE: u32 = 64;

pub fn file(tables: &[Table], days: Option<(NaiveDate, NaiveDate)>) -> String {
    let days = match days {
        Some((from, to)) if from < to => format!("--from {from} --to {to}"),
        Some((day, _)) => format!("--date {day}"),
        None => "--date yesterday".into(),
    };
    let start = format!(
        "# A draft from samples. Check each comment, and each type against what other days may bring: once a table is\n\
         # made, only `migrate` alters it. Save this as flatload.toml in the folder where it was drafted, and then:\n\
         #   flatload init\n\
         #   flatload run {days}\n"
    );
    tables.iter().fold(start, |text, own| text + &table(own))
}

fn table(table: &Table) -> String {
    let (title, sample) = (format!("{}.{}", table.kind(), key(&table.name)), &table.sample);
    let is_in_part = (sample.origins.len() as u64) < sample.rows;
    let part =
        if is_in_part { format!(", and the first {} for keys", sample.origins.len()) } else { String::new() };
    let mut text = format!("\n# Rows sampled: {}{part}.\n", sample.rows);
    text.extend(sample.remarks.iter().map(|remark| format!("# {remark}\n")));
    let kinds = fitted(&table.columns);
    if kinds.is_none() {
        text += "# The row is too wide for MySQL: leave out some columns.\n";
    }
    let role = if table.date.is_some() {
        "events of a day; if it lists things"
    } else {
        "a list of things; if it has events"
    };
    let other = if table.date.is_some() { "a dimension" } else { "a fact with a `date`" };
    text += &format!("[{title}]  # {role}, make it {other}\n{}", design(table));
    text += &format!("\n[{title}.source]\n{}", path(table));
    text.extend(sample.settings.iter().map(|(name, value, comment)| line(name, value, comment)));
    text += &format!("\n[{title}.columns]\n");
    for (at, own) in table.columns.iter().enumerate() {
        text += &column(own, kinds.as_ref().map_or(own.guess.kind, |kinds| kinds[at]));
        for lookup in table.lookups.iter().filter(|lookup| lookup.column == at) {
            let (missing, comment) = match lookup.is_complete {
                true => ("", "each sampled value is a member; a row without one will be rejected"),
                false => (", missing = \"unknown\"", "some sampled values may be no members"),
            };
            let value = format!(
                "{{ lookup = {}, on = [{}]{missing} }}",
                quoted(&lookup.dimension),
                quoted(&own.header)
            );
            text += &line(&lookup.name, &value, comment);
        }
    }
    text
}

fn design(table: &Table) -> String {
    let names = |columns: &[usize]| list(columns.iter().map(|&at| &table.columns[at].name));
    let key = match (table.key.is_empty(), table.date) {
        (false, _) => line("key", &names(&table.key), "unique in the sample; is it always?"),
        (true, None) => {
            line("key", &names(&[0]), "NOT UNIQUE in the sample, and no other key was found: choose one")
        }
        (true, Some(_)) => "# No `key` was found, so a row that comes twice loads twice.\n".into(),
    };
    let Some((date, dates)) = table.date else {
        let scd = match table.is_dated() {
            true => {
                line("scd", "2", "keeps history, and closes a member that a day's file lacks; 1 overwrites")
            }
            false => line("scd", "1", "overwrites a changed member; 2 keeps history"),
        };
        return key + &line("surrogate_key", &quoted(&table.surrogate_key), "") + &scd;
    };
    let comment = format!("gives a row its business day; the sample has {} to {}", dates.first, dates.last);
    let mut text = line("date", &quoted(&table.columns[date].name), &comment) + &key;
    if (dates.last - dates.first).num_days() > 92 {
        text += &line("partition", "\"month\"", "the sample spans months; \"day\" suits large days");
    }
    text
}

fn path(table: &Table) -> String {
    let feed = &table.sample.feed;
    let (first, day) = &feed.files[0];
    let (path, comment) = match day {
        Some(_) if table.is_dated() => (feed.template.clone(), "one file a day"),
        Some(_) => (literal(first), "no {date} here, since the rows are not all of the day in the name"),
        None => (feed.template.clone(), "for one file a day, put {date} or {date:%Y%m%d} here"),
    };
    line(
        "path",
        &quoted(&path),
        if path.contains('?') { "`?` matches any character: better rename the file" } else { comment },
    )
}

fn column(column: &Column, kind: ColumnType) -> String {
    let from = Some(column.header.as_str()).filter(|header| folded(header) != column.name);
    let keys = [("from", from), ("date_format", column.guess.dates.and_then(|dates| dates.format()))];
    let more: String =
        keys.iter().filter_map(|(key, value)| Some(format!(", {key} = {}", quoted((*value)?)))).collect();
    let value =
        if more.is_empty() { format!("\"{kind}\"") } else { format!("{{ type = \"{kind}\"{more} }}") };
    let longest = if kind.is_text() { format!("the longest has {}", column.longest) } else { String::new() };
    line(&column.name, &value, column.guess.comment.unwrap_or(&longest))
}

/// The types, with other lengths of text if only those let a row fit MySQL. None if none do.
fn fitted(columns: &[Column]) -> Option<Vec<ColumnType>> {
    let sizings: [fn(u32, u32) -> u32; 3] = [
        |guess, _| guess,
        |guess, _| if guess > 10 { guess.max(OUTSIDE) } else { guess },
        |guess, longest| {
            if longest > 10 { longest.max(OUTSIDE).min(guess.max(OUTSIDE)) } else { longest.max(1) }
        },
    ];
    let sized = |sizing: fn(u32, u32) -> u32| {
        let kind = |column: &Column| match column.guess.kind {
            ColumnType::Varchar(length) => ColumnType::Varchar(sizing(length, column.longest)),
            kind => kind,
        };
        columns.iter().map(kind).collect::<Vec<_>>()
    };
    let bytes = |kind: &ColumnType| match *kind {
        ColumnType::Varchar(length) => (length * 4 + 2, if length < OUTSIDE { length * 4 + 1 } else { 41 }),
        ColumnType::Decimal { .. } => (18, 18),
        _ => (8, 8),
    };
    sizings.into_iter().map(sized).find(|kinds| {
        let (all, inline) = kinds.iter().map(bytes).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        all <= MAX_ROW && inline <= MAX_INLINE
    })
}
