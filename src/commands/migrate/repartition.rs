//! Replaces a table by a copy that has the declared partitions.

use super::census::Census;
use super::outcome::Outcome;
use super::swap::read_state;
use super::table_copy::TableCopy;
use super::{partitioner, swap};
use crate::db::{Session, Table};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::step::Step;

pub struct Repartition {
    pub table: Table,
    /// Why the table is copied.
    pub reason: String,
    /// The step that gives the table a key, where the server copies no rows without one.
    pub add_key: Option<Step>,
    pub steps: Vec<Step>,
}

impl Repartition {
    /// It surveys the table again, since only now are its columns the final ones, whose checksums the copy must have.
    pub fn run(&self, executor: &Executor, main: &mut Session) -> Result<Outcome> {
        let dialect = main.dialect();
        let name = &self.table.name;
        let journal = executor.target.journal;
        if let Some(step) = &self.add_key {
            // With this record, a `migrate` that breaks off here is still followed by the copy.
            journal.forget_copy(main, name)?;
            journal.record_copy(main, name, &partitioner::names(&journal.namespace, name)[0], "keyless")?;
            executor.execute(main, step)?;
        }
        let state = read_state(main, name)?;
        let summed: Vec<_> = state.stored_columns().collect();
        let copy = match TableCopy::survey(executor, main, &self.table, &state, &summed)? {
            Ok(copy) => copy,
            Err(refusals) => return Ok(Outcome::Refused(refusals)),
        };
        let blueprint = copy.blueprint();
        let mut done = Vec::from_iter(self.add_key.clone());
        if copy.resumed.is_none() {
            let create = copy.create_step(main, &self.reason)?;
            journal.forget_copy(main, name)?;
            executor.execute(main, &create)?;
            journal.record_copy(main, name, &copy.names.copy, &partitioner::design(&self.table, &state))?;
            done.push(create);
        }
        done.extend(copy.first_copy_step(dialect));
        done.push(swap::step(main, blueprint, &copy.names)?);

        copy.fill(executor, main, &summed)?;
        let copied = Census::take(executor, main, &copy.names.copy, blueprint.date, &summed)?;
        swap::require_same(name, &copy.census, &copied)?;
        executor.execute(main, &copy.statistics_step(dialect))?;
        swap::swap(executor, main, blueprint, &copy.names, &copied)?;
        executor.note(format!(
            "{name} as it was is kept as {}; drop that when you no longer need it",
            copy.names.old
        ));
        Ok(Outcome::Done(done))
    }
}
