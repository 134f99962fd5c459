//! The grants that a load needs, and who is in its way.

use super::Oracle;
use super::errors::NO_SUCH_TABLE;
use super::sql::{stored, text};
use crate::db::health::Lack;
use crate::db::{Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

/// Stages come and go, so a user who is not the owner cannot do with grants on objects.
const FOR_ANOTHER_OWNER: [&str; 10] = [
    "SELECT ANY TABLE",
    "INSERT ANY TABLE",
    "UPDATE ANY TABLE",
    "DELETE ANY TABLE",
    "LOCK ANY TABLE",
    "CREATE ANY TABLE",
    "ALTER ANY TABLE",
    "DROP ANY TABLE",
    "CREATE ANY INDEX",
    "ANALYZE ANY",
];

pub fn user(session: &mut Session) -> Result<String> {
    Ok(session.texts(&Query::new("SELECT USER FROM dual", vec![LongText]))?.concat())
}

impl Oracle {
    fn needed_grants(&self, is_owner: bool) -> Vec<&'static str> {
        if is_owner {
            return vec!["CREATE TABLE"];
        }
        let to_reset_degree = (self.physical.parallel > 1).then_some("ALTER ANY INDEX");
        let to_refresh = self.physical.materialized_views.then_some("ALTER ANY MATERIALIZED VIEW");
        FOR_ANOTHER_OWNER.into_iter().chain(to_reset_degree).chain(to_refresh).collect()
    }

    pub(super) fn lacking(&self, session: &mut Session) -> Result<Vec<Lack>> {
        let user = user(session)?;
        let mut texts = |sql: &str| session.texts(&Query::new(sql, vec![LongText]));
        let is_owner = Some(user) == self.owner;
        let role = texts("SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE') FROM dual")?.concat();
        let mut held = texts("SELECT privilege FROM session_privs")?;
        if !is_owner {
            // Grants on a whole schema came with 23ai, and so did this view.
            let sql = "SELECT privilege FROM session_schema_privs WHERE schema = {owner}";
            match session.texts(&self.lookup(sql, &[], &[LongText])) {
                Err(error) if error.code == Some(NO_SUCH_TABLE) => {}
                on_schema => held.extend(on_schema?),
            }
        }
        let has = |grant: &str| held.iter().any(|one| one == grant || one.replace("ANY ", "") == grant);
        // Without DDL, grants on the objects are enough, and the server names one that is missing.
        let needed =
            if session.database.settings.strategy.ddl { self.needed_grants(is_owner) } else { Vec::new() };
        let missing: Vec<_> = needed.into_iter().filter(|grant| !has(grant)).map(str::to_owned).collect();
        let mut lacks = Vec::new();
        if !missing.is_empty() {
            lacks.push(Lack::Grants(missing));
        }
        if role.starts_with("PHYSICAL") {
            lacks.push(Lack::Setting("the database is a standby; load on the primary".into()));
        }
        Ok(lacks)
    }

    pub(super) fn table_users(&self, session: &mut Session, tables: &[&str]) -> Vec<String> {
        let names: Vec<_> = tables.iter().map(|table| text(&stored(table))).collect();
        let sql = format!(
            "SELECT DISTINCT 'session ' || s.sid || ',' || s.serial# || ' (' || s.username || '@' || s.machine || ') holds ' \
             || o.object_name FROM v$locked_object l JOIN v$session s ON s.sid = l.session_id \
             JOIN all_objects o ON o.object_id = l.object_id WHERE o.owner = {} AND o.object_name IN ({}) \
             AND s.sid <> SYS_CONTEXT('USERENV', 'SID') FETCH FIRST 5 ROWS ONLY",
            self.owner_literal(),
            names.join(", ")
        );
        session.texts(&Query::new(sql, vec![LongText])).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Settings;

    #[test]
    fn the_manual_grants_all_that_is_asked_for() {
        let mut server = Oracle::offline(&Settings::default());
        server.physical.parallel = 2;
        server.physical.materialized_views = true;
        let manual = include_str!("../../../docs/oracle.md");
        let statements = manual.split("\nGRANT ").filter_map(|rest| Some(rest.split_once(" TO ")?.0));
        let granted: Vec<_> = statements.flat_map(|list| list.split(',')).map(str::trim).collect();
        for grant in [true, false].into_iter().flat_map(|is_owner| server.needed_grants(is_owner)) {
            assert!(granted.contains(&grant), "{grant} is not in docs/oracle.md");
        }
    }
}
