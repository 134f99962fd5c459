//! The keys of `[warehouse]` and `[profile.NAME]`.
//!
//! Their values are lazy, so that a variable need not be set for a profile that is not chosen, or for a setting that
//! the chosen profile overrides.

use super::values::DayCount;
use crate::model::document::{Lazy, Named, Number, Scalar, keys};
use crate::model::{Age, Zone};

keys! {
    pub struct SettingsKeys as "settings" {
        optional {
            /// The server, as mysql://user@host:port/database or oracle://user@host:port/service.
            url: Lazy<String>,
            /// Where the tables are, if that is not the URL's database or user.
            schema: Lazy<String>,
            /// The zone of the business day, such as Europe/Berlin or +02:00.
            timezone: Lazy<Zone>,
            /// A built-in strategy, or the path of a strategy file.
            strategy: Lazy<String>,
            /// How many of the newest runs can be undone.
            rollback_depth: Lazy<Number<0, 1000>>,
            /// How many rejected rows are kept for each table and day.
            keep_rejects: Lazy<Number<0, 10_000_000>>,
            /// How many days after its end `maintain` merges a month.
            merge_after_days: Lazy<DayCount>,
            /// How long rejected rows are kept, such as "90 days".
            retain_rejects: Lazy<Age>,
            /// How long the former values that `replay` needs are kept.
            retain_undo: Lazy<Age>,
        }
    }
}

keys! {
    pub struct ProfileKeys as "profile" {
        include { settings: SettingsKeys }
        optional {
            /// Values for ${NAME} in this file.
            vars: Lazy<Named<Lazy<Scalar>>>,
        }
    }
}
