//! What only the side commands ask of a server. A server that lacks one of these facets can still be loaded.

use super::probe::Probes;
use super::{Altering, Database, Health, Introspection};
use crate::error::{Error, Result};

impl Database {
    pub fn health(&self) -> Result<&dyn Health> {
        self.backend.health().ok_or_else(|| unsupported("`doctor` and `report` cannot examine tables"))
    }

    pub fn introspection(&self) -> Result<&dyn Introspection> {
        self.backend.introspection().ok_or_else(|| unsupported("`import` cannot read a schema"))
    }

    pub fn altering(&self) -> Result<&dyn Altering> {
        self.backend.altering().ok_or_else(|| unsupported("`migrate` cannot change tables"))
    }

    pub fn probes(&self) -> Result<&dyn Probes> {
        self.backend.probes().ok_or_else(|| unsupported("`selftest` has nothing to try"))
    }
}

fn unsupported(what: &str) -> Error {
    Error::invalid(format!("{what} on this kind of server"))
}
