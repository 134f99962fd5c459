//! Capabilities that a test turns on against MySQL, such as `{"lands_rows": true, "stage_grace_seconds": 60}`.

use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;

use crate::db::Capabilities;
use crate::error::{Error, Result};

const VARIABLE: &str = "FLATLOAD_CAPABILITIES";

static OVERRIDES: LazyLock<Result<Overrides>> = LazyLock::new(Overrides::from_environment);

/// A field that is absent keeps the server's own value.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Overrides {
    lands_rows: Option<bool>,
    stage_grace_seconds: Option<u64>,
    merges_partitions: Option<bool>,
}

impl Overrides {
    fn from_environment() -> Result<Self> {
        let Ok(json) = std::env::var(VARIABLE) else { return Ok(Self::default()) };
        serde_json::from_str(&json)
            .map_err(|error| Error::invalid(format!("cannot read {VARIABLE}: {error}")))
    }
}

/// Fails if the variable is wrong, since a test with a misspelled field would prove nothing.
pub fn require_valid() -> Result<()> {
    OVERRIDES.as_ref().map(drop).map_err(Error::clone)
}

pub fn overridden(real: Capabilities) -> Capabilities {
    let Ok(overrides) = OVERRIDES.as_ref() else { return real };
    Capabilities {
        lands_rows: overrides.lands_rows.unwrap_or(real.lands_rows),
        stage_grace: overrides.stage_grace_seconds.map_or(real.stage_grace, Duration::from_secs),
        merges_partitions: overrides.merges_partitions.unwrap_or(real.merges_partitions),
        ..real
    }
}
