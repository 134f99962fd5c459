//! Stops a command at a chosen step, for tests of recovery. Without the `failpoints` feature it is not compiled.
//!
//! `FLATLOAD_FAIL=list` prints each point as it is reached. `ACTION POINT` acts at that point.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;

static VISITS: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());

pub fn reach(side: &str, table: &str, step: &str, interrupt: &Interrupt) -> Result<()> {
    let Ok(order) = std::env::var("FLATLOAD_FAIL") else { return Ok(()) };
    let name = format!("{side} {table}/{step}");
    let visit = *VISITS.lock().entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
    let point = format!("{name} #{visit}");
    match order.strip_suffix(&point) {
        // Like `kill -9`, this runs no destructor and says no goodbye.
        Some("kill ") => std::process::exit(137),
        Some("fail ") => return Err(Error::failed("a failure point was reached")),
        Some("falter ") => return Err(Error::failed("a failure point was reached").transient()),
        Some("interrupt ") => drop(interrupt.request()),
        _ if order == "list" => eprintln!("failpoint {point}"),
        _ => {}
    }
    Ok(())
}

/// The pause before a command's next try. With `FLATLOAD_NO_PAUSES` there is none, so that a test can afford many faults.
pub fn pause(usual: Duration) -> Duration {
    if std::env::var_os("FLATLOAD_NO_PAUSES").is_some() { Duration::ZERO } else { usual }
}
