//! What the snapshot guard has learnt of a command's readers so far.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use crate::db::Snapshots;

#[derive(Default)]
pub struct KnownReaders {
    /// Why readers on a replica must be reckoned with, if they must.
    pub replicas: OnceLock<Option<&'static str>>,
    pub lasting: Mutex<Option<Lasting>>,
    /// How long each batch has waited before its exchange.
    pub waits: Mutex<Vec<Duration>>,
}

/// Snapshots that have outlasted a wait.
pub struct Lasting {
    pub snapshots: Snapshots,
    /// The stages that there were by then.
    pub stages: Vec<String>,
}
