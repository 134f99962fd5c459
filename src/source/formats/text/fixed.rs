//! Columns at fixed places in a line, counted in characters.

use std::ops::Range;

use encoding_rs::Encoding;

use super::rows::Layout;
use crate::error::Complaint;
use crate::source::records::Record;
use crate::source::sink::Joined;

/// Takes a line apart from left to right. Past its end there is empty text, as editors trim lines.
pub struct Cutter<'a> {
    pub rest: &'a str,
    at: usize,
    is_ascii: bool,
}

impl<'a> Cutter<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { rest: line, at: 0, is_ascii: line.is_ascii() }
    }

    pub fn until(&mut self, end: usize) -> &'a str {
        let count = end - std::mem::replace(&mut self.at, end);
        let bytes =
            if self.is_ascii { Some(count) } else { self.rest.char_indices().nth(count).map(|(at, _)| at) };
        let piece;
        (piece, self.rest) = bytes.and_then(|at| self.rest.split_at_checked(at)).unwrap_or((self.rest, ""));
        piece
    }
}

pub fn unpadded(cell: &str) -> &str {
    cell.trim_matches([' ', '\t'])
}

/// The cells of a line, without their padding. The last has whatever follows it, so that a rejected row loses nothing.
fn cut<'a>(line: &'a str, places: &[Range<usize>]) -> impl Iterator<Item = &'a str> {
    let mut cutter = Cutter::new(line);
    places.iter().zip(1..).map(move |(place, number)| {
        cutter.until(place.start);
        unpadded(if number == places.len() { cutter.rest } else { cutter.until(place.end) })
    })
}

pub struct Fixed {
    places: Vec<Range<usize>>,
    width: usize,
    encoding: &'static Encoding,
    /// The line of column names, where the file has one. Each page of a report repeats it.
    heading: Option<String>,
    /// Whether all lines so far fill the columns and are equally long.
    characters: Evenness,
    bytes: Evenness,
    /// The first line whose cells would be others if widths were bytes.
    shifted: Option<u64>,
    joined: Joined,
}

#[derive(Clone, Copy, PartialEq)]
enum Evenness {
    Unknown,
    Even(usize),
    Uneven,
}

impl Evenness {
    fn see(&mut self, length: usize, width: usize) {
        let is_even = length >= width && [Self::Unknown, Self::Even(length)].contains(self);
        *self = if is_even { Self::Even(length) } else { Self::Uneven };
    }
}

impl Fixed {
    pub fn new(places: Vec<Range<usize>>, encoding: &'static Encoding) -> Self {
        let width = places.last().map_or(0, |place| place.end);
        let unknown = Evenness::Unknown;
        Self {
            places,
            width,
            encoding,
            heading: None,
            characters: unknown,
            bytes: unknown,
            shifted: None,
            joined: Joined::default(),
        }
    }

    pub fn cells<'a>(&self, line: &'a str) -> Vec<&'a str> {
        cut(line, &self.places).collect()
    }

    pub fn pass_over(&mut self, heading: &str) {
        self.heading = Some(heading.trim_end().to_owned());
    }

    fn is_heading(&self, text: &str) -> bool {
        let Some(heading) = &self.heading else { return false };
        text.trim_start_matches('\x0c').trim_end() == heading
            || text.contains("--") && text.chars().all(|letter| matches!(letter, '-' | ' '))
    }

    /// Some writers pad to a number of bytes, which only the whole file shows.
    fn watch_bytes(&mut self, line: Record, characters: usize) {
        if self.bytes == Evenness::Uneven {
            return;
        }
        let bytes = self.encoding.encode(line.text).0;
        self.bytes.see(bytes.len(), self.width);
        if bytes.len() > characters && self.shifted.is_none() {
            let is_same = |(place, cell): (&Range<usize>, &str)| {
                bytes.get(place.clone()).map(<[u8]>::trim_ascii)
                    == Some(self.encoding.encode(cell).0.trim_ascii())
            };
            let is_shifted = !self.places.iter().zip(cut(line.text, &self.places)).all(is_same);
            self.shifted = is_shifted.then_some(line.line);
        }
    }
}

impl Layout for Fixed {
    fn record<'a>(&'a mut self, line: Record<'a>) -> Result<Option<&'a str>, Complaint> {
        if self.is_heading(line.text) {
            return Ok(None);
        }
        let characters = line.text.chars().count();
        let filled = line.text.trim_end_matches([' ', '\t']);
        if !line.has_line_end && characters < self.width && matches!(self.characters, Evenness::Even(_)) {
            return Err(Complaint::new(format!(
                "line {} is the only short one and has no line end, so the file may be cut off",
                line.line
            ))
            .with_remedy("have it sent again, or if that line is a trailer, set `trailer_lines`"));
        }
        self.characters.see(characters, self.width);
        self.watch_bytes(line, characters);
        self.joined.clear();
        cut(filled, &self.places).for_each(|cell| self.joined.push(cell));
        if filled.contains('\t') {
            self.joined
                .push_flaw("has a tab, so its characters cannot be counted for `widths`; pad with spaces");
        } else if characters - (line.text.len() - filled.len()) > self.width {
            let width = self.width;
            self.joined.push_flaw(format!(
                "has text past character {width}, where `widths` ends; list every column"
            ));
        }
        Ok(Some(self.joined.as_str()))
    }

    fn finish(&self) -> Result<(), Complaint> {
        match (self.shifted, self.bytes, self.characters) {
            (Some(line), Evenness::Even(_), Evenness::Uneven) => Err(Complaint::new(format!(
                "is padded to a number of bytes, as line {line} shows, but `widths` counts characters"
            ))
            .with_remedy("have it written by characters, or in an `encoding` with one byte for each")),
            _ => Ok(()),
        }
    }
}
