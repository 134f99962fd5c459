//! What `import` asks of a server.

use super::Mysql;
use crate::db::{ForeignKey, Introspection, Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

impl Introspection for Mysql {
    fn foreign_keys(&self, session: &mut Session) -> Result<Vec<ForeignKey>> {
        let sql = "SELECT TABLE_NAME, COLUMN_NAME, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME \
                   FROM information_schema.KEY_COLUMN_USAGE \
                   WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_SCHEMA = DATABASE()";
        session.collect(&Query::new(sql, vec![LongText; 4]), ForeignKey::read)
    }

    /// Only MariaDB has sequences.
    fn sequences(&self, session: &mut Session) -> Result<Vec<String>> {
        let sql = "SELECT TABLE_NAME FROM information_schema.TABLES \
                   WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'SEQUENCE' ORDER BY 1";
        session.texts(&Query::new(sql, vec![LongText]))
    }
}
