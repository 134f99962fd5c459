//! The pieces of work that a plan of `migrate` consists of.

use super::additions;
use super::backfill::Backfill;
use super::outcome::Outcome;
use super::permits::Rename;
use super::repartition::Repartition;
use crate::db::{ColumnChange, Session};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::journal::{Batch, LoadState};
use crate::model::Days;
use crate::step::Step;

/// Some SQL repeats what the server says of a table, which is known to the letter only once the earlier actions are done.
/// Such an action renders it again when it runs, by the function that planned it.
pub enum Action<'w> {
    /// Puts an aggregate's loads out of force, so that its periods count as missing however the command ends.
    InvalidateAggregate {
        table: String,
        days: Days,
    },
    /// Alters or renames columns of the step's table.
    AlterColumns {
        changes: Vec<ColumnChange>,
        step: Step,
    },
    /// Renames a column in all that the journal keeps of its table.
    RenameInJournal {
        table: String,
        rename: Rename,
    },
    /// Gives a dimension's members the delete mark that says they are not deleted.
    MarkMembers(Step),
    Repartition(Box<Repartition>),
    /// Creates the tables, indexes and views that are missing, as `init` does.
    CreateMissing(Vec<Step>),
    Backfill(Backfill<'w>),
}

impl Action<'_> {
    /// All that the action may send, in order, apart from the journal's bookkeeping.
    pub fn steps(&self) -> &[Step] {
        match self {
            Self::InvalidateAggregate { .. } | Self::RenameInJournal { .. } => &[],
            Self::AlterColumns { step, .. } | Self::MarkMembers(step) => std::slice::from_ref(step),
            Self::Repartition(repartition) => &repartition.steps,
            Self::CreateMissing(steps) => steps,
            Self::Backfill(backfill) => &backfill.steps,
        }
    }

    /// `batch` is the last batch that the run has used.
    pub fn run(&self, executor: &Executor, main: &mut Session, batch: &mut Batch) -> Result<Outcome> {
        let target = executor.target;
        let done = match self {
            Self::InvalidateAggregate { table, days } => {
                main.transaction(|main| {
                    let states = [LoadState::Published, LoadState::Undone];
                    days.spans()
                        .iter()
                        .try_for_each(|span| target.journal.mark_loads(main, (table, *span), &[], states))
                })?;
                Vec::new()
            }
            Self::AlterColumns { changes, step } => {
                let sql = target.database.backend.alter_columns(main, &step.table, changes)?;
                let step = Step { sql, ..step.clone() };
                executor.execute(main, &step)?;
                vec![step]
            }
            Self::RenameInJournal { table, rename } => {
                main.transaction(|main| target.journal.rename_column(main, table, &rename.old, &rename.new))?;
                Vec::new()
            }
            Self::MarkMembers(step) => {
                executor.execute(main, step)?;
                vec![step.clone()]
            }
            Self::Repartition(repartition) => return repartition.run(executor, main),
            Self::CreateMissing(_) => additions::create_missing(executor, main)?,
            Self::Backfill(backfill) => backfill.run(executor, main, batch)?,
        };
        Ok(Outcome::Done(done))
    }
}
