use clap::Args;
use serde_json::json;

use super::flags::{Globals, LockWait};
use super::output::Output;
use super::progress::Progress;
use crate::commands::rollback::{describe_rollback, rollback};
use crate::error::Result;

/// Undoes the newest run that changed anything
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload rollback\n  flatload rollback --run 42")]
pub struct Rollback {
    /// Undoes this run and no other; done at once if it is undone already
    #[arg(long, value_name = "ID")]
    run: Option<i64>,
    /// Prints the steps and their SQL, and changes nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lock_wait: LockWait,
}

impl Rollback {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let (project, progress) = (globals.project()?, Progress::new(globals.quiet));
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        if self.dry_run {
            let (_, described) =
                describe_rollback(project.at(&database), self.run, &|event| progress.show_briefly(event));
            let (undone, description) = described?;
            let heading = match undone.days {
                Some(days) => format!("Plan for undoing run {}, of {days}.\n", undone.undone_run),
                None => format!("Run {} is undone already.\n", undone.undone_run),
            };
            return Ok(super::plan::show(&heading, description, json!(undone)));
        }
        let (report, undone) = rollback(project.at(&database), self.run, &|event| progress.show(event));
        let undone = undone?;
        let text = match undone.days {
            Some(days) => format!("Undid run {}, of {days}.\n", undone.undone_run),
            None => format!("Run {} is undone already.\n", undone.undone_run),
        };
        Ok(Output::new(text, json!({ "undone_run": undone.undone_run, "days": undone.days }))
            .with_run(&report))
    }
}
