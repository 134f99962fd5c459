//! Queries as the warehouse's readers send them. A load that is flat must leave these flat too.

use std::time::{Duration, Instant};

use chrono::{Days, NaiveDate};

use super::day::rounded;
use super::history::ROWS_A_DAY;
use super::results::QueryTime;
use super::workload::Workload;
use crate::db::{Database, Dialect, Filter, Query, Sql};
use crate::error::Result;
use crate::model::{ColumnType, Value};
use crate::tools::scratch::Scratch;

/// The most sales that the star join reads, so that it stays short at any scale.
const JOINED_SALES: u64 = 20_000;
const LOOKED_UP_CUSTOMERS: i64 = 100;
/// The quickest try counts, since the first also opens the tables and reads their pages.
const TRIES: usize = 3;

/// Times each query on the tables as the day's load has left them.
pub fn time(
    scratch: &Scratch,
    database: &Database,
    workload: Workload,
    day_number: u32,
) -> Result<Vec<QueryTime>> {
    let mut session = database.session()?;
    let names = Names { scratch, dialect: database.dialect() };
    let day = Workload::date(day_number);
    let first_sale = u64::from(day_number) * workload.sales() + 1;
    let queries = [
        ("star join", names.star_join(day, first_sale + JOINED_SALES)),
        ("customers' histories", names.histories()),
        ("two days' totals", names.totals(day)),
    ];
    let mut times = Vec::new();
    for (name, sql) in queries {
        let query = Query::new(sql, vec![ColumnType::Bigint]);
        let mut quickest = Duration::MAX;
        for _ in 0..TRIES {
            database.settings.interrupt.check()?;
            let start = Instant::now();
            session.query(&query, |_| Ok(()))?;
            quickest = quickest.min(start.elapsed());
        }
        times.push(QueryTime { query: name.to_owned(), seconds: rounded(quickest) });
    }
    Ok(times)
}

/// The columns' names are plain words, which every server takes as they are.
struct Names<'a> {
    scratch: &'a Scratch,
    dialect: &'a dyn Dialect,
}

impl Names<'_> {
    fn table(&self, short: &str) -> Sql {
        self.dialect.table(&self.scratch.name(short))
    }

    fn star_join(&self, day: NaiveDate, end_of_sales: u64) -> Sql {
        let [sales, customers, products] =
            ["fact_sales", "dim_customer", "dim_product"].map(|name| self.table(name));
        format!(
            "SELECT SUM(f.quantity) FROM {sales} f JOIN {customers} c ON c.customer_sk = f.customer_sk \
             JOIN {products} p ON p.product_sk = f.product_sk WHERE {} AND f.sale_id < {end_of_sales} \
             GROUP BY c.category, p.product_group",
            self.dialect.condition(Filter::Is("sale_date", Value::Date(day)))
        )
    }

    /// The thin history has its own customers among the first, whose many versions would be the whole cost.
    fn histories(&self) -> Sql {
        let (first, last) = (ROWS_A_DAY + 1, ROWS_A_DAY + LOOKED_UP_CUSTOMERS);
        let customers: Vec<_> = (first..=last).map(|id| id.to_string()).collect();
        format!(
            "SELECT COUNT(DISTINCT city) FROM {} WHERE customer_id IN ({}) GROUP BY customer_id",
            self.table("dim_customer"),
            customers.join(", ")
        )
    }

    fn totals(&self, day: NaiveDate) -> Sql {
        format!(
            "SELECT SUM(units) FROM {} WHERE {} GROUP BY sale_date",
            self.table("agg_sales_product"),
            self.dialect.condition(Filter::AtLeast("sale_date", Value::Date(day - Days::new(1))))
        )
    }
}
