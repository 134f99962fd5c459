//! The start of a file whose columns are listed in `header` or `widths`.

use std::io::Read;

use super::fixed::Fixed;
use super::message::{Message, Preamble, prompt};
use super::{Shape, Start};
use crate::error::Complaint;
use crate::model::{Format, Wanted};
use crate::source::header::{Header, holds_nul_bytes};
use crate::source::padding::Padding;
use crate::source::records::{Cells, Records, is_blank};

pub fn start(
    records: &mut Records<impl Read>,
    names: &[String],
    format: &Format,
    delimiters: &[u8],
    wanted: &[Wanted],
    preamble: &mut Preamble,
) -> Start {
    let header = Header::of_names(names.to_vec(), wanted)?;
    let (line, text) = loop {
        let Some((line, text)) = records.peek_line()? else { return Ok(None) };
        let is_empty = !matches!(format, Format::Fixed { .. })
            && delimiters.iter().any(|delimiter| is_blank(&text, *delimiter));
        if !is_empty && !preamble.has(line, &text)? {
            break (line, text);
        }
        records.next(None)?;
    };
    if Message::of(&text) == Some(Message::Prompt) {
        return Err(prompt(line));
    }
    if text.contains('\0') {
        return Err(holds_nul_bytes());
    }
    if let Format::Fixed { places } = format {
        let mut fixed = Fixed::new(places.clone(), records.encoding());
        if is_header(line, names, &fixed.cells(&text), "widths")? {
            fixed.pass_over(&text);
        }
        return Ok(Some((header, Shape::Fixed(fixed))));
    }
    let (header, first) = layout(records, line, header, delimiters, wanted)?;
    delimited(records, line, header, &first)
}

/// The header that fits the first row, and that row. Input from before a column's `since` may have no cell for it.
fn layout(
    records: &mut Records<impl Read>,
    line: u64,
    whole: Header,
    delimiters: &[u8],
    wanted: &[Wanted],
) -> Result<(Header, Cells), Complaint> {
    let is_needed = |at: usize| {
        let mut readers =
            whole.positions.iter().zip(wanted).filter(|(position, _)| **position == Some(at)).peekable();
        readers.peek().is_none() || readers.any(|(_, column)| !column.may_lack)
    };
    let early: Vec<_> =
        (0..whole.names.len()).filter(|&at| is_needed(at)).map(|at| whole.names[at].clone()).collect();
    let as_whole = first_row(records, line, &whole.names, delimiters);
    if early.len() < whole.names.len()
        && let Ok((delimiter, first)) = first_row(records, line, &early, delimiters)
        && (first.len() == early.len() || as_whole.is_err())
    {
        return Ok((Header { delimiter, ..Header::of_names(early, wanted)? }, first));
    }
    as_whole.map(|(delimiter, first)| (Header { delimiter, ..whole }, first))
}

fn delimited(records: &mut Records<impl Read>, line: u64, mut header: Header, first: &Cells) -> Start {
    if is_header(line, &header.names, &first.iter().collect::<Vec<_>>(), "header")?
        && let Some(record) = records.next(Some(header.delimiter))?
    {
        header.padding = Padding::of(record.text, header.delimiter);
    }
    if header.has_spare_cell(first) {
        header.names.push(String::new());
    }
    Ok(Some((header, Shape::Delimited)))
}

/// Splits the first row by the one delimiter that gives it a cell for each name. An empty cell at its end may be there
/// or not.
fn first_row(
    records: &mut Records<impl Read>,
    line: u64,
    names: &[String],
    delimiters: &[u8],
) -> Result<(u8, Cells), Complaint> {
    let count = names.len();
    let fewest = if names.last().is_some_and(String::is_empty) { count - 1 } else { count };
    let readings = delimiters.iter().map(|&delimiter| {
        (delimiter, Cells::of(&records.peek_record(delimiter).unwrap_or_default(), delimiter))
    });
    let mut readings: Vec<_> = readings.collect();
    let most = readings.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
    if delimiters.len() == 1 || count == 1 && most == 1 {
        return Ok(readings.swap_remove(0));
    }
    readings.retain(|(_, cells)| {
        cells.misquoted.is_none()
            && cells.len() > 1
            && ((fewest..=count).contains(&cells.len()) || cells.len() == count + 1 && cells.ends_blank())
    });
    match readings.as_slice() {
        [_] => Ok(readings.remove(0)),
        [] => Err(Complaint::new(format!("line {line} has {most} fields, but {count} columns are expected"))
            .with_remedy(
                "list all of the file's in `header`, pass over a title with `skip_lines`, or set `delimiter`",
            )),
        [(one, _), (other, _), ..] => Err(Complaint::new(format!(
            "line {line} can be split at {:?} and at {:?}",
            char::from(*one),
            char::from(*other)
        ))
        .with_remedy("set `delimiter`")),
    }
}

/// Whether the first row has just these names. It fails for one that has some, or has them in another order.
fn is_header(line: u64, names: &[String], cells: &[&str], key: &str) -> Result<bool, Complaint> {
    let bare = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let names: Vec<_> = names.iter().map(|name| bare(name)).collect();
    let cells: Vec<_> = cells.iter().take(names.len()).map(|cell| bare(cell)).collect();
    let named = names.iter().filter(|name| !name.is_empty());
    let all = named.clone().count();
    let found = named.filter(|name| cells.contains(name)).count();
    if found == 0 || found == 1 && all > 2 {
        Ok(false)
    } else if found == all && names.iter().zip(&cells).all(|(name, cell)| name.is_empty() || name == cell) {
        Ok(true)
    } else {
        Err(Complaint::new(format!(
            "line {line} looks like a header, and its names are not those of `{key}` in their order"
        ))
        .with_remedy(format!("correct or remove `{key}`, or pass over the line with `skip_lines`")))
    }
}
