//! The rejected rows, each with all its reasons.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::Journal;
use super::batches::Batch;
use super::columns::{BIGINT, DATE, INT, LONG_TEXT, NAME, NOTE, Note};
use super::load::{Load, LoadId, of_days, of_load};
use super::record::{Record, journal_table, record};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Fact, Rows, Warehouse};
use crate::source::{Line, Problem, Row};

journal_table! {
    /// One problem of one rejected row.
    pub struct RejectRow<'a> in "rejects" {
        table_name: &'a str = NAME.key(),
        business_day: NaiveDate = DATE.key(),
        run_id: i64 = BIGINT.key(),
        batch_number: i64 = INT.key(),
        part_number: usize = INT.key(),
        line_number: u64 = BIGINT.key(),
        reason_number: i64 = INT.key(),
        file_name: Note<'a> = NOTE,
        column_name: Note<'a> = NOTE,
        bad_value: Note<'a> = NOTE,
        reason: Note<'a> = NOTE,
        /// The cells of the rejected row, as a JSON list. Only its first problem has them.
        source_row: Option<&'a str> = LONG_TEXT,
    }
}

record! {
    /// The columns of a [`RejectRow`] that a [`Rejected`] is made from.
    struct RejectReason<'a> {
        line_number: u64,
        column_name: Note<'a>,
        bad_value: Note<'a>,
        reason: Note<'a>,
        source_row: Option<&'a str>,
        part_number: usize,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    #[serde(flatten)]
    pub line: Line,
    /// The cells as the input had them. A cell that the table does not read is `None`.
    pub cells: Vec<Option<String>>,
    #[serde(rename = "reasons")]
    pub problems: Vec<Problem>,
}

impl From<Row<'_>> for Rejected {
    fn from(row: Row) -> Self {
        let cells = row.cells();
        let warnings = row.warnings().collect();
        Self { line: row.line, cells, problems: [row.problems, warnings].concat() }
    }
}

impl Rejected {
    /// A rejected row with only this one of its problems.
    fn from_reason(row: RejectReason) -> Option<Self> {
        let cells = match row.source_row {
            Some(json) => serde_json::from_str(json).ok()?,
            None => Vec::new(),
        };
        let problem = Problem {
            column: row.column_name.0.to_owned(),
            value: row.bad_value.0.to_owned(),
            reason: row.reason.0.to_owned(),
        };
        Some(Self {
            line: Line { part: row.part_number, number: row.line_number },
            cells,
            problems: vec![problem],
        })
    }

    /// Adds a row of the rejects table to `rows` for each problem.
    pub fn add_to(&self, rows: &mut Rows, load: &Load, batch: Batch) {
        let file = load.input.as_ref().map_or("", |input| input.name_of(self.line));
        let cells = serde_json::Value::from(self.cells.as_slice()).to_string();
        for (reason_number, problem) in (1..).zip(&self.problems) {
            let row = RejectRow {
                table_name: &load.table,
                business_day: load.day,
                run_id: batch.run,
                batch_number: batch.number,
                part_number: self.line.part,
                line_number: self.line.number,
                reason_number,
                file_name: Note(file),
                column_name: Note(&problem.column),
                bad_value: Note(&problem.value),
                reason: Note(&problem.reason),
                source_row: if reason_number == 1 { Some(&cells) } else { None },
            };
            rows.push(row.values());
        }
    }

    /// The text of a cell, for another try at loading the row. A cell that was not kept rejects the row again, if the
    /// table has come to read its column since.
    pub fn cell(&self, position: usize) -> String {
        match self.cells.get(position) {
            Some(Some(cell)) => cell.clone(),
            Some(None) => {
                Row::flaw("was not kept with the reject; add that column to an export, or run the day again")
            }
            None => String::new(),
        }
    }

    pub fn all_cells(&self) -> Vec<String> {
        (0..self.cells.len()).map(|position| self.cell(position)).collect()
    }

    /// Whether the row's cells could not even be matched with the header.
    pub fn is_misshapen(&self) -> bool {
        self.problems.iter().any(|problem| problem.column.is_empty())
    }
}

impl Journal {
    /// The rejected rows that the journal has of a load, in the order of their lines.
    pub fn rejected(&self, session: &mut Session, table: &str, load: LoadId) -> Result<Vec<Rejected>> {
        let select = Select {
            columns: RejectReason::COLUMNS,
            filters: &of_load(table, load),
            newest_first: &["part_number", "line_number", "reason_number"],
            limit: None,
        };
        let reasons = self.select(session, &self.tables.rejects, select, |row| {
            Rejected::from_reason(RejectReason::read(row)?)
        })?;
        let mut rows: Vec<Rejected> = Vec::new();
        for reason in reasons.into_iter().rev() {
            match rows.last_mut() {
                Some(row) if row.line == reason.line => row.problems.extend(reason.problems),
                _ => rows.push(reason),
            }
        }
        Ok(rows)
    }

    /// Deletes a day's rejects, but for those of the loads that are in force or that rollbacks could restore. Files of
    /// changes add up, so all of those are in force.
    pub fn trim_rejects(&self, session: &mut Session, warehouse: &Warehouse, load: &Load) -> Result<()> {
        let Load { table, day, .. } = load;
        let adds_up = warehouse.fact_of(table).is_some_and(Fact::takes_changes);
        let limit = if adds_up { None } else { Some(u64::from(warehouse.rollback_depth) + 1) };
        let kept = self.published(session, table, DateRange::day(*day), limit)?;
        let mut filters = of_days(table, DateRange::day(*day));
        filters.extend(kept.iter().map(|load| Filter::IsNot("run_id", load.run.into())));
        session.execute(&session.dialect().delete(&self.tables.rejects.name, &filters)).map(drop)
    }
}
