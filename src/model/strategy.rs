//! A strategy says how each step is done. A user's file changes only the keys that it names.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::Variables;
use super::document::{FromToml, Node, read_text};
use super::keys::strategy::{AggregateMethod, Grouping, PhysicalKeys, StrategyFile, TableCompression};
use crate::error::{Error, Result};

/// The first built-in strategy is the default, and gives every setting a value.
const BUILT_IN: [(&str, &str); 4] = [
    ("exchange", include_str!("../../strategies/exchange.toml")),
    ("textbook", include_str!("../../strategies/textbook.toml")),
    ("in-place", include_str!("../../strategies/in-place.toml")),
    ("naive", include_str!("../../strategies/naive.toml")),
];
const LEAST_MEMORY: ByteSize = ByteSize::mib(64);

#[derive(Clone, Debug, Default)]
pub struct Strategy {
    pub name: String,
    /// Whether `init` partitions new tables.
    pub partitioned: bool,
    /// Whether a run may send DDL.
    pub ddl: bool,
    /// `None` leaves the choice to the optimizer, here and in `rows`, `lookup`, `members`, `publish` and `changes`.
    pub connections: Option<u32>,
    pub rows: Option<Place>,
    pub lookup: Option<Place>,
    pub members: Option<Portion>,
    /// The loader's memory budget, in bytes.
    pub memory: u64,
    pub publish: Option<Publishing>,
    pub changes: Option<Applying>,
    pub indexes: Scope,
    pub statistics: Scope,
    pub refresh: Scope,
    pub groups_in_server: bool,
    pub partitions_ahead: u32,
    pub snapshot_guard: SnapshotGuard,
    /// Whether somebody may read in a snapshot on a replica, where the guard cannot see it.
    pub snapshots_on_replicas: bool,
    /// Whether a table may be exchanged although a log of its changes would miss that.
    pub bypasses_change_capture: bool,
    pub physical: Physical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Loader,
    Server,
}

/// Which of a dimension's members are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    All,
    Named,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publishing {
    Exchange,
    InPlace,
}

/// How a file of changes reaches a day that has rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applying {
    ByKey,
    Restage,
}

/// How much of a table a step works on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Partition,
    Table,
}

/// The settings that flags on the command line override.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Overrides {
    pub connections: Option<u32>,
    pub memory: Option<u64>,
}

/// Reads a memory budget as a number of bytes. The error says what to write instead.
pub fn parse_memory(text: &str) -> Result<u64, String> {
    match text.trim().parse::<ByteSize>() {
        Ok(size) if size >= LEAST_MEMORY => Ok(size.as_u64()),
        _ => Err("write a size of at least 64MiB with its unit, such as 512MiB or 2GiB".into()),
    }
}

/// When rows are copied in and not exchanged, so that no older snapshot can misread them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SnapshotGuard {
    /// Rows are copied unless the server shows that no such snapshot is open.
    #[default]
    Auto,
    Always,
    Off,
}

/// How facts and aggregates are stored, on a server that has these choices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Physical {
    pub tablespace: Option<String>,
    pub compressed: bool,
    pub pctfree: Option<u32>,
    pub parallel: u32,
    pub nologging: bool,
    pub stage_grace: Duration,
    pub materialized_views: bool,
    pub atomic_refresh: bool,
}

impl Physical {
    pub fn is_default(&self) -> bool {
        Strategy::find(Strategy::DEFAULT, Path::new("")).is_ok_and(|default| default.physical == *self)
    }

    fn apply(&mut self, keys: &PhysicalKeys) {
        if let Some(name) = keys.tablespace.value() {
            self.tablespace = if name.is_empty() { None } else { Some(name) };
        }
        set(&mut self.compressed, keys.compression.value().map(|kind| kind == TableCompression::Basic));
        set(&mut self.pctfree, keys.pctfree.value().map(|percent| Some(percent.0)));
        set(&mut self.parallel, keys.parallel.value().map(|degree| degree.0));
        set(&mut self.nologging, keys.nologging.value());
        let grace = keys.stage_grace_minutes.value().map(|minutes| Duration::from_mins(minutes.0.into()));
        set(&mut self.stage_grace, grace);
    }
}

impl Strategy {
    pub const DEFAULT: &str = BUILT_IN[0].0;
    pub const MAX_CONNECTIONS: u32 = 64;

    /// Finds a built-in strategy by its name, or reads a file by its path from `folder`.
    pub fn find(name: &str, folder: &Path) -> Result<Self> {
        let mut strategy = Self { name: name.to_owned(), ..Self::default() };
        strategy.apply(Self::DEFAULT, BUILT_IN[0].1)?;
        match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
            Some((_, text)) => strategy.apply(name, text)?,
            None if name.to_lowercase().ends_with(".toml") => {
                strategy.apply(name, &read_text(&folder.join(name))?)?
            }
            None => {
                let names = BUILT_IN.map(|(name, _)| format!("`{name}`")).join(", ");
                return Err(Error::invalid(format!(
                    "there is no strategy `{name}`; use {names} or the path of a .toml file"
                )));
            }
        }
        match strategy.conflict() {
            Some(conflict) => Err(Error::invalid(format!("{name}: {conflict}"))),
            None => Ok(strategy),
        }
    }

    pub fn with(self, Overrides { connections, memory }: Overrides) -> Self {
        Self { connections: connections.or(self.connections), memory: memory.unwrap_or(self.memory), ..self }
    }

    pub fn is_in_place(&self) -> bool {
        self.publish == Some(Publishing::InPlace)
    }

    /// Names the first setting that cannot be honoured, and the other setting that it needs.
    fn conflict(&self) -> Option<String> {
        const TABLE_INDEXES: &str = "`publish.indexes = \"table\"`";
        let need_in_place = [
            (!self.partitioned, "`tables.partitioned = false`"),
            (!self.ddl, "`tables.ddl = false`"),
            (self.refresh == Scope::Table, "`aggregates.refresh = \"table\"`"),
            (self.indexes == Scope::Table, TABLE_INDEXES),
        ];
        let need_ddl = [
            (self.rows == Some(Place::Server), "`load.rows = \"server\"`"),
            (self.indexes == Scope::Table, TABLE_INDEXES),
            (self.statistics == Scope::Table, "`publish.statistics = \"table\"`"),
        ];
        let need_exchange = [
            (self.physical.materialized_views, "a materialized view"),
            (self.physical.compressed, "`physical.compression`"),
            (self.physical.nologging, "`physical.nologging`"),
        ];
        let first_set = |settings: &[(bool, &'static str)]| {
            settings.iter().find(|(is_set, _)| *is_set).map(|(_, setting)| *setting)
        };
        if !self.is_in_place()
            && let Some(setting) = first_set(&need_in_place)
        {
            return Some(format!("{setting} needs `publish.method = \"in-place\"`"));
        }
        if !self.ddl
            && let Some(setting) = first_set(&need_ddl)
        {
            return Some(format!("{setting} needs `tables.ddl = true`"));
        }
        if self.is_in_place()
            && let Some(setting) = first_set(&need_exchange)
        {
            return Some(format!("{setting} needs another `publish.method` than \"in-place\""));
        }
        None
    }

    /// Overwrites the settings that the file names, and leaves the others.
    fn apply(&mut self, name: &str, text: &str) -> Result<()> {
        let file = StrategyFile::from_toml(&Node::parse(name, text)?, &Variables::new())?;
        if let Some(keys) = file.tables.get() {
            set(&mut self.partitioned, keys.partitioned.value());
            set(&mut self.ddl, keys.ddl.value());
        }
        if let Some(keys) = file.load.get() {
            set(&mut self.connections, keys.connections.value().map(|count| count.0));
            set(&mut self.rows, keys.rows.value());
            set(&mut self.lookup, keys.lookup.value());
            set(&mut self.members, keys.members.value());
            set(&mut self.memory, keys.memory.value().map(|bytes| bytes.0));
        }
        if let Some(keys) = file.publish.get() {
            set(&mut self.publish, keys.method.value());
            set(&mut self.changes, keys.changes.value());
            set(&mut self.indexes, keys.indexes.value());
            set(&mut self.statistics, keys.statistics.value());
        }
        if let Some(keys) = file.aggregates.get() {
            set(&mut self.groups_in_server, keys.compute.value().map(|place| place == Grouping::Server));
            set(&mut self.refresh, keys.refresh.value());
            let uses_views = keys.method.value().map(|method| method == AggregateMethod::MaterializedView);
            set(&mut self.physical.materialized_views, uses_views);
            set(&mut self.physical.atomic_refresh, keys.atomic_refresh.value());
        }
        if let Some(keys) = file.partitions.get() {
            set(&mut self.partitions_ahead, keys.ahead.value().map(|days| days.0));
        }
        if let Some(keys) = file.readers.get() {
            set(&mut self.snapshot_guard, keys.snapshot_guard.value());
            set(&mut self.snapshots_on_replicas, keys.snapshots_on_replicas.value());
            set(&mut self.bypasses_change_capture, keys.bypass_change_capture.value());
        }
        if let Some(keys) = file.physical.get() {
            self.physical.apply(keys);
        }
        Ok(())
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *setting = value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_strategy_is_the_same_by_its_path() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        for (name, _) in BUILT_IN {
            let by_path = Strategy::find(&format!("strategies/{name}.toml"), folder).unwrap();
            let by_path = Strategy { name: name.into(), ..by_path };
            assert_eq!(format!("{by_path:?}"), format!("{:?}", Strategy::find(name, folder).unwrap()));
        }
    }

    #[test]
    fn a_limit_that_every_run_meets_is_checked_and_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let read = |text: &str| {
            std::fs::write(folder.path().join("mine.toml"), text).unwrap();
            Strategy::find("mine.toml", folder.path()).map(|strategy| format!("{strategy:?}"))
        };
        assert_eq!(read("load.partitions_at_once = 3").unwrap(), read("").unwrap());
        assert!(read("load.partitions_at_once = 0").is_err());
    }

    #[test]
    fn the_loader_cannot_be_made_to_compute_aggregates() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.toml"), "aggregates.compute = 'loader'").unwrap();
        let message = Strategy::find("mine.toml", folder.path()).unwrap_err().to_string();
        assert!(message.contains("loader") && message.contains("server"), "{message}");
    }

    #[test]
    fn settings_that_conflict_are_both_named() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.toml"), "tables.ddl = false").unwrap();
        let message = Strategy::find("mine.toml", folder.path()).unwrap_err().to_string();
        assert_eq!(message, "mine.toml: `tables.ddl = false` needs `publish.method = \"in-place\"`");
    }
}
