//! A small CSV file as plain cells, for one that a person has edited.

use std::fs::File;
use std::path::Path;

use super::header::Header;
use super::records::{Cells, Records};
use crate::error::{Complaint, Error, Result};
use crate::model::Wanted;

pub struct Sheet {
    pub header: Vec<String>,
    /// The position of the column that was asked for.
    pub column: usize,
    /// The cells of each row, with its line.
    pub rows: Vec<(u64, Vec<String>)>,
}

impl Sheet {
    /// The header is the first line that has `column`.
    pub fn read(path: &Path, column: &str) -> Result<Self> {
        let refuse = |problem: String| Error::refused(format!("{} {problem}", path.display()));
        let file = File::open(path).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let mut records = Records::new(file, encoding_rs::UTF_8);
        // The reader's remedy is about a warehouse file, so another takes its place.
        let unreadable = |problem: Complaint| {
            refuse(problem.cause)
                .with_remedy("it must be saved as CSV in UTF-8, and have the columns of an export")
        };
        let header = Header::find(&mut records, &Wanted::all([column])).map_err(unreadable)?;
        let header = header.ok_or_else(|| refuse("is empty".into()))?;
        let mut cells = Cells::default();
        let mut rows = Vec::new();
        while let Some(record) = records.next(Some(header.delimiter)).map_err(unreadable)? {
            cells.split(record.text, header.delimiter);
            if cells.misquoted.is_some() {
                return Err(refuse(format!("line {} has text after a closing quote", record.line)));
            }
            if !cells.is_blank() {
                rows.push((record.line, cells.iter().map(str::to_owned).collect()));
            }
        }
        Ok(Self { header: header.names, column: header.positions[0].unwrap_or_default(), rows })
    }
}
