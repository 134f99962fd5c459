use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use clap::Args;
use humantime::format_duration;

use super::flags::{DEFAULT_LOCK_WAIT, Globals, duration};
use super::output::{Output, count, table};
use super::scheduling::Sample;
use crate::commands::status::{WarehouseStatus, status};
use crate::error::{Error, Result};
use crate::model::Days;

/// Shows which days are complete, incomplete, failed or missing
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload status --json\n  flatload status --max-age 26h --max-lag 2d")]
pub struct Status {
    /// Exits with 5 if a fact has gone longer than this without a new latest day, such as 26h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_age: Option<Duration>,
    /// Exits with 5 if a fact's latest business day ended longer ago than this, such as 2d
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_lag: Option<Duration>,
}

impl Status {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let status = status(project.at(&globals.connect(&project, DEFAULT_LOCK_WAIT)?))?;
        let reasons = self.reasons_to_be_stale(&status, project.warehouse.tomorrow());
        let stale = (!reasons.is_empty())
            .then(|| Error::found(format!("the warehouse is stale:\n  {}", reasons.join("\n  "))));
        Ok(Output::new(describe(&status), &status).with_samples(Sample::of_status(&status)).with_error(stale))
    }

    fn reasons_to_be_stale(&self, status: &WarehouseStatus, tomorrow: NaiveDate) -> Vec<String> {
        let mut reasons = Vec::new();
        if self.max_age.is_none() && self.max_lag.is_none() {
            return reasons;
        }
        for (table, freshness) in &status.freshness {
            let Some(freshness) = freshness else {
                reasons.push(format!("{table} has no loaded day"));
                continue;
            };
            let age = self.max_age.and_then(|limit| match freshness.first_loaded_at {
                Some(loaded) => past(loaded, limit)
                    .map(|ago| format!("was first loaded {ago}; --max-age is {}", format_duration(limit))),
                None => Some("is of its baseline, and flatload has loaded none since".into()),
            });
            let lag = self.max_lag.and_then(|limit| {
                past(freshness.day_ended_at, limit)
                    .map(|ago| format!("ended {ago}; --max-lag is {}", format_duration(limit)))
            });
            let day = freshness.latest_day;
            // A day in the future would pass for fresh until it came.
            if day > tomorrow {
                reasons.push(format!("{table}: its latest day, {day}, is in the future"));
            }
            reasons.extend(
                age.into_iter().chain(lag).map(|why| format!("{table}: its latest day, {day}, {why}")),
            );
        }
        reasons
    }
}

/// How long ago a moment is, if that is beyond the limit.
fn past(moment: DateTime<Utc>, limit: Duration) -> Option<String> {
    let age = (Utc::now() - moment).to_std().ok().filter(|age| *age > limit)?;
    Some(format!("{} ago", format_duration(Duration::from_secs(age.as_secs()))))
}

fn describe(status: &WarehouseStatus) -> String {
    let rows = status.tables.iter().map(|(name, table)| {
        let days =
            [table.first_day, table.last_day].map(|day| day.map(|day| day.to_string()).unwrap_or_default());
        let counts = [table.days as u64, table.rows, table.rejected].map(count);
        let gaps = [&table.incomplete, &table.failed, &table.missing].map(ToString::to_string);
        std::iter::once(name.clone()).chain(days).chain(counts).chain(gaps).collect()
    });
    let header = [
        "table",
        "first day",
        "last day",
        "days",
        "rows loaded",
        "rejected",
        "incomplete",
        "failed",
        "missing",
    ];
    let mut text = table(&header, rows, 3..6);
    text += &match &status.last_run {
        None => "\nNothing has been run yet.\n".to_owned(),
        Some(run) => {
            let days = run.days();
            let started = run.started_at.format("%F %T");
            let command = run.command.word();
            let message = run.message.as_ref().map_or(String::new(), |message| format!("{message}\n"));
            format!(
                "\nRun {} ({command}) for {days}, started {started} UTC: {}.\n{message}",
                run.run_id, run.status
            )
        }
    };
    let found = status.tables.values().flat_map(|table| table.baseline.extent());
    text.extend(
        Days::union(found)
            .extent()
            .map(|days| format!("The baseline, which flatload found and did not load: {days}.\n")),
    );
    if !status.unpublished.is_empty() {
        text += &format!(
            "Committed, and to be published by the next command: {}.\n",
            status.unpublished.join(", ")
        );
    }
    if let Some(days) = status.replaying {
        text += &format!(
            "The replay of {days} has not ended; finish it with `flatload replay --from {}`.\n",
            days.start
        );
    }
    if !status.closed.is_empty() {
        let spans: Vec<_> = status.closed.spans().iter().map(ToString::to_string).collect();
        text += &format!("Closed, and so final: {}.\n", spans.join(", "));
    }
    for (table, days) in &status.after_load_due {
        text += &format!("The `after_load` of {table} has yet to run for {days}; the next run tries it.\n");
    }
    text.extend(status.maintenance_reason.iter().map(|due| format!("{due}.\n")));
    text.extend(status.undoable_runs.first().map(|run| format!("`rollback` would undo run {run}.\n")));
    text
}
