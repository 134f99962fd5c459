//! Whether a record is a row at all.

use super::{Record, RowParser};
use crate::model::Value;
use crate::source::cell::Spelling;
use crate::source::records::Cells;
use crate::source::sink::FLAW;

impl RowParser<'_> {
    /// Whether the record looks like a row and not like a trailer: all its values can be read, or a key and a date that
    /// are not mere text.
    pub fn resembles_row(&self, record: Record, may_be_cut: bool) -> bool {
        let mut values = vec![Value::Null; self.readings.len()];
        let faults = self.read(&self.all, record, &mut values, |_, _| {}).faults;
        let vouch = |fields: &[usize]| {
            !faults.iter().any(|(field, _)| fields.contains(field))
                && fields.iter().any(|&field| {
                    self.cell_of(field).is_some() && !matches!(values[field], Value::Null | Value::Text(_))
                })
        };
        let mut whole = self.all.clone();
        whole.retain(|&field| self.cell_of(field).is_some_and(|at| at + 1 < record.cells.len()));
        self.misshapen(record.cells).is_none() && (faults.is_empty() || vouch(&self.sorting))
            || may_be_cut && vouch(&whole)
    }

    /// Whether `trailer_lines` could be what the row on this line calls for.
    pub fn may_be_trailer(&self, line: u64, record: Record) -> bool {
        line == self.last_line
            && self.input.may_have_trailer()
            && !self.header.is_repeated_in(record.cells)
            && !self.resembles_row(record, false)
    }

    /// Says why the cells cannot be matched with the header, if they cannot.
    pub fn misshapen(&self, cells: &Cells) -> Option<String> {
        if let Some(cell) = cells.misquoted {
            Some(format!(
                "has text after the closing quote of field {}; write a quote inside text as \"\"",
                cell + 1
            ))
        } else if self.header.has_spare_cell(cells)
            && self.header.names.last().is_some_and(|name| !name.is_empty())
        {
            self.may_have_split_cell(cells).then(|| {
                "has one more field than the header, and an empty one last, so a value may hold the delimiter; put that \
                 value in quotes, or if rows may end with the delimiter, list the columns in `header` with \"\" last"
                    .into()
            })
        } else if !self.header.fits(cells) && cells.len() == self.header.names.len() {
            Some("has a value past the last column that the header names; to read or ignore it, list the columns in `header`".into())
        } else if !self.header.fits(cells) {
            let count = cells.len();
            let expected = self.header.names.len();
            // A flaw after the last column is that of the whole row.
            let flaw = cells.get(expected).and_then(|cell| cell.strip_prefix(FLAW));
            Some(
                flaw.map_or_else(
                    || format!("has {count} fields, but the header has {expected}"),
                    str::to_owned,
                ),
            )
        } else {
            self.header.is_repeated_in(cells).then(|| "repeats the header".into())
        }
    }

    /// Whether a row with a spare cell could also be one whose last value is empty, and in which a delimiter has split
    /// another, as in `1,234.50` or `Smith, Ann`. After a split text, a number or a date would be out of its place.
    fn may_have_split_cell(&self, cells: &Cells) -> bool {
        let count = self.header.names.len();
        let cell = |at| cells.get(at).unwrap_or_default();
        let typed_in = |at| self.fields_in(at).find(|(_, field)| !field.kind.is_text());
        let last_typed = (0..count).rfind(|&at| typed_in(at).is_some() && !self.is_null(cell(at).trim()));
        (1..count).any(|second| match typed_in(second - 1) {
            Some((position, field)) => {
                let joined =
                    format!("{}{}{}", cell(second - 1), char::from(self.header.delimiter), cell(second));
                let reads = |decimal| {
                    Spelling { decimal, ..self.spelling(position) }.read(joined.trim(), field.kind).is_ok()
                };
                !cell(second).trim().is_empty() && (reads(Some('.')) || reads(Some(',')))
            }
            None => last_typed.is_none_or(|last| last < second) && !cell(second).trim().is_empty(),
        })
    }
}
