//! Excel: the one sheet that has the columns, below whatever title it has.

mod archive;
mod book;
mod cell;
mod number_format;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fs::File;

use self::book::{Book, Row};
use self::cell::Cell;
use super::typed::{Values, choose};
use crate::error::Result;
use crate::model::{Files, Size, folded};
use crate::source::formats::heading::{self, Line, Start};
use crate::source::header::Header;
use crate::source::sink::{Ask, Sink};

/// How far down a title may push the header, as in text.
const MAX_TITLE: usize = 100;

/// The row of a sheet that is the nearest to a header.
struct Top {
    sheet: String,
    /// The row's number, or 0 where the source's `header` gives the names.
    line: u64,
    names: Vec<String>,
    /// How many wanted columns the row has. If none are wanted, all its columns count.
    score: usize,
    is_whole: bool,
    /// The guess at where the table starts, which is made where no column was asked for.
    guess: Start,
}

pub fn read(
    file: File,
    length: u64,
    files: &Files,
    sheet: Option<&str>,
    ask: Ask,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut book = Book::open(file, length, ask)?;
    let Some(Top { sheet, line, names, guess: Start { is_row, is_in_doubt, .. }, .. }) =
        pick(&mut book, files, sheet, ask)?
    else {
        return Ok(());
    };
    // The draft needs the width of such a table, and no names.
    let names = if is_row { (1..=names.len()).map(|number| number.to_string()).collect() } else { names };
    let is_named: Vec<_> = names.iter().map(|name| !name.is_empty()).collect();
    let (header, chosen) = choose(names, ask.wanted).map_err(|problem| match line {
        0 => ask.refuse(problem.about("by its `header`")),
        _ => ask.refuse(problem.about(format_args!("(sheet `{sheet}`, row {line})"))),
    })?;
    sink.start(Header { line, is_row, is_in_doubt, ..header })?;
    let mut values = Values::new(ask);
    let mut held = VecDeque::new();
    let trailer = files.trailer_lines as usize;
    book.each_row(&sheet, ask, |number, row| {
        if number <= line.max(files.skip_lines.into()) {
            return Ok(true);
        }
        values.clear();
        for column in &chosen {
            match row.binary_search_by_key(column, |(at, _)| *at) {
                Ok(found) => row[found].1.push(&mut values),
                Err(_) => values.null(),
            }
        }
        // A remark beside the table is no row.
        let is_in_table = row.iter().any(|(at, cell)| is_named.get(*at) == Some(&true) && !cell.is_blank());
        let is_unnamed = |(at, cell): &&(usize, Cell)| is_named.get(*at) == Some(&false) && !cell.is_blank();
        if is_in_table && line > 0 {
            row.iter().filter(is_unnamed).for_each(|(at, _)| sink.unnamed(*at));
        }
        let record = values.record(number).map_err(|problem| ask.refuse(problem))?;
        held.push_back(is_in_table.then(|| (number, record.to_owned())));
        if held.len() > trailer
            && let Some(Some((number, record))) = held.pop_front()
        {
            sink.add(number, &record)?;
        }
        Ok(true)
    })?;
    if held.len() < trailer {
        return Err(ask.refuse(format!("ends before its trailer (`trailer_lines` is {trailer})")));
    }
    match held.into_iter().flatten().find(|(_, record)| sink.is_row(record, false)) {
        Some((number, _)) => Err(ask
            .refuse(format!("line {number} looks like a row, but `trailer_lines` is {trailer}"))
            .with_remedy("if its trailer does look like that, leave it out with a `filter` instead")),
        None => Ok(()),
    }
}

/// Estimates the workbook's size from the lengths of its parts alone, erring on the large side.
pub fn size(file: File, length: u64) -> Size {
    let unpacked = zip::ZipArchive::new(file).ok().map(|mut archive| {
        let places = 0..archive.len();
        let part = |at| archive.by_index_raw(at).map_or(0, |part| part.size().min(u32::MAX.into()));
        places.map(part).sum::<u64>()
    });
    match unpacked {
        Some(xml) => Size { rows: xml / 100, bytes: xml / 3 },
        None => Size { rows: length / 40, bytes: length },
    }
}

/// Finds the sheet to read, and its header. Returns `None` if there is nothing in the workbook.
fn pick(book: &mut Book, files: &Files, sheet: Option<&str>, ask: Ask) -> Result<Option<Top>> {
    let all = book.sheets();
    let mut tops = Vec::new();
    let is_meant = |name: &&String| sheet.is_none_or(|sheet| folded(sheet) == folded(name));
    // An exact match wins, since two names may differ only in their spaces.
    let exact = all.iter().find(|name| Some(name.as_str()) == sheet);
    let meant: Vec<_> = exact.map_or_else(|| all.iter().filter(is_meant).collect(), |exact| vec![exact]);
    if let Some(sheet) = sheet
        && meant.is_empty()
    {
        return Err(ask
            .refuse(format!("has no sheet `{sheet}`"))
            .with_remedy(format!("set the source's `sheet` to one of {}", list(&all))));
    }
    for sheet in meant {
        tops.extend(top(book, sheet, files, ask)?);
    }
    let fitting = tops.iter().filter(|top| top.is_whole);
    let fitting: Vec<_> = fitting.map(|top| top.sheet.clone()).collect();
    if fitting.len() > 1 && !ask.wanted.is_empty() {
        return Err(ask
            .refuse(format!("has such rows on the sheets {}", list(&fitting)))
            .with_remedy("name one in the source's `sheet`"));
    }
    Ok(tops.into_iter().rev().max_by_key(|top| (top.is_whole, top.score)))
}

fn top(book: &mut Book, sheet: &str, files: &Files, ask: Ask) -> Result<Option<Top>> {
    let top = |line, names, score, is_whole| Top {
        sheet: sheet.to_owned(),
        line,
        names,
        score,
        is_whole,
        guess: Start::default(),
    };
    let mut best = None::<Top>;
    let mut lines = Vec::new();
    let mut rows = 0;
    book.each_row(sheet, ask, |line, row| {
        if line <= files.skip_lines.into() {
            return Ok(true);
        }
        if let Some(names) = files.header.clone() {
            best = Some(top(0, names, 0, true));
        } else if ask.wanted.is_empty() {
            lines.push((line, names(row)));
        } else {
            let header = Header { names: names(row), ..Header::default() }.placed(ask.wanted);
            let score = header.count_found();
            let is_whole = header.is_whole(ask.wanted);
            if best.as_ref().is_none_or(|best| (is_whole, score) > (best.is_whole, best.score)) {
                best = Some(top(line, header.names, score, is_whole));
            }
        }
        rows += 1;
        Ok(rows < MAX_TITLE
            && !best.as_ref().is_some_and(|best| best.line == 0 || best.score == ask.wanted.len()))
    })?;
    let seen: Vec<_> =
        lines.iter().map(|(line, cells)| Line::new(*line, cells.iter().map(String::as_str))).collect();
    let Some(start) = heading::start(&seen) else { return Ok(best) };
    let table = lines.into_iter().filter(|(line, _)| *line >= start.line).map(|(_, cells)| cells);
    let names =
        if start.is_row { table.max_by_key(Vec::len) } else { table.into_iter().next() }.unwrap_or_default();
    let score = names.iter().filter(|name| !name.is_empty()).count();
    Ok(Some(Top { guess: start, ..top(start.line, names, score, true) }))
}

fn names(row: &Row) -> Vec<String> {
    let mut names = Vec::new();
    for (at, cell) in row {
        names.resize(*at, String::new());
        names.push(cell.text().trim().to_owned());
    }
    names
}

fn list(sheets: &[String]) -> String {
    sheets.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
