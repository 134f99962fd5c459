//! One module for each command that touches a warehouse. Those that write build a plan, and then print it or run it.

pub mod baseline;
mod cleanup;
pub mod close;
pub mod dry_run;
pub mod init;
pub mod maintain;
pub mod migrate;
pub mod plan;
pub mod recorded;
pub mod rejects;
pub mod replay;
pub mod rollback;
pub mod run;
pub mod status;
pub mod verify;
