//! The report's parts as sentences and tables, which the terminal and the page both show.

use std::collections::BTreeMap;
use std::ops::Range;

use super::words::{self, added_time, counted, day_or_later, far_day, size, time};
use crate::cli::output::count;
use crate::tools::report::{Advice, Load, Needs, Outlook, Question, Reason};

/// After this many steps, only those that grow are listed.
const LISTED_STEPS: usize = 8;
const LISTED_DAYS: usize = 5;
/// The busiest weekday is mentioned once it takes this many times as long as the mean one.
const WEEKLY: f64 = 1.05;

type Figure<'a> = dyn Fn(&Outlook) -> String + 'a;
type Part = fn(Needs) -> u64;

pub struct Wording<'a> {
    pub load: &'a Load,
    pub question: Question,
}

pub struct Section {
    pub title: &'static str,
    pub grid: Option<Grid>,
    pub lines: Vec<String>,
}

pub struct Grid {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The columns that are aligned to the right.
    pub numbers: Range<usize>,
}

impl Section {
    /// A column with nothing in it is left out.
    fn new<const WIDTH: usize>(
        title: &'static str,
        header: [&'static str; WIDTH],
        rows: impl IntoIterator<Item = [String; WIDTH]>,
        lines: Vec<String>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let filled: Vec<_> = (0..WIDTH).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
        let grid = Grid {
            header: filled.iter().map(|at| header[*at]).collect(),
            rows: rows.iter().map(|row| filled.iter().map(|at| row[*at].clone()).collect()).collect(),
            numbers: 1..filled.len(),
        };
        Self { title, grid: (filled.len() > 1).then_some(grid), lines }
    }

    fn of_lines(title: &'static str, lines: Vec<String>) -> Self {
        Self { title, grid: None, lines }
    }
}

fn shown<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

impl Wording<'_> {
    pub fn sections(&self) -> Vec<Section> {
        let all = [
            self.growth(),
            self.advice(),
            self.what_if(),
            self.tables(),
            self.room(),
            self.backtest(),
            self.runs(),
        ];
        all.into_iter().filter(|section| section.grid.is_some() || !section.lines.is_empty()).collect()
    }

    fn growth(&self) -> Section {
        let Load { growth, steps, nights, outlook, .. } = self.load;
        let listed =
            steps.iter().enumerate().filter(|(at, step)| *at < LISTED_STEPS || step.growing().is_some());
        let steps = listed.map(|(_, step)| (words::step(&step.name), step.seconds, step.growth.as_ref()));
        let whole =
            growth.as_ref().map(|growth| ("whole night".to_owned(), growth.seconds_now, Some(growth)));
        let rows = whole.into_iter().chain(steps).map(|(name, seconds, growth)| {
            [
                name,
                time(seconds),
                shown(growth, |growth| added_time(growth.from_history)),
                shown(growth, |growth| added_time(growth.from_input)),
                shown(growth, |growth| words::cause(growth).into()),
                shown(growth, |growth| time(growth.seconds_at_horizon)),
            ]
        });
        let mut lines = Vec::new();
        if let Some((growth, last)) = growth.as_ref().zip(nights.last()) {
            lines.push(format!(
                "From {} to {}, a night went from {} to {}: {} from history, and {} from more input.",
                growth.since,
                last.day,
                time(growth.seconds_then),
                time(growth.seconds_now),
                added_time(growth.from_history),
                added_time(growth.from_input)
            ));
            lines.extend(
                growth
                    .changed_on
                    .map(|day| format!("On {day} the time changed at once, which is not taken for growth.")),
            );
            let is_weekly = outlook.seconds_now.is_some_and(|busiest| busiest > growth.seconds_now * WEEKLY);
            let mean = "These are of the mean weekday, and the horizon is of the busiest.";
            lines.extend(is_weekly.then(|| mean.into()));
            let guess = "Input and history have only grown together, so this split is a guess.";
            lines.extend((!growth.is_separable).then(|| guess.into()));
        }
        lines.extend(
            (self.load.steps.len() > 1)
                .then(|| "Steps overlap, so theirs add up to more than the night.".into()),
        );
        Section::new(
            "Run time",
            ["step", "now", "from history", "from input", "grows with", "at horizon"],
            rows,
            lines,
        )
    }

    fn advice(&self) -> Section {
        let steps = self
            .load
            .steps
            .iter()
            .flat_map(|step| step.advice.iter().map(|advice| (words::step(&step.name), advice)));
        let whole = self.load.advice.iter().map(|advice| ("whole night".to_owned(), advice));
        let mut by_advice = indexmap::IndexMap::<_, Vec<_>>::new();
        for (step, Advice { kind, is_found, problem, remedy, .. }) in whole.chain(steps) {
            let source = match (kind, is_found) {
                (Some(kind), true) => format!(" [doctor finds {}]", kind.name()),
                (Some(kind), false) => format!(" [the usual cause; doctor calls it {}]", kind.name()),
                (None, _) => String::new(),
            };
            by_advice.entry(format!("{problem}{source}. Fix: {remedy}.")).or_default().push(step);
        }
        let lines = by_advice.into_iter().map(|(advice, steps)| format!("{} - {advice}", steps.join(", ")));
        Section::of_lines("What would help", lines.collect())
    }

    fn what_if(&self) -> Section {
        let Some((scenario, other)) = self.question.what_if.zip(self.load.what_if.as_ref()) else {
            return Section::of_lines("What if", Vec::new());
        };
        let has_disk = self.question.disk_bytes.is_some();
        let figures: [(&str, &Figure); 8] = [
            ("window exceeded", &|outlook| words::exceeded(outlook.verdict)),
            ("90% range", &|outlook| {
                shown(outlook.verdict.earliest, |day| {
                    format!("{day} to {}", day_or_later(outlook.verdict.latest))
                })
            }),
            ("a night at the horizon", &|outlook| shown(outlook.seconds_at_horizon, time)),
            ("rows at the horizon", &|outlook| {
                count(
                    outlook
                        .space
                        .tables
                        .iter()
                        .fold(0, |all, table| table.rows_at_horizon.saturating_add(all)),
                )
            }),
            ("room at the horizon", &|outlook| {
                shown(outlook.space.bytes_at_horizon, |needs| size(needs.total))
            }),
            ("memory at the horizon", &|outlook| shown(outlook.memory_bytes_at_horizon, size)),
            ("disk full", &|outlook| shown(has_disk.then_some(outlook.space.disk_full_on), far_day)),
            ("partition limit", &|outlook| {
                shown(outlook.space.partition_limit, |_| {
                    far_day(words::partition_limit(outlook).map(|(day, _)| day))
                })
            }),
        ];
        let rows = figures.map(|(name, figure)| [name.to_owned(), figure(&self.load.outlook), figure(other)]);
        let rows = rows.into_iter().filter(|[_, one, other]| !one.is_empty() || !other.is_empty());
        Section::new(
            "What if",
            ["", "as it goes", "what if"],
            rows,
            vec![format!("If {}.", words::supposition(scenario))],
        )
    }

    fn tables(&self) -> Section {
        let space = &self.load.outlook.space;
        let rows = space.tables.iter().map(|table| {
            [
                table.table.clone(),
                count(table.rows),
                shown(table.bytes, size),
                shown(table.partitions, |number| count(number as u64)),
                count(table.rows_at_horizon),
                shown(table.bytes_at_horizon, size),
                shown(table.partitions_at_horizon, |number| count(number as u64)),
                shown(table.partition_limit_on, |day| day.to_string()),
            ]
        });
        let limit = space.partition_limit.map(|limit| {
            let reached = words::partition_limit(&self.load.outlook).map(|(day, _)| day);
            format!(
                "A table can have {} partitions. The first to reach that: {}.",
                count(limit as u64),
                far_day(reached)
            )
        });
        let header = [
            "table",
            "rows",
            "size",
            "partitions",
            "rows at horizon",
            "size then",
            "partitions then",
            "limit reached",
        ];
        Section::new("Tables", header, rows, limit.into_iter().collect())
    }

    fn room(&self) -> Section {
        let Outlook { space, memory_bytes, memory_bytes_at_horizon, .. } = &self.load.outlook;
        let parts: [(&str, Part); 6] = [
            ("tables", |needs| needs.tables),
            ("journal", |needs| needs.journal),
            ("stages of the largest night", |needs| needs.stages),
            ("the server's undo for it", |needs| needs.undo),
            ("stages kept for rollback", |needs| needs.rollback),
            ("disk in all", |needs| needs.total),
        ];
        let disk = parts.map(|(name, part)| (name, space.bytes.map(part), space.bytes_at_horizon.map(part)));
        let rows =
            disk.into_iter().chain([("the loader's peak memory", *memory_bytes, *memory_bytes_at_horizon)]);
        let rows =
            rows.filter_map(|(name, now, later)| Some([name.to_owned(), size(now?), shown(later, size)]));
        let budget = self
            .load
            .memory_budget_bytes
            .map(|bytes| format!("The loader's memory budget is {}.", size(bytes)));
        Section::new("Room", ["for", "now", "at horizon"], rows, budget.into_iter().collect())
    }

    fn backtest(&self) -> Section {
        let rows = self.load.backtest.iter().map(|trial| {
            [
                trial.until.to_string(),
                trial.nights_seen.to_string(),
                time(trial.forecast_seconds),
                time(trial.seconds),
                format!("{:.1}%", trial.error_percent),
                format!("{:+.1}%", trial.bias_percent),
            ]
        });
        let line = match self.load.backtest.first() {
            Some(first) => Some(format!(
                "What the forecast would have said of {}. Its error is the median over all the nights that it had not seen.",
                first.day
            )),
            None => self.load.growth.as_ref().map(|_| "There are too few nights to hold some back.".into()),
        };
        Section::new(
            "Backtest",
            ["made on", "nights seen", "forecast", "took", "error", "bias"],
            rows,
            line.into_iter().collect(),
        )
    }

    fn runs(&self) -> Section {
        let Load { nights, unusual, left_out, .. } = self.load;
        let mut lines = Vec::new();
        if let Some((first, last)) = nights.first().zip(nights.last()) {
            lines.push(format!("{}, from {} to {}.", counted(nights.len(), "night"), first.day, last.day));
        }
        let waited: f64 = nights.iter().map(|night| night.lock_wait_seconds).sum();
        lines.extend(
            (waited > 0.0).then(|| format!("Their waits for locks, {} in all, do not count.", time(waited))),
        );
        if !unusual.is_empty() {
            let latest: Vec<_> =
                unusual.iter().rev().take(LISTED_DAYS).rev().map(ToString::to_string).collect();
            let more = if unusual.len() > LISTED_DAYS { "..., " } else { "" };
            lines.push(format!(
                "{} too far from the others to count: {more}{}.",
                counted(unusual.len(), "night"),
                latest.join(", ")
            ));
        }
        let mut reasons = BTreeMap::<_, usize>::new();
        left_out.iter().for_each(|run| *reasons.entry(run.reason).or_default() += 1);
        let reasons: Vec<_> = reasons.into_iter().map(|(reason, runs)| left_out_as(reason, runs)).collect();
        lines.extend((!reasons.is_empty()).then(|| format!("Left out: {}.", reasons.join(", "))));
        Section::of_lines("Runs", lines)
    }
}

fn left_out_as(reason: Reason, runs: usize) -> String {
    match reason {
        Reason::FirstLoad => "the first load".into(),
        Reason::Backfill => counted(runs, "backfill"),
        Reason::Rerun => counted(runs, "rerun"),
        Reason::Failed => counted(runs, "run") + " that failed or did not end",
        Reason::RolledBack => counted(runs, "run") + " rolled back",
        Reason::OtherStrategy => counted(runs, "run") + " by another strategy",
    }
}
