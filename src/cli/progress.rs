//! A run's progress on stderr: bars on a terminal, and lines of the log elsewhere.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde_json::json;

use super::log::{self, Entry, Level};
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

    pub fn write(&self, entry: Entry) {
        if !self.quiet {
            self.bars.suspend(|| entry.write());
        }
    }

    pub fn line(&self, text: &str) {
        self.write(Entry::new("progress", text));
    }

    pub fn note(&self, text: &str) {
        self.write(Entry::new("note", text).at(Level::Note));
    }

    /// Even with `--quiet`.
    pub fn warn(&self, text: &str) {
        self.bars.suspend(|| Entry::new("warning", text).at(Level::Warning).write());
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Note(note) => self.note(note),
            Event::Warning(warning) => self.warn(warning),
            Event::BatchPublished(days, took) => {
                let text = format!("{days}: published in {} s", seconds(took));
                let fields = json!({ "days": days, "seconds": log::seconds(took) });
                self.write(Entry::new("batch_published", &text).with(fields));
            }
            _ if self.quiet => {}
            _ if self.bars.is_hidden() => self.log(event),
            _ => self.draw(event),
        }
    }

    /// For a command with too many steps to log.
    pub fn show_briefly(&self, event: Event) {
        if !self.bars.is_hidden() || matches!(event, Event::Note(_) | Event::Warning(_)) {
            self.show(event);
        }
    }

    fn log(&self, event: Event) {
        match event {
            Event::BatchStarted(days) => self.write(
                Entry::new("batch_started", &format!("{days}: loading")).with(json!({ "days": days })),
            ),
            Event::StepStarted { table, step } if log::is_json() => {
                let fields = json!({ "table": table, "step": step });
                self.write(Entry::new("step_started", &label(table, step)).with(fields));
            }
            Event::StepFinished(step) => {
                let rows = step.rows.map_or(String::new(), |rows| format!(", {} rows", count(rows)));
                let text = format!("  {}{rows}, {} s", label(&step.table, step.name), seconds(step.took));
                self.write(Entry::new("step_finished", &text).with(json!(step)));
            }
            _ => {}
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
