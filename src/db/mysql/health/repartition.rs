//! The ALTER TABLE that partitions a table by its date.

use crate::db::health::{Repartitioning, Subject};
use crate::db::mysql::{Mysql, Product};
use crate::db::{Dialect, Partition, Session, Sql, same_name};
use crate::error::Result;
use crate::model::ColumnType::{Bigint, LongText};

/// One column or expression of an index.
struct Part {
    index: String,
    is_unique: bool,
    /// A partitioned table can have no FULLTEXT or SPATIAL index.
    can_be_partitioned: bool,
    column: String,
    sql: Sql,
}

impl Mysql {
    pub(super) fn repartition_in_place(
        self,
        session: &mut Session,
        subject: &Subject,
        partitions: &[Partition],
    ) -> Result<Repartitioning> {
        let mut plan = Repartitioning::default();
        let mut clauses = Vec::new();
        let date = self.name(&subject.date.name);
        for parts in self.parts_of_indexes(session, &subject.name)?.chunk_by(|a, b| a.index == b.index) {
            let Part { index, is_unique, can_be_partitioned, .. } = &parts[0];
            let name = self.name(index);
            if !can_be_partitioned {
                clauses.push(format!("DROP KEY {name}"));
                plan.lost_indexes.push(index.clone());
            } else if *is_unique && !parts.iter().any(|part| same_name(&part.column, &subject.date.name)) {
                let key: Sql = parts.iter().map(|part| format!("{}, ", part.sql)).collect();
                clauses.extend(match index.as_str() {
                    "PRIMARY" => vec![format!("DROP PRIMARY KEY, ADD PRIMARY KEY ({key}{date})")],
                    _ => vec![format!("DROP KEY {name}"), format!("ADD UNIQUE KEY {name} ({key}{date})")],
                });
                plan.widened_keys.push(index.clone());
            }
        }
        // A TIMESTAMP with decimals would need FLOOR, which never prunes.
        let found = subject.state.column(&subject.date.name).filter(|found| found.room.moments.is_some());
        let instants = found.filter(|found| found.room.decimals == Some(0));
        let mut definitions = subject.state.ddl.iter().flat_map(|ddl| &ddl.columns);
        if instants.is_none()
            && let Some(found) = found
            && let Some((name, definition)) = definitions.find(|(name, _)| *name == found.name)
        {
            let [old, new] = ["timestamp", "datetime"].map(|kind| format!("{} {kind}", self.name(name)));
            clauses.push(format!("MODIFY {}", definition.replacen(&old, &new, 1)));
            plan.makes_times_local = true;
        }
        let partitioning = self.partition_by(&subject.date, instants, partitions);
        // One statement copies the table once, but OceanBase takes only one such change at a time.
        clauses.push(if self.can().has_innodb {
            format!("ENGINE=InnoDB\n{partitioning}")
        } else {
            partitioning
        });
        let changes = if self.can().has_innodb { vec![clauses.join(", ")] } else { clauses };
        plan.sql = changes
            .iter()
            .map(|change| format!("ALTER TABLE {} {change}", self.table(&subject.name)))
            .collect();
        Ok(plan)
    }

    fn parts_of_indexes(self, session: &mut Session, table: &str) -> Result<Vec<Part>> {
        let expression = if self.product == Product::Mysql { "EXPRESSION" } else { "NULL" };
        let query = self.about(
            table,
            &format!("INDEX_NAME, NON_UNIQUE, INDEX_TYPE, COLUMN_NAME, SUB_PART, COLLATION, {expression}"),
            "STATISTICS",
            "ORDER BY INDEX_NAME, SEQ_IN_INDEX",
            &[LongText, Bigint, LongText, LongText, Bigint, LongText, LongText],
        );
        session.collect(&query, |row| {
            let column = row[3].as_text().unwrap_or_default();
            // The catalogue shows an expression with a backslash before each quote.
            let key = row[6].as_text().map_or_else(
                || self.name(column),
                |expression| format!("({})", expression.replace("\\'", "'")),
            );
            let prefix = row[4].as_int().map_or(Sql::new(), |length| format!("({length})"));
            Some(Part {
                index: row[0].as_text()?.to_owned(),
                is_unique: row[1].as_int()? == 0,
                can_be_partitioned: !matches!(row[2].as_text()?, "FULLTEXT" | "SPATIAL"),
                column: column.to_owned(),
                sql: format!("{key}{prefix}{}", if row[5].as_text() == Some("D") { " DESC" } else { "" }),
            })
        })
    }
}
