//! How the loader lays out a row of a dimension.

use chrono::NaiveDate;

use crate::model::{Column, Dimension, FIRST_DAY, OPEN, Treatment, Value};

/// A row has the surrogate key, the natural key, the other columns, and last the two dates of a type 2 version.
#[derive(Clone)]
pub struct RowShape<'a> {
    pub dimension: &'a Dimension,
    /// The positions among the dimension's columns of those between the surrogate key and the dates.
    pub order: Vec<usize>,
}

impl<'a> RowShape<'a> {
    pub fn of(dimension: &'a Dimension) -> Self {
        let key = &dimension.source.key;
        let attributes = (0..dimension.columns.len()).filter(|position| !key.contains(position));
        Self { dimension, order: key.iter().copied().chain(attributes).collect() }
    }

    /// The columns between the surrogate key and the dates.
    pub fn columns(&self) -> impl Iterator<Item = &'a Column> {
        self.order.iter().map(|&position| &self.dimension.columns[position])
    }

    pub fn surrogate_key(&self, row: &[Value]) -> i64 {
        row[0].as_int().unwrap_or_default()
    }

    pub fn natural_key<'r, 'v>(&self, row: &'r [Value<'v>]) -> &'r [Value<'v>] {
        &row[1..=self.dimension.source.key.len()]
    }

    /// The values of the `columns`.
    pub fn values<'r, 'v>(&self, row: &'r [Value<'v>]) -> &'r [Value<'v>] {
        &row[1..=self.order.len()]
    }

    /// The day on which the version was closed. It is `OPEN` for a current one, and for a row without dates.
    pub fn valid_to(&self, row: &[Value]) -> NaiveDate {
        row.get(2 + self.order.len()).and_then(|end| end.as_day()).unwrap_or(OPEN)
    }

    /// The value of the column that is treated so, if the dimension has such a column.
    pub fn value_for<'v>(&self, treatment: Treatment, row: &[Value<'v>]) -> Option<Value<'v>> {
        let position =
            self.order.iter().position(|&column| self.dimension.treatments[column] == treatment)?;
        Some(row[1 + position])
    }

    /// Whether rows say on which day they came.
    pub fn has_first_day(&self) -> bool {
        self.dimension.is_versioned() || self.dimension.column_for(Treatment::Since).is_some()
    }

    /// The first day on which facts can point at the row, if the row says that.
    pub fn first_day(&self, row: &[Value]) -> Option<NaiveDate> {
        let value = row.get(1 + self.order.len()).copied().or(self.value_for(Treatment::Since, row))?;
        // A member from before its dimension recorded such days has always been there.
        Some(value.as_day().unwrap_or(FIRST_DAY))
    }
}
