use std::path::Path;

use clap::Args;

use super::flags::{DEFAULT_LOCK_WAIT, Globals};
use super::output::Output;
use super::progress::Progress;
use crate::error::Result;
use crate::model::Strategy;
use crate::tools::selftest;
use crate::tools::selftest::{Check, Report, Verdict};

const LABELS: [(Verdict, &str); 4] = [
    (Verdict::Ok, "ok"),
    (Verdict::Failed, "FAILED"),
    (Verdict::NotChecked, "not checked"),
    (Verdict::NotNeeded, "not needed"),
];

/// Tries flatload's promises on your server, in scratch tables that it then drops
#[derive(Args)]
#[command(after_help = "Example:\n  flatload selftest --url oracle://etl:password@db.example:1521/dwh")]
pub struct Selftest {}

impl Selftest {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        // Of a warehouse file, only the URL, the schema and the strategy are used.
        let mut project = if globals.names_a_project() {
            globals.project()?
        } else {
            globals.project_of(selftest::warehouse(Path::new(""))?)?
        };
        let progress = Progress::new(globals.quiet);
        if project.strategy.is_in_place() {
            progress.note(&format!(
                "the self-test is of the exchange, so it does not use `{}`",
                project.strategy.name
            ));
            project.strategy = Strategy::find(Strategy::DEFAULT, Path::new(""))?.with(globals.overrides());
        }
        let connect = || globals.connect(&project, DEFAULT_LOCK_WAIT);
        let (report, result) = selftest::run(&connect, &project.strategy, &|line| progress.line(line));
        let text = if report.promises.is_empty() { String::new() } else { describe(&report) };
        Ok(Output::new(text, report).with_error(result.err()))
    }
}

fn describe(report: &Report) -> String {
    let Report { version, server, strategy, notes, promises, assumptions } = report;
    let mut text = format!("flatload {version} on {server}, strategy {strategy}\n");
    text.extend(notes.iter().map(|note| format!("note: {note}\n")));
    for (title, checks) in [("Promises", promises), ("Assumptions about the server", assumptions)] {
        if !checks.is_empty() {
            text += &format!("\n{title}\n{}", checks.iter().map(line).collect::<String>());
        }
    }
    let counts = LABELS.map(|(verdict, label)| (report.with(verdict).count(), label));
    let counts =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}"));
    format!("{text}\n{}\n", counts.collect::<Vec<_>>().join(", "))
}

fn line(check: &Check) -> String {
    let label = LABELS.iter().find(|(verdict, _)| *verdict == check.verdict).map_or("", |(_, label)| label);
    let name = check.name.map_or(String::new(), |name| format!("{name}: "));
    let detail = check.detail.as_ref().map_or(String::new(), |detail| format!(" -- {detail}"));
    format!("  {label:11}  {name}{}{detail}\n", check.claim)
}
