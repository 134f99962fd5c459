//! Describes a split or a merge of partitions.

use crate::db::{Partition, Session, Table, TableState};
use crate::error::{Error, Result};
use crate::step::Step;

/// Who asks for partitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A load asks, on any of its sessions. Its rows can make do with a partition that is there already.
    Load,
    /// `init` or `maintain` asks, on the session that holds the writer lock.
    Upkeep,
}

/// Adjacent partitions of a table, and those that are to take their place. The last of each list ends at the same bound.
#[derive(Clone, Copy)]
pub struct Regrouping<'a> {
    pub table: &'a Table,
    pub state: &'a TableState,
    pub parts: &'a [Partition],
    pub into: &'a [Partition],
    /// The step that does it in one statement, which is enough where no snapshot could misread the result.
    pub step: &'a Step,
    pub purpose: Purpose,
}

/// The reason why partitions were left as they are, in which case nothing has changed. None if the work was done.
pub type Withheld = Option<Error>;

pub fn has_rows(session: &mut Session, table: &str, state: &TableState, parts: &[Partition]) -> Result<bool> {
    for part in parts {
        if session.integer(&session.dialect().any_row_of(table, state, part))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
