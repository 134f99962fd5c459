//! One contender's load of one day. It runs in a process of its own, so that start-up and peak memory are a real run's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::results::{Cost, Day, FLOOR, KINDS, Step};
use super::workload::Workload;
use crate::commands::run::load;
use crate::db;
use crate::db::{Database, Settings, Work};
use crate::engine::plan::Request;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::journal::StepTime;
use crate::model::{DateRange, Overrides, SnapshotGuard, Strategy};
use crate::peak_memory::peak_memory;
use crate::step::StepName;
use crate::tools::bench::server_only::floor;
use crate::tools::scratch::Scratch;

const LOCK_WAIT: Duration = Duration::from_secs(60);
const FLOOR_CONNECTIONS: u32 = 2;

/// A day's figures, and its run's notes.
pub type Measured = (Day, Vec<String>);

/// All that the process needs to know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub url: String,
    /// The names of the contender's tables start with this.
    pub id: String,
    pub strategy: String,
    pub overrides: Overrides,
    /// The folder that has the input.
    pub folder: PathBuf,
    pub day: NaiveDate,
}

impl Order {
    pub fn strategy(name: &str, overrides: Overrides) -> Result<Strategy> {
        let (name, overrides) = match name {
            FLOOR => (Strategy::DEFAULT, Overrides { connections: Some(FLOOR_CONNECTIONS), memory: None }),
            _ => (name, overrides),
        };
        let mut strategy = Strategy::find(name, Path::new(""))?.with(overrides);
        // Nobody reads these tables, and what others do on the server must not change the work.
        if strategy.snapshot_guard == SnapshotGuard::Auto {
            strategy.snapshot_guard = SnapshotGuard::Off;
        }
        Ok(strategy)
    }

    pub(super) fn scratch(&self) -> Result<Scratch> {
        Ok(Scratch::new(
            &self.id,
            Workload::warehouse(&self.folder)?,
            Self::strategy(&self.strategy, self.overrides)?,
        ))
    }

    pub(super) fn connect(
        &self,
        scratch: &Scratch,
        interrupt: &Interrupt,
        metered: bool,
    ) -> Result<Database> {
        let interrupt = interrupt.clone();
        let strategy = scratch.strategy.clone();
        db::connect(
            &self.url,
            Settings { lock_wait: LOCK_WAIT, interrupt, strategy, metered, ..Settings::default() },
        )
    }

    /// The day's seconds are those of the load alone. Whoever started the process knows the whole time.
    pub fn carry_out(&self, interrupt: &Interrupt) -> Result<Measured> {
        let scratch = self.scratch()?;
        let database = self.connect(&scratch, interrupt, true)?;
        let target = scratch.at(&database);
        let is_floor = self.strategy == FLOOR;
        let report = if is_floor {
            floor(target, self.day)?
        } else {
            let (report, result) = load(target, Request::of(DateRange::day(self.day)), &|_| {});
            result.map(|()| report)?
        };
        let mut steps: Vec<_> = report.steps.iter().map(|step| measured(&scratch, step)).collect();
        let mut work = steps.iter().fold(Work::default(), |sum, step| sum + step.cost.work);
        if is_floor {
            steps.iter_mut().for_each(|step| step.cost.peak_memory_bytes = None);
        } else if let Some(all) = database.work()? {
            let rest = StepTime { work: Some(all - work), ..StepTime::new("", StepName::BetweenSteps) };
            steps.push(measured(&scratch, &rest));
            work = all;
        }
        let cost = Cost {
            seconds: rounded(report.took),
            work,
            peak_memory_bytes: if is_floor { None } else { peak_memory() },
        };
        Ok((Day { day: self.day, cost, steps, queries: Vec::new() }, report.notes.into_iter().collect()))
    }
}

pub(super) fn rounded(time: Duration) -> f64 {
    time.as_micros().div_ceil(100) as f64 / 1e4
}

fn measured(scratch: &Scratch, step: &StepTime) -> Step {
    let mut aggregates = scratch.warehouse.facts.iter().flat_map(|fact| &fact.aggregates);
    let [rows, indexes, of_aggregates, statistics, other] = KINDS;
    let kind = match step.name {
        StepName::Index | StepName::RebuildIndexes => indexes,
        StepName::Statistics | StepName::TableStatistics => statistics,
        StepName::Inspect
        | StepName::AddPartitions
        | StepName::CreateStage
        | StepName::Lock
        | StepName::Exchange => other,
        _ if step.table.is_empty() => other,
        _ if aggregates.any(|aggregate| aggregate.name == step.table) => of_aggregates,
        _ => rows,
    };
    Step {
        table: step.table.strip_prefix(&scratch.name("")).unwrap_or_default().to_owned(),
        step: step.name.to_string(),
        kind: kind.to_owned(),
        cost: Cost {
            seconds: rounded(step.took),
            work: step.work.unwrap_or_default(),
            peak_memory_bytes: step.peak_memory,
        },
    }
}
