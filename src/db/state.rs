//! What the server's catalogue says of a table.

use super::{
    Constraint, Housing, Index, Interval, Listed, Partition, Partitioning, Role, Sql, Table, TableDdl,
};
use crate::model::{Column, ColumnLimits, ColumnType, DateRange, Value, Versions};

#[derive(Clone, Debug, Default)]
pub struct TableState {
    pub columns: Vec<FoundColumn>,
    pub primary_key: Vec<String>,
    /// The columns of the primary key that flatload has given a table without one, because the server demands it. Its
    /// hidden column is not among the `columns`, and `primary_key` is then empty.
    pub row_key: Vec<String>,
    /// Whether the server would fail a load because the table has no primary key.
    pub lacks_key: bool,
    /// The secondary indexes that a stage must have as well.
    pub indexes: Vec<Index>,
    /// How the table is partitioned. None for a table without partitions.
    pub partitioning: Option<Partitioning>,
    /// The partitions of a table that is partitioned by ranges of days, in order, without those that `interval` has
    /// made. A server may list only the ones that were `Expected`.
    pub partitions: Vec<Partition>,
    /// The partitions of a table that is partitioned by lists of days, months or years.
    pub lists: Vec<Listed>,
    /// The width of the further partitions that the server makes by itself, if it makes any.
    pub interval: Option<Interval>,
    /// The tablespace, the compression and the subpartitions that a new partition gets.
    pub housing: Housing,
    /// The table's constraints, other than NOT NULL. The list is empty on a server whose `ddl` has all that a stage
    /// needs.
    pub constraints: Vec<Constraint>,
    pub statistics: Statistics,
    pub is_view: bool,
    /// The table's definition in the server's words. It is present if flatload's own DDL would not make an identical
    /// table.
    pub ddl: Option<TableDdl>,
    /// Why no stage can be exchanged with a partition, or should be. Each reads on from the table's name.
    pub exchange_obstacles: Vec<String>,
    /// Whether it may have triggers that the account cannot see.
    pub hides_triggers: bool,
    /// Why the table cannot be loaded at all. Each reads on from the table's name, and ends with the remedy.
    pub load_obstacles: Vec<String>,
    /// The number that its counter would give next, where the server tells.
    pub next_number: Option<i64>,
    /// The sequence that its counter draws from, on a server where an inserted number does not move the counter.
    pub counter_sequence: Option<String>,
    /// A hash of its definition, where the catalogue cannot show every obstacle and only a trial can.
    pub design: Option<String>,
}

/// What a load may do about a table's statistics.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Statistics {
    #[default]
    Free,
    /// The statistics of the whole table would be gathered from all its rows, because of these settings.
    NotIncremental(Vec<String>),
    Locked,
}

#[derive(Clone, Debug, Default)]
pub struct FoundColumn {
    pub name: String,
    /// Its type as the server spells it.
    pub stored: String,
    /// The types that a warehouse file may declare it as, the likeliest first. The list is empty for a type such as
    /// BLOB.
    pub kinds: Vec<ColumnType>,
    /// Those of the `kinds` for which flatload's own DDL gives just this type.
    pub own_kinds: Vec<ColumnType>,
    /// Whether it is a number of no stated size, which any type of number fits.
    pub is_any_number: bool,
    /// Whether it has a character set of its own, with letters that a literal in a statement may lose.
    pub is_national: bool,
    /// The limits on its values, where they are narrower than those of its declared type.
    pub room: ColumnLimits,
    pub nullable: bool,
    pub fill: Fill,
    /// Its default in plain form, if that is one constant.
    pub constant: Option<String>,
    /// Its collation, unless that tells all texts apart and holds all of Unicode.
    pub collation: Option<String>,
    /// The expression that gives its exact value, as in `Table::readings`.
    pub reading: Option<&'static str>,
}

/// What a column gets when an INSERT leaves it out.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fill {
    #[default]
    Nothing,
    Default(Sql),
    /// The table's own next number: AUTO_INCREMENT, or an identity.
    Counter,
    /// It is computed from the row by this expression, and no statement may set it.
    Generated(Sql),
}

pub fn same_name(a: &str, b: &str) -> bool {
    a.to_uppercase() == b.to_uppercase()
}

/// The plain form of a number or a text that is written as SQL. None for any other expression.
pub(super) fn plain_constant(sql: &str) -> Option<String> {
    match sql.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(text) if text.replace("''", "").contains(['\'', '\\']) => None,
        Some(text) => Some(text.replace("''", "'")),
        None => sql.parse::<f64>().is_ok().then(|| sql.to_owned()),
    }
}

/// Reads a row of the catalogue as texts, with NULL as the empty one.
pub(super) fn cells<const N: usize>(row: &[Value]) -> Option<[String; N]> {
    Some(row.first_chunk()?.map(|value| value.as_text().unwrap_or_default().to_owned()))
}

impl FoundColumn {
    /// The value that every row gets when an INSERT leaves the column out. None if that value varies from row to row,
    /// or if the server cannot compare it exactly.
    pub fn blank(&self) -> Option<Value<'_>> {
        if self.fill == Fill::Nothing {
            return Some(Value::Null);
        }
        let kind =
            self.kinds.first().filter(|kind| !matches!(kind, ColumnType::Double | ColumnType::LongText))?;
        Value::from_plain(self.constant.as_deref()?, *kind)
    }

    pub fn takes(&self, kind: ColumnType) -> bool {
        let is_number = kind.is_exact_number()
            || matches!(kind, ColumnType::Double | ColumnType::Bool | ColumnType::DayNumber);
        self.kinds.contains(&kind) || self.is_any_number && is_number
    }

    pub fn exact_value(&self, quoted_name: &str) -> Sql {
        self.reading.unwrap_or("{}").replace("{}", quoted_name)
    }

    pub fn is_whole_number(&self) -> bool {
        let is_whole = |kind: &_| {
            matches!(kind, ColumnType::Int | ColumnType::Bigint | ColumnType::Decimal { scale: 0, .. })
        };
        self.is_any_number || self.kinds.iter().any(is_whole)
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.fill, Fill::Generated(_))
    }

    /// Whether an INSERT must name it.
    pub fn needs_value(&self) -> bool {
        !self.nullable && self.fill == Fill::Nothing
    }
}

impl TableState {
    /// The state right after the table is created.
    pub fn new(table: &Table) -> Self {
        let found = |column: &Column| FoundColumn {
            name: column.name.clone(),
            stored: column.kind.to_string(),
            kinds: vec![column.kind],
            own_kinds: vec![column.kind],
            nullable: column.nullable,
            ..FoundColumn::default()
        };
        Self {
            columns: table.columns.iter().map(found).collect(),
            primary_key: table.primary_key.clone(),
            indexes: table.indexes.clone(),
            partitions: table.layout.iter().flat_map(|_| Partition::initial(table)).collect(),
            partitioning: table.layout.as_ref().map(|layout| Partitioning::by_ranges_of(&layout.column)),
            ..Self::default()
        }
    }

    pub fn column(&self, name: &str) -> Option<&FoundColumn> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    /// The days that the column can hold. A server may refuse to compare it with any other.
    pub fn possible_days(&self, date: &Column) -> DateRange {
        self.column(&date.name).map_or(DateRange::ALL, |found| found.room.days())
    }

    /// The stored columns that the table's design does not name.
    pub fn undeclared<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a FoundColumn> {
        self.stored_columns().filter(|found| !table.column_names().any(|name| same_name(name, &found.name)))
    }

    /// The declared table, with what it takes to read and change this one.
    pub fn adopt(&self, mut table: Table) -> Table {
        let reading = |column: &Column| Some((column.name.clone(), self.column(&column.name)?.reading?));
        table.readings = table.columns.iter().filter_map(reading).collect();
        let has_own_key = self.indexes.iter().any(|index| index.name.to_lowercase().ends_with("natural_key"));
        table.is_adopted |= table.role == Role::Dimension
            && (!has_own_key
                || self.ddl.is_some()
                || !self.exchange_obstacles.is_empty()
                || self.constraints_in_force().next().is_some()
                || self.undeclared(&table).next().is_some());
        if let Some(versions) = &mut table.versions
            && let Some(moments) =
                self.column(&versions.to.name).and_then(|found| found.room.moments.as_ref())
        {
            versions.last_day = moments.end().date();
        }
        if let Some(Versions { to, .. }) = &mut table.versions {
            to.nullable |= self.column(&to.name).is_some_and(|found| found.nullable);
            table.is_adopted |= to.nullable;
        }
        // The table may keep the days of its versions as timestamps at midnight.
        for day in table.versions.iter().flat_map(|versions| [&versions.from, &versions.to]) {
            if self.column(&day.name).is_some_and(|found| found.kinds == [ColumnType::Timestamp]) {
                let same = table.columns.iter_mut().filter(|column| column.name == day.name);
                same.for_each(|column| column.kind = ColumnType::Timestamp);
            }
        }
        table
    }

    /// The declared table with this one's stored columns, in their order, and with its key and its definition.
    pub fn twin(&self, table: &Table) -> Table {
        let declared = |name: &str| table.columns.iter().find(|column| same_name(&column.name, name));
        let name = |found: &String| declared(found).map_or(found, |column| &column.name).clone();
        let column = |found: &FoundColumn| {
            let kinds = if found.own_kinds.is_empty() { &found.kinds } else { &found.own_kinds };
            let declared_kind =
                declared(&found.name).map(|column| column.kind).filter(|kind| kinds.contains(kind));
            let kind = declared_kind.or(kinds.first().copied()).unwrap_or(ColumnType::LongText);
            Column { name: name(&found.name), kind, nullable: found.nullable }
        };
        Table {
            columns: self.stored_columns().map(column).collect(),
            primary_key: self.primary_key.iter().map(name).collect(),
            ddl: self.ddl.clone(),
            ..table.clone()
        }
    }

    /// Whether a stage can bring every local index with it.
    pub fn twins_all_indexes(&self) -> bool {
        self.indexes.iter().all(|index| index.global || !index.lacks_twin)
    }

    /// The column that numbers new rows, if there is one.
    pub fn counter(&self) -> Option<&FoundColumn> {
        self.columns.iter().find(|column| column.fill == Fill::Counter)
    }

    /// The columns that hold values of their own, which are those that a copy of a row names.
    pub fn stored_columns(&self) -> impl Iterator<Item = &FoundColumn> {
        self.columns.iter().filter(|column| !column.is_generated())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_or_one_text_is_a_constant() {
        for (sql, plain) in [("0", "0"), ("-1.50", "-1.50"), ("'new'", "new"), ("'it''s'", "it's")] {
            assert_eq!(plain_constant(sql).as_deref(), Some(plain));
        }
        for sql in ["SYSDATE", "'a' || 'b'", "1 + 1", "concat('a', 'b')", r"'a\n'"] {
            assert_eq!(plain_constant(sql), None, "{sql}");
        }
    }
}
