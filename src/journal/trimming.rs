//! The statements with which `maintain` trims the journal. Each is given only where it has rows to change.

use super::{Journal, LoadRecord, LoadState, of_days, of_load};
use crate::db::{Dialect, Filter, Session, Sql, Table};
use crate::error::Result;
use crate::model::DateRange;

impl Journal {
    pub fn expiring(&self, dialect: &dyn Dialect, table: &str, days: DateRange) -> Vec<Sql> {
        let expired = LoadState::Expired.word().into();
        let live = [of_days(table, days), vec![Filter::IsNot("state", expired)]].concat();
        let rows = dialect.delete(&self.tables.corrections.name, &of_days(table, days));
        vec![dialect.update(&self.tables.loads.name, &[("state", expired)], &live), rows]
    }

    pub fn forgetting_rejects(&self, dialect: &dyn Dialect, table: &str, load: &LoadRecord) -> [Sql; 2] {
        let own = of_load(table, load.id());
        [
            dialect.delete(&self.tables.rejects.name, &own),
            dialect.update(&self.tables.loads.name, &[("rejects_kept", 0.into())], &own),
        ]
    }

    /// Of `former` or `corrections`.
    pub fn forgetting(
        &self,
        session: &mut Session,
        kept: &Table,
        table: &str,
        days: DateRange,
    ) -> Result<Option<Sql>> {
        let (dialect, filters) = (session.dialect(), of_days(table, days));
        Ok(session
            .integer(&dialect.any_row(&kept.name, &filters))?
            .map(|_| dialect.delete(&kept.name, &filters)))
    }

    /// For the corrections of batches that were refused or taken back.
    pub fn forgetting_void_corrections(&self, session: &mut Session, table: &str) -> Result<Vec<Sql>> {
        let (dialect, name) = (session.dialect(), &self.tables.corrections.name);
        let (own, columns) = (Filter::Is("table_name", table.into()), ["run_id", "batch_number"]);
        let mut batches = session
            .collect(&dialect.count_by(name, &columns, &[own]), |row| row[0].as_int().zip(row[1].as_int()))?;
        let loads = self.attempts(session, table, DateRange::ALL)?;
        let live =
            loads.iter().filter(|load| matches!(load.state, LoadState::Published | LoadState::Publishing));
        let live: std::collections::HashSet<_> = live.map(|load| (load.run, load.batch)).collect();
        batches.retain(|batch| !live.contains(batch));
        let forget = |(run, batch): (i64, i64)| {
            dialect.delete(
                name,
                &[own, Filter::Is(columns[0], run.into()), Filter::Is(columns[1], batch.into())],
            )
        };
        Ok(batches.into_iter().map(forget).collect())
    }
}
