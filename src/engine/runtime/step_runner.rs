//! Lets a server's publisher run its steps through the executor.

use super::executor::Executor;
use crate::db::{Session, StepRunner, TimedWork, Work};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

impl StepRunner for Executor<'_> {
    fn execute(&self, session: &mut Session, step: &Step) -> Result<u64> {
        Executor::execute(self, session, step)
    }

    fn attempt(&self, session: &mut Session, step: &Step) -> Result<Option<Error>> {
        Executor::attempt(self, session, step)
    }

    fn timed<'s>(
        &self,
        session: &mut Session<'s>,
        table: &str,
        name: StepName,
        work: TimedWork<'_, 's>,
    ) -> Result<()> {
        Executor::timed(self, table, name, |effort| {
            let mut on_other_sessions = Work::default();
            let result = effort.watch(session, |session, _| work(session, &mut on_other_sessions));
            effort.work += on_other_sessions;
            result
        })
    }

    fn warn(&self, warning: String) {
        Executor::warn(self, warning);
    }
}
