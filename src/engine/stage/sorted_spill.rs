//! A joined dimension's stored rows, sorted on disk by their natural key, as they wait to meet the input.

use crate::error::Result;
use crate::model::{Value, pack};
use crate::spill::{Sorted, Sorter};

/// Collects the stored rows in any order.
#[derive(Default)]
pub struct MemberSorter {
    rows: Sorter,
    sort_key: Vec<u8>,
    packed: Vec<u8>,
}

impl MemberSorter {
    /// A row starts with its surrogate key, and then has the natural key's columns.
    pub fn push(&mut self, row: &[Value], key_columns: usize) -> Result<()> {
        self.sort_key.clear();
        for value in &row[1..=key_columns] {
            pack(*value, &mut self.sort_key);
        }
        self.sort_key.extend(row[0].as_int().unwrap_or_default().to_be_bytes());
        self.packed.clear();
        for value in row {
            pack(*value, &mut self.packed);
        }
        self.rows.push(&self.sort_key, &self.packed)
    }

    pub fn finish(self) -> Result<SortedMembers> {
        let mut sorted = SortedMembers {
            rows: self.rows.finish()?,
            row: Vec::new(),
            key: Vec::new(),
            reached: Vec::new(),
        };
        sorted.advance()?;
        Ok(sorted)
    }
}

/// A cursor over the stored rows, in the order of their natural keys.
pub struct SortedMembers {
    rows: Sorted,
    /// The packed row at the cursor.
    pub row: Vec<u8>,
    /// That row's natural key. It is empty once the cursor is past the last row.
    pub key: Vec<u8>,
    /// The natural key that came last, from the table or the input. All rows of one member must be held together.
    pub reached: Vec<u8>,
}

impl SortedMembers {
    pub fn advance(&mut self) -> Result<()> {
        let (key, row) = self.rows.next()?.unwrap_or_default();
        key[..key.len().saturating_sub(size_of::<i64>())].clone_into(&mut self.key);
        row.clone_into(&mut self.row);
        Ok(())
    }
}
