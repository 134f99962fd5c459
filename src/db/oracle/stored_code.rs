//! The definitions of views, synonyms and PL/SQL units.

use super::Oracle;
use super::sql::stored;
use crate::db::state::cells;
use crate::db::{Definition, ObjectName, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

/// Oracle's own packages and views read no table of a warehouse.
const ORACLES_OWN: &str =
    "(SELECT username FROM all_users WHERE oracle_maintained = 'Y' AND username <> USER)";
const NEEDS: &str = "a grant on all that it uses, and DEBUG on a package or a type";

impl Oracle {
    /// `{schema}` and `{name}` stand for the object's, in the dictionary's spelling. Each row has `N` texts.
    fn of_object<const N: usize>(
        &self,
        session: &mut Session,
        sql: &str,
        schema: Option<&str>,
        name: &str,
    ) -> Result<Vec<[String; N]>> {
        let mut sql = sql.replace("{oracles_own}", ORACLES_OWN);
        if schema.is_none() {
            sql = sql.replace("{schema}", "{owner}");
        }
        let values = [("schema", schema.unwrap_or_default()), ("name", name)];
        session.collect(&self.lookup(&sql, &values, &[LongText; N]), cells)
    }

    /// The list includes synonyms, since any of them may stand for a routine. `schema` may really be a table's alias,
    /// which gets no public synonyms.
    pub(super) fn routines_in(&self, session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
        let sql = "SELECT object_name FROM all_procedures WHERE owner = {schema} AND owner NOT IN {oracles_own} \
                   AND (procedure_name IS NOT NULL OR object_type IN ('FUNCTION', 'PROCEDURE')) \
                   UNION SELECT synonym_name FROM all_synonyms WHERE owner IN ({schema}, 'PUBLIC') \
                   AND table_owner NOT IN {oracles_own} AND {schema} IN (SELECT username FROM all_users)";
        Ok(self.of_object::<1>(session, sql, schema.map(stored).as_deref(), "")?.concat())
    }

    /// Tables, views, synonyms and routines share one namespace, so it does not matter how the name is used.
    pub(super) fn definition_of(
        &self,
        session: &mut Session,
        object: &ObjectName,
    ) -> Result<Option<Definition>> {
        let schema = object.schema.as_deref().map(stored);
        let name = stored(&object.name);
        let sql = "SELECT owner, object_type FROM all_objects WHERE owner IN ({schema}, 'PUBLIC') AND object_name = {name} \
                   AND object_type IN ('TABLE', 'VIEW', 'SYNONYM', 'FUNCTION', 'PROCEDURE', 'PACKAGE', 'TYPE') \
                   AND owner NOT IN {oracles_own}";
        let found = self.of_object::<2>(session, sql, schema.as_deref(), &name)?;
        // A public synonym counts only where the schema has nothing of that name.
        let Some([owner, kind]) = found.into_iter().min_by_key(|[owner, _]| owner == "PUBLIC") else {
            return Ok(None);
        };
        let sql = match kind.as_str() {
            "TABLE" => return Ok(None),
            "SYNONYM" => return self.target(session, &owner, &name),
            "VIEW" => "SELECT text FROM all_views WHERE owner = {schema} AND view_name = {name}",
            _ => {
                "SELECT text FROM all_source WHERE owner = {schema} AND name = {name} \
                 AND type NOT IN ('PACKAGE', 'TYPE', 'TRIGGER') ORDER BY line"
            }
        };
        let sql = self.of_object::<1>(session, sql, Some(&owner), &name)?.concat().concat();
        let is_visible = !sql.is_empty() && self.sees_all_in(session, &owner, &name)?;
        Ok(Some(if is_visible { Definition::Sql(sql) } else { Definition::Hidden { needs: NEEDS } }))
    }

    /// What a synonym stands for. None for an object behind a database link.
    fn target(&self, session: &mut Session, owner: &str, synonym: &str) -> Result<Option<Definition>> {
        let sql = "SELECT table_owner, table_name FROM all_synonyms WHERE owner = {schema} AND synonym_name = {name} \
                   AND db_link IS NULL";
        let target = self.of_object(session, sql, Some(owner), synonym)?.pop();
        Ok(target.map(|[owner, name]| Definition::Synonym(ObjectName { schema: Some(owner), name })))
    }

    /// A definition runs with its owner's rights, so it may use views and routines that this account cannot even list.
    fn sees_all_in(&self, session: &mut Session, owner: &str, name: &str) -> Result<bool> {
        let sql = "SELECT referenced_name FROM all_dependencies d WHERE owner = {schema} AND name = {name} \
                   AND referenced_type IN ('VIEW', 'SYNONYM', 'FUNCTION', 'PROCEDURE', 'PACKAGE') \
                   AND referenced_link_name IS NULL AND referenced_owner NOT IN {oracles_own} AND NOT EXISTS \
                   (SELECT 1 FROM all_objects o WHERE o.owner = d.referenced_owner AND o.object_name = d.referenced_name)";
        Ok(self.of_object::<1>(session, sql, Some(owner), name)?.is_empty())
    }
}
