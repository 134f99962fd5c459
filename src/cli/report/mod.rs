mod charts;
mod page;
mod plot;
mod sections;
mod words;

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use serde_json::json;

use self::sections::{Section, Wording};
use super::flags::{DEFAULT_LOCK_WAIT, Globals, duration};
use super::output::{Output, table};
use super::progress::Progress;
use crate::error::Result;
use crate::model::{Age, DateRange, FIRST_DAY, parse_business_day};
use crate::tools::report;
use crate::tools::report::{Load, Question, Scenario};

const LONGEST_WINDOW: Duration = Duration::from_secs(7 * 24 * 3600);
const LONGEST_HORIZON_DAYS: i64 = 7305;

/// Says when the nightly load outgrows its window, which step is to blame, and what would help
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload report --window 2h\n  \
    flatload report --window 2h --disk 500GiB --html capacity.html\n  \
    flatload report --window 2h --growth 30% --retention \"13 months\"\n  \
    flatload report --window 10s --bench saved.json\n  flatload report --window 6h --csv nightly-runs.csv")]
pub struct Report {
    /// How long a night's load may take, such as 2h or 90m
    #[arg(long, value_name = "TIME", value_parser = window)]
    window: Duration,
    /// How far to look ahead, from 2 weeks to 20 years
    #[arg(long, value_name = "AGE", default_value = "3 years", value_parser = horizon)]
    horizon: Age,
    /// The room for the warehouse, such as 500GiB
    #[arg(long, value_name = "SIZE", value_parser = disk, conflicts_with_all = ["bench", "csv"])]
    disk: Option<ByteSize>,
    /// What if the input grew by this much a year, such as 30%
    #[arg(long, value_name = "PERCENT", value_parser = growth, allow_hyphen_values = true)]
    growth: Option<f64>,
    /// What if every table kept its rows this long, such as "13 months" or "for ever"
    #[arg(long, value_name = "AGE", value_parser = retention)]
    retention: Option<Kept>,
    /// Goes by the nights from this business day on
    #[arg(long, value_name = "DAY", value_parser = parse_business_day)]
    from: Option<chrono::NaiveDate>,
    /// Goes by the nights up to this business day, and forecasts from there
    #[arg(long, value_name = "DAY", value_parser = parse_business_day)]
    to: Option<chrono::NaiveDate>,
    /// Reads the results of `bench --save` in place of the journal
    #[arg(long, value_name = "FILE", conflicts_with = "csv")]
    bench: Option<PathBuf>,
    /// Reads another loader's runs in place of the journal: a file with the columns date, seconds and rows
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Writes the report as one page, with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// How long rows are kept. `None` means for ever.
#[derive(Clone, Copy)]
struct Kept(Option<Age>);

fn window(text: &str) -> Result<Duration, &'static str> {
    let window = duration(text).ok();
    window
        .filter(|window| !window.is_zero() && *window <= LONGEST_WINDOW)
        .ok_or("write a time of up to 7 days with its unit, such as 2h, 90m or 1h30m")
}

fn horizon(text: &str) -> Result<Age, &'static str> {
    let is_fit =
        |age: &Age| (14..=LONGEST_HORIZON_DAYS).contains(&(age.last_after(FIRST_DAY) - FIRST_DAY).num_days());
    Age::parse(text).filter(is_fit).ok_or("write from \"2 weeks\" to \"20 years\"")
}

fn disk(text: &str) -> Result<ByteSize, &'static str> {
    const ADVICE: &str = "write a size with its unit, such as 500GiB or 2TB";
    if !text.contains(char::is_alphabetic) {
        return Err(ADVICE);
    }
    let size = text.trim().parse().ok();
    size.filter(|size| *size > ByteSize(0)).ok_or(ADVICE)
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number: Option<f64> = text.trim().trim_end_matches('%').trim_end().parse().ok();
    match number.filter(|number| (-90.0..=1000.0).contains(number)) {
        Some(number) if number != 0.0 && number.abs() < 1.0 && !text.contains('%') => {
            Err("that could be a share or a percentage; write it with %, such as 30%")
        }
        number => number.ok_or("write a percentage a year from -90% to 1000%, such as 30%"),
    }
}

fn retention(text: &str) -> Result<Kept, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "for ever" | "forever" | "none" => Ok(Kept(None)),
        age => Age::parse(age)
            .map(|age| Kept(Some(age)))
            .ok_or("write an age such as \"13 months\", or \"for ever\""),
    }
}

impl Report {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let question = self.question()?;
        let loads = self.loads(globals, question)?;
        let progress = Progress::new(globals.quiet);
        loads.iter().flat_map(|load| &load.notes).for_each(|note| progress.line(&format!("note: {note}")));
        let worded: Vec<_> = loads.iter().map(|load| Wording { load, question }).collect();
        let text = match &self.html {
            None => worded
                .iter()
                .map(|wording| text(wording, &wording.sections(), loads.len()))
                .collect::<Vec<_>>()
                .join("\n"),
            Some(path) => {
                page::write(path, &worded)?;
                let verdicts = worded.iter().map(|wording| text(wording, &[], loads.len()) + "\n");
                verdicts.chain([format!("The whole report is in {}.\n", path.display())]).collect()
            }
        };
        let fields = json!({
            "window_seconds": question.window_seconds,
            "disk_bytes": question.disk_bytes,
            "loads": loads,
        });
        Ok(Output::new(text, fields))
    }

    fn question(&self) -> Result<Question> {
        let from = self.from.unwrap_or(DateRange::ALL.start);
        let to = self.to.unwrap_or(DateRange::ALL.last());
        let scenario = Scenario { growth: self.growth, retention: self.retention.map(|Kept(age)| age) };
        Ok(Question {
            window_seconds: self.window.as_secs_f64(),
            horizon: self.horizon,
            disk_bytes: self.disk.map(|size| size.as_u64()),
            days: super::flags::span_between(Some(from), Some(to))?.unwrap_or(DateRange::ALL),
            what_if: (self.growth.is_some() || self.retention.is_some()).then_some(scenario),
        })
    }

    fn loads(&self, globals: &Globals, question: Question) -> Result<Vec<Load>> {
        match (&self.bench, &self.csv) {
            (Some(path), _) => report::of_bench(path, question),
            (_, Some(path)) => Ok(vec![report::of_csv(path, question, &globals.interrupt)?]),
            (None, None) => {
                let project = globals.project()?;
                let database = globals.connect(&project, DEFAULT_LOCK_WAIT)?;
                Ok(vec![report::of_journal(project.at(&database), question)?])
            }
        }
    }
}

fn text(wording: &Wording, sections: &[Section], loads: usize) -> String {
    let mut text = if loads > 1 { format!("== {} ==\n", wording.load.name) } else { String::new() };
    text.extend([wording.headline()].into_iter().chain(wording.summary()).map(|line| line + "\n"));
    for Section { title, lines, grid, .. } in sections {
        text += &format!("\n{title}\n");
        text.extend(grid.iter().map(|grid| table(&grid.header, grid.rows.clone(), grid.numbers.clone())));
        text.extend(lines.iter().map(|line| format!("  {line}\n")));
    }
    text
}
