//! Takes the records of a table's files into its sample.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use chrono::NaiveDate;
use indexmap::IndexMap;

use super::column::Evidence;
use super::feed::Feed;
use super::sample::{Aside, Sample, Seen};
use super::trailer::{Verdict, judge};
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{ColumnType, Input, Supply, are_alike, folded};
use crate::source::parsers::{
    Ask, Cells, FLAW, Header, Sink, holds_nul_bytes, read_file, sign_in_delimiter, sign_in_record,
};

/// The declared columns of a table, less room for its surrogate key and lookups.
const MAX_COLUMNS: usize = 900;
/// So many lines at the end may be a trailer.
const MAX_TRAILER: usize = 30;

/// Stops at a file that starts with a row, and gives that in `headless`.
pub fn read(
    sample: &mut Sample,
    feed: &Feed,
    input: &Input,
    room: usize,
    interrupt: &Interrupt,
    headless: &mut Option<Header>,
) -> Result<()> {
    let Supply::Files(files) = &input.supply else { return Ok(()) };
    for (origin, sample_file) in (0..).zip(&feed.files) {
        let ask = Ask { input, wanted: &[], name: &sample_file.name, interrupt };
        let mut file = Reading {
            sample,
            ask,
            origin,
            day: sample_file.day,
            room,
            headless,
            header: Header::default(),
            places: IndexMap::new(),
            wordy_start: None,
            held: VecDeque::new(),
            cells: Cells::default(),
        };
        read_file(Path::new(&sample_file.name), files, ask, &mut file)?;
        file.finish()?;
    }
    Ok(())
}

/// The reading of one file.
struct Reading<'a> {
    sample: &'a mut Sample,
    ask: Ask<'a>,
    origin: u32,
    day: Option<NaiveDate>,
    room: usize,
    headless: &'a mut Option<Header>,
    header: Header,
    /// For each of the sample's columns in this file, its cell.
    places: IndexMap<usize, usize>,
    /// The first line if it has no digit, as it may be a second line of the header, such as one of units.
    wordy_start: Option<(u64, String)>,
    /// The last lines so far, as they may be a trailer.
    held: VecDeque<(u64, String)>,
    cells: Cells,
}

impl Sink for Reading<'_> {
    fn start(&mut self, header: Header) -> Result<()> {
        let named = || header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        if named().any(|(_, name)| name.contains('\0')) {
            return Err(self.ask.refuse(holds_nul_bytes()));
        } else if named().count() > MAX_COLUMNS {
            return Err(self
                .ask
                .refuse(format!("has more columns than the limit of {MAX_COLUMNS} for a draft")));
        } else if header.is_row {
            *self.headless = Some(header);
            return Err(self.ask.refuse("has no header"));
        }
        for (cell, name) in named() {
            let key = self.key_of(name, &header);
            let entry = self.sample.columns.entry(key);
            let is_repeated = self.places.insert(entry.index(), cell).is_some();
            let evidence = Evidence::new(header.texts.contains(&cell));
            let seen = entry.or_insert(Seen {
                header: name.clone(),
                evidence,
                hashes: Vec::new(),
                files: Vec::new(),
                flaw: None,
            });
            seen.files.push(self.origin as usize);
            if is_repeated {
                seen.flaw = Some("is there twice; give the columns other names in `header`".into());
            }
        }
        if header.line > 1 && self.origin == 0 {
            let remark =
                format!("The header is on line {}, and the lines above it are passed over.", header.line);
            self.sample.remarks.push(remark);
        }
        self.sample.is_header_in_doubt |= header.is_in_doubt;
        self.sample.comma_sign = self.sample.comma_sign.or(sign_in_delimiter(header.delimiter));
        self.header = header;
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        if self.held.is_empty()
            && self.wordy_start.is_none()
            && !record.contains(|letter: char| letter.is_ascii_digit())
        {
            self.wordy_start = Some((line, record.to_owned()));
            return Ok(());
        }
        self.held.push_back((line, record.to_owned()));
        if self.held.len() > MAX_TRAILER
            && let Some((line, record)) = self.held.pop_front()
        {
            self.see(line, &record);
        }
        Ok(())
    }

    fn unnamed(&mut self, position: usize) {
        let remark = format!(
            "Column {} HAS VALUES AND NO NAME, so it is left out. To load it, list all the file's columns in `header`, \
             and pass over its own header with `skip_lines`.",
            position + 1
        );
        if !self.sample.remarks.contains(&remark) {
            self.sample.remarks.push(remark);
        }
    }
}

impl Reading<'_> {
    /// The key of a column in the sample. An earlier file may have spelled the same name a little otherwise.
    fn key_of(&self, name: &str, header: &Header) -> String {
        let key = folded(name);
        let known = &self.sample.columns;
        let is_same =
            |key: &&String| are_alike(key, name) && header.names.iter().all(|other| folded(other) != **key);
        let is_new = self.origin > 0 && !known.contains_key(&key);
        if !is_new {
            return key;
        }
        known.keys().find(is_same).cloned().unwrap_or(key)
    }

    /// Splits the record, and says whether it has the header's shape. A row with one more cell, and nothing in it, is
    /// left for the loader to judge.
    fn fits(&mut self, record: &str) -> bool {
        self.cells.split(record, self.header.delimiter);
        self.cells.misquoted.is_none()
            && (self.header.fits(&self.cells) || self.header.has_spare_cell(&self.cells))
            && !self.header.is_repeated_in(&self.cells)
    }

    fn see(&mut self, line: u64, record: &str) {
        if !self.fits(record) {
            return;
        }
        let Sample { columns, origins, rows, comma_sign, .. } = &mut *self.sample;
        let has_room = origins.len() as u64 == *rows && origins.len() * columns.len() < self.room;
        origins.extend(has_room.then_some(self.origin));
        *rows += 1;
        // The numbers show their marks as their types are found.
        *comma_sign = comma_sign.or_else(|| sign_in_record(&self.cells, |_| Some(ColumnType::Varchar(1))));
        for (&column, &cell) in &self.places {
            let seen = &mut columns[column];
            let cell = self.cells.get(cell).unwrap_or_default();
            seen.hashes.extend(has_room.then(|| hash(cell)));
            match cell.strip_prefix(FLAW) {
                Some(flaw) => {
                    _ = seen.flaw.get_or_insert_with(|| format!("{} on line {line}", flaw.escape_debug()))
                }
                None => seen.evidence.see(cell, self.day),
            }
        }
    }

    fn judge(&mut self, record: &str) -> Verdict {
        let fits = self.fits(record);
        let cell = |(&column, &cell): (&usize, &usize)| {
            let cell = self.cells.get(cell).filter(|cell| !cell.starts_with(FLAW));
            (cell.unwrap_or_default(), &self.sample.columns[column].evidence)
        };
        judge(&self.places.iter().map(cell).collect::<Vec<_>>(), fits)
    }

    /// Describes the line that was last split by its cell in one of its columns.
    fn aside(&self, column: usize, is_sure: bool) -> Aside {
        let (&column, &cell) = self.places.get_index(column).expect("the file has it");
        let label = self.cells.get(cell).unwrap_or_default().to_owned();
        Aside { header: self.sample.columns[column].header.clone(), label, is_sure }
    }

    /// Describes the line below the header, if it could not be one of the rows that follow. A line of units leaves the
    /// first cell empty.
    fn subheader(&mut self, record: &str) -> Option<Aside> {
        let is_odd = self.fits(record) && matches!(self.judge(record), Verdict::Trailer | Verdict::Doubtful);
        let column = (0..self.places.len()).find(|at| !self.aside(*at, false).label.trim().is_empty())?;
        (is_odd && self.ask.input.may_have_trailer()).then(|| self.aside(column, column > 0))
    }

    /// The trailer starts at the first line from which on none could be a row.
    fn finish(mut self) -> Result<()> {
        if self.header.names.is_empty() {
            return Err(self.ask.refuse("is empty"));
        }
        let mut held = std::mem::take(&mut self.held);
        let mut trailer = 0;
        while let Some((line, record)) = held.pop_front() {
            let rows = self.sample.rows + u64::from(self.wordy_start.is_some());
            let mut is_in_doubt = false;
            let may_end = self.ask.input.may_have_trailer()
                && rows > 0
                && held.iter().all(|(_, later)| {
                    let verdict = self.judge(later);
                    is_in_doubt |= verdict == Verdict::Doubtful;
                    matches!(verdict, Verdict::Trailer | Verdict::Doubtful)
                });
            match if may_end { self.judge(&record) } else { Verdict::Row } {
                verdict @ (Verdict::Trailer | Verdict::Doubtful) => {
                    self.sample.is_trailer_in_doubt |= is_in_doubt || verdict == Verdict::Doubtful;
                    trailer = held.len() + 1;
                    break;
                }
                Verdict::Labelled { column, is_sure } if !is_in_doubt => {
                    self.sample.total = Some(self.aside(column, is_sure));
                    if !is_sure {
                        self.see(line, &record);
                    }
                }
                _ => self.see(line, &record),
            }
        }
        if let Some((line, record)) = self.wordy_start.take() {
            match self.subheader(&record) {
                Some(subheader) => self.sample.subheader = Some(subheader),
                None => self.see(line, &record),
            }
        }
        self.sample.trailers.push(trailer);
        self.sample.columns.values_mut().for_each(|seen| seen.evidence.end_file());
        Ok(())
    }
}

/// Outer spaces count in text, but not around a number.
fn hash(cell: &str) -> u64 {
    let is_number = cell.trim().bytes().all(|byte| byte.is_ascii_digit());
    BuildHasherDefault::<DefaultHasher>::default().hash_one(if is_number { cell.trim() } else { cell })
}
