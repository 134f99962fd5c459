//! The delimiter and the header's line, when no declared column shows them.

use std::io::Read;

use super::message::{Message, Preamble};
use super::spool::Spool;
use crate::source::formats::heading::{self, Line};
use crate::source::header::MAX_LINES;
use crate::source::padding::Padding;
use crate::source::records::{Cells, Records};

pub const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Guess {
    pub line: u64,
    pub delimiter: u8,
    /// Whether the table starts there without a header.
    pub is_row: bool,
}

/// The delimiter is the one that gives the largest table, best with a header.
pub fn header(records: &mut Records<impl Read>, delimiters: &[u8]) -> Guess {
    let readings = delimiters.iter().rev().map(|&delimiter| {
        let lines = records.ahead(|ahead| table(ahead, delimiter));
        let start = heading::start(&lines);
        let guess = Guess {
            line: start.map_or(0, |start| start.line),
            delimiter,
            is_row: start.is_some_and(|start| start.is_row),
        };
        let width = lines.iter().map(|line| line.cells.len()).min().filter(|width| *width > 1);
        // A comma is the likeliest to stand within a cell.
        (guess, width.map(|width| (lines.len() > 1, !guess.is_row, lines.len() * width, delimiter != b',')))
    });
    let (guess, weight) = readings.max_by_key(|(_, weight)| *weight).expect("there is a delimiter");
    match records.ahead(|ahead| underlined(ahead, weight.is_none())) {
        Some(line) => Guess { line, is_row: false, ..guess },
        None => guess,
    }
}

/// Of the first lines, those with the most usual number of cells. An empty one at the end may be there or not.
fn table(records: &mut Records<impl Read>, delimiter: u8) -> Vec<Line> {
    let (mut lines, mut bytes, mut preamble) = (Vec::new(), 0, Preamble::default());
    while lines.len() < MAX_LINES && bytes < MAX_BYTES {
        let own = records.peek_record(delimiter).map(|_| delimiter);
        let Ok(Some(record)) = records.next(own) else { break };
        bytes += record.text.len() + 1;
        let cells = Cells::of(&Padding::BOTH.remove(record.text, delimiter), delimiter);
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
    let all_end_empty =
        lines.iter().filter(|line| line.cells.len() == usual).all(|line| line.cells[usual - 1].is_empty());
    lines.retain(|line| has_width(line, usual) || all_end_empty && has_width(line, usual - 1));
    lines
}

/// The first line with dashes under it. One run of them may also underline a title.
fn underlined(records: &mut Records<impl Read>, may_be_one_column: bool) -> Option<u64> {
    let (mut bytes, mut single) = (0, None);
    while bytes < MAX_BYTES / 16 {
        let spool = Spool::at(records, &[]);
        let Ok(Some(record)) = records.next(None) else { break };
        bytes += record.text.len() + 1;
        match spool.filter(|_| !record.text.trim().is_empty()).map(|spool| spool.names.len()) {
            Some(2..) => return Some(record.line),
            Some(_) if may_be_one_column => single = single.or(Some(record.line)),
            _ => {}
        }
    }
    single
}
