//! The lines on stderr, as text or as JSON.
//!
//! Code logs with the macros of `tracing`, and [`LogLines`] writes each event as one line. The event's `name:` is the
//! `event` of a JSON line, and its fields follow the six that every line has:
//!
//! - Texts and numbers are written as they are, and a field that is `None` is written as null.
//! - Any other field must display as JSON, as in `days = %json!(days)`.
//! - An event at `INFO` that is named `note` has the level `note`, which `tracing` lacks.
//! - An event at `DEBUG` is only of use to programs. A text log leaves it out, and a JSON log gives it the level `info`.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use clap::ValueEnum;
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::db::RunTag;
use crate::secret::masked;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// From now on, the events of all threads are written to stderr in this format.
pub fn start(format: LogFormat) {
    // This fails only in a program that has a subscriber already, which then gets the events.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(LogLines { format }));
}

/// Whether the log that was started is in JSON.
pub fn is_json() -> bool {
    tracing::dispatcher::get_default(|subscriber| {
        subscriber.downcast_ref::<LogLines>().is_some_and(|lines| lines.format == LogFormat::Json)
    })
}

/// A duration as a number of seconds, to the millisecond.
pub fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

/// Spells out the control characters that could drive a terminal, in a way that JSON reads back.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            shown += &format!("\\u{:04x}", u32::from(letter));
        } else {
            shown.push(letter);
        }
    }
    shown
}

struct LogLines {
    format: LogFormat,
}

impl<S: Subscriber> Layer<S> for LogLines {
    fn enabled(&self, metadata: &Metadata, _context: Context<S>) -> bool {
        let most_detailed = match self.format {
            LogFormat::Text => Level::INFO,
            LogFormat::Json => Level::DEBUG,
        };
        // The events of libraries are no part of the documented log.
        metadata.target().starts_with(env!("CARGO_CRATE_NAME")) && *metadata.level() <= most_detailed
    }

    /// The line goes out in one write, so that commands which share a log do not mix their lines. A log that cannot be
    /// written is no failure of the command.
    fn on_event(&self, event: &Event, _context: Context<S>) {
        let line = printable(&self.line(event)) + "\n";
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl LogLines {
    fn line(&self, event: &Event) -> String {
        let EventFields { message, others } = EventFields::of(event);
        let message = masked(message);
        let level = level_word(event.metadata());
        match self.format {
            LogFormat::Text if level == "info" => message,
            LogFormat::Text => format!("{level}: {message}"),
            LogFormat::Json => {
                let RunTag { tag, run_id } = RunTag::now();
                let mut line = json!({
                    "time": Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true),
                    "level": level,
                    "event": event.metadata().name(),
                    "run_tag": tag,
                    "run_id": run_id,
                    "message": message.trim_start(),
                });
                for (name, value) in others {
                    line[name] = value;
                }
                line.to_string()
            }
        }
    }
}

fn level_word(metadata: &Metadata) -> &'static str {
    match *metadata.level() {
        Level::ERROR => "error",
        Level::WARN => "warning",
        _ if metadata.name() == "note" => "note",
        _ => "info",
    }
}

/// The name of the field in which `tracing` keeps an event's message.
const MESSAGE: &str = "message";

struct EventFields {
    message: String,
    /// The other fields, in the order in which the event names them.
    others: Map<String, Value>,
}

impl EventFields {
    fn of(event: &Event) -> Self {
        // A field that is `None` is never visited, so each starts as null.
        let names = event.fields().map(|field| field.name()).filter(|name| *name != MESSAGE);
        let others = names.map(|name| (name.to_owned(), Value::Null)).collect();
        let mut fields = Self { message: String::new(), others };
        event.record(&mut fields);
        fields
    }

    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.others.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for EventFields {
    fn record_str(&mut self, field: &Field, text: &str) {
        self.set(field, text);
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.set(field, number);
    }

    fn record_f64(&mut self, field: &Field, number: f64) {
        self.set(field, number);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format!("{value:?}");
        if field.name() == MESSAGE {
            self.message = text;
        } else {
            self.set(field, serde_json::from_str(&text).unwrap_or(Value::String(text)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use tracing::{info, warn};

    use super::*;

    struct Collector(LogLines, Arc<Mutex<Vec<String>>>);

    impl<S: Subscriber> Layer<S> for Collector {
        fn on_event(&self, event: &Event, _context: Context<S>) {
            self.1.lock().push(self.0.line(event));
        }
    }

    fn lines(format: LogFormat) -> Vec<String> {
        let lines = Arc::default();
        let collector = Collector(LogLines { format }, Arc::clone(&lines));
        tracing::subscriber::with_default(tracing_subscriber::registry().with(collector), || {
            let days = json!({ "from": "2024-03-25" });
            info!(name: "step_finished", table = "1", rows = None::<u64>, seconds = 2.0, %days, "  done");
            info!(name: "note", "a \"word\"");
            warn!(name: "hook_failed", "late");
        });
        lines.lock().clone()
    }

    #[test]
    fn a_text_line_has_only_the_level_and_the_message() {
        assert_eq!(lines(LogFormat::Text), ["  done", "note: a \"word\"", "warning: late"]);
    }

    #[test]
    fn a_json_line_has_the_fields_in_their_order_and_with_their_types() {
        let lines = lines(LogFormat::Json);
        let end = r#""message":"done","table":"1","rows":null,"seconds":2.0,"days":{"from":"2024-03-25"}}"#;
        assert!(lines[0].ends_with(end), "{lines:?}");
        assert!(lines[1].contains(r#""level":"note","event":"note","run_tag":"#), "{lines:?}");
    }
}
