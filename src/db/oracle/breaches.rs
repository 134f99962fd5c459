//! Queries for the staged rows that the table's constraints would refuse. An exchange comes after the commit, and does not
//! check a constraint that is not validated, so these refuse a day while nothing has changed.

use super::Oracle;
use super::constraints::{bracketed, column_list};
use super::sql::quoted;
use crate::db::{Breach, Constraint, Dialect, Filter, NewRows, Parent, Query, Rule, Sql, Swap, same_name};
use crate::model::ColumnType::{Bigint, LongText};

fn breach(of: String, sql: Sql) -> Breach {
    Breach { of, query: Query::new(sql, vec![Bigint]) }
}

/// Counts the rows that share their `key`, which a unique index does not hold if it is all NULL.
fn count_repeats(key: &[Sql], from: &str) -> Sql {
    let present: Vec<_> = key.iter().map(|part| format!("{part} IS NOT NULL")).collect();
    format!(
        "SELECT SUM(flatload_rows) FROM (SELECT COUNT(*) AS flatload_rows FROM {from} WHERE {} \
         GROUP BY {} HAVING COUNT(*) > 1) g",
        present.join(" OR "),
        key.join(", ")
    )
}

impl Oracle {
    pub(super) fn constraint_breaches(&self, swap: Swap, rows: NewRows) -> Vec<Breach> {
        let query = |constraint: &Constraint| {
            // Rows that come back are old ones, which such a constraint lets stay.
            if rows.are_restored && !constraint.is_validated {
                return None;
            }
            let is_wrong = match &constraint.rule {
                Rule::PrimaryKey | Rule::Unique => return Some(self.repeated_keys(swap, rows, constraint)),
                Rule::Check(condition) => format!("NOT {}", bracketed(condition)),
                Rule::ForeignKey(parent) if self.is_lookup(constraint, parent, rows) => return None,
                Rule::ForeignKey(parent) => self.lacks_parent(swap, constraint, parent),
            };
            Some(self.wrong_rows(swap, rows, constraint, &is_wrong))
        };
        let named = |constraint: &Constraint| {
            Some(breach(format!("the constraint {}", constraint.name), query(constraint)?))
        };
        swap.state.constraints_in_force().filter_map(named).collect()
    }

    pub(super) fn index_breaches(&self, swap: Swap) -> Vec<Breach> {
        let unique = swap.state.indexes.iter().filter(|index| index.unique && !index.global);
        let breaches = unique.map(|index| {
            let key: Vec<_> = index.parts.iter().map(|part| self.index_key(part)).collect();
            breach(format!("the unique index {}", index.name), count_repeats(&key, &self.table(swap.stage)))
        });
        breaches.collect()
    }

    /// Whether the foreign key is one of the table's lookups. The loader has taken such a key from the dimension, and a
    /// join with all its versions would not be flat.
    fn is_lookup(&self, constraint: &Constraint, parent: &Parent, rows: NewRows) -> bool {
        self.owner.as_ref() == Some(&parent.schema)
            && rows.table.references.iter().any(|to| {
                constraint.is_on(&to.column)
                    && same_name(&parent.table, &to.dimension)
                    && same_name(&parent.columns[0], &to.key)
            })
    }

    fn lacks_parent(&self, swap: Swap, constraint: &Constraint, parent: &Parent) -> Sql {
        let child = self.name(swap.table);
        let present: Sql =
            constraint.columns.iter().map(|column| format!("{} IS NOT NULL AND ", quoted(column))).collect();
        let pairs = parent.columns.iter().zip(&constraint.columns);
        let same: Vec<_> = pairs
            .map(|(key, column)| format!("flatload_parent.{} = {child}.{}", quoted(key), quoted(column)))
            .collect();
        format!(
            "{present}NOT EXISTS (SELECT 1 FROM {}.{} flatload_parent WHERE {})",
            quoted(&parent.schema),
            quoted(&parent.table),
            same.join(" AND ")
        )
    }

    /// Under a constraint that is not validated, a wrong row that the table has already is not counted.
    fn wrong_rows(&self, swap: Swap, rows: NewRows, constraint: &Constraint, is_wrong: &str) -> Sql {
        let on_days = self.common().clause(&[Filter::On(rows.date, rows.days)]);
        // A check may name its table, so the stage goes by that name too.
        let wrong_in =
            |table: &str| format!("{} {}{on_days} AND {is_wrong}", self.table(table), self.name(swap.table));
        if constraint.is_validated {
            return format!("SELECT COUNT(*) FROM {}", wrong_in(swap.stage));
        }
        let comparable = swap
            .state
            .stored_columns()
            .filter(|column| !column.kinds.is_empty() && !column.kinds.contains(&LongText));
        let columns = column_list(&comparable.map(|column| column.name.clone()).collect::<Vec<_>>());
        format!(
            "SELECT SUM(flatload_rows) FROM (SELECT SUM(flatload_side) AS flatload_rows FROM (\n\
             SELECT 1 AS flatload_side, {columns} FROM {}\nUNION ALL SELECT -1, {columns} FROM {}\n\
             ) u GROUP BY {columns} HAVING SUM(flatload_side) > 0) g",
            wrong_in(swap.stage),
            wrong_in(swap.table)
        )
    }

    /// A key without the date must be compared with all other days, as the exchange will do too.
    fn repeated_keys(&self, swap: Swap, rows: NewRows, key: &Constraint) -> Sql {
        let parts: Vec<_> = key.columns.iter().map(|column| quoted(column)).collect();
        let stage = self.table(swap.stage);
        if key.columns.iter().any(|column| same_name(column, &rows.date.name)) {
            return count_repeats(&parts, &stage);
        }
        let columns = parts.join(", ");
        let on_days = self.common().condition(Filter::On(rows.date, rows.days));
        let both = format!(
            "(SELECT {columns} FROM {stage} WHERE {on_days} UNION ALL SELECT {columns} FROM {} WHERE NOT {on_days}) u",
            self.table(swap.table)
        );
        count_repeats(&parts, &both)
    }
}
