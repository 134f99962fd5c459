//! Partitions, as flatload lays them out and as a catalogue shows them.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::{DateKey, KeyForm, Layout, Role, Sql, Table, same_name};
use crate::model::{Column, ColumnType, DateRange, FIRST_DAY, OPEN, PARKED, Period};

#[derive(Clone, Debug)]
pub struct Partitioning {
    /// The method and the key as messages show them, such as "HASH (`store_id`)".
    pub shown: String,
    /// It is present if each partition holds whole days. `TableState::partitions` or `TableState::lists` then has the
    /// partitions.
    pub key: Option<DateKey>,
    pub has_subpartitions: bool,
    /// The name and the bound of each catch-all partition, as the server has them. A split must keep those.
    pub far_bounds: Vec<(String, Sql)>,
    /// Whether the server can split a partition. If not, partitions are only ever added after the last one.
    pub can_split: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionMethod {
    Range,
    List,
    /// HASH, KEY or any other.
    Other,
}

impl Partitioning {
    /// The partitioning that flatload gives a table.
    pub fn by_ranges_of(column: &Column) -> Self {
        let form = if column.kind == ColumnType::DayNumber { KeyForm::DayNumber } else { KeyForm::Date };
        Self {
            shown: format!("RANGE ({})", column.name),
            key: Some(DateKey::of(&column.name, form)),
            has_subpartitions: false,
            far_bounds: Vec::new(),
            can_split: true,
        }
    }
}

/// The width of the partitions that a server makes after the last one that was declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    Days(u32),
    Months(u32),
}

impl Interval {
    pub fn of(period: Period) -> Self {
        match period {
            Period::Day => Self::Days(1),
            Period::Week => Self::Days(7),
            Period::Month => Self::Months(1),
            Period::Quarter => Self::Months(3),
            Period::Year => Self::Months(12),
        }
    }

    /// The interval that holds `day`, which must be `base` or later. The intervals start at `base`.
    pub(super) fn around(self, base: NaiveDate, day: NaiveDate) -> DateRange {
        match self {
            Self::Days(width) => {
                let start = day - Days::new((day - base).num_days().unsigned_abs() % u64::from(width));
                DateRange { start, end: start + Days::new(width.into()) }
            }
            Self::Months(width) => {
                let month = |day: NaiveDate| day.year().unsigned_abs() * 12 + day.month0();
                let passed = (month(day) - month(base) - u32::from(day.day() < base.day())) / width * width;
                DateRange { start: base + Months::new(passed), end: base + Months::new(passed + width) }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub name: String,
    /// The first day that the partition does not hold. None stands for MAXVALUE.
    pub end: Option<NaiveDate>,
}

/// A partition of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub name: String,
    /// The listed keys, each as `DateKey::number` gives it. None for the DEFAULT partition.
    pub keys: Option<Vec<i64>>,
}

pub const FLOOR: &str = "p_floor";
const GAP: &str = "p_gap";
const RECENT: &str = "p_recent";

impl Partition {
    /// The most partitions that a dimension with wide ones needs: two dated ones, the recent one and the current one.
    pub const MOST_WIDE: usize = 4;

    /// The partition that ends at a bound. It is named after its last day, so that partitions with different bounds
    /// never share a name.
    pub fn ending(end: NaiveDate) -> Self {
        Self { name: (end - Days::new(1)).format("p%Y%m%d").to_string(), end: Some(end) }
    }

    /// The daily partitions of a month, made into one.
    pub fn merged(month: DateRange) -> Self {
        Self { name: month.start.format("p%Y%m").to_string(), end: Some(month.end) }
    }

    pub fn catch_all() -> Self {
        Self { name: "p_future".into(), end: None }
    }

    /// The partitions that a new table starts with. A dimension's dated partitions are split from its first, so that
    /// no current row is ever copied. Parked rows lie past that one, since a split on MySQL would hide them from a
    /// snapshot that still sees them.
    pub fn initial(table: &Table) -> Vec<Self> {
        let named = |name: &str, end| Self { name: name.to_owned(), end };
        match &table.versions {
            Some(versions) => {
                let name = if table.has_wide_partitions { RECENT } else { GAP };
                vec![
                    named(name, versions.open.map(|_| versions.day_in_end(PARKED))),
                    named("p_current", None),
                ]
            }
            None => vec![named(FLOOR, Some(FIRST_DAY))],
        }
    }

    /// Whether flatload has named it after its days.
    pub fn has_own_name(&self) -> bool {
        let names = |end| [Self::ending(end), Self::merged(Period::Month.around(end - Days::new(1)))];
        self.end.is_some_and(|end| {
            names(end).iter().any(|named| named.end == self.end && same_name(&named.name, &self.name))
        })
    }

    /// Whether it is there for the days that have no partition yet.
    pub fn is_catch_all(&self) -> bool {
        self.end.is_none_or(|end| end >= DateRange::ALL.end - Days::new(366)) || self.is_before_current()
    }

    /// Whether it is the one that flatload puts between a dimension's dated partitions and its current versions.
    pub fn is_before_current(&self) -> bool {
        same_name(&self.name, GAP) || same_name(&self.name, RECENT)
    }
}

/// The partitions that a load will use, in order, each with days that it must hold.
pub struct Expected {
    pub column: Column,
    pub partitions: Vec<(Partition, DateRange)>,
}

impl Expected {
    /// The partitions of these days as flatload would have made them. None for a table without partitions. Of
    /// wide partitions, a load needs to know only the recent one.
    pub fn on(days: DateRange, table: &Table, with_catch_all: bool) -> Option<Self> {
        if table.is_adopted {
            return None;
        }
        let Layout { column, period } = table.layout.clone()?;
        let dated = days.days().filter(|_| !table.has_wide_partitions);
        let mut periods: Vec<_> = dated.map(|day| period.around(day)).collect();
        periods.dedup();
        let catch_all = (with_catch_all && table.role != Role::Dimension).then(Partition::catch_all);
        let fixed = Partition::initial(table).into_iter().chain(catch_all).map(|partition| {
            let last = partition.end.map_or(OPEN, |end| end - Days::new(1));
            (partition, DateRange::day(last))
        });
        let mut partitions: Vec<_> =
            periods.into_iter().map(|span| (Partition::ending(span.end), span)).chain(fixed).collect();
        partitions.sort_by_key(|(_, days)| days.start);
        Some(Self { column, partitions })
    }
}
