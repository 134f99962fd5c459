//! Follows a user's query into the views, stored routines and synonyms that it uses.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::Session;
use crate::error::{Error, Result};
use crate::model::UserQuery;
use crate::model::user_sql::{self, Name};

const TRUST: &str = "If it reads no table of the same run and makes no local time of a TIMESTAMP, set \
                     `trust_definitions = true` beside the query";

/// What a name in a query stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    /// A table or a view.
    Read,
    /// A function, a procedure or a package.
    Called,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectName {
    /// The object's schema. None stands for the session's own.
    pub schema: Option<String>,
    pub name: String,
}

pub enum Definition {
    /// The query of a view, or the body of a routine.
    Sql(String),
    Synonym(ObjectName),
    /// The account may not see it, or something that it uses.
    Hidden {
        /// What the account lacks.
        needs: &'static str,
    },
}

/// A user's query, or one of the definitions behind it, with what that text uses.
pub struct QueryText {
    pub sql: String,
    pub tables: Vec<ObjectName>,
    /// The stored routines, by the names that the text gives them.
    pub routines: Vec<String>,
}

impl ObjectName {
    /// A name that has no schema of its own belongs to `home`, the schema of the text in which it stands.
    pub fn within(home: Option<&str>, name: &Name) -> Self {
        Self { schema: name.schema.or(home).map(str::to_owned), name: name.name.to_owned() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl Session<'_> {
    /// The query's text, followed by every definition that it leads to. A query is refused if one of them cannot be
    /// checked.
    pub fn texts_behind(&mut self, query: &UserQuery) -> Result<Vec<QueryText>> {
        let mut walk = Walk::default();
        walk.add(self, None, query.sql.clone())?;
        if query.trusts_definitions {
            return Ok(walk.texts);
        }
        let mut seen = HashSet::new();
        while let Some((object, usage)) = walk.pending.pop() {
            if seen.insert((object.clone(), usage)) {
                walk.follow(self, &object, usage)?;
            }
        }
        Ok(walk.texts)
    }
}

#[derive(Default)]
struct Walk {
    texts: Vec<QueryText>,
    pending: Vec<(ObjectName, Usage)>,
    routines_by_schema: HashMap<Option<String>, Vec<String>>,
}

impl Walk {
    fn add(&mut self, session: &mut Session, home: Option<&str>, sql: String) -> Result<()> {
        let tables: Vec<_> =
            user_sql::tables_read(&sql).iter().map(|table| ObjectName::within(home, table)).collect();
        self.pending.extend(tables.iter().map(|table| (table.clone(), Usage::Read)));
        let mut routines = Vec::new();
        // On Oracle a call needs no parentheses, so any name may be one.
        for name in user_sql::names(&sql) {
            if self.add_if_routine(session, ObjectName::within(home, &name))? {
                routines.push(name.name.to_owned());
            }
        }
        self.texts.push(QueryText { sql, tables, routines });
        Ok(())
    }

    fn add_if_routine(&mut self, session: &mut Session, object: ObjectName) -> Result<bool> {
        let ObjectName { schema, name } = object;
        if !self.routines_by_schema.contains_key(&schema) {
            let routines = session.database.backend.routines(session, schema.as_deref())?;
            self.routines_by_schema.insert(schema.clone(), routines);
        }
        let name = name.to_lowercase();
        let routine = self.routines_by_schema[&schema].iter().find(|routine| routine.to_lowercase() == name);
        self.pending.extend(routine.map(|name| (ObjectName { schema, name: name.clone() }, Usage::Called)));
        Ok(routine.is_some())
    }

    fn follow(&mut self, session: &mut Session, object: &ObjectName, usage: Usage) -> Result<()> {
        match session.database.backend.definition(session, object, usage)? {
            None => Ok(()),
            Some(Definition::Hidden { needs }) => {
                Err(Error::refused(format!("a query uses {object}, which this account cannot look into"))
                    .with_remedy(format!("checking it takes {needs}. {TRUST}")))
            }
            Some(Definition::Sql(sql)) if usage == Usage::Called && user_sql::hides_its_queries(&sql) => {
                Err(Error::refused(format!(
                    "a query uses {object}, which is wrapped or builds its SQL as it runs, and so cannot be checked. {TRUST}"
                )))
            }
            Some(Definition::Sql(sql)) => self.add(session, object.schema.as_deref(), sql),
            Some(Definition::Synonym(target)) if usage == Usage::Called => {
                self.add_if_routine(session, target).map(drop)
            }
            Some(Definition::Synonym(target)) => {
                self.pending.push((target.clone(), usage));
                self.texts.push(QueryText { sql: String::new(), tables: vec![target], routines: Vec::new() });
                Ok(())
            }
        }
    }
}
