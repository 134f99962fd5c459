//! What input makes of a member's row, column by column. Rows are packed, with the natural key first and the columns
//! that the loader fills by itself last.

use chrono::NaiveDate;

use crate::model::{Formula, Treatment, Value, pack, unpack};
use crate::scd::RowShape;

pub struct Rules {
    pub is_versioned: bool,
    pub key_columns: usize,
    /// Whether closed versions must follow the current one.
    pub spreads: bool,
    pub key_formula: Option<Formula>,
    is_plain: bool,
    /// How each column is treated. The columns, and the positions in `Treatment::Previous`, follow the row's order.
    treatments: Vec<Treatment>,
}

/// What one row of input does.
pub struct Effect {
    /// The member's new row, or `None` if that is the input as it stands.
    pub row: Option<Vec<u8>>,
    /// Whether it takes the place of the current row, and is no new version.
    pub is_in_place: bool,
    pub spread: Option<Spread>,
}

/// Why a member's closed versions may have to be overwritten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    Changed,
    /// The member had no real current version, so only the closed ones know its previous values.
    Arrived,
}

impl Rules {
    pub fn of(RowShape { dimension, order }: &RowShape) -> Self {
        let treatments = order.iter().map(|&position| match dimension.treatments[position] {
            Treatment::Previous(of) => Treatment::Previous(order.iter().take_while(|at| **at != of).count()),
            other => other,
        });
        Self {
            is_versioned: dimension.is_versioned(),
            key_columns: dimension.source.key.len(),
            spreads: dimension.overwrites_versions(),
            key_formula: dimension.key_formula.clone(),
            is_plain: dimension.is_plain(),
            treatments: treatments.collect(),
        }
    }

    /// How many values a row has, without its surrogate key and its dates.
    pub fn width(&self) -> usize {
        self.treatments.len()
    }

    pub fn get<'r>(&self, row: &'r [u8], treatment: Treatment) -> Option<Value<'r>> {
        unpack(row).nth(self.treatments.iter().position(|other| *other == treatment)?)
    }

    pub fn is_marked(&self, row: &[u8], mark: Treatment) -> bool {
        !self.is_plain && self.get(row, mark) == Some(Value::Int(1))
    }

    pub fn is_same(&self, row: &[u8], input: &[u8]) -> bool {
        row.starts_with(input)
            && !self.is_marked(row, Treatment::Inferred)
            && !self.is_marked(row, Treatment::Deleted)
    }

    /// Whether the rows differ in a column that is treated so.
    pub fn differ(&self, treatment: Treatment, a: &[u8], b: &[u8]) -> bool {
        self.treatments
            .iter()
            .zip(unpack(a).zip(unpack(b)))
            .any(|(other, (a, b))| *other == treatment && a != b)
    }

    pub fn effect(&self, day: NaiveDate, current: Option<&[u8]>, input: &[u8]) -> Effect {
        if self.is_plain {
            return Effect { row: None, is_in_place: !self.is_versioned, spread: None };
        }
        let real = current.filter(|row| !self.is_marked(row, Treatment::Inferred));
        let is_in_place = real.is_none_or(|row| !self.differ(Treatment::Versioned, row, input));
        let old = values(current.unwrap_or_default());
        let new = values(input);
        let row = self.build(|position, treatment| match treatment {
            Treatment::Key | Treatment::Versioned | Treatment::Overwritten => new[position],
            Treatment::Previous(of) if real.is_some() => old[if old[of] == new[of] { position } else { of }],
            Treatment::Previous(_) => Value::Null,
            Treatment::Inferred | Treatment::Deleted => Value::Int(0),
            Treatment::Arrived if real.is_some() && is_in_place => old[position],
            Treatment::Since if current.is_some() => old[position],
            Treatment::Arrived | Treatment::Since => day.into(),
        });
        let spread = match real {
            Some(row) => self.differ(Treatment::Overwritten, row, input).then_some(Spread::Changed),
            None => Some(Spread::Arrived),
        };
        Effect { row: Some(row), is_in_place, spread: if self.spreads { spread } else { None } }
    }

    /// The row of a member that has come back, with the previous values that follow from its `closed` version.
    pub fn continued(&self, closed: &[u8], row: &[u8]) -> Vec<u8> {
        let (old, new) = (values(closed), values(row));
        self.build(|position, treatment| match treatment {
            Treatment::Previous(of) => old[if old[of] == new[of] { position } else { of }],
            _ => new[position],
        })
    }

    /// A closed version with the values that it shares with the `current` one.
    pub fn following(&self, closed: &[u8], current: &[u8]) -> Vec<u8> {
        let (closed, current) = (values(closed), values(current));
        self.build(
            |position, treatment| if treatment.is_shared() { current[position] } else { closed[position] },
        )
    }

    /// Builds the row of an inferred member. `row` need hold no more than the natural key.
    pub fn placeholder(&self, row: &[u8], day: NaiveDate) -> Vec<u8> {
        let row = values(row);
        self.build(|position, treatment| {
            treatment.in_placeholder().or(row.get(position).copied()).unwrap_or(day.into())
        })
    }

    /// Returns the row with `value` in the column that is treated so.
    pub fn with(&self, row: &[u8], treatment: Treatment, value: Value) -> Vec<u8> {
        let row = values(row);
        self.build(|position, other| if other == treatment { value } else { row[position] })
    }

    fn build<'v>(&self, value: impl Fn(usize, Treatment) -> Value<'v>) -> Vec<u8> {
        let mut row = Vec::new();
        for (position, treatment) in self.treatments.iter().enumerate() {
            pack(value(position, *treatment), &mut row);
        }
        row
    }
}

fn values(row: &[u8]) -> Vec<Value<'_>> {
    unpack(row).collect()
}
