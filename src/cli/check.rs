//! What `run --check` prints.

use serde_json::json;

use super::flags::{Globals, Project};
use super::output::{Output, count, shortened, table};
use super::progress::Progress;
use super::{rejects, run};
use crate::commands::run::check::{Checked, CheckedInput, check};
use crate::db::Database;
use crate::engine::plan::Request;
use crate::engine::runtime::Event;
use crate::error::{Error, Result};
use crate::journal::Counts;

pub fn execute(globals: &Globals, project: &Project, request: Request, lock_wait: u32) -> Result<Output> {
    let named = globals.connect_if_named(project, lock_wait);
    let progress = Progress::new(globals.quiet);
    let has_server = named.is_some();
    let database = named.unwrap_or_else(|| Ok(Database::absent(globals.settings(project, lock_wait))))?;
    let show = |event: Event| {
        if matches!(event, Event::Note(_) | Event::Warning(_)) {
            progress.show(event);
        }
    };
    let Checked { report, inputs, errors } = check(project.at(&database), has_server, request, &show);
    let messages: Vec<_> = errors.iter().map(|error| error.to_string()).collect();
    let error = errors.first().map(|first| Error::new(first.kind, messages.join("\n")));
    let mut text = inputs.iter().map(describe).collect::<Vec<_>>().join("\n");
    if !inputs.is_empty() {
        text += &run::checks(&report.checks);
    }
    if error.is_none() {
        text += &format!("\nThe input of {} passes. Nothing was written.\n", request.days);
    }
    let mut fields = json!(report);
    fields["inputs"] = json!(inputs);
    Ok(Output::new(text, fields).with_error(error))
}

fn describe(CheckedInput { table: name, input, counts, columns, rows, rejects }: &CheckedInput) -> String {
    let Counts { read, loaded, rejected, filtered, .. } = *counts;
    let [read, loaded, rejected, filtered] = [read, loaded, rejected, filtered].map(count);
    let mut text = format!(
        "{name}, from {}: {read} read, {loaded} sound, {rejected} rejected, {filtered} filtered\n",
        input.name()
    );
    let value = |value: &Option<String>| {
        value.as_ref().map_or("NULL".into(), |text| {
            shortened(text, |short| short.replace('\n', "\\n").replace('\t', "\\t"))
        })
    };
    let lines = rows.iter().map(|row| {
        [rejects::place(input, row.line)].into_iter().chain(row.values.iter().map(value)).collect()
    });
    if !rows.is_empty() {
        let header: Vec<_> = ["line"].into_iter().chain(columns.iter().map(String::as_str)).collect();
        text += &table(&header, lines, 0..1);
    }
    if !rejects.is_empty() {
        let which = if counts.rejected > rejects.len() as u64 { "The first rejects" } else { "Rejects" };
        text += &format!("{which}:\n{}", rejects::listing(input, rejects));
    }
    text
}
