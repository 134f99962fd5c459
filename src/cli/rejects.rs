use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::flags::{DEFAULT_LOCK_WAIT, DayFlags, Globals, LockWait};
use super::output::{Output, count, shortened, table};
use super::progress::Progress;
use crate::commands::rejects;
use crate::commands::rejects::{Rejected, RejectedDay, Retried, Scope};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::DateRange;
use crate::source::{Delivery, Line};

const NONE: &str = "No rows are rejected.\n";

/// Summarises, lists, exports or retries the rows that were rejected
#[derive(Args)]
#[command(after_help = "Examples:
  flatload rejects
  flatload rejects list --date 2024-03-25
  flatload rejects export fix.csv --table fact_sales
  flatload rejects retry fix.csv")]
pub struct Rejects {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Args)]
struct Choice {
    /// Only this table's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    #[command(flatten)]
    days: DayFlags,
}

#[derive(Subcommand)]
enum Action {
    /// Prints each rejected row with all its reasons
    #[command(after_help = "Example:\n  flatload rejects list --date 2024-03-25 --limit 20")]
    List {
        /// The most rows to print
        #[arg(long, value_name = "ROWS", default_value_t = 1000)]
        limit: usize,
        #[command(flatten)]
        choice: Choice,
    },
    /// Writes one table's rejected rows to a new CSV file, in their source's columns
    #[command(after_help = "Example:\n  flatload rejects export fix.csv --table fact_sales")]
    Export {
        /// The file to write
        file: PathBuf,
        #[command(flatten)]
        choice: Choice,
    },
    /// Adds a fact's rejected rows to their days: those of a corrected export, or else all as they are
    #[command(
        after_help = "Examples:\n  flatload rejects retry fix.csv\n  flatload rejects retry --date 2024-03-25"
    )]
    Retry {
        /// An export that has been corrected
        file: Option<PathBuf>,
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        lock_wait: LockWait,
    },
}

impl Rejects {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let (after_action, lock_wait) = match &self.action {
            None => (&self.choice, DEFAULT_LOCK_WAIT),
            Some(Action::List { choice, .. } | Action::Export { choice, .. }) => (choice, DEFAULT_LOCK_WAIT),
            Some(Action::Retry { choice, lock_wait, .. }) => (choice, lock_wait.seconds),
        };
        // The flags may stand on either side of the action.
        let project = globals.project()?;
        let days = after_action
            .days
            .given(&project.warehouse)?
            .or(self.choice.days.given(&project.warehouse)?)
            .unwrap_or(DateRange::ALL);
        let scope = Scope { table: after_action.table.as_deref().or(self.choice.table.as_deref()), days };
        let database = globals.connect(&project, lock_wait)?;
        let target = project.at(&database);
        match &self.action {
            None => summary(target, scope),
            Some(Action::List { limit, .. }) => list(target, scope, *limit),
            Some(Action::Export { file, .. }) => export(target, scope, file),
            Some(Action::Retry { file, .. }) => {
                retry(target, scope, file.as_deref(), &Progress::new(globals.quiet))
            }
        }
    }
}

fn heading(day: &RejectedDay) -> String {
    let RejectedDay { table, day, run_id, loaded, input, rejected, kept, .. } = day;
    let fate = if *loaded { "the other rows are loaded" } else { "the day was not loaded" };
    let cut = if (*kept as u64) < *rejected {
        format!("; storage was cut at {}", count(*kept as u64))
    } else {
        String::new()
    };
    format!(
        "{table}, {day}: {} rejected from {} in run {run_id}; {fate}{cut}\n",
        count(*rejected),
        input.name()
    )
}

/// The number of a line, with the name of its file if the input has several.
pub fn place(input: &Delivery, line: Line) -> String {
    if input.parts.len() > 1 { input.place(line) } else { line.number.to_string() }
}

/// A table with a line for each reason of each row.
pub fn listing(input: &Delivery, rows: &[Rejected]) -> String {
    let lines = rows.iter().flat_map(|row| {
        row.problems.iter().map(|problem| {
            vec![
                place(input, row.line),
                problem.column.clone(),
                shortened(&problem.value, |short| format!("{short:?}")),
                problem.reason.clone(),
            ]
        })
    });
    if rows.is_empty() { String::new() } else { table(&["line", "column", "value", "reason"], lines, 0..1) }
}

#[derive(Serialize)]
struct Reason {
    column: String,
    /// The reason as the first such row has it.
    reason: String,
    first_line: u64,
    first_part: usize,
    rows: u64,
}

fn summary(target: Target, scope: Scope) -> Result<Output> {
    let mut texts = Vec::new();
    let mut days = Vec::new();
    rejects::each_day(target, scope, |day| {
        let mut reasons = IndexMap::new();
        for (line, problem) in
            day.rows.iter().flat_map(|row| row.problems.iter().map(|problem| (row.line, problem)))
        {
            // Reasons of one kind differ only in their lines, lengths and days, so their digits are ignored.
            let kind = (&problem.column, problem.reason.replace(|letter: char| letter.is_ascii_digit(), ""));
            let first = || Reason {
                column: problem.column.clone(),
                reason: problem.reason.clone(),
                first_line: line.number,
                first_part: line.part,
                rows: 0,
            };
            reasons.entry(kind).or_insert_with(first).rows += 1;
        }
        reasons.sort_by(|_, a, _, b| b.rows.cmp(&a.rows));
        let lines = reasons.values().map(|one| {
            vec![
                count(one.rows),
                place(&day.input, Line { part: one.first_part, number: one.first_line }),
                one.column.clone(),
                one.reason.clone(),
            ]
        });
        texts.push(heading(&day) + &table(&["rows", "first line", "column", "reason"], lines, 0..2));
        let mut fields = json!(day);
        fields["reasons"] = json!(reasons.values().collect::<Vec<_>>());
        days.push(fields);
        Ok(())
    })?;
    Ok(Output::new(if texts.is_empty() { NONE.into() } else { texts.join("\n") }, json!({ "days": days })))
}

fn list(target: Target, scope: Scope, limit: usize) -> Result<Output> {
    let mut texts = Vec::new();
    let mut days = Vec::new();
    let mut room = limit;
    let mut left_out = 0;
    rejects::each_day(target, scope, |day| {
        let (rows, rest) = day.rows.split_at(room.min(day.rows.len()));
        room -= rows.len();
        left_out += rest.len();
        texts.push(heading(&day) + &listing(&day.input, rows));
        let mut fields = json!(day);
        fields["header"] = json!(day.input.header_of(Line::default()));
        fields["rows"] = json!(rows);
        days.push(fields);
        Ok(())
    })?;
    texts.extend(
        (left_out > 0)
            .then(|| format!("{} more rows are left out; raise --limit.\n", count(left_out as u64))),
    );
    Ok(Output::new(
        if texts.is_empty() { NONE.into() } else { texts.join("\n") },
        json!({ "days": days, "left_out": left_out }),
    ))
}

fn export(target: Target, scope: Scope, file: &Path) -> Result<Output> {
    let days = rejects::export(target, scope, file)?;
    let rows: usize = days.iter().map(|day| day.kept).sum();
    let written = format!("Wrote {} rows to {}.\n", count(rows as u64), file.display());
    let text =
        if days.is_empty() { NONE.into() } else { days.iter().map(heading).chain([written]).collect() };
    Ok(Output::new(text, json!({ "rows": rows, "days": days })))
}

fn retry(target: Target, scope: Scope, file: Option<&Path>, progress: &Progress) -> Result<Output> {
    let (report, days) = rejects::retry(target, scope, file, &|event| progress.show(event));
    let days = days?;
    let lines = days.iter().map(|Retried { table, day, tried, loaded, rejected }| {
        vec![table.clone(), day.to_string(), count(*tried as u64), count(*loaded), count(*rejected)]
    });
    let text = if days.is_empty() {
        "No loaded day of a fact has rejected rows to retry.\n".into()
    } else {
        table(&["table", "day", "tried", "loaded", "still rejected"], lines, 2..5)
    };
    Ok(Output::new(text, json!({ "days": days })).with_run(&report))
}
