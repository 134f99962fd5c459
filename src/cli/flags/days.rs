//! The flags that name days, and say what their input may be like.

use chrono::NaiveDate;
use clap::Args;

use crate::engine::plan::Request;
use crate::error::{Error, Result};
use crate::model::{DateRange, NamedDay, NamedPeriod, Warehouse};

#[derive(Args)]
pub struct DayFlags {
    /// The business day, as YYYY-MM-DD, or yesterday or today in the warehouse's time zone
    #[arg(long, value_name = "DAY", conflicts_with_all = ["from", "to"])]
    date: Option<NamedDay>,
    /// The first day of a range
    #[arg(long, value_name = "DAY", requires = "to")]
    from: Option<NamedDay>,
    /// The last day of a range, included
    #[arg(long, value_name = "DAY", requires = "from")]
    to: Option<NamedDay>,
    /// 2024-03, 2024-W10, 2024-Q1, 2024, last-week, last-month, last-quarter or last-year
    #[arg(long, value_name = "PERIOD", conflicts_with_all = ["date", "from", "to"])]
    period: Option<NamedPeriod>,
}

impl DayFlags {
    pub fn span(&self, warehouse: &Warehouse) -> Result<DateRange> {
        let unnamed =
            || Error::invalid("name the day with --date, a range with --from and --to, or a --period");
        self.given(warehouse)?.ok_or_else(unnamed)
    }

    /// The days to load. A period that is under way ends with yesterday, or its later days would count as loaded.
    pub fn until_now(&self, warehouse: &Warehouse) -> Result<DateRange> {
        let days = self.span(warehouse)?;
        let today = warehouse.timezone.today();
        if self.period.is_none() {
            return Ok(days);
        }
        Ok(days.overlap(DateRange::before(today)).unwrap_or(days))
    }

    pub fn given(&self, warehouse: &Warehouse) -> Result<Option<DateRange>> {
        let today = warehouse.timezone.today();
        let [from, to] = [self.from, self.to].map(|end| self.date.or(end).map(|day| day.on(today)));
        Ok(span_between(from, to)?.or(self.period.map(|period| period.on(today))))
    }
}

/// What a command that loads may accept.
#[derive(Args)]
pub struct Tolerance {
    /// Accepts an input that is empty or has gone, and takes away the rows that it had given
    #[arg(long)]
    allow_empty: bool,
    /// Accepts an input beyond its source's bounds or without its usual line end, and a day in the future
    #[arg(long)]
    ignore_bounds: bool,
    /// Replaces a day even if files of changes or `rejects retry` have corrected it
    #[arg(long)]
    drop_corrections: bool,
    /// Leaves loaded days as they are, though the warehouse file has changed since
    #[arg(long)]
    allow_mixed_definitions: bool,
}

impl Tolerance {
    pub fn request<'a>(&self, days: DateRange) -> Request<'a> {
        let Self { allow_empty, ignore_bounds, drop_corrections, allow_mixed_definitions } = *self;
        Request { allow_empty, ignore_bounds, drop_corrections, allow_mixed_definitions, ..Request::of(days) }
    }
}

pub fn span_between(from: Option<NaiveDate>, to: Option<NaiveDate>) -> Result<Option<DateRange>> {
    match from.zip(to) {
        Some((from, to)) if from > to => Err(Error::invalid(format!("--from {from} is after --to {to}"))),
        days => Ok(days.map(|(from, to)| DateRange::inclusive(from, to))),
    }
}
