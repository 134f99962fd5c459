//! The tablespaces, the compression and the subpartitions that a partition has, or that a new one will get.

use super::Oracle;
use super::constraints::column_list;
use super::segments::{FoundPartition, segment};
use crate::db::state::cells;
use crate::db::{Housing, Segment, Session, Subpartition, Swap};
use crate::error::Result;
use crate::model::ColumnType::LongText;

impl Oracle {
    /// Reads the subpartitions that the server gives a partition which it adds. They are the template's, or else
    /// `count` subpartitions by hash, or else one for all rows. `method` is the table's SUBPARTITIONING_TYPE.
    pub(super) fn read_template(
        &self,
        session: &mut Session,
        table: &str,
        method: &str,
        count: usize,
        housing: &mut Housing,
    ) -> Result<()> {
        let sql = "SELECT column_name FROM all_subpart_key_columns \
                   WHERE owner = {owner} AND name = {table} AND object_type = 'TABLE' ORDER BY column_position";
        let key = session.texts(&self.about(table, sql, &[LongText]))?;
        let bounds = match method {
            "HASH" => vec![String::new(); count.max(1)],
            "LIST" => vec!["DEFAULT".into()],
            "RANGE" => vec![vec!["MAXVALUE"; key.len()].join(", ")],
            _ => return Ok(()),
        };
        housing.subpartitioned_by = Some(format!("{method} ({})", column_list(&key)));
        let sql = "SELECT tablespace_name, high_bound FROM all_subpartition_templates \
                   WHERE user_name = {owner} AND table_name = {table} ORDER BY subpartition_position";
        let mut template: Vec<[String; 2]> =
            session.collect(&self.about(table, sql, &[LongText; 2]), cells)?;
        if template.is_empty() {
            template.extend(bounds.into_iter().map(|bound| [String::new(), bound]));
        }
        for [tablespace, bound] in template {
            let mut segment = housing.segment.clone();
            if !tablespace.is_empty() {
                segment.tablespace = Some(tablespace);
            }
            housing.subpartitions.push(Subpartition { name: String::new(), bound, segment });
        }
        Ok(())
    }

    /// A partition that is split gives its housing to both halves, so the one that holds the days now is the model.
    pub(super) fn housing_of(&self, session: &mut Session, swap: Swap) -> Result<Option<Housing>> {
        let Some(partition) = self.partition_holding(session, swap.table, swap.state, swap.period.start)?
        else {
            return Ok(None);
        };
        Ok(Some(Housing {
            subpartitioned_by: swap.state.housing.subpartitioned_by.clone(),
            subpartitions: self.subpartitions(session, swap, &partition)?,
            indexes: self.index_segments(session, swap, &partition)?,
            segment: partition.segment,
        }))
    }

    pub(super) fn subpartitions(
        &self,
        session: &mut Session,
        swap: Swap,
        partition: &FoundPartition,
    ) -> Result<Vec<Subpartition>> {
        if swap.state.housing.subpartitioned_by.is_none() {
            return Ok(Vec::new());
        }
        let sql = "SELECT subpartition_name, tablespace_name, compression, compress_for, high_value \
                   FROM all_tab_subpartitions WHERE table_owner = {owner} AND table_name = {table} \
                   AND partition_name = {partition} ORDER BY subpartition_position";
        session.collect(&self.about_partition(swap.table, partition, sql, &[LongText; 5]), |row| {
            let [name, tablespace, compression, kind, bound] = cells(row)?;
            Some(Subpartition { name, bound, segment: segment(&tablespace, &compression, &kind) })
        })
    }

    /// A local index's partition has the position of the table's, but may have another name.
    fn index_segments(
        &self,
        session: &mut Session,
        swap: Swap,
        partition: &FoundPartition,
    ) -> Result<Vec<(String, Vec<Segment>)>> {
        if swap.state.indexes.iter().all(|index| index.global) {
            return Ok(Vec::new());
        }
        let (view, order) = match swap.state.housing.subpartitioned_by {
            Some(_) => ("all_ind_subpartitions", ", p.subpartition_position"),
            None => ("all_ind_partitions", ""),
        };
        let sql = format!(
            "SELECT p.index_name, p.tablespace_name, p.compression FROM all_indexes i \
             JOIN {view} p ON p.index_owner = i.owner AND p.index_name = i.index_name \
             WHERE i.table_owner = {{owner}} AND i.table_name = {{table}} \
             AND p.partition_position = TO_NUMBER({{position}}) ORDER BY p.index_name{order}"
        );
        let query = self.about_partition(swap.table, partition, &sql, &[LongText; 3]);
        let rows: Vec<[String; 3]> = session.collect(&query, cells)?;
        let segment = |[_, tablespace, compression]: &[String; 3]| Segment {
            compression: Some(compression.clone()),
            ..segment(tablespace, "", "")
        };
        let indexes = rows.chunk_by(|a, b| a[0] == b[0]);
        Ok(indexes.map(|rows| (rows[0][0].clone(), rows.iter().map(segment).collect())).collect())
    }
}
