//! Reads how a table is partitioned, and adds partitions to it.

use chrono::{Days, NaiveDate};

use super::Oracle;
use super::bounds::{end_of, keys_of};
use super::intervals::interval_of;
use super::segments::segment;
use super::sql::quoted;
use crate::db::state::cells;
use crate::db::{
    DateKey, Dialect, KeyForm, Partition, PartitionMethod, Partitioning, Session, Sql, Table, TableState,
};
use crate::error::Result;
use crate::model::ColumnType::{self, LongText};
use crate::model::{Column, DateRange};

impl Oracle {
    /// Interval partitions are not listed: their bounds follow from the last of the others.
    pub(super) fn read_partitions(
        &self,
        session: &mut Session,
        table: &str,
        state: &mut TableState,
    ) -> Result<()> {
        let sql = "SELECT k.column_name, t.partitioning_type, t.subpartitioning_type, t.interval, t.def_tablespace_name, \
                   t.def_compression, t.def_compress_for, t.def_subpartition_count FROM all_part_tables t \
                   JOIN all_part_key_columns k ON k.owner = t.owner AND k.name = t.table_name AND k.object_type = 'TABLE' \
                   WHERE t.owner = {owner} AND t.table_name = {table} ORDER BY k.column_position";
        let rows = session.collect(&self.about(table, sql, &[LongText; 8]), cells)?;
        let Some([_, shown, subpartitions, step, tablespace, compression, kind, count]) = rows.first() else {
            return Ok(());
        };
        let method = match shown.as_str() {
            "RANGE" => PartitionMethod::Range,
            "LIST" => PartitionMethod::List,
            _ => PartitionMethod::Other,
        };
        let key = rows.iter().map(|row| quoted(&row[0])).collect::<Vec<_>>().join(", ");
        let has_subpartitions = subpartitions != "NONE";
        state.partitioning = Some(Partitioning {
            shown: format!("{shown} ({key})"),
            key: if method == PartitionMethod::Other { None } else { DateKey::parse(&key, state) },
            has_subpartitions,
            far_bounds: Vec::new(),
            can_split: true,
        });
        state.housing.segment = segment(tablespace, compression, kind);
        if state.date_key().is_none() {
            return Ok(());
        }
        if has_subpartitions {
            self.read_template(
                session,
                table,
                subpartitions,
                count.parse().unwrap_or(1),
                &mut state.housing,
            )?;
            if state.housing.subpartitioned_by.is_none() {
                state
                    .exchange_obstacles
                    .push("has subpartitions, and no one stage can take their place".into());
            }
        }
        let sql = "SELECT partition_name, high_value FROM all_tab_partitions \
                   WHERE table_owner = {owner} AND table_name = {table} AND interval = 'NO' ORDER BY partition_position";
        let bounds = session.collect(&self.about(table, sql, &[LongText; 2]), |row| {
            Some((row[0].as_text()?.to_owned(), row[1].as_text()?.to_owned()))
        })?;
        match method {
            PartitionMethod::List => state.set_lists(bounds, keys_of),
            _ => state.set_ranges(bounds, end_of),
        }
        if !step.is_empty() {
            let base = state.partitions.last().and_then(|last| last.end);
            state.interval = state.date_key().zip(base).and_then(|(key, base)| interval_of(step, key, base));
            if state.interval.is_none() {
                state.forget_partitions_unless_by(None);
            }
        }
        Ok(())
    }

    /// What the table's partition key is at the start of a day.
    fn key_literal(&self, state: &TableState, day: NaiveDate) -> Sql {
        let key = state.date_key();
        let found = key.and_then(|key| state.column(&key.column)?.kinds.first().copied());
        match key.filter(|key| key.form != KeyForm::Date) {
            Some(key) => key.number(day).to_string(),
            None => self.common().start_of(&Column::new("", found.unwrap_or(ColumnType::Date)), day),
        }
    }

    /// Names a partition by a value in it, since the server chooses an interval partition's name.
    pub(super) fn partition_for(&self, state: &TableState, period: DateRange) -> Sql {
        format!("PARTITION FOR ({})", self.key_literal(state, period.start))
    }

    pub(super) fn partition_statements(
        &self,
        table: &Table,
        state: &TableState,
        needed: &[NaiveDate],
        ahead: &[NaiveDate],
    ) -> Vec<Sql> {
        let name = self.table(&table.name);
        // The catalogue of a table that is yet to be made has no interval.
        let will_have_interval =
            state.partitions == Partition::initial(table) && super::tables::has_interval(table);
        if let Some(layout) = &table.layout
            && (state.interval.is_some() || will_have_interval)
        {
            // Locking an interval partition creates it, and is safe to repeat.
            let lock = |end: &NaiveDate| {
                let period = state.period_around(layout.period, *end - Days::new(1));
                format!("LOCK TABLE {name} {} IN SHARE MODE WAIT 1", self.partition_for(state, period))
            };
            return needed.iter().map(lock).collect();
        }
        let lists = state.missing_lists(needed).into_iter().map(|(new, day)| {
            format!(
                "ALTER TABLE {name} ADD PARTITION {} VALUES ({})",
                self.name(&new),
                self.key_literal(state, day)
            )
        });
        let mut statements: Vec<_> = lists.collect();
        for (parent, new) in state.missing_partitions(needed, ahead) {
            statements.extend(new.iter().filter_map(|partition| {
                let bound = self.key_literal(state, partition.end?);
                let new = self.name(&partition.name);
                Some(match parent {
                    None => format!("ALTER TABLE {name} ADD PARTITION {new} VALUES LESS THAN ({bound})"),
                    Some(parent) => self.split(&table.name, parent, &bound, partition),
                })
            }));
        }
        statements
    }

    fn split(&self, table: &str, parent: &Partition, bound: &str, lower: &Partition) -> Sql {
        let [parent, lower] = [parent, lower].map(|partition| self.name(&partition.name));
        format!(
            "ALTER TABLE {} SPLIT PARTITION {parent} AT ({bound}) INTO (PARTITION {lower}, PARTITION {parent}) \
             UPDATE INDEXES",
            self.table(table)
        )
    }

    /// A merge has one result, so a bound that the `parts` lack is first made by a split.
    pub(super) fn regrouping_statements(
        &self,
        table: &str,
        state: &TableState,
        parts: &[Partition],
        into: &[Partition],
    ) -> Vec<Sql> {
        let mut statements = Vec::new();
        let mut rest = parts;
        for wanted in into {
            let is_within =
                |part: &&Partition| wanted.end.is_none() || part.end.is_some() && part.end <= wanted.end;
            let mut pieces: Vec<_> = rest.iter().take_while(is_within).collect();
            rest = &rest[pieces.len()..];
            if let (Some(end), Some(parent)) = (wanted.end, rest.first())
                && pieces.last().is_none_or(|last| last.end != wanted.end)
            {
                statements.push(self.split(table, parent, &self.key_literal(state, end), wanted));
                pieces.push(wanted);
            }
            if let [first, .., last] = pieces[..] {
                let [first, last, merged] = [first, last, wanted].map(|partition| self.name(&partition.name));
                statements.push(format!(
                    "ALTER TABLE {} MERGE PARTITIONS {first} TO {last} INTO PARTITION {merged} UPDATE INDEXES",
                    self.table(table)
                ));
            }
        }
        statements
    }
}
