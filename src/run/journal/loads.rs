//! One table's load of one day: its input, counts, sums and keys.

use std::collections::HashMap;
use std::ops::Range;

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::NaiveDate;

use super::{Journal, note, of_days, of_load};
use crate::db::{Filter, Select, Session};
use crate::error::{ErrorKind, Result};
use crate::model::{Rows, Size, Span, Value, Warehouse};
use crate::run::{Counts, MemberCounts};
use crate::source::InputFile;

#[derive(Clone, Debug)]
pub struct Load {
    pub table: String,
    pub day: NaiveDate,
    /// None for an aggregate, and for an undated dimension that only stood as it was.
    pub input: Option<InputFile>,
    pub counts: Counts,
    /// The surrogate keys that a dimension gave out.
    pub keys: Option<Range<i64>>,
    pub sums: Vec<(String, BigDecimal)>,
    pub rejects_kept: u64,
    /// Whether no row was rejected: its own, or for an aggregate its fact's.
    pub is_complete: bool,
}

/// A dimension's sums: how many current members it has, and the bytes of their values.
const MEMBER_SUMS: [&str; 2] = ["flatload_members", "flatload_member_bytes"];

impl Load {
    pub fn set_members(&mut self, size: Size) {
        self.sums =
            MEMBER_SUMS.map(String::from).into_iter().zip([size.rows, size.bytes].map(Into::into)).collect();
    }

    pub fn new(table: &str, day: NaiveDate, input: Option<InputFile>, counts: Counts) -> Self {
        let (keys, sums, rejects_kept) = Default::default();
        Self { table: table.to_owned(), day, input, counts, keys, sums, rejects_kept, is_complete: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// Committed, with its exchange still to come.
    Publishing,
    /// Readers can see it, or could until a later load replaced it.
    Published,
    Undone,
    Ended(ErrorKind),
}

impl LoadState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Publishing => "publishing",
            Self::Published => "published",
            Self::Undone => "undone",
            Self::Ended(kind) => kind.status(),
        }
    }

    fn from_word(word: &str) -> Option<Self> {
        let ended =
            [ErrorKind::Failed, ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::Busy].map(Self::Ended);
        [Self::Publishing, Self::Published, Self::Undone]
            .into_iter()
            .chain(ended)
            .find(|state| state.word() == word)
    }
}

/// A load as the journal has it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub day: NaiveDate,
    pub run: i64,
    pub state: LoadState,
    pub counts: Counts,
    pub keys: Option<Range<i64>>,
    pub rejects_kept: u64,
    pub is_complete: bool,
}

impl Entry {
    fn read(row: &[Value]) -> Option<Self> {
        let count = |position: usize| u64::try_from(row[position].as_int()?).ok();
        let members = || {
            Some(MemberCounts {
                new: count(8)?,
                changed: count(9)?,
                deleted: count(10)?,
                unchanged: count(11)?,
            })
        };
        Some(Self {
            day: row[1].as_day()?,
            run: row[2].as_int()?,
            state: LoadState::from_word(row[3].as_text()?)?,
            counts: Counts {
                read: count(4)?,
                loaded: count(5)?,
                rejected: count(6)?,
                filtered: count(7)?,
                members: members(),
            },
            keys: row[12].as_int().zip(row[13].as_int()).map(|(first, next)| first..next),
            rejects_kept: count(14)?,
            is_complete: count(15)? == 1,
        })
    }
}

impl Journal {
    fn entries(&self, session: &mut Session, filters: &[Filter], limit: Option<u64>) -> Result<Vec<Entry>> {
        let columns: Vec<_> = self.tables.loads.column_names().collect();
        let select = Select { columns: &columns, filters, newest_first: &["business_day", "run_id"], limit };
        session.collect(&session.dialect().select(&self.tables.loads, select), Entry::read)
    }

    /// A table's loads in every state, the newest first.
    pub fn attempts(&self, session: &mut Session, table: &str, days: Span) -> Result<Vec<Entry>> {
        self.entries(session, &of_days(table, days), None)
    }

    /// The newest first.
    pub fn published(
        &self,
        session: &mut Session,
        table: &str,
        days: Span,
        limit: Option<u64>,
    ) -> Result<Vec<Entry>> {
        let mut filters = of_days(table, days);
        filters.push(Filter::Is("state", LoadState::Published.word().into()));
        self.entries(session, &filters, limit)
    }

    /// For each day the load that readers see, the latest day first.
    pub fn in_force(&self, session: &mut Session, table: &str, days: Span) -> Result<Vec<Entry>> {
        let mut loads = self.published(session, table, days, None)?;
        loads.dedup_by_key(|load| load.day);
        Ok(loads)
    }

    pub fn newest(&self, session: &mut Session, table: &str) -> Result<Option<Entry>> {
        Ok(self.published(session, table, Span::ALL, Some(1))?.pop())
    }

    /// The files that a table's loads read, by day and run.
    pub fn inputs(
        &self,
        session: &mut Session,
        table: &str,
        days: Span,
    ) -> Result<HashMap<(NaiveDate, i64), InputFile>> {
        let columns = &["business_day", "run_id", "file_name", "file_bytes", "fingerprint", "header"];
        let select = Select { columns, filters: &of_days(table, days), ..Select::default() };
        let inputs = session.collect(&session.dialect().select(&self.tables.inputs, select), |row| {
            let file = InputFile {
                name: row[2].as_text()?.to_owned(),
                bytes: row[3].as_int()?.try_into().ok()?,
                fingerprint: row[4].as_text()?.to_owned(),
                header: serde_json::from_str(row[5].as_text()?).ok()?,
            };
            Some(((row[0].as_day()?, row[1].as_int()?), file))
        })?;
        Ok(inputs.into_iter().collect())
    }

    /// By column.
    pub fn sums(
        &self,
        session: &mut Session,
        table: &str,
        load: &Entry,
    ) -> Result<HashMap<String, BigDecimal>> {
        let filters = &of_load(table, load.day, load.run);
        let select = Select { columns: &["column_name", "total"], filters, ..Select::default() };
        let sums = session.collect(&session.dialect().select(&self.tables.sums, select), |row| {
            Some((row[0].as_text()?.to_owned(), row[1].as_text()?.parse().ok()?))
        })?;
        Ok(sums.into_iter().collect())
    }

    /// What a dimension held after its newest load, if that recorded it.
    pub fn members(&self, session: &mut Session, table: &str) -> Result<Option<Size>> {
        let Some(newest) = self.newest(session, table)? else { return Ok(None) };
        let sums = self.sums(session, table, &newest)?;
        let [rows, bytes] = MEMBER_SUMS.map(|name| sums.get(name)?.to_u64());
        Ok(rows.zip(bytes).map(|(rows, bytes)| Size { rows, bytes }))
    }

    pub fn record_loads(
        &self,
        session: &mut Session,
        warehouse: &Warehouse,
        run: i64,
        loads: &[Load],
        state: impl Fn(&Load) -> LoadState,
    ) -> Result<()> {
        let (mut rows, mut inputs, mut sums) = (Rows::default(), Rows::default(), Rows::default());
        for load in loads {
            let key = [load.table.as_str().into(), load.day.into(), run.into()];
            let Counts { read, loaded, rejected, filtered, members } = load.counts;
            let classes = members
                .map_or([Value::Null; 4], |m| [m.new, m.changed, m.deleted, m.unchanged].map(Value::count));
            let keys =
                load.keys.as_ref().map_or([Value::Null; 2], |keys| [keys.start.into(), keys.end.into()]);
            let counts = [read, loaded, rejected, filtered].map(Value::count);
            let rest = [load.rejects_kept, load.is_complete.into(), warehouse.is_daily(&load.table).into()];
            let state = [state(load).word().into()];
            rows.push(
                key.into_iter()
                    .chain(state)
                    .chain(counts)
                    .chain(classes)
                    .chain(keys)
                    .chain(rest.map(Value::count)),
            );
            if let Some(file) = &load.input {
                let header = serde_json::Value::from(file.header.as_slice()).to_string();
                let about = [
                    Value::Int(1),
                    note(&file.name),
                    Value::count(file.bytes),
                    Value::Text(&file.fingerprint),
                    Value::Text(&header),
                ];
                inputs.push(key.into_iter().chain(about));
            }
            for (column, total) in &load.sums {
                sums.push(
                    key.into_iter().chain([Value::Text(column), Value::Text(&total.to_plain_string())]),
                );
            }
        }
        session.load(&self.tables.loads, &rows)?;
        session.load(&self.tables.inputs, &inputs)?;
        session.load(&self.tables.sums, &sums)
    }

    /// Sets the state of a run's loads of a table.
    pub fn mark_loads(
        &self,
        session: &mut Session,
        run: i64,
        table: &str,
        days: Span,
        state: LoadState,
    ) -> Result<()> {
        let mut filters = of_days(table, days);
        filters.push(Filter::Is("run_id", run.into()));
        if state == LoadState::Undone {
            filters.push(Filter::Is("state", LoadState::Published.word().into()));
        }
        let sql =
            session.dialect().update(&self.tables.loads.name, &[("state", state.word().into())], &filters);
        session.execute(&sql).map(drop)
    }
}
