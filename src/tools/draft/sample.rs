//! What a table's files hold, and the settings that they need.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::column::{Evidence, MARKS};
use super::feed::Feed;
use super::reading;
use super::setting::Setting;
use crate::error::{Error, Result, Symptom};
use crate::interrupt::Interrupt;
use crate::model::{Files, Format, Input, Supply, folded};
use crate::source::parsers::Header;
use crate::tools::import::toml::{list, quoted};

#[derive(Default)]
pub struct Sample {
    pub feed: Feed,
    /// The columns, by their folded names.
    pub columns: IndexMap<String, Seen>,
    pub rows: u64,
    /// For each row that is remembered, the position of its file.
    pub origins: Vec<u32>,
    /// The keys to give the source in the warehouse file.
    pub settings: Vec<Setting>,
    pub remarks: Vec<String>,
    /// The positions in `MARKS` of the marks that the numbers may have, with the likeliest first.
    pub marks: Vec<usize>,
    pub nulls: BTreeSet<&'static str>,
    pub comma_sign: Option<&'static str>,
    /// For each file, the lines at its end that cannot be rows.
    pub trailers: Vec<usize>,
    /// A last line that reads like a total or a remark, and that the loader would take for a row.
    pub total: Option<Aside>,
    /// A line right below the header that cannot be a row.
    pub subheader: Option<Aside>,
    pub is_headless: bool,
    pub is_header_in_doubt: bool,
    pub is_trailer_in_doubt: bool,
}

pub struct Seen {
    pub header: String,
    pub evidence: Evidence,
    /// The hash of the column's value in each row that is remembered.
    pub hashes: Vec<u64>,
    /// The positions of the files that have the column.
    pub files: Vec<usize>,
    /// Why the column cannot be read.
    pub flaw: Option<String>,
}

/// A line among the rows that is none of them. It has `label` in the column `header`.
pub struct Aside {
    pub header: String,
    pub label: String,
    pub is_sure: bool,
}

impl Sample {
    /// `room` is how many cells the sample may remember.
    pub fn read(feed: Feed, encoding: Option<&str>, room: usize, interrupt: &Interrupt) -> Result<Self> {
        let read = |feed| Self::read_as(feed, encoding, room, interrupt).map_err(name_the_flag);
        if feed.is_in_doubt() {
            // The rows' own days may show how the names are meant.
            let mut agreeing = feed.readings().into_iter().map(read).collect::<Result<Vec<_>>>()?;
            agreeing.retain(|sample| sample.columns.values().any(|seen| seen.evidence.has_days_of_files()));
            if agreeing.len() == 1 {
                return Ok(agreeing.remove(0));
            }
        }
        read(feed)
    }

    fn read_as(feed: Feed, encoding: Option<&str>, room: usize, interrupt: &Interrupt) -> Result<Self> {
        let mut files = Files { format: Format::of_name(&feed.files[0].name), ..Files::default() };
        let mut settings = Vec::new();
        if let Some(label) = encoding
            && !matches!(files.format, Format::Excel { .. } | Format::Parquet)
        {
            files
                .set_encoding(label)
                .map_err(|help| Error::invalid(format!("--encoding {label} is unknown")).with_remedy(help))?;
            settings.push(Setting::text("encoding", label, ""));
        }
        let mut input = Input::new(Supply::Files(files));
        let mut is_headless = false;
        loop {
            let mut sample = Self::default();
            let mut headless = None;
            let outcome = reading::read(&mut sample, &feed, &input, room, interrupt, &mut headless);
            match (headless, &mut input.supply) {
                (Some(first_row), Supply::Files(files)) => settings.extend(name_columns(files, &first_row)),
                _ => {
                    return outcome
                        .and_then(|()| Self { feed, settings, is_headless, ..sample }.settle(&input));
                }
            }
            is_headless = true;
        }
    }

    fn settle(mut self, input: &Input) -> Result<Self> {
        self.choose_columns()?;
        if self.columns.len() == 1 && !input.is_typed() {
            self.remarks.push("Only one column was found. For others, set `delimiter` or `widths`.".into());
        }
        match *Vec::from_iter(BTreeSet::from_iter(&self.trailers)) {
            [0] => {}
            [lines] if self.is_trailer_in_doubt => {
                let question = "are the last lines a trailer, or rows that need a text column?";
                self.settings.push(Setting::one_of(
                    "trailer_lines",
                    vec![lines.to_string(), "0".into()],
                    question,
                ));
            }
            [lines] => self.settings.push(Setting::toml(
                "trailer_lines",
                *lines as i64,
                "these last lines cannot be rows",
            )),
            _ => {
                self.remarks.push("The files do not all end in the same trailer; see `trailer_lines`.".into())
            }
        }
        if self.is_header_in_doubt {
            let choices = vec!["true".into(), "false".into()];
            self.settings.push(Setting::one_of("header", choices, "is the first line a header, or a row?"));
        }
        self.choose_mark(input);
        self.choose_nulls();
        Ok(self)
    }

    /// A column that only the later files have has come since. One that they lack has gone, or was renamed.
    fn choose_columns(&mut self) -> Result<()> {
        let files = self.feed.files.len();
        if self.is_headless {
            let mut names: Vec<_> = self.columns.values().map(|seen| seen.header.clone()).collect();
            // An empty last column only shows that each row ends with the delimiter.
            if names.len() > 1 && self.columns.last().is_some_and(|(_, seen)| seen.evidence.longest == 0) {
                self.columns.pop();
                names.last_mut().into_iter().for_each(String::clear);
            }
            let comment = "the first line looks like a row: name the columns";
            self.settings.insert(0, Setting::toml("header", list(&names), comment));
        }
        self.columns.retain(|_, seen| {
            let has_gone = seen.files.len() < files - seen.files[0];
            let gone =
                "is not in the later files; if it was renamed, list it last in the new column's `from`";
            let flaw = seen.flaw.as_deref().or(has_gone.then_some(gone));
            self.remarks
                .extend(flaw.map(|flaw| format!("{} is left out, since it {flaw}.", quoted(&seen.header))));
            flaw.is_none()
        });
        if self.columns.values().all(|seen| seen.files[0] > 0) {
            let name = &self.feed.files[0].name;
            return Err(Error::refused(format!(
                "{name} has no column that can be read. {}",
                self.remarks.join(" ")
            )));
        }
        Ok(())
    }

    /// Chooses the decimal mark under which the most columns are numbers. A typed format's own numbers have been seen
    /// with a point.
    fn choose_mark(&mut self, input: &Input) {
        const FOUND: usize = 0;
        const POINT: usize = 1;
        const COMMA: usize = 2;
        let columns = || self.columns.values().map(|seen| &seen.evidence.numbers);
        let shows = |mark: usize, other: usize| {
            columns().any(|numbers| numbers[mark].is_some() && numbers[other].is_none())
        };
        let differs = |numbers: &&[Option<_>; 3]| {
            numbers[POINT].zip(numbers[COMMA]).is_some_and(|(one, other)| one != other)
        };
        let suspects_comma = self.comma_sign.is_some() && input.is_lines();
        let is_doubted = columns().filter(differs).any(|numbers| suspects_comma || numbers[FOUND].is_none());
        let count = |mark: &usize| columns().filter(|numbers| numbers[*mark].is_some()).count();
        let best = |last_wins: &[usize]| Vec::from_iter(last_wins.iter().copied().max_by_key(count));
        self.marks = match (shows(POINT, COMMA), shows(COMMA, POINT)) {
            _ if input.is_typed() => best(&[POINT, FOUND]),
            (false, true) => vec![COMMA],
            (true, false) if is_doubted => vec![POINT],
            (false, false) if is_doubted && suspects_comma => vec![COMMA, POINT],
            (false, false) if is_doubted => vec![POINT, COMMA],
            _ => best(&[COMMA, POINT, FOUND]),
        };
        let marks: Vec<_> = self.marks.iter().filter_map(|mark| MARKS[*mark]).map(String::from).collect();
        if !marks.is_empty() {
            self.settings.push(Setting::one_of(
                "decimal",
                marks,
                "which mark stands before the decimals, as in 1.234 or 1,234?",
            ));
        }
    }

    /// Chooses the spellings of NULL. Only those that stand among numbers or dates count, since a text may well be
    /// `NA`.
    fn choose_nulls(&mut self) {
        let is_text = |seen: &&Seen| seen.evidence.guess(&folded(&seen.header), &self.marks).kind.is_text();
        let (texts, others): (Vec<_>, Vec<_>) = self.columns.values().partition(is_text);
        let nulls: BTreeSet<_> = others.iter().flat_map(|seen| seen.evidence.nulls.iter().copied()).collect();
        if !nulls.is_empty() {
            let hits_text = texts.iter().any(|seen| !seen.evidence.nulls.is_disjoint(&nulls));
            let comment = if hits_text { "this holds in the text columns too: is that right?" } else { "" };
            self.settings.push(Setting::toml("null", list(&nulls), comment));
        }
        self.nulls = nulls;
    }
}

/// Makes up names for the columns of files that start with a row. Returns the settings that they need besides `header`.
fn name_columns(files: &mut Files, first_row: &Header) -> Vec<Setting> {
    let mut settings = Vec::new();
    files.header = Some((1..=first_row.names.len()).map(|number| format!("column_{number}")).collect());
    files.skip_lines = first_row.line.saturating_sub(1) as u32;
    if let Format::Csv { delimiter } = &mut files.format {
        *delimiter = Some(first_row.delimiter);
        settings.push(Setting::text("delimiter", &char::from(first_row.delimiter).to_string(), ""));
    }
    if first_row.is_in_doubt {
        let choices = vec![files.skip_lines.to_string(), "0".into()];
        settings.push(Setting::one_of("skip_lines", choices, "are the first lines a title, or rows?"));
    } else if files.skip_lines > 0 {
        settings.push(Setting::toml("skip_lines", i64::from(files.skip_lines), "a title, it seems"));
    }
    settings
}

/// The usual remedy for a wrong encoding names a key of the source, but a draft has no source yet.
fn name_the_flag(error: Error) -> Error {
    if !error.shows(Symptom::WrongEncoding) {
        return error;
    }
    error.without_remedy().with_remedy("name its encoding with --encoding, such as windows-1252 or utf-16le")
}
