//! Foreign keys, which rule out partitions, and instant columns, which rule out an exchange.

use regex::Regex;

use crate::db::health::{Curable, Hazard, Holds, Subject};
use crate::db::mysql::errors::NEEDS_PRIVILEGE;
use crate::db::mysql::{Mysql, Product};
use crate::db::{Backend, Dialect, Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

impl Mysql {
    /// MariaDB shows an account with SELECT alone no other view of constraints.
    pub(super) fn foreign_keys_around(
        self,
        session: &mut Session,
        table: &str,
    ) -> Result<Vec<Curable<Hazard>>> {
        let sql = format!(
            "SELECT DISTINCT TABLE_NAME, CONSTRAINT_NAME FROM information_schema.KEY_COLUMN_USAGE \
             WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME IS NOT NULL \
             AND (TABLE_NAME = {0} OR REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = {0}) \
             ORDER BY 1, 2",
            self.literal(table.into())
        );
        session.collect(&Query::new(sql, vec![LongText; 2]), |row| {
            let child = row[0].as_text()?.to_owned();
            let name = row[1].as_text()?.to_owned();
            let drop = format!("ALTER TABLE {} DROP FOREIGN KEY {}", self.table(&child), self.name(&name));
            Some((Hazard::ForeignKey { name, child }, vec![drop]))
        })
    }

    pub(super) fn instant_columns(
        self,
        session: &mut Session,
        subject: &Subject,
    ) -> Result<Option<Curable<Hazard>>> {
        if self.product != Product::Mysql || subject.holds != Holds::Facts {
            return Ok(None);
        }
        let files = partition_files(&self.home(session)?, &subject.name);
        let mut texts = |sql: String| session.texts(&Query::new(sql, vec![LongText]));
        let table = self.table(&subject.name);
        let found = Some((Hazard::InstantColumns, vec![format!("ALTER TABLE {table} FORCE")]));
        let columns = texts(format!("SHOW EXTENDED COLUMNS FROM {table}"))?;
        if columns.iter().any(|name| name.starts_with("!hidden!_dropped_")) {
            return Ok(found);
        }
        let altered = "SELECT NAME FROM information_schema.INNODB_TABLES \
                       WHERE INSTANT_COLS > 0 /*!80029 OR TOTAL_ROW_VERSIONS > 0 */";
        match texts(altered.into()) {
            Err(error) if error.code == Some(NEEDS_PRIVILEGE) => {
                Ok(Some((Hazard::InstantColumnsHidden("PROCESS"), Vec::new())))
            }
            names => Ok(if names?.iter().any(|name| files.is_match(name)) { found } else { None }),
        }
    }
}

/// InnoDB names a partition after its file, where other letters than plain ones may stand as a code after `@`.
fn partition_files(database: &str, table: &str) -> Regex {
    let letter = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.to_string(),
        _ => {
            let short_code = if letter.is_ascii() { "" } else { "|@.." };
            format!("(?:{}|@{:04x}{short_code})", regex::escape(&letter.to_string()), u32::from(letter))
        }
    };
    let [database, table] = [database, table].map(|name| name.chars().map(letter).collect::<String>());
    Regex::new(&format!("(?i)^{database}/{table}#p#")).expect("each letter is escaped")
}
