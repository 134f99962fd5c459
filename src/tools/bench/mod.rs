//! The reference workload, and the instrument that shows how its run time grows with history.

mod baseline;
mod day;
mod digest;
mod history;
mod readers;
mod results;
pub mod seed;
pub mod server_only;
mod trend;
mod turns;
mod workload;

pub use baseline::Baseline;
pub use day::{Measured, Order};
pub use results::{Cost, Day, Results, Run, WHOLE_DAY};
pub use trend::{Growth, median};
pub use turns::{Contest, Host};
pub use workload::Workload;
