//! An xlsx or xls workbook, as rows of cells.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek};

use calamine::{Data, DataType, Reader, SheetType, Xls, XlsError, XlsOptions, Xlsx, XlsxError};

use super::archive;
use super::cell::Cell;
use super::number_format::Correction;
use crate::error::{Complaint, Result};
use crate::source::formats::contained::contained;
use crate::source::formats::typed::{MAX_ROW, too_long};
use crate::source::sink::Ask;

const MAX_COLUMNS: usize = 16_384;
/// An xls file is held whole, with the empty cells between its filled ones.
const MAX_XLS_CELLS: usize = 4_000_000;
const ZIP: &[u8] = b"PK";
const COMPOUND: &[u8] = b"\xD0\xCF\x11\xE0";

pub enum Book {
    Xlsx(Box<Xlsx<BufReader<File>>>),
    Xls(Box<Xls<BufReader<File>>>),
}

/// The cells that are not empty, each with its column, from left to right.
pub type Row = [(usize, Cell)];

impl Book {
    /// The content says whether it is xlsx or xls, since names often lie.
    pub fn open(mut file: File, length: u64, ask: Ask) -> Result<Self> {
        let mut start = Vec::new();
        let peeked = (&file).take(4).read_to_end(&mut start).and_then(|_| file.rewind());
        peeked.map_err(|error| ask.refuse(format!("cannot be read: {error}")))?;
        let opened = if start.starts_with(ZIP) {
            let file = archive::checked(file, length, ask)?;
            contained(|| Xlsx::new(file).map(|book| Ok(Self::Xlsx(book.into()))))
        } else if start == COMPOUND {
            contained(|| open_xls(BufReader::new(file)))
        } else {
            return Err(ask
                .refuse("is no xlsx or xls workbook")
                .with_remedy("if it is text under that name, set the source's `format`"));
        };
        opened.map_err(damaged).flatten().map_err(|problem| ask.refuse(problem))
    }

    pub fn sheets(&self) -> Vec<String> {
        let sheets = match self {
            Self::Xlsx(book) => book.sheets_metadata(),
            Self::Xls(book) => book.sheets_metadata(),
        };
        sheets
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .map(|sheet| sheet.name.clone())
            .collect()
    }

    /// Visits the rows that are not blank, each with its number, while `visit` says so.
    pub fn each_row(
        &mut self,
        sheet: &str,
        ask: Ask,
        visit: impl FnMut(u64, &Row) -> Result<bool>,
    ) -> Result<()> {
        let refuse = |error| ask.refuse(damaged(error));
        match self {
            Self::Xlsx(book) => each_xlsx_row(book, sheet, ask, visit),
            Self::Xls(book) => {
                let range = contained(|| book.worksheet_range(sheet)).map_err(refuse)?;
                let (top, left) = range.start().unwrap_or_default();
                let cells = range.used_cells().map(|(row, column, value): (_, _, &Data)| {
                    Ok(((top + row as u32, left + column as u32), Cell::of(value.clone(), false)))
                });
                group(cells, ask, visit)
            }
        }
    }
}

fn each_xlsx_row(
    book: &mut Xlsx<BufReader<File>>,
    sheet: &str,
    ask: Ask,
    visit: impl FnMut(u64, &Row) -> Result<bool>,
) -> Result<()> {
    let refuse = |error| ask.refuse(damaged(error));
    let is_1904 = book.has_1904_epoch();
    let mut cells = contained(|| book.worksheet_cells_reader(sheet)).map_err(refuse)?;
    let corrections: Vec<_> = cells.styles().iter().map(Correction::of).collect();
    let with_formulas =
        std::iter::from_fn(|| contained(|| cells.next_cell_with_formula_metadata()).transpose());
    if corrections.iter().all(Option::is_none) {
        let cells = with_formulas.map(|cell| {
            let cell = cell.map_err(refuse)?;
            Ok((cell.pos, Cell::of(cell.value.into(), cell.formula.is_some())))
        });
        return group(cells, ask, visit);
    }
    // The crate gives a cell either with its formula or with its style, so this takes two passes.
    let mut unsaved = HashSet::new();
    for cell in with_formulas {
        ask.interrupt.check()?;
        let cell = cell.map_err(refuse)?;
        unsaved.extend((cell.formula.is_some() && cell.value.is_empty()).then_some(cell.pos));
    }
    drop(cells);
    let mut cells = contained(|| book.worksheet_cells_reader(sheet)).map_err(refuse)?;
    let with_styles = std::iter::from_fn(|| contained(|| cells.next_cell_with_style_id()).transpose());
    let cells = with_styles.map(|cell| {
        let (cell, style) = cell.map_err(refuse)?;
        let place = cell.get_position();
        let value = Data::from(cell.get_value().clone());
        let value = match corrections.get(style) {
            Some(Some(correction)) => correction.apply(value, is_1904),
            _ => value,
        };
        Ok((place, Cell::of(value, unsaved.contains(&place))))
    });
    group(cells, ask, visit)
}

fn group(
    cells: impl Iterator<Item = Result<((u32, u32), Option<Cell>)>>,
    ask: Ask,
    mut visit: impl FnMut(u64, &Row) -> Result<bool>,
) -> Result<()> {
    let mut row = Vec::new();
    let mut last = (0, 0);
    let mut bytes = 0;
    let is_blank = |row: &Row| row.iter().all(|(_, cell)| cell.is_blank());
    for cell in cells {
        ask.interrupt.check()?;
        let ((line, column), Some(cell)) = cell? else { continue };
        let place = (u64::from(line) + 1, column as usize);
        if place <= last || place.1 >= MAX_COLUMNS {
            return Err(ask.refuse(damaged(format!("a cell of row {} is out of place", place.0))));
        }
        if place.0 > last.0 {
            if !is_blank(&row) && !visit(last.0, &row)? {
                return Ok(());
            }
            row.clear();
            bytes = 0;
        }
        last = place;
        bytes += cell.text().len();
        if bytes > MAX_ROW {
            return Err(ask.refuse(too_long(place.0)));
        }
        row.push((place.1, cell));
    }
    if is_blank(&row) { Ok(()) } else { visit(last.0, &row).map(drop) }
}

pub fn damaged(error: impl ToString) -> Complaint {
    Complaint::new(format!("is cut short, or no sound workbook ({:.200})", error.to_string()))
        .with_remedy("have it saved and sent again")
}

fn locked() -> Complaint {
    Complaint::new("is protected by a password").with_remedy("have it saved without one")
}

/// An xlsx file with a password has the outside of an xls file.
fn open_xls(mut file: BufReader<File>) -> Result<Result<Book, Complaint>, XlsError> {
    if let Err(XlsxError::Password) = Xlsx::new(&mut file) {
        return Ok(Err(locked()));
    }
    file.rewind()?;
    let mut options = XlsOptions::default();
    options.max_cells = MAX_XLS_CELLS;
    match Xls::new_with_options(file, options) {
        Err(XlsError::Password) => Ok(Err(locked())),
        Err(XlsError::CellLimitExceeded { .. }) => {
            Ok(Err(Complaint::new(format!("spans more than the limit of {MAX_XLS_CELLS} cells for xls"))
                .with_remedy("have it saved as xlsx")))
        }
        opened => opened.map(|book| Ok(Book::Xls(book.into()))),
    }
}
