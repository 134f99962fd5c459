//! Reads what the binary leaves for a scheduler: its metrics and its JSON log.

use serde_json::Value;

/// The value of the one sample of this name whose line has all these pieces of labels.
#[track_caller]
pub fn metric(text: &str, name: &str, labels: &[&str]) -> f64 {
    let is_meant = |line: &&str| {
        line.starts_with(&format!("{name}{{")) && labels.iter().all(|label| line.contains(label))
    };
    let [line] = text.lines().filter(is_meant).collect::<Vec<_>>()[..] else {
        panic!("there is not just one {name} with {labels:?} in:\n{text}")
    };
    line.rsplit_once(' ').unwrap().1.parse().unwrap()
}

/// Each line must be an object with the fields that all have.
#[track_caller]
pub fn log_lines(stderr: &str) -> Vec<Value> {
    let read = |line: &str| {
        let object: Value = line.parse().unwrap_or_else(|error| panic!("{error}: {line}"));
        assert!(
            ["level", "event", "run_tag", "message"].iter().all(|field| object[field].is_string()),
            "{line}"
        );
        assert!(chrono::DateTime::parse_from_rfc3339(object["time"].as_str().unwrap()).is_ok(), "{line}");
        assert!(object.get("run_id").is_some(), "{line}");
        object
    };
    stderr.lines().map(read).collect()
}
