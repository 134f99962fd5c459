//! Takes the records of a table's files into its sample.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use chrono::NaiveDate;
use indexmap::IndexMap;

use super::column::Evidence;
use super::names::Feed;
use super::sample::{Sample, Seen};
use crate::error::Result;
use crate::import::toml::quoted;
use crate::interrupt::Interrupt;
use crate::model::{Files, Input, Supply, folded};
use crate::source::parsers::{Ask, Cells, FLAW, Header, SEPARATOR, Sink, is_value, read_file};

/// The declared columns of a table, less room for its surrogate key and lookups.
const MAX_COLUMNS: usize = 900;
const TRAILER_WORDS: [&str; 7] = ["total", "totals", "grand", "sum", "summe", "trailer", "count"];

pub fn read(
    sample: &mut Sample,
    feed: &Feed,
    input: &Input,
    room: usize,
    interrupt: &Interrupt,
    headless: &mut Option<Header>,
) -> Result<()> {
    let Supply::Files(files) = &input.supply else { return Ok(()) };
    for (origin, &(ref name, day)) in (0..).zip(&feed.files) {
        let ask = Ask { input, wanted: &[], name, interrupt };
        let (header, places, last, cells) = Default::default();
        let mut file =
            Reading { sample, ask, files, origin, day, room, headless, header, places, last, cells };
        read_file(Path::new(name), files, ask, &mut file)?;
        file.finish()?;
    }
    Ok(())
}

/// Of one file.
struct Reading<'a> {
    sample: &'a mut Sample,
    ask: Ask<'a>,
    files: &'a Files,
    origin: u32,
    day: Option<NaiveDate>,
    room: usize,
    /// Takes a header that is more likely a row.
    headless: &'a mut Option<Header>,
    header: Header,
    /// For each of the sample's columns in this file, its cell.
    places: IndexMap<usize, usize>,
    /// Held back, as it may be a trailer.
    last: Option<(u64, String)>,
    cells: Cells,
}

impl Sink for Reading<'_> {
    fn start(&mut self, header: Header) -> Result<()> {
        let named = || header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        if named().any(|(_, name)| name.contains('\0')) {
            return Err(self.ask.refuse("holds NUL bytes; if it is UTF-16, save it with a byte-order mark"));
        } else if named().count() > MAX_COLUMNS {
            return Err(self
                .ask
                .refuse(format!("has more columns than the limit of {MAX_COLUMNS} for a draft")));
        }
        let is_year = |name: &str| name.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year));
        let values: Vec<_> = named().filter(|(_, name)| is_value(name) && !is_year(name)).collect();
        if (values.len() * 2 >= header.names.len() || values.first().is_some_and(|(at, _)| *at == 0))
            && header.delimiter != SEPARATOR
            && self.files.header.is_none()
        {
            *self.headless = Some(header);
            return Err(self.ask.refuse("has no header"));
        }
        for (cell, name) in named() {
            let entry = self.sample.columns.entry(folded(name));
            let is_repeated = self.places.insert(entry.index(), cell).is_some();
            let (header, evidence) = (name.clone(), Evidence::new());
            let seen = entry.or_insert(Seen { header, evidence, hashes: Vec::new(), files: 0, flaw: None });
            seen.files += 1;
            if is_repeated {
                seen.flaw = Some("is there twice; give the columns other names in `header`".into());
            }
        }
        (self.sample.delimiter, self.header) = (header.delimiter, header);
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        if let Some((line, record)) = self.last.replace((line, record.to_owned())) {
            self.see(line, &record);
        }
        Ok(())
    }
}

impl Reading<'_> {
    /// Splits the record too.
    fn fits(&mut self, record: &str) -> bool {
        self.cells.split(record, self.header.delimiter);
        self.cells.misquoted.is_none()
            && self.header.fits(&self.cells)
            && !self.header.is_repeated_in(&self.cells)
    }

    fn see(&mut self, line: u64, record: &str) {
        if !self.fits(record) {
            let remark = || {
                format!(
                    "Line {line} of {} does not fit the header, and will be rejected.",
                    quoted(self.ask.name)
                )
            };
            self.sample.first_misfit.get_or_insert_with(remark);
            return;
        }
        let Sample { columns, origins, rows, .. } = &mut *self.sample;
        let has_room = origins.len() as u64 == *rows && origins.len() * columns.len() < self.room;
        origins.extend(has_room.then_some(self.origin));
        *rows += 1;
        for (&column, &cell) in &self.places {
            let (seen, cell) = (&mut columns[column], self.cells.get(cell).unwrap_or_default());
            seen.hashes.extend(has_room.then(|| hash(cell)));
            match cell.strip_prefix(FLAW) {
                Some(flaw) => {
                    _ = seen.flaw.get_or_insert_with(|| format!("{} on line {line}", flaw.escape_debug()))
                }
                None => seen.evidence.see(cell, self.day),
            }
        }
    }

    fn finish(mut self) -> Result<()> {
        if self.header.names.is_empty() {
            return Err(self.ask.refuse("is empty"));
        }
        let Some((line, record)) = self.last.take() else { return Ok(()) };
        let fits = self.fits(&record);
        let filled: Vec<_> = self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty()).collect();
        let word = filled.first().and_then(|cell| cell.split([' ', ':']).next()).map(str::to_lowercase);
        let is_total = word.is_some_and(|word| TRAILER_WORDS.contains(&word.as_str()))
            && filled.len() < self.places.len();
        if self.ask.input.may_have_trailer() && (!fits || is_total) {
            self.sample.trailers += 1;
        } else {
            self.see(line, &record);
        }
        Ok(())
    }
}

/// Outer spaces count in text, but not around a number.
fn hash(cell: &str) -> u64 {
    let is_number = cell.trim().bytes().all(|byte| byte.is_ascii_digit());
    BuildHasherDefault::<DefaultHasher>::default().hash_one(if is_number { cell.trim() } else { cell })
}
