//! Thin old days before the workload's first: a few sales, their totals, closed versions, and a run in the journal.
//!
//! The versions have negative keys and none is current, so the measured days are the same after any history.

use chrono::{Datelike, Days, NaiveDate};

use super::workload::Workload;
use crate::db::{Session, tables};
use crate::engine::runtime::Target;
use crate::error::Result;
use crate::model::{DateRange, Value};
use crate::tools::bench::seed::record_past_day;

/// Each of these rows is a customer's version of that one day, a sale to it of a product that the first day brings, and
/// a total.
pub const ROWS_A_DAY: i64 = 10;

pub fn days(count: u32) -> DateRange {
    DateRange { start: Workload::FIRST_DAY - Days::new(count.into()), end: Workload::FIRST_DAY }
}

/// The tables must be empty, and have their partitions.
pub fn add(target: Target, session: &mut Session, days: DateRange) -> Result<()> {
    let Ok([customers, _, sales, totals]) = <[_; 4]>::try_from(tables::all(target.warehouse)) else {
        unreachable!("the reference warehouse has four tables")
    };
    let rows = || {
        let key = |day: NaiveDate, number: i64| -(i64::from(day.num_days_from_ce()) * ROWS_A_DAY + number);
        days.days().flat_map(move |day| {
            (1..=ROWS_A_DAY).map(move |number| (day, Value::Int(number), Value::Int(key(day, number))))
        })
    };
    let [one, amount] = [(1, 0), (100, 2)].map(|(units, scale)| Value::Decimal { units, scale });
    session.load_all(
        &customers,
        rows().map(|(day, id, key)| {
            [
                key,
                id,
                "Earlier name".into(),
                "Earlier city".into(),
                "A".into(),
                day.into(),
                DateRange::day(day).end.into(),
            ]
        }),
    )?;
    session
        .load_all(&sales, rows().map(|(day, id, key)| [day.into(), key, key, id, Value::Int(1), amount]))?;
    session.load_all(&totals, rows().map(|(day, id, _)| [day.into(), id, amount, one, Value::Int(1)]))?;
    // The journal gets a transaction of its own, since each statement of a transaction goes through all the partitions
    // that it has changed.
    session.transaction(|session| {
        days.days().try_for_each(|day| {
            target.database.settings.interrupt.check()?;
            record_past_day(target, session, day, ROWS_A_DAY.unsigned_abs())
        })
    })
}
