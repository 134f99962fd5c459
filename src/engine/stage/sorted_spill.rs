//! A joined dimension's stored rows, sorted on disk by their natural key, as they wait to meet the input.

use crate::error::Result;
use crate::model::{Value, pack};
use crate::spill::{Sorted, Sorter};

#[derive(Default)]
pub struct Queue {
    rows: Sorter,
    sort_key: Vec<u8>,
    packed: Vec<u8>,
}

impl Queue {
    /// A row starts with its surrogate key, and then has the natural key's columns.
    pub fn push(&mut self, row: &[Value], key_columns: usize) -> Result<()> {
        self.sort_key.clear();
        row[1..=key_columns].iter().for_each(|value| pack(*value, &mut self.sort_key));
        self.sort_key.extend(row[0].as_int().unwrap_or_default().to_be_bytes());
        self.packed.clear();
        row.iter().for_each(|value| pack(*value, &mut self.packed));
        self.rows.push(&self.sort_key, &self.packed)
    }

    pub fn finish(self) -> Result<Waiting> {
        let (row, key, reached) = Default::default();
        let mut waiting = Waiting { rows: self.rows.finish()?, row, key, reached };
        waiting.advance().map(|()| waiting)
    }
}

pub struct Waiting {
    rows: Sorted,
    /// The first row and its natural key, which is empty past the last.
    pub row: Vec<u8>,
    pub key: Vec<u8>,
    /// The natural key that came last, from either side. All rows of one member must be held together.
    pub reached: Vec<u8>,
}

impl Waiting {
    pub fn advance(&mut self) -> Result<()> {
        let (key, row) = self.rows.next()?.unwrap_or_default();
        key[..key.len().saturating_sub(size_of::<i64>())].clone_into(&mut self.key);
        row.clone_into(&mut self.row);
        Ok(())
    }
}
