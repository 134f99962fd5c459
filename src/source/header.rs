//! Finds the header: the first line that holds every declared column. It also fixes the delimiter.

use std::io::Read;

use super::matching::{claims, missing};
use super::padding::Padding;
use super::records::{Cells, Records};
use super::sink::SEPARATOR;
use crate::error::{Complaint, Symptom};
use crate::model::{Wanted, closest, folded};

pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down a title may push the header.
pub const MAX_LINES: usize = 100;
/// The bytes that are held in order to look at such lines twice.
pub const MAX_LOOKAHEAD: usize = 1 << 20;
/// The width of a spreadsheet, whose exports may pad the header with empty cells.
const MAX_COLUMNS: usize = 16_384;
const CHANGED: &str = "if it has another name here, list both in its `from`, and if it came later, set its `since` to a day after those being read";

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The line of the names, or 0 where they stand on none.
    pub line: u64,
    pub delimiter: u8,
    pub names: Vec<String>,
    pub padding: Padding,
    /// The cell of each wanted column. It is `None` for a column that the input may lack, and does.
    pub positions: Vec<Option<usize>>,
    /// Columns that the input has, and its records leave out.
    pub unread: Vec<String>,
    /// The cells that the format itself declares as text.
    pub texts: Vec<usize>,
    /// Whether the best guess at a header looks like the first row. Only a read that asks for no column guesses.
    pub is_row: bool,
    /// Whether the guess at where the table starts could well be wrong, so that a row would be lost.
    pub is_in_doubt: bool,
}

/// The complaint about text that has NUL bytes, as UTF-16 does when it is read in another encoding.
pub fn holds_nul_bytes() -> Complaint {
    Complaint::new("holds NUL bytes")
        .with_remedy("if it is text, set the source's `encoding`, for instance to \"utf-16le\"")
        .showing(Symptom::WrongEncoding)
}

/// The search for a header among lines.
pub struct Search<'a> {
    wanted: &'a [Wanted<'a>],
    best: Option<Header>,
}

impl<'a> Search<'a> {
    pub fn new(wanted: &'a [Wanted<'a>]) -> Self {
        Self { wanted, best: None }
    }

    /// Offers one way to read a line as the header. The positions of its columns are found here.
    pub fn offer(&mut self, header: Header) {
        let header = header.placed(self.wanted);
        let is_better = |best: &Header| {
            if best.line == header.line {
                (header.count_found(), header.names.len()) > (best.count_found(), best.names.len())
            } else {
                header.is_whole(self.wanted) || header.count_found() > best.count_found()
            }
        };
        if self.best.as_ref().is_none_or(is_better) {
            self.best = Some(header);
        }
    }

    /// The best header that was offered, if it has every column that is needed.
    pub fn found(&mut self) -> Result<Option<Header>, Complaint> {
        let found = self.best.take_if(|best| best.is_whole(self.wanted));
        found.map(|header| header.check_repeats(self.wanted).map(|()| header)).transpose()
    }

    /// Reads on to the end of the header if that starts on the next line, and otherwise past that line.
    pub fn try_line(
        &mut self,
        records: &mut Records<impl Read>,
        delimiters: &[u8],
    ) -> Result<Option<Header>, Complaint> {
        let Some((line, text)) = records.peek_line()? else { return Ok(None) };
        let mut whole = Vec::new();
        for &delimiter in delimiters {
            // A title may open a quote that nothing closes.
            let record = records.peek_record(delimiter).inspect(|_| whole.push(delimiter));
            let record = record.as_deref().unwrap_or(&text);
            let count = Cells::of(record, delimiter).len();
            if count > MAX_COLUMNS {
                return Err(
                    format!("line {line} has {count} columns, more than the limit of {MAX_COLUMNS}").into()
                );
            }
            let padding = Padding::of(record, delimiter);
            let cells = padding.cells(record, delimiter);
            let names = cells.iter().map(|name| name.trim().to_owned()).collect();
            self.offer(Header { line, delimiter, names, padding, ..Header::default() });
        }
        let found =
            self.found()?.filter(|header| !records.ahead(|ahead| header.is_outdone(ahead, self.wanted)));
        records.next(
            found.as_ref().map(|header| header.delimiter).filter(|delimiter| whole.contains(delimiter)),
        )?;
        Ok(found)
    }

    /// What the line that is nearest to a header lacks. Returns `None` if nothing was offered.
    pub fn failure(self) -> Option<Complaint> {
        self.best.map(|nearest| nearest.explain_missing(self.wanted))
    }
}

impl Header {
    /// The header of an input that knows its columns, and whose cells are `Joined`.
    pub fn of_names(names: Vec<String>, wanted: &[Wanted]) -> Result<Self, Complaint> {
        let header = Self { delimiter: SEPARATOR, names, ..Self::default() }.placed(wanted);
        if !header.is_whole(wanted) {
            return Err(header.explain_missing(wanted));
        }
        header.check_repeats(wanted).map(|()| header)
    }

    /// Finds the positions of those wanted columns that the header has.
    pub fn placed(self, wanted: &[Wanted]) -> Self {
        let positions = claims(&self.names, wanted).iter().map(|claims| claims.first().copied()).collect();
        Self { positions, ..self }
    }

    pub fn count_found(&self) -> usize {
        self.positions.iter().flatten().count()
    }

    /// Whether it has every column that is needed. A line with none at all is no header, even if none is needed.
    pub fn is_whole(&self, wanted: &[Wanted]) -> bool {
        self.positions.iter().zip(wanted).all(|(position, column)| position.is_some() || column.may_lack)
            && (wanted.is_empty() || self.count_found() > 0)
    }

    /// Whether a line further down has more of the wanted columns. A title can pass for the header when columns
    /// with `since` may be absent.
    fn is_outdone(&self, records: &mut Records<impl Read>, wanted: &[Wanted]) -> bool {
        let mut bytes = 0;
        for _ in (0..MAX_LINES).take_while(|_| self.count_found() < wanted.len()) {
            let Ok(Some(record)) = records.next(None) else { break };
            bytes += record.text.len();
            let cells = Padding::BOTH.cells(record.text, self.delimiter);
            let other = Self {
                names: cells.iter().take(MAX_COLUMNS).map(str::to_owned).collect(),
                ..Self::default()
            }
            .placed(wanted);
            if other.is_whole(wanted) && other.count_found() > self.count_found() {
                return true;
            } else if bytes > MAX_LOOKAHEAD {
                break;
            }
        }
        false
    }

    pub fn is_read(&self, position: usize) -> bool {
        self.positions.contains(&Some(position))
    }

    /// Searches the first lines for the header. Returns `None` for a file with nothing in it.
    pub fn find(records: &mut Records<impl Read>, wanted: &[Wanted]) -> Result<Option<Self>, Complaint> {
        let mut search = Search::new(wanted);
        for _ in 0..MAX_LINES {
            if let Some(header) = search.try_line(records, &DELIMITERS)? {
                return Ok(Some(header));
            }
        }
        search.failure().map_or(Ok(None), Err)
    }

    fn check_repeats(&self, wanted: &[Wanted]) -> Result<(), Complaint> {
        let claims = claims(&self.names, wanted);
        let Some(&[first, second, ..]) = claims.iter().map(Vec::as_slice).find(|claims| claims.len() > 1)
        else {
            return Ok(());
        };
        let place = if self.line > 0 { format!("line {} ", self.line) } else { String::new() };
        let one = &self.names[first];
        let other = &self.names[second];
        if folded(one) == folded(other) {
            let positions = format!("{} and {}", first + 1, second + 1);
            Err(Complaint::new(format!("{place}has the column `{one}` twice, at positions {positions}"))
                .with_remedy("rename one of them"))
        } else {
            Err(Complaint::new(format!("{place}has both `{one}` and `{other}`"))
                .with_remedy("name the one to read in the column's `from`"))
        }
    }

    fn explain_missing(&self, wanted: &[Wanted]) -> Complaint {
        if self.names.iter().any(|name| name.contains('\0')) {
            return holds_nul_bytes();
        }
        let mut missing = missing(&self.names, wanted);
        if missing.is_empty() {
            missing.extend(wanted);
        }
        missing.dedup_by_key(|column| column.names.clone());
        let list: Vec<_> =
            missing.iter().map(|column| format!("`{}`", column.names.join("` or `"))).collect();
        let list = list.join(", ");
        let ignored = self.ignored();
        let hint = match missing.iter().find_map(|column| closest(column.names[0], ignored.iter().copied())) {
            Some(near) => format!(
                "to read `{near}`, name it in the column's `from`, the lookup's `on` or the source's `columns`"
            ),
            None if self.line == 0 => format!("it has {}; {CHANGED}", self.names.join(", ")),
            None if self.count_found() == 0 => "if the file has no header line, list its columns in `header` or `widths`; check `delimiter` too".into(),
            None => CHANGED.into(),
        };
        let cause = match self.line {
            0 => format!("lacks the column {list}"),
            line => format!("lacks the column {list} (the nearest to a header is line {line})"),
        };
        Complaint::new(cause).with_remedy(hint)
    }

    /// The named input columns that nothing declares.
    pub fn ignored(&self) -> Vec<&str> {
        let unused =
            self.names.iter().enumerate().filter(|(at, name)| !name.is_empty() && !self.is_read(*at));
        unused.map(|(_, name)| name).chain(&self.unread).map(String::as_str).collect()
    }

    /// Whether the position has a column which nothing declares. The unnamed cells at the header's end are no columns.
    pub fn skips(&self, position: usize) -> bool {
        !self.is_read(position) && self.names.iter().skip(position).any(|name| !name.is_empty())
    }

    /// Whether a row has the header's columns. A row may leave out only the header's trailing unnamed cells, and may
    /// put nothing in them.
    #[inline]
    pub fn fits(&self, cells: &Cells) -> bool {
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        (named..=self.names.len()).contains(&cells.len())
            && (named..cells.len())
                .all(|position| cells.get(position).is_some_and(|cell| cell.trim().is_empty()))
    }

    /// Whether the row has one more cell than the header, and nothing in that last cell.
    pub fn has_spare_cell(&self, cells: &Cells) -> bool {
        cells.len() == self.names.len() + 1 && cells.ends_blank()
    }

    /// Whether a row repeats the header, as happens in files that were joined together.
    #[inline]
    pub fn is_repeated_in(&self, cells: &Cells) -> bool {
        // Every row comes by here, and most start with a digit.
        let starts_with_digit = |text: &str| text.as_bytes().first().is_some_and(u8::is_ascii_digit);
        let is_same = |(name, cell): (&String, &str)| {
            (starts_with_digit(name) || !starts_with_digit(cell))
                && name == cell.trim_start_matches('\u{feff}').trim()
        };
        self.names.iter().zip(cells.iter()).all(is_same)
    }
}
