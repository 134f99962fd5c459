use clap::Args;

use super::flags::{Globals, LockWait};
use super::output::{Output, seconds, table};
use super::plan::{commented, describe};
use super::progress::Progress;
use crate::commands::maintain::{maintain, preview_maintenance};
use crate::error::Result;

/// Makes partitions ahead, merges old ones, applies retention, trims the journal and refreshes statistics
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload maintain --dry-run\n  flatload maintain")]
pub struct Maintain {
    /// Prints what it would do, with the SQL, and changes nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lock_wait: LockWait,
}

impl Maintain {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let progress = Progress::new(globals.quiet);
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        let maintain = if self.dry_run { preview_maintenance } else { maintain };
        let (report, done) = maintain(project.at(&database), project.warehouse.timezone.today(), &|event| {
            progress.show(event)
        });
        let done = done?;
        let text = if done.actions.is_empty() {
            "Nothing is loaded, so there is nothing to maintain.\n".into()
        } else if self.dry_run {
            let steps: String =
                (1..).zip(&done.actions).map(|(number, step)| describe(number, step)).collect();
            commented(&format!("Nothing has been changed. `maintain` would do this:\n{steps}"))
        } else {
            let rows = done
                .actions
                .iter()
                .map(|step| vec![step.table.clone(), step.name.to_string(), step.why.clone()]);
            format!(
                "{}\nMaintained in {} s.\n",
                table(&["table", "step", "why"], rows, 0..0),
                seconds(report.took)
            )
        };
        Ok(Output::new(text, done).with_run(&report))
    }
}
