//! Takes whole partitions out of the tables that have a `retention`.

use super::archive::Archive;
use super::outcome::Outcome;
use super::state::{partitions_changed, read_state};
use crate::db::{Partition, Role, Session, Table, TableState};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::step::Step;

/// The expiry of one table's old partitions.
pub struct Expiry {
    pub table: Table,
    pub partitions: Vec<Partition>,
    /// Records in the journal that the days are gone. It comes first, so that no load writes to them after a crash.
    pub record: Step,
    /// One for each partition if the table is archived, and otherwise none.
    pub archives: Vec<Archive>,
    pub drops: Vec<Step>,
}

impl Expiry {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = vec![self.record.clone()];
        steps.extend(self.archives.iter().flat_map(Archive::steps));
        steps.extend(self.drops.iter().cloned());
        steps
    }

    pub fn run(&self, executor: &Executor, main: &mut Session) -> Result<Outcome> {
        let name = &self.table.name;
        let state = read_state(main, &self.table)?;
        let present = all_partitions(main, name, &state)?;
        if !present.windows(self.partitions.len()).any(|adjacent| adjacent == self.partitions) {
            // The later actions count on a fact's rows being gone, but not on a dimension's.
            let reason = partitions_changed(name);
            return if self.table.role == Role::Dimension {
                Ok(Outcome::Withheld(reason))
            } else {
                Err(reason)
            };
        }
        main.transaction(|main| executor.execute(main, &self.record))?;
        let mut done = vec![self.record.clone()];
        for archive in &self.archives {
            match archive.run(executor, main, &self.table, &state) {
                // The partitions stay, as they would after a crash, and the other tables need not wait for them.
                Err(refusal) if main.publisher().is_refusal(&refusal) => {
                    executor.warn(format!("{name} is not archived: {refusal}"));
                    return Ok(Outcome::Done(done));
                }
                archived => done.extend(archived?),
            }
        }
        executor.execute_all(main, &self.drops)?;
        done.extend(self.drops.iter().cloned());
        Ok(Outcome::Done(done))
    }
}

/// A state lists every partition but those that an interval has made, for which the server is asked.
pub fn all_partitions(session: &mut Session, table: &str, state: &TableState) -> Result<Vec<Partition>> {
    if state.interval.is_none() {
        return Ok(state.partitions.clone());
    }
    session.database.backend.all_partitions(session, table, state)
}
