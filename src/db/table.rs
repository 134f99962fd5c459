//! Tables as flatload designs them.

use super::{Sql, same_name};
use crate::model::{Column, Period, Versions};

#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    pub role: Role,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub indexes: Vec<Index>,
    pub references: Vec<Reference>,
    pub layout: Option<Layout>,
    /// The definition to copy. It is present for the twin of a table that flatload did not design.
    pub ddl: Option<TableDdl>,
    /// How a type 2 dimension keeps its versions. None for any other table.
    pub versions: Option<Versions>,
    /// Whether a dimension's closed versions share a few wide partitions, in place of one for each period of its layout.
    pub has_wide_partitions: bool,
    /// Whether a dimension has more to it than flatload would give it. Its rows are then never deleted and put back.
    pub is_adopted: bool,
    /// The columns whose bare name does not give their exact value, each with the expression that does. `{}` stands for
    /// the name.
    pub readings: Vec<(String, &'static str)>,
}

/// The parts of a CREATE TABLE, as the server has them.
#[derive(Clone, Debug, Default)]
pub struct TableDdl {
    /// Each column's name and whole definition. The columns that the server computes are here too.
    pub columns: Vec<(String, Sql)>,
    /// The name of the column that numbers new rows.
    pub counter: Option<String>,
    pub primary_key: Option<Sql>,
    /// The CHECK constraints without their names, which must differ from table to table.
    pub checks: Vec<Sql>,
    pub options: Sql,
}

impl TableDdl {
    /// Leaves out the definition of the column that numbers rows, for a table that only holds copies. That column then
    /// gets a plain type, and needs no index.
    pub fn stop_counting(&mut self) {
        self.columns.retain(|(name, _)| Some(name) != self.counter.as_ref());
    }

    pub fn text(&self) -> Sql {
        let columns = self.columns.iter().map(|(_, definition)| definition);
        columns
            .chain(&self.primary_key)
            .chain(&self.checks)
            .chain([&self.options])
            .cloned()
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The table's column definitions. A column that the server's definition lacks gets the one that `designed` gives.
    pub fn lines(table: &Table, designed: impl Fn(&Column) -> Sql) -> Vec<Sql> {
        let spelled = table.ddl.as_ref().map_or(&[][..], |ddl| &ddl.columns);
        let added = table
            .columns
            .iter()
            .filter(|column| !spelled.iter().any(|(name, _)| same_name(name, &column.name)));
        spelled.iter().map(|(_, definition)| definition.clone()).chain(added.map(designed)).collect()
    }
}

impl Table {
    pub fn new(name: &str, role: Role, columns: Vec<Column>) -> Self {
        Self {
            name: name.to_owned(),
            role,
            columns,
            primary_key: Vec::new(),
            indexes: Vec::new(),
            references: Vec::new(),
            layout: None,
            ddl: None,
            versions: None,
            has_wide_partitions: false,
            is_adopted: false,
            readings: Vec::new(),
        }
    }

    pub fn column(&self, name: &str) -> &Column {
        self.columns.iter().find(|column| column.name == name).expect("callers name the table's own columns")
    }

    /// The column that history grows along, which is the end of a version, or else the date.
    pub fn history_column(&self) -> Option<&Column> {
        let end = self.versions.as_ref().map(|versions| &versions.to);
        end.or(self.layout.as_ref().map(|layout| &layout.column))
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// The exact value of a column, which is `written` so in the statement.
    pub fn reading(&self, column: &str, written: Sql) -> Sql {
        let reading = self.readings.iter().find(|(name, _)| name == column);
        reading.map_or(written.clone(), |(_, reading)| reading.replace("{}", &written))
    }

    /// An unpartitioned twin without secondary indexes.
    pub fn stage(&self, name: &str) -> Table {
        Table { name: name.to_owned(), role: Role::Stage, indexes: Vec::new(), layout: None, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Journal,
    Dimension,
    Fact,
    Aggregate,
    /// An aggregate that is computed from published rows.
    Rollup,
    Stage,
    /// The table of a staging input. Its rows are never committed.
    Input,
}

impl Role {
    /// A rollup counts as an aggregate too.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Aggregate | Self::Rollup)
    }

    pub fn is_published_by_partition(self) -> bool {
        matches!(self, Self::Fact | Self::Aggregate | Self::Rollup)
    }
}

/// Range partitions on a date or timestamp column. A dimension also has one for current versions.
#[derive(Clone, Debug)]
pub struct Layout {
    pub column: Column,
    pub period: Period,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub name: String,
    pub parts: Vec<IndexPart>,
    pub unique: bool,
    pub bitmap: bool,
    /// Whether it spans all partitions. A stage then has no twin of it, and an exchange must update it.
    pub global: bool,
    /// Whether no index of a stage can stand in for it. It is then rebuilt after each exchange.
    pub lacks_twin: bool,
    /// What else a twin must match, in the server's SQL.
    pub options: String,
    /// The whole definition in the server's SQL, where the other fields may not say all.
    pub definition: Option<Sql>,
}

impl Index {
    pub fn on(name: &str, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let parts = columns.into_iter().map(|column| IndexPart::on(column.as_ref())).collect();
        Self { name: name.to_owned(), parts, ..Self::default() }
    }

    /// Whether it is unique and lacks the column. Such an index must take in the column before the table can be
    /// partitioned by it.
    pub fn is_unique_without(&self, column: &str) -> bool {
        self.unique && !self.columns().any(|indexed| same_name(indexed, column))
    }

    /// Joins a catalogue's rows, which have one part each and are sorted by name.
    pub fn from_parts(rows: &[Index]) -> Vec<Index> {
        let indexes = rows.chunk_by(|a, b| a.name == b.name).map(|pieces| Index {
            parts: pieces.iter().flat_map(|piece| piece.parts.clone()).collect(),
            ..pieces[0].clone()
        });
        indexes.collect()
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.column.as_str())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexPart {
    pub column: String,
    pub descending: bool,
    /// The number of leading characters, where only those are indexed.
    pub prefix: Option<i64>,
    /// The expression in the server's SQL, where one is indexed in place of the column.
    pub expression: Option<String>,
}

impl IndexPart {
    pub fn on(column: &str) -> Self {
        Self { column: column.to_owned(), descending: false, prefix: None, expression: None }
    }
}

/// A lookup column and the dimension key that it holds.
#[derive(Clone, Debug)]
pub struct Reference {
    pub column: String,
    pub dimension: String,
    pub key: String,
}
