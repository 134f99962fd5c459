//! Where a table starts among the first lines of a file or a sheet, when no declared column shows that.
//!
//! A header has words where the lines below it have numbers or dates. Above it there may be titles, or a block such as
//! a bank's account details.

use std::sync::LazyLock;

use crate::model::{ColumnType, DateStyle, Zone};
use crate::naming::says;
use crate::source::cell::Spelling;

/// The usual spellings of NULL.
pub const NULLS: [&str; 11] =
    ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "(null)", "\\N", "None", "NaN", "-"];
/// Words that are common in the names of columns, and rare as values.
const NAME_WORDS: &str = "id key code no nr number name date day datum time type kind text description amount betrag price \
    qty quantity value city country category status title label email address balance currency reference";
/// This many lines below a line are looked at, to see what its columns hold.
const BELOW: usize = 20;
static SHORT_DATES: LazyLock<DateStyle> = LazyLock::new(|| DateStyle::of("%d-%b-%y"));

#[derive(Clone, Copy, Default)]
pub struct Start {
    pub line: u64,
    /// Whether that line is the first row. Otherwise it is the header.
    pub is_row: bool,
    /// Whether the header, or a line above the first row, could just as well be a row.
    pub is_in_doubt: bool,
}

/// A line that is not blank.
pub struct Line {
    number: u64,
    /// The cells without their outer spaces.
    pub cells: Vec<String>,
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Nothing,
    /// Text without a digit.
    Word,
    /// Text with a digit.
    Code,
    Number,
    Date,
}

pub fn start(lines: &[Line]) -> Option<Start> {
    let widest = lines.iter().map(Line::filled).max()?;
    let mut header = None::<&Line>;
    let mut first_row = None;
    let mut rows = 0;
    for (at, line) in lines.iter().enumerate() {
        let above = &lines[..at];
        let below = &lines[at + 1..];
        let columns = typed_columns(below.iter(), widest);
        if line.is_row_of(&columns) {
            first_row.get_or_insert(line);
            rows += 1;
        } else if line.filled() * 2 > widest && rows <= below.len() {
            let is_first = header.is_none() && rows == 0;
            // A short table of balances may follow the dated rows.
            let has_dates = |lines: &[Line]| lines.iter().any(|line| line.kinds.contains(&Kind::Date));
            let is_summary =
                header.is_some() && below.len() < above.len() && has_dates(above) && !has_dates(below);
            if is_first || !is_summary && line.outranks(header, above, &columns, rows) {
                header = Some(line);
                first_row = None;
                rows = 0;
            }
        }
    }
    let Some(header) = header else {
        let line = first_row.unwrap_or(&lines[0]).number;
        return Some(Start { line, is_row: first_row.is_some(), is_in_doubt: line > lines[0].number });
    };
    let below: Vec<_> =
        lines.iter().filter(|line| line.number > header.number && line.cells != header.cells).collect();
    let is_nameless = header.count_names() == 0;
    let is_row = is_nameless && header.recurs_in(&below);
    let is_in_doubt =
        if is_row { header.number > lines[0].number } else { is_nameless && header.is_shaped_like(&below) };
    Some(Start { line: header.number, is_row, is_in_doubt })
}

/// The columns in which at least half of the values are numbers, or are dates.
fn typed_columns<'l>(lines: impl Iterator<Item = &'l Line>, widest: usize) -> Vec<(usize, Kind)> {
    let wide: Vec<_> = lines.take(BELOW).filter(|line| line.filled() * 2 > widest).collect();
    let kind_of = |at: usize| {
        let kinds = || wide.iter().map(move |line| line.kind(at)).filter(|kind| *kind != Kind::Nothing);
        let is_usual =
            |kind: &Kind| kinds().filter(|other| other == kind).count() * 2 >= kinds().count().max(1);
        Some((at, [Kind::Date, Kind::Number].into_iter().find(is_usual)?))
    };
    (0..wide.iter().map(|line| line.cells.len()).max().unwrap_or(0)).filter_map(kind_of).collect()
}

impl Line {
    pub fn new<'c>(number: u64, cells: impl Iterator<Item = &'c str>) -> Self {
        let cells: Vec<_> = cells.map(|cell| cell.trim().to_owned()).collect();
        let mut kinds: Vec<_> = cells.iter().map(|cell| Kind::of(cell)).collect();
        // Years that rise or fall from left to right, and no other number, name the columns of a wide table.
        let numbers = cells.iter().zip(&kinds).filter(|(_, kind)| **kind == Kind::Number);
        let years: Option<Vec<_>> = numbers
            .map(|(cell, _)| cell.parse::<u16>().ok().filter(|year| (1900..2100).contains(year)))
            .collect();
        let are_names = |years: Vec<u16>| match years[..] {
            [one, other] => one.abs_diff(other) == 1,
            _ => years.len() > 2 && (years.is_sorted_by(|a, b| a < b) || years.is_sorted_by(|a, b| a > b)),
        };
        if years.is_some_and(are_names) {
            kinds.iter_mut().filter(|kind| **kind == Kind::Number).for_each(|kind| *kind = Kind::Word);
        }
        Self { number, cells, kinds }
    }

    fn kind(&self, at: usize) -> Kind {
        self.kinds.get(at).copied().unwrap_or(Kind::Nothing)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Counts the cells that have one of the `NAME_WORDS`.
    pub fn count_names(&self) -> usize {
        let words = Vec::from_iter(NAME_WORDS.split_whitespace());
        self.cells.iter().filter(|cell| says(cell, &words)).count()
    }

    fn has_values(&self) -> bool {
        self.kinds.iter().any(|kind| matches!(kind, Kind::Number | Kind::Date))
    }

    /// Whether the line fits the typed `columns` below it. A code may stand among numbers, as `A7` does. With no such
    /// columns, any number or date makes the line a row.
    fn is_row_of(&self, columns: &[(usize, Kind)]) -> bool {
        let fits = |&(at, kind): &(usize, Kind)| [kind, Kind::Nothing, Kind::Code].contains(&self.kind(at));
        let shows = |&(at, kind): &(usize, Kind)| self.kind(at) == kind;
        if columns.is_empty() {
            self.has_values()
        } else {
            columns.iter().all(fits) && columns.iter().any(shows)
        }
    }

    /// Whether this line is the header, so that the lines `above` it are no part of the table. In doubt it is not,
    /// since that would lose rows. `rows` is how many of the lines above look like rows.
    fn outranks(
        &self,
        header: Option<&Self>,
        above: &[Self],
        columns: &[(usize, Kind)],
        rows: usize,
    ) -> bool {
        let repeats_a_name = (1..self.cells.len())
            .any(|at| !self.cells[at].is_empty() && self.cells[at] == self.cells[at - 1]);
        if self.has_values() || repeats_a_name || header.is_some_and(|header| header.cells == self.cells) {
            return false;
        }
        let widest_above = above.iter().map(Self::filled).max().unwrap_or(0);
        let follows_gap = above.last().is_some_and(|last| last.number + 1 < self.number);
        let has_label = header.is_some_and(|header| {
            header.has_values() || header.cells.iter().any(|cell| cell.ends_with([':', '：']))
        });
        let named: Vec<_> = columns.iter().filter(|(at, _)| self.kind(*at) == Kind::Word).collect();
        let cannot_be_row = named.len() > 1 || named.iter().any(|(_, kind)| *kind == Kind::Date);
        let [own_names, other_names] = [Some(self), header].map(|line| line.map_or(0, Self::count_names));
        match self.filled().checked_sub(widest_above) {
            Some(0 | 1) if follows_gap && own_names > other_names && rows <= 1 => true,
            Some(0 | 1) if !follows_gap && !has_label && header.is_some() && own_names <= other_names => {
                false
            }
            Some(2..) => true,
            Some(1) => follows_gap || has_label || cannot_be_row || header.is_none(),
            Some(0) if rows > 1 => follows_gap && cannot_be_row,
            Some(0) => cannot_be_row || has_label || !named.is_empty() && (follows_gap || header.is_none()),
            _ => rows == 0 && (has_label || follows_gap) && cannot_be_row,
        }
    }

    /// Among texts alone, a value that comes again below shows that the first line is a row.
    fn recurs_in(&self, below: &[&Self]) -> bool {
        let recurs = |(at, cell): (usize, &String)| {
            !cell.is_empty() && below.iter().any(|line| line.cells.get(at) == Some(cell))
        };
        !below.iter().any(|line| line.has_values()) && self.cells.iter().enumerate().any(recurs)
    }

    /// Whether each cell is written as one below it is. Names in lower case are taken to be names.
    fn is_shaped_like(&self, below: &[&Self]) -> bool {
        let shape = |line: &Self, at: usize| {
            let cell = line.cells.get(at).map_or("", String::as_str);
            (
                line.kind(at),
                cell.starts_with(char::is_uppercase),
                cell.contains(char::is_lowercase),
                cell.contains('@'),
            )
        };
        let is_alike = |at| {
            self.kind(at) == Kind::Nothing || below.iter().any(|line| shape(line, at) == shape(self, at))
        };
        let has_typed_column =
            typed_columns(below.iter().copied(), 0).iter().any(|(at, _)| self.kind(*at) == Kind::Word);
        !has_typed_column
            && self.cells.iter().any(|cell| cell.starts_with(char::is_uppercase))
            && (0..self.cells.len()).all(is_alike)
    }
}

impl Kind {
    fn of(cell: &str) -> Self {
        let plain = Spelling::plain(Zone::default());
        let is_number =
            |decimal| Spelling { decimal: Some(decimal), ..plain }.read(cell, ColumnType::Double).is_ok();
        let is_date = |dates: &DateStyle| Spelling { dates, ..plain }.read(cell, ColumnType::Date).is_ok();
        if cell.is_empty() || NULLS.contains(&cell) {
            Self::Nothing
        } else if !cell.contains(|letter: char| letter.is_ascii_digit()) {
            Self::Word
        } else if is_number('.') || is_number(',') {
            Self::Number
        } else if !cell.contains(char::is_alphabetic) || is_date(DateStyle::USUAL) || is_date(&SHORT_DATES) {
            // Times count too, as do dates in any order.
            Self::Date
        } else {
            Self::Code
        }
    }
}
