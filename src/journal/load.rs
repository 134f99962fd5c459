//! One table's load of one day: its input, counts, sums and keys.

use std::ops::Range;

use bigdecimal::BigDecimal;
use chrono::NaiveDate;

use super::batches::Batch;
use super::columns::Field;
use super::counts::Counts;
use crate::db::{Filter, Totals};
use crate::error::ErrorKind;
use crate::model::{Column, DateRange, Definition, Size, Value};
use crate::source::Delivery;

/// The batch number of a load that only records the rows that were there. Real batches count from 1.
pub const BASELINE: i64 = 0;

/// A load that is yet to be recorded.
#[derive(Clone, Debug)]
pub struct Load {
    pub table: String,
    pub day: NaiveDate,
    /// The files and queries that were read. An aggregate has none, and nor has an undated dimension that was left as
    /// it was.
    pub input: Option<Delivery>,
    pub counts: Counts,
    /// The surrogate keys that a dimension gave out.
    pub keys: Option<Range<i64>>,
    /// The exact sum of each summed column, with its name.
    pub sums: Vec<(String, BigDecimal)>,
    /// How many of the rejected rows the journal stores.
    pub rejects_kept: u64,
    /// For each of the table's checks, the rows that failed it.
    pub failed_checks: Vec<u64>,
    /// Whether none of the table's rows was rejected. For an aggregate, the rows of its fact count.
    pub is_complete: bool,
    /// The rows that the table has on the day, where those are not just the ones loaded.
    pub held: Option<u64>,
    /// This is false where the day's rows turned out to be right already, and were left alone.
    pub is_replaced: bool,
    /// The day of the file of changes that the load comes from.
    pub changes_day: Option<NaiveDate>,
    /// A load that keeps the rows of an earlier load also keeps the definition that made them. For any other load this
    /// is `None`, and the declared definition is recorded.
    pub definition: Option<Definition>,
}

/// Identifies one of a table's loads. With the table's name it forms the load key, with which several journal
/// tables begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadId {
    pub day: NaiveDate,
    pub run: i64,
    pub batch: i64,
}

impl LoadId {
    pub fn of(batch: Batch, day: NaiveDate) -> Self {
        Self { day, run: batch.run, batch: batch.number }
    }
}

/// Picks a table's rows of some days, in any journal table that has the load key.
pub(super) fn of_days(table: &str, days: DateRange) -> Vec<Filter<'_>> {
    vec![
        Filter::Is("table_name", table.into()),
        Filter::AtLeast("business_day", days.start.into()),
        Filter::Below("business_day", days.end.into()),
    ]
}

/// Picks the rows of one load, in any journal table that has the load key.
pub(super) fn of_load(table: &str, load: LoadId) -> [Filter<'_>; 4] {
    [
        Filter::Is("table_name", table.into()),
        Filter::Is("business_day", load.day.into()),
        Filter::Is("run_id", load.run.into()),
        Filter::Is("batch_number", load.batch.into()),
    ]
}

/// The name of the sum in which a dimension records how many current members it has.
pub(super) const MEMBERS: &str = "flatload_members";
/// The name of the sum in which a dimension records the bytes of those members' values.
pub(super) const MEMBER_BYTES: &str = "flatload_member_bytes";

impl Load {
    pub fn set_members(&mut self, size: Size) {
        self.sums =
            vec![(MEMBERS.to_owned(), size.rows.into()), (MEMBER_BYTES.to_owned(), size.bytes.into())];
    }

    pub fn new(table: &str, day: NaiveDate, input: Option<Delivery>, counts: Counts) -> Self {
        Self {
            table: table.to_owned(),
            day,
            input,
            counts,
            keys: None,
            sums: Vec::new(),
            rejects_kept: 0,
            failed_checks: Vec::new(),
            is_complete: true,
            held: None,
            is_replaced: true,
            changes_day: None,
            definition: None,
        }
    }

    /// A load whose rows were not counted from any input, so that its counts come from their totals.
    pub fn of_totals(table: &str, day: NaiveDate, summed: &[Column], totals: Totals) -> Self {
        let counts = Counts { read: totals.rows, loaded: totals.rows, ..Counts::default() };
        let sums = summed.iter().map(|column| column.name.clone()).zip(totals.sums).collect();
        Self { sums, ..Self::new(table, day, None, counts) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// The load is committed, and its exchange is still to come.
    Publishing,
    /// Readers can see the load, or could until a later load replaced it.
    Published,
    /// The load has been taken back.
    Undone,
    /// A replay that has yet to end has taken the load back.
    Rewound,
    /// The load's day is past its table's retention.
    Expired,
    /// The load ended with an error of this kind.
    Ended(ErrorKind),
}

impl LoadState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Publishing => "publishing",
            Self::Published => "published",
            Self::Undone => "undone",
            Self::Rewound => "rewound",
            Self::Expired => "expired",
            Self::Ended(kind) => kind.status(),
        }
    }

    /// Whether a load in this state is ignored, as if its day had never been tried.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Undone | Self::Rewound | Self::Expired)
    }
}

impl<'a> Field<'a> for LoadState {
    fn into_value(self) -> Value<'a> {
        self.word().into()
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        let word = value.as_text()?;
        let ended =
            [ErrorKind::Failed, ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::Busy].map(Self::Ended);
        [Self::Publishing, Self::Published, Self::Undone, Self::Rewound, Self::Expired]
            .into_iter()
            .chain(ended)
            .find(|state| state.word() == word)
    }
}

/// What the column `is_complete` says of a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub(super) enum Completeness {
    Incomplete = 0,
    Complete = 1,
    /// The load is complete again as soon as its table's swap is done.
    Lagging = 2,
}

impl<'a> Field<'a> for Completeness {
    fn into_value(self) -> Value<'a> {
        Value::Int(self as i64)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        Self::from_repr(usize::from_value(value)?)
    }
}

/// A load as the journal has it.
#[derive(Clone, Debug)]
pub struct LoadRecord {
    pub day: NaiveDate,
    pub run: i64,
    pub batch: i64,
    pub state: LoadState,
    pub counts: Counts,
    pub keys: Option<Range<i64>>,
    pub rejects_kept: u64,
    pub is_complete: bool,
    /// The rows that the table has on the day.
    pub held: u64,
    pub is_replaced: bool,
    pub changes_day: Option<NaiveDate>,
    /// A load of format 1 has no definition, until a command that writes gives it one.
    pub definition: Option<Definition>,
}

impl LoadRecord {
    /// Whether the same input would give the same rows under this definition.
    pub fn follows(&self, definition: &Definition) -> bool {
        self.definition.as_ref().is_none_or(|then| then.rows == definition.rows)
    }

    pub fn id(&self) -> LoadId {
        LoadId { day: self.day, run: self.run, batch: self.batch }
    }

    pub fn is_baseline(&self) -> bool {
        self.batch == BASELINE
    }
}
