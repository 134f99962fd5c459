//! A dimension's table in memory. It applies a delta as a server would, and panics where a server would fail.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use crate::db::Change;
use crate::model::{OPEN, Value, unpack};
use crate::scd::Members;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub key: i64,
    /// The packed values, of which the first is the natural key.
    pub packed: Vec<u8>,
    pub valid_from: NaiveDate,
    pub valid_to: NaiveDate,
}

impl Row {
    /// Returns the natural key. A blanked row has none.
    pub fn id(&self) -> Option<i64> {
        unpack(&self.packed).next()?.as_int()
    }
}

/// The rows of a delta. A row without a change is the before image of an overwrite.
pub type Stage = Vec<(Option<Change>, Row)>;

#[derive(Clone)]
pub struct Table {
    /// The rows, by surrogate key.
    pub rows: BTreeMap<i64, Row>,
    width: usize,
    has_dates: bool,
    is_adopted: bool,
}

impl Table {
    pub fn new(width: usize, has_dates: bool, is_adopted: bool) -> Self {
        Self { rows: BTreeMap::new(), width, has_dates, is_adopted }
    }

    /// Returns a row as a query would.
    pub fn values<'r>(&self, row: &'r Row) -> Vec<Value<'r>> {
        let mut values = vec![Value::Int(row.key)];
        values.extend(unpack(&row.packed));
        if self.has_dates {
            values.extend([Value::Date(row.valid_from), Value::Date(row.valid_to)]);
        }
        values
    }

    /// Returns a line for each row, with `-` for NULL.
    pub fn show(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for row in self.rows.values() {
            let mut line = format!("{}:", row.key);
            for value in unpack(&row.packed) {
                line += &if value.is_null() { " -".into() } else { format!(" {value}") };
            }
            if self.has_dates {
                line += &row.valid_from.format(" from %m-%d").to_string();
            }
            if row.valid_to != OPEN {
                line += &row.valid_to.format(" to %m-%d").to_string();
            }
            lines.push(line);
        }
        lines
    }

    /// Applies the members' delta, and returns its rows in the order in which they were applied.
    pub fn apply(&mut self, members: &Members) -> Stage {
        let mut stage = Stage::new();
        for kind in Change::IN_ORDER.into_iter().map(Some).chain([None]) {
            for difference in
                members.differences(self.is_adopted).filter(|difference| difference.change == kind)
            {
                let values = unpack(difference.packed).chain(std::iter::repeat(Value::Null));
                let row = Row {
                    key: difference.key,
                    packed: Value::packed(values.take(self.width)),
                    valid_from: difference.valid_from,
                    valid_to: difference.valid_to,
                };
                if let Some(change) = kind {
                    self.change(change, row.clone());
                }
                stage.push((kind, row));
            }
        }
        let keys_with =
            |change| stage.iter().filter(move |(kind, _)| *kind == Some(change)).map(|(_, row)| row.key);
        let is_inserted_again =
            keys_with(Change::Delete).any(|key| keys_with(Change::Insert).any(|new| new == key));
        assert!(
            !(self.is_adopted && is_inserted_again),
            "an adopted table's row would lose its other columns"
        );
        stage
    }

    fn change(&mut self, change: Change, row: Row) {
        let stored = self.rows.remove(&row.key);
        if change == Change::Insert {
            assert_eq!(stored, None, "the surrogate key is taken");
            return self.insert(row);
        }
        let is_match = |stored: &Row| match change {
            Change::Close => stored.valid_to == OPEN,
            _ => self.is_adopted || stored.valid_to == row.valid_to,
        };
        let Some(stored) = stored.filter(is_match) else { panic!("{change:?} matches no row: {row:?}") };
        match change {
            Change::Delete | Change::Retract => {}
            Change::Close => self.insert(Row { valid_to: row.valid_to, ..stored }),
            Change::Overwrite => self.insert(row),
            Change::Rewrite | Change::Reopen if self.is_adopted => self.insert(row),
            Change::Reopen => self.insert(Row { valid_to: OPEN, ..stored }),
            _ => panic!("only an adopted table takes {change:?}"),
        }
    }

    fn insert(&mut self, row: Row) {
        let twin = self.rows.values().find(|other| other.id() == row.id() && other.valid_to == row.valid_to);
        assert!(twin.is_none() || row.id().is_none(), "{row:?} violates the unique key of {twin:?}");
        self.rows.insert(row.key, row);
    }
}
