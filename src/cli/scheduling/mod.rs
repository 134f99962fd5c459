//! What any command does for its scheduler: the log's first and last line, the metrics file, and the hooks.

mod hook;
mod metrics;
mod samples;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, CommandFactory, ValueEnum, ValueHint};
use serde_json::{Value, json};
use tracing::{debug, info, warn};

pub use self::samples::Sample;
use super::command::Cli;
use super::flags::{Words, duration};
use super::log::{self, LogFormat};
use super::output::Output;
use super::progress::Progress;
use crate::db::RunTag;
use crate::interrupt::Interrupt;
use crate::secret::without_passwords;

const HOOK_TIMEOUT: Duration = Duration::from_secs(60);
/// With one of these flags a command only rehearses, so its success must not pass for that of the real one.
const REHEARSALS: [&str; 2] = ["--check", "--dry-run"];

#[derive(Args)]
#[command(next_help_heading = "Scheduling")]
pub struct Scheduling {
    /// The form of the lines on stderr
    #[arg(long, global = true, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// Writes the outcome as Prometheus text, after a failure too
    #[arg(long, global = true, value_name = "FILE")]
    metrics_file: Option<PathBuf>,
    /// A shell command to run after a success. It gets the result as JSON on its standard input
    #[arg(long, global = true, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    on_success: Option<OsString>,
    /// The same after any other outcome
    #[arg(long, global = true, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    on_failure: Option<OsString>,
    /// How long such a command may take [default: 60s]
    #[arg(long, global = true, value_name = "TIME", value_parser = time_limit)]
    hook_timeout: Option<Duration>,
}

fn time_limit(text: &str) -> Result<Duration, String> {
    let limit = duration(text).map_err(|error| error.to_string())?;
    if limit.is_zero() { Err("write a time above zero, such as 30s".into()) } else { Ok(limit) }
}

impl Scheduling {
    /// Reads as many of these flags as it can from a line that clap has refused.
    pub fn salvaged(words: Words) -> Self {
        let last = |flag| words.values(flag).last();
        let text = |flag| words.values(flag).last()?.to_str();
        Self {
            log_format: text("--log-format")
                .and_then(|name| LogFormat::from_str(name, false).ok())
                .unwrap_or_default(),
            metrics_file: last("--metrics-file").map(Into::into),
            on_success: None,
            on_failure: last("--on-failure").map(Into::into),
            hook_timeout: text("--hook-timeout").and_then(|limit| time_limit(limit).ok()),
        }
    }

    pub fn start(self, words: Words, quiet: bool) -> Job {
        log::start(self.log_format);
        let progress = Progress::new(quiet);
        let command = command_name(words);
        // A person sees where a command starts and ends, but a log collector must be told.
        let version = env!("CARGO_PKG_VERSION");
        progress.unless_quiet(|| debug!(name: "started", command, version, "{command} started"));
        Job { flags: self, command, start: Instant::now(), progress }
    }
}

/// The command's name, such as `run`, `run --check` or `rejects retry`. It is empty where the line names none.
fn command_name(words: Words) -> String {
    let mut cli = Cli::command();
    cli.build();
    let mut command = &cli;
    let mut names = Vec::new();
    let mut words_left = words.iter();
    while let Some(word) = words_left.next() {
        let long = word.to_str().and_then(|word| word.strip_prefix("--"));
        let flag = command.get_arguments().find(|flag| long.is_some() && flag.get_long() == long);
        if flag.is_some_and(|flag| flag.get_action().takes_values()) {
            words_left.next();
        } else if let Some(inner) = command.find_subcommand(word) {
            names.push(inner.get_name());
            command = inner;
        }
    }
    names.extend(REHEARSALS.into_iter().filter(|flag| words.has(flag)));
    names.join(" ")
}

/// A command that is under way.
pub struct Job {
    flags: Scheduling,
    command: String,
    start: Instant,
    progress: Progress,
}

impl Job {
    /// Prints the output, writes the metrics and runs the hook, and returns the exit code. That code tells the
    /// scheduler whether to run the command again, so neither the metrics file nor a hook can change it.
    pub fn finish(&self, output: Output, as_json: bool, interrupt: &Interrupt) -> u8 {
        let exit_code = output.exit_code();
        let took = self.start.elapsed();
        let mut outcome =
            metrics::Outcome { command: &self.command, output: &output, took, hook_failed: false };
        let has_metrics = self.write_metrics(&outcome);
        output.print(as_json);
        outcome.hook_failed = !self.run_hook(&output, interrupt);
        if outcome.hook_failed && has_metrics {
            self.write_metrics(&outcome);
        }
        let command = &self.command;
        let status = output.status();
        let seconds = log::seconds(took);
        self.progress.unless_quiet(
            || debug!(name: "finished", command, status, exit_code, seconds, "{command} finished"),
        );
        exit_code
    }

    /// Returns whether a file was written.
    fn write_metrics(&self, outcome: &metrics::Outcome) -> bool {
        let Some(path) = &self.flags.metrics_file else { return false };
        let written = metrics::write(path, outcome);
        if let Err(error) = &written {
            let path = path.to_string_lossy();
            let path = if path.contains("://") { without_passwords(&path) } else { path.into() };
            warn!(name: "metrics_failed", "cannot write the metrics file {path}: {error}");
        }
        written.is_ok()
    }

    /// Runs the hook for this outcome, if there is one. Returns false if it failed.
    fn run_hook(&self, output: &Output, interrupt: &Interrupt) -> bool {
        let (flag, line) = match output.exit_code() {
            0 => ("--on-success", &self.flags.on_success),
            _ => ("--on-failure", &self.flags.on_failure),
        };
        let Some(line) = line else { return true };
        let mut result = Value::Object(output.to_json());
        let RunTag { tag, run_id } = RunTag::now();
        result["command"] = json!(self.command);
        result["exit_code"] = json!(output.exit_code());
        result["run_id"] = json!(run_id);
        result["run_tag"] = json!(tag);
        let limit = self.flags.hook_timeout.unwrap_or(HOOK_TIMEOUT);
        let hook::Ended { printed, problem } = hook::run(line, format!("{result}\n"), limit, interrupt);
        for text in printed.lines() {
            let log = || info!(name: "hook_output", "{text}");
            // What a failed hook has printed is shown even with `--quiet`.
            if problem.is_some() { log() } else { self.progress.unless_quiet(log) }
        }
        // The hook's command line is left out, since it may hold a token.
        if let Some(problem) = &problem {
            warn!(name: "hook_failed", "the command of {flag} {problem}");
        }
        problem.is_none()
    }
}
