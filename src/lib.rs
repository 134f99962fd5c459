//! Loads each business day into a star schema by partition exchange, so that run time stays flat
//! as history grows.
//!
//! The stable interface is the command: its flags, exit codes, JSON and files. [`main`] runs it.

mod cli;
mod commands;
mod db;
mod engine;
mod error;
mod interrupt;
mod journal;
mod model;
mod naming;
mod peak_memory;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod scd;
mod secret;
mod source;
mod spill;
mod spreadsheet;
mod step;
mod tools;

pub use cli::main;
