//! The values that loads overwrote in dimensions.

use chrono::NaiveDate;

use super::Journal;
use super::columns::{BIGINT, DATE, LONG_TEXT, NAME};
use super::load::of_days;
use super::record::{Record, journal_table, record};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Rows, Value};

journal_table! {
    /// The value that one column of one row of a dimension had before a load overwrote it.
    pub struct FormerRow<'a> in "former" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        surrogate_key: i64 = BIGINT.key(),
        column_name: &'a str = NAME.key(),
        /// The value's plain text, or NULL.
        former_value: Value<'a> = LONG_TEXT,
    }
}

record! {
    /// The columns of a [`FormerRow`] that a [`FormerValue`] is made from.
    struct Overwritten<'a> {
        surrogate_key: i64,
        column_name: &'a str,
        former_value: Option<&'a str>,
    }
}

impl<'a> FormerRow<'a> {
    /// Completes a row that was given to `record_former`.
    fn new(table: &'a str, run: i64, mut values: impl Iterator<Item = Value<'a>>) -> Option<Self> {
        Some(Self {
            table_name: table,
            business_day: values.next()?.as_day()?,
            run_id: run,
            surrogate_key: values.next()?.as_int()?,
            column_name: values.next()?.as_text()?,
            former_value: values.next()?,
        })
    }
}

#[derive(Clone, Debug)]
pub struct FormerValue {
    pub surrogate_key: i64,
    pub column: String,
    /// The value's plain text, or `None` for NULL.
    pub value: Option<String>,
}

/// Picks a table's rows of some days, from one run or from all.
fn of_run(table: &str, days: DateRange, run: Option<i64>) -> Vec<Filter<'_>> {
    let mut filters = of_days(table, days);
    if let Some(run) = run {
        filters.push(Filter::Is("run_id", run.into()));
    }
    filters
}

impl Journal {
    /// Each row of `values` holds a day, a surrogate key, a column's name and that column's former value.
    pub fn record_former(&self, session: &mut Session, run: i64, table: &str, values: &Rows) -> Result<()> {
        let rows = values.iter().map(|values| {
            FormerRow::new(table, run, values).expect("a day, a key, a column's name and a value").values()
        });
        session.load_all(&self.tables.former, rows).map(drop)
    }

    /// The values that the loads of `days` overwrote, in one run or in all. The newest comes first.
    pub fn former_values(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
        run: Option<i64>,
    ) -> Result<Vec<FormerValue>> {
        let select = Select {
            columns: Overwritten::COLUMNS,
            filters: &of_run(table, days, run),
            newest_first: &["business_day", "run_id"],
            limit: None,
        };
        self.select(session, &self.tables.former, select, |row| {
            let row = Overwritten::read(row)?;
            Some(FormerValue {
                surrogate_key: row.surrogate_key,
                column: row.column_name.to_owned(),
                value: row.former_value.map(str::to_owned),
            })
        })
    }

    pub fn forget_former(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
        run: Option<i64>,
    ) -> Result<()> {
        session
            .execute(&session.dialect().delete(&self.tables.former.name, &of_run(table, days, run)))
            .map(drop)
    }
}
