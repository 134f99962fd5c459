//! A command's result, as text or as one line of JSON, and its exit code.

use std::ffi::OsString;
use std::io::Write;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use super::log::printable;
use super::scheduling::Sample;
use crate::db::RunTag;
use crate::engine::runtime::Report;
use crate::error::Error;
use crate::secret::without_passwords;

const MAX_SHOWN_VALUE: usize = 40;

#[derive(Default)]
pub struct Output {
    text: String,
    /// The fields of the JSON object. This is null when the command has printed its result already.
    fields: Value,
    error: Option<Error>,
    /// The samples for the metrics file.
    pub samples: Vec<Sample>,
}

impl Output {
    pub fn new(text: String, fields: impl Serialize) -> Self {
        Self { text, fields: json!(fields), ..Self::default() }
    }

    /// Adds the fields that every command which writes has.
    pub fn with_run(mut self, report: &Report) -> Self {
        let mut all = json!(report);
        for field in ["run_id", "seconds", "steps", "notes"] {
            self.fields[field] = all[field].take();
        }
        self.with_samples(Sample::of_steps(report))
    }

    pub fn with_samples(mut self, samples: Vec<Sample>) -> Self {
        self.samples.extend(samples);
        self
    }

    pub fn with_error(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }

    /// Hides the passwords of URLs among the arguments. A URL that was given to the wrong flag comes back in the error,
    /// as the name of a file or a profile.
    pub fn without_passwords_of(mut self, arguments: &[OsString]) -> Self {
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            if let Some(scheme) = argument.find("://") {
                let url = &argument[scheme..];
                self.error = self.error.map(|error| error.replacing(url, &without_passwords(url)));
            }
        }
        self
    }

    pub fn exit_code(&self) -> u8 {
        self.error.as_ref().map_or(0, |error| error.kind.exit_code())
    }

    pub fn status(&self) -> &'static str {
        self.error.as_ref().map_or("ok", |error| error.kind.status())
    }

    /// What `--json` prints.
    pub fn to_json(&self) -> Map<String, Value> {
        let mut line = Map::from_iter([("status".into(), self.status().into())]);
        line.extend(self.error.as_ref().map(|error| ("error".into(), error.to_string().into())));
        line.extend(self.fields.as_object().cloned().unwrap_or_default());
        if line.contains_key("run_id") {
            line.insert("run_tag".into(), RunTag::now().tag.into());
        }
        line
    }

    /// A closed pipe is no failure of the command, so errors in writing are ignored.
    pub fn print(&self, as_json: bool) {
        let mut stdout = std::io::stdout().lock();
        if !as_json {
            let _ = write!(stdout, "{}", printable(&self.text));
        } else if self.fields.is_object() {
            let _ = writeln!(stdout, "{}", printable(&Value::Object(self.to_json()).to_string()));
        }
        let _ = stdout.flush();
        if let Some(error) = &self.error {
            tracing::error!(name: "error", "{error}");
        }
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self::new(String::new(), json!({})).with_error(Some(error))
    }
}

/// A table whose columns in `numbers` are aligned to the right. It ends with a line break.
pub fn table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    numbers: std::ops::Range<usize>,
) -> String {
    let mut builder = Builder::from_iter([header.iter().copied()]);
    rows.into_iter().for_each(|row| builder.push_record(row));
    let table =
        builder.build().with(Style::psql()).modify(Columns::new(numbers), Alignment::right()).to_string();
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// As much of a value as a table has room for, spelled by `spell`.
pub fn shortened(value: &str, spell: impl Fn(&str) -> String) -> String {
    let short: String = value.chars().take(MAX_SHOWN_VALUE).collect();
    spell(&short) + if short.len() < value.len() { "..." } else { "" }
}

/// Writes a number with commas between the thousands.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn seconds(duration: std::time::Duration) -> String {
    format!("{:.2}", duration.as_secs_f64())
}
