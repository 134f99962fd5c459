//! The DDL of a stage that is housed like its partition, and the DML that does the work of a refused exchange.

use super::Oracle;
use super::indexes::options_under;
use super::tables::{compression, copy_defaults};
use crate::db::{Dialect, Housing, Index, Segment, Sql, Swap};

/// The name of the stage's partition for the subpartition with this number.
fn part_name(number: usize) -> Sql {
    format!("\"P{number}\"")
}

/// The segments that hold the rows.
fn row_segments(housing: &Housing) -> Vec<&Segment> {
    if housing.subpartitions.is_empty() {
        return vec![&housing.segment];
    }
    housing.subpartitions.iter().map(|subpartition| &subpartition.segment).collect()
}

impl Oracle {
    fn stage_logging(&self) -> &'static str {
        if self.physical.nologging { " NOLOGGING" } else { "" }
    }

    /// The segment is made at once, so that an empty day is exchanged like any other.
    pub(super) fn stage_statements(&self, swap: Swap) -> Vec<Sql> {
        let stage = self.table(swap.stage);
        let create = format!(
            "CREATE TABLE {stage} SEGMENT CREATION IMMEDIATE{}{} FOR EXCHANGE WITH TABLE {}",
            self.dense_storage(&swap.state.housing.segment, self.stage_logging()),
            self.stage_partitions(&swap.state.housing),
            self.table(swap.table)
        );
        std::iter::once(create).chain(copy_defaults(&stage, swap.state)).collect()
    }

    /// The clause that gives a stage one partition for each subpartition.
    fn stage_partitions(&self, housing: &Housing) -> Sql {
        let Some(method) = &housing.subpartitioned_by else { return Sql::new() };
        let lines = (1..).zip(&housing.subpartitions).map(|(number, subpartition)| {
            let values = match method.split(' ').next() {
                Some("LIST") => format!(" VALUES ({})", subpartition.bound),
                Some("RANGE") => format!(" VALUES LESS THAN ({})", subpartition.bound),
                _ => Sql::new(),
            };
            let compression = match &subpartition.segment.compression {
                Some(kind) => compression(kind),
                None if housing.segment.compression.is_some() && !self.physical.compressed => {
                    " NOCOMPRESS".into()
                }
                None => Sql::new(),
            };
            format!(
                "  PARTITION {}{values}{}{compression}",
                part_name(number),
                self.tablespace(&subpartition.segment)
            )
        });
        format!("\nPARTITION BY {method} (\n{}\n)", lines.collect::<Vec<_>>().join(",\n"))
    }

    /// Compresses a filled stage like its partition, where filling it has not. All but advanced compression takes a
    /// direct-path write. A move is one, and keeps the segment's attributes.
    pub(super) fn stage_compression(&self, swap: Swap) -> Vec<Sql> {
        if self.lands_rows() {
            return Vec::new();
        }
        let housing = &swap.state.housing;
        let mut statements = Vec::new();
        for (number, segment) in (1..).zip(row_segments(housing)) {
            if matches!(segment.compression.as_deref(), None | Some("ADVANCED" | "OLTP")) {
                continue;
            }
            let part = match housing.subpartitioned_by {
                Some(_) => format!(" PARTITION {}", part_name(number)),
                None => Sql::new(),
            };
            statements.push(format!("ALTER TABLE {} MOVE{part}", self.table(swap.stage)));
        }
        statements
    }

    /// Makes a twin of each local index. Where one can have none, all are rebuilt after the exchange, and only the
    /// unique ones are made here, to prove the rows before the commit.
    pub(super) fn stage_indexes(&self, swap: Swap) -> Vec<Sql> {
        let is_twinned = |index: &&Index| !index.global && (index.unique || swap.state.twins_all_indexes());
        let mut statements = Vec::new();
        for (number, index) in (1..).zip(swap.state.indexes.iter().filter(is_twinned)) {
            let name = self.index_name(swap.stage, &format!("ix{number}"));
            let create = self.twin_of_index(&name, swap, index);
            match self.physical.parallel {
                1 => statements.push(create),
                // An index keeps the degree that it was built with, and queries would then use it.
                degree => statements.extend([
                    format!("{create} PARALLEL {degree}"),
                    format!("ALTER INDEX {name} NOPARALLEL"),
                ]),
            }
        }
        statements
    }

    fn twin_of_index(&self, name: &str, swap: Swap, index: &Index) -> Sql {
        let housing = &swap.state.housing;
        let segments = housing.of_index(&index.name);
        let mut twin = index.clone();
        if let Some(compression) = segments.first().and_then(|first| first.compression.as_ref()) {
            twin.options = options_under(index, compression);
        }
        // A local index without a tablespace of its own goes where its rows are.
        let places = row_segments(housing).into_iter().enumerate().map(|(position, rows)| {
            let placed =
                segments.get(position).or(segments.first()).filter(|segment| segment.tablespace.is_some());
            self.tablespace(placed.unwrap_or(rows))
        });
        let places: Vec<_> = places.collect();
        let place = if housing.subpartitioned_by.is_none() {
            places.concat()
        } else if places.iter().all(|place| *place == places[0]) {
            format!(" LOCAL{}", places[0])
        } else {
            let parts =
                (1..).zip(&places).map(|(number, place)| format!("PARTITION {}{place}", part_name(number)));
            format!(" LOCAL ({})", parts.collect::<Vec<_>>().join(", "))
        };
        format!("{}{place}{}", self.index_head(name, swap.stage, &twin), self.stage_logging())
    }

    fn copied_columns(&self, swap: Swap) -> Sql {
        self.common().names(swap.state.stored_columns().map(|column| &column.name))
    }

    /// Moves the partition's rows into `keeper`, or deletes them.
    pub(super) fn emptying(&self, swap: Swap, keeper: Option<&str>) -> Vec<Sql> {
        let columns = self.copied_columns(swap);
        let partition = self.partition(swap.table, swap.state, swap.period);
        let mut statements = self.exclude_writers(swap.table);
        statements.extend(keeper.map(|keeper| {
            format!("INSERT INTO {} ({columns}) SELECT {columns} FROM {partition}", self.table(keeper))
        }));
        statements.push(format!("DELETE FROM {partition}"));
        statements
    }

    /// The table for a partition's former rows is a plain one, since the server may have refused FOR EXCHANGE too.
    pub(super) fn create_former(&self, swap: Swap, former: &str) -> Sql {
        format!(
            "CREATE TABLE {}{} AS SELECT {} FROM {} WHERE 1 = 0",
            self.table(former),
            self.tablespace(&swap.state.housing.segment),
            self.copied_columns(swap),
            self.table(swap.table)
        )
    }

    /// Replaces the partition's rows with the stage's, and saves them in `former` if that is given.
    pub(super) fn copy_into_partition(&self, swap: Swap, former: Option<&str>) -> Vec<Sql> {
        let columns = self.copied_columns(swap);
        let mut statements = self.emptying(swap, former);
        statements.push(format!(
            "INSERT INTO {} ({columns}) SELECT {columns} FROM {}",
            self.table(swap.table),
            self.table(swap.stage)
        ));
        statements
    }
}

#[cfg(test)]
mod tests;
