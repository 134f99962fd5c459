//! Writes the drafted tables as a warehouse file, with a comment on each guess.

use chrono::NaiveDate;

use super::sample::Aside;
use super::setting::{Choices, Setting};
use super::table::{BusinessDate, Column, Table};
use crate::model::{ColumnType, folded};
use crate::tools::import::toml::{File, Lines, comment, inline, line, list, quoted};

/// MySQL allows a row this many bytes, less some room for flatload's own columns.
const MAX_ROW: u32 = 65_000;
/// InnoDB allows a row this many bytes within its page, less the same room.
const MAX_INLINE: u32 = 7900;
/// From this length on, InnoDB can keep a text outside its row's page.
const OUTSIDE: u32 = 64;

pub fn file(tables: &[Table], days: Option<(NaiveDate, NaiveDate)>, choices: &mut Choices) -> String {
    let days = match days {
        Some((from, to)) if from < to => format!("--from {from} --to {to}"),
        Some((day, _)) => format!("--date {day}"),
        None => "--date yesterday".into(),
    };
    let mut file = File::default();
    file.comment("A draft from samples. Check each comment, and each type against what other days may bring: once a table is");
    file.comment("made, only `migrate` alters it. Save this as flatload.toml in the folder where it was drafted, and then:");
    file.comment("  flatload init");
    file.comment(&format!("  flatload run {days}"));
    for table in tables {
        add_table(&mut file, table, choices);
    }
    file.to_string()
}

fn add_table(file: &mut File, table: &Table, choices: &mut Choices) {
    let sample = &table.sample;
    file.blank_line();
    if (sample.origins.len() as u64) < sample.rows {
        file.comment(&format!(
            "Rows sampled: {}, and the first {} for keys.",
            sample.rows,
            sample.origins.len()
        ));
    } else {
        file.comment(&format!("Rows sampled: {}.", sample.rows));
    }
    sample.remarks.iter().for_each(|remark| file.comment(remark));
    let kinds = fitted(&table.columns).unwrap_or_else(|| {
        file.comment("The row is too wide for MySQL: leave out some columns.");
        table.columns.iter().map(|column| column.guess.kind).collect()
    });
    let role = if table.date.is_some() {
        "events of a day; if it lists things, make it a dimension"
    } else {
        "a list of things; if it has events, make it a fact with a `date`"
    };
    file.table(&[table.kind(), &table.name], role, &design(table, choices));

    let mut source = Lines::default();
    for setting in [path(table)].iter().chain(&sample.settings).chain(&filter(table)) {
        source += &choices.line(&table.name, setting);
    }
    file.blank_line();
    file.table(&[table.kind(), &table.name, "source"], "", &source);
    file.blank_line();
    file.table(&[table.kind(), &table.name, "columns"], "", &columns(table, &kinds, choices));
}

/// Returns the keys that stand directly in the table's section.
fn design(table: &Table, choices: &mut Choices) -> Lines {
    let key = key(table, choices);
    match &table.date {
        None => {
            let scd = if table.lag().is_some() {
                line(
                    "scd",
                    &2.into(),
                    "keeps history, and closes a member that a day's file lacks; 1 overwrites",
                )
            } else {
                line("scd", &1.into(), "overwrites a changed member; 2 keeps history")
            };
            Lines::from_iter([key, line("surrogate_key", &quoted(&table.surrogate_key), ""), scd])
        }
        Some(BusinessDate::OfFile(name)) => {
            Lines::from_iter([line("date", &quoted(name), "the rows have no day of their own"), key])
        }
        Some(BusinessDate::Column(position, dates)) => {
            let remark =
                format!("gives a row its business day; the sample has {} to {}", dates.first, dates.last);
            let mut lines = line("date", &quoted(&table.columns[*position].name), &remark);
            lines += &key;
            if (dates.last - dates.first).num_days() > 92 {
                lines +=
                    &line("partition", &quoted("month"), "the sample spans months; \"day\" suits large days");
            }
            lines
        }
    }
}

fn key(table: &Table, choices: &mut Choices) -> Lines {
    if !table.key.is_empty() {
        let names = list(table.key.iter().map(|&at| &table.columns[at].name));
        return line("key", &names, "unique in the sample; is it always?");
    }
    if table.date.is_some() {
        return comment("No `key` was found, so a row that comes twice loads twice.");
    }
    let may_be_key = |column: &&Column| column.first_file == 0 && column.guess.kind != ColumnType::LongText;
    let likeliest = table.columns.iter().find(may_be_key).unwrap_or(&table.columns[0]);
    let keys = vec![likeliest.name.clone(), "a list of other columns".into()];
    let question = "no key is unique in the sample: what tells its members apart?";
    choices.line(&table.name, &Setting::one_of("key", keys, question))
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

/// Leaves out the lines that read like rows and are none. A total of that kind cannot be declared a trailer, since that
/// could hide a file that was cut short.
fn filter(table: &Table) -> Option<Setting> {
    let mut asides = Vec::new();
    if let Some(subheader) = &table.sample.subheader {
        asides.push((&table.subheader_column, subheader));
    }
    if let Some(total) = &table.sample.total
        && let Some(column) =
            table.columns.iter().find(|column| column.header == total.header && column.guess.kind.is_text())
    {
        asides.push((&column.name, total));
    }
    if asides.is_empty() {
        return None;
    }
    let rules = asides
        .iter()
        .map(|(name, aside)| format!("coalesce(\"{name}\" <> '{}', true)", aside.label.replace('\'', "''")));
    let filter = rules.collect::<Vec<_>>().join(" and ");
    if asides.iter().all(|(_, aside)| aside.is_sure) {
        Some(Setting::text(
            "filter",
            &filter,
            "leaves out a line that is no row, such as of units or of sums",
        ))
    } else {
        let question = "is that line a row, or a total or a remark?";
        Some(Setting::one_of("filter", vec![filter, "no filter".into()], question))
    }
}

/// `kinds` has the type of each of the table's columns.
fn columns(table: &Table, kinds: &[ColumnType], choices: &mut Choices) -> Lines {
    let mut lines = Lines::default();
    if let Some(BusinessDate::OfFile(name)) = &table.date {
        lines += &line(name, &quoted("date"), "");
    }
    if let Some(Aside { header, .. }) = &table.sample.subheader {
        let value = inline([("type", quoted("text")), ("from", quoted(header)), ("store", false.into())]);
        lines += &line(&table.subheader_column, &value, "only for the `filter`");
    }
    for (at, drafted) in table.columns.iter().enumerate() {
        lines += &column(table, drafted, kinds[at], choices);
        // A lookup follows the last of the columns that it goes by.
        for lookup in table.lookups.iter().filter(|lookup| lookup.columns.iter().max() == Some(&at)) {
            let on = list(lookup.columns.iter().map(|at| &table.columns[*at].header));
            let mut entries = vec![("lookup", quoted(&lookup.dimension)), ("on", on)];
            let remark = if lookup.is_complete {
                "each sampled value is a member; a row without one will be rejected"
            } else {
                entries.push(("missing", quoted("unknown")));
                "some sampled values may be no members"
            };
            lines += &line(&lookup.name, &inline(entries), remark);
        }
    }
    lines
}

fn column(table: &Table, column: &Column, kind: ColumnType, choices: &mut Choices) -> Lines {
    let mut settings = Vec::new();
    if folded(&column.header) != column.name {
        settings.push(Setting::text("from", &column.header, ""));
    }
    if column.first_file > 0
        && let Some(day_in_name) = table.sample.feed.files[column.first_file].day
    {
        let day = table.days().map_or(day_in_name, |days| days[column.first_file]);
        settings.push(Setting::text("since", &day.to_string(), "the earlier files lack it"));
    }
    settings.extend(column.guess.settings.iter().cloned());

    let kind_name = quoted(&kind.to_string());
    let value = if settings.is_empty() {
        kind_name
    } else {
        let owner = format!("{}.{}", table.name, column.name);
        let entries = settings.iter().map(|setting| (setting.key, choices.value(&owner, setting)));
        inline([("type", kind_name)].into_iter().chain(entries))
    };
    // The line has room for one remark, and that of its last setting matters most.
    let of_setting = settings.iter().map(|setting| setting.comment).rfind(|remark| !remark.is_empty());
    let longest = if kind.is_text() { format!("the longest has {}", column.longest) } else { String::new() };
    line(&column.name, &value, of_setting.or(column.guess.comment).unwrap_or(&longest))
}

/// Returns the columns' types, with other lengths of text where only those let a row fit MySQL. It returns `None` if
/// no lengths do.
fn fitted(columns: &[Column]) -> Option<Vec<ColumnType>> {
    // Each gives a length from the guessed one and that of the longest sample. They are tried in this order.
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
    sizings.into_iter().map(sized).find(|kinds| row_fits(kinds))
}

fn row_fits(kinds: &[ColumnType]) -> bool {
    let mut in_row = 0;
    let mut in_page = 0;
    for kind in kinds {
        let (bytes, bytes_in_page) = match *kind {
            ColumnType::Varchar(length) if length < OUTSIDE => (length * 4 + 2, length * 4 + 1),
            ColumnType::Varchar(length) => (length * 4 + 2, 41),
            ColumnType::LongText => (12, 41),
            ColumnType::Decimal { .. } => (18, 18),
            _ => (8, 8),
        };
        in_row += bytes;
        in_page += bytes_in_page;
    }
    in_row <= MAX_ROW && in_page <= MAX_INLINE
}
