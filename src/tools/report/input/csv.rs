//! Another loader's figures: a file with a date, seconds and rows for each run. It is read as any input is.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;

use crate::error::{Complaint, Error, ErrorKind, Result};
use crate::interrupt::Interrupt;
use crate::model::{ColumnType, DateRange, DateStyle, Files, Format, Input, Supply, Value, Wanted, Zone};
use crate::source::parsers::{Ask, Cells, Header, Sink, Spelling, read_file};
use crate::tools::report::history::{History, LeftOut, Night, Reason, Stock};

const COLUMNS: [&str; 3] = ["date", "seconds", "rows"];
const MAX_RUNS: usize = 100_000;
const MAX_SECONDS: f64 = 1e7;
const MAX_ROWS: f64 = 1e13;
const EITHER_ORDER: [&str; 6] = ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"];
const ADVICE: &str =
    "the file needs a header with `date`, `seconds` and `rows`, and a line such as 2024-03-25,5400.5,1000000";

/// The file's lines, each with its cells of `COLUMNS`.
struct Sheet<'a> {
    ask: Ask<'a>,
    header: Header,
    lines: Vec<(u64, [String; 3])>,
}

impl Sink for Sheet<'_> {
    fn start(&mut self, header: Header) -> Result<()> {
        self.header = header;
        Ok(())
    }

    fn add(&mut self, line: u64, record: &str) -> Result<()> {
        let cells = Cells::of(record, self.header.delimiter);
        if self.header.is_repeated_in(&cells) {
            return Ok(());
        } else if cells.misquoted.is_some() || !self.header.fits(&cells) {
            return Err(self.ask.refuse(format!("line {line} does not have the header's columns")));
        } else if self.lines.len() == MAX_RUNS {
            return Err(self.ask.refuse(format!("has more than the limit of {MAX_RUNS} runs")));
        }
        let cell = |at: usize| {
            self.header.positions[at].and_then(|at| cells.get(at)).unwrap_or_default().trim().to_owned()
        };
        self.lines.push((line, [0, 1, 2].map(cell)));
        Ok(())
    }
}

impl Sheet<'_> {
    /// The column's values under the one spelling that reads them all.
    fn column<T: PartialEq>(
        &self,
        at: usize,
        spellings: &[Spelling],
        read: impl Fn(Spelling, &str) -> Result<T, Complaint>,
    ) -> Result<Vec<T>> {
        let refuse = |(line, cells): &(u64, [String; 3]), problem: &str| {
            let column = COLUMNS[at];
            self.ask.refuse(format!("line {line}: `{column}` {problem}: {:.40}", format!("{:?}", cells[at])))
        };
        let reading = |spelling: &Spelling| -> Result<Vec<_>, _> {
            let value = |(position, (_, cells)): (usize, &(u64, [String; 3]))| match cells[at].as_str() {
                "" => Err((position, "is empty".into())),
                text => read(*spelling, text).map_err(|problem| (position, problem)),
            };
            self.lines.iter().enumerate().map(value).collect()
        };
        let (whole, broken): (Vec<_>, Vec<_>) = spellings.iter().map(reading).partition(Result::is_ok);
        let mut whole = whole.into_iter().flatten();
        let Some(values) = whole.next() else {
            let furthest =
                broken.into_iter().filter_map(Result::err).rev().max_by_key(|(position, _)| *position);
            let (position, problem) = furthest.expect("there is a spelling");
            // The parser's remedy is about a warehouse file, so it is left out.
            return Err(refuse(&self.lines[position], &problem.cause));
        };
        match whole.find_map(|other| other.iter().zip(&values).position(|(one, other)| one != other)) {
            Some(position) => Err(refuse(&self.lines[position], "can be read in two ways")),
            None => Ok(values),
        }
    }

    fn days(&self) -> Result<Vec<NaiveDate>> {
        let formats = EITHER_ORDER.map(DateStyle::of);
        let plain = Spelling::plain(Zone::default());
        let stated = formats.iter().map(|dates| Spelling { dates, ..plain });
        self.column(0, &Vec::from_iter([plain].into_iter().chain(stated)), |spelling, text| {
            let day =
                spelling.read(text, ColumnType::Date)?.0.as_day().filter(|day| DateRange::ALL.contains(*day));
            day.ok_or_else(|| "is not a business day".into())
        })
    }

    /// Reads a column of numbers. Unless semicolons part the cells, a decimal point is tried first, since a number
    /// between commas has one.
    fn numbers(&self, at: usize, kind: ColumnType, most: f64) -> Result<Vec<f64>> {
        let marks =
            ['.', ','].map(|mark| Spelling { decimal: Some(mark), ..Spelling::plain(Zone::default()) });
        let read = |spelling: Spelling, text: &str| {
            let number = match spelling.read(text, kind)?.0 {
                Value::Double(number) => number,
                whole => whole.as_int().unwrap_or(-1) as f64,
            };
            if (0.0..=most).contains(&number) {
                Ok(number)
            } else {
                Err(format!("is not between 0 and {most}").into())
            }
        };
        if self.header.delimiter != b';'
            && let Ok(by_point) = self.column(at, &marks[..1], read)
        {
            return Ok(by_point);
        }
        self.column(at, &marks, read)
    }

    fn runs(&self) -> Result<Vec<Night>> {
        let seconds = self.numbers(1, ColumnType::Double, MAX_SECONDS)?;
        let rows = self.numbers(2, ColumnType::Bigint, MAX_ROWS)?;
        let run =
            |((day, seconds), rows)| Night { day, seconds, input_rows: rows as u64, ..Night::default() };
        Ok(self.days()?.into_iter().zip(seconds).zip(rows).map(run).collect())
    }
}

pub fn history(path: &Path, interrupt: &Interrupt) -> Result<History> {
    let name = path.display().to_string();
    let files = || Files { format: Format::of_name(&name), ..Files::default() };
    let input = Input::new(Supply::Files(files()));
    let ask = Ask { input: &input, wanted: &Wanted::all(COLUMNS), name: &name, interrupt };
    let mut sheet = Sheet { ask, header: Header::default(), lines: Vec::new() };
    let runs = read_file(path, &files(), ask, &mut sheet)
        .and_then(|_| if sheet.header.names.is_empty() { Err(ask.refuse("is empty")) } else { sheet.runs() });
    let runs = runs.map_err(|error| {
        let error = Error { kind: ErrorKind::Invalid, ..error };
        // The reader's remedy is about a warehouse file, so advice on this kind of file takes its place.
        if path.exists() { error.without_remedy().with_detail(ADVICE) } else { error }
    })?;
    Ok(History { name: path.file_name().unwrap_or_default().to_string_lossy().into(), ..of_runs(runs) })
}

/// Of a day's runs, the first with the most rows is its night.
fn of_runs(runs: Vec<Night>) -> History {
    let mut history = History::default();
    let mut by_day = BTreeMap::<_, Vec<_>>::new();
    // A sheet may have a line of zeros for a day without a run.
    let runs = runs.into_iter().filter(|run| run.seconds > 0.0 || run.input_rows > 0);
    runs.for_each(|run| by_day.entry(run.day).or_default().push(run));
    let mut stock = Stock { table: "all tables".into(), can_expire: true, ..Stock::default() };
    let mut history_rows = 0;
    for (day, mut runs) in by_day {
        runs.sort_by_key(|run| std::cmp::Reverse(run.input_rows));
        let reruns = runs.split_off(1).into_iter();
        history.left_out.extend(reruns.map(|run| LeftOut {
            days: DateRange::day(day),
            seconds: run.seconds,
            reason: Reason::Rerun,
        }));
        let night = Night { history_rows, ..runs.remove(0) };
        stock.added.insert(day, night.input_rows);
        history_rows += night.input_rows;
        history.nights.push(night);
    }
    History { stocks: vec![stock], ..history }
}
