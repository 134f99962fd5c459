//! What a benchmark found. As JSON this is also the saved baseline, so a later release must still read it.

use std::path::Path;

use chrono::NaiveDate;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::trend::{Growth, median};
use super::workload::Workload;
use crate::db::Work;
use crate::error::{Error, Result};
use crate::model::read_text_up_to;

const MAX_FILE: usize = 256 << 20;
pub const FORMAT: u32 = 1;
pub const FLOOR: &str = "floor";
pub const WHOLE_DAY: &str = "whole day";
pub const KINDS: [&str; 5] = ["rows", "indexes", "aggregates", "statistics", "journal and catalogue"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub version: String,
    pub server: String,
    pub cores: usize,
    pub runs: Vec<Run>,
    /// Whether the runs of each workload left the same rows. This is `None` if no two runs share a workload.
    pub equal: Option<bool>,
    pub notes: Vec<String>,
    /// What a gate or the comparison of rows found.
    pub findings: Vec<String>,
}

/// One strategy on one workload after some history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contender {
    pub name: String,
    pub strategy: String,
    pub history: u32,
    #[serde(flatten)]
    pub workload: Workload,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(flatten)]
    pub contender: Contender,
    /// The first day fills the dimensions, and counts in no figure.
    pub days: Vec<Day>,
    #[serde(skip_deserializing)]
    pub growth: Vec<Trend>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Day {
    pub day: NaiveDate,
    #[serde(flatten)]
    pub cost: Cost,
    pub steps: Vec<Step>,
    /// The readers' queries, which are timed after the load and count in none of its figures.
    #[serde(default)]
    pub queries: Vec<QueryTime>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueryTime {
    pub query: String,
    pub seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// The table's name, which is empty for a step of the whole warehouse.
    pub table: String,
    pub step: String,
    pub kind: String,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    #[serde(flatten)]
    pub work: Work,
    /// The loader's peak memory by the end of the step or the day, where the system tells that.
    pub peak_memory_bytes: Option<u64>,
}

/// How a part of the work grows over the ordinary days.
#[derive(Debug, Serialize)]
pub struct Trend {
    /// The part of the work: `WHOLE_DAY`, a table, or one of `KINDS`.
    pub of: String,
    pub seconds: Option<Growth>,
    pub rows_read: Option<Growth>,
    pub rows_written: Option<Growth>,
}

impl Cost {
    /// Seconds, rows read and rows written.
    pub fn figures(&self) -> [f64; 3] {
        [self.seconds, self.work.rows_read as f64, self.work.rows_written as f64]
    }

    fn plus(self, other: Self) -> Self {
        let peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
        Self { seconds: self.seconds + other.seconds, work: self.work + other.work, peak_memory_bytes }
    }

    /// The median of each figure, but the highest peak.
    pub fn typical(costs: &[Self]) -> Self {
        let [seconds, read, written] =
            [0, 1, 2].map(|at| median(costs.iter().map(|cost| cost.figures()[at])).unwrap_or(0.0));
        let peak_memory_bytes = costs.iter().filter_map(|cost| cost.peak_memory_bytes).max();
        Self {
            seconds,
            work: Work { rows_read: read as u64, rows_written: written as u64 },
            peak_memory_bytes,
        }
    }
}

impl Contender {
    pub fn is_floor(&self) -> bool {
        self.strategy == FLOOR
    }
}

impl Run {
    fn ordinary_days(&self) -> &[Day] {
        self.days.get(1..).unwrap_or_default()
    }

    /// The whole cost of each ordinary day.
    pub fn totals(&self) -> Vec<Cost> {
        self.ordinary_days().iter().map(|day| day.cost).collect()
    }

    /// For each ordinary day, the sum of some steps.
    fn sums(&self, counts: impl Fn(&Step) -> bool) -> Vec<Cost> {
        let sum = |day: &Day| {
            day.steps
                .iter()
                .filter(|step| counts(step))
                .fold(Cost::default(), |sum, step| sum.plus(step.cost))
        };
        self.ordinary_days().iter().map(sum).collect()
    }

    pub fn costs_of(&self, table: &str, name: &str) -> Vec<Cost> {
        self.sums(|step| step.table == table && step.step == name)
    }

    /// The table and the name of each step of the ordinary days, table by table.
    pub fn step_names(&self) -> Vec<(&str, &str)> {
        let steps = self.ordinary_days().iter().flat_map(|day| &day.steps);
        let mut names: indexmap::IndexSet<_> =
            steps.map(|step| (step.table.as_str(), step.step.as_str())).collect();
        // This puts dimensions first, then facts and then aggregates, as the reference warehouse names them.
        names.sort_by_key(|(table, _)| (table.is_empty(), table.starts_with("agg"), *table));
        names.into_iter().collect()
    }

    /// Each of the readers' queries, with its seconds on each ordinary day.
    pub fn query_times(&self) -> IndexMap<&str, Vec<f64>> {
        let mut times = IndexMap::<_, Vec<_>>::new();
        for QueryTime { query, seconds } in self.ordinary_days().iter().flat_map(|day| &day.queries) {
            times.entry(query.as_str()).or_default().push(*seconds);
        }
        times
    }

    /// The median of the daily ratios of this run's time to the other's.
    pub fn times(&self, other: &Self) -> Option<f64> {
        median(self.totals().iter().zip(other.totals()).map(|(this, other)| this.seconds / other.seconds))
    }

    pub fn find_growth(&mut self) {
        let mut tables: Vec<_> =
            self.step_names().into_iter().map(|(table, _)| table).filter(|table| !table.is_empty()).collect();
        tables.dedup();
        let by_table = tables.into_iter().map(|table| (table, self.sums(|step| step.table == table)));
        let by_kind = KINDS.into_iter().map(|kind| (kind, self.sums(|step| step.kind == kind)));
        let trend = |(of, costs): (&str, Vec<Cost>)| {
            let [seconds, rows_read, rows_written] = [0, 1, 2]
                .map(|at| Growth::of(&costs.iter().map(|cost| cost.figures()[at]).collect::<Vec<_>>()));
            Trend { of: of.to_owned(), seconds, rows_read, rows_written }
        };
        self.growth =
            std::iter::once((WHOLE_DAY, self.totals())).chain(by_table).chain(by_kind).map(trend).collect();
    }
}

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let unfit = |why: String| Error::invalid(format!("{} is no saved benchmark: {why}", path.display()));
        let unsaved = |error: serde_json::Error| {
            unfit(error.to_string()).with_remedy("make one with `flatload bench --save`")
        };
        let value: serde_json::Value =
            serde_json::from_str(&read_text_up_to(path, MAX_FILE)?).map_err(unsaved)?;
        match value["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            Some(format) => {
                Err(unfit(format!("it has format {format}, and this flatload reads up to {FORMAT}"))
                    .with_remedy("upgrade flatload"))
            }
            None => serde_json::from_value(value).map_err(unsaved),
        }
    }

    pub fn strategies(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.contender.is_floor())
    }

    pub fn floor_of(&self, run: &Run) -> Option<&Run> {
        self.runs
            .iter()
            .find(|floor| floor.contender.is_floor() && floor.contender.workload == run.contender.workload)
    }

    /// Adds a finding for each of the server's work counters that grows by more than `limit` percent.
    pub fn limit_growth(&mut self, limit: f64) {
        let mut findings = Vec::new();
        for (run, whole) in self.strategies().filter_map(|run| Some((run, run.growth.first()?))) {
            for (what, growth) in [("read", whole.rows_read), ("written", whole.rows_written)] {
                findings.extend(growth.filter(|growth| growth.percent > limit).map(|growth| {
                    format!(
                        "{}: the rows {what} in a day grow by {:.1}%, more than {limit}%",
                        run.contender.name, growth.percent
                    )
                }));
            }
        }
        self.findings.extend(findings);
    }
}
