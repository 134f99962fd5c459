//! What `import` asks of a server.

use std::sync::LazyLock;

use regex::Regex;

use super::{Fill, Session, same_name};
use crate::error::Result;
use crate::model::Value;

/// All names are spelled as the catalogue has them.
pub trait Introspection {
    /// How a warehouse file spells the name. None if no spelling there would mean it.
    fn written_name(&self, stored: &str) -> Option<String> {
        Some(stored.to_owned())
    }
    /// The foreign keys between the schema's own tables, whether they are enforced or not.
    fn foreign_keys(&self, session: &mut Session) -> Result<Vec<ForeignKey>>;
    fn sequences(&self, session: &mut Session) -> Result<Vec<String>>;
}

/// One column of a foreign key.
pub struct ForeignKey {
    pub table: String,
    pub column: String,
    pub parent: String,
    pub parent_column: String,
}

impl ForeignKey {
    pub(super) fn read(row: &[Value]) -> Option<Self> {
        let [table, column, parent, parent_column] =
            [0, 1, 2, 3].map(|at| row[at].as_text().map(str::to_owned));
        Some(Self { table: table?, column: column?, parent: parent?, parent_column: parent_column? })
    }
}

impl Fill {
    /// Whether it is a default that differs from row to row: the clock, a sequence or a random id.
    pub fn varies(&self) -> bool {
        static VARYING: LazyLock<Regex> = LazyLock::new(|| {
            let words = "current_timestamp|current_date|sysdate|systimestamp|localtimestamp|nextval";
            let calls = "now|curdate|utc_timestamp|uuid|sys_guid";
            Regex::new(&format!(r"(?i)^[^']*\b(({words})\b|({calls})\()")).expect("it is valid")
        });
        matches!(self, Self::Default(sql) if VARYING.is_match(sql))
    }

    /// Whether it is the next number of that sequence.
    pub fn draws_on(&self, sequence: &str) -> bool {
        self.reads("nextval") && self.reads(sequence)
    }

    /// Whether its expression has this name in it.
    pub fn reads(&self, name: &str) -> bool {
        let (Self::Default(sql) | Self::Generated(sql)) = self else { return false };
        sql.split(['.', '(', ')', '`', '"']).any(|part| same_name(part, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_read_as_each_server_shows_them() {
        let default = |sql: &str| Fill::Default(sql.into());
        let sequences = ["nextval(`dwh`.`keys`)", "\"DWH\".\"KEYS\".\"NEXTVAL\"", "keys.nextval"];
        for sql in ["CURRENT_TIMESTAMP(6)", "current_timestamp()", "TRUNC(SYSDATE)"].iter().chain(&sequences)
        {
            assert!(default(sql).varies(), "{sql}");
        }
        assert!(["0", "now", "'sysdate'", "_utf8mb4'uuid'"].iter().all(|sql| !default(sql).varies()));
        assert!(sequences.iter().all(|sql| default(sql).draws_on("KEYS") && !default(sql).draws_on("KEY")));
    }
}
