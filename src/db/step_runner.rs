//! What a publisher needs of the engine: to have its steps run, timed and reported.

use super::{Session, Work};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

/// The body of a timed step. It adds to the `Work` what it has other sessions do.
pub type TimedWork<'w, 's> = &'w mut dyn FnMut(&mut Session<'s>, &mut Work) -> Result<()>;

pub trait StepRunner {
    /// Runs a step's statements, if it has any. Returns the number of rows that the last one changed.
    fn execute(&self, session: &mut Session, step: &Step) -> Result<u64>;
    /// Runs a step that another way can make up for. Returns the error if `Publisher::is_refusal` holds for it.
    fn attempt(&self, session: &mut Session, step: &Step) -> Result<Option<Error>>;
    /// Times `work` as a step, and puts the step's name on its failure.
    fn timed<'s>(
        &self,
        session: &mut Session<'s>,
        table: &str,
        name: StepName,
        work: TimedWork<'_, 's>,
    ) -> Result<()>;
    /// Tells the operator something that needs attention.
    fn warn(&self, warning: String);

    fn execute_all(&self, session: &mut Session, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.execute(session, step).map(drop))
    }
}
