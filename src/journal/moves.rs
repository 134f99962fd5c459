//! The partitions that a table is being given, so that a broken split or merge can be finished.

use chrono::NaiveDate;

use super::Journal;
use super::columns::{DATE, INT, NAME};
use super::record::{Record, journal_table};
use crate::db::{Filter, Partition, Select, Session};
use crate::error::Result;
use crate::model::Rows;

journal_table! {
    /// One of the partitions that a table is being given.
    pub struct MoveRow<'a> in "moves" {
        table_name: &'a str = NAME.key(),
        part_number: i64 = INT.key(),
        partition_name: &'a str = NAME,
        start_day: Option<NaiveDate> = DATE,
        end_day: Option<NaiveDate> = DATE,
    }
}

/// The partitions that a table is being given, as the journal has them.
pub struct Move {
    pub table: String,
    /// The end of the partition before them, if there is one.
    pub start: Option<NaiveDate>,
    pub into: Vec<Partition>,
}

impl Journal {
    pub fn record_move(&self, session: &mut Session, Move { table, start, into }: &Move) -> Result<()> {
        let mut rows = Rows::default();
        let mut start = *start;
        for (part_number, Partition { name, end }) in (1..).zip(into) {
            let row = MoveRow {
                table_name: table,
                part_number,
                partition_name: name,
                start_day: start,
                end_day: *end,
            };
            rows.push(row.values());
            start = *end;
        }
        session.load(&self.tables.moves, &rows)
    }

    /// The splits and merges that have begun and not ended.
    pub fn moves(&self, session: &mut Session) -> Result<Vec<Move>> {
        let select = Select {
            columns: MoveRow::COLUMNS,
            newest_first: &["table_name", "part_number"],
            ..Select::default()
        };
        let parts = self.select(session, &self.tables.moves, select, |row| {
            let row = MoveRow::read(row)?;
            let partition = Partition { name: row.partition_name.to_owned(), end: row.end_day };
            Some(Move { table: row.table_name.to_owned(), start: row.start_day, into: vec![partition] })
        })?;
        let mut moves: Vec<Move> = Vec::new();
        for part in parts.into_iter().rev() {
            match moves.last_mut() {
                Some(last) if last.table == part.table => last.into.extend(part.into),
                _ => moves.push(part),
            }
        }
        Ok(moves)
    }

    pub fn forget_move(&self, session: &mut Session, table: &str) -> Result<()> {
        let of_table = [Filter::Is("table_name", table.into())];
        session.execute(&session.dialect().delete(&self.tables.moves.name, &of_table)).map(drop)
    }
}
