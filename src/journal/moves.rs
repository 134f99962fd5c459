//! The partitions that a table is being given, so that a broken split or merge can be finished.

use chrono::NaiveDate;

use super::Journal;
use crate::db::{Filter, Partition, Select, Session};
use crate::error::Result;
use crate::model::{Rows, Value};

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
        for (number, Partition { name, end }) in (1..).zip(into) {
            rows.push([
                Value::Text(table),
                Value::Int(number),
                Value::Text(name),
                start.into(),
                (*end).into(),
            ]);
            start = *end;
        }
        session.load(&self.tables.moves, &rows)
    }

    pub fn moves(&self, session: &mut Session) -> Result<Vec<Move>> {
        let columns: Vec<_> = self.tables.moves.column_names().collect();
        let select =
            Select { columns: &columns, newest_first: &["table_name", "part_number"], ..Select::default() };
        let parts = session.collect(&session.dialect().select(&self.tables.moves, select), |row| {
            let partition = Partition { name: row[2].as_text()?.to_owned(), end: row[4].as_day() };
            Some((row[0].as_text()?.to_owned(), row[3].as_day(), partition))
        })?;
        let mut moves: Vec<Move> = Vec::new();
        for (table, start, partition) in parts.into_iter().rev() {
            match moves.last_mut() {
                Some(last) if last.table == table => last.into.push(partition),
                _ => moves.push(Move { table, start, into: vec![partition] }),
            }
        }
        Ok(moves)
    }

    pub fn forget_move(&self, session: &mut Session, table: &str) -> Result<()> {
        let of_table = [Filter::Is("table_name", table.into())];
        session.execute(&session.dialect().delete(&self.tables.moves.name, &of_table)).map(drop)
    }
}
