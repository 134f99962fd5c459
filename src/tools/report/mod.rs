//! The capacity report: from a load's past to the day on which it outgrows its window, its disk or its server.

mod advice;
mod backtest;
mod candidates;
mod curve;
mod growth;
mod history;
mod input;
mod pace;
mod projection;
mod regression;
mod space;
mod supply;
#[cfg(test)]
mod tests;
mod trend;
mod verdict;

use chrono::NaiveDate;
use serde::Serialize;

pub use self::advice::Advice;
pub use self::growth::{Growth, Step};
use self::history::{History, Stock};
pub use self::history::{LeftOut, Night, Reason, StepId};
pub use self::input::{of_bench, of_csv, of_journal};
use self::projection::{Future, trend_of};
use self::space::{Catalogue, Planner};
pub use self::space::{Needs, Space, YEARS as YEARS_OF_SPACE};
use self::supply::Supply;
use self::trend::Trend;
use self::verdict::Judge;
pub use self::verdict::{Answer, Verdict};
use crate::model::{Age, DateRange};
use crate::tools::bench::median;

/// Fewer nights than this give no forecast.
pub const LEAST_NIGHTS: usize = 10;

#[derive(Clone, Copy)]
pub struct Question {
    pub window_seconds: f64,
    pub horizon: Age,
    pub disk_bytes: Option<u64>,
    /// The nights to go by.
    pub days: DateRange,
    pub what_if: Option<Scenario>,
}

/// What is to differ from the past. `None` leaves a thing as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scenario {
    /// The growth of the input, in percent a year.
    pub growth: Option<f64>,
    /// The retention for every table that can have one. `Some(None)` keeps rows for ever.
    pub retention: Option<Option<Age>>,
}

impl Scenario {
    fn retention_of(self, stock: &Stock) -> Option<Age> {
        if stock.can_expire { self.retention.unwrap_or(stock.retention) } else { None }
    }
}

/// The report on one load.
#[derive(Debug, Default, Serialize)]
pub struct Load {
    pub name: String,
    #[serde(flatten)]
    pub outlook: Outlook,
    pub what_if: Option<Outlook>,
    pub horizon: Option<NaiveDate>,
    pub growth: Option<Growth>,
    /// The advice for a load without steps.
    pub advice: Vec<Advice>,
    pub steps: Vec<Step>,
    pub backtest: Vec<backtest::Trial>,
    pub memory_budget_bytes: Option<u64>,
    pub nights: Vec<Night>,
    /// The nights that are too far from the others to count.
    pub unusual: Vec<NaiveDate>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Outlook {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The time of a usual night of the busiest weekday.
    pub seconds_now: Option<f64>,
    pub seconds_at_horizon: Option<f64>,
    /// Whether the nights rule out that the time stays flat.
    pub is_growing: bool,
    #[serde(flatten)]
    pub space: Space,
    pub memory_bytes: Option<u64>,
    pub memory_bytes_at_horizon: Option<u64>,
    pub forecast: Vec<Expected>,
}

/// A usual night, with the range that holds it nine times in ten.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Expected {
    pub day: NaiveDate,
    pub seconds: f64,
    pub low: f64,
    pub high: f64,
}

fn run_time(nights: &[Night]) -> Option<Trend> {
    trend_of(nights, median(nights.iter().map(|night| night.seconds))? / 20.0, |night| night.seconds)
}

impl Load {
    fn of(history: &History, catalogue: Option<&Catalogue>, question: Question) -> Self {
        let history = history.within(question.days);
        let load = Supply::of(&history).map(|supply| Self::foreseen(&history, &supply, catalogue, question));
        let History { name, nights, left_out, .. } = history;
        Self { name, nights, left_out, ..load.unwrap_or_default() }
    }

    fn foreseen(
        history: &History,
        supply: &Supply,
        catalogue: Option<&Catalogue>,
        question: Question,
    ) -> Self {
        let nights = &history.nights[..];
        let horizon = question.horizon.last_after(supply.latest);
        let count = (horizon - supply.latest).num_days().unsigned_abs() as usize;
        let memory = |night: &Night| night.peak_memory_bytes.unwrap_or(0) as f64;
        let measured: Vec<_> = nights.iter().filter(|night| memory(night) > 0.0).cloned().collect();
        // Memory has a budget, so it follows the input only as far as the nights show that.
        let memories = trend_of(&measured, 1.0, memory).map(|trend| Trend { is_separable: true, ..trend });
        let times = run_time(nights);
        let outlook = |scenario: Scenario| {
            let future = Future::new(supply, scenario, count);
            let mut outlook = Outlook {
                space: Planner { history, supply, catalogue, scenario }.space(count, question.disk_bytes),
                memory_bytes: measured
                    .iter()
                    .rev()
                    .take(LEAST_NIGHTS)
                    .filter_map(|night| night.peak_memory_bytes)
                    .max(),
                ..Outlook::default()
            };
            if let Some((trend, now)) = memories.as_ref().zip(outlook.memory_bytes) {
                let [first, last] = future.ends(trend);
                outlook.memory_bytes_at_horizon = Some((now as f64 + last - first) as u64);
            }
            if let Some(trend) = &times {
                outlook.verdict =
                    Judge { nights, supply, future: &future, trend }.verdict(question.window_seconds);
                [outlook.seconds_now, outlook.seconds_at_horizon] = future.ends(trend).map(Some);
                outlook.is_growing = future.is_growing(trend);
                outlook.forecast = future.forecast(trend);
            }
            outlook
        };
        let future = Future::new(supply, Scenario::default(), count);
        let whole = growth::recent(nights, |night| night.seconds);
        let steps = growth::steps(nights, supply, &future);
        let growth = times.as_ref().map(|trend| Growth::of(nights, trend, supply, &future, whole));
        Self {
            outlook: outlook(Scenario::default()),
            what_if: question.what_if.map(outlook),
            horizon: Some(horizon),
            advice: match &growth {
                Some(growth) if steps.is_empty() => advice::for_whole_load(growth),
                _ => Vec::new(),
            },
            growth,
            steps,
            backtest: backtest::trials(history),
            unusual: times.iter().flat_map(|trend| &trend.unusual).map(|at| nights[*at].day).collect(),
            ..Self::default()
        }
    }
}
