//! Tables -> TOML with comments.

use chrono::NaiveDate;

use super::sample::Aside;
use super::setting::{Choices, Setting};
use super::table::{BusinessDate, Column, Table};
use crate::model::{ColumnType, folded};
use crate::tools::import::toml::{comment, key, line, list, quoted};

/// MySQL's limits on a row, less room for flatload's own columns: in all, and within a page of InnoDB.
const MAX_ROW: u32 = 65_000;
const MAX_INLINE: u32 = 7900;
/// From this length on, InnoDB can keep a text outside its row's page.
const OUTSIDE: u32 = 64;

pub fn file(tables: &[Table], days: Option<(NaiveDate, NaiveDate)>, choices: &mut Choices) -> String {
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
    tables.iter().fold(start, |text, own| text + &table(own, choices))
}

fn table(table: &Table, choices: &mut Choices) -> String {
    let (title, sample) = (format!("{}.{}", table.kind(), key(&table.name)), &table.sample);
    let is_in_part = (sample.origins.len() as u64) < sample.rows;
    let part =
        if is_in_part { format!(", and the first {} for keys", sample.origins.len()) } else { String::new() };
    let mut text = format!("\n# Rows sampled: {}{part}.\n", sample.rows);
    text.extend(sample.remarks.iter().map(|remark| comment(remark)));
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
    text += &format!("[{title}]  # {role}, make it {other}\n{}", design(table, choices));
    text += &format!("\n[{title}.source]\n");
    for setting in [path(table)].iter().chain(&sample.settings).chain(&filter(table)) {
        text += &line(setting.key, &choices.value(&table.name, setting), setting.comment);
    }
    text += &format!("\n[{title}.columns]\n");
    if let Some(BusinessDate::OfFile(name)) = &table.date {
        text += &line(name, "\"date\"", "");
    }
    if let Some(Aside { header, .. }) = &sample.subheader {
        let value = format!("{{ type = \"text\", from = {}, store = false }}", quoted(header));
        text += &line(&table.subheader_column, &value, "only for the `filter`");
    }
    for (at, own) in table.columns.iter().enumerate() {
        text += &column(table, own, kinds.as_ref().map_or(own.guess.kind, |kinds| kinds[at]), choices);
        for lookup in table.lookups.iter().filter(|lookup| lookup.columns.iter().max() == Some(&at)) {
            let (missing, comment) = match lookup.is_complete {
                true => ("", "each sampled value is a member; a row without one will be rejected"),
                false => (", missing = \"unknown\"", "some sampled values may be no members"),
            };
            let on = list(lookup.columns.iter().map(|at| &table.columns[*at].header));
            let value = format!("{{ lookup = {}, on = {on}{missing} }}", quoted(&lookup.dimension));
            text += &line(&lookup.name, &value, comment);
        }
    }
    text
}

fn design(table: &Table, choices: &mut Choices) -> String {
    let names = |columns: &[usize]| list(columns.iter().map(|&at| &table.columns[at].name));
    let key = match (table.key.is_empty(), &table.date) {
        (false, _) => line("key", &names(&table.key), "unique in the sample; is it always?"),
        (true, None) => {
            let first = table
                .columns
                .iter()
                .find(|own| own.first_file == 0 && own.guess.kind != ColumnType::LongText);
            let keys =
                vec![first.unwrap_or(&table.columns[0]).name.clone(), "a list of other columns".into()];
            let setting =
                Setting::one_of("key", keys, "no key is unique in the sample: what tells its members apart?");
            line("key", &choices.value(&table.name, &setting), setting.comment)
        }
        (true, Some(_)) => "# No `key` was found, so a row that comes twice loads twice.\n".into(),
    };
    let (date, dates) = match &table.date {
        Some(BusinessDate::Column(date, dates)) => (&table.columns[*date].name, dates),
        Some(BusinessDate::OfFile(name)) => {
            return line("date", &quoted(name), "the rows have no day of their own") + &key;
        }
        None => {
            let scd = match table.lag() {
                Some(_) => line(
                    "scd",
                    "2",
                    "keeps history, and closes a member that a day's file lacks; 1 overwrites",
                ),
                None => line("scd", "1", "overwrites a changed member; 2 keeps history"),
            };
            return key + &line("surrogate_key", &quoted(&table.surrogate_key), "") + &scd;
        }
    };
    let comment = format!("gives a row its business day; the sample has {} to {}", dates.first, dates.last);
    let mut text = line("date", &quoted(date), &comment) + &key;
    if (dates.last - dates.first).num_days() > 92 {
        text += &line("partition", "\"month\"", "the sample spans months; \"day\" suits large days");
    }
    text
}

fn path(table: &Table) -> Setting {
    let feed = &table.sample.feed;
    let (path, comment) = match table.lag() {
        Some(lag) if feed.is_in_doubt() => {
            return Setting::one_of(
                "path",
                feed.templates(lag),
                "in which order do the files' names have the day and the month?",
            );
        }
        Some(0) => (feed.templates(0).remove(0), "one file a day"),
        Some(lag) => {
            (feed.templates(lag).remove(0), "one file a day, whose name has another day than its rows")
        }
        None if feed.is_dated() => {
            (feed.undated_path(), "no {date} here, since the rows are not all of the day in the name")
        }
        None => (feed.undated_path(), "for one file a day, put {date} or {date:%Y%m%d} here"),
    };
    let is_inexact = feed.templates(0)[0].contains('?');
    Setting::text(
        "path",
        &path,
        if is_inexact { "`?` matches any character: better rename the file" } else { comment },
    )
}

/// A total that reads like a row cannot be a trailer, since that could hide a file that was cut short.
fn filter(table: &Table) -> Option<Setting> {
    let total = table.sample.total.as_ref().and_then(|aside| {
        let column =
            table.columns.iter().find(|own| own.header == aside.header && own.guess.kind.is_text())?;
        Some((&column.name, aside))
    });
    let asides: Vec<_> =
        table.sample.subheader.iter().map(|aside| (&table.subheader_column, aside)).chain(total).collect();
    let rules = asides
        .iter()
        .map(|(name, aside)| format!("coalesce(\"{name}\" <> '{}', true)", aside.label.replace('\'', "''")));
    let filter = Some(rules.collect::<Vec<_>>().join(" and ")).filter(|filter| !filter.is_empty())?;
    Some(match asides.iter().all(|(_, aside)| aside.is_sure) {
        true => {
            Setting::text("filter", &filter, "leaves out a line that is no row, such as of units or of sums")
        }
        false => Setting::one_of(
            "filter",
            vec![filter, "no filter".into()],
            "is that line a row, or a total or a remark?",
        ),
    })
}

fn column(table: &Table, column: &Column, kind: ColumnType, choices: &mut Choices) -> String {
    let from = (folded(&column.header) != column.name).then(|| Setting::text("from", &column.header, ""));
    let first_day = table.sample.feed.files[column.first_file].day.filter(|_| column.first_file > 0);
    let since = first_day.map(|day| {
        let day = table.days().map_or(day, |days| days[column.first_file]);
        Setting::text("since", &day.to_string(), "the earlier files lack it")
    });
    let (owner, mut more, mut remark) = (format!("{}.{}", table.name, column.name), String::new(), None);
    for setting in from.iter().chain(&since).chain(&column.guess.settings) {
        more += &format!(", {} = {}", setting.key, choices.value(&owner, setting));
        remark = Some(setting.comment).filter(|own| !own.is_empty()).or(remark);
    }
    let value =
        if more.is_empty() { format!("\"{kind}\"") } else { format!("{{ type = \"{kind}\"{more} }}") };
    let longest = if kind.is_text() { format!("the longest has {}", column.longest) } else { String::new() };
    line(&column.name, &value, remark.or(column.guess.comment).unwrap_or(&longest))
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
        ColumnType::LongText => (12, 41),
        ColumnType::Decimal { .. } => (18, 18),
        _ => (8, 8),
    };
    sizings.into_iter().map(sized).find(|kinds| {
        let (all, inline) = kinds.iter().map(bytes).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        all <= MAX_ROW && inline <= MAX_INLINE
    })
}
