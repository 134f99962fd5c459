//! Files -> typed rows, by day and in key order, each with whatever is wrong with it.
//!
//! A file is read once and sorted by day and key, on disk where it is large. That finds duplicate
//! keys in bounded memory, serves a many-day file one day at a time, and hands the server its rows
//! in the order of the primary key.

mod dates;
mod estimate;
mod extract;
mod header;
mod numbers;
mod records;
mod row;
mod sheet;
mod sorted;
#[cfg(test)]
mod tests;

pub use estimate::estimate;
pub use extract::{Coverage, Extract, InputFile, fingerprint};
pub use header::folded;
pub use row::{Problem, Row};
pub use sheet::Sheet;
