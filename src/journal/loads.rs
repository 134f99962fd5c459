//! Records loads, and finds them again.

use std::collections::HashMap;

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::NaiveDate;

use super::inputs::add_parts;
use super::load::{BASELINE, Load, LoadId, LoadRecord, LoadState, MEMBER_SUMS};
use super::{Batch, Counts, Journal, of_days, of_load};
use crate::db::{Filter, Select, Session, Totals};
use crate::error::Result;
use crate::model::{Column, DateRange, Rows, Size, Value, Warehouse};

impl Journal {
    pub(super) fn entries(
        &self,
        session: &mut Session,
        filters: &[Filter],
        limit: Option<u64>,
    ) -> Result<Vec<LoadRecord>> {
        let columns = self.stored_columns(&self.tables.loads);
        let select = Select {
            columns: &columns,
            filters,
            newest_first: &["business_day", "run_id", "batch_number"],
            limit,
        };
        session.collect(&session.dialect().select(&self.tables.loads, select), LoadRecord::read)
    }

    /// A table's loads in every state, the newest first.
    pub fn attempts(&self, session: &mut Session, table: &str, days: DateRange) -> Result<Vec<LoadRecord>> {
        self.entries(session, &of_days(table, days), None)
    }

    /// The newest first.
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

    /// By column.
    pub fn sums(
        &self,
        session: &mut Session,
        table: &str,
        load: &LoadRecord,
    ) -> Result<HashMap<String, BigDecimal>> {
        let filters = &of_load(table, load.id());
        let select = Select { columns: &["column_name", "total"], filters, ..Select::default() };
        let sums = session.collect(&session.dialect().select(&self.tables.sums, select), |row| {
            Some((row[0].as_text()?.to_owned(), row[1].as_text()?.parse().ok()?))
        })?;
        Ok(sums.into_iter().collect())
    }

    /// What a load left in its table.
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
        batch: Batch,
        loads: &[Load],
        state: impl Fn(&Load) -> LoadState,
    ) -> Result<()> {
        let (mut rows, mut inputs, mut sums) = (Rows::default(), Rows::default(), Rows::default());
        let mut declared = HashMap::new();
        for load in loads {
            let declared = declared.entry(&load.table).or_insert_with(|| warehouse.definition(&load.table));
            let definition = load.definition.as_ref().or(declared.as_ref());
            let hashes =
                [definition.map(|it| it.rows.as_str()), definition.and_then(|it| it.days.as_deref())];
            let key = LoadId::of(batch, load.day).key(&load.table);
            let Counts { read, loaded, rejected, filtered, members } = load.counts;
            let classes = members
                .map_or([Value::Null; 4], |m| [m.new, m.changed, m.deleted, m.unchanged].map(Value::count));
            let keys =
                load.keys.as_ref().map_or([Value::Null; 2], |keys| [keys.start.into(), keys.end.into()]);
            let counts = [read, loaded, rejected, filtered].map(Value::count);
            let rest = [
                load.rejects_kept,
                load.is_complete.into(),
                warehouse.is_daily(&load.table).into(),
                load.held.unwrap_or(loaded),
                load.is_replaced.into(),
            ];
            let state = [state(load).word().into()];
            rows.push(
                key.into_iter()
                    .chain(state)
                    .chain(counts)
                    .chain(classes)
                    .chain(keys)
                    .chain(rest.map(Value::count))
                    .chain([load.changes_day.into()])
                    .chain(hashes.map(Value::from)),
            );
            if let Some(input) = &load.input {
                add_parts(&mut inputs, key, input);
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

    /// Moves a table's loads of some days that pass the filters from one state to another.
    pub fn mark_loads(
        &self,
        session: &mut Session,
        (table, days): (&str, DateRange),
        filters: &[Filter],
        [from, to]: [LoadState; 2],
    ) -> Result<()> {
        let filters = [&of_days(table, days), filters, &[Filter::Is("state", from.word().into())]].concat();
        let sql = session.dialect().update(&self.tables.loads.name, &[("state", to.word().into())], &filters);
        session.execute(&sql).map(drop)
    }

    pub fn mark_incomplete(&self, session: &mut Session, table: &str, days: DateRange) -> Result<()> {
        let sql = session.dialect().update(
            &self.tables.loads.name,
            &[("is_complete", 0.into())],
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
