//! What every part of the engine works with: the target, the executor of steps, events and threads.

mod events;
mod executor;
#[cfg(feature = "failpoints")]
pub mod failpoint;
pub mod parallel;
mod step_runner;
mod target;

pub use self::events::{CheckCount, Event, Observer, Report};
pub use self::executor::{Executor, Loss, read_only};
pub use self::target::Target;
