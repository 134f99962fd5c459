//! What `import` asks of a server.

use super::Oracle;
use super::sql::stored;
use crate::db::{ForeignKey, Introspection, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

impl Introspection for Oracle {
    /// A warehouse file cannot spell a plain name that was made in quotes and is not in upper case.
    fn written_name(&self, name: &str) -> Option<String> {
        [name.to_lowercase(), name.to_owned()].into_iter().find(|written| stored(written) == name)
    }

    fn foreign_keys(&self, session: &mut Session) -> Result<Vec<ForeignKey>> {
        let sql = "SELECT k.table_name, k.column_name, p.table_name, p.column_name FROM all_constraints c \
                   JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
                   JOIN all_cons_columns p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
                   AND p.position = k.position \
                   WHERE c.owner = {owner} AND c.r_owner = c.owner AND c.constraint_type = 'R'";
        session.collect(&self.lookup(sql, &[], &[LongText; 4]), ForeignKey::read)
    }

    fn sequences(&self, session: &mut Session) -> Result<Vec<String>> {
        let sql =
            "SELECT sequence_name FROM all_sequences WHERE sequence_owner = {owner} ORDER BY sequence_name";
        session.texts(&self.lookup(sql, &[], &[LongText]))
    }
}
