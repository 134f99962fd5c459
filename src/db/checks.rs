//! Queries that find what a right warehouse does not hold. Each gives a day or a key, and a count.

use chrono::NaiveDate;

use super::{Dialect, End, Filter, Query, Reference, Sql, Table, TableState};
use crate::model::{Aggregate, Column, ColumnType, DateRange, Days, OPEN, Versions};

/// The relative and the absolute difference that two doubles may have. A sum of doubles depends on the order of its
/// terms, and an average is then rounded to six decimals.
const DOUBLE_TOLERANCE: (&str, &str) = ("0.000000001", "0.000002");

fn by_day(date: &Column, sql: Sql) -> Query {
    Query::new(sql, vec![date.kind.of_day(), ColumnType::Bigint])
}

impl dyn Dialect + '_ {
    fn on_days(&self, table: &str, date: &Column, days: DateRange) -> Sql {
        self.table(table) + &self.clause(&[Filter::On(date, &Days::from(days))])
    }

    /// The groups that `stored` lacks, has too often, or holds with other measures than the `computed` query gives.
    pub fn wrong_groups(
        &self,
        aggregate: &Aggregate,
        (stored, state): (&Table, &TableState),
        computed: &str,
        days: DateRange,
    ) -> Query {
        let day = &stored.columns[0];
        let columns = self.names(stored.column_names());
        // The facts may have another collation, and a union of two is refused.
        let alike = stored.columns.iter().map(|Column { name, kind, .. }| match (kind, state.column(name)) {
            (ColumnType::Varchar(_), Some(found)) => {
                self.collated(self.name(name), found.collation.as_deref())
            }
            _ => self.name(name),
        });
        let alike = alike.collect::<Vec<_>>().join(", ");
        let groups = self.names(stored.column_names().take(1 + aggregate.group_by.len()));
        let differences = aggregate.measures.iter().map(|measure| {
            let name = self.name(&measure.column.name);
            let (relative, absolute) = DOUBLE_TOLERANCE;
            match measure.column.kind {
                ColumnType::Double => format!(
                    " OR COUNT({name}) = 1 OR MAX({name}) - MIN({name}) > {relative} * ABS(MAX({name})) + {absolute}"
                ),
                _ => format!(" OR COUNT({name}) = 1 OR MIN({name}) <> MAX({name})"),
            }
        });
        by_day(
            day,
            format!(
                "SELECT {0}, COUNT(*) FROM (SELECT {0} FROM (\n\
             SELECT 1 AS flatload_side, {columns} FROM {1}\nUNION ALL SELECT 0, {alike} FROM ({computed}) c\n\
             ) u GROUP BY {groups} HAVING COUNT(*) <> 2 OR SUM(flatload_side) <> 1{2}) w GROUP BY {0}",
                self.name(&day.name),
                self.on_days(&stored.name, day, days),
                differences.collect::<Sql>()
            ),
        )
    }

    /// The facts whose key is in no row of a dimension without versions.
    pub fn orphans(&self, fact: &Table, date: &Column, to: &Reference, days: DateRange) -> Query {
        let day = self.day_of(date);
        let column = self.name(&to.column);
        let keys = format!("SELECT {} FROM {}", self.name(&to.key), self.table(&to.dimension));
        by_day(
            date,
            format!(
                "SELECT {day}, COUNT(*) FROM {} AND {column} NOT IN ({keys}) GROUP BY {day}",
                self.on_days(&fact.name, date, days)
            ),
        )
    }

    /// Finds the facts whose version may have ended before their day. Each row has the day, a count, and the version's
    /// end. The end is NULL where there is no such version from `first_end` on.
    ///
    /// The versions are read once, into a table of the server's own, since looking for a key among them means looking
    /// in each of their partitions. Adding 0 keeps MariaDB from doing that all the same.
    pub fn ended_versions(
        &self,
        fact: &Table,
        date: &Column,
        to: &Reference,
        (versions, first_end): (&Versions, NaiveDate),
        days: DateRange,
    ) -> Query {
        let end_column = Column::nullable("flatload_end", versions.to.kind);
        let [column, key, end] = [&to.column, &to.key, &end_column.name].map(|name| self.name(name));
        let day = self.day_of(date);
        let stored_end = match versions.to.kind {
            // An existing table may hold such days as timestamps.
            ColumnType::Date => self.day_of(&Column::new(&versions.to.name, ColumnType::Timestamp)),
            _ => self.name(&versions.to.name),
        };
        let ends = format!(
            "SELECT {key} + 0 AS flatload_key, MAX({stored_end}) AS {end} FROM {}{} GROUP BY {key} + 0",
            self.table(&to.dimension),
            self.clause(&[Filter::Ends(versions, End::From(first_end))])
        );
        // A day that is a number cannot be compared with one that is a date.
        let has_ended = if (date.kind == ColumnType::DayNumber) == (end_column.kind == ColumnType::DayNumber)
        {
            format!("{} <= {day}", self.day_of(&end_column))
        } else {
            self.ends(&end, versions, End::Before(OPEN))
        };
        let sql = format!(
            "SELECT {day}, COUNT(*), {end} FROM {} LEFT JOIN ({ends}) v ON flatload_key = {column}{} \
             AND {column} IS NOT NULL AND (flatload_key IS NULL OR {has_ended}) GROUP BY {day}, {end}",
            self.table(&fact.name),
            self.clause(&[Filter::On(date, &Days::from(days))])
        );
        Query::new(sql, vec![date.kind.of_day(), ColumnType::Bigint, end_column.kind])
    }

    /// Finds the versions that are empty, or start before the member's previous one ends. It gives the lowest surrogate
    /// key among them, and their count. Versions that ended before `days` are not read.
    pub fn overlaps(&self, dimension: &Table, natural_key: &[&str], days: DateRange) -> Query {
        let validity = dimension.versions.clone().unwrap_or_default();
        let [key, from, to] =
            [&dimension.primary_key[0], &validity.from.name, &validity.to.name].map(|name| self.name(name));
        let (overlaps, is_empty) = if validity.is_inclusive { (">=", ">") } else { (">", ">=") };
        // An end that is NULL would compare with nothing.
        let end = match validity.open {
            Some(_) => to.clone(),
            None => format!("COALESCE({to}, {})", self.start_of(&validity.to, OPEN)),
        };
        let versions = format!(
            "SELECT {key}, {from}, {to}, LAG({end}) OVER (PARTITION BY {} ORDER BY {from}, {end}) AS flatload_before \
             FROM {}{}",
            self.names(natural_key),
            self.table(&dimension.name),
            self.clause(&[Filter::Ends(&validity, End::From(days.start))])
        );
        let sql = format!(
            "SELECT MIN({key}), COUNT(*) FROM ({versions}) v WHERE flatload_before {overlaps} {from} OR {from} {is_empty} {to}"
        );
        Query::new(sql, vec![ColumnType::Bigint; 2])
    }

    /// Finds the members with more than one current row. It gives their lowest surrogate key, and their count.
    pub fn repeated_members(&self, dimension: &Table, natural_key: &[&str]) -> Query {
        let current = dimension.ending(End::On(OPEN));
        let sql = format!(
            "SELECT MIN(lowest), COUNT(*) FROM (SELECT MIN({}) AS lowest FROM {}{} GROUP BY {} HAVING COUNT(*) > 1) m",
            self.name(&dimension.primary_key[0]),
            self.table(&dimension.name),
            self.clause(current.as_slice()),
            self.names(natural_key)
        );
        Query::new(sql, vec![ColumnType::Bigint; 2])
    }
}
