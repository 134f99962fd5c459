//! Reads what the catalogue, the journal and the dimensions hold. Nothing here changes a row.

pub mod catalog;
pub mod input_size;
pub mod key_holders;
pub mod loaded_days;
pub mod placements;
pub mod preflight;
pub mod readiness;
pub mod undeclared;
pub mod undo_log;
pub mod versions;
