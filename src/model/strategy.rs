//! A strategy: how each step is done. A user's file changes only the keys that it names.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::Variables;
use super::document::{Document, Node, read_text};
use crate::error::{Error, Result};

/// The first is the default, and sets every key.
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
    /// None leaves it to the optimizer, as with `lookup` and `publish`.
    pub connections: Option<u32>,
    pub lookup: Option<Place>,
    /// In bytes.
    pub memory: u64,
    pub partitions_at_once: u32,
    pub publish: Option<Publishing>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publishing {
    Exchange,
    InPlace,
}

/// How much of a table a step works on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Partition,
    Table,
}

/// What flags say in place of a strategy's file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Overrides {
    pub connections: Option<u32>,
    pub memory: Option<u64>,
}

/// A memory budget in bytes.
pub fn parse_memory(text: &str) -> Result<u64, String> {
    let size = text.trim().parse().ok().filter(|size| *size >= LEAST_MEMORY);
    size.map(|size: ByteSize| size.as_u64())
        .ok_or_else(|| "write a size of at least 64MiB with its unit, such as 512MiB or 2GiB".into())
}

/// When rows are copied in and not exchanged, so that no older snapshot can misread them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SnapshotGuard {
    /// Unless the server shows that there is no such snapshot.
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
}

const SECTIONS: [(&str, &[&str]); 7] = [
    ("tables", &["partitioned", "ddl"]),
    ("load", &["connections", "lookup", "memory", "partitions_at_once"]),
    ("publish", &["method", "indexes", "statistics"]),
    ("aggregates", &["compute", "refresh", "method", "atomic_refresh"]),
    ("partitions", &["ahead"]),
    ("readers", &["snapshot_guard", "snapshots_on_replicas", "bypass_change_capture"]),
    ("physical", &["tablespace", "compression", "pctfree", "parallel", "nologging", "stage_grace_minutes"]),
];

impl Strategy {
    pub const DEFAULT: &str = BUILT_IN[0].0;
    pub const MAX_CONNECTIONS: u32 = 64;

    /// A built-in strategy by name, or a file by its path from `folder`.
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
        strategy
            .conflict()
            .map_or(Ok(strategy), |conflict| Err(Error::invalid(format!("{name}: {conflict}"))))
    }

    pub fn with(self, Overrides { connections, memory }: Overrides) -> Self {
        Self { connections: connections.or(self.connections), memory: memory.unwrap_or(self.memory), ..self }
    }

    pub fn is_in_place(&self) -> bool {
        self.publish == Some(Publishing::InPlace)
    }

    /// Two settings that cannot both be honoured.
    fn conflict(&self) -> Option<String> {
        let in_place = (self.is_in_place(), "`publish.method = \"in-place\"`");
        let exchange = (!self.is_in_place(), "another `publish.method` than \"in-place\"");
        let ddl = (self.ddl, "`tables.ddl = true`");
        let needs = [
            (!self.partitioned, "`tables.partitioned = false`", in_place),
            (!self.ddl, "`tables.ddl = false`", in_place),
            (self.refresh == Scope::Table, "`aggregates.refresh = \"table\"`", in_place),
            (self.indexes == Scope::Table, "`publish.indexes = \"table\"`", in_place),
            (self.indexes == Scope::Table, "`publish.indexes = \"table\"`", ddl),
            (self.statistics == Scope::Table, "`publish.statistics = \"table\"`", ddl),
            (self.physical.materialized_views, "a materialized view", exchange),
            (self.physical.compressed, "`physical.compression`", exchange),
            (self.physical.nologging, "`physical.nologging`", exchange),
        ];
        let (_, setting, (_, needed)) =
            needs.into_iter().find(|(is_set, _, (is_met, _))| *is_set && !is_met)?;
        Some(format!("{setting} needs {needed}"))
    }

    fn apply(&mut self, name: &str, text: &str) -> Result<()> {
        let document = Document { name, text, variables: &Variables::new() };
        let value = document.parse()?;
        let root = document.root(&value).section(&SECTIONS.map(|(section, _)| section))?;
        for (section, keys) in SECTIONS {
            root.read(section, |node| node.section(keys))?;
            root.entries(section)?.iter().try_for_each(|setting| self.set(section, setting))?;
        }
        Ok(())
    }

    fn set(&mut self, section: &str, setting: &Node) -> Result<()> {
        let physical = &mut self.physical;
        let scope = || setting.choice(&[("partition", Scope::Partition), ("table", Scope::Table)]);
        match setting.key {
            "partitioned" => self.partitioned = setting.flag()?,
            "ddl" => self.ddl = setting.flag()?,
            "connections" if setting.scalar()? == "auto" => self.connections = None,
            "connections" => self.connections = Some(setting.number(1..=Self::MAX_CONNECTIONS)?),
            "lookup" => {
                use Place::{Loader, Server};
                self.lookup =
                    setting.choice(&[("auto", None), ("loader", Some(Loader)), ("server", Some(Server))])?
            }
            "memory" => {
                let text = setting.scalar()?;
                self.memory = parse_memory(&text)
                    .map_err(|help| setting.error(format!("`memory` cannot be `{text}`"), help))?
            }
            "partitions_at_once" => self.partitions_at_once = setting.number(1..=16)?,
            "method" if section == "publish" => {
                use Publishing::{Exchange, InPlace};
                self.publish = setting.choice(&[
                    ("auto", None),
                    ("exchange", Some(Exchange)),
                    ("in-place", Some(InPlace)),
                ])?
            }
            "indexes" => self.indexes = scope()?,
            "statistics" => self.statistics = scope()?,
            "refresh" => self.refresh = scope()?,
            "compute" => self.groups_in_server = setting.choice(&[("auto", false), ("server", true)])?,
            "ahead" => self.partitions_ahead = setting.number(0..=366)?,
            "snapshot_guard" => {
                use SnapshotGuard::{Always, Auto, Off};
                self.snapshot_guard = setting.choice(&[("auto", Auto), ("always", Always), ("off", Off)])?
            }
            "snapshots_on_replicas" => self.snapshots_on_replicas = setting.flag()?,
            "bypass_change_capture" => self.bypasses_change_capture = setting.flag()?,
            "tablespace" => physical.tablespace = Some(setting.text()?).filter(|name| !name.is_empty()),
            "compression" => physical.compressed = setting.choice(&[("none", false), ("basic", true)])?,
            "pctfree" => physical.pctfree = Some(setting.number(0..=99)?),
            "parallel" => physical.parallel = setting.number(1..=256)?,
            "nologging" => physical.nologging = setting.flag()?,
            "stage_grace_minutes" => {
                physical.stage_grace = Duration::from_mins(setting.number(0..=10_080)?.into())
            }
            "method" => {
                physical.materialized_views =
                    setting.choice(&[("exchange", false), ("materialized-view", true)])?
            }
            "atomic_refresh" => physical.atomic_refresh = setting.flag()?,
            other => unreachable!("`{other}` is listed in SECTIONS, but not read"),
        }
        Ok(())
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
    fn settings_that_conflict_are_both_named() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("own.toml"), "tables.ddl = false").unwrap();
        let message = Strategy::find("own.toml", folder.path()).unwrap_err().to_string();
        assert_eq!(message, "own.toml: `tables.ddl = false` needs `publish.method = \"in-place\"`");
    }
}
