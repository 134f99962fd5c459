//! How one of the actions of `maintain` has ended.

use crate::engine::partitions::Withheld;
use crate::error::Error;
use crate::step::Step;

pub enum Outcome {
    /// It holds the steps to report.
    Done(Vec<Step>),
    /// Some partitions were left as they are, for this reason.
    Withheld(Error),
}

impl Outcome {
    pub fn of(step: &Step, withheld: Withheld) -> Self {
        match withheld {
            Some(reason) => Self::Withheld(reason.during(&step.table)),
            None if step.sql.is_empty() => Self::Done(Vec::new()),
            None => Self::Done(vec![step.clone()]),
        }
    }
}
