//! What the self-test found. It holds no address and no login, so that it can go into a bug report.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Failed,
    /// It was not tried, and flatload may depend on it.
    NotChecked,
    /// It was not tried, since flatload does not depend on it.
    NotNeeded,
}

#[derive(Debug, Serialize)]
pub struct Check {
    /// The name of a promise. An assumption has none.
    pub name: Option<&'static str>,
    pub claim: &'static str,
    pub verdict: Verdict,
    /// What went wrong, or why it was not tried.
    pub detail: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub version: &'static str,
    pub server: String,
    pub strategy: String,
    pub notes: Vec<String>,
    pub promises: Vec<Check>,
    pub assumptions: Vec<Check>,
}

impl Report {
    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Check> {
        self.promises.iter().chain(&self.assumptions).filter(move |check| check.verdict == verdict)
    }
}
