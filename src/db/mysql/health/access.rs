//! The grants that a load lacks. A run finds them by trying each statement, which `doctor` may not.

use std::sync::LazyLock;

use regex::Regex;

use crate::db::health::{Curable, Lack};
use crate::db::mysql::Mysql;
use crate::db::{Backend, Connection, Dialect, Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

const FOR_ROWS: [&str; 4] = ["SELECT", "INSERT", "UPDATE", "DELETE"];
const FOR_TABLES: [&str; 3] = ["CREATE", "DROP", "ALTER"];
/// The server runs with `skip_grant_tables`, and so allows everything.
const GRANTS_ARE_SKIPPED: u32 = 1290;

impl Mysql {
    pub(super) fn lacking_grants(self, session: &mut Session) -> Result<Option<Curable<Lack>>> {
        let mut needed = FOR_ROWS.to_vec();
        if session.database.settings.strategy.ddl {
            needed.extend(FOR_TABLES);
        }
        let database = self.home(session)?;
        let mut texts = |sql: &str| session.texts(&Query::new(sql, vec![LongText]));
        let account = texts("SELECT CURRENT_USER()")?.concat();
        let lines = texts("SHOW GRANTS")?;
        let missing: Vec<_> = needed
            .into_iter()
            .filter(|grant| !is_granted(&lines, grant, &database))
            .map(str::to_owned)
            .collect();
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        let [database, user, host] = [&database, user, host].map(|name| self.name(name));
        let grant = format!("GRANT {} ON {database}.* TO {user}@{host}", missing.join(", "));
        Ok((!missing.is_empty()).then(|| (Lack::Grants(missing), vec![grant])))
    }
}

/// Whether SHOW GRANTS has TRIGGER on the database. Unlike a probe, this suits a command that only reads.
pub fn lists_trigger_grant(connection: &mut dyn Connection) -> Result<bool> {
    let mut texts = |sql: &str| {
        let mut texts = Vec::new();
        let asked = connection.query(&Query::new(sql, vec![LongText]), &mut |row| {
            texts.extend(row[0].as_text().map(str::to_owned));
            Ok(())
        });
        asked.map(|()| texts)
    };
    let database = texts("SELECT DATABASE()")?.concat();
    match texts("SHOW GRANTS") {
        Err(error) if error.code == Some(GRANTS_ARE_SKIPPED) => Ok(true),
        lines => Ok(is_granted(&lines?, "TRIGGER", &database)),
    }
}

/// Judges by the lines of SHOW GRANTS, which has those of the active roles too.
fn is_granted(lines: &[String], grant: &str, database: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(GRANT|REVOKE) ([A-Z_, ]+) ON (?:\*|`((?:[^`]|``)+)`)\.\* (?:TO|FROM) ")
            .expect("it is valid")
    });
    let applying = lines.iter().filter_map(|line| LINE.captures(line)).filter(|line| {
        line[2].split(',').any(|listed| [grant, "ALL PRIVILEGES"].contains(&listed.trim()))
            && line.get(3).is_none_or(|pattern| is_like(database, &pattern.as_str().replace("``", "`")))
    });
    let verbs: Vec<_> = applying.map(|line| line[1].to_owned()).collect();
    !verbs.is_empty() && verbs.iter().all(|verb| verb == "GRANT")
}

fn is_like(name: &str, pattern: &str) -> bool {
    let mut letters = pattern.chars();
    let mut expression = String::new();
    while let Some(letter) = letters.next() {
        expression += &match letter {
            '%' => ".*".into(),
            '_' => ".".into(),
            '\\' => regex::escape(&letters.next().unwrap_or(letter).to_string()),
            _ => regex::escape(&letter.to_string()),
        };
    }
    Regex::new(&format!("^{expression}$")).is_ok_and(|expression| expression.is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_counts_on_the_server_or_on_a_pattern_of_the_database() {
        let lines = [
            "GRANT SELECT, DELETE, CREATE VIEW ON *.* TO `etl`@`%`",
            "GRANT ALL PRIVILEGES ON `dwh\\_%`.* TO `loaders`",
            "GRANT INSERT ON `dwh`.* TO `etl`@`%`",
            "GRANT UPDATE ON `dwh`.`sales` TO `etl`@`%`",
            "REVOKE DELETE ON `dwh`.* FROM `etl`@`%`",
        ]
        .map(String::from);
        let held = |database| {
            FOR_ROWS
                .into_iter()
                .chain(FOR_TABLES)
                .filter(|grant| is_granted(&lines, grant, database))
                .collect::<Vec<_>>()
        };
        assert_eq!(held("dwh"), ["SELECT", "INSERT"]);
        assert_eq!(held("dwhx"), ["SELECT", "DELETE"]);
        assert_eq!(held("dwh_eu").len(), 7);
    }
}
