use clap::Args;

use super::flags::{Globals, LockWait, Tolerance};
use super::output::Output;
use super::progress::Progress;
use super::run::{failure, loading};
use crate::commands::replay::{describe_replay, replay};
use crate::engine::plan::Request;
use crate::error::Result;
use crate::model::{DateRange, NamedDay};

/// Takes the warehouse back to a day, and loads every day since from its input
#[derive(Args)]
#[command(after_help = "Example:\n  flatload replay --from 2024-03-05")]
pub struct Replay {
    /// The first day to load again
    #[arg(long, value_name = "DAY")]
    from: NamedDay,
    /// Takes a dimension's query to show each day as it was, even where its answer has changed
    #[arg(long)]
    trust_queries: bool,
    /// Checks all input, prints the steps and their SQL, and changes nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    lock_wait: LockWait,
}

impl Replay {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        Ok(self.replay(globals).unwrap_or_else(failure))
    }

    fn replay(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let days = DateRange::since(self.from.on(project.warehouse.timezone.today()));
        let request = Request { trust_queries: self.trust_queries, ..self.tolerance.request(days) };
        if !self.dry_run {
            return Ok(loading(globals, &project, &self.lock_wait, "Replayed", |target, observer| {
                replay(target, request, observer)
            }));
        }
        let progress = Progress::new(globals.quiet);
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        let (report, description) =
            describe_replay(project.at(&database), request, &|event| progress.show_briefly(event));
        let heading = format!("Plan for replaying {}.\n", report.days);
        Ok(super::plan::show(
            &heading,
            description?,
            serde_json::json!({ "days": report.days, "notes": report.notes }),
        ))
    }
}
