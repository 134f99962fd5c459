//! New tables, indexes and views: all that `init` makes, once the existing tables allow it.

use crate::commands::init;
use crate::db::Session;
use crate::engine::runtime::{Executor, Target};
use crate::error::Result;
use crate::step::Step;

/// Asks `init` again what is missing, since the names of work tables follow from all that the server says of the altered
/// tables. Returns the steps that it has run.
pub fn create_missing(executor: &Executor, main: &mut Session) -> Result<Vec<Step>> {
    let target @ Target { warehouse, strategy, journal, .. } = executor.target;
    let steps = init::init_steps(main.dialect(), warehouse, strategy, journal, Some(target))?;
    let steps = without_days_view(target, steps);
    for step in &steps {
        executor.interrupt().check()?;
        executor.timed_on(main, (&step.table, step.name), |main, _| init::execute(target, main, step))?;
    }
    Ok(steps)
}

/// If the journal's view of complete days is missing, `init` has said why, and loads do without it.
pub fn without_days_view(target: Target, mut steps: Vec<Step>) -> Vec<Step> {
    steps.retain(|step| step.table != target.journal.tables.days);
    steps
}
