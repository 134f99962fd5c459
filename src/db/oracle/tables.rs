//! The DDL of tables and their indexes, and the designs that Oracle cannot hold.

use super::Oracle;
use super::columns::own_type;
use super::sql::{quoted, stored};
use crate::db::{
    Dialect, Fill, Index, IndexPart, Layout, Partition, Role, Segment, Sql, Table, TableDdl, TableState,
};
use crate::model::{Column, ColumnType, Period};

pub const MAX_NAME_BYTES: usize = 128;
/// An index is named after its table, since its name must be unique in the schema.
const MAX_TABLE_BYTES: usize = MAX_NAME_BYTES - "_surrogate_key".len();

/// Gives a clone the defaults of the table's columns, since the manual does not promise that FOR EXCHANGE copies them.
pub(super) fn copy_defaults(clone: &str, state: &TableState) -> Vec<Sql> {
    let defaults = state.columns.iter().filter_map(|column| match &column.fill {
        Fill::Default(value) => {
            Some(format!("ALTER TABLE {clone} MODIFY ({} DEFAULT {value}\n)", quoted(&column.name)))
        }
        _ => None,
    });
    defaults.collect()
}

impl Oracle {
    fn column(&self, column: &Column) -> Sql {
        let kind = own_type(column.kind);
        format!("{} {kind}{}", self.name(&column.name), if column.nullable { "" } else { " NOT NULL" })
    }

    /// The strategy's tablespace, or else that of the segment.
    pub(super) fn tablespace(&self, like: &Segment) -> Sql {
        let name = self.physical.tablespace.as_deref().map(stored).or(like.tablespace.clone());
        name.map_or(Sql::new(), |name| format!(" TABLESPACE {}", quoted(&name)))
    }

    pub(super) fn own_tablespace(&self) -> Sql {
        self.tablespace(&Segment::default())
    }

    /// Where an index of the table is, or else where the table is.
    pub(super) fn index_tablespace(&self, state: &TableState, index: &Index) -> Sql {
        let placed = state.housing.of_index(&index.name).iter().find(|segment| segment.tablespace.is_some());
        self.tablespace(placed.unwrap_or(&state.housing.segment))
    }

    /// The storage clauses for rows that are never updated. The strategy's compression is for a segment that has none.
    pub(super) fn dense_storage(&self, like: &Segment, logging: &str) -> Sql {
        let free = self.physical.pctfree.map_or(Sql::new(), |percent| format!(" PCTFREE {percent}"));
        let kind = like.compression.as_deref().or(self.physical.compressed.then_some("BASIC"));
        format!("{free}{}{logging}{}", self.tablespace(like), kind.map_or(Sql::new(), compression))
    }

    /// A partition starts with 8 MB unless it is told otherwise, and a dimension may have only a few versions.
    pub(super) fn dimension_storage(&self, table: &Table, like: &Segment) -> Sql {
        let extent = if table.layout.is_some() { " STORAGE (INITIAL 64K)" } else { "" };
        format!("{extent}{}", self.tablespace(like))
    }

    pub(super) fn partitioning(&self, table: &Table, Layout { column, period }: &Layout) -> Sql {
        let partitions = Partition::initial(table).into_iter().map(|partition| {
            let bound = partition.end.map_or("MAXVALUE".into(), |end| self.common().start_of(column, end));
            format!("  PARTITION {} VALUES LESS THAN ({bound})", self.name(&partition.name))
        });
        let key = self.name(&column.name);
        let partitions = partitions.collect::<Vec<_>>().join(",\n");
        match table.role {
            Role::Dimension => format!("\nPARTITION BY RANGE ({key}) (\n{partitions}\n) ENABLE ROW MOVEMENT"),
            _ if !has_interval(table) => format!("\nPARTITION BY RANGE ({key}) (\n{partitions}\n)"),
            _ => format!("\nPARTITION BY RANGE ({key}) INTERVAL ({}) (\n{partitions}\n)", interval(*period)),
        }
    }

    pub(super) fn table_statements(&self, table: &Table) -> Vec<Sql> {
        let lines =
            TableDdl::lines(table, |column| self.column(column)).into_iter().chain(self.declared_keys(table));
        let mut statements = vec![format!(
            "CREATE {}TABLE {} (\n  {}\n){}{}",
            if table.role == Role::Input { "GLOBAL TEMPORARY " } else { "" },
            self.table(&table.name),
            lines.collect::<Vec<_>>().join(",\n  "),
            match table.role {
                Role::Input => " ON COMMIT DELETE ROWS".into(),
                role if role.is_published_by_partition() => self.dense_storage(&Segment::default(), ""),
                Role::Dimension => self.dimension_storage(table, &Segment::default()),
                _ => self.own_tablespace(),
            },
            table.layout.as_ref().map_or(Sql::new(), |layout| self.partitioning(table, layout))
        )];
        if table.role == Role::Dimension {
            let by_key = Index { unique: true, ..Index::on("surrogate_key", &table.primary_key) };
            statements.push(self.table_index(table, &by_key));
        }
        statements.extend(table.indexes.iter().map(|index| self.table_index(table, index)));
        if table.layout.is_some() {
            statements.push(self.first_statistics(&table.name));
        }
        statements
    }

    pub(super) fn index_name(&self, table: &str, suffix: &str) -> Sql {
        self.table(&self.stored_index_name(table, suffix))
    }

    pub(super) fn index_key(&self, part: &IndexPart) -> Sql {
        part.expression.clone().unwrap_or_else(|| self.name(&part.column))
    }

    pub(super) fn index_head(&self, name: &str, table: &str, index: &Index) -> Sql {
        let part = |part: &IndexPart| {
            let key = self.index_key(part);
            if part.descending { key + " DESC" } else { key }
        };
        let kind = if index.unique {
            "UNIQUE "
        } else if index.bitmap {
            "BITMAP "
        } else {
            ""
        };
        let parts: Vec<_> = index.parts.iter().map(part).collect();
        format!("CREATE {kind}INDEX {name} ON {} ({}){}", self.table(table), parts.join(", "), index.options)
    }

    /// The index of a temporary table may not name a tablespace.
    pub(super) fn table_index(&self, table: &Table, index: &Index) -> Sql {
        let local = if table.layout.is_some() { " LOCAL" } else { "" };
        format!(
            "{}{local}{}",
            self.index_head(&self.index_name(&table.name, &index.name), &table.name, index),
            if table.role == Role::Input { Sql::new() } else { self.own_tablespace() }
        )
    }

    /// `index` has its name from the dictionary. A local one cannot be rebuilt as a whole, so it is made anew.
    pub(super) fn rebuild_index(&self, table: &str, state: &TableState, index: &Index) -> Vec<Sql> {
        let name = self.table(&index.name);
        if state.partitioning.is_none() || index.global {
            return vec![format!("ALTER INDEX {name} REBUILD")];
        }
        let create =
            format!("{} LOCAL{}", self.index_head(&name, table, index), self.index_tablespace(state, index));
        vec![format!("DROP INDEX {name}"), create]
    }

    pub(super) fn design_obstacles(&self, table: &Table, state: Option<&TableState>) -> Vec<String> {
        let mut obstacles = Vec::new();
        let names = table.column_names().map(|name| (name, MAX_NAME_BYTES));
        for (name, most) in names.chain([(table.name.as_str(), MAX_TABLE_BYTES)]) {
            if name.contains('"') || name.len() > most || stored(name) == "ROWID" {
                obstacles.push(format!(
                    "has the name `{name}`; on Oracle it must have no double quote, at most {most} bytes, and not be ROWID"
                ));
            }
        }
        if table.layout.is_some() && !self.has_partitioning {
            obstacles.push(
                "needs the Partitioning option, which this server lacks; Enterprise Edition and Oracle Free have it"
                    .into(),
            );
        }
        let has_bitmap = |state: &&TableState| state.indexes.iter().any(|index| index.bitmap);
        if self.physical.compressed
            && state.filter(has_bitmap).is_some_and(|state| state.housing.segment.compression.is_none())
        {
            obstacles.push(
                "has bitmap indexes and was made without compression, so it cannot take a compressed partition; turn \
                 `compression` off"
                    .into(),
            );
        }
        obstacles
    }
}

/// The clause for a COMPRESS_FOR of the dictionary.
pub fn compression(kind: &str) -> Sql {
    match kind {
        "ADVANCED" | "OLTP" => " ROW STORE COMPRESS ADVANCED".into(),
        _ if kind.starts_with("QUERY") || kind.starts_with("ARCHIVE") => {
            format!(" COLUMN STORE COMPRESS FOR {kind}")
        }
        _ => " ROW STORE COMPRESS BASIC".into(),
    }
}

/// INTERVAL cannot reach a dimension's 9999-12-31, nor step through the calendar in YYYYMMDD.
pub fn has_interval(table: &Table) -> bool {
    table.role != Role::Dimension
        && table.layout.as_ref().is_some_and(|layout| layout.column.kind != ColumnType::DayNumber)
}

pub fn interval(period: Period) -> &'static str {
    match period {
        Period::Day => "NUMTODSINTERVAL(1, 'DAY')",
        Period::Week => "NUMTODSINTERVAL(7, 'DAY')",
        Period::Month => "NUMTOYMINTERVAL(1, 'MONTH')",
        Period::Quarter => "NUMTOYMINTERVAL(3, 'MONTH')",
        Period::Year => "NUMTOYMINTERVAL(1, 'YEAR')",
    }
}
