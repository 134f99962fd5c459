//! The metrics file, as node_exporter's textfile collector reads it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use chrono::Utc;
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use super::samples::{
    DURATION, EXIT_CODE, HOOK_FAILED, LAST_RUN, LAST_SUCCESS, Metric, PEAK_MEMORY, RUN_ID, Sample,
};
use crate::cli::log::seconds;
use crate::cli::output::Output;
use crate::db::RunTag;
use crate::peak_memory::peak_memory;

/// The collector runs as another user.
const READABLE_BY_ALL: u32 = 0o644;

pub struct Outcome<'a> {
    pub command: &'a str,
    pub output: &'a Output,
    pub took: Duration,
    pub hook_failed: bool,
}

pub fn write(path: &Path, outcome: &Outcome) -> io::Result<()> {
    // A rename would replace a link or a device, and not write to it.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let earlier = match fs::symlink_metadata(&target) {
        Ok(found) if found.is_file() => String::from_utf8_lossy(&fs::read(&target)?).into_owned(),
        Ok(_) => return Err(io::Error::other("it is no plain file")),
        Err(_) => String::new(),
    };
    if !earlier.trim().is_empty() && !earlier.contains(LAST_SUCCESS.name) {
        return Err(io::Error::other("it holds something other than flatload's metrics"));
    }
    let mut successes = last_successes(&earlier);
    let now = Utc::now().timestamp() as f64;
    let last_success = successes.entry(outcome.command).or_default();
    if outcome.output.exit_code() == 0 {
        *last_success = now;
    }
    let successes = successes.into_iter().map(|(command, at)| (command, LAST_SUCCESS.of(&[], at)));
    let samples = samples(outcome, now).into_iter().map(|sample| (outcome.command, sample));
    // The collector joins all files of its folder, so each needs a label of its own.
    let task = path.file_stem().unwrap_or_default().to_string_lossy();
    replace(&target, &encode(&task, successes.chain(samples)).map_err(io::Error::other)?)
}

/// The time of each command's last success, as the earlier metrics file has it. That file is their only record when the
/// server is out of reach.
fn last_successes(text: &str) -> HashMap<&str, f64> {
    let lines = text.lines().filter_map(|line| {
        let (command, rest) =
            line.strip_prefix(LAST_SUCCESS.name)?.strip_prefix("{command=\"")?.split_once('"')?;
        Some((command, rest.rsplit_once(' ')?.1.parse().ok()?))
    });
    lines.collect()
}

fn samples(Outcome { output, took, hook_failed, .. }: &Outcome, now: f64) -> Vec<Sample> {
    let mut samples = vec![
        LAST_RUN.of(&[], now),
        EXIT_CODE.of(&[], output.exit_code().into()),
        DURATION.of(&[], seconds(*took)),
        HOOK_FAILED.of(&[], (*hook_failed).into()),
    ];
    samples.extend(RunTag::now().run_id.map(|run_id| RUN_ID.of(&[], run_id as f64)));
    samples.extend(peak_memory().map(|bytes| PEAK_MEMORY.of(&[], bytes as f64)));
    samples.extend(output.samples.iter().cloned());
    samples
}

/// Each sample comes with its command.
fn encode<'a>(task: &str, samples: impl Iterator<Item = (&'a str, Sample)>) -> prometheus::Result<String> {
    let registry = Registry::new();
    let mut gauges = HashMap::new();
    for (command, Sample { metric: Metric { name, labels: names, help }, labels, value }) in samples {
        let gauge = match gauges.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let gauge = GaugeVec::new(Opts::new(name, help), &[&["task", "command"], names].concat())?;
                registry.register(Box::new(gauge.clone()))?;
                place.insert(gauge)
            }
        };
        let labels: Vec<_> = [task, command].into_iter().chain(labels.iter().map(String::as_str)).collect();
        gauge.get_metric_with_label_values(&labels)?.set(value);
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// Replaces the file at once, so that a reader sees the old one or the new one. The collector passes over the draft,
/// whose name does not end in `.prom`.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new().prefix(".flatload-").suffix(".tmp").tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(READABLE_BY_ALL))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
