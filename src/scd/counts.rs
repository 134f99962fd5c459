//! How many rows of an input are new, changed, deleted or unchanged.

use serde::Serialize;

/// Rows by what they did: a dimension's against its state before the day, and a fact's against what it held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct MemberCounts {
    pub new: u64,
    pub changed: u64,
    pub deleted: u64,
    pub unchanged: u64,
}

impl MemberCounts {
    pub fn add(&mut self, class: Class) {
        *match class {
            Class::New => &mut self.new,
            Class::Changed => &mut self.changed,
            Class::Deleted => &mut self.deleted,
            Class::Unchanged => &mut self.unchanged,
        } += 1;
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
