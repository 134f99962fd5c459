//! The engine plans a batch of days, stages its rows, commits once, and publishes. `docs/architecture.md` walks through it.

pub mod exec;
pub mod inspect;
pub mod partitions;
pub mod plan;
pub mod publish;
pub mod runtime;
pub mod stage;
pub mod validate;
