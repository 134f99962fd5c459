//! The rejected rows, each with all its reasons.

use serde::{Deserialize, Serialize};

use super::{Batch, Journal, Load, LoadId, note, of_days, of_load};
use crate::db::{Filter, Select, Session};
use crate::error::Result;
use crate::model::{DateRange, Fact, Rows, Value, Warehouse};
use crate::source::{Line, Problem, Row};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    #[serde(flatten)]
    pub line: Line,
    /// As they were written, and None for those that the table does not read.
    pub cells: Vec<Option<String>>,
    #[serde(rename = "reasons")]
    pub problems: Vec<Problem>,
}

impl From<Row<'_>> for Rejected {
    fn from(row: Row) -> Self {
        let (cells, warnings) = (row.cells(), row.warnings().collect());
        Self { line: row.line, cells, problems: [row.problems, warnings].concat() }
    }
}

impl Rejected {
    /// Adds a row for each problem, with the columns of the rejects table.
    pub fn add_to(&self, rows: &mut Rows, load: &Load, batch: Batch) {
        let file = load.input.as_ref().map_or("", |input| input.name_of(self.line));
        let record = serde_json::Value::from(self.cells.as_slice()).to_string();
        for (number, Problem { column, value, reason }) in (1..).zip(&self.problems) {
            let key = LoadId::of(batch, load.day).key(&load.table);
            let place =
                [Value::count(self.line.part as u64), Value::count(self.line.number), Value::Int(number)];
            let (texts, record) =
                ([file, column, value, reason].map(note), (number == 1).then_some(record.as_str()));
            rows.push(key.into_iter().chain(place).chain(texts).chain([record.into()]));
        }
    }

    /// For another try. A cell that was not kept rejects the row if the table has come to read it.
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

    /// Whether its cells could not even be matched with the header.
    pub fn is_misshapen(&self) -> bool {
        self.problems.iter().any(|problem| problem.column.is_empty())
    }
}

impl Journal {
    /// In the order of their lines.
    pub fn rejected(&self, session: &mut Session, table: &str, load: LoadId) -> Result<Vec<Rejected>> {
        let select = Select {
            columns: &["line_number", "column_name", "bad_value", "reason", "source_row", "part_number"],
            filters: &of_load(table, load),
            newest_first: &["part_number", "line_number", "reason_number"],
            limit: None,
        };
        let reasons = session.collect(&session.dialect().select(&self.tables.rejects, select), |row| {
            let [column, value, reason] =
                [1, 2, 3].map(|at| row[at].as_text().unwrap_or_default().to_owned());
            let cells =
                row[4].as_text().map_or(Some(Vec::new()), |record| serde_json::from_str(record).ok())?;
            Some(Rejected {
                line: Line {
                    part: row[5].as_int()?.try_into().ok()?,
                    number: row[0].as_int()?.try_into().ok()?,
                },
                cells,
                problems: vec![Problem { column, value, reason }],
            })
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
        let limit = (!adds_up).then_some(u64::from(warehouse.rollback_depth) + 1);
        let kept = self.published(session, table, DateRange::day(*day), limit)?;
        let mut filters = of_days(table, DateRange::day(*day));
        filters.extend(kept.iter().map(|load| Filter::IsNot("run_id", load.run.into())));
        session.execute(&session.dialect().delete(&self.tables.rejects.name, &filters)).map(drop)
    }
}
