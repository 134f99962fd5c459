//! One table's load of one day: its input, counts, sums and keys.

use std::ops::Range;

use bigdecimal::BigDecimal;
use chrono::NaiveDate;

use super::{Batch, Counts};
use crate::db::Totals;
use crate::error::ErrorKind;
use crate::model::{Column, Definition, Size, Value};
use crate::scd::MemberCounts;
use crate::source::Delivery;

/// The batch number of a load that only records the rows that were there. Real batches count from 1.
pub const BASELINE: i64 = 0;

#[derive(Clone, Debug)]
pub struct Load {
    pub table: String,
    pub day: NaiveDate,
    /// None for an aggregate, and for an undated dimension that only stood as it was.
    pub input: Option<Delivery>,
    pub counts: Counts,
    /// The surrogate keys that a dimension gave out.
    pub keys: Option<Range<i64>>,
    pub sums: Vec<(String, BigDecimal)>,
    pub rejects_kept: u64,
    /// For each of the table's checks, the rows that failed it.
    pub failed_checks: Vec<u64>,
    /// Whether no row was rejected: its own, or for an aggregate its fact's.
    pub is_complete: bool,
    /// The rows that the table has on the day, where those are not just the ones loaded.
    pub held: Option<u64>,
    /// False where the day's rows turned out to be right already, and were left alone.
    pub is_replaced: bool,
    /// The day of the file of changes that it comes from.
    pub changes_day: Option<NaiveDate>,
    /// Present where it keeps the rows of an earlier load, and so the definition that those were made by.
    pub definition: Option<Definition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadId {
    pub day: NaiveDate,
    pub run: i64,
    pub batch: i64,
}

impl LoadId {
    /// The first columns of a journal table with the load key.
    pub(super) fn key(self, table: &str) -> [Value<'_>; 4] {
        [table.into(), self.day.into(), self.run.into(), self.batch.into()]
    }

    pub fn of(batch: Batch, day: NaiveDate) -> Self {
        Self { day, run: batch.run, batch: batch.number }
    }
}

/// A dimension's sums: how many current members it has, and the bytes of their values.
pub(super) const MEMBER_SUMS: [&str; 2] = ["flatload_members", "flatload_member_bytes"];

impl Load {
    pub fn set_members(&mut self, size: Size) {
        self.sums =
            MEMBER_SUMS.map(String::from).into_iter().zip([size.rows, size.bytes].map(Into::into)).collect();
    }

    pub fn new(table: &str, day: NaiveDate, input: Option<Delivery>, counts: Counts) -> Self {
        let (table, (keys, sums, rejects_kept, failed_checks, held, changes_day)) =
            (table.to_owned(), Default::default());
        let (is_complete, is_replaced) = (true, true);
        Self {
            table,
            day,
            input,
            counts,
            keys,
            sums,
            rejects_kept,
            failed_checks,
            is_complete,
            held,
            is_replaced,
            changes_day,
            definition: None,
        }
    }

    /// Of rows that no input was counted for.
    pub fn of_totals(table: &str, day: NaiveDate, summed: &[Column], totals: Totals) -> Self {
        let counts = Counts { read: totals.rows, loaded: totals.rows, ..Counts::default() };
        let sums = summed.iter().map(|column| column.name.clone()).zip(totals.sums).collect();
        Self { sums, ..Self::new(table, day, None, counts) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// Committed, with its exchange still to come.
    Publishing,
    /// Readers can see it, or could until a later load replaced it.
    Published,
    Undone,
    /// Taken back by a replay that has yet to end.
    Rewound,
    /// Past its table's retention.
    Expired,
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

    /// Whether the day counts as never tried for it.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Undone | Self::Rewound | Self::Expired)
    }

    fn from_word(word: &str) -> Option<Self> {
        let ended =
            [ErrorKind::Failed, ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::Busy].map(Self::Ended);
        [Self::Publishing, Self::Published, Self::Undone, Self::Rewound, Self::Expired]
            .into_iter()
            .chain(ended)
            .find(|state| state.word() == word)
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
    /// None until a command that writes has seen a load of format 1.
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

    pub(super) fn read(row: &[Value]) -> Option<Self> {
        let count = |position: usize| u64::try_from(row[position].as_int()?).ok();
        let text = |position: usize| Some(row.get(position)?.as_text()?.to_owned());
        let members = || {
            Some(MemberCounts {
                new: count(9)?,
                changed: count(10)?,
                deleted: count(11)?,
                unchanged: count(12)?,
            })
        };
        Some(Self {
            day: row[1].as_day()?,
            run: row[2].as_int()?,
            batch: row[3].as_int()?,
            state: LoadState::from_word(row[4].as_text()?)?,
            counts: Counts {
                read: count(5)?,
                loaded: count(6)?,
                rejected: count(7)?,
                filtered: count(8)?,
                members: members(),
            },
            keys: row[13].as_int().zip(row[14].as_int()).map(|(first, next)| first..next),
            rejects_kept: count(15)?,
            is_complete: count(16)? == 1,
            held: count(18)?,
            is_replaced: count(19)? == 1,
            changes_day: row[20].as_day(),
            definition: text(21).map(|rows| Definition { rows, days: text(22) }),
        })
    }
}
