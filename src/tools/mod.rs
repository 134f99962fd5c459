//! Tools that are built on the commands. The engine knows none of them.

pub mod bench;
pub mod doctor;
pub mod draft;
pub mod import;
pub mod report;
pub mod sandbox;
pub mod scratch;
pub mod selftest;
