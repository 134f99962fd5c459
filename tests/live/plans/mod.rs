//! Each command that writes sends what its plan names, and in that order.

mod checker;
mod loads;
mod maintain;
mod migrate;

use serde_json::Value;

pub use self::checker::assert_follows;
use crate::harness::*;
use crate::statements::Watched;

/// A dry run's steps, and what the real command then sent.
struct Followed {
    steps: Value,
    sent: Watched,
}

impl Followed {
    /// The plan has a step of each of these names.
    #[track_caller]
    fn names(&self, expected: &[&str]) -> &Self {
        let planned: Vec<_> = self.steps.as_array().unwrap().iter().map(|step| &step["step"]).collect();
        for name in expected {
            assert!(planned.iter().any(|planned| planned == name), "no `{name}` in {:#}", self.steps);
        }
        self
    }
}

impl Warehouse {
    /// The steps of a dry run, which must send nothing that writes.
    #[track_caller]
    fn plans(&self, dry_run: &str) -> Value {
        let watched = self.watch(dry_run, &[]);
        checker::assert_only_reads(&watched);
        let json = watched.outcome.ends("ok").json();
        json.get("actions").unwrap_or(&json["steps"]).clone()
    }

    /// Runs a dry run and then its command, which must succeed and follow the plan.
    #[track_caller]
    fn follows(&self, dry_run: &str, command: &str) -> Followed {
        let steps = self.plans(dry_run);
        let Watched { outcome, statements } = self.watch(command, &[]);
        let sent = Watched { outcome: outcome.ends("ok"), statements };
        assert_follows(&steps, &sent);
        Followed { steps, sent }
    }

    /// Writes the warehouse file, with a strategy that has these settings.
    fn declare_with(&self, file: &str, strategy: &str) -> &Self {
        self.write("strategy.toml", strategy);
        match file.strip_prefix("[warehouse]\n") {
            Some(rest) => self.write("flatload.toml", &with_strategy(rest, "strategy.toml")),
            None => self.write("flatload.toml", &with_strategy(file, "strategy.toml")),
        }
        self
    }
}

/// Other tests' snapshots on a shared server would hold up the DDL.
const UNGUARDED: &str = "[readers]\nsnapshot_guard = 'off'\n";
