//! Guesses the delimiter and the header's line, when no declared column shows them.

use std::io::Read;

use super::message::{Message, Preamble};
use super::spool::Spool;
use crate::source::formats::heading::{self, Line, Start};
use crate::source::header::{MAX_LINES, MAX_LOOKAHEAD};
use crate::source::padding::Padding;
use crate::source::records::Records;

/// Finds where the table starts, and the delimiter that gives the largest table. A table with a header is preferred.
pub fn header(records: &mut Records<impl Read>, delimiters: &[u8]) -> (Start, u8) {
    let readings = delimiters.iter().rev().map(|&delimiter| {
        let lines = records.ahead(|ahead| table(ahead, delimiter));
        let start = heading::start(&lines).unwrap_or_default();
        let width = lines.iter().map(|line| line.cells.len()).min().filter(|width| *width > 1);
        // A comma is the likeliest to stand within a cell.
        let weight =
            width.map(|width| (lines.len() > 1, !start.is_row, lines.len() * width, delimiter != b','));
        (start, delimiter, weight)
    });
    let (start, delimiter, weight) =
        readings.max_by_key(|(.., weight)| *weight).expect("there is a delimiter");
    let underlined = records.ahead(|ahead| underlined(ahead, weight.is_none()));
    (underlined.map_or(start, |line| Start { line, ..Start::default() }), delimiter)
}

/// Picks, among the first lines, those with the most usual number of cells. An empty cell at the end may be there or
/// not.
fn table(records: &mut Records<impl Read>, delimiter: u8) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut preamble = Preamble::default();
    while lines.len() < MAX_LINES && bytes < MAX_LOOKAHEAD {
        let usable_delimiter = records.peek_record(delimiter).map(|_| delimiter);
        let Ok(Some(record)) = records.next(usable_delimiter) else { break };
        bytes += record.text.len() + 1;
        let cells = Padding::BOTH.cells(record.text, delimiter);
        let is_aside =
            preamble.has(record.line, record.text) != Ok(false) || Message::of(record.text).is_some();
        if !is_aside && !cells.is_blank() && cells.misquoted.is_none() && !record.text.starts_with("sep=") {
            lines.push(Line::new(record.line, cells.iter()));
        }
    }
    let has_width = |line: &Line, width: usize| {
        line.cells.len() == width || line.cells.len() == width + 1 && line.cells[width].is_empty()
    };
    // A block above the table may have more lines than a short table has, but it is narrower.
    let weight = |width: &usize| {
        ((lines.iter().filter(|line| has_width(line, *width)).count() - 1) * width * width, *width)
    };
    let usual = lines.iter().map(|line| line.cells.len()).max_by_key(weight).unwrap_or(0);
    let end = lines.iter().rposition(|line| has_width(line, usual)).map_or(0, |last| last + 1);
    let usual = match &lines[end..] {
        [header, row, ..]
            if header.count_names() > 0
                && header.cells.len() > usual
                && has_width(row, header.cells.len()) =>
        {
            header.cells.len()
        }
        _ => usual,
    };
    let all_end_empty =
        lines.iter().filter(|line| line.cells.len() == usual).all(|line| line.cells[usual - 1].is_empty());
    lines.retain(|line| has_width(line, usual) || all_end_empty && has_width(line, usual - 1));
    lines
}

/// The first line with dashes under it. One run of them may also underline a title.
fn underlined(records: &mut Records<impl Read>, may_be_one_column: bool) -> Option<u64> {
    let mut bytes = 0;
    let mut single = None;
    while bytes < MAX_LOOKAHEAD / 16 {
        let spool = Spool::at(records, &[]);
        let Ok(Some(record)) = records.next(None) else { break };
        bytes += record.text.len() + 1;
        if record.text.trim().is_empty() {
            continue;
        }
        match spool.map(|spool| spool.names.len()) {
            Some(2..) => return Some(record.line),
            Some(_) if may_be_one_column => single = single.or(Some(record.line)),
            _ => {}
        }
    }
    single
}
