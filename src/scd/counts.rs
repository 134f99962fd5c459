//! How many rows of an input are new, changed, deleted or unchanged.

use serde::Serialize;

/// Counts rows by their effect. A dimension's rows are compared with its state before the day, and a fact's with the rows
/// that it held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct MemberCounts {
    pub new: u64,
    pub changed: u64,
    pub deleted: u64,
    pub unchanged: u64,
}

impl MemberCounts {
    pub fn add(&mut self, class: Class) {
        match class {
            Class::New => self.new += 1,
            Class::Changed => self.changed += 1,
            Class::Deleted => self.deleted += 1,
            Class::Unchanged => self.unchanged += 1,
        }
    }

    pub fn has_changes(self) -> bool {
        self.new + self.changed + self.deleted > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    New,
    Changed,
    Deleted,
    Unchanged,
}
