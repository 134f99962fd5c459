//! What `information_schema` says of a table, and the writer lock.

use super::{Mysql, Product, row_key};
use crate::db::probe::Probes;
use crate::db::{
    Altering, Backend, ColumnChange, Definition, Dialect, Expected, Health, Index, IndexPart, Introspection,
    ObjectName, Partitioning, Query, Session, Sql, TableState, Usage, Work, WriterLock,
};
use crate::error::{Error, Result};
use crate::model::ColumnType::{self, Bigint, LongText};
use crate::model::Value;

impl Mysql {
    pub(super) fn about(
        self,
        table: &str,
        columns: &str,
        view: &str,
        rest: &str,
        types: &[ColumnType],
    ) -> Query {
        self.about_in((None, table), columns, view, rest, types)
    }

    /// Asks one view of `information_schema` about a table. Without a schema, that table is in the session's database.
    pub(super) fn about_in(
        self,
        (schema, table): (Option<&str>, &str),
        columns: &str,
        view: &str,
        rest: &str,
        types: &[ColumnType],
    ) -> Query {
        let schema = self.schema_literal(schema);
        let table = self.literal(table.into());
        let sql = format!(
            "SELECT {columns} FROM information_schema.{view} WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {table} {rest}"
        );
        Query::new(sql, types.to_vec())
    }

    pub(super) fn schema_literal(self, schema: Option<&str>) -> String {
        schema.map_or("DATABASE()".into(), |schema| self.literal(schema.into()))
    }

    fn indexes(self, session: &mut Session, table: &str) -> Result<Vec<Index>> {
        let query = self.about(
            table,
            "INDEX_NAME, NON_UNIQUE, COLUMN_NAME, COLLATION, SUB_PART, INDEX_TYPE",
            "STATISTICS",
            "ORDER BY INDEX_NAME, SEQ_IN_INDEX",
            &[LongText, Bigint, LongText, LongText, Bigint, LongText],
        );
        let parts = session.collect(&query, |row| {
            let part = IndexPart::on(row[2].as_text().unwrap_or_default());
            let part =
                IndexPart { descending: row[3].as_text() == Some("D"), prefix: row[4].as_int(), ..part };
            let name = row[0].as_text()?.to_owned();
            let options = row[5].as_text().filter(|kind| *kind != "BTREE").unwrap_or_default().to_owned();
            Some(Index {
                name,
                options,
                parts: vec![part],
                unique: row[1].as_int()? == 0,
                ..Index::default()
            })
        })?;
        Ok(Index::from_parts(&parts))
    }
}

impl Backend for Mysql {
    fn server(&self, session: &mut Session) -> Result<String> {
        let version = session.texts(&Query::new("SELECT VERSION()", vec![LongText]))?.concat();
        Ok(format!("{} {version}", self.product.name()))
    }

    fn has_table(&self, session: &mut Session, table: &str) -> Result<bool> {
        Ok(!self.columns(session, table)?.is_empty())
    }

    fn describe(
        &self,
        session: &mut Session,
        table: &str,
        expected: Option<&Expected>,
    ) -> Result<Option<TableState>> {
        let columns = self.columns(session, table)?;
        if columns.is_empty() {
            return Ok(None);
        }
        let all_indexes = self.indexes(session, table)?;
        let (primary, indexes): (Vec<_>, _) =
            all_indexes.iter().cloned().partition(|index| index.name == "PRIMARY");
        let primary_key = primary.iter().flat_map(Index::columns).map(str::to_owned).collect();
        let mut state = TableState { columns, primary_key, indexes, ..TableState::default() };
        row_key::hide(&mut state);
        let Some(options) = self.table_options(session, table)? else { return Ok(Some(state)) };
        match expected {
            Some(expected)
                if let Some(confirmed) = self.confirm_partitions(session, table, &state, expected)? =>
            {
                state.partitions = confirmed;
                state.partitioning = Some(Partitioning::by_ranges_of(&expected.column));
            }
            // To list one table's partitions, MySQL may scan every partition on the server, even if this table has none.
            _ if self.can().has_innodb && !options.is_partitioned() => {}
            _ => self.read_partitions(session, table, &mut state)?,
        }
        self.inspect_design(session, table, &options, &all_indexes, &mut state)?;
        state.lacks_key = self.key_demand.rules_out(&state, &session.database.settings.strategy);
        Ok(Some(state))
    }

    fn tables(&self, session: &mut Session) -> Result<Vec<String>> {
        let sql = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() \
                   AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1";
        session.texts(&Query::new(sql, vec![LongText]))
    }

    fn instant_columns(
        &self,
        session: &mut Session,
        schema: Option<&str>,
        table: &str,
    ) -> Result<Vec<String>> {
        let is_instant = "AND DATA_TYPE = 'timestamp'";
        session.texts(&self.about_in((schema, table), "COLUMN_NAME", "COLUMNS", is_instant, &[LongText]))
    }

    fn home(&self, session: &mut Session) -> Result<String> {
        Ok(session.texts(&Query::new("SELECT DATABASE()", vec![LongText]))?.concat())
    }

    fn routines(&self, session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
        self.routines_in(session, schema)
    }

    fn definition(
        &self,
        session: &mut Session,
        object: &ObjectName,
        usage: Usage,
    ) -> Result<Option<Definition>> {
        self.definition_of(session, object, usage)
    }

    /// MariaDB opens every table that might have such a key, so it is asked of this database alone.
    fn cascades(&self, session: &mut Session, table: &str) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE {}CONSTRAINT_SCHEMA = DATABASE() \
             AND REFERENCED_TABLE_NAME = {} AND DELETE_RULE IN ('CASCADE', 'SET NULL') ORDER BY 1",
            if self.product == Product::Mysql { "UNIQUE_" } else { "" },
            self.literal(table.into())
        );
        session.texts(&Query::new(sql, vec![LongText]))
    }

    fn weights(
        &self,
        session: &mut Session,
        collation: &str,
        letters: &[char],
    ) -> Result<Vec<Option<String>>> {
        self.weigh(session, collation, letters)
    }

    fn pads(&self, session: &mut Session, collation: &str) -> Result<bool> {
        self.is_padded(session, collation)
    }

    fn tables_starting(&self, session: &mut Session, prefix: &str) -> Result<Vec<String>> {
        let pattern = self.literal(Value::Text(&(prefix.replace('_', "\\_") + "%")));
        let sql = format!(
            "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE {pattern}"
        );
        session.collect(&Query::new(sql, vec![LongText]), |row| Some(row[0].as_text()?.to_lowercase()))
    }

    fn alter_columns(
        &self,
        session: &mut Session,
        table: &str,
        changes: &[ColumnChange],
    ) -> Result<Vec<Sql>> {
        self.column_statements(session, table, changes)
    }

    fn try_lock<'a>(&self, session: &mut Session<'a>, control: &str) -> Result<Option<WriterLock<'a>>> {
        if !self.can().frees_named_locks {
            return WriterLock::if_free(WriterLock::on_row(session, control));
        }
        let name = self.lock_name(control);
        let granted = match session.integer(&Query::new(format!("SELECT GET_LOCK({name}, 0)"), vec![Bigint]))
        {
            // Some releases of Galera refuse named locks, or warn of them.
            Err(error) if self.is_galera && !error.transient => {
                return WriterLock::if_free(WriterLock::on_row(session, control));
            }
            granted => granted?,
        };
        Ok((granted == Some(1))
            .then(|| WriterLock { release: Some(format!("DO RELEASE_LOCK({name})")), _holder: None }))
    }

    fn connection_limit(&self) -> Option<usize> {
        self.connection_limit
    }

    fn preflight(&self, session: &mut Session) -> Result<Vec<String>> {
        let mut findings = super::preflight::grants(session)?;
        // Of several grants on patterns that match the database, the server heeds only one, so a listed TRIGGER grant
        // may not count.
        let trusts_catalogue = self.can().has_innodb
            && !self.hides_triggers
            && !session.database.settings.strategy.is_in_place();
        if findings.is_empty() && trusts_catalogue && !super::preflight::may_see_triggers(session)? {
            findings.push(
                "another grant on the database hides the user's TRIGGER grant; GRANT TRIGGER there".into(),
            );
        }
        findings.extend(self.settings(session)?.into_iter().map(|(problem, _)| problem));
        Ok(findings)
    }

    fn blockers(&self, session: &mut Session, tables: &[&str]) -> Vec<String> {
        self.table_users(session, tables)
    }

    fn lock_holders(&self, session: &mut Session, control: &str) -> Vec<String> {
        self.lock_users(session, control)
    }

    /// Counts the calls to the storage engine. The server leaves those of SHOW STATUS itself out.
    fn work(&self, session: &mut Session) -> Result<Work> {
        if !self.can().has_innodb {
            return Err(Error::invalid(
                "this server does not count the rows that a session reads and writes",
            ));
        }
        let query = Query::new("SHOW SESSION STATUS LIKE 'Handler\\_%'", vec![LongText, Bigint]);
        let counters = session.collect(&query, |row| {
            let mut work = Work::default();
            let count = row[1].as_int()?.unsigned_abs();
            match row[0].as_text()?.strip_prefix("Handler_")? {
                "write" | "update" | "delete" | "tmp_write" | "tmp_update" | "tmp_delete" => {
                    work.rows_written = count
                }
                "read_first" | "read_key" | "read_last" | "read_next" | "read_prev" | "read_rnd"
                | "read_rnd_next" => work.rows_read = count,
                _ => {}
            }
            Some(work)
        })?;
        Ok(counters.into_iter().fold(Work::default(), |sum, work| sum + work))
    }

    fn advice(&self) -> Vec<String> {
        let slow = "the server has `local_infile` off, so rows go in by INSERT; SET GLOBAL local_infile = ON would be faster";
        let unused = "the strategy's [physical] and materialized view settings concern Oracle, and change nothing here";
        let apart = "a fact and its aggregates are published one after another; GRANT LOCK TABLES would make that one moment";
        let unknown =
            "flatload does not know this server, so it loads in place; `flatload verify` checks the result";
        let advice = [
            (self.product == Product::Unknown, unknown),
            (self.local_infile_off && !self.is_told_to_insert, slow),
            (self.ignores_physical, unused),
            (self.may_not_lock, apart),
        ];
        advice.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
    }

    fn health(&self) -> Option<&dyn Health> {
        Some(self)
    }

    fn introspection(&self) -> Option<&dyn Introspection> {
        Some(self)
    }

    fn altering(&self) -> Option<&dyn Altering> {
        Some(self)
    }

    fn probes(&self) -> Option<&dyn Probes> {
        Some(self)
    }
}
