//! The lines after the header: rows, what SQL*Plus says of them, and a trailer.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::Read;

use super::message::{Message, failure, prompt};
use crate::error::{Complaint, Result};
use crate::source::header::Header;
use crate::source::records::{Cells, Record, Records, is_blank, is_filler};
use crate::source::sink::{Ask, Sink};

/// How lines hold rows.
pub trait Layout {
    /// Without a delimiter, quotes mean nothing.
    fn delimiter(&self) -> Option<u8> {
        None
    }

    fn is_blank(&self, text: &str) -> bool {
        text.chars().all(is_filler)
    }

    /// Whether a line that reads like a message is a row all the same.
    fn claims(&self, _text: &str) -> bool {
        false
    }

    /// The message of SQL*Plus that the line is, unless it is a row.
    fn message(&self, text: &str) -> Option<Message> {
        let message = Message::of(text)?;
        if self.claims(text) { None } else { Some(message) }
    }

    /// The cells without a name in which this line is the first to have a value.
    fn newly_filled(&mut self, _text: &str) -> Vec<usize> {
        Vec::new()
    }

    /// The record that a line holds, or `None` for a line that is no row.
    fn record<'a>(&'a mut self, line: Record<'a>) -> Result<Option<&'a str>, Complaint>;

    /// This is called when the rows so far are as many as the file says.
    fn confirm(&mut self) {}

    /// Fails if the rows, taken together, cannot be trusted.
    fn finish(&self) -> Result<(), Complaint> {
        Ok(())
    }
}

pub struct Delimited {
    header: Header,
    /// The cells before the last named one that have no name, and have been empty so far.
    unnamed: Vec<usize>,
    unpadded: String,
}

impl Delimited {
    /// An empty name in the source's `header` says that the column is to be ignored.
    pub fn new(header: Header) -> Self {
        let is_unnamed = |at: &usize| header.line > 0 && header.names[*at].is_empty() && header.skips(*at);
        Self {
            unnamed: (0..header.names.len()).filter(is_unnamed).collect(),
            header,
            unpadded: String::new(),
        }
    }

    fn cells(&self, text: &str) -> Cells {
        let Header { padding, delimiter, .. } = self.header;
        padding.cells(text, delimiter)
    }
}

impl Layout for Delimited {
    fn delimiter(&self) -> Option<u8> {
        Some(self.header.delimiter)
    }

    fn is_blank(&self, text: &str) -> bool {
        let Header { padding, delimiter, .. } = self.header;
        is_blank(text, delimiter) || padding.before && text.contains("\"\"") && self.cells(text).is_blank()
    }

    fn claims(&self, text: &str) -> bool {
        self.header.names.len() > 1 && self.header.fits(&self.cells(text))
    }

    fn newly_filled(&mut self, text: &str) -> Vec<usize> {
        if self.unnamed.is_empty() {
            return Vec::new();
        }
        let cells = self.cells(text);
        self.unnamed.extract_if(.., |at| cells.get(*at).is_some_and(|cell| !cell.trim().is_empty())).collect()
    }

    fn record<'a>(&'a mut self, line: Record<'a>) -> Result<Option<&'a str>, Complaint> {
        Ok(Some(match self.header.padding.remove(line.text, self.header.delimiter) {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => {
                self.unpadded = text;
                &self.unpadded
            }
        }))
    }
}

pub struct Rows<'a> {
    ask: Ask<'a>,
    sink: &'a mut dyn Sink,
    trailer_lines: usize,
    /// The rows since the file last gave their number.
    count: u64,
    /// Whether the last row so far has a line end.
    has_line_end: Option<bool>,
}

impl<'a> Rows<'a> {
    pub fn new(ask: Ask<'a>, sink: &'a mut dyn Sink, trailer_lines: u32) -> Self {
        Self { ask, sink, trailer_lines: trailer_lines as usize, count: 0, has_line_end: None }
    }

    pub fn read(mut self, records: &mut Records<impl Read>, mut layout: impl Layout) -> Result<()> {
        let ask = self.ask;
        let mut held = VecDeque::new();
        while let Some(line) = records.next(layout.delimiter()).map_err(|problem| ask.refuse(problem))? {
            ask.interrupt.check()?;
            if layout.is_blank(line.text) {
                continue;
            }
            if self.trailer_lines == 0 {
                self.take(line, &mut layout)?;
                continue;
            }
            held.push_back((line.line, line.text.to_owned(), line.has_line_end));
            if held.len() > self.trailer_lines
                && let Some((line, text, has_line_end)) = held.pop_front()
            {
                self.take(Record { line, text: &text, has_line_end }, &mut layout)?;
            }
        }
        let held = held.iter().map(|&(line, ref text, has_line_end)| Record { line, text, has_line_end });
        self.end(held.collect(), &mut layout)
    }

    fn take(&mut self, line: Record, layout: &mut impl Layout) -> Result<()> {
        if let Some(message) = layout.message(line.text) {
            return self.heed(message, line, layout);
        }
        layout.newly_filled(line.text).into_iter().for_each(|position| self.sink.unnamed(position));
        let Some(record) = layout.record(line).map_err(|problem| self.ask.refuse(problem))? else {
            return Ok(());
        };
        self.count += 1;
        self.has_line_end = Some(line.has_line_end);
        self.sink.add(line.line, record)
    }

    fn heed(
        &mut self,
        message: Message,
        Record { line, text, .. }: Record,
        layout: &mut impl Layout,
    ) -> Result<()> {
        let problem = match message {
            Message::Echo => return Ok(()),
            Message::Count(count) if count == self.count => {
                self.count = 0;
                layout.confirm();
                return Ok(());
            }
            Message::Count(count) => Complaint::new(format!(
                "line {line} says that {count} rows were selected, but {} came before it",
                self.count
            ))
            .with_remedy(
                "if SQL*Plus wrapped values or wrote titles, widen the columns with COLUMN and SET \
                 LINESIZE, and turn TTITLE and BTITLE off",
            ),
            Message::Failure => failure(line, text),
            Message::Prompt => prompt(line),
        };
        Err(self.ask.refuse(problem))
    }

    fn end(mut self, trailer: Vec<Record>, layout: &mut impl Layout) -> Result<()> {
        let ask = self.ask;
        let expected = self.trailer_lines;
        if trailer.len() < expected {
            return Err(ask
                .refuse(format!("ends before its trailer (`trailer_lines` is {expected})"))
                .with_remedy("it may be cut off"));
        }
        let mut others = Vec::new();
        for line in trailer {
            match layout.message(line.text) {
                Some(Message::Prompt) => {}
                Some(message) => self.heed(message, line, layout)?,
                None => others.push(line),
            }
        }
        layout.finish().map_err(|problem| ask.refuse(problem))?;
        if let Some(has_line_end) = self.has_line_end {
            self.sink.end_lines(has_line_end);
        }
        for line in others {
            if let Ok(Some(record)) = layout.record(line)
                && self.sink.is_row(record, !line.has_line_end)
            {
                let cause = format!(
                    "line {} looks like a row, but `trailer_lines` is {expected}, so the file may be cut off",
                    line.line
                );
                let remedy = "if its trailer does look like that, leave it out with a `filter` instead";
                return Err(ask.refuse(cause).with_remedy(remedy));
            }
        }
        Ok(())
    }
}
