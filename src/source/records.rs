//! Splits bytes into CSV records and their cells.
//!
//! The `csv` crate never fails on a stray quote: it reads on, and the following rows vanish into
//! one cell. A loader must refuse that, and name the exact line, so the quoting rules are here.

use crate::error::{Complaint, Symptom};
use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding};
use memchr::{memchr, memchr3};

const BLOCK: usize = 256 * 1024;
/// The most bytes of UTF-8 in a record, and so also in a field.
const MAX_RECORD: usize = 4 * 1024 * 1024;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The line on which the record starts.
    pub line: u64,
    pub text: &'a str,
    /// Only the last record can lack a line end.
    pub has_line_end: bool,
}

pub struct Records<R> {
    input: R,
    decoder: Decoder,
    text: String,
    position: usize,
    line: u64,
    state: Input,
    is_looking_ahead: bool,
    /// Whether blanks may stand before the quote that opens a cell.
    pub is_padded: bool,
}

#[derive(PartialEq)]
enum Input {
    Open,
    Ended,
    /// The text stops at bytes that the encoding does not allow.
    Undecodable,
    Failed(Complaint),
}

enum Scan {
    Complete { length: usize, line_end: usize, inner_lines: u64 },
    Incomplete { in_quotes: bool },
    StrayQuote,
}

impl<R: Read> Records<R> {
    /// A byte-order mark overrides `encoding`.
    pub fn new(input: R, encoding: &'static Encoding) -> Self {
        Self {
            input,
            decoder: encoding.new_decoder(),
            text: String::new(),
            position: 0,
            line: 1,
            state: Input::Open,
            is_looking_ahead: false,
            is_padded: false,
        }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// Whatever `look` reads is kept in memory, and is read again afterwards.
    pub fn ahead<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.position, self.line, std::mem::replace(&mut self.is_looking_ahead, true));
        let seen = look(self);
        (self.position, self.line, self.is_looking_ahead) = before;
        seen
    }

    /// Passes over blank lines, and shows the next one with its number.
    pub fn peek_line(&mut self) -> Result<Option<(u64, String)>, Complaint> {
        loop {
            // Looking ahead drops nothing, so the text that has been read is dropped here.
            if self.position > BLOCK {
                self.drop_read();
            }
            match self
                .ahead(|ahead| ahead.next(None).map(|next| next.map(|it| (it.line, it.text.to_owned()))))?
            {
                Some((_, text)) if text.chars().all(is_filler) => self.next(None)?,
                next => return Ok(next),
            };
        }
    }

    /// The text of the next record, or `None` if its quotes make no sense with this delimiter.
    pub fn peek_record(&mut self, delimiter: u8) -> Option<String> {
        self.ahead(|ahead| Some(ahead.next(Some(delimiter)).ok()??.text.to_owned()))
    }

    /// The next record. Without a delimiter it is the next line, whatever quotes that holds.
    pub fn next(&mut self, delimiter: Option<u8>) -> Result<Option<Record<'_>>, Complaint> {
        let line = self.line;
        let unclosed = || {
            Complaint::new(format!("line {line} opens a quote that is not closed"))
                .with_remedy("write a quote inside text as \"\"")
        };
        let too_long = |what: &str| {
            Complaint::new(format!(
                "line {line} {what} the limit of {} MiB for a row or a field",
                MAX_RECORD >> 20
            ))
            .showing(Symptom::LineTooLong)
        };
        loop {
            let rest = &self.text.as_bytes()[self.position..];
            if rest.is_empty() && self.state == Input::Ended {
                return Ok(None);
            }
            match scan(rest, delimiter, self.is_padded, self.state == Input::Ended) {
                Scan::Complete { length, .. } if length > MAX_RECORD => {
                    return Err(too_long("is longer than"));
                }
                Scan::Complete { length, line_end, inner_lines } => {
                    let start = self.position;
                    self.position += length + line_end;
                    self.line += inner_lines + 1;
                    let text = &self.text[start..start + length];
                    return Ok(Some(Record { line, text, has_line_end: line_end > 0 }));
                }
                Scan::StrayQuote => return Err(unclosed()),
                Scan::Incomplete { .. } if self.state == Input::Undecodable => {
                    return Err(Complaint::new(format!(
                        "line {} is not valid {}",
                        line + line_ends(rest),
                        self.decoder.encoding().name()
                    ))
                    .with_remedy("set the source's `encoding`, for instance to \"windows-1252\"")
                    .showing(Symptom::WrongEncoding));
                }
                Scan::Incomplete { .. } if self.state == Input::Ended => return Err(unclosed()),
                // The last byte may be the first half of a CRLF.
                Scan::Incomplete { in_quotes } if rest.len() > MAX_RECORD + 1 => {
                    return Err(too_long(if in_quotes {
                        "opens a quote that is not closed within"
                    } else {
                        "is longer than"
                    }));
                }
                Scan::Incomplete { .. } => self.refill()?,
            }
        }
    }

    fn drop_read(&mut self) {
        if !self.is_looking_ahead {
            self.text.drain(..self.position);
            self.position = 0;
        }
    }

    fn refill(&mut self) -> Result<(), Complaint> {
        if let Input::Failed(problem) = &self.state {
            return Err(problem.clone());
        }
        self.drop_read();
        let mut block = Vec::with_capacity(BLOCK);
        let read = self.input.by_ref().take(BLOCK as u64).read_to_end(&mut block);
        let read = read.map_err(Complaint::unreadable);
        let last = read.inspect_err(|problem| self.state = Input::Failed(problem.clone()))? < BLOCK;
        self.text.reserve(self.decoder.max_utf8_buffer_length_without_replacement(block.len()).unwrap_or(0));
        self.state = match self.decoder.decode_to_string_without_replacement(&block, &mut self.text, last).0 {
            DecoderResult::InputEmpty if last => Input::Ended,
            DecoderResult::InputEmpty => Input::Open,
            _ => Input::Undecodable,
        };
        Ok(())
    }
}

/// Finds the end of the first record in `bytes`.
fn scan(bytes: &[u8], delimiter: Option<u8>, is_padded: bool, ended: bool) -> Scan {
    let mut at = 0;
    let mut inner_lines = 0;
    while let Some(offset) = memchr3(b'\n', b'\r', b'"', &bytes[at..]) {
        at += offset;
        let line_end = match bytes[at..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r'] if !ended => break,
            [b'\r' | b'\n', ..] => 1,
            _ if let Some(delimiter) =
                delimiter.filter(|delimiter| starts_cell(&bytes[..at], *delimiter, is_padded)) =>
            {
                let Some(after) =
                    after_closing_quote(bytes, at).filter(|after| ended || *after < bytes.len())
                else {
                    return Scan::Incomplete { in_quotes: true };
                };
                let lines = line_ends(&bytes[at..after]);
                let next = bytes[after..].iter().find(|next| !is_padding(**next, delimiter));
                let ends_cell = next.is_none_or(|next| b"\r\n".contains(next) || *next == delimiter);
                // Within one line only that row is spoiled, and splitting it will say so.
                if lines > 0 && !ends_cell {
                    return Scan::StrayQuote;
                }
                at = after;
                inner_lines += lines;
                continue;
            }
            _ => {
                at += 1;
                continue;
            }
        };
        return Scan::Complete { length: at, line_end, inner_lines };
    }
    if ended {
        Scan::Complete { length: bytes.len(), line_end: 0, inner_lines }
    } else {
        Scan::Incomplete { in_quotes: false }
    }
}

/// Whether a quote that follows `before` opens a cell.
fn starts_cell(before: &[u8], delimiter: u8, is_padded: bool) -> bool {
    before
        .iter()
        .rfind(|byte| !(is_padded && is_padding(**byte, delimiter)))
        .is_none_or(|last| *last == delimiter)
}

pub fn is_padding(byte: u8, delimiter: u8) -> bool {
    matches!(byte, b' ' | b'\t') && byte != delimiter
}

pub fn after_closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

fn line_ends(bytes: &[u8]) -> u64 {
    let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).count() as u64
}

/// Whether the character is white space, or the Ctrl-Z with which DOS ended a file.
pub fn is_filler(letter: char) -> bool {
    letter.is_whitespace() || letter == '\x1a'
}

/// Whether no cell has anything but spaces.
pub fn is_blank(record: &str, delimiter: u8) -> bool {
    record.chars().all(|letter| is_filler(letter) || letter == '"' || letter == char::from(delimiter))
        && Cells::of(record, delimiter).is_blank()
}

/// One record's cells, without their quotes.
#[derive(Default)]
pub struct Cells {
    /// The cells, with a `gap` between each two.
    text: String,
    gap: u8,
    ends: Vec<usize>,
    /// The first cell in which more than blanks follows the closing quote. It is kept as typed.
    pub misquoted: Option<usize>,
}

impl Cells {
    pub fn of(record: &str, delimiter: u8) -> Self {
        let mut cells = Self::default();
        cells.split(record, delimiter);
        cells
    }

    pub fn split(&mut self, record: &str, delimiter: u8) {
        self.text.clear();
        self.ends.clear();
        self.misquoted = None;
        // Most records have no quote, and are copied in one piece.
        if memchr(b'"', record.as_bytes()).is_none() {
            self.text.push_str(record);
            self.gap = delimiter;
            self.ends
                .extend(record.bytes().enumerate().filter(|(_, byte)| *byte == delimiter).map(|(at, _)| at));
            return self.ends.push(record.len());
        }
        self.gap = b' ';
        let mut rest = record;
        loop {
            let quoted = rest.starts_with('"').then(|| after_closing_quote(rest.as_bytes(), 0));
            let from = quoted.flatten().unwrap_or(0);
            let end =
                rest.bytes().skip(from).position(|byte| byte == delimiter).map_or(rest.len(), |at| from + at);
            if from > 0 && rest[from..end].bytes().all(|byte| is_padding(byte, delimiter)) {
                self.text.push_str(&rest[1..from - 1].replace("\"\"", "\""));
            } else {
                self.misquoted = self.misquoted.or(quoted.map(|_| self.ends.len()));
                self.text.push_str(&rest[..end]);
            }
            self.ends.push(self.text.len());
            match rest.get(end + 1..) {
                Some(next) => rest = next,
                None => return,
            }
            self.text.push(self.gap.into());
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, position: usize) -> Option<&str> {
        let end = *self.ends.get(position)?;
        Some(&self.text[position.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1)..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end + 1)..end]))
    }

    pub fn has_comma(&self) -> bool {
        self.gap != b',' && memchr(b',', self.text.as_bytes()).is_some()
    }

    pub fn ends_blank(&self) -> bool {
        self.iter().last().is_some_and(|cell| cell.trim().is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.iter().all(|cell| cell.chars().all(is_filler))
    }
}
