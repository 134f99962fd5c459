//! Which days a table holds, found without a scan of a large one.

use chrono::NaiveDate;

use super::{Holds, Subject};
use crate::db::{Dialect, Filter, Query, Session, Sql, TableState, same_name};
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, FIRST_DAY, Value};

const MOST_ROWS: u64 = 100_000;

/// What the first rows of a table or a partition hold in a date column.
#[derive(Default)]
pub struct Sample {
    /// The range from the first to the last of the days before the horizon.
    pub days: Option<DateRange>,
    /// The latest of the days from the horizon on, which stand for "no end".
    pub far_day: Option<NaiveDate>,
    pub has_null: bool,
    /// Whether rows that were not read may lie outside `days`.
    pub is_partial: bool,
}

impl Sample {
    /// Reads the first rows of the partition, or of the whole table if none is named.
    pub fn read(
        session: &mut Session,
        (table, state): (&str, &TableState),
        partition: Option<&str>,
        column: &Column,
        horizon: NaiveDate,
    ) -> Result<Self> {
        let dialect = session.dialect();
        let name = dialect.name(&column.name);
        let from = dialect.rows_of(table, partition);
        // MySQL's zero date cannot be read as a day.
        let readable = format!(
            "{name} IS NULL OR {name} >= {}",
            dialect.start_of(column, state.possible_days(column).start)
        );
        let filter =
            if column.kind == ColumnType::DayNumber { Sql::new() } else { format!(" WHERE {readable}") };
        let sql = format!("SELECT {name} FROM {from}{filter} {}", dialect.first_rows(MOST_ROWS));
        let mut sample = Self::default();
        let mut rows = 0;
        session.query(&of_days(sql, column), |row| {
            sample.add(row[0], horizon);
            rows += 1;
            Ok(())
        })?;
        Ok(Self { is_partial: rows >= MOST_ROWS, ..sample })
    }

    fn add(&mut self, value: Value, horizon: NaiveDate) {
        self.has_null |= matches!(value, Value::Null);
        match value.as_int().map_or(value, Value::of_day_number).as_day().filter(|day| *day >= FIRST_DAY) {
            Some(day) if day >= horizon => self.far_day = self.far_day.max(Some(day)),
            Some(day) => {
                let added = DateRange::day(day);
                let before = self.days.unwrap_or(added);
                self.days =
                    Some(DateRange { start: before.start.min(added.start), end: before.end.max(added.end) });
            }
            None => {}
        }
    }
}

/// A day number is read as the number that it is, since it may be no day, such as -1.
fn of_days(sql: Sql, column: &Column) -> Query {
    Query::new(sql, vec![if column.kind == ColumnType::DayNumber { ColumnType::Bigint } else { column.kind }])
}

impl Subject {
    /// Samples the date column. If the first rows are not all the rows, an index on the date gives the first and the
    /// last day.
    pub fn sample(
        &self,
        session: &mut Session,
        partition: Option<&str>,
        horizon: NaiveDate,
    ) -> Result<Sample> {
        let mut sample = Sample::read(session, (&self.name, &self.state), partition, &self.date, horizon)?;
        if sample.is_partial && self.has_date_index(session) {
            let all = self.state.possible_days(&self.date);
            let dialect = session.dialect();
            let days = DateRange { end: all.end.min(horizon), ..all }.into();
            let from =
                dialect.rows_of(&self.name, partition) + &dialect.clause(&[Filter::On(&self.date, &days)]);
            // Asked for both at once, Oracle would read the whole index.
            for end in ["MIN", "MAX"] {
                let sql = format!("SELECT {end}({}) FROM {from}", dialect.name(&self.date.name));
                session.query(&of_days(sql, &self.date), |row| {
                    if !row[0].is_null() {
                        sample.add(row[0], horizon);
                    }
                    Ok(())
                })?;
            }
            sample.is_partial = false;
        }
        Ok(sample)
    }

    /// Whether an index starts with the date.
    pub fn has_date_index(&self, session: &Session) -> bool {
        let is_date = |column: &str| same_name(column, &self.date.name);
        let is_key_indexed = session.dialect().capabilities().clusters_by_primary_key;
        is_key_indexed && self.state.primary_key.first().is_some_and(|first| is_date(first))
            || self.state.indexes.iter().filter_map(|index| index.columns().next()).any(is_date)
    }

    /// A query with the condition by which a load finds a day's facts, or the current versions.
    pub fn nightly_query(&self, dialect: &dyn Dialect, day: NaiveDate) -> Sql {
        let name = dialect.name(&self.date.name);
        let filter = match self.holds {
            Holds::Facts => dialect.clause(&[Filter::On(&self.date, &DateRange::day(day).into())]),
            Holds::Versions { open: None } => format!(" WHERE {name} IS NULL"),
            Holds::Versions { open: Some(open) } => {
                format!(" WHERE {name} >= {}", dialect.start_of(&self.date, open))
            }
        };
        format!("SELECT * FROM {}{filter}", dialect.table(&self.name))
    }
}

impl dyn Dialect + '_ {
    fn rows_of(&self, table: &str, partition: Option<&str>) -> Sql {
        let partition = partition.map(|name| format!(" PARTITION ({})", self.name(name)));
        self.table(table) + &partition.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_of_eight_digits_is_a_day() {
        let mut sample = Sample::default();
        let horizon = "2030-01-01".parse().unwrap();
        [-1, 120_240_304, 20_240_230, 20_240_304]
            .into_iter()
            .for_each(|number| sample.add(Value::Int(number), horizon));
        assert_eq!(
            (sample.days, sample.far_day),
            (Some(DateRange::day("2024-03-04".parse().unwrap())), None)
        );
    }
}
