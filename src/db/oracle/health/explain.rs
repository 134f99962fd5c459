//! The partitions that a query would read.

use crate::db::health::{Scan, Subject};
use crate::db::oracle::Oracle;
use crate::db::oracle::sql::stored;
use crate::db::{Query, Session};
use crate::error::Result;
use crate::model::ColumnType::LongText;

/// The server has no PLAN_TABLE, does not implement EXPLAIN PLAN, or is open only for reading, as a standby is.
pub const NO_PLANS: [u32; 4] = [2402, 2404, 3001, 16_000];

impl Oracle {
    /// PLAN_TABLE is a temporary table of the session's, whose rows are never committed.
    pub(super) fn scans(&self, mut session: Session, query: &str, subjects: &[Subject]) -> Result<Vec<Scan>> {
        session.begin_for_user(false)?;
        session.execute(&format!("EXPLAIN PLAN SET STATEMENT_ID = 'flatload doctor' FOR {query}"))?;
        let sql = format!(
            "SELECT NVL(i.table_name, p.object_name), p.partition_start, p.partition_stop FROM plan_table p \
             LEFT JOIN all_indexes i ON p.object_type LIKE 'INDEX%' AND i.owner = p.object_owner \
             AND i.index_name = p.object_name WHERE p.statement_id = 'flatload doctor' AND p.object_owner = {} \
             AND p.partition_start IS NOT NULL ORDER BY p.id",
            self.owner_literal()
        );
        let steps = session.collect(&Query::new(sql, vec![LongText; 3]), |row| {
            let subject =
                subjects.iter().position(|subject| row[0].as_text() == Some(&stored(&subject.name)));
            let [start, stop] = [row[1], row[2]].map(|end| end.as_text().and_then(|end| end.parse().ok()));
            Some(subject.map(|subject| {
                let partitions = start.zip(stop).and_then(|ends| partitions_within(&subjects[subject], ends));
                Scan { subject, partitions }
            }))
        })?;
        Ok(steps.into_iter().flatten().collect())
    }
}

/// The plan's numbers count subpartitions, and every interval that could have a partition.
fn partitions_within(subject: &Subject, (start, stop): (usize, usize)) -> Option<usize> {
    let partitions = subject.storage.partitions.len();
    let segments = subject.storage.segments();
    let read = (start.abs_diff(stop) + 1).saturating_mul(partitions).div_ceil(segments.max(1));
    if read < partitions { Some(read) } else { (start == 1).then_some(partitions) }
}
