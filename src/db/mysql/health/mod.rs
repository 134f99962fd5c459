//! What `doctor` asks of MySQL and MariaDB.

mod access;
mod explain;
mod hazards;
mod repartition;

pub(super) use self::access::lists_trigger_grant;
use super::{Mysql, Product};
use crate::db::health::{
    Curable, Hazard, Health, Lack, Repartitioning, Scan, Storage, StoredPartition, Subject,
};
use crate::db::{Dialect, Partition, Session, Sql};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};
use crate::model::Size;

impl Health for Mysql {
    fn storage(&self, session: &mut Session, table: &str) -> Result<Storage> {
        if self.product == Product::Mysql {
            // The cached figures may be a day old.
            session.execute("SET SESSION information_schema_stats_expiry = 0")?;
        }
        let query = self.about(
            table,
            "PARTITION_NAME, COUNT(*), SUM(TABLE_ROWS), SUM(DATA_LENGTH + INDEX_LENGTH)",
            "PARTITIONS",
            "GROUP BY PARTITION_NAME ORDER BY MIN(PARTITION_ORDINAL_POSITION)",
            &[LongText, Bigint, Bigint, Bigint],
        );
        let mut partitions = session.collect(&query, |row| {
            let [segments, rows, bytes] = [1, 2, 3].map(|at| row[at].as_int().map_or(0, i64::unsigned_abs));
            let name = row[0].as_text().unwrap_or_default().to_owned();
            Some(StoredPartition { name, size: Size { rows, bytes }, segments: segments.try_into().ok()? })
        })?;
        let sizes = || partitions.iter().map(|partition| partition.size);
        let size =
            Size { rows: sizes().map(|size| size.rows).sum(), bytes: sizes().map(|size| size.bytes).sum() };
        // A table without partitions has one row, without a name.
        partitions.retain(|partition| !partition.name.is_empty());
        Ok(Storage { size, partitions })
    }

    fn hazards(
        &self,
        session: &mut Session,
        subject: &Subject,
        is_repartitioned: bool,
    ) -> Result<Vec<Curable<Hazard>>> {
        if is_repartitioned {
            self.foreign_keys_around(session, &subject.name)
        } else {
            self.instant_columns(session, subject).map(Vec::from_iter)
        }
    }

    fn lacks(&self, session: &mut Session) -> Result<Vec<Curable<Lack>>> {
        let grants = self.lacking_grants(session)?;
        let settings = self.settings(session)?;
        let settings = settings.into_iter().map(|(problem, cure)| (Lack::Setting(problem), cure));
        Ok(grants.into_iter().chain(settings).collect())
    }

    fn repartition(
        &self,
        session: &mut Session,
        subject: &Subject,
        partitions: &[Partition],
    ) -> Result<Repartitioning> {
        self.repartition_in_place(session, subject, partitions)
    }

    fn index_open_versions(&self, subject: &Subject) -> Sql {
        format!("ALTER TABLE {} ADD KEY ({})", self.table(&subject.name), self.name(&subject.date.name))
    }

    fn explain(&self, session: Session, query: &str, subjects: &[Subject]) -> Result<Option<Vec<Scan>>> {
        if self.can().has_innodb { self.scans(session, query, subjects).map(Some) } else { Ok(None) }
    }
}
