//! One row of input as typed values, with every reason to reject it.

use std::fmt;

use super::parser::RowParser;
use super::records::Cells;
use super::sink::FLAW;
use super::{Delivery, Line};
use crate::model::{Operation, Value};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Problem {
    /// The input column or columns at fault. This is empty where the whole row is at fault.
    pub column: String,
    pub value: String,
    pub reason: String,
}

const MAX_SHOWN_VALUE: usize = 80;

impl Problem {
    /// The problem as a message. `place` says where the row is.
    pub fn describe(&self, place: &str) -> String {
        let Self { column, value, reason } = self;
        let short: String = value.chars().take(MAX_SHOWN_VALUE).collect();
        let cut = if short.len() < value.len() { "..." } else { "" };
        if column.is_empty() {
            format!("{place}: {reason}")
        } else {
            format!("{place}, column {column}, value {short:?}{cut}: {reason}")
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.column.is_empty() {
            f.write_str(&self.reason)
        } else {
            write!(f, "{} {}", self.column, self.reason)
        }
    }
}

pub struct Row<'a> {
    pub line: Line,
    /// One value for each of the source's fields, which is NULL where the text did not fit.
    pub values: Vec<Value<'a>>,
    pub problems: Vec<Problem>,
    /// The positions of the checks that it fails, those that only warn included.
    pub failed: Vec<usize>,
    pub operation: Operation,
    /// Whether its key must be there already: it updates or deletes, and outranks no insert.
    pub needs_key: bool,
    /// Whether `filter` leaves it out, or `order_by` has picked another row with its key.
    pub is_filtered: bool,
    /// Whether `filter` leaves out an update, which would leave a loaded row with its key stale.
    pub is_skipped_update: bool,
    /// Whether its key has an instant that the table cannot tell from that of an hour before.
    pub has_repeated_key: bool,
    pub(super) misfits: Vec<usize>,
    pub(super) cells: &'a Cells,
    pub(super) parser: &'a RowParser<'a>,
    pub(super) delivery: &'a Delivery,
}

impl Row<'_> {
    pub fn unknown_key(day: impl fmt::Display) -> String {
        format!(
            "is the key of no row that is there on {day}; first load the day that brings it with `flatload run --date \
             DAY`, or if this file replaces one that was applied, run `flatload replay --from DAY`"
        )
    }

    /// The reason to reject a change that `has_repeated_key`, and would replace a loaded row.
    pub fn repeated_key(&self) -> String {
        format!(
            "is the key of a loaded row{}, and if they are one, mark this as an update",
            self.repeated_hour()
        )
    }

    /// Words that continue a complaint about a key whose time the clocks show twice. They are empty for any other key.
    pub(super) fn repeated_hour(&self) -> String {
        let RowParser { source, zone, .. } = self.parser;
        let is_repeated =
            |field: &usize| matches!(self.values[*field], Value::Timestamp(local) if zone.repeats(local));
        if source.key.iter().any(is_repeated) {
            format!(
                "; its time is in the hour that the clocks of {zone} repeat, and a timestamp holds only what they show; \
                 if these are two instants, add a varchar to `key` that has the same `from`"
            )
        } else {
            String::new()
        }
    }

    /// A cell for `Reader::read_again` that rejects its row. `reason` completes a sentence that starts with the column.
    pub fn flaw(reason: &str) -> String {
        format!("{FLAW}{reason}")
    }

    pub fn place(&self) -> String {
        self.delivery.place(self.line)
    }

    /// Whether these fields were read without a problem.
    pub fn has(&self, fields: &[usize]) -> bool {
        !self.misfits.iter().any(|field| fields.contains(field))
    }

    /// A problem with these fields together. It names the input that they come from.
    pub fn problem(&self, fields: &[usize], reason: String) -> Problem {
        let (names, cells): (Vec<_>, Vec<_>) = self.parser.origins(fields, self.cells).into_iter().unzip();
        let value = if self.may_be_shifted() { String::new() } else { cells.join(", ") };
        Problem { column: names.join(", "), value, reason }
    }

    pub fn reject(&mut self, fields: &[usize], reason: String) {
        let problem = self.problem(fields, reason);
        // A lookup and a column may read the same cell.
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Rejects a skipped update whose key is loaded. Its other values do not matter.
    pub fn reject_as_stale(&mut self) {
        const REASON: &str = "is the key of a loaded row, which this update takes out of the `filter`; have it sent as a \
                              delete, drop the filter, or if these are two rows, add the filter's column to `key`";
        self.problems.clear();
        self.reject(&self.parser.source.key, REASON.into());
    }

    /// The failed checks that do not reject it.
    pub fn warnings(&self) -> impl Iterator<Item = Problem> {
        let failed = self.failed.iter().map(|&check| &self.parser.source.checks[check]);
        failed.filter(|check| !check.rejects).map(|check| {
            self.problem(&check.rule.fields, format!("fails the check `{}`, which only warns", check.name))
        })
    }

    /// The row as it was written. A cell that the table does not read is None, since it may hold anything.
    pub fn cells(&self) -> Vec<Option<String>> {
        let header = &self.parser.header;
        if self.may_be_shifted() {
            return (0..header.names.len()).map(|at| (!header.skips(at)).then(String::new)).collect();
        }
        let is_spare = self.cells.len() > header.names.len() && self.parser.misshapen(self.cells).is_none();
        let cells = self.cells.iter().take(self.cells.len() - usize::from(is_spare)).enumerate();
        cells.map(|(at, cell)| (!header.skips(at)).then(|| cell.to_owned())).collect()
    }

    /// Whether the value of a column that the table does not read may stand in any cell.
    fn may_be_shifted(&self) -> bool {
        let header = &self.parser.header;
        self.parser.misshapen(self.cells).is_some() && (0..header.names.len()).any(|at| header.skips(at))
    }
}
