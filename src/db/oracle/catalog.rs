//! What the data dictionary says of a table.

use super::Oracle;
use super::sql::text;
use crate::db::health::Lack;
use crate::db::probe::Probes;
use crate::db::{
    Altering, Backend, ColumnChange, Definition, Expected, Health, Introspection, ObjectName, Partition,
    Query, Session, Sql, TableState, Usage, Work, WriterLock,
};
use crate::error::{Error, Result};
use crate::model::ColumnType::{Bigint, LongText};

impl Oracle {
    pub(super) fn owner_literal(&self) -> Sql {
        self.owner.as_deref().map_or("USER".into(), text)
    }

    fn read_triggers(&self, session: &mut Session, table: &str, state: &mut TableState) -> Result<()> {
        let sql = "SELECT trigger_name FROM all_triggers WHERE table_owner = {owner} AND table_name = {table} \
                   AND status = 'ENABLED' AND triggering_event <> 'UPDATE' ORDER BY 1";
        let triggers = session.texts(&self.about(table, sql, &[LongText]))?;
        state.exchange_obstacles.extend(
            triggers.iter().map(|name| format!("has the trigger {name}, which an exchange would bypass")),
        );
        Ok(())
    }
}

impl Backend for Oracle {
    fn server(&self, session: &mut Session) -> Result<String> {
        let sql = "SELECT banner_full FROM v$version";
        let banner = session.texts(&Query::new(sql, vec![LongText]))?.concat();
        Ok(banner.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn has_table(&self, session: &mut Session, table: &str) -> Result<bool> {
        Ok(!self.columns(session, table)?.is_empty())
    }

    fn describe(
        &self,
        session: &mut Session,
        table: &str,
        _: Option<&Expected>,
    ) -> Result<Option<TableState>> {
        let mut state = TableState { columns: self.columns(session, table)?, ..TableState::default() };
        if state.columns.is_empty() {
            return Ok(None);
        }
        self.read_constraints(session, table, &mut state)?;
        self.read_triggers(session, table, &mut state)?;
        self.read_ddl(session, table, &mut state)?;
        self.read_partitions(session, table, &mut state)?;
        self.read_indexes(session, table, &mut state)?;
        state.statistics = self.read_statistics(session, table, &state)?;
        if state.date_key().is_some() {
            state.exchange_obstacles.extend(self.capture_obstacle(session, table)?);
        }
        let sql = "SELECT COUNT(*) FROM all_mviews WHERE owner = {owner} AND mview_name = {table}";
        state.is_view = session.integer(&self.about(table, sql, &[Bigint]))? > Some(0);
        Ok(Some(state))
    }

    fn all_partitions(
        &self,
        session: &mut Session,
        table: &str,
        state: &TableState,
    ) -> Result<Vec<Partition>> {
        state.date_key().map_or(Ok(Vec::new()), |key| self.all_ranges(session, table, key))
    }

    fn tables(&self, session: &mut Session) -> Result<Vec<String>> {
        let sql = "SELECT table_name FROM all_tables WHERE owner = {owner} AND nested = 'NO' AND secondary = 'N' \
                   AND dropped = 'NO' ORDER BY 1";
        session.texts(&self.lookup(sql, &[], &[LongText]))
    }

    fn home(&self, _: &mut Session) -> Result<String> {
        self.owner.clone().ok_or_else(|| Error::failed("the session has no schema"))
    }

    fn routines(&self, session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
        self.routines_in(session, schema)
    }

    fn definition(&self, session: &mut Session, object: &ObjectName, _: Usage) -> Result<Option<Definition>> {
        self.definition_of(session, object)
    }

    fn cascades(&self, session: &mut Session, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT c.table_name FROM all_constraints c \
                   JOIN all_constraints p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
                   WHERE p.owner = {owner} AND p.table_name = {table} AND c.status = 'ENABLED' \
                   AND c.delete_rule IN ('CASCADE', 'SET NULL') ORDER BY 1";
        session.texts(&self.about(table, sql, &[LongText]))
    }

    fn tables_starting(&self, session: &mut Session, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT LOWER(table_name) FROM all_tables WHERE owner = {owner} AND INSTR(table_name, {table}) = 1";
        session.texts(&self.about(prefix, sql, &[LongText]))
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
        WriterLock::if_free(self.writer_lock(session, control))
    }

    fn connection_limit(&self) -> Option<usize> {
        self.session_limit
    }

    fn preflight(&self, session: &mut Session) -> Result<Vec<String>> {
        let finding = |lack| match lack {
            Lack::Grants(grants) => format!("the user lacks a grant; GRANT {}", grants.join(", ")),
            Lack::Setting(problem) => problem,
        };
        Ok(self.lacking(session)?.into_iter().map(finding).collect())
    }

    fn blockers(&self, session: &mut Session, tables: &[&str]) -> Vec<String> {
        self.table_users(session, tables)
    }

    /// Oracle counts the blocks that it changes but not the rows, so those are what the statements reported.
    fn work(&self, session: &mut Session) -> Result<Work> {
        let sql = "SELECT SUM(s.value) FROM v$mystat s JOIN v$statname n ON n.statistic# = s.statistic# \
                   WHERE n.name IN ('table scan rows gotten', 'table fetch by rowid')";
        let read = session.integer(&Query::new(sql, vec![Bigint])).map_err(|error| {
            error.with_remedy("the work counters need SELECT on V_$MYSTAT and V_$STATNAME")
        })?;
        Ok(Work { rows_read: read.unwrap_or(0).unsigned_abs(), rows_written: session.rows_changed() })
    }

    fn advice(&self) -> Vec<String> {
        let advice = "the writer lock is only a locked row, which does not wait for a dead run's exchange to end; \
                      GRANT EXECUTE ON SYS.DBMS_LOCK would be safer";
        if self.has_dbms_lock { Vec::new() } else { vec![advice.to_owned()] }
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
