//! Aggregates that are computed from published rows. A batch commits only the intent to compute them, so that they catch
//! up after any crash, and a range of days computes each period once.

mod compute;
mod intents;
mod loads;

pub use self::compute::refresh;
pub use self::intents::{intent, regrouped_days, with_intents, without_kept_rows};
pub use self::loads::{current_days, source_loads};
