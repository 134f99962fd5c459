//! Turns rows into checked stages, and input into the deltas of dimensions. Readers see none of this work.

pub mod check;
pub mod delta;
pub mod dimension;
pub mod fact;
pub mod fact_merge;
pub mod fact_rows;
pub mod fitting;
pub mod groups;
pub mod join;
pub mod loader;
pub mod lookups;
pub mod merge_join;
pub mod sorted_spill;
pub mod source_reader;
pub mod whole_day;
