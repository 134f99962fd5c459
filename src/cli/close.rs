use clap::Args;

use super::flags::{DayFlags, Globals, LockWait};
use super::output::Output;
use super::progress::Progress;
use crate::commands::close::{Closing, close};
use crate::error::Result;

/// The flags of `close` and of `reopen`.
#[derive(Args)]
pub struct Close {
    #[command(flatten)]
    days: DayFlags,
    #[command(flatten)]
    lock_wait: LockWait,
}

impl Close {
    pub fn execute(self, globals: &Globals, closing: Closing) -> Result<Output> {
        let project = globals.project()?;
        let progress = Progress::new(globals.quiet);
        let days = self.days.span(&project.warehouse)?;
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        let (report, closed) =
            close(project.at(&database), days, closing, &|event| progress.show_briefly(event));
        let state = if closing == Closing::Close { "closed" } else { "open" };
        Ok(Output::new(format!("{days} is {state}.\n"), closed?).with_run(&report))
    }
}
