//! Reads bytes as a source's file, for the tests of the formats.

#[path = "../../../tests/common/writers.rs"]
pub mod writers;

use std::path::Path;

use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{Selection, Supply, Wanted, Warehouse};
use crate::source::header::Header;
use crate::source::records::Cells;
use crate::source::sink::{Ask, FLAW, Sink};

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    name: &'a str,
    settings: &'a str,
}

#[derive(Default)]
pub struct Found {
    pub header: Header,
    pub lines: Vec<u64>,
    /// The wanted cells with `|` between them. A flaw starts with `!`.
    pub rows: Vec<String>,
}

impl Sink for Found {
    fn start(&mut self, header: Header) -> Result<()> {
        self.header = header;
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        let mut cells = Cells::default();
        cells.split(record, self.header.delimiter);
        assert!(self.header.fits(&cells) && self.lines.last().is_none_or(|last| *last < line), "{record}");
        let shown: Vec<_> = match self.header.positions.as_slice() {
            [] => cells.iter().collect(),
            wanted => wanted.iter().map(|at| at.and_then(|at| cells.get(at)).unwrap_or_default()).collect(),
        };
        self.rows.push(shown.join("|").replace(FLAW, "!"));
        self.lines.push(line);
        Ok(())
    }

    fn is_row(&mut self, record: &str, _: bool) -> bool {
        record.starts_with(|letter: char| letter.is_ascii_digit())
    }
}

impl<'a> Sample<'a> {
    pub const fn named(name: &'a str) -> Self {
        Self { name, settings: "" }
    }

    pub fn with(self, settings: &'a str) -> Self {
        Self { settings, ..self }
    }

    /// `sink` is made for the file's path.
    pub fn send<S: Sink>(
        self,
        bytes: &[u8],
        wanted: &[&str],
        sink: impl FnOnce(&Path) -> S,
    ) -> Result<S, String> {
        let Self { name, settings } = self;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        let text = format!(
            "[fact.f]\nsource = {{ path = '{name}', {settings} }}\ndate = 'day'\ncolumns = {{ day = 'date' }}"
        );
        let warehouse = Warehouse::parse(&folder.path().join("w.toml"), &text, &Selection::default());
        let input = &warehouse.as_ref().map_err(|error| error.to_string())?.facts[0].source.inputs[0];
        let Supply::Files(files) = &input.supply else { unreachable!() };
        let ask = Ask {
            input,
            wanted: &Wanted::all(wanted.iter().copied()),
            name,
            interrupt: &Interrupt::default(),
        };
        let mut sink = sink(&path);
        super::read(&path, files, ask, &mut sink).map(|_| sink).map_err(|error| error.to_string())
    }

    pub fn find(self, bytes: &[u8], wanted: &[&str]) -> Result<Found, String> {
        self.send(bytes, wanted, |_| Found::default())
    }

    pub fn read(self, bytes: &[u8], wanted: &[&str]) -> Result<Vec<String>, String> {
        self.find(bytes, wanted).map(|found| found.rows)
    }

    pub fn header(self, bytes: &[u8], wanted: &[&str]) -> Header {
        self.find(bytes, wanted).unwrap().header
    }

    #[track_caller]
    pub fn refuses(self, bytes: &[u8], wanted: &[&str], phrase: &str) {
        let outcome = self.read(bytes, wanted);
        assert!(outcome.as_ref().is_err_and(|refusal| refusal.contains(phrase)), "{phrase}: {outcome:?}");
    }
}

/// Overwrites a byte or two.
pub fn damage(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..=2) {
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
    }
    bytes
}
