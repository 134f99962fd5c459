//! Runs a plan: takes the writer lock, tries again after a transient failure, and takes each batch through its phases.

pub mod locked_run;
pub mod pipeline;
pub mod registration;
pub mod upgrade;
