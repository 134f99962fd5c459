//! The join that gives landed facts their surrogate keys in the server.

use super::dialect::{Dialect, Query, Sql};
use super::table::Table;
use crate::model::{ColumnType, UNKNOWN_KEY};

/// The landed rows, and how each of the stage's columns is made from them. Its expressions call the landed table `i`.
pub struct Join {
    pub input: String,
    /// The conditions on the rows that are to be staged.
    pub wanted: Vec<Sql>,
    pub columns: Vec<JoinedColumn>,
}

pub struct JoinedColumn {
    pub name: String,
    pub value: JoinedValue,
    pub is_lookup: bool,
    /// Whether the unknown member stands in for a missing one without the loader having to look.
    pub falls_back: bool,
}

pub enum JoinedValue {
    Landed(Sql),
    Key(Box<JoinedDimension>),
}

pub struct JoinedDimension {
    pub table: Table,
    /// A table of the members whose surrogate key the batch changes or ends. It has the natural key's columns, and then
    /// the surrogate key.
    pub new_keys: Table,
    /// The parts of the natural key, as the landed rows have them.
    pub on: Vec<Sql>,
}

impl Join {
    /// The column that numbers the landed rows from 1.
    pub const ROW: &str = "flatload_row";
    /// The column that says whether the loader found nothing wrong with the row.
    pub const IS_SOUND: &str = "flatload_sound";

    /// The aliases of the joined tables that can be read without an index, and yet without their closed versions.
    pub fn whole_tables(&self) -> Vec<String> {
        let mut aliases = Vec::new();
        for (number, column) in (1..).zip(&self.columns) {
            if let JoinedValue::Key(dimension) = &column.value {
                aliases.push(format!("n{number}"));
                aliases.extend((!dimension.table.is_adopted).then(|| format!("d{number}")));
            }
        }
        aliases
    }
}

impl dyn Dialect + '_ {
    /// Stages the wanted rows that have all their keys. The statement starts with the words of `insert`, and has the
    /// `hint` after SELECT.
    pub fn join_into_stage(&self, (insert, hint): (&str, &str), join: &Join, stage: &Table) -> Sql {
        let columns = self.names(join.columns.iter().map(|column| &column.name));
        let values: Vec<_> =
            (1..).zip(&join.columns).map(|(number, column)| self.joined(number, column)).collect();
        let conditions = [join.wanted.clone(), self.has_keys(join)].concat();
        let filter =
            if conditions.is_empty() { Sql::new() } else { format!("\nWHERE {}", conditions.join(" AND ")) };
        format!(
            "{insert} {} ({columns})\nSELECT {hint}{}\nFROM {}{filter}",
            self.table(&stage.name),
            values.join(", "),
            self.joined_tables(join)
        )
    }

    /// Gives all rows that the join leaves out, in their order. Each has its number, and each lookup's key if one was
    /// found.
    pub fn left_by_join(&self, join: &Join) -> Query {
        let row = format!("i.{}", self.name(Join::ROW));
        let lookups = (1..).zip(&join.columns).filter(|(_, column)| column.is_lookup);
        let values: Vec<_> = std::iter::once(row.clone())
            .chain(lookups.map(|(number, column)| self.joined(number, column)))
            .collect();
        let from = self.joined_tables(join);
        let finished = [join.wanted.clone(), self.has_keys(join)].concat().join(" AND ");
        Query::new(
            format!("SELECT {}\nFROM {from}\nWHERE NOT ({finished}) ORDER BY {row}", values.join(", ")),
            vec![ColumnType::Bigint; values.len()],
        )
    }

    /// Selects the numbers of the wanted rows that lack a key. There is no such query if no row can.
    pub fn without_keys(&self, join: &Join) -> Option<Sql> {
        let has_keys = Some(self.has_keys(join)).filter(|conditions| !conditions.is_empty())?;
        let conditions = [join.wanted.clone(), vec![format!("NOT ({})", has_keys.join(" AND "))]].concat();
        Some(format!(
            "SELECT i.{}\nFROM {}\nWHERE {}",
            self.name(Join::ROW),
            self.joined_tables(join),
            conditions.join(" AND ")
        ))
    }

    fn joined(&self, number: u32, column: &JoinedColumn) -> Sql {
        let value = match &column.value {
            JoinedValue::Landed(value) => value.clone(),
            JoinedValue::Key(dimension) => {
                let member = self.name(&dimension.new_keys.primary_key[0]);
                let key = self.name(&dimension.table.primary_key[0]);
                format!("CASE WHEN n{number}.{member} IS NULL THEN d{number}.{key} ELSE n{number}.{key} END")
            }
        };
        if column.falls_back { format!("COALESCE({value}, {UNKNOWN_KEY})") } else { value }
    }

    /// Only current versions are joined, so that no closed one is read.
    fn joined_tables(&self, join: &Join) -> Sql {
        let mut sql = format!("{} i", self.table(&join.input));
        for (number, column) in (1..).zip(&join.columns) {
            let JoinedValue::Key(dimension) = &column.value else { continue };
            let JoinedDimension { table, new_keys, on } = &**dimension;
            let (new, current) = (format!("n{number}"), format!("d{number}"));
            let is_new = self.is_member(&new, new_keys, &new_keys.primary_key, on);
            let is_current = self.is_member(&current, table, &new_keys.primary_key, on);
            sql += &format!("\nLEFT JOIN {} {new} ON {is_new}", self.table(&new_keys.name));
            sql += &format!("\nLEFT JOIN {} {current} ON {is_current}", self.table(&table.name));
            // An existing table may give its unknown member a natural key, by which no row finds it.
            if table.is_adopted {
                sql += &format!(" AND {current}.{} <> {UNKNOWN_KEY}", self.name(&table.primary_key[0]));
            }
        }
        sql
    }

    /// The condition that the row under this alias has exactly these values in these columns, and is current if its table
    /// has versions.
    pub fn is_member(&self, alias: &str, table: &Table, columns: &[String], values: &[Sql]) -> Sql {
        let same = |(column, value): (&String, &Sql)| {
            let is_text = table.column(column).kind.is_text();
            let stored = table.reading(column, format!("{alias}.{}", self.name(column)));
            format!("{stored} = {}", if is_text { self.exact_text(value.clone()) } else { value.clone() })
        };
        let conditions = columns.iter().zip(values).map(same).chain(self.is_current(alias, table));
        conditions.collect::<Vec<_>>().join(" AND ")
    }

    fn has_keys(&self, join: &Join) -> Vec<Sql> {
        let needed = (1..).zip(&join.columns).filter(|(_, column)| column.is_lookup && !column.falls_back);
        needed.map(|(number, column)| format!("{} IS NOT NULL", self.joined(number, column))).collect()
    }
}
