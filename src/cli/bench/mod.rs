mod charts;
mod process;
mod tables;

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

pub use self::process::BenchDay;
use super::flags::Globals;
use super::output::Output;
use super::progress::Progress;
use crate::error::{Error, Result};
use crate::model::Strategy;
use crate::tools::bench::{Baseline, Contest, Host, Results, Workload};
use crate::tools::sandbox::{Sandbox, ServerKind};

/// These options leave room for a full-size day, and for years of partitions. Each server ignores the other's name for
/// its redo log.
const SERVER_OPTIONS: [&str; 5] = [
    "--innodb-buffer-pool-size=2G",
    "--loose-innodb-redo-log-capacity=2G",
    "--loose-innodb-log-file-size=2G",
    "--innodb-open-files=16000",
    "--open-files-limit=32000",
];
const SWEEP: [&str; 6] = ["0", "10", "30", "50", "70", "90"];

const EXAMPLES: &str = "\
Examples:
  flatload bench --scale 0.02 --days 15 --strategy naive --strategy textbook --strategy exchange
  flatload bench --scale 0.2 --days 8 --history 30,3650
  flatload bench --scale 0.003 --days 15 --max-growth 25 --save base.json
  flatload bench --scale 0.003 --days 15 --baseline base.json

It needs no warehouse file. With --url it works in scratch tables that it then drops; without, on a private server.
Repeat --strategy to compare strategies. A flag with a list compares its values.";

/// Measures how the load of a generated workload grows with history, and compares strategies
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Bench {
    /// The size of the workload; 1 is a million customers, and a million sales a day
    #[arg(long, default_value_t = 0.05, value_parser = scale)]
    scale: f64,
    /// The days to load, the first of which fills the dimensions and is not judged
    #[arg(long, default_value_t = 15, value_name = "N", value_parser = value_parser!(u32).range(2..=1000))]
    days: u32,
    /// Chooses the generated rows
    #[arg(long, default_value_t = Workload::FULL.seed)]
    seed: u64,
    /// First adds this many thin old days
    #[arg(long, value_name = "DAYS,...", value_delimiter = ',', default_value = "0", value_parser = value_parser!(u32).range(..=7000))]
    history: Vec<u32>,
    /// Leaves the history in daily partitions, and not as a monthly `maintain` would
    #[arg(long)]
    no_maintain: bool,
    /// The percent of the customers that change each day; without a value, a sweep from 0 to 90
    #[arg(long, value_name = "PERCENT,...", value_delimiter = ',', num_args = 0..=1, default_value = "10", default_missing_values = SWEEP, value_parser = change_rate)]
    change_rate: Vec<f64>,
    /// Multiplies the sales alone
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = value_parser!(u32).range(1..=100))]
    sales_times: Vec<u32>,
    /// Multiplies the customers alone
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = value_parser!(u32).range(1..=100))]
    customers_times: Vec<u32>,
    /// Leaves out the floor, which is the server's share of a day
    #[arg(long)]
    no_floor: bool,
    /// Exits with 5 if the rows that the server reads or writes in a day grow by more
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_growth: Option<f64>,
    /// Exits with 5 if a step does more work than in this saved result, or is slower beyond noise
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Writes the result as JSON
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Writes a row for each day and step
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draws run time against days as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Which private server, even if FLATLOAD_URL is set [default: MariaDB if it is installed, else MySQL]
    #[arg(long)]
    server: Option<ServerKind>,
    /// Options for the private server itself
    #[arg(last = true)]
    server_options: Vec<String>,
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|scale| *scale > 0.0 && *scale <= 1e3)
        .ok_or("write a number above 0 and up to 1000, such as 0.2")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("write a percentage, such as 25")
}

fn change_rate(text: &str) -> Result<f64, &'static str> {
    percent(text).ok().filter(|rate| *rate <= 90.0).ok_or("write a percentage from 0 to 90")
}

type Render = fn(&Results) -> Result<String>;

impl Bench {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let contest = self.contest(globals)?;
        let progress = Progress::new(globals.quiet);
        let baseline = self
            .baseline
            .as_ref()
            .map(|path| Baseline::read(path, &contest.contenders, self.days))
            .transpose()?;
        let files: [(_, Render); 3] =
            [(&self.save, tables::json), (&self.csv, tables::csv), (&self.chart, charts::svg)];
        let files: Vec<_> =
            files.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render))).collect();
        files.iter().try_for_each(|(path, _)| require_folder(path))?;

        let mut sandbox = None;
        let shared = if self.server.is_none() { globals.given_url().transpose()? } else { None };
        let url = match &shared {
            Some(_) if !self.server_options.is_empty() => {
                return Err(Error::invalid("the options after `--` are for a private server")
                    .with_remedy("add --server"));
            }
            Some(url) => url,
            None => {
                progress.line("Starting a private server...");
                let options = [&SERVER_OPTIONS.map(String::from)[..], &self.server_options].concat();
                sandbox.insert(Sandbox::start(self.server, &options, &globals.interrupt)?).url()
            }
        };
        let interrupt = &globals.interrupt;
        let is_shared = shared.is_some();
        let start = |order: &_| process::start(order, interrupt);
        let line = |line: &str| progress.line(line);
        let mut results = contest
            .hold(&Host { url, is_shared, interrupt, start: &start, progress: &line }, baseline.as_ref())?;
        self.max_growth.into_iter().for_each(|limit| results.limit_growth(limit));
        baseline.iter().for_each(|baseline| baseline.judge(&mut results));
        results.notes.iter().for_each(|note| progress.note(note));

        let written = files.iter().try_for_each(|(path, render)| {
            std::fs::write(path, render(&results)?)
                .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
        });
        let found = (!results.findings.is_empty())
            .then(|| Error::found(format!("the benchmark failed:\n  {}", results.findings.join("\n  "))));
        Ok(Output::new(tables::text(&results), &results).with_error(found.or(written.err())))
    }

    fn contest(&self, globals: &Globals) -> Result<Contest> {
        if self.max_growth.is_some() && self.days < 3 {
            return Err(Error::invalid(
                "--max-growth needs --days 3 or more, since the first day is not judged",
            ));
        }
        let scale = self.scale;
        let seed = self.seed;
        let mut workloads = Vec::new();
        for &change_rate in &self.change_rate {
            for &sales_times in &self.sales_times {
                for &customers_times in &self.customers_times {
                    let workload = Workload { scale, seed, change_rate, sales_times, customers_times };
                    workloads.extend((!workloads.contains(&workload)).then_some(workload));
                }
            }
        }
        let default = [Strategy::DEFAULT.to_owned()];
        let strategies =
            if globals.all_strategies.is_empty() { &default[..] } else { &globals.all_strategies };
        let mut contest = Contest::new(
            strategies,
            &workloads,
            &self.history,
            !self.no_floor,
            self.days,
            globals.overrides(),
        )?;
        contest.is_maintained = !self.no_maintain;
        Ok(contest)
    }
}

/// The folder is checked first, so that an hour's measurement is not lost to a mistyped path.
fn require_folder(path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    if folder.is_dir() && !path.is_dir() {
        Ok(())
    } else {
        Err(Error::invalid(format!("cannot write {}: name a file in a folder that exists", path.display())))
    }
}
