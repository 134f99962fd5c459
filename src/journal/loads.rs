//! Records loads, and finds them again.

use std::collections::HashMap;

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::NaiveDate;

use super::Journal;
use super::batches::Batch;
use super::columns::{BIGINT, BOOL, DATE, Field, HASH, INT, LONG_NUMBER, NAME, WORD};
use super::counts::Counts;
use super::inputs::add_parts;
use super::load::{
    BASELINE, Completeness, Load, LoadId, LoadRecord, LoadState, MEMBER_BYTES, MEMBERS, of_days, of_load,
};
use super::record::{Record, journal_table, record};
use crate::db::{Dialect, Filter, Select, Session, Sql, Totals};
use crate::error::Result;
use crate::model::{Column, DateRange, Definition, Rows, Size, Warehouse};
use crate::scd::MemberCounts;

journal_table! {
    /// One table's load of one day.
    pub struct LoadRow<'a> in "loads" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        state: LoadState = WORD,
        rows_read: u64 = BIGINT,
        rows_loaded: u64 = BIGINT,
        rows_rejected: u64 = BIGINT,
        rows_filtered: u64 = BIGINT,
        rows_new: Option<u64> = BIGINT,
        rows_changed: Option<u64> = BIGINT,
        rows_deleted: Option<u64> = BIGINT,
        rows_unchanged: Option<u64> = BIGINT,
        first_key: Option<i64> = BIGINT,
        next_key: Option<i64> = BIGINT,
        rejects_kept: u64 = BIGINT,
        is_complete: Completeness = BOOL,
        is_daily: bool = BOOL,
        rows_held: u64 = BIGINT,
        is_replaced: bool = BOOL,
        changes_day: Option<NaiveDate> = DATE,
        definition: Option<&'a str> = HASH.added_in(2),
        day_definition: Option<&'a str> = HASH.added_in(2),
    }
}

journal_table! {
    /// The exact sum of one column over the rows that a load left in its table.
    pub struct SumRow<'a> in "sums" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        column_name: &'a str = NAME.key(),
        total: &'a str = LONG_NUMBER,
    }
}

record! {
    /// The columns of a [`SumRow`] that follow its load key.
    struct ColumnSum<'a> {
        column_name: &'a str,
        total: &'a str,
    }
}

impl<'a> LoadRow<'a> {
    fn new(
        load: &'a Load,
        batch: Batch,
        state: LoadState,
        is_daily: bool,
        definition: Option<&'a Definition>,
    ) -> Self {
        let Counts { read, loaded, rejected, filtered, members } = load.counts;
        Self {
            table_name: &load.table,
            business_day: load.day,
            run_id: batch.run,
            batch_number: batch.number,
            state,
            rows_read: read,
            rows_loaded: loaded,
            rows_rejected: rejected,
            rows_filtered: filtered,
            rows_new: members.map(|members| members.new),
            rows_changed: members.map(|members| members.changed),
            rows_deleted: members.map(|members| members.deleted),
            rows_unchanged: members.map(|members| members.unchanged),
            first_key: load.keys.as_ref().map(|keys| keys.start),
            next_key: load.keys.as_ref().map(|keys| keys.end),
            rejects_kept: load.rejects_kept,
            is_complete: if load.is_complete { Completeness::Complete } else { Completeness::Incomplete },
            is_daily,
            rows_held: load.held.unwrap_or(loaded),
            is_replaced: load.is_replaced,
            changes_day: load.changes_day,
            definition: definition.map(|definition| definition.rows.as_str()),
            day_definition: definition.and_then(|definition| definition.days.as_deref()),
        }
    }

    fn member_counts(&self) -> Option<MemberCounts> {
        Some(MemberCounts {
            new: self.rows_new?,
            changed: self.rows_changed?,
            deleted: self.rows_deleted?,
            unchanged: self.rows_unchanged?,
        })
    }

    fn into_record(self) -> LoadRecord {
        LoadRecord {
            day: self.business_day,
            run: self.run_id,
            batch: self.batch_number,
            state: self.state,
            counts: Counts {
                read: self.rows_read,
                loaded: self.rows_loaded,
                rejected: self.rows_rejected,
                filtered: self.rows_filtered,
                members: self.member_counts(),
            },
            keys: self.first_key.zip(self.next_key).map(|(first, next)| first..next),
            rejects_kept: self.rejects_kept,
            is_complete: self.is_complete == Completeness::Complete,
            held: self.rows_held,
            is_replaced: self.is_replaced,
            changes_day: self.changes_day,
            definition: self.definition.map(|rows| Definition {
                rows: rows.to_owned(),
                days: self.day_definition.map(str::to_owned),
            }),
        }
    }
}

impl Journal {
    /// The loads that pass the filters, the newest first.
    pub(super) fn entries(
        &self,
        session: &mut Session,
        filters: &[Filter],
        limit: Option<u64>,
    ) -> Result<Vec<LoadRecord>> {
        let select = Select {
            columns: LoadRow::COLUMNS,
            filters,
            newest_first: &["business_day", "run_id", "batch_number"],
            limit,
        };
        self.select(session, &self.tables.loads, select, |row| Some(LoadRow::read(row)?.into_record()))
    }

    /// A table's loads in every state, the newest first.
    pub fn attempts(&self, session: &mut Session, table: &str, days: DateRange) -> Result<Vec<LoadRecord>> {
        self.entries(session, &of_days(table, days), None)
    }

    /// A table's published loads, the newest first. Those that a later load has replaced are among them.
    pub fn published(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
        limit: Option<u64>,
    ) -> Result<Vec<LoadRecord>> {
        let mut filters = of_days(table, days);
        filters.push(Filter::Is("state", LoadState::Published.word().into()));
        self.entries(session, &filters, limit)
    }

    /// For each day the load that readers see, the latest day first.
    pub fn current_loads(
        &self,
        session: &mut Session,
        table: &str,
        days: DateRange,
    ) -> Result<Vec<LoadRecord>> {
        let mut loads = self.published(session, table, days, None)?;
        loads.dedup_by_key(|load| load.day);
        Ok(loads)
    }

    /// The published load of the table's latest day.
    pub fn newest(&self, session: &mut Session, table: &str) -> Result<Option<LoadRecord>> {
        Ok(self.published(session, table, DateRange::ALL, Some(1))?.pop())
    }

    /// The last day of the table's baseline, if that is `since` or later.
    pub fn baseline_end(
        &self,
        session: &mut Session,
        table: &str,
        since: NaiveDate,
    ) -> Result<Option<NaiveDate>> {
        let mut filters = of_days(table, DateRange::since(since));
        filters.push(Filter::Is("state", LoadState::Published.word().into()));
        filters.push(Filter::Is("batch_number", BASELINE.into()));
        Ok(self.entries(session, &filters, Some(1))?.pop().map(|load| load.day))
    }

    /// Whether any command has changed the table's rows, and has not been undone.
    pub fn has_loaded(&self, session: &mut Session, table: &str) -> Result<bool> {
        Ok(self.attempts(session, table, DateRange::ALL)?.iter().any(|load| match load.state {
            LoadState::Published => !load.is_baseline(),
            LoadState::Publishing | LoadState::Rewound | LoadState::Expired => true,
            LoadState::Undone | LoadState::Ended(_) => false,
        }))
    }

    /// The sums that a load recorded, by the name of their column.
    pub fn sums(
        &self,
        session: &mut Session,
        table: &str,
        load: &LoadRecord,
    ) -> Result<HashMap<String, BigDecimal>> {
        let filters = &of_load(table, load.id());
        let select = Select { columns: ColumnSum::COLUMNS, filters, ..Select::default() };
        let sums = self.select(session, &self.tables.sums, select, |row| {
            let sum = ColumnSum::read(row)?;
            Some((sum.column_name.to_owned(), sum.total.parse().ok()?))
        })?;
        Ok(sums.into_iter().collect())
    }

    /// The number of rows that a load left in its table, and their sums in the order of `summed`.
    pub fn totals(
        &self,
        session: &mut Session,
        table: &str,
        load: &LoadRecord,
        summed: &[Column],
    ) -> Result<Totals> {
        let mut sums = self.sums(session, table, load)?;
        let sums = summed.iter().map(|column| sums.remove(&column.name).unwrap_or_default()).collect();
        Ok(Totals { rows: load.held, sums })
    }

    /// The number and the size of the members that a dimension had after its newest load, if that load recorded them.
    pub fn members(&self, session: &mut Session, table: &str) -> Result<Option<Size>> {
        let Some(newest) = self.newest(session, table)? else { return Ok(None) };
        let sums = self.sums(session, table, &newest)?;
        let rows = sums.get(MEMBERS).and_then(BigDecimal::to_u64);
        let bytes = sums.get(MEMBER_BYTES).and_then(BigDecimal::to_u64);
        Ok(rows.zip(bytes).map(|(rows, bytes)| Size { rows, bytes }))
    }

    /// Records the loads of a batch, with their inputs and their sums.
    pub fn record_loads(
        &self,
        session: &mut Session,
        warehouse: &Warehouse,
        batch: Batch,
        loads: &[Load],
        state: impl Fn(&Load) -> LoadState,
    ) -> Result<()> {
        let mut rows = Rows::default();
        let mut inputs = Rows::default();
        let mut sums = Rows::default();
        let mut declared = HashMap::new();
        for load in loads {
            let declared = declared.entry(&load.table).or_insert_with(|| warehouse.definition(&load.table));
            let definition = load.definition.as_ref().or(declared.as_ref());
            let is_daily = warehouse.is_daily(&load.table);
            rows.push(LoadRow::new(load, batch, state(load), is_daily, definition).values());
            if let Some(input) = &load.input {
                add_parts(&mut inputs, &load.table, LoadId::of(batch, load.day), input);
            }
            for (column, total) in &load.sums {
                let sum = SumRow {
                    table_name: &load.table,
                    business_day: load.day,
                    run_id: batch.run,
                    batch_number: batch.number,
                    column_name: column,
                    total: &total.to_plain_string(),
                };
                sums.push(sum.values());
            }
        }
        session.load(&self.tables.loads, &rows)?;
        session.load(&self.tables.inputs, &inputs)?;
        session.load(&self.tables.sums, &sums)
    }

    /// Moves a table's loads of some days that pass the filters from one state to another.
    pub fn mark_loads(
        &self,
        session: &mut Session,
        loads: (&str, DateRange),
        filters: &[Filter],
        states: [LoadState; 2],
    ) -> Result<()> {
        session.execute(&self.marking_loads(session.dialect(), loads, filters, states)).map(drop)
    }

    /// The statement of `mark_loads`.
    pub fn marking_loads(
        &self,
        dialect: &dyn Dialect,
        (table, days): (&str, DateRange),
        filters: &[Filter],
        [from, to]: [LoadState; 2],
    ) -> Sql {
        let filters = [&of_days(table, days), filters, &[Filter::Is("state", from.word().into())]].concat();
        dialect.update(&self.tables.loads.name, &[("state", to.word().into())], &filters)
    }

    pub fn mark_incomplete(&self, session: &mut Session, table: &str, days: DateRange) -> Result<()> {
        let sql = session.dialect().update(
            &self.tables.loads.name,
            &[("is_complete", Completeness::Incomplete.into_value())],
            &of_days(table, days),
        );
        session.execute(&sql).map(drop)
    }

    /// Picks the loads of a batch, and those that its run recorded later.
    pub fn from_batch(run: i64, batch: i64) -> [Filter<'static>; 2] {
        [Filter::Is("run_id", run.into()), Filter::AtLeast("batch_number", batch.into())]
    }

    /// Picks the loads that come from the changes of `day` or later.
    pub fn from_changes(day: NaiveDate) -> [Filter<'static>; 1] {
        [Filter::AtLeast("changes_day", day.into())]
    }
}
