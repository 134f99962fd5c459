//! Brings a fact's rows of one day and rows of new input together by key, in bounded memory.

use crate::db::{Query, Session};
use crate::error::Result;
use crate::model::{Fact, Value, pack, prefix};
use crate::scd::{Class, MemberCounts};
use crate::spill::{Sorter, Spool};

#[derive(Clone, Copy)]
pub enum Side {
    Present,
    Given,
}

/// The packed rows of both sides that have one key.
#[derive(Default)]
pub struct KeyGroup {
    pub key: Vec<u8>,
    pub present: Vec<Vec<u8>>,
    /// Each given row comes with its note.
    pub given: Vec<(Vec<u8>, Vec<u8>)>,
}

pub struct MergeJoin {
    /// The positions of the key's columns. Without a key, a row is known by all its columns.
    key: Vec<usize>,
    width: usize,
    rows: Sorter,
    pub count: u64,
}

impl MergeJoin {
    pub fn new(fact: &Fact) -> Self {
        let width = fact.columns.len();
        let key = if fact.key.is_empty() { (0..width).collect() } else { fact.key.clone() };
        Self { key, width, rows: Sorter::default(), count: 0 }
    }

    pub fn add(&mut self, side: Side, row: &[Value], note: &[u8]) -> Result<()> {
        let mut key = Vec::new();
        for &position in &self.key {
            pack(row[position], &mut key);
        }
        self.count += 1;
        key.extend([side as u8].into_iter().chain(self.count.to_be_bytes()));
        let mut packed = Value::packed(row.iter().copied());
        packed.extend(note);
        self.rows.push(&key, &packed)
    }

    pub fn read(&mut self, side: Side, session: &mut Session, query: &Query) -> Result<()> {
        let interrupt = &session.database.settings.interrupt;
        session.query(query, |row| interrupt.check().and_then(|()| self.add(side, row, &[])))
    }

    /// Visits the groups in key order.
    pub fn each(self, mut visit: impl FnMut(KeyGroup) -> Result<()>) -> Result<()> {
        let mut rows = self.rows.finish()?;
        let mut group = KeyGroup::default();
        while let Some((sort_key, packed)) = rows.next()? {
            let (key, side) = sort_key.split_at(sort_key.len() - 1 - size_of::<u64>());
            if group.key != key {
                let ended =
                    std::mem::replace(&mut group, KeyGroup { key: key.to_vec(), ..KeyGroup::default() });
                if !ended.key.is_empty() {
                    visit(ended)?;
                }
            }
            let (row, note) = packed.split_at(prefix(packed, self.width).len());
            if side[0] == Side::Present as u8 {
                group.present.push(row.to_vec());
            } else {
                group.given.push((row.to_vec(), note.to_vec()));
            }
        }
        if group.key.is_empty() { Ok(()) } else { visit(group) }
    }

    /// Counts what replacing the present rows by the given ones would do, and returns the given rows too.
    pub fn replacing(self) -> Result<(MemberCounts, Spool)> {
        let mut counts = MemberCounts::default();
        let mut rows = Spool::default();
        self.each(|KeyGroup { present, given, .. }| {
            for position in 0..present.len().max(given.len()) {
                counts.add(class(
                    present.get(position).map(Vec::as_slice),
                    given.get(position).map(|(row, _)| &row[..]),
                ));
            }
            given.iter().try_for_each(|(row, _)| rows.push(row))
        })?;
        Ok((counts, rows))
    }
}

pub fn class(old: Option<&[u8]>, new: Option<&[u8]>) -> Class {
    match (old, new) {
        _ if old == new => Class::Unchanged,
        (None, _) => Class::New,
        (_, None) => Class::Deleted,
        _ => Class::Changed,
    }
}
