use clap::Args;

use super::flags::{DayFlags, Globals, LockWait};
use super::output::{Output, table};
use super::progress::Progress;
use crate::commands::verify::verify;
use crate::error::{Error, Result};
use crate::model::DateRange;

const MAX_SHOWN: usize = 20;

/// Checks that the latest day, or a range, still adds up
#[derive(Args)]
#[command(after_help = "Examples:\n  flatload verify\n  flatload verify --from 2024-01-01 --to 2024-03-24")]
pub struct Verify {
    #[command(flatten)]
    days: DayFlags,
    /// Checks all history
    #[arg(long, conflicts_with_all = ["date", "from", "to", "period"])]
    all: bool,
    #[command(flatten)]
    lock_wait: LockWait,
}

impl Verify {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let project = globals.project()?;
        let progress = Progress::new(globals.quiet);
        let days = self.days.given(&project.warehouse)?.or(self.all.then_some(DateRange::ALL));
        let database = globals.connect(&project, self.lock_wait.seconds)?;
        let verified = verify(project.at(&database), days, &|event| progress.show_briefly(event))?;
        let Some(days) = verified.days else {
            return Ok(Output::new("Nothing is loaded.\n".into(), verified));
        };
        let results = verified.checks.iter().map(|check| {
            vec![
                check.table.clone(),
                check.name.to_string(),
                if check.findings.is_empty() { "ok" } else { "FAILED" }.into(),
            ]
        });
        let mut text = table(&["table", "check", "result"], results, 0..0);
        let findings = verified
            .checks
            .iter()
            .flat_map(|check| check.findings.iter().map(|one| format!("\n  {}, {one}", check.table)));
        let count = findings.clone().count();
        let shown = findings.take(MAX_SHOWN).collect::<String>();
        let more = if count > MAX_SHOWN {
            format!("\n  and {} more, which --json lists", count - MAX_SHOWN)
        } else {
            String::new()
        };
        let error = (count > 0).then(|| Error::found(format!("{days} does not add up:{shown}{more}")));
        text.extend(error.is_none().then(|| format!("\n{days} adds up.\n")));
        Ok(Output::new(text, verified).with_error(error))
    }
}
