//! Padded columns as SQL*Plus writes them. The dashes under the header, or its COLSEP, show where they are.

use std::borrow::Cow;
use std::io::Read;
use std::iter::repeat_n;
use std::ops::Range;

use super::fixed::{Cutter, unpadded};
use super::rows::Layout;
use crate::error::Complaint;
use crate::source::records::{Record, Records};
use crate::source::sink::Joined;

const TAB_STOP: usize = 8;
const TABS: &str = "has a tab that leaves its columns in doubt; spool it with SET TAB OFF";
const FORM_FEED: char = '\x0c';

pub struct Spool {
    pub names: Vec<String>,
    columns: Columns,
    /// Each page repeats the heading and its underline.
    heading: String,
    underline: Option<String>,
    /// The previous row, if there has been one since the heading.
    previous: Option<Previous>,
    /// The first line that may be no row. Only a count of the rows can clear it.
    doubtful: Option<u64>,
    /// A last line that is short, and has no line end.
    cut_off: Option<u64>,
    joined: Joined,
}

struct Previous {
    line: u64,
    /// For each column, whether it has text right up to the edge, and so may go on in the next line.
    is_full: Vec<bool>,
    /// Whether the line has text only under the full cells of the line before it.
    may_continue: bool,
}

struct Columns {
    places: Vec<Range<usize>>,
    /// What stands between two columns, without spaces.
    separator: Option<char>,
}

impl Spool {
    /// Recognises a spool whose header is the next line.
    pub fn at(records: &mut Records<impl Read>, delimiters: &[u8]) -> Option<Self> {
        let lines = records.ahead(|ahead| [(); 2].map(|()| Some(ahead.next(None).ok()??.text.to_owned())));
        let [Some(heading), Some(next)] = lines else { return None };
        Self::of(heading.trim_start_matches(FORM_FEED), &next, delimiters)
    }

    pub fn of(heading: &str, next: &str, delimiters: &[u8]) -> Option<Self> {
        let underlined = Columns::underlined(next);
        let underline = underlined.is_some().then(|| next.trim_end().to_owned());
        let padded =
            || delimiters.iter().find_map(|&delimiter| Columns::padded(heading, next, delimiter.into()));
        let columns = underlined.or_else(padded)?;
        let mut names = Vec::new();
        columns.cut(heading, |name| names.push(name.to_owned())).ok()?;
        let heading = heading.trim_end().to_owned();
        (!heading.starts_with('"')).then_some(Self {
            names,
            columns,
            heading,
            underline,
            previous: None,
            doubtful: None,
            cut_off: None,
            joined: Joined::default(),
        })
    }

    pub fn is_underlined(&self) -> bool {
        self.underline.is_some()
    }

    fn doubt(&mut self, line: Option<u64>) {
        self.doubtful = self.doubtful.or(line);
    }

    fn continuation(&self) -> Option<u64> {
        self.previous.as_ref().filter(|previous| previous.may_continue).map(|previous| previous.line)
    }
}

impl Layout for Spool {
    fn record<'a>(
        &'a mut self,
        Record { line, text, has_line_end }: Record<'a>,
    ) -> Result<Option<&'a str>, Complaint> {
        let text = text.trim_start_matches(FORM_FEED);
        let is_short = |underline: &String| text.chars().count() < underline.len();
        self.cut_off = (!has_line_end && self.underline.as_ref().is_some_and(is_short)).then_some(line);
        // A blank line follows a wrapped row and a page, and no other row.
        let follows_gap = self.previous.as_ref().is_some_and(|previous| previous.line + 1 < line);
        if follows_gap {
            self.doubt(self.continuation());
        }
        if text.trim_end() == self.heading || Some(text.trim_end()) == self.underline.as_deref() {
            self.previous = None;
            return Ok(None);
        }
        if self.is_underlined() && Columns::underlined(text).is_some() {
            return Err(Complaint::new(format!("line {line} underlines another header or a total"))
                .with_remedy(
                    "spool one query without COMPUTE, and SET LINESIZE so that a row fits one line",
                ));
        }
        self.doubt((follows_gap && self.is_underlined()).then_some(line));
        let above = self.previous.take().map(|previous| previous.is_full);
        let mut is_full = Vec::new();
        let mut has_blank = false;
        let mut is_under_full = true;
        self.joined.clear();
        let cut = self.columns.cut(text, |cell| {
            let at = is_full.len();
            has_blank |= cell.is_empty();
            is_under_full &= cell.is_empty() || above.as_ref().is_some_and(|above| above[at]);
            is_full.push(cell.chars().count() >= self.columns.places[at].len());
            self.joined.push(cell);
        });
        cut.unwrap_or_else(|flaw| self.joined.push_flaw(flaw));
        self.previous = Some(Previous { line, is_full, may_continue: has_blank && is_under_full });
        Ok(Some(self.joined.as_str()))
    }

    fn confirm(&mut self) {
        self.previous = None;
        self.doubtful = None;
    }

    fn finish(&self) -> Result<(), Complaint> {
        if let Some(line) = self.cut_off {
            return Err(Complaint::new(format!("ends within line {line}, so it may be cut off"))
                .with_remedy("if it is whole, end that line"));
        }
        self.doubtful.or(self.continuation()).map_or(Ok(()), |line| {
            Err(Complaint::new(format!(
                "has something other than whole rows at or above line {line}, it seems"
            ))
            .with_remedy(
                "for a wrapped value, widen its column with COLUMN; for a title, turn TTITLE and BTITLE \
                 off; for a trailer, set `trailer_lines`; and if all are rows, SET FEEDBACK 1 to have \
                 them counted",
            ))
        })
    }
}

/// Each tab becomes as many tabs as the spaces that it stands for.
fn widened(line: &str) -> Cow<'_, str> {
    if !line.contains('\t') {
        return line.into();
    }
    let mut letters = Vec::new();
    for letter in line.chars() {
        letters
            .extend(repeat_n(letter, if letter == '\t' { TAB_STOP - letters.len() % TAB_STOP } else { 1 }));
    }
    letters.into_iter().collect()
}

impl Columns {
    /// Finds the columns from runs of dashes, all with the same gap between them.
    fn underlined(line: &str) -> Option<Self> {
        let line = line.trim_end_matches(' ');
        if !(line.starts_with('-') && line.ends_with('-') && line.contains("---") && line.is_ascii()) {
            return None;
        }
        let gap = line.split('-').find(|gap| !gap.is_empty()).unwrap_or(" ");
        let separator = match gap.trim_matches(' ').as_bytes() {
            [] => None,
            &[byte] if byte == b'\t' || byte.is_ascii_punctuation() => Some(byte.into()),
            _ => return None,
        };
        let is_even = line.split(gap).all(|run| !run.is_empty() && run.bytes().all(|byte| byte == b'-'));
        is_even.then(|| Self::between(line, gap, separator))
    }

    /// Finds the columns from a padded header whose first row has its delimiters in the same places.
    fn padded(heading: &str, row: &str, delimiter: char) -> Option<Self> {
        let is_padded = |name: &str| name.starts_with("  ") || name.ends_with("  ") || name.contains('\t');
        if delimiter == '\t' || !heading.contains(delimiter) || !heading.split(delimiter).any(is_padded) {
            return None;
        }
        let mut columns = Self::between(&widened(heading), &delimiter.to_string(), Some(delimiter));
        // Nothing shows where the last column ends.
        columns.places.last_mut()?.end = usize::MAX;
        let is_aligned = columns.by_place(&widened(row), false, |_| {});
        (is_aligned && !row.contains('"') && !heading.contains('"')).then_some(columns)
    }

    fn between(line: &str, gap: &str, separator: Option<char>) -> Self {
        let places = line.split(gap).scan(0, |start, piece| {
            let place = *start..*start + piece.chars().count();
            *start = place.end + gap.len();
            Some(place)
        });
        Self { places: places.collect(), separator }
    }

    /// Gives `take` one cell for each column, even where it then fails with why they cannot be trusted.
    fn cut(&self, line: &str, mut take: impl FnMut(&str)) -> Result<(), &'static str> {
        let separated = self.separator.filter(|mark| line.matches(*mark).count() + 1 == self.places.len());
        if let Some(separator) = separated
            && !line.contains('"')
        {
            let cells = || line.split(separator).map(unpadded);
            cells().for_each(take);
            return if cells().any(|cell| cell.contains('\t')) { Err(TABS) } else { Ok(()) };
        }
        let has_tabs = line.contains('\t') && self.separator != Some('\t');
        let is_rough = has_tabs || !line.is_ascii();
        let line = if has_tabs { widened(line) } else { line.into() };
        if self.by_place(&line, is_rough, &mut take) {
            Ok(())
        } else if has_tabs {
            Err(TABS)
        } else {
            Err("does not line up with the header's columns; SET MARKUP CSV ON gives a safer spool")
        }
    }

    /// Whether the line fits. Tabs and wide letters make its places rough: then each cell must also touch an edge of
    /// its column, and must not look like two.
    fn by_place(&self, line: &str, is_rough: bool, mut take: impl FnMut(&str)) -> bool {
        let mut cutter = Cutter::new(line);
        let mut fits = true;
        let mut looks_like_two = false;
        for (place, number) in self.places.iter().zip(1..) {
            let gap = cutter.until(place.start).trim_matches(' ');
            let separator = if number > 1 { self.separator } else { None };
            fits &= match separator {
                Some(mark) => gap.trim_matches(|letter| letter == '\t' && mark != '\t').chars().eq([mark]),
                None => unpadded(gap).is_empty(),
            };
            let rest = cutter.rest;
            let piece = cutter.until(place.end);
            let cell = unpadded(piece);
            if is_rough {
                let is_at_right = piece.ends_with(cell) && piece.chars().count() == place.len();
                fits &= !cell.contains('\t') && (piece.starts_with(cell) || is_at_right);
                fits &= !(looks_like_two && cell.is_empty() && self.separator.is_none());
                looks_like_two = cell.contains("  ");
            }
            take(if number == self.places.len() { unpadded(rest) } else { cell });
        }
        fits && unpadded(cutter.rest).is_empty()
    }
}
