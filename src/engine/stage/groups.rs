//! An aggregate's groups, added up as the facts pass through the loader.

use chrono::NaiveDate;
use indexmap::IndexSet;

use crate::engine::plan::{FactPlan, MAX_GROUP_BYTES};
use crate::error::Result;
use crate::model::{Aggregate, ColumnType, Expr, Fact, Function, Value, pack, unpack};
use crate::spill::Spool;

/// What a group takes beside its key and its measures.
const GROUP_BYTES: usize = 96;

/// How one measure is added up.
#[derive(Clone, Copy)]
struct Accumulator {
    function: Function,
    /// The position of the fact's column that it reads. `count(*)` reads none.
    column: Option<usize>,
    /// The type of its result.
    kind: ColumnType,
}

pub struct Groups {
    /// The positions of the grouping columns among the fact's columns.
    group_by: Vec<usize>,
    measures: Vec<Accumulator>,
    /// The packed groups of the day in hand, and their measures one group after another.
    keys: IndexSet<Box<[u8]>, hashbrown::DefaultHashBuilder>,
    values: Vec<Value<'static>>,
    key: Vec<u8>,
    bytes: usize,
    /// The aggregate's rows of the days that have ended. It becomes `None` once there are too many groups or a sum is
    /// too large. The server then computes the whole aggregate, and says what is wrong.
    pub rows: Option<Spool>,
}

impl Groups {
    /// Returns empty groups for each aggregate that the loader can add up, and `None` for the others.
    pub fn for_plan(plan: &FactPlan) -> Vec<Option<Self>> {
        plan.aggregates
            .iter()
            .map(|planned| planned.obstacle.is_none().then(|| Self::new(plan.fact, planned.aggregate)))
            .collect()
    }

    /// Every measure must be a plain one.
    fn new(fact: &Fact, aggregate: &Aggregate) -> Self {
        let position = |name: &str| fact.columns.iter().position(|column| column.name == name);
        let measures = aggregate.measures.iter().map(|measure| {
            let read = if let Some(Expr::Column(column)) = &measure.argument {
                position(&column.name)
            } else {
                None
            };
            Accumulator { function: measure.function, column: read, kind: measure.column.kind }
        });
        let group_by = aggregate.group_by.iter().filter_map(|column| position(&column.name)).collect();
        Self {
            group_by,
            measures: measures.collect(),
            keys: IndexSet::default(),
            values: Vec::new(),
            key: Vec::new(),
            bytes: 0,
            rows: Some(Spool::default()),
        }
    }

    pub fn add(&mut self, row: &[Value]) {
        if self.rows.is_some() && self.try_add(row).is_none() {
            self.keys = IndexSet::default();
            self.values = Vec::new();
            self.rows = None;
        }
    }

    fn try_add(&mut self, row: &[Value]) -> Option<()> {
        self.key.clear();
        for &position in &self.group_by {
            pack(row[position], &mut self.key);
        }
        let group = self.keys.get_index_of(self.key.as_slice()).or_else(|| self.open_group())?;
        for (total, &Accumulator { function, column, kind }) in
            self.values[group * self.measures.len()..].iter_mut().zip(&self.measures)
        {
            let value = column.map_or(Value::Int(1), |position| row[position]);
            if !value.is_null() {
                *total = combined(function, kind, *total, value)?;
            }
        }
        Some(())
    }

    fn open_group(&mut self) -> Option<usize> {
        self.bytes += GROUP_BYTES + self.key.len() + self.measures.len() * size_of::<Value>();
        let start = |measure: &Accumulator| {
            if measure.function == Function::Count { Value::Int(0) } else { Value::Null }
        };
        self.values.extend(self.measures.iter().map(start));
        (self.bytes as u64 <= MAX_GROUP_BYTES).then(|| self.keys.insert_full(self.key.as_slice().into()).0)
    }

    /// The groups become rows, nearly in the order of the aggregate's key.
    pub fn end_day(&mut self, day: NaiveDate) -> Result<()> {
        let keys = std::mem::take(&mut self.keys);
        let values = std::mem::take(&mut self.values);
        let mut groups: Vec<_> = keys.iter().zip(values.chunks(self.measures.len())).collect();
        groups.sort_unstable_by_key(|(key, _)| *key);
        self.bytes = 0;
        let Some(rows) = &mut self.rows else { return Ok(()) };
        groups.into_iter().try_for_each(|(key, measures)| {
            rows.push_row(std::iter::once(day.into()).chain(unpack(key)).chain(measures.iter().copied()))
        })
    }
}

/// Adds a value to a measure's total. Returns `None` for a sum that leaves its column's range.
pub fn combined(
    function: Function,
    kind: ColumnType,
    total: Value<'static>,
    value: Value,
) -> Option<Value<'static>> {
    if function == Function::Count {
        return Some(Value::Int(total.as_int()? + 1));
    }
    if let (Function::Sum, ColumnType::Decimal { precision, scale }) = (function, kind) {
        let units = ordinal(total).unwrap_or(0).checked_add(ordinal(value)?)?;
        let fits = units.unsigned_abs().checked_ilog10().is_none_or(|digits| digits < precision.into());
        return fits.then_some(Value::Decimal { units, scale });
    }
    if !total.is_null() && (ordinal(value) < ordinal(total)) != (function == Function::Min) {
        return Some(total);
    }
    match value {
        Value::Int(number) => Some(Value::Int(number)),
        Value::Decimal { units, scale } => Some(Value::Decimal { units, scale }),
        Value::Date(day) => Some(Value::Date(day)),
        Value::Timestamp(moment) => Some(Value::Timestamp(moment)),
        Value::Null | Value::Double(_) | Value::Text(_) => None,
    }
}

/// A number in its smallest unit, or a moment in microseconds.
fn ordinal(value: Value) -> Option<i128> {
    match value {
        Value::Int(number) => Some(number.into()),
        Value::Decimal { units, .. } => Some(units),
        Value::Date(day) => Some(day.to_epoch_days().into()),
        Value::Timestamp(moment) => Some(moment.and_utc().timestamp_micros().into()),
        Value::Null | Value::Double(_) | Value::Text(_) => None,
    }
}
