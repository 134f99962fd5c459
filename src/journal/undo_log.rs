//! The values that loads overwrote in dimensions.

use super::{Journal, of_days};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Rows};

#[derive(Clone, Debug)]
pub struct FormerValue {
    pub surrogate_key: i64,
    pub column: String,
    /// In plain form; none for NULL.
    pub value: Option<String>,
}

fn of_run(table: &str, days: DateRange, run: Option<i64>) -> Vec<Filter<'_>> {
    of_days(table, days).into_iter().chain(run.map(|run| Filter::Is("run_id", run.into()))).collect()
}

impl Journal {
    /// Each of the `values` is a day, a surrogate key, a column and its former value.
    pub fn record_former(&self, session: &mut Session, run: i64, table: &str, values: &Rows) -> Result<()> {
        let rows = values
            .iter()
            .map(|mut value| [table.into(), value.next().into(), run.into()].into_iter().chain(value));
        session.load_all(&self.tables.former, rows).map(drop)
    }

    /// What the loads of `days` overwrote, by any run or by one. The newest comes first.
    pub fn former_values(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
        run: Option<i64>,
    ) -> Result<Vec<FormerValue>> {
        let select = Select {
            columns: &["surrogate_key", "column_name", "former_value"],
            filters: &of_run(table, days, run),
            newest_first: &["business_day", "run_id"],
            limit: None,
        };
        session.collect(&session.dialect().select(&self.tables.former, select), |row| {
            let (column, value) = (row[1].as_text()?.to_owned(), row[2].as_text().map(str::to_owned));
            Some(FormerValue { surrogate_key: row[0].as_int()?, column, value })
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
