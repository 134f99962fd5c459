//! Lines of text: delimited, of fixed width, or spooled by SQL*Plus.

mod fixed;
mod guess;
mod listed;
mod message;
mod rows;
mod spool;
#[cfg(test)]
mod tests;

use std::io::Read;

use self::fixed::Fixed;
use self::message::{Message, Preamble};
use self::rows::{Delimited, Rows};
use self::spool::Spool;
use super::heading;
use crate::error::{Complaint, Error, ErrorKind, Result};
use crate::model::{Files, Format, Wanted};
use crate::source::header::{DELIMITERS, Header, MAX_LINES, MAX_LOOKAHEAD, Search};
use crate::source::records::Records;
use crate::source::sink::{Ask, SEPARATOR, Sink};

/// The bytes with which other kinds of file start, each with what the file is and what to do. They only ever explain a
/// refusal.
const SIGNATURES: [(&[u8], &str); 12] = [
    (b"\x1f\x8b", "a gzip archive; set compression = \"gzip\""),
    (b"\x28\xb5\x2f\xfd", "a zstd archive; set compression = \"zstd\""),
    (b"PK\x03\x04", "a zip archive; if it is a workbook, set format = \"excel\", and otherwise unpack it"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; set format = \"excel\""),
    (b"PAR1", "a Parquet file; set format = \"parquet\""),
    (b"\x03", "a DBF file; set format = \"dbf\""),
    (b"<?xml", "XML; set format = \"xml\""),
    (b"{\"", "JSON; set format = \"jsonl\""),
    (b"[{", "JSON; set format = \"jsonl\""),
    (b"BZh9", "a bzip2 archive; unpack it, since `compression` is gzip or zstd"),
    (b"\xfd7zXZ", "an xz archive; unpack it, since `compression` is gzip or zstd"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it, since `compression` is gzip or zstd"),
];

pub fn read(bytes: &mut dyn Read, files: &Files, ask: Ask, sink: &mut dyn Sink) -> Result<()> {
    let mut start = Vec::new();
    bytes.take(8).read_to_end(&mut start).map_err(|error| ask.refuse(Complaint::unreadable(error)))?;
    let mut records = Records::new(start.chain(bytes), files.encoding.unwrap_or(encoding_rs::UTF_8));
    read_records(&mut records, files, ask, sink).map_err(|error| {
        match SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
            Some((_, kind)) if error.kind == ErrorKind::Refused => {
                Error::refused(error.cause).with_remedy(format!("it starts like {kind}"))
            }
            _ => error,
        }
    })
}

fn read_records(
    records: &mut Records<impl Read>,
    files: &Files,
    ask: Ask,
    sink: &mut dyn Sink,
) -> Result<()> {
    let refuse = |problem| ask.refuse(problem);
    for _ in 0..files.skip_lines {
        records.next(None).map_err(refuse)?;
    }
    let delimiters = match &files.format {
        Format::Csv { delimiter: Some(delimiter) } => std::slice::from_ref(delimiter),
        _ => &DELIMITERS,
    };
    let mut preamble = Preamble::default();
    let start = match &files.header {
        Some(names) => listed::start(records, names, &files.format, delimiters, ask.wanted, &mut preamble),
        None => find(records, delimiters, ask.wanted, &mut preamble),
    };
    let Some((mut header, shape)) = start.map_err(refuse)? else {
        return if preamble.says_no_rows { sink.start(without_rows(ask.wanted)) } else { Ok(()) };
    };
    if matches!(shape, Shape::Delimited) {
        records.is_padded = header.padding.before;
        if header.line > 0 && !header.is_row && records.ahead(|ahead| rows_end_with_delimiter(ahead, &header))
        {
            header.names.push(String::new());
        }
    }
    sink.start(header.clone())?;
    let rows = Rows::new(ask, sink, files.trailer_lines);
    match shape {
        Shape::Delimited => rows.read(records, Delimited::new(header)),
        Shape::Fixed(fixed) => rows.read(records, fixed),
        Shape::Spool(spool) => rows.read(records, spool),
    }
}

/// Whether the first rows all have one more cell than the header, and nothing in it. One row alone shows no habit.
fn rows_end_with_delimiter(records: &mut Records<impl Read>, header: &Header) -> bool {
    let Header { delimiter, padding, ref names, .. } = *header;
    let mut rows = 0;
    let mut bytes = 0;
    while rows < MAX_LINES && bytes < MAX_LOOKAHEAD {
        let Ok(Some(record)) = records.next(Some(delimiter)) else { break };
        bytes += record.text.len() + 1;
        let cells = padding.cells(record.text, delimiter);
        if header.has_spare_cell(&cells) {
            rows += 1;
        } else if cells.len() >= names.len() && !cells.is_blank() {
            return false;
        }
    }
    rows > 1
}

enum Shape {
    Delimited,
    Fixed(Fixed),
    Spool(Spool),
}

/// The header and the shape of the rows, or `None` for a file with nothing in it.
type Start = Result<Option<(Header, Shape)>, Complaint>;

/// A header with just the wanted columns, since SQL*Plus gives an empty result none.
fn without_rows(wanted: &[Wanted]) -> Header {
    let names = wanted.iter().map(|column| column.names[0].to_owned()).collect();
    Header { delimiter: SEPARATOR, names, ..Header::default() }.placed(wanted)
}

fn find(
    records: &mut Records<impl Read>,
    delimiters: &[u8],
    wanted: &[Wanted],
    preamble: &mut Preamble,
) -> Start {
    let guess = wanted.is_empty().then(|| guess::header(records, delimiters));
    let delimiters = guess.as_ref().map_or(delimiters, |(_, delimiter)| std::slice::from_ref(delimiter));
    let heading::Start { line: first_line, is_row, is_in_doubt } = guess.unwrap_or_default().0;
    let mut search = Search::new(wanted);
    let mut has_spool = false;
    for _ in 0..MAX_LINES {
        let Some((line, text)) = records.peek_line()? else { break };
        if preamble.has(line, &text)? || Message::of(&text).is_some() || line < first_line {
            records.next(None)?;
            continue;
        }
        if let Some(spool) = Spool::at(records, delimiters)
            && !is_row
        {
            search.offer(Header {
                line,
                delimiter: SEPARATOR,
                names: spool.names.clone(),
                ..Header::default()
            });
            if let Some(header) = search.found()? {
                return Ok(Some((header, Shape::Spool(spool))));
            }
            has_spool |= spool.is_underlined() && spool.names.len() > 1;
        }
        if let Some(header) = search.try_line(records, delimiters)? {
            return Ok(Some((Header { is_row, is_in_doubt, ..header }, Shape::Delimited)));
        }
    }
    match search.failure() {
        Some(problem) if has_spool => Err(problem.with_sentence(
            "SQL*Plus cuts a name to its column's width, and wraps a row that passes LINESIZE",
        )),
        failure => failure.map_or(Ok(None), Err),
    }
}
