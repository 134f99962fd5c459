//! What a table's files hold, and the settings that they need.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::column::{Evidence, MARKS};
use super::names::Feed;
use super::reading;
use crate::error::{Error, Result};
use crate::import::toml::quoted;
use crate::interrupt::Interrupt;
use crate::model::{Files, Format, Input, Supply, folded};
use crate::source::parsers::Header;

#[derive(Default)]
pub struct Sample {
    pub feed: Feed,
    /// By folded name.
    pub columns: IndexMap<String, Seen>,
    pub rows: u64,
    /// For each row that is remembered, the position of its file.
    pub origins: Vec<u32>,
    /// Keys of the source, each with its value in TOML and a comment.
    pub settings: Vec<(&'static str, String, &'static str)>,
    pub remarks: Vec<String>,
    /// In `MARKS`.
    pub mark: usize,
    pub nulls: BTreeSet<&'static str>,
    pub delimiter: u8,
    pub trailers: usize,
    pub first_misfit: Option<String>,
}

pub struct Seen {
    pub header: String,
    pub evidence: Evidence,
    /// Of the rows that are remembered.
    pub hashes: Vec<u64>,
    pub files: usize,
    /// Why it cannot be read.
    pub flaw: Option<String>,
}

impl Sample {
    /// `room` is how many cells it may remember.
    pub fn read(feed: Feed, room: usize, interrupt: &Interrupt) -> Result<Self> {
        let mut files = Files { format: Format::of_name(&feed.files[0].0), ..Files::default() };
        let mut settings = Vec::new();
        loop {
            let (mut sample, mut headless) = (Self::default(), None);
            let input = Input::new(Supply::Files(files));
            let outcome = reading::read(&mut sample, &feed, &input, room, interrupt, &mut headless);
            let is_typed = input.is_typed();
            let Supply::Files(same) = input.supply else { unreachable!("it was made so") };
            files = same;
            match (outcome, headless) {
                (_, Some(Header { line, delimiter, names, .. })) => {
                    let names: Vec<_> = (1..=names.len()).map(|number| format!("column_{number}")).collect();
                    settings.push((
                        "header",
                        format!("{names:?}"),
                        "the first line looks like a row: name the columns",
                    ));
                    settings.push(("delimiter", quoted(&char::from(delimiter).to_string()), ""));
                    settings.extend(
                        (line > 1).then(|| ("skip_lines", (line - 1).to_string(), "a title, it seems")),
                    );
                    (files.header, files.skip_lines) = (Some(names), line as u32 - 1);
                    files.format = Format::Csv { delimiter: Some(delimiter) };
                }
                (Err(error), _) if files.encoding.is_none() && error.message.contains("`encoding`") => {
                    files.encoding = Some(encoding_rs::WINDOWS_1252);
                    settings.push((
                        "encoding",
                        quoted("windows-1252"),
                        "a GUESS, as it is not UTF-8: check the accents",
                    ));
                }
                (outcome, _) => {
                    return outcome.and_then(|()| Self { feed, settings, ..sample }.settle(is_typed));
                }
            }
        }
    }

    fn settle(mut self, is_typed: bool) -> Result<Self> {
        let files = self.feed.files.len();
        self.columns.retain(|_, seen| {
            let flaw = seen.flaw.as_deref().or((seen.files < files).then_some("is not in every file"));
            self.remarks
                .extend(flaw.map(|flaw| format!("{} is left out, since it {flaw}.", quoted(&seen.header))));
            flaw.is_none()
        });
        if self.columns.is_empty() {
            let name = &self.feed.files[0].0;
            return Err(Error::refused(format!(
                "{name} has no column that can be read. {}",
                self.remarks.join(" ")
            )));
        }
        if self.columns.len() == 1 && !is_typed {
            self.remarks.push("Only one column was found. For others, set `delimiter` or `widths`.".into());
        }
        self.remarks.extend(self.first_misfit.take());
        if self.trailers == files {
            self.settings.push(("trailer_lines", "1".into(), "the last line does not look like a row"));
        } else if self.trailers > 0 {
            self.remarks.push("Some files end in what looks like a trailer; see `trailer_lines`.".into());
        }
        self.choose_mark(is_typed);
        self.choose_nulls();
        Ok(self)
    }

    /// The one under which the most columns are numbers. A typed format's own numbers have been seen with a point.
    fn choose_mark(&mut self, is_typed: bool) {
        let columns = || self.columns.values().map(|seen| &seen.evidence.numbers);
        let shows =
            |own: usize| columns().any(|numbers| numbers[own].is_some() && numbers[3 - own].is_none());
        let order: &[usize] = match (shows(1), shows(2)) {
            _ if is_typed => &[1, 0],
            (false, true) => &[1, 0, 2],
            (false, false) if self.delimiter == b';' => &[1, 2, 0],
            _ => &[2, 1, 0],
        };
        let count = |mark: &usize| columns().filter(|numbers| numbers[*mark].is_some()).count();
        let mark = order.iter().copied().max_by_key(count).unwrap_or(0);
        let is_open =
            !shows(1) && !shows(2) && !is_typed && columns().any(|numbers| numbers[1] != numbers[2]);
        if let Some(decimal) = MARKS[mark].or(is_open.then_some('.')) {
            let comment = if is_open { "AMBIGUOUS: is 1.234 or 1,234 a little over one?" } else { "" };
            self.settings.push(("decimal", format!("\"{decimal}\""), comment));
        }
        self.mark = mark;
    }

    /// Only those that stand among numbers or dates, since a text may well be `NA`.
    fn choose_nulls(&mut self) {
        let is_text = |seen: &&Seen| seen.evidence.guess(&folded(&seen.header), self.mark).kind.is_text();
        let (texts, others): (Vec<_>, Vec<_>) = self.columns.values().partition(is_text);
        let nulls: BTreeSet<_> = others.iter().flat_map(|seen| seen.evidence.nulls.iter().copied()).collect();
        if !nulls.is_empty() {
            let hits_text = texts.iter().any(|seen| !seen.evidence.nulls.is_disjoint(&nulls));
            let comment = if hits_text { "this holds in the text columns too: is that right?" } else { "" };
            self.settings.push(("null", format!("{:?}", Vec::from_iter(&nulls)), comment));
        }
        self.nulls = nulls;
    }
}
