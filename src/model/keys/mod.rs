//! Declares every key of the warehouse file and of a strategy file, once: its name, its type and its description.
//!
//! Reading a file into these structs checks each value by itself. What holds between values is checked in `read`.
//! The comment on a key is what an editor shows for it, by way of the JSON Schema.

pub mod column;
pub mod files;
pub mod settings;
pub mod source;
pub mod strategy;
pub mod table;
pub mod values;

use self::settings::{ProfileKeys, SettingsKeys};
use self::table::{AggregateKeys, DimensionKeys, FactKeys, MapKeys, StagingKeys};
use super::document::{Lazy, Named, keys};

// The tables are lazy because they may use the variables of a profile, which has to be read first.
keys! {
    pub struct WarehouseFile as "flatload's warehouse file" {
        optional {
            /// Settings for the whole warehouse.
            warehouse: SettingsKeys,
            /// Other settings, chosen by --profile.
            profile: Named<ProfileKeys>,
            /// Lists of codes that columns translate by.
            map: Named<Lazy<MapKeys>>,
            /// Inputs that are landed for a query to join.
            staging: Named<Lazy<StagingKeys>>,
            /// The dimensions, by table name.
            dimension: Named<Lazy<DimensionKeys>>,
            /// The facts, by table name.
            fact: Named<Lazy<FactKeys>>,
            /// The aggregates, by table name.
            aggregate: Named<Lazy<AggregateKeys>>,
        }
    }
}
