//! What a dimension's rows were before a day, told from what they are now and from the journal.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use chrono::NaiveDate;

use super::versions;
use crate::db::Session;
use crate::engine::plan::DimensionPlan;
use crate::error::{Error, Result};
use crate::journal::{FormerValue, Journal};
use crate::model::{DateRange, OPEN, Treatment, Value};
use crate::scd::Before;

/// Overwritten values by surrogate key, the oldest of a column last.
pub type Former = HashMap<i64, Vec<FormerValue>>;

/// What the loads of a day and of those after it have done.
pub struct EarlierLoads {
    pub day: NaiveDate,
    pub first_key: i64,
    given_keys: Vec<Range<i64>>,
    former: Former,
    /// Whether facts that stay may point at the placeholders that were made for the day.
    pub keeps_placeholders: bool,
}

impl EarlierLoads {
    pub fn read(journal: &Journal, session: &mut Session, table: &str, day: NaiveDate) -> Result<Self> {
        let (loads, mut former) =
            (journal.published(session, table, DateRange::since(day), None)?, Former::new());
        let first_key =
            loads.iter().filter_map(|load| Some(load.keys.as_ref()?.start)).min().unwrap_or(i64::MAX);
        // A day at a time and the oldest first, so that no more than one value of a column is ever kept.
        for day in loads.iter().map(|load| load.day).collect::<BTreeSet<_>>() {
            for value in journal.former_values(session, table, DateRange::day(day), None)?.into_iter().rev() {
                let values = former.entry(value.surrogate_key).or_default();
                if !values.iter().any(|older| older.column == value.column) {
                    values.push(value);
                }
            }
        }
        let given_keys = loads.iter().filter_map(|load| load.keys.clone()).collect();
        Ok(Self { day, first_key, given_keys, former, keeps_placeholders: false })
    }

    /// Those of the rows that have been overwritten, each packed.
    pub fn overwritten_keys(&self) -> versions::Keys {
        versions::surrogate_keys(self.former.keys().copied())
    }

    /// `row` has the columns of `DimensionPlan::member_table`.
    pub fn before<'v>(&'v self, plan: &DimensionPlan, row: &[Value<'v>]) -> Result<Before<'v>> {
        let (key, (stored, dates)) =
            (row[0].as_int().unwrap_or_default(), row[1..].split_at(plan.order.len()));
        let own = |treatment| plan.value_for(treatment, row);
        // Another program may have added members since.
        let is_others = plan.table.is_adopted
            && key >= self.first_key
            && plan.dimension.is_plain()
            && !self.given_keys.iter().any(|keys| keys.contains(&key));
        let is_new =
            !is_others && plan.birth_of(row).map_or(key >= self.first_key, |birth| birth >= self.day);
        let arrived_since =
            own(Treatment::Arrived).and_then(Value::as_day).is_some_and(|day| day >= self.day);
        if is_new && !(self.keeps_placeholders && own(Treatment::Inferred) == Some(Value::Int(1))) {
            return Ok(Before::Absent);
        }
        let mut values = self.former.get(&key).map(|former| restored(plan, stored, former)).transpose()?;
        if arrived_since {
            let blank = |(value, &at): (&Value<'v>, &usize)| {
                plan.dimension.treatments[at].in_placeholder().unwrap_or(*value)
            };
            values = Some(stored.iter().zip(&plan.order).map(blank).collect());
        }
        Ok(Before::Present {
            values,
            is_open: dates.last().and_then(|end| end.as_day()).unwrap_or(OPEN) >= self.day,
        })
    }
}

pub fn by_key(values: Vec<FormerValue>) -> Former {
    let mut former = Former::new();
    values.into_iter().for_each(|value| former.entry(value.surrogate_key).or_default().push(value));
    former
}

/// A member's values with the `former` ones put back, the oldest last.
pub fn restored<'v>(
    plan: &DimensionPlan,
    values: &[Value<'v>],
    former: &'v [FormerValue],
) -> Result<Vec<Value<'v>>> {
    let mut values = values.to_vec();
    for (slot, column) in
        values.iter_mut().zip(plan.order.iter().map(|&position| &plan.dimension.columns[position]))
    {
        if let Some(oldest) = former.iter().rfind(|former| former.column == column.name) {
            let value = oldest
                .value
                .as_deref()
                .map_or(Some(Value::Null), |text| Value::from_plain(text, column.kind));
            *slot = value.ok_or_else(|| {
                Error::invalid(format!("a former value of `{}` is no {}", column.name, column.kind))
            })?;
        }
    }
    Ok(values)
}
