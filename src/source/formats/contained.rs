//! Turns a decoder's panic on damaged bytes into an error.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Calls `decode`, and turns its panic into an error. It must call a library and nothing else, so that our own faults
/// stay loud. After an error, drop whatever it used.
pub fn contained<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !IS_DECODING.get() {
                usual(about);
            }
        }));
    });
    IS_DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    outcome.map_err(|_| "its parts do not fit together".to_owned())?.map_err(|error| error.to_string())
}
