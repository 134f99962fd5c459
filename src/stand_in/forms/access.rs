//! Who the user is, what has been granted, and who holds locks. Grants are listed here, and not enforced.

use super::{Form, form};
use crate::stand_in::cell::{Cell, Row};
use crate::stand_in::state::{Call, USER};
use crate::stand_in::template::{each, parts, unquoted};
use crate::stand_in::{Outcome, ora, require};

const PRIVILEGES: [&str; 15] = [
    "CREATE SESSION",
    "CREATE TABLE",
    "CREATE VIEW",
    "SELECT ANY TABLE",
    "INSERT ANY TABLE",
    "UPDATE ANY TABLE",
    "DELETE ANY TABLE",
    "LOCK ANY TABLE",
    "CREATE ANY TABLE",
    "ALTER ANY TABLE",
    "DROP ANY TABLE",
    "CREATE ANY INDEX",
    "ALTER ANY INDEX",
    "ALTER ANY MATERIALIZED VIEW",
    "ANALYZE ANY",
];

pub fn forms() -> Vec<Form> {
    vec![
        // The count of statements stands in for that of rows, which also only rises.
        form(
            "SELECT SUM(s.value) FROM v$mystat s JOIN v$statname n ON n.statistic# = s.statistic# \
             WHERE n.name IN ('table scan rows gotten', 'table fetch by rowid')",
            |call, []| Ok(vec![vec![Cell::number(call.state.history.statements.len() as u64)]]),
        ),
        form("SELECT USER FROM dual", |_, []| Ok(lines([USER]))),
        form("SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE') FROM dual", |call, []| {
            Ok(lines([if call.state.is_standby { "PHYSICAL STANDBY" } else { "PRIMARY" }]))
        }),
        form("SELECT privilege FROM session_privs", |call, []| {
            Ok(lines(PRIVILEGES.into_iter().filter(|grant| !call.state.lacks_grants.contains(grant))))
        }),
        form("SELECT privilege FROM session_schema_privs WHERE schema = {text}", |call, [schema]| {
            let grants = call.state.schema_grants.clone().ok_or(ora(942, "table or view does not exist"))?;
            Ok(lines(grants.into_iter().filter(|_| unquoted(schema) == "DWH")))
        }),
        form(
            "SELECT DISTINCT 'session ' || s.sid || ',' || s.serial# || ' (' || s.username || '@' || s.machine \
             || ') holds ' || o.object_name FROM v$locked_object l JOIN v$session s ON s.sid = l.session_id \
             JOIN all_objects o ON o.object_id = l.object_id WHERE o.owner = {text} AND o.object_name IN ({any}) \
             AND s.sid <> SYS_CONTEXT('USERENV', 'SID') FETCH FIRST {number} ROWS ONLY",
            lock_holders,
        ),
    ]
}

fn lines(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Row> {
    texts.into_iter().map(|text| vec![Cell::text(text.as_ref())]).collect()
}

fn lock_holders(call: &mut Call, [owner, names, limit]: [&str; 3]) -> Outcome<Vec<Row>> {
    require(!call.state.lacks_grants.contains(&"V$"), 942, "table or view does not exist")?;
    let mut holders = Vec::new();
    for name in each(names, |name| parts("{text}", name).map(|[name]| unquoted(name)))? {
        let table = format!("{}.{name}", unquoted(owner));
        for (id, session) in call.state.sessions.iter().filter(|(id, _)| **id != call.session) {
            if session.locks.iter().any(|(locked, _)| *locked == table) {
                holders.push(format!("session {id},1 ({USER}@stand-in) holds {name}"));
            }
        }
    }
    Ok(lines(holders.iter().take(limit.parse().unwrap())))
}
