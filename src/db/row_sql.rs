//! The pieces of SQL with which a server lands a query's rows, types them and checks them.

use super::dialect::{Dialect, Sql};
use super::fetch::{Holds, ResultColumn};
use crate::error::Error;
use crate::model::{Column, ColumnType, Value};

/// The operands are expressions. Each piece gives NULL for NULL, and must give what the loader would.
pub trait RowSql {
    /// Quotes the name of a result's column, which is spelled as the server has it.
    fn result_name(&self, name: &str) -> Sql;
    /// Makes a table with a column for the rows' numbers, the `own` columns, and one that takes each of the `cells` unchanged.
    fn create_landing(&self, table: &str, own: &[Column], cells: &[ResultColumn]) -> Sql;
    /// Numbers the rows of `from` from 1, and lands these values of each in those columns.
    fn land(&self, table: &str, columns: &str, values: &str, from: &str) -> Vec<Sql>;
    /// Deletes the landed rows for which a condition holds, which calls them `i`.
    fn delete_landed(&self, table: &str, condition: &str) -> Sql;
    /// The words that start the INSERT ... SELECT of a whole day into a stage.
    fn insert_all(&self) -> Sql;
    /// Whether an error says that a value could not be computed as it is. A plain query would have warned of that.
    fn is_bad_value(&self, error: &Error) -> bool;
    /// A hash of a row, as a number that can be added up.
    fn row_hash(&self, cells: &[(Sql, Holds)]) -> Sql;
    /// What stands after SELECT in a query that has about as many groups as rows.
    fn many_groups(&self) -> &'static str {
        ""
    }
    /// What stands after SELECT where many rows are joined to the tables with these aliases, which may be read whole.
    fn joining_whole(&self, _aliases: &[String]) -> Sql {
        Sql::new()
    }

    /// A value that GROUP BY tells from all others, however long it is.
    fn groupable(&self, value: Sql, _kind: ColumnType) -> Sql {
        value
    }
    /// The condition that two values differ, where NULL is a value like any other.
    fn differ(&self, one: &str, other: &str) -> Sql;

    /// The condition that the whole text matches a POSIX pattern.
    fn matches(&self, text: &str, pattern: &str) -> Sql;
    fn characters(&self, text: &str) -> Sql;
    fn bytes(&self, text: &str) -> Sql;
    fn null_if_empty(&self, text: &str) -> Sql;
    /// Joins texts, and passes over those that are NULL.
    fn concat(&self, texts: &[Sql]) -> Sql;
    /// Writes a value as `Value::from_plain` reads it.
    fn plain_text(&self, value: &str, holds: Holds) -> Sql;

    fn truncated(&self, number: &str, decimals: u8) -> Sql;
    /// Reads digits, which may have a minus and up to so many decimals after a point.
    fn number(&self, text: &str, decimals: u8) -> Sql;

    /// Reads a valid YYYYMMDD.
    fn day(&self, text: &str) -> Sql;
    /// Reads a valid YYYY-MM-DD, which may have a time after it.
    fn moment(&self, text: &str) -> Sql;
    fn without_time(&self, moment: &str) -> Sql;
    /// Makes a day, or a moment with whole seconds, into a timestamp.
    fn timestamp(&self, moment: &str) -> Sql;
    /// The day as the number YYYYMMDD.
    fn day_number(&self, day: &str) -> Sql;
    fn days_between(&self, first: &str, last: &str) -> Sql;
    /// The condition that a stored date is no day of the Gregorian calendar from 1600 on.
    fn is_odd_day(&self, moment: &str) -> Sql;
    /// The condition that a moment needs more than so many decimals of a second.
    fn is_finer(&self, moment: &str, decimals: u8) -> Sql;
}

impl dyn Dialect + '_ {
    /// A literal that keeps its type in any expression, and compares exactly if it is text.
    pub fn typed_literal(&self, value: Value) -> Sql {
        match value {
            Value::Date(day) => format!("DATE '{day}'"),
            Value::Timestamp(moment) => format!("TIMESTAMP '{moment}'"),
            Value::Text(_) => self.exact_text(self.literal(value)),
            _ => self.literal(value),
        }
    }
}
