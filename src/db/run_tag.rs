//! What ties a statement on the server, a line of the log and a row of the journal to the command that made them.
//!
//! A process runs one command, so the tag is global to the process, as a logger is.

use std::fmt;
use std::sync::LazyLock;

use parking_lot::RwLock;

static TAG: LazyLock<String> = LazyLock::new(|| format!("{:012x}", fastrand::u64(..1 << 48)));
static RUN_ID: RwLock<Option<i64>> = RwLock::new(None);

#[derive(Clone, Copy)]
pub struct RunTag {
    /// A random text, which stays the same from the command's start to its end.
    pub tag: &'static str,
    /// The journal's number of the command's latest run. There is none until it holds the writer lock.
    pub run_id: Option<i64>,
}

impl RunTag {
    pub fn now() -> Self {
        Self { tag: &TAG, run_id: *RUN_ID.read() }
    }

    pub fn set_run_id(run_id: i64) {
        *RUN_ID.write() = Some(run_id);
    }
}

impl fmt::Display for RunTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run_tag={}", self.tag)?;
        self.run_id.map_or(Ok(()), |run_id| write!(f, " run_id={run_id}"))
    }
}
