//! Turns the warehouse file, the journal's state, the catalogue and a request into a plan. Nothing here does I/O.
//!
//! A [`Plan`] is data. `engine::exec` runs it, and `plan` and every `--dry-run` print its [`steps`].

mod batch;
mod batches;
mod choices;
mod days;
mod dimension;
mod explain;
mod fact;
mod landed_dimension;
mod landed_fact;
mod landing;
mod lookups;
mod memory;
mod method;
mod partitions;
mod patch;
mod placement;
mod placing;
mod planner;
mod probing;
mod request;
mod rollup;
mod schedule;
mod staging;
pub mod steps;
mod table_choice;
#[cfg(test)]
mod tests;
mod upkeep;
mod work_tables;

pub use self::batch::{
    Action, BatchPlan, Changes, DeltaPlan, DeltaSource, DimensionInput, KeptRows, KeptTable, Plan, Purpose,
    Retry, RowSource, Slice,
};
pub use self::batches::{Batches, Turn};
pub use self::choices::{Choice, connections};
pub use self::days::{DimensionHistory, MissingDays, RECENT_DAYS, days_to_apply};
pub use self::dimension::DimensionPlan;
pub use self::explain::explain;
pub use self::fact::{AggregatePlan, FactPlan};
pub use self::landed_dimension::LandedDimension;
pub use self::landed_fact::LandedFact;
pub use self::landing::LandingPlan;
pub use self::lookups::{Reading, is_worth_probing};
pub use self::memory::MAX_GROUP_BYTES;
pub use self::method::{Found, Method};
pub use self::partitions::RecentDays;
pub use self::placement::Placements;
pub use self::placing::Described;
pub use self::planner::{Catalog, Piece, Planner, cut_at_partitions};
pub use self::probing::can_probe;
pub use self::request::Request;
pub use self::rollup::{RollupPlan, View};
pub use self::schedule::{ChangeFiles, Inputs, LoadedDays, Schedule, SourceSchedule};
pub use self::staging::{Staging, choose_method};
pub use self::table_choice::TableChoice;
pub use self::upkeep::Upkeep;
