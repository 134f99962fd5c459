//! How an action of `migrate` has ended.

use crate::step::Step;

pub enum Outcome {
    /// It holds the steps to report.
    Done(Vec<Step>),
    /// Since the plan was made, the table has come to be one that must be left as it is, for these reasons.
    Refused(Vec<String>),
}
