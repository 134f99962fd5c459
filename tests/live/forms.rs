//! One table, saved in every format and form, loads to the same rows.

use chrono::NaiveDate;

use crate::common::writers::{self, Columns, Kind};
use crate::harness::*;

const COLUMNS: Columns = &[
    ("sold_on", Kind::Date),
    ("id", Kind::Int),
    ("name", Kind::Text),
    ("amount", Kind::Decimal(2)),
    ("paid", Kind::Bool),
    ("due", Kind::Date),
];
const ROWS: [[&str; 6]; 3] = [
    [D1, "1", "Café Müller", "1234567.89", "true", "2024-03-25"],
    [D1, "2", "a \"b\", c; <d|e>", "-0.05", "false", "1999-12-31"],
    [D1, "3", "", "", "", ""],
];
const LOADED: [&str; 3] = [
    "D1|1|Café Müller|1234567.89|1|2024-03-25",
    "D1|2|a \"b\", c; <d|e>|-0.05|0|1999-12-31",
    "D1|3|NULL|NULL|NULL|NULL",
];
const WIDTHS: [usize; 6] = [10, 4, 20, 12, 5, 10];

struct Form {
    name: &'static str,
    /// The keys of its source.
    settings: String,
    files: Vec<(String, Vec<u8>)>,
}

fn form(name: &'static str, extension: &str, settings: &str, content: impl Into<Vec<u8>>) -> Form {
    let settings = format!("path = '{name}/{{date}}.{extension}', {settings}");
    Form { name, settings, files: vec![(format!("{name}/{D1}.{extension}"), content.into())] }
}

/// The header and the rows, with each value that is not NULL spelled by `spell`.
fn lines(delimiter: char, spell: impl Fn(Kind, &str) -> String) -> Vec<String> {
    let quoted = |cell: String| match cell.contains([delimiter, '"']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell,
    };
    let line =
        |cells: Vec<String>| cells.into_iter().map(quoted).collect::<Vec<_>>().join(&delimiter.to_string());
    let spelled = |((_, kind), cell): (&(&str, Kind), &str)| {
        if cell.is_empty() { String::new() } else { spell(*kind, cell) }
    };
    let rows = ROWS.map(|row| line(COLUMNS.iter().zip(row).map(spelled).collect()));
    [line(COLUMNS.iter().map(|(name, _)| name.to_string()).collect())].into_iter().chain(rows).collect()
}

fn plain(delimiter: char) -> Vec<String> {
    lines(delimiter, |_, cell| cell.into())
}

fn respelled(wanted: Kind, spell: impl Fn(&str) -> String) -> String {
    lines(';', |kind, cell| if kind == wanted { spell(cell) } else { cell.into() }).join("\n")
}

fn dates(format: &str) -> String {
    respelled(Kind::Date, |day| day.parse::<NaiveDate>().unwrap().format(format).to_string().to_uppercase())
}

fn amounts([large, small]: [&str; 2]) -> String {
    respelled(Kind::Decimal(2), |amount| if amount.starts_with('-') { small } else { large }.into())
}

fn truths([yes, no]: [&str; 2]) -> String {
    respelled(Kind::Bool, |truth| if truth == "true" { yes } else { no }.into())
}

fn padded(cells: [&str; 6], gap: &str) -> String {
    let cells: Vec<_> = cells.iter().zip(WIDTHS).map(|(cell, width)| format!("{cell:width$}")).collect();
    cells.join(gap) + "\n"
}

fn text_forms() -> Vec<Form> {
    let (clean, table) = (plain(',').join("\n") + "\n", plain(','));
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let csv = |name, content: String| form(name, "csv", "", content);
    let names = ["SOLD_ON", "ID", "NAME", "AMOUNT", "PAID", "DUE"];
    let (dashes, fixed) =
        (WIDTHS.map(|width| "-".repeat(width)).join(" "), |gap| ROWS.map(|row| padded(row, gap)).concat());
    vec![
        csv("clean", clean.clone()),
        csv("semicolon", plain(';').join("\n")),
        csv("tab", plain('\t').join("\n")),
        csv("pipe", plain('|').join("\n")),
        csv("crlf", table.join("\r\n")),
        csv("cr", table.join("\r")),
        csv("bom", format!("\u{feff}{clean}")),
        form("utf16le", "csv", "", utf16(u16::to_le_bytes)),
        form("utf16be", "csv", "", utf16(u16::to_be_bytes)),
        form("ansi", "csv", "encoding = 'windows-1252'", encoding_rs::WINDOWS_1252.encode(&clean).0),
        csv("title", format!("Sales, by day\n\n{clean}")),
        csv("blank rows", table.join("\n\n,,,,,\n")),
        csv("header case", clean.replacen(&table[0], &names.join(" , "), 1)),
        csv("decimal comma", amounts(["1234567,89", "-0,05"])),
        csv("german groups", amounts(["1.234.567,89", "0,05-"])),
        csv("english groups", amounts(["1,234,567.89", "(0.05)"])),
        csv("points", dates("%d.%m.%Y")),
        csv("month names", dates("%d-%b-%Y")),
        csv("digits", dates("%Y%m%d")),
        form("month first", "csv", "date_format = '%m/%d/%Y'", dates("%m/%d/%Y")),
        csv("yes and no", truths(["Yes", "n"])),
        csv("one and zero", truths(["1", "0"])),
        form("no header", "csv", "header = false", table[1..].join("\n")),
        form("trailer", "csv", "trailer_lines = 1", format!("{clean}TOTAL,3\n")),
        form("gzip", "csv.gz", "", writers::gzip(clean.as_bytes())),
        form("zstd", "csv.zst", "", writers::zstd(clean.as_bytes())),
        form(
            "fixed",
            "txt",
            "widths = { sold_on = 10, id = 4, name = 20, amount = 12, paid = 5, due = 10 }",
            fixed(""),
        ),
        form(
            "spool",
            "lst",
            "",
            format!(
                "SQL> select * from sales;\n\n{}{dashes}\n{}\n3 rows selected.\n",
                padded(names, " "),
                fixed(" ")
            ),
        ),
        Form {
            name: "wildcard",
            settings: "path = 'wildcard/{date}_*.csv'".into(),
            files: (1..=3)
                .map(|row| {
                    (format!("wildcard/{D1}_{row}.csv"), format!("{}\n{}", table[0], table[row]).into())
                })
                .collect(),
        },
    ]
}

fn other_forms() -> Vec<Form> {
    let rows = &ROWS.map(Vec::from);
    vec![
        form("parquet", "parquet", "", writers::parquet(COLUMNS, rows)),
        form("json lines", "jsonl", "", writers::json_lines(COLUMNS, rows)),
        form("packed json", "jsonl.zst", "", writers::zstd(&writers::json_lines(COLUMNS, rows))),
        form("excel", "xlsx", "", writers::xlsx(COLUMNS, rows)),
        form("xml", "xml", "", writers::xml(COLUMNS, rows)),
        form("dbf", "dbf", "", writers::dbf(COLUMNS, rows)),
    ]
}

fn fact(name: &str, source: &str) -> String {
    format!(
        "[fact.{name}]
         source = {{ {source} }}
         date = 'sold_on'
         key = ['id']
         columns = {{ sold_on = 'date', id = 'int', name = 'varchar(20)', amount = 'decimal(12,2)', paid = 'bool', due = 'date' }}\n"
    )
}

#[test]
fn every_form_loads_the_same_rows() {
    let mut forms: Vec<_> = text_forms().into_iter().chain(other_forms()).collect();
    let origin = fact("origin", &forms[0].settings);
    forms.push(Form { name: "query", settings: "query = 'select * from origin'".into(), files: Vec::new() });
    on_each_back_end(&(origin.clone() + &fact("sales", "path = 'none.csv'")), |w| {
        forms.iter().flat_map(|form| &form.files).for_each(|(name, content)| w.write_bytes(name, content));
        w.does("run --date D1 --only origin");
        for Form { name, settings, .. } in &forms {
            eprintln!("{name}");
            w.execute("delete from sales");
            w.write("flatload.toml", &(origin.clone() + &fact("sales", settings)));
            // The forms differ in their files and their line ends, which would look like a broken delivery.
            w.does("run --date D1 --only sales --allow-empty --ignore-bounds").counts("sales", [3, 0, 0]);
            w.has("select sold_on, id, name, amount, paid, due from sales", &LOADED);
        }
    });
}
