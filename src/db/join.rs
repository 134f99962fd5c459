//! The join that gives landed facts their surrogate keys in the server.

use super::{Dialect, Query, Sql, Table};
use crate::model::{ColumnType, UNKNOWN_KEY};

/// The landed rows, and how each of the stage's columns is made from them.
pub struct Join {
    pub input: Table,
    pub columns: Vec<JoinedColumn>,
}

pub struct JoinedColumn {
    /// The column's name, both in the stage and in the input.
    pub name: String,
    pub is_lookup: bool,
    /// Whether the unknown member stands in for a missing one without the loader having to look.
    pub falls_back: bool,
    /// The dimension to look the key up in. None where the input holds the finished value.
    pub dimension: Option<JoinedDimension>,
}

pub struct JoinedDimension {
    pub table: Table,
    /// A table of the members whose surrogate key the batch changes or ends. It has the natural key's columns, and then
    /// the surrogate key.
    pub new_keys: Table,
    /// The input's columns that hold the natural key.
    pub on: Vec<String>,
}

impl Join {
    /// The column that numbers the landed rows from 1.
    pub const ROW: &str = "flatload_row";
    /// The column that says whether the loader found nothing wrong with the row.
    pub const IS_SOUND: &str = "flatload_sound";
}

impl dyn Dialect + '_ {
    /// Stages the sound rows that have all their keys.
    pub fn join_into_stage(&self, join: &Join, stage: &Table) -> Sql {
        let columns = self.names(join.columns.iter().map(|column| &column.name));
        let values: Vec<_> =
            (1..).zip(&join.columns).map(|(number, column)| self.joined(number, column)).collect();
        format!(
            "{} {} ({columns})\nSELECT {}\nFROM {}\nWHERE {}",
            self.insert_into_stage(),
            self.table(&stage.name),
            values.join(", "),
            self.joined_tables(join),
            self.is_finished(join)
        )
    }

    /// Gives the rows that the join leaves out, in their order. Each has its number, and each lookup's key if one was
    /// found.
    pub fn left_by_join(&self, join: &Join) -> Query {
        let row = format!("i.{}", self.name(Join::ROW));
        let lookups = (1..).zip(&join.columns).filter(|(_, column)| column.is_lookup);
        let values: Vec<_> = std::iter::once(row.clone())
            .chain(lookups.map(|(number, column)| self.joined(number, column)))
            .collect();
        let from = self.joined_tables(join);
        let finished = self.is_finished(join);
        Query::new(
            format!("SELECT {}\nFROM {from}\nWHERE NOT ({finished}) ORDER BY {row}", values.join(", ")),
            vec![ColumnType::Bigint; values.len()],
        )
    }

    fn joined(&self, number: u32, column: &JoinedColumn) -> Sql {
        let value = match &column.dimension {
            None => format!("i.{}", self.name(&column.name)),
            Some(JoinedDimension { table, new_keys, .. }) => {
                let member = self.name(&new_keys.primary_key[0]);
                let key = self.name(&table.primary_key[0]);
                format!("CASE WHEN n{number}.{member} IS NULL THEN d{number}.{key} ELSE n{number}.{key} END")
            }
        };
        if column.falls_back { format!("COALESCE({value}, {UNKNOWN_KEY})") } else { value }
    }

    /// Only current versions are joined, so that no closed one is read.
    fn joined_tables(&self, join: &Join) -> Sql {
        let mut sql = format!("{} i", self.table(&join.input.name));
        for (number, column) in (1..).zip(&join.columns) {
            let Some(JoinedDimension { table, new_keys, on }) = &column.dimension else { continue };
            for (alias, joined) in [(format!("n{number}"), new_keys), (format!("d{number}"), table)] {
                let same = |(key, input): (&String, &String)| {
                    let is_text = matches!(join.input.column(input).kind, ColumnType::Varchar(_));
                    let input = format!("i.{}", self.name(input));
                    format!(
                        "{} = {}",
                        joined.reading(key, format!("{alias}.{}", self.name(key))),
                        if is_text { self.exact_text(input) } else { input }
                    )
                };
                let current = self.is_current(&alias, joined);
                let conditions: Vec<_> =
                    new_keys.primary_key.iter().zip(on).map(same).chain(current).collect();
                sql += &format!(
                    "\nLEFT JOIN {} {alias} ON {}",
                    self.table(&joined.name),
                    conditions.join(" AND ")
                );
            }
        }
        sql
    }

    fn is_finished(&self, join: &Join) -> Sql {
        let needed = (1..).zip(&join.columns).filter(|(_, column)| column.is_lookup && !column.falls_back);
        let found =
            needed.map(|(number, column)| format!(" AND {} IS NOT NULL", self.joined(number, column)));
        format!("i.{} = 1{}", self.name(Join::IS_SOUND), found.collect::<Sql>())
    }
}
