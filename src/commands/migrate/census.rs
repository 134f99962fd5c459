//! Counts a table's rows day by day, with a checksum, so that a table and its copy can be compared.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use super::partitioner::RowsByDay;
use crate::db::{FoundColumn, Session};
use crate::engine::runtime::Executor;
use crate::error::Result;
use crate::model::{Column, ColumnType, Value};
use crate::step::StepName;

#[derive(Default, PartialEq)]
pub struct Census {
    /// For each day that has rows, it has their count and their checksum.
    days: BTreeMap<NaiveDate, (u64, String)>,
    /// The number of rows whose date is NULL, or is no day of the calendar.
    pub undated: u64,
}

impl Census {
    /// It reads the table once. The checksums cover the `summed` columns.
    pub fn take(
        executor: &Executor,
        main: &mut Session,
        table: &str,
        date: &Column,
        summed: &[&FoundColumn],
    ) -> Result<Self> {
        let query = main.database.altering()?.census(table, date, summed);
        let groups = executor.timed_on(main, (table, StepName::CountRows), |main, _| {
            main.collect(&query, |row| {
                let day = row[0]
                    .as_text()
                    .and_then(|text| Value::from_plain(text, ColumnType::DayNumber)?.as_day());
                Some((day, row[1].as_int()?.unsigned_abs(), row[2].to_string()))
            })
        })?;
        let mut census = Self::default();
        for (day, rows, checksum) in groups {
            match day {
                Some(day) => {
                    census.days.insert(day, (rows, checksum));
                }
                None => census.undated += rows,
            }
        }
        Ok(census)
    }

    pub fn rows(&self) -> RowsByDay {
        self.days.iter().map(|(day, (rows, _))| (*day, *rows)).collect()
    }

    pub fn differing_days(&self, other: &Self) -> BTreeSet<NaiveDate> {
        let days = self.days.keys().chain(other.days.keys());
        days.filter(|day| self.days.get(day) != other.days.get(day)).copied().collect()
    }
}
