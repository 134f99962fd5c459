//! The statements with which `maintain` trims the journal. Each is given only where it has rows to change.

use std::collections::HashSet;

use super::Journal;
use super::load::{LoadRecord, LoadState, of_days, of_load};
use super::record::{FetchedRow, Record, record};
use crate::db::{Dialect, Filter, Session, Sql, Table};
use crate::error::Result;
use crate::model::DateRange;

record! {
    #[derive(PartialEq, Eq, Hash)]
    struct BatchKey {
        run_id: i64,
        batch_number: i64,
    }
}

impl Journal {
    /// The statements that mark a table's loads of these days as expired, and delete their corrections.
    pub fn expiring(&self, dialect: &dyn Dialect, table: &str, days: DateRange) -> Vec<Sql> {
        let expired = LoadState::Expired.word().into();
        let live = [of_days(table, days), vec![Filter::IsNot("state", expired)]].concat();
        vec![
            dialect.update(&self.tables.loads.name, &[("state", expired)], &live),
            dialect.delete(&self.tables.corrections.name, &of_days(table, days)),
        ]
    }

    /// The statements that delete a load's rejects, and record that none are kept.
    pub fn forgetting_rejects(&self, dialect: &dyn Dialect, table: &str, load: &LoadRecord) -> [Sql; 2] {
        let filters = of_load(table, load.id());
        [
            dialect.delete(&self.tables.rejects.name, &filters),
            dialect.update(&self.tables.loads.name, &[("rejects_kept", 0.into())], &filters),
        ]
    }

    /// The statement that deletes a table's rows of these days from `kept`, which is `former` or `corrections`.
    pub fn forgetting(
        &self,
        session: &mut Session,
        kept: &Table,
        table: &str,
        days: DateRange,
    ) -> Result<Option<Sql>> {
        let dialect = session.dialect();
        let filters = of_days(table, days);
        let has_rows = session.integer(&dialect.any_row(&kept.name, &filters))?.is_some();
        Ok(has_rows.then(|| dialect.delete(&kept.name, &filters)))
    }

    /// The statements that delete the corrections of batches that were refused or taken back.
    pub fn forgetting_void_corrections(&self, session: &mut Session, table: &str) -> Result<Vec<Sql>> {
        let dialect = session.dialect();
        let corrections = &self.tables.corrections.name;
        let of_table = Filter::Is("table_name", table.into());
        let columns = BatchKey::COLUMNS;
        let query = dialect.count_by(corrections, columns, &[of_table]);
        let mut batches = session.collect(&query, |values| BatchKey::read(FetchedRow { columns, values }))?;
        let live: HashSet<_> = self
            .attempts(session, table, DateRange::ALL)?
            .iter()
            .filter(|load| matches!(load.state, LoadState::Published | LoadState::Publishing))
            .map(|load| BatchKey { run_id: load.run, batch_number: load.batch })
            .collect();
        batches.retain(|batch| !live.contains(batch));
        let forget = |batch: BatchKey| {
            let of_run = Filter::Is("run_id", batch.run_id.into());
            let of_batch = Filter::Is("batch_number", batch.batch_number.into());
            dialect.delete(corrections, &[of_table, of_run, of_batch])
        };
        Ok(batches.into_iter().map(forget).collect())
    }
}
