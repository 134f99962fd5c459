//! The metrics, and their values for each kind of result.

use crate::cli::log::seconds;
use crate::commands::status::WarehouseStatus;
use crate::engine::runtime::Report;

/// A gauge. Each also has the labels `task` and `command`.
#[derive(Clone, Copy)]
pub struct Metric {
    pub name: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

const fn metric(name: &'static str, labels: &'static [&'static str], help: &'static str) -> Metric {
    Metric { name, labels, help }
}

pub const LAST_SUCCESS: Metric = metric(
    "flatload_last_success_timestamp_seconds",
    &[],
    "When the command last exited with 0, or 0 if it never has.",
);
pub const LAST_RUN: Metric =
    metric("flatload_last_run_timestamp_seconds", &[], "When the command last ended.");
pub const EXIT_CODE: Metric = metric("flatload_exit_code", &[], "The exit code of the command.");
pub const DURATION: Metric = metric("flatload_duration_seconds", &[], "How long the command took.");
pub const HOOK_FAILED: Metric =
    metric("flatload_hook_failed", &[], "1 if the hook failed or ran out of time.");
pub const RUN_ID: Metric = metric("flatload_run_id", &[], "The number of the run in the journal.");
pub const PEAK_MEMORY: Metric =
    metric("flatload_peak_memory_bytes", &[], "The peak resident memory of the process.");
const STEP_SECONDS: Metric = metric("flatload_step_seconds", &["table", "step"], "How long the step took.");
const STEP_WAIT: Metric =
    metric("flatload_step_lock_wait_seconds", &["table", "step"], "How long the step waited for locks.");
const STEP_ROWS: Metric = metric("flatload_step_rows", &["table", "step"], "The rows that the step handled.");
const ROWS: Metric =
    metric("flatload_rows", &["table", "state"], "The rows of input, by what became of them.");
const FAILED_ROWS: Metric =
    metric("flatload_check_failed_rows", &["table", "check", "severity"], "The rows that failed the check.");
const DATES_TAKEN: Metric =
    metric("flatload_dates_taken_on", &[], "How many business days the command took on.");
const DATES: Metric =
    metric("flatload_dates", &["table", "state"], "How many business days are in the state.");
const DAY_ENDED: Metric = metric(
    "flatload_latest_date_end_timestamp_seconds",
    &["table"],
    "When the latest loaded day ended, or 0.",
);
const DAY_LOADED: Metric = metric(
    "flatload_latest_date_load_timestamp_seconds",
    &["table"],
    "When the latest day was first loaded, or 0.",
);
const MAINTENANCE_DUE: Metric = metric("flatload_maintenance_due", &[], "1 if `flatload maintain` is due.");

#[derive(Clone)]
pub struct Sample {
    pub metric: Metric,
    pub labels: Vec<String>,
    pub value: f64,
}

impl Metric {
    pub fn of(self, labels: &[&str], value: f64) -> Sample {
        Sample { metric: self, labels: labels.iter().map(ToString::to_string).collect(), value }
    }
}

impl Sample {
    pub fn of_steps(report: &Report) -> Vec<Self> {
        let mut samples = Vec::new();
        for step in &report.steps {
            let labels = &[step.table.as_str(), step.name.as_str()];
            samples.push(STEP_SECONDS.of(labels, seconds(step.took)));
            samples.push(STEP_WAIT.of(labels, seconds(step.lock_wait)));
            samples.extend(step.rows.map(|rows| STEP_ROWS.of(labels, rows as f64)));
        }
        samples
    }

    pub fn of_load(report: &Report) -> Vec<Self> {
        let mut samples = Self::of_steps(report);
        samples.push(DATES_TAKEN.of(&[], report.days.iter().count() as f64));
        for (table, counts) in &report.tables {
            let fates = [
                ("read", counts.read),
                ("loaded", counts.loaded),
                ("rejected", counts.rejected),
                ("filtered", counts.filtered),
            ];
            let classes = counts.members.map(|members| {
                [
                    ("new", members.new),
                    ("changed", members.changed),
                    ("deleted", members.deleted),
                    ("unchanged", members.unchanged),
                ]
            });
            let states = fates.into_iter().chain(classes.into_iter().flatten());
            samples.extend(states.map(|(state, rows)| ROWS.of(&[table, state], rows as f64)));
        }
        let checks = report.checks.iter();
        samples.extend(
            checks.map(|check| {
                FAILED_ROWS.of(&[&check.table, &check.check, check.severity], check.failed as f64)
            }),
        );
        samples
    }

    pub fn of_status(status: &WarehouseStatus) -> Vec<Self> {
        let mut samples = vec![MAINTENANCE_DUE.of(&[], status.maintenance_due.into())];
        for (table, days_of_table) in &status.tables {
            let states = [
                ("complete", &days_of_table.complete),
                ("incomplete", &days_of_table.incomplete),
                ("failed", &days_of_table.failed),
                ("missing", &days_of_table.missing),
            ];
            samples.extend(states.map(|(state, days)| DATES.of(&[table, state], days.iter().count() as f64)));
        }
        for (table, freshness) in &status.freshness {
            let moments = [
                (DAY_ENDED, freshness.as_ref().map(|freshness| freshness.day_ended_at)),
                (DAY_LOADED, freshness.as_ref().and_then(|freshness| freshness.first_loaded_at)),
            ];
            samples.extend(
                moments.map(|(metric, at)| metric.of(&[table], at.map_or(0, |at| at.timestamp()) as f64)),
            );
        }
        samples
    }
}
