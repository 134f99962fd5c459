//! The server's settings that decide how a warehouse is written, read once for a command.

use std::collections::HashMap;

use crate::db::state::cells;
use crate::db::{Connection, Query};
use crate::error::Result;
use crate::model::ColumnType::LongText;

const NAMES: [&str; 11] = [
    "aurora_version",
    "group_replication_group_name",
    "innodb_file_per_table",
    "innodb_force_primary_key",
    "log_bin",
    "max_connections",
    "max_user_connections",
    "pxc_strict_mode",
    "sql_generate_invisible_primary_key",
    "sql_require_primary_key",
    "wsrep_on",
];

pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn read(connection: &mut dyn Connection) -> Result<Self> {
        let sql = format!("SHOW SESSION VARIABLES WHERE Variable_name IN ('{}')", NAMES.join("', '"));
        let mut values = HashMap::new();
        connection.query(&Query::new(sql, vec![LongText; 2]), &mut |row| {
            values.extend(cells(row).map(|[name, value]| (name, value)));
            Ok(())
        })?;
        Ok(Self(values))
    }

    /// It is empty for a setting that the server lacks.
    pub fn get(&self, name: &str) -> &str {
        debug_assert!(NAMES.contains(&name));
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn is_set(&self, name: &str) -> bool {
        !["", "OFF"].contains(&self.get(name))
    }

    /// The most connections that the account can have. A session shows its account's own limit, and 0 for none.
    pub fn connection_limit(&self) -> Option<usize> {
        let limits = ["max_connections", "max_user_connections"].map(|name| self.get(name).parse().ok());
        limits.into_iter().flatten().filter(|limit| *limit > 0).min()
    }
}
