//! Adds, splits and merges partitions so that no open snapshot misses a row, and no running dump fails.
//!
//! | File | Job |
//! |---|---|
//! | `without_ddl` | Makes partitions and work tables beforehand, for runs that may send no DDL |
//! | `adding` | Decides whether partitions are appended, split in one statement, moved through stages, or left |
//! | `moving` | Moves rows through stages, where one statement would hide them from snapshots |
//! | `guard` | Finds and waits for the open snapshots, before this DDL and before an exchange |
//! | `regrouping` | Describes a split or a merge |
//!
//! A file imports only those below it.

mod adding;
pub mod forecast;
pub mod guard;
mod moving;
mod regrouping;
pub mod without_ddl;

pub use self::adding::{add, make, regroup};
pub use self::moving::settle_moves;
pub use self::regrouping::{Purpose, Regrouping, Withheld};
