//! Contenders take turns day by day on one server, so that a slow minute hits them all alike.

use std::fs;
use std::time::Instant;

use indexmap::IndexSet;

use super::baseline::Baseline;
use super::day::{Measured, Order, rounded};
use super::results::{Contender, FLOOR, FORMAT, Results, Run};
use super::workload::Workload;
use super::{digest, history, readers};
use crate::commands::init::init;
use crate::commands::maintain::maintain;
use crate::db::Database;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::model::{DateRange, Overrides};
use crate::tools::scratch::{Scratch, after_cleaning, random_id};

const MAX_CONTENDERS: usize = 99;

pub struct Contest {
    pub contenders: Vec<Contender>,
    pub days: u32,
    /// Whether history is as `maintain` would have left it.
    pub is_maintained: bool,
    overrides: Overrides,
}

/// Where a contest is held.
pub struct Host<'a> {
    pub url: &'a str,
    /// Whether the server stays, so that the tables must be dropped.
    pub is_shared: bool,
    pub interrupt: &'a Interrupt,
    /// Has a new process carry the order out.
    pub start: &'a dyn Fn(&Order) -> Result<Measured>,
    pub progress: &'a dyn Fn(&str),
}

struct Entrant {
    order: Order,
    scratch: Scratch,
}

impl Contest {
    /// Enters every strategy on every workload after every history. A contender's name says only what tells it from the
    /// others.
    pub fn new(
        strategies: &[String],
        workloads: &[Workload],
        histories: &[u32],
        with_floor: bool,
        days: u32,
        overrides: Overrides,
    ) -> Result<Self> {
        if strategies.iter().any(|strategy| strategy == FLOOR) {
            return Err(Error::invalid("the floor is no strategy")
                .with_remedy("it is measured unless you pass --no-floor"));
        }
        strategies.iter().try_for_each(|strategy| Order::strategy(strategy, overrides).map(drop))?;
        let count = (strategies.len() * histories.len() + usize::from(with_floor)) * workloads.len();
        if count > MAX_CONTENDERS {
            return Err(Error::invalid(format!(
                "that makes {count} runs, more than the limit of {MAX_CONTENDERS}"
            )));
        }
        let traits = |workload: &Workload| {
            let Workload { change_rate, sales_times, customers_times, .. } = workload;
            [
                format!("{change_rate}% changed"),
                format!("{sales_times}x sales"),
                format!("{customers_times}x customers"),
            ]
        };
        let mut contenders: Vec<Contender> = Vec::new();
        for &workload in workloads {
            let differs =
                |(at, words): &(usize, String)| workloads.iter().any(|other| traits(other)[*at] != *words);
            let entries = histories
                .iter()
                .flat_map(|history| strategies.iter().map(|strategy| (strategy.as_str(), *history)));
            for (strategy, history) in entries.chain(with_floor.then_some((FLOOR, 0))) {
                let mut parts = vec![strategy.to_owned()];
                parts.extend(
                    (histories.len() > 1 && strategy != FLOOR).then(|| format!("after {history} days")),
                );
                parts.extend(
                    traits(&workload).into_iter().enumerate().filter(differs).map(|(_, words)| words),
                );
                // A contender may be entered twice, which shows the noise.
                let is_twin = |other: &&Contender| {
                    (other.strategy.as_str(), other.history, other.workload) == (strategy, history, workload)
                };
                parts.extend(
                    Some(contenders.iter().filter(is_twin).count())
                        .filter(|twins| *twins > 0)
                        .map(|twins| format!("#{}", twins + 1)),
                );
                contenders.push(Contender {
                    name: parts.join(", "),
                    strategy: strategy.to_owned(),
                    history,
                    workload,
                });
            }
        }
        Ok(Self { contenders, days, is_maintained: true, overrides })
    }

    pub fn hold(&self, host: &Host, baseline: Option<&Baseline>) -> Result<Results> {
        let unwritable =
            |error| Error::failed(format!("cannot make a temporary folder for the input: {error}"));
        let folder = tempfile::tempdir().map_err(unwritable)?;
        let id = random_id()?;
        let mut entrants = Vec::new();
        for (number, contender) in (1..).zip(&self.contenders) {
            let first_alike =
                self.contenders.iter().take_while(|other| other.workload != contender.workload).count();
            let order = Order {
                url: host.url.to_owned(),
                id: format!("bench_{id}{number:02}"),
                strategy: contender.strategy.clone(),
                overrides: self.overrides,
                folder: folder.path().join(first_alike.to_string()),
                day: Workload::FIRST_DAY,
            };
            entrants.push(Entrant { scratch: order.scratch()?, order });
        }
        let database = entrants[0].connect(host)?;
        let server = database.backend.server(&mut database.session()?)?;
        drop(database);
        baseline.iter().try_for_each(|baseline| baseline.require_server(&server))?;
        let mut results = Results {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            server,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            ..Results::default()
        };
        (host.progress)(&format!("Working on {} in tables named flatload_bench_{id}*", results.server));
        let held = self
            .take_turns(host, &entrants, &mut results)
            .and_then(|()| compare(host, &entrants, &mut results));
        let to_clean = if host.is_shared { entrants.as_slice() } else { &[] };
        let cleaned = to_clean.iter().map(|entrant| entrant.scratch.clean_up(entrant.connect(host)));
        after_cleaning(held, cleaned.fold(Ok(()), Result::and)).map(|()| results)
    }

    fn take_turns(&self, host: &Host, entrants: &[Entrant], results: &mut Results) -> Result<()> {
        for (contender, entrant) in self.contenders.iter().zip(entrants) {
            self.set_up(host, contender, entrant).map_err(|error| error.during(&contender.name))?;
            results.runs.push(Run { contender: contender.clone(), days: Vec::new(), growth: Vec::new() });
        }
        let mut notes = IndexSet::new();
        for number in 0..self.days {
            for (contender, Entrant { order, .. }) in self.contenders.iter().zip(entrants) {
                if !order.folder.exists() {
                    contender.workload.write_day(&order.folder, number)?;
                }
            }
            // Each contender inherits the dirty pages of the one before, so the order is shuffled.
            let mut turns: Vec<_> = results.runs.iter_mut().zip(entrants).collect();
            fastrand::Rng::with_seed(number.into()).shuffle(&mut turns);
            for (Run { contender, days, .. }, entrant) in turns {
                host.interrupt.check()?;
                let order = Order { day: Workload::date(number), ..entrant.order.clone() };
                let start = Instant::now();
                let (mut day, said) = (host.start)(&order)
                    .map_err(|error| error.during(format_args!("{}, {}", contender.name, order.day)))?;
                if !contender.is_floor() {
                    day.cost.seconds = rounded(start.elapsed());
                    day.queries =
                        readers::time(&entrant.scratch, &entrant.connect(host)?, contender.workload, number)?;
                }
                (host.progress)(&format!("{}  {:8.2} s  {}", day.day, day.cost.seconds, contender.name));
                days.push(day);
                notes.extend(said);
            }
            for Entrant { order, .. } in entrants.iter().filter(|entrant| entrant.order.folder.exists()) {
                fs::remove_dir_all(&order.folder)
                    .map_err(|error| Error::failed(format!("cannot remove a day's input: {error}")))?;
            }
        }
        results.runs.iter_mut().for_each(Run::find_growth);
        results.notes.extend(notes);
        Ok(())
    }

    fn set_up(&self, host: &Host, contender: &Contender, entrant: &Entrant) -> Result<()> {
        let database = entrant.connect(host)?;
        let past = history::days(contender.history);
        let target = entrant.scratch.at(&database);
        if contender.history > 0 {
            (host.progress)(&format!("Adding {} old days for {}", contender.history, contender.name));
        }
        // Where a run may add its partitions, that is part of what is measured.
        let partitioned =
            DateRange { end: if target.strategy.ddl { past.end } else { Workload::date(self.days) }, ..past };
        init(target, Some(partitioned))?;
        history::add(target, &mut database.session()?, past)?;
        // The history is left as it stands on the eve of the next monthly `maintain`.
        let last_upkeep = past.end - chrono::Days::new(30);
        if self.is_maintained { maintain(target, last_upkeep, &|_| {}).1.map(drop) } else { Ok(()) }
    }
}

impl Entrant {
    fn connect(&self, host: &Host) -> Result<Database> {
        self.order.connect(&self.scratch, host.interrupt, false)
    }
}

/// Each strategy must have left the rows that the first on its workload has.
fn compare(host: &Host, entrants: &[Entrant], results: &mut Results) -> Result<()> {
    let runs: Vec<_> = results
        .runs
        .iter()
        .map(|run| &run.contender)
        .zip(entrants)
        .filter(|(contender, _)| !contender.is_floor())
        .collect();
    for alike in runs.chunk_by(|(a, _), (b, _)| a.workload == b.workload).filter(|alike| alike.len() > 1) {
        (host.progress)("Comparing the tables");
        let digests = |entrant: &Entrant| digest::of_tables(&entrant.scratch, &entrant.connect(host)?);
        let first = &alike[0].0.name;
        let expected = digests(alike[0].1)?;
        for (Contender { name, .. }, entrant) in &alike[1..] {
            for (digest, other) in
                digests(entrant)?.iter().zip(&expected).filter(|(digest, other)| digest != other)
            {
                results.findings.push(format!(
                    "{name}: {} has other rows ({}) than {first} left ({})",
                    digest.table, digest.rows, other.rows
                ));
            }
        }
        results.equal = Some(results.findings.is_empty());
    }
    Ok(())
}
