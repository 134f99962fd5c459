//! The properties of delimited records, fixed columns and spools.

use std::ops::Range;

use super::Draw;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{Files, Format, Input, Supply, Wanted};
use crate::source::parsers::{Ask, Cells, FLAW, Header, Records, Sink, read_text};

type Table = Vec<Vec<String>>;

const NOISE: [&str; 22] = [
    "c0",
    "c1",
    "a",
    "1",
    "é",
    " ",
    "   ",
    ",",
    ";",
    "\t",
    "\"",
    "\n",
    "\n",
    "\r",
    "\n\n",
    "---",
    "\x0c",
    "\x1f",
    "\nSQL> ",
    "\n1 row selected.\n",
    "\nc0  c1\n--- ---\n",
    "\nc0  ,c1\n",
];

#[derive(Default)]
struct Found {
    header: Header,
    line: u64,
    rows: Table,
}

impl Sink for Found {
    fn start(&mut self, header: Header) -> Result<()> {
        assert!(header.positions.iter().flatten().all(|at| *at < header.names.len()));
        self.line = header.line;
        self.header = header;
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        assert!(line > std::mem::replace(&mut self.line, line));
        self.rows.push(Cells::of(record, self.header.delimiter).iter().map(str::to_owned).collect());
        Ok(())
    }
}

fn read(text: &str, files: &Files, wanted: &[&str]) -> Result<Table> {
    let input = &Input::new(Supply::Files(Files::default()));
    let mut found = Found::default();
    let ask = Ask {
        input,
        wanted: &Wanted::all(wanted.iter().copied()),
        name: "it",
        interrupt: &Interrupt::default(),
    };
    read_text(&mut text.as_bytes(), files, ask, &mut found).map(|()| found.rows)
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("c{number}")).collect()
}

fn is_flawed(row: &[String]) -> bool {
    row.last().is_some_and(|cell| cell.starts_with(FLAW))
}

pub fn records(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    let delimiter = draw.pick(b",;\t|");
    let noise = draw.noise(&NOISE, 30);
    agrees_with_the_csv_crate(&noise, delimiter);
    let header = draw.flag().then(|| names(2));
    let skip_lines = draw.below(2) as u32;
    let trailer_lines = draw.below(2) as u32;
    let files = Files { header, skip_lines, trailer_lines, ..Files::default() };
    drop(read(&noise, &files, draw.pick(&[&[][..], &["c0"], &["c1", "c0"]])));

    let columns = 2 + draw.below(3);
    let end = draw.pick(&["\n", "\r\n", "\r"]);
    let cell = |draw: &mut Draw| draw.text(&["a", "é", " ", "\"", ",", ";", "\t", "|", "\r", "\n"], 5);
    let mut rows: Table = (0..draw.below(6)).map(|_| (0..columns).map(|_| cell(draw)).collect()).collect();
    let mut text = draw.pick(&["", "\u{feff}", "\"A title\n\n"]).to_owned();
    for row in [names(columns)].iter().chain(&rows) {
        let cells = row.iter().map(|cell| {
            if cell.starts_with('"') || cell.contains([delimiter.into(), '\r', '\n']) || draw.flag() {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.clone()
            }
        });
        text += &(cells.collect::<Vec<_>>().join(&char::from(delimiter).to_string()) + end);
    }
    rows.retain(|row| !row.concat().trim().is_empty());
    assert_eq!(read(&text, &Files::default(), &["c1", "c0"]).unwrap(), rows, "{text:?}");
}

/// The comparison ends at the first quote that our reader objects to and the crate forgives, or whose padding it keeps.
fn agrees_with_the_csv_crate(text: &str, delimiter: u8) {
    let has_padded_quote = |record: &str| record.contains("\" ") || record.contains("\"\t");
    let mut builder = csv::ReaderBuilder::new();
    let theirs = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut theirs = theirs.into_records();
    let mut ours = Records::new(text.as_bytes(), encoding_rs::UTF_8);
    loop {
        match ours.next(Some(delimiter)).map(|next| next.map(|record| record.text)) {
            Ok(Some("")) => {}
            Ok(Some(record))
                if Cells::of(record, delimiter).misquoted.is_none() && !has_padded_quote(record) =>
            {
                assert!(Cells::of(record, delimiter).iter().eq(&theirs.next().unwrap().unwrap()), "{text:?}");
            }
            Ok(None) => return assert!(theirs.next().is_none(), "{text:?}"),
            _ => return,
        }
    }
}

pub fn fixed_width(bytes: &[u8]) {
    let draw = &mut Draw(bytes);
    let widths: Vec<_> = (0..2 + draw.below(3)).map(|_| 3 + draw.below(12)).collect();
    let fixed = |gap| Files {
        format: Format::Fixed { places: places(&widths, gap) },
        header: Some(names(widths.len())),
        ..Files::default()
    };
    let noise = draw.noise(&NOISE, 20);
    drop(read(&noise, &fixed(1), &["c0"]));
    let line = format!("x{}x", noise.replace(['\r', '\n'], ""));
    if let Ok([row]) = read(&line, &fixed(0), &["c0"]).as_deref() {
        let kept = row[..widths.len()].concat();
        assert_eq!(kept.replace([' ', '\t'], ""), line.replace([' ', '\t'], ""));
        assert_eq!(
            is_flawed(row),
            line.contains('\t') || line.chars().count() > widths.iter().sum(),
            "{line:?}"
        );
    }

    let cell = |draw: &mut Draw, width: usize, letters| draw.text(letters, width).trim().to_owned();
    let mut rows = Table::new();
    for _ in 0..1 + draw.below(5) {
        let letters = &["a", "7", " ", "\"", ",", "é", "東"][..draw.pick(&[5, 7])];
        rows.push(widths.iter().map(|width| cell(draw, *width, letters)).collect());
    }
    rows.retain(|row| !row.concat().is_empty());
    let gap = draw.pick(&[" ", ",", " | "]);
    let is_trimmed = draw.flag();
    // Each bit says whether one column is aligned to the right.
    let to_the_right = draw.byte();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).enumerate().map(|(at, (cell, &width))| match to_the_right >> at & 1 {
                0 => format!("{cell:width$}"),
                _ => format!("{cell:>width$}"),
            });
        let line = cells.collect::<Vec<_>>().join(gap);
        (if is_trimmed { line.trim_end().to_owned() } else { line }) + "\n"
    };
    let body: String = rows.iter().map(line).collect();
    match read(&body, &fixed(gap.len()), &["c0"]) {
        // Trimmed lines can happen to have the same number of bytes.
        Err(error) => assert!(is_trimmed && error.to_string().contains("number of bytes"), "{error}\n{body}"),
        Ok(found) => assert_eq!(found, rows, "{body}"),
    }

    let dashes = widths.iter().map(|width| "-".repeat(*width)).collect();
    let spool =
        format!("\n{}{}{body}\n{} rows selected.\n", line(&names(widths.len())), line(&dashes), rows.len());
    let has_tabs = draw.flag();
    let spool = if has_tabs { spool.split_inclusive('\n').map(with_tabs).collect() } else { spool };
    let found =
        read(&spool, &Files::default(), &["c0", "c1"]).unwrap_or_else(|error| panic!("{error}\n{spool}"));
    assert_eq!(found.len(), rows.len(), "{spool}");
    for (found, row) in found.iter().zip(&rows) {
        let may_be_doubted = (has_tabs || !spool.is_ascii()) && row.iter().any(|cell| cell.contains("  "));
        assert!(found == row || may_be_doubted && is_flawed(found), "{found:?}\n{spool}");
    }
}

fn places(widths: &[usize], gap: usize) -> Vec<Range<usize>> {
    let ends = widths.iter().scan(0, |start, width| Some(std::mem::replace(start, *start + width + gap)));
    ends.zip(widths).map(|(start, width)| start..start + width).collect()
}

/// Puts a tab in place of the spaces before each tab stop, as SQL*Plus does with SET TAB ON.
fn with_tabs(line: &str) -> String {
    let letters: Vec<_> = line.chars().collect();
    let stretches = letters.chunks(8).map(String::from_iter);
    stretches
        .map(|text| if text.ends_with("  ") { format!("{}\t", text.trim_end_matches(' ')) } else { text })
        .collect()
}
