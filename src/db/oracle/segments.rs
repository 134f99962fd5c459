//! Finds a partition in the dictionary by a day that it holds, and tells its segments apart by their ids.

use chrono::NaiveDate;

use super::Oracle;
use super::bounds::{end_of, keys_of};
use super::sql::stored;
use crate::db::state::cells;
use crate::db::{DateKey, Partition, Query, Segment, Session, Sql, Swap, TableState};
use crate::error::Result;
use crate::model::ColumnType::{self, LongText};
use crate::model::Period;

/// So many of the last partitions are read first, since a load is nearly always among them.
const NEWEST: usize = 64;

/// A row of ALL_TAB_PARTITIONS.
pub struct FoundPartition {
    pub name: String,
    pub position: String,
    pub segment: Segment,
    bound: Sql,
    /// The partition's data object id, which is empty if it has subpartitions.
    object_id: String,
}

/// Makes a segment from a tablespace's name, a COMPRESSION and a COMPRESS_FOR, each of which may be empty.
pub fn segment(tablespace: &str, compression: &str, kind: &str) -> Segment {
    let kind = if kind.is_empty() { "BASIC" } else { kind };
    Segment {
        tablespace: (!tablespace.is_empty()).then(|| tablespace.to_owned()),
        compression: (compression == "ENABLED").then(|| kind.to_owned()),
    }
}

impl Oracle {
    /// A query in which `{partition}` and `{position}` stand for the partition's name and number.
    pub(super) fn about_partition(
        &self,
        table: &str,
        partition: &FoundPartition,
        sql: &str,
        types: &[ColumnType],
    ) -> Query {
        let table = stored(table);
        let values = [("table", &*table), ("partition", &partition.name), ("position", &partition.position)];
        self.lookup(sql, &values, types)
    }

    /// The partition that holds the day. None if there is none yet.
    pub(super) fn partition_holding(
        &self,
        session: &mut Session,
        table: &str,
        state: &TableState,
        day: NaiveDate,
    ) -> Result<Option<FoundPartition>> {
        let Some(key) = state.date_key() else { return Ok(None) };
        if !state.lists.is_empty() {
            // The DEFAULT partition is always the last.
            let lists_day = |found: &FoundPartition| {
                keys_of(key, &found.bound)
                    .is_some_and(|keys| keys.is_none_or(|keys| keys.contains(&key.number(day))))
            };
            return Ok(self.partitions(session, table, None)?.into_iter().find(lists_day));
        }
        let ends_later = |found: &FoundPartition| {
            end_of(key, &found.bound).is_some_and(|end| end.is_none_or(|end| end > day))
        };
        let mut partitions = self.partitions(session, table, Some(NEWEST))?;
        if partitions.len() == NEWEST && ends_later(&partitions[0]) {
            partitions = self.partitions(session, table, None)?;
        }
        let Some(next) = partitions.into_iter().find(ends_later) else { return Ok(None) };
        // An interval partition holds one interval, even where those below it are missing.
        let is_of_interval = state.interval.is_some() && state.partition_holding(day).is_none();
        if is_of_interval && end_of(key, &next.bound) != Some(Some(state.period_around(Period::Day, day).end))
        {
            return Ok(None);
        }
        Ok(Some(next))
    }

    pub(super) fn all_ranges(
        &self,
        session: &mut Session,
        table: &str,
        key: &DateKey,
    ) -> Result<Vec<Partition>> {
        let range =
            |found: FoundPartition| Some(Partition { end: end_of(key, &found.bound)?, name: found.name });
        Ok(self.partitions(session, table, None)?.into_iter().filter_map(range).collect())
    }

    /// The table's partitions in order. SQL cannot compare a bound, which is a LONG, so it can only pick the `newest`
    /// by their position.
    fn partitions(
        &self,
        session: &mut Session,
        table: &str,
        newest: Option<usize>,
    ) -> Result<Vec<FoundPartition>> {
        let choice = newest.map_or(Sql::new(), |count| {
            format!(
                " AND p.partition_position > (SELECT MAX(partition_position) - {count} FROM all_tab_partitions \
                 WHERE table_owner = {{owner}} AND table_name = {{table}})"
            )
        });
        let sql = format!(
            "SELECT p.partition_name, p.partition_position, o.data_object_id, p.tablespace_name, p.compression, \
             p.compress_for, p.high_value FROM all_tab_partitions p \
             JOIN all_objects o ON o.owner = p.table_owner AND o.object_name = p.table_name \
             AND o.subobject_name = p.partition_name AND o.object_type = 'TABLE PARTITION' \
             WHERE p.table_owner = {{owner}} AND p.table_name = {{table}}{choice} ORDER BY p.partition_position"
        );
        session.collect(&self.about(table, &sql, &[LongText; 7]), |row| {
            let [name, position, object_id, tablespace, compression, kind, bound] = cells(row)?;
            let segment = segment(&tablespace, &compression, &kind);
            Some(FoundPartition { name, position, segment, bound, object_id })
        })
    }

    pub(super) fn stage_fingerprint(&self, session: &mut Session, stage: &str) -> Result<Option<String>> {
        let sql = "SELECT data_object_id FROM all_objects WHERE owner = {owner} AND object_name = {table} \
                   AND object_type IN ('TABLE', 'TABLE PARTITION') AND data_object_id IS NOT NULL";
        session.texts(&self.about(stage, sql, &[LongText])).map(fingerprint)
    }

    pub(super) fn partition_fingerprint(&self, session: &mut Session, swap: Swap) -> Result<Option<String>> {
        let Some(partition) = self.partition_holding(session, swap.table, swap.state, swap.period.start)?
        else {
            return Ok(None);
        };
        if swap.state.housing.subpartitioned_by.is_none() {
            return Ok(Some(partition.object_id).filter(|id| !id.is_empty()));
        }
        let sql = "SELECT o.data_object_id FROM all_tab_subpartitions s \
                   JOIN all_objects o ON o.owner = s.table_owner AND o.object_name = s.table_name \
                   AND o.subobject_name = s.subpartition_name AND o.object_type = 'TABLE SUBPARTITION' \
                   WHERE s.table_owner = {owner} AND s.table_name = {table} AND s.partition_name = {partition} \
                   AND o.data_object_id IS NOT NULL";
        session.texts(&self.about_partition(swap.table, &partition, sql, &[LongText])).map(fingerprint)
    }
}

/// The data object id of one segment, or a hash of those of several, which the journal has room for.
fn fingerprint(mut ids: Vec<String>) -> Option<String> {
    if ids.len() <= 1 {
        return ids.pop();
    }
    ids.sort();
    Some(blake3::hash(ids.join(",").as_bytes()).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_one_id_or_stands_for_a_set_of_them() {
        let of = |ids: &[&str]| fingerprint(ids.iter().map(|id| id.to_string()).collect());
        assert_eq!([of(&[]), of(&["7"])], [None, Some("7".into())]);
        assert_eq!(of(&["7", "8"]), of(&["8", "7"]));
        assert_ne!(of(&["7", "8"]), of(&["7", "9"]));
    }
}
