//! What `doctor` asks of Oracle.

mod explain;
mod hazards;
mod repartition;

use super::Oracle;
use super::sql::quoted;
use crate::db::health::{
    Curable, Hazard, Health, Lack, Repartitioning, Scan, Storage, StoredPartition, Subject,
};
use crate::db::{Dialect, Partition, Session, Sql};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};
use crate::model::{Size, Value};

/// Works a size out from NUM_ROWS and AVG_ROW_LEN. The sizes of segments are not in the views that every user may read.
fn size(row: &[Value]) -> Size {
    let [rows, width] = [row[0], row[1]].map(|number| number.as_int().map_or(0, i64::unsigned_abs));
    Size { rows, bytes: rows.saturating_mul(width) }
}

impl Health for Oracle {
    fn storage(&self, session: &mut Session, table: &str) -> Result<Storage> {
        let sql =
            "SELECT num_rows, avg_row_len FROM all_tables WHERE owner = {owner} AND table_name = {table}";
        let whole = session.collect(&self.about(table, sql, &[Bigint; 2]), |row| Some(size(row)))?.pop();
        let sql = "SELECT num_rows, avg_row_len, subpartition_count, partition_name FROM all_tab_partitions \
                   WHERE table_owner = {owner} AND table_name = {table} ORDER BY partition_position";
        let partitions =
            session.collect(&self.about(table, sql, &[Bigint, Bigint, Bigint, LongText]), |row| {
                let segments = row[2].as_int().unwrap_or(0).max(1).try_into().ok()?;
                Some(StoredPartition { name: row[3].as_text()?.to_owned(), size: size(row), segments })
            })?;
        Ok(Storage { size: whole.unwrap_or_default(), partitions })
    }

    fn hazards(
        &self,
        session: &mut Session,
        subject: &Subject,
        is_repartitioned: bool,
    ) -> Result<Vec<Curable<Hazard>>> {
        self.hazards_of(session, subject, is_repartitioned)
    }

    fn lacks(&self, session: &mut Session) -> Result<Vec<Curable<Lack>>> {
        let user = quoted(&super::preflight::user(session)?);
        let with_cure = |lack| match &lack {
            Lack::Grants(grants) => {
                let grant = format!("GRANT {} TO {user}", grants.join(", "));
                (lack, vec![grant])
            }
            Lack::Setting(_) => (lack, Vec::new()),
        };
        Ok(self.lacking(session)?.into_iter().map(with_cure).collect())
    }

    fn repartition(
        &self,
        _: &mut Session,
        subject: &Subject,
        partitions: &[Partition],
    ) -> Result<Repartitioning> {
        Ok(self.repartition_online(subject, partitions))
    }

    /// An index leaves out the rows in which all its columns are NULL, hence the constant.
    fn index_open_versions(&self, Subject { name, date, .. }: &Subject) -> Sql {
        let index = self.table(&self.stored_index_name(name, "open"));
        format!("CREATE INDEX {index} ON {} ({}, 0)", self.table(name), self.name(&date.name))
    }

    fn explain(&self, session: Session, query: &str, subjects: &[Subject]) -> Result<Option<Vec<Scan>>> {
        match self.scans(session, query, subjects) {
            Err(error) if error.code.is_some_and(|code| explain::NO_PLANS.contains(&code)) => Ok(None),
            scans => scans.map(Some),
        }
    }
}
