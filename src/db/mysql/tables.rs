//! The DDL of tables, their columns and their indexes.

use super::{Mysql, Product, row_key};
use crate::db::{
    DateKey, Dialect, FoundColumn, Index, IndexPart, KeyForm, Partition, Partitioning, Role, Sql, Table,
    TableDdl, TableState,
};
use crate::model::{Column, ColumnType};

pub fn type_name(kind: ColumnType) -> Sql {
    match kind {
        ColumnType::Timestamp => "DATETIME(6)".into(),
        ColumnType::LongText => "LONGTEXT".into(),
        ColumnType::DayNumber => "INT".into(),
        other => other.to_string().to_uppercase(),
    }
}

impl Mysql {
    /// The only collations that tell case, accents and trailing spaces apart, or else the nearest to those.
    pub(super) fn collation(self) -> &'static str {
        match self.product {
            Product::Mysql => "utf8mb4_0900_bin",
            Product::Mariadb => "utf8mb4_nopad_bin",
            Product::OceanBase | Product::Unknown => "utf8mb4_bin",
        }
    }

    pub(super) fn column(self, column: &Column) -> Sql {
        let kind = type_name(column.kind);
        format!("{} {kind}{}", self.name(&column.name), if column.nullable { "" } else { " NOT NULL" })
    }

    fn index(self, index: &Index) -> Sql {
        if let Some(definition) = &index.definition {
            return definition.clone();
        }
        let part = |part: &IndexPart| {
            let prefix = part.prefix.map_or(Sql::new(), |length| format!("({length})"));
            format!("{}{prefix}{}", self.name(&part.column), if part.descending { " DESC" } else { "" })
        };
        let parts: Vec<_> = index.parts.iter().map(part).collect();
        format!(
            "{}KEY {} ({})",
            if index.unique { "UNIQUE " } else { "" },
            self.name(&index.name),
            parts.join(", ")
        )
    }

    /// `instants` is the date as the table has it, if that is a TIMESTAMP, which RANGE COLUMNS does not take.
    pub(super) fn partition_by(
        self,
        date: &Column,
        instants: Option<&FoundColumn>,
        partitions: &[Partition],
    ) -> Sql {
        let name = self.name(&date.name);
        let mut ranges = Partitioning::by_ranges_of(date);
        if instants.is_some() {
            ranges.key = Some(DateKey::of(&date.name, KeyForm::UnixTime));
        }
        let key = match instants.map(|found| found.room.decimals) {
            None => format!("COLUMNS ({name})"),
            Some(Some(0)) => format!("(UNIX_TIMESTAMP({name}))"),
            Some(_) => format!("(FLOOR(UNIX_TIMESTAMP({name})))"),
        };
        format!("PARTITION BY RANGE {key} {}", self.partition_list(&ranges, partitions))
    }

    pub(super) fn alter(self, table: &str, clauses: Vec<Sql>) -> Vec<Sql> {
        let alter = format!("ALTER TABLE {} {}", self.table(table), clauses.join(", "));
        if clauses.is_empty() { Vec::new() } else { vec![alter] }
    }

    pub(super) fn add_indexes<'a>(
        self,
        table: &str,
        indexes: impl IntoIterator<Item = &'a Index>,
    ) -> Vec<Sql> {
        self.alter(table, indexes.into_iter().map(|index| format!("ADD {}", self.index(index))).collect())
    }

    pub(super) fn own_options(self) -> Sql {
        let engine = if self.can().has_innodb { "ENGINE=InnoDB ROW_FORMAT=DYNAMIC " } else { "" };
        format!("{engine}CHARSET=utf8mb4 COLLATE={}", self.collation())
    }

    /// The row key of a new table, which is empty unless the table has no key and the server wants one.
    pub(super) fn new_row_key(self, table: &Table) -> Vec<String> {
        if !table.primary_key.is_empty() || !self.key_demand.is_made() {
            return Vec::new();
        }
        row_key::columns(table.layout.as_ref().map(|layout| &layout.column))
    }

    /// Partitioned tables cannot have foreign keys, so references are left out.
    pub(super) fn table_statement(self, table: &Table, row_key: &[String]) -> Sql {
        let mut lines = TableDdl::lines(table, |column| self.column(column));
        let options = self.own_options();
        let TableDdl { primary_key, checks, options, .. } =
            table.ddl.clone().unwrap_or(TableDdl { options, ..TableDdl::default() });
        if !table.primary_key.is_empty() {
            lines.push(
                primary_key.unwrap_or(format!("PRIMARY KEY ({})", self.common().names(&table.primary_key))),
            );
        } else if !row_key.is_empty() {
            self.add_row_key(&mut lines, row_key);
        }
        lines.extend(table.indexes.iter().map(|index| self.index(index)).chain(checks));
        let mut sql =
            format!("CREATE TABLE {} (\n  {}\n) {options}", self.table(&table.name), lines.join(",\n  "));
        sql += match table.role {
            _ if !self.can().has_innodb => "",
            Role::Stage => " STATS_AUTO_RECALC=0",
            // ANALYZE would commit. These statistics follow the rows as they come.
            Role::Input => " STATS_PERSISTENT=0",
            _ => "",
        };
        if let Some(layout) = &table.layout {
            sql += &format!("\n{}", self.partition_by(&layout.column, None, &Partition::initial(table)));
        }
        sql
    }
}

/// Whether the index is the one that an AUTO_INCREMENT column needs. Such a column must start an index from the moment
/// that its table is made.
pub fn serves_counter(state: &TableState, index: &Index) -> bool {
    let counter =
        state.counter().map(|counter| &counter.name).filter(|name| state.primary_key.first() != Some(name));
    counter.is_some_and(|name| index.columns().next() == Some(name))
}
