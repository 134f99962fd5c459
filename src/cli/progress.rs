//! A run's progress on stderr: bars on a terminal, and lines of the log elsewhere.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde_json::json;
use tracing::{debug, info, warn};

use super::log;
use super::output::{count, seconds};
use crate::engine::runtime::Event;
use crate::step::StepName;

const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    quiet: bool,
    bars: MultiProgress,
    running: Mutex<HashMap<String, ProgressBar>>,
}

fn label(table: &str, step: StepName) -> String {
    if table.is_empty() { step.to_string() } else { format!("{table}: {step}") }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a fixed template").progress_chars("=> ")
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let target = if log::is_json() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        Self { quiet, bars: MultiProgress::with_draw_target(target), running: Mutex::default() }
    }

    /// Calls `log` with the bars out of the way, unless the command is quiet.
    pub fn unless_quiet(&self, log: impl FnOnce()) {
        if !self.quiet {
            self.bars.suspend(log);
        }
    }

    pub fn line(&self, text: &str) {
        self.unless_quiet(|| info!(name: "progress", "{text}"));
    }

    pub fn note(&self, text: &str) {
        self.unless_quiet(|| info!(name: "note", "{text}"));
    }

    /// A warning is shown even with `--quiet`.
    pub fn warn(&self, text: &str) {
        self.bars.suspend(|| warn!(name: "warning", "{text}"));
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Note(note) => self.note(note),
            Event::Warning(warning) => self.warn(warning),
            Event::BatchPublished(days, took) => self.unless_quiet(|| {
                let text = format!("{days}: published in {} s", seconds(took));
                info!(name: "batch_published", days = %json!(days), seconds = log::seconds(took), "{text}");
            }),
            _ if self.quiet => {}
            _ if self.bars.is_hidden() => log_step(event),
            _ => self.draw(event),
        }
    }

    /// Like `show`, but for a command with too many steps to log. Without bars, it shows only notes and warnings.
    pub fn show_briefly(&self, event: Event) {
        if !self.bars.is_hidden() || matches!(event, Event::Note(_) | Event::Warning(_)) {
            self.show(event);
        }
    }

    fn draw(&self, event: Event) {
        let mut running = self.running.lock();
        match event {
            Event::StepStarted { table, step } => {
                let bar = self.bars.add(ProgressBar::new_spinner());
                bar.set_style(style("{spinner} {msg:40} {elapsed}"));
                bar.set_message(label(table, step));
                bar.enable_steady_tick(TICK);
                running.insert(label(table, step), bar);
            }
            Event::Progress { table, step, done, total } => {
                if let Some(bar) = running.get(&label(table, step)) {
                    bar.set_length(total);
                    bar.set_position(done);
                    bar.set_style(style("{spinner} {msg:40} [{wide_bar}] {human_pos} of {human_len}"));
                }
            }
            Event::StepFinished(step) => {
                if let Some(bar) = running.remove(&label(&step.table, step.name)) {
                    bar.finish_and_clear();
                    self.bars.remove(&bar);
                }
            }
            _ => {}
        }
    }
}

/// Logs the progress that bars would show on a terminal.
fn log_step(event: Event) {
    match event {
        Event::BatchStarted(days) => info!(name: "batch_started", days = %json!(days), "{days}: loading"),
        Event::StepStarted { table, step } => {
            debug!(name: "step_started", table, step = step.as_str(), "{}", label(table, step));
        }
        Event::StepFinished(step) => {
            let rows = step.rows.map_or(String::new(), |rows| format!(", {} rows", count(rows)));
            info!(
                name: "step_finished",
                table = step.table,
                step = step.name.as_str(),
                rows = step.rows,
                seconds = log::seconds(step.took),
                lock_wait_seconds = log::seconds(step.lock_wait),
                "  {}{rows}, {} s",
                label(&step.table, step.name),
                seconds(step.took),
            );
        }
        _ => {}
    }
}
