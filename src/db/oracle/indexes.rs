//! A table's indexes as the dictionary shows them, and their repair after an exchange that came without them.

use super::Oracle;
use super::segments::segment;
use super::sql::quoted;
use crate::db::state::cells;
use crate::db::{Dialect, Index, IndexPart, Session, Sql, Subpartition, Swap, TableState};
use crate::error::Result;
use crate::model::ColumnType::LongText;

/// A row for each column of each index.
const INDEXES: &str = "SELECT i.index_name, i.index_type, i.uniqueness, i.compression, i.prefix_length, i.join_index, \
    p.locality, NVL(p.def_tablespace_name, i.tablespace_name), c.column_name, c.descend, e.column_expression \
    FROM all_indexes i \
    JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name \
    LEFT JOIN all_ind_expressions e ON e.index_owner = c.index_owner AND e.index_name = c.index_name \
    AND e.column_position = c.column_position \
    LEFT JOIN all_part_indexes p ON p.owner = i.owner AND p.index_name = i.index_name \
    WHERE i.table_owner = {owner} AND i.table_name = {table} ORDER BY i.index_name, c.column_position";
type Row = [String; 11];

const REVERSE: &str = " REVERSE";

/// The index's options, for a partition whose COMPRESSION may differ from the index's own.
pub fn options_under(index: &Index, compression: &str) -> Sql {
    let reverse = if index.options.ends_with(REVERSE) { REVERSE } else { "" };
    match compression {
        "DISABLED" => reverse.into(),
        "ADVANCED LOW" | "ADVANCED HIGH" => format!(" COMPRESS {compression}{reverse}"),
        _ => index.options.clone(),
    }
}

fn part_of_index(row: &Row, state: &TableState) -> Index {
    let [name, kind, uniqueness, compression, prefix, is_join, locality, _, column, order, expression] = row;
    // The server refuses the expression of a user's virtual column, and wants its name.
    let is_hidden = !state.columns.iter().any(|found| found.name == *column);
    let part = IndexPart {
        descending: order == "DESC",
        expression: (is_hidden && !expression.is_empty()).then(|| expression.clone()),
        ..IndexPart::on(column)
    };
    let mut options = match compression.as_str() {
        "ENABLED" if !prefix.is_empty() => format!(" COMPRESS {prefix}"),
        "ADVANCED LOW" | "ADVANCED HIGH" => format!(" COMPRESS {compression}"),
        _ => Sql::new(),
    };
    if kind.ends_with("/REV") {
        options += REVERSE;
    }
    Index {
        name: name.clone(),
        parts: vec![part],
        unique: uniqueness == "UNIQUE",
        bitmap: kind.contains("BITMAP"),
        // An unpartitioned table has no history for its indexes to span.
        global: state.partitioning.is_some() && locality != "LOCAL",
        lacks_twin: is_join == "YES" || kind.contains("DOMAIN"),
        options,
        definition: None,
    }
}

impl Oracle {
    /// The state's columns and partitioning must have been read already.
    pub(super) fn read_indexes(
        &self,
        session: &mut Session,
        table: &str,
        state: &mut TableState,
    ) -> Result<()> {
        let mut rows: Vec<Row> = session.collect(&self.about(table, INDEXES, &[LongText; 11]), cells)?;
        let parts: Vec<_> = rows.iter().map(|row| part_of_index(row, state)).collect();
        state.indexes = Index::from_parts(&parts);
        rows.dedup_by(|a, b| a[0] == b[0]);
        state.housing.indexes =
            rows.iter().map(|row| (row[0].clone(), vec![segment(&row[7], "", "")])).collect();
        Ok(())
    }

    /// Rebuilds the indexes of the swap's partition that an exchange has left unusable. Only this partition is read.
    /// Each statement skips what is usable, and so is safe to repeat.
    pub(super) fn index_repairs(&self, session: &mut Session, swap: Swap) -> Result<Vec<Sql>> {
        if swap.state.indexes.iter().all(|index| index.global) {
            return Ok(Vec::new());
        }
        let Some(partition) = self.partition_holding(session, swap.table, swap.state, swap.period.start)?
        else {
            return Ok(Vec::new());
        };
        let subpartitions = self.subpartitions(session, swap, &partition)?;
        let mut statements = self.rebuild_unusable(swap, &subpartitions);
        if swap.state.indexes.iter().any(|index| index.lacks_twin && !index.bitmap) {
            // REBUILD UNUSABLE LOCAL INDEXES leaves a domain index out.
            let sql = "SELECT p.index_owner, p.index_name, p.partition_name FROM all_indexes i \
                       JOIN all_ind_partitions p ON p.index_owner = i.owner AND p.index_name = i.index_name \
                       WHERE i.table_owner = {owner} AND i.table_name = {table} AND i.index_type LIKE '%DOMAIN' \
                       AND p.partition_position = TO_NUMBER({position}) AND p.status = 'UNUSABLE'";
            let query = self.about_partition(swap.table, &partition, sql, &[LongText; 3]);
            statements.extend(session.collect(&query, |row| {
                let [owner, index, partition] = cells(row)?.map(|name| quoted(&name));
                Some(format!("ALTER INDEX {owner}.{index} REBUILD PARTITION {partition}"))
            })?);
        }
        Ok(statements)
    }

    /// What `index_repairs` is expected to give. Only the dictionary has the names of a domain index's partitions, and
    /// those of subpartitions unless the state has the partition's own housing.
    pub(super) fn expected_index_repairs(&self, swap: Swap) -> Vec<Sql> {
        if swap.state.indexes.iter().all(|index| index.global) {
            return Vec::new();
        }
        let subpartitions = &swap.state.housing.subpartitions;
        let are_named = subpartitions.iter().all(|subpartition| !subpartition.name.is_empty());
        self.rebuild_unusable(swap, if are_named { subpartitions } else { &[] })
    }

    /// Rebuilds the local indexes of each of the subpartitions, or of the whole partition if there are none.
    fn rebuild_unusable(&self, swap: Swap, subpartitions: &[Subpartition]) -> Vec<Sql> {
        let mut parts: Vec<_> = subpartitions
            .iter()
            .map(|subpartition| format!("SUBPARTITION {}", quoted(&subpartition.name)))
            .collect();
        if parts.is_empty() {
            parts.push(self.partition_for(swap.state, swap.period));
        }
        let table = self.table(swap.table);
        parts
            .iter()
            .map(|part| format!("ALTER TABLE {table} MODIFY {part} REBUILD UNUSABLE LOCAL INDEXES"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::FoundColumn;

    fn index(row: &str) -> Index {
        let columns = vec![FoundColumn { name: "TOTAL".into(), ..FoundColumn::default() }];
        let row = Row::try_from(Vec::from_iter(row.split('|').map(String::from))).unwrap();
        part_of_index(&row, &TableState { columns, ..TableState::default() })
    }

    #[test]
    fn a_virtual_column_is_indexed_by_its_name() {
        let on =
            |column| index(&format!("I|FUNCTION-BASED NORMAL||||NO|LOCAL||{column}|ASC|A*B")).parts.remove(0);
        assert_eq!([on("TOTAL").expression, on("SYS_NC00007$").expression], [None, Some("A*B".into())]);
    }

    #[test]
    fn join_and_domain_indexes_lack_a_twin() {
        let rows = [
            "I|BITMAP||||YES|LOCAL||CITY||",
            "I|DOMAIN||||NO|LOCAL||TOTAL||",
            "I|BITMAP||||NO|LOCAL||TOTAL||",
        ];
        assert_eq!(rows.map(|row| index(row).lacks_twin), [true, true, false]);
    }

    #[test]
    fn a_partition_decides_its_own_compression() {
        let index = index("I|NORMAL/REV||ENABLED|1|NO|LOCAL||TOTAL||");
        assert_eq!(
            ["ENABLED", "DISABLED"].map(|compression| options_under(&index, compression)),
            [" COMPRESS 1 REVERSE", " REVERSE"]
        );
    }
}
