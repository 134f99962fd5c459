//! Writes rejects to a CSV file that can be corrected in a spreadsheet, and reads that file back.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use chrono::NaiveDate;

use super::{RejectedDay, Scope, each_day};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::journal::Rejected;
use crate::model::folded;
use crate::source::{Line, Sheet};
use crate::spreadsheet::{escaped, unescaped};

const ID: &str = "flatload_reject";
pub const REASONS: &str = "flatload_reasons";
/// An id has this much of the input's fingerprint, which is enough to tell that its line number is of another file.
const FINGERPRINT_LENGTH: usize = 8;

/// Only the owner may read the rows.
const PRIVATE: u32 = 0o600;

/// A column's name in a header, and how many columns before it have the same name.
type ColumnKey = (String, usize);

fn column_keys(header: &[String]) -> Vec<ColumnKey> {
    let mut seen = HashMap::new();
    let keys = header.iter().map(|name| {
        let name = folded(name);
        let before = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
        (name, before)
    });
    keys.collect()
}

impl RejectedDay {
    fn id(&self, line: Line) -> String {
        let fingerprint = self
            .input
            .parts
            .get(line.part)
            .and_then(|part| part.fingerprint.as_ref()?.get(..FINGERPRINT_LENGTH));
        let file = fingerprint.map_or_else(|| format!("run{}", self.run_id), str::to_owned);
        let part = if line.part > 0 { format!("{}:", line.part) } else { String::new() };
        format!("{}/{}/{part}{}/{file}", self.table, self.day, line.number)
    }

    /// The columns in which any row has kept its cell, each with its name as the input spells it.
    fn kept_columns(&self) -> Vec<(ColumnKey, String)> {
        let mut columns = Vec::new();
        for rows in self.rows.chunk_by(|a, b| a.line.part == b.line.part) {
            let header = self.input.header_of(rows[0].line);
            for (at, key) in column_keys(header).into_iter().enumerate() {
                if rows.iter().any(|row| row.cells.get(at) != Some(&None)) {
                    columns.push((key, header[at].clone()));
                }
            }
        }
        columns
    }

    /// The headers of those parts of the input that have rejects.
    fn headers(&self) -> impl Iterator<Item = &[String]> {
        self.rows.chunk_by(|a, b| a.line.part == b.line.part).map(|rows| self.input.header_of(rows[0].line))
    }
}

/// Writes one table's rejects to a new file. Returns the days that they are of, without their rows.
pub fn export(target: Target, scope: Scope, path: &Path) -> Result<Vec<RejectedDay>> {
    let mut days: Vec<RejectedDay> = Vec::new();
    let mut columns: Vec<(ColumnKey, String)> = Vec::new();
    each_day(target, scope, |day| {
        if let Some(other) = days.first().filter(|other| other.table != day.table) {
            let cause = format!("both {} and {} have rejects", other.table, day.table);
            return Err(Error::invalid(cause).with_remedy("choose one with --table"));
        }
        for column in day.kept_columns() {
            if !columns.iter().any(|(key, _)| *key == column.0) {
                columns.push(column);
            }
        }
        days.push(RejectedDay { rows: Vec::new(), ..day });
        Ok(())
    })?;
    if days.is_empty() {
        return Ok(days);
    }
    let shown = path.display();
    let mut file = create_private(path)?;
    let unwritable = |error: std::io::Error| Error::failed(format!("cannot write {shown}: {error}"));
    // Without this byte order mark, Excel takes the file for another encoding.
    file.write_all("\u{feff}".as_bytes()).map_err(unwritable)?;
    // A cell is quoted even where only another locale's delimiter would split it, and so start a formula.
    let mut writer =
        csv::WriterBuilder::new().flexible(true).quote_style(csv::QuoteStyle::Always).from_writer(file);
    let mut write = |cells: &mut dyn Iterator<Item = &str>| {
        writer
            .write_record(cells.map(|cell| escaped(cell).into_owned()))
            .map_err(|error| unwritable(error.into()))
    };
    write(&mut [ID, REASONS].into_iter().chain(columns.iter().map(|(_, name)| name.as_str())))?;
    each_day(target, scope, |day| {
        day.rows.iter().try_for_each(|row| {
            let input_columns = column_keys(day.input.header_of(row.line));
            let positions =
                columns.iter().map(|(key, _)| input_columns.iter().position(|other| other == key));
            let cells =
                positions.map(|at| at.and_then(|at| row.cells.get(at)?.as_deref()).unwrap_or_default());
            let surplus = row.cells.iter().skip(input_columns.len()).flatten().map(String::as_str);
            let reasons: Vec<_> = row.problems.iter().map(ToString::to_string).collect();
            write(
                &mut [day.id(row.line).as_str(), &reasons.join("; ")].into_iter().chain(cells).chain(surplus),
            )
        })
    })?;
    writer.flush().map_err(unwritable).map(|()| days)
}

fn create_private(path: &Path) -> Result<File> {
    let shown = path.display();
    File::options().write(true).create_new(true).mode(PRIVATE).open(path).map_err(|error| {
        if error.kind() == std::io::ErrorKind::AlreadyExists {
            Error::invalid(format!("{shown} exists, and may hold corrections"))
                .with_remedy("choose another name")
        } else {
            Error::invalid(format!("cannot create {shown}: {error}"))
        }
    })
}

/// An export after its correction.
pub struct Corrections {
    columns: Vec<ColumnKey>,
    /// The cells of each row, by the row's id.
    rows: HashMap<String, Vec<String>>,
}

impl Corrections {
    pub fn read(path: &Path) -> Result<Self> {
        let sheet = Sheet::read(path, ID)?;
        let plain =
            |cells: &[String]| cells.iter().map(|cell| unescaped(cell).to_owned()).collect::<Vec<_>>();
        let mut rows = HashMap::new();
        for (line, cells) in &sheet.rows {
            let id = unescaped(cells.get(sheet.column).map_or("", |id| id.trim()));
            let refusal =
                |why: &str| Error::refused(format!("{} line {line}: {ID} {id:?} {why}", path.display()));
            if day_of(id).is_none() {
                return Err(refusal("is not one that an export wrote")
                    .with_remedy("only rejected rows can be retried"));
            }
            if rows.insert(id.to_owned(), plain(cells)).is_some() {
                return Err(refusal("is there twice"));
            }
        }
        Ok(Self { columns: column_keys(&plain(&sheet.header)), rows })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The table and the day of each row.
    pub fn days(&self) -> impl Iterator<Item = (&str, NaiveDate)> {
        self.rows.keys().filter_map(|id| day_of(id))
    }

    /// The file's headings that the day's input did not have.
    pub fn unknown_columns(&self, day: &RejectedDay) -> Vec<&str> {
        let input_columns: Vec<_> = day.headers().flat_map(column_keys).collect();
        let unknown =
            self.columns.iter().filter(|key| !input_columns.contains(key)).map(|(name, _)| name.as_str());
        unknown.filter(|name| ![ID, REASONS, ""].contains(name)).collect()
    }

    /// Whether the operator has cleared the row's reasons. That the row has the right number of cells proves nothing, since
    /// any spreadsheet gives it those.
    pub fn vouches_for(&self, day: &RejectedDay, row: &Rejected) -> bool {
        let reasons = self.columns.iter().position(|(name, _)| name == REASONS);
        let row = self.rows.get(&day.id(row.line));
        reasons.zip(row).is_some_and(|(at, cells)| cells.get(at).is_none_or(|cell| cell.trim().is_empty()))
    }

    /// The row's cells as corrected, in its input's order. A column that the file lacks stays as it was.
    pub fn cells(&self, day: &RejectedDay, row: &Rejected) -> Option<Vec<String>> {
        let corrected = self.rows.get(&day.id(row.line))?;
        let input_columns = column_keys(day.input.header_of(row.line));
        let cells = input_columns.iter().enumerate().map(|(position, key)| {
            let Some(in_file) = self.columns.iter().position(|other| other == key) else {
                return row.cell(position);
            };
            match corrected.get(in_file) {
                Some(cell) if !cell.is_empty() => cell.clone(),
                // The export has this column only for another day's sake, so its empty cell is no value.
                _ if row.cells.get(position) == Some(&None) => row.cell(position),
                _ => String::new(),
            }
        });
        // Text under no heading keeps the row rejected, since it may have been shifted there.
        let is_surplus = |at: usize| {
            self.columns.get(at).is_none_or(|key| key.0.is_empty() && !input_columns.contains(key))
        };
        let surplus = corrected.iter().enumerate().filter(|(at, cell)| is_surplus(*at) && !cell.is_empty());
        Some(cells.chain(surplus.map(|(_, cell)| cell.clone())).collect())
    }
}

fn day_of(id: &str) -> Option<(&str, NaiveDate)> {
    let mut parts = id.rsplitn(4, '/').skip(2);
    let day = parts.next()?.parse().ok()?;
    Some((parts.next()?, day))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_run_is_escaped_and_all_of_it_comes_back() {
        let formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r1", "'=1", "''-x", "-", "'-5"];
        let plain = ["-5.00", "+1,5", "oak", "'tis", "'", "", "a=b"];
        assert!(formulas.iter().all(|cell| escaped(cell) == format!("'{cell}")));
        assert!(plain.iter().all(|cell| escaped(cell) == *cell));
        formulas.iter().chain(&plain).for_each(|cell| assert_eq!(unescaped(&escaped(cell)), *cell));
    }
}
