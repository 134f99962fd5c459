//! Slowly changing dimensions: stored versions and a day's input give a delta, and the delta has an inverse.
//!
//! Nothing here reads or writes a server or a file.

mod counts;
mod inverse;
mod key_index;
mod members;
mod shape;
#[cfg(test)]
mod tests;

pub use self::counts::{Class, MemberCounts};
pub use self::inverse::{Before, Inverse, KeptDelta, UndoLog};
pub use self::key_index::{Entry, KeyIndex};
pub use self::members::{KeyOwners, Members, computed_key};
pub use self::shape::RowShape;
